//! What became of the last events, for `tripline log`.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tripline_protocol::text::clip;

use crate::clock::Moment;
use crate::event::Event;
use crate::redact::Redaction;
use crate::trigger::Action;

const MAX_ENTRIES: usize = 100;
const TEXT_CHARS: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Delivered,
    /// A pass came before the agent had heard of it.
    Withdrawn,
    /// A newer run came before the agent had heard of it.
    Replaced,
    /// Its trigger was removed.
    Removed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub shell: String,
    pub name: String,
    pub subtype: String,
    pub text: String,
    pub count: u64,
    pub seq: Option<u64>,
    pub matched_at: Moment,
    pub fate: Fate,
    pub settled_at: Moment,
    pub action: Action,
    pub stopped: bool,
    is_redacted: bool,
    is_shown: bool,
}

impl Entry {
    pub fn new(event: &Event, matched_at: Moment, fate: Fate, now: Moment) -> Self {
        Self {
            shell: event.shell.clone(),
            name: event.name.clone(),
            subtype: event.subtype().to_owned(),
            text: clip(&event.headline(), TEXT_CHARS),
            count: event.count,
            seq: event.seq,
            matched_at,
            fate,
            settled_at: now,
            action: event.action,
            stopped: event.stopped,
            is_redacted: fate == Fate::Delivered,
            is_shown: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Log(VecDeque<Entry>);

impl Log {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter()
    }

    /// The delivered events that the person has yet to be shown.
    pub fn take_unshown(&mut self) -> Vec<Entry> {
        let mut unshown = Vec::new();
        for entry in self
            .0
            .iter_mut()
            .filter(|entry| entry.fate == Fate::Delivered && !entry.is_shown)
        {
            entry.is_shown = true;
            unshown.push(entry.clone());
        }
        unshown
    }

    pub fn add(&mut self, entry: Entry) {
        // A failure that is replaced every second must not push everything else out.
        let is_superseded = |last: &mut Entry| {
            last.fate == Fate::Replaced && last.shell == entry.shell && last.count > 1
        };
        if entry.fate == Fate::Replaced && self.0.back_mut().is_some_and(is_superseded) {
            self.0.pop_back();
        }
        if self.0.len() == MAX_ENTRIES {
            self.0.pop_front();
        }
        self.0.push_back(entry);
    }

    /// This event has turned out not to be delivered.
    pub fn retract(&mut self, event: &Event) {
        self.0
            .retain(|entry| entry.seq.is_none() || entry.seq != event.seq);
    }

    pub fn redact_anew(&mut self) {
        for entry in &mut self.0 {
            entry.is_redacted = false;
        }
    }

    pub fn redact(&mut self, redaction: &Redaction) {
        for entry in self.0.iter_mut().filter(|entry| !entry.is_redacted) {
            redaction.apply(&mut [&mut entry.text], &|_| Vec::new());
            entry.is_redacted = true;
        }
    }
}
