//! What the agents do to the code, and which watches hear of it.
//!
//! An editing call has succeeded once its file has changed. So no hook need follow the call, and an edit is
//! known before any output that answers it is read.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::Session;
use super::checks::is_prose;
use crate::agent::Agent;
use crate::clock::Moment;
use crate::event::Event;
use crate::outbox::Timing;
use crate::problem::{Doubt, Problem, names};
use crate::shell::buffering;
use crate::tail::file::Stamp;
use crate::turn::Tie;
use crate::turn::events::{CallKind, HostEvent, PromptKind};
use crate::watch::Watch;
use crate::watch::tree::is_in_repository;

/// Only the newest are remembered: a call that is broken off has no later hook, and a turn can edit any number.
const MAX_EDITS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct FileEdit {
    agent: Agent,
    file: PathBuf,
    /// The file before the edit while that is planned, and after it once it is made. `None` if it is missing.
    stamp: Option<Stamp>,
    planned_at: Moment,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edits {
    /// Their files have not changed yet.
    planned: Vec<FileEdit>,
    /// Those of each agent's latest turn, oldest first.
    made: Vec<FileEdit>,
    /// The last typed prompt, until the main agent makes a call for it. That begins its latest turn.
    unanswered_prompt: Option<Moment>,
    /// The last time that calls were done. Those that were planned later are still under way.
    calls_done_at: Moment,
}

fn push_within(list: &mut Vec<FileEdit>, edit: FileEdit) {
    list.drain(..list.len().saturating_sub(MAX_EDITS));
    list.push(edit);
}

impl Edits {
    /// The agents whose edit of a file that this problem names is still its latest change.
    pub fn named_by(&self, problem: &Problem, watch: &Watch) -> Vec<Tie> {
        let mut ties = Vec::new();
        for edit in self
            .made
            .iter()
            .rev()
            .filter(|edit| watch.covers(&edit.file))
        {
            let name = watch.name_of(&edit.file);
            if names(&problem.own.places, &name) && Stamp::at(&edit.file).ok() == edit.stamp {
                ties.push((
                    edit.agent.clone(),
                    format!("It names {name}, which you have edited."),
                ));
            }
        }
        ties
    }

    /// Whether the agent has edited this watch's tree in its latest turn.
    pub fn has_edited(&self, agent: &Agent, watch: &Watch) -> bool {
        self.made
            .iter()
            .any(|edit| edit.agent == *agent && watch.covers(&edit.file))
    }

    /// Why the watch says nothing of the agent's newest edit, if that was in another working tree.
    pub fn other_tree(&self, agent: &Agent, watch: &Watch) -> Option<Doubt> {
        other_tree(
            &self.made.iter().rfind(|edit| edit.agent == *agent)?.file,
            watch,
        )
    }
}

pub fn other_tree(path: &Path, watch: &Watch) -> Option<Doubt> {
    let tree = watch
        .tree
        .as_ref()
        .filter(|_| !watch.covers(path) && is_in_repository(path))?;
    Some(Doubt::OtherTree(tree.display().to_string()))
}

impl Session {
    /// Call it before output is read.
    pub(super) fn note_finished_edits(&mut self, now: Moment) {
        for mut edit in std::mem::take(&mut self.edits.planned) {
            let stamp = Stamp::at(&edit.file).ok();
            if stamp == edit.stamp {
                self.edits.planned.push(edit);
                continue;
            }
            let written =
                UNIX_EPOCH + Duration::from_nanos(stamp.map_or(0, |stamp| stamp.modified));
            let age = SystemTime::now()
                .duration_since(written)
                .unwrap_or_default();
            self.checks.note_edit(&edit.file);
            self.tell_watches(
                &edit.agent,
                &edit.file,
                Some(&edit.file),
                (now - age).max(edit.planned_at),
            );
            edit.stamp = stamp;
            self.edits.made.retain(|earlier| earlier.file != edit.file);
            push_within(&mut self.edits.made, edit);
        }
    }

    /// `place` is the file, or the folder of a command.
    fn tell_watches(&mut self, agent: &Agent, place: &Path, file: Option<&Path>, at: Moment) {
        for watch in self.watches.iter_mut().filter(|watch| watch.covers(place)) {
            watch.note_edit(agent, file, at);
            // A shell with triggers was warned of when they were armed.
            let is_first = !std::mem::replace(&mut watch.has_seen_edit, true);
            if is_first
                && watch.is_followed()
                && !watch.is_file()
                && watch.triggers().is_empty()
                && let Some(stage) = buffering::slow_filter(watch.command())
            {
                let text = format!(
                    "`| {stage}` holds output back, so tripline cannot tell you of this shell's problems while it runs."
                );
                let mut notice = watch.label().on(Event::notice(&watch.id().0, text));
                notice.shows_name = true;
                self.dispatcher.outbox.post(notice, Timing::Quietly, at);
            }
        }
    }

    /// Whatever an agent does next shows that its last call is over. Call it after output is read.
    pub(super) fn note_call_over(&mut self, event: &HostEvent, now: Moment) {
        match event {
            HostEvent::Prompt { kind, turn } if !self.dispatcher.is_in_turn(turn.as_ref()) => {
                if let PromptKind::Typed { .. } = kind {
                    self.edits.unanswered_prompt = Some(now);
                }
            }
            HostEvent::CallPlanned { .. }
            | HostEvent::CallsDone { .. }
            | HostEvent::TurnEnding { .. } => {}
            _ => return,
        }
        let agent = event.agent();
        if !matches!(event, HostEvent::CallPlanned { .. }) {
            self.forget_requests(agent);
        }
        self.edits.planned.retain(|planned| planned.agent != *agent);
        for problems in self.watches.iter_mut().filter_map(Watch::problems_mut) {
            problems.end_call(agent, now);
        }
        if let HostEvent::CallsDone { .. } = event {
            self.watches.iter_mut().for_each(Watch::forget_planned_edit);
            // Another hook may have formatted the file.
            let since = self.edits.calls_done_at;
            for edit in self
                .edits
                .made
                .iter_mut()
                .filter(|edit| edit.planned_at >= since)
            {
                edit.stamp = Stamp::at(&edit.file).ok();
                self.edits.calls_done_at = now + Duration::from_millis(1);
            }
        }
    }

    /// A call has been let through.
    pub(super) fn note_call_begun(&mut self, agent: &Agent, kind: &CallKind, now: Moment) {
        if *agent == Agent::Main && self.edits.unanswered_prompt.take().is_some() {
            self.edits.made.clear();
        }
        if kind.edits() {
            self.watches.iter_mut().for_each(Watch::note_planned_edit);
        }
        match kind {
            CallKind::Edit(file) if !is_prose(file) => {
                let stamp = Stamp::at(file).ok();
                push_within(
                    &mut self.edits.planned,
                    FileEdit {
                        agent: agent.clone(),
                        file: file.clone(),
                        stamp,
                        planned_at: now,
                    },
                );
            }
            CallKind::Command {
                folder,
                writes,
                ports,
            } => {
                if *writes {
                    self.tell_watches(agent, folder, None, now);
                }
                for watch in self
                    .watches
                    .iter_mut()
                    .filter(|watch| watch.problems().is_some() && watch.covers(folder))
                {
                    watch
                        .problems_mut()
                        .into_iter()
                        .for_each(|problems| problems.begin_call(agent));
                }
                self.note_request(agent, ports);
            }
            CallKind::Edit(_) | CallKind::Other => {}
        }
    }
}
