//! Tells an agent what is running, where it is likely to have forgotten. None of it costs a request.

use anyhow::Result;
use tripline_protocol::hook::Hook;
use tripline_protocol::host::tool::{ShellCall, Tool};
use tripline_protocol::text::{clip, inert};

use super::{launch, translate};
use crate::clock::Moment;
use crate::digest::job::exit_code_at_end;
use crate::session::input::Command;
use crate::shell::jobs::starts_again;
use crate::standing::first_error;
use crate::store::Store;
use crate::tail::source::resolve;
use crate::watch::exit_marker::is_written_to;
use crate::watch::{Life, Watch};
use crate::watch::{Server, Start};

const HEADING: &str = "tripline still watches these, and will tell you of what it finds:";
/// With the heading and the count of the others, the list has at most 1,500 characters.
const LIST_CHARS: usize = 1_380;
const LINE_CHARS: usize = 260;

/// For a conversation that begins again, after a compaction, a resume or `/clear`.
pub fn what_is_watched(hook: &Hook) -> Result<Option<String>> {
    let mut store = Store::new(hook.client_dir()?);
    if !store.begin_reading()? {
        return Ok(None);
    }
    store.obey(Command::Read)?;
    let now = store.now();
    let watches = store.session().watches().iter();
    let mut watched =
        Vec::from_iter(watches.filter(|watch| {
            watch.is_running() && (watch.is_watched() || watch.state(now).is_some())
        }));
    if watched.is_empty() {
        return Ok(None);
    }
    watched.sort_by_key(|watch| !watch.is_failing(now));
    let mut lines = vec![HEADING.to_owned()];
    let mut used = 0;
    for (index, watch) in watched.iter().enumerate() {
        let line = inert(&clip(
            &store.session().redacted(&describe(watch, now)),
            LINE_CHARS,
        ));
        used += line.chars().count() + 1;
        if used > LIST_CHARS {
            lines.push(format!(
                "and {} more: see `tripline status`",
                watched.len() - index
            ));
            break;
        }
        lines.push(line);
    }
    Ok(Some(lines.join("\n")))
}

fn describe(watch: &Watch, now: Moment) -> String {
    let name = if watch.is_file() {
        watch.command()
    } else {
        watch.name()
    };
    let mut line = format!("- {name} ({})", watch.id());
    match watch.state(now) {
        Some(state) => line += &format!(": {}", state.word()),
        None if watch.is_failing(now) => line += ": failing",
        None => {}
    }
    let live = watch.triggers().iter().filter(|armed| armed.is_live());
    let triggers = Vec::from_iter(live.map(|armed| armed.trigger.to_string()));
    if !triggers.is_empty() {
        line += &format!("; triggers: {}", triggers.join(", "));
    }
    if let Some(error) = first_error(watch, now) {
        line += &format!("; first error: {}", serde_json::json!(error));
    }
    line
}

/// For a call that starts a command which is running in the background already, in the same folder.
pub fn second_copy(hook: &Hook, store: &Store) -> Option<String> {
    let input = &hook.input;
    let call: ShellCall = (input.tool() == Tool::Shell).then(|| input.tool_input().ok())??;
    let session = store.session();
    let command = session.redacted(&launch::without_middle(&call.command));
    let folder = translate::folder_of(&call.command, input);
    let is_first_copy = |watch: &&Watch| {
        let script = match &watch.server {
            Some(Server::Run { script }) => script.as_deref(),
            _ => None,
        };
        let is_same_folder = |start: &Start| resolve(&start.folder).ok() == resolve(&folder).ok();
        !watch.is_left_alone()
            && starts_again(&command, watch.command(), script)
            && watch.start.as_ref().is_some_and(is_same_folder)
            && is_alive(watch)
    };
    let watch = session.watches().iter().find(is_first_copy)?;
    let seconds = store.now().since(watch.start.as_ref()?.at).as_secs();
    let age = if seconds < 120 {
        format!("{seconds} s")
    } else {
        format!("{} min", seconds / 60)
    };
    let state = watch.state(store.now()).map_or(String::new(), |state| {
        format!(" Its state is {}.", state.word())
    });
    let place = match (&watch.server, watch.source().path()) {
        (Some(Server::Run { .. }), _) => "outside this session, under `tripline run`,".to_owned(),
        (Some(_), Some(file)) => {
            format!("in the background, with its output in {},", file.display())
        }
        _ => "in the background".to_owned(),
    };
    Some(inert(&format!(
        "This command is already running {place} as shell {}, started {age} ago.{state}",
        watch.id()
    )))
}

fn is_alive(watch: &Watch) -> bool {
    match watch.life() {
        Life::Running if watch.is_file() => true,
        Life::Running => watch
            .source()
            .path()
            .is_some_and(|output| exit_code_at_end(output).is_none()),
        Life::Detached => is_written_to(watch),
        _ => false,
    }
}
