//! Hook inputs like the client's, for trying the hooks without one.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;

pub use crate::process::{Finished, run};

/// The file in a [`Sandbox`] that stands for `CLAUDE_ENV_FILE`.
const ENVIRONMENT_FILE: &str = "environment";
/// A sample checker's failure, whose error `tail` drops.
pub const PIPED_CHECK: &str = "./tsc --noEmit 2>&1 | tail -3";
pub const PIPED_ERROR: &str = "TS2304";
#[cfg(unix)]
const CHECKER: &str = "#!/bin/sh
echo \"cart.ts(3,30): error TS2304: Cannot find name 'Item'.\"
printf '%s\\n' 'Files:        214' 'Check time:   0.41s' 'Total time:   0.93s'
exit 2
";

/// A scratch folder that stands in for the user's config, state and project.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a hook with this process as its client.
    pub fn run_hook(&self, command: &mut Command, input: &Value) -> Result<Finished> {
        for variable in [
            "TRIPLINE_GUARD",
            "CLAUDE_CODE_USE_POWERSHELL_TOOL",
            "AI_AGENT",
        ] {
            command.env_remove(variable);
        }
        command
            .env("CLAUDE_PID", std::process::id().to_string())
            .env("CLAUDE_ENV_FILE", self.path(ENVIRONMENT_FILE))
            .env("CLAUDE_CODE_TMPDIR", self.0.path())
            .env("TRIPLINE_STATE_DIR", self.path("state"));
        run(
            command
                .env("CLAUDE_CONFIG_DIR", self.0.path())
                .env("CLAUDE_PROJECT_DIR", self.0.path()),
            &input.to_string(),
        )
    }

    /// Gives a hook one event of a guarded session, and returns what it has for the model.
    pub fn tell(&self, hook: &mut Command, event: &str, mut input: Value) -> Result<String> {
        let guarded = self.guarded_call("", Value::Null)?;
        input["hook_event_name"] = event.into();
        input["session_id"] = guarded["session_id"].clone();
        input["transcript_path"] = guarded["transcript_path"].clone();
        input["cwd"] = json!(self.0.path());
        let printed = self.run_hook(hook, &input)?.stdout;
        if printed.is_empty() {
            return Ok(printed);
        }
        let reply: Value = serde_json::from_str(&printed)?;
        let context = reply["hookSpecificOutput"]["additionalContext"].as_str();
        Ok(reply["reason"]
            .as_str()
            .or(context)
            .unwrap_or_default()
            .to_owned())
    }

    /// Runs [`PIPED_CHECK`] in a real shell, after its `profile`. Returns how that went, and what the hook has added.
    #[cfg(unix)]
    pub fn pipe_failing_check(
        &self,
        shell: &str,
        profile: &str,
        path: &str,
        hook: impl Fn() -> Result<Command>,
    ) -> Result<(Finished, String)> {
        use std::os::unix::fs::PermissionsExt;
        std::fs::write(self.path("tsc"), CHECKER)?;
        std::fs::set_permissions(self.path("tsc"), std::fs::Permissions::from_mode(0o700))?;
        let mut call = json!({"tool_name": "Bash", "tool_use_id": "call", "tool_input": {"command": PIPED_CHECK}});
        self.tell(&mut hook()?, "SessionStart", json!({}))?;
        self.tell(&mut hook()?, "PreToolUse", call.clone())?;
        let variables = std::fs::read_to_string(self.path(ENVIRONMENT_FILE))?;
        let mut shell = shell_call(shell, &format!("{profile}{variables}"), PIPED_CHECK);
        let ran = run(shell.env("PATH", path).current_dir(self.0.path()), "")?;
        call["tool_response"] = json!({"stdout": ran.stdout});
        Ok((ran, self.tell(&mut hook()?, "PostToolUse", call)?))
    }

    /// A PreToolUse input in a session whose prompt came from the Discord bridge.
    pub fn guarded_call(&self, tool: &str, tool_input: Value) -> Result<Value> {
        let transcript = self.path("transcript.jsonl");
        let prompt = json!({"role": "user", "content": "[ANDY-INTERNAL-TASK] [discord-thread] Review the change"});
        std::fs::write(
            &transcript,
            format!("{}\n", json!({"type": "user", "message": prompt})),
        )?;
        Ok(json!({
            "hook_event_name": "PreToolUse", "session_id": "guarded", "transcript_path": transcript,
            "tool_name": tool, "tool_input": tool_input,
        }))
    }
}

/// The PostToolUse input of a background shell that writes to `output`.
pub fn shell_started(id: &str, output: &Path, triggers: &Value) -> Value {
    json!({
        "hook_event_name": "PostToolUse", "session_id": "sample", "tool_name": "Bash",
        // An input that names no transcript can be taken for another host's.
        "transcript_path": output.with_file_name("sample.jsonl"),
        "tool_input": {"command": "sample", "run_in_background": true, "description": format!("Run it triggers={triggers}")},
        "tool_response": {"backgroundTaskId": id, "backgroundOutputPath": output},
    })
}

/// The shell of a Bash call, as the client starts it. `variables` is the text of the environment file.
pub fn shell_call(shell: &str, variables: &str, command: &str) -> Command {
    let quoted = match command
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "./_-".contains(c))
    {
        true => command.to_owned(),
        false => format!("'{}'", command.replace('\'', r#"'"'"'"#)),
    };
    let variables = variables.trim_end();
    let script =
        format!("true && {variables}\n: && eval {quoted} < /dev/null && pwd -P >| /dev/null");
    let mut call = Command::new(shell);
    call.args(["-c", &script]);
    call
}
