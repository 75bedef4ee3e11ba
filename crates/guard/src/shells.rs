//! Background shells. One may be a server that never ends, so it is for the model to say whether to wait.

use anyhow::Result;
use tripline_protocol::client::task_tag;
use tripline_protocol::fault::Cause;
use tripline_protocol::hook::Hook;
use tripline_protocol::host::transcript::RECENT_BYTES;
use tripline_protocol::output::Reply;

use crate::marks::{self, HAS_WATCHER};
use crate::policy::{ShellOwner, Task};
use crate::{advice, hold};

/// PostToolUse: tells the model what will become of the shell.
pub fn after_launch(hook: &Hook, owner: ShellOwner) -> Reply {
    note_owner(hook, owner);
    let advice = advice::shell_started(owner, marks::is_set(hook, HAS_WATCHER));
    Reply::for_model(Some(advice))
}

/// PostToolUse: holds the result of a command that ran past its timeout, if its end can be seen.
pub fn after_timeout(hook: &Hook, mut task: Task, owner: ShellOwner) -> Reply {
    if hold::transcript_appears(hook) {
        // A program can print the exit marker itself, so the transcript is the better witness.
        task.output = None;
    } else if task.output.is_none() {
        return after_launch(hook, owner);
    }
    note_owner(hook, owner);
    hold::after_launch(hook, task)
}

fn note_owner(hook: &Hook, owner: ShellOwner) {
    if owner != ShellOwner::BackgroundAgent {
        return;
    }
    hook.attempt(|hook| -> Result<()> {
        if let Some(shell) = hook.input.background_shell()? {
            hook.client_dir()?
                .mark(&marks::owns_shell(hook, &shell.id))?;
        }
        Ok(())
    });
}

/// Stop, when nothing else keeps the turn going: the model hears once of each shell that would die. If
/// it has heard of them all, the turn ends and the user is told.
pub fn at_turn_end(hook: &Hook) -> Reply {
    let listed = hook.input.running_tasks().filter(|task| task.is_shell());
    let mut shells: Vec<_> = listed.map(Task::listed).collect();
    if shells.is_empty() {
        return Reply::default();
    }
    // The list is as old as this Stop, which the watcher may have held for long.
    let mut ended = Vec::new();
    let mut recent = hold::transcript_length(hook).saturating_sub(RECENT_BYTES);
    let read = hold::notifications(hook, &mut recent, |notification| {
        // A notification without a status is about a shell that still runs.
        let has_status = task_tag(&notification.text, "status").is_some();
        if has_status && shells.iter().any(|shell| shell.id == notification.task) {
            ended.push(notification);
        }
    });
    if let Err(error) = read {
        hook.report(Cause::Input, format!("cannot read the transcript: {error}"));
    }
    shells.retain(|shell| ended.iter().all(|end| end.task != shell.id));
    ended.retain(|end| is_first_time(hook, "end-told", &end.task));
    let mut untold = shells.clone();
    untold.retain(|shell| is_first_time(hook, "shell-told", &shell.id));

    let mut reply = Reply::default();
    if !ended.is_empty() {
        reply.merge(Reply::for_model(Some(advice::results(&ended))));
    }
    if !untold.is_empty() {
        let warning = advice::shells_will_die(&untold, marks::is_set(hook, HAS_WATCHER));
        reply.merge(Reply::for_model(Some(warning)));
    }
    if !reply.goes_on() && !shells.is_empty() {
        reply.tell_user(&advice::lost(&shells, 0));
    }
    reply
}

/// Notes that something is said of a shell. With no state, only a turn's first Stop counts as first.
fn is_first_time(hook: &Hook, what: &str, shell: &str) -> bool {
    hook.attempt(|hook| hook.client_dir()?.mark(&format!("{what}-{shell}")))
        .unwrap_or(!hook.input.stop_hook_active)
}
