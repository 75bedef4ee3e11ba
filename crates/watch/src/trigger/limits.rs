//! Checks the regexes of one call or one config. `pattern` bounds the work on each, and the time here that on all.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use tripline_protocol::platform::processor_time;

use super::definition::Trigger;
use super::pattern::{self, Pattern};
use super::presets::Presets;
use crate::durations::CALL_CHECK_TIME;

/// Compiling is the dear part, so it is left out where nothing is armed, or the regex has been compiled before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Syntax,
    Compile,
}

pub struct Checker {
    depth: Depth,
    /// Triggers often share their regexes.
    passed: HashSet<String>,
    /// It is processor time, so that a busy machine does not make cheap work look dear.
    pub time_limit: Duration,
    started: Duration,
}

impl Checker {
    pub fn new(depth: Depth, time_limit: Duration) -> Self {
        Self {
            depth,
            passed: HashSet::new(),
            time_limit,
            started: processor_time(),
        }
    }

    pub fn is_out_of_time(&self) -> bool {
        processor_time() > self.started + self.time_limit
    }

    pub fn trigger(&mut self, value: &Value, presets: &Presets) -> Result<Trigger> {
        let trigger = Trigger::from_json(value, presets)?;
        trigger.regexes().try_for_each(|regex| self.regex(regex))?;
        Ok(trigger)
    }

    pub fn regex(&mut self, regex: &str) -> Result<()> {
        if self.passed.contains(regex) {
            return Ok(());
        }
        ensure!(
            !self.is_out_of_time(),
            r"the regexes are over the limit of {} ms to compile; use fewer, repeat less, or write [a-z0-9_] for \w",
            self.time_limit.as_millis()
        );
        pattern::check_for_lines(regex)?;
        if self.depth == Depth::Compile {
            Pattern::new(regex)?;
        }
        self.passed.insert(regex.to_owned());
        Ok(())
    }
}

impl Trigger {
    /// [`Trigger::from_json`] for the triggers of one command, with their regexes checked too.
    pub fn all_checked(values: &[Value], presets: &Presets) -> Result<Vec<Self>> {
        let mut checker = Checker::new(Depth::Compile, CALL_CHECK_TIME);
        let checked = values.iter().map(|value| checker.trigger(value, presets));
        checked.collect()
    }

    /// The trigger is unchanged if this fails.
    pub(crate) fn add_ignore(&mut self, regex: &str) -> Result<()> {
        if self.ignore.iter().any(|known| known == regex) {
            return Ok(());
        }
        let mut changed = self.clone();
        changed.ignore.push(regex.to_owned());
        changed.check_limits()?;
        Checker::new(Depth::Compile, CALL_CHECK_TIME).regex(regex)?;
        *self = changed;
        Ok(())
    }
}
