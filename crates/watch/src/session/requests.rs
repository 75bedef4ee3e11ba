//! Gives a command that talks to a followed server the errors which that server logs meanwhile.
//!
//! The server's own output is the memory: its start shows the port, and its past the errors that are not new.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tripline_protocol::file::{open_regular, read_range};

use super::Session;
use crate::agent::Agent;
use crate::clock::Moment;
use crate::delivery::outbox::{Timing, Waiting};
use crate::durations::{MID_LINE_PAUSE, OUTPUT_PAUSE};
use crate::event::{Body, Event};
use crate::follow::{self, Source};
use crate::line::clean::clean;
use crate::line::shape::Shape;
use crate::redact::Redaction;
use crate::sources::{Watch, WatchId};
use crate::triggers::Trigger;
use crate::{digest, ports};

/// How much output is searched for the port, for earlier errors, and for new ones.
const SEARCHED_BYTES: u64 = 256 << 10;
/// An event has at most 1,000 characters. The rest is for its `seq` and its `name`.
const EVENT_CHARS: usize = 920;

/// A command under way that names the port of this watch's server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    agent: Agent,
    watch: WatchId,
    /// The bytes and lines that the server had logged before it.
    offset: u64,
    lines: u64,
}

impl Session {
    pub(super) fn note_request(&mut self, agent: &Agent, named_ports: &[u16]) {
        self.requests
            .retain(|request| self.watches.get(&request.watch).is_some());
        for watch in self.watches.iter().filter(|watch| watch.is_followed()) {
            let is_noted = self
                .requests
                .iter()
                .any(|request| request.watch == *watch.id());
            let has_own_errors = watch
                .triggers()
                .iter()
                .any(|armed| armed.trigger.condition == error_trigger().condition);
            let announces = |path| {
                let start = text_between(path, 0, SEARCHED_BYTES).unwrap_or_default();
                named_ports
                    .iter()
                    .any(|&port| ports::is_announced(port, &start))
            };
            if !is_noted && !has_own_errors && watch.output_paths().any(announces) {
                self.requests.push(Request {
                    agent: agent.clone(),
                    watch: watch.id().clone(),
                    offset: watch.scanned().end,
                    lines: watch.lines_read(),
                });
            }
        }
    }

    /// A server may log its error just after it has answered. Until when is that worth waiting for?
    pub(super) fn awaits_server_log(
        &self,
        agent: &Agent,
        since: Moment,
        now: Moment,
    ) -> Option<Moment> {
        let requests = self
            .requests
            .iter()
            .filter(|request| request.agent == *agent);
        let watches = requests.filter_map(|request| self.watches.get(&request.watch));
        let quiet_at = watches
            .map(|watch| watch.grew_at().max(since) + OUTPUT_PAUSE)
            .max()?;
        Some(quiet_at.min(since + MID_LINE_PAUSE)).filter(|&until| now < until)
    }

    pub(super) fn forget_requests(&mut self, agent: &Agent) {
        self.requests.retain(|request| request.agent != *agent);
    }

    /// The agent's commands are over.
    pub(super) fn report_server_errors(&mut self, agent: &Agent, now: Moment) {
        let requests = Vec::from_iter(
            self.requests
                .extract_if(.., |request| request.agent == *agent),
        );
        for request in requests {
            let Some(watch) = self.watches.get_mut(&request.watch) else {
                continue;
            };
            // Output that cannot be read is reported by its watch.
            if let Ok(Some(event)) = new_error(watch, &request, &self.redaction) {
                let mut waiting = Waiting::new(event, Timing::Quietly, now);
                waiting.to = Some(request.agent);
                self.dispatcher.outbox.add_waiting(waiting);
            }
        }
    }
}

fn error_trigger() -> Trigger {
    Trigger::of_preset("error")
}

fn text_between(path: &Path, start: u64, end: u64) -> Result<String> {
    let bytes = read_range(&open_regular(path)?, start, end.saturating_sub(start))?;
    Ok(clean(&bytes, &mut Vec::new()).into_owned())
}

fn errors_in(text: &str) -> Result<Vec<Event>> {
    let mut errors = Vec::new();
    let source = Source::Stream(Box::new(Cursor::new(text.to_owned())));
    follow::scan(source, "", vec![error_trigger()], |event| {
        errors.push(event.clone());
        Ok(())
    })?;
    Ok(errors)
}

fn new_error(watch: &mut Watch, request: &Request, redaction: &Redaction) -> Result<Option<Event>> {
    let Some(path) = watch.reading_path() else {
        return Ok(None);
    };
    let logged = text_between(path, request.offset, request.offset + SEARCHED_BYTES)?;
    let errors = errors_in(&logged)?;
    if errors.is_empty() {
        return Ok(None);
    }
    let earlier = text_between(
        path,
        request.offset.saturating_sub(SEARCHED_BYTES),
        request.offset,
    )?;
    let kind = |error: &Event| Shape::of(&error.headline()).kind();
    let known = BTreeSet::from_iter(errors_in(&earlier)?.iter().map(kind));
    let mut first_new = None;
    for error in &errors {
        let Body::Match { line, text, .. } = &error.body else {
            continue;
        };
        // These lines belong to the request, and are no second event as a run.
        if let Some(runs) = watch.runs_mut() {
            runs.note_match(request.lines + line);
        }
        if first_new.is_none() && !known.contains(&kind(error)) {
            first_new = Some((*line, text));
        }
    }
    let Some((line, text)) = first_new else {
        return Ok(None);
    };
    let following = Vec::from_iter(logged.lines().skip(line as usize));
    let mut chars = EVENT_CHARS;
    loop {
        chars = chars * 4 / 5;
        let line = request.lines + line;
        let context =
            Vec::from_iter((line + 1..).zip(digest::of_lines(&following, chars, redaction)));
        let body = Body::Match {
            text: text.clone(),
            line,
            context,
        };
        let mut event =
            watch
                .label()
                .on(Event::new(&request.watch.0, Some(&error_trigger()), body));
        event.redact(redaction);
        event.clip(chars.max(10) / 3);
        if event.to_json().chars().count() <= EVENT_CHARS || chars == 0 {
            return Ok(Some(event));
        }
    }
}
