//! The end of a turn: waits for work that got past the hold, and says what will be lost.

use tripline_protocol::fault::Cause;
use tripline_protocol::hook::Hook;
use tripline_protocol::input::BackgroundTask;
use tripline_protocol::output::Reply;
use tripline_protocol::state::ClientDir;
use tripline_protocol::text::clip;

use crate::policy::Task;
use crate::{advice, hold, marks, shells};

/// The task types whose end the client announces.
const KNOWN: [&str; 3] = ["subagent", "workflow", MCP_CALL];
/// A slow MCP call that the client has moved to the background.
const MCP_CALL: &str = "MCP task";
/// One task may keep a turn from ending this often.
const MAX_HOLDS: u32 = 3;

pub fn answer(hook: &Hook) -> Reply {
    let mut held = Vec::new();
    let mut lost = Vec::new();
    for listed in hook.input.running_tasks().filter(|task| !task.is_shell()) {
        if !KNOWN.contains(&&*listed.kind) {
            let kind = clip(&listed.kind, 60);
            hook.report(
                Cause::Client,
                format!("the guard cannot wait for a task of type `{kind}`"),
            );
        }
        let task = Task::listed(listed);
        if shows_its_end(hook, listed) && take_hold(hook, &task) {
            held.push(task);
        } else {
            lost.push(task);
        }
    }
    if !held.is_empty() {
        return hold_turn(hook, held);
    }

    let mut reply = Reply::default();
    if !marks::watcher_speaks_of_shells(hook) {
        reply = shells::at_turn_end(hook);
    }
    let scheduled = hook.input.session_crons.len();
    if !reply.goes_on() && (!lost.is_empty() || scheduled > 0) {
        reply.tell_user(&advice::lost(&lost, scheduled));
    }
    reply
}

/// Whether [`answer`] keeps this turn going. Another process may ask while it runs: marks are only ever
/// added, so a yes is never wrong.
pub fn holds_turn(hook: &Hook, dir: &ClientDir) -> bool {
    hook.input.running_tasks().any(|listed| {
        let task = Task::listed(listed);
        shows_its_end(hook, listed)
            && !dir.has_mark(&hold::overdue_mark(hook, &task))
            && !dir.has_mark(&hold_mark(hook, &task, MAX_HOLDS - 1))
    })
}

fn shows_its_end(hook: &Hook, listed: &BackgroundTask) -> bool {
    match &*listed.kind {
        MCP_CALL => hold::has_transcript(hook),
        kind => KNOWN.contains(&kind),
    }
}

/// Waits for the tasks, and goes on with what became of them.
fn hold_turn(hook: &Hook, tasks: Vec<Task>) -> Reply {
    let count = tasks.len();
    let outcome = hold::wait(hook, tasks);
    let mut reply = Reply::default();
    if outcome.still_running.len() < count {
        reply = Reply::for_model(Some(advice::results(&outcome.results)));
    }
    reply.merge(advice::overdue(&outcome.still_running, hold::limit(hook)));
    reply
}

fn hold_mark(hook: &Hook, task: &Task, number: u32) -> String {
    format!("held-{number}-{}-{}", task.id, &*hook.input.prompt_id)
}

/// Counts a hold, if the task has one left. With no state to count in, only a turn's first Stop is held.
fn take_hold(hook: &Hook, task: &Task) -> bool {
    let counted = hook.attempt(|hook| {
        let dir = hook.client_dir()?;
        if dir.has_mark(&hold::overdue_mark(hook, task)) {
            return Ok(false);
        }
        for number in 0..MAX_HOLDS {
            let was_free = dir.mark(&hold_mark(hook, task, number))?;
            if was_free {
                return Ok(true);
            }
        }
        Ok(false)
    });
    counted.unwrap_or(!hook.input.stop_hook_active)
}
