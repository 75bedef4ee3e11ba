//! Tells which tool wrote a line, in a shell that concurrently, turbo, pnpm, honcho or Compose shares out.

use serde::{Deserialize, Serialize};

/// What one tool puts in brackets before its own lines.
#[rustfmt::skip]
const TAGS: [&str; 14] = [
    "info", "warn", "warning", "error", "debug", "trace", "notice", "fatal", "ok", "pass", "fail", "started",
    "success", "failed",
];
/// Once a tool has spoken with no prefix, it takes this many prefixed lines in a row to show a shared shell.
const CONVINCING_LINES: u8 = 8;

/// A single tool prints things that look like a prefix, too. Only a shell that is shared puts one on every
/// line, so it takes two different ones with no bare line between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sharing {
    pub is_shared: bool,
    /// The first prefix since the last bare line.
    first: Option<String>,
    lines_to_convince: u8,
}

impl Sharing {
    /// Whether every line so far has had one prefix, which may be the first of several.
    pub fn may_be_shared(&self) -> bool {
        self.first.is_some() && self.lines_to_convince == 0
    }

    pub fn name_mut(&mut self) -> Option<&mut String> {
        self.first.as_mut()
    }

    /// Notes a line of a shell not yet known to be shared. If it now is, returns the name of the tool
    /// that has been heard so far.
    pub fn note(&mut self, prefix: Option<(&str, &str)>, has_spoken: bool) -> Option<String> {
        // A table's rows begin as Compose's lines do.
        let Some((name, _)) = prefix.filter(|(_, rest)| !rest.contains(" |")) else {
            self.first = None;
            self.lines_to_convince = if has_spoken { CONVINCING_LINES } else { 0 };
            return None;
        };
        self.lines_to_convince = self.lines_to_convince.saturating_sub(1);
        let first = self.first.get_or_insert_with(|| name.to_owned());
        self.is_shared = first != name && self.lines_to_convince == 0;
        self.first.take_if(|_| self.is_shared)
    }
}

/// The name in a line's prefix, and the rest of the line.
pub fn split(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = in_brackets(line)
        .or_else(|| before_bar(line))
        .or_else(|| before_colon(line))?;
    let is_name =
        (1..=60).contains(&name.len()) && !TAGS.iter().any(|tag| name.eq_ignore_ascii_case(tag));
    is_name.then(|| (name, rest.strip_prefix(' ').unwrap_or(rest)))
}

/// `[api] …` or `[0] …`, but not a time or a step such as `[1/3]`.
fn in_brackets(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.strip_prefix('[')?.split_once(']')?;
    let name = name.trim();
    let is_index = name.len() <= 2 && name.parse::<u8>().is_ok();
    let is_word = name.starts_with(|c: char| c.is_alphabetic() || c == '@') && !name.contains(' ');
    (is_index || is_word).then_some((name, rest))
}

/// `api-1  | …`, perhaps after a time.
fn before_bar(line: &str) -> Option<(&str, &str)> {
    let (head, rest) = line.split_once('|')?;
    let head = head.strip_suffix(' ')?;
    let name = match head.split_once(' ') {
        Some((time, name))
            if time.contains(':') && time.starts_with(|c: char| c.is_ascii_digit()) =>
        {
            name
        }
        _ => head,
    };
    let name = name.trim_end();
    (name.starts_with(char::is_alphabetic) && !name.contains(' ')).then_some((name, rest))
}

/// `web:dev: …` from turbo, `packages/web dev: …` from pnpm, or `@shop/web: …` from Lerna.
fn before_colon(line: &str) -> Option<(&str, &str)> {
    // Most lines begin otherwise, and the search below is slow.
    line.strip_prefix(|c: char| c.is_ascii_lowercase() || c == '@')?;
    let (name, rest) = line
        .split_once(": ")
        .or_else(|| Some((line.strip_suffix(':')?, "")))?;
    let is_plain = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_lowercase() || c == '@')
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "@/-_:".contains(c))
    };
    let is_prefix = match (name.split_once(' '), name.split_once(':')) {
        (Some((folder, script)), _) => {
            let is_usual = ["dev", "watch", "start"]
                .iter()
                .any(|usual| script.starts_with(usual));
            is_plain(folder) && is_plain(script) && (folder.contains('/') || is_usual)
        }
        (None, Some((package, task))) => is_plain(package) && is_plain(task),
        (None, None) => name.starts_with('@') && is_plain(name),
    };
    is_prefix.then_some((name, rest))
}
