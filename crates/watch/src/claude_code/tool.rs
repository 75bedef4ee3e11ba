//! The WatchOutput tool. The module runs [`run`] for each call, and the call's PostToolUse hook then waits.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tripline_protocol::hook::Hook;
use tripline_protocol::input::HookInput;
use tripline_protocol::text::inert;

use super::tool_call::{Call, Outcome};
use super::{presence, question, translate, wording};
use crate::manage::arm::{self, CANNOT_STOP, stops_shell};
use crate::manage::clients::complete;
use crate::session::Session;
use crate::session::input::{Command, Fact};
use crate::shell::buffering;
use crate::store::Store;
use crate::tail::source::resolve;
use crate::trigger::presets::Presets;
use crate::trigger::{Trigger, declare};
use crate::watch::WatchId;
use crate::watch::tree::tree_of;

/// The path that the user's rules must allow a Read of, for this call's `file`.
pub fn file_to_check(hook: &Hook) -> Result<PathBuf> {
    let call: Call = hook.input.tool_input()?;
    let path = absolute(&call.file, hook);
    resolve(&path).with_context(|| format!("cannot watch {}", path.display()))
}

fn absolute(file: &str, hook: &Hook) -> PathBuf {
    match (file.strip_prefix("~/"), hook.environment.home()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => Path::new(&*hook.input.cwd).join(file),
    }
}

pub fn run(hook: &Hook) -> Outcome {
    try_run(hook).unwrap_or_else(|error| Outcome {
        error: Some(inert(&format!("{error:#}"))),
        ..Outcome::default()
    })
}

fn try_run(hook: &Hook) -> Result<Outcome> {
    let call: Call = hook.input.tool_input()?;
    let Some(declared) = call.triggers.as_deref() else {
        ensure!(call.file.is_empty(), "`file` needs `triggers`");
        let text = question::answer_at_once(hook, open_store(hook)?)?;
        return Ok(Outcome {
            text,
            ..Outcome::default()
        });
    };
    let triggers = declare::parse(declared.get(), &Presets::new(hook.config()))?;
    ensure!(
        call.shell.is_empty() || call.file.is_empty(),
        "give `shell` or `file`, not both"
    );
    ensure!(
        !stops_shell(&triggers) || presence::can_stop_shells(hook),
        CANNOT_STOP
    );
    let mut store = open_store(hook)?;

    if call.file.is_empty() {
        let id = named_shell(&call, store.session(), &hook.input)?;
        return if triggers.is_empty() {
            disarm(&mut store, &id)
        } else {
            arm_shell(&mut store, id, triggers, hook)
        };
    }
    let path = file_to_check(hook)?;
    if triggers.is_empty() {
        let id = arm::file_watch(store.session().watches(), &path)
            .context("that file is not watched")?;
        return disarm(&mut store, &id);
    }
    let id = arm::on_file(
        &mut store,
        &path,
        &absolute(call.given.as_deref().unwrap_or(&call.file), hook),
        tree_of(
            Path::new(&*hook.input.cwd),
            &hook.environment.project_dir(&hook.input.cwd),
        ),
        triggers.clone(),
    )?;
    let text = wording::armed_on_file(&path, &id, &triggers);
    Ok(Outcome {
        watch: Some(id),
        text,
        error: None,
    })
}

fn open_store(hook: &Hook) -> Result<Store> {
    let client = presence::find_client(hook)?
        .filter(|client| client.path().exists())
        .context("tripline's command hooks are not running; see `tripline doctor`")?;
    let mut store = Store::new(client);
    store.begin_or_create()?;
    store.learn(Fact::Config(hook.config()));
    Ok(store)
}

fn named_shell(call: &Call, session: &Session, input: &HookInput) -> Result<WatchId> {
    if !call.shell.is_empty() {
        let ids = Vec::from_iter(session.watches().iter().map(|watch| watch.id().clone()));
        return complete(&call.shell, &ids);
    }
    match session.dispatcher().newest_shell(&translate::agent(input)) {
        Some(id) => Ok(id.clone()),
        None => bail!(
            "you have no background shell. Start one with run_in_background before this call, or give `file`"
        ),
    }
}

fn arm_shell(
    store: &mut Store,
    id: WatchId,
    triggers: Vec<Trigger>,
    hook: &Hook,
) -> Result<Outcome> {
    let mut lines = vec![wording::armed(&id, &triggers)];
    if let Some(watch) = store.session().watches().get(&id) {
        ensure!(
            !watch.is_file() || !stops_shell(&triggers),
            arm::NO_SHELL_TO_STOP
        );
        lines.extend(
            buffering::warning(watch.command(), watch.follows_redirect()).map(|text| inert(&text)),
        );
        lines.extend(wording::outlives_shell(watch, &triggers));
    }
    let agent = &translate::agent(&hook.input);
    store.obey(Command::Give { watch: &id, agent })?;
    lines.extend(arm::on_shell(store, &id, triggers)?.remark());
    Ok(Outcome {
        watch: Some(id),
        text: lines.join("\n"),
        error: None,
    })
}

fn disarm(store: &mut Store, id: &WatchId) -> Result<Outcome> {
    let removed = store.obey(Command::Remove {
        watch: id,
        conditions: &[],
    })?;
    store.save()?;
    let text = format!(
        "Triggers removed from shell {id}: {}. Matches that they had not delivered yet: {}.",
        removed.triggers, removed.dropped_matches
    );
    Ok(Outcome {
        text: inert(&text),
        ..Outcome::default()
    })
}
