//! What a call that has ended shows of each of its commands, and the copies of those that failed.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::check::is_check;
use super::codes::{self, Ran};
use super::files::{self, COMPLETE, OWN_OUTPUT, Run};
use super::plain::{Pipeline, Plain, Stage};
use super::removed;
use crate::digest::{self, Line};

/// How one command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Passed,
    Failed(i64),
    /// The client killed it at the call's timeout.
    Killed,
    Unknown,
}

/// One command of a call that ran, or may have.
pub struct Ended {
    pub text: String,
    pub is_check: bool,
    pub ending: Ending,
    pub filtered: Option<Filtered>,
}

/// The output of a command that a filter took.
pub struct Filtered {
    pub filter: String,
    pub path: PathBuf,
    /// Less the lines that a `grep -v` removed. Empty if the command passed, or if those cannot be told.
    pub lines: Vec<Line>,
}

/// How the client says that a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallEnd {
    /// A code that the client excuses is 0.
    Code(i64),
    TimedOut,
    /// It was interrupted, or never began.
    BrokenOff,
}

#[derive(Default)]
pub struct EndedCall {
    /// Empty if the call is not plain.
    pub commands: Vec<Ended>,
    /// A copy of the call's own output, if it failed and was long.
    pub own_output: Option<PathBuf>,
}

impl EndedCall {
    /// For a call of which the shell has recorded nothing. A single command has the call's own code.
    pub fn unrecorded(command: &str, end: CallEnd, folder: &Path) -> Self {
        let run = Run {
            command: command.to_owned(),
            start_folder: folder.to_owned(),
            end: None,
            copies: Vec::new(),
        };
        Self::read(run, end)
    }

    /// Reads the run's copies. Those of commands that passed are deleted.
    pub fn read(mut run: Run, end: CallEnd) -> Self {
        let Some(plain) = Plain::read(&run.command) else {
            return Self::default();
        };
        let is_own = |path: &mut PathBuf| {
            path.with_extension("")
                .extension()
                .is_some_and(|it| it == OWN_OUTPUT)
        };
        let own_output = run.copies.pop_if(is_own);
        // The shell would have expanded the rest.
        let is_folder = |word: &str| word.starts_with('~') || run.start_folder.join(word).is_dir();
        let ran = match (&run.end, end) {
            (Some(recorded), CallEnd::Code(_)) => {
                codes::of_pipelines(&plain, &recorded.log, recorded.status, &is_folder)
            }
            (None, CallEnd::Code(code)) => codes::of_pipelines(&plain, "", code, &is_folder),
            _ => vec![Ran::Unknown; plain.pipelines.len()],
        };

        let started = Vec::from_iter(
            plain
                .pipelines
                .iter()
                .zip(ran)
                .filter(|(_, ran)| *ran != Ran::No),
        );
        // Copies are numbered in their order, so they are matched only if each filter has its own. A timeout
        // leaves out the last.
        let filters = started
            .iter()
            .filter(|(pipeline, _)| pipeline.copied.is_some())
            .count();
        let fits = run.copies.len() == filters || end == CallEnd::TimedOut;
        let mut copies = run.copies.iter().filter(|_| fits);
        let mut commands = Vec::new();
        for (pipeline, ran) in started {
            let copy = pipeline.copied.and_then(|_| copies.next());
            for index in 0..pipeline.stages.len() {
                let copy = copy.filter(|_| pipeline.copies_output_of(index));
                commands.push(ended(pipeline, index, &ran, copy, end));
            }
        }

        for copy in &run.copies {
            let is_read =
                |command: &Ended| command.filtered.as_ref().is_some_and(|it| it.path == *copy);
            if !commands.iter().any(is_read) {
                let _ = fs::remove_file(copy);
            }
        }
        Self {
            commands,
            own_output,
        }
    }

    /// Deletes every copy but those that the agent has been pointed to.
    pub fn keep_only(&self, told: &str) {
        let filtered = self
            .commands
            .iter()
            .filter_map(|command| command.filtered.as_ref());
        for copy in filtered
            .map(|filtered| &filtered.path)
            .chain(&self.own_output)
        {
            let name = copy.file_name().unwrap_or_default().to_string_lossy();
            if !told.contains(&*name) {
                let _ = fs::remove_file(copy);
            }
        }
    }

    pub fn has_copies(&self) -> bool {
        self.own_output.is_some()
            || self
                .commands
                .iter()
                .any(|command| command.filtered.is_some())
    }

    pub fn last_check(&self) -> Option<&Ended> {
        self.commands.iter().rfind(|command| command.is_check)
    }
}

fn ended(
    pipeline: &Pipeline,
    index: usize,
    ran: &Ran,
    copy: Option<&PathBuf>,
    end: CallEnd,
) -> Ended {
    let (stage, readers) = (&pipeline.stages[index], &pipeline.stages[index + 1..]);
    let is_complete = copy.is_some_and(|path| path.extension().is_some_and(|it| it == COMPLETE));
    // A program that passes may exit with any code when its pipe is closed early.
    let was_read_to_its_end = is_complete || readers.iter().all(Stage::reads_everything);
    let ending = match ran {
        Ran::With(codes) if codes[index] == 0 => Ending::Passed,
        Ran::With(_) if !was_read_to_its_end => Ending::Unknown,
        Ran::With(codes) if stage.fails_with(codes[index]) => Ending::Failed(codes[index]),
        Ran::With(_) => Ending::Passed,
        Ran::Passed if readers.is_empty() => Ending::Passed,
        _ if end == CallEnd::TimedOut && copy.is_some() && !is_complete => Ending::Killed,
        _ => Ending::Unknown,
    };
    let is_of_use = ending != Ending::Passed && (is_complete || ending == Ending::Killed);
    let filtered = copy.filter(|_| is_of_use).map(|path| Filtered {
        filter: Vec::from_iter(readers.iter().map(Stage::text)).join(" | "),
        path: path.clone(),
        lines: removed::by_stages(readers).map_or(Vec::new(), |removed| lines_of(path, &removed)),
    });
    Ended {
        text: stage.text(),
        is_check: is_check(&stage.words),
        ending,
        filtered,
    }
}

/// As much of a copy as its digest needs. One that cannot be read has no lines.
pub fn lines_of(copy: &Path, removed: &[Regex]) -> Vec<Line> {
    let mut lines = files::open(copy)
        .and_then(digest::read_lines)
        .unwrap_or_default();
    lines.retain(|(_, text)| !removed.iter().any(|regex| regex.is_match(text)));
    lines
}
