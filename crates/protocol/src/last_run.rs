//! When the client last ran each hook executable for a project. `doctor` takes that as its proof.
//!
//! The record is an empty file in the state folder, and the time is its modification time.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};

use crate::platform;
use crate::project::real;
use crate::state::{LEFT_OVER_AFTER, StateDir, digest};

const SUFFIX: &str = ".tripline-last-run";

/// Projects come and go, in CI with every job, so old records go when a new one is made.
pub fn note(state: &StateDir, program: &str, project: &Path) -> Result<()> {
    let path = record(state, program, project);
    let mut options = platform::private_file();
    options.write(true);
    match path.symlink_metadata() {
        Ok(metadata) => ensure!(metadata.is_file(), "{} is not a file", path.display()),
        Err(_) => {
            state.create()?;
            remove_old(state);
            options.create(true);
        }
    }
    Ok(options.open(path)?.set_modified(SystemTime::now())?)
}

pub fn read(state: &StateDir, program: &str, project: &Path) -> Option<SystemTime> {
    let metadata = record(state, program, project).symlink_metadata().ok()?;
    metadata.modified().ok().filter(|_| metadata.is_file())
}

fn record(state: &StateDir, program: &str, project: &Path) -> PathBuf {
    let project = digest(real(project).to_string_lossy());
    state
        .path()
        .join(format!("{program}-{project:016x}{SUFFIX}"))
}

/// What cannot be removed now is left for the next time.
fn remove_old(state: &StateDir) {
    for entry in fs::read_dir(state.path()).into_iter().flatten().flatten() {
        if !entry.file_name().to_string_lossy().ends_with(SUFFIX) {
            continue;
        }
        let changed = entry.metadata().and_then(|metadata| metadata.modified());
        if changed.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > LEFT_OVER_AFTER)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::environment::Environment;

    #[test]
    fn a_new_record_removes_old_records_and_no_other_file() {
        let folder = tempfile::tempdir().unwrap();
        let environment = Environment::from_iter([("TRIPLINE_STATE_DIR", folder.path())]);
        let state = StateDir::locate(&environment).unwrap();
        let [old, recent, new] = ["old", "recent", "new"].map(Path::new);
        note(&state, "p", recent).unwrap();
        let foreign = folder.path().join("notes");
        for path in [&record(&state, "p", old), &foreign] {
            let file = fs::File::create(path).unwrap();
            file.set_modified(SystemTime::now() - 2 * LEFT_OVER_AFTER)
                .unwrap();
        }
        note(&state, "p", new).unwrap();
        let kept = [old, recent, new].map(|project| read(&state, "p", project).is_some());
        assert_eq!(kept, [false, true, true]);
        assert!(foreign.exists());
    }
}
