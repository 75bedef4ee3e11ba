//! Shows and changes watches from outside the hooks. A shell is named by its id, or any unique prefix.

pub(crate) mod arm;
mod check;
pub(crate) mod clients;
mod log;
mod status;

use std::time::Duration;

use anyhow::{Result, ensure};
use tripline_protocol::environment::Environment;

pub use self::arm::{Earlier, add, add_file};
pub use self::check::check;
use self::clients::{begin_change, find, find_among, own_stores, running};
pub use self::log::{LoggedEvent, log};
pub use self::status::{LastEvent, ShellStatus, TriggerStatus, status};
use crate::outbox::Waiting;
use crate::session::Session;
use crate::session::input::{Command, Effects};
use crate::store::Store;
use crate::trigger::Condition;
use crate::watch::WatchId;

/// Removes the triggers with these conditions, or all. Returns how many, and how many undelivered matches they had.
pub fn remove(
    environment: &Environment,
    id: &str,
    conditions: &[Condition],
) -> Result<(usize, u64)> {
    let (mut store, id) = find(environment, id)?;
    let removed = store.obey(Command::Remove {
        watch: &id,
        conditions,
    })?;
    store.save()?;
    Ok((removed.triggers, removed.dropped_matches))
}

/// Adds a regex to `ignore` on all of a shell's triggers. Returns their number.
pub fn ignore(environment: &Environment, id: &str, regex: &str) -> Result<usize> {
    let (mut store, id) = find(environment, id)?;
    let triggers = store.obey(Command::Ignore { watch: &id, regex })?.triggers;
    ensure!(triggers > 0, "shell {id} has no trigger that reads lines");
    store.save()?;
    Ok(triggers)
}

/// Mutes one shell or all, for a time or until they are unmuted.
pub fn mute(environment: &Environment, id: Option<&str>, span: Option<Duration>) -> Result<()> {
    change_one_or_all(environment, id, running, |store, watch| {
        store.obey(Command::Mute { watch, span })
    })
}

pub fn unmute(environment: &Environment, id: Option<&str>) -> Result<()> {
    change_one_or_all(environment, id, running_or_unheard, |store, watch| {
        store.obey(Command::Unmute { watch })
    })
}

fn change_one_or_all(
    environment: &Environment,
    id: Option<&str>,
    among: fn(&Session) -> Vec<WatchId>,
    change: impl Fn(&mut Store, Option<&WatchId>) -> Result<Effects>,
) -> Result<()> {
    if let Some(id) = id {
        let (mut store, id) = find_among(environment, id, among)?;
        change(&mut store, Some(&id))?;
        return store.save();
    }
    let mut has_changed = false;
    for mut store in own_stores(environment)? {
        if begin_change(&mut store, environment)? && !store.is_migrating() {
            change(&mut store, None)?;
            store.save()?;
            has_changed = true;
        }
    }
    ensure!(has_changed, "nothing is watched");
    Ok(())
}

/// A muted shell that has ended may still have events, which only unmuting lets out.
fn running_or_unheard(session: &Session) -> Vec<WatchId> {
    let mut ids = running(session);
    ids.extend(
        session
            .dispatcher()
            .outbox
            .waiting()
            .iter()
            .map(Waiting::watch),
    );
    ids.sort();
    ids.dedup();
    ids
}
