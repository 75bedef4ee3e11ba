//! What is watched now.

use anyhow::Result;
use serde::Serialize;
use tripline_protocol::environment::Environment;
use tripline_protocol::state::ClientDir;
use tripline_protocol::text::clip;

use super::clients::stores;
use crate::store::{MODULE_ROLE, Store, WAITER_ROLE};
use crate::trigger::matching::armed::Armed;
use crate::trigger::{Action, Condition};
use crate::watch::Watch;

const COMMAND_CHARS: usize = 200;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ShellStatus {
    pub shell_id: String,
    pub client_pid: Option<u32>,
    pub command: String,
    pub output_path: String,
    pub running: bool,
    /// Matches that have not been delivered yet.
    pub waiting: u64,
    pub triggers: Vec<TriggerStatus>,
    pub last_event: Option<LastEvent>,
    pub name: String,
    /// A process of ours is reading its output, so an idle agent would be woken.
    pub listening: bool,
    pub muted: bool,
    /// `None` for a shell that has never given a result.
    pub state: Option<&'static str>,
}

#[derive(Serialize)]
pub struct TriggerStatus {
    #[serde(flatten)]
    pub condition: Condition,
    pub action: Action,
    pub armed: bool,
    pub count: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failing: bool,
    #[serde(skip)]
    pub label: String,
}

#[derive(Serialize)]
pub struct LastEvent {
    /// Milliseconds since 1970.
    pub at: u64,
    pub text: String,
}

/// The background shells of every running client. In the Bash sandbox, those of its own client.
pub fn status(environment: &Environment) -> Result<Vec<ShellStatus>> {
    let mut all = Vec::new();
    for mut store in stores(environment)? {
        if !store.begin_reading()? {
            continue;
        }
        let listening = store.is_migrating()
            || store.is_role_taken(WAITER_ROLE)?
            || store.is_role_taken(MODULE_ROLE)?;
        for watch in store.session().watches().iter() {
            all.push(status_of(watch, listening, &store));
        }
    }
    Ok(all)
}

fn status_of(watch: &Watch, listening: bool, store: &Store) -> ShellStatus {
    let waiting = store
        .session()
        .dispatcher()
        .outbox
        .waiting()
        .iter()
        .filter(|waiting| waiting.watch() == *watch.id());
    let trigger_status = |armed: &Armed| TriggerStatus {
        condition: armed.trigger.condition.clone(),
        action: armed.trigger.action,
        armed: armed.is_live(),
        count: armed.matches,
        failing: armed.is_failing,
        label: armed.trigger.to_string(),
    };
    let redacted = |text: &str| store.session().redacted(text);
    ShellStatus {
        name: redacted(watch.name()),
        listening,
        state: watch.state(store.now()).map(|state| state.word()),
        muted: store
            .session()
            .dispatcher()
            .is_muted(watch.id(), store.now()),
        shell_id: watch.id().to_string(),
        client_pid: store.dir().and_then(ClientDir::process).map(|(pid, _)| pid),
        command: clip(&redacted(watch.command()), COMMAND_CHARS),
        output_path: watch
            .source()
            .path()
            .map_or(String::new(), |path| path.display().to_string()),
        running: watch.is_running(),
        waiting: waiting.map(|waiting| waiting.event.count).sum(),
        triggers: watch.triggers().iter().map(trigger_status).collect(),
        last_event: watch.last_event().map(|last| LastEvent {
            at: store.session().clock().wall_ms(last.at),
            text: redacted(&last.text),
        }),
    }
}
