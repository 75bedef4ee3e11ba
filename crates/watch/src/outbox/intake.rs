//! Where each report of a watch goes: into an event of its own, or into one that waits.

use super::Outbox;
use super::limits::MAX_WAITING;
use super::waiting::{Arrival, Timing, Waiting};
use crate::clock::Moment;
use crate::event::{Body, Event, readable};
use crate::line::shape::Shape;
use crate::trigger::Action;
use crate::trigger::matching::armed::TriggerId;
use crate::trigger::matching::context::{Hit, Meaning};
use crate::watch::Ending;
use crate::watch::{Label, Report, WatchId};

/// One trigger's waiting events may fill this much of a delivery, without context. Further matches are counted.
const TRIGGER_BYTES: usize = 4_000;

impl Outbox {
    pub fn accept(&mut self, label: &Label, report: Report, now: Moment) {
        let watch = &label.id;
        let waiting_before = self.waiting.len();
        match report {
            Report::Match(armed, hit) if hit.matched.meaning == Meaning::Pass => {
                self.clear(label, armed, hit)
            }
            Report::Match(armed, hit) => {
                if armed.trigger.action == Action::Stop {
                    self.mutes.note_stop_match(watch, hit.matched.at);
                }
                let arrival = self.read(watch, armed.id, hit);
                if armed.trigger.has_state() {
                    self.fail(label, armed, arrival, hit);
                } else {
                    self.add(watch, &arrival, || {
                        label.on(Event::readable(&watch.0, &armed.trigger, hit))
                    });
                }
            }
            Report::Silence(trigger, event) => {
                if event.action == Action::Stop {
                    self.mutes.note_stop_match(watch, now);
                }
                let reading = self
                    .history_mut(watch, trigger)
                    .read_line(Shape::default(), now);
                let arrival = Arrival {
                    trigger,
                    hit: None,
                    cause: None,
                    reading,
                    at: now,
                };
                self.add(watch, &arrival, || label.on(event));
            }
            Report::Deadline(event) => {
                let mut waiting = Waiting::new(label.on(event), Timing::AtOnce, now);
                waiting.is_awaited = true;
                self.add_waiting(waiting);
            }
            Report::Notice(event) => self.post(label.on(event), Timing::AtOnce, now),
            Report::Exit(event) => self.post(label.on(event), Timing::Quietly, now),
            Report::OutputEnded(ending) => self.release(watch, ending),
        }
        if self.waiting.len() > waiting_before {
            self.keep_within_limits(now);
        }
    }

    /// No more will come from this watch, so nothing of it is held back any longer.
    fn release(&mut self, watch: &WatchId, ending: Ending) {
        self.histories.remove(watch);
        // How a followed shell stood is of no use once it has ended, unless that is all there is to tell of a crash.
        self.waiting.retain(|waiting| {
            let is_followed = waiting
                .news
                .as_ref()
                .is_some_and(|tag| tag.trigger == TriggerId::FOLLOWED);
            let is_crash = ending == Ending::Vanished && waiting.problem().is_some();
            !is_followed || is_crash || waiting.event.shell != watch.0
        });
        for waiting in &mut self.waiting {
            if waiting.timing == Timing::Counted && waiting.event.shell == watch.0 {
                waiting.timing = Timing::Quietly;
            }
        }
        // Its end was reported before its last lines were read, and belongs after them.
        self.waiting.sort_by_key(|waiting| {
            waiting.event.shell == watch.0 && matches!(waiting.event.body, Body::Exit { .. })
        });
    }

    fn read<'a>(&mut self, watch: &WatchId, trigger: TriggerId, hit: Hit<'a>) -> Arrival<'a> {
        let at = hit.matched.at;
        let history = self.history_mut(watch, trigger);
        let cause = readable::cause(hit);
        let mut shape = Shape::of(&hit.matched.text);
        shape.extend(cause.as_deref().unwrap_or_default());
        let reading = history.read_line(shape, at);
        Arrival {
            trigger,
            hit: Some(hit),
            cause,
            reading,
            at,
        }
    }

    /// `make_event` is called only if the arrival gets an event of its own, which most of a flood does not.
    fn add(&mut self, watch: &WatchId, arrival: &Arrival, make_event: impl FnOnce() -> Event) {
        match self.event_to_join(watch, arrival) {
            Some(index) => {
                self.waiting[index].take_in(arrival);
                // It now holds its trigger's latest match, and so goes last.
                self.waiting[index..].rotate_left(1);
            }
            None => self.waiting.push(Waiting::showing(make_event(), arrival)),
        }
    }

    /// The index of the waiting event in which the arrival is counted, if it gets none of its own.
    fn event_to_join(&self, watch: &WatchId, arrival: &Arrival) -> Option<usize> {
        let reading = &arrival.reading;
        let mut bytes = 0;
        let mut of_same_kind = None;
        let mut latest = None;
        // What came during a mute wakes nobody and stops nothing, so later matches stay apart from it.
        let is_muted = self.mutes.is_muted(watch, arrival.at);
        for (index, waiting) in self.waiting.iter().enumerate() {
            if let Some(tally) = waiting.tally_of(watch, arrival.trigger)
                && (is_muted || !self.mutes.is_muted(watch, waiting.last_at))
            {
                bytes += tally.bytes;
                if tally.likeness.kind == reading.likeness.kind {
                    of_same_kind = Some(index);
                }
                latest = Some((index, tally.incident));
            }
        }
        let (latest, incident) = latest?;
        // Something new joins an incident only where the event will show it.
        let is_in_incident = arrival
            .hit
            .is_some_and(|hit| incident.shows(hit) || (reading.is_repeat && incident.covers(hit)));
        if is_in_incident {
            Some(latest)
        } else if bytes >= TRIGGER_BYTES || self.waiting.len() >= MAX_WAITING {
            of_same_kind.or(Some(latest))
        } else {
            of_same_kind.filter(|_| reading.is_repeat)
        }
    }
}
