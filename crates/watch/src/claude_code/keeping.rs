//! Prepares the agent's shell for a plain call, and reads what that call hid. `crate::calls` has the method.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use tripline_protocol::fault::{Blame, Cause};
use tripline_protocol::hook::Hook;
use tripline_protocol::host::tool::{ShellCall, ShellResult, Tool};
use tripline_protocol::input::{HookEvent, fields};
use tripline_protocol::platform::{self, check_own_dir, create_private_dir};
use tripline_protocol::state::{ClientDir, KEPT_FOLDER};
use tripline_protocol::text::clip;

use super::translate;
use crate::calls::check::is_check;
use crate::calls::ended::{CallEnd, EndedCall};
use crate::calls::files::Expected;
use crate::calls::plain::Plain;
use crate::calls::report::{self, Report};
use crate::redact::Redaction;
use crate::session::checks::{Check, Outcome};
use crate::shell::words::pipelines;
use crate::store::Store;
use crate::watch::tree::tree_of;

const SCRIPTS: [(&str, &str); 2] = [
    ("keep-bash", include_str!("../calls/keep.bash")),
    ("keep-zsh", include_str!("../calls/keep.zsh")),
];
/// Stands in the line that [`loader`] gives, so that an earlier client's can be found.
pub const LOADER_SIGN: &str = "unset __tripline;";
const CHECK_CHARS: usize = 48;

/// What one foreground call has shown.
pub struct Findings {
    pub report: Option<Report>,
    pub check: Option<Check>,
}

fn is_on(hook: &Hook) -> bool {
    !hook.environment.may_have_powershell_tool() && hook.config().keep_output
}

fn quoted(path: &Path) -> Result<String> {
    let text = path
        .to_str()
        .filter(|text| !text.contains(char::is_control));
    let text =
        text.with_context(|| format!("a shell cannot be given the path {}", path.display()))?;
    Ok(format!("'{}'", text.replace('\'', r"'\''")))
}

/// The commands for the environment file. They are one line, since each line shifts the numbers in a shell's errors.
pub fn loader(hook: &Hook) -> Result<Option<String>> {
    // A state folder that is out of reach is reported by whatever needs it.
    let Some(client) = hook.client_dir().ok().filter(|_| is_on(hook)) else {
        return Ok(None);
    };
    let [bash, zsh] = SCRIPTS.map(|(name, _)| quoted(&client.mark_path(name)));
    let (bash, zsh) = (bash?, zsh?);
    Ok(Some(format!(
        "{{ case ${{ZSH_VERSION:+zsh}}${{BASH_VERSION:+bash}} in zsh) . {zsh};; bash) IFS= builtin read -rd '' __tripline <{bash}; \
         builtin eval \"${{__tripline-}}\"; {LOADER_SIGN}; esac; }} 2>/dev/null || :"
    )))
}

/// Our folder within the client's temporary one for this session, which is `<tmp>/claude-<uid>/<slug>/<session>`.
fn folder(hook: &Hook) -> Option<(PathBuf, PathBuf)> {
    let environment = &hook.environment;
    let temporary = environment
        .path("CLAUDE_CODE_TMPDIR")
        .or(environment.path("TMPDIR"));
    let temporary = dunce::canonicalize(temporary.unwrap_or("/tmp".into())).ok()?;
    let root = temporary.join(format!("claude-{}", platform::user_id()?));
    let slug = hook.input.transcript()?.parent()?.file_name()?;
    let session = Path::new(&*hook.input.session_id).file_name()?;
    let folder = root.join(slug).join(session).join(KEPT_FOLDER);
    Some((root, folder))
}

/// The files of this call, whether or not it was announced.
pub fn expected(hook: &Hook, command: &str, id: &str) -> Option<Expected> {
    Some(Expected::new(folder(hook)?.1, command, id))
}

/// PreToolUse: has the shell expect this call, if it is plain.
pub fn announce(hook: &Hook, call: &ShellCall) -> Result<()> {
    let plain = (&*hook.input.tool_name == "Bash")
        .then(|| Plain::read(&call.command))
        .flatten();
    let (Some(plain), Some((root, folder))) = (plain, folder(hook)) else {
        return Ok(());
    };
    // With no environment file from SessionStart, no shell would look.
    let Some(client) = hook
        .client_dir()
        .ok()
        .filter(|client| client.has_mark(LOADED_MARK))
    else {
        return Ok(());
    };
    if !is_on(hook) {
        SCRIPTS.iter().for_each(|(name, _)| client.unmark(name));
        return Ok(());
    }
    write_scripts(&client, &folder)?;
    let announced = create_private_dir(&root)
        .and_then(|()| check_own_dir(&root))
        .and_then(|()| create_private_dir(&folder))
        .and_then(|()| {
            Expected::new(folder.clone(), &call.command, &hook.input.tool_use_id).announce(
                &call.command,
                &plain,
                &hook.input.cwd,
            )
        });
    announced.blame(Cause::KeptOutput, || {
        format!("cannot keep a command's output in {}", folder.display())
    })
}

/// Left in the client's folder once the environment file has the loader.
pub const LOADED_MARK: &str = "keeps-output";

/// They change only with the session's id, or with tripline itself.
fn write_scripts(client: &ClientDir, folder: &Path) -> Result<()> {
    let copier = std::env::current_exe()?;
    let start = format!(
        "__tripline_folder={} __tripline_copier={}\n",
        quoted(folder)?,
        quoted(&copier)?
    );
    for (name, script) in SCRIPTS {
        let text = format!("{start}{script}");
        if client.read_note(name).as_ref() == Some(&text) {
            continue;
        }
        client.remove_with_session(folder)?;
        // A shell that starts meanwhile must never read half of one.
        let replace = || -> io::Result<()> {
            let mut staged = tempfile::NamedTempFile::new_in(client.path())?;
            staged.write_all(text.as_bytes())?;
            fs::rename(staged.into_temp_path(), client.mark_path(name))
        };
        replace().blame(Cause::State, || {
            format!("cannot write to {}", client.path().display())
        })?;
    }
    Ok(())
}

/// What the foreground calls that this input reports have shown.
pub fn after_calls(hook: &Hook) -> Result<Vec<Findings>> {
    let input = &hook.input;
    let mut all = Vec::new();
    if let Some(result) = input.shell_result()? {
        let call: ShellCall = input.tool_input()?;
        all.push(findings(hook, &call.command, &input.tool_use_id, &result));
    }
    // Settings from an earlier release have no hook for a call that fails.
    for call in input
        .tool_calls
        .iter()
        .filter(|call| Tool::named(&call.tool_name) == Tool::Shell)
    {
        let ShellCall { command, .. } = fields(call.tool_input.as_deref())?;
        let is_open =
            || expected(hook, &command, &call.tool_use_id).is_some_and(|call| call.is_open());
        if let Some(result) = call
            .shell_failure()
            .filter(|_| input.event == HookEvent::PostToolBatch && is_open())
        {
            all.push(findings(hook, &command, &call.tool_use_id, &result));
        }
    }
    all.retain(|findings| findings.report.is_some() || findings.check.is_some());
    Ok(all)
}

fn findings(hook: &Hook, command: &str, id: &str, result: &ShellResult) -> Findings {
    let end = match result.code {
        Some(code) => CallEnd::Code(code),
        None if result.has_timed_out => CallEnd::TimedOut,
        None => CallEnd::BrokenOff,
    };
    let here = Path::new(&*hook.input.cwd);
    let run = expected(hook, command, id).and_then(|call| call.take(SystemTime::now()));
    let call = match run {
        Some(run) => EndedCall::read(run, end),
        None if &*hook.input.tool_name == "PowerShell" => EndedCall::default(),
        None => EndedCall::unrecorded(command, end, here),
    };
    let redaction = std::cell::LazyCell::new(|| redaction(hook));
    let report = call
        .has_copies()
        .then(|| report::of_call(&call, command, end, &result.shown, &redaction))
        .flatten();
    call.keep_only(report.as_ref().map_or("", |report| &report.text));

    let last = call
        .last_check()
        .map(|check| (check.text.clone(), check.ending.into()));
    let last = last.or_else(|| {
        Some((
            last_check_in(command).filter(|_| call.commands.is_empty())?,
            Outcome::Unknown,
        ))
    });
    let check =
        last.map(|(text, outcome)| check(hook, command, id, &redaction.hide(&text), outcome));
    Findings { report, check }
}

/// The last check in any command, plain or not.
pub fn last_check_in(command: &str) -> Option<String> {
    let mut stages = pipelines(command).into_iter().flatten();
    let mut words = stages.rfind(|words| is_check(words))?;
    words.retain(|word| !word.contains('>'));
    Some(words.join(" "))
}

pub fn check(hook: &Hook, command: &str, id: &str, redacted: &str, outcome: Outcome) -> Check {
    let project = hook.environment.project_dir(&hook.input.cwd);
    Check {
        id: id.to_owned(),
        command: clip(redacted, CHECK_CHARS),
        outcome,
        tree: tree_of(&translate::folder_of(command, &hook.input), &project),
    }
}

/// The config's, with the regexes that the session keeps in force while the config has a mistake.
fn redaction(hook: &Hook) -> Redaction {
    let mut store = hook.client_dir().map(Store::new).unwrap_or_default();
    let _ = store.begin_reading();
    let mut redaction = store.session().redaction().clone();
    redaction.update(hook.config());
    redaction
}
