//! A shell with no trigger and no rule costs a request only for a break that follows the agent's own edit.

use serde_json::json;

use super::client::{Client, Setup, Turn};
use super::compiler::{PASS, failure};
use crate::agent::Agent::Main;
use crate::session::input::Command;
use crate::trigger::trigger;
use crate::turn::events::HostEvent;
use crate::watch::WatchId;

const NOTHING: [&str; 0] = [];

fn setup(is_guarded: bool) -> Setup {
    Setup {
        is_guarded,
        follows_all: true,
        ..Setup::default()
    }
}

fn followed() -> Client {
    Client::beside_compiler(setup(false), json!([]))
}

#[test]
fn a_break_is_told_before_a_guarded_turn_ends_and_its_fix_costs_nothing() {
    let mut client = Client::beside_compiler(setup(true), json!([]));
    for (result, turn) in [(&*failure("Item"), Turn::Answering), (PASS, Turn::Idle)] {
        client.edit(&Main);
        client.compile(400, result);
        let edited_at = client.now;
        client.answer();
        assert_eq!(client.turn, turn);
        assert_eq!(client.now.since(edited_at).as_millis(), 450);
    }
    client.idle(60_000);
    assert_eq!(client.heard_by(&Main), ["failed Item"]);
    assert_eq!(client.read()[0]["trigger"]["preset"], "build");
}

#[test]
fn the_user_s_own_break_is_one_line_with_their_next_prompt() {
    let mut client = followed();
    client.compile(400, &failure("Item"));
    client.wait(3000);
    client.idle(60_000);
    assert_eq!(client.heard_by(&Main), NOTHING);
    client.type_message();
    assert_eq!(client.heard_by(&Main), ["failed Item"]);
    assert_eq!(client.read()[0].get("context"), None);
}

#[test]
fn a_break_that_the_user_has_mended_by_then_is_never_told() {
    let mut client = followed();
    for result in [&failure("Item"), PASS] {
        client.compile(400, result);
        client.idle(5000);
    }
    client.type_message();
    assert_eq!(client.heard_by(&Main), NOTHING);
}

#[test]
fn a_failure_from_before_the_edit_keeps_no_turn_going() {
    let mut client = followed();
    client.compile(400, &failure("Item"));
    client.wait(3000);
    client.edit(&Main);
    client.compile(400, &failure("Item"));
    client.answer();
    client.idle(60_000);
    assert_eq!(client.heard_by(&Main), NOTHING);
}

#[test]
fn a_chatty_server_and_a_training_run_cost_no_request_and_no_wait() {
    let request = |step| format!("127.0.0.1 - - \"GET /api/orders/{step} HTTP/1.1\" 200 512\n");
    let training = |step| format!("epoch 1 step {step} loss 0.{}\n", 900 - step);
    for line in [&request as &dyn Fn(u64) -> String, &training] {
        let mut client = Client::new(setup(false));
        client.type_message();
        client.arm("a", &Main, json!([]));
        client.append("a", "Server listening on http://localhost:3000\n");
        for step in 0..100 {
            client.print_later(step * 300, "a", &line(step));
        }
        for _ in 0..3 {
            client.wait(4000);
            client.edit(&Main);
            let edited_at = client.now;
            client.answer();
            assert_eq!((client.turn, client.now), (Turn::Idle, edited_at));
        }
        client.idle(60_000);
        client.type_message();
        assert_eq!(client.heard_by(&Main), NOTHING);
    }
}

#[test]
fn a_failure_s_one_line_is_its_message_and_not_a_banner() {
    let trace = "Traceback (most recent call last):\n  File \"cart.py\", line 5, in total\nKeyError: 'tax'\n";
    let mut client = followed();
    client.compile(
        400,
        &format!("{trace}Found 1 error. Watching for file changes.\n"),
    );
    client.idle(60_000);
    client.type_message();
    assert_eq!(client.read()[0]["matchedLine"], "KeyError: 'tax'");
}

#[test]
fn the_waiter_does_not_read_a_chatty_shell_again_at_once() {
    let mut client = Client::new(setup(false));
    client.type_message();
    client.arm("a", &Main, json!([]));
    client.idle(10_000);
    let asks = HostEvent::WaiterAsks(client.waiter.unwrap());
    for _ in 0..2 {
        client.append("a", "GET /cart 200 3ms\n");
        client.step(&asks, client.now);
    }
    let lines_read = |client: &Client| client.session.watches().iter().next().unwrap().lines_read();
    assert_eq!(lines_read(&client), 1);
    client.step(&HostEvent::CallsDone { agent: Main }, client.now);
    assert_eq!(lines_read(&client), 2);
}

#[test]
fn a_break_is_told_after_a_first_trigger_has_read_much_output_again() {
    let mut client = Client::beside_compiler(setup(true), json!([]));
    for _ in 0..3 {
        client.compile(
            400,
            &format!("{}{PASS}", "TSFILE: out/cart.js\n".repeat(4000)),
        );
        client.wait(3000);
    }
    let watch = &WatchId("a".to_owned());
    client.obey(Command::Rewind { watch });
    client.obey(Command::Arm {
        watch,
        triggers: vec![trigger(json!({"pattern": "NEEDLE"}))],
        since: None,
    });
    client.wait(3000);
    client.edit(&Main);
    client.compile(400, &failure("Item"));
    client.answer();
    assert_eq!(client.heard_by(&Main), ["failed Item"]);
}

#[test]
fn a_muted_shell_is_neither_told_of_nor_waited_for() {
    let mut client = followed();
    let watch = Some(&WatchId("a".to_owned()));
    client.obey(Command::Mute { watch, span: None });
    client.edit(&Main);
    client.compile(400, &failure("Item"));
    let edited_at = client.now;
    client.answer();
    assert_eq!(client.now, edited_at);
    client.idle(60_000);
    assert_eq!(client.heard_by(&Main), NOTHING);
}

#[test]
fn with_following_off_a_plain_shell_is_not_read() {
    let mut client = Client::beside_compiler(Setup::default(), json!([]));
    client.edit(&Main);
    client.compile(400, &failure("Item"));
    client.idle(60_000);
    assert_eq!(client.heard_by(&Main), NOTHING);
    assert!(
        client
            .session
            .watches()
            .iter()
            .all(|watch| watch.scanned().is_empty())
    );
}

#[test]
fn a_known_failure_under_a_new_banner_keeps_no_turn_going() {
    let mut client = Client::beside_compiler(setup(true), json!([]));
    for (count, turn) in [(1, Turn::Answering), (2, Turn::Idle)] {
        client.edit(&Main);
        client.print_later(50, "a", &format!(" RERUN  src/cart.ts x{count}\n"));
        client.print_later(400, "a", &failure("Item"));
        client.answer();
        assert_eq!(client.turn, turn);
    }
    assert_eq!(client.heard_by(&Main), ["failed Item"]);
}
