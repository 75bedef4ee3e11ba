//! The command line of `tripline-watch`.

use std::ffi::OsString;
use std::process::ExitCode;

use tripline_protocol::client::{COMBINED, EACH_CALL, WATCHER};
use tripline_protocol::hook::Program;

use crate::claude_code::{
    AfterWatcher, IsGuarded, combined, module, outdated, serve, sync, waiter,
};

const HELP: &str = "\
Watches background shells, and tells the agent when a trigger matches.
Claude Code runs this hook, with one JSON input on stdin.

Usage: tripline-watch [--combined | --each-call | --wait | --serve | --ask]

  (no flag)      Check and arm triggers, stop planned calls, and hand over waiting events
  --combined     The same, and after a shell call do the guard's part and have a waiter started
  --each-call    The same as no flag, for settings with no PostToolBatch: hand over events after each call
  --wait         Sleep until an event is due, write it to stderr, and exit 2 to wake the agent
  --serve        For the hooks module: print what it should abort, stop or show, as that comes up
  --ask          For the hooks module: answer one request
  --keep-pipe RUN, --keep-output RUN
                 For the agent's shell: copy what goes into a filter, or the output of a long failure
  -h, --help     Print this help
  -V, --version  Print the version

It exits 2 only to deliver an event. `tripline install` registers it, and `tripline demo` shows it at work.
";

pub fn main(
    arguments: impl Iterator<Item = OsString>,
    is_guarded: IsGuarded,
    after_watcher: AfterWatcher,
) -> ExitCode {
    #[cfg(unix)]
    if let Some(code) = copy_for_shell() {
        return code;
    }
    let program = Program {
        name: "tripline-watch",
        help: HELP,
        flags: &[COMBINED, EACH_CALL, "--wait", "--serve", "--ask"],
    };
    program.main(arguments, |hook, flag| {
        if let Some(version) = hook
            .environment
            .client_version()
            .filter(|&version| version < WATCHER)
        {
            return outdated::answer_old_client(&hook, version, after_watcher);
        }
        match flag {
            None | Some(EACH_CALL) => sync::run(&hook, is_guarded, after_watcher),
            Some(COMBINED) => combined::run(&hook, is_guarded, after_watcher),
            Some("--wait") => {
                if hook.waking().attempt(|hook| waiter::run(hook, is_guarded)) == Some(true) {
                    return ExitCode::from(2);
                }
            }
            Some("--serve") => _ = hook.unseen().attempt(serve::serve),
            Some(_) => _ = hook.unseen().attempt(module::answer),
        }
        ExitCode::SUCCESS
    })
}

/// Runs one of the programs for the agent's shell, if this process's arguments name one.
#[cfg(unix)]
pub fn copy_for_shell() -> Option<ExitCode> {
    let [_, flag, run] = Vec::from_iter(std::env::args_os()).try_into().ok()?;
    let outcome = crate::calls::copier::run(&flag, run.as_ref())?;
    Some(ExitCode::from(u8::from(outcome.is_err())))
}
