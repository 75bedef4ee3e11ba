//! What one trigger has matched so far, and so whether its next line is new or a repeat.
//!
//! | The lines so far | Next | |
//! |---|---|---|
//! | anything | other words, or any line after an edit | New |
//! | `HTTP 200`, `HTTP 200` | `HTTP 503`, and then `HTTP 200` | New: a value has changed |
//! | `api is UP`, `api is DOWN` | `api is UP` | New: a word has changed back |
//! | `try 1`, `try 2`, … `try 5` | `try 6` | A repeat: the number only counts |

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::pace::Backoff;
use crate::clock::Moment;
use crate::durations::{LONGEST_REPEAT_WAIT, MATCH_GAP};
use crate::line::shape::{Shape, hash};

const MAX_KINDS: usize = 64;
/// A value is compared with those of this many lines before it.
const RECENT_LINES: usize = 5;
/// A line that comes back after unrelated ones is new this often. More often, and it only takes turns with them.
const NEW_RETURNS: u32 = 3;

/// Equal for lines that tell the agent the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Likeness {
    pub kind: u64,
    /// A hash of its values, apart from counters.
    variant: u32,
}

/// One match, set against the history.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub likeness: Likeness,
    pub fingerprint: u64,
    pub is_repeat: bool,
    /// It is the previous match again, apart from counters.
    pub is_same_again: bool,
    /// It is its trigger's first match since an edit.
    pub follows_edit: bool,
}

/// The failure that the agent last heard of, from a trigger that is failing or passing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeardFailure {
    /// An edit empties it, since the same failure is then news again.
    pub fingerprints: Vec<u64>,
}

/// The lines that have the same words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Kind {
    /// Of its latest line.
    likeness: Likeness,
    shape: Shape,
    last_at: Moment,
    /// The values of its recent lines, oldest first.
    recent: VecDeque<Vec<u32>>,
    /// No edit has been made since its latest line.
    is_current: bool,
    returns: u32,
    backoff: Backoff,
}

impl Kind {
    /// Takes in a line. True if one of its values has changed.
    fn add(&mut self, values: &[u32], has_paused: bool) -> bool {
        let mut has_changed = false;
        let mut telling_values = Vec::new();
        for (place, &value) in values.iter().enumerate() {
            let earlier = Vec::from_iter(self.recent.iter().map(|line| line[place]));
            let is_fresh = !earlier.contains(&value);
            let has_recurred = BTreeSet::from_iter(&earlier).len() < earlier.len();
            let is_counter = is_fresh && !has_recurred && earlier.len() == RECENT_LINES;
            if is_counter {
                continue;
            }
            telling_values.push(value);
            // In a stream of lines, a number that is different on each of them is no news.
            let has_held = earlier.windows(2).any(|pair| pair[0] == pair[1]);
            let stands_out = has_paused || has_held || (has_recurred && is_fresh);
            has_changed |= stands_out && earlier.last() != Some(&value);
        }
        self.likeness.variant = hash(telling_values) as u32;
        if self.recent.len() == RECENT_LINES {
            self.recent.pop_front();
        }
        self.recent.push_back(values.to_vec());
        has_changed
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// Invariant: in the order of their latest lines.
    known: Vec<Kind>,
    pub last_at: Moment,
    /// An edit has been made since then.
    is_edited: bool,
    /// `None` while the agent has no reason to think that the trigger fails.
    pub heard_failure: Option<HeardFailure>,
    pub told_of_spacing: bool,
}

impl History {
    pub fn read_line(&mut self, shape: Shape, now: Moment) -> Reading {
        let index = self.index_of(shape.kind(), &shape);
        let mut kind = self.known.remove(index);
        let lines_between = &self.known[index..];
        let has_paused = now >= kind.last_at + MATCH_GAP;
        if now > kind.last_at + LONGEST_REPEAT_WAIT {
            kind.backoff = Backoff::default();
            kind.returns = 0;
        }

        let has_returned = has_paused && kind.is_current && !lines_between.is_empty();
        kind.returns = kind.returns.saturating_add(u32::from(has_returned));
        let has_changed_back = (has_returned && kind.returns <= NEW_RETURNS)
            || lines_between
                .iter()
                .any(|other| other.shape.differs_in_one_word(&shape));
        let previous = kind.likeness;
        let has_changed_value = kind.add(shape.values(), has_paused);
        let is_repeat = kind.is_current && !has_changed_value && !has_changed_back;

        let reading = Reading {
            likeness: kind.likeness,
            is_repeat,
            is_same_again: is_repeat && lines_between.is_empty() && kind.likeness == previous,
            fingerprint: shape.fingerprint(),
            follows_edit: std::mem::take(&mut self.is_edited),
        };
        self.last_at = now;
        kind.is_current = true;
        kind.last_at = now;
        self.known.push(kind);
        reading
    }

    /// Where this kind stands. An unknown one is added, in place of the oldest if need be.
    fn index_of(&mut self, kind: u64, shape: &Shape) -> usize {
        if let Some(index) = self
            .known
            .iter()
            .rposition(|known| known.likeness.kind == kind)
        {
            return index;
        }
        if self.known.len() == MAX_KINDS {
            self.known.remove(0);
        }
        self.known.push(Kind {
            likeness: Likeness { kind, variant: 0 },
            shape: shape.clone(),
            ..Kind::default()
        });
        self.known.len() - 1
    }

    pub fn note_edit(&mut self) {
        self.is_edited = true;
        for kind in &mut self.known {
            kind.is_current = false;
        }
        if let Some(heard) = &mut self.heard_failure {
            heard.fingerprints.clear();
        }
    }

    /// Whether this failure is the one that the agent has heard, with no edit since.
    pub fn was_just_heard(&self, reading: &Reading) -> bool {
        self.heard_failure.as_ref().is_some_and(|heard| {
            heard.fingerprints.contains(&reading.fingerprint)
                || (reading.is_same_again && !heard.fingerprints.is_empty())
        })
    }

    pub fn backoff(&self, kind: u64) -> Backoff {
        let found = self.known.iter().find(|known| known.likeness.kind == kind);
        found.map(|known| known.backoff).unwrap_or_default()
    }

    /// The agent has been given lines of this kind. `was_wake` if it was woken for a repeat of them.
    pub fn note_told(&mut self, kind: u64, was_wake: bool, now: Moment) {
        if let Some(known) = self
            .known
            .iter_mut()
            .find(|known| known.likeness.kind == kind)
        {
            known.backoff.note_told(was_wake, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::at_ms;

    /// The places of the lines that are new, when they come this many milliseconds apart.
    fn new_lines(lines: &str, gap: u64) -> Vec<u64> {
        let mut history = History::default();
        let mut found = Vec::new();
        for (place, line) in (0..).zip(lines.split(',')) {
            if !history
                .read_line(Shape::of(line), at_ms(place * gap))
                .is_repeat
            {
                found.push(place);
            }
        }
        found
    }

    #[test]
    fn a_changed_value_or_word_is_new_and_so_is_its_change_back() {
        for gap in [10, 1000] {
            for (usual, changed) in [("0 errors", "3 errors"), ("200", "503"), ("UP", "DOWN")] {
                let lines = [usual, usual, changed, usual, usual].join(",");
                assert_eq!(new_lines(&lines, gap), [0, 2, 3], "{changed} at {gap} ms");
            }
        }
    }

    #[test]
    fn a_counter_is_a_repeat_and_hides_no_change() {
        let lines = "n=1 ok=1,n=2 ok=1,n=3 ok=1,n=4 ok=1,n=5 ok=1,n=6 ok=1,n=7 ok=0,n=8 ok=0";
        assert_eq!(new_lines(lines, 100), [0, 6]);
        assert_eq!(new_lines(lines, 1000), [0, 1, 2, 3, 4, 6]);
    }

    #[test]
    fn a_new_value_among_two_that_take_turns_is_new() {
        let lines = "got 200,got 304,".repeat(50) + "got 503";
        assert_eq!(new_lines(&lines, 100), [0, 100]);
    }

    #[test]
    fn two_lines_that_take_turns_become_repeats() {
        let lines = ["cache miss,the exporter has refused"; 50].join(",");
        assert_eq!(new_lines(&lines, 100), [0, 1]);
        assert_eq!(new_lines(&lines, 1000).len(), 8);
    }
}
