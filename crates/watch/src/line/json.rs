//! Turns lines of JSON into the plain text that they stand for.
//!
//! A *wrapper* holds a piece of another program's output, line end and all, as with `go test -json`, Docker's log
//! files and Cargo's messages. A *record* is a logger's entry, with a level or a message.

use serde_json::Value;

use super::clean::clean;

const LEVEL_KEYS: [&str; 4] = ["level", "severity", "levelname", "log.level"];
const MESSAGE_KEYS: [&str; 4] = ["msg", "message", "event", "MESSAGE"];
const TIME_KEYS: [&str; 5] = ["time", "ts", "timestamp", "@timestamp", "asctime"];

pub enum Json {
    Wrapper(String),
    Record(String),
    /// Among wrappers it is their bookkeeping, such as the start of a test.
    Other,
}

/// The text that one line stands for, if it is a wrapper or a record.
pub fn text_of(line: &str) -> Option<String> {
    match read(line)? {
        Json::Wrapper(text) | Json::Record(text) => Some(text),
        Json::Other => None,
    }
}

/// The lines that a person would read in this one: itself, or those of its record.
pub fn plain_lines(line: &str, mut take: impl FnMut(&str)) {
    match text_of(line) {
        Some(text) => clean(text.as_bytes(), &mut Vec::new())
            .lines()
            .for_each(take),
        None => take(line),
    }
}

pub fn read(line: &str) -> Option<Json> {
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
