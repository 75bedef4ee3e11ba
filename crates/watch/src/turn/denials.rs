//! Keeps interrupts from locking an agent out.

use serde::{Deserialize, Serialize};

use super::events::Agent;

/// Interrupts may deny an agent's calls this often in a row.
const MAX_DENIALS: u32 = 3;
/// A repeat may do so only if a call has run since the last denial.
const MAX_DENIALS_BY_REPEAT: u32 = 1;

/// How interrupts have denied one agent's calls since the last that ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Denied {
    agent: Agent,
    /// The denials whose events the agent has been given.
    completed: u32,
    /// Its calls are being denied now. All that are denied for one event are one denial.
    is_under_way: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Denials(Vec<Denied>);

impl Denials {
    pub fn allows_another(&self, agent: &Agent, is_repeat: bool) -> bool {
        let found = self.0.iter().find(|denied| denied.agent == *agent);
        let most = if is_repeat {
            MAX_DENIALS_BY_REPEAT
        } else {
            MAX_DENIALS
        };
        found.map_or(0, |denied| denied.completed) < most
    }

    pub fn begin(&mut self, agent: &Agent) {
        match self.0.iter_mut().find(|denied| denied.agent == *agent) {
            Some(denied) => denied.is_under_way = true,
            None => self.0.push(Denied {
                agent: agent.clone(),
                completed: 0,
                is_under_way: true,
            }),
        }
    }

    /// The agent has been given its events.
    pub fn complete(&mut self, agent: &Agent) {
        for denied in &mut self.0 {
            if denied.agent == *agent && denied.is_under_way {
                denied.completed += 1;
                denied.is_under_way = false;
            }
        }
    }

    /// A call has run, or the agent is gone.
    pub fn forget(&mut self, is_over_for: impl Fn(&Agent) -> bool) {
        self.0.retain(|denied| !is_over_for(&denied.agent));
    }

    pub fn keep_newest(&mut self, most: usize) {
        self.0.drain(..self.0.len().saturating_sub(most));
    }
}
