//! How a word looks: random, a placeholder, or perhaps incomplete.

pub const MARK: &str = "[redacted]";
/// Stands where a long line was cut.
pub const CLIP: char = '…';

/// The start of the text, as far as its characters are `allowed`.
pub fn leading(text: &str, allowed: impl Fn(char) -> bool) -> &str {
    let end = text.find(|c| !allowed(c)).unwrap_or(text.len());
    &text[..end]
}

/// Whether the word before `following` may be incomplete. Nothing tells a finished line from one whose
/// writer has paused, so the last word of any line may be.
pub fn may_go_on(following: &str) -> bool {
    following.is_empty() || following.starts_with(CLIP)
}

/// Whether a word that stands in a secret's own place could be a generated one, or the start of one.
pub fn could_be_generated(word: &str, following: &str) -> bool {
    let least = if may_go_on(following) { 6 } else { 16 };
    // A name in camel case has a capital only for each of its words.
    let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
    let has_many_capitals = is_mixed_case(word) && 3 * capitals > word.len();
    looks_random(word) || (word.len() >= least && (has_digit_and_letter(word) || has_many_capitals))
}

/// Whether the word changes between digits, small letters and capitals far more often than a name does.
/// `Kq4vT9mB` changes six times, and `OAuth2Client` twice.
pub fn looks_random(word: &str) -> bool {
    let is_change = |pair: &&[u8]| match pair {
        [b'a'..=b'z', b'A'..=b'Z'] => true,
        [b'0'..=b'9', other] | [other, b'0'..=b'9'] => other.is_ascii_alphabetic(),
        _ => false,
    };
    let changes = word.as_bytes().windows(2).filter(is_change).count();
    let length = word.bytes().filter(u8::is_ascii_alphanumeric).count();
    let longest_stretch = if has_digit_and_letter(word) { 5 } else { 3 };
    // A long token is not written in words, however its characters happen to fall.
    let is_dense = changes * longest_stretch > length
        || (changes >= 5 && has_digit_and_letter(word) && !has_word(word));
    length >= 8 && changes >= 3 && is_dense
}

/// Whether a part between punctuation has only small letters, and enough of them to be a word.
fn has_word(text: &str) -> bool {
    let mut parts = text.split(|c: char| !c.is_ascii_alphanumeric());
    parts.any(|part| part.len() >= 4 && part.bytes().all(|byte| byte.is_ascii_lowercase()))
}

pub fn has_digit_and_letter(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit()) && text.contains(char::is_alphabetic)
}

/// A hash in hexadecimal has letters of one case only.
pub fn is_mixed_case(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_uppercase())
        && word.contains(|c: char| c.is_ascii_lowercase())
}

/// Whether the value only stands for a secret: `***`, `${PASSWORD}`, `<token>`, `%s` or our own mark.
pub fn is_placeholder(value: &str) -> bool {
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|name| name.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
    is_variable
        || ["%s", "%d"].contains(&value)
        || value.chars().all(|c| "*xX.•…".contains(c))
        || ["${", "$(", "{", "<", "[", "%("]
            .iter()
            .any(|start| value.starts_with(start))
}

/// Base64 may begin with a slash too, but it has no dot, and seldom a word next.
pub fn is_path(value: &str) -> bool {
    let first_part = value.split('/').nth(1).unwrap_or_default();
    value.starts_with(['/', '.', '~'])
        && (value.contains('.') || !first_part.contains(|c: char| !c.is_ascii_lowercase()))
}

/// Whether the word is among those of a list that spaces part, in any letter case.
pub fn is_one_of(word: &str, list: &str) -> bool {
    list.split_whitespace()
        .any(|known| known.eq_ignore_ascii_case(word))
}
