//! Decides from the transcript whether a delivery reached the model. No hook event says so for certain.

use serde::{Deserialize, Serialize};
use tripline_protocol::host::evidence::Evidence;

use crate::clock::Moment;
use crate::durations::CLIENT_LAG;

/// How far the client has come since a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// A wake has been written, and should be in the client's queue.
    Sent,
    /// The transcript has been asked about this wake, and showed no loss.
    Checked,
    /// The client has delivered its queue, which this wake may have been too late for.
    MaybeDelivered,
    /// It should be in the model's next request.
    Delivered,
    /// The model answered that request at this time.
    Answered(Moment),
}

/// How much time the client has had to write a delivery's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    /// Too little for a missing record to mean anything.
    Fresh,
    /// Enough for the record of a queued wake or a blocked prompt.
    Old,
    /// The model has answered the request that should have held it.
    JustAnswered,
    /// And that answer is old, so every record is written.
    LongAnswered,
}

impl Age {
    pub fn of(stage: Stage, sent_at: Moment, now: Moment) -> Self {
        match stage {
            Stage::Answered(at) if now >= at + CLIENT_LAG => Self::LongAnswered,
            Stage::Answered(_) => Self::JustAnswered,
            _ if now >= sent_at + CLIENT_LAG => Self::Old,
            _ => Self::Fresh,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Arrived,
    /// Ask again later.
    Open,
    /// Another hook blocked the prompt that carried it.
    Blocked,
    /// Its hook died, or the client dropped it.
    Vanished,
}

/// For a wake whose own prompt has not come. An older client fires none in the middle of a turn.
#[rustfmt::skip]
pub fn of_wake(evidence: Evidence, age: Age) -> Verdict {
    use {Age::*, Evidence::*};
    match (evidence, age) {
        (Shown,       _                 ) => Verdict::Arrived,
        (_,           LongAnswered      ) => Verdict::Vanished,
        (Absent,      Old | JustAnswered) => Verdict::Vanished,
        (Unavailable, JustAnswered      ) => Verdict::Vanished,
        (_,           _                 ) => Verdict::Open,
    }
}

/// For a hand-over, or a wake whose prompt has come. It has most likely arrived, so only proof of a
/// loss counts.
#[rustfmt::skip]
pub fn of_receipt(evidence: Evidence, age: Age) -> Verdict {
    use {Age::*, Evidence::*};
    match (evidence, age) {
        (Shown | Unavailable, _           ) => Verdict::Arrived,
        (Blocked,             Fresh       ) => Verdict::Open,
        (Blocked,             _           ) => Verdict::Blocked,
        (Absent,              LongAnswered) => Verdict::Vanished,
        (_,                   LongAnswered) => Verdict::Arrived,
        (_,                   _           ) => Verdict::Open,
    }
}
