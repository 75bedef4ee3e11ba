//! Standing rules: the triggers that the config adds to a command, within limits on what that may cost.

use anyhow::{Result, ensure};
use serde_json::Value;
use tripline_protocol::config::{Config, FILE_NAME, Origin, first_problems};

use super::action::Action;
use super::definition::{MAX_TRIGGERS, Trigger};
use super::limits::{Checker, Depth};
use super::pattern::{self, Pattern, fixed_texts};
use super::presets::Presets;
use crate::durations::LONG_WORK;

/// The triggers that standing rules add to this command, after its declared ones. A trigger that the
/// call declared itself is not added again. What is wrong in a rule goes to `problems`.
pub fn add_standing(
    triggers: &mut Vec<Trigger>,
    command: &str,
    config: &Config,
    problems: &mut Vec<String>,
) {
    let mut checker = Checker::new(Depth::Compile, LONG_WORK);
    let found = examine(
        config,
        Some(command.trim_start()),
        &mut checker,
        |trigger| {
            if triggers
                .iter()
                .any(|earlier| earlier.condition == trigger.condition)
            {
                return Ok(());
            }
            ensure!(
                triggers.len() < MAX_TRIGGERS,
                "a shell takes at most {MAX_TRIGGERS} triggers"
            );
            triggers.push(trigger);
            Ok(())
        },
    );
    problems.extend(first_problems(FILE_NAME, found));
}

/// Everything that is wrong in the config's rules and presets.
pub fn config_problems(config: &Config) -> Vec<String> {
    let mut checker = Checker::new(Depth::Syntax, LONG_WORK);
    let mut problems = examine(config, None, &mut checker, |_| Ok(()));
    for preset in config.presets.values() {
        if checker.is_out_of_time() {
            problems.insert(
                0,
                format!("{FILE_NAME}: there was no time to check all the presets"),
            );
            break;
        }
        if let Err(error) = checker.regex(&preset.value) {
            problems.push(format!("{}: {error}", preset.place));
        }
    }
    first_problems(FILE_NAME, problems)
}

/// Passes on each valid trigger of the rules that match the command, or of all rules, and returns the
/// problems. It stops when the time is up. The user's rules come first, so a project's cannot crowd them out.
fn examine(
    config: &Config,
    command: Option<&str>,
    checker: &mut Checker,
    mut take: impl FnMut(Trigger) -> Result<()>,
) -> Vec<String> {
    let presets = Presets::new(config);
    let mut problems = Vec::new();
    for rule in &config.rules {
        let place = &rule.command.place;
        match applies(&rule.command.value, command) {
            Ok(true) => {
                for declared in &rule.triggers {
                    let checked = check(&declared.value, rule.origin, &presets, checker);
                    if let Err(error) = checked.and_then(&mut take) {
                        problems.push(format!("{}: {error:#}", declared.place));
                    }
                    if checker.is_out_of_time() {
                        break;
                    }
                }
            }
            Ok(false) => {}
            Err(error) => problems.push(format!("{place}: {error}")),
        }
        if checker.is_out_of_time() {
            let ms = checker.time_limit.as_millis();
            let problem = format!(
                "{place}: the rules take over {ms} ms, so those from here on may not be in force"
            );
            // First, so that it is never among the problems that are only counted.
            problems.insert(0, problem);
            break;
        }
    }
    problems
}

fn check(
    declared: &Value,
    origin: Origin,
    presets: &Presets,
    checker: &mut Checker,
) -> Result<Trigger> {
    let trigger = checker.trigger(declared, presets)?;
    // A clone must not hold the agent up, or end its work.
    ensure!(
        origin == Origin::User || !(trigger.wait || trigger.action == Action::Stop),
        "`wait` and NOTIFY_AGENT_AND_STOP are not taken from a project's config; put this rule in your own"
    );
    Ok(Trigger { origin, ..trigger })
}

/// Whether a rule's regex matches the command. With no command, any valid one does.
fn applies(regex: &str, command: Option<&str>) -> Result<bool> {
    let syntax = pattern::parse(regex)?;
    let Some(command) = command else {
        return Ok(true);
    };
    // Nearly every rule names a word that this command lacks, and then nothing need be compiled.
    let may_match = fixed_texts(&syntax)
        .iter()
        .all(|text| command.contains(text));
    Ok(may_match && Pattern::new(regex)?.is_match(command))
}
