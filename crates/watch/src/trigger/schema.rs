//! The one definition of a trigger's fields, behind the parser, the JSON Schemas and the lesson.

use serde_json::{Map, Value, json};

use super::action::Action;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Text,
    /// One text or a list of them.
    Texts,
    Seconds,
    Count,
    Flag,
    Action,
}

pub struct Field {
    pub name: &'static str,
    pub kind: Type,
    /// Models read this with every request, so it is brief.
    pub meaning: &'static str,
}

const fn field(name: &'static str, kind: Type, meaning: &'static str) -> Field {
    Field {
        name,
        kind,
        meaning,
    }
}

/// A trigger has exactly one of the first [`CONDITIONS`] fields.
pub const CONDITIONS: usize = 3;

#[rustfmt::skip]
pub const FIELDS: [Field; 13] = [
    field("pattern", Type::Text, "Regex, tried on each line"),
    field("preset", Type::Text, "ready, error, test-failed, prompt (asks a question), or build (a watch-mode build or test run fails; clears on a pass)"),
    field("silence", Type::Seconds, "Seconds without output"),
    field("action", Type::Action, "INTERRUPT cancels your planned calls; QUIETLY starts no turn; STOP kills the shell"),
    field("once", Type::Flag, "First match only. Default: stays armed"),
    field("within", Type::Seconds, "Seconds until you are told that nothing matched"),
    field("note", Type::Text, "Returned in the event"),
    field("context", Type::Count, "Following lines, default 30"),
    field("ignore", Type::Texts, "Regexes for harmless lines: no match, no context"),
    field("clears", Type::Text, "Regex for the line that ends the trouble"),
    field("before", Type::Count, "Preceding lines"),
    field("skip", Type::Count, "Matches to let pass first"),
    field("wait", Type::Flag, "Return only when it fires, the shell ends or within (default 120) runs out"),
];

/// The JSON Schema of one trigger.
pub fn trigger_schema() -> Value {
    let mut properties = Map::new();
    for field in &FIELDS {
        let mut schema = match field.kind {
            Type::Text => json!({"type": "string"}),
            Type::Texts => json!({"type": ["string", "array"], "items": {"type": "string"}}),
            Type::Seconds => json!({"type": "number"}),
            Type::Count => json!({"type": "integer"}),
            Type::Flag => json!({"type": "boolean"}),
            Type::Action => json!({"enum": Action::ALL}),
        };
        schema["description"] = field.meaning.into();
        properties.insert(field.name.to_owned(), schema);
    }
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

pub fn names(fields: &[Field]) -> String {
    Vec::from_iter(fields.iter().map(|field| field.name)).join(", ")
}
