//! Gives the executables a lasting place when they run from an npm package, whose folder is a cache.
//!
//! That place is `~/.local/bin`, where Claude Code's own installer puts `claude`, so it is often on PATH.
//! A ledger there says which files are ours, and which settings still need them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tripline_protocol::project::real;

use crate::fingerprint::of_file;
use crate::plan::Plan;
use crate::scope::{Places, Scope, read_if_present, read_json, read_notes};
use crate::trust::{self, lasting_folder, path_in};

const LEDGER: &str = ".tripline-executables.json";
const COMMAND_LINE: &str = "tripline";
const PROGRAMS: [&str; 3] = [COMMAND_LINE, "tripline-guard", "tripline-watch"];
const NOT_OURS: &str = "`install` did not put it there";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Ledger {
    /// Each executable's fingerprint as it was copied, by its name without `.exe`.
    sha256: BTreeMap<String, String>,
    /// The settings files that were installed with these executables.
    used_by: BTreeSet<PathBuf>,
    created_folder: bool,
}

/// The lasting folder, and what its ledger says.
struct Lasting {
    folder: PathBuf,
    ledger: Ledger,
}

/// The folder whose executables this scope's hooks will run. From a package, it plans to fill that folder.
pub fn provide(places: &Places, scope: Scope, plan: &mut Plan) -> Result<PathBuf> {
    plan.executables_folder = lasting_folder(places);
    let program = std::env::current_exe()?;
    let own = program.parent().context("this program has no folder")?;
    let is_packaged = is_in_package(own);
    let is_lasting = lasting_folder(places).is_some_and(|folder| real(&folder) == real(own));
    if !(is_packaged || is_lasting && own.join(LEDGER).exists()) {
        return Ok(linking_folder(places, own).unwrap_or(own.to_owned()));
    }
    let mut lasting = Lasting::open(places)?;
    if is_packaged {
        lasting.copy_from(own, plan)?;
        note_if_not_on_path(places, &lasting.folder, plan);
    }
    lasting.ledger.used_by.insert(places.settings(scope)?);
    plan.write_json(lasting.folder.join(LEDGER), &lasting.ledger)?;
    Ok(if is_packaged {
        lasting.folder
    } else {
        own.to_owned()
    })
}

/// The folder through whose links this program was started, if it has the hooks too. A package manager keeps
/// such links, and deletes the folder that they lead to at its next upgrade.
fn linking_folder(places: &Places, own: &Path) -> Option<PathBuf> {
    let mut started = PathBuf::from(std::env::args_os().next()?);
    if started.parent() == Some(Path::new("")) {
        let mut on_path = trust::safe_folders(places)
            .into_iter()
            .map(|folder| path_in(&folder, COMMAND_LINE));
        started = on_path.find(|program| program.is_file())?;
    }
    let mut link = std::path::absolute(started).ok()?;
    loop {
        let folder = link.parent()?;
        let leads_to_own =
            |program: &&str| real(&path_in(folder, program)) == real(&path_in(own, program));
        // Whoever fills a clone could point its links elsewhere.
        if PROGRAMS.iter().all(leads_to_own) && !trust::is_in_clone(places, folder) {
            return Some(folder.to_owned());
        }
        link = folder.join(link.read_link().ok()?);
    }
}

/// Plans to delete the copies, if this scope is the last that needs them.
pub fn release(places: &Places, scope: Scope, plan: &mut Plan) -> Result<()> {
    plan.executables_folder = lasting_folder(places);
    if plan.executables_folder.is_none() {
        return Ok(());
    }
    let mut lasting = Lasting::open(places)?;
    let used_by = &mut lasting.ledger.used_by;
    if !used_by.remove(&places.settings(scope)?) {
        return Ok(());
    }
    // A project may have been deleted since.
    used_by.retain(|settings| may_name_our_hooks(settings));
    let Some(other) = used_by.first() else {
        return lasting.remove(plan);
    };
    plan.note(format!(
        "Left the executables in {}: {} still needs them.",
        lasting.folder.display(),
        other.display()
    ));
    plan.write_json(lasting.folder.join(LEDGER), &lasting.ledger)
}

fn may_name_our_hooks(settings: &Path) -> bool {
    match read_if_present(settings) {
        Ok(text) => text.is_some_and(|text| text.contains("tripline-")),
        Err(_) => true,
    }
}

/// Whether this is the `bin` of one of our npm packages, which are also the plugins with executables.
fn is_in_package(folder: &Path) -> bool {
    let manifest = read_json(&folder.with_file_name("package.json"));
    let manifest = manifest.ok().flatten().unwrap_or_default();
    let name = manifest["name"].as_str().unwrap_or_default();
    name.starts_with("tripline-")
}

fn note_if_not_on_path(places: &Places, folder: &Path, plan: &mut Plan) {
    let path = places.environment.path("PATH").unwrap_or_default();
    if !std::env::split_paths(&path).any(|entry| real(&entry) == real(folder)) {
        let purpose = "a project's hooks and the agent's `tripline add` look there";
        plan.note(format!("Add {} to PATH: {purpose}.", folder.display()));
    }
}

impl Lasting {
    fn open(places: &Places) -> Result<Self> {
        let folder =
            lasting_folder(places).context("there is no home folder to keep the executables in")?;
        let ledger = read_notes(&folder.join(LEDGER))?.unwrap_or(Ledger {
            created_folder: !folder.exists(),
            ..Ledger::default()
        });
        Ok(Self { folder, ledger })
    }

    fn copy_from(&mut self, package: &Path, plan: &mut Plan) -> Result<()> {
        for program in PROGRAMS {
            let source = path_in(package, program);
            let target = path_in(&self.folder, program);
            let digest =
                of_file(&source).with_context(|| format!("cannot read {}", source.display()))?;
            let is_current = of_file(&target).is_ok_and(|now| now == digest);
            let is_ours = self.is_ours(program) || (is_current && !target.is_symlink());
            if !is_ours && target.symlink_metadata().is_ok() {
                // No hook runs the command line, and `npm install --global` may have linked it here.
                ensure!(
                    program == COMMAND_LINE,
                    "{} is in the way, and `install` did not put it there; move it away and run this again",
                    target.display()
                );
                plan.left_alone(&target, NOT_OURS);
                continue;
            }
            if !is_current {
                plan.copies.push((source, target));
            }
            self.ledger.sha256.insert(program.to_owned(), digest);
        }
        Ok(())
    }

    fn remove(&self, plan: &mut Plan) -> Result<()> {
        for program in PROGRAMS {
            let path = path_in(&self.folder, program);
            if self.is_ours(program) {
                plan.removals.push(path);
            } else if path.exists() {
                plan.left_alone(&path, NOT_OURS);
            }
        }
        // The ledger goes last, so that a run that is cut short can be repeated.
        plan.removals.push(self.folder.join(LEDGER));
        if self.ledger.created_folder {
            for folder in self.folder.ancestors().take(2) {
                plan.remove_if_empty(folder);
            }
        }
        Ok(())
    }

    fn is_ours(&self, program: &str) -> bool {
        let path = path_in(&self.folder, program);
        let listed = self.ledger.sha256.get(program);
        !path.is_symlink() && of_file(&path).is_ok_and(|now| Some(&now) == listed)
    }
}
