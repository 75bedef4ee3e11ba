//! Time as the watcher counts it: only while the machine is awake, and deaf to changes of the date.

use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tripline_protocol::platform::awake_time;
use tripline_protocol::state::now_ms;

/// A point in time on a [`Clock`], in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Moment(u64);

impl Moment {
    /// Earlier than any reading of a clock. What is due at this moment is due at once.
    pub const START: Self = Self(0);

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0 + span.as_millis() as u64)
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(span.as_millis() as u64))
    }
}

/// The clock that all the processes of one client share. It is stored with their state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    /// What is added to the machine's awake time.
    offset_ms: i64,
}

impl Default for Clock {
    fn default() -> Self {
        Self::showing(Moment(now_ms()))
    }
}

impl Clock {
    fn showing(moment: Moment) -> Self {
        Self {
            offset_ms: moment.0 as i64 - awake_time().as_millis() as i64,
        }
    }

    pub fn now(self) -> Moment {
        Moment((awake_time().as_millis() as u64).saturating_add_signed(self.offset_ms))
    }

    /// Awake time starts again after a reboot, which a state can outlive. Time must not go back.
    pub fn keep_after(&mut self, latest_known: Moment) {
        if self.now() < latest_known {
            *self = Self::showing(latest_known);
        }
    }

    /// The moment as milliseconds since 1970, for people.
    pub fn wall_ms(self, moment: Moment) -> u64 {
        now_ms().saturating_sub(self.now().since(moment).as_millis() as u64)
    }
}

/// The earliest of the moments that there are.
pub fn earliest(moments: impl IntoIterator<Item = Option<Moment>>) -> Option<Moment> {
    moments.into_iter().flatten().min()
}

#[cfg(test)]
pub fn at_ms(ms: u64) -> Moment {
    Moment(ms)
}
