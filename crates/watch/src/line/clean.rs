//! Turns terminal output into the text that a person would see.
//!
//! No escape sequence reaches past a line end, so lines can be cleaned in any grouping, and an
//! unclosed sequence cannot hide the lines after it.

use std::borrow::Cow;

use encoding_rs::UTF_8;
use memchr::{memchr2_iter, memchr3};

use super::byte_summary::{ByteSummary, is_control, summarise};

const ESCAPE: u8 = 0x1b;
const BACKSPACE: u8 = 0x08;
const BELL: u8 = 0x07;

/// Removes escapes and control characters, and replaces bad UTF-8. Every `\n` and `\r` is kept, and a
/// jump of the cursor to a line's start becomes `\r`. `scratch` is working space.
pub fn clean<'a>(raw: &'a [u8], scratch: &'a mut Vec<u8>) -> Cow<'a, str> {
    clean_block(raw, scratch).text
}

pub struct Cleaned<'a> {
    pub text: Cow<'a, str>,
    /// Of the raw bytes.
    pub summary: ByteSummary,
    /// The lines that clear the screen, each as the number of `\n`s and `\r`s before it, in order.
    screen_clears: Vec<usize>,
}

impl Cleaned<'_> {
    /// The bytes of `text` at which the lines start that clear the screen. A `\r` ends a line here too,
    /// since a block may end at one.
    pub fn screen_starts(&self) -> Vec<usize> {
        let Some(&last) = self.screen_clears.last() else {
            return Vec::new();
        };
        let line_ends = memchr2_iter(b'\n', b'\r', self.text.as_bytes());
        let mut line_starts = vec![0];
        line_starts.extend(line_ends.take(last).map(|end| end + 1));
        Vec::from_iter(self.screen_clears.iter().map(|&line| line_starts[line]))
    }
}

/// [`clean`], and what was seen on the way.
pub fn clean_block<'a>(raw: &'a [u8], scratch: &'a mut Vec<u8>) -> Cleaned<'a> {
    let found = summarise(raw);
    let mut screen_clears = Vec::new();
    if !found.has_control {
        return Cleaned {
            text: decode(raw),
            summary: found,
            screen_clears,
        };
    }
    scratch.clear();
    let mut rest = raw;
    // The line ends in `scratch` are counted up to here. A clear is noted by that count, and not by its byte,
    // because the later steps move bytes but keep every line end.
    let mut counted_to = 0;
    while let Some(at) = next_special(rest) {
        scratch.extend_from_slice(&rest[..at]);
        let special = rest[at];
        rest = &rest[at + 1..];
        if special == ESCAPE && clears_screen(rest) {
            let line_ends = memchr2_iter(b'\n', b'\r', &scratch[counted_to..]).count();
            screen_clears.push(screen_clears.last().unwrap_or(&0) + line_ends);
            counted_to = scratch.len();
        }
        match special {
            ESCAPE => rest = &rest[skip_escape(rest, scratch)..],
            BACKSPACE => {
                erase_character(scratch);
                counted_to = counted_to.min(scratch.len());
            }
            _ => {}
        }
    }
    scratch.extend_from_slice(rest);
    if summarise(scratch).has_control {
        scratch.retain(|&byte| !is_control(byte));
    }
    screen_clears.dedup();
    Cleaned {
        text: decode(scratch),
        summary: found,
        screen_clears,
    }
}

fn clears_screen(after_escape: &[u8]) -> bool {
    matches!(after_escape, [b'c', ..] | [b'[', b'2' | b'3', b'J', ..])
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode_without_bom_handling(bytes).0
}

fn next_special(bytes: &[u8]) -> Option<usize> {
    // Escapes come in runs, where a call to memchr costs more than it skips.
    if bytes.first() == Some(&ESCAPE) {
        Some(0)
    } else {
        memchr3(ESCAPE, BACKSPACE, 0, bytes)
    }
}

/// The length of the sequence that follows an escape character.
fn skip_escape(after: &[u8], output: &mut Vec<u8>) -> usize {
    let run = |from: usize, last: u8| {
        from + after[from..]
            .iter()
            .take_while(|b| (b' '..=last).contains(b))
            .count()
    };
    let with_final =
        |end: usize| end + usize::from(after.get(end).is_some_and(|b| (b'0'..=b'~').contains(b)));
    match after.first() {
        Some(b'[') => {
            let end = run(1, b'?');
            if returns_to_line_start(&after[1..end], after.get(end)) {
                output.push(b'\r');
            }
            with_final(end)
        }
        // A string, such as a window title or a link. Its other terminator is an escape of its own.
        Some(b']' | b'P' | b'X' | b'^' | b'_') => {
            let end = after
                .iter()
                .position(|b| [BELL, ESCAPE, b'\n', b'\r'].contains(b))
                .unwrap_or(after.len());
            end + usize::from(after.get(end) == Some(&BELL))
        }
        _ => with_final(run(0, b'/')),
    }
}

fn returns_to_line_start(parameters: &[u8], command: Option<&u8>) -> bool {
    let first_column = |column: Option<&[u8]>| matches!(column, None | Some(b"" | b"0" | b"1"));
    match command {
        Some(b'G') => first_column(Some(parameters)),
        Some(b'H' | b'f') => first_column(parameters.split(|&byte| byte == b';').nth(1)),
        _ => false,
    }
}

fn erase_character(output: &mut Vec<u8>) {
    let is_continuation = |byte: u8| byte & 0xc0 == 0x80;
    while output
        .pop_if(|byte| !matches!(byte, b'\n' | b'\r'))
        .is_some_and(is_continuation)
    {}
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cleaned(raw: &[u8]) -> String {
        clean(raw, &mut Vec::new()).into_owned()
    }

    #[test]
    fn text_is_what_a_person_sees() {
        for (raw, seen) in [
            (&b"\x1b[31mERR\x1b[0mOR x\r\n"[..], "ERROR x\r\n"),
            (b"\x1b]8;;http://a\x1b\\link\x1b]8;;\x07 \x1b(Bb", "link b"),
            (b"a\0b\x07c\xff", "abc\u{fffd}"),
            (b"50%\x08\x08\x0899\xc3\xa9\x08%\n\x08x", "99%\nx"),
            (b"spin\x1b[2K\x1b[1Gerror\x1b[5Gs", "spin\rerrors"),
            (b"\x1b]0;never closed\nnext\x1b[3\nlast\x1b", "\nnext\nlast"),
        ] {
            assert_eq!(cleaned(raw), seen);
        }
    }

    #[derive(Default)]
    struct Screen(String);

    impl vte::Perform for Screen {
        fn print(&mut self, c: char) {
            self.0.push(c);
        }

        fn execute(&mut self, byte: u8) {
            self.0
                .extend(b"\t\n\r".contains(&byte).then_some(char::from(byte)));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn well_formed_output_reads_as_in_a_terminal_parser(
            raw in "([a-c é✓\t\n\r\0\x07]|\x1b\\[\\??[0-9;]{0,6}[mKJAhl]|\x1b\\][0-9a-z;]{0,6}(\x07|\x1b\\\\)|\x1b[78=]|\x1b\\(B){0,30}"
        ) {
            let mut screen = Screen::default();
            vte::Parser::new().advance(&mut screen, raw.as_bytes());
            prop_assert_eq!(cleaned(raw.as_bytes()), screen.0);
        }
    }
}
