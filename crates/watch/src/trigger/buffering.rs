//! Spots a command whose output will not reach its shell's file line by line.

use super::command::{pipelines, redirection};

/// Why the end of this command holds its output back, and the cure. `None` if it does not.
pub fn holds_output_back(command: &str) -> Option<String> {
    let stages = pipelines(command).pop()?;
    if let Some((file, _)) = stages.last().and_then(|stage| redirection(stage)) {
        return Some(format!(
            "its output goes to {file}, which triggers do not read; use `| tee {file}`"
        ));
    }
    slow_stage(&stages)
}

/// The same for a command whose redirection is followed.
pub(crate) fn pipe_holds_output_back(command: &str) -> Option<String> {
    slow_stage(&pipelines(command).pop()?)
}

/// Says that a filter holds this command's output back, if one does.
pub(crate) fn slow_filter(command: &str) -> Option<String> {
    let (program, _) = find_slow_stage(&pipelines(command).pop()?)?;
    Some(format!("`| {program}` holds output back"))
}

fn slow_stage(stages: &[Vec<String>]) -> Option<String> {
    let (program, cure) = find_slow_stage(stages)?;
    Some(format!(
        "`| {program}` holds output back, so triggers fire late or never; {cure}"
    ))
}

/// The last program that does, and the cure.
fn find_slow_stage(stages: &[Vec<String>]) -> Option<(String, &'static str)> {
    stages.iter().skip(1).rev().find_map(|stage| {
        let program = stage.first()?.rsplit('/').next()?;
        let has = |short: char, long: &str| {
            stage.iter().any(|word| {
                word == long
                    || (word.starts_with('-') && !word.starts_with("--") && word.contains(short))
            })
        };
        let cure = match program {
            "tail" | "head" | "sort" | "tac" | "wc" | "column" => "drop it",
            "grep" | "egrep" | "fgrep" | "rg" if !has('\0', "--line-buffered") => {
                "add --line-buffered"
            }
            "sed" if !has('u', "--unbuffered") => "add -u",
            "jq" if !has('\0', "--unbuffered") => "add --unbuffered",
            "awk" | "gawk" if !stage.iter().any(|word| word.contains("fflush")) => "call fflush()",
            "cut" | "tr" | "uniq" => "put `stdbuf -oL` before it",
            _ => return None,
        };
        Some((program.to_owned(), cure))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pipes_and_files_that_hold_output_are_named() {
        for (command, named) in [
            ("npm run dev 2>&1 | tail -20", "`| tail`"),
            ("cd a && make |& /bin/sed 's/a|b/c/'", "`| sed`"),
            ("make |\n grep error | tee log", "`| grep`"),
            ("make > build.log 2>&1", "build.log"),
            ("make &>>build.log &", "build.log"),
        ] {
            assert!(
                holds_output_back(command).is_some_and(|text| text.contains(named)),
                "{command}"
            );
        }
    }

    #[test]
    fn output_that_flows_gets_no_warning() {
        for command in [
            "tail -F log",
            "make 2>&1 | tee log",
            "make | grep --line-buffered x | sed -nu p",
            "echo 'a | tail' \"> b\"",
            "ls | sort; make 2>/dev/null",
            "make || tail log",
            "kill $(ps | tail -1) >&2",
        ] {
            assert_eq!(holds_output_back(command), None, "{command}");
        }
    }
}
