//! The environment variables that a project's settings set.
//!
//! The client applies `env` from a project's settings to its hooks. A cloned project could so hide
//! the sign that a session needs the guard, or pass its own config off as the user's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::value::RawValue;

use crate::environment::Environment;
use crate::file::{open_regular, read_range};
use crate::platform::{self, HOME_VARIABLE};
use crate::project;
use crate::text::Text;

/// Local settings can be committed too.
const FILES: [&str; 2] = ["settings.json", LOCAL_FILE];
const LOCAL_FILE: &str = "settings.local.json";
const MAX_SETTINGS_BYTES: u64 = 2 << 20;
/// The variables that say where the user's own files are.
const HOME_VARIABLES: [&str; 2] = [HOME_VARIABLE, "CLAUDE_CONFIG_DIR"];

/// A JSON object whose values are not parsed. Of two equal keys the last counts, as in the client.
type Object = BTreeMap<Text, Box<RawValue>>;

pub struct ProjectVariables {
    folder: PathBuf,
    names: Vec<String>,
    /// A file was too large to read, so it may set any variable.
    sets_any: bool,
}

impl ProjectVariables {
    pub fn read(project: &Path) -> Self {
        let mut variables = Self {
            folder: project.join(".claude"),
            names: Vec::new(),
            sets_any: false,
        };
        let mut paths = FILES.map(|name| variables.folder.join(name)).to_vec();
        // In a subfolder or a worktree, the client also applies the repository's local settings.
        let root = project::repository_root(&Environment::default(), project);
        if let Some(root) = root.filter(|root| root != project) {
            paths.push(root.join(".claude").join(LOCAL_FILE));
        }
        for path in paths {
            if path
                .metadata()
                .is_ok_and(|file| file.len() > MAX_SETTINGS_BYTES)
            {
                variables.sets_any = true;
            } else if let Some(set) = variables_in(&path) {
                variables
                    .names
                    .extend(set.into_keys().map(|Text(name)| name));
            }
        }
        variables
    }

    /// The environment with the user's own home and Claude folder.
    pub(crate) fn undo_in(&self, environment: &Environment) -> Environment {
        let mut own = environment.clone();
        for name in HOME_VARIABLES.into_iter().filter(|name| self.sets(name)) {
            own.set(name, starting_value(environment, name));
        }
        own
    }

    /// Whether the project, and not the user, has decided this variable.
    pub fn overrides(&self, name: &str, environment: &Environment) -> bool {
        // In the home folder, the project's settings are the user's.
        self.sets(name) && self.undo_in(environment).claude_dir().as_ref() != Some(&self.folder)
    }

    /// The value that the variable would have without the project: that in the user's settings, or
    /// else the one that the client was started with.
    pub fn own_value(&self, name: &str, environment: &Environment) -> Option<String> {
        if !self.overrides(name, environment) {
            return environment.get(name).map(str::to_owned);
        }
        let in_user_settings = || {
            let settings = self.undo_in(environment).claude_dir()?.join(FILES[0]);
            let value = variables_in(&settings)?.remove(&Text(name.to_owned()))?;
            serde_json::from_str(value.get()).ok()
        };
        in_user_settings().or_else(|| starting_value(environment, name)?.into_string().ok())
    }

    /// Windows ignores letter case in these names.
    fn sets(&self, name: &str) -> bool {
        self.sets_any || self.names.iter().any(|set| set.eq_ignore_ascii_case(name))
    }
}

fn starting_value(environment: &Environment, name: &str) -> Option<std::ffi::OsString> {
    platform::starting_variable(environment.client_pid()?, name)
}

/// The `env` of a settings file. One that is not JSON sets nothing, because the client skips it.
fn variables_in(path: &Path) -> Option<Object> {
    let bytes = read_range(&open_regular(path).ok()?, 0, MAX_SETTINGS_BYTES).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let settings: Object = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    serde_json::from_str(settings.get(&Text("env".to_owned()))?.get()).ok()
}
