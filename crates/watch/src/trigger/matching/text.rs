//! A cleaned block of output, seen as numbered lines.

use std::collections::BTreeSet;

use memchr::memchr_iter;
use tripline_protocol::text::clip;

use super::context::{LINE_CHARS, Screen};
use crate::quote::{self, Quoted};
use crate::redact::safe_cut;
use crate::trigger::pattern::line_around;

/// A matched line is cut to this many characters around the match.
const MATCHED_CHARS: usize = 1000;

/// The bytes of a block at which the lines start that a trigger ignores.
pub type Ignored = BTreeSet<usize>;

#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub text: &'a str,
    pub first_number: u64,
    /// The screen that was shown before it.
    pub first_screen: Screen,
    /// The bytes at which the lines start that clear the screen, in order.
    pub screen_starts: &'a [usize],
}

impl Text<'_> {
    /// The screen that shows this byte.
    pub fn screen_at(&self, byte: usize) -> Screen {
        let clears = self.screen_starts.partition_point(|&start| start <= byte);
        Screen(self.first_screen.0 + clears as u64)
    }

    /// Up to `most` lines before the line with this start and number, on the same screen. `earlier` are
    /// those that came before the block.
    pub fn preceding(
        &self,
        start: usize,
        mut number: u64,
        most: usize,
        ignored: &Ignored,
        earlier: &[Quoted],
    ) -> Vec<Quoted> {
        let screen = self.screen_at(start);
        let mut backwards = Vec::new();
        let mut wanted = most;
        let mut start = start;
        while wanted > 0 && start > 0 {
            number -= u64::from(self.text.as_bytes()[start - 1] == b'\n');
            if self.screen_at(start - 1) != screen {
                break;
            }
            let line = line_around(self.text, start - 1);
            start = line.start;
            let text = self.text[line].trim_end();
            if ignored.contains(&start) {
                quote::mark(&mut backwards, number, quote::IGNORED);
            } else if !text.is_empty() {
                backwards.push((number, clip(text, LINE_CHARS)));
                wanted -= 1;
            }
        }
        for (number, text) in earlier.iter().rev() {
            if wanted == 0 || screen != self.first_screen {
                break;
            }
            if text == quote::IGNORED {
                quote::mark(&mut backwards, *number, text);
            } else {
                backwards.push((*number, text.clone()));
                wanted -= 1;
            }
        }
        quote::trim_markers(&mut backwards);
        backwards.reverse();
        backwards
    }
}

/// Walks forward through a text, and counts line ends only as far as it is asked for a number.
pub struct Lines<'a> {
    text: &'a str,
    /// Where the next line starts.
    next: usize,
    /// `number` is that of the line which holds this byte.
    counted_to: usize,
    number: u64,
}

pub struct NumberedLine<'a> {
    pub number: u64,
    pub start: usize,
    pub text: &'a str,
}

impl<'a> Lines<'a> {
    pub fn new(text: Text<'a>) -> Self {
        Self {
            text: text.text,
            next: 0,
            counted_to: 0,
            number: text.first_number,
        }
    }

    pub fn number_at(&mut self, at: usize) -> u64 {
        let between = &self.text.as_bytes()[self.counted_to..at];
        self.number += memchr_iter(b'\n', between).count() as u64;
        self.counted_to = at;
        self.number
    }

    /// Goes on after the line that ends here.
    pub fn skip_to(&mut self, line_end: usize) {
        self.next = line_end + 1;
    }

    /// The next line, if it starts before `limit`.
    pub fn next_before(&mut self, limit: usize) -> Option<NumberedLine<'a>> {
        if self.next >= limit {
            return None;
        }
        let line = line_around(self.text, self.next);
        self.skip_to(line.end);
        Some(NumberedLine {
            number: self.number_at(line.start),
            start: line.start,
            text: &self.text[line],
        })
    }
}

/// The line, or of a long one the part around byte `at`.
pub fn excerpt(line: &str, at: usize) -> String {
    let line = line.trim_end();
    if line.len() <= MATCHED_CHARS {
        return line.to_owned();
    }
    let before = (0..at)
        .rev()
        .filter(|&start| line.is_char_boundary(start))
        .nth(MATCHED_CHARS / 4);
    match before.filter(|&start| start > 0 && line.chars().nth(MATCHED_CHARS).is_some()) {
        Some(start) => {
            // A secret that has lost its name or its prefix could not be hidden later.
            let start = safe_cut(line, start..at);
            format!("…{}", clip(&line[start..], MATCHED_CHARS))
        }
        None => clip(line, MATCHED_CHARS),
    }
}
