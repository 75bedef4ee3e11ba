//! Fits events into the characters that one delivery may take.

use std::collections::{BTreeSet, HashMap, HashSet};

use tripline_protocol::text::inert;

use crate::event::{Body, Event, Other};
use crate::quote::{self, Quoted, is_marker, shorten};
use crate::trigger::Action;

/// The client cuts a hook's text at 10,000 characters, and adds some of its own to a wake.
pub const BATCH_BYTES: usize = 8_000;
/// What the events may take before any has context; the rest is for context and notices.
const BARE_BYTES: usize = 7_000;
/// The room for one event's context. A smaller one is tried if `others` would not fit beside it.
const CONTEXT_BYTES: [usize; 3] = [4_000, 1_500, 300];
const BEFORE_BYTES: usize = 1_500;
const MORE_KINDS: &str = "`count` covers more kinds of match than fit here.";
/// That notice, and the names of the fields that hold it and `others`.
const NOTICE_BYTES: usize = MORE_KINDS.len() + 24;
/// What one of `others` takes besides its text.
pub const OTHER_BYTES: usize = 42;
const SHOWN_ABOVE: &str = "… lines shown above left out …";

fn bytes(event: &Event) -> usize {
    event.to_json().len() + 1
}

/// The event without the lines that can be cut.
fn bare(event: &Event) -> Event {
    let mut bare = event.clone();
    bare.before.clear();
    bare.others.clear();
    set_context(&mut bare, Vec::new());
    bare
}

/// With room for a `seq`, an `age` and a `name`.
fn bare_bytes(event: &Event) -> usize {
    bytes(&bare(event)) + 40 + event.name.len()
}

/// Cuts the event's texts until it takes at most `most` bytes without context, and returns what it takes.
pub fn shrink(event: &mut Event, most: usize) -> usize {
    for chars in [600, 300, 100, 30] {
        if bare_bytes(event) > most {
            event.clip(chars);
        }
    }
    bare_bytes(event)
}

/// Which of these events go now: interrupts first, then the others in order, and at least one.
pub fn choose(mut candidates: Vec<(usize, &Event)>) -> BTreeSet<usize> {
    candidates.sort_by_key(|(_, event)| event.action != Action::Interrupt);
    let mut chosen = BTreeSet::new();
    let mut used = 0;
    for (index, event) in candidates {
        used += bare_bytes(event);
        if used > BARE_BYTES && !chosen.is_empty() {
            break;
        }
        chosen.insert(index);
    }
    chosen
}

/// Cuts context and `others` until the events fit. No line is shown twice.
pub fn fit(events: &mut [Event]) {
    if let [alone] = events {
        shrink(alone, BARE_BYTES);
    }
    let whole = events.to_vec();
    for context_bytes in CONTEXT_BYTES {
        let mut filling = Filling::new(&whole, events);
        filling.add_lines(context_bytes);
        if filling.add_others() {
            return;
        }
    }
}

/// Bare events, which get back as much as there is room for.
struct Filling<'a> {
    whole: &'a [Event],
    events: &'a mut [Event],
    /// The indices of the events, interrupts first.
    order: Vec<usize>,
    bytes_left: usize,
    /// The lines that the events have so far, each with its shell.
    shown: HashSet<(&'a str, Quoted)>,
}

impl<'a> Filling<'a> {
    fn new(whole: &'a [Event], events: &'a mut [Event]) -> Self {
        for (event, whole) in events.iter_mut().zip(whole) {
            *event = bare(whole);
        }
        let mut order = Vec::from_iter(0..whole.len());
        order.sort_by_key(|&index| whole[index].action != Action::Interrupt);
        let bytes_left = BATCH_BYTES.saturating_sub(events.iter().map(bytes).sum());
        Self {
            whole,
            events,
            order,
            bytes_left,
            shown: HashSet::new(),
        }
    }

    fn add_lines(&mut self, context_bytes: usize) {
        for index in self.order.clone() {
            let whole = &self.whole[index];
            let Body::Match {
                context,
                line,
                text,
            } = &whole.body
            else {
                let digest = cut_to(whole.before.clone(), self.bytes_left);
                self.bytes_left -= size(&digest);
                self.events[index].before = digest;
                continue;
            };
            let mut before = self.unshown(&whole.shell, &whole.before);
            while size(&before) > BEFORE_BYTES.min(context_bytes).min(self.bytes_left) {
                before.remove(0);
            }
            self.note_shown(&whole.shell, &before);
            self.events[index].before = before;

            let mut context = self.unshown(&whole.shell, context);
            quote::trim_markers(&mut context);
            let context = cut_to(context, context_bytes.min(self.bytes_left));
            self.note_shown(&whole.shell, &context);
            self.shown.insert((&whole.shell, (*line, text.clone())));
            set_context(&mut self.events[index], context);
        }
    }

    /// The lines with a marker in place of those that are shown already. If all are, it gives none.
    fn unshown(&self, shell: &'a str, lines: &[Quoted]) -> Vec<Quoted> {
        let mut kept = Vec::new();
        for line in lines {
            if self.shown.contains(&(shell, line.clone())) {
                quote::mark(&mut kept, line.0, SHOWN_ABOVE);
            } else {
                kept.push(line.clone());
            }
        }
        if kept.iter().all(|(_, text)| is_marker(text)) {
            kept.clear();
        }
        kept
    }

    fn note_shown(&mut self, shell: &'a str, lines: &[Quoted]) {
        self.bytes_left -= size(lines);
        self.shown
            .extend(lines.iter().map(|line| (shell, line.clone())));
    }

    /// True if all fit.
    fn add_others(&mut self) -> bool {
        let mut shown_numbers = HashSet::new();
        for (shell, (number, text)) in &self.shown {
            shown_numbers.extend((!is_marker(text)).then_some((*shell, *number)));
        }
        let mut all_fit = true;
        for &index in &self.order {
            let whole = &self.whole[index];
            let mut others = whole.others.clone();
            others.retain(|other| {
                let is_last_match =
                    other.count == 1 && whole.last_match.as_ref() == Some(&other.text);
                !is_last_match && !shown_numbers.contains(&(&*whole.shell, other.line))
            });
            sort_rarest_first(&mut others);
            for other in others {
                let cost = json_bytes(&other.text) + OTHER_BYTES;
                if cost + NOTICE_BYTES > self.bytes_left {
                    all_fit = false;
                    if let Some(left) = self.bytes_left.checked_sub(NOTICE_BYTES) {
                        self.bytes_left = left;
                        self.events[index].add_notice(MORE_KINDS);
                    }
                    break;
                }
                self.bytes_left -= cost;
                self.events[index].others.push(other);
            }
        }
        all_fit
    }
}

/// Among equal counts, the line whose words the others share least comes first.
fn sort_rarest_first(others: &mut [Other]) {
    let words = |text: &str| -> Vec<String> {
        let words = text
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| word.len() > 1);
        words.map(str::to_owned).collect()
    };
    let mut uses: HashMap<String, usize> = HashMap::new();
    for word in others.iter().flat_map(|other| words(&other.text)) {
        *uses.entry(word).or_default() += 1;
    }
    others.sort_by_cached_key(|other| {
        let words = words(&other.text);
        let total: usize = words.iter().map(|word| uses[word]).sum();
        (other.count, 100 * total / words.len().max(1))
    });
}

/// As many of the lines as take at most `room` bytes.
fn cut_to(lines: Vec<Quoted>, room: usize) -> Vec<Quoted> {
    let mut most = lines.len();
    loop {
        let kept = shorten(lines.clone(), most);
        let taken = size(&kept);
        if taken <= room {
            return kept;
        }
        most = (most * room / taken).min(most - 1);
    }
}

/// What the lines take as a field of an event.
fn size(lines: &[Quoted]) -> usize {
    let field_name = if lines.is_empty() { 0 } else { 12 };
    field_name
        + lines
            .iter()
            .map(|(_, text)| json_bytes(text) + 1)
            .sum::<usize>()
}

fn json_bytes(text: &str) -> usize {
    inert(&serde_json::Value::from(text).to_string()).len()
}

fn set_context(event: &mut Event, lines: Vec<Quoted>) {
    if let Body::Match { context, .. } = &mut event.body {
        *context = lines;
    }
}
