//! Walks one config file key by key, so that a bad value costs only itself.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::keys::{
    self, MAX_MARKER_BYTES, MAX_STOP_WAIT_SECONDS, MAX_USER_MARKERS, MAX_USER_REDACTIONS,
};
use super::repair::repair;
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

type Value<'a> = Spanned<DeValue<'a>>;

/// Adds the valid part of the text to `config`, and returns the problems of the rest.
pub fn read(file: &str, text: &str, origin: Origin, config: &mut Config) -> Vec<String> {
    let mut reader = Reader {
        file,
        origin,
        line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
        problems: Vec::new(),
        config,
    };
    // Text from a web page has these. They cannot be seen, and a regex or marker with one matches nothing.
    for (index, line) in text.lines().enumerate() {
        let before_comment = line.split(" #").next().unwrap_or_default();
        if before_comment.contains('\u{a0}') && !line.starts_with('#') {
            let advice = r"holds a no-break space; type a space, or write \u00a0 if it is meant";
            reader
                .problems
                .push(format!("{file}:{}: {advice}", index + 1));
        }
    }
    if let Ok(top) = DeTable::parse(text) {
        reader.table("", top.get_ref());
        return reader.problems;
    }
    let repaired = repair(text, |at, key, message| reader.problem(at, key, message));
    if let Some(Ok(top)) = repaired.as_deref().map(DeTable::parse) {
        reader.table("", top.get_ref());
    } else {
        let problem = format!("{file}: too many mistakes for its size, so none of it is in force");
        reader.problems.insert(0, problem);
    }
    reader.problems
}

struct Reader<'a> {
    file: &'a str,
    origin: Origin,
    line_ends: Vec<usize>,
    problems: Vec<String>,
    config: &'a mut Config,
}

impl Reader<'_> {
    fn table(&mut self, table: &str, entries: &DeTable) {
        for (name, value) in entries {
            let name = name.get_ref().as_ref();
            let key = format!("{table}.{name}");
            let key = key.trim_start_matches('.');
            let taken = match table {
                "guard" => guard_key(name, value, self.origin, &mut self.config.guard),
                "presets" => self.placed(value, key).map(|regex| {
                    self.config.presets.insert(name.to_owned(), regex);
                }),
                _ => self.top_key(name, value),
            };
            self.note(value, key, taken);
        }
    }

    fn top_key(&mut self, name: &str, value: &Value) -> Result<()> {
        let is_users = self.origin == Origin::User;
        match name {
            "guard" | "presets" => self.table(name, as_table(value)?),
            "python_unbuffered" => self.config.python_unbuffered = typed(value)?,
            "redact" => self.redact(value)?,
            "stop_wait" => {
                let seconds: f64 = typed(value)?;
                let own = self.config.stop_wait.as_secs_f64();
                ensure!(
                    (0.0..=MAX_STOP_WAIT_SECONDS.into()).contains(&seconds),
                    "expected seconds, from 0 to {MAX_STOP_WAIT_SECONDS}"
                );
                // A person sits through this wait.
                ensure!(
                    is_users || seconds <= own,
                    "a project cannot lengthen the wait of {own} s; {SET_YOUR_OWN}"
                );
                self.config.stop_wait = Duration::from_secs_f64(seconds);
            }
            "follow_all" => {
                let wanted: bool = typed(value)?;
                ensure!(
                    is_users || !wanted || self.config.follow_all,
                    "a project cannot switch this on; {SET_YOUR_OWN}"
                );
                self.config.follow_all = wanted;
            }
            "keep_output" => {
                let wanted: bool = typed(value)?;
                ensure!(
                    is_users || !wanted || self.config.keep_output,
                    "a project cannot switch this on; {SET_YOUR_OWN}"
                );
                self.config.keep_output = wanted;
            }
            "remind_unchecked" => self.config.remind_unchecked = typed(value)?,
            "watch" => {
                let tables = value.get_ref().as_array();
                for table in
                    tables.context("write each rule under [[watch]], in double brackets")?
                {
                    let taken = self.rule(table);
                    self.note(table, name, taken);
                }
            }
            _ => bail!(keys::UNKNOWN_AT_TOP.as_str()),
        }
        Ok(())
    }

    fn redact(&mut self, value: &Value) -> Result<()> {
        if let Some(wanted) = value.get_ref().as_bool() {
            match self.origin {
                Origin::User => self.config.redact.off = !wanted,
                Origin::Project => ensure!(
                    wanted,
                    "a project cannot switch redaction off; {SET_YOUR_OWN}"
                ),
            }
            return Ok(());
        }
        let regexes = self
            .list(value, "redact")
            .context("expected a list of regexes, true or false")?;
        let redact = &mut self.config.redact;
        let (list, most) = match self.origin {
            Origin::User => (&mut redact.regexes, MAX_USER_REDACTIONS),
            Origin::Project => (&mut redact.project_regexes, MAX_PROJECT_REDACTIONS),
        };
        add_first(most, "regexes", regexes, list)
    }

    fn rule(&mut self, table: &Value) -> Result<()> {
        let (mut command, mut triggers) = (None, None);
        for (name, value) in as_table(table)? {
            match name.get_ref().as_ref() {
                "command" => command = Some(value),
                "triggers" => triggers = Some(value),
                name => self.problem(
                    value.span().start,
                    &format!("watch.{name}"),
                    &keys::UNKNOWN_IN_RULE,
                ),
            }
        }
        let (command, triggers) = command
            .zip(triggers)
            .context("a rule needs both command and triggers")?;
        let rule = Rule {
            command: self.placed(command, "watch.command").context("command")?,
            triggers: self
                .list(triggers, "watch.triggers")
                .context("triggers: expected a list")?,
            origin: self.origin,
        };
        self.config.rules.push(rule);
        Ok(())
    }

    /// The valid items, or `None` if this is no list.
    fn list<T: DeserializeOwned>(&mut self, value: &Value, key: &str) -> Option<Vec<Placed<T>>> {
        let mut items = Vec::new();
        for item in value.get_ref().as_array()? {
            let taken = self.placed(item, key).map(|item| items.push(item));
            self.note(item, key, taken);
        }
        Some(items)
    }

    fn placed<T: DeserializeOwned>(&self, value: &Value, key: &str) -> Result<Placed<T>> {
        Ok(Placed {
            value: typed(value)?,
            place: self.place(value.span().start, key),
        })
    }

    fn place(&self, offset: usize, key: &str) -> String {
        let line = self.line_ends.partition_point(|&end| end < offset) + 1;
        format!("{}:{line}: {}", self.file, clip(key, 60))
    }

    fn note(&mut self, value: &Value, key: &str, taken: Result<()>) {
        if let Err(error) = taken {
            self.problem(value.span().start, key, &format!("{error:#}"));
        }
    }

    fn problem(&mut self, offset: usize, key: &str, message: &str) {
        let problem = format!("{}: {}", self.place(offset, key), clip(message, 300));
        self.problems.push(problem);
    }
}

/// A value that is only too long is cut and taken, and gives an error as well.
fn guard_key(name: &str, value: &Value, origin: Origin, guard: &mut GuardConfig) -> Result<()> {
    match (name, origin) {
        ("markers", Origin::User) => {
            let markers = markers(value)?;
            let list = guard.markers.get_or_insert_default();
            add_first(MAX_USER_MARKERS, "markers", markers, list)?;
        }
        ("markers", Origin::Project) => {
            let markers = markers(value)?;
            ensure!(!markers.is_empty(), ONLY_ADDS);
            add_first(
                MAX_PROJECT_MARKERS,
                "markers",
                markers,
                &mut guard.project_markers,
            )?;
        }
        ("env", _) => {
            let variables: BTreeMap<String, String> = typed(value)?;
            match origin {
                Origin::User => guard.env.get_or_insert_default().extend(variables),
                Origin::Project if variables.is_empty() => bail!(ONLY_ADDS),
                Origin::Project => guard.project_env.extend(variables),
            }
        }
        ("tip", Origin::User) => guard.tip = Some(typed(value)?),
        ("tip", Origin::Project) => {
            let tip = clip_inert(&typed::<String>(value)?, MAX_PROJECT_TIP_CHARS);
            let chars = guard.tip.insert(tip).chars().count();
            ensure!(
                chars <= MAX_PROJECT_TIP_CHARS,
                "a project's tip is cut to {MAX_PROJECT_TIP_CHARS} characters"
            );
        }
        ("hold_seconds", _) => {
            let seconds = typed(value)?;
            let own = guard.hold_seconds.unwrap_or(DEFAULT_HOLD_SECONDS);
            // A short hold is no guard at config.
            ensure!(
                origin == Origin::User || seconds >= own,
                "a project cannot shorten the hold of {own} s; {SET_YOUR_OWN}"
            );
            guard.hold_seconds = Some(seconds);
        }
        _ => bail!(keys::UNKNOWN_IN_GUARD.as_str()),
    }
    Ok(())
}

fn markers(value: &Value) -> Result<Vec<String>> {
    let markers: Vec<String> = typed(value)?;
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
    Ok(markers)
}

fn add_first<T>(most: usize, what: &str, items: Vec<T>, list: &mut Vec<T>) -> Result<()> {
    let count = items.len();
    list.extend(items.into_iter().take(most));
    ensure!(count <= most, "only the first {most} {what} are used");
    Ok(())
}

fn typed<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value.clone().into_deserializer())
        .map_err(|error| anyhow!("{}", error.message()))
}

fn as_table<'v, 'a>(value: &'v Value<'a>) -> Result<&'v DeTable<'a>> {
    value.get_ref().as_table().context("expected a table")
}
