//! A tool's output since its launch, an edit, a cleared screen, or a rerun after a result.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::clock::Moment;
use crate::quote::Quoted;

/// What a round is held to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Era {
    /// Nothing is known to be usual yet. Trouble needs a place, and a pass or a ready line after it excuses it.
    #[default]
    Launch,
    /// It has started, and no edit is known. Trouble needs a place, and nothing excuses it.
    Unattended,
    /// Any trouble that is not usual is a problem, and nothing excuses it.
    Edited,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    pub line: Quoted,
    pub at: Moment,
    pub is_of_tests: bool,
}

/// Whether the lines after a round's first are usual.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lines {
    #[default]
    None,
    One,
    AllUsual,
    SomeUnusual,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round {
    pub era: Era,
    pub lines: Lines,
    /// Those that are not usual yet.
    pub shapes: BTreeSet<u32>,
    /// The shapes of the trouble that it has had. A server's repeat of one is no new problem.
    pub troubles: BTreeSet<u32>,
    pub pass: Option<Pass>,
    pub ready_at: Option<Moment>,
    /// Its passes and ready lines.
    pub good_lines: u32,
    /// The number of its last line.
    pub last_number: u64,
}

impl Round {
    pub fn note_line(&mut self, number: u64, is_usual: bool) {
        self.last_number = number;
        self.lines = match self.lines {
            // The first line may name the file that changed.
            Lines::None => Lines::One,
            Lines::One | Lines::AllUsual if is_usual => Lines::AllUsual,
            _ => Lines::SomeUnusual,
        };
    }
}
