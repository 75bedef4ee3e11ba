//! Whether this session has the hooks module, what that can do, and how its helpers find their client.
//!
//! The module says what it can do in variables, which the client passes on to every hook.

use std::path::PathBuf;

use anyhow::Result;
use tripline_protocol::hook::Hook;
use tripline_protocol::host::mode::Mode;
use tripline_protocol::state::{ClientDir, StateDir};

use super::IsGuarded;
use crate::turn::events::Host;

/// The session's id. A client that the agent starts inherits it, and has another id.
const SESSION_VARIABLE: &str = "TRIPLINE_MODULE";
/// A module that does not set it is too old to be served.
const VERSION_VARIABLE: &str = "TRIPLINE_MODULE_VERSION";
/// 1 where the user's rules allow TaskStop.
const CAN_STOP_VARIABLE: &str = "TRIPLINE_CAN_STOP";
/// 0 where the model is not offered WatchOutput.
const HAS_TOOL_VARIABLE: &str = "TRIPLINE_MODULE_HAS_TOOL";
/// The real paths of the frameworks' logs that may be read unasked, as a JSON list.
const LOGS_VARIABLE: &str = "TRIPLINE_READABLE_LOGS";

fn has_any_module(hook: &Hook) -> bool {
    hook.environment.get(SESSION_VARIABLE) == Some(&hook.input.session_id)
}

pub fn has_module(hook: &Hook) -> bool {
    has_any_module(hook) && hook.environment.get(VERSION_VARIABLE).is_some()
}

pub fn has_outdated_module(hook: &Hook) -> bool {
    has_any_module(hook) && !has_module(hook)
}

pub fn module_has_tool(hook: &Hook) -> bool {
    hook.environment.get(HAS_TOOL_VARIABLE) != Some("0")
}

pub fn can_stop_shells(hook: &Hook) -> bool {
    has_module(hook) && hook.environment.get(CAN_STOP_VARIABLE) == Some("1")
}

pub fn readable_logs(hook: &Hook) -> Vec<PathBuf> {
    let list = hook
        .environment
        .get(LOGS_VARIABLE)
        .filter(|_| has_module(hook));
    list.and_then(|list| serde_json::from_str(list).ok())
        .unwrap_or_default()
}

pub fn host(hook: &Hook, is_guarded: IsGuarded) -> Host {
    Host {
        mode: Mode::of(&hook.environment),
        is_guarded: is_guarded(hook),
        has_module: has_module(hook) && module_has_tool(hook),
        can_stop_shells: can_stop_shells(hook),
    }
}

/// An older client does not give its pid to the module's helpers. They find its folder by this mark.
fn session_mark(hook: &Hook) -> String {
    format!("module-{}", &*hook.input.session_id)
}

/// For a command hook: leaves that mark, which also shows the module that the command hooks run.
pub fn mark_session(hook: &Hook) -> Result<()> {
    if has_module(hook) {
        hook.client_dir()?.mark(&session_mark(hook))?;
    }
    Ok(())
}

/// For a helper of the module: the folder of its client, which may not exist. Of two older clients that
/// have resumed one session, the later.
pub fn find_client(hook: &Hook) -> Result<Option<ClientDir>> {
    // With another session's id, the variables come from a client that started this one.
    let environment = &hook.environment;
    let has_own_variables =
        environment.get("CLAUDE_CODE_SESSION_ID") == Some(&hook.input.session_id);
    if has_own_variables && environment.client_pid().is_some() {
        return hook.client_dir().map(Some);
    }
    let marked_at = |client: &ClientDir| {
        client
            .mark_path(&session_mark(hook))
            .metadata()
            .ok()?
            .modified()
            .ok()
    };
    let mut clients = StateDir::locate(&hook.environment)?.clients();
    clients.retain(|client| client.is_alive() && marked_at(client).is_some());
    Ok(clients.into_iter().max_by_key(marked_at))
}
