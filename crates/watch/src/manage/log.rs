//! The recent events, and what became of each.

use anyhow::{Result, ensure};
use serde::Serialize;
use tripline_protocol::environment::Environment;

use super::clients::{complete, own_stores};
use crate::outbox::log::{Entry, Fate};
use crate::outbox::{Due, Timing, Waiting};
use crate::session::Session;
use crate::watch::WatchId;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LoggedEvent {
    pub shell_id: String,
    pub name: String,
    pub subtype: String,
    pub text: String,
    pub count: u64,
    pub seq: Option<u64>,
    /// Milliseconds since 1970.
    pub matched_at: u64,
    pub delivered_at: Option<u64>,
    /// Why it has not been delivered.
    pub why_not: Option<&'static str>,
}

/// The events of one shell or of all, oldest first.
pub fn log(environment: &Environment, id: Option<&str>) -> Result<Vec<LoggedEvent>> {
    let mut events = Vec::new();
    let mut ids = Vec::new();
    for mut store in own_stores(environment)? {
        if !store.begin_reading()? {
            continue;
        }
        let session = store.session();
        ids.extend(session.watches().iter().map(|watch| watch.id().clone()));
        for entry in session.dispatcher().outbox.log.entries() {
            events.push(logged(entry, why_never(entry.fate), session));
        }
        for waiting in session.dispatcher().outbox.waiting() {
            let entry = Entry::new(
                &waiting.event,
                waiting.read_at,
                Fate::Delivered,
                waiting.last_at,
            );
            events.push(logged(&entry, Some(why_not_yet(waiting, session)), session));
        }
    }
    if let Some(prefix) = id {
        ids.extend(events.iter().map(|event| WatchId(event.shell_id.clone())));
        ids.sort();
        ids.dedup();
        ensure!(
            ids.iter().any(|id| id.0.starts_with(prefix)),
            "no recent shell has the id `{prefix}`"
        );
        let id = complete(prefix, &ids)?;
        events.retain(|event| event.shell_id == id.0);
    }
    events.sort_by_key(|event| event.matched_at);
    Ok(events)
}

fn logged(entry: &Entry, why_not: Option<&'static str>, session: &Session) -> LoggedEvent {
    LoggedEvent {
        shell_id: entry.shell.clone(),
        name: entry.name.clone(),
        subtype: entry.subtype.clone(),
        text: entry.text.clone(),
        count: entry.count,
        seq: entry.seq,
        matched_at: session.clock().wall_ms(entry.matched_at),
        delivered_at: why_not
            .is_none()
            .then(|| session.clock().wall_ms(entry.settled_at)),
        why_not,
    }
}

fn why_never(fate: Fate) -> Option<&'static str> {
    match fate {
        Fate::Delivered => None,
        Fate::Withdrawn => Some("it was over before the agent heard of it"),
        Fate::Replaced => Some("a newer failure took its place"),
        Fate::Removed => Some("its trigger was removed"),
    }
}

fn why_not_yet(waiting: &Waiting, session: &Session) -> &'static str {
    let now = session.clock().now();
    match session.dispatcher().outbox.due(waiting, now) {
        Due::Withheld if waiting.timing == Timing::Counted => {
            "only counted: the agent has just heard it"
        }
        Due::Withheld if session.dispatcher().is_muted(&waiting.watch(), now) => "muted",
        Due::Withheld => "held back: it may be about older code",
        Due::Quietly => "goes quietly with the next prompt or tool result",
        Due::At(at) if at > now => "held back: the agent was woken just before",
        Due::At(_) if session.dispatcher().is_idle() => "the agent is about to be woken",
        Due::At(_) => "waits for the agent's next step",
    }
}
