//! The deliveries to the main agent that are not yet known to have arrived.
//!
//! Invariants:
//! - At most one wake is *in flight*: written, and not yet acknowledged. Nothing is handed over
//!   meanwhile, which keeps events in order.
//! - A delivery leaves the ledger only with a verdict, or when too many are newer.

use serde::{Deserialize, Serialize};
use tripline_protocol::host::evidence::{Bookmark, Evidence};

use super::audit::{self, Age, Stage, Verdict};
use crate::clock::Moment;
use crate::durations::CLIENT_LAG;
use crate::event::Event;

const MAX_RECEIPTS: usize = 16;
/// Deliveries that vanish are sent again at most this often in a row.
pub const MAX_RESENDS: u32 = 8;

/// The `seq` of a delivery's last event, by which its records are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seq(pub u64);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    pub events: Vec<Event>,
    pub sent_at: Moment,
    /// Where its records start in the transcript.
    pub bookmark: Bookmark,
    /// It holds an interrupt, so calls are denied until it has arrived.
    pub denies_calls: bool,
    pub stage: Stage,
}

impl Delivery {
    pub fn seq(&self) -> Seq {
        Seq(self
            .events
            .last()
            .and_then(|event| event.seq)
            .unwrap_or_default())
    }

    pub fn is_old(&self, now: Moment) -> bool {
        now >= self.sent_at + CLIENT_LAG
    }

    /// Whether the client has yet to come to a point at which it delivers its queue.
    pub fn is_still_queued(&self) -> bool {
        matches!(self.stage, Stage::Sent | Stage::Checked)
    }

    fn age(&self, now: Moment) -> Age {
        match Age::of(self.stage, self.sent_at, now) {
            // A quick model can answer before the client has written the delivery's record.
            Age::JustAnswered if !self.is_old(now) => Age::Fresh,
            age => age,
        }
    }
}

/// What an audit found out about a delivery.
pub enum Finding {
    WakeArrived,
    Blocked(Delivery),
    Vanished(Delivery),
    /// So many vanish that the fault is more likely in how we read the client.
    GivenUp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    in_flight: Option<Delivery>,
    receipts: Vec<Delivery>,
    vanished_in_a_row: u32,
}

impl Ledger {
    pub fn in_flight(&self) -> Option<&Delivery> {
        self.in_flight.as_ref()
    }

    pub fn note_wake(&mut self, wake: Delivery) {
        self.in_flight = Some(wake);
    }

    pub fn note_hand_over(&mut self, delivery: Delivery) {
        if self.receipts.len() == MAX_RECEIPTS {
            self.receipts.remove(0);
        }
        self.receipts.push(Delivery {
            stage: Stage::Delivered,
            ..delivery
        });
    }

    /// The wake in flight is on its way into a request.
    pub fn acknowledge_wake(&mut self) {
        if let Some(wake) = self.in_flight.take() {
            self.note_hand_over(wake);
        }
    }

    /// The main agent's calls are done, right after which the client delivers the wakes in its queue.
    pub fn note_boundary(&mut self, now: Moment) {
        if let Some(wake) = &mut self.in_flight
            && !matches!(wake.stage, Stage::Answered(_))
        {
            wake.stage = if wake.is_old(now) {
                Stage::Delivered
            } else {
                Stage::MaybeDelivered
            };
        }
    }

    /// The model has answered, so it has all that was delivered.
    pub fn note_answer(&mut self, now: Moment) {
        for delivery in self.receipts.iter_mut().chain(&mut self.in_flight) {
            if delivery.stage == Stage::Delivered {
                delivery.stage = Stage::Answered(now);
            }
        }
    }

    /// The deliveries that are worth looking up in the transcript now.
    pub fn questions(&self, now: Moment) -> Vec<&Delivery> {
        // When deliveries come fast, those that have arrived must not crowd out one that has not.
        let is_crowded = self.receipts.len() > MAX_RECEIPTS / 2;
        let receipts = self
            .receipts
            .iter()
            .filter(|receipt| is_crowded || receipt.is_old(now));
        let wake = self.in_flight.iter().filter(|wake| match wake.stage {
            Stage::Sent => wake.is_old(now),
            Stage::Checked => false,
            Stage::MaybeDelivered | Stage::Delivered | Stage::Answered(_) => true,
        });
        receipts.chain(wake).collect()
    }

    /// Settles the deliveries that the answers to [`Ledger::questions`] allow.
    pub fn audit(&mut self, answers: &[(Seq, Evidence)], now: Moment) -> Vec<Finding> {
        let evidence_of = |delivery: &Delivery| {
            let answer = answers.iter().find(|(seq, _)| *seq == delivery.seq());
            answer.map(|&(_, evidence)| evidence)
        };
        let mut findings = Vec::new();
        for receipt in std::mem::take(&mut self.receipts) {
            let verdict =
                evidence_of(&receipt).map(|evidence| audit::of_receipt(evidence, receipt.age(now)));
            match verdict.unwrap_or(Verdict::Open) {
                Verdict::Arrived => self.vanished_in_a_row = 0,
                Verdict::Open => self.receipts.push(receipt),
                Verdict::Blocked => findings.push(Finding::Blocked(receipt)),
                Verdict::Vanished => findings.push(self.vanished(receipt)),
            }
        }
        let Some(evidence) = self.in_flight.as_ref().and_then(evidence_of) else {
            return findings;
        };
        let mut wake = self.in_flight.take().expect("there is evidence of it");
        match audit::of_wake(evidence, wake.age(now)) {
            Verdict::Arrived => findings.push(Finding::WakeArrived),
            Verdict::Blocked => findings.push(Finding::Blocked(wake)),
            Verdict::Vanished => findings.push(self.vanished(wake)),
            Verdict::Open => {
                if wake.stage == Stage::Sent && evidence != Evidence::NothingNew {
                    wake.stage = Stage::Checked;
                }
                self.in_flight = Some(wake);
            }
        }
        findings
    }

    fn vanished(&mut self, delivery: Delivery) -> Finding {
        self.vanished_in_a_row += 1;
        if self.vanished_in_a_row > MAX_RESENDS {
            Finding::GivenUp
        } else {
            Finding::Vanished(delivery)
        }
    }
}
