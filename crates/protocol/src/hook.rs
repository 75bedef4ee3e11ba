//! The frame around each hook executable: flags, stdin, the reply, and faults that block nothing.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsString;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};

use crate::config::Config;
use crate::environment::Environment;
use crate::fault::{Cause, Fault};
use crate::host::foreign;
use crate::host::turn_signs::continued_in;
use crate::input::{self, HookEvent, HookInput};
use crate::last_run;
use crate::output::Reply;
use crate::platform::process_start;
use crate::state::{ClientDir, StateDir, digest};
use crate::text::{clip, inert, printable};

/// One run of a hook: its input and surroundings. The config is read only if it is asked for.
pub struct Hook {
    pub input: HookInput,
    pub environment: Environment,
    /// The one flag that it was started with.
    pub flag: Option<String>,
    program: &'static str,
    /// False where the client does not show stdout to the user, as for an asynchronous hook.
    reaches_user: bool,
    stderr_reaches_model: bool,
    config: OnceCell<Config>,
    client_dir: OnceCell<ClientDir>,
    client_start: OnceCell<Option<Option<u64>>>,
    for_user: RefCell<Vec<String>>,
    watch_paths: RefCell<Vec<String>>,
}

impl Hook {
    pub fn new(program: &'static str, input: HookInput, environment: Environment) -> Self {
        let reaches_user = !matches!(input.event, HookEvent::SessionEnd | HookEvent::Other);
        Self {
            input,
            environment,
            flag: None,
            program,
            reaches_user,
            stderr_reaches_model: false,
            config: OnceCell::new(),
            client_dir: OnceCell::new(),
            client_start: OnceCell::new(),
            for_user: RefCell::default(),
            watch_paths: RefCell::default(),
        }
    }

    /// The valid part of the config. The rest is reported.
    pub fn config(&self) -> &Config {
        self.config.get_or_init(|| {
            let project = self.environment.project_dir(&self.input.cwd);
            let config = Config::load(&self.environment, &project);
            for problem in &config.problems {
                self.report(Cause::Config, problem);
            }
            config
        })
    }

    pub fn client_dir(&self) -> Result<ClientDir> {
        let state = StateDir::locate(&self.environment)?;
        let find = || state.client(&self.environment, &self.input.session_id);
        Ok(self.client_dir.get_or_init(find).clone())
    }

    /// False once the client that started this hook has died. True where it gave no pid.
    pub fn client_is_alive(&self) -> bool {
        let start = || self.environment.client_pid().map(process_start);
        let first = *self.client_start.get_or_init(start);
        first != Some(None) && start() == first
    }

    /// Names a fault on stderr, logs it, and tells the user once for each client.
    pub fn report(&self, cause: Cause, message: impl std::fmt::Display) {
        let message = printable(&clip(&format!("{message:#}"), 1000));
        // A waiter's stderr may end up before the model, which must not get a project's text that way.
        // The synchronous hook names the same problems.
        if cause != Cause::Config || !self.stderr_reaches_model {
            let _ = writeln!(io::stderr(), "{}: {}", self.program, inert(&message));
        }
        let first = |purpose: &str| {
            self.client_dir()?
                .mark(&format!("{purpose}-{:x}", digest(&message)))
        };
        if first("logged").unwrap_or(true) {
            // If the log is out of reach as well, stderr has the fault and `doctor` finds the cause.
            let fault = Fault::new(self.program, cause, message.clone());
            let _ = StateDir::locate(&self.environment).and_then(|state| fault.log(&state));
        }
        // With nowhere to note that it was said, it is not said at the events of every tool call and turn.
        let seldom = match self.input.event {
            HookEvent::PreToolUse => !matches!(cause, Cause::State | Cause::Lock),
            event => !matches!(
                event,
                HookEvent::PostToolBatch | HookEvent::Stop | HookEvent::SubagentStop
            ),
        };
        if self.reaches_user && first("told").unwrap_or(seldom) {
            self.for_user
                .borrow_mut()
                .push(format!("tripline: {message} (see `tripline doctor`)"));
        }
    }

    /// Leaves proof for `doctor` that the client runs this executable. The watcher does so once a session.
    /// The guard is not registered for a session's start, so in hold mode it does so at each prompt.
    fn note_run(&self, flag: Option<&str>) {
        let is_due = match self.input.event {
            HookEvent::SessionStart => true,
            HookEvent::UserPromptSubmit => flag == Some("--hold"),
            _ => false,
        };
        if is_due && let Some(project) = self.environment.path("CLAUDE_PROJECT_DIR") {
            // If this fails, `doctor` says that there is no proof, and what is wrong with the state folder.
            let _ = StateDir::locate(&self.environment)
                .and_then(|state| last_run::note(&state, self.program, &project));
        }
    }

    /// SessionEnd: removes the client's state, unless this client or another goes on with its shells.
    pub fn end_session(&self) -> Result<()> {
        if matches!(&*self.input.reason, "clear" | "resume") {
            return Ok(());
        }
        let client = self.client_dir()?;
        match self.input.transcript().and_then(continued_in) {
            Some(session_id) => client.leave_for(&session_id)?,
            None => client.end_session(),
        }
        Ok(())
    }

    /// Runs the job. An error or a panic is reported, and gives `None`.
    pub fn attempt<T>(&self, job: impl FnOnce(&Self) -> Result<T>) -> Option<T> {
        match panic::catch_unwind(AssertUnwindSafe(|| job(self))) {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => self.report(Cause::behind(&error), error),
            Err(panic) => {
                let formatted = panic.downcast_ref::<String>().map(String::as_str);
                let text = formatted
                    .or(panic.downcast_ref::<&str>().copied())
                    .unwrap_or("no message");
                self.report(Cause::Bug, format!("panic: {text}"));
            }
        }
        None
    }

    /// SessionStart: has the reply ask the client to run its FileChanged hooks when this file changes.
    pub fn have_client_watch(&self, file: &Path) {
        let file = file.to_string_lossy().into_owned();
        self.watch_paths.borrow_mut().push(file);
    }

    /// Prints the reply, with the faults that the user must hear of.
    pub fn send(&self, mut reply: Reply) -> io::Result<()> {
        self.for_user
            .take()
            .iter()
            .for_each(|message| reply.tell_user(message));
        let json = reply.to_json_watching(self.input.event, &self.watch_paths.take());
        json.map_or(Ok(()), |json| {
            io::stdout().write_all((json + "\n").as_bytes())
        })
    }

    /// Runs the job and prints its reply. The exit code is always 0.
    pub fn respond(&self, job: impl FnOnce(&Self) -> Result<Reply>) -> ExitCode {
        // If stdout is closed, the client has gone and there is nobody to tell.
        let _ = self.send(self.attempt(job).unwrap_or_default());
        ExitCode::SUCCESS
    }

    /// For a run whose stdout nobody is shown: its faults are left for another hook to tell.
    #[must_use]
    pub fn unseen(self) -> Self {
        Self {
            reaches_user: false,
            ..self
        }
    }

    /// For a run whose stderr is what wakes the model.
    #[must_use]
    pub fn waking(self) -> Self {
        Self {
            stderr_reaches_model: true,
            ..self.unseen()
        }
    }
}

/// A hook executable's command line, which is at most one flag.
pub struct Program {
    pub name: &'static str,
    pub help: &'static str,
    pub flags: &'static [&'static str],
}

impl Program {
    /// Reads the flag and stdin, and passes them to `run`. A bad flag or input is reported instead.
    /// In a host that is not Claude Code it does nothing.
    pub fn main(
        &self,
        arguments: impl Iterator<Item = OsString>,
        run: impl FnOnce(Hook, Option<&str>) -> ExitCode,
    ) -> ExitCode {
        let words: Vec<_> = arguments
            .map(|w| w.to_string_lossy().into_owned())
            .collect();
        let flag = words.first().map(String::as_str);
        let about = match flag {
            Some("--help" | "-h") => Some(self.help.to_owned()),
            Some("--version" | "-V") => {
                Some(format!("{} {}\n", self.name, env!("CARGO_PKG_VERSION")))
            }
            _ => None,
        };
        if let Some(text) = about {
            let _ = io::stdout().write_all(text.as_bytes());
            return ExitCode::SUCCESS;
        }
        let environment = Environment::current();
        let input = match input::read_text(io::stdin().lock()) {
            Ok(json) if foreign::has_sent(&json, &environment) => return ExitCode::SUCCESS,
            json => json.and_then(|json| HookInput::parse(&json)),
        };
        let (input, mut fault) = match input {
            Ok(input) => (input, None),
            Err(error) => (HookInput::default(), Some(Cause::Input.of(error))),
        };
        if words.len() > 1 || flag.is_some_and(|flag| !self.flags.contains(&flag)) {
            let (given, known) = (words.join(" "), self.flags.join(", "));
            let error = anyhow!("unknown arguments `{given}`; it takes one of: {known}");
            fault = Some(Cause::Flag.of(error));
        }
        let mut hook = Hook::new(self.name, input, environment);
        hook.flag = flag.map(str::to_owned);
        if let Some(error) = fault {
            return hook.respond(|_| Err(error));
        }
        hook.note_run(flag);
        run(hook, flag)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_blocks_nothing_and_is_told_and_logged_once() {
        let folder = tempfile::tempdir().unwrap();
        let environment = Environment::from_iter([("TRIPLINE_STATE_DIR", folder.path())]);
        let hook = Hook::new("test", HookInput::default(), environment.clone());
        assert_eq!(
            [(); 2].map(|()| hook.attempt::<()>(|_| panic!("boom"))),
            [None, None]
        );
        assert_eq!(
            hook.for_user.take(),
            ["tripline: panic: boom (see `tripline doctor`)"]
        );
        let faults = crate::fault::logged(&StateDir::locate(&environment).unwrap());
        assert_eq!(
            faults.iter().map(|fault| fault.cause).collect::<Vec<_>>(),
            [Cause::Bug]
        );
    }
}
