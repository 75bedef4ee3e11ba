//! What each fact changes in the session.

use super::Session;
use super::checks::Checks;
use super::input::Fact;
use crate::agent::Agent;
use crate::clock::Moment;
use crate::event::Event;
use crate::outbox::Timing;
use crate::outbox::log::{Entry, Fate};
use crate::turn::events::{Observed, Round};
use crate::watch::exit_marker::Finding;
use crate::watch::{Watch, WatchId};

const RENEWED: &str =
    "A day has passed with no event. The triggers stay armed; nothing needs doing.";
const KILLED: &str = "The waiter was killed, so this event may be late. None was lost.";
const KILLED_WARNING: &str =
    "a waiter was killed or timed out; watching went on from where it stopped";
const WATCHES_LOST: &str =
    "The watcher lost its state, so triggers on running shells will not fire. Read their output.";

impl Session {
    /// False if the fact was known already.
    pub(super) fn learn(&mut self, fact: Fact, now: Moment) -> bool {
        match fact {
            Fact::Happened(event) => {
                self.dispatcher.handle(Round {
                    event,
                    observed: &Observed::default(),
                    since: now,
                    now,
                });
            }
            Fact::Conversation { id, transcript } => {
                if self.session_id != id {
                    id.clone_into(&mut self.session_id);
                    self.checks = Checks::default();
                    self.dispatcher.start_conversation(now);
                }
                self.transcript = transcript;
            }
            Fact::Config(config) => {
                if self.redaction.update(config) {
                    self.dispatcher.outbox.redact_anew();
                    self.watches.iter_mut().for_each(Watch::redact_anew);
                }
            }
            Fact::Boundaries(boundaries) => self.dispatcher.boundaries = boundaries,
            Fact::HostIs(host) => self.dispatcher.note_host(host),
            Fact::ShellStarted { watch, agent } => {
                let id = watch.id().clone();
                if !self.register_launch(*watch, agent) {
                    return false;
                }
                self.dispatcher.note_newest_shell(agent, &id);
            }
            Fact::ServerFound { watch, call: None } => return self.watches.register(*watch),
            Fact::ServerFound {
                watch,
                call: Some((agent, ports)),
            } => {
                self.dispatcher.give_watch(watch.id(), agent);
                self.register_launch(*watch, agent);
                self.note_request(agent, ports);
            }
            Fact::LogsAre(readable) => {
                let is_readable = |watch: &Watch| {
                    readable
                        .iter()
                        .any(|path| watch.source().path() == Some(path))
                };
                self.watches
                    .retain(|watch| !watch.is_log() || is_readable(watch));
            }
            // A watch that is gone has ended already, and this is still the first word of it.
            Fact::TriggersAnnounced(id) => {
                return self.watches.get_mut(id).is_none_or(|watch| watch.confirm());
            }
            Fact::OutputNamed { watch, path } => {
                if let Some(watch) = self.watches.get_mut(watch) {
                    watch.name_output(path);
                }
            }
            Fact::Writers(finding) => {
                finding.apply(&mut self.watches);
                if let Finding::OutlivesStop(id, pid) = finding {
                    self.say_lives_on(&id, pid, now);
                }
            }
            Fact::Checked(check) => self.checks.note_check(check),
            Fact::Reported(report) => {
                let mut notice = Event::notice("", report.headline.clone());
                notice.name.clone_from(&report.command);
                self.dispatcher
                    .outbox
                    .log
                    .add(Entry::new(&notice, now, Fate::Delivered, now));
            }
            Fact::StateTold { agent, watches } => {
                for watch in watches {
                    self.note_state_told(watch, agent, now);
                }
            }
            Fact::WaiterStarted {
                pid,
                replaces_killed,
            } => {
                self.waiter = Some(pid);
                if replaces_killed && self.watches.iter().any(|watch| watch.is_watched()) {
                    self.dispatcher.remark_on_next_event(KILLED);
                    self.dispatcher.note_warning(KILLED_WARNING);
                }
            }
            Fact::WaiterLeft => self.waiter = None,
            Fact::WaiterIsOld => {
                if let Some(watch) = self.watches.iter().find(|watch| watch.is_watched()) {
                    let notice = Event::notice(&watch.id().0, RENEWED.to_owned());
                    self.dispatcher.outbox.post(notice, Timing::AtOnce, now);
                }
            }
            Fact::ServerStarted => {
                for watch in self.watches.iter_mut() {
                    watch.stop_is_asked = false;
                }
            }
            Fact::Fault(warning) => self.dispatcher.note_warning(warning),
            Fact::WatchesLost => {
                let notice = Event::notice("", WATCHES_LOST.to_owned());
                self.dispatcher.outbox.post(notice, Timing::Quietly, now);
            }
            Fact::Loaded => self.clock.keep_after(self.dispatcher.last_sign()),
        }
        true
    }

    /// False if it is known already.
    fn register_launch(&mut self, mut watch: Watch, agent: &Agent) -> bool {
        if self.edits.has_edited(agent, &watch)
            && let Some(problems) = watch.problems_mut()
        {
            problems.blame_launch_on(agent);
        }
        self.watches.register(watch)
    }

    fn say_lives_on(&mut self, id: &WatchId, pid: Option<u32>, now: Moment) {
        let Some(watch) = self.watches.get(id).filter(|watch| !watch.is_left_alone()) else {
            return;
        };
        let process = pid.map_or(String::new(), |pid| format!(" (pid {pid})"));
        let text = format!(
            "The shell was stopped, but a process that it started{process} lives on, and still has its output open."
        );
        let notice = watch.label().on(Event::notice(&id.0, text));
        self.dispatcher.outbox.post(notice, Timing::Quietly, now);
    }
}
