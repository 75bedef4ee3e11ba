//! The commands that change what is watched: `add`, `remove`, `mute`, `unmute` and `ignore`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use tripline_protocol::environment::Environment;
use tripline_watch::manage;
use tripline_watch::trigger::{Condition, MAX_SECONDS, Trigger};

use crate::naming::{describe, id_for};
use crate::terminal::say;

fn names(triggers: &[Trigger]) -> String {
    Vec::from_iter(triggers.iter().map(Trigger::to_string)).join(", ")
}

pub fn add(shell: &str, triggers: Vec<Trigger>) -> Result<()> {
    let names = names(&triggers);
    let shell = id_for(shell)?;
    let earlier = manage::add(&Environment::current(), &shell, triggers)?;
    say(&format!(
        "Triggers armed on shell {shell}, for output from now on: {names}"
    ))?;
    if let Some(remark) = earlier.remark() {
        say(&remark)?;
    }
    Ok(())
}

pub fn add_file(file: &Path, triggers: Vec<Trigger>) -> Result<()> {
    let names = names(&triggers);
    let id = manage::add_file(&Environment::current(), file, triggers)?;
    Ok(say(&format!(
        "Triggers armed on {} as {id}, for output from now on: {names}",
        file.display()
    ))?)
}

pub fn remove(
    shell: &str,
    patterns: Vec<String>,
    presets: &[String],
    silence: Option<f64>,
) -> Result<()> {
    let mut conditions = Vec::from_iter(patterns.into_iter().map(Condition::Pattern));
    conditions.extend(
        presets
            .iter()
            .map(|name| Condition::Preset(name.to_lowercase())),
    );
    if let Some(seconds) = silence {
        conditions.push(Condition::Silence(seconds.try_into()?));
    }
    let shell = id_for(shell)?;
    let (removed, undelivered) = manage::remove(&Environment::current(), &shell, &conditions)?;
    Ok(say(&format!(
        "Triggers removed from shell {shell}: {removed}. Matches that they had not delivered yet: {undelivered}."
    ))?)
}

fn one_or_all(id: Option<&str>) -> Result<String> {
    id.map_or(Ok("all shells".to_owned()), describe)
}

pub fn mute(shell: Option<&str>, span: Option<Duration>) -> Result<()> {
    ensure!(
        span.is_none_or(|span| span.as_secs_f64() <= MAX_SECONDS),
        "--for is at most 7 days; without it, the mute lasts until `unmute`"
    );
    let id = shell.map(id_for).transpose()?;
    manage::mute(&Environment::current(), id.as_deref(), span)?;
    let how_long = span.map_or("until `unmute`".to_owned(), |span| {
        format!("for {}", humantime::format_duration(span))
    });
    Ok(say(&format!(
        "Muted {} {how_long}. Matches are still counted.",
        one_or_all(id.as_deref())?
    ))?)
}

pub fn unmute(shell: Option<&str>) -> Result<()> {
    let id = shell.map(id_for).transpose()?;
    manage::unmute(&Environment::current(), id.as_deref())?;
    Ok(say(&format!(
        "Unmuted {}. What matched meanwhile goes with the next prompt or tool result.",
        one_or_all(id.as_deref())?
    ))?)
}

pub fn ignore(shell: &str, regex: &str) -> Result<()> {
    let id = id_for(shell)?;
    let triggers = manage::ignore(&Environment::current(), &id, regex)?;
    Ok(say(&format!(
        "Triggers of {} that now ignore /{regex}/: {triggers}.",
        describe(&id)?
    ))?)
}
