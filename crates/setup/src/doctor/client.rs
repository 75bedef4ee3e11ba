//! The checks of the client: is it new enough, and will it read the settings?

use tripline_protocol::client::{SKIPS_UNKNOWN_EVENTS, WATCHER, voids_settings};

use super::report::Report;
use super::sources::Sources;
use crate::settings;

const UPDATE: &str = "Update Claude Code, then run `tripline install`.";
const REMOVE_EVENT: &str = "Update that client, remove that event, or run `tripline install` for that scope with a current client on PATH.";
const MOVE_EVENT: &str = "With a current client on PATH, `tripline install` takes its hooks off that event. `--client` checks a host's client.";

pub fn check(sources: &Sources, watches: bool, report: &mut Report) {
    if let Some(version) = sources.client {
        let client = format!("Claude Code {version}");
        if watches && version < WATCHER {
            let detail = format!("{client} is too old for the watcher, which needs {WATCHER}");
            report.fail("client", detail, UPDATE);
        } else {
            report.ok("client", client);
        }
    }
    for file in &sources.files {
        for event in settings::newer_events(&file.content) {
            let path = file.path.display();
            let loss =
                format!("ignores all of {path}, deny rules included, because it names {event}");
            if let Some(old) = sources.client.filter(|&old| voids_settings(old, event)) {
                let who = format!("Claude Code {old}, being older than {SKIPS_UNKNOWN_EVENTS}");
                report.fail("settings", format!("{who}, {loss}"), REMOVE_EVENT);
            } else {
                let who = format!("a client before {SKIPS_UNKNOWN_EVENTS} may be in use elsewhere");
                report.warn("settings", format!("{who}, and {loss}"), MOVE_EVENT);
            }
        }
    }
}
