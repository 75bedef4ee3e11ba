//! Before and after an agent's tool calls.

use super::Dispatcher;
use super::events::{Agent, Boundaries, Decision, Round, TurnId, WatchView};
use super::phase::Phase;
use crate::clock::Moment;
use crate::durations::{CALL_WAITS_FOR_CONTEXT, CLIENT_LAG, WAIT_FOR_READING};
use crate::turn::events::CallKind;

impl Dispatcher {
    pub(super) fn note_call_planned(
        &mut self,
        agent: &Agent,
        turn: Option<&TurnId>,
        runs_agent: bool,
        now: Moment,
    ) {
        self.workers.of(agent).has_given_up = false;
        match agent {
            Agent::Main => {
                self.ledger.note_answer(now);
                self.turn.call_planned(turn, runs_agent, now);
            }
            Agent::Subagent(_) => self.turn.subagent_acts(now),
        }
    }

    pub(super) fn decide_call(&mut self, agent: &Agent, kind: &CallKind, round: Round) -> Decision {
        if let Some(first) = self.finish_reading(agent, |watch| watch.is_gathering_interrupt, round)
        {
            return first;
        }
        if self.has_unseen_interrupt(agent, round.now) {
            self.workers.of(agent).is_being_denied = true;
            if self.boundaries == Boundaries::AfterBatch || self.has_interrupt_in_flight(agent) {
                return Decision::Deny;
            }
            // Where no wake comes, as for a subagent, the events go in the denial.
            let wake = self.await_wake(round).filter(|_| *agent == Agent::Main);
            return wake.unwrap_or_else(|| match self.hand_over(agent, round) {
                Decision::Pass => Decision::Deny,
                with_events => with_events,
            });
        }
        self.workers.of(agent).note_call_runs();
        if kind.edits() {
            self.outbox.note_edit();
        }
        if *agent == Agent::Main {
            self.turn.call_runs();
            self.quick_wakes = 0;
        }
        Decision::Pass
    }

    pub(super) fn calls_done(&mut self, agent: &Agent, round: Round) -> Decision {
        // The next call may have been planned with this one, and must still be denied.
        let keeps_interrupt = self.boundaries == Boundaries::AfterEachCall
            && self.has_unseen_interrupt(agent, round.now);
        if *agent != Agent::Main {
            self.turn.subagent_acts(round.now);
            if keeps_interrupt {
                return Decision::Pass;
            }
            // No wake reaches a subagent, so none of its matches can wait.
            let first = self.finish_reading(agent, |watch| watch.is_gathering, round);
            return first.unwrap_or_else(|| self.hand_over(agent, round));
        }
        if let Some(first) = self.await_abort(round) {
            return first;
        }
        if let Some(first) = self.finish_reading(agent, |watch| watch.is_gathering_interrupt, round)
        {
            return first;
        }
        if keeps_interrupt {
            return self.await_wake(round).unwrap_or_default();
        }
        if self.boundaries == Boundaries::AfterBatch {
            self.ledger.note_boundary(round.now);
        }
        self.turn.request_follows(None, round.now);
        self.hand_over_to_main(round)
    }

    /// With no hook after a batch, an interrupt travels in a wake. The client adds that to its next request, and
    /// only the wake's prompt shows that the model has it.
    pub(super) fn sends_interrupt_in_wake(&self, now: Moment) -> bool {
        self.boundaries == Boundaries::AfterEachCall
            && matches!(self.turn.phase(), Phase::Calling { .. })
            && self.has_waiting_interrupt(&Agent::Main, now)
    }

    /// Keeps the next request from leaving without that wake.
    fn await_wake(&self, round: Round) -> Option<Decision> {
        let until = round.since + CLIENT_LAG;
        (self.ledger.in_flight().is_none() && round.now < until).then_some(Decision::Hold { until })
    }

    /// An abort that landed after a hand-over would cut off the request that carries the event.
    pub(super) fn await_abort(&self, round: Round) -> Option<Decision> {
        let until = self
            .turn
            .abort_lands_at()
            .filter(|&lands| round.now < lands)?;
        Some(Decision::Hold { until })
    }

    /// What must be done before the agent's events are known: reading the output that could interrupt
    /// it, and closing the matches that `cannot_wait`.
    fn finish_reading(
        &self,
        agent: &Agent,
        cannot_wait: fn(&WatchView) -> bool,
        round: Round,
    ) -> Option<Decision> {
        let open: Vec<_> = self
            .watches_of(agent, round)
            .filter(|watch| cannot_wait(watch))
            .collect();
        if !open.is_empty() {
            let until = round.since + CALL_WAITS_FOR_CONTEXT;
            if round.now < until {
                return Some(Decision::Hold { until });
            }
            let watches = open.into_iter().map(|watch| watch.id.clone()).collect();
            return Some(Decision::CloseMatches {
                watches,
                try_unfinished_line: false,
            });
        }
        let may_hide_interrupt = self
            .watches_of(agent, round)
            .any(|watch| watch.can_interrupt && watch.is_behind);
        let is_worth_reading = may_hide_interrupt && !self.has_unseen_interrupt(agent, round.now);
        (is_worth_reading && round.now < round.since + WAIT_FOR_READING)
            .then_some(Decision::Hold { until: round.now })
    }
}
