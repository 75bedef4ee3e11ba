//! Turns a hook's input into the session's terms.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tripline_protocol::client::EACH_CALL;
use tripline_protocol::hook::Hook;
use tripline_protocol::host::prompt::Prompt;
use tripline_protocol::host::prompt::job_code;
use tripline_protocol::host::tool::{ShellCall, Tool};
use tripline_protocol::input::{BackgroundTask, HookEvent, HookInput};

use super::{IsGuarded, tool_call};
use crate::event::seqs_in;
use crate::ports;
use crate::session::checks::is_prose;
use crate::session::input::Fact;
use crate::turn::events::CallKind;
use crate::turn::events::{Agent, HostEvent, PromptKind, Seq, StillRunning, TurnId};
use crate::watch::WatchId;

pub fn agent(input: &HookInput) -> Agent {
    if input.agent_id.is_empty() {
        Agent::Main
    } else {
        Agent::Subagent(input.agent_id.to_string())
    }
}

pub fn conversation(input: &HookInput) -> Fact<'_> {
    Fact::Conversation {
        id: &input.session_id,
        transcript: input.transcript_path.to_string().into(),
    }
}

pub fn turn(input: &HookInput) -> Option<TurnId> {
    (!input.prompt_id.is_empty()).then(|| TurnId(input.prompt_id.to_string()))
}

/// Whether this is the end of a call, under settings that have no PostToolBatch.
pub fn stands_in_for_batch(hook: &Hook) -> bool {
    let ends_call = matches!(
        hook.input.event,
        HookEvent::PostToolUse | HookEvent::PostToolUseFailure
    );
    ends_call && hook.flag.as_deref() == Some(EACH_CALL)
}

/// Whether this input can give a [`host_event`]. If not, the state need not be opened.
pub fn concerns_session(input: &HookInput) -> bool {
    match input.event {
        _ if tool_call::is_waiter_call(input) => false,
        HookEvent::UserPromptSubmit
        | HookEvent::PreToolUse
        | HookEvent::PostToolBatch
        | HookEvent::Stop => true,
        HookEvent::PostToolUse => {
            input.tool() == Tool::StopTask
                || tool_call::armed_watch(input).is_some()
                || tool_call::is_waiting_question(input)
        }
        HookEvent::SubagentStop => !input.agent_id.is_empty(),
        _ => false,
    }
}

/// The main agent is about to make a call that an abort would cut short for good.
pub fn plans_agent_call(input: &HookInput) -> bool {
    input.event == HookEvent::PreToolUse
        && agent(input) == Agent::Main
        && matches!(input.tool(), Tool::Agent | Tool::Skill)
}

/// The event of an input that [`concerns_session`].
pub fn host_event(hook: &Hook, is_guarded: IsGuarded) -> Result<HostEvent> {
    let input = &hook.input;
    let agent = agent(input);
    let turn = turn(input);
    Ok(match input.event {
        HookEvent::UserPromptSubmit => HostEvent::Prompt {
            kind: prompt_kind(hook, is_guarded),
            turn,
        },
        HookEvent::PreToolUse => HostEvent::CallPlanned {
            agent,
            turn,
            kind: call_kind(input),
            runs_agent: plans_agent_call(input),
        },
        HookEvent::PostToolUse => HostEvent::TaskStopped {
            agent,
            task: input.stopped_task()?,
        },
        HookEvent::PostToolBatch => HostEvent::CallsDone { agent },
        HookEvent::Stop => HostEvent::TurnEnding {
            agent: Agent::Main,
            running: input.background_tasks.as_deref().map(still_running),
            goes_on_quietly: !hook.environment.client_is_interactive(),
            wait_for_runs: hook.config().stop_wait,
        },
        _ => HostEvent::TurnEnding {
            agent,
            running: None,
            goes_on_quietly: false,
            wait_for_runs: hook.config().stop_wait,
        },
    })
}

fn prompt_kind(hook: &Hook, is_guarded: IsGuarded) -> PromptKind {
    let prompt = &*hook.input.prompt;
    match Prompt::classify(prompt) {
        Prompt::Typed => PromptKind::Typed {
            guarded: is_guarded(hook),
            reported_on_enter: hook.environment.client_is_interactive(),
        },
        Prompt::Wake => PromptKind::Wake(seqs_in(prompt).map(Seq).collect()),
        Prompt::Task { id, status } => {
            let has_ended = status.is_some_and(|status| status != "running");
            let was_stopped = matches!(status, Some("killed" | "stopped"));
            PromptKind::TaskNews {
                was_stopped,
                ended: has_ended.then(|| WatchId(id.to_owned())),
                exit_code: job_code(prompt).filter(|_| !was_stopped),
            }
        }
    }
}

fn call_kind(input: &HookInput) -> CallKind {
    let command = |call: ShellCall| CallKind::Command {
        folder: folder_of(&call.command, input),
        writes: !call.asks_for_background() && edits_files(&call.command),
        ports: ports_asked_by(&call),
    };
    let kind = match input.tool() {
        Tool::Edit => input.edited_file().map(CallKind::Edit),
        Tool::Shell => input.tool_input().map(command),
        _ => Ok(CallKind::Other),
    };
    kind.unwrap_or(CallKind::Other)
}

/// The local ports that a foreground call names.
pub fn ports_asked_by(call: &ShellCall) -> Vec<u16> {
    if call.asks_for_background() {
        Vec::new()
    } else {
        ports::named_by(&call.command)
    }
}

/// Where a command does its work: the agent's folder, or the one that a `cd` at its start names.
pub fn folder_of(command: &str, input: &HookInput) -> PathBuf {
    let here = Path::new(&*input.cwd);
    let rest = command.trim_start().strip_prefix("cd ").unwrap_or_default();
    let named = rest.split(['&', ';', '\n']).next().unwrap_or_default();
    let folder = here.join(named.trim().trim_matches(['"', '\'']));
    if folder.is_dir() {
        folder
    } else {
        here.to_owned()
    }
}

/// Whether a command looks as if it changes a file. It is a guess, which only decides how soon a match
/// wakes, and whether the end of a turn waits a moment for a run.
fn edits_files(command: &str) -> bool {
    const WRITERS: [&str; 8] = [
        "touch",
        "cp",
        "mv",
        "patch",
        "-i",
        "--write",
        "--fix",
        "Set-Content",
    ];
    let runs_sed = command.contains("sed ");
    let mut words = command.split_whitespace();
    while let Some(word) = words.next() {
        let target = match word {
            ">" | ">>" | "tee" => words.find(|word| !word.starts_with('-')),
            _ => word.strip_prefix('>'),
        };
        let writes_to_file = target.is_some_and(|target| !only_keeps_output(target));
        if writes_to_file || (WRITERS.contains(&word) && (word != "-i" || runs_sed)) {
            return true;
        }
    }
    false
}

/// Whether the target of a redirect is a stream, a device, a log or prose, which no watcher builds from.
fn only_keeps_output(target: &str) -> bool {
    let target = target.trim_matches(['"', '\'', ';']);
    target.starts_with('&')
        || target.starts_with("/dev/")
        || target.ends_with(".log")
        || is_prose(Path::new(target))
}

fn still_running(tasks: &[BackgroundTask]) -> StillRunning {
    let shells = tasks.iter().filter(|task| task.is_shell());
    StillRunning {
        shells: shells.map(|task| WatchId(task.id.to_string())).collect(),
        has_agents: tasks.iter().any(|task| !task.is_shell()),
    }
}

#[cfg(test)]
mod tests {
    use super::edits_files;

    #[test]
    fn keeping_a_log_is_no_edit() {
        for command in [
            "npm test 2>&1 | tee -a test.log",
            "make >build.log; ls",
            "ls > /dev/null",
            "echo no >&2",
        ] {
            assert!(!edits_files(command), "{command}");
        }
        for command in [
            "echo x | tee src/a.ts",
            "cat > a.ts <<E",
            "sed -i s/a/b/ a.ts > sed.log",
        ] {
            assert!(edits_files(command), "{command}");
        }
    }
}
