//! `tripline run`: runs a command as if we were not there, and keeps a copy of its output for agents to follow.
//!
//! Invariant: nothing that goes wrong with the copy touches the command.

#[cfg(unix)]
mod leader;
#[cfg(unix)]
mod outputs;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use tripline_protocol::environment::Environment;
use tripline_protocol::state::now_ms;
use tripline_protocol::text::printable;
use tripline_watch::runs::{About, Recording};

#[cfg(unix)]
pub use self::leader::lead;
#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use self::windows as system;

/// Set for the command, so that a `tripline run` within it makes no second copy.
const INSIDE: &str = "TRIPLINE_RUN";

pub fn run(name: Option<String>, words: &[OsString]) -> Result<ExitCode> {
    let environment = Environment::current();
    // The sandbox allows no copy. It runs only an agent's own calls, whose output that agent has.
    if environment.get(INSIDE).is_some() || environment.is_sandboxed() {
        return system::run_alone(words);
    }
    let recording =
        about(name, words, &environment).and_then(|about| Recording::start(&environment, &about));
    match recording {
        Ok(recording) => system::run(
            words,
            Recorder {
                recording: Some(recording),
                is_paused: false,
            },
        ),
        Err(error) => {
            warn(&error);
            system::run_alone(words)
        }
    }
}

fn about(name: Option<String>, words: &[OsString], environment: &Environment) -> Result<About> {
    Ok(About {
        name,
        command: words.join(OsStr::new(" ")).to_string_lossy().into_owned(),
        script: environment.get("npm_lifecycle_event").map(str::to_owned),
        folder: std::env::current_dir()?,
        started_at: now_ms(),
        client: environment
            .client_pid()
            .filter(|_| !io::stdout().is_terminal()),
    })
}

fn warn(error: &anyhow::Error) {
    let cause = printable(&format!("{error:#}"));
    let _ = writeln!(
        io::stderr(),
        "tripline: {cause}. The command runs on, but no agent follows it."
    );
}

/// Says why, and gives the code that a shell would.
fn cannot_start(program: &OsStr, error: &io::Error) -> ExitCode {
    let (cause, code) = match error.kind() {
        ErrorKind::NotFound => ("command not found".to_owned(), 127),
        _ => (error.to_string(), 126),
    };
    let _ = writeln!(
        io::stderr(),
        "tripline: {}: {cause}",
        printable(&program.to_string_lossy())
    );
    ExitCode::from(code)
}

struct Recorder {
    /// `None` once it has failed.
    recording: Option<Recording>,
    /// The person has told the command to end. A trace or an error that it prints then is no problem in the code.
    is_paused: bool,
}

impl Recorder {
    fn write(&mut self, bytes: &[u8]) {
        if let Some(recording) = self.recording.as_mut().filter(|_| !self.is_paused)
            && let Err(error) = recording.write(bytes)
        {
            warn(&error);
            self.recording = None;
        }
    }
}
