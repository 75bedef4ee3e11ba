//! What a config holds once it is read.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub const FILE_NAME: &str = "tripline.toml";
pub const DEFAULT_HOLD_SECONDS: u64 = 3600;
pub(super) const DEFAULT_STOP_WAIT: Duration = Duration::from_secs(3);

/// Whose words these are. A project may be a stranger's, so it can add to the user's choices and
/// never undo them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// The user's, or their agent's.
    #[default]
    User,
    Project,
}

/// Both files, merged. `None` means that neither sets the key.
#[derive(Debug, Default, PartialEq)]
pub struct Config {
    pub guard: GuardConfig,
    pub python_unbuffered: Option<bool>,
    pub rules: Vec<Rule>,
    pub presets: BTreeMap<String, Placed<String>>,
    /// Each names a file, a line and, where there is one, a key.
    pub problems: Vec<String>,
}

/// A [`Config`] and the key `redact`.
#[derive(Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FullConfig {
    /// Its `problems` cover the other keys too.
    pub config: Config,
    pub redact: RedactConfig,
}

/// Every key. Exported types gain no field, so further keys go here, and `Hook` hands them out.
pub(crate) struct AllKeys {
    pub full: FullConfig,
    pub stop_wait: Duration,
    pub follow_all: bool,
    pub keep_output: bool,
    pub remind_unchecked: bool,
}

impl From<FullConfig> for AllKeys {
    fn from(full: FullConfig) -> Self {
        Self {
            full,
            stop_wait: DEFAULT_STOP_WAIT,
            follow_all: true,
            keep_output: true,
            remind_unchecked: false,
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct GuardConfig {
    /// The user's lists, each of which replaces its default.
    pub markers: Option<Vec<String>>,
    pub env: Option<BTreeMap<String, String>>,
    /// The project's lists, which count beside those.
    pub project_markers: Vec<String>,
    pub project_env: BTreeMap<String, String>,
    pub tip: Option<String>,
    pub hold_seconds: Option<u64>,
}

/// The key `redact`. The watcher checks its regexes.
#[derive(Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RedactConfig {
    /// Only the user can set this.
    pub off: bool,
    pub regexes: Vec<Placed<String>>,
    pub project_regexes: Vec<Placed<String>>,
}

/// A `[[watch]]` rule. The watcher checks its regexes and triggers.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub command: Placed<String>,
    pub triggers: Vec<Placed<serde_json::Value>>,
    pub origin: Origin,
}

/// A value with its `file:line: key`, for a later error message.
#[derive(Clone, Debug, PartialEq)]
pub struct Placed<T> {
    pub value: T,
    pub place: String,
}
