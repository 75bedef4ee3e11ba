//! All that the watcher knows of one client.
//!
//! Invariant: [`Session::handle`] is the only way to change it. An input goes in, effects come out, and the
//! process that brought the input carries them out. `rounds`, `facts` and `commands` each take one kind.

pub mod checks;
mod commands;
pub mod edits;
mod facts;
pub mod input;
mod jobs;
mod problems;
mod requests;
mod rounds;

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::checks::Checks;
use self::edits::Edits;
use self::input::{Effects, Input};
use self::requests::Request;
use crate::clock::{Clock, Moment};
use crate::redact::Redaction;
use crate::turn::Dispatcher;
use crate::turn::events::HostEvent;
use crate::watch::Watch;
use crate::watch::set::Watches;
use crate::watch::{Label, Listener, Reader, Report};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    clock: Clock,
    watches: Watches,
    dispatcher: Dispatcher,
    /// The client's id for the present conversation, and its transcript.
    session_id: String,
    transcript: PathBuf,
    /// The pid of the waiter. One that was killed leaves it behind.
    waiter: Option<u32>,
    /// From the config, as it was at the last prompt or the last arming.
    redaction: Redaction,
    #[serde(default)]
    edits: Edits,
    #[serde(default)]
    requests: Vec<Request>,
    #[serde(default)]
    checks: Checks,
}

impl Session {
    /// Only a command can fail. `reader` is what the process keeps between its looks at the output.
    pub fn handle(&mut self, input: Input, reader: &mut Reader, now: Moment) -> Result<Effects> {
        let mut effects = Effects::default();
        match input {
            Input::Event {
                event,
                since,
                environment,
            } => {
                let module_asks = matches!(event, HostEvent::ModuleAsks { .. });
                match event {
                    HostEvent::ModuleAsks { waiter, .. }
                        if !self.has_work_for_module(*waiter, now) => {}
                    _ => effects.decision = self.decide(event, environment, reader, since, now),
                }
                if module_asks {
                    effects.shells_to_stop = self.take_shells_to_stop(now);
                }
            }
            Input::Fact(fact) => effects.is_done = self.learn(fact, now),
            Input::Command(command) => effects = self.obey(command, reader, now)?,
            Input::TurnEnds { may_remind } => effects.reminder = self.checks.end_turn(may_remind),
            Input::Screen { events, warnings } => {
                if events {
                    effects.delivered = self.dispatcher.outbox.log.take_unshown();
                }
                if warnings {
                    effects.warnings = self.dispatcher.take_warnings();
                }
            }
        }
        // Whatever the input was, no secret is left for the store, and no file open past its watch.
        for watch in self.watches.iter_mut() {
            watch.plan_next_look(now);
            watch.redact(&self.redaction);
        }
        self.dispatcher.outbox.redact(&self.redaction);
        self.watches.close_unwatched_files(reader);
        Ok(effects)
    }

    /// For the store alone: a watch as it was saved after the rest.
    pub fn restore_watch(&mut self, watch: Watch) {
        if let Some(old) = self.watches.get_mut(watch.id()) {
            *old = watch;
        }
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    pub fn watches(&self) -> &Watches {
        &self.watches
    }

    pub fn dispatcher(&self) -> &Dispatcher {
        &self.dispatcher
    }

    pub fn waiter(&self) -> Option<u32> {
        self.waiter
    }

    pub fn redaction(&self) -> &Redaction {
        &self.redaction
    }

    pub fn redacted(&self, text: &str) -> String {
        self.redaction.hide(text)
    }

    pub fn edits(&self) -> &Edits {
        &self.edits
    }

    pub fn checks(&self) -> &Checks {
        &self.checks
    }
}

/// Passes the reports of watches to the dispatcher.
fn listener(dispatcher: &mut Dispatcher, now: Moment) -> impl Listener {
    move |label: &Label, report: Report| dispatcher.outbox.accept(label, report, now)
}
