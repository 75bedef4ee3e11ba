//! Hook inputs like the client's, for trying the hooks without one.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;

pub use crate::process::{Finished, run};

/// The file in a [`Sandbox`] that stands for `CLAUDE_ENV_FILE`.
pub const ENVIRONMENT_FILE: &str = "environment";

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
