//! Which lines an event shows.

use serde_json::json;

use super::client::Client;
use crate::turn::events::Agent;

const UVICORN: &str = include_str!("../../../../tests/data/watchers/uvicorn-json.log");

#[test]
fn each_failure_of_an_api_server_is_one_short_event_with_no_secret() {
    for is_timed in [false, true] {
        let mut client =
            Client::watching(json!([{"preset": "error", "ignore": "otel exporter", "before": 2}]));
        for line in UVICORN.lines() {
            client.print("a", line);
            if is_timed && line.contains("heartbeat") {
                client.idle(1000);
            }
        }
        client.idle(1000);
        let events: Vec<_> = client
            .events()
            .iter()
            .map(|event| event.to_json())
            .collect();
        let [first, second] = &events[..] else {
            panic!("{events:#?}");
        };
        assert!(first.chars().count() <= 1500, "{first}");
        for wanted in [
            "loading user",
            "app/app.py",
            "KeyError: 'email'",
            "library frames left out",
        ] {
            assert!(first.contains(wanted), "{wanted} in {first}");
        }
        for wanted in [
            "charge failed",
            r#","json.decoder.JSONDecodeError"#,
            "postgres://app:[redacted]@db",
        ] {
            assert!(second.contains(wanted), "{wanted} in {second}");
        }
        for unwanted in ["otel", "hunter2", "sk_test", r"\\n"] {
            assert!(!events.concat().contains(unwanted), "{unwanted}");
        }
    }
}

#[test]
fn a_match_within_an_event_s_context_is_counted_in_it_and_extends_it() {
    let mut client = Client::watching(json!([{"pattern": "E", "context": 2}]));
    client.print("a", "E one\na\nE two\nb\nc\nd\nE three");
    client.idle(1000);
    let events = client.read();
    assert_eq!(events.len(), 2);
    assert_eq!(events[0]["context"], json!(["a", "E two", "b", "c"]));
    assert_eq!(events[0]["count"], 2);
    assert_eq!(events[1]["matchedLine"], "E three");
}

#[test]
fn context_ends_at_a_cleared_screen_and_before_a_later_burst() {
    let mut client = Client::watching(json!([{"pattern": "E", "before": 3}]));
    client.print(
        "a",
        "old run\n\x1b[2Jnew run\nE one\nits detail\n\x1bcnext run",
    );
    client.idle(1000);
    client.print("a", "much later");
    client.idle(1000);
    assert_eq!(client.read()[0]["before"], json!(["new run"]));
    assert_eq!(client.read()[0]["context"], json!(["its detail"]));
}

#[test]
fn ignored_lines_are_no_match_and_leave_a_marker() {
    let mut client =
        Client::watching(json!([{"pattern": "E", "ignore": ["noise", "^E0"], "before": 2}]));
    client.print("a", "first\nE0\nsecond\nE noise");
    client.idle(1000);
    client.print("a", "E real\nnoise\nE noise\ndetail\nnoise");
    client.idle(1000);
    let marker = "… ignored lines left out …";
    assert_eq!(client.counted(), 1);
    assert_eq!(
        client.read()[0]["before"],
        json!(["first", marker, "second", marker])
    );
    assert_eq!(client.read()[0]["context"], json!([marker, "detail"]));
}

#[test]
fn a_line_that_another_event_shows_leaves_a_marker() {
    let mut client =
        Client::watching(json!([{"pattern": "A", "context": 2}, {"pattern": "B", "context": 3}]));
    client.print("a", "A\nB\none\ntwo");
    client.idle(1000);
    assert_eq!(
        client.read()[1]["context"],
        json!(["… lines shown above left out …", "two"])
    );
}

#[test]
fn skip_lets_the_first_matches_pass() {
    // fabric8io/docker-maven-plugin#628
    let mut client = Client::watching(json!([{"pattern": "ready", "skip": 1, "once": true}]));
    for line in ["ready for setup", "ready for connections", "ready again"] {
        client.print("a", line);
        client.idle(1000);
    }
    assert_eq!(client.counted(), 1);
    assert_eq!(client.read()[0]["matchedLine"], "ready for connections");
}

#[test]
fn only_what_the_trigger_s_own_pattern_matched_escapes_redaction() {
    let mut client = Client::watching(json!([{"pattern": r"token=\S+"}]));
    client.print(
        "a",
        "open /lab?token=8f3aB77c01d2E9aa41 with password=hunter22",
    );
    client.idle(1000);
    assert_eq!(
        client.read()[0]["matchedLine"],
        "open /lab?token=8f3aB77c01d2E9aa41 with password=[redacted]"
    );
}

#[test]
fn a_bad_exit_brings_the_last_lines_with_the_client_s_own_notice() {
    for (code, expected) in [(0, 0), (3, 1)] {
        let mut client = Client::watching(json!([{"pattern": "never"}]));
        client.print("a", "quota reached");
        client.end_shell("a", code);
        let events = client.read();
        assert_eq!(events.len(), expected);
        for event in events {
            assert_eq!(event["subtype"], "trigger_exit");
            assert_eq!(
                (&event["exitCode"], &event["lastLines"]),
                (&json!(3), &json!(["quota reached"]))
            );
        }
    }
}

#[test]
fn shells_are_named_only_while_several_are_watched() {
    let mut client = Client::watching(json!([{"pattern": "E"}]));
    client.print("a", "E one");
    client.idle(1000);
    client.arm("b", &Agent::Main, json!([{"pattern": "E"}]));
    client.print("a", "E two");
    client.idle(1000);
    let names: Vec<_> = client
        .read()
        .iter()
        .map(|event| event["name"].clone())
        .collect();
    assert_eq!(names, [json!(null), json!("run a")]);
}

#[test]
fn a_long_trace_behind_a_process_manager_s_prefix_keeps_its_exception() {
    let mut client = Client::watching(json!([{"pattern": "Traceback", "once": true}]));
    for line in UVICORN.lines() {
        client.print("a", &format!("api-1  | {line}"));
    }
    client.idle(1000);
    let context = client.read()[0]["context"].clone();
    assert_eq!(
        context.as_array().unwrap().last().unwrap(),
        "api-1  | KeyError: 'email'"
    );
}
