//! Finds the state of the clients that a command may see, from a terminal or from the Bash sandbox.

use anyhow::{Result, bail, ensure};
use tripline_protocol::environment::Environment;
use tripline_protocol::state::{ClientDir, StateDir};
use tripline_protocol::text::clip;

use crate::session::Session;
use crate::store::Store;
use crate::watch::WatchId;

fn is_own(client: &ClientDir, environment: &Environment) -> bool {
    client
        .process()
        .is_some_and(|(pid, _)| Some(pid) == environment.client_pid())
}

/// The sandbox hides every client's process, but the one that runs this command must be alive. Another
/// folder with its pid would be that of an earlier process.
fn client_behind_sandbox(
    mut clients: Vec<ClientDir>,
    environment: &Environment,
) -> Option<ClientDir> {
    clients.retain(|client| is_own(client, environment));
    let changed_at = |client: &ClientDir| client.path().metadata().ok()?.modified().ok();
    clients.into_iter().max_by_key(changed_at)
}

/// Those of all clients that are known to run. The one that runs this command, if one does, comes first.
pub fn stores(environment: &Environment) -> Result<Vec<Store>> {
    let mut clients = StateDir::locate(environment)?.clients();
    if environment.is_sandboxed() && environment.client_pid().is_some() {
        let own = client_behind_sandbox(clients, environment);
        return Ok(Vec::from_iter(own.map(Store::new)));
    }
    clients.retain(ClientDir::is_alive);
    clients.sort_by_key(|client| !is_own(client, environment));
    Ok(clients.into_iter().map(Store::new).collect())
}

/// That of the client which runs this command. In a plain terminal, those of all clients.
pub fn own_stores(environment: &Environment) -> Result<Vec<Store>> {
    let mut stores = stores(environment)?;
    if environment.client_pid().is_some() {
        stores.retain(|store| {
            store
                .dir()
                .is_some_and(|client| is_own(client, environment))
        });
    }
    Ok(stores)
}

/// As [`Store::begin`]. Where the sandbox is in the way, the error gives the remedies.
pub fn begin_change(store: &mut Store, environment: &Environment) -> Result<bool> {
    if environment.is_sandboxed() && store.is_read_only() {
        bail!(
            "the Bash sandbox keeps tripline's state read-only. Use the WatchOutput tool, or have the user \
             add {} to sandbox.filesystem.allowWrite in the settings",
            StateDir::locate(environment)?.path().display()
        );
    }
    store.begin()
}

pub fn running(session: &Session) -> Vec<WatchId> {
    Vec::from_iter(session.watches().iter().map(|watch| watch.id().clone()))
}

/// The locked store that holds this shell, and the shell's whole id.
pub fn find(environment: &Environment, prefix: &str) -> Result<(Store, WatchId)> {
    find_among(environment, prefix, running)
}

pub fn find_among(
    environment: &Environment,
    prefix: &str,
    among: fn(&Session) -> Vec<WatchId>,
) -> Result<(Store, WatchId)> {
    let mut ids = Vec::new();
    for mut store in stores(environment)? {
        if store.begin_reading()? {
            ids.extend(among(store.session()));
        }
    }
    let id = complete(prefix, &ids)?;
    for mut store in stores(environment)? {
        if begin_change(&mut store, environment)? && among(store.session()).contains(&id) {
            // Saving would send the old waiter away, and only a hook can start a new one.
            ensure!(
                !store.is_migrating(),
                "an older tripline still watches shell {id}; try again after the agent's next turn"
            );
            return Ok((store, id));
        }
    }
    bail!("shell {id} has ended")
}

/// The one id that is this text, or else starts with it.
pub fn complete(prefix: &str, ids: &[WatchId]) -> Result<WatchId> {
    if let Some(id) = ids.iter().find(|id| id.0 == prefix) {
        return Ok(id.clone());
    }
    let found = Vec::from_iter(
        ids.iter()
            .filter(|id| !prefix.is_empty() && id.0.starts_with(prefix)),
    );
    match found[..] {
        [id] => Ok(id.clone()),
        [] => bail!(
            "no running background shell has the id `{}`; `tripline status` lists them",
            clip(prefix, 60)
        ),
        [first, second, ..] => {
            bail!("`{prefix}` starts more than one id, such as {first} and {second}")
        }
    }
}
