//! The one rule for a job whose commands' exit codes are unknown: does its output end in a stated failure or a trace?

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};

use super::Line;
use crate::line::trace::is_frame;

/// A summary or a trace may be followed by a few lines of timing, advice or the script's own.
const END_LINES: usize = 7;
const FAILURE: usize = 0;

static RESULTS: LazyLock<RegexSet> = LazyLock::new(|| {
    let failure = r"(?x) \b[1-9]\d*\ (?:tests?\ )?(?:failed|failing|failures?|errors?)\b (?:$|\ ?[,;.|()=]|\ in\ |\ generated)
        | \b(?i:fail|failures|errors|failed)[:=]?\ ?[1-9]\d*(?:$|[,)])
        | ^\W*(?:FAIL|FAILED|FAILURE)\b | (?i:\b(?:build|compilation|tests?)\ failed\b|could\ not\ compile|failed\ to\ compile)
        | ^g?make\S*:\ \*\*\*\  | ^npm\ (?:ERR!|error)\  | \ panicked\ at\ ";
    let pass =
        r"(?i)\b\d+ (?:tests? )?pass(?:ed|ing)\b|\b0 (?:failed|failures|errors)\b|^ok\b|\bsuccess";
    let results = RegexSetBuilder::new([failure, pass]).unicode(false).build();
    results.expect("the regexes are valid")
});

/// The last of the closing lines that states a failure or is part of a trace, unless a stated pass follows it.
pub fn stated_failure(lines: &[Line]) -> Option<&str> {
    let filled = lines
        .iter()
        .rev()
        .filter(|(_, text)| !text.trim().is_empty());
    // Python names the error below its trace, at the margin.
    let mut lines_at_margin = 0;
    for (_, text) in filled.take(END_LINES) {
        let results = RESULTS.matches(text.as_bytes());
        // A passing test's name may say anything.
        let is_passing_test = text
            .get(..3)
            .is_some_and(|start| start.eq_ignore_ascii_case("ok "));
        if (results.matched(FAILURE) && !is_passing_test)
            || (lines_at_margin <= 1 && is_frame(text))
        {
            return Some(text);
        }
        if results.matched_any() {
            break;
        }
        lines_at_margin += usize::from(!text.starts_with(char::is_whitespace));
    }
    None
}
