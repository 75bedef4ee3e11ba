//! `tripline rules`.

use anyhow::Result;
use tripline_protocol::config::{Config, FILE_NAME, Rule};
use tripline_protocol::text::printable;
use tripline_setup::scope::{Places, Scope};
use tripline_watch::trigger::{Trigger, declare};

use crate::terminal::{BOLD, DIM, PLAIN, line, say};

/// False if a command is given and no rule arms anything for it.
pub fn run(words: &[String]) -> Result<bool> {
    let config = crate::cli::config()?;
    if !words.is_empty() {
        return show_matches(&config, &words.join(" "));
    }
    warn(&declare::config_problems(&config));
    for rule in &config.rules {
        heading(rule)?;
        for trigger in &rule.triggers {
            say(&format!("  {}", trigger.value))?;
        }
    }
    if config.rules.is_empty() {
        let file = Places::here()?.folder(Scope::Project)?.join(FILE_NAME);
        say(&format!(
            "No standing rules. `tripline init` shows how to write one in {}.",
            file.display()
        ))?;
    }
    Ok(true)
}

/// What a hook would arm for this command.
pub fn armed_by(config: &Config, command: &str) -> Vec<Trigger> {
    let mut triggers = Vec::new();
    declare::add_standing(&mut triggers, command, config, &mut Vec::new());
    triggers
}

fn show_matches(config: &Config, command: &str) -> Result<bool> {
    // All the rules together decide what is armed. Each is then tried alone, to find whose triggers those are.
    let mut unclaimed = Vec::new();
    let mut problems = Vec::new();
    declare::add_standing(&mut unclaimed, command, config, &mut problems);
    warn(&problems);
    if unclaimed.is_empty() {
        say("No rule arms anything for that command. `tripline rules` lists them.")?;
        return Ok(false);
    }
    let mut alone = Config {
        presets: config.presets.clone(),
        ..Config::default()
    };
    for rule in &config.rules {
        alone.rules = vec![rule.clone()];
        let triggers = armed_by(&alone, command);
        if !triggers.is_empty() {
            heading(rule)?;
        }
        for trigger in triggers {
            if let Some(index) = unclaimed.iter().position(|armed| *armed == trigger) {
                unclaimed.remove(index);
                line(&[(DIM, "  arms   "), (PLAIN, &trigger.to_string())])?;
            } else {
                let why = "an earlier rule has it, or a limit is reached";
                line(&[(DIM, &format!("  skips  {trigger}: {why}"))])?;
            }
        }
    }
    Ok(true)
}

fn heading(rule: &Rule) -> Result<()> {
    let place = &rule.command.place;
    let file_and_line = place.strip_suffix(": watch.command").unwrap_or(place);
    Ok(line(&[
        (BOLD, &rule.command.value),
        (DIM, &format!("  {file_and_line}")),
    ])?)
}

fn warn(problems: &[String]) {
    for problem in problems {
        eprintln!("tripline: {}", printable(problem));
    }
}
