//! The keys of `tripline.toml`, as a JSON Schema.

use serde_json::{Value, json};

use super::values::DEFAULT_FOLLOW_FILES;
use super::values::{DEFAULT_HOLD_SECONDS, FILE_NAME};

pub(super) const MAX_USER_MARKERS: usize = 256;
pub(super) const MAX_MARKER_BYTES: usize = 1000;
pub(super) const MAX_USER_REDACTIONS: usize = 64;
pub(super) const MAX_FOLLOW_FILES: usize = 16;
pub(super) const MAX_STOP_WAIT_SECONDS: u32 = 60;

/// The JSON Schema of the whole file. The watcher defines a trigger, and so gives that part.
pub fn schema(trigger: Value) -> Value {
    let mut schema = top();
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = FILE_NAME.into();
    schema["definitions"]["trigger"] = trigger;
    schema
}

fn top() -> Value {
    let regexes =
        json!({"type": "array", "items": {"type": "string"}, "maxItems": MAX_USER_REDACTIONS});
    table(json!({
        "guard": guard(),
        "watch": {
            "type": "array", "items": rule(),
            "description": "Standing rules. Each attaches its triggers to the background shells whose command matches.",
        },
        "presets": {
            "type": "object", "additionalProperties": {"type": "string"},
            "description": "Regexes by name. Each adds a preset, or replaces a built-in one.",
        },
        "redact": {
            "anyOf": [{"type": "boolean"}, regexes],
            "description": "Further regexes for secrets, or false to hide none. A project cannot set false.",
        },
        "python_unbuffered": {
            "type": "boolean", "default": true,
            "description": "Export PYTHONUNBUFFERED=1 to shell commands, unless it is set.",
        },
        "stop_wait": {
            "type": "number", "minimum": 0, "maximum": MAX_STOP_WAIT_SECONDS, "default": 0,
            "description": "The most seconds that the end of a turn waits for runs that its edits set off; 0 for none. A project can only shorten it.",
        },
        "follow_all": {
            "type": "boolean", "default": true,
            "description": "Follow background shells that have no trigger and no rule. A project can only switch it off.",
        },
        "follow_files": {
            "type": "array",
            "items": {"type": "string"},
            "maxItems": MAX_FOLLOW_FILES,
            "default": DEFAULT_FOLLOW_FILES,
            "description": "Frameworks' logs to follow, from the project's folder, if Read is allowed unasked. A project cannot set it.",
        },
        "keep_output": {
            "type": "boolean", "default": true,
            "description": "Tell the agent of a failure that `| tail`, `| grep` or the client's cut has hidden. A project can only switch it off.",
        },
        "remind_unchecked": {
            "type": "boolean", "default": false,
            "description": "Keep a turn going, once for a prompt, if code was edited after the last check.",
        },
    }))
}

fn guard() -> Value {
    let marker = json!({"type": "string", "pattern": r"\S", "maxLength": MAX_MARKER_BYTES});
    let mut guard = table(json!({
        "markers": {
            "type": "array", "items": marker, "maxItems": MAX_USER_MARKERS,
            "description": "A prompt that begins with one of these guards its session. The user's list replaces the default.",
        },
        "env": {
            "type": "object", "additionalProperties": {"type": "string"},
            "description": "A variable with its listed value guards the session. The user's list replaces the default.",
        },
        "tip": {"type": "string", "description": "The tip at the end of a drop-in denial; \"\" for none."},
        "hold_seconds": {
            "type": "integer", "minimum": 0, "default": DEFAULT_HOLD_SECONDS,
            "description": "The longest hold of one task; at most a day is used. A project can only lengthen it.",
        },
    }));
    guard["description"] = "Which sessions are guarded, and how.".into();
    guard
}

fn rule() -> Value {
    let mut rule = table(json!({
        "command": {"type": "string", "description": "A regex, searched for anywhere in the shell's command."},
        "triggers": {
            "type": "array", "items": {"$ref": "#/definitions/trigger"},
            "description": "What to watch that shell for.",
        },
    }));
    rule["required"] = json!(["command", "triggers"]);
    rule
}

fn table(properties: Value) -> Value {
    let mut table = json!({"type": "object", "additionalProperties": false});
    table["properties"] = properties;
    table
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn the_reader_takes_each_key_with_just_the_types_that_the_schema_gives() {
        let samples = [
            (&["boolean"][..], "true"),
            (&["integer", "number"], "7"),
            (&["number"], "0.5"),
            (&["string"], "'a'"),
            (&["array"], "[]"),
            (&["object"], "{}"),
        ];
        for (header, table) in [("", top()), ("[guard]", guard()), ("[[watch]]", rule())] {
            for (name, shape) in table["properties"].as_object().unwrap() {
                let choices = shape["anyOf"]
                    .as_array()
                    .cloned()
                    .unwrap_or(vec![shape.clone()]);
                for (kinds, sample) in samples {
                    let other = match name.as_str() {
                        "command" => "triggers = []",
                        "triggers" => "command = 'a'",
                        _ => "",
                    };
                    let mut config = Config::default();
                    config.add_from(
                        crate::config::Origin::User,
                        "f",
                        &format!("{header}\n{name} = {sample}\n{other}"),
                    );
                    let is_allowed = choices
                        .iter()
                        .any(|choice| kinds.iter().any(|kind| choice["type"] == *kind));
                    assert_eq!(config.problems.is_empty(), is_allowed, "{name} = {sample}");
                }
            }
        }
    }
}
