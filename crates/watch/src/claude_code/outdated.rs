//! Tells the person of a module or a state that this version no longer serves. Neither blocks anything.

use tripline_protocol::fault::Cause;
use tripline_protocol::hook::Hook;

use super::presence;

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
