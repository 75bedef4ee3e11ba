//! Answers a WatchOutput call with no triggers: how the watchers stand.

use std::path::Path;

use anyhow::Result;
use tripline_protocol::hook::Hook;
use tripline_protocol::text::{clip, inert};

use super::driver::Driver;
use super::tool_call::{ANSWER_FOLLOWS, Call};
use super::translate;
use crate::manage::clients::{complete, running};
use crate::session::input::Fact;
use crate::standing;
use crate::store::Store;
use crate::turn::events::{Decision, HostEvent};
use crate::watch::WatchId;

/// The client cuts a hook's text at 10,000 characters.
const ANSWER_CHARS: usize = 8_000;

/// For the call itself: the answer if no run is in progress. Call it locked.
pub fn answer_at_once(hook: &Hook, store: Store) -> Result<String> {
    let mut driver = Driver::new(store, &hook.environment);
    let (question, shell) = question(hook, &driver.store)?;
    let text = match driver.step(&question, driver.store.now())?.decision {
        Decision::Hold { .. } => ANSWER_FOLLOWS.to_owned(),
        _ => answer(hook, &mut driver.store, shell.as_ref()),
    };
    driver.store.save()?;
    Ok(text)
}

/// For the call's PostToolUse hook. Call it locked.
pub fn answer_after_runs(hook: &Hook, driver: &mut Driver) -> Result<String> {
    let (question, shell) = question(hook, &driver.store)?;
    driver.decide(hook, &question)?;
    Ok(answer(hook, &mut driver.store, shell.as_ref()))
}

fn question(hook: &Hook, store: &Store) -> Result<(HostEvent, Option<WatchId>)> {
    let call: Call = hook.input.tool_input()?;
    let named = (!call.shell.is_empty()).then(|| complete(&call.shell, &running(store.session())));
    let shell = named.transpose()?;
    let question = HostEvent::CallAsksState {
        agent: translate::agent(&hook.input),
        shell: shell.clone(),
        within: call.within()?,
    };
    Ok((question, shell))
}

fn answer(hook: &Hook, store: &mut Store, shell: Option<&WatchId>) -> String {
    let watchers = standing::watchers(
        store.session(),
        shell,
        Some((&translate::agent(&hook.input), Path::new(&*hook.input.cwd))),
        store.now(),
    );
    let told = Vec::from_iter(
        watchers
            .iter()
            .filter(|watcher| watcher.counts)
            .map(|watcher| WatchId(watcher.shell_id.clone())),
    );
    store.learn(Fact::StateTold {
        agent: &translate::agent(&hook.input),
        watches: &told,
    });
    let lines = Vec::from_iter(standing::describe(&watchers).lines().map(inert));
    clip(&lines.join("\n"), ANSWER_CHARS)
}
