//! When the waiter wakes the agent, and when the hooks module aborts its turn.

use tripline_protocol::client::{CHECK_INTERVAL, QUICK_WAKE_LIMIT, SLOW_WAKE};
use tripline_protocol::host::mode::Mode;
use tripline_protocol::host::turn_signs::{Activity, Queue};

use super::Dispatcher;
use super::events::WatchView;
use super::events::{Agent, Decision, Round, Supply, WaiterStart, WaiterState};
use super::phase::Phase;
use crate::clock::Moment;
use crate::durations::{CLIENT_ACTS_WITHIN, CLIENT_LAG, LINGERING, LONGEST_CONTEXT_WAIT};
use crate::outbox::ledger::Delivery;
use crate::outbox::{Cost, Due, Waiting};
use crate::trigger::Action;

/// We leave the last quick wake to other hooks, and notifications leave one more to an interrupt.
const QUICK_INTERRUPTS: u32 = QUICK_WAKE_LIMIT - 1;
const QUICK_NOTIFICATIONS: u32 = QUICK_WAKE_LIMIT - 2;

impl Dispatcher {
    pub(super) fn waiter_asks(&mut self, start: WaiterStart, round: Round) -> Decision {
        let (born, now) = (start.at, round.now);
        let ready = self
            .waiting_for(&Agent::Main)
            .filter_map(|waiting| self.ready_at(waiting, born, round))
            .min();
        // The prompt of the wake in flight brings what waits behind it, and starts the next waiter.
        let Some(ready_at) = ready.filter(|_| self.ledger.in_flight().is_none()) else {
            return self.stay_or_leave(round);
        };
        if now < ready_at {
            return Decision::LookAgain { at: Some(ready_at) };
        }
        let signs = round.observed.signs;
        let mut allowed_at = if self.sends_interrupt_in_wake(now) {
            now
        } else {
            self.turn.wakes_from(signs, self.host.is_guarded)
        };
        // A prompt's hooks start together. If the waiter is first, the agent only seems idle: the synchronous
        // hook is about to bring the events, and a wake would cost a second request.
        let seems_idle = self.is_idle() || signs.activity == Activity::TurnIsOver;
        if start.is_by_prompt && seems_idle && self.turn.last_sign() < born {
            allowed_at = allowed_at.max(born + CLIENT_LAG);
        }
        if now < allowed_at {
            return Decision::LookAgain {
                at: Some(allowed_at.min(now + CHECK_INTERVAL)),
            };
        }

        if signs.activity == Activity::TurnIsOver {
            self.turn.end(now);
        }
        self.woke_idle_agent = self.turn.phase() == Phase::Idle;
        if now < born + SLOW_WAKE {
            self.quick_wakes += 1;
        }
        let wake = self.pack(&Agent::Main, Cost::Wake, round);
        let events = wake.events.clone();
        self.ledger.note_wake(wake);
        Decision::Wake(events)
    }

    /// With nothing to deliver. A client with no screen cannot exit while a waiter runs, so there a file
    /// or a detached job keeps the waiter only for a while. The module then reads them, if there is one.
    fn stay_or_leave(&self, round: Round) -> Decision {
        let watches = &round.observed.watches;
        if watches
            .iter()
            .any(|watch| watch.supply == Supply::Shell || watch.is_draining || watch.is_behind)
        {
            return Decision::LookAgain { at: None };
        }
        if watches.iter().all(|watch| watch.supply == Supply::Nothing) {
            return Decision::Pass;
        }
        let has_triggers =
            |watch: &WatchView| matches!(watch.supply, Supply::File | Supply::DetachedJob);
        let is_of_use = match self.host.mode {
            Mode::Interactive => return Decision::LookAgain { at: None },
            _ if !watches.iter().any(has_triggers) => false,
            Mode::Stream => !self.is_idle() || !self.host.has_module,
            Mode::Print => !self.is_idle(),
        };
        let leaves_at = self.turn.last_sign() + LINGERING;
        if is_of_use && round.now < leaves_at {
            Decision::LookAgain {
                at: Some(leaves_at),
            }
        } else {
            Decision::Pass
        }
    }

    /// When this event calls for a wake from a waiter that started at `born`, if it ever does.
    fn ready_at(&self, waiting: &Waiting, born: Moment, round: Round) -> Option<Moment> {
        let Due::At(mut ready) = self.outbox.due(waiting, round.now) else {
            return None;
        };
        let is_interrupt = waiting.event.action == Action::Interrupt;
        if is_interrupt && self.turn.phase() == Phase::Aborted {
            // The agent is not idle: we have cut its turn short, and this wake starts the next.
            ready = Moment::START;
        }
        if !is_interrupt {
            let watch = round
                .observed
                .watches
                .iter()
                .find(|watch| watch.id.0 == waiting.event.shell);
            let calm_at = watch.map_or(Some(Moment::START), |watch| watch.calm_at);
            let patience_ends = waiting.read_at + LONGEST_CONTEXT_WAIT;
            ready = ready.max(calm_at.unwrap_or(patience_ends).min(patience_ends));
        }
        let quick_limit = if is_interrupt {
            QUICK_INTERRUPTS
        } else {
            QUICK_NOTIFICATIONS
        };
        if self.quick_wakes >= quick_limit {
            ready = ready.max(born + SLOW_WAKE);
        }
        Some(ready)
    }

    /// Only a hook can start a waiter. Between turns, and during a long call, only the module can make one run.
    fn replace_waiter(&self, waiter: WaiterState, round: Round) -> Option<Decision> {
        let now = round.now;
        let is_on_its_way = self.ledger.in_flight().is_some()
            || self
                .called_waiter_at
                .is_some_and(|at| now < at + CLIENT_ACTS_WITHIN);
        let turn_is_over = self.is_idle() || round.observed.signs.activity == Activity::TurnIsOver;
        let has_wake = turn_is_over && self.has_due(&Agent::Main, now);
        let must_abort = self.has_urgent_interrupt(&Agent::Main, now);
        match waiter {
            _ if is_on_its_way => None,
            WaiterState::Killed if self.host.has_module => Some(Decision::CallWaiter),
            WaiterState::Absent if self.host.has_module && (has_wake || must_abort) => {
                Some(Decision::CallWaiter)
            }
            WaiterState::Killed if has_wake => Some(Decision::PromptForWaiter),
            _ => None,
        }
    }

    /// An abort ends the turn, so something must start the next: a queued message, or else a wake.
    pub(super) fn module_asks(&mut self, waiter: WaiterState, round: Round) -> Decision {
        if let Some(order) = self.replace_waiter(waiter, round) {
            self.called_waiter_at = Some(round.now);
            return order;
        }
        let not_now = Decision::LookAgain { at: None };
        let waiter_listens = waiter == WaiterState::Listens;
        let would_lose_work =
            self.host.is_guarded || self.turn.phase() == (Phase::Calling { runs_agent: true });
        // A held call or a held turn end brings the event by itself.
        let is_over = self.is_idle()
            || matches!(
                self.turn.phase(),
                Phase::Waiting { .. } | Phase::Ending | Phase::Aborted
            );
        if would_lose_work || is_over || !self.has_urgent_interrupt(&Agent::Main, round.now) {
            return not_now;
        }
        let wake_will_follow = self
            .ledger
            .in_flight()
            .map_or(waiter_listens, Delivery::is_still_queued);
        if !wake_will_follow {
            return not_now;
        }
        let message_is_next =
            round.observed.signs.queue == Queue::HoldsMessage && self.ledger.in_flight().is_none();
        if message_is_next {
            self.turn.user_typed();
        }
        self.workers.of(&Agent::Main).is_being_denied = true;
        self.turn.abort(round.now);
        Decision::Abort
    }
}
