//! Where the main agent's turn stands, and so whether a wake may be sent.
//!
//! A wake that is sent during a turn waits in the client's queue, goes stale there and blocks every
//! hand-over. So events wait for the turn's next boundary instead. But a turn can end with no hook, and
//! then nobody would come for them. [`Turn::wakes_from`] weighs the two.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tripline_protocol::client::USUAL_LAG;
use tripline_protocol::host::turn_signs::{Activity, Queue, TurnSigns};

use super::events::TurnId;
use crate::clock::Moment;
use crate::durations::{
    CLIENT_ACTS_WITHIN, HOLD_SIGN_INTERVAL, LONGEST_SILENCE, LONGEST_UNSURE_SILENCE, SIGNS_LAG,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// No turn runs. Only a wake can bring an event.
    #[default]
    Idle,
    /// The model has a request.
    Answering,
    /// The calls of an answer run, or wait for the user's permission.
    Calling {
        /// One of them may be a foreground agent, which an abort would end.
        runs_agent: bool,
    },
    /// We hold one of those calls for a trigger with `wait`, and it will bring the event.
    Waiting { runs_agent: bool },
    /// The model has finished, and we hold the turn for an event.
    Ending,
    /// We have told the module to abort. The interrupt waits for whatever starts the next turn.
    Aborted,
}

/// Invariant: `last_sign` is the time of the last hook that showed the turn to be in `phase`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    phase: Phase,
    id: Option<TurnId>,
    last_sign: Moment,
    /// How often in a row, with no call between, we have kept the turn from ending.
    extensions: u32,
    /// The counts that the pace held back have been given at this turn's end. Under a flood there are
    /// always more, so that is done once.
    gave_held_counts: bool,
    /// The user has typed since the last boundary, so held events go with the next.
    user_typed: bool,
}

impl Turn {
    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn last_sign(&self) -> Moment {
        self.last_sign
    }

    pub fn extensions(&self) -> u32 {
        self.extensions
    }

    pub fn gave_held_counts(&self) -> bool {
        self.gave_held_counts
    }

    fn enter(&mut self, phase: Phase, now: Moment) {
        self.phase = phase;
        self.last_sign = now;
    }

    /// Whether a hook with this id belongs to the turn that is known to run.
    pub fn is_running_as(&self, id: Option<&TurnId>) -> bool {
        self.phase != Phase::Idle && id.is_some() && self.id.as_ref() == id
    }

    /// A request is about to be made: the first of a turn, or one in its midst.
    pub fn request_follows(&mut self, id: Option<&TurnId>, now: Moment) {
        if let Some(id) = id {
            self.id = Some(id.clone());
        }
        self.enter(Phase::Answering, now);
    }

    pub fn user_typed(&mut self) {
        self.user_typed = true;
        self.extensions = 0;
        self.gave_held_counts = false;
    }

    pub fn has_queued_message(&self) -> bool {
        self.user_typed
    }

    /// Whether the user has typed since this was last asked.
    pub fn take_user_typed(&mut self) -> bool {
        std::mem::take(&mut self.user_typed)
    }

    pub fn call_planned(&mut self, id: Option<&TurnId>, runs_agent: bool, now: Moment) {
        let same_turn = id.is_none() || self.is_running_as(id);
        let phase = match self.phase {
            Phase::Aborted if same_turn && now < self.last_sign + USUAL_LAG => return,
            Phase::Calling {
                runs_agent: earlier,
            } if same_turn => Phase::Calling {
                runs_agent: earlier || runs_agent,
            },
            _ => Phase::Calling { runs_agent },
        };
        self.id = id.cloned();
        self.enter(phase, now);
    }

    pub fn call_runs(&mut self) {
        self.extensions = 0;
    }

    /// A hook shows that a call is under way, which for the first shell of a session is the first sign.
    pub fn call_is_under_way(&mut self, id: Option<&TurnId>, now: Moment) {
        self.id = id.cloned();
        match self.phase {
            Phase::Idle | Phase::Answering => self.enter(Phase::Calling { runs_agent: false }, now),
            Phase::Calling { .. } | Phase::Waiting { .. } | Phase::Ending | Phase::Aborted => {}
        }
    }

    /// A subagent's hook keeps alive the call that runs it.
    pub fn subagent_acts(&mut self, now: Moment) {
        if self.phase == (Phase::Calling { runs_agent: true }) {
            self.last_sign = now;
        }
    }

    pub fn subagent_waits(&mut self, now: Moment) {
        if now >= self.last_sign + HOLD_SIGN_INTERVAL {
            self.subagent_acts(now);
        }
    }

    pub fn hold_call(&mut self, now: Moment) {
        match self.phase {
            Phase::Calling { runs_agent } => self.enter(Phase::Waiting { runs_agent }, now),
            Phase::Waiting { .. } if now >= self.last_sign + HOLD_SIGN_INTERVAL => {
                self.last_sign = now
            }
            _ => {}
        }
    }

    pub fn release_call(&mut self, now: Moment) {
        if let Phase::Waiting { runs_agent } = self.phase {
            self.enter(Phase::Calling { runs_agent }, now);
        }
    }

    pub fn hold_end(&mut self, now: Moment) {
        if self.phase != Phase::Ending || now >= self.last_sign + HOLD_SIGN_INTERVAL {
            self.enter(Phase::Ending, now);
        }
    }

    pub fn extend(&mut self, gives_held_counts: bool, now: Moment) {
        self.extensions += 1;
        self.gave_held_counts |= gives_held_counts;
        self.enter(Phase::Answering, now);
    }

    /// The model has finished. A message that was typed meanwhile starts the next turn, with no hook.
    pub fn finish(&mut self, now: Moment) {
        let message_is_queued = self.user_typed;
        self.end(now);
        if message_is_queued {
            self.enter(Phase::Answering, now);
        }
    }

    pub fn end(&mut self, now: Moment) {
        *self = Self {
            last_sign: now,
            ..Self::default()
        };
    }

    pub fn abort(&mut self, now: Moment) {
        self.enter(Phase::Aborted, now);
    }

    /// Until when a delivery could be cut off by an abort that has yet to land.
    pub fn abort_lands_at(&self) -> Option<Moment> {
        (self.phase == Phase::Aborted).then(|| self.last_sign + USUAL_LAG)
    }

    /// From when on a wake may be sent, unless another hook comes first.
    ///
    /// In a `guarded` session the host could end the turn with a wake still queued, and so lose it.
    pub fn wakes_from(&self, signs: TurnSigns, guarded: bool) -> Moment {
        let wait = match (self.phase, signs.activity, signs.queue) {
            (Phase::Idle, ..) => return Moment::START,
            // A wake would wait behind the message, whose turn gets the event instead.
            (Phase::Aborted, _, Queue::HoldsMessage) => CLIENT_ACTS_WITHIN,
            // It has left the queue, and its turn is about to ask for the event.
            (Phase::Aborted, ..) if self.user_typed => CLIENT_ACTS_WITHIN,
            (Phase::Aborted, _, Queue::Unknown) => USUAL_LAG,
            (Phase::Aborted, _, Queue::Empty) => Duration::ZERO,
            (_, Activity::TurnIsOver, _) => SIGNS_LAG,
            // A hook that still held the call would have given a sign.
            (Phase::Waiting { .. }, ..) => 3 * HOLD_SIGN_INTERVAL,
            (_, Activity::Busy, _) => LONGEST_SILENCE,
            _ if guarded => LONGEST_SILENCE,
            (_, Activity::NoEndRecorded, _) => LONGEST_UNSURE_SILENCE,
            (_, Activity::Unknown, _) => Duration::ZERO,
        };
        self.last_sign + wait
    }
}
