//! The lines of any output that say why it failed.
//!
//! `read` keeps a bounded part of the output, `json` unwraps lines, `ci` narrows a CI log to its failed steps, `features` describes each
//! line, and `pick` weighs the lines and fits the best into a size.
//! `job` applies this to the files of a shell that has ended.

mod ci;
mod features;
pub(crate) mod job;
mod json;
mod pick;
mod read;
#[cfg(test)]
mod tests;

use std::io::{self, Read};

use self::pick::{digest, size};
use self::read::Kept;
use crate::outcome::{Outcome, outcome};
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
    let mut lines = kept.into_lines();
    if size(lines.iter().map(|(_, text)| text)) > chars {
        lines = json::unwrap(lines);
    }
    Ok(digest(lines, 0, chars, redaction))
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

/// Whether a job that exited with 0 has failed. The fuzzer needs a way in.
#[doc(hidden)]
pub fn hides_failure(command: &str, output: &[&str]) -> bool {
    outcome(0, command, output) != Outcome::Passed
}
