//! A run with its verdict, and the lines that an event shows of it.

use serde::{Deserialize, Serialize};
use tripline_protocol::text::clip;

use crate::clock::Moment;
use crate::digest;
use crate::line::shape::Shape;
use crate::quote::{GAP, Quoted};
use crate::redact::Redaction;
use crate::verdicts::{Author, Outcome, Verdict, is_error_line, is_start_line};

const FAILURE_CHARS: usize = 1_500;
const UNCLEAR_CHARS: usize = 600;
const DECIDING_LINE_CHARS: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Finding {
    Passed,
    Failed,
    Unclear {
        has_new_errors: bool,
        is_failure_gone: bool,
    },
}

impl Finding {
    /// Whether the agent should look at it.
    pub fn is_trouble(self) -> bool {
        matches!(
            self,
            Self::Failed
                | Self::Unclear {
                    has_new_errors: true,
                    ..
                }
        )
    }
}

/// What tells one run's trouble from another's: a hash of each line of its digest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble(Vec<u64>);

impl Trouble {
    fn of(digest: &[Quoted]) -> Self {
        // A start line tells of the change, and may count the runs.
        let is_telling = |(_, text): &&Quoted| text != GAP && !is_start_line(text);
        let lines = digest.iter().filter(is_telling);
        Self(Vec::from_iter(lines.map(|(_, text)| {
            Shape::of(&without_places(text)).fingerprint()
        })))
    }

    /// Whether it has no line that the other lacks.
    pub fn is_part_of(&self, other: &Self) -> bool {
        self.0.iter().all(|line| other.0.contains(line))
    }
}

/// Leaves out line and column numbers, as in `cart.ts:3:9`, `(3,9)`, `line 3` and `3 | code`. An edit above an
/// error moves it, and it is the same error.
fn without_places(line: &str) -> String {
    let mut kept = String::new();
    for c in line.trim_start_matches([' ', '>']).chars() {
        let is_place =
            kept.is_empty() || kept.ends_with([':', '(', ',']) || kept.ends_with("line ");
        if !(is_place && c.is_ascii_digit()) {
            kept.push(c);
        }
    }
    kept
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JudgedRun {
    /// Its prefix, in a shell that several tools share.
    pub tool: Option<String>,
    pub began: Moment,
    pub judged_at: Moment,
    /// The agents whose edits it answers.
    pub editors: Vec<Author>,
    pub finding: Finding,
    /// The line that decided it, which for a failure is the first error.
    pub line: Quoted,
    /// The digest of a failure, or of what is new in an unclear run.
    pub digest: Vec<Quoted>,
    pub trouble: Trouble,
    /// The tool's previous run had all this trouble too.
    pub is_old_trouble: bool,
    /// The verdict before it was a pass.
    pub ends_pass: bool,
    /// No run has been judged before it.
    pub is_first: bool,
}

impl JudgedRun {
    pub fn new(verdict: Verdict, redaction: &Redaction, now: Moment) -> Self {
        let (finding, digest) = match verdict.outcome {
            Outcome::Passed => (Finding::Passed, Vec::new()),
            Outcome::Failed { lines } => {
                (Finding::Failed, digest_of(&lines, FAILURE_CHARS, redaction))
            }
            Outcome::Unclear {
                new_lines,
                has_new_errors,
                is_failure_gone,
            } => {
                let finding = Finding::Unclear {
                    has_new_errors,
                    is_failure_gone,
                };
                (finding, digest_of(&new_lines, UNCLEAR_CHARS, redaction))
            }
        };
        let (number, text) = verdict.line.unwrap_or_default();
        let is_message = |(_, line): &&Quoted| is_error_line(line) && !is_banner(line);
        let (number, text) = match digest.iter().find(is_message) {
            Some(message) if finding == Finding::Failed && is_banner(&text) => message.clone(),
            _ => (number, text),
        };
        let text = match &verdict.tool {
            Some(tool) if !text.is_empty() => format!("[{tool}] {}", text.trim()),
            _ => text.trim_end().to_owned(),
        };
        Self {
            tool: verdict.tool,
            began: verdict.began,
            judged_at: now,
            editors: Vec::from_iter(verdict.edits.into_iter().map(|edit| edit.author)),
            finding,
            line: (number, clip(&text, DECIDING_LINE_CHARS)),
            trouble: Trouble::of(&digest),
            digest,
            is_old_trouble: false,
            ends_pass: false,
            is_first: false,
        }
    }

    /// The digest's lines before the deciding one, and those after it.
    pub fn around(&self) -> (Vec<Quoted>, Vec<Quoted>) {
        let others = self
            .digest
            .iter()
            .filter(|line| line.0 != self.line.0 || line.1 == GAP);
        others.cloned().partition(|line| line.0 < self.line.0)
    }
}

/// Whether a line only announces errors, as `Failed Suites 1` does: it has no message, and names no file.
fn is_banner(line: &str) -> bool {
    let text = line.trim().trim_end_matches(['.', ':']);
    !text.contains([':', '.', '/'])
}

/// The digest, with each line's number.
fn digest_of(lines: &[Quoted], chars: usize, redaction: &Redaction) -> Vec<Quoted> {
    let mut lines = lines.to_vec();
    redaction.apply(
        &mut Vec::from_iter(lines.iter_mut().map(|(_, text)| text)),
        &|_| Vec::new(),
    );
    let texts = Vec::from_iter(lines.iter().map(|(_, text)| text));
    let mut numbered: Vec<Quoted> = Vec::new();
    let mut rest = &lines[..];
    for shown in digest::of_lines(&texts, chars, &Redaction::OFF) {
        // The digest keeps the order of lines, and the start of one that it cuts.
        let start = shown.split(GAP).next().unwrap_or_default();
        let is_it = |(_, text): &Quoted| !start.is_empty() && text.starts_with(start);
        match rest.iter().position(is_it) {
            Some(index) => {
                numbered.push((rest[index].0, shown));
                rest = &rest[index + 1..];
            }
            None if shown.is_empty() => {}
            None => numbered.push((numbered.last().map_or(0, |last| last.0), shown)),
        }
    }
    numbered
}
