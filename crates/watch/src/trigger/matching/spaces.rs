//! Lets a space in a pattern match a no-break space, as number and date formatters print it.

use std::collections::BTreeMap;
use std::ops::Range;

use memchr::memchr3_iter;

use crate::trigger::pattern::{Found, Pattern, line_around};

const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{202f}', '\u{2007}'];

/// A line of a block that has no-break spaces, with plain ones in their place.
pub struct Respaced {
    line: Range<usize>,
    pub text: String,
}

pub fn respaced_lines(block: &str) -> Vec<Respaced> {
    let mut lines: Vec<Respaced> = Vec::new();
    // These are the spaces' last bytes. Their first bytes also start common signs, such as `✓`.
    for at in memchr3_iter(0xa0, 0xaf, 0x87, block.as_bytes()) {
        let is_space = block
            .get(..=at)
            .is_some_and(|text| text.ends_with(NO_BREAK_SPACES));
        if is_space && lines.last().is_none_or(|last| last.line.end <= at) {
            let line = line_around(block, at);
            let text = block[line.clone()].replace(NO_BREAK_SPACES, " ");
            lines.push(Respaced { line, text });
        }
    }
    lines
}

/// The lines of the block that match with plain spaces or as they are, once each and in order.
pub fn find_lines(pattern: &Pattern, block: &str, respaced: &[Respaced]) -> Vec<Found> {
    let mut lines = BTreeMap::new();
    pattern.find_lines(block, |found| {
        lines.insert(found.line.start, found);
    });
    for Respaced { line, text } in respaced.iter().filter(|line| pattern.is_match(&line.text)) {
        // A preset may veto the line only now that its spaces are plain.
        lines.remove(&line.start);
        pattern.find_lines(text, |found| {
            // Both spellings have the same number of characters.
            let pairs = text.char_indices().zip(block[line.clone()].chars());
            let before = pairs.take_while(|((at, _), _)| *at < found.at);
            let at = line.start + before.map(|(_, c)| c.len_utf8()).sum::<usize>();
            let line = line.clone();
            lines.insert(line.start, Found { line, at });
        });
    }
    lines.into_values().collect()
}
