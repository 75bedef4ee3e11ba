//! What a shell call says about triggers, and the watch of the shell that it started.

use std::path::Path;

use anyhow::{Result, ensure};
use tripline_protocol::fault::Cause;
use tripline_protocol::hook::Hook;
use tripline_protocol::host::tool::{BackgroundShell, ShellCall};
use tripline_protocol::input::{HookEvent, HookInput, ToolCall};
use tripline_protocol::text::clip;

use super::keeping;
use super::{presence, sandbox, translate, wording};
use crate::calls::files::Expected;
use crate::manage::arm::{CANNOT_STOP, stops_shell};
use crate::session::checks::Outcome;
use crate::session::input::Fact;
use crate::shell::buffering;
use crate::shell::redirect::job_file;
use crate::store::Store;
use crate::tail::source::Source;
use crate::trigger::presets::Presets;
use crate::trigger::{Action, Trigger, declare};
use crate::turn::events::{Host, HostEvent};
use crate::watch::Redirect;
use crate::watch::tree::tree_of;
use crate::watch::{Start, Watch, WatchId};

/// Of a longer command the middle is left out. Its end shows whether it can hide an exit code.
const COMMAND_CHARS: usize = 2_000;

/// A shell that has just gone to the background.
pub struct Launch {
    shell: BackgroundShell,
    call: ShellCall,
    redirect: Option<Redirect>,
    has_own_triggers: bool,
    /// The declared ones, then the standing ones.
    pub triggers: Vec<Trigger>,
    /// Why its triggers may not fire.
    pub warnings: Vec<String>,
}

/// The name of the note in which the module has put this call's triggers aside.
pub fn triggers_note(input: &HookInput) -> String {
    format!("triggers-{}", &*input.tool_use_id)
}

fn redirect_note(input: &HookInput) -> String {
    format!("redirect-{}", &*input.tool_use_id)
}

/// The triggers that stand in the call itself.
pub fn written_declaration(call: &ShellCall) -> Option<&str> {
    match &call.triggers {
        Some(parameter) => Some(parameter.get()),
        None => declare::declaration(&call.description, call.asks_for_background()),
    }
}

fn declaration(call: &ShellCall, hook: &Hook) -> Option<String> {
    if let Some(written) = written_declaration(call) {
        return Some(written.to_owned());
    }
    let client = presence::has_module(hook).then(|| hook.client_dir().ok())??;
    client.read_note(&triggers_note(&hook.input))
}

/// Before the call. An error says why it must not run.
pub fn check(call: &ShellCall, hook: &Hook) -> Result<()> {
    let Some(text) = declaration(call, hook) else {
        return Ok(());
    };
    let triggers = declare::parse(&text, &Presets::new(hook.config()))?;
    ensure!(
        triggers.is_empty() || call.asks_for_background(),
        wording::NEEDS_BACKGROUND
    );
    ensure!(
        !stops_shell(&triggers) || presence::can_stop_shells(hook),
        CANNOT_STOP
    );
    Ok(())
}

/// Before the call: notes how the file stands to which it will send its output, if it names one.
pub fn note_redirect(call: &ShellCall, hook: &Hook) -> Result<()> {
    if !call.asks_for_background() {
        return Ok(());
    }
    let Some(file) = job_file(&call.command, Path::new(&*hook.input.cwd)) else {
        return Ok(());
    };
    if sandbox::may_hide_redirect(hook)? {
        return Ok(());
    }
    // What is no plain file is not followed, and the model is warned of that when its triggers are armed.
    let Ok(redirect) = Redirect::before_command(&file) else {
        return Ok(());
    };
    hook.client_dir()?.write_note(
        &redirect_note(&hook.input),
        &serde_json::to_string(&redirect)?,
    )
}

fn noted_redirect(call: &ShellCall, hook: &Hook) -> Option<Redirect> {
    let client = call
        .command
        .contains('>')
        .then(|| hook.client_dir().ok())??;
    serde_json::from_str(&client.read_note(&redirect_note(&hook.input))?).ok()
}

/// An older client names a shell's output file only in the text of the call's result, at PostToolBatch.
/// Returns the shell that could not be waited for until now.
pub fn name_outputs(store: &mut Store, input: &HookInput) -> Option<WatchId> {
    let agent = translate::agent(input);
    let session = store.session();
    let mut unnamed = Vec::new();
    let mut waited_for = None;
    for watch in session.watches().iter() {
        if watch.source().path().is_none() && *session.dispatcher().owner(watch.id()) == agent {
            unnamed.push(watch.id().clone());
            if watch.wait_limit().is_some() {
                waited_for = Some(watch.id().clone());
            }
        }
    }
    for watch in &unnamed {
        let mut paths = input.tool_calls.iter().filter_map(ToolCall::output_path);
        let path = paths.find(|path| path.file_stem().is_some_and(|stem| *stem == *watch.0));
        // A path that cannot be read ends the watch, with a notice.
        let path = path.unwrap_or("(no output file named)".into());
        store.learn(Fact::OutputNamed { watch, path });
    }
    waited_for
}

pub fn without_middle(command: &str) -> String {
    let chars = Vec::from_iter(command.chars());
    if chars.len() <= COMMAND_CHARS {
        return command.to_owned();
    }
    // The word that is cut may be the rest of a secret.
    let end = &chars[chars.len() - COMMAND_CHARS / 2..];
    let end = String::from_iter(end.iter().skip_while(|c| !c.is_whitespace()));
    clip(command, COMMAND_CHARS / 2) + &end
}

impl Launch {
    /// The shell that this input reports, if any.
    pub fn of(hook: &Hook) -> Result<Option<Self>> {
        if hook.input.event != HookEvent::PostToolUse {
            return Ok(None);
        }
        let Some(shell) = hook.input.background_shell()? else {
            return Ok(None);
        };
        // A client that gives neither its version nor the path is too old to watch, and may run a waiter
        // synchronously, which would hang it.
        if shell.output.is_none() && hook.environment.client_version().is_none() {
            return Ok(None);
        }
        let call: ShellCall = hook.input.tool_input()?;
        let mut triggers = Vec::new();
        let mut warnings = Vec::new();
        if let Some(text) = declaration(&call, hook) {
            match declare::parse_without_compiling(&text, &Presets::new(hook.config())) {
                Ok(declared) => triggers = declared,
                Err(error) => {
                    warnings.push(format!("The declared triggers are not armed: {error:#}."))
                }
            }
        }
        let has_own_triggers = !triggers.is_empty();
        let mut problems = Vec::new();
        declare::add_standing(&mut triggers, &call.command, hook.config(), &mut problems);
        if stops_shell(&triggers) && !presence::can_stop_shells(hook) {
            problems.push(format!("a rule's trigger is not armed: {CANNOT_STOP}"));
            triggers.retain(|trigger| trigger.action != Action::Stop);
        }
        for problem in problems {
            hook.report(Cause::Config, problem);
        }
        let redirect = noted_redirect(&call, hook);
        if !triggers.is_empty() {
            warnings.extend(buffering::warning(
                &call.command,
                redirect.as_ref().is_some_and(|file| !file.is_shown),
            ));
        }
        Ok(Some(Self {
            shell,
            call,
            redirect,
            has_own_triggers,
            triggers,
            warnings,
        }))
    }

    pub fn id(&self) -> WatchId {
        WatchId(self.shell.id.clone())
    }

    /// Whether the call that started it waits for a trigger now. Without the output's path, it cannot yet.
    pub fn waits(&self) -> bool {
        self.shell.output.is_some() && self.triggers.iter().any(|trigger| trigger.wait)
    }

    /// Adds its watch, unless the other PostToolUse hook was first.
    pub fn register(&self, store: &mut Store, hook: &Hook, host: Host) {
        let (input, call) = (&hook.input, &self.call);
        let (command, folder) = (
            without_middle(&call.command),
            translate::folder_of(&call.command, input),
        );
        let source = Source::Shell {
            output: self.shell.output.clone(),
        };
        let mut watch = Watch::new(
            self.id(),
            source,
            command.clone(),
            self.triggers.clone(),
            store.now(),
        )
        .named(declare::without_declaration(&call.description));
        watch.has_had_own_triggers = self.has_own_triggers;
        let project = hook.environment.project_dir(&input.cwd);
        watch.tree = Some(tree_of(&folder, &project));
        watch.start = Some(Start {
            folder,
            at: store.now(),
        });
        watch.expected =
            keeping::expected(hook, &call.command, &input.tool_use_id).filter(Expected::is_open);
        watch.killed_after = host.mode.shell_lifetime(call.timeout());
        if let Some(redirect) = &self.redirect {
            watch.follow_redirect(redirect.clone());
        }
        if hook.config().follow_all {
            watch.follow(store.now());
        }
        store.learn(Fact::Config(hook.config()));
        store.learn(translate::conversation(input));
        let agent = translate::agent(input);
        let is_new = store.learn(Fact::ShellStarted {
            watch: Box::new(watch),
            agent: &agent,
        });
        if let Some(text) = keeping::last_check_in(&call.command).filter(|_| is_new) {
            let redacted = store.session().redacted(&text);
            store.learn(Fact::Checked(keeping::check(
                hook,
                &command,
                &self.shell.id,
                &redacted,
                Outcome::Unknown,
            )));
        }
        if is_new {
            store.learn(Fact::Happened(&HostEvent::WatchArmed {
                agent,
                turn: translate::turn(input),
                watch: self.id(),
                host,
                waits: self.waits(),
            }));
        }
    }
}
