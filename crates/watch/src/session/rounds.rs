//! One round of a host event: the reading that the pure dispatcher cannot do, and then its decision.

use std::time::Instant;

use tripline_protocol::environment::Environment;
use tripline_protocol::host::evidence::Bookmark;
use tripline_protocol::host::turn_signs::TurnSigns;

use super::{Session, listener};
use crate::clock::Moment;
use crate::durations::SLICE;
use crate::event::mark_of_seq;
use crate::problem::State;
use crate::tail::file::Look;
use crate::trigger::Action;
use crate::turn::events::{
    Agent, Decision, HostEvent, Observed, PromptKind, Round, Supply, WaiterState, WatchView,
};
use crate::watch::{Ending, Life, Reader, Watch, WatchId};

impl Session {
    /// Reads what is new, and asks the dispatcher about an event that first came at `since`.
    /// It never returns [`Decision::CloseMatches`].
    pub(super) fn decide(
        &mut self,
        event: &HostEvent,
        environment: &Environment,
        reader: &mut Reader,
        since: Moment,
        now: Moment,
    ) -> Decision {
        if let HostEvent::Prompt { kind, .. } = event {
            self.checks
                .note_prompt(matches!(kind, PromptKind::Typed { .. }));
        }
        self.report_jobs(event, now);
        self.end_watches(event);
        let is_routine = matches!(
            event,
            HostEvent::WaiterAsks(_) | HostEvent::ModuleAsks { .. }
        );
        self.read_output(reader, is_routine, now);
        if let HostEvent::CallsDone { agent } = event {
            if let Some(until) = self.awaits_server_log(agent, since, now) {
                return Decision::Hold { until };
            }
            self.report_server_errors(agent, now);
        }
        self.note_call_over(event, now);
        let mut closed = Vec::new();
        loop {
            self.review_news(now);
            self.dispatcher.outbox.redact(&self.redaction);
            let observed = self.observe(event, environment, &closed, now);
            let decision = self.dispatcher.handle(Round {
                event,
                observed: &observed,
                since,
                now,
            });
            let Decision::CloseMatches {
                watches,
                try_unfinished_line,
            } = decision
            else {
                if let (HostEvent::CallPlanned { agent, kind, .. }, Decision::Pass) =
                    (event, &decision)
                {
                    self.note_call_begun(agent, kind, now);
                }
                if matches!(
                    event,
                    HostEvent::TurnEnding {
                        agent: Agent::Subagent(_),
                        ..
                    } | HostEvent::TaskStopped { .. }
                ) && decision == Decision::Pass
                {
                    self.tell_problems_again();
                }
                return decision;
            };
            let listener = &mut listener(&mut self.dispatcher, now);
            for watch in self
                .watches
                .iter_mut()
                .filter(|watch| watches.contains(watch.id()))
            {
                if try_unfinished_line {
                    let look = Look {
                        now,
                        until: Instant::now() + SLICE,
                        settle: true,
                    };
                    watch.look(reader, look, listener);
                }
                watch.close_matches(listener);
            }
            closed.extend(watches);
        }
    }

    pub(super) fn read_output(&mut self, reader: &mut Reader, is_routine: bool, now: Moment) {
        self.note_finished_edits(now);
        self.watches.look(
            reader,
            is_routine,
            now,
            &mut listener(&mut self.dispatcher, now),
        );
        self.pass_on_news(now);
    }

    /// Ends the watches of the shells that this event shows to be gone.
    fn end_watches(&mut self, event: &HostEvent) {
        let endings = Vec::from_iter(self.watches.iter().map(|watch| self.ending(watch, event)));
        for (watch, ending) in self.watches.iter_mut().zip(endings) {
            let Some(ending) = ending else { continue };
            // The hook of the module's stop can come after another hook that shows the shell to be gone.
            if ending == Ending::Exited && watch.was_killed_as_asked() {
                self.dispatcher.outbox.note_stopped(watch.id());
            }
            watch.end(ending);
        }
    }

    /// How this event shows the watch's shell to have ended, if it does.
    pub fn ending(&self, watch: &Watch, event: &HostEvent) -> Option<Ending> {
        let id = watch.id();
        match event {
            _ if watch.is_file() || matches!(watch.life(), Life::Detached | Life::WriterGone) => {
                None
            }
            HostEvent::TaskStopped { task, .. } if *task == id.0 => Some(Ending::Stopped),
            HostEvent::StoppedByTrigger { watch } if watch == id => Some(Ending::Stopped),
            HostEvent::Prompt {
                kind:
                    PromptKind::TaskNews {
                        ended: Some(ended), ..
                    },
                ..
            } if ended == id => Some(Ending::Exited),
            HostEvent::TurnEnding {
                running: Some(running),
                ..
            } => {
                // A subagent that still runs may have started a shell since the list was made.
                let may_be_newer = running.has_agents && *self.dispatcher.owner(id) != Agent::Main;
                (!running.shells.contains(id) && !may_be_newer).then_some(Ending::Exited)
            }
            _ => None,
        }
    }

    /// The watches in `closed` have been settled as far as they can be in this step.
    fn observe(
        &self,
        event: &HostEvent,
        environment: &Environment,
        closed: &[WatchId],
        now: Moment,
    ) -> Observed {
        let mut observed = Observed {
            transcript_end: Bookmark::at_end(self.transcript.clone()),
            ..Observed::default()
        };
        for watch in self.watches.iter() {
            let mut view = self.view(watch, event.agent(), now);
            view.has_untried_line &= !closed.contains(watch.id());
            observed.watches.push(view);
        }
        for delivery in self.dispatcher.questions(now) {
            let seq = delivery.seq();
            observed
                .evidence
                .push((seq, delivery.bookmark.evidence(&mark_of_seq(seq.0))));
        }
        if self.dispatcher.needs_turn_signs(event, now) {
            observed.signs = TurnSigns::read(environment, &self.session_id, &self.transcript);
        }
        observed
    }

    fn view(&self, watch: &Watch, agent: &Agent, now: Moment) -> WatchView {
        WatchView {
            is_running: watch.state(now) == Some(State::Running),
            runs_for_agent: watch
                .problems()
                .is_some_and(|problems| problems.is_running(Some(agent), now)),
            id: watch.id().clone(),
            has_triggers: !watch.triggers().is_empty(),
            supply: match watch.life() {
                Life::Running if !watch.is_file() => Supply::Shell,
                Life::Running if watch.is_watched() => Supply::File,
                Life::Detached | Life::WriterGone if watch.is_watched() => Supply::DetachedJob,
                _ if watch.is_followed() => Supply::Followed,
                _ => Supply::Nothing,
            },
            is_unanswered: watch.triggers().iter().all(|armed| armed.matches == 0)
                || watch.is_gathering(),
            wait_limit: watch.wait_limit(),
            is_draining: matches!(watch.life(), Life::Ending(_)),
            is_behind: watch.is_behind()
                || (watch.is_watched() && self.watches.was_skipped(watch.id())),
            is_gathering: watch.is_gathering(),
            is_gathering_interrupt: watch.is_gathering_interrupt(),
            has_untried_line: watch.has_untried_line(),
            can_interrupt: watch.can_interrupt(),
            can_stop: watch
                .triggers()
                .iter()
                .any(|armed| armed.trigger.action == Action::Stop),
            has_open_within: watch.has_open_within(),
            calm_at: watch.calm_at(),
        }
    }

    /// The shells that the module must stop now. Each is named once, and a muted one never.
    pub(super) fn take_shells_to_stop(&mut self, now: Moment) -> Vec<WatchId> {
        let mut shells = Vec::new();
        for watch in self.watches.iter_mut() {
            let is_spared = self.dispatcher.spares(watch.id(), now);
            if watch.must_be_stopped() && !watch.stop_is_asked && !is_spared {
                watch.stop_is_asked = true;
                shells.push(watch.id().clone());
            }
        }
        shells
    }

    /// Whether the module's question has an answer that is worth a round. While the waiter reads the output,
    /// a second reader would only make it save and load the state more often.
    pub(super) fn has_work_for_module(&self, waiter: WaiterState, now: Moment) -> bool {
        let is_unread =
            self.watches.iter().any(Watch::is_read) || self.dispatcher.has_due(&Agent::Main, now);
        self.dispatcher.has_unseen_interrupt(&Agent::Main, now)
            || (waiter != WaiterState::Listens && is_unread)
    }
}
