//! What a tool's earlier rounds have shown of how it answers.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::insert_within;
use crate::durations::{LEAST_PATIENCE, MOST_PATIENCE};

const MAX_EXTENSIONS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pace {
    /// From its launch to its first result.
    pub launch: Option<Duration>,
    /// The longest from an edit to its result.
    pub slowest: Option<Duration>,
    /// How many passes and ready lines its last healthy round had. With fewer, a later step may yet fail.
    pub good_lines: u32,
    /// Whether its start lines lead to a pass or a ready line. `None` until one has shown it.
    pub ends_what_it_starts: Option<bool>,
    answered_extensions: BTreeSet<String>,
}

fn extension(file: &str) -> String {
    Path::new(file)
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Pace {
    /// How long an answer is waited for.
    pub fn patience(&self) -> Duration {
        (2 * self.slowest.or(self.launch).unwrap_or_default()).clamp(LEAST_PATIENCE, MOST_PATIENCE)
    }

    pub fn note_answered(&mut self, file: &str) {
        insert_within(
            &mut self.answered_extensions,
            extension(file),
            MAX_EXTENSIONS,
        );
    }

    pub fn has_answered_its_like(&self, file: &str) -> bool {
        self.answered_extensions.contains(&extension(file))
    }
}
