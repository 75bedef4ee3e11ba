//! What the judge says.

use serde::{Deserialize, Serialize};

use super::timeline::Edit;
use crate::clock::Moment;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Passing,
    Failing,
    Running,
    #[default]
    Unclear,
}

/// A line of output, less its tool's prefix, with its number.
pub type Line = (u64, String);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    /// The prefix of the tool that ran, in a shared shell.
    pub tool: Option<String>,
    pub began: Moment,
    /// The newest edit of each author that the run answers. Empty if it follows nobody's edit.
    pub edits: Vec<Edit>,
    /// The line that decided it. A run that printed nothing has none.
    pub line: Option<Line>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// Every tool in the shell passes.
    Passed,
    Failed {
        /// For the digest. A long run keeps its first errors and its end.
        lines: Vec<Line>,
    },
    Unclear {
        /// The lines that the tool's healthy runs do not print.
        new_lines: Vec<Line>,
        has_new_errors: bool,
        /// The tool was failing, and this run has no error lines.
        is_failure_gone: bool,
    },
}

impl Verdict {
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        let lines = match &mut self.outcome {
            Outcome::Passed => &mut [][..],
            Outcome::Failed { lines } => lines,
            Outcome::Unclear { new_lines, .. } => new_lines,
        };
        let lines = lines.iter_mut().chain(&mut self.line);
        Vec::from_iter(lines.map(|(_, text)| text).chain(&mut self.tool))
    }
}

impl Outcome {
    pub(super) fn nothing_new(is_failure_gone: bool) -> Self {
        Self::Unclear {
            new_lines: Vec::new(),
            has_new_errors: false,
            is_failure_gone,
        }
    }

    pub fn state(&self) -> State {
        match self {
            Self::Passed => State::Passing,
            Self::Failed { .. } => State::Failing,
            Self::Unclear { .. } => State::Unclear,
        }
    }
}
