//! How the client is being run, which decides what happens between turns.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::platform::command_line;

const LONGEST_SHELL: Duration = Duration::from_secs(2 * 3600);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// It shows its own screen, and runs until the user leaves.
    #[default]
    Interactive,
    /// A program drives it. Once that closes its input, it exits as soon as no hook is running.
    Stream,
    /// `claude -p`. It takes no wake once its turn and its shells have ended.
    Print,
}

impl Mode {
    /// Only the command line tells print mode from stream mode.
    pub fn of(environment: &Environment) -> Self {
        if environment.client_is_interactive()
            || environment.get("CLAUDE_CODE_ENTRYPOINT").is_none()
        {
            return Self::Interactive;
        }
        let words = environment
            .client_pid()
            .and_then(command_line)
            .unwrap_or_default();
        let has = |flag: &str| {
            words
                .iter()
                .any(|word| word.split('=').next() == Some(flag))
        };
        if (has("-p") || has("--print")) && !has("--input-format") {
            Self::Print
        } else {
            Self::Stream
        }
    }

    /// When the client kills a background shell whose call gave this `timeout`.
    pub fn shell_lifetime(self, timeout: Option<Duration>) -> Option<Duration> {
        let default_minutes = match self {
            Self::Interactive => return None,
            Self::Stream => 30,
            Self::Print => 10,
        };
        Some(
            timeout
                .unwrap_or(Duration::from_secs(default_minutes * 60))
                .min(LONGEST_SHELL),
        )
    }
}
