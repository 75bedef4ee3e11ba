//! The demo's first story: a real shell pipes a failing check to `tail`, and the agent gets the error all the same.

use anyhow::{Result, ensure};
use tripline_setup::sample::{PIPED_CHECK, PIPED_ERROR, Sandbox};

use super::breakage::Part;
use crate::terminal::{BOLD, DIM, GREEN, PLAIN, line};

/// macOS's own bash is too old for the traps.
const SHELL: &str = if cfg!(target_os = "macos") {
    "zsh"
} else {
    "bash"
};

pub fn show(sandbox: &Sandbox, part: Part) -> Result<()> {
    let story =
        "The agent pipes a sample type checker to tail, which drops its error and its exit code.";
    line(&[(BOLD, "A piped check. "), (PLAIN, story)])?;
    let (ran, told) =
        sandbox.pipe_failing_check(SHELL, "", &std::env::var("PATH")?, || part(&["watch"]))?;
    line(&[(DIM, "  ran       "), (PLAIN, PIPED_CHECK)])?;
    for text in ran.stdout.lines() {
        line(&[(DIM, "  printed   "), (PLAIN, text)])?;
    }
    line(&[
        (DIM, "  exited    "),
        (PLAIN, &ran.code.unwrap_or(-1).to_string()),
    ])?;
    for text in told.lines() {
        line(&[(GREEN, "  added     "), (PLAIN, text)])?;
    }
    ensure!(
        told.contains(PIPED_ERROR),
        "the agent was not told of the error behind tail"
    );
    Ok(())
}
