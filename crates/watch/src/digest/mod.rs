//! The lines of any output that say why it failed.
//!
//! `read` keeps a bounded part of the output, `json` unwraps lines, `ci` narrows a CI log to its failed steps, `features` describes each
//! line, `blocks` groups them, and `pick` weighs the lines and fits the best into a size.
//! `job` applies this to the files of a shell that has ended.

mod blocks;
mod ci;
mod features;
pub(crate) mod job;
mod json;
mod lines;
mod outcome;
mod pick;
mod read;
#[cfg(test)]
mod tests;

use std::io::{self, Read};

pub(crate) use self::features::may_be_cause;
pub(crate) use self::lines::Line;
pub(crate) use self::outcome::stated_failure;
pub(crate) use self::pick::size;
use self::pick::{GAP, digest, whole};
use self::read::Kept;
use crate::line::frames::fold_library_frames;
use crate::quote::{Quoted, is_marker};
use crate::redact::Redaction;

/// The size of the largest digest, in characters.
pub const MOST_CHARS: usize = 100_000;

/// The digest of a stream, in at most `chars` characters with a line end after each line, and never more than
/// [`MOST_CHARS`]. Memory does not grow with the stream.
pub fn of_stream(
    source: impl Read,
    chars: usize,
    redaction: &Redaction,
) -> io::Result<Vec<String>> {
    let chars = chars.min(MOST_CHARS);
    let mut kept = Kept::default();
    kept.read(source, chars)?;
    let lines = kept.into_lines();
    Ok(whole(&lines, chars, redaction)
        .unwrap_or_else(|| digest(json::unwrap(lines), 0, chars, redaction)))
}

/// As [`of_stream`], for clean lines that are in memory, such as one run of a watcher.
pub(crate) fn of_lines(
    lines: &[impl AsRef<str>],
    chars: usize,
    redaction: &Redaction,
) -> Vec<String> {
    let lines: Vec<&str> = lines.iter().map(AsRef::as_ref).collect();
    of_stream(lines.join("\n").as_bytes(), chars, redaction).expect("memory can be read")
}

/// The size of a problem's digest.
pub(crate) const PROBLEM_CHARS: usize = 1_500;

/// The digest of a problem's lines, each with its number, and with library frames folded.
pub(crate) fn with_numbers(lines: &[Quoted], chars: usize, redaction: &Redaction) -> Vec<Quoted> {
    let mut lines = fold_library_frames(lines.to_vec());
    redaction.apply(
        &mut Vec::from_iter(lines.iter_mut().map(|(_, text)| text)),
        &|_| Vec::new(),
    );
    let texts = Vec::from_iter(lines.iter().map(|(_, text)| text));
    let mut numbered: Vec<Quoted> = Vec::new();
    let mut rest = &lines[..];
    for shown in of_lines(&texts, chars, &Redaction::OFF) {
        // The digest keeps the order of lines, and the start of one that it cuts.
        let start = shown.split(GAP).next().unwrap_or_default();
        match rest
            .iter()
            .position(|(_, text)| !start.is_empty() && text.starts_with(start))
        {
            Some(index) => {
                numbered.push((rest[index].0, shown));
                rest = &rest[index + 1..];
                numbered.extend(rest.first().filter(|(_, next)| is_marker(next)).cloned());
            }
            None if shown.is_empty() => {}
            None => numbered.push((numbered.last().map_or(0, |last| last.0), shown)),
        }
    }
    numbered.dedup();
    numbered
}

/// That digest's lines before the one with this number, and those after it.
pub(crate) fn around(
    lines: &[Quoted],
    number: u64,
    redaction: &Redaction,
) -> (Vec<Quoted>, Vec<Quoted>) {
    let others = with_numbers(lines, PROBLEM_CHARS, redaction).into_iter();
    others
        .filter(|line| line.0 != number || is_marker(&line.1))
        .partition(|line| line.0 < number)
}

/// As much of a stream as its digest needs, in plain lines.
pub(crate) fn read_lines(source: impl Read) -> io::Result<Vec<Line>> {
    let mut kept = Kept::default();
    kept.read(source, 0)?;
    Ok(json::unwrap(kept.into_lines()))
}

/// The digest of such lines, less the last `told` that are not blank.
pub(crate) fn of_numbered(
    lines: Vec<Line>,
    told: usize,
    chars: usize,
    redaction: &Redaction,
) -> Vec<String> {
    let mut shown = digest(lines, told, chars, redaction);
    if shown == [GAP] {
        shown.clear();
    }
    shown
}
