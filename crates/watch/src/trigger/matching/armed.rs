//! A trigger at work: what it has matched so far, and when it runs out.

use serde::{Deserialize, Serialize};
use tripline_protocol::config::Origin;

pub use super::context::TriggerId;
use super::context::{Hit, Meaning};
use crate::clock::Moment;
use crate::quote::Quoted;
use crate::trigger::pattern::Found;
use crate::trigger::{Action, Condition, Trigger, is_default};

/// How the text at hand ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Line,
    /// In an unfinished line, which will be scanned again.
    Pause,
    /// In a line that is too long for one block.
    Cut,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Armed {
    pub id: TriggerId,
    pub trigger: Trigger,
    pub matches: u64,
    /// When its `within` or its `silence` runs out, while that is open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Moment>,
    /// How often it has fired already on the unfinished line.
    pub(super) fired: usize,
    /// A search took so long that it was given up. Its watch removes it.
    #[serde(skip)]
    pub too_slow: bool,
    /// The matches that `skip` has let pass.
    #[serde(default, skip_serializing_if = "is_default")]
    skipped: u64,
    /// It has a state, and no pass has followed its last match.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_failing: bool,
    /// The last lines that were read, as many as its `before` takes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) recent: Vec<Quoted>,
}

/// Takes each match, with its trigger.
pub trait Sink: FnMut(&Armed, Hit) {}
impl<F: FnMut(&Armed, Hit)> Sink for F {}

/// A line that matches a trigger's condition or its `clears`.
pub struct Candidate {
    pub found: Found,
    pub meaning: Meaning,
    /// Set when it fires: it is the answer to the trigger's `within`.
    pub is_awaited: bool,
}

impl Armed {
    /// Stands in for a `build` trigger on a shell that is followed without one.
    pub(super) fn of_followed_shell() -> Self {
        Self::new(
            TriggerId::FOLLOWED,
            Trigger::of_preset("build"),
            Moment::START,
        )
    }

    pub fn new(id: TriggerId, trigger: Trigger, now: Moment) -> Self {
        let deadline = trigger
            .within
            .or(trigger.silence())
            .map(|seconds| now + seconds.duration());
        Self {
            id,
            trigger,
            skipped: 0,
            is_failing: false,
            recent: Vec::new(),
            matches: 0,
            deadline,
            fired: 0,
            too_slow: false,
        }
    }

    /// Goes on from a trigger with the same condition, so that its failure can still be cleared.
    pub(super) fn carry_on_state(&mut self, old: &Self) {
        if self.trigger.has_state() && old.trigger.has_state() {
            self.id = old.id;
            self.is_failing = old.is_failing;
        }
    }

    pub fn is_live(&self) -> bool {
        let is_spent = self.trigger.once && self.matches > 0;
        !is_spent && !self.too_slow
    }

    pub fn interrupts(&self) -> bool {
        self.trigger.action == Action::Interrupt
    }

    pub fn waits_for(&self, condition: &Condition) -> bool {
        self.trigger.condition == *condition
    }

    /// Its pattern, unless a project wrote it: a clone's rule must not be a way to switch redaction off.
    pub(super) fn own_regex(&self) -> Option<String> {
        match &self.trigger.condition {
            Condition::Pattern(regex) if self.trigger.origin == Origin::User => Some(regex.clone()),
            _ => None,
        }
    }

    /// Takes note of a match or a pass. True if it is news.
    pub(super) fn note(&mut self, meaning: Meaning) -> bool {
        if !self.is_live() {
            return false;
        }
        if meaning == Meaning::Pass {
            // Whoever waits for the outcome is told of a first pass too.
            let is_awaited = self.deadline.take().is_some();
            return std::mem::take(&mut self.is_failing) || is_awaited;
        }
        if self.skipped < self.trigger.skip {
            self.skipped += 1;
            return false;
        }
        self.matches += 1;
        self.deadline = None;
        self.is_failing = self.trigger.has_state();
        true
    }

    pub fn is_skipping(&self) -> bool {
        self.skipped < self.trigger.skip
    }

    /// Counts the candidates in a text of this length, and returns those that fire.
    ///
    /// An unfinished line is scanned again as it grows, and must fire only once. `fired` counts its
    /// frames that have, and they are always the first candidates of the next text.
    pub(super) fn fire(
        &mut self,
        lines: Vec<Candidate>,
        text_length: usize,
        end: End,
    ) -> Vec<Candidate> {
        let seen = lines.len();
        let last_frame_matches = lines
            .last()
            .is_some_and(|last| last.found.line.end == text_length);
        let mut firing = Vec::new();
        for mut candidate in lines.into_iter().skip(self.fired) {
            candidate.is_awaited = self.deadline.is_some();
            if self.note(candidate.meaning) {
                firing.push(candidate);
            }
        }
        self.fired = match end {
            End::Line => 0,
            End::Pause => self.fired.max(seen),
            End::Cut => usize::from(last_frame_matches || self.fired > seen),
        };
        firing
    }
}
