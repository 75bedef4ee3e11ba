//! Adds one file to the config. Each key and each rule is deserialised alone, so that a bad one costs only itself.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::keys::MAX_FOLLOW_FILES;
use super::keys::{MAX_MARKER_BYTES, MAX_STOP_WAIT_SECONDS, MAX_USER_MARKERS, MAX_USER_REDACTIONS};
use super::values::{Config, DEFAULT_HOLD_SECONDS, GuardConfig, Origin, Placed, Rule};
use crate::text::{clip, clip_inert};

/// Each marker costs a search of the transcript.
const MAX_PROJECT_MARKERS: usize = 16;
/// The most characters that a project's tip takes in a reply, once it is escaped.
const MAX_PROJECT_TIP_CHARS: usize = 1000;
/// Each `redact` regex is tried on every event.
const MAX_PROJECT_REDACTIONS: usize = 8;
const SET_YOUR_OWN: &str = "set that in your own tripline.toml";
const ONLY_ADDS: &str =
    "a project can only add to this list; to replace it, set it in your own tripline.toml";

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Key {
    Guard(GuardKey),
    Watch(Vec<RuleKeys>),
    Presets(BTreeMap<String, String>),
    Redact(Redact),
    PythonUnbuffered(bool),
    StopWait(f64),
    FollowAll(bool),
    FollowFiles(Vec<String>),
    KeepOutput(bool),
    RemindUnchecked(bool),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum GuardKey {
    Markers(Vec<String>),
    Env(BTreeMap<String, String>),
    Tip(String),
    HoldSeconds(u64),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a rule, under [[watch]]")]
struct RuleKeys {
    command: Spanned<String>,
    triggers: Vec<Spanned<serde_json::Value>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of regexes, true or false")]
enum Redact {
    Switch(bool),
    Regexes(Vec<String>),
}

/// Adds the valid part of the text to `config`, and returns the problems of the rest. Text that is not TOML has no
/// valid part.
pub fn read(file: &str, text: &str, origin: Origin, config: &mut Config) -> Vec<String> {
    let mut problems = no_break_spaces(file, text);
    let line_ends = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
    let place = |offset: usize, key: &str| {
        let line = line_ends.partition_point(|&end| end < offset) + 1;
        format!("{file}:{line}: {}", clip(key, 60))
    };
    let top = match DeTable::parse(text) {
        Ok(top) => top.into_inner(),
        Err(error) => {
            let place = place(error.span().map_or(0, |span| span.start), "not TOML");
            problems.push(format!(
                "{place}, so the file is not used: {}",
                error.message()
            ));
            return problems;
        }
    };
    for (name, value) in top {
        for (key, offset, part) in parts(name.get_ref(), value) {
            let alone = DeValue::Table(DeTable::from_iter([(name.clone(), part)]));
            let here = place(offset, &key);
            let taken = typed(alone).and_then(|key| take(key, origin, config, &here, place));
            if let Err(error) = taken {
                problems.push(format!("{here}: {}", clip(&error.to_string(), 300)));
            }
        }
    }
    problems
}

/// A top-level value, cut into those that stand or fall alone. Each has its dotted key and its offset.
fn parts<'a>(
    name: &str,
    value: Spanned<DeValue<'a>>,
) -> Vec<(String, usize, Spanned<DeValue<'a>>)> {
    let span = value.span();
    let mut parts = Vec::new();
    let mut add = |key, offset, part| parts.push((key, offset, Spanned::new(span.clone(), part)));
    match (name, value.into_inner()) {
        ("guard" | "presets", DeValue::Table(table)) => {
            for entry in table {
                let (key, offset) = (format!("{name}.{}", entry.0), entry.1.span().start);
                add(key, offset, DeValue::Table(DeTable::from_iter([entry])));
            }
        }
        ("watch", DeValue::Array(rules)) => {
            for rule in rules {
                add(
                    name.to_owned(),
                    rule.span().start,
                    DeValue::Array([rule].into_iter().collect()),
                );
            }
        }
        (_, whole) => add(name.to_owned(), span.start, whole),
    }
    parts
}

fn typed<T: DeserializeOwned>(value: DeValue) -> Result<T> {
    T::deserialize(Spanned::new(0..0, value).into_deserializer()).map_err(|error| {
        anyhow!(
            error
                .message()
                .replacen("unknown variant", "unknown key", 1)
        )
    })
}

/// Text from a web page has these. They cannot be seen, and a regex or marker with one matches nothing.
fn no_break_spaces(file: &str, text: &str) -> Vec<String> {
    let mut problems = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let before_comment = line.split(" #").next().unwrap_or_default();
        if before_comment.contains('\u{a0}') && !line.starts_with('#') {
            let advice = r"holds a no-break space; type a space, or write \u00a0 if it is meant";
            problems.push(format!("{file}:{number}: {advice}"));
        }
    }
    problems
}

/// `here` is the key's own place, and `place` gives that of a value within it.
fn take(
    key: Key,
    origin: Origin,
    config: &mut Config,
    here: &str,
    place: impl Fn(usize, &str) -> String,
) -> Result<()> {
    let is_users = origin == Origin::User;
    let placed = |value| Placed {
        value,
        place: here.to_owned(),
    };
    let switch = |is_on: &mut bool, wanted: bool| {
        ensure!(
            is_users || !wanted || *is_on,
            "a project cannot switch this on; {SET_YOUR_OWN}"
        );
        *is_on = wanted;
        Ok(())
    };
    match key {
        Key::Guard(key) => guard_key(key, origin, &mut config.guard)?,
        Key::Watch(rules) => config
            .rules
            .extend(rules.into_iter().map(|keys| rule(keys, origin, &place))),
        Key::Presets(presets) => config.presets.extend(
            presets
                .into_iter()
                .map(|(name, regex)| (name, placed(regex))),
        ),
        Key::Redact(Redact::Switch(wanted)) if is_users => config.redact.off = !wanted,
        Key::Redact(Redact::Switch(wanted)) => ensure!(
            wanted,
            "a project cannot switch redaction off; {SET_YOUR_OWN}"
        ),
        Key::Redact(Redact::Regexes(regexes)) => {
            let (list, most) = match origin {
                Origin::User => (&mut config.redact.regexes, MAX_USER_REDACTIONS),
                Origin::Project => (&mut config.redact.project_regexes, MAX_PROJECT_REDACTIONS),
            };
            add_first(
                most,
                "regexes",
                regexes.into_iter().map(placed).collect(),
                list,
            )?;
        }
        Key::PythonUnbuffered(wanted) => config.python_unbuffered = wanted,
        Key::StopWait(seconds) => {
            let own = config.stop_wait.as_secs_f64();
            ensure!(
                (0.0..=MAX_STOP_WAIT_SECONDS.into()).contains(&seconds),
                "expected seconds, from 0 to {MAX_STOP_WAIT_SECONDS}"
            );
            // A person sits through this wait.
            ensure!(
                is_users || seconds <= own,
                "a project cannot lengthen the wait of {own} s; {SET_YOUR_OWN}"
            );
            config.stop_wait = Duration::from_secs_f64(seconds);
        }
        Key::FollowAll(wanted) => switch(&mut config.follow_all, wanted)?,
        Key::FollowFiles(files) => {
            ensure!(
                is_users,
                "a project cannot name files to be read; {SET_YOUR_OWN}"
            );
            config.follow_files.clear();
            add_first(MAX_FOLLOW_FILES, "files", files, &mut config.follow_files)?;
        }
        Key::KeepOutput(wanted) => switch(&mut config.keep_output, wanted)?,
        Key::RemindUnchecked(wanted) => config.remind_unchecked = wanted,
    }
    Ok(())
}

fn rule(keys: RuleKeys, origin: Origin, place: impl Fn(usize, &str) -> String) -> Rule {
    let triggers = keys.triggers.into_iter().map(|trigger| Placed {
        place: place(trigger.span().start, "watch.triggers"),
        value: trigger.into_inner(),
    });
    Rule {
        triggers: triggers.collect(),
        command: Placed {
            place: place(keys.command.span().start, "watch.command"),
            value: keys.command.into_inner(),
        },
        origin,
    }
}

/// A value that is only too long is cut and taken, and gives an error as well.
fn guard_key(key: GuardKey, origin: Origin, guard: &mut GuardConfig) -> Result<()> {
    match (key, origin) {
        (GuardKey::Markers(markers), _) => {
            for marker in &markers {
                ensure!(
                    !marker.trim().is_empty(),
                    "an empty marker would match every prompt"
                );
                ensure!(
                    marker.len() <= MAX_MARKER_BYTES,
                    "a marker is at most {MAX_MARKER_BYTES} bytes"
                );
            }
            let (list, most) = match origin {
                Origin::User => (guard.markers.get_or_insert_default(), MAX_USER_MARKERS),
                Origin::Project if markers.is_empty() => bail!(ONLY_ADDS),
                Origin::Project => (&mut guard.project_markers, MAX_PROJECT_MARKERS),
            };
            add_first(most, "markers", markers, list)?;
        }
        (GuardKey::Env(variables), Origin::User) => {
            guard.env.get_or_insert_default().extend(variables)
        }
        (GuardKey::Env(variables), Origin::Project) => {
            ensure!(!variables.is_empty(), ONLY_ADDS);
            guard.project_env.extend(variables);
        }
        (GuardKey::Tip(tip), Origin::User) => guard.tip = Some(tip),
        (GuardKey::Tip(tip), Origin::Project) => {
            let tip = guard.tip.insert(clip_inert(&tip, MAX_PROJECT_TIP_CHARS));
            ensure!(
                tip.chars().count() <= MAX_PROJECT_TIP_CHARS,
                "a project's tip is cut to {MAX_PROJECT_TIP_CHARS} characters"
            );
        }
        (GuardKey::HoldSeconds(seconds), _) => {
            let own = guard.hold_seconds.unwrap_or(DEFAULT_HOLD_SECONDS);
            // A short hold is no guard at all.
            ensure!(
                origin == Origin::User || seconds >= own,
                "a project cannot shorten the hold of {own} s; {SET_YOUR_OWN}"
            );
            guard.hold_seconds = Some(seconds);
        }
    }
    Ok(())
}

fn add_first<T>(most: usize, what: &str, items: Vec<T>, list: &mut Vec<T>) -> Result<()> {
    let count = items.len();
    list.extend(items.into_iter().take(most));
    ensure!(count <= most, "only the first {most} {what} are used");
    Ok(())
}
