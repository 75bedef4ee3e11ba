//! The end of a turn: whether to let it end, hold it for an event, or go on with one.

use std::time::Duration;

use tripline_protocol::client::{LONGEST_WAIT, STOP_BLOCK_LIMIT};
use tripline_protocol::host::mode::Mode;

use super::Dispatcher;
use super::events::{Agent, Decision, Round, Supply, WatchView};
use crate::clock::Moment;
use crate::durations::{
    HOLD_SIGN_INTERVAL, LINGERING, MID_LINE_PAUSE, WAIT_FOR_LAST_OUTPUT, WAIT_FOR_READING,
};
use crate::outbox::{Cost, Due};
use crate::trigger::Action;

/// The client lets us extend a turn only so often in a row. Ordinary events leave half of that to the
/// one that the turn is held for.
const ORDINARY_EXTENSIONS: u32 = STOP_BLOCK_LIMIT / 2;

enum Step {
    End,
    GoOn,
    First(Decision),
}

impl Dispatcher {
    pub(super) fn turn_ending(
        &mut self,
        agent: &Agent,
        goes_on_quietly: bool,
        wait_for_runs: Duration,
        round: Round,
    ) -> Decision {
        let is_main = *agent == Agent::Main;
        if is_main {
            if let Some(first) = self.await_abort(round) {
                return first;
            }
            self.ledger.note_answer(round.now);
        }
        let is_interrupted = self.has_unseen_interrupt(agent, round.now);
        let step = match self
            .await_runs(agent, wait_for_runs, round)
            .filter(|_| !is_interrupted)
        {
            Some(hold) => Step::First(hold),
            None => {
                self.sort_news_at_turn_end(agent);
                self.step_at_end(agent, goes_on_quietly, round)
            }
        };
        match step {
            Step::First(decision) => {
                if is_main {
                    self.turn.hold_end(round.now);
                } else {
                    self.turn.subagent_waits(round.now);
                }
                decision
            }
            Step::GoOn => {
                if is_main {
                    let is_last = !self
                        .watches_of(agent, round)
                        .any(|watch| watch.has_open_within);
                    self.turn.extend(is_last, round.now);
                } else {
                    self.workers.of(agent).extensions += 1;
                }
                self.hand_over_all(agent, Cost::Wake, round)
            }
            Step::End => {
                if is_main {
                    self.turn.finish(round.now);
                } else {
                    self.dismiss(|ended| ended == agent);
                }
                Decision::Pass
            }
        }
    }

    fn step_at_end(&self, agent: &Agent, goes_on_quietly: bool, round: Round) -> Step {
        let is_main = *agent == Agent::Main;
        let extensions = self.extensions(agent);
        if extensions >= STOP_BLOCK_LIMIT || (is_main && self.ledger.in_flight().is_some()) {
            return Step::End;
        }
        let has_due = self.has_due(agent, round.now);

        // Print mode exits with its last shell and discards a wake. A guarded turn has no "later" at all.
        let any_shell_runs = round
            .observed
            .watches
            .iter()
            .any(|watch| watch.supply == Supply::Shell);
        let is_held = self.is_held(agent, any_shell_runs, round);
        let is_last_chance = self.host.is_guarded
            || is_held
            || (is_main && goes_on_quietly && !any_shell_runs)
            || (!is_main && (self.has_answer(agent) || self.has_due_news(agent, round.now)));
        if !is_last_chance {
            let saves_a_wake =
                is_main && goes_on_quietly && has_due && extensions < ORDINARY_EXTENSIONS;
            // A queued message starts its turn with no hook, so this is the last chance to come before it.
            let precedes_a_message = is_main
                && self.turn.has_queued_message()
                && self.has_waiting_interrupt(agent, round.now);
            return if saves_a_wake || precedes_a_message {
                Step::GoOn
            } else {
                Step::End
            };
        }

        if let Some(first) = self.read_to_the_end(agent, is_held, round) {
            return Step::First(first);
        }
        if is_held {
            if self.has_answer(agent) || (has_due && extensions < ORDINARY_EXTENSIONS) {
                return Step::GoOn;
            }
            let next_due = self
                .next_due(agent, round.now)
                .filter(|&due| due > round.now);
            return Step::First(Decision::Hold {
                until: next_due.unwrap_or(round.now + HOLD_SIGN_INTERVAL),
            });
        }
        let owes_counts = self.host.is_guarded
            && is_main
            && !self.turn.gave_held_counts()
            && self.next_due(agent, round.now).is_some();
        if has_due || owes_counts || self.has_answer(agent) {
            Step::GoOn
        } else {
            Step::End
        }
    }

    fn extensions(&self, agent: &Agent) -> u32 {
        if *agent == Agent::Main {
            return self.turn.extensions();
        }
        self.workers
            .get(agent)
            .map_or(0, |worker| worker.extensions)
    }

    fn has_due_news(&self, agent: &Agent, now: Moment) -> bool {
        self.waiting_for(agent)
            .any(|waiting| waiting.to.is_some() && self.outbox.due(waiting, now).wakes(now))
    }

    fn has_answer(&self, agent: &Agent) -> bool {
        self.waiting_for(agent)
            .any(|waiting| waiting.is_awaited && waiting.event.action != Action::Stop)
    }

    /// Whether the agent waits for something that could not reach it once its turn has ended.
    fn is_held(&self, agent: &Agent, any_shell_runs: bool, round: Round) -> bool {
        let waited = round.now.since(round.since);
        let is_print_s_end = self.host.mode == Mode::Print && !any_shell_runs;
        let has_no_later = self.host.is_guarded || *agent != Agent::Main || is_print_s_end;
        let is_awaited = |watch: &WatchView| {
            let is_unfinished_job = watch.supply == Supply::DetachedJob && watch.is_unanswered;
            // Print mode would exit as soon as we stopped its last shell, and drop the wake that says so.
            let may_be_stopped = watch.can_stop && watch.supply == Supply::Shell;
            (self.host.mode == Mode::Print && *agent == Agent::Main && may_be_stopped)
                || (has_no_later && watch.has_open_within)
                || (is_print_s_end && is_unfinished_job && waited < LINGERING)
        };
        let is_stopping = self
            .waiting_for(agent)
            .any(|waiting| self.outbox.awaits_stop(waiting, round.now));
        waited < LONGEST_WAIT && (self.watches_of(agent, round).any(is_awaited) || is_stopping)
    }

    fn next_due(&self, agent: &Agent, now: Moment) -> Option<Moment> {
        let times =
            self.waiting_for(agent)
                .filter_map(|waiting| match self.outbox.due(waiting, now) {
                    Due::At(at) => Some(at),
                    Due::Quietly | Due::Withheld => None,
                });
        times.min()
    }

    /// What must be done first, so that no line that has been written is left without its event.
    fn read_to_the_end(&self, agent: &Agent, is_held: bool, round: Round) -> Option<Decision> {
        let waited = round.now.since(round.since);
        let is_unread = self.watches_of(agent, round).any(|watch| {
            (watch.is_draining && waited < WAIT_FOR_LAST_OUTPUT)
                || (watch.is_behind && waited < WAIT_FOR_READING)
        });
        if is_unread {
            return Some(Decision::Hold { until: round.now });
        }
        // While the turn is held for a `within`, open matches close by themselves.
        if is_held {
            return None;
        }
        let open = self
            .watches_of(agent, round)
            .filter(|watch| watch.is_gathering || watch.has_untried_line);
        let watches: Vec<_> = open.map(|watch| watch.id.clone()).collect();
        if watches.is_empty() {
            None
        } else if waited < MID_LINE_PAUSE {
            Some(Decision::Hold {
                until: round.since + MID_LINE_PAUSE,
            })
        } else {
            Some(Decision::CloseMatches {
                watches,
                try_unfinished_line: true,
            })
        }
    }
}
