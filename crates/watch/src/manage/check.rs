//! How the watchers stand, once the runs in progress are over.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use tripline_protocol::environment::Environment;

use super::clients::{complete, own_stores, running};
use crate::agent::Agent;
use crate::durations::RECHECK;
use crate::problem::State;
use crate::session::input::Command;
use crate::standing::{self, Watcher};
use crate::store::Store;

/// All watchers, or the one whose id starts so. It waits for at most `within`, and changes nothing.
pub fn check(
    environment: &Environment,
    shell: Option<&str>,
    within: Duration,
) -> Result<Vec<Watcher>> {
    let started = Instant::now();
    let folder = std::env::current_dir()?;
    let mut stores = own_stores(environment)?;
    loop {
        let mut ids = Vec::new();
        for store in &mut stores {
            if store.begin_reading()? {
                store.obey(Command::Read)?;
                store.unlock();
                ids.extend(running(store.session()));
            }
        }
        let id = shell.map(|prefix| complete(prefix, &ids)).transpose()?;
        let asker = Some((&Agent::Main, &*folder));
        let of_store =
            |store: &Store| standing::watchers(store.session(), id.as_ref(), asker, store.now());
        let watchers = Vec::from_iter(stores.iter().flat_map(of_store));
        if started.elapsed() >= within
            || watchers
                .iter()
                .all(|watcher| watcher.state != State::Running.word())
        {
            return Ok(watchers);
        }
        sleep(RECHECK);
    }
}
