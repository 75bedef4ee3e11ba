//! The pacing rule, which decides when an idle agent is woken.
//!
//! Something new wakes it at once. Repeats of one kind of line back off: they wait 2 s, then four times
//! longer after each wake. After ten wakes with no prompt and no edit, new things back off in the same way.
//! What is new is for `history` to say.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::clock::Moment;
use crate::durations::{FIRST_WAIT, LONGEST_NEW_WAIT, LONGEST_REPEAT_WAIT};

const GROWTH: u32 = 4;
const FREE_WAKES: u32 = 10;

/// How often something has woken the agent, and when the agent last heard of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backoff {
    wakes: u32,
    told_at: Option<Moment>,
}

impl Backoff {
    /// Only a wake makes the next wait longer.
    pub fn note_told(&mut self, was_wake: bool, now: Moment) {
        self.wakes = self.wakes.saturating_add(u32::from(was_wake));
        self.told_at = Some(now);
    }

    /// For one kind of line: when its repeats may next wake the agent.
    pub fn next_repeat_wake(self) -> Moment {
        self.after(self.wakes, LONGEST_REPEAT_WAIT)
    }

    /// For one kind of line: when its repeats may next go with a tool result. This wait never grows.
    pub fn next_repeat_hand_over(self) -> Moment {
        self.after(0, FIRST_WAIT)
    }

    /// For all the wakes since the last prompt or edit: when anything may next wake the agent.
    pub fn next_wake(self) -> Moment {
        match self.wakes.checked_sub(FREE_WAKES) {
            Some(beyond) => self.after(beyond, LONGEST_NEW_WAIT),
            None => Moment::START,
        }
    }

    fn after(self, steps: u32, longest: Duration) -> Moment {
        let wait = FIRST_WAIT.saturating_mul(GROWTH.saturating_pow(steps));
        self.told_at
            .map_or(Moment::START, |at| at + wait.min(longest))
    }
}
