//! Triggers that are failing or passing.

use serde_json::{Value, json};

use super::client::Client;
use crate::turn::events::Agent;
use crate::turn::events::CallKind;

fn watching_tests() -> Client {
    Client::watching(json!([{"pattern": "FAIL", "clears": "all passed"}]))
}

/// Each event as its subtype's last word, its line and its count.
fn told(client: &Client) -> Vec<String> {
    let brief = |event: &Value| {
        let subtype = event["subtype"]
            .as_str()
            .unwrap()
            .trim_start_matches("trigger_");
        let count = event
            .get("count")
            .map_or(String::new(), |count| format!(" ×{count}"));
        format!(
            "{subtype} {}{count}",
            event["matchedLine"].as_str().unwrap()
        )
    };
    client.read().iter().map(brief).collect()
}

fn run(client: &mut Client, output: &str) {
    client.print("a", output);
    client.idle(3000);
}

fn during_a_long_call(client: &mut Client, runs: &[&str]) {
    client.type_message();
    client.plan_call(&Agent::Main, CallKind::Other, false);
    for output in runs {
        client.print("a", output);
        client.wait(3000);
    }
    client.finish_calls(&Agent::Main);
}

#[test]
fn the_agent_hears_of_a_failure_once_and_of_its_fix_once() {
    let mut client = watching_tests();
    for output in [
        "all passed",
        "FAIL sum\nFAIL mean",
        "FAIL sum\nFAIL mean",
        "all passed",
        "all passed",
    ] {
        run(&mut client, output);
    }
    assert_eq!(
        told(&client),
        ["event FAIL sum ×2", "cleared all passed ×2"]
    );
}

#[test]
fn the_same_failure_is_told_again_after_an_edit_or_a_pass() {
    let mut client = watching_tests();
    run(&mut client, "FAIL sum");
    client.call(CallKind::Edit("cart.ts".into()));
    client.answer();
    for output in ["FAIL sum", "all passed", "FAIL sum"] {
        run(&mut client, output);
    }
    assert_eq!(
        told(&client),
        [
            "event FAIL sum",
            "event FAIL sum",
            "cleared all passed",
            "event FAIL sum"
        ]
    );
}

#[test]
fn a_break_and_its_fix_during_one_call_give_no_failure() {
    let mut client = watching_tests();
    during_a_long_call(&mut client, &["FAIL sum", "all passed"]);
    assert_eq!(told(&client), ["cleared all passed ×1"]);
}

#[test]
fn a_pass_that_withdraws_an_unheard_failure_wakes_nobody() {
    let mut client = watching_tests();
    run(&mut client, "FAIL sum\nall passed");
    assert!(client.seen.is_empty());
}

#[test]
fn a_newer_run_replaces_one_that_waits() {
    let mut client = watching_tests();
    during_a_long_call(&mut client, &["FAIL sum", "\x1bcFAIL mean"]);
    assert_eq!(told(&client), ["event FAIL mean ×2"]);
    assert_eq!(client.read()[0].get("others"), None);
}

#[test]
fn a_failure_that_may_be_of_the_same_run_stays_in_others() {
    let mut client = watching_tests();
    during_a_long_call(&mut client, &["FAIL sum", "FAIL mean"]);
    assert_eq!(told(&client), ["event FAIL mean ×2"]);
    assert_eq!(
        client.read()[0]["others"],
        json!([{"line": 1, "text": "FAIL sum", "count": 1}])
    );
}

#[test]
fn a_line_that_is_both_a_match_and_a_pass_is_a_pass() {
    let mut client = Client::watching(
        json!([{"pattern": r"Found \d+", "clears": "Found 0", "action": "NOTIFY_AGENT_AND_INTERRUPT"}]),
    );
    run(&mut client, "Found 2");
    run(&mut client, "Found 0");
    assert_eq!(told(&client), ["event Found 2", "cleared Found 0"]);
    assert_eq!(client.read()[1]["action"], "NOTIFY_AGENT");
}

#[test]
fn a_first_pass_answers_a_within() {
    let mut client =
        Client::watching(json!([{"pattern": "FAIL", "clears": "all passed", "within": 60}]));
    run(&mut client, "all passed");
    client.idle(120_000);
    assert_eq!(told(&client), ["cleared all passed"]);
}

#[test]
fn a_new_conversation_has_heard_of_no_failure() {
    let mut client = watching_tests();
    run(&mut client, "FAIL sum");
    client.start_conversation("second");
    run(&mut client, "FAIL sum");
    client.start_conversation("third");
    run(&mut client, "all passed");
    assert_eq!(told(&client), ["event FAIL sum", "event FAIL sum"]);
}
