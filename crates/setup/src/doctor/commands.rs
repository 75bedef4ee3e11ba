//! Tries the registered commands. Only our own executables, and what the user's own settings name, are run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tripline_protocol::client::EACH_CALL;
use tripline_protocol::client::EXEC_FORM;
use tripline_protocol::project::real;
use tripline_protocol::text::clip;

use super::providers::Provider;
use super::report::Report;
use super::sources::{Origin, Sources};
use super::versions;
use crate::process::version_of;
use crate::registration::{Role, needs_no_quotes};
use crate::sample::{self, Sandbox};
use crate::scope::Places;
use crate::{command, path_check, trust};

const GET_EXECUTABLES: &str =
    "Install the executables (`cargo install --path . --locked`), then run `tripline install`.";
const REGISTER_AGAIN: &str = "Run `tripline install`, which registers the hooks in a form that the client on PATH can start.";
const READ_FIRST: &str =
    "Read it before you trust this project. `tripline install` in its scope replaces it.";
const UPDATE_EXECUTABLES: &str = "Replace it with this version's, or run `tripline install` to register the one beside this program.";

/// A registered command, and how the client starts it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Hook {
    role: Role,
    words: Vec<String>,
    /// The text that a shell gets. `None` in the exec form.
    script: Option<String>,
    wants_powershell: bool,
}

pub fn check(sources: &Sources, providers: &[Provider], report: &mut Report) {
    // For each, whether the user chose it. Their own entries vouch for the same command elsewhere.
    let mut hooks = BTreeMap::new();
    for provider in providers {
        for (role, entry) in provider.ours() {
            let is_exec =
                entry.hook["args"].is_array() && sources.client_before(EXEC_FORM).is_none();
            let hook = Hook {
                role,
                words: command::words(entry, sources.places),
                script: (!is_exec).then(|| entry.command.clone()),
                wants_powershell: entry.hook["shell"] == "powershell",
            };
            // Even in the user's settings, any other program is whatever the current project puts there.
            let is_fixed =
                hook.is_found_from_anywhere() && !entry.command.contains("CLAUDE_PROJECT_DIR");
            *hooks.entry(hook).or_default() |= is_fixed && provider.origin != Origin::Project;
        }
    }
    for (hook, is_users_choice) in hooks {
        check_one(sources.places, hook, is_users_choice, report);
    }
}

fn check_one(places: &Places, mut hook: Hook, is_users_choice: bool, report: &mut Report) {
    let shown = clip(&hook.words.join(" "), 300).to_string();
    let Some(program) = hook.find_program(places) else {
        let detail = format!("`{shown}`: it cannot be started: the program was not found");
        return report.fail("command", detail, GET_EXECUTABLES);
    };
    if !is_users_choice {
        let has_our_arguments =
            hook.words[1..].iter().eq(hook.role.flag()) || hook.words[1..] == [EACH_CALL];
        if !has_our_arguments || !trust::is_own_executable(places, hook.role.part(), &program) {
            let why = "the project chose it, and it is not this tripline's own command";
            let detail = format!("`{shown}` was not run: {why}");
            return report.warn("command", detail, READ_FIRST);
        }
        // A project's text goes to a shell only if it can do nothing there but start the program.
        let is_plain = hook.is_found_from_anywhere() && needs_no_quotes(&hook.words[0]);
        hook.script = hook.script.filter(|text| {
            path_check::role_in(text).is_some()
                || (is_plain && text.split(' ').all(needs_no_quotes))
        });
    }
    match hook.try_on_sample(places, &program) {
        Ok(outcome) => report.ok("command", format!("`{shown}` {outcome}")),
        Err(error) => report.fail("command", format!("`{shown}`: {error:#}"), REGISTER_AGAIN),
    }
    // One that cannot even say its version has failed above.
    if let Ok(version) = version_of(places, &program) {
        versions::compare(program.display(), version, UPDATE_EXECUTABLES, report);
    }
}

impl Hook {
    fn is_bare(&self) -> bool {
        Path::new(&self.words[0]).file_name() == Some(self.words[0].as_ref())
    }

    fn is_found_from_anywhere(&self) -> bool {
        self.is_bare() || Path::new(&self.words[0]).is_absolute()
    }

    fn find_program(&self, places: &Places) -> Option<PathBuf> {
        let name = &self.words[0];
        if !self.is_bare() {
            return Some(places.project.join(name)).filter(|path| path.exists());
        }
        trust::find_on_path(places, name).or_else(|| {
            // Our own executable counts on any part of PATH, as when it was unpacked in the project.
            let own = trust::own_executable(self.role.part()).ok()?;
            (real(&own) == real(&which::which(name).ok()?)).then_some(own)
        })
    }

    /// Runs it on sample input, and says what it did. `program` is what its first word was found to be.
    fn try_on_sample(&self, places: &Places, program: &Path) -> Result<&'static str> {
        let sandbox = Sandbox::new()?;
        let output = sandbox.path("output");
        std::fs::write(&output, "sample is ready\n")?;
        let input = match self.role {
            Role::DropIn => sandbox.guarded_call("Workflow", json!({}))?,
            Role::Hold => sandbox.guarded_call("Agent", json!({}))?,
            _ => sample::shell_started("sample", &output, &json!([{"pattern": "ready"}])),
        };
        let (code, expected, outcome) = match self.role {
            Role::DropIn => (0, "\"deny\"", "denies a workflow"),
            Role::Hold => (0, "\"updatedInput\"", "keeps an agent in the foreground"),
            Role::Sync => (0, "Triggers armed", "arms a trigger"),
            Role::Waiter => (2, "sample is ready", "wakes on a match"),
        };
        let mut command = self.process(places, program, &sandbox.path(""))?;
        let ran = sandbox.run_hook(&mut command, &input)?;
        let printed = ran.stdout + &ran.stderr;
        let is_expected = ran.code == Some(code) && printed.contains(expected);
        ensure!(
            is_expected,
            "unexpected answer: {}",
            clip(printed.trim(), 200)
        );
        Ok(outcome)
    }

    /// The process that the client would start.
    fn process(&self, places: &Places, program: &Path, scratch: &Path) -> Result<Command> {
        let Some(script) = &self.script else {
            let mut command = trust::command(places, program, scratch)?;
            command.args(&self.words[1..]);
            return Ok(command);
        };
        let (shell, flags) = match posix_shell(places).filter(|_| !self.wants_powershell) {
            Some(sh) => (sh, "-c"),
            None => (powershell(places)?, "-NoProfile -NonInteractive -Command"),
        };
        let mut command = trust::command(places, shell, scratch)?;
        command.args(flags.split(' ')).arg(script);
        if self.is_bare() {
            // The shell must find the very program that was judged.
            let folders = program.parent().map(Path::to_owned).into_iter();
            let path = std::env::join_paths(folders.chain(trust::safe_folders(places)))?;
            command.env("PATH", path);
        }
        Ok(command)
    }
}

/// On Windows that is Git Bash, which may be missing.
fn posix_shell(places: &Places) -> Option<PathBuf> {
    if !cfg!(windows) {
        return Some("/bin/sh".into());
    }
    let named = places.environment.path("CLAUDE_CODE_GIT_BASH_PATH");
    let usual = PathBuf::from(r"C:\Program Files\Git\bin\bash.exe");
    let beside_git = trust::find_on_path(places, "git")
        .and_then(|git| Some(git.parent()?.parent()?.join("bin").join("bash.exe")));
    let mut candidates = [named, Some(usual), beside_git].into_iter().flatten();
    candidates
        .find(|bash| bash.is_absolute() && bash.is_file() && !trust::is_in_clone(places, bash))
}

fn powershell(places: &Places) -> Result<PathBuf> {
    trust::find_on_path(places, "pwsh")
        .or_else(|| trust::find_on_path(places, "powershell"))
        .context("it cannot be started: it needs PowerShell, which is not on PATH")
}
