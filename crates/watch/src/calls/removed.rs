//! The lines that a `grep -v` removes. The agent has said that it does not want them.

use regex::{Regex, RegexBuilder};

use super::plain::Stage;

const MAX_REGEX_BYTES: usize = 1 << 20;

/// A regex for each `grep -v` among the stages. `None` if one of them cannot be read.
pub fn by_stages(stages: &[Stage]) -> Option<Vec<Regex>> {
    let inverts =
        |stage: &&Stage| stage.program().ends_with("grep") && stage.has_option("v", &["invert"]);
    stages.iter().filter(inverts).map(regex_of).collect()
}

fn regex_of(grep: &Stage) -> Option<Regex> {
    if grep.has_option("fABC", &["file", "regexp", "after", "before", "context"]) {
        return None;
    }
    let is_fixed = grep.has_option("F", &["fixed"]) || grep.program() == "fgrep";
    let is_extended = grep.has_option("EP", &["extended", "perl"]) || grep.program() == "egrep";
    // With no file to read, each word that is no option is a pattern.
    let mut patterns = Vec::new();
    for pair in grep.words.windows(2) {
        let (before, word) = (&pair[0], &pair[1]);
        if !word.starts_with('-') || before == "-e" || before == "--" {
            patterns.push(match (is_fixed, is_extended) {
                (true, _) => regex::escape(word),
                (false, true) => word.clone(),
                (false, false) => extended(word),
            });
        }
    }
    let (start, end) = match () {
        () if grep.has_option("x", &["line-regexp"]) => ("^", "$"),
        () if grep.has_option("w", &["word"]) => (r"\b", r"\b"),
        () => ("", ""),
    };
    RegexBuilder::new(&format!("{start}(?:{}){end}", patterns.join("|")))
        .case_insensitive(grep.has_option("i", &["ignore-case"]))
        .size_limit(MAX_REGEX_BYTES)
        .build()
        .ok()
        .filter(|_| !patterns.is_empty())
}

/// In a basic regex, some operators have a backslash, and stand for themselves without it.
fn extended(basic: &str) -> String {
    let mut extended = String::new();
    let mut is_escaped = false;
    for c in basic.chars() {
        match ("|(){}+?".contains(c), is_escaped) {
            (true, true) => drop(extended.pop()),
            (true, false) => extended.push('\\'),
            (false, _) => {}
        }
        extended.push(c);
        is_escaped = c == '\\' && !is_escaped;
    }
    extended
}
