//! The exact values of this process's own variables whose names are a secret's. They are never stored.

use std::ops::Range;
use std::sync::LazyLock;

use super::looks::{CLIP, is_path, is_placeholder};
use super::names::kind_of;

/// A shorter value is too often an ordinary word.
const LEAST_BYTES: usize = 12;
/// So much of a value's start is known where its line pauses or was cut.
const LEAST_START_BYTES: usize = 8;

static VALUES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut values = Vec::new();
    for (name, value) in std::env::vars_os() {
        values.extend(secrets_in(
            &name.to_string_lossy(),
            &value.to_string_lossy(),
        ));
    }
    values
});

/// Output is redacted line by line, so each line of a value counts as one.
pub(super) fn secrets_in(name: &str, value: &str) -> Vec<String> {
    // A session's id, such as the client's own, stands in paths.
    if kind_of(name).is_none() || name.contains("SESSION_ID") {
        return Vec::new();
    }
    let is_secret = |line: &&str| {
        line.len() >= LEAST_BYTES
            && !is_path(line)
            && !is_placeholder(line)
            && !line.starts_with("-----")
    };
    Vec::from_iter(
        value
            .lines()
            .map(str::trim)
            .filter(is_secret)
            .map(str::to_owned),
    )
}

pub fn find(line: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let text = line.strip_suffix(CLIP).unwrap_or(line);
    for value in VALUES.iter() {
        let start = &value[..value.floor_char_boundary(LEAST_START_BYTES)];
        for (at, _) in text.match_indices(start) {
            if text[at..].starts_with(value) || value.starts_with(&text[at..]) {
                found.push(at..text.len().min(at + value.len()));
            }
        }
    }
    found
}
