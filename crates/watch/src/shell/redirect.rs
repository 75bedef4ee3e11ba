//! Finds the file to which a command sends its output.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::words::{pipelines, plain_path};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writing {
    Overwrites,
    Appends,
}

/// The plain file to which a command sends its main output.
pub struct JobFile {
    pub path: PathBuf,
    pub writing: Writing,
    /// The command goes on to read it, as in `; tail -f log`, so a trigger would see its lines twice.
    pub is_shown: bool,
}

/// The file, when the command is run in `folder`.
pub fn job_file(command: &str, folder: &Path) -> Option<JobFile> {
    let mut folder = Some(folder.to_owned());
    let mut chosen = None;
    let pipelines = pipelines(command);
    let mut last_mention = HashMap::new();
    for (index, stages) in pipelines.iter().enumerate() {
        for stage in stages {
            let written = redirection(stage).map(|(file, _)| file);
            for word in stage.iter().filter(|word| Some(word.as_str()) != written) {
                last_mention.insert(word.trim_start_matches("./"), index);
            }
        }
    }
    for (index, stages) in pipelines.iter().enumerate() {
        let Some(stage) = stages.last() else {
            continue;
        };
        if let [cd, to] = stage.as_slice()
            && cd == "cd"
        {
            folder = plain_path(to, folder.as_deref());
        }
        // Such as `echo $! > pid` after the job, or a file that is prepared before it.
        let is_errand = stage
            .first()
            .is_some_and(|program| ["echo", "printf", "cat", ":"].contains(&program.as_str()));
        let is_all_there_is = chosen.is_none() && index + 1 == pipelines.len();
        if let Some((file, writing)) = redirection(stage).filter(|_| !is_errand || is_all_there_is)
        {
            let is_shown = last_mention.get(file.trim_start_matches("./")) > Some(&index);
            chosen = plain_path(file, folder.as_deref()).map(|path| JobFile {
                path,
                writing,
                is_shown,
            });
        }
    }
    chosen.filter(|file| !file.path.starts_with("/dev"))
}

/// The file that takes a stage's stdout.
pub(super) fn redirection(stage: &[String]) -> Option<(&str, Writing)> {
    stage.iter().enumerate().find_map(|(index, word)| {
        let rest = word
            .strip_prefix(['1', '&', '*'])
            .unwrap_or(word)
            .strip_prefix('>')?;
        let writing = if rest.starts_with('>') {
            Writing::Appends
        } else {
            Writing::Overwrites
        };
        let target = match rest.trim_start_matches('>') {
            "" => stage.get(index + 1)?,
            attached => attached,
        };
        let is_file = !target.starts_with(['&', '(', '>']) && !target.starts_with("/dev/std");
        is_file.then_some((target, writing))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output_file(command: &str, folder: &Path) -> Option<(PathBuf, Writing)> {
        let file = job_file(command, folder).filter(|file| !file.is_shown)?;
        Some((file.path, file.writing))
    }

    #[test]
    #[cfg(unix)]
    fn the_job_s_file_is_found_among_other_commands() {
        for (command, path, writing) in [
            ("make > job.log 2>&1", "/p/job.log", Writing::Overwrites),
            (
                "cd api && make &>>'my job.log'",
                "/p/api/my job.log",
                Writing::Appends,
            ),
            (
                "nohup make >/tmp/j 2>&1 & echo $! > pid",
                "/tmp/j",
                Writing::Overwrites,
            ),
            (
                "for n in 1; do echo $n; done >> j; echo done",
                "/p/j",
                Writing::Appends,
            ),
            ("sleep 1; echo DONE > j", "/p/j", Writing::Overwrites),
        ] {
            assert_eq!(
                output_file(command, Path::new("/p")),
                Some((path.into(), writing)),
                "{command}"
            );
        }
    }

    #[test]
    fn no_file_is_guessed() {
        for command in [
            "make",
            "make > $LOG",
            "cd $DIR; make > j",
            "make >/dev/null",
            "echo a > .env; make",
            "make 2> j",
            "make > j 2>&1 & tail -f ./j",
        ] {
            assert_eq!(output_file(command, Path::new("/p")), None, "{command}");
        }
    }
}
