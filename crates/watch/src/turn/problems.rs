//! Who hears of a problem, and how long an agent waits for a tool that is running.

use std::time::Duration;

use tripline_protocol::host::mode::Mode;

use super::Dispatcher;
use super::events::{Agent, Decision, Round, WatchView};
use crate::clock::Moment;
use crate::durations::MOST_PATIENCE;
use crate::event::Event;
use crate::outbox::{Account, Currency, Tag, Timing, Waiting};
use crate::problem::{Cause, Evidence, News, Problem};
use crate::redact::Redaction;
use crate::trigger::Action;
use crate::trigger::matching::armed::TriggerId;
use crate::trigger::matching::scanner::Told;
use crate::watch::{Label, WatchId};

/// An agent's own problems wake it, or keep its turn going, this often for one prompt.
const MOST_WAKES: u32 = 2;
const NO_EDIT: &str = "No agent's edit came just before it.";

/// An agent, and the fact that ties a problem to it.
pub type Tie = (Agent, String);

pub fn account(problem: &Problem, is_whole: bool, is_own: bool) -> Account {
    let is_logged = problem.evidence == Evidence::Logged;
    Account {
        tool: problem.tool.clone(),
        id: problem.identity().id,
        is_whole,
        is_logged,
        is_own,
    }
}

fn ties_by_time(cause: &Cause) -> Vec<Tie> {
    let seconds = cause.delay.as_secs_f64();
    let deed = match (cause.files.last(), cause.agents.len()) {
        (Some(file), 1) => format!("your edit of {file}"),
        (Some(file), _) => format!("an edit of {file}, which came with yours"),
        (None, _) => "your command".to_owned(),
    };
    let fact = format!("First seen {seconds:.1} s after {deed}.");
    Vec::from_iter(
        cause
            .agents
            .iter()
            .map(|agent| (agent.clone(), fact.clone())),
    )
}

impl Dispatcher {
    /// `named` are the agents that have edited a file which the problem names.
    pub fn accept_news(
        &mut self,
        label: &Label,
        told: &Told,
        named: Vec<Tie>,
        redaction: &Redaction,
        now: Moment,
    ) {
        let owner = self.owner(&label.id).clone();
        let is_followed = told.id == TriggerId::FOLLOWED;
        let waiting_for = |agent: &Agent, problem: Option<Account>, timing| {
            let is_whole = problem.as_ref().is_none_or(|problem| problem.is_whole);
            let mut event = label.on(Event::of_news(
                &label.id.0,
                &told.trigger,
                &told.news,
                is_whole,
                redaction,
            ));
            // The agent has set no trigger, so its id alone would say little.
            event.shows_name = is_followed;
            let mut waiting = Waiting::new(event, timing, now);
            waiting.is_awaited = told.is_awaited && *agent == owner;
            waiting.to = Some(agent.clone());
            waiting.news = Some(Tag {
                trigger: told.id,
                problem,
                currency: Currency::Current,
            });
            waiting
        };
        let News::Problem(problem) = &told.news else {
            let is_pass = matches!(told.news, News::Pass(_));
            let mut agents = if is_pass {
                self.outbox.owed_a_pass(&label.id)
            } else {
                Vec::new()
            };
            agents.extend((told.is_awaited && !agents.contains(&owner)).then(|| owner.clone()));
            for agent in &agents {
                // Whoever mends their own break expects this.
                let is_expected =
                    is_followed || self.outbox.has_heard_of_own_problem(&label.id, agent);
                let timing = if is_expected {
                    Timing::Quietly
                } else {
                    Timing::AtOnce
                };
                self.outbox.add_news(waiting_for(agent, None, timing));
            }
            return;
        };
        for (agent, fact, timing) in self.recipients(&owner, told, problem, named) {
            let is_own = fact.is_some();
            let account = account(problem, is_own || !is_followed, is_own);
            let has_heard = self
                .outbox
                .heard_problem(&label.id, &agent, account.id)
                .is_some();
            let is_urgent = agent == owner && is_urgent(told);
            // Whoever has set the trigger hears that their edit has not helped.
            let is_retold = !is_followed
                && problem.is_old()
                && problem.telling == crate::problem::Telling::First
                && problem.own.cause.agents.contains(&agent);
            if problem.is_matched && agent == owner && !is_urgent {
                self.outbox
                    .note_news_heard(&label.id, &agent, Some(&account));
            } else if !has_heard || is_retold || (told.is_awaited && agent == owner) {
                let mut waiting = waiting_for(
                    &agent,
                    Some(account),
                    if has_heard { Timing::Quietly } else { timing },
                );
                let no_edit = (!is_followed && problem.identity().cause.agents.is_empty())
                    .then(|| NO_EDIT.to_owned());
                waiting.event.notice = fact.or(no_edit);
                self.outbox.add_news(waiting);
            }
        }
    }

    /// Each agent that a problem goes to, with the fact that makes it that agent's own, and how soon.
    fn recipients(
        &self,
        owner: &Agent,
        told: &Told,
        problem: &Problem,
        named: Vec<Tie>,
    ) -> Vec<(Agent, Option<String>, Timing)> {
        let is_followed = told.id == TriggerId::FOLLOWED;
        let mut ties = ties_by_time(&problem.identity().cause);
        ties.extend(named.into_iter().filter(|_| !problem.is_old()));
        let has_ties = !ties.is_empty();
        let mut recipients: Vec<(Agent, _, _)> = Vec::new();
        for (agent, fact) in ties {
            let worker = self.workers.get(&agent);
            if (worker.is_some() || agent == Agent::Main)
                && recipients.iter().all(|known| known.0 != agent)
            {
                let may_wake =
                    !is_followed || worker.is_none_or(|worker| worker.wakes < MOST_WAKES);
                recipients.push((
                    agent,
                    Some(fact),
                    if may_wake {
                        Timing::Paced
                    } else {
                        Timing::Quietly
                    },
                ));
            }
        }
        // The owner leaves a problem to the agent that edited, and gets it quietly once that one has ended.
        if recipients.iter().all(|known| known.0 != *owner)
            && (recipients.is_empty() || is_urgent(told))
        {
            let wakes = is_urgent(told) || !(is_followed || has_ties);
            recipients.push((
                owner.clone(),
                None,
                if wakes {
                    Timing::Paced
                } else {
                    Timing::Quietly
                },
            ));
        }
        recipients
    }

    /// The end of a turn waits for the runs that the agent's edits have set off. `usual_wait` is the limit
    /// where a later turn can come.
    pub(super) fn await_runs(
        &mut self,
        agent: &Agent,
        usual_wait: Duration,
        round: Round,
    ) -> Option<Decision> {
        let is_last =
            self.host.is_guarded || self.host.mode == Mode::Print || *agent != Agent::Main;
        let is_awaited =
            |watch: &&WatchView| watch.runs_for_agent && !self.is_muted(&watch.id, round.now);
        let awaited = Vec::from_iter(round.observed.watches.iter().filter(is_awaited));
        let user_waits = !is_last && self.turn.has_queued_message();
        if awaited.is_empty() || user_waits || self.workers.of(agent).has_given_up {
            return None;
        }
        let until = round.since + if is_last { MOST_PATIENCE } else { usual_wait };
        if round.now < until {
            return Some(Decision::Hold { until });
        }
        if is_last {
            self.workers.of(agent).has_given_up = true;
            for watch in awaited {
                self.say_unverified(agent, &watch.id, round.now);
            }
        }
        None
    }

    fn say_unverified(&mut self, agent: &Agent, watch: &WatchId, now: Moment) {
        let text = format!(
            "This tool is still running after {} s, so your last edit is unverified. Say so.",
            MOST_PATIENCE.as_secs()
        );
        let mut waiting = Waiting::new(Event::notice(&watch.0, text), Timing::AtOnce, now);
        waiting.is_awaited = true;
        waiting.to = Some(agent.clone());
        self.outbox.add_waiting(waiting);
    }

    /// Leaves due only the news that may keep the agent's turn going.
    pub(super) fn sort_news_at_turn_end(&mut self, agent: &Agent) {
        let may_go_on = self.workers.of(agent).wakes < MOST_WAKES;
        self.outbox.sort_news_at_turn_end(agent, may_go_on);
    }

    /// A call that asks how the watchers stand is held until their runs are over, for at most `within`.
    pub(super) fn asks_state(
        &mut self,
        agent: &Agent,
        shell: Option<&WatchId>,
        within: Duration,
        round: Round,
    ) -> Decision {
        let mut watches = round.observed.watches.iter();
        let is_running =
            watches.any(|watch| watch.is_running && shell.is_none_or(|id| watch.id == *id));
        let until = round.since + within;
        if is_running && round.now < until && !self.has_urgent_interrupt(agent, round.now) {
            return self.hold_call(agent, until, round.now);
        }
        if *agent == Agent::Main {
            self.turn.release_call(round.now);
        }
        Decision::Pass
    }
}

fn is_urgent(told: &Told) -> bool {
    told.is_awaited || matches!(told.trigger.action, Action::Interrupt | Action::Stop)
}
