//! Secrets that are known by a name before them: one that is plainly assigned, or a random one nearby.

use std::ops::Range;

use super::looks::{
    CLIP, could_be_generated, has_digit_and_letter, is_one_of, is_path, is_placeholder, leading,
    looks_random, may_go_on,
};
use super::names::{Name, is_remark, kind_of, kind_of_parameter};

const QUOTES: [char; 2] = ['"', '\''];
/// A value starts within this many bytes of its name, and is judged by as many. That keeps the time linear.
const REACH_BYTES: usize = 128;
/// Words that may stand between a name and its value, beside wrappers and tags.
const FILLERS: &str = "value val data default is was set to as now string str text b u r";
/// A flag may be named in a sentence.
const WORDS_AFTER_FLAG: &str = "and flag on option or to via";

/// What follows a name.
#[derive(PartialEq)]
enum Near {
    Value(Range<usize>),
    /// The line ends first, so the value may be on the next.
    LineEnd,
    OtherWords,
}

pub fn find(line: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (name, end, kind) in names_in(line) {
        if found.last().is_some_and(|last| end <= last.end) {
            continue;
        }
        let reach = &line[..line.floor_char_boundary(end + REACH_BYTES)];
        if let Some(start_of_value) = assigned(reach, name, end, kind) {
            found.push(assigned(line, name, end, kind).unwrap_or(start_of_value));
        } else if let Near::Value(Range { start, .. }) = near(reach, end) {
            found.push(start..start + word_at(line, start).len());
        }
    }
    found
}

/// Whether the line ends in a name that has had no value.
pub fn ends_in_name(line: &str) -> bool {
    let line = &line[line.floor_char_boundary(line.len().saturating_sub(REACH_BYTES))..];
    names_in(line)
        .iter()
        .any(|&(_, end, _)| near(line, end) == Near::LineEnd)
}

/// The value in the line below a name: a random word with nothing after it.
pub fn below_name(line: &str) -> Option<Range<usize>> {
    let Near::Value(value) = near(line, 0) else {
        return None;
    };
    let rest = line[value.end..].split('<').next()?;
    (!rest.contains(char::is_alphanumeric)).then_some(value)
}

/// Each secret's name in the line, with the byte at which it ends.
fn names_in(line: &str) -> Vec<(&str, usize, Name)> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let mut names = Vec::new();
    let mut end = 0;
    while let Some(skipped) = line[end..].find(is_in_name) {
        let word = leading(&line[end + skipped..], is_in_name);
        end += skipped + word.len();
        let is_parameter = line[..end - word.len()].ends_with(['?', '&', '#', ';'])
            && line[end..].starts_with('=');
        let kind = kind_of(word).max(is_parameter.then(|| kind_of_parameter(word)).flatten());
        if let Some(kind) = kind.filter(|_| !line[..end].ends_with("/passwd")) {
            names.push((word, end, kind));
        }
    }
    names
}

/// The first word from this byte on that is no wrapper, size, tag or filler, if it looks random. A key `value` says
/// where to look, whatever other fields come before it.
fn near(line: &str, from: usize) -> Near {
    let mut at = from;
    while let Some(skipped) =
        line[at..].find(|c: char| !c.is_whitespace() && !"\"'`\\=:,;|()[]{}<>-".contains(c))
    {
        at += skipped;
        let word = word_at(line, at);
        let following = &line[at + word.len()..];
        let is_tag = line[..at].ends_with('<') && following.starts_with('>');
        let is_wrapper = following.starts_with(['(', '[']);
        if !is_tag && !is_wrapper && is_random_value(word) {
            return Near::Value(at..at + word.len());
        }
        // As in "password for root: …".
        let owner = following
            .find(':')
            .filter(|&end| word == "for" && following[..end].split(' ').count() <= 3);
        let is_size = line[..at].ends_with(['(', '[']) && word.parse::<u16>().is_ok();
        let is_skipped =
            !word.is_empty() && (is_tag || is_wrapper || is_size || is_one_of(word, FILLERS));
        match is_skipped
            .then_some(0)
            .or(owner)
            .or_else(|| value_key(following))
        {
            Some(further) => at += word.len() + further,
            None => return Near::OtherWords,
        }
    }
    Near::LineEnd
}

/// The end of a key `value` in the same record.
fn value_key(text: &str) -> Option<usize> {
    let record = leading(&text[..text.floor_char_boundary(REACH_BYTES)], |c| {
        !"}>".contains(c)
    });
    let end = record.to_ascii_lowercase().find("value")? + "value".len();
    record[end..]
        .trim_start_matches(['\\', '"', '\''])
        .starts_with([':', '='])
        .then_some(end)
}

fn is_random_value(word: &str) -> bool {
    let extension = word.rsplit_once('.').map_or("", |(_, end)| end);
    let is_file = (1..=4).contains(&extension.len())
        && extension.bytes().all(|byte| byte.is_ascii_lowercase());
    looks_random(word) && !is_path(word) && !is_file && !is_placeholder(word)
}

/// The word that starts at this byte. Within quotes, only they or a space end it.
fn word_at(line: &str, at: usize) -> &str {
    let ends = match line[..at].chars().next_back() {
        Some('"' | '\'') if !line[at..].starts_with(['/', '.']) => "\"'\\…",
        _ => "\"'`\\=:,;|&()[]{}<>…",
    };
    let word = leading(&line[at..], |c| !c.is_whitespace() && !ends.contains(c));
    // Base64 is padded.
    let rest = &line[at + word.len()..];
    let padding = leading(rest, |c| c == '=');
    let is_padded = word.len() >= 8
        && !rest[padding.len()..].starts_with(|c: char| c.is_alphanumeric() || QUOTES.contains(&c));
    &line[at..at + word.len() + if is_padded { padding.len() } else { 0 }]
}

/// The value in `name=…`, `"name": "…"` or `--name …`, where the name ends at this byte, if it is a secret.
fn assigned(line: &str, name: &str, end: usize, kind: Name) -> Option<Range<usize>> {
    let after_name = line[end..]
        .trim_start_matches(['"', '\'', '\\', ']'])
        .trim_start_matches(' ');
    let is_flag =
        name.starts_with("--") && !name.starts_with("--no-") && line[end..].starts_with(' ');
    let after = match after_name
        .strip_prefix("=>")
        .or(after_name.strip_prefix([':', '=']))
    {
        Some(after) if after.starts_with([':', '=']) => return None,
        Some(after) => after,
        None if is_flag => after_name,
        None => return None,
    };
    let (value, following, is_quoted) = value_of(after.trim_start());
    let is_tight = after_name.starts_with('=') && !after.starts_with(' ');
    // The name is plainly a key, and no word of a sentence.
    let is_in_pair = is_tight
        || is_flag
        || name.contains(['_', '-'])
        || line[end..].starts_with(['"', '\'', '\\']);
    let is_number = value.parse::<f64>().is_ok();
    let is_generated = !value.contains(' ')
        && (following.starts_with(CLIP) || could_be_generated(value, following));
    let is_secret = match kind {
        _ if is_flag && (value.starts_with('-') || is_one_of(value, WORDS_AFTER_FLAG)) => false,
        _ if is_placeholder(value) || is_remark(value) => false,
        _ if !is_quoted && is_code(name, value, following, is_tight) => false,
        Name::Mention => false,
        Name::Vague => is_generated && !is_path(value),
        Name::Doubtful => {
            let is_word = value.len() >= if is_number { 16 } else { 6 } && !value.contains(' ');
            let is_token = value
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._~+/=".contains(c));
            (is_in_pair && (is_word || following.starts_with(CLIP))) || (is_token && is_generated)
        }
        // It may be a message, such as "must not be blank", or lie between two strings of source code.
        Name::Sure if is_quoted => {
            !value.split(' ').take(2).any(is_remark) && !value.starts_with(' ')
        }
        // As in "tries to enter a password: 3".
        Name::Sure if is_number && value.len() <= 3 => is_tight,
        // In prose, more words follow a plain one.
        Name::Sure => {
            is_in_pair
                || may_go_on(following)
                || following.starts_with(['\n', '"'])
                || has_digit_and_letter(value)
        }
    };
    let value_end = line.len() - following.len();
    is_secret.then_some(value_end - value.len()..value_end)
}

/// The value at the start of the text, what follows it, and whether it is in quotes. Those may stand in a
/// wrapper, such as `b'…'` or `Some("…")`, and are escaped where one JSON text holds another.
fn value_of(text: &str) -> (&str, &str, bool) {
    let wrapper = ["b", "u", "Some(", "["]
        .iter()
        .find_map(|wrapper| text.strip_prefix(wrapper));
    let escaped = wrapper.unwrap_or(text);
    let unescaped = escaped.trim_start_matches('\\');
    let Some(quote) = unescaped.chars().next().filter(|c| QUOTES.contains(c)) else {
        let value = leading(text, |c| !c.is_whitespace() && !"\"'\\&,;)}…".contains(c));
        return (value, &text[value.len()..], false);
    };
    let (backslashes, rest) = (escaped.len() - unescaped.len(), &unescaped[1..]);
    // The closing quote has as many backslashes as the opening one. At this depth, each backslash of the
    // value itself is written as twice as many and two more.
    let closes = |&(at, _): &(usize, &str)| {
        (at - rest[..at].trim_end_matches('\\').len()) % (2 * backslashes + 2) == backslashes
    };
    let end = match rest.match_indices(quote).find(closes) {
        Some((at, _)) => at - backslashes,
        None => rest.strip_suffix(CLIP).unwrap_or(rest).len(),
    };
    (&rest[..end], &rest[end..], true)
}

/// Whether an unquoted value is source code: a call, an argument, a setting that is looked up, or an exception.
fn is_code(key: &str, value: &str, following: &str, is_tight: bool) -> bool {
    let name = leading(value, |c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
    let after_name = &value[name.len()..];
    let has_digit = name.contains(|c: char| c.is_ascii_digit());
    if !after_name.is_empty() {
        return after_name.starts_with(['(', '[']) && !has_digit;
    }
    let is_argument = following.starts_with([',', ')']) && name.contains(['.', '_']) && !has_digit;
    let is_looked_up = name.rsplit_once('.').is_some_and(|(_, last)| {
        last == key || (kind_of(last).is_some() && last.contains(|c: char| !c.is_lowercase()))
    });
    is_argument
        || (is_looked_up && !is_tight)
        || name.ends_with("Error")
        || name.ends_with("Exception")
}
