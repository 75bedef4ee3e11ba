//! The checks behind `tripline doctor`: will the hooks work here?

mod acceptance;
mod client;
mod commands;
#[cfg(unix)]
mod kept_pipe;
mod last_run;
mod module;
mod obstacles;
mod providers;
mod report;
mod sources;
mod versions;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tripline_protocol::client::EACH_CALL;
use tripline_protocol::client::{KNOWS_GUARD_EVENTS, Version, WATCHER};
use tripline_protocol::config::Config;
use tripline_protocol::config::FILE_NAME;
use tripline_protocol::fault;
use tripline_protocol::state::{StateDir, now_ms};
use tripline_protocol::text::ago;

use self::providers::Provider;
pub use self::report::{Check, LAST_RUN, Status};
use self::report::{INSTALL, Report};
use self::sources::{Origin, Sources};
use crate::command;
use crate::process::Client;
use crate::registration::{ENTRIES, Entry, Part, Role, WAITER_AT_START};
use crate::scope::{Places, Scope};

const RECENT_MS: u64 = 7 * 24 * 3_600_000;
const MAX_FAULTS: usize = 8;
const NAME_CLIENT: &str = "Put it on PATH, or give `--client` its executable or its cli.js.";

/// Whether a setting or a policy keeps the client from loading the plugin that `install` writes.
pub(crate) fn keeps_out_plugin_folder(places: &Places, client: Option<Version>) -> bool {
    obstacles::keeps_out_plugin_folder(&Sources::read(places, client, &mut Report::default()))
}

/// `config_problems` are all that the guard and the watcher find in the config. `client` is a host's own, in
/// place of the one on PATH.
pub fn examine(
    places: &Places,
    config: &Config,
    config_problems: &[String],
    client: Option<&Path>,
) -> Vec<Check> {
    let mut report = Report::default();
    let found = Client::find(places, client);
    match &found {
        Ok(_) => {}
        Err(error) if client.is_some() => report.fail("client", error, NAME_CLIENT),
        Err(error) => report.warn("client", error, NAME_CLIENT),
    }
    let version = found.as_ref().ok().map(|client| client.version);
    let sources = Sources::read(places, version, &mut report);
    let providers = providers::gather(&sources);
    let files = Vec::from_iter(providers.iter().filter_map(|each| each.file.as_deref()));
    let watches = is_registered(&providers, Part::Watch);

    name_project(places, &providers, &mut report);
    name_files(places, &files, &mut report);
    client::check(&sources, watches, &mut report);
    if watches && sources.client_before(WATCHER).is_none() {
        module::check(&sources, &providers, &mut report);
    }
    if let Some(client) = found
        .ok()
        .filter(|client| client.version >= KNOWS_GUARD_EVENTS)
    {
        acceptance::check(&sources, &client.program, &mut report);
    }
    obstacles::check_variables(&sources, watches, &mut report);
    obstacles::check_providers(&sources, &providers, &mut report);
    check_older_forms(places, &providers, &mut report);
    for provider in &providers {
        versions::check(provider, &mut report);
    }
    commands::check(&sources, &providers, &mut report);
    if watches && config.keep_output {
        #[cfg(unix)]
        kept_pipe::check(&sources, &mut report);
        #[cfg(windows)]
        report.ok("pipe", "no pipe is kept on Windows");
    }
    for part in Part::ALL {
        if is_registered(&providers, part) {
            check_events(&sources, &providers, part, &mut report);
            last_run::check(&sources, &files, part.program(), &mut report);
        }
    }
    for problem in config_problems {
        report.fail("config", problem, fault::Cause::Config.remedy());
    }
    if config_problems.is_empty() {
        report.ok("config", "no problems");
    }
    check_state(places, &mut report);
    report.0
}

/// The drop-in guard does not count: it has one event, and leaves no record of its runs.
fn is_registered(providers: &[Provider], part: Part) -> bool {
    let mut ours = providers.iter().flat_map(Provider::ours);
    ours.any(|(role, _)| role.part() == part && role != Role::DropIn)
}

fn name_project(places: &Places, providers: &[Provider], report: &mut Report) {
    let project = places.project.display();
    let is_elsewhere = Places::in_current_folder().is_ok_and(|here| here.project != places.project);
    let has_hooks = |each: &Provider| each.origin == Origin::Project && each.ours().count() > 0;
    let has_config = places.project.join(".claude").join(FILE_NAME).exists();
    if is_elsewhere && (has_config || providers.iter().any(has_hooks)) {
        let detail = format!(
            "{project}; a client started in the current folder would miss its settings.json, plugin and {FILE_NAME}"
        );
        let remedy = "Start Claude Code in the project's folder.";
        report.warn("project", detail, remedy);
    } else {
        report.ok("project", project);
    }
}

fn name_files(places: &Places, hook_files: &[&Path], report: &mut Report) {
    for file in hook_files {
        report.ok("read", file.display());
    }
    for folder in Scope::ALL.iter().flat_map(|&scope| places.folder(scope)) {
        if folder.join(FILE_NAME).exists() {
            report.ok("read", folder.join(FILE_NAME).display());
        }
    }
}

/// Finds what `install` would replace, or that there is nothing at all.
fn check_older_forms(places: &Places, providers: &[Provider], report: &mut Report) {
    for entry in providers.iter().flat_map(|provider| &provider.hooks) {
        if command::role(entry) == Some(Role::DropIn) {
            let detail =
                "the guard is in drop-in mode, which cannot hold the interactive client's agents";
            report.warn("hooks", detail, INSTALL);
        } else if command::bash_guard(entry, places).is_some() {
            let detail = format!("the bash script is registered: {}", entry.command);
            report.warn("hooks", detail, INSTALL);
        }
    }
    if providers.iter().flat_map(Provider::ours).count() == 0 {
        let detail = "tripline is not registered in any settings file";
        report.fail("hooks", detail, INSTALL);
    }
}

/// Is this part registered on every event that it needs?
fn check_events(sources: &Sources, providers: &[Provider], part: Part, report: &mut Report) {
    // The guard alone and the example settings come without the plugin, and so without the newer events.
    let mut ours = providers.iter().flat_map(Provider::ours);
    let is_example = ours.any(|(_, found)| found.hook["args"][0] == EACH_CALL);
    let has_plugin = is_registered(providers, Part::Watch) && !is_example;
    let is_needed = |entry: &Entry| {
        entry.role.part() == part
            && entry.suits(sources.client)
            && (has_plugin || entry.is_safe_in_settings())
    };
    let is_there = |entry: &Entry| {
        let mut ours = providers.iter().flat_map(Provider::ours);
        ours.any(|(role, found)| {
            let wakes = found.hook["async"] == true && found.hook["asyncRewake"] == true;
            role == entry.role && found.event == entry.event && (role != Role::Waiter || wakes)
        })
    };
    let missing = ENTRIES.iter().filter(|e| is_needed(e) && !is_there(e));
    let events = Vec::from_iter(missing.map(|entry| entry.event)).join(", ");
    let program = part.program();
    if !events.is_empty() {
        let detail = format!("{program} is missing or wrongly set up on {events}");
        report.fail("hooks", detail, INSTALL);
    } else if is_needed(&WAITER_AT_START) && !is_there(&WAITER_AT_START) {
        let detail =
            "no waiter starts on SessionStart, so after /background events wait for the next turn";
        report.warn("hooks", detail, INSTALL);
    } else {
        report.ok("hooks", format!("{program} is registered"));
    }
}

fn check_state(places: &Places, report: &mut Report) {
    let state = match StateDir::locate(&places.environment) {
        Ok(state) => state,
        Err(error) => return report.fail("state", error, fault::Cause::State.remedy()),
    };
    match try_writing(&state) {
        Ok(()) => report.ok("state", state.path().display()),
        Err(error) => report.fail("state", error, fault::Cause::State.remedy()),
    }
    let (newest_first, mut seen) = (fault::logged(&state).into_iter().rev(), BTreeSet::new());
    let recent = newest_first
        .filter(|fault| fault.at + RECENT_MS > now_ms() && seen.insert(fault.message.clone()));
    for fault in recent.take(MAX_FAULTS) {
        let detail = format!("{}, {}: {}", ago(fault.at), fault.program, fault.message);
        report.warn("fault", detail, fault.cause.remedy());
    }
}

fn try_writing(state: &StateDir) -> Result<()> {
    state.create()?;
    let folder = state.path();
    let probe = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(b"probe"));
    probe.with_context(|| format!("cannot write to the state folder {}", folder.display()))
}
