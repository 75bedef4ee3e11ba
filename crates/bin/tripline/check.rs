//! `tripline check`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use tripline_protocol::environment::Environment;
use tripline_watch::manage;
use tripline_watch::standing::{Watcher, describe};

use crate::naming::id_for;
use crate::terminal::{self, say};

/// Exits 0 if there is a watcher and all pass, 1 if any fails, and 2 otherwise.
pub fn run(shell: Option<&str>, within: f64, as_json: bool) -> Result<ExitCode> {
    let within =
        Duration::try_from_secs_f64(within).context("--within takes a number of seconds")?;
    let id = shell.map(id_for).transpose()?;
    let watchers = manage::check(&Environment::current(), id.as_deref(), within)?;
    if as_json {
        terminal::json(&json!({"watchers": watchers}))?;
    } else {
        for line in describe(&watchers).lines() {
            say(&tripline_protocol::text::inert(line))?;
        }
    }
    let mut watchers = watchers;
    watchers.retain(|watcher| watcher.counts);
    let all_pass = !watchers.is_empty() && watchers.iter().all(Watcher::is_passing);
    Ok(ExitCode::from(
        if watchers.iter().any(Watcher::is_failing) {
            1
        } else if all_pass {
            0
        } else {
            2
        },
    ))
}
