//! The synchronous hook where it is the only one of ours after a shell call, which saves the client two processes.
//!
//! It answers for the guard. It cannot start a waiter itself, so it rings a *bell*: it changes a file that the
//! client watches, whose FileChanged hook is a waiter. If the bell fails, the module calls a waiter when an event
//! is due, and the end of the turn starts one in any case.

use anyhow::Result;
use tripline_protocol::client::BELL;
use tripline_protocol::hook::Hook;
use tripline_protocol::host::tool::Tool;
use tripline_protocol::input::HookEvent;

use super::{AfterWatcher, IsGuarded, sync};
use crate::store::{Store, WAITER_ROLE};

/// Answers one hook input on stdout.
pub fn run(hook: &Hook, is_guarded: IsGuarded, after_watcher: AfterWatcher) {
    match hook.input.event {
        HookEvent::PostToolUse if hook.input.tool() == Tool::Shell => {
            return after_shell_call(hook, is_guarded, after_watcher);
        }
        HookEvent::SessionStart => _ = hook.attempt(prepare),
        _ => {}
    }
    sync::run(hook, is_guarded, after_watcher);
}

fn prepare(hook: &Hook) -> Result<()> {
    let client = hook.client_dir()?;
    client.mark(BELL)?;
    hook.have_client_watch(&client.mark_path(BELL));
    // No waiter comes with a shell, to keep it in memory until a fault has ended.
    Store::new(client).make_lock()
}

fn after_shell_call(hook: &Hook, is_guarded: IsGuarded, after_watcher: AfterWatcher) {
    let (mut reply, staged) = sync::own_answer(hook, is_guarded);
    // The guard may hold the call for hours, so the lock is given up first.
    if let Some(mut store) = staged {
        ring_for_waiter(hook, &store);
        hook.attempt(|_| store.commit());
    }
    let from_guard = hook.attempt(|hook| Ok(after_watcher(hook, &reply)));
    reply.merge(from_guard.unwrap_or_default());
    let _ = hook.send(reply);
}

/// Call it locked: a waiter that holds its role then is sure to see the new shell.
fn ring_for_waiter(hook: &Hook, store: &Store) {
    let has_watch = store.session().watches().iter().next().is_some();
    if has_watch && !store.is_role_taken(WAITER_ROLE).unwrap_or(false) {
        // A folder that cannot be written has been reported already.
        let _ = hook
            .client_dir()
            .and_then(|client| client.write_note(BELL, "\n"));
    }
}
