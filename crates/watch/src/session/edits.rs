//! Tells the watches what the agents do to the code.
//!
//! An editing call has succeeded once its file has changed. So no hook need follow the call, and an edit is
//! known before any output that answers it is read.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::Session;
use crate::clock::Moment;
use crate::dispatch::events::{Agent, CallKind, HostEvent};
use crate::lines::tail::Stamp;
use crate::verdicts::Edit;

/// A call that is broken off has no later hook, so only the newest are remembered.
const MAX_PLANNED_EDITS: usize = 32;

/// An editing call whose file has not changed yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedEdit {
    agent: Agent,
    file: PathBuf,
    /// `None` if the file was missing.
    stamp: Option<Stamp>,
    planned_at: Moment,
}

impl Session {
    /// Call it before output is read.
    pub(super) fn note_finished_edits(&mut self, now: Moment) {
        for planned in std::mem::take(&mut self.planned_edits) {
            let stamp = Stamp::at(&planned.file).ok();
            if stamp == planned.stamp {
                self.planned_edits.push(planned);
                continue;
            }
            let written =
                UNIX_EPOCH + Duration::from_nanos(stamp.map_or(0, |stamp| stamp.modified));
            let age = SystemTime::now()
                .duration_since(written)
                .unwrap_or_default();
            let edit = Edit {
                author: planned.agent.author(),
                at: (now - age).max(planned.planned_at),
            };
            self.checks.note_edit(&planned.file);
            for watch in self.watches.iter_mut() {
                watch.note_edit(&edit, &planned.file);
            }
        }
    }

    /// Whatever an agent does next shows that its last call is over. Call it after output is read.
    pub(super) fn note_call_over(&mut self, event: &HostEvent, now: Moment) {
        let is_over = matches!(
            event,
            HostEvent::CallPlanned { .. }
                | HostEvent::CallsDone { .. }
                | HostEvent::TurnEnding { .. }
        );
        let is_new_turn = matches!(event, HostEvent::Prompt { turn, .. } if !self.dispatcher.is_in_turn(turn.as_ref()));
        if !is_over && !is_new_turn {
            return;
        }
        let agent = event.agent();
        if !matches!(event, HostEvent::CallPlanned { .. }) {
            self.forget_requests(agent);
        }
        self.planned_edits.retain(|planned| planned.agent != *agent);
        for watch in self.watches.iter_mut() {
            if let Some(runs) = watch.runs_mut() {
                runs.end_command(&agent.author(), now);
            }
            if let HostEvent::CallsDone { .. } = event {
                watch.forget_planned_edit();
            }
        }
    }

    /// A call has been let through.
    pub(super) fn note_call_begun(&mut self, agent: &Agent, kind: &CallKind, now: Moment) {
        for watch in self.watches.iter_mut() {
            if kind.edits() {
                watch.note_planned_edit();
            }
            if let CallKind::Command { folder, writes, .. } = kind
                && watch.runs().is_some()
                && watch.covers(folder)
                && let Some(runs) = watch.runs_mut()
            {
                runs.begin_command(&agent.author(), *writes, now);
            }
        }
        if let CallKind::Command { ports, .. } = kind
            && !ports.is_empty()
        {
            self.note_request(agent, ports);
        }
        if let CallKind::Edit(file) = kind {
            let excess = self.planned_edits.len().saturating_sub(MAX_PLANNED_EDITS);
            self.planned_edits.drain(..excess);
            self.planned_edits.push(PlannedEdit {
                agent: agent.clone(),
                file: file.clone(),
                stamp: Stamp::at(file).ok(),
                planned_at: now,
            });
        }
    }
}
