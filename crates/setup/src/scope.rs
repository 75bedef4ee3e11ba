//! Where each scope keeps its settings.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tripline_protocol::environment::Environment;
use tripline_protocol::file::open_regular;
use tripline_protocol::project;

use crate::settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    User,
    Project,
    Local,
}

impl Scope {
    /// From the weakest to the strongest.
    pub const ALL: [Self; 3] = [Self::User, Self::Project, Self::Local];

    /// The word that `--scope` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Project => "project",
            Self::Local => "local",
        }
    }
}

pub struct Places {
    pub environment: Environment,
    pub project: PathBuf,
}

impl Places {
    /// The project around the current folder, unless the client has named one.
    pub fn here() -> Result<Self> {
        let mut places = Self::in_current_folder()?;
        if places.environment.path("CLAUDE_PROJECT_DIR").is_none() {
            places.project = project::find(&places.environment, &places.project);
        }
        Ok(places)
    }

    /// As [`Places::here`], but with no search upwards.
    pub fn in_current_folder() -> Result<Self> {
        let environment = Environment::current();
        let project = std::path::absolute(environment.project_dir("."))
            .context("cannot find the current folder")?;
        Ok(Self {
            environment,
            project,
        })
    }

    pub fn folder(&self, scope: Scope) -> Result<PathBuf> {
        match scope {
            Scope::User => self
                .environment
                .claude_dir()
                .context("there is no home folder; set CLAUDE_CONFIG_DIR"),
            Scope::Project | Scope::Local => Ok(self.project.join(".claude")),
        }
    }

    pub fn settings(&self, scope: Scope) -> Result<PathBuf> {
        Ok(self.folder(scope)?.join(if scope == Scope::Local {
            "settings.local.json"
        } else {
            "settings.json"
        }))
    }

    /// The file in which `install` notes what `uninstall` must put back.
    pub fn record(&self, scope: Scope) -> Result<PathBuf> {
        Ok(self.folder(scope)?.join(if scope == Scope::Local {
            "tripline-install.local.json"
        } else {
            "tripline-install.json"
        }))
    }

    pub fn plugin(&self, scope: Scope) -> Result<PathBuf> {
        Ok(self.folder(scope)?.join("skills").join("tripline"))
    }
}

pub(crate) fn read_if_present(path: &Path) -> Result<Option<String>> {
    // A clone can link a name to a device or a pipe, which would never end.
    match open_regular(path).and_then(io::read_to_string) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text
            .map(Some)
            .with_context(|| format!("cannot read {}", path.display())),
    }
}

pub(crate) fn read_json(path: &Path) -> Result<Option<Value>> {
    let Some(text) = read_if_present(path)? else {
        return Ok(None);
    };
    let content = settings::parse(&text).with_context(|| path.display().to_string())?;
    Ok(Some(content))
}

/// Reads one of the files in which `install` notes what it did.
pub(crate) fn read_notes<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(text) = read_if_present(path)? else {
        return Ok(None);
    };
    let notes = serde_json::from_str(text.trim_start_matches('\u{feff}'));
    notes.map(Some).with_context(|| damaged(path))
}

pub(crate) fn damaged(path: &Path) -> String {
    let path = path.display();
    format!("{path} is damaged; delete it to go on without it")
}
