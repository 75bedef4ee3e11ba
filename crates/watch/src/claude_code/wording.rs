//! What the watcher says to the model.

use std::path::Path;

use serde_json::{Value, json};
use tripline_protocol::host::mode::Mode;
use tripline_protocol::text::{EVENTS_HEADING, clip_inert, inert};

use crate::event::{Event, render};
use crate::trigger::Trigger;
use crate::trigger::schema::{self, CONDITIONS, FIELDS, trigger_schema};
use crate::turn::events::{Agent, Host};
use crate::watch::{Watch, WatchId};

pub const INTERRUPTED: &str = "Not run: an interrupt trigger on a background shell fired after you planned this call. \
    Read its trigger event, then repeat the call if it still makes sense.";
pub const NEEDS_BACKGROUND: &str =
    "triggers watch a background shell, so the call needs run_in_background: true";
pub const NOT_ARMED: &str =
    "tripline could not arm this shell's triggers reliably, so read its output yourself.";
pub const WAIT_IS_ANSWERED: &str = "The wait is over, with this outcome.";
pub const WAIT_IS_UNANSWERED: &str = "The wait has ended with no match. The triggers stay armed.";

const HEADING: &str = "# Watching background output";
const UNASKED: &str =
    "Errors come unasked from behind `2>&1 | tail`, background jobs and the user's `tripline run`.";
const EXAMPLE: &str = r#"[{"pattern":"ready in \\d+","wait":true},{"preset":"error"}]"#;

/// Whether events can still reach an agent once it has ended its turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    IsWoken,
    /// Only for a trigger with a deadline is its turn held.
    EndsWithTurn,
}

impl Outlook {
    /// `watch` is `None` for a shell that is yet to be started.
    pub fn of(agent: &Agent, host: Host, watch: Option<&Watch>) -> Self {
        let keeps_no_client_alive = host.mode == Mode::Print && watch.is_some_and(Watch::is_file);
        if *agent != Agent::Main || host.is_guarded || keeps_no_client_alive {
            Self::EndsWithTurn
        } else {
            Self::IsWoken
        }
    }
}

fn usage() -> String {
    format!("end the call's description with: triggers={EXAMPLE}")
}

/// For a session with no WatchOutput tool. With no `outlook`, it suits every agent.
pub fn lesson(outlook: Option<Outlook>) -> String {
    let promise = match outlook {
        Some(Outlook::IsWoken) => " An event wakes you, so you may end your turn.",
        Some(Outlook::EndsWithTurn) => " After your turn, only wait or within gets you an event.",
        None => "",
    };
    format!(
        "{HEADING}\n{UNASKED} For other lines, in place of Monitor or polling: set run_in_background and {}\n\
         Each has a pattern (regex), preset (ready, error, test-failed, prompt, build) or \
         silence (seconds). Optional: {}. wait holds the call; within is seconds; \
         action NOTIFY_AGENT_AND_INTERRUPT stops your planned calls.{promise} \
         More: tripline check, tripline add --help",
        usage(),
        schema::names(&FIELDS[CONDITIONS..]),
    )
}

pub fn denial(cause: &str) -> String {
    format!(
        "Not run: {}. For example, set run_in_background and {}",
        inert(cause),
        usage()
    )
}

/// What the module adds to the description of a shell tool. Some agents and clients lack WatchOutput.
pub fn lesson_beside_tool() -> String {
    format!(
        "{HEADING}\n{UNASKED} For other output, this overrides the advice above: use WatchOutput, not \
         Monitor, sleep or Read. Call it in the same message as run_in_background. \
         If you lack that tool, {}",
        usage()
    )
}

/// The WatchOutput tool, as the module lists it.
pub fn tool() -> Value {
    let description = "Tells you when a background shell or log prints something, and can wait for it or kill \
        the shell. Server: [{\"preset\":\"ready\",\"wait\":true},{\"preset\":\"error\"}]. \
        With no triggers, it waits for watch-mode tools, and says if each passes after your edit.";
    let properties = json!({
        "triggers": {
            "type": "array",
            "items": trigger_schema(),
            "description": "Each has a pattern, preset or silence, and replaces its like. [] removes all",
        },
        "shell": {"type": "string", "description": "Shell id. Default: your newest, even from this message"},
        "within": {"type": "number", "description": "Most seconds. Default 30"},
        "file": {"type": "string", "description": "Follow this file instead, from its end. Need not exist yet"},
    });
    json!({
        "name": "WatchOutput",
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "additionalProperties": false},
    })
}

pub fn parameter_rejected() -> String {
    format!(
        "This tool has no triggers parameter here. Leave it out and {}",
        usage()
    )
}

pub fn unchecked(edited_since: &str) -> String {
    inert(&format!(
        "tripline: {edited_since}. Run a check, or say that these edits are unchecked."
    ))
}

pub fn events(events: &[Event]) -> String {
    format!("{EVENTS_HEADING}\n{}", render(events))
}

fn listed(triggers: &[Trigger]) -> String {
    let triggers: Vec<_> = triggers.iter().map(Trigger::to_string).collect();
    clip_inert(&triggers.join(", "), 600)
}

pub fn armed(watch: &WatchId, triggers: &[Trigger]) -> String {
    inert(&format!(
        "Triggers armed on shell {watch}: {}.",
        listed(triggers)
    ))
}

pub fn armed_on_file(path: &Path, watch: &WatchId, triggers: &[Trigger]) -> String {
    let start = if path.exists() {
        "from its present end"
    } else {
        "which does not exist yet"
    };
    inert(&format!(
        "Triggers armed on {}, {start}: {}. Its shellId is {watch}.",
        path.display(),
        listed(triggers)
    ))
}

/// What the agent can count on, for the triggers that its call does not wait for.
pub fn promise(outlook: Outlook, triggers: &[Trigger]) -> Option<&'static str> {
    let waits = triggers.iter().any(|trigger| trigger.wait);
    let mut later = triggers.iter().filter(|trigger| !trigger.wait).peekable();
    later.peek()?;
    let will_be_told = outlook == Outlook::IsWoken || later.any(|trigger| trigger.within.is_some());
    Some(match (will_be_told, waits) {
        (true, false) => "You will be told; do not poll.",
        (true, true) => "You will be told of later matches; do not poll.",
        (false, false) => {
            "Events come with your tool results, and stop when you end your turn. To wait for one, use wait or within."
        }
        (false, true) => {
            "Later events come with your tool results, and stop when you end your turn."
        }
    })
}

/// A warning, if the client will kill the shell before a `within` has run out.
pub fn outlives_shell(watch: &Watch, triggers: &[Trigger]) -> Option<String> {
    let lifetime = watch.killed_after?;
    let within = triggers
        .iter()
        .filter_map(|trigger| trigger.within)
        .find(|within| within.duration() > lifetime)?;
    Some(format!(
        "Warning: in this session the client kills the shell after {} s, before `within` ({within}) runs out. \
         Start it with a longer `timeout`, at most 2 hours.",
        lifetime.as_secs()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tool_and_its_lesson_take_at_most_2500_characters() {
        let chars = tool().to_string().chars().count() + lesson_beside_tool().chars().count();
        assert!(chars <= 2500, "{chars}");
    }
}
