//! Says whether two lines are alike.
//!
//! A line is made of words, and of values, which are the parts that hold a digit. Times, durations and long
//! ids differ so surely that they are never compared.
//!
//! | Beside `12:00:01 api is UP, 0 errors` | |
//! |---|---|
//! | `12:00:09 api is UP, 0 errors` | has the same [`Shape::fingerprint`] |
//! | `12:00:09 api is UP, 3 errors` | has the same [`Shape::kind`], and other [`Shape::values`] |
//! | `12:00:09 api is DOWN, 3 errors` | [`Shape::differs_in_one_word`] |

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

/// Parts past this many are not compared.
const MAX_PARTS: usize = 96;
const TIME_UNITS: [&str; 7] = ["ns", "us", "µs", "ms", "s", "sec", "seconds"];
/// Stands among the words for any part that is not one.
const NO_WORD: u32 = 0;

/// A line, ready to be compared. It holds only hashes, so it can be stored without the line's secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// One for each part.
    words: Vec<u32>,
    values: Vec<u32>,
}

impl Shape {
    pub fn of(line: &str) -> Self {
        let mut parts = line
            .split(is_separator)
            .map(|part| part.trim_matches([':', '.']))
            .filter(|part| !part.is_empty())
            .take(MAX_PARTS)
            .peekable();
        let mut shape = Self {
            words: Vec::with_capacity(MAX_PARTS),
            values: Vec::with_capacity(MAX_PARTS),
        };
        while let Some(part) = parts.next() {
            let next = parts.peek().copied().unwrap_or_default();
            if is_duration(part, next) || is_time(part) || is_id(part) {
                shape.words.push(NO_WORD);
            } else if part.bytes().any(|byte| byte.is_ascii_digit()) {
                shape.words.push(NO_WORD);
                shape.values.push(hash(part) as u32);
            } else {
                shape.words.push(hash(part) as u32);
            }
        }
        shape
    }

    /// Takes in a further line that belongs to this one, such as the exception of a traceback.
    pub fn extend(&mut self, line: &str) {
        let more = Self::of(line);
        self.words.extend(more.words);
        self.values.extend(more.values);
    }

    /// Equal for lines that are the same but for times, durations and long ids.
    pub fn fingerprint(&self) -> u64 {
        hash(self)
    }

    /// Equal for lines that differ at most in their values.
    pub fn kind(&self) -> u64 {
        hash((&self.words, self.values.len()))
    }

    /// As [`Self::kind`], but a zero differs from any other value, as in `exit code 0`.
    pub fn form(&self) -> u64 {
        let zero = hash("0") as u32;
        hash((
            &self.words,
            Vec::from_iter(self.values.iter().map(|&value| value == zero)),
        ))
    }

    /// A hash of each value, in their order. Lines of one kind have as many.
    pub fn values(&self) -> &[u32] {
        &self.values
    }

    /// Whether the two may be one report in two states.
    pub fn differs_in_one_word(&self, other: &Self) -> bool {
        let pairs = self.words.iter().zip(&other.words);
        self.words.len() == other.words.len() && pairs.filter(|(a, b)| a != b).count() == 1
    }
}

/// The same in every process of one build. After an upgrade, a known line may seem new once.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[rustfmt::skip]
fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, '"' | '\'' | ',' | ';' | '=' | '(' | ')' | '[' | ']' | '{' | '}' | '|')
}

fn count(part: &str, sign: u8) -> usize {
    part.bytes().filter(|&byte| byte == sign).count()
}

/// `9ms`, or the `12` of `12 ms`.
fn is_duration(part: &str, next: &str) -> bool {
    let after_number = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let unit = if after_number.is_empty() {
        next
    } else {
        after_number
    };
    after_number.len() < part.len() && TIME_UNITS.contains(&unit)
}

/// A time of day or a date, such as `12:30:01`, `2026-12-25T12:30:01Z` or `25/Dec/2026:12:30:01`.
fn is_time(part: &str) -> bool {
    let bytes = part.as_bytes();
    if !bytes[0].is_ascii_digit() || count(part, b'.') > 1 {
        return false;
    }
    let has_clock = bytes
        .windows(4)
        .any(|four| matches!(four, [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']));
    let is_date = part.len() == 10 && (count(part, b'-') == 2 || count(part, b'/') == 2);
    has_clock || is_date
}

/// A hash, a UUID or a time in seconds since 1970.
fn is_id(part: &str) -> bool {
    let is_hex = |byte: u8| byte.is_ascii_hexdigit() || byte == b'-' || byte == b'.';
    let is_address = || count(part, b'.') > 1;
    part.len() >= 8 && part.bytes().all(is_hex) && !is_address()
}

#[cfg(test)]
mod tests {
    use super::Shape;

    #[test]
    fn times_durations_and_long_ids_never_tell_lines_apart() {
        for (one, other) in [
            ("[9:59:59] job done in 9ms", "[10:00:00] job  done in 1.5s"),
            ("2026-12-25 took 12 ms", "2027-01-01 took 7 ms"),
            (
                r#"{"t":1798230940.26,"id":"9f3a1c77"}"#,
                r#"{"t":1798239999.1,"id":"00aa12bc"}"#,
            ),
            ("[25/Dec/2026:12:00:00] a", "[26/Dec/2026:00:00:01] a"),
        ] {
            assert_eq!(
                Shape::of(one).fingerprint(),
                Shape::of(other).fingerprint(),
                "{one}"
            );
        }
    }

    #[test]
    fn counts_statuses_places_and_addresses_do() {
        for (one, other) in [
            ("Found 0 errors", "Found 3 errors"),
            ("status=200", "status=503"),
            ("a.ts:12:34 error", "b.ts:12:34 error"),
            ("to 192.0.2.1:5432", "to 192.0.2.2:5432"),
        ] {
            assert_ne!(
                Shape::of(one).fingerprint(),
                Shape::of(other).fingerprint(),
                "{one}"
            );
        }
    }

    #[test]
    fn values_make_no_other_kind_and_words_do() {
        let up = Shape::of("api is UP, 0 errors");
        let down = Shape::of("api is DOWN, 3 errors");
        assert_eq!(up.kind(), Shape::of("api is UP, 3 errors").kind());
        assert_ne!(up.kind(), down.kind());
        assert!(up.differs_in_one_word(&down));
        assert!(!up.differs_in_one_word(&Shape::of("db is DOWN, 0 errors")));
    }
}
