//! The events of a trigger with `clears`, which is either failing or passing. They say how things stand now.
//!
//! Invariant: at most one event of such a trigger waits. Whatever takes its place takes its count too.

use super::Outbox;
use super::waiting::{Arrival, Timing, Waiting};
use crate::durations::MATCH_GAP;
use crate::event::{Body, Event};
use crate::outbox::history::Reading;
use crate::outbox::log::{Entry, Fate};
use crate::trigger::matching::armed::{Armed, TriggerId};
use crate::trigger::matching::context::Hit;
use crate::watch::{Label, WatchId};

/// How a failing match relates to the event that waits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    SameRun,
    /// It comes after a pause, which may or may not have ended a run.
    Later,
    NewerRun,
}

fn relation(earlier: &Waiting, arrival: &Arrival, hit: Hit) -> Relation {
    let incident = earlier
        .tally
        .as_ref()
        .map(|tally| tally.incident)
        .unwrap_or_default();
    let has_paused = arrival.at >= earlier.last_at + MATCH_GAP && !incident.covers(hit);
    let is_newer_run = matches!(earlier.event.body, Body::Cleared { .. })
        || hit.matched.screen != incident.screen
        || (has_paused && arrival.reading.follows_edit);
    match (is_newer_run, has_paused) {
        (true, _) => Relation::NewerRun,
        (false, true) => Relation::Later,
        (false, false) => Relation::SameRun,
    }
}

impl Outbox {
    pub(super) fn fail(&mut self, label: &Label, armed: &Armed, mut arrival: Arrival, hit: Hit) {
        let earlier = self.remove_waiting(&label.id, armed.id);
        let history = self.history_mut(&label.id, armed.id);
        let was_heard = history.was_just_heard(&arrival.reading);
        let was_passing = earlier
            .as_ref()
            .is_none_or(|earlier| matches!(earlier.event.body, Body::Cleared { .. }));
        if was_passing && history.heard_failure.is_none() {
            // A known line is new when it turns a passing trigger into a failing one.
            arrival.reading.is_repeat = false;
        }

        let mut has_news = !was_heard;
        let own_event = || {
            let event = Event::readable(&label.id.0, &armed.trigger, hit);
            Waiting::showing(label.on(event), &arrival)
        };
        let mut waiting = match earlier.map(|earlier| (relation(&earlier, &arrival, hit), earlier))
        {
            None => own_event(),
            Some((Relation::SameRun, mut earlier))
                if was_heard || earlier.timing != Timing::Counted || earlier.shows(hit) =>
            {
                has_news |= earlier.timing != Timing::Counted;
                earlier.take_in(&arrival);
                earlier
            }
            Some((relation, earlier)) => {
                let mut newer = own_event();
                if relation != Relation::NewerRun {
                    has_news |= earlier.timing != Timing::Counted;
                    newer.keep_lines_of(&earlier);
                }
                self.replace(earlier, &mut newer, Fate::Replaced);
                newer
            }
        };
        waiting.timing = if has_news {
            Timing::Paced
        } else {
            Timing::Counted
        };
        if let Some(tally) = &mut waiting.tally {
            tally.note_fingerprint(arrival.reading.fingerprint);
        }
        self.waiting.push(waiting);
    }

    pub(super) fn clear(&mut self, label: &Label, armed: &Armed, hit: Hit) {
        let arrival = Arrival {
            trigger: armed.id,
            hit: Some(hit),
            cause: None,
            reading: Reading::default(),
            at: hit.matched.at,
        };
        let event = label.on(Event::matched(&label.id.0, &armed.trigger, hit));
        let mut cleared = Waiting::showing(event, &arrival);
        if let Some(failure) = self.remove_waiting(&label.id, armed.id) {
            self.replace(failure, &mut cleared, Fate::Withdrawn);
        }
        let was_heard = self
            .history_mut(&label.id, armed.id)
            .heard_failure
            .is_some();
        cleared.timing = if was_heard {
            Timing::AtOnce
        } else {
            Timing::Quietly
        };
        self.waiting.push(cleared);
    }

    fn remove_waiting(&mut self, watch: &WatchId, trigger: TriggerId) -> Option<Waiting> {
        let index = self
            .waiting
            .iter()
            .position(|waiting| waiting.tally_of(watch, trigger).is_some())?;
        Some(self.waiting.remove(index))
    }

    pub(super) fn replace(&mut self, earlier: Waiting, newer: &mut Waiting, fate: Fate) {
        newer.event.count += earlier.event.count;
        newer.is_awaited |= earlier.is_awaited;
        if let (Some(new), Some(old), Timing::Paced) =
            (&mut newer.tally, &earlier.tally, earlier.timing)
        {
            new.is_repeat &= old.is_repeat;
        }
        self.log.add(Entry::new(
            &earlier.event,
            earlier.read_at,
            fate,
            newer.read_at,
        ));
    }
}
