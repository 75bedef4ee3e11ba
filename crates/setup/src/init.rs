//! The starter config of `tripline init`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tripline_protocol::config::FILE_NAME;

use crate::plan::Plan;
use crate::scope::{Places, Scope};
use crate::trust;

/// Every setting in it is a comment, so saving it changes nothing.
pub const STARTER: &str = include_str!("starter.toml");

/// Saves it as the project's config, and returns its path.
pub fn write(places: &Places) -> Result<PathBuf> {
    let path = places.folder(Scope::Project)?.join(FILE_NAME);
    trust::ensure_stays_in_project(places, &path)?;
    ensure!(
        path.symlink_metadata().is_err(),
        "{} exists, and was left alone; `tripline init` prints the starter",
        path.display()
    );
    let mut plan = Plan::default();
    plan.change(path.clone(), Some(STARTER.to_owned()))?;
    plan.apply()?;
    Ok(path)
}
