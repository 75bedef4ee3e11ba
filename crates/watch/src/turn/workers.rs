//! What is remembered of each agent that is at work.

use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::watch::WatchId;

/// A subagent can vanish with no hook, so only the newest are remembered.
const MAX_AGENTS: usize = 100;
/// Interrupts may deny an agent's calls this often in a row.
const MAX_DENIALS: u32 = 3;
/// A repeat may do so only if a call has run since the last denial.
const MAX_DENIALS_BY_REPEAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Worker {
    agent: Agent,
    pub newest_shell: Option<WatchId>,
    /// How often its own problems have woken it, or kept its turn going, for the present prompt.
    pub wakes: u32,
    /// For a subagent: how often in a row we have kept its turn from ending.
    pub extensions: u32,
    /// It has been told that its edits are unverified, and has made no call since.
    pub has_given_up: bool,
    /// The denials since its last call that ran, as far as it has been given their events.
    denials: u32,
    /// Its calls are being denied now. All that are denied for one event are one denial.
    pub is_being_denied: bool,
}

impl Worker {
    pub fn note_call_runs(&mut self) {
        (self.extensions, self.denials, self.is_being_denied) = (0, 0, false);
    }

    pub fn note_has_events(&mut self) {
        if self.is_being_denied {
            self.denials += 1;
            self.is_being_denied = false;
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workers(Vec<Worker>);

impl Workers {
    /// `None` for a subagent that has ended.
    pub fn get(&self, agent: &Agent) -> Option<&Worker> {
        self.0.iter().find(|worker| worker.agent == *agent)
    }

    /// An agent that is not known yet is added.
    pub fn of(&mut self, agent: &Agent) -> &mut Worker {
        if self.get(agent).is_none() {
            self.0.drain(..self.0.len().saturating_sub(MAX_AGENTS));
            self.0.push(Worker {
                agent: agent.clone(),
                ..Worker::default()
            });
        }
        let found = self.0.iter_mut().find(|worker| worker.agent == *agent);
        found.expect("it was added above")
    }

    pub fn forget(&mut self, is_gone: impl Fn(&Agent) -> bool) {
        self.0.retain(|worker| !is_gone(&worker.agent));
    }

    /// Interrupts must not lock an agent out.
    pub fn may_be_denied(&self, agent: &Agent, is_repeat: bool) -> bool {
        let most = if is_repeat {
            MAX_DENIALS_BY_REPEAT
        } else {
            MAX_DENIALS
        };
        self.get(agent).is_none_or(|worker| worker.denials < most)
    }
}
