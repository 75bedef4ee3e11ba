//! `install` and `uninstall`: each works out a plan of file changes, which can then be applied.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tripline_protocol::client::{ADDS_TOOLS, EXEC_FORM, SKIPS_UNKNOWN_EVENTS, Version, WATCHER};

use crate::installed::Installed;
pub use crate::plan::Plan;
use crate::plugin::PluginFolder;
use crate::process::Client;
use crate::registration::{
    Entry, Launcher, Part, Role, all_entries, combined_entries, needs_no_quotes,
};
use crate::scope::{Places, Scope};
use crate::settings::{self, Registered};
use crate::{command, doctor, executables, path_check, trust};

/// `only` adds one part; a part that is installed already stays.
pub fn install(places: &Places, scope: Scope, only: Option<Part>) -> Result<Plan> {
    let (installed, mut plan) = (Installed::read(places, scope)?, Plan::default());
    let client = Client::find(places, None)
        .inspect_err(|why| plan.note(format!("Assuming a current client: {why:#}.")));
    let version = client.ok().map(|client| client.version);
    let is_before = |least: Version| version.is_some_and(|version| version < least);
    let roles = Vec::from_iter(installed.entries.iter().filter_map(command::role));
    let is_wanted = |part: Part| {
        only.is_none_or(|only| only == part)
            || roles
                .iter()
                .any(|&role| role != Role::DropIn && role.part() == part)
    };
    let watches = is_wanted(Part::Watch) && !is_before(WATCHER);
    if let Some(version) = version.filter(|_| is_wanted(Part::Watch)) {
        note_what_client_lacks(version, is_wanted(Part::Guard), &mut plan)?;
    }

    let is_registered = |e: &Entry| is_wanted(e.role.part()) && e.suits(version);
    for entry in all_entries().into_iter().filter(is_registered) {
        let path = trust::own_executable(entry.role.part())?;
        ensure!(
            scope == Scope::Project || path.is_file(),
            "{} is missing; `cargo install --path . --locked` installs all three executables",
            path.display()
        );
    }
    let folder = executables::provide(places, scope, &mut plan)?;
    // The combined hooks rest on the plugin, which a project's clients load only in a trusted folder.
    let combines = scope == Scope::User
        && Part::ALL.into_iter().all(is_wanted)
        && !is_before(ADDS_TOOLS)
        && PluginFolder::open(places, scope).is_ok()
        && !doctor::keeps_out_plugin_folder(places, version);
    let (launcher, mut entries) = match launcher(scope, &folder)? {
        Launcher::Direct(folder) if combines => (Launcher::Combined(folder), combined_entries()),
        launcher => (launcher, all_entries()),
    };
    entries.retain(is_registered);
    let (in_settings, in_plugin): (Vec<Entry>, Vec<Entry>) = entries
        .iter()
        .partition(|entry| entry.is_safe_in_settings());
    let groups = launcher.settings_groups(&in_settings);
    let replaces = |entry: &Registered| match command::role(entry) {
        Some(role) => is_wanted(role.part()),
        None => is_wanted(Part::Guard) && command::bash_guard(entry, places).is_some(),
    };
    let text = if installed.is_current(&groups, replaces) {
        installed.text().to_owned()
    } else {
        plan.registers = groups.iter().map(describe).collect();
        for old in installed.entries.iter().filter(|old| replaces(old)) {
            note_replaced(old, places, &mut plan);
        }
        installed.register(&groups, replaces, &mut plan)?
    };
    // Whoever registered it.
    for event in settings::newer_events(&settings::parse(&text)?) {
        plan.note(format!(
            "{} names {event}. A client before {SKIPS_UNKNOWN_EVENTS} can ignore the whole file for that, deny rules included.",
            installed.path.display()
        ));
    }
    // The project's copy of the plugin must name no path.
    if watches && !(scope == Scope::Local && shares_plugin(places, scope)) {
        let has_tool = !is_before(ADDS_TOOLS);
        match PluginFolder::open(places, scope) {
            Ok(folder) => folder.update(&launcher.plugin_files(&in_plugin, has_tool), &mut plan)?,
            Err(why) => plan.note(format!(
                "Left {} alone: {why:#}. Without tripline's plugin there, Bash has no `triggers` parameter and \
                 some events come late or not at all. Move it away and run this again.",
                places.plugin(scope)?.display()
            )),
        }
    }
    if !plan.changes.is_empty() {
        note_what_others_need(&launcher, watches, &mut plan);
    }
    Ok(plan)
}

pub fn uninstall(places: &Places, scope: Scope) -> Result<Plan> {
    let (installed, mut plan) = (Installed::read(places, scope)?, Plan::default());
    installed.unregister(&mut plan)?;
    if !shares_plugin(places, scope) {
        let path = places.plugin(scope)?;
        match PluginFolder::open(places, scope) {
            Ok(folder) => folder.remove(&mut plan)?,
            Err(why) => plan.left_alone(&path, &format!("{why:#}")),
        }
    }
    executables::release(places, scope, &mut plan)?;
    if installed.record.created_folder {
        plan.remove_if_empty(&places.folder(scope)?);
    }
    Ok(plan)
}

/// Project and local scope have one plugin folder. This says whether the other of the two needs it.
fn shares_plugin(places: &Places, scope: Scope) -> bool {
    let other = match scope {
        Scope::User => return false,
        Scope::Project => Scope::Local,
        Scope::Local => Scope::Project,
    };
    // What cannot be read may still need it.
    places.record(other).is_ok_and(|record| record.exists())
        && Installed::read(places, other).map_or(true, |other| other.has_watcher())
}

/// A project names the executables by bare name, and the other scopes by their path in `folder`.
fn launcher(scope: Scope, folder: &Path) -> Result<Launcher> {
    if scope == Scope::Project {
        return Ok(Launcher::OnPath);
    }
    let folder = folder
        .to_str()
        .context("the executables' path is not UTF-8")?;
    // Git Bash takes only forward slashes, and Windows takes both.
    let folder = folder.replace(std::path::MAIN_SEPARATOR, "/");
    let folder = folder.trim_end_matches('/').to_owned();
    // A host's older client may read these settings too, and gives an exec form's path to a shell unquoted.
    // Windows may have no shell that runs a quoted path, so there the current client comes first.
    if needs_no_quotes(&folder) || cfg!(windows) {
        Ok(Launcher::Direct(folder))
    } else {
        Ok(Launcher::InShell(folder))
    }
}

fn describe((event, group): &(&str, Value)) -> String {
    let hook = &group["hooks"][0];
    let command = path_check::strip(hook["command"].as_str().unwrap_or_default());
    match hook["args"][0].as_str() {
        Some(flag) => format!("{event}: {command} {flag}"),
        None => format!("{event}: {command}"),
    }
}

/// Fails if that leaves nothing to install.
fn note_what_client_lacks(version: Version, guards: bool, plan: &mut Plan) -> Result<()> {
    let client = format!("Claude Code {version}");
    if version < WATCHER {
        let too_old = format!("{client} is too old for the watcher, which needs {WATCHER}");
        ensure!(guards, "{too_old}; update it first");
        plan.note(format!(
            "{too_old}, so only the guard is registered. Update it and run this again."
        ));
    } else if version < ADDS_TOOLS {
        plan.note(format!(
            "{client} gets no WatchOutput tool, which needs {ADDS_TOOLS}. Run this again after you update it."
        ));
    }
    Ok(())
}

fn note_replaced(old: &Registered, places: &Places, plan: &mut Plan) {
    let rest = format!("`{}`; `tripline uninstall` puts it back.", old.command);
    if command::role(old) == Some(Role::DropIn) {
        plan.note(format!("Replaced the drop-in guard {rest}"));
    } else if let Some(script) = command::bash_guard(old, places) {
        plan.note(format!("Replaced the bash script {rest}"));
        if !script.is_empty() && !script.contains(r"ANDY-INTERNAL-TASK\]") {
            plan.note(
                "That script has a marker of its own: put it in `guard.markers` in tripline.toml.",
            );
        }
    }
}

/// Other clients and other people may read the same settings.
fn note_what_others_need(launcher: &Launcher, watches: bool, plan: &mut Plan) {
    if watches {
        plan.note(format!(
            "An SDK program brings its own client. One before {WATCHER} cannot run the watcher: \
             `tripline doctor --client PATH` checks it."
        ));
    }
    match launcher {
        Launcher::Direct(folder) | Launcher::Combined(folder) if !needs_no_quotes(folder) => plan.note(format!(
            "A client before {EXEC_FORM} cannot start hooks in {folder}. For a host that has one, move the \
             executables to a path with no spaces or punctuation."
        )),
        Launcher::OnPath => plan.note("Project settings name no path, so everyone needs the tripline executables on PATH."),
        _ => {}
    }
}
