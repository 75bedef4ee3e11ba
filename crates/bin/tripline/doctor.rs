//! `tripline doctor`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use tripline_protocol::config::Config;
use tripline_setup::doctor::{self, Check, LAST_RUN, Status};
use tripline_setup::scope::Places;
use tripline_watch::redact;
use tripline_watch::trigger::declare;

use crate::terminal::{self, BOLD, DIM, GREEN, PLAIN, RED, YELLOW, line};

/// True if no check fails.
pub fn run(as_json: bool, client: Option<&Path>) -> Result<bool> {
    let places = Places::here()?;
    let config = Config::load(&places.environment, &places.project);
    let mut problems = config.problems.clone();
    problems.extend(declare::config_problems(&config));
    problems.extend(redact::config_problems(&config.redact));
    let checks = doctor::examine(&places, &config, &problems, client);
    let works = checks.iter().all(|check| check.status != Status::Fail);
    let lacks_proof = |check: &Check| check.name == LAST_RUN && check.status != Status::Ok;
    let is_confirmed = works && !checks.iter().any(lacks_proof);
    if as_json {
        terminal::json(&json!({"ok": works, "confirmed": is_confirmed, "checks": checks}))?;
        return Ok(works);
    }
    for check in &checks {
        let status = match check.status {
            Status::Ok => (GREEN, "ok    "),
            Status::Warn => (YELLOW, "warn  "),
            Status::Fail => (RED, "FAIL  "),
        };
        let name = format!("{:<10}", check.name);
        line(&[status, (BOLD, &name), (PLAIN, &check.detail)])?;
        if let Some(remedy) = check.remedy {
            line(&[(DIM, &format!("{:16}{remedy}", ""))])?;
        }
    }
    let verdict = if is_confirmed {
        "tripline will work here."
    } else if works {
        "No fault found, but the client has yet to run tripline here with these settings."
    } else {
        "tripline will not work as it should here."
    };
    line(&[(BOLD, verdict)])?;
    Ok(works)
}
