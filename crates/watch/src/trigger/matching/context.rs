//! A match, and the lines of context that come with it.

use serde::{Deserialize, Serialize};
use tripline_protocol::text::clip;

use crate::clock::Moment;
use crate::line::trace;
use crate::quote::{self, Quoted, shorten};
use crate::trigger::is_default;

/// A context line is cut to this many characters.
pub const LINE_CHARS: usize = 300;
/// A line that may hold a whole stack trace is kept up to this size.
const TRACE_LINE_BYTES: usize = 32 << 10;

/// Tells apart the triggers of one watch. One passes only to a trigger that carries on its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TriggerId(u32);

impl TriggerId {
    /// That of the problems of a shell which is followed with no `build` trigger.
    pub const FOLLOWED: Self = Self(u32::MAX);

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// Counts the times that the output has cleared the screen. No context reaches from one to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Screen(pub u64);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub number: u64,
    /// Cut to [`LINE_CHARS`], unless it [`may_hold_trace`].
    pub text: String,
    /// Neighbours that could be one stack trace have the same run.
    pub(super) run: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) screen: Screen,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) ignored_by: Vec<TriggerId>,
}

/// What a match says of its trigger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Meaning {
    #[default]
    Match,
    /// The trouble is over.
    Pass,
}

/// A matched line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Match {
    pub trigger: TriggerId,
    pub meaning: Meaning,
    pub number: u64,
    /// Of a long line, the part around the match.
    pub text: String,
    /// The whole line, if it [`may_hold_trace`].
    pub whole: Option<String>,
    pub before: Vec<Quoted>,
    /// The most lines of context that it takes.
    pub context: usize,
    pub screen: Screen,
    /// It is the answer to its trigger's `within`.
    pub is_awaited: bool,
    /// When it was read.
    pub at: Moment,
}

/// Whether the line looks like a JSON record with several lines in one of its strings.
pub fn may_hold_trace(line: &str) -> bool {
    line.starts_with('{') && line.len() <= TRACE_LINE_BYTES && line.contains("\\n")
}

/// A match whose context is complete.
#[derive(Clone, Copy, Debug)]
pub struct Hit<'a> {
    pub matched: &'a Match,
    /// More than `matched.context` lines only for a stack trace.
    pub following: &'a [Line],
}

impl<'a> Hit<'a> {
    /// The following lines, uncut, with a marker in place of those that the trigger ignores.
    pub fn lines(&self) -> Vec<Quoted> {
        let mut lines = Vec::new();
        for line in self.following {
            if line.ignored_by.contains(&self.matched.trigger) {
                quote::mark(&mut lines, line.number, quote::IGNORED);
            } else {
                lines.push((line.number, line.text.clone()));
            }
        }
        quote::trim_markers(&mut lines);
        lines
    }

    /// The context as it was written. A trace that is too long loses its middle.
    pub fn context(&self) -> Vec<Quoted> {
        let mut lines = shorten(self.lines(), self.matched.context);
        for (_, text) in &mut lines {
            *text = clip(text, LINE_CHARS);
        }
        lines
    }

    /// The number of the last line that it covers.
    pub fn reach(&self) -> u64 {
        self.following
            .last()
            .map_or(self.matched.number, |line| line.number)
    }

    /// Whether it was followed to the end of a long stack trace.
    pub fn ends_with_trace(&self) -> bool {
        self.following.len() > self.matched.context
    }

    pub fn cause(&self) -> Option<&'a str> {
        trace::cause(
            &self.matched.text,
            self.following.iter().map(|line| line.text.as_str()),
        )
    }
}
