//! A compiled regex, and the search for the lines that it matches.

use std::ops::Range;

use anyhow::{Result, anyhow, ensure};
use memchr::{memchr2, memrchr2};
use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};
use tripline_protocol::text::clip;

pub(crate) const MAX_PATTERN_BYTES: usize = 4096;
const MAX_COMPILED_BYTES: usize = 4 << 20;
/// A search may take a step for each byte of text and each unit of [`width`].
pub(crate) const MAX_WIDTH: u64 = 2_048;
/// Ignoring case visits every character of a class, which for a large one takes milliseconds.
const MAX_CASELESS_CLASSES: usize = 32;
/// Bounds the memory that each regex may spend on its search cache.
const CACHE_BYTES: usize = 512 << 10;

#[derive(Debug)]
pub struct Pattern {
    regex: Regex,
    /// A line that matches this is passed over.
    unless: Option<Regex>,
    /// `\A` and `\z` would mean the ends of a whole block of lines.
    line_by_line: bool,
}

/// A matching line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub line: Range<usize>,
    /// The byte of the block at which the match starts.
    pub at: usize,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self> {
        let looks = parse(source)?.properties().look_set();
        Ok(Self {
            regex: build(source).map_err(|error| bad_regex(source, error))?,
            unless: None,
            line_by_line: looks.contains_anchor_haystack() || looks.contains_anchor_lf(),
        })
    }

    /// A pattern of our own, which needs no checks.
    pub(super) fn trusted(source: &str, unless: &str) -> Result<Self> {
        Ok(Self {
            regex: build(source)?,
            unless: Some(build(unless)?),
            line_by_line: false,
        })
    }

    pub(crate) fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text.as_bytes())
    }

    /// The bytes of one line that the regex matches.
    pub(crate) fn spans(&self, line: &str) -> Vec<Range<usize>> {
        let matches = self.regex.find_iter(line.as_bytes());
        matches.map(|found| found.range()).collect()
    }

    /// Reports each matching line of a cleaned block, in order. An empty line never matches.
    pub(crate) fn find_lines(&self, block: &str, mut report: impl FnMut(Found)) {
        let mut report = |found: Found| {
            let line = &block[found.line.clone()];
            if !line.is_empty()
                && !self
                    .unless
                    .as_ref()
                    .is_some_and(|unless| unless.is_match(line.as_bytes()))
            {
                report(found);
            }
        };
        // One search over the whole block is several times faster than one for each line. A match that
        // crosses a line end (`\s`, `[^x]`) proves nothing and may recur, so from there on go line by line.
        let mut from = 0;
        while !self.line_by_line && from < block.len() {
            let Some(found) = self.regex.find_at(block.as_bytes(), from) else {
                return;
            };
            let line = line_around(block, found.start());
            if found.end() > line.end {
                from = line.start;
                break;
            }
            from = line.end + 1;
            report(Found {
                line,
                at: found.start(),
            });
        }
        while from < block.len() {
            let line = line_around(block, from);
            from = line.end + 1;
            if let Some(found) = self.regex.find(&block.as_bytes()[line.clone()]) {
                report(Found {
                    at: line.start + found.start(),
                    line,
                });
            }
        }
    }
}

/// Checks a regex without compiling it.
pub fn parse(source: &str) -> Result<Hir> {
    ensure!(
        !source.is_empty(),
        "the pattern is empty; `.` matches every line"
    );
    ensure!(
        source.len() <= MAX_PATTERN_BYTES,
        "the pattern is over {MAX_PATTERN_BYTES} bytes"
    );
    let classes = ["[", r"\p", r"\P"].map(|start| source.matches(start).count());
    let ignores_case = source.split("(?").skip(1).any(|rest| {
        let mut flags = rest.chars().take_while(char::is_ascii_alphabetic);
        flags.any(|flag| flag == 'i')
    });
    if ignores_case && classes.iter().sum::<usize>() > MAX_CASELESS_CLASSES {
        let cause = format!(
            "it ignores case, and is over the limit of {MAX_CASELESS_CLASSES} classes for that"
        );
        return Err(bad_regex(source, cause));
    }
    // `"\b"` in JSON or TOML is a backspace, which no cleaned line holds.
    if let Some(control) = source
        .chars()
        .find(|&c| c.is_ascii_control() && !"\t\n\r".contains(c))
    {
        let cause =
            format!("no line holds the character {control:?}; double the backslash, as in \\\\b");
        return Err(bad_regex(source, cause));
    }
    let mut parser = ParserBuilder::new().multi_line(true).crlf(true).build();
    let syntax = parser.parse(source).map_err(|error| match error {
        regex_syntax::Error::Parse(error) => bad_regex(source, error.kind()),
        regex_syntax::Error::Translate(error) => bad_regex(source, error.kind()),
        error => bad_regex(source, error),
    })?;
    if width(&syntax) > MAX_WIDTH {
        let cause =
            format!("with its repeats written out, it is over the size limit of {MAX_WIDTH} parts");
        return Err(bad_regex(source, cause));
    }
    Ok(syntax)
}

/// How many texts and classes the regex has, once its counted repeats are written out.
pub(crate) fn width(syntax: &Hir) -> u64 {
    let inner = syntax
        .kind()
        .subs()
        .iter()
        .map(width)
        .fold(0, u64::saturating_add);
    match syntax.kind() {
        HirKind::Literal(_) | HirKind::Class(_) => 1,
        HirKind::Repetition(repeated) => {
            inner.saturating_mul(repeated.max.unwrap_or(repeated.min).max(1).into())
        }
        _ => inner,
    }
}

/// Texts that every match holds.
pub(crate) fn fixed_texts(syntax: &Hir) -> Vec<&str> {
    match syntax.kind() {
        HirKind::Literal(literal) => Vec::from_iter(str::from_utf8(&literal.0)),
        HirKind::Alternation(_) => Vec::new(),
        HirKind::Repetition(repeated) if repeated.min == 0 => Vec::new(),
        other => other.subs().iter().flat_map(fixed_texts).collect(),
    }
}

/// It may be empty.
pub(crate) fn longest_fixed_text(syntax: &Hir) -> String {
    let longest = fixed_texts(syntax)
        .into_iter()
        .max_by_key(|text| text.len());
    longest.unwrap_or_default().to_owned()
}

/// As [`parse`], for a regex that is tried on single lines.
pub(crate) fn check_for_lines(source: &str) -> Result<()> {
    if needs_line_end(&parse(source)?) {
        let cause = "it needs a line end, and is tried on each line without its end; use `$`";
        return Err(bad_regex(source, cause));
    }
    Ok(())
}

fn bad_regex(source: &str, cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("bad regex `{}`: {cause}", clip(source, 100))
}

/// Whether every match would hold a `\n` or a `\r`.
fn needs_line_end(syntax: &Hir) -> bool {
    let is_line_end = |start: u32, end: u32| start == end && matches!(start, 0x0a | 0x0d);
    match syntax.kind() {
        HirKind::Literal(literal) => memchr2(b'\n', b'\r', &literal.0).is_some(),
        HirKind::Class(Class::Unicode(class)) => class
            .iter()
            .all(|range| is_line_end(range.start().into(), range.end().into())),
        HirKind::Class(Class::Bytes(class)) => class
            .iter()
            .all(|range| is_line_end(range.start().into(), range.end().into())),
        HirKind::Repetition(repeated) => repeated.min > 0 && needs_line_end(&repeated.sub),
        HirKind::Capture(group) => needs_line_end(&group.sub),
        HirKind::Concat(parts) => parts.iter().any(needs_line_end),
        HirKind::Alternation(choices) => choices.iter().all(needs_line_end),
        HirKind::Empty | HirKind::Look(_) => false,
    }
}

fn build(source: &str) -> Result<Regex, regex::Error> {
    let mut builder = RegexBuilder::new(source);
    builder
        .multi_line(true)
        .crlf(true)
        .size_limit(MAX_COMPILED_BYTES)
        .dfa_size_limit(CACHE_BYTES)
        .build()
}

/// The line that holds byte `at`, without its end. Both `\n` and `\r` end a line.
pub(crate) fn line_around(block: &str, at: usize) -> Range<usize> {
    let (before, after) = block.as_bytes().split_at(at);
    let start = memrchr2(b'\n', b'\r', before).map_or(0, |end| end + 1);
    start..memchr2(b'\n', b'\r', after).map_or(block.len(), |end| at + end)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn errors_name_the_cause() {
        for (source, cause) in [
            ("(a", "unclosed group"),
            ("(?!a)", "look-around"),
            ("\u{8}word", "double the backslash"),
            ("", "empty"),
            (r"(\w{100}){100}", "size limit"),
            (&"a".repeat(5000), "over 4096 bytes"),
        ] {
            assert!(
                Pattern::new(source)
                    .unwrap_err()
                    .to_string()
                    .contains(cause),
                "{cause}"
            );
        }
    }

    #[test]
    fn a_pattern_that_needs_a_line_end_is_refused() {
        // testcontainers/testcontainers-java#900
        for source in [
            r"open\r?\n",
            "a\nb",
            r"a[\r\n]+",
            r"a(\r\n|\n)",
            r"(?-u)a[\r\n]",
            r"a\r",
            r"(?i)a\x0a{2}",
        ] {
            let error = check_for_lines(source).unwrap_err().to_string();
            assert!(error.contains("it needs a line end"), "{source}");
        }
        for source in [
            r"open\r?$",
            r"a\n?",
            r"a(\n|$)",
            r"a[^\n]*b",
            r"a\s",
            r"a[ \n]b",
            r"a\\n",
        ] {
            assert!(check_for_lines(source).is_ok(), "{source}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn a_block_search_finds_what_each_line_alone_gives(
            block in "[ab é\n\r]{0,40}",
            source in prop::sample::select(vec![
                "a", "^a", "b$", r"a\s+b", r"\Aa", r"b\z", "(?-m)^b", "(?s)a.*", "[^a]+", "x*", r"\bé", "(?-R)a$",
            ]),
        ) {
            let mut found = Vec::new();
            Pattern::new(source).unwrap().find_lines(&block, |hit| found.push(&block[hit.line]));
            let plain = regex::Regex::new(source).unwrap();
            let expected: Vec<_> = block.split(['\n', '\r']).filter(|l| !l.is_empty() && plain.is_match(l)).collect();
            prop_assert_eq!(found, expected);
        }
    }
}
