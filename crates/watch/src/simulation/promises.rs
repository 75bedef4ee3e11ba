//! The session's promises, under seeded orders of every host event.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::json;

use super::client::{Break, Client, Mishap, Setup, Traces, Turn};
use super::novel_line;
use crate::event::{Body, Event};
use crate::outbox::ledger::MAX_RESENDS;
use crate::trigger::Action;
use crate::turn::events::Agent;
use crate::turn::events::CallKind;

/// Interrupts deny an agent's calls at most this often in a row.
const MOST_DENIALS: usize = 3;

#[derive(Clone, Debug)]
enum Step {
    PrintAlike(u64),
    PrintInterrupt,
    PrintForSubagent,
    /// The clock goes on by this many milliseconds, with our processes running.
    Wait(u64),
    /// The same while they are suspended.
    Suspend(u64),
    Type,
    /// The model asks for a call, or the call ends.
    Call {
        runs_agent: bool,
    },
    AskPermission,
    Answer,
    BreakOff(Break),
    SubagentCall,
    SubagentTurnEnd,
    /// The state goes through its file, as when a helper restores a deleted folder.
    Reload,
    Suffer(Mishap),
    KillHelpers,
    /// A disk fills up or becomes read-only, or that ends.
    CanSave(bool),
}

fn ordinary_step() -> impl Strategy<Value = Step> {
    let breaks = [Break::Esc, Break::EarlyEsc, Break::ApiError];
    prop_oneof![
        4 => prop_oneof![4 => 1..4u64, 1 => 20..70u64].prop_map(Step::PrintAlike),
        2 => Just(Step::PrintInterrupt),
        1 => Just(Step::PrintForSubagent),
        6 => prop_oneof![0..400u64, 1000..6000u64].prop_map(Step::Wait),
        1 => (1..4_000_000u64).prop_map(Step::Suspend),
        2 => Just(Step::Type),
        6 => prop::bool::weighted(0.2).prop_map(|runs_agent| Step::Call { runs_agent }),
        1 => Just(Step::AskPermission),
        3 => Just(Step::Answer),
        2 => prop::sample::select(breaks.to_vec()).prop_map(Step::BreakOff),
        1 => Just(Step::SubagentCall),
        1 => Just(Step::SubagentTurnEnd),
        1 => Just(Step::Reload),
    ]
}

fn any_step() -> impl Strategy<Value = Step> {
    let mishaps = [
        Mishap::KilledBeforeCommit,
        Mishap::KilledAfterCommit,
        Mishap::Blocked,
    ];
    prop_oneof![
        8 => ordinary_step(),
        2 => prop::sample::select(mishaps.to_vec()).prop_map(Step::Suffer),
        1 => Just(Step::KillHelpers),
    ]
}

fn step_of_a_rough_day() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => ordinary_step(),
        1 => Just(Step::KillHelpers),
        2 => any::<bool>().prop_map(Step::CanSave),
    ]
}

fn setup(traces: &[Traces]) -> impl Strategy<Value = Setup> + use<> {
    let traces = prop::sample::select(traces.to_vec());
    (any::<[bool; 3]>(), traces).prop_map(|([is_interactive, is_guarded, has_module], traces)| {
        Setup {
            is_interactive,
            is_guarded,
            has_module,
            traces,
            follows_all: false,
            stop_wait: Default::default(),
        }
    })
}

struct Play {
    client: Client,
    /// `None` once it has stopped.
    subagent: Option<Agent>,
    /// How many deliveries had been seen when the main agent's last call ran.
    seen_at_last_call: usize,
    late_kills: u32,
    has_suffered: bool,
}

impl Play {
    fn new(setup: Setup) -> Self {
        let subagent = Agent::Subagent("helper".to_owned());
        let mut client = Client::new(setup);
        client.type_message();
        client.plan_call(&Agent::Main, CallKind::Other, false);
        let notify = json!([{"pattern": ".", "context": 0}]);
        let interrupt = json!([{"pattern": ".", "action": "NOTIFY_AGENT_AND_INTERRUPT"}]);
        client.arm("alike", &Agent::Main, notify.clone());
        client.arm("fatal", &Agent::Main, interrupt);
        client.arm("own", &subagent, notify);
        client.finish_calls(&Agent::Main);
        Self {
            client,
            subagent: Some(subagent),
            seen_at_last_call: 0,
            late_kills: 0,
            has_suffered: false,
        }
    }

    fn printed(&self, shell: &str) -> u64 {
        self.client.printed.get(shell).copied().unwrap_or(0)
    }

    /// A step that cannot happen in the present state does nothing.
    fn take(&mut self, step: &Step) {
        let turn = self.client.turn;
        match *step {
            Step::PrintAlike(lines) => {
                for _ in 0..lines {
                    let line = format!("line {}", self.printed("alike"));
                    self.client.print("alike", &line);
                }
            }
            Step::PrintInterrupt => {
                self.client
                    .print("fatal", &novel_line(self.printed("fatal")));
            }
            Step::PrintForSubagent => self.client.print("own", "line"),
            Step::Wait(ms) => self.client.wait(ms),
            Step::Suspend(ms) => {
                self.client.now = self.client.now + std::time::Duration::from_millis(ms)
            }
            Step::Type => self.client.type_message(),
            Step::Call { runs_agent } if turn == Turn::Answering => self.plan_call(runs_agent),
            Step::Call { .. } if turn == Turn::Calling => self.client.finish_calls(&Agent::Main),
            Step::AskPermission if turn == Turn::Calling => self.client.ask_permission(),
            Step::Answer if turn == Turn::Answering => self.client.answer(),
            Step::BreakOff(how) if turn != Turn::Idle => self.client.break_off(how),
            // The manual names this: its shells then pass to the main agent only at that agent's next turn end.
            Step::SubagentTurnEnd if !self.client.can_save => {}
            Step::SubagentCall | Step::SubagentTurnEnd => self.run_subagent(step),
            Step::Reload => self.client.restore_session(),
            Step::Suffer(mishap) if self.late_kills < MAX_RESENDS / 2 => {
                self.late_kills += u32::from(mishap == Mishap::KilledAfterCommit);
                self.client.mishap = Some(mishap);
                self.has_suffered = true;
            }
            Step::KillHelpers => {
                self.client.kill_helpers();
                self.has_suffered = true;
            }
            Step::CanSave(can_save) => {
                self.client.can_save = can_save;
                self.has_suffered = true;
            }
            _ => {}
        }
    }

    fn run_subagent(&mut self, step: &Step) {
        let Some(subagent) = self.subagent.clone() else {
            return;
        };
        // No transcript shows a subagent's deliveries, so the manual names this loss as one that goes unseen.
        self.client
            .mishap
            .take_if(|mishap| *mishap == Mishap::KilledAfterCommit);
        if let Step::SubagentCall = step {
            self.client.plan_call(&subagent, CallKind::Other, false);
            self.client.finish_calls(&subagent);
            return;
        }
        self.client.mishap = None;
        if !self.client.end_subagent_turn(&subagent) {
            self.subagent = None;
        }
    }

    /// Promise 2: a call runs only once its agent has seen every interrupt, or has been denied enough.
    fn plan_call(&mut self, runs_agent: bool) {
        if !self
            .client
            .plan_call(&Agent::Main, CallKind::Other, runs_agent)
        {
            return;
        }
        let is_interrupt = |event: &&Event| event.action == Action::Interrupt;
        let events = self.client.events();
        let seen: u64 = events
            .into_iter()
            .filter(is_interrupt)
            .map(|event| event.count)
            .sum();
        let since_last_call = &self.client.seen[self.seen_at_last_call..];
        let denials = since_last_call
            .iter()
            .filter(|seen| seen.events.iter().any(|event| is_interrupt(&event)));
        if !self.has_suffered && denials.count() < MOST_DENIALS {
            assert_eq!(seen, self.printed("fatal"), "a call ran past an interrupt");
        }
        self.seen_at_last_call = self.client.seen.len();
    }

    /// The model finishes what it was doing, and the user stays away.
    fn leave_alone(&mut self) {
        self.leave_alone_for(2 * 3_600_000);
    }

    fn leave_alone_for(&mut self, ms: u64) {
        while self.subagent.is_some() {
            self.run_subagent(&Step::SubagentTurnEnd);
        }
        if self.client.turn == Turn::Calling {
            self.client.finish_calls(&Agent::Main);
        }
        self.client.idle(ms);
    }

    /// Promise 1: each shell's events tile its lines, with no gap and no line twice.
    fn assert_tiled(&self, events: Vec<&Event>) {
        let mut covered: BTreeMap<String, u64> = BTreeMap::new();
        for event in events {
            let Body::Match { line, .. } = event.body else {
                panic!("{event:?}");
            };
            let so_far = covered.entry(event.shell.clone()).or_default();
            assert_eq!(line, *so_far + 1, "{event:?}");
            *so_far += event.count;
        }
        assert_eq!(covered, self.client.printed);
    }
}

fn play(setup: Setup, steps: &[Step]) -> Play {
    let mut play = Play::new(setup);
    for step in steps {
        play.take(step);
    }
    play
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    /// Promise 3: everything arrives though nobody types again, however the last turn ended.
    #[test]
    fn every_match_arrives_once_and_in_order_with_no_help_from_the_user(
        setup in setup(&[Traces::StatusAndTranscript, Traces::Transcript, Traces::None]),
        steps in prop::collection::vec(ordinary_step(), 0..70),
    ) {
        let mut play = play(setup, &steps);
        play.leave_alone();
        let events = play.client.events();
        let seqs: Vec<_> = events.iter().filter_map(|event| event.seq).collect();
        let of_main = play.client.seen.iter().filter(|seen| seen.agent == Agent::Main);
        prop_assert!(of_main.flat_map(|seen| &seen.events).map(|event| event.seq).is_sorted());
        prop_assert_eq!(seqs.iter().max().copied().unwrap_or(0), seqs.len() as u64);
        play.assert_tiled(events);
    }

    #[test]
    fn no_wake_is_queued_in_a_turn_that_the_client_shows(
        setup in setup(&[Traces::StatusAndTranscript]),
        mut steps in prop::collection::vec(ordinary_step(), 0..70),
    ) {
        // After ten minutes with no hook, a turn counts as over whatever the client shows.
        steps.retain(|step| !matches!(step, Step::Suspend(_)));
        let setup = Setup { has_module: false, ..setup };
        prop_assert_eq!(play(setup, &steps).client.wakes_in_a_turn, 0);
    }

    /// No silence: five seconds after the last fault nothing is due, and in the end nothing is missing.
    #[test]
    fn watching_mends_itself_with_no_prompt(
        setup in setup(&[Traces::StatusAndTranscript]),
        mut steps in prop::collection::vec(step_of_a_rough_day(), 0..70),
    ) {
        // Only the module can replace a killed waiter.
        steps.retain(|step| setup.has_module || !matches!(step, Step::KillHelpers));
        let mut play = play(setup, &steps);
        play.client.can_save = true;
        play.leave_alone_for(5000);
        prop_assert!(!play.client.owes_wake());
        play.leave_alone();
        let mut events = play.client.events();
        events.sort_by_key(|event| event.seq);
        events.dedup_by_key(|event| event.seq);
        play.assert_tiled(events);
    }

    #[test]
    fn lost_and_blocked_deliveries_arrive_once_and_keep_their_seq(
        setup in setup(&[Traces::StatusAndTranscript, Traces::Transcript]),
        steps in prop::collection::vec(any_step(), 0..70),
    ) {
        let mut play = play(setup, &steps);
        play.client.mishap = None;
        play.leave_alone();
        for _ in 0..6 {
            play.client.call(CallKind::Other);
            play.client.idle(5000);
        }
        let mut events = play.client.events();
        events.sort_by_key(|event| event.seq);
        play.assert_tiled(events);
    }
}
