//! The shape of a tool's report: which lines belong to an error, which errors are alike, and which lines say nothing.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::quote::is_marker;

/// With this many errors of one kind, the first stand for the others.
const MANY_LIKE_ERRORS: usize = 8;
const SHOWN_LIKE_ERRORS: usize = 6;

fn regex(source: &str) -> Regex {
    let regex = RegexBuilder::new(source).unicode(false).build();
    regex.expect("the regex is valid")
}

/// A test that passed, or its announcement in TAP; a frame of Node's own; or a shell's trace with its place.
static PADDING: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x) ^\s*(?:✓|✔|√|ok\ \d|---\ PASS|PASS\s|\#\ Subtest:|\(pass\)) | ^ok\s+\S+\s+[\d(] | ^\++\(\S+:\d+\):
        | (?:\.\.\.\ ok|\ PASSED)\s*(?:\[\ *\d+%\])?$ | ^\s+[\w.<>\ \[\]]*\(?node:[\w/]+:\d+:\d+\)?(?:\ \{)?$",
    )
});
/// A line of quoted source, or the place that it is from.
static SOURCE: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*(?:>? ?\d* *\||-->|= )"));
/// What differs between errors of one kind: quoted names, numbers and paths.
static PARTICULARS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"'[^']*'|"[^"]*"|`[^`]*`|‘.*?’|\S*[/\\]\S*|\S+\.\w+[:(]\d\S*|\b\d+\b|\s+"#)
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    /// It is never shown.
    Padding,
    /// It is of an error that earlier ones stand for.
    LikeEarlier,
}

pub struct Blocks {
    pub roles: Vec<Role>,
    /// The lines of each error, for each kind that has many.
    pub like_errors: Vec<Vec<Range<usize>>>,
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The line and those that explain it: what is indented below it, the source that it quotes, and the line that
/// its colon announces. It ends before any line that `starts_another`.
pub fn block_at(
    lines: &[&str],
    first: usize,
    starts_another: impl Fn(usize) -> bool,
) -> Range<usize> {
    let belongs = |&next: &usize| {
        let is_below = indent(lines[next]) > indent(lines[first]) && !starts_another(next);
        is_below
            || SOURCE.is_match(lines[next].as_bytes())
            || (next == first + 1 && lines[first].ends_with(':'))
    };
    first..first + 1 + (first + 1..lines.len()).take_while(belongs).count()
}

/// Whether the line names a failed test between two rules.
pub fn is_title(line: &str) -> bool {
    line.starts_with("---- ") || line.starts_with("___")
}

/// Equal for errors that differ only in their particulars.
pub fn kind_of(line: &str) -> Vec<u8> {
    PARTICULARS.replace_all(line.as_bytes(), b"").into_owned()
}

/// A heading's rule of `_` or `=` may take most of a line.
pub fn without_long_rules(line: &str) -> String {
    static RULE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(_{5})_{4,}|(={5})={4,}|((?:_ ){3})(?:_ )+|((?:⎯){5})(?:⎯)+"));
    String::from_utf8_lossy(&RULE.replace_all(line.as_bytes(), b"$1$2$3$4")).into_owned()
}

/// The nearest line above that is indented less, such as the file of a linter's finding.
pub fn heading_of(lines: &[&str], index: usize) -> Option<usize> {
    let mut above = (index.saturating_sub(40)..index).rev();
    above.find(|&above| indent(lines[above]) < indent(lines[index]) && !is_marker(lines[above]))
}

/// `is_finding` says whether a line is an error or a warning.
pub fn read(lines: &[&str], is_finding: impl Fn(usize) -> bool) -> Blocks {
    let mut roles = vec![Role::Ordinary; lines.len()];
    let mut kinds: HashMap<Vec<u8>, Vec<Range<usize>>> = HashMap::new();
    let mut index = 0;
    while index < lines.len() {
        let line = lines[index];
        let mut end = index + 1;
        if PADDING.is_match(line.as_bytes()) {
            // TAP has a passing test's details below it, and Go its announcement above.
            if line.trim_start().starts_with("ok ") {
                end = block_at(lines, index, |_| false).end;
            }
            let is_announced = index > 0 && lines[index - 1].starts_with("=== RUN");
            roles[index - usize::from(is_announced)..end].fill(Role::Padding);
        } else if is_finding(index) && !SOURCE.is_match(line.as_bytes()) {
            // A list of findings may stand below one that sums them up.
            let block = block_at(lines, index, &is_finding);
            let mut kind = kind_of(line);
            if line.ends_with(':') {
                kind.extend(kind_of(lines[block.end - 1]));
            }
            kinds.entry(kind).or_default().push(block);
        }
        index = end;
    }

    let mut like_errors = Vec::new();
    for blocks in kinds.into_values() {
        // One error that is only repeated has nothing to count.
        let different =
            HashSet::<&[&str]>::from_iter(blocks.iter().map(|block| &lines[block.clone()]));
        if different.len() >= MANY_LIKE_ERRORS {
            for block in &blocks[SHOWN_LIKE_ERRORS..] {
                let has_title = is_title(lines[block.start - 1]);
                roles[block.start - usize::from(has_title)..block.end].fill(Role::LikeEarlier);
            }
            like_errors.push(blocks);
        }
    }
    // A heading with nothing left below it goes too.
    for index in (0..lines.len().saturating_sub(1)).filter(|&index| !is_finding(index)) {
        if roles[index + 1] == Role::LikeEarlier && indent(lines[index]) == 0 {
            let below = &roles[index + 1..block_at(lines, index, |_| false).end];
            if !below.is_empty() && !below.contains(&Role::Ordinary) {
                roles[index] = Role::LikeEarlier;
            }
        }
    }
    Blocks { roles, like_errors }
}
