//! The start of a session: the lesson for the model, and the environment file for its commands.

use std::fs;

use anyhow::Result;
use tripline_protocol::environment::Environment;
use tripline_protocol::fault::{Blame, Cause};
use tripline_protocol::hook::Hook;
use tripline_protocol::input::HookEvent;
use tripline_protocol::state::StateDir;

use super::IsGuarded;
use super::keeping;
use super::presence::{self, has_module, module_has_tool};
use super::wording::{self, Outlook};
use crate::redact;
use crate::trigger::declare;

const LESSON_MARK: &str = "owes-lesson";
/// It leaves alone a value that the user's profile or another hook sets.
const EXPORT: &str = "export PYTHONUNBUFFERED=\"${PYTHONUNBUFFERED-1}\"";
const PLAIN_EXPORT: &str = "export PYTHONUNBUFFERED=1";

/// What the module adds to a shell tool's description. With no WatchOutput, it must teach the fields too.
pub fn module_lesson(hook: &Hook) -> String {
    if module_has_tool(hook) {
        wording::lesson_beside_tool()
    } else {
        wording::lesson(None)
    }
}

/// The lesson for a conversation that begins. With the module, it is in the tools' descriptions instead.
pub fn lesson(hook: &Hook, is_guarded: IsGuarded) -> Option<String> {
    let is_due = match hook.input.event {
        HookEvent::SessionStart => !postpone_lesson(hook),
        HookEvent::UserPromptSubmit => take_postponed_lesson(hook),
        HookEvent::SubagentStart => true,
        _ => false,
    };
    if !is_due || has_module(hook) || !has_background_calls(&hook.environment) {
        return None;
    }
    let outlook = if hook.input.event == HookEvent::SubagentStart || is_guarded(hook) {
        Outlook::EndsWithTurn
    } else {
        Outlook::IsWoken
    };
    Some(wording::lesson(Some(outlook)))
}

/// A module can first make itself known at a prompt, so where there may be one, the lesson waits for that.
/// No prompt need follow a compaction.
fn postpone_lesson(hook: &Hook) -> bool {
    let may_have_module = hook.environment.client_version().is_some();
    may_have_module
        && &*hook.input.source != "compact"
        && hook
            .client_dir()
            .and_then(|client| client.mark(LESSON_MARK))
            .is_ok()
}

fn take_postponed_lesson(hook: &Hook) -> bool {
    let Ok(client) = hook.client_dir() else {
        return false;
    };
    let is_owed = client.has_mark(LESSON_MARK);
    client.unmark(LESSON_MARK);
    is_owed
}

/// Whether a shell call can have `run_in_background`. Only the interactive client has Code Mode.
fn has_background_calls(environment: &Environment) -> bool {
    let is_code_mode = environment.is_on("CLAUDE_CODE_EXPERIMENTAL_CODE_MODE")
        && environment.client_is_interactive();
    !is_code_mode && !environment.is_on("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS")
}

/// A step that fails is reported, and does not keep the others from running.
pub fn start_session(hook: &Hook) {
    hook.attempt(|hook| StateDir::locate(&hook.environment).map(|state| state.sweep()));
    hook.attempt(presence::mark_session);
    hook.attempt(write_environment_file);
    hook.attempt(|hook| {
        for problem in declare::config_problems(hook.config()) {
            hook.report(Cause::Config, problem);
        }
        for problem in redact::config_problems(&hook.config().redact) {
            hook.report(Cause::Config, problem);
        }
        Ok(())
    });
}

/// Adds one line. A resumed session has the same file, so the line of its earlier client goes.
fn write_environment_file(hook: &Hook) -> Result<()> {
    let Some(path) = hook.environment.path("CLAUDE_ENV_FILE") else {
        return Ok(());
    };
    let unbuffers =
        hook.config().python_unbuffered && hook.environment.get("PYTHONUNBUFFERED").is_none();
    let export = if hook.environment.may_have_powershell_tool() {
        PLAIN_EXPORT
    } else {
        EXPORT
    };
    let loader = keeping::loader(hook)?;
    let commands = Vec::from_iter(
        unbuffers
            .then_some(export)
            .into_iter()
            .chain(loader.as_deref()),
    );

    let earlier = fs::read_to_string(&path).unwrap_or_default();
    let is_ours = |line: &str| line == EXPORT || line.contains(keeping::LOADER_SIGN);
    let mut lines = Vec::from_iter(
        earlier
            .lines()
            .filter(|line| !is_ours(line))
            .map(str::to_owned),
    );
    lines.extend((!commands.is_empty()).then(|| commands.join("; ")));
    let text = String::from_iter(lines.into_iter().map(|line| line + "\n"));
    if text != earlier {
        let failure = || {
            format!(
                "cannot set PYTHONUNBUFFERED or keep output through {}",
                path.display()
            )
        };
        fs::write(&path, text).blame(Cause::EnvFile, failure)?;
    }
    if loader.is_some() {
        hook.client_dir()?.mark(keeping::LOADED_MARK)?;
    }
    Ok(())
}
