//! The events of a shell's problems and passes. Each is for one agent, and says how things stand now.
//!
//! Invariant: at most one waits for each agent and tool of a watch. Whatever takes its place takes its count too.

use serde::{Deserialize, Serialize};

use super::Outbox;
use super::waiting::{Account, Currency, Timing, Waiting};
use crate::agent::Agent;
use crate::clock::Moment;
use crate::outbox::log::{Entry, Fate};
use crate::watch::WatchId;

const MAX_HEARD: usize = 64;
const MAY_BE_INTENDED: &str = "If that is intended, as with a test that is written first, say so.";

/// A problem that an agent has been told of, with no pass since.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heard {
    watch: WatchId,
    agent: Agent,
    problem: Account,
}

impl Waiting {
    fn is_news_for(&self, watch: &WatchId, agent: &Agent) -> bool {
        self.news.is_some() && self.event.shell == watch.0 && self.to.as_ref() == Some(agent)
    }

    pub fn problem(&self) -> Option<&Account> {
        self.news.as_ref()?.problem.as_ref()
    }
}

impl Outbox {
    pub fn heard_problem(&self, watch: &WatchId, agent: &Agent, id: u64) -> Option<&Account> {
        let mut heard = self
            .heard
            .iter()
            .filter(|heard| heard.watch == *watch && heard.agent == *agent);
        heard
            .rfind(|heard| heard.problem.id == id)
            .map(|heard| &heard.problem)
    }

    /// The agents that are owed the news of this watch's pass.
    pub fn owed_a_pass(&self, watch: &WatchId) -> Vec<Agent> {
        let owed = self
            .heard
            .iter()
            .filter(|heard| heard.watch == *watch && !heard.problem.is_logged);
        let mut agents = Vec::from_iter(owed.map(|heard| heard.agent.clone()));
        agents.sort();
        agents.dedup();
        agents
    }

    pub fn has_heard_of_own_problem(&self, watch: &WatchId, agent: &Agent) -> bool {
        self.heard
            .iter()
            .any(|heard| heard.watch == *watch && heard.agent == *agent && heard.problem.is_own)
    }

    /// Adds news in place of what waits of the same tool, or for a pass of any. `newer` has a recipient and a tag.
    pub fn add_news(&mut self, mut newer: Waiting) {
        let (watch, agent) = (newer.watch(), newer.to.clone().unwrap_or(Agent::Main));
        if newer.problem().is_some() && newer.event.action == crate::trigger::Action::Stop {
            self.mutes.note_stop_match(&watch, newer.read_at);
        }
        let is_replaced = |old: &Waiting| {
            let tools = old.problem().zip(newer.problem());
            old.is_news_for(&watch, &agent) && tools.is_none_or(|(old, new)| old.tool == new.tool)
        };
        let (older, others): (Vec<_>, _) = std::mem::take(&mut self.waiting)
            .into_iter()
            .partition(is_replaced);
        self.waiting = others;
        for mut old in older {
            match old.problem().zip(newer.problem()) {
                Some((one, other)) if one.id == other.id => newer.is_awaited |= old.is_awaited,
                // The first of a server's errors is the likeliest cause of the others.
                Some((one, other)) if other.is_logged && (one.is_own || !other.is_own) => {
                    old.event.count += 1;
                    old.event.last_match = Some(newer.event.headline());
                    old.is_redacted = false;
                    newer = old;
                }
                Some(_) => self.replace(old, &mut newer, Fate::Replaced),
                None => self.replace(old, &mut newer, Fate::Withdrawn),
            }
        }
        self.add_waiting(newer);
    }

    /// The agent has this news, so nothing more of it need wait.
    pub fn note_news_heard(&mut self, watch: &WatchId, agent: &Agent, problem: Option<&Account>) {
        let Some(problem) = problem else {
            return self.heard.retain(|heard| {
                heard.watch != *watch || heard.agent != *agent || heard.problem.is_logged
            });
        };
        self.waiting.retain(|waiting| {
            waiting.is_awaited
                || !waiting.is_news_for(watch, agent)
                || waiting.problem().is_none_or(|other| other.id != problem.id)
        });
        self.heard
            .drain(..self.heard.len().saturating_sub(MAX_HEARD));
        self.heard.push(Heard {
            watch: watch.clone(),
            agent: agent.clone(),
            problem: problem.clone(),
        });
    }

    /// The agent has asked, and the answer has said that this watch passes.
    pub fn note_pass_heard(&mut self, watch: &WatchId, agent: &Agent) {
        self.waiting
            .retain(|waiting| waiting.is_awaited || !waiting.is_news_for(watch, agent));
        self.note_news_heard(watch, agent, None);
    }

    /// Holds back or drops the news that may no longer be true. An answer that somebody waits for stays.
    pub fn review_news(
        &mut self,
        currency_of: impl Fn(&WatchId, &Agent, Option<&Account>) -> Currency,
        now: Moment,
    ) {
        for waiting in self
            .waiting
            .iter_mut()
            .filter(|waiting| !waiting.is_awaited)
        {
            let watch = waiting.watch();
            if let (Some(tag), Some(agent)) = (&mut waiting.news, &waiting.to) {
                tag.currency = currency_of(&watch, agent, tag.problem.as_ref());
            }
        }
        let is_over = |waiting: &mut Waiting| {
            waiting
                .news
                .as_ref()
                .is_some_and(|tag| tag.currency == Currency::Over)
        };
        for old in self.waiting.extract_if(.., is_over) {
            self.log
                .add(Entry::new(&old.event, old.read_at, Fate::Withdrawn, now));
        }
    }

    /// An agent would end its turn. Only a problem is a reason to go on, and its own only if `may_go_on`. Other news
    /// waits for a request that is made anyway.
    pub fn sort_news_at_turn_end(&mut self, agent: &Agent, may_go_on: bool) {
        for waiting in &mut self.waiting {
            let is_current = waiting
                .news
                .as_ref()
                .is_some_and(|tag| tag.currency == Currency::Current);
            if !is_current || waiting.is_awaited || waiting.to.as_ref() != Some(agent) {
                continue;
            }
            match waiting.problem().map(|problem| problem.is_own) {
                Some(false) => {}
                Some(true) if may_go_on && waiting.timing == Timing::Paced => {
                    waiting.timing = Timing::AtOnce;
                    waiting.event.add_notice(MAY_BE_INTENDED);
                }
                Some(true) if may_go_on => {}
                _ => waiting.timing = Timing::Quietly,
            }
        }
    }

    pub fn forget_subagents(&mut self, has_ended: impl Fn(&Agent) -> bool) {
        self.waiting
            .retain(|waiting| !waiting.to.as_ref().is_some_and(&has_ended));
        self.heard.retain(|heard| !has_ended(&heard.agent));
    }

    pub(super) fn forget_heard_news(&mut self, exists: impl Fn(&WatchId) -> bool) {
        self.heard.retain(|heard| exists(&heard.watch));
    }
}
