//! Gives a command that talks to a followed server the trouble which that server logs meanwhile, usual or not.
//!
//! The server's own output is the memory: its start shows the port, unless its command does.

use std::path::Path;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tripline_protocol::file::{open_regular, read_range};

use super::Session;
use crate::agent::Agent;
use crate::clock::Moment;
use crate::durations::{MID_LINE_PAUSE, OUTPUT_PAUSE};
use crate::event::{Body, Event};
use crate::line::clean::clean;
use crate::outbox::{Account, Timing, Waiting};
use crate::problem::Problem;
use crate::redact::Redaction;
use crate::trigger::Trigger;
use crate::turn::account;
use crate::watch::{Watch, WatchId};
use crate::{digest, ports};

/// How much output is searched for the port, and for trouble.
const SEARCHED_BYTES: u64 = 256 << 10;
/// An event has at most 1,000 characters. The rest is for its `seq` and its `name`.
const EVENT_CHARS: usize = 920;

/// A command under way that names local ports, beside a watch that may turn out to serve one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    agent: Agent,
    watch: WatchId,
    ports: Vec<u16>,
    /// The bytes and lines that the server had logged before it.
    offset: u64,
    lines: u64,
}

impl Request {
    pub fn is_to(&self, watch: &WatchId, agent: &Agent) -> bool {
        self.watch == *watch && self.agent == *agent
    }

    fn is_served_by(&self, watch: &Watch) -> bool {
        let names_port = |text: &str| {
            self.ports
                .iter()
                .any(|&port| ports::is_announced(port, text))
        };
        let announces = |(path, start): &(PathBuf, u64)| {
            names_port(&text_between(path, *start, SEARCHED_BYTES))
        };
        watch.is_log()
            || names_port(watch.command())
            || watch.starts_of_output().iter().any(announces)
    }
}

impl Session {
    pub(super) fn note_request(&mut self, agent: &Agent, ports: &[u16]) {
        self.requests
            .retain(|request| self.watches.get(&request.watch).is_some());
        for watch in self
            .watches
            .iter()
            .filter(|watch| watch.is_followed() && !ports.is_empty())
        {
            let has_own_errors = watch
                .triggers()
                .iter()
                .any(|armed| armed.trigger.condition == error_trigger().condition);
            match self
                .requests
                .iter_mut()
                .find(|request| request.is_to(watch.id(), agent))
            {
                Some(request) => request.ports.extend(ports),
                None if has_own_errors => {}
                None => self.requests.push(Request {
                    agent: agent.clone(),
                    watch: watch.id().clone(),
                    ports: ports.to_vec(),
                    offset: watch.printed(),
                    lines: watch.lines_read(),
                }),
            }
        }
    }

    /// A server may log its error just after it has answered. Until when is that worth waiting for?
    pub(super) fn awaits_server_log(
        &mut self,
        agent: &Agent,
        since: Moment,
        now: Moment,
    ) -> Option<Moment> {
        let watches = &self.watches;
        self.requests.retain(|request| {
            request.agent != *agent
                || watches
                    .get(&request.watch)
                    .is_some_and(|watch| request.is_served_by(watch))
        });
        let requests = self
            .requests
            .iter()
            .filter(|request| request.agent == *agent);
        let servers = requests.filter_map(|request| watches.get(&request.watch));
        // A framework writes its log in batches.
        let quiet_at = servers
            .map(|watch| {
                watch.grew_at().max(since)
                    + if watch.is_log() {
                        MID_LINE_PAUSE
                    } else {
                        OUTPUT_PAUSE
                    }
            })
            .max()?;
        Some(quiet_at.min(since + MID_LINE_PAUSE)).filter(|&until| now < until)
    }

    pub(super) fn forget_requests(&mut self, agent: &Agent) {
        self.requests.retain(|request| request.agent != *agent);
    }

    /// The agent's commands are over.
    pub(super) fn report_server_errors(&mut self, agent: &Agent, now: Moment) {
        let outbox = &mut self.dispatcher.outbox;
        for request in self
            .requests
            .extract_if(.., |request| request.agent == *agent)
        {
            let Some((watch, path)) = self
                .watches
                .get(&request.watch)
                .and_then(|watch| Some((watch, watch.reading_path()?)))
            else {
                continue;
            };
            let logged = text_between(path, request.offset, SEARCHED_BYTES);
            let logged = Problem::in_lines((request.lines + 1..).zip(logged.lines()), now);
            let Some(logged) = logged.filter(|logged| !self.watches.is_echo(watch, logged)) else {
                continue;
            };
            let is_had = |id| {
                outbox
                    .heard_problem(watch.id(), agent, id)
                    .is_some_and(|heard| heard.is_whole)
            };
            // The watch's own problems have these lines too, and must be no second event.
            let newest = watch
                .problems()
                .into_iter()
                .flat_map(|problems| problems.newest());
            let same = Vec::from_iter(newest.filter(|problem| problem.has_headline_of(&logged)));
            let own = Account {
                id: logged.headline_mark(),
                is_logged: true,
                ..account(&logged, true, false)
            };
            if is_had(own.id) || same.iter().any(|problem| is_had(problem.identity().id)) {
                continue;
            }
            for problem in same {
                outbox.note_news_heard(
                    watch.id(),
                    agent,
                    Some(&Account {
                        is_logged: true,
                        ..account(problem, true, false)
                    }),
                );
            }
            outbox.note_news_heard(watch.id(), agent, Some(&own));
            let mut waiting = Waiting::new(
                event_of(watch, &logged, &self.redaction),
                Timing::Quietly,
                now,
            );
            waiting.to = Some(request.agent);
            outbox.add_waiting(waiting);
        }
    }
}

fn error_trigger() -> Trigger {
    Trigger::of_preset("error")
}

/// Output that cannot be read is reported by its watch.
fn text_between(path: &Path, start: u64, length: u64) -> String {
    let bytes = open_regular(path).and_then(|file| {
        let was_rotated = file.metadata()?.len() < start;
        read_range(&file, if was_rotated { 0 } else { start }, length)
    });
    clean(&bytes.unwrap_or_default(), &mut Vec::new()).into_owned()
}

fn event_of(watch: &Watch, problem: &Problem, redaction: &Redaction) -> Event {
    let (line, text) = problem.headline.clone();
    let mut chars = EVENT_CHARS;
    loop {
        chars = chars * 4 / 5;
        let mut context = digest::with_numbers(&problem.lines, chars, redaction);
        if context.first() == Some(&problem.headline) {
            context.remove(0);
        }
        let body = Body::Match {
            text: text.clone(),
            line,
            context,
        };
        let mut event = watch
            .label()
            .on(Event::new(&watch.id().0, Some(&error_trigger()), body));
        event.redact(redaction);
        event.clip(chars.max(10) / 3);
        if event.to_json().chars().count() <= EVENT_CHARS || chars == 0 {
            return event;
        }
    }
}
