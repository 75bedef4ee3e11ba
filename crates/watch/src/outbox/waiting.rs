//! One event in the outbox, and the further matches that it takes in while it waits.

use serde::{Deserialize, Serialize};
use tripline_protocol::text::clip;

use crate::agent::Agent;
use crate::clock::Moment;
use crate::event::readable::Readable;
use crate::event::{Body, Event, Other};
use crate::outbox::batch;
use crate::outbox::history::{Likeness, Reading};
use crate::quote::{self, Quoted};
use crate::trigger::matching::armed::TriggerId;
use crate::trigger::matching::context::{Hit, LINE_CHARS, Screen};
use crate::watch::WatchId;

/// An event is cut to this size, apart from its context, so that a few always fit one delivery.
const EVENT_BYTES: usize = 1_400;
const MAX_OTHERS: usize = 120;
const OTHER_CHARS: usize = 200;
const MAX_FINGERPRINTS: usize = 64;

/// What decides when an event is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Timing {
    AtOnce,
    /// It starts no turn.
    Quietly,
    /// By the pacing rule.
    Paced,
    /// It only repeats the failure that the agent has heard, and waits to be counted in a later event.
    Counted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiting {
    pub event: Event,
    /// When its first match was read, and its last.
    pub read_at: Moment,
    pub last_at: Moment,
    /// It is the answer to a `within`, which a turn or a call may be held for.
    pub is_awaited: bool,
    pub timing: Timing,
    /// Its texts have not changed since they were redacted.
    pub(super) is_redacted: bool,
    /// `None` for an event that no trigger's later matches can join.
    pub(super) tally: Option<Tally>,
    /// Its recipient, unless that is whoever owns its watch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<Agent>,
    /// For a problem or a pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub news: Option<Tag>,
}

/// A problem as one agent is told of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub tool: Option<String>,
    pub id: u64,
    /// With its digest, and not only its one line.
    pub is_whole: bool,
    /// A server logged it while it was up. No pass shows it to be mended, and a later one does not replace it.
    pub is_logged: bool,
    /// It followed an edit of this agent's, or names a file that this agent edited.
    pub is_own: bool,
}

/// What the outbox knows of the news behind a waiting event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tag {
    pub trigger: TriggerId,
    /// `None` for a pass, and for any other state of the whole shell.
    pub problem: Option<Account>,
    pub currency: Currency,
}

/// Whether news is still true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Currency {
    Current,
    /// It may be about older code, and is held back until that is known.
    InDoubt,
    Over,
}

/// The matches behind an event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub trigger: TriggerId,
    /// Of the first match.
    pub likeness: Likeness,
    /// Invariant: the likeness of each of the event's `others`, in the same order.
    other_likenesses: Vec<Likeness>,
    /// None of them is new.
    #[serde(default)]
    pub is_repeat: bool,
    pub fingerprints: Vec<u64>,
    /// What the event takes in a delivery, without context.
    pub bytes: usize,
    pub incident: Incident,
}

/// The lines that belong with an event's latest match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incident {
    latest_match: u64,
    /// The last line of that match's context, or of an earlier one's that reaches further.
    reach: u64,
    /// The last line that the event's own context covers.
    shown_to: u64,
    /// That context runs to the end of a stack trace, which is the incident's end.
    is_complete: bool,
    pub screen: Screen,
}

impl Incident {
    fn of(hit: Hit) -> Self {
        Self {
            latest_match: hit.matched.number,
            reach: hit.reach(),
            shown_to: hit.reach(),
            is_complete: hit.ends_with_trace(),
            screen: hit.matched.screen,
        }
    }

    pub fn covers(&self, hit: Hit) -> bool {
        let has_context = self.reach > self.latest_match || hit.matched.number > self.latest_match;
        has_context && (self.latest_match..=self.reach).contains(&hit.matched.number)
    }

    pub fn shows(&self, hit: Hit) -> bool {
        self.covers(hit) && hit.matched.number <= self.shown_to
    }
}

/// A match or a silence, on its way in.
pub struct Arrival<'a> {
    pub trigger: TriggerId,
    /// `None` for a silence.
    pub hit: Option<Hit<'a>>,
    pub cause: Option<String>,
    pub reading: Reading,
    pub at: Moment,
}

impl Waiting {
    pub fn new(event: Event, timing: Timing, now: Moment) -> Self {
        Self {
            event,
            read_at: now,
            last_at: now,
            is_awaited: false,
            timing,
            is_redacted: false,
            tally: None,
            to: None,
            news: None,
        }
    }

    /// An event that shows this arrival.
    pub(super) fn showing(mut event: Event, arrival: &Arrival) -> Self {
        let tally = Tally {
            trigger: arrival.trigger,
            likeness: arrival.reading.likeness,
            is_repeat: arrival.reading.is_repeat,
            bytes: batch::shrink(&mut event, EVENT_BYTES),
            incident: arrival.hit.map(Incident::of).unwrap_or_default(),
            ..Tally::default()
        };
        Self {
            is_awaited: arrival.hit.is_some_and(|hit| hit.matched.is_awaited),
            tally: Some(tally),
            ..Self::new(event, Timing::Paced, arrival.at)
        }
    }

    pub fn watch(&self) -> WatchId {
        WatchId(self.event.shell.clone())
    }

    /// Its tally, if it comes from this trigger.
    pub(super) fn tally_of(&self, watch: &WatchId, trigger: TriggerId) -> Option<&Tally> {
        self.tally
            .as_ref()
            .filter(|tally| tally.trigger == trigger && self.event.shell == watch.0)
    }

    /// Whether its context holds this match.
    pub(super) fn shows(&self, hit: Hit) -> bool {
        self.tally
            .as_ref()
            .is_some_and(|tally| tally.incident.shows(hit))
    }

    /// Counts one more match. One that its context shows makes that context longer.
    pub(super) fn take_in(&mut self, arrival: &Arrival) {
        let tally = self
            .tally
            .as_mut()
            .expect("only an event with a tally is joined");
        self.event.count += 1;
        self.last_at = arrival.at;
        self.is_redacted = false;
        tally.is_repeat &= arrival.reading.is_repeat;
        let Some(hit) = arrival.hit else {
            return;
        };
        self.is_awaited |= hit.matched.is_awaited;
        self.event.last_match = Some(clip(&hit.matched.text, LINE_CHARS));
        if arrival.reading.likeness != tally.likeness {
            let describe = || match &arrival.cause {
                Some(cause) => format!("{} … {cause}", clip(&hit.matched.text, OTHER_CHARS / 2)),
                None => hit.matched.text.clone(),
            };
            tally.count_other(
                &mut self.event.others,
                arrival.reading.likeness,
                hit.matched.number,
                1,
                describe,
            );
        }

        let incident = &mut tally.incident;
        let is_shown = incident.shows(hit);
        if is_shown && incident.is_complete {
            incident.latest_match = hit.matched.number;
            return;
        }
        if let Body::Match { context, .. } = &mut self.event.body
            && is_shown
            && hit.reach() > incident.shown_to
            && context.len() < 2 * hit.matched.context
        {
            extend(context, hit);
            *incident = Incident::of(hit);
            return;
        }
        let earlier_reach = if incident.covers(hit) {
            incident.reach
        } else {
            0
        };
        *incident = Incident {
            reach: hit.reach().max(earlier_reach),
            shown_to: if is_shown { incident.shown_to } else { 0 },
            is_complete: false,
            ..Incident::of(hit)
        };
    }

    /// Stands for an earlier event of its trigger too, whose lines become `others`.
    pub(super) fn keep_lines_of(&mut self, earlier: &Self) {
        let (Some(tally), Some(old), Body::Match { text, line, .. }) =
            (&mut self.tally, &earlier.tally, &earlier.event.body)
        else {
            return;
        };
        let in_others: u64 = earlier.event.others.iter().map(|other| other.count).sum();
        let first = Other {
            line: *line,
            text: text.clone(),
            count: earlier.event.count - in_others,
        };
        let lines = old.other_likenesses.iter().zip(&earlier.event.others);
        for (&likeness, other) in lines.chain([(&old.likeness, &first)]) {
            if likeness != tally.likeness {
                tally.count_other(
                    &mut self.event.others,
                    likeness,
                    other.line,
                    other.count,
                    || other.text.clone(),
                );
            }
        }
    }
}

impl Tally {
    /// The kinds of its matches, as far as they are listed.
    pub fn kinds(&self) -> impl Iterator<Item = u64> {
        let all = self.other_likenesses.iter().chain([&self.likeness]);
        all.map(|likeness| likeness.kind)
    }

    pub fn note_fingerprint(&mut self, fingerprint: u64) {
        if self.fingerprints.len() < MAX_FINGERPRINTS && !self.fingerprints.contains(&fingerprint) {
            self.fingerprints.push(fingerprint);
        }
    }

    fn count_other(
        &mut self,
        others: &mut Vec<Other>,
        likeness: Likeness,
        line: u64,
        count: u64,
        text: impl FnOnce() -> String,
    ) {
        if let Some(index) = self
            .other_likenesses
            .iter()
            .position(|&known| known == likeness)
        {
            others[index].count += count;
        } else if others.len() < MAX_OTHERS {
            let text = clip(&text(), OTHER_CHARS);
            self.bytes += text.len() + batch::OTHER_BYTES;
            self.other_likenesses.push(likeness);
            others.push(Other { line, text, count });
        }
    }
}

/// Goes on with the context of a match inside it.
fn extend(context: &mut Vec<Quoted>, hit: Hit) {
    let number = hit.matched.number;
    let readable = Readable::of(hit);
    context.retain(|line| line.0 < number);
    // A marker that reached past the match now ends before it.
    if let Some(last) = context
        .last_mut()
        .filter(|last| last.1.starts_with("… lines "))
    {
        *last = quote::left_out(last.0, number - 1);
    }
    context.push((number, clip(&readable.text, LINE_CHARS)));
    context.extend(readable.context);
}
