//! The demo's first story: a real shell pipes a failing check to `tail`, and the agent gets the error all the same.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tripline_setup::sample::{self, Sandbox};

use super::part;
use crate::terminal::{BOLD, DIM, GREEN, PLAIN, line};

const COMMAND: &str = "tsc --noEmit 2>&1 | tail -3";
/// macOS's own bash is too old for the traps.
const SHELL: &str = if cfg!(target_os = "macos") {
    "zsh"
} else {
    "bash"
};
const CHECKER: &str = "#!/bin/sh
echo \"cart.ts(3,30): error TS2304: Cannot find name 'Item'.\"
printf '%s\\n' 'Files:        214' 'Check time:   0.41s' 'Total time:   0.93s'
exit 2
";

pub fn show(sandbox: &Sandbox) -> Result<()> {
    let story =
        "The agent pipes a sample type checker to tail, which drops its error and its exit code.";
    line(&[(BOLD, "A piped check. "), (PLAIN, story)])?;
    fs::write(sandbox.path("tsc"), CHECKER)?;
    fs::set_permissions(sandbox.path("tsc"), fs::Permissions::from_mode(0o700))?;

    let call =
        json!({"tool_name": "Bash", "tool_use_id": "call", "tool_input": {"command": COMMAND}});
    hook(sandbox, "SessionStart", json!({}))?;
    hook(sandbox, "PreToolUse", call.clone())?;
    let variables = fs::read_to_string(sandbox.path(sample::ENVIRONMENT_FILE))?;
    let path = format!("{}:{}", sandbox.path("").display(), std::env::var("PATH")?);
    let ran = sample::shell_call(SHELL, &variables, COMMAND)
        .env("PATH", path)
        .output()?;
    let shown = String::from_utf8_lossy(&ran.stdout);
    line(&[(DIM, "  ran       "), (PLAIN, COMMAND)])?;
    for text in shown.lines() {
        line(&[(DIM, "  printed   "), (PLAIN, text)])?;
    }
    line(&[
        (DIM, "  exited    "),
        (PLAIN, &ran.status.code().unwrap_or(-1).to_string()),
    ])?;

    let mut ended = call;
    ended["tool_response"] = json!({"stdout": shown});
    let told = hook(sandbox, "PostToolUse", ended)?;
    for text in told.lines() {
        line(&[(GREEN, "  added     "), (PLAIN, text)])?;
    }
    ensure!(
        told.contains("TS2304"),
        "the agent was not told of the error behind tail"
    );
    Ok(())
}

/// Returns what the hook has for the model.
fn hook(sandbox: &Sandbox, event: &str, mut input: Value) -> Result<String> {
    input["hook_event_name"] = event.into();
    input["session_id"] = "demo".into();
    input["transcript_path"] = json!(sandbox.path("shop/demo.jsonl"));
    input["cwd"] = json!(sandbox.path(""));
    let printed = sandbox.run_hook(&mut part(&["watch"])?, &input)?.stdout;
    let reply: Value = serde_json::from_str(&printed).unwrap_or_default();
    let context = reply["hookSpecificOutput"]["additionalContext"].as_str();
    Ok(context.unwrap_or_default().to_owned())
}
