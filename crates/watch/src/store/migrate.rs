//! Reads the state of the last release, a05b15b, so that upgrading under a running client keeps its watches.
//!
//! That release's waiter may still be running, and would overwrite a file with what it understands of it. So each
//! format has a file of its own, and the old one is emptied, which makes that waiter leave.

use serde_json::{Value, json};

use crate::clock::Moment;
use crate::problem::Problems;
use crate::session::Session;
use crate::trigger::matching::scanner::Following;

pub const FILE: &str = "watches-2.json";

/// Triggers, files, positions and undelivered events are kept. What was known of a tool's runs starts afresh.
pub fn read(bytes: &[u8]) -> serde_json::Result<Session> {
    let mut file: Value = serde_json::from_slice(bytes)?;
    let mut state = file.get_mut("state").map(Value::take).unwrap_or_default();
    for watch in items(&mut state, "/watches/watches") {
        watch["last_edit"] = Value::Null;
        let Some(scanner) = watch
            .pointer_mut("/tail/scanner")
            .filter(|scanner| scanner["runs"].is_object())
        else {
            continue;
        };
        scanner["problems"] = json!(Problems::new(Moment::START));
        if scanner["runs"]["is_followed"] == true {
            scanner["following"] = json!(Following::On);
        }
    }
    for waiting in items(&mut state, "/dispatcher/outbox/waiting") {
        if waiting["timing"] == "AtPrompt"
            || (waiting["timing"] == "Counted" && waiting["run"].is_object())
        {
            waiting["timing"] = json!("Quietly");
        }
    }
    for heard in items(&mut state, "/dispatcher/outbox/heard") {
        heard["problem"] = json!({"tool": heard["tool"], "id": 0, "is_whole": true, "is_logged": false, "is_own": false});
    }
    if let Some(requests) = state.get_mut("requests") {
        *requests = json!([]);
    }
    serde_json::from_value(state)
}

/// The objects in the list at this place.
fn items<'a>(state: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
    let items = state.pointer_mut(list).and_then(Value::as_array_mut);
    items.into_iter().flatten().filter(|item| item.is_object())
}

/// The same file with nothing left to watch or deliver.
pub fn emptied(bytes: &[u8]) -> Vec<u8> {
    let mut file: Value = serde_json::from_slice(bytes).unwrap_or_default();
    for list in ["/state/watches/watches", "/state/dispatcher/outbox/waiting"] {
        if let Some(items) = file.pointer_mut(list) {
            *items = json!([]);
        }
    }
    file.to_string().into_bytes()
}
