//! Reads a line whose escapes are written out, as in JSON or a URL, so that they hide no secret's form.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// A colour, a character's code, a control character's letter, or a code that the line's end cuts short.
/// Each JSON text that holds another doubles the backslashes, and a URL within a URL is encoded twice.
/// Quotes stay escaped, because that tells where a value ends.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let source = r"(?x-u)
        (?: \x1b | \#033 | \\+(?: 033 | [eE] | u\{1b\} | u001[bB] | x1[bB] ) ) [\[(] [\d;:?]* [[:alpha:]]?
        | (?: \\+u ([[:xdigit:]]{4}) | (?: \\+x | %25 | % ) ([[:xdigit:]]{2}) )
        | \\+ ([nrt/])
        | (?: \\+[ux] | % ) [[:xdigit:]]{0,3} $";
    Regex::new(source).expect("the regex is valid")
});

/// A line with its escapes decoded and its colours removed.
#[derive(Default)]
pub struct Unescaped {
    pub text: String,
    /// For each byte of `text`, the bytes of the line that it was written as.
    sources: Vec<Range<usize>>,
}

impl Unescaped {
    /// `None` if the line has no escape.
    pub fn of(line: &str) -> Option<Self> {
        if !line.contains(['\\', '%', '\x1b']) && !line.contains("#033") {
            return None;
        }
        let mut unescaped = Self::default();
        let mut copied = 0;
        for groups in ESCAPE.captures_iter(line.as_bytes()) {
            let escape = groups.get_match().range();
            unescaped.copy(line, copied..escape.start);
            let meaning = groups.iter().skip(1).flatten().next();
            unescaped
                .text
                .extend(meaning.and_then(|group| character(&line[group.range()])));
            copied = escape.end;
            unescaped.sources.resize(unescaped.text.len(), escape);
        }
        unescaped.copy(line, copied..line.len());
        (copied > 0).then_some(unescaped)
    }

    fn copy(&mut self, line: &str, bytes: Range<usize>) {
        self.text.push_str(&line[bytes.clone()]);
        self.sources.extend(bytes.map(|at| at..at + 1));
    }

    /// Where a stretch of `text`, which must not be empty, is in the line.
    pub fn source_of(&self, range: &Range<usize>) -> Range<usize> {
        self.sources[range.start].start..self.sources[range.end - 1].end
    }
}

fn character(letter_or_code: &str) -> Option<char> {
    match letter_or_code {
        "n" | "r" => Some('\n'),
        "t" => Some('\t'),
        "/" => Some('/'),
        code => char::from_u32(u32::from_str_radix(code, 16).ok()?),
    }
}
