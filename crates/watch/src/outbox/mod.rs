//! The events that wait for delivery: repeats folded into counts, and each with the time it is due.
//!
//! A match is set against its trigger's `history`, waits for as long as `pace` says, is cut to size by `batch`, and
//! stays in the `ledger` until it is known to have arrived. All of it is pure.
//!
//! Invariants:
//! - Every match that was accepted is in the `count` of exactly one event, until that event is taken or
//!   its trigger is removed.
//! - A trigger's events stand in the order of their latest matches.
//! - Nothing in it grows without a limit.

pub mod audit;
pub mod batch;
mod failures;
mod history;
mod intake;
pub mod ledger;
mod limits;
pub mod log;
pub mod mutes;
mod pace;
mod problems;
pub mod project_text;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::problems::Heard;
use self::waiting::Tally;
pub use self::waiting::{Account, Currency, Tag, Timing, Waiting};
use crate::clock::Moment;
use crate::durations::CLIENT_ACTS_WITHIN;
use crate::event::{Body, Event};
use crate::outbox::history::{HeardFailure, History};
use crate::outbox::log::{Entry, Fate, Log};
use crate::outbox::mutes::Mutes;
use crate::outbox::pace::Backoff;
use crate::redact::Redaction;
use crate::trigger::matching::armed::TriggerId;
use crate::trigger::{Action, MAX_TRIGGERS};
use crate::watch::WatchId;

const NOT_STOPPED: &str = "tripline has not stopped the shell. If it still runs, stop it yourself.";
const SPARED: &str = "The shell was muted, so tripline has not stopped it.";
const SPACED_NOTICE: &str = "Wakes are now spaced out; `count` covers every match. If the line is harmless, \
    arm the trigger again with `ignore`, or run `tripline remove`.";

/// When an event may wake the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// Until then it can go with a prompt, a tool result or another event.
    At(Moment),
    /// It only ever goes with those.
    Quietly,
    /// It does not go at all, for now.
    Withheld,
}

impl Due {
    pub fn wakes(self, now: Moment) -> bool {
        matches!(self, Self::At(at) if at <= now)
    }
}

/// What a delivery costs the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// It goes with a request that is made anyway.
    Free,
    /// It starts a turn, or keeps one from ending.
    Wake,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outbox {
    waiting: Vec<Waiting>,
    histories: BTreeMap<WatchId, BTreeMap<TriggerId, History>>,
    /// The wakes since the last typed prompt or edit.
    #[serde(default)]
    unattended: Backoff,
    #[serde(default)]
    heard: Vec<Heard>,
    pub mutes: Mutes,
    pub log: Log,
}

impl Outbox {
    pub fn waiting(&self) -> &[Waiting] {
        &self.waiting
    }

    pub fn note_typed_prompt(&mut self) {
        self.unattended = Backoff::default();
    }

    pub fn note_edit(&mut self) {
        self.unattended = Backoff::default();
        for history in self.histories.values_mut().flat_map(BTreeMap::values_mut) {
            history.note_edit();
        }
    }

    /// Adds an event that is not paced.
    pub fn post(&mut self, event: Event, timing: Timing, now: Moment) {
        self.add_waiting(Waiting::new(event, timing, now));
    }

    pub fn add_waiting(&mut self, waiting: Waiting) {
        let now = waiting.read_at;
        self.waiting.push(waiting);
        self.keep_within_limits(now);
    }

    /// Puts back events whose delivery failed, before all that are new.
    pub fn put_back(&mut self, events: Vec<Event>, timing: Timing, sent_at: Moment) {
        for event in events {
            self.log.retract(&event);
            let read_at = sent_at - Duration::from_secs(event.age);
            self.post(event, timing, read_at);
        }
        self.waiting
            .sort_by_key(|waiting| (waiting.event.seq.is_none(), waiting.event.seq));
    }

    /// Hides the secrets in whatever has come since the last call. Call it before anything is taken.
    pub fn redact(&mut self, redaction: &Redaction) {
        for waiting in self
            .waiting
            .iter_mut()
            .filter(|waiting| !waiting.is_redacted)
        {
            waiting.event.redact(redaction);
            waiting.is_redacted = true;
        }
        self.log.redact(redaction);
    }

    /// Has the next [`Outbox::redact`] go over everything, because more counts as a secret now.
    pub fn redact_anew(&mut self) {
        for waiting in &mut self.waiting {
            waiting.is_redacted = false;
        }
        self.log.redact_anew();
    }

    fn history_mut(&mut self, watch: &WatchId, trigger: TriggerId) -> &mut History {
        let histories = self.histories.entry(watch.clone()).or_default();
        // A trigger that is armed again gets a new id, and leaves its history behind.
        if histories.len() >= MAX_TRIGGERS && !histories.contains_key(&trigger) {
            let oldest = histories.iter().min_by_key(|(_, history)| history.last_at);
            let oldest = *oldest.expect("there are many").0;
            histories.remove(&oldest);
        }
        histories.entry(trigger).or_default()
    }

    /// The tally and history of an event, while more matches of its trigger can come.
    fn pacing<'a>(&'a self, waiting: &'a Waiting) -> Option<(&'a Tally, &'a History)> {
        let tally = waiting.tally.as_ref()?;
        Some((
            tally,
            self.histories.get(&waiting.watch())?.get(&tally.trigger)?,
        ))
    }

    /// Whether its trigger can still give more.
    fn may_have_successor(&self, waiting: &Waiting) -> bool {
        self.pacing(waiting).is_some() || waiting.news.is_some()
    }

    /// The backoff that holds an event, if it has nothing new.
    fn repeat_backoff(&self, waiting: &Waiting) -> Option<Backoff> {
        let (tally, history) = self.pacing(waiting)?;
        (tally.is_repeat && !waiting.is_awaited).then(|| history.backoff(tally.likeness.kind))
    }

    pub fn is_repeat(&self, waiting: &Waiting) -> bool {
        self.repeat_backoff(waiting).is_some()
    }

    pub fn due(&self, waiting: &Waiting, now: Moment) -> Due {
        let is_muted = self.mutes.is_muted(&waiting.watch(), now);
        let is_quiet = waiting.event.action == Action::Quiet || self.came_while_muted(waiting);
        let is_held = waiting
            .news
            .as_ref()
            .is_some_and(|tag| tag.currency != Currency::Current);
        match waiting.timing {
            _ if is_held => Due::Withheld,
            _ if self.awaits_stop(waiting, now) => Due::At(waiting.read_at + CLIENT_ACTS_WITHIN),
            _ if waiting.is_awaited && is_quiet => Due::Quietly,
            _ if waiting.is_awaited => Due::At(Moment::START),
            _ if is_muted => Due::Withheld,
            Timing::Counted => Due::Withheld,
            Timing::Quietly => Due::Quietly,
            _ if is_quiet => Due::Quietly,
            Timing::AtOnce => Due::At(Moment::START),
            Timing::Paced => Due::At(self.paced_to(waiting)),
        }
    }

    /// The pacing rule. It holds back neither a shell's last events nor the news of its stop.
    fn paced_to(&self, waiting: &Waiting) -> Moment {
        match self.repeat_backoff(waiting) {
            Some(backoff) => backoff.next_repeat_wake().max(self.unattended.next_wake()),
            None if waiting.event.action == Action::Stop || !self.may_have_successor(waiting) => {
                Moment::START
            }
            None => self.unattended.next_wake(),
        }
    }

    /// Whether it goes with any delivery that is made.
    pub fn can_go(&self, waiting: &Waiting, now: Moment) -> bool {
        self.due(waiting, now) != Due::Withheld && !self.awaits_stop(waiting, now)
    }

    /// Whether it is reason enough to add a delivery to a tool result. A line that was told just now is not.
    pub fn calls_for_hand_over(&self, waiting: &Waiting, now: Moment) -> bool {
        let backoff = self.repeat_backoff(waiting).unwrap_or_default();
        self.can_go(waiting, now) && now >= backoff.next_repeat_hand_over()
    }

    /// Whether it is kept until the module has stopped its shell.
    pub fn awaits_stop(&self, waiting: &Waiting, now: Moment) -> bool {
        is_unfulfilled_stop(&waiting.event)
            && now < waiting.read_at + CLIENT_ACTS_WITHIN
            && self.may_have_successor(waiting)
            && !self.came_while_muted(waiting)
    }

    pub fn note_stopped(&mut self, watch: &WatchId) {
        for waiting in &mut self.waiting {
            if waiting.event.shell == watch.0 && !self.mutes.is_muted(watch, waiting.read_at) {
                waiting.event.stopped = waiting.event.action == Action::Stop;
            }
        }
    }

    pub fn came_while_muted(&self, waiting: &Waiting) -> bool {
        self.mutes.is_muted(&waiting.watch(), waiting.last_at)
    }

    /// Drops what waits for one trigger, which has been removed. Returns the number of its matches.
    pub fn cancel(&mut self, watch: &WatchId, trigger: TriggerId, now: Moment) -> u64 {
        if let Some(histories) = self.histories.get_mut(watch) {
            histories.remove(&trigger);
        }
        let mut matches = 0;
        for dropped in self.waiting.extract_if(.., |waiting| {
            let is_news = waiting
                .news
                .as_ref()
                .is_some_and(|tag| tag.trigger == trigger);
            waiting.tally_of(watch, trigger).is_some()
                || (is_news && waiting.event.shell == watch.0)
        }) {
            matches += dropped.event.count;
            self.log.add(Entry::new(
                &dropped.event,
                dropped.read_at,
                Fate::Removed,
                now,
            ));
        }
        matches
    }

    /// Removes the events at these indices as one delivery, numbers them, and starts the next waits.
    pub fn take(
        &mut self,
        indices: &BTreeSet<usize>,
        cost: Cost,
        last_seq: &mut u64,
        now: Moment,
    ) -> Vec<Event> {
        let mut events = Vec::new();
        // Each kind of line that is told, and whether the agent is woken for a repeat of it.
        let mut told: BTreeMap<(WatchId, TriggerId, u64), bool> = BTreeMap::new();
        for (index, mut waiting) in std::mem::take(&mut self.waiting).into_iter().enumerate() {
            if !indices.contains(&index) {
                self.waiting.push(waiting);
                continue;
            }
            if let Some((tally, _)) = self.pacing(&waiting) {
                let wakes = cost == Cost::Wake && self.due(&waiting, now).wakes(now);
                for kind in tally.kinds() {
                    *told
                        .entry((waiting.watch(), tally.trigger, kind))
                        .or_default() |= wakes && tally.is_repeat;
                }
                let was_held = wakes
                    && waiting.timing == Timing::Paced
                    && self.paced_to(&waiting) > waiting.read_at;
                self.note_heard(&mut waiting, was_held);
            }
            if let (Some(tag), Some(agent)) = (&waiting.news, &waiting.to)
                && waiting.event.body != Body::Notice
            {
                self.note_news_heard(&waiting.watch(), agent, tag.problem.as_ref());
            }
            if waiting.event.seq.is_none() {
                *last_seq += 1;
                waiting.event.seq = Some(*last_seq);
                if is_unfulfilled_stop(&waiting.event) {
                    let was_muted = self.came_while_muted(&waiting);
                    waiting
                        .event
                        .add_notice(if was_muted { SPARED } else { NOT_STOPPED });
                }
            }
            waiting.event.age = now.since(waiting.read_at).as_secs();
            self.log.add(Entry::new(
                &waiting.event,
                waiting.read_at,
                Fate::Delivered,
                now,
            ));
            events.push(waiting.event);
        }
        for ((watch, trigger, kind), was_wake) in told {
            self.history_mut(&watch, trigger)
                .note_told(kind, was_wake, now);
        }
        if cost == Cost::Wake {
            self.unattended.note_told(true, now);
        }
        events
    }

    pub fn forget_heard_failures(&mut self) {
        self.heard.clear();
        for history in self.histories.values_mut().flat_map(BTreeMap::values_mut) {
            history.heard_failure = None;
        }
    }

    /// Notes what the agent now knows of a trigger. The first event that pacing has held back says so.
    fn note_heard(&mut self, waiting: &mut Waiting, was_held: bool) {
        let Some(tally) = &waiting.tally else {
            return;
        };
        let history = self.history_mut(&waiting.watch(), tally.trigger);
        // Only the failures of a trigger that has a state have fingerprints.
        let is_failure =
            matches!(waiting.event.body, Body::Match { .. }) && !tally.fingerprints.is_empty();
        history.heard_failure = is_failure.then(|| HeardFailure {
            fingerprints: tally.fingerprints.clone(),
        });
        if was_held && !history.told_of_spacing {
            history.told_of_spacing = true;
            waiting.event.add_notice(SPACED_NOTICE);
        }
    }
}

fn is_unfulfilled_stop(event: &Event) -> bool {
    event.action == Action::Stop && !event.stopped
}
