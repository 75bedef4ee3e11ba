//! Agents and workflows: what a call asks for, what the client makes of it, and what its result shows.

use std::fmt::{self, Write};

use anyhow::Result;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::tool::Tool;
use crate::client::{BACKGROUND_BY_DEFAULT, INTERACTIVE_ALWAYS_BACKGROUND, Version};
use crate::environment::Environment;
use crate::input::{BackgroundTask, HookInput, check_id, is_true};
use crate::text::Text;

/// What is known of the client that runs the hook.
pub struct Client {
    pub version: Option<Version>,
    forks_agents: bool,
}

impl Client {
    pub fn new(environment: &Environment, version_in_transcript: Option<Version>) -> Self {
        let interactive = environment.client_is_interactive();
        let forks_agents = environment
            .get("CLAUDE_CODE_FORK_SUBAGENT")
            .map_or(interactive, |on| !matches!(on, "0" | "false"));
        Self {
            version: environment.client_version().or(version_in_transcript),
            forks_agents,
        }
    }

    pub fn backgrounds_by_default(&self) -> bool {
        self.version >= Some(BACKGROUND_BY_DEFAULT)
    }

    pub fn ignores_foreground(&self) -> bool {
        self.version >= Some(INTERACTIVE_ALWAYS_BACKGROUND) && self.forks_agents
    }
}

/// Whether an Agent call with a `name` starts a teammate. Only the interactive client has them.
fn has_teams(environment: &Environment) -> bool {
    environment.client_is_interactive() && environment.is_on("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS")
}

/// What a call says in `run_in_background`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Background {
    #[default]
    Omitted,
    Asked,
    Declined,
    /// Any other value.
    Unclear,
}

/// The input of a [`Tool::Agent`].
#[derive(Default)]
pub struct AgentCall {
    pub background: Background,
    pub is_remote: bool,
    is_named: bool,
    /// Each field but `run_in_background`, as JSON with a comma after it. So the ones that we don't know
    /// go back to the client as they came, and many small ones take no more memory than their text.
    other_fields: String,
}

impl AgentCall {
    pub fn starts_teammate(&self, environment: &Environment) -> bool {
        self.is_named && has_teams(environment)
    }

    /// The same input, asking for the foreground.
    pub fn in_foreground(self) -> Result<Box<RawValue>> {
        let json = ["{", &self.other_fields, r#""run_in_background":false}"#].concat();
        Ok(RawValue::from_string(json)?)
    }
}

impl<'de> Deserialize<'de> for AgentCall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(AgentCallVisitor)
    }
}

struct AgentCallVisitor;

impl<'de> Visitor<'de> for AgentCallVisitor {
    type Value = AgentCall;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<AgentCall, A::Error> {
        let mut call = AgentCall::default();
        while let Some((name, value)) = fields.next_entry::<&RawValue, &RawValue>()? {
            match name.get() {
                r#""run_in_background""# => {
                    call.background = match value.get() {
                        "null" => Background::Omitted,
                        "false" => Background::Declined,
                        _ if is_true(value) => Background::Asked,
                        _ => Background::Unclear,
                    };
                    continue;
                }
                r#""isolation""# => call.is_remote = value.get() == r#""remote""#,
                r#""name""# => call.is_named = !matches!(value.get(), "null" | r#""""#),
                _ => {}
            }
            let _ = write!(call.other_fields, "{name}:{value},");
        }
        Ok(call)
    }
}

/// Work that goes on after its call has returned.
pub enum Detached {
    Task {
        id: String,
        /// It was resumed, and has notified before under this id.
        ran_before: bool,
    },
    /// The result is of a kind that we don't know.
    Unknown { status: String },
}

impl HookInput {
    /// The agent or workflow that this PostToolUse input leaves running.
    pub fn detached(&self) -> Result<Option<Detached>> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Response {
            status: Text,
            background: Option<bool>,
            agent_id: Text,
            task_id: Text,
            resumed_agent_id: Text,
        }
        let always_starts_work = match self.tool() {
            Tool::Agent | Tool::Workflow => true,
            Tool::Skill | Tool::SendMessage => false,
            _ => return Ok(None),
        };
        let response: Response = self.tool_response()?;
        check_id("agentId", &response.agent_id)?;
        check_id("taskId", &response.task_id)?;
        check_id("resumedAgentId", &response.resumed_agent_id)?;
        let Text(status) = response.status;
        let task = |Text(id), ran_before| Some(Detached::Task { id, ran_before });
        let is_launched = status == "async_launched" || response.background == Some(true);
        let has_ended = matches!(&*status, "" | "completed" | "failed");
        Ok(if !response.resumed_agent_id.is_empty() {
            task(response.resumed_agent_id, true)
        } else if is_launched && !response.agent_id.is_empty() {
            task(response.agent_id, false)
        } else if is_launched && !response.task_id.is_empty() {
            task(response.task_id, false)
        } else if is_launched || (always_starts_work && !has_ended) {
            Some(Detached::Unknown { status })
        } else {
            None
        })
    }

    /// The tasks that still run, by the list in a Stop or SubagentStop input.
    pub fn running_tasks(&self) -> impl Iterator<Item = &BackgroundTask> {
        let listed = self.background_tasks.iter().flatten();
        listed
            .filter(|task| !matches!(&*task.status, "completed" | "failed" | "killed" | "stopped"))
    }
}
