//! What we assume of Claude Code. Little of it is documented, so each fact has a test in `tests/client`.

use std::fmt;
use std::time::Duration;

pub use crate::host::prompt::{Prompt, task_tag};

/// A client version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

/// Before this, one unknown hook event voids a whole settings file, deny rules included.
pub const SKIPS_UNKNOWN_EVENTS: Version = Version(2, 1, 101);
/// From here on, the client knows the StopFailure event.
pub(crate) const STOP_FAILURE: Version = Version(2, 1, 78);
/// The events that we use and that 2.1.0 does not know.
pub const NEWER_EVENTS: [&str; 2] = ["PostToolBatch", "StopFailure"];
/// From here on, a hook with `args` is started with no shell. Before, `args` is dropped and a shell runs `command`.
pub const EXEC_FORM: Version = Version(2, 1, 139);
/// The flag of a watcher that is the only hook of ours after a shell call.
pub const COMBINED: &str = "--combined";
/// The flag of a watcher whose settings have no PostToolBatch, so that each call's end must stand in for it.
pub const EACH_CALL: &str = "--each-call";
/// A file in the client's state folder. SessionStart asks the client to watch it, and about 0.6 s after each
/// change the client runs a FileChanged hook. Where the settings have such a hook too, a `cd` ends that.
pub const BELL_FILE: &str = "mark-bell";
/// The name of the mark whose file that is.
pub const BELL: &str = "bell";
/// From here on at the latest, the client runs every hook of the guard, and `doctor` can ask it about settings.
pub const KNOWS_GUARD_EVENTS: Version = Version(2, 1, 197);
/// The oldest client that the watcher works with, which is the first with hooks modules.
pub const WATCHER: Version = Version(2, 1, 287);
/// From here on, an Agent call without `run_in_background` runs in the background.
pub(crate) const BACKGROUND_BY_DEFAULT: Version = Version(2, 1, 198);
/// From here on, the interactive client backgrounds every agent and hides the field from hooks.
pub(crate) const INTERACTIVE_ALWAYS_BACKGROUND: Version = Version(2, 1, 232);
/// This client also reads the local settings at the repository's root; 2.1.197 does not.
pub const REPOSITORY_SETTINGS: Version = Version(2, 1, 232);
/// From here on at the latest, a hooks module can add a tool. 2.1.287 refuses a module that tries.
pub const ADDS_TOOLS: Version = Version(2, 1, 358);
/// From here on at the latest, a background agent that stops while its shell runs goes on when that ends.
pub const PARKS_AGENTS: Version = Version(2, 1, 358);

/// Where an organisation puts its managed settings.
pub const MANAGED_FOLDER: &str = if cfg!(windows) {
    r"C:\Program Files\ClaudeCode"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// The `timeout` that hooks which wait are registered with.
pub const LONG_TIMEOUT_SECONDS: u64 = 86_400;
/// A hook stops waiting by itself before that, so that it can still say something.
pub const LONGEST_WAIT: Duration = Duration::from_secs(LONG_TIMEOUT_SECONDS - 60);
/// No event shows that the client has died or ended a turn, so a hook that waits for either looks this often.
pub const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// As a rule, the client has queued a notification, written a record or landed an abort this long after the fact.
pub const USUAL_LAG: Duration = Duration::from_millis(400);
/// The client stops waking after this many quick wakes with no tool call between them.
pub const QUICK_WAKE_LIMIT: u32 = 8;
/// A wake from a hook that has lived this long is not quick.
pub const SLOW_WAKE: Duration = Duration::from_millis(2_200);
/// A Stop hook may block this many times in a row.
pub const STOP_BLOCK_LIMIT: u32 = 8;

/// Of a failed command's output, the client shows this many characters, and puts [`CUT_MARK`] in their middle.
pub const SHOWN_FAILURE_CHARS: usize = 10_000;
pub const CUT_MARK: &str = " characters truncated] ...";

/// Whether the client takes code 1 of the program with these words for an answer, such as "No matches found".
pub fn answers_with_code_1(words: &[String]) -> bool {
    match words {
        [git, rest @ ..] if git == "git" => {
            rest.iter().any(|word| word == "diff" || word == "grep")
        }
        [program, ..] => ["grep", "egrep", "fgrep", "rg", "find", "diff", "test", "["]
            .contains(&program.as_str()),
        [] => false,
    }
}

/// Whether this client ignores a settings file that names this event of ours.
pub fn voids_settings(client: Version, event: &str) -> bool {
    match event {
        "StopFailure" => client < STOP_FAILURE,
        _ => NEWER_EVENTS.contains(&event) && client < SKIPS_UNKNOWN_EVENTS,
    }
}

impl Version {
    /// Reads `2.1.358`, also as the start of what `claude --version` prints.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text
            .trim_start()
            .split(|c: char| !c.is_ascii_digit())
            .map(|n| n.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??, numbers.next()??))
    }

    /// Reads a hook's `AI_AGENT`, such as `claude-code_2-1-358_harness`.
    pub(crate) fn from_ai_agent(value: &str) -> Option<Self> {
        Self::parse(value.strip_prefix("claude-code_")?)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.0, self.1, self.2)
    }
}

/// Whether a line reads like the one that the client appends to a shell's output when it ends.
/// A program can print the same.
pub fn is_exit_marker(line: &str) -> bool {
    line == "[killed]" || exit_code(line).is_some()
}

/// The code in such a line.
pub fn exit_code(line: &str) -> Option<i64> {
    line.strip_prefix("[exited with code ")?
        .strip_suffix(']')?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_both_sources() {
        assert_eq!(
            Version::parse("2.1.358 (Claude Code)"),
            Some(Version(2, 1, 358))
        );
        assert_eq!(
            Version::from_ai_agent("claude-code_2-1-197_harness"),
            Some(Version(2, 1, 197))
        );
        assert_eq!(Version::from_ai_agent("other_2-1-197"), None);
    }
}
