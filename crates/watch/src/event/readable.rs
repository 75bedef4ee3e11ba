//! A hit's lines as a model should read them: a trace out of its JSON line, and library frames folded.

use tripline_protocol::text::clip;

use crate::line::frames::{fold_library_frames, trace_in_json};
use crate::line::trace;
use crate::quote::{Quoted, shorten};
use crate::trigger::matching::context::{Hit, LINE_CHARS};

const MATCHED_CHARS: usize = 1000;

pub struct Readable {
    pub text: String,
    pub context: Vec<Quoted>,
}

impl Readable {
    pub fn of(hit: Hit) -> Self {
        let matched = hit.matched;
        let mut text = matched.text.clone();
        let mut lines = Vec::new();
        if matched.context > 0
            && let Some((record, trace)) = matched.whole.as_deref().and_then(trace_in_json)
        {
            text = clip(&record, MATCHED_CHARS);
            lines.extend(trace.into_iter().map(|line| (matched.number, line)));
        }
        // The lines after such a trace get only the room that it leaves.
        let room = if lines.is_empty() {
            usize::MAX
        } else {
            matched.context.saturating_sub(lines.len())
        };
        for (number, line) in hit.lines().into_iter().take(room) {
            match trace_in_json(&line) {
                Some((record, trace)) => {
                    lines.push((number, record));
                    lines.extend(trace.into_iter().map(|line| (number, line)));
                }
                None => lines.push((number, line)),
            }
        }
        let mut context = shorten(fold_library_frames(lines), matched.context);
        for (_, line) in &mut context {
            *line = clip(line, LINE_CHARS);
        }
        Self { text, context }
    }
}

/// The line that says what went wrong, where the matched one only announces it.
pub fn cause(hit: Hit) -> Option<String> {
    match hit.matched.whole.as_deref().and_then(trace_in_json) {
        // Python names the error last, and most other runtimes first.
        Some((_, mut trace)) if trace[0].starts_with("Traceback") => trace.pop(),
        Some((_, trace)) => trace.into_iter().next(),
        None => hit.cause().map(str::to_owned),
    }
}

/// Every Python traceback starts with the same line, so a person is shown its exception.
pub fn exception<'a>(text: &str, context: &'a [Quoted]) -> Option<&'a str> {
    if !trace::starts_traceback(text) {
        return None;
    }
    let is_printed = |line: &&str| !line.is_empty() && !line.starts_with('…');
    let lines = context.iter().map(|(_, line)| trace::without_gutter(line));
    trace::cause(text, lines.filter(is_printed))
}
