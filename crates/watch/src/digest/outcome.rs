//! The one rule for a job whose commands' exit codes are unknown: does its output end in a stated failure or a trace?

use super::Line;
use crate::line::kind::{Kind, kind};
use crate::line::trace::is_frame;

/// A summary or a trace may be followed by a few lines of timing, advice or the script's own.
const END_LINES: usize = 7;

/// The last of the closing lines that states a failure or is part of a trace, unless a stated pass follows it.
pub fn stated_failure(lines: &[Line]) -> Option<&str> {
    let filled = lines
        .iter()
        .rev()
        .filter(|(_, text)| !text.trim().is_empty());
    // Python names the error below its trace, at the margin.
    let mut lines_at_margin = 0;
    for (_, text) in filled.take(END_LINES) {
        let kind = kind(text);
        if kind == Kind::Failure || (lines_at_margin <= 1 && is_frame(text)) {
            return Some(text);
        }
        if kind.is_pass() {
            break;
        }
        lines_at_margin += usize::from(!text.starts_with(char::is_whitespace));
    }
    None
}
