//! The client's tools, and the parts of their input and results that we read.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::input::{HookEvent, HookInput, ToolCall, check_id, fields, is_true};
use crate::text::Text;

/// A tool, by what it means for background work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    /// Runs a command, perhaps in the background.
    Shell,
    Agent,
    Skill,
    Workflow,
    SendMessage,
    Monitor,
    /// Asks for a later turn.
    Schedule,
    /// Stops a shell or an agent.
    StopTask,
    /// Our own tool, which the hooks module adds.
    WatchOutput,
    Edit,
    /// Changes nothing, so it cannot be the cause of a shell's output.
    Read,
    Other,
}

impl Tool {
    pub fn named(name: &str) -> Self {
        match name {
            "Bash" | "PowerShell" => Self::Shell,
            "Agent" | "Task" => Self::Agent,
            "Skill" => Self::Skill,
            "Workflow" => Self::Workflow,
            "SendMessage" => Self::SendMessage,
            "WatchOutput" => Self::WatchOutput,
            "Monitor" => Self::Monitor,
            "CronCreate" | "ScheduleWakeup" => Self::Schedule,
            "TaskStop" | "KillShell" => Self::StopTask,
            "Edit" | "Write" | "MultiEdit" | "NotebookEdit" => Self::Edit,
            "Read" | "Grep" | "Glob" | "TaskOutput" | "BashOutput" | "ToolSearch" => Self::Read,
            _ => Self::Other,
        }
    }
}

/// The input of a [`Tool::Shell`].
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ShellCall {
    pub command: Text,
    pub description: Text,
    run_in_background: Option<Box<RawValue>>,
    timeout: Option<Box<RawValue>>,
    /// Not in the client's schema. The hooks module moves it into `description`.
    pub triggers: Option<Box<RawValue>>,
}

impl ShellCall {
    pub fn timeout(&self) -> Option<std::time::Duration> {
        let ms = self
            .timeout
            .as_deref()?
            .get()
            .trim_matches('"')
            .parse()
            .ok()?;
        Some(std::time::Duration::from_millis(ms))
    }

    pub fn asks_for_background(&self) -> bool {
        self.run_in_background.as_deref().is_some_and(is_true)
    }
}

/// A shell that has gone to the background.
pub struct BackgroundShell {
    pub id: String,
    /// An older client does not name it here: see [`ToolCall::output_path`].
    pub output: Option<PathBuf>,
    /// It was started in the foreground, and ran past its timeout.
    pub timed_out: bool,
    /// A foreground subagent started it, and its answer kills it.
    pub ends_with_subagent: bool,
}

/// How a command ended in the foreground.
pub struct ShellResult {
    /// `None` if it did not end by itself. A code that the client excuses is 0.
    pub code: Option<i64>,
    pub has_timed_out: bool,
    /// The output that the model gets.
    pub shown: String,
}

impl ShellResult {
    /// The text of a failure begins with a line such as `Exit code 2`.
    fn of_failure(text: &str) -> Self {
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        let has_timed_out =
            rest.starts_with("Command timed out") || first.starts_with("Command timed out");
        let code = first
            .strip_prefix("Exit code ")
            .and_then(|code| code.parse().ok());
        Self {
            code: code.filter(|_| !has_timed_out),
            has_timed_out,
            shown: rest.to_owned(),
        }
    }
}

impl HookInput {
    /// The result that this input reports, if it is that of a command which has ended in the foreground.
    pub fn shell_result(&self) -> Result<Option<ShellResult>> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Response {
            stdout: Text,
            interrupted: bool,
            background_task_id: Text,
            /// The model gets only a preview of such an output.
            persisted_output_path: Text,
        }
        Ok(match (self.tool(), self.event) {
            (Tool::Shell, HookEvent::PostToolUseFailure) => {
                Some(ShellResult::of_failure(&self.error))
            }
            (Tool::Shell, HookEvent::PostToolUse) => {
                let response: Response = self.tool_response()?;
                let is_whole = response.persisted_output_path.is_empty();
                response.background_task_id.is_empty().then(|| ShellResult {
                    code: (!response.interrupted).then_some(0),
                    has_timed_out: false,
                    shown: if is_whole {
                        response.stdout.0
                    } else {
                        String::new()
                    },
                })
            }
            _ => None,
        })
    }

    pub fn tool(&self) -> Tool {
        Tool::named(&self.tool_name)
    }

    /// The shell that this PostToolUse input reports, if its command did not end in the foreground.
    pub fn background_shell(&self) -> Result<Option<BackgroundShell>> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Response {
            background_task_id: Text,
            background_output_path: Text,
            timed_out_after_ms: Option<IgnoredAny>,
            backgrounded_by_user: Option<bool>,
            background_ends_with_final_response: Option<bool>,
        }
        if self.tool() != Tool::Shell {
            return Ok(None);
        }
        let response: Response = self.tool_response()?;
        if response.background_task_id.is_empty() {
            return Ok(None);
        }
        check_id("backgroundTaskId", &response.background_task_id)?;
        check_id("backgroundOutputPath", &response.background_output_path)?;
        let Text(path) = response.background_output_path;
        let output = (!path.is_empty()).then(|| PathBuf::from(path));
        // A client that does not name the output may not name the timeout either. There, a command
        // that nobody sent to the background has timed out.
        let timed_out = response.timed_out_after_ms.is_some()
            || (output.is_none()
                && response.backgrounded_by_user != Some(true)
                && !self.tool_input::<ShellCall>()?.asks_for_background());
        Ok(Some(BackgroundShell {
            id: response.background_task_id.0,
            output,
            timed_out,
            ends_with_subagent: response.background_ends_with_final_response == Some(true),
        }))
    }

    /// The file that a [`Tool::Edit`] is to change.
    pub fn edited_file(&self) -> Result<PathBuf> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Input {
            #[serde(alias = "notebook_path")]
            file_path: Text,
        }
        let Input { file_path } = self.tool_input()?;
        Ok(PathBuf::from(&*self.cwd).join(&*file_path))
    }

    /// The id that a [`Tool::StopTask`] was given.
    pub fn stopped_task(&self) -> Result<String> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Input {
            task_id: Text,
            shell_id: Text,
        }
        let Input { task_id, shell_id } = self.tool_input()?;
        check_id("task_id", &task_id)?;
        check_id("shell_id", &shell_id)?;
        Ok(if task_id.is_empty() {
            shell_id.0
        } else {
            task_id.0
        })
    }
}

impl ToolCall {
    /// The result of a command that ran and failed.
    pub fn shell_failure(&self) -> Option<ShellResult> {
        let Text(text) = serde_json::from_str(self.tool_response.as_deref()?.get()).ok()?;
        text.starts_with("Exit code ")
            .then(|| ShellResult::of_failure(&text))
    }

    /// Whether the client refused this call for its `triggers` parameter.
    pub fn was_refused_for_triggers(&self) -> bool {
        let response = self.tool_response.as_deref().map_or("", RawValue::get);
        Tool::named(&self.tool_name) == Tool::Shell
            && response.contains("InputValidationError")
            && fields::<ShellCall>(self.tool_input.as_deref())
                .is_ok_and(|input| input.triggers.is_some())
    }

    /// The output file that the text of this call's result names. Its stem is the shell's id.
    pub fn output_path(&self) -> Option<PathBuf> {
        const ENDING: &str = ".output";
        if Tool::named(&self.tool_name) != Tool::Shell {
            return None;
        }
        let Text(result) = serde_json::from_str(self.tool_response.as_deref()?.get()).ok()?;
        let (_, rest) = result.rsplit_once("Output is being written to: ")?;
        let line = rest.lines().next()?;
        Some(line[..line.rfind(ENDING)? + ENDING.len()].into())
    }
}
