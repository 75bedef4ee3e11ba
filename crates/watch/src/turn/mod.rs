//! The dispatcher, which decides what goes to which agent and when. A host event and the time go in, and a
//! decision comes out. It does no I/O.
//!
//! It keeps these promises, which the property test in `simulation` checks:
//! 1. Every event reaches a model once. Where a crash leaves doubt it is sent again, with the same `seq`.
//! 2. No call starts while an interrupt waits that its agent has not seen, within the limits in `workers`.
//! 3. A due event always has somebody listening: a running turn's next boundary, or else the waiter.
//! 4. A delivery has every match that has been read, as far as they fit.
//!
//! An event travels in a *wake* (the waiter exits 2, which starts a turn) or in a *hand-over* (the answer
//! of a synchronous hook). `calls`, `waits`, `end` and `waking` each decide one group of host events.

mod calls;
mod end;
pub mod events;
mod handing;
pub mod phase;
mod problems;
mod waits;
mod waking;
mod workers;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use self::events::{
    Agent, Boundaries, Decision, Host, HostEvent, PromptKind, Round, TurnId, WatchView,
};
use self::phase::{Phase, Turn};
pub use self::problems::{Tie, account};
use self::workers::Workers;
use crate::clock::Moment;
use crate::durations::MID_LINE_PAUSE;
use crate::outbox::ledger::{Delivery, Ledger};
use crate::outbox::{Outbox, Waiting};
use crate::trigger::Action;
use crate::watch::WatchId;

const MAX_WARNINGS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dispatcher {
    turn: Turn,
    host: Host,
    #[serde(default)]
    pub boundaries: Boundaries,
    pub outbox: Outbox,
    ledger: Ledger,
    last_seq: u64,
    /// The watches of subagents that still run. All others are the main agent's.
    owners: BTreeMap<WatchId, Agent>,
    #[serde(default)]
    workers: Workers,
    /// When the module was last told to have a waiter started.
    called_waiter_at: Option<Moment>,
    /// The wakes from young waiters since the last call or typed prompt, which the client counts too.
    quick_wakes: u32,
    /// The wake in flight was sent with no turn running.
    woke_idle_agent: bool,
    /// Goes into the next event's `notice`.
    remark: Option<String>,
    /// What went wrong, for the next synchronous hook to tell the user.
    warnings: BTreeSet<String>,
}

impl Dispatcher {
    pub fn handle(&mut self, round: Round) -> Decision {
        self.audit(round);
        self.forget_ended(&round.observed.watches);
        let is_gathering = round
            .observed
            .watches
            .iter()
            .any(|watch| watch.is_gathering);
        let before = is_gathering.then(|| self.clone());
        let decision = self.decide(round);

        // Promise 4: a delivery that would leave a match behind is taken back, until that match is closed.
        if let (Some(before), Decision::Wake(_) | Decision::HandOver(_)) = (before, &decision) {
            let open = before
                .watches_of(round.event.agent(), round)
                .filter(|watch| watch.is_gathering);
            let watches = Vec::from_iter(open.map(|watch| watch.id.clone()));
            if !watches.is_empty() {
                *self = before;
                return Decision::CloseMatches {
                    watches,
                    try_unfinished_line: false,
                };
            }
        }
        decision
    }

    fn decide(&mut self, round: Round) -> Decision {
        match round.event {
            HostEvent::Prompt { kind, turn } => self.prompt(kind, turn.as_ref(), round),
            HostEvent::TurnStarted => self.turn_started(round),
            HostEvent::CallPlanned {
                agent,
                turn,
                kind,
                runs_agent,
            } => {
                self.note_call_planned(agent, turn.as_ref(), *runs_agent, round.now);
                self.decide_call(agent, kind, round)
            }
            HostEvent::WatchArmed {
                agent,
                turn,
                watch,
                host,
                waits,
            } => {
                self.note_host(*host);
                self.watch_armed(agent, turn.as_ref(), watch, *waits, round.now)
            }
            HostEvent::CallWaits { agent, watch } => self.call_waits(agent, watch, round),
            HostEvent::CallAsksState {
                agent,
                shell,
                within,
            } => self.asks_state(agent, shell.as_ref(), *within, round),
            HostEvent::StoppedByTrigger { watch } => {
                self.outbox.note_stopped(watch);
                Decision::Pass
            }
            HostEvent::TaskStopped { agent, task } => {
                self.dismiss(|subagent| *subagent == Agent::Subagent(task.clone()));
                self.hand_over(agent, round)
            }
            HostEvent::CallsDone { agent } => self.calls_done(agent, round),
            HostEvent::TurnEnding {
                agent,
                running,
                goes_on_quietly,
                wait_for_runs,
            } => {
                if running.as_ref().is_some_and(|running| !running.has_agents) {
                    self.dismiss(|_| true);
                }
                self.turn_ending(agent, *goes_on_quietly, *wait_for_runs, round)
            }
            HostEvent::TurnGoesOn => {
                self.turn.extend(false, round.now);
                Decision::Pass
            }
            HostEvent::WaiterAsks(start) => self.waiter_asks(*start, round),
            HostEvent::ModuleAsks { waiter } => self.module_asks(*waiter, round),
        }
    }

    /// The deliveries whose evidence the next round needs.
    pub fn questions(&self, now: Moment) -> Vec<&Delivery> {
        self.ledger.questions(now)
    }

    /// Whether the next round of this event needs the client's signs of a turn, which are dear to read.
    pub fn needs_turn_signs(&self, event: &HostEvent, now: Moment) -> bool {
        match event {
            HostEvent::WaiterAsks(_) if self.is_idle() => false,
            HostEvent::WaiterAsks(_) | HostEvent::ModuleAsks { .. } => {
                self.has_unseen_interrupt(&Agent::Main, now) || self.has_due(&Agent::Main, now)
            }
            _ => false,
        }
    }

    /// No later than the present, on a clock that has not gone back.
    pub fn last_sign(&self) -> Moment {
        self.turn.last_sign()
    }

    pub fn owner(&self, watch: &WatchId) -> &Agent {
        self.owners.get(watch).unwrap_or(&Agent::Main)
    }

    pub fn is_muted(&self, watch: &WatchId, now: Moment) -> bool {
        self.outbox.mutes.is_muted(watch, now)
    }

    /// Whether a shell must be left running though a stop trigger has matched: it is muted, or it was at
    /// the latest such match.
    pub fn spares(&self, watch: &WatchId, now: Moment) -> bool {
        self.is_muted(watch, now) || self.outbox.mutes.is_spared(watch)
    }

    pub fn host(&self) -> Host {
        self.host
    }

    /// A conversation that is guarded stays so.
    pub fn note_host(&mut self, host: Host) {
        self.host = Host {
            is_guarded: self.host.is_guarded || host.is_guarded,
            ..host
        };
    }

    /// The watch's events go to this agent from now on.
    pub fn give_watch(&mut self, watch: &WatchId, agent: &Agent) {
        match agent {
            Agent::Main => drop(self.owners.remove(watch)),
            Agent::Subagent(_) => drop(self.owners.insert(watch.clone(), agent.clone())),
        }
    }

    /// Whether a hook with this id belongs to the turn that is known to run.
    pub fn is_in_turn(&self, turn: Option<&TurnId>) -> bool {
        self.turn.is_running_as(turn)
    }

    pub fn is_holding_turn_end(&self) -> bool {
        self.turn.phase() == Phase::Ending
    }

    pub fn is_idle(&self) -> bool {
        self.turn.phase() == Phase::Idle
    }

    pub fn note_newest_shell(&mut self, agent: &Agent, shell: &WatchId) {
        self.workers.of(agent).newest_shell = Some(shell.clone());
    }

    pub fn newest_shell(&self, agent: &Agent) -> Option<&WatchId> {
        self.workers.get(agent)?.newest_shell.as_ref()
    }

    /// `/clear` has started a new conversation, which no marker has guarded yet. The watches go on.
    pub fn start_conversation(&mut self, now: Moment) {
        self.host.is_guarded = false;
        self.outbox.forget_heard_failures();
        self.turn.end(now);
    }

    pub fn note_warning(&mut self, warning: impl Into<String>) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.insert(warning.into());
        }
    }

    pub fn take_warnings(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.warnings)
    }

    pub fn remark_on_next_event(&mut self, remark: &str) {
        self.remark = Some(remark.to_owned());
    }

    fn prompt(&mut self, kind: &PromptKind, turn: Option<&TurnId>, round: Round) -> Decision {
        if let Some(first) = await_last_output(kind, round) {
            return first;
        }
        let wake = self.ledger.in_flight();
        let brings_the_wake = match kind {
            PromptKind::Wake(seqs) => wake.is_some_and(|wake| seqs.contains(&wake.seq())),
            // A wake that an idle client has put off goes along with this prompt, and fires no hook.
            PromptKind::Typed { .. } => {
                self.woke_idle_agent && wake.is_some_and(|wake| wake.is_old(round.now))
            }
            PromptKind::TaskNews { .. } => false,
        };
        if let PromptKind::Typed {
            guarded,
            reported_on_enter,
        } = kind
        {
            self.host.is_guarded |= guarded;
            self.quick_wakes = 0;
            self.turn.user_typed();
            self.outbox.note_typed_prompt();
            let main = self.workers.of(&Agent::Main);
            (main.wakes, main.has_given_up) = (0, false);
            if *reported_on_enter && self.turn.is_running_as(turn) {
                // The model gets this message only at the next boundary, and so would get our answer.
                return Decision::Pass;
            }
        }
        if brings_the_wake {
            self.ledger.acknowledge_wake();
            self.workers.of(&Agent::Main).note_has_events();
        }
        self.turn.request_follows(turn, round.now);
        self.hand_over_to_main(round)
    }

    /// Only after an abort can a turn start with no prompt hook while an event waits for it.
    fn turn_started(&mut self, round: Round) -> Decision {
        if self.turn.phase() != Phase::Aborted {
            return Decision::Pass;
        }
        self.turn.request_follows(None, round.now);
        self.hand_over_to_main(round)
    }

    fn watch_armed(
        &mut self,
        agent: &Agent,
        turn: Option<&TurnId>,
        watch: &WatchId,
        waits: bool,
        now: Moment,
    ) -> Decision {
        self.give_watch(watch, agent);
        if *agent != Agent::Main {
            return Decision::Pass;
        }
        self.turn.call_is_under_way(turn, now);
        if waits {
            self.turn.hold_call(now);
        }
        Decision::Pass
    }

    /// The watches of subagents that have ended pass to the main agent.
    fn dismiss(&mut self, has_ended: impl Fn(&Agent) -> bool) {
        self.owners.retain(|_, agent| !has_ended(agent));
        let is_gone = |agent: &Agent| *agent != Agent::Main && has_ended(agent);
        self.workers.forget(is_gone);
        self.outbox.forget_subagents(is_gone);
    }

    /// Keeps the state from growing with the shells that come and go.
    fn forget_ended(&mut self, watches: &[WatchView]) {
        // Some rounds come with nothing observed, which does not mean that no watch is left.
        if watches.is_empty() {
            return;
        }
        let exists = |id: &WatchId| watches.iter().any(|watch| watch.id == *id);
        self.owners
            .retain(|id, _| exists(id) || self.outbox.has_events_of(id));
        self.outbox.forget_ended(exists);
    }

    fn watches_of<'a>(
        &'a self,
        agent: &'a Agent,
        round: Round<'a>,
    ) -> impl Iterator<Item = &'a WatchView> {
        round
            .observed
            .watches
            .iter()
            .filter(move |watch| self.owner(&watch.id) == agent)
    }

    fn waiting_for<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = &'a Waiting> {
        self.outbox
            .waiting()
            .iter()
            .filter(move |waiting| self.is_for(agent, waiting))
    }

    fn is_for(&self, agent: &Agent, waiting: &Waiting) -> bool {
        match &waiting.to {
            Some(recipient) => recipient == agent,
            None => self.owner(&waiting.watch()) == agent,
        }
    }

    pub fn has_due(&self, agent: &Agent, now: Moment) -> bool {
        self.waiting_for(agent)
            .any(|waiting| self.outbox.due(waiting, now).wakes(now))
    }

    /// Whether an interrupt denies this agent's calls until it has the event.
    pub fn has_unseen_interrupt(&self, agent: &Agent, now: Moment) -> bool {
        self.has_interrupt_in_flight(agent) || self.has_waiting_interrupt(agent, now)
    }

    /// Whether one also cuts short the call that is under way. A repeat does so only when it could wake
    /// the agent, or no long call would ever finish.
    fn has_urgent_interrupt(&self, agent: &Agent, now: Moment) -> bool {
        let is_urgent =
            |waiting| !self.outbox.is_repeat(waiting) || self.outbox.due(waiting, now).wakes(now);
        self.has_interrupt_in_flight(agent)
            || self
                .waiting_for(agent)
                .any(|waiting| self.denies_calls(agent, waiting, now) && is_urgent(waiting))
    }

    fn has_interrupt_in_flight(&self, agent: &Agent) -> bool {
        *agent == Agent::Main
            && self
                .ledger
                .in_flight()
                .is_some_and(|wake| wake.denies_calls)
    }

    fn has_waiting_interrupt(&self, agent: &Agent, now: Moment) -> bool {
        self.waiting_for(agent)
            .any(|waiting| self.denies_calls(agent, waiting, now))
    }

    /// Pacing has no say in this.
    fn denies_calls(&self, agent: &Agent, waiting: &Waiting, now: Moment) -> bool {
        waiting.event.action == Action::Interrupt
            && self.outbox.can_go(waiting, now)
            && !self.outbox.came_while_muted(waiting)
            && self
                .workers
                .may_be_denied(agent, self.outbox.is_repeat(waiting))
    }
}

/// The last events of a shell go with the client's notice of its end, so that they need no wake.
fn await_last_output(kind: &PromptKind, round: Round) -> Option<Decision> {
    let PromptKind::TaskNews {
        ended: Some(ended), ..
    } = kind
    else {
        return None;
    };
    let is_unread = round
        .observed
        .watches
        .iter()
        .any(|watch| watch.id == *ended && watch.is_draining);
    (is_unread && round.now < round.since + MID_LINE_PAUSE)
        .then_some(Decision::Hold { until: round.now })
}
