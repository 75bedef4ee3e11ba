//! `tripline status` and `tripline log`.

use anyhow::Result;
use serde_json::json;
use tripline_protocol::environment::Environment;
use tripline_protocol::text::{ago, clip, inert};
use tripline_watch::manage::{self, LoggedEvent, ShellStatus};

use crate::naming;
use crate::terminal::{self, BOLD, DIM, GREEN, PLAIN, RED, YELLOW, line, say};

const NOT_LISTENING: &str = "  Nothing is listening. The agent's next prompt or shell call starts that again, and no match is lost.";

pub fn status(as_json: bool) -> Result<()> {
    let shells = manage::status(&Environment::current())?;
    if as_json {
        return Ok(terminal::json(&json!({"shells": shells}))?);
    }
    if shells.is_empty() {
        say("No background shells.")?;
    }
    shells.iter().try_for_each(print_shell)
}

/// The command, after the name by which the screen knows the shell, unless that is part of the command.
fn title(shell: &ShellStatus) -> String {
    if shell.command.contains(shell.name.trim_end_matches('…')) {
        shell.command.clone()
    } else {
        format!("{}: {}", shell.name, shell.command)
    }
}

/// "Running" is a watcher's state, so a shell that has none is merely "up".
fn print_shell(shell: &ShellStatus) -> Result<()> {
    let (style, word) = match shell.state {
        _ if !shell.running => (DIM, "ended"),
        None => (GREEN, "up"),
        Some(word @ ("passing" | "up")) => (GREEN, word),
        Some("failing") => (RED, "failing"),
        Some(other) => (YELLOW, other),
    };
    line(&[
        (BOLD, &shell.shell_id),
        (style, &format!("  {word:<9}")),
        (PLAIN, &inert(&clip(&title(shell), 80))),
        (YELLOW, if shell.muted { "  muted" } else { "" }),
    ])?;
    if shell.triggers.is_empty() && shell.state.is_none() {
        line(&[(DIM, "  no triggers")])?;
    }
    for trigger in &shell.triggers {
        let style = if trigger.armed { PLAIN } else { DIM };
        let state = if trigger.failing { "  failing" } else { "" };
        line(&[
            (
                style,
                &format!("  {:>6} × {}", trigger.count, trigger.label),
            ),
            (RED, state),
        ])?;
    }
    if let Some(last) = &shell.last_event {
        let waiting = match shell.waiting {
            0 => String::new(),
            matches => format!(" ({matches} not delivered yet)"),
        };
        line(&[
            (DIM, &format!("  last, {}{waiting}: ", ago(last.at))),
            (PLAIN, &inert(&clip(&last.text, 120))),
        ])?;
    }
    if shell.running && !shell.listening && shell.triggers.iter().any(|trigger| trigger.armed) {
        line(&[(YELLOW, NOT_LISTENING)])?;
    }
    Ok(())
}

pub fn log(shell: Option<&str>, as_json: bool) -> Result<()> {
    let id = shell.map(naming::id_for).transpose()?;
    let events = manage::log(&Environment::current(), id.as_deref())?;
    if as_json {
        return Ok(terminal::json(&json!({"events": events}))?);
    }
    if events.is_empty() {
        say("No events yet.")?;
    }
    for event in &events {
        print_event(event)?;
    }
    Ok(())
}

fn print_event(event: &LoggedEvent) -> Result<()> {
    let count = if event.count > 1 {
        format!(" ×{}", event.count)
    } else {
        String::new()
    };
    line(&[
        (BOLD, &event.shell_id),
        (
            PLAIN,
            &inert(&format!("  {}: {}{count}", event.name, event.text)),
        ),
    ])?;
    let fate = match (event.delivered_at, event.why_not) {
        (Some(at), _) => format!(
            "delivered {:.1} s later",
            at.saturating_sub(event.matched_at) as f64 / 1000.0
        ),
        (None, why_not) => format!("not delivered: {}", why_not.unwrap_or_default()),
    };
    Ok(line(&[(
        DIM,
        &format!("  {}, {fate}", ago(event.matched_at)),
    )])?)
}
