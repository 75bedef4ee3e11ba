//! Tells the person of a client, a module or a state that is too old to be served. None blocks anything.

use std::process::ExitCode;

use tripline_protocol::client::{COMBINED, Version, WATCHER};
use tripline_protocol::fault::Cause;
use tripline_protocol::hook::Hook;
use tripline_protocol::host::tool::Tool;
use tripline_protocol::input::HookEvent;
use tripline_protocol::output::Reply;

use super::{AfterWatcher, presence};

/// The state files of the releases before a05b15b.
const STATES: [&str; 2] = ["watch.json", "watches.json"];

/// A report reaches the person once for each client.
pub fn report(hook: &Hook) {
    if presence::has_outdated_module(hook) {
        hook.report(
            Cause::Flag,
            "the hooks module is from an earlier release; run `tripline install`, and restart Claude Code",
        );
    }
    if let Ok(client) = hook.client_dir()
        && STATES.iter().any(|name| client.path().join(name).exists())
    {
        hook.report(
            Cause::Lapse,
            "the watches that an earlier release began in this session were dropped; have the agent arm them again",
        );
    }
}

/// A host can bring its own client to settings that a newer one has installed. Then only the guard works.
pub fn answer_old_client(hook: &Hook, version: Version, guard: AfterWatcher) -> ExitCode {
    let flag = hook.flag.as_deref();
    hook.respond(|hook| {
        match hook.input.event {
            HookEvent::SessionStart if flag != Some("--wait") => hook.report(
                Cause::Client,
                format!("nothing is watched, since Claude Code {version} is older than {WATCHER}; update it"),
            ),
            HookEvent::SessionEnd => hook.end_session()?,
            HookEvent::PostToolUse if flag == Some(COMBINED) && hook.input.tool() == Tool::Shell => {
                return Ok(guard(hook, &Reply::default()));
            }
            _ => {}
        }
        Ok(Reply::default())
    })
}
