//! The session's last check, and the code that has been edited since. The person is told at the end of a turn.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tripline_protocol::state::digest;

use crate::calls::ended::Ending;
use crate::watch::tree::is_in_tree;

const MAX_FILES: usize = 1_000;
const PROSE: [&str; 3] = ["md", "txt", "rst"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Passed,
    Failed,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// The id of its call, or of its shell while that runs.
    pub id: String,
    /// Redacted.
    pub command: String,
    pub outcome: Outcome,
    /// The working tree that it checked.
    pub tree: PathBuf,
}

/// Whether the agent may be told, for the present prompt, that its edits are unchecked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Reminder {
    #[default]
    NothingEdited,
    Due,
    Given,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checks {
    last: Option<Check>,
    /// That check ended after the last typed prompt.
    is_of_this_turn: bool,
    /// The hashes of the files of code that were edited after it began.
    edited: BTreeSet<u64>,
    reminder: Reminder,
    /// What the status line says, from the end of a turn to the next prompt.
    line: Option<String>,
}

impl From<Ending> for Outcome {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Passed => Self::Passed,
            Ending::Failed(_) => Self::Failed,
            Ending::Killed | Ending::Unknown => Self::Unknown,
        }
    }
}

pub fn is_prose(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    PROSE
        .iter()
        .any(|prose| extension.eq_ignore_ascii_case(prose))
}

impl Checks {
    pub fn line(&self) -> Option<&str> {
        self.line.as_deref()
    }

    pub fn note_check(&mut self, check: Check) {
        // A second registration of the hook finds the call's record gone.
        let is_known = self.last.as_ref().is_some_and(|last| last.id == check.id);
        if !is_known || check.outcome != Outcome::Unknown {
            (self.last, self.is_of_this_turn) = (Some(check), true);
            self.edited.clear();
        }
    }

    /// A check that ran in the background has ended. Edits that were made meanwhile stay unchecked.
    pub fn note_outcome(&mut self, shell: &str, outcome: Outcome) {
        if let Some(last) = self.last.as_mut().filter(|last| last.id == shell) {
            (last.outcome, self.is_of_this_turn) = (outcome, true);
        }
    }

    pub fn note_edit(&mut self, file: &Path) {
        let is_checked_code = !is_prose(file)
            && self
                .last
                .as_ref()
                .is_some_and(|last| is_in_tree(file, &last.tree));
        if is_checked_code && self.edited.len() < MAX_FILES {
            self.edited.insert(digest(file));
            if self.reminder == Reminder::NothingEdited {
                self.reminder = Reminder::Due;
            }
        }
    }

    pub fn note_prompt(&mut self, is_typed: bool) {
        self.line = None;
        if is_typed {
            (self.is_of_this_turn, self.reminder) = (false, Reminder::NothingEdited);
        }
    }

    fn unchecked(&self) -> Option<String> {
        let last = self
            .last
            .as_ref()
            .filter(|last| last.outcome != Outcome::Unknown)?;
        match self.edited.len() {
            0 => None,
            1 => Some(format!("1 file edited since {}", last.command)),
            files => Some(format!("{files} files edited since {}", last.command)),
        }
    }

    /// Returns the reminder that keeps the turn going, if it `may_remind` and one is due. Otherwise the turn ends.
    pub fn end_turn(&mut self, may_remind: bool) -> Option<String> {
        let unchecked = self.unchecked();
        if may_remind && self.reminder == Reminder::Due && unchecked.is_some() {
            self.reminder = Reminder::Given;
            return unchecked;
        }
        // After an edit, a failure is about older code.
        let failed = self
            .last
            .as_ref()
            .filter(|last| last.outcome == Outcome::Failed && self.is_of_this_turn);
        self.line = unchecked.or(failed.map(|last| format!("last check failed: {}", last.command)));
        None
    }
}
