//! Does a failure behind `| tail` come with its call, in the user's own shell and after their own profile?

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::report::Report;
use super::sources::Sources;
use crate::role::Part;
use crate::sample::{PIPED_ERROR, Sandbox};
use crate::scope::Places;
use crate::trust;

const NAME: &str = "pipe";
const POWERSHELL: &str = "CLAUDE_CODE_USE_POWERSHELL_TOOL";
const REMEDY: &str = "It needs zsh or bash 5, with no alias or function named `tail`, and no option such as errexit or xtrace. \
CLAUDE_CODE_SHELL names another shell.";

pub fn check(sources: &Sources, report: &mut Report) {
    if let Some(place) = sources.switched_on(POWERSHELL) {
        return report.ok(
            NAME,
            format!("no pipe is kept, since {POWERSHELL} is set in {place}"),
        );
    }
    let shell = users_shell(sources);
    let shown = shell.display();
    match is_kept(sources.places, &shell) {
        Ok(true) => report.ok(
            NAME,
            format!("a failure behind `| tail` is told in {shown}"),
        ),
        Ok(false) => report.warn(
            NAME,
            format!("a failure behind `| tail` is not told in {shown}"),
            REMEDY,
        ),
        Err(error) => report.warn(
            NAME,
            format!("{shown} could not be tried: {error:#}"),
            REMEDY,
        ),
    }
}

/// The client takes only bash or zsh. One that a project's settings name is not run.
fn users_shell(sources: &Sources) -> PathBuf {
    let places = sources.places;
    let named = ["CLAUDE_CODE_SHELL", "SHELL"]
        .into_iter()
        .filter_map(|name| places.environment.path(name));
    let usual = ["/bin/zsh", "/bin/bash"].map(PathBuf::from);
    let is_usable = |shell: &PathBuf| {
        (shell.ends_with("bash") || shell.ends_with("zsh"))
            && shell.is_absolute()
            && shell.is_file()
            && !trust::is_in_clone(places, shell)
    };
    named.chain(usual).find(is_usable).unwrap_or("bash".into())
}

fn is_kept(places: &Places, shell: &Path) -> Result<bool> {
    // The client keeps a profile's functions, aliases and options, and none of its traps.
    let file = if shell.ends_with("zsh") {
        ".zshrc"
    } else {
        ".bashrc"
    };
    let profile =
        format!("{{ . ~/{file}; trap - EXIT DEBUG ERR CHLD INT; }} </dev/null >/dev/null 2>&1\n");
    let folders = trust::safe_folders(places)
        .into_iter()
        .chain(["/usr/bin", "/bin"].map(PathBuf::from));
    let path = std::env::join_paths(folders)?;
    let (sandbox, watch) = (Sandbox::new()?, trust::own_executable(Part::Watch)?);
    let hook = || trust::command(places, &watch, &sandbox.path(""));
    let shell = shell.to_str().context("its path is not UTF-8")?;
    let (_, told) = sandbox.pipe_failing_check(shell, &profile, &path.to_string_lossy(), hook)?;
    Ok(told.contains(PIPED_ERROR))
}
