//! What the person at the terminal is shown. None of it reaches a model.

use serde::Serialize;
use tripline_protocol::text::{clip, printable};

use crate::agent::Agent;
use crate::clock::Moment;
use crate::outbox::log::Entry;
use crate::problem::State;
use crate::session::Session;
use crate::trigger::Action;
use crate::watch::Watch;

const MAX_LINES: usize = 5;
/// A command hook cannot know the terminal's width.
const PLAIN_TEXT_CHARS: usize = 80;
const NAME_CHARS: usize = 24;
/// The status line names this many shells in each state.
const NAMED_SHELLS: usize = 2;

/// One event on screen. Where it is too long, `text` is cut and the rest stays.
#[derive(Serialize)]
pub struct Line {
    start: String,
    text: String,
    end: String,
}

impl Line {
    fn of(entry: &Entry) -> Self {
        let name = clip(
            if entry.name.is_empty() {
                &entry.shell
            } else {
                &entry.name
            },
            NAME_CHARS,
        );
        let start = match entry.action {
            Action::Interrupt => format!("{name} interrupts: "),
            Action::Stop if entry.stopped => format!("{name} was stopped: "),
            _ if name.is_empty() => String::new(),
            _ => format!("{name}: "),
        };
        Self {
            start: printable(&start),
            text: printable(&entry.text.replace('\t', " ")),
            end: if entry.count > 1 {
                format!(" ×{}", entry.count)
            } else {
                String::new()
            },
        }
    }

    pub fn to_plain(&self) -> String {
        format!(
            "{}{}{}",
            self.start,
            clip(&self.text, PLAIN_TEXT_CHARS),
            self.end
        )
    }
}

/// Whether two events are one piece of output, which two triggers have matched.
fn is_same_output(one: &Entry, other: &Entry) -> bool {
    one.shell == other.shell
        && one.matched_at == other.matched_at
        && one.text == other.text
        && one.count == other.count
}

/// One line for each event of a delivery, interrupts and stops first. No output is shown twice.
pub fn delivery_lines(mut delivered: Vec<Entry>) -> Vec<Line> {
    delivered.sort_by_key(|entry| (entry.action != Action::Interrupt, !entry.stopped));
    let mut entries: Vec<Entry> = Vec::new();
    for entry in delivered {
        if !entries.iter().any(|shown| is_same_output(shown, &entry)) {
            entries.push(entry);
        }
    }
    let mut lines = Vec::from_iter(entries.iter().take(MAX_LINES).map(Line::of));
    if let Some(last) = lines.last_mut().filter(|_| entries.len() > MAX_LINES) {
        last.end
            .push_str(&format!(" (and {} more)", entries.len() - MAX_LINES));
    }
    lines
}

/// How many shells have triggers, and which shells need attention. `None` while there is nothing to say.
pub fn status_line(session: &Session, now: Moment) -> Option<String> {
    let watches = session.watches().iter();
    let read = Vec::from_iter(watches.filter(|watch| watch.is_running() && watch.is_read()));
    let those = |is_so: &dyn Fn(&Watch) -> bool| {
        Vec::from_iter(read.iter().copied().filter(|watch| is_so(watch)))
    };
    let counts = [
        counted(
            those(&|watch| watch.is_watched() && !watch.is_file()).len(),
            "shell",
        ),
        counted(
            those(&|watch| watch.is_watched() && watch.is_file()).len(),
            "file",
        ),
    ];
    let counts = Vec::from_iter(counts.into_iter().flatten());
    let dispatcher = session.dispatcher();
    let is_awaited = |watch: &Watch| {
        let is_running = watch
            .problems()
            .is_some_and(|problems| problems.is_running(Some(&Agent::Main), now));
        dispatcher.is_holding_turn_end() && is_running
    };
    let is_doubtful = |watch: &Watch| {
        let has_problem = watch
            .problems()
            .is_some_and(|problems| problems.newest().next().is_some());
        has_problem && matches!(watch.state(now), Some(State::Unclear(_)))
    };
    let parts = [
        (!counts.is_empty()).then(|| format!("watching {}", counts.join(" and "))),
        session.checks().line().map(str::to_owned),
        named("waiting for a run", &those(&is_awaited)),
        named("failing", &those(&|watch| watch.is_failing(now))),
        named("unclear", &those(&is_doubtful)),
        named(
            "muted",
            &those(&|watch| dispatcher.is_muted(watch.id(), now)),
        ),
    ];
    let line = Vec::from_iter(parts.into_iter().flatten()).join(" · ");
    (!line.is_empty()).then(|| printable(&session.redacted(&line)))
}

fn counted(number: usize, noun: &str) -> Option<String> {
    match number {
        0 => None,
        1 => Some(format!("1 {noun}")),
        _ => Some(format!("{number} {noun}s")),
    }
}

fn named(state: &str, watches: &[&Watch]) -> Option<String> {
    let names = Vec::from_iter(watches.iter().map(|watch| clip(watch.name(), NAME_CHARS)));
    match names.len() {
        0 => None,
        1..=NAMED_SHELLS => Some(format!("{state}: {}", names.join(", "))),
        all => Some(format!("{state}: {} and {} more", names[0], all - 1)),
    }
}
