//! Keeps the hooks from following a redirection to a file that the Bash sandbox hides from the command.
//!
//! The module has [`redirect_as_seen`] run in the sandbox, and hands its answer to [`compare_redirect`] outside.
//! Where nobody has made that comparison, no redirection is followed if the sandbox is on.

use std::io;
use std::io::ErrorKind;
use std::path::Path;
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use tripline_protocol::client::{ADDS_TOOLS, MANAGED_FOLDER};
use tripline_protocol::file::open_regular;
use tripline_protocol::hook::Hook;
use tripline_protocol::host::tool::ShellCall;
use tripline_protocol::platform::command_line;
use tripline_protocol::platform::identity_at;

use super::presence::find_client;
use crate::shell::jobs::detached_jobs;
use crate::shell::redirect::job_file;

const SAME: &str = "same";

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
    let files = of_jobs.chain(job_file(&call.command, here));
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

/// Notes for the call's hook whether the sandbox shows what is really there.
pub fn compare_redirect(hook: &Hook) -> Result<()> {
    let FromSandbox { seen } = hook.input.tool_response()?;
    let inside: Option<String> = serde_json::from_str(&seen).unwrap_or(None);
    let is_same = inside.is_some() && inside == redirect_as_seen(hook)?;
    match find_client(hook)? {
        Some(client) => client.write_note(&note_name(hook), if is_same { SAME } else { "hidden" }),
        None => Ok(()),
    }
}

pub fn may_hide_redirect(hook: &Hook) -> Result<bool> {
    // An older client runs the module's question outside the sandbox.
    let was_asked_inside = hook.environment.client_version() >= Some(ADDS_TOOLS);
    Ok(match hook.client_dir()?.read_note(&note_name(hook)) {
        Some(note) if note != SAME => true,
        Some(_) if was_asked_inside => false,
        _ => is_switched_on(hook),
    })
}

fn note_name(hook: &Hook) -> String {
    format!("sandbox-{}", &*hook.input.tool_use_id)
}

/// Whether any settings switch the sandbox on. An SDK host gives its own on the client's command line.
fn is_switched_on(hook: &Hook) -> bool {
    let environment = &hook.environment;
    let project = environment.project_dir(&hook.input.cwd).join(".claude");
    let mut files = vec![
        project.join("settings.json"),
        project.join("settings.local.json"),
        Path::new(MANAGED_FOLDER).join("managed-settings.json"),
    ];
    files.extend(
        environment
            .claude_dir()
            .map(|folder| folder.join("settings.json")),
    );
    let words = environment
        .client_pid()
        .and_then(command_line)
        .unwrap_or_default();
    let given = words
        .windows(2)
        .filter(|pair| pair[0] == "--settings")
        .map(|pair| &pair[1]);
    files.extend(given.clone().map(PathBuf::from));
    let read = |path: &PathBuf| open_regular(path).and_then(io::read_to_string).ok();
    let mut texts = files.iter().filter_map(read).chain(given.cloned());
    texts.any(|text| {
        let settings: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        settings["sandbox"]["enabled"] == true
    })
}
