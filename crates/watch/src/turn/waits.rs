//! A call that returns only when a trigger with `wait` has its answer.

use super::Dispatcher;
use super::events::{Agent, Decision, Round};
use crate::clock::Moment;
use crate::durations::{HOLD_SIGN_INTERVAL, RECHECK};
use crate::watch::WatchId;

impl Dispatcher {
    pub(super) fn call_waits(&mut self, agent: &Agent, watch: &WatchId, round: Round) -> Decision {
        let now = round.now;
        let view = round.observed.watches.iter().find(|view| view.id == *watch);
        let is_open = view
            .and_then(|view| view.wait_limit)
            .is_some_and(|limit| now < round.since + limit);
        let is_stopping = self
            .waiting_for(agent)
            .any(|waiting| self.outbox.awaits_stop(waiting, now));
        if (is_open || is_stopping) && !self.has_urgent_interrupt(agent, now) {
            let pause = if is_stopping {
                RECHECK
            } else {
                HOLD_SIGN_INTERVAL
            };
            return self.hold_call(agent, now + pause, now);
        }
        if *agent == Agent::Main {
            self.turn.release_call(now);
        }
        if self.has_unseen_interrupt(agent, now) {
            // The calls that were planned beside this one must still be denied, and so the event waits for them.
            return Decision::Pass;
        }
        self.hand_over(agent, round)
    }

    pub(super) fn hold_call(&mut self, agent: &Agent, until: Moment, now: Moment) -> Decision {
        match agent {
            Agent::Main => self.turn.hold_call(now),
            Agent::Subagent(_) => self.turn.subagent_waits(now),
        }
        Decision::Hold {
            until: until.min(now + HOLD_SIGN_INTERVAL),
        }
    }
}
