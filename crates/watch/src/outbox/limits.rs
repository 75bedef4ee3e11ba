//! Keeps the outbox from growing without end, however many shells come and go.

use super::Outbox;
use super::waiting::{Timing, Waiting};
use crate::clock::Moment;
use crate::event::Event;
use crate::trigger::Action;
use crate::watch::WatchId;

pub const MAX_WAITING: usize = 200;
/// Of those, so that muted shells leave room for the others.
const MAX_MUTED: usize = MAX_WAITING / 2;
const OVERFLOW: &str = "Too many events were waiting, so the oldest are only counted here. Their lines are in the shells' output.";

impl Outbox {
    /// Folds the events that matter least into one notice, which keeps their count.
    pub(super) fn keep_within_limits(&mut self, now: Moment) {
        while let Some(index) = self.one_too_many() {
            let count = self.waiting.remove(index).event.count;
            match self.waiting.iter_mut().find(|waiting| is_overflow(waiting)) {
                Some(notice) => notice.event.count += count,
                None => {
                    let notice = Event {
                        count,
                        ..Event::notice("", OVERFLOW.to_owned())
                    };
                    self.waiting
                        .push(Waiting::new(notice, Timing::Quietly, now));
                }
            }
        }
    }

    /// Muted events go first, and interrupts and answers last. Among equals, the oldest goes.
    fn one_too_many(&self) -> Option<usize> {
        let muted = self
            .waiting
            .iter()
            .filter(|waiting| self.came_while_muted(waiting));
        if self.waiting.len() <= MAX_WAITING && muted.count() <= MAX_MUTED {
            return None;
        }
        (0..self.waiting.len()).min_by_key(|&index| {
            let waiting = &self.waiting[index];
            let is_urgent = waiting.is_awaited || waiting.event.action == Action::Interrupt;
            (
                is_overflow(waiting),
                !self.came_while_muted(waiting),
                is_urgent,
            )
        })
    }

    pub fn has_events_of(&self, watch: &WatchId) -> bool {
        self.waiting
            .iter()
            .any(|waiting| waiting.event.shell == watch.0)
    }

    /// Forgets the watches that have ended. A mute stays for as long as it holds events back.
    pub fn forget_ended(&mut self, exists: impl Fn(&WatchId) -> bool) {
        self.histories.retain(|watch, _| exists(watch));
        self.forget_heard_news(&exists);
        let mut mutes = std::mem::take(&mut self.mutes);
        mutes.retain(|watch| exists(watch) || self.has_events_of(watch));
        self.mutes = mutes;
    }
}

/// One that has a `seq` is being sent again, and must stay as it was.
fn is_overflow(waiting: &Waiting) -> bool {
    waiting.event.seq.is_none() && waiting.event.notice.as_deref() == Some(OVERFLOW)
}
