//! The start of a session: the lesson for the model, and unbuffered Python for its commands.

use std::fs::{self, File};
use std::io::Write;

use anyhow::Result;
use tripline_protocol::client::HOOKS_MODULES;
use tripline_protocol::environment::Environment;
use tripline_protocol::fault::{Blame, Cause};
use tripline_protocol::hook::Hook;
use tripline_protocol::input::HookEvent;
use tripline_protocol::state::StateDir;

use super::IsGuarded;
use super::presence::{self, has_full_module, has_module, module_has_tool};
use super::wording::{self, Form, Outlook};
use crate::redact;
use crate::triggers::declare;

const LESSON_MARK: &str = "owes-lesson";
/// It leaves alone a value that the user's profile or another hook sets.
const EXPORT: &str = "export PYTHONUNBUFFERED=\"${PYTHONUNBUFFERED-1}\"\n";
const PLAIN_EXPORT: &str = "export PYTHONUNBUFFERED=1\n";

/// What the module adds to a shell tool's description. With no WatchOutput, it must teach the fields too.
pub fn module_lesson(hook: &Hook) -> String {
    if module_has_tool(hook) {
        wording::lesson_beside_tool()
    } else {
        Form::Description.lesson(None)
    }
}

/// The form that a denial shows. The parameter breaks the tool's schema, so only the first module teaches it.
pub fn taught_form(hook: &Hook) -> Form {
    if has_module(hook) && !has_full_module(hook) {
        Form::Parameter
    } else {
        Form::Description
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
    Some(Form::Description.lesson(Some(outlook)))
}

/// A module can first make itself known at a prompt, so where there may be one, the lesson waits for that.
/// No prompt need follow a compaction.
fn postpone_lesson(hook: &Hook) -> bool {
    let may_have_module = hook.environment.client_version() >= Some(HOOKS_MODULES);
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
    hook.attempt(unbuffer_python);
    hook.attempt(|hook| {
        for problem in declare::config_problems(hook.config()) {
            hook.report(Cause::Config, problem);
        }
        for problem in redact::config_problems(&hook.full_config().redact) {
            hook.report(Cause::Config, problem);
        }
        Ok(())
    });
}

fn wants_unbuffered_python(hook: &Hook) -> bool {
    hook.config().python_unbuffered != Some(false)
        && hook.environment.get("PYTHONUNBUFFERED").is_none()
}

fn unbuffer_python(hook: &Hook) -> Result<()> {
    let is_wanted = wants_unbuffered_python(hook);
    let Some(path) = hook
        .environment
        .path("CLAUDE_ENV_FILE")
        .filter(|_| is_wanted)
    else {
        return Ok(());
    };
    let has_open_line =
        fs::read(&path).is_ok_and(|text| text.last().is_some_and(|&last| last != b'\n'));
    let line_end = if has_open_line { "\n" } else { "" };
    let export = if hook.environment.may_have_powershell_tool() {
        PLAIN_EXPORT
    } else {
        EXPORT
    };
    let file = File::options().create(true).append(true).open(&path);
    file.and_then(|mut file| write!(file, "{line_end}{export}"))
        .blame(Cause::EnvFile, || {
            format!("cannot export PYTHONUNBUFFERED through {}", path.display())
        })
}
