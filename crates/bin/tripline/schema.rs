//! `tripline schema`.

use anyhow::Result;
use serde_json::json;
use tripline_protocol::config;
use tripline_watch::trigger::schema::{CONDITIONS, FIELDS, trigger_schema};

use crate::terminal;

pub fn run() -> Result<()> {
    // The model's copy of the schema does without this rule. An editor can use it.
    let mut trigger = trigger_schema();
    let conditions = FIELDS[..CONDITIONS].iter();
    trigger["oneOf"] = conditions
        .map(|field| json!({"required": [field.name]}))
        .collect();
    Ok(terminal::json(&config::schema(trigger))?)
}
