//! The cause of an error, which is named where it arises and decides the remedy that the user is given.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// What went wrong, as far as it decides the remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Flag,
    Input,
    Config,
    State,
    /// The client did something that we don't know.
    Client,
    /// Watching or waiting was broken off.
    Lapse,
    /// Another of our processes did not let go of the state.
    Lock,
    /// The file through which the client takes variables for its commands.
    EnvFile,
    /// The folder for the output of piped and long commands.
    KeptOutput,
    #[serde(other)]
    Bug,
}

/// An error that knows its cause. One that does not is a bug.
#[derive(Debug)]
struct Blamed {
    cause: Cause,
    error: anyhow::Error,
}

impl fmt::Display for Blamed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#}", self.error)
    }
}

impl std::error::Error for Blamed {}

/// As anyhow's `with_context`, and names the cause.
pub trait Blame<T> {
    fn blame(self, cause: Cause, what_failed: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Into<anyhow::Error>> Blame<T> for Result<T, E> {
    fn blame(self, cause: Cause, what_failed: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|error| cause.of(error.into().context(what_failed())))
    }
}

impl Cause {
    /// The error, with this as its cause.
    pub fn of(self, error: anyhow::Error) -> anyhow::Error {
        Blamed { cause: self, error }.into()
    }

    /// The cause that the error was given where it arose.
    pub fn behind(error: &anyhow::Error) -> Self {
        error
            .downcast_ref::<Blamed>()
            .map_or(Self::Bug, |blamed| blamed.cause)
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::Flag => "Correct the hook's command in settings.json, or run `tripline install`.",
            Self::Input => {
                "Hooks read the client's JSON on stdin. If the client sent this, update tripline."
            }
            Self::Config => "Correct that line of tripline.toml. The rest of the file is in force.",
            Self::State => {
                "Free space in the state folder and make it writable, or set TRIPLINE_STATE_DIR."
            }
            Self::Client => "This client may be newer or older than tripline knows. Update both.",
            Self::Lapse => {
                "If it recurs, look for what kills or blocks hooks, and run `tripline install`."
            }
            Self::Lock => {
                "Look for a tripline-watch process that is suspended or stuck, and end it."
            }
            Self::EnvFile => {
                "Make that file writable, or set python_unbuffered and keep_output to false in tripline.toml."
            }
            Self::KeptOutput => {
                "Free space in that folder and make it writable, or set keep_output = false in tripline.toml."
            }
            Self::Bug => "Report it, with this message.",
        }
    }
}
