//! Finds the jobs that a shell command starts with `&`, and tells when two commands start the same thing.

use std::path::{Path, PathBuf};

use super::redirect::{JobFile, redirection};
use super::words::{Stage, Then, plain_path, sequence};

const MAX_JOBS: usize = 8;
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

pub struct DetachedJob {
    /// Without its redirections.
    pub command: String,
    pub folder: PathBuf,
    pub file: JobFile,
}

/// Those that send their output to a plain file, when the command is run in `folder`.
pub fn detached_jobs(command: &str, folder: &Path) -> Vec<DetachedJob> {
    let mut jobs = Vec::new();
    if command.contains('&') && command.contains('>') {
        collect(
            &without_here_documents(command),
            Some(folder.to_owned()),
            &mut jobs,
        );
    }
    jobs
}

fn collect(command: &str, mut folder: Option<PathBuf>, jobs: &mut Vec<DetachedJob>) {
    let all = sequence(command);
    // `cd web && npm run dev &` leaves the shell where it was.
    let mut folder_of_shell = folder.clone();
    for (index, (stages, then)) in all.iter().enumerate() {
        let Some(stage) = stages.last().filter(|_| jobs.len() < MAX_JOBS) else {
            return;
        };
        if let [cd, to] = &stage[..]
            && cd == "cd"
        {
            folder = plain_path(to, folder.as_deref());
        }
        let subshell = stage
            .first()
            .and_then(|word| word.strip_prefix('(')?.strip_suffix(')'));
        match (subshell, redirection(stage), then) {
            (_, Some((file, writing)), Then::Detach) => {
                let path =
                    plain_path(file, folder.as_deref()).filter(|path| !path.starts_with("/dev"));
                if let (Some(path), Some(folder)) = (path, folder.clone()) {
                    let mut later = all[index + 1..]
                        .iter()
                        .flat_map(|(stages, _)| stages)
                        .flatten();
                    let is_shown = later
                        .any(|word| word.trim_start_matches("./") == file.trim_start_matches("./"));
                    let command =
                        Vec::from_iter(stages.iter().map(|stage| essence(stage).join(" ")))
                            .join(" | ");
                    jobs.push(DetachedJob {
                        command,
                        folder,
                        file: JobFile {
                            path,
                            writing,
                            is_shown,
                        },
                    });
                }
            }
            // A word ends at its first `)`, so this goes only one deep.
            (Some(inner), None, Then::Detach) => {
                collect(&format!("{inner} &"), folder.clone(), jobs)
            }
            (Some(inner), None, _) => collect(inner, folder.clone(), jobs),
            _ => {}
        }
        match then {
            Then::Detach => folder.clone_from(&folder_of_shell),
            Then::Next => folder_of_shell.clone_from(&folder),
            Then::Chain => {}
        }
    }
}

/// The text of a here-document is no command, whatever it looks like.
fn without_here_documents(command: &str) -> String {
    let (mut kept, mut end) = (String::new(), None);
    for line in command.lines() {
        if end.is_some() {
            end.take_if(|end| *end == line.trim());
            continue;
        }
        kept = kept + line + "\n";
        let after = line.split_once("<<").map_or("", |(_, after)| after);
        let mut words = after
            .trim_start_matches(['-', ' ', '\'', '"', '\\'])
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        end = words.next().filter(|word| !word.is_empty());
    }
    kept
}

/// The words that say what a stage runs: no wrapper such as `nohup`, and no redirection.
fn essence(stage: &Stage) -> Vec<&str> {
    let mut words = Vec::new();
    let mut all = stage.iter().map(String::as_str);
    while let Some(word) = all.next() {
        let is_redirection = word
            .trim_start_matches(['1', '2', '&'])
            .starts_with(['>', '<']);
        match word {
            _ if is_redirection && word.ends_with(['>', '<']) => _ = all.next(),
            _ if is_redirection => {}
            "nohup" | "exec" | "setsid" if words.is_empty() => {}
            "timeout" if words.is_empty() => _ = all.next(),
            "--" if words.starts_with(&["tripline", "run"]) => words.clear(),
            _ => words.push(word),
        }
    }
    words
}

/// What a command runs, as far as its first `&`.
fn programs(command: &str) -> Vec<String> {
    let mut all = sequence(command);
    let first_job = all.iter().position(|(_, then)| *then == Then::Detach);
    all.truncate(first_job.map_or(all.len(), |index| index + 1));
    let stages = all.into_iter().flat_map(|(stages, _)| stages);
    let runs_something = |stage: &Stage| stage.first().is_some_and(|program| program != "cd");
    Vec::from_iter(
        stages
            .filter(runs_something)
            .map(|stage| essence(&stage).join(" ")),
    )
}

/// Whether a call begins with what is `running`, or with the `package.json` script that this is part of.
pub fn starts_again(call: &str, running: &str, script: Option<&str>) -> bool {
    let (called, running) = (programs(call), programs(running));
    let first = Vec::from_iter(
        called
            .first()
            .into_iter()
            .flat_map(|first| first.split(' ')),
    );
    let runs_script = match first[..] {
        [manager, "run", name] | [manager, name] => {
            PACKAGE_MANAGERS.contains(&manager) && script == Some(name)
        }
        _ => false,
    };
    runs_script || (!running.is_empty() && called.starts_with(&running))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(unix)]
    fn each_job_is_found_with_its_folder_and_its_file() {
        for (command, expected) in [
            (
                "nohup tsc --watch > check.log 2>&1 &",
                "tsc --watch in /p to /p/check.log",
            ),
            (
                "npm run dev &>/tmp/dev.log & echo $! > pid",
                "npm run dev in /p to /tmp/dev.log",
            ),
            (
                "cd api && flask run >>a.log 2>&1 &\ncd web && vite >w.log 2>&1 </dev/null & sleep 2",
                "flask run in /p/api to /p/api/a.log, vite in /p/web to /p/web/w.log",
            ),
            (
                "cd web; (vite > log 2>&1 &); sleep 1",
                "vite in /p/web to /p/web/log",
            ),
            (
                "(cd web && vite > log 2>&1) &",
                "vite in /p/web to /p/web/log",
            ),
            (
                "cat > go <<'EOF'\nit's > x &\nEOF\nsh go > log &",
                "sh go in /p to /p/log",
            ),
            ("make > log 2>&1 && echo done", ""),
            ("make > log 2>&1; sleep 9 &", ""),
            ("vite >/dev/null 2>&1 &", ""),
            ("vite > $LOG &", ""),
            ("cd $DIR && vite > /tmp/log &", ""),
            ("echo 'vite > log &'", ""),
        ] {
            let describe = |job: &DetachedJob| {
                format!(
                    "{} in {} to {}",
                    job.command,
                    job.folder.display(),
                    job.file.path.display()
                )
            };
            let found =
                Vec::from_iter(detached_jobs(command, Path::new("/p")).iter().map(describe));
            assert_eq!(found.join(", "), expected, "{command}");
        }
    }

    #[test]
    fn a_second_start_is_known_through_its_wrappers() {
        for (call, is_again) in [
            ("vite --host", true),
            (
                "cd web && nohup vite --host > log 2>&1 & sleep 2; curl localhost",
                true,
            ),
            (
                "timeout 10 tripline run --name web -- vite --host 2>&1 | head",
                true,
            ),
            ("pnpm dev", true),
            ("npm run dev &", true),
            ("npm run build", false),
            ("vite --host --port 4000", false),
            ("pkill vite; vite --host", false),
        ] {
            assert_eq!(
                starts_again(call, "vite --host", Some("dev")),
                is_again,
                "{call}"
            );
        }
    }
}
