//! `tripline presets`.

use std::collections::BTreeSet;

use anyhow::Result;
use tripline_protocol::text::clip;
use tripline_watch::trigger::presets::{self, Presets};

use crate::terminal::{BOLD, DIM, PLAIN, line, say};

/// When each built-in preset fires.
const SUMMARIES: [(&str, &str); 5] = [
    (
        "build",
        "A run of a compiler, bundler or test runner fails; it clears when a later run passes",
    ),
    (
        "error",
        "An error level, an exception, a crash, a compiler or system error, or a 5xx status",
    ),
    (
        "prompt",
        "The program has stopped at a question, such as [y/N] or Password:",
    ),
    (
        "ready",
        "A server names its address, or a watcher finishes a build",
    ),
    ("test-failed", "A test fails, or a summary counts a failure"),
];

pub fn run(wanted: Option<&str>) -> Result<()> {
    let config = crate::cli::config()?;
    let mut names = BTreeSet::from(SUMMARIES.map(|(name, _)| name.to_owned()));
    names.extend(config.presets.keys().map(|name| name.to_lowercase()));
    if let Some(name) = wanted.map(str::to_lowercase) {
        // An unknown name gets the error that a trigger would.
        Presets::new(&config).custom(&name)?;
        names = BTreeSet::from([name]);
    }
    for name in names {
        let heading = if wanted.is_some() {
            format!("{name}  ")
        } else {
            format!("{name:<12} ")
        };
        // The config's presets replace the built-in ones of the same name.
        let custom = config
            .presets
            .iter()
            .rfind(|(own, _)| own.to_lowercase() == name);
        if let Some((_, regex)) = custom {
            let place = regex.place.split(": presets.").next().unwrap_or_default();
            if wanted.is_some() {
                line(&[(BOLD, &heading), (DIM, place)])?;
                say(&regex.value)?;
            } else {
                let start = format!("{}  ", clip(&regex.value, 60));
                line(&[(BOLD, &heading), (PLAIN, &start), (DIM, place)])?;
            }
        } else if let Some((_, summary)) = SUMMARIES.iter().find(|(own, _)| *own == name) {
            line(&[(BOLD, &heading), (PLAIN, summary)])?;
            if wanted.is_some() {
                show_definition(&name)?;
            }
        }
    }
    Ok(())
}

fn show_definition(name: &str) -> Result<()> {
    let Some(definition) = presets::definition(name) else {
        return Ok(say(
            "It is no regex: it fires on a watcher's problem, and a pass clears it. docs/problems.md says how.",
        )?);
    };
    let rule = "A line matches if any regex below does, and none that follows `unless`.";
    line(&[(DIM, rule)])?;
    say("")?;
    for text in definition.lines() {
        let style = if text.starts_with("# ") { DIM } else { PLAIN };
        line(&[(style, text)])?;
    }
    Ok(())
}
