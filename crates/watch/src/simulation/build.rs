//! What the `build` preset tells is about the code as its recipient last left it, and goes to the agent that edited.

use std::time::Duration;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::client::{Client, Setup, Turn};
use super::compiler::{PASS, failure, summary};
use super::novel_line;
use crate::agent::Agent;
use crate::agent::Agent::Main;
use crate::session::input::Command;
use crate::trigger::trigger;
use crate::turn::events::CallKind;
use crate::watch::WatchId;

const NOTHING: [&str; 0] = [];

fn build() -> Value {
    json!([{"preset": "build"}])
}

fn compiler() -> Client {
    Client::beside_compiler(Setup::default(), build())
}

fn guarded() -> Client {
    let is_guarded = true;
    Client::beside_compiler(
        Setup {
            is_guarded,
            ..Setup::default()
        },
        build(),
    )
}

fn helper() -> Agent {
    Agent::Subagent("helper".to_owned())
}

/// Arms `build` with `wait`, and returns how long the call was held.
fn wait_for_build(client: &mut Client) -> Duration {
    let started = client.now;
    client.plan_call(&Main, CallKind::Other, false);
    client.obey(Command::Arm {
        watch: &WatchId("a".to_owned()),
        triggers: vec![trigger(json!({"preset": "build", "wait": true}))],
        since: None,
    });
    client.wait_for("a");
    client.now.since(started)
}

fn time_to_answer(client: &mut Client) -> Duration {
    let started = client.now;
    client.answer();
    client.now.since(started)
}

#[test]
fn a_rename_in_five_steps_that_ends_well_says_nothing() {
    let mut client = guarded();
    for step in ["Item", "Line", "Sum", "Tax"] {
        client.edit(&Main);
        client.compile(400, &failure(step));
        client.wait(2000);
    }
    client.edit(&Main);
    client.compile(400, PASS);
    client.answer();
    client.idle(60_000);
    assert_eq!((client.heard_by(&Main), client.turn), (vec![], Turn::Idle));
}

#[test]
fn a_failure_that_was_held_back_comes_once_the_next_edit_proves_ignored() {
    let mut client = compiler();
    client.edit(&Main);
    client.compile(400, &failure("Item"));
    client.wait(2000);
    client.edit_file(&Main, "site.css");
    assert_eq!(client.heard_by(&Main), NOTHING);
    client.idle(10_000);
    assert_eq!(client.heard_by(&Main), ["failed Item"]);
}

#[test]
fn a_wait_gives_the_run_after_the_edit_and_not_one_that_was_under_way() {
    let mut client = compiler();
    client.compile(3000, PASS);
    client.wait(1000);
    client.edit(&Main);
    client.print_later(
        2100,
        "a",
        "9:10:09 PM - File change detected. Starting incremental compilation...\n",
    );
    client.print_later(2600, "a", &failure("Item"));
    wait_for_build(&mut client);
    assert_eq!(client.heard_by(&Main), ["failed Item"]);
}

#[test]
fn a_wait_after_an_ignored_edit_returns_the_state_that_stands_after_patience() {
    let mut client = compiler();
    client.edit(&Main);
    assert!(wait_for_build(&mut client) <= Duration::from_secs(3));
    assert_eq!(client.heard_by(&Main), ["cleared"]);
}

#[test]
fn a_subagent_hears_of_its_own_break_and_its_parent_only_once_it_has_ended() {
    let mut client = compiler();
    client.answer();
    client.edit(&helper());
    client.compile(400, &failure("Item"));
    assert!(client.end_subagent_turn(&helper()));
    assert_eq!(client.heard_by(&helper()), ["failed Item"]);
    assert!(!client.end_subagent_turn(&helper()));
    client.idle(60_000);
    assert_eq!(client.heard_by(&Main), NOTHING);
    client.type_message();
    assert_eq!(client.heard_by(&Main), ["failed Item"]);
}

#[test]
fn the_parent_hears_nothing_of_a_break_that_its_subagent_mends() {
    let mut client = compiler();
    client.answer();
    for result in [&failure("Item"), PASS] {
        client.edit(&helper());
        client.compile(400, result);
        client.end_subagent_turn(&helper());
    }
    client.idle(60_000);
    client.type_message();
    assert_eq!(client.heard_by(&Main), NOTHING);
}

#[test]
fn the_end_of_a_turn_waits_for_stop_wait_and_a_later_failure_wakes() {
    let mut client = compiler();
    client.setup.stop_wait = Duration::from_secs(3);
    client.edit(&Main);
    client.compile(4500, &failure("Item"));
    assert_eq!(time_to_answer(&mut client), Duration::from_secs(3));
    assert_eq!(client.turn, Turn::Idle);
    client.idle(10_000);
    assert_eq!(client.heard_by(&Main), ["failed Item"]);
}

#[test]
fn failures_keep_a_turn_going_twice_and_one_that_was_heard_never() {
    for (names, told) in [(["Item", "Line", "Sum"], 2), (["Item", "Item", "Item"], 1)] {
        let mut client = guarded();
        for name in names.into_iter().take(told + 1) {
            assert_ne!(client.turn, Turn::Idle);
            client.edit(&Main);
            client.compile(400, &failure(name));
            client.answer();
        }
        assert_eq!((client.turn, client.seen.len()), (Turn::Idle, told));
        assert!(client.events()[0].to_json().contains("If that is intended"));
    }
}

#[test]
fn a_pass_at_the_end_of_a_turn_costs_no_request() {
    let mut client = compiler();
    for result in [&failure("Item"), PASS] {
        client.edit(&Main);
        client.compile(400, result);
        client.idle(60_000);
    }
    assert_eq!(client.heard_by(&Main), ["failed Item"]);
    client.type_message();
    assert_eq!(client.heard_by(&Main), ["failed Item", "cleared"]);
}

#[test]
fn a_last_turn_says_once_that_an_endless_run_is_unverified() {
    let mut client = guarded();
    client.edit(&Main);
    client.compile(1_000_000, PASS);
    for step in 0..2000 {
        client.print_later(
            100 + step * 200,
            "a",
            &format!("compiling {}\n", novel_line(step)),
        );
    }
    assert_eq!(time_to_answer(&mut client), Duration::from_secs(120));
    assert!(client.events()[0].to_json().contains("unverified"));
    assert_eq!(time_to_answer(&mut client), Duration::ZERO);
    assert_eq!((client.turn, client.seen.len()), (Turn::Idle, 1));
}

#[test]
fn a_failure_that_follows_no_edit_says_so() {
    let mut client = compiler();
    client.compile(400, &failure("Item"));
    client.idle(5000);
    assert!(client.events()[0].to_json().contains("No agent's edit"));
}

#[test]
fn a_line_that_another_trigger_matches_too_is_one_event() {
    let triggers = json!([{"preset": "build"}, {"preset": "error"}]);
    let mut client = Client::beside_compiler(Setup::default(), triggers);
    client.edit(&Main);
    client.compile(400, &failure("Item"));
    client.idle(10_000);
    assert_eq!(client.heard_by(&Main), ["failed Item"]);
}

#[derive(Clone, Debug)]
struct Change {
    by_subagent: bool,
    breaks: bool,
    run_ms: u64,
    /// From the run's end to the next edit.
    thinking_ms: u64,
    /// The agent makes another call before that.
    looks_around: bool,
}

fn change() -> impl Strategy<Value = Change> {
    (any::<[bool; 3]>(), 100..900u64, 100..4000u64).prop_map(
        |([by_subagent, breaks, looks_around], run_ms, thinking_ms)| Change {
            by_subagent,
            breaks,
            run_ms,
            thinking_ms,
            looks_around,
        },
    )
}

/// Each break has an error of its own, by which an event shows the edit that it is about.
fn name_of(edit: usize) -> String {
    format!("failed {}", novel_line(edit as u64))
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn problems_are_fresh_and_a_break_that_lasts_reaches_its_editor_once(
        [is_guarded, follows_all] in any::<[bool; 2]>(),
        changes in prop::collection::vec(change(), 1..10),
    ) {
        let setup = Setup { is_guarded, follows_all, ..Setup::default() };
        let mut client = Client::beside_compiler(setup, if follows_all { json!([]) } else { build() });
        let agent_of = |change: &Change| if change.by_subagent { helper() } else { Main };
        for (index, change) in changes.iter().enumerate() {
            let agent = agent_of(change);
            let seen_before = client.seen.len();
            client.edit(&agent);
            let result = if change.breaks { failure(&novel_line(index as u64)) } else { PASS.to_owned() };
            client.compile(change.run_ms, &result);
            client.wait(change.run_ms + change.thinking_ms);
            if change.looks_around {
                client.plan_call(&agent, CallKind::Other, false);
                client.finish_calls(&agent);
            }
            // No event is older than its recipient's newest edit, and the other agent's edits starve it of none.
            let own = client.seen[seen_before..].iter().filter(|seen| seen.agent == agent);
            let mut failures = Vec::from_iter(own.flat_map(|seen| &seen.events).map(summary));
            failures.retain(|told| told != "cleared");
            let is_told = change.breaks && change.looks_around;
            prop_assert_eq!(failures, Vec::from_iter(is_told.then(|| name_of(index))));
        }

        // Every wait is bounded.
        let started = client.now;
        while client.end_subagent_turn(&helper()) {}
        client.idle(5000);
        prop_assert!(client.now.since(started) < Duration::from_secs(10));
        let last = changes.last().unwrap();
        let told = client.heard_by(&agent_of(last));
        let times = told.iter().filter(|told| **told == name_of(changes.len() - 1)).count();
        prop_assert_eq!(times, usize::from(last.breaks));
    }
}
