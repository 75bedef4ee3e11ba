//! A call of the WatchOutput tool and its result, as the client passes them to hooks.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tripline_protocol::host::tool::Tool;
use tripline_protocol::input::{HookEvent, HookInput};
use tripline_protocol::text::Text;

use crate::watch::WatchId;

/// The `shell` of a call that the module makes only so that its PreToolUse hook starts a waiter.
const NO_SHELL: &str = "tripline-calls-a-waiter";

/// The result of a call with no triggers while a run is in progress. A hook can be held for longer than the
/// module's own process, and Esc ends it, so the call's PostToolUse hook waits and answers.
pub const ANSWER_FOLLOWS: &str = "A run was in progress. The answer follows.";
const DEFAULT_WITHIN_SECONDS: f64 = 30.0;
const MAX_WITHIN_SECONDS: f64 = 3600.0;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Call {
    pub triggers: Option<Box<RawValue>>,
    pub shell: Text,
    /// The module gives the path that the user's rules were asked about, and `given` as the model wrote it.
    pub file: Text,
    pub given: Option<Text>,
    within: Option<f64>,
}

/// The call's result. Its PostToolUse hook reads it too.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// The watch on which it has armed triggers.
    pub watch: Option<WatchId>,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Call {
    /// How long a call with no triggers waits for runs in progress.
    pub fn within(&self) -> Result<Duration> {
        let seconds = self.within.unwrap_or(DEFAULT_WITHIN_SECONDS);
        ensure!(
            (0.0..=MAX_WITHIN_SECONDS).contains(&seconds),
            "`within` is from 0 to {MAX_WITHIN_SECONDS} seconds"
        );
        Ok(Duration::from_secs_f64(seconds))
    }
}

/// Whether this PostToolUse input is that of a call which has left its answer to this hook.
pub fn is_waiting_question(input: &HookInput) -> bool {
    input.event == HookEvent::PostToolUse
        && input.tool() == Tool::WatchOutput
        && input
            .tool_response()
            .is_ok_and(|outcome: Outcome| outcome.text == ANSWER_FOLLOWS)
}

pub fn waiter_call() -> serde_json::Value {
    serde_json::json!({"tool": "WatchOutput", "shell": NO_SHELL, "triggers": []})
}

pub fn is_waiter_call(input: &HookInput) -> bool {
    input.tool() == Tool::WatchOutput
        && input
            .tool_input()
            .is_ok_and(|call: Call| &*call.shell == NO_SHELL)
}

/// The watch that this PostToolUse input reports as armed.
pub fn armed_watch(input: &HookInput) -> Option<WatchId> {
    let is_result = input.event == HookEvent::PostToolUse && input.tool() == Tool::WatchOutput;
    is_result.then(|| input.tool_response::<Outcome>().ok()?.watch)?
}
