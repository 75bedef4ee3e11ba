//! What a watch says, and under which name.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::clock::Moment;
use crate::event::Event;
use crate::trigger::matching::armed::{Armed, TriggerId};
use crate::trigger::matching::context::Hit;
use crate::trigger::matching::scanner::Sink;

/// A shell's id, as the client gives it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct WatchId(pub String);

impl fmt::Display for WatchId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// How a watch is known to people and to the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub id: WatchId,
    pub name: String,
    /// The path of a watched file.
    pub file: Option<String>,
}

impl Label {
    pub fn on(&self, event: Event) -> Event {
        Event {
            name: self.name.clone(),
            file: self.file.clone(),
            ..event
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// What it wrote is read to the end, and an open `within` is answered.
    Exited,
    /// The same for a job or a server whose writer is gone. No exit code will tell of its failure.
    Vanished,
    /// The agent stopped it, and so wants nothing more than can be read at once.
    Stopped,
}

/// What a watch has to say.
pub enum Report<'a> {
    Match(&'a Armed, Hit<'a>),
    /// A `silence` has run out, which it may do again.
    Silence(TriggerId, Event),
    /// A `within` has run out.
    Deadline(Event),
    /// News of the watch itself.
    Notice(Event),
    /// The shell has ended in a failure.
    Exit(Event),
    /// No more output is expected, so nothing need be held back for pacing.
    OutputEnded(Ending),
}

/// Takes the reports of watches.
pub trait Listener: FnMut(&Label, Report) {}
impl<F: FnMut(&Label, Report)> Listener for F {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastEvent {
    pub at: Moment,
    pub text: String,
}

/// Passes a scanner's matches on to the listener, and notes the last.
pub(super) fn sink(
    label: &Label,
    last_event: &mut Option<LastEvent>,
    listener: &mut impl Listener,
) -> impl Sink {
    move |armed: &Armed, hit: Hit| {
        *last_event = Some(LastEvent {
            at: hit.matched.at,
            text: hit.matched.text.clone(),
        });
        listener(label, Report::Match(armed, hit));
    }
}
