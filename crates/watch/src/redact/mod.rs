//! Replaces the secrets in lines with `[redacted]`, before they are shown or stored.
//!
//! [`Redaction::apply`] is the one way through. It hides whatever any of these finds:
//! 1. `forms` and `keys`: a well-known form or position.
//! 2. `named`: a value near a secret's name.
//! 3. `variables`: the exact value of one of this process's secret variables.
//! 4. `custom`: the config's regexes.
//!
//! Every delivery passes through here in a short-lived process, so a regex is compiled only for text that it
//! could match.

mod custom;
mod escapes;
mod forms;
mod keys;
mod looks;
mod named;
mod names;
#[cfg(test)]
mod tests;
mod variables;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};
use tripline_protocol::config::{Config, FILE_NAME, RedactConfig, first_problems};

use self::custom::Custom;
use self::escapes::Unescaped;
use self::looks::{CLIP, MARK, has_digit_and_letter, leading};

/// Stands for a line that could not be searched for secrets.
const WITHHELD: &str = "[withheld: tripline could not check this line for secrets]";
/// The regexes that are kept in force while a config stays broken: as many as two good files can hold.
const MAX_KEPT_REGEXES: usize = 72;
/// What a secret is known by lies within this many bytes before it.
const NAME_BYTES: usize = 80;
/// A private key on one line is about this long.
const LONGEST_SECRET_BYTES: usize = 4096;

/// What counts as a secret. The default is the built-in forms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Redaction {
    off: bool,
    custom: Vec<Custom>,
}

impl Redaction {
    pub(crate) const OFF: Self = Self {
        off: true,
        custom: Vec::new(),
    };

    /// Leaves out the regexes that [`config_problems`] reports.
    pub fn from_config(config: &RedactConfig) -> Self {
        Self {
            off: config.off,
            custom: custom::check(config).accepted,
        }
    }

    /// Takes the config as it is now, and says whether that changed anything. While the config has a
    /// problem the earlier regexes stay too, because any mistake may have cost one: even a misspelt key.
    pub(crate) fn update(&mut self, config: &Config) -> bool {
        let checked = custom::check(&config.redact);
        let mut custom = checked.accepted;
        if !checked.problems.is_empty() || !config.problems.is_empty() {
            for earlier in self.custom.iter().take(MAX_KEPT_REGEXES) {
                if !custom.contains(earlier) {
                    custom.push(earlier.clone());
                }
            }
        }
        let off = config.redact.off;
        let before = std::mem::replace(self, Self { off, custom });
        before != *self
    }

    /// Redacts adjacent lines, given in order so that a secret which spans them is seen. If that fails in any
    /// way, the lines are withheld.
    ///
    /// `keep` gives the byte ranges of a line that stay as they are. It is called only for a line that
    /// holds a secret.
    pub fn apply(&self, lines: &mut [&mut String], keep: &dyn Fn(&str) -> Vec<Range<usize>>) {
        if !self.off && catch_unwind(AssertUnwindSafe(|| self.hide_secrets(lines, keep))).is_err() {
            for line in lines {
                WITHHELD.clone_into(line);
            }
        }
    }

    /// As [`Self::apply`], for lines of which nothing is kept.
    pub(crate) fn apply_to_all(&self, lines: &mut [String]) {
        self.apply(&mut Vec::from_iter(lines), &|_| Vec::new());
    }

    /// One text, redacted.
    pub fn hide(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.apply(&mut [&mut text], &|_| Vec::new());
        text
    }

    /// Invariant: a further regex never reveals more. Each search sees the line whole. And since stored lines
    /// come here again with those that follow them, a mark counts as the name that it may have replaced.
    fn hide_secrets(&self, lines: &mut [&mut String], keep: &dyn Fn(&str) -> Vec<Range<usize>>) {
        let key_bodies = keys::find(&Vec::from_iter(lines.iter().map(|line| line.as_str())));
        let finders = Vec::from_iter(self.custom.iter().map(Custom::finder));
        let mut is_below_name = false;
        for (line, key_body) in lines.iter_mut().zip(key_bodies) {
            let mut found = find_through_escapes(line, |text| {
                let mut found = built_in(text);
                found.extend(finders.iter().flat_map(|finder| finder(text)));
                found
            });
            found.extend(key_body);
            found.extend(is_below_name.then(|| named::below_name(line)).flatten());
            is_below_name = !found.is_empty() || line.contains(MARK) || named::ends_in_name(line);
            if !found.is_empty() {
                **line = hide(line, &found, &keep(line));
            }
        }
    }
}

/// Where to cut off a line's start so as to show the bytes of `wanted`. A secret of the built-in forms
/// that would lose its name or its prefix is cut off too, unless it reaches past them.
pub(crate) fn safe_cut(line: &str, wanted: Range<usize>) -> usize {
    let start = line.floor_char_boundary(wanted.start.saturating_sub(LONGEST_SECRET_BYTES));
    let stretch = &line[start..line.floor_char_boundary(wanted.end)];
    let mut secrets = find_through_escapes(stretch, built_in);
    secrets.sort_by_key(|secret| secret.start);
    let mut cut = wanted.start;
    for secret in secrets {
        if start + secret.start < cut + NAME_BYTES && secret.end < stretch.len() {
            cut = cut.max(start + secret.end);
        }
    }
    cut
}

/// What `find` sees in the line as it is written, and with its escapes decoded. Each reading can end a
/// secret too early: a password may hold `%20`, and a token `\/`.
fn find_through_escapes(line: &str, find: impl Fn(&str) -> Vec<Range<usize>>) -> Vec<Range<usize>> {
    let mut found = find(line);
    if let Some(unescaped) = Unescaped::of(line) {
        let secrets = find(&unescaped.text);
        let secrets = secrets.iter().filter(|secret| !secret.is_empty());
        found.extend(secrets.map(|secret| unescaped.source_of(secret)));
    }
    found
}

fn built_in(line: &str) -> Vec<Range<usize>> {
    let mut found = forms::find(line);
    found.extend(named::find(line));
    found.extend(variables::find(line));
    found.extend(clipped_start(line));
    found
}

/// What is wrong in the config's `redact` lists.
pub fn config_problems(config: &RedactConfig) -> Vec<String> {
    first_problems(FILE_NAME, custom::check(config).problems)
}

/// What may be the end of a secret, in a line whose start was cut off with the name or the prefix.
fn clipped_start(line: &str) -> Option<Range<usize>> {
    let rest = line.strip_prefix(CLIP)?;
    let word = leading(rest, |c| c.is_ascii_alphanumeric() || "-_+=.".contains(c));
    let ends_password = rest[word.len()..].starts_with('@');
    let is_random = has_digit_and_letter(word);
    let start = CLIP.len_utf8();
    (ends_password || is_random).then_some(start..start + word.len())
}

/// The line with one mark for each stretch that is secret and not kept. Ranges may overlap.
fn hide(line: &str, secrets: &[Range<usize>], kept: &[Range<usize>]) -> String {
    let mut hidden = vec![false; line.len()];
    for secret in secrets {
        hidden[secret.clone()].fill(true);
    }
    for range in kept {
        if let Some(bytes) = hidden.get_mut(range.clone()) {
            bytes.fill(false);
        }
    }
    for (at, _) in line.match_indices(MARK) {
        hidden[at..at + MARK.len()].fill(false);
    }
    let mut result = String::with_capacity(line.len());
    for (at, character) in line.char_indices() {
        if !hidden[at] {
            result.push(character);
        } else if at == 0 || !hidden[at - 1] {
            result.push_str(MARK);
        }
    }
    result
}
