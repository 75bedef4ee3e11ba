//! How the watchers stand, in the same words for the model and for a person.

use serde::Serialize;
use tripline_protocol::text::printable;

use crate::lines::judged_run::Finding;
use crate::session::Session;
use crate::sources::{Watch, WatchId};
use crate::verdicts::State;

/// A shell or file whose runs are judged.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Watcher {
    pub shell_id: String,
    pub name: String,
    /// `passing`, `failing`, `running` or `unclear`.
    pub state: &'static str,
    /// The digest of each failure, or what was new in an unclear run.
    pub lines: Vec<String>,
}

impl Watcher {
    pub(crate) fn of(watch: &Watch) -> Option<Self> {
        let runs = watch.watcher().or(watch.failed_start())?;
        let state = runs.judge.state();
        let mut lines = Vec::new();
        for run in runs.standing() {
            let is_shown = match state {
                State::Failing => run.finding == Finding::Failed,
                State::Unclear => true,
                State::Passing | State::Running => false,
            };
            let tool = run
                .tool
                .as_ref()
                .map_or(String::new(), |tool| format!("[{tool}] "));
            let digest = run.digest.iter().filter(|_| is_shown);
            lines.extend(digest.map(|(_, text)| format!("{tool}{text}")));
        }
        Some(Self {
            shell_id: watch.id().to_string(),
            name: watch.name().to_owned(),
            state: word(state),
            lines,
        })
    }

    pub fn is_passing(&self) -> bool {
        self.state == word(State::Passing)
    }

    pub fn is_failing(&self) -> bool {
        self.state == word(State::Failing)
    }
}

pub(crate) fn word(state: State) -> &'static str {
    match state {
        State::Passing => "passing",
        State::Failing => "failing",
        State::Running => "running",
        State::Unclear => "unclear",
    }
}

pub(crate) fn first_error(watch: &Watch) -> Option<&str> {
    let mut standing = watch.watcher()?.standing().iter();
    let failure = standing.find(|run| run.finding == Finding::Failed && watch.is_failing())?;
    Some(failure.line.1.trim())
}

/// The watchers of a session, or the one with this id.
pub(crate) fn watchers(session: &Session, shell: Option<&WatchId>) -> Vec<Watcher> {
    let watches = session.watches().iter();
    let asked = watches.filter(|watch| shell.is_none_or(|id| watch.id() == id));
    Vec::from_iter(asked.filter_map(Watcher::of))
}

/// One line for each watcher, then its output. A bar starts each line of that, so none reads as ours.
pub fn describe(watchers: &[Watcher]) -> String {
    if watchers.is_empty() {
        return "No shell has shown itself to be a watcher, so nothing is known of the code."
            .to_owned();
    }
    let mut lines = Vec::new();
    for watcher in watchers {
        lines.push(format!(
            "{} ({}): {}",
            watcher.name, watcher.shell_id, watcher.state
        ));
    }
    for watcher in watchers.iter().filter(|watcher| !watcher.lines.is_empty()) {
        lines.push(format!("Output of {}:", watcher.shell_id));
        lines.extend(watcher.lines.iter().map(|line| format!("| {line}")));
    }
    Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")
}
