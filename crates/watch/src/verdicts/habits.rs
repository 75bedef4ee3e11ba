//! What a tool's earlier runs have shown of it. Lines are remembered by their shape.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sign::Sign;
use super::timeline::push_bounded;
use crate::durations::UTMOST_WAIT;

const MOST_USUAL: usize = 160;
const MOST_CHATTER: usize = 64;
const MOST_BYTES: usize = 400;

/// Equal for two lines that differ only in punctuation, and in words that hold a digit.
pub type Shape = u32;

/// Every line of every shell comes here, so this is one pass with no allocation, unlike `likeness`.
pub fn shape(line: &str) -> Shape {
    let (mut shape, mut word, mut has_digit): (Shape, Shape, bool) = (0, 0, false);
    for byte in line.bytes().take(MOST_BYTES).chain([b' ']) {
        if matches!(byte, b' ' | b'\t' | b'"' | b'=' | b'(') {
            if !has_digit && word != 0 {
                shape = shape.wrapping_mul(65599).wrapping_add(word);
            }
            (word, has_digit) = (0, false);
        } else if !byte.is_ascii_punctuation() {
            word = word.wrapping_mul(131).wrapping_add(byte.into());
            has_digit |= byte.is_ascii_digit();
        }
    }
    shape
}

/// A line with its figures. A watcher prints it again as it was, while a job's figures move on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landmark(pub Shape, u64);

impl Landmark {
    /// `shape` is that of the line without its prefix.
    pub fn of(line: &str, shape: Shape) -> Self {
        Self(shape, crate::line::shape::Shape::of(line).fingerprint())
    }

    pub fn is(self, line: &str, shape: Shape) -> bool {
        self.0 == shape && self == Self::of(line, shape)
    }
}

/// A kind of good result, and how many of it a run had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub sign: Sign,
    pub count: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Habits {
    /// Lines that runs print when nothing is wrong.
    pub usual: Vec<Shape>,
    /// Lines that come between runs.
    pub chatter: Vec<Shape>,
    /// Its output goes on between runs, so that a line after an edit need not be an answer to it.
    pub logs: bool,
    /// Its output so far ends in a result, where a job would have gone on to its next step.
    pub is_at_rest: bool,
    /// It has said that it waits for changes, so it will say so again.
    pub marks_ends: bool,
    /// It has answered a change with output and no error. A first run is a poor guide to later ones.
    pub has_healthy_rerun: bool,
    pub has_failed: bool,
    /// Lines that show it to have started over: how healthy runs began, and the last lines of the first.
    pub landmarks: Vec<Landmark>,
    /// The last line of a first run that stated no result, for as long as healthy runs repeat it.
    pub closing: Option<Shape>,
    /// How the failed run that still stands began, if that run stated its end.
    pub failed_opening: Option<Landmark>,
    /// How the latest run to state a pass ended.
    pub ending: Option<Ending>,
    /// The longest silence in its latest healthy run, or in a failed one since.
    pub longest_gap: Duration,
    /// How long the latest answer to an edit took to show.
    pub delay: Duration,
    /// The hashes of the files whose edits it has answered.
    pub files: Vec<u64>,
}

impl Habits {
    pub fn knows(&self, shape: Shape) -> bool {
        self.usual.contains(&shape) || self.chatter.contains(&shape)
    }

    pub fn is_landmark(&self, line: &str, shape: Shape) -> bool {
        self.landmarks.iter().any(|mark| mark.is(line, shape))
    }

    pub fn learn_usual(&mut self, shape: Shape) {
        push_bounded(&mut self.usual, shape, MOST_USUAL);
    }

    /// Once the list is full only errors get in, so that a varied log stops changing the stored state.
    pub fn learn_chatter(&mut self, shape: Shape, sign: Sign) {
        self.is_at_rest = false;
        let is_full = self.chatter.len() == MOST_CHATTER;
        self.logs |= is_full || self.chatter.contains(&shape);
        if !is_full || sign.is_error() {
            push_bounded(&mut self.chatter, shape, MOST_CHATTER);
        }
    }

    pub fn ends_with(&self, sign: Sign) -> bool {
        self.ending.is_some_and(|ending| ending.sign == sign)
    }
}

/// How long to wait for something that took `last_time` before.
pub fn patience(least: Duration, last_time: Duration) -> Duration {
    (last_time * 2).clamp(least, UTMOST_WAIT)
}
