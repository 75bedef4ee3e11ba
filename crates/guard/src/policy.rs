//! What a hook input needs from the guard if its session is guarded. Pure.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::value::RawValue;
use tripline_protocol::environment::Environment;
use tripline_protocol::host::agent::{AgentCall, Background, Detached};
use tripline_protocol::host::tool::{BackgroundShell, Tool};
use tripline_protocol::input::{BackgroundTask, HookEvent, HookInput};
use tripline_protocol::text::clip;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Denies what the bash script denies.
    DropIn,
    /// Lets the work start, and waits for it.
    Hold,
}

#[derive(Debug)]
pub enum Need {
    Deny(Refusal),
    /// Run the agent with this input, which asks for the foreground.
    Foreground(Box<RawValue>),
    /// A workflow may start only if there is a transcript to show its end.
    Transcript,
    Hold(Task),
    /// A command ran past its timeout. The model asked for its result, so it is held like an agent.
    HoldShell(Task, ShellOwner),
    ShellWarning(ShellOwner),
    /// Work went to the background in a way that we don't know.
    Unknown(String),
    /// The turn is about to end with work outstanding.
    TurnEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Workflow,
    BackgroundAgent,
    RemoteAgent,
    Teammate,
    Monitor,
    LaterTurn,
}

/// Who started a background shell. That decides what becomes of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ShellOwner {
    /// The shell dies with the turn.
    Main,
    /// The shell dies with the agent's answer.
    ForegroundAgent,
    /// The agent is parked until the shell ends.
    BackgroundAgent,
}

/// Work that runs in the background.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub id: String,
    /// How to name it to the model and the user.
    pub label: String,
    /// It may have notified before under this id.
    pub ran_before: bool,
    /// A shell's output file, which shows its end where there is no transcript.
    pub output: Option<PathBuf>,
}

impl Task {
    /// A task from Stop's list.
    pub fn listed(listed: &BackgroundTask) -> Self {
        let description = listed.description.split(" triggers=").next();
        Self {
            id: listed.id.to_string(),
            label: format!(
                "{} {} ({})",
                clip(&listed.kind, 60),
                clip(&listed.id, 60),
                clip(description.unwrap_or_default(), 80)
            ),
            ran_before: true,
            output: None,
        }
    }
}

pub fn need(input: &HookInput, environment: &Environment, mode: Mode) -> Result<Option<Need>> {
    Ok(match (input.event, input.tool(), mode) {
        (HookEvent::PreToolUse, Tool::Agent, _) => {
            before_agent(input.tool_input()?, environment, mode)?
        }
        (HookEvent::PreToolUse, Tool::Workflow, Mode::DropIn) => {
            Some(Need::Deny(Refusal::Workflow))
        }
        (_, _, Mode::DropIn) => None,
        (HookEvent::PreToolUse, Tool::Workflow, _) => Some(Need::Transcript),
        (HookEvent::PreToolUse, Tool::Monitor, _) => Some(Need::Deny(Refusal::Monitor)),
        (HookEvent::PreToolUse, Tool::Schedule, _) => Some(Need::Deny(Refusal::LaterTurn)),
        (HookEvent::PostToolUse, Tool::Shell, _) => {
            let shell = input.background_shell()?;
            shell.map(|shell| after_shell(shell, !input.agent_id.is_empty()))
        }
        (HookEvent::PostToolUse, ..) => after_call(input)?,
        (HookEvent::Stop, ..) => {
            let outstanding =
                input.running_tasks().next().is_some() || !input.session_crons.is_empty();
            outstanding.then_some(Need::TurnEnd)
        }
        _ => None,
    })
}

fn before_agent(call: AgentCall, environment: &Environment, mode: Mode) -> Result<Option<Need>> {
    Ok(match (mode, call.background) {
        (Mode::DropIn, Background::Asked) => Some(Need::Deny(Refusal::BackgroundAgent)),
        (Mode::DropIn, Background::Declined | Background::Unclear) => None,
        (Mode::Hold, _) if call.is_remote => Some(Need::Deny(Refusal::RemoteAgent)),
        (Mode::Hold, _) if call.starts_teammate(environment) => Some(Need::Deny(Refusal::Teammate)),
        (Mode::Hold, Background::Declined) => None,
        _ => Some(Need::Foreground(call.in_foreground()?)),
    })
}

fn after_shell(shell: BackgroundShell, in_subagent: bool) -> Need {
    let owner = if shell.ends_with_subagent {
        ShellOwner::ForegroundAgent
    } else if in_subagent {
        ShellOwner::BackgroundAgent
    } else {
        ShellOwner::Main
    };
    if !shell.timed_out {
        return Need::ShellWarning(owner);
    }
    let task = Task {
        label: format!("shell {}", clip(&shell.id, 60)),
        id: shell.id,
        ran_before: false,
        output: shell.output,
    };
    Need::HoldShell(task, owner)
}

fn after_call(input: &HookInput) -> Result<Option<Need>> {
    let kind = if input.tool() == Tool::Workflow {
        "workflow"
    } else {
        "agent"
    };
    Ok(input.detached()?.map(|detached| match detached {
        Detached::Task { id, ran_before } => Need::Hold(Task {
            label: format!("{kind} {}", clip(&id, 60)),
            id,
            ran_before,
            output: None,
        }),
        Detached::Unknown { status } => Need::Unknown(format!(
            "{} answered with status `{}`",
            &*input.tool_name,
            clip(&status, 60)
        )),
    }))
}
