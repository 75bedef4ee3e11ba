//! One problem: its lines, whose edit it followed, and what makes it the same as another.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tripline_protocol::text::clip;

use super::insert_within;
use crate::agent::Agent;
use crate::clock::Moment;
use crate::line::json::plain_lines;
use crate::line::kind::{Kind, kind, place};
use crate::line::shape::Shape;
use crate::line::{prefix, trace};
use crate::quote::Quoted;

/// Of a longer problem, the middle is dropped.
const KEPT_BYTES: usize = 8_000;
const LINE_CHARS: usize = 500;
const MAX_MARKS: usize = 64;
const MAX_PLACES: usize = 16;

/// Invariant: in the order of how much there is to tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Telling {
    #[default]
    First,
    /// It has grown, or somebody else may need it. A trigger does not count it twice.
    Again,
    Done,
}

/// Invariant: each is stronger evidence than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Evidence {
    #[default]
    Trouble,
    /// A server has logged it while it was up, so no later pass shows it to be mended.
    Logged,
    Stated,
}

/// The edits that a problem followed within patience.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub agents: Vec<Agent>,
    pub files: Vec<String>,
    /// From the newest of them, or from the launch if there is no file.
    pub delay: Duration,
}

/// What is kept of a problem that a later round has replaced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Equal for a problem that comes again.
    pub id: u64,
    /// A hash of each of its lines that is not usual, apart from stack frames and quoted source.
    marks: BTreeSet<u32>,
    pub cause: Cause,
    /// The files that it names, as they are written, apart from libraries.
    pub places: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// Its prefix, in a shell that several tools share.
    pub tool: Option<String>,
    pub own: Identity,
    /// The tool's problem before it.
    pub earlier: Option<Identity>,
    pub lines: Vec<Quoted>,
    /// The line that says best what is wrong.
    pub headline: Quoted,
    headline_rank: u8,
    pub evidence: Evidence,
    has_bad_word: bool,
    pub has_place: bool,
    /// Another trigger tells of one of its lines.
    pub is_matched: bool,
    /// A start line came between the newest edit and it, so it is about the newest code.
    pub follows_start: bool,
    pub is_edited_since: bool,
    pub began: Moment,
    /// When its last line of trouble came.
    pub last_at: Moment,
    /// When it can be told, if no more output comes.
    pub complete_at: Moment,
    pub telling: Telling,
}

impl Problem {
    /// The trouble in some lines, usual or not.
    pub fn in_lines<'a>(lines: impl Iterator<Item = (u64, &'a str)>, now: Moment) -> Option<Self> {
        let mut problem = Self::default();
        for (number, line) in lines {
            plain_lines(line, |text| {
                let kind = kind(text);
                if kind.is_trouble() {
                    problem.add_trouble(number, text, kind, now);
                }
                if problem.headline_rank > 0 && !text.trim().is_empty() {
                    problem.add_line(number, text);
                }
            });
        }
        problem.has_bad_word.then_some(problem)
    }

    pub fn headline_mark(&self) -> u64 {
        // No line of a shell has so high an id.
        u64::MAX - u64::from(mark(&self.headline.1))
    }

    pub fn has_headline_of(&self, other: &Self) -> bool {
        self.own.marks.contains(&mark(&other.headline.1))
    }

    /// Whether both have one message, whatever a logger has put around it.
    pub fn repeats(&self, other: &Self) -> bool {
        let has_headline = |one: &Self, other: &Self| {
            one.lines
                .iter()
                .any(|(_, line)| line.contains(other.headline.1.trim()))
        };
        has_headline(self, other) || has_headline(other, self)
    }

    pub fn add_line(&mut self, number: u64, text: &str) {
        self.lines.push((number, clip(text, LINE_CHARS)));
        while self
            .lines
            .iter()
            .map(|(_, text)| text.len() + 10)
            .sum::<usize>()
            > KEPT_BYTES
        {
            self.lines.remove(self.lines.len() * 2 / 3);
        }
    }

    pub fn add_trouble(&mut self, number: u64, text: &str, kind: Kind, now: Moment) {
        self.last_at = now;
        let file = place(text);
        let is_frame = trace::is_frame(text) && kind == Kind::Place;
        self.has_place |= file.is_some() || is_frame;
        self.has_bad_word |= kind != Kind::Place;
        if kind == Kind::Failure {
            self.evidence = Evidence::Stated;
        }
        let places = &mut self.own.places;
        if let Some(file) =
            file.filter(|_| !trace::is_library(&[text]) && places.len() < MAX_PLACES)
            && !places.iter().any(|known| known == file)
        {
            places.push(clip(file, LINE_CHARS));
        }
        let rank = match kind {
            _ if is_frame => 1,
            Kind::Trouble if names_exception(text) => 5,
            Kind::Trouble | Kind::Failure
                if has_message(text) && !trace::starts_traceback(text) =>
            {
                4
            }
            Kind::Place => 3,
            _ => 2,
        };
        if rank > self.headline_rank {
            (self.headline_rank, self.headline) = (rank, (number, clip(text, LINE_CHARS)));
        }
        if !is_frame {
            self.add_mark(text);
        }
    }

    /// Such a line often counts runs or processes, so its values are left out.
    pub fn add_lead_in_mark(&mut self, text: &str) {
        insert_within(
            &mut self.own.marks,
            Shape::of(without_prefix(text)).kind() as u32,
            MAX_MARKS,
        );
    }

    /// This line is part of what is wrong, so a problem without it is another.
    pub fn add_mark(&mut self, text: &str) {
        let known = self.own.marks.len();
        insert_within(&mut self.own.marks, mark(text), MAX_MARKS);
        if self.own.marks.len() > known {
            self.telling = self.telling.min(Telling::Again);
        }
    }

    /// Whether it needs no earlier round to be told from what is usual.
    pub fn speaks_for_itself(&self) -> bool {
        self.evidence == Evidence::Stated || (self.has_bad_word && self.has_place)
    }

    pub fn has_cause_and_summary(&self) -> bool {
        self.has_place && self.own.marks.len() > 1
    }

    /// Whether the problem before it had all its trouble.
    pub fn is_old(&self) -> bool {
        let has_all = |earlier: &Identity| {
            !self.own.marks.is_empty() && self.own.marks.is_subset(&earlier.marks)
        };
        self.earlier.as_ref().is_some_and(has_all)
    }

    /// An old problem keeps its id and its cause. One that has grown is also still theirs who began it.
    pub fn identity(&self) -> Identity {
        let mut identity = self.own.clone();
        match &self.earlier {
            Some(earlier) if self.is_old() => {
                (identity.id, identity.cause) = (earlier.id, earlier.cause.clone())
            }
            Some(earlier) if !earlier.marks.is_disjoint(&self.own.marks) => {
                let others = earlier
                    .cause
                    .agents
                    .iter()
                    .filter(|agent| !self.own.cause.agents.contains(agent));
                identity.cause.agents.extend(others.cloned());
            }
            _ => {}
        }
        identity
    }

    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        let mut texts = Vec::from_iter(self.lines.iter_mut().map(|(_, text)| text));
        texts.push(&mut self.headline.1);
        texts.extend(&mut self.tool);
        texts.extend(&mut self.own.places);
        texts.extend(
            self.earlier
                .iter_mut()
                .flat_map(|earlier| &mut earlier.places),
        );
        texts
    }
}

/// Whether one of the places is this file, which is given by its path within the project.
pub fn names(places: &[String], file: &str) -> bool {
    places.iter().any(|place| {
        let place = place.replace('\\', "/");
        place
            .strip_suffix(file)
            .is_some_and(|before| before.is_empty() || before.ends_with(['/', ':']))
    })
}

/// As `KeyError: 'tea'` does, which says more than a server's line that a request has failed.
fn names_exception(line: &str) -> bool {
    let name = line
        .split([' ', '('])
        .next()
        .unwrap_or_default()
        .trim_end_matches(':');
    ["Error", "Exception"]
        .iter()
        .any(|end| name.ends_with(end) && name != *end)
}

/// A line such as `Failed Suites 1` only announces errors.
fn has_message(line: &str) -> bool {
    let text = line.trim().trim_end_matches(['.', ':']);
    text.contains(": ") || text.contains("] ") || place(text).is_some()
}

/// A line comes with its prefix or without, by whether its shell then seems to be shared.
fn without_prefix(line: &str) -> &str {
    prefix::split(line).map_or(line, |(_, rest)| rest)
}

/// Equal for the same trouble with the same values. An edit above an error moves it, so line and column numbers are
/// left out, as in `cart.ts:3:9`, `(3,9)` and `line 3`.
fn mark(line: &str) -> u32 {
    let line = without_prefix(line);
    let starts_with_place = line
        .trim_start()
        .split_once(':')
        .is_some_and(|(row, _)| row.parse::<u32>().is_ok());
    if !starts_with_place && place(line).is_none() {
        return Shape::of(line).fingerprint() as u32;
    }
    let mut kept = String::new();
    for c in line.trim_start().chars() {
        let is_place =
            kept.is_empty() || kept.ends_with([':', '(', ',']) || kept.ends_with("line ");
        if !(is_place && c.is_ascii_digit()) {
            kept.push(c);
        }
    }
    Shape::of(&kept).fingerprint() as u32
}
