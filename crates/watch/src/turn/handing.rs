//! Takes events out of the outbox as a delivery, and puts back those that did not arrive.

use std::collections::BTreeSet;

use super::Dispatcher;
use super::events::{Agent, Decision, Round, WatchView};
use crate::event::Event;
use crate::outbox::audit::Stage;
use crate::outbox::ledger::{Delivery, Finding};
use crate::outbox::{Cost, Timing};
use crate::outbox::{batch, project_text};

const BLOCKED: &str =
    "another hook blocked a trigger event; it goes with the next prompt or tool call";
const VANISHED: &str =
    "a trigger event did not reach the model, and is sent again with the same seq";
const GIVEN_UP: &str =
    "the client confirms none of our trigger events, so they are no longer sent again";

impl Dispatcher {
    /// The hand-over just before one of the main agent's requests.
    pub(super) fn hand_over_to_main(&mut self, round: Round) -> Decision {
        if self.turn.take_user_typed() {
            self.hand_over_all(&Agent::Main, Cost::Free, round)
        } else {
            self.hand_over(&Agent::Main, round)
        }
    }

    /// Adds the agent's events to a request that is made anyway, unless it has only just heard them all.
    pub(super) fn hand_over(&mut self, agent: &Agent, round: Round) -> Decision {
        let has_reason = self.has_waiting_interrupt(agent, round.now)
            || self
                .waiting_for(agent)
                .any(|waiting| self.outbox.calls_for_hand_over(waiting, round.now));
        if !has_reason {
            return Decision::Pass;
        }
        self.hand_over_all(agent, Cost::Free, round)
    }

    pub(super) fn hand_over_all(&mut self, agent: &Agent, cost: Cost, round: Round) -> Decision {
        let is_behind_a_wake = *agent == Agent::Main && self.ledger.in_flight().is_some();
        let has_events = self
            .waiting_for(agent)
            .any(|waiting| self.outbox.can_go(waiting, round.now));
        if is_behind_a_wake || !has_events {
            return Decision::Pass;
        }
        let delivery = self.pack(agent, cost, round);
        let events = delivery.events.clone();
        self.workers.of(agent).note_has_events();
        // A subagent's deliveries are not in the transcript that we read.
        if *agent == Agent::Main {
            self.ledger.note_hand_over(delivery);
        }
        Decision::HandOver(events)
    }

    /// Takes as many of the agent's events out of the outbox as fit one delivery, and numbers them.
    pub(super) fn pack(&mut self, agent: &Agent, cost: Cost, round: Round) -> Delivery {
        let denies_calls = self.has_waiting_interrupt(agent, round.now);
        let mut candidates: Vec<(usize, &Event)> = Vec::new();
        for (index, waiting) in self.outbox.waiting().iter().enumerate() {
            if self.is_for(agent, waiting) && self.outbox.can_go(waiting, round.now) {
                candidates.push((index, &waiting.event));
            }
        }
        let chosen = batch::choose(candidates);
        let is_own_problem = |&index: &usize| {
            let waiting = &self.outbox.waiting()[index];
            waiting.problem().is_some_and(|problem| problem.is_own)
                && self.outbox.due(waiting, round.now).wakes(round.now)
        };
        if cost == Cost::Wake && chosen.iter().any(is_own_problem) {
            self.workers.of(agent).wakes += 1;
        }
        let mut events = self
            .outbox
            .take(&chosen, cost, &mut self.last_seq, round.now);
        if let Some(remark) = self.remark.take() {
            events[0].add_notice(&remark);
        }
        name_shells_if_several(&mut events, &round.observed.watches);
        project_text::limit(&mut events);
        batch::fit(&mut events);
        Delivery {
            events,
            sent_at: round.now,
            bookmark: round.observed.transcript_end.clone(),
            denies_calls,
            stage: Stage::Sent,
        }
    }

    pub(super) fn audit(&mut self, round: Round) {
        for finding in self.ledger.audit(&round.observed.evidence, round.now) {
            match finding {
                Finding::WakeArrived => self.workers.of(&Agent::Main).note_has_events(),
                // What a hook has blocked does not wake again, or it would do so without end.
                Finding::Blocked(delivery) => {
                    self.outbox
                        .put_back(delivery.events, Timing::Quietly, delivery.sent_at);
                    self.note_warning(BLOCKED);
                }
                Finding::Vanished(delivery) => {
                    self.outbox
                        .put_back(delivery.events, Timing::AtOnce, delivery.sent_at);
                    self.note_warning(VANISHED);
                }
                Finding::GivenUp => self.note_warning(GIVEN_UP),
            }
        }
    }
}

fn name_shells_if_several(events: &mut [Event], watches: &[WatchView]) {
    let watched = watches
        .iter()
        .filter(|watch| watch.has_triggers)
        .map(|watch| &watch.id.0);
    let shells: BTreeSet<_> = watched
        .chain(events.iter().map(|event| &event.shell))
        .collect();
    let are_several = shells.len() > 1;
    for event in events {
        event.shows_name |= are_several && !event.name.is_empty();
    }
}
