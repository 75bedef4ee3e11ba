//! Ways in which real tools have led to a false pass, a lost break or wrong blame.

use std::time::Duration;

use serde_json::json;

use super::client::{Client, Setup, Turn};
use super::compiler::{PASS, failure};
use crate::agent::Agent::Main;
use crate::event::render;
use crate::turn::events::CallKind;
use crate::watch::Watch;

const LISTENING: &str = "Listening on http://localhost:3000\n";
const RESTART: &str = "[nodemon] restarting due to changes...\n";
const CRASH: &str = "ReferenceError: ledger is not defined\n    at total (/app/cart.ts:3:9)\n";

fn turn(is_guarded: bool) -> Client {
    let mut client = Client::new(Setup {
        is_guarded,
        follows_all: true,
        ..Setup::default()
    });
    client.type_message();
    client
}

/// An agent in a turn, beside a followed shell that took this long to print its first lines.
fn beside(is_guarded: bool, ms: u64, launch: &str) -> Client {
    let mut client = turn(is_guarded);
    client.arm("a", &Main, json!([]));
    client.print_later(ms, "a", launch);
    client.wait(ms + 10_000);
    client
}

fn state(client: &Client) -> &'static str {
    let watch = client.session.watches().iter().next().unwrap();
    watch.state(client.now).map_or("none", |state| state.word())
}

fn told(client: &Client) -> String {
    render(&Vec::from_iter(client.events().into_iter().cloned()))
}

/// The agent edits this file, the shell answers, and all comes to rest.
fn edit(client: &mut Client, file: &str, answer: &str) {
    client.edit_file(&Main, file);
    client.print_later(200, "a", answer);
    client.idle(20_000);
}

fn curl(client: &mut Client, logged: &str) {
    let folder = client.path("");
    client.plan_call(
        &Main,
        CallKind::Command {
            folder,
            writes: false,
            ports: vec![3000],
        },
        false,
    );
    client.append("a", logged);
    client.finish_calls(&Main);
}

#[test]
fn a_page_reload_is_no_pass() {
    let mut client = beside(
        false,
        300,
        "VITE ready in 200 ms\n  Local: http://localhost:5173/\n",
    );
    edit(&mut client, "main.ts", "[vite] page reload main.ts\n");
    assert_eq!(state(&client), "up");
}

#[test]
fn a_server_that_dies_three_seconds_after_it_listens_keeps_a_last_turn_going() {
    let mut client = beside(true, 300, LISTENING);
    client.edit(&Main);
    client.print_later(100, "a", RESTART);
    client.print_later(500, "a", LISTENING);
    client.print_later(3510, "a", &format!("{CRASH}[nodemon] app crashed\n"));
    client.answer();
    assert!(told(&client).contains(r#""matchedLine":"ReferenceError"#));
}

#[test]
fn a_stated_crash_is_not_waited_out_though_the_server_never_said_that_it_was_ready() {
    let mut client = turn(false);
    client.arm("a", &Main, json!([]));
    client.print_later(300, "a", "[nodemon] starting `node app.js`\n");
    client.wait(2000);
    client.edit(&Main);
    client.print_later(100, "a", RESTART);
    client.print_later(500, "a", &format!("{CRASH}[nodemon] app crashed\n"));
    client.wait(2000);
    curl(&mut client, "");
    assert!(told(&client).contains("ReferenceError"));
}

#[test]
fn a_crash_that_comes_again_is_the_same_though_only_some_lines_have_a_prefix() {
    let crash =
        "[nodemon] starting `node app.js`\nPort 3000 is already in use\n[nodemon] app crashed\n";
    let mut client = beside(false, 300, crash);
    client.idle(20_000);
    client.type_message();
    assert_eq!(client.events().len(), 1);
    edit(&mut client, "other.ts", &format!("{RESTART}{crash}"));
    assert_eq!(client.events().len(), 1, "{}", told(&client));
}

#[test]
fn a_delayed_restart_is_waited_for() {
    let mut client = beside(true, 300, LISTENING);
    client.edit(&Main);
    client.print_later(2500, "a", RESTART);
    client.print_later(3400, "a", CRASH);
    client.answer();
    assert!(told(&client).contains("ReferenceError"));
}

#[test]
fn a_silent_checker_s_pass_of_the_first_of_two_edits_does_not_end_the_turn() {
    let mut client = beside(true, 3000, PASS);
    client.edit(&Main);
    client.print_later(3000, "a", PASS);
    client.print_later(6000, "a", &failure("Item"));
    client.wait(1500);
    client.edit(&Main);
    client.answer();
    assert_eq!(client.heard_by(&Main), ["failed Item"]);
}

#[test]
fn a_rerun_of_other_tests_clears_nothing() {
    let mut client = beside(false, 300, "ℹ pass 2\nℹ fail 0\n");
    edit(
        &mut client,
        "tax.mjs",
        "✖ adds tax\n    at file:///app/tax.test.mjs:3:9\nℹ fail 1\n",
    );
    edit(&mut client, "ship.mjs", "✔ ships\nℹ pass 1\nℹ fail 0\n");
    client.type_message();
    assert_eq!((state(&client), client.events().len()), ("unclear", 1));
    edit(&mut client, "tax.mjs", "✔ adds tax\nℹ pass 1\nℹ fail 0\n");
    client.type_message();
    assert_eq!(client.heard_by(&Main)[1], "cleared");
}

#[test]
fn a_watcher_that_is_deaf_to_a_file_like_one_that_it_answered_is_unclear() {
    let mut client = beside(false, 300, PASS);
    edit(&mut client, "index.js", PASS);
    edit(&mut client, "site.css", "");
    assert_eq!(state(&client), "passing");
    edit(&mut client, "cart.js", "");
    assert_eq!(state(&client), "unclear");
}

#[test]
fn a_flood_from_another_tool_hides_no_error() {
    let mut client = beside(true, 300, &format!("[types] {PASS}[web] {LISTENING}"));
    let error =
        "[types] cart.ts(3,30): error TS2304: Cannot find name 'Item'.\n[types] Found 1 error.\n";
    edit(
        &mut client,
        "cart.ts",
        &(error.to_owned() + &"[web] GET /cart 200 3ms\n".repeat(8000)),
    );
    assert_eq!(client.heard_by(&Main), ["failed Item"]);
}

#[test]
fn a_crash_at_a_launch_that_follows_an_edit_wakes() {
    let mut client = turn(false);
    client.arm("other", &Main, json!([]));
    client.edit_file(&Main, "lib.ts");
    client.arm("a", &Main, json!([]));
    client.print_later(400, "a", CRASH);
    client.idle(20_000);
    assert!(told(&client).contains("ReferenceError"));
}

#[test]
fn a_job_that_fails_and_ends_costs_no_wake_of_its_own() {
    let mut client = beside(false, 300, "");
    client.edit(&Main);
    client.arm("job", &Main, json!([]));
    client.print_later(400, "job", &format!("{CRASH}1 failed\n"));
    client.print_later(500, "job", "\n[exited with code 1]\n");
    client.idle(20_000);
    assert_eq!(told(&client), "");
}

#[test]
fn a_request_gets_its_trace_though_the_port_was_announced_during_the_call() {
    let mut client = turn(false);
    client.arm("a", &Main, json!([]));
    curl(&mut client, &format!("{LISTENING}{CRASH}"));
    assert!(told(&client).contains("cart.ts:3:9"));
    curl(&mut client, CRASH);
    client.idle(20_000);
    client.type_message();
    assert_eq!(client.events().len(), 1);
}

#[test]
fn a_request_gets_its_trace_though_a_browser_met_the_error_first() {
    let mut client = beside(false, 300, LISTENING);
    client.append("a", CRASH);
    client.idle(20_000);
    client.type_message();
    assert!(!told(&client).contains("cart.ts:3:9"));
    curl(&mut client, CRASH);
    assert!(told(&client).contains("cart.ts:3:9"));
}

#[test]
fn an_error_that_quotes_a_request_is_an_error() {
    let mut client = beside(false, 300, PASS);
    edit(
        &mut client,
        "cart.ts",
        "cart.ts(1,9): error TS2345: Argument of type '\"GET /users\"' is wrong\n",
    );
    assert!(told(&client).contains("TS2345"));
}

#[test]
fn a_comment_after_the_person_s_break_costs_nothing() {
    let crash = |process, line| {
        format!(
            "WARNING: StatReload detected changes in 'app.py'. Reloading...\nProcess SpawnProcess-{process}:\n\
             Traceback (most recent call last):\n  File \"/app/app.py\", line {line}, in <module>\n    total(\nNameError: name 'total' is not defined\n"
        )
    };
    let mut client = beside(false, 300, LISTENING);
    client.append("a", &crash(2, 3));
    client.idle(20_000);
    client.type_message();
    assert_eq!(client.events().len(), 1);
    edit(&mut client, "app.py", &crash(3, 4));
    client.type_message();
    assert_eq!((client.events().len(), state(&client)), (1, "failing"));
}

#[test]
fn a_restart_does_not_clear_a_route_s_error() {
    for restart in [LISTENING, "Compiled successfully\n"] {
        let mut client = beside(false, 300, LISTENING);
        curl(&mut client, CRASH);
        edit(&mut client, "cart.ts", &format!("{RESTART}{restart}"));
        client.type_message();
        assert_eq!(client.events().len(), 1);
    }
}

#[test]
fn an_error_that_every_healthy_run_logs_is_usual() {
    for healthy in [
        format!("{CRASH}Tests  3 passed (3)\n"),
        format!("{CRASH}{LISTENING}"),
    ] {
        let mut client = beside(true, 300, &healthy);
        for _ in 0..3 {
            edit(&mut client, "cart.ts", &healthy);
        }
        client.type_message();
        assert_eq!(told(&client), "");
    }
}

#[test]
fn a_new_warning_with_its_place_is_no_problem() {
    let mut client = beside(true, 300, PASS);
    edit(
        &mut client,
        "cart.rs",
        &format!(
            "warning: unused import\n --> cart.rs:3:5\n  |\n3 | use std::error::Error;\n{PASS}"
        ),
    );
    assert_eq!((told(&client), state(&client)), (String::new(), "passing"));
}

#[test]
fn a_last_turn_does_not_wait_after_an_edit_of_prose() {
    let mut client = beside(true, 300, PASS);
    client.edit_file(&Main, "README.md");
    let edited_at = client.now;
    client.answer();
    assert_eq!(
        (client.turn, client.now.since(edited_at)),
        (Turn::Idle, Duration::ZERO)
    );
}

#[test]
fn a_late_error_that_names_the_edited_file_wakes_unless_the_person_has_changed_that() {
    for is_changed in [false, true] {
        let mut client = beside(false, 300, LISTENING);
        edit(&mut client, "cart.ts", LISTENING);
        client.append(if is_changed { "cart.ts" } else { "other.ts" }, "y");
        client.append("a", CRASH);
        client.idle(20_000);
        assert_eq!(told(&client).contains("It names cart.ts"), !is_changed);
    }
}

#[test]
fn own_problems_wake_twice_for_one_prompt() {
    let mut client = beside(false, 300, LISTENING);
    edit(&mut client, "cart.ts", LISTENING);
    for name in ["ledger", "basket", "coupon"] {
        client.append("a", &CRASH.replace("ledger", name));
        client.idle(20_000);
    }
    assert_eq!(client.events().len(), 2);
    client.type_message();
    assert_eq!(client.events().len(), 3);
}

#[test]
fn a_watcher_behind_tail_gets_one_notice() {
    let mut client = turn(false);
    client.arm("a | tail -20", &Main, json!([]));
    for _ in 0..2 {
        client.edit(&Main);
    }
    assert!(client.session.watches().iter().all(Watch::is_followed));
    assert_eq!(
        told(&client).matches("`| tail` holds output back").count(),
        1
    );
}

#[test]
fn a_runtime_s_frames_are_folded() {
    let mut client = beside(false, 300, LISTENING);
    let frames = (1..=10)
        .map(|line| format!("    at Module._load (node:internal/modules/cjs/loader:{line}:12)\n"));
    edit(
        &mut client,
        "cart.ts",
        &(CRASH.to_owned() + &String::from_iter(frames)),
    );
    assert!(
        told(&client).contains("cart.ts:3:9") && !told(&client).contains("node:internal"),
        "{}",
        told(&client)
    );
}

#[test]
fn the_person_s_break_is_not_laid_to_an_edit_that_was_answered_long_before() {
    let mut client = beside(false, 300, PASS);
    edit(&mut client, "lib.ts", PASS);
    client.compile(400, &failure("Item"));
    client.idle(20_000);
    assert_eq!(told(&client), "");
    client.type_message();
    assert!(told(&client).contains("TS2304") && !told(&client).contains("your edit"));
}
