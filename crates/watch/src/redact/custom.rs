//! The regexes of the config's `redact`, and the limits that keep a project's from doing harm.

use std::cell::LazyCell;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};
use serde::{Deserialize, Serialize};
use tripline_protocol::config::{Origin, RedactConfig};

use super::looks::CLIP;
use crate::durations::LONG_WORK;
use crate::trigger::limits::{Checker, Depth};
use crate::trigger::pattern::longest_fixed_text;

/// A project's regex is compiled at every prompt, so it must be small: some ten copies of `\w`.
const MAX_PROJECT_COMPILED_BYTES: usize = 512 << 10;
/// A project's regex hides single words that hold a fixed text, so it cannot blank out the output.
const LEAST_LITERAL_BYTES: usize = 3;
/// Without such a text, a shorter start of a match could be any word.
const LEAST_START_BYTES: usize = 12;
const WORD_ENDS: [u8; 2] = [b' ', b'"'];
/// Each search may read the rest of the line, so their number bounds the time.
const MAX_PROJECT_MATCHES_IN_LINE: usize = 16;

/// A regex that has passed every check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Custom {
    regex: String,
    /// Every match holds this text, which may be empty.
    literal: String,
    origin: Origin,
}

impl Custom {
    /// A search for its matches in a line. Nothing is compiled until a line holds its fixed text.
    pub fn finder(&self) -> impl Fn(&str) -> Vec<Range<usize>> {
        let whole =
            LazyCell::new(|| Regex::new(&self.regex).expect("it was checked with the config"));
        let start = LazyCell::new(|| {
            let syntax = regex_syntax::parse(&self.regex).ok()?;
            Regex::new(&format!(r"(?:{})\z", up_to_the_end(&syntax))).ok()
        });
        let most = match self.origin {
            Origin::User => usize::MAX,
            Origin::Project => MAX_PROJECT_MATCHES_IN_LINE,
        };
        move |line| {
            let mut found = Vec::new();
            if line.contains(&self.literal) {
                found.extend(whole.find_iter(line).take(most).map(|hit| hit.range()));
            }
            // The last word may be incomplete, and then too short to match.
            let text = line.strip_suffix(CLIP).unwrap_or(line);
            if self.ends_in_telling_start(text)
                && let Some(hit) = start.as_ref().and_then(|regex| regex.find(text))
                && self.ends_in_telling_start(hit.as_str())
            {
                found.push(hit.range());
            }
            found
        }
    }

    /// Whether the text ends in enough of a possible match to give part of a secret away.
    fn ends_in_telling_start(&self, text: &str) -> bool {
        let last_word = text.rsplit(' ').next().unwrap_or_default();
        if self.literal.len() < LEAST_LITERAL_BYTES {
            return last_word.len() >= LEAST_START_BYTES && text.contains(&self.literal);
        }
        let after_literal = text.rsplit_once(&self.literal).map(|(_, after)| after);
        after_literal.is_some_and(|after| (1..=last_word.len()).contains(&after.len()))
    }
}

/// The regex, changed so that the text's end can stand in for any of its parts.
fn up_to_the_end(syntax: &Hir) -> Hir {
    let or_end = |part: Hir| Hir::alternation(vec![part, Hir::look(Look::End)]);
    let parts = || Vec::from_iter(syntax.kind().subs().iter().map(up_to_the_end));
    match syntax.kind() {
        HirKind::Concat(_) | HirKind::Capture(_) => Hir::concat(parts()),
        HirKind::Alternation(_) => Hir::alternation(parts()),
        HirKind::Repetition(repeated) => Hir::repetition(Repetition {
            sub: Box::new(up_to_the_end(&repeated.sub)),
            ..*repeated
        }),
        _ => or_end(syntax.clone()),
    }
}

#[derive(Default)]
pub struct Checked {
    pub accepted: Vec<Custom>,
    pub problems: Vec<String>,
}

pub fn check(config: &RedactConfig) -> Checked {
    let mut checked = Checked::default();
    for (regexes, origin) in [
        (&config.regexes, Origin::User),
        (&config.project_regexes, Origin::Project),
    ] {
        // No limit of time may drop a regex of the user's.
        let time = if origin == Origin::User {
            Duration::MAX / 2
        } else {
            LONG_WORK
        };
        let mut checker = Checker::new(Depth::Syntax, time);
        for regex in regexes {
            match checker
                .regex(&regex.value)
                .and_then(|()| check_one(&regex.value, origin))
            {
                Ok(custom) => checked.accepted.push(custom),
                Err(error) => checked.problems.push(format!("{}: {error}", regex.place)),
            }
        }
    }
    checked
}

fn check_one(regex: &str, origin: Origin) -> Result<Custom> {
    let syntax = regex_syntax::parse(regex)?;
    ensure!(
        syntax.properties().minimum_len() != Some(0),
        "the regex matches an empty text, so it describes no secret"
    );
    let literal = longest_fixed_text(&syntax);
    let mut builder = RegexBuilder::new(regex);
    if origin == Origin::Project {
        ensure!(
            literal.len() >= LEAST_LITERAL_BYTES && !can_leave_word(&syntax),
            "a project's regex must hold a fixed text of {LEAST_LITERAL_BYTES} characters, \
             and match no space or double quote, as in acme_[a-z0-9]+"
        );
        builder.size_limit(MAX_PROJECT_COMPILED_BYTES);
    }
    ensure!(
        builder.build().is_ok(),
        r"the regex is too large; repeat less, or write [a-z0-9_] for \w"
    );
    Ok(Custom {
        regex: regex.to_owned(),
        literal,
        origin,
    })
}

/// Whether a match could hold one of the [`WORD_ENDS`].
fn can_leave_word(syntax: &Hir) -> bool {
    let holds_end = |start: u32, end: u32| {
        WORD_ENDS
            .iter()
            .any(|&byte| (start..=end).contains(&u32::from(byte)))
    };
    match syntax.kind() {
        HirKind::Literal(literal) => literal.0.iter().any(|byte| WORD_ENDS.contains(byte)),
        HirKind::Class(Class::Unicode(class)) => class
            .iter()
            .any(|range| holds_end(range.start().into(), range.end().into())),
        HirKind::Class(Class::Bytes(class)) => class
            .iter()
            .any(|range| holds_end(range.start().into(), range.end().into())),
        other => other.subs().iter().any(can_leave_word),
    }
}
