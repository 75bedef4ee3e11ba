//! Spots a command whose output will not reach its shell's file line by line.

use tripline_protocol::text::clip;

use super::redirect::redirection;
use super::words::pipelines;

/// Why this command's triggers may fire late or never, and the cure. `None` if nothing holds its output back.
pub fn warning(command: &str, follows_redirect: bool) -> Option<String> {
    let stages = pipelines(command).pop()?;
    let redirect = stages.last().and_then(|stage| redirection(stage));
    let why = match redirect.filter(|_| !follows_redirect) {
        Some((file, _)) => {
            format!("its output goes to {file}, which triggers do not read; use `| tee {file}`")
        }
        None => {
            let (program, cure) = find_slow_stage(&stages)?;
            format!("`| {program}` holds output back, so triggers fire late or never; {cure}")
        }
    };
    Some(format!("Warning: {}.", clip(&why, 300)))
}

/// The filter that holds this command's output back, if one does.
pub(crate) fn slow_filter(command: &str) -> Option<String> {
    Some(find_slow_stage(&pipelines(command).pop()?)?.0)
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
                warning(command, false).is_some_and(|text| text.contains(named)),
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
            assert_eq!(warning(command, false), None, "{command}");
        }
    }
}
