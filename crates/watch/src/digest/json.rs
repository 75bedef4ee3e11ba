//! Turns lines of JSON into the plain text that they stand for.
//!
//! A *wrapper* holds a piece of another program's output, line end and all, as with `go test -json`, Docker's log
//! files and Cargo's messages. A *record* is a logger's entry, with a level or a message.

use serde_json::Value;

use super::lines::{Line, shown_lines};
use crate::line::clean::clean;

const LEVEL_KEYS: [&str; 4] = ["level", "severity", "levelname", "log.level"];
const MESSAGE_KEYS: [&str; 4] = ["msg", "message", "event", "MESSAGE"];
const TIME_KEYS: [&str; 5] = ["time", "ts", "timestamp", "@timestamp", "asctime"];

enum Json {
    Wrapper(String),
    Record(String),
    /// Among wrappers it is their bookkeeping, such as the start of a test.
    Other,
}

/// The lines, renumbered, with the text of each wrapper and record in its place.
pub fn unwrap(lines: Vec<Line>) -> Vec<Line> {
    let forms = Vec::from_iter(lines.iter().map(|(_, text)| read(text)));
    let has_wrappers = forms
        .iter()
        .any(|form| matches!(form, Some(Json::Wrapper(_))));
    let mut plain = Vec::new();
    let (mut expected, mut next) = (0, 0);
    for ((number, line), form) in lines.into_iter().zip(forms) {
        next += number - expected;
        expected = number + 1;
        let texts = match form {
            Some(Json::Wrapper(text) | Json::Record(text)) => {
                shown_lines(&clean(text.as_bytes(), &mut Vec::new()))
            }
            Some(Json::Other) if has_wrappers => Vec::new(),
            Some(Json::Other) | None => vec![line],
        };
        for text in texts {
            plain.push((next, text));
            next += 1;
        }
    }
    plain
}

/// The text that one line stands for, if it is a wrapper or a record.
pub fn text_of(line: &str) -> Option<String> {
    match read(line)? {
        Json::Wrapper(text) | Json::Record(text) => Some(text),
        Json::Other => None,
    }
}

fn read(line: &str) -> Option<Json> {
    let object: Value = line
        .starts_with('{')
        .then(|| serde_json::from_str(line).ok())??;
    let mut fields = Vec::new();
    collect("", &object, &mut fields);
    let first_of = |keys: &[&str]| {
        keys.iter()
            .find_map(|key| object.get(key).filter(|value| !value.is_object()))
    };
    let (level, message) = (first_of(&LEVEL_KEYS), first_of(&MESSAGE_KEYS));

    let texts = fields.iter().filter_map(|(_, value)| value.as_str());
    let wrapped = texts
        .filter(|text| text.ends_with('\n'))
        .max_by_key(|text| text.len());
    match (level, message, wrapped) {
        (None, _, Some(text)) => return Some(Json::Wrapper(text.to_owned())),
        (None, None, None) => return Some(Json::Other),
        _ => {}
    }

    let mut head = level.map_or(String::new(), |level| format!("{}: ", level_name(level)));
    head += message
        .and_then(Value::as_str)
        .unwrap_or_default()
        .trim_end();
    let mut traces = String::new();
    for (key, value) in fields {
        match value.as_str() {
            _ if Some(value) == level || Some(value) == message || TIME_KEYS.contains(&key) => {}
            Some(text) if text.contains('\n') => traces += &format!("\n{}", text.trim_end()),
            _ => head += &format!(" {key}={value}"),
        }
    }
    Some(Json::Record(head + &traces))
}

/// Every plain value at any depth, with its key.
fn collect<'a>(key: &'a str, value: &'a Value, fields: &mut Vec<(&'a str, &'a Value)>) {
    match value {
        Value::Object(inner) => inner
            .iter()
            .for_each(|(key, value)| collect(key, value, fields)),
        Value::Array(items) => items.iter().for_each(|item| collect(key, item, fields)),
        _ => fields.push((key, value)),
    }
}

/// pino and Bunyan give the level as a number.
fn level_name(level: &Value) -> String {
    match level.as_u64() {
        Some(50..) => "ERROR".to_owned(),
        Some(40..) => "WARN".to_owned(),
        _ => level.as_str().unwrap_or("INFO").to_uppercase(),
    }
}
