//! What a config holds once it is read.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub const FILE_NAME: &str = "tripline.toml";
pub const DEFAULT_HOLD_SECONDS: u64 = 3600;
/// Where Next.js, Rails and Laravel write by default.
pub(super) const DEFAULT_FOLLOW_FILES: [&str; 3] = [
    ".next/dev/logs/next-development.log",
    "log/development.log",
    "storage/logs/laravel.log",
];

/// Whose words these are. A project may be a stranger's, so it can add to the user's choices and
/// never undo them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// The user's, or their agent's.
    #[default]
    User,
    Project,
}

/// Both files, merged.
#[derive(Debug, PartialEq)]
pub struct Config {
    pub guard: GuardConfig,
    pub rules: Vec<Rule>,
    pub presets: BTreeMap<String, Placed<String>>,
    pub redact: RedactConfig,
    pub python_unbuffered: bool,
    /// How long the end of a turn may wait for runs. Zero means not at all.
    pub stop_wait: Duration,
    /// Whether a background shell with no trigger and no rule is followed.
    pub follow_all: bool,
    /// Frameworks' logs, from the project's folder.
    pub follow_files: Vec<String>,
    pub keep_output: bool,
    pub remind_unchecked: bool,
    /// Each names a file, a line and, where there is one, a key.
    pub problems: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            guard: GuardConfig::default(),
            rules: Vec::new(),
            presets: BTreeMap::new(),
            redact: RedactConfig::default(),
            python_unbuffered: true,
            stop_wait: Duration::ZERO,
            follow_all: true,
            follow_files: DEFAULT_FOLLOW_FILES.map(str::to_owned).into(),
            keep_output: true,
            remind_unchecked: false,
            problems: Vec::new(),
        }
    }
}

/// `None` means that neither file sets the key.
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
