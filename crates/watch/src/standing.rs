//! How the watchers stand, in the same words for the model and for a person.

use std::path::Path;

use serde::Serialize;
use tripline_protocol::text::printable;

use crate::agent::Agent;
use crate::clock::Moment;
use crate::digest::{self, PROBLEM_CHARS};
use crate::problem::State;
use crate::session::Session;
use crate::session::edits::other_tree;
use crate::watch::{Watch, WatchId};

/// A shell or file that has a state.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Watcher {
    pub shell_id: String,
    pub name: String,
    /// `passing`, `failing`, `running`, `unclear` or `up`.
    pub state: &'static str,
    /// The digest of each problem.
    pub lines: Vec<String>,
    /// Why it is unclear.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// False for a server that is only up, and for a watcher of another working tree than the asker's.
    #[serde(skip)]
    pub counts: bool,
}

/// Who asks, and in which folder.
pub(crate) type Asker<'a> = (&'a Agent, &'a Path);

impl Watcher {
    fn of(watch: &Watch, session: &Session, asker: Option<Asker>, now: Moment) -> Option<Self> {
        let own_state = watch.state(now)?;
        let elsewhere = asker.and_then(|(agent, folder)| {
            other_tree(folder, watch).or(session.edits().other_tree(agent, watch))
        });
        let counts = elsewhere.is_none() && own_state != State::Up;
        let state = elsewhere.map_or(own_state, State::Unclear);
        let mut lines = Vec::new();
        for problem in watch
            .problems()?
            .standing(now)
            .filter(|_| state == State::Failing)
        {
            let tool = problem
                .tool
                .as_ref()
                .map_or(String::new(), |tool| format!("[{tool}] "));
            let digest = digest::with_numbers(&problem.lines, PROBLEM_CHARS, session.redaction());
            lines.extend(digest.iter().map(|(_, text)| format!("{tool}{text}")));
        }
        Some(Self {
            shell_id: watch.id().to_string(),
            name: watch.name().to_owned(),
            state: state.word(),
            lines,
            reason: if let State::Unclear(doubt) = state {
                Some(doubt.to_string())
            } else {
                None
            },
            counts,
        })
    }

    pub fn is_passing(&self) -> bool {
        self.state == State::Passing.word()
    }

    pub fn is_failing(&self) -> bool {
        self.state == State::Failing.word()
    }
}

pub(crate) fn first_error(watch: &Watch, now: Moment) -> Option<&str> {
    Some(watch.problems()?.standing(now).next()?.headline.1.trim())
}

/// The watchers of a session, or the one with this id.
pub(crate) fn watchers(
    session: &Session,
    shell: Option<&WatchId>,
    asker: Option<Asker>,
    now: Moment,
) -> Vec<Watcher> {
    let watches = session.watches().iter();
    let asked = watches.filter(|watch| shell.is_none_or(|id| watch.id() == id));
    Vec::from_iter(asked.filter_map(|watch| Watcher::of(watch, session, asker, now)))
}

/// One line for each watcher, then its output. A bar starts each line of that, so none reads as ours.
pub fn describe(watchers: &[Watcher]) -> String {
    let mut lines = Vec::new();
    for watcher in watchers {
        let reason = watcher
            .reason
            .as_ref()
            .map_or(String::new(), |reason| format!(", since {reason}"));
        lines.push(format!(
            "{} ({}): {}{reason}",
            watcher.name, watcher.shell_id, watcher.state
        ));
    }
    if !watchers.iter().any(|watcher| watcher.counts) {
        lines.push(
            "No shell has shown itself to be a watcher here, so nothing is known of the code."
                .to_owned(),
        );
    }
    for watcher in watchers.iter().filter(|watcher| !watcher.lines.is_empty()) {
        lines.push(format!("Output of {}:", watcher.shell_id));
        lines.extend(watcher.lines.iter().map(|line| format!("| {line}")));
    }
    Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")
}
