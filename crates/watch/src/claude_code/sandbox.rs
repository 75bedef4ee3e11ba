//! Keeps the hooks from following a redirection to a file that the Bash sandbox hides from the command.
//!
//! The module has [`redirect_as_seen`] run in the sandbox, and hands its answer to [`compare_redirect`] outside.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tripline_protocol::file::open_regular;
use tripline_protocol::hook::Hook;
use tripline_protocol::host::tool::ShellCall;
use tripline_protocol::platform::identity_at;

use super::presence::find_client;
use crate::trigger::command;
use crate::trigger::jobs::detached_jobs;

#[derive(Default, Deserialize)]
#[serde(default)]
struct FromSandbox {
    /// What was printed there. It is empty if the program could not run.
    seen: String,
}

/// What this process finds in each place that the call sends output to: the file, or else the nearest folder above it.
/// `None` if there is no redirection, or a file cannot be read.
pub fn redirect_as_seen(hook: &Hook) -> Result<Option<String>> {
    let call: ShellCall = hook.input.tool_input()?;
    let here = Path::new(&*hook.input.cwd);
    let of_jobs = detached_jobs(&call.command, here)
        .into_iter()
        .map(|job| job.file);
    let files = of_jobs.chain(command::job_file(&call.command, here));
    let seen: Option<String> = files.map(|file| fingerprint(&file.path)).collect();
    Ok(seen.filter(|seen| !seen.is_empty()))
}

fn fingerprint(path: &Path) -> Option<String> {
    if open_regular(path).is_err_and(|error| error.kind() != ErrorKind::NotFound) {
        return None;
    }
    let nearest = path.ancestors().find(|path| path.exists())?;
    let metadata = nearest.metadata().ok()?;
    let (identity, created) = (identity_at(nearest).ok()?, metadata.created().ok());
    Some(format!("{nearest:?} {identity} {created:?}"))
}

/// Marks the call if the sandbox shows something else than is really there.
pub fn compare_redirect(hook: &Hook) -> Result<()> {
    let FromSandbox { seen } = hook.input.tool_response()?;
    let inside: Option<String> = serde_json::from_str(&seen).unwrap_or(None);
    if (inside.is_none() || inside != redirect_as_seen(hook)?)
        && let Some(client) = find_client(hook)?
    {
        client.mark(&hidden_mark(hook))?;
    }
    Ok(())
}

pub fn hides_redirect(hook: &Hook) -> Result<bool> {
    Ok(hook.client_dir()?.has_mark(&hidden_mark(hook)))
}

fn hidden_mark(hook: &Hook) -> String {
    format!("hidden-{}", &*hook.input.tool_use_id)
}
