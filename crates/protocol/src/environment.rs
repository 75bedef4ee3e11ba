//! The environment variables that a hook reads, gathered once so that decisions can be pure.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::client::Version;

/// A snapshot of the environment. An empty variable counts as unset.
#[derive(Clone, Debug, Default)]
pub struct Environment(HashMap<OsString, OsString>);

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(variables: I) -> Self {
        Self(
            variables
                .into_iter()
                .map(|(name, value)| (key(name.into()), value.into()))
                .collect(),
        )
    }
}

/// Windows ignores letter case in these names, and spells PATH as `Path`.
fn key(mut name: OsString) -> OsString {
    if cfg!(windows) {
        name.make_ascii_uppercase();
    }
    name
}

impl Environment {
    pub fn current() -> Self {
        std::env::vars_os().collect()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_os(name)?.to_str()
    }

    pub(crate) fn set(&mut self, name: &str, value: Option<OsString>) {
        self.0.insert(key(name.into()), value.unwrap_or_default());
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get_os(name).map(PathBuf::from)
    }

    fn get_os(&self, name: &str) -> Option<&OsStr> {
        self.0
            .get(&key(name.into()))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.path(crate::platform::HOME_VARIABLE)
    }

    /// The user's Claude folder.
    pub fn claude_dir(&self) -> Option<PathBuf> {
        self.path("CLAUDE_CONFIG_DIR")
            .or_else(|| Some(self.home()?.join(".claude")))
    }

    /// The project's root, which the client gives to hooks; else `cwd`.
    pub fn project_dir(&self, cwd: &str) -> PathBuf {
        self.path("CLAUDE_PROJECT_DIR")
            .unwrap_or_else(|| if cwd.is_empty() { "." } else { cwd }.into())
    }

    pub fn client_pid(&self) -> Option<u32> {
        self.get("CLAUDE_PID")?.parse().ok()
    }

    /// Whether this process runs in the client's Bash sandbox, which hides all processes outside it.
    pub fn is_sandboxed(&self) -> bool {
        self.get("SANDBOX_RUNTIME").is_some()
    }

    /// Whether the client shows its own screen to a person.
    pub fn client_is_interactive(&self) -> bool {
        self.get("CLAUDE_CODE_ENTRYPOINT") == Some("cli")
    }

    /// Whether one of the client's switches is on.
    pub fn is_on(&self, name: &str) -> bool {
        let value = self.get(name).unwrap_or_default().to_lowercase();
        ["1", "true", "yes", "on"].contains(&value.trim())
    }

    /// For that tool, one line in `CLAUDE_ENV_FILE` that is no plain assignment voids every hook's variables.
    pub fn may_have_powershell_tool(&self) -> bool {
        cfg!(windows) || self.is_on("CLAUDE_CODE_USE_POWERSHELL_TOOL")
    }

    pub fn client_version(&self) -> Option<Version> {
        Version::from_ai_agent(self.get("AI_AGENT")?)
    }
}
