//! What a noisy shell costs the agent.

use serde_json::json;
use tripline_protocol::client::SLOW_WAKE;

use super::client::Client;
use super::novel_line;
use crate::event::render;
use crate::turn::events::CallKind;

fn watching_every_line() -> Client {
    Client::watching(json!([{"pattern": ".", "context": 0}]))
}

#[test]
fn a_match_a_minute_for_eight_hours_wakes_at_most_20_times() {
    let mut client = watching_every_line();
    for minute in 0..480 {
        client.print("a", &format!("WARN retry {minute}"));
        client.idle(60_000);
    }
    client.idle(3_600_000);
    assert!(client.seen.len() <= 20, "{} wakes", client.seen.len());
    assert_eq!(client.counted(), 480);
    let events = client.events();
    assert_eq!(
        events.iter().filter(|event| event.notice.is_some()).count(),
        1
    );
}

#[test]
fn bursts_are_spaced_out() {
    let mut client = watching_every_line();
    for _ in 0..60 {
        for number in 0..10 {
            client.print("a", &format!("WARN {number}"));
        }
        client.idle(60_000);
    }
    assert!(client.seen.len() <= 12, "{} wakes", client.seen.len());
}

#[test]
fn ever_new_lines_are_spaced_out() {
    let mut client = watching_every_line();
    for second in 0..3600 {
        client.print("a", &novel_line(second));
        client.idle(1000);
    }
    assert!(client.seen.len() <= 45, "{} wakes", client.seen.len());
}

#[test]
fn a_heavy_flood_of_one_line_does_not_hold_back_new_ones() {
    let mut client = watching_every_line();
    for round in 0..5 {
        for number in 0..500 {
            client.print("a", &format!("ERROR timeout {number}"));
        }
        // The client takes only so many quick wakes in a row.
        client.idle(SLOW_WAKE.as_millis() as u64 + 100);
        client.print("a", &novel_line(round));
        client.idle(100);
        assert_eq!(client.counted(), client.printed["a"]);
    }
}

#[test]
fn five_phases_a_second_apart_each_wake_at_once() {
    let mut client = watching_every_line();
    for phase in 1..=5 {
        client.print("a", &format!("Phase {phase}"));
        client.idle(100);
        assert_eq!(client.seen.len(), phase);
        client.idle(900);
    }
}

#[test]
fn output_that_follows_an_edit_wakes_at_once_even_after_a_flood() {
    let mut client = watching_every_line();
    for _ in 0..200 {
        client.print("a", "FAILED test 1");
        client.idle(100);
    }
    for round in 0..30 {
        client.idle(1000);
        client.call(CallKind::Edit("cart.ts".into()));
        client.idle(if round > 15 { 60_000 } else { 0 });
        for number in 0..8 {
            client.print("a", &format!("FAILED test {number}"));
        }
        let wakes = client.seen.len();
        client.idle(100);
        assert_eq!(client.seen.len(), wakes + 1, "round {round}");
        assert_eq!(client.counted(), client.printed["a"]);
    }
}

/// Requests in the combined log format, from a fixed seed.
fn access_log(lines: u64) -> Vec<String> {
    let mut state = 7_u64;
    let mut below = |limit: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % limit
    };
    let folders = [
        "",
        "/blog",
        "/images",
        "/api/users",
        "/api/orders",
        "/static/css",
        "/docs",
    ];
    let pages = [
        "",
        "index.html",
        "about",
        "logo.png",
        "42",
        "main.css",
        "search?q=logs",
        "feed",
    ];
    let statuses = [200, 200, 200, 200, 200, 200, 200, 304, 301, 404];
    let agents = [
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0 Safari/537.36",
        "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:133.0) Gecko/20100101 Firefox/133.0",
        "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
        "Mozilla/5.0 (compatible; ExampleBot/2.1)",
        "curl/8.5.0",
    ];
    let mut log = Vec::new();
    for second in 0..lines {
        let address = format!("192.0.2.{}", below(200));
        let time = format!(
            "{:02}:{:02}:{:02}",
            second / 3600,
            second / 60 % 60,
            second % 60
        );
        let method = if below(12) == 0 { "POST" } else { "GET" };
        let path = format!("{}/{}", folders[below(7)], pages[below(8)]);
        let (status, size, agent) = (statuses[below(10)], below(40_000), agents[below(5)]);
        log.push(format!(
            r#"{address} - - [25/Dec/2026:{time} +0000] "{method} {path} HTTP/1.1" {status} {size} "-" "{agent}""#
        ));
    }
    log
}

#[test]
fn an_access_log_wakes_no_more_often_than_the_rule_allows() {
    // Ten wakes, three as the waits grow, and then one in two minutes.
    for (pattern, lines_a_second, most_wakes) in [("HTTP", 100, 13), (" 404 ", 10, 21)] {
        let mut client = Client::watching(json!([{"pattern": pattern, "context": 0}]));
        for lines in access_log(10_000).chunks(lines_a_second) {
            client.print("a", &lines.join("\n"));
            client.idle(1000);
        }
        let wakes = client.seen.len();
        assert!(
            wakes <= most_wakes,
            "{wakes} wakes for {pattern} at {lines_a_second} lines a second"
        );
        println!("{pattern} at {lines_a_second} lines a second: {wakes} wakes");
    }
}

/// The seconds since the first delivery at which each came.
fn seconds(client: &Client) -> Vec<u64> {
    let first = client.seen[0].at;
    Vec::from_iter(
        client
            .seen
            .iter()
            .map(|seen| seen.at.since(first).as_secs()),
    )
}

#[test]
fn repeats_back_off_as_the_manual_says() {
    let mut client = watching_every_line();
    for _ in 0..200 {
        client.print("a", "ERROR timed out");
        client.idle(1000);
    }
    assert_eq!(seconds(&client), [0, 2, 10, 42, 170]);
}

#[test]
fn a_33_second_flood_costs_few_wakes_and_another_error_in_it_comes_at_once() {
    for place in [5, 50, 200, 320] {
        let mut client = Client::watching(json!([{"pattern": "ERROR"}]));
        for number in 0..330 {
            client.print("a", &format!("ERROR request {number} timed out"));
            if number == place {
                client.print("a", "ERROR disk is full");
            }
            client.idle(100);
            if number == place {
                assert!(json!(client.read()).to_string().contains("disk is full"));
            }
        }
        client.idle(200_000);
        let characters: usize = client
            .seen
            .iter()
            .map(|seen| render(&seen.events).len())
            .sum();
        assert_eq!(client.counted(), 331);
        assert!(
            client.seen.len() <= 5 && characters <= 2500,
            "{:?}, {characters}",
            seconds(&client)
        );
    }
}

#[test]
fn after_ten_wakes_new_things_back_off_until_a_prompt_or_an_edit() {
    for edits in [false, true] {
        let mut client = watching_every_line();
        client.type_message();
        // The agent makes a call on each wake, which is no edit.
        let wake_for = |client: &mut Client, number| {
            let (printed_at, wakes) = (client.now, client.seen.len());
            client.print("a", &novel_line(number));
            client.answer();
            while client.seen.len() == wakes {
                client.wait(100);
            }
            client.call(CallKind::Other);
            client.seen[wakes]
                .at
                .since(printed_at)
                .as_secs_f64()
                .round() as u64
        };
        let waits = Vec::from_iter((0..15).map(|number| wake_for(&mut client, number)));
        assert_eq!(waits[..10], [0; 10]);
        assert_eq!(waits[10..], [2, 8, 32, 120, 120]);
        if edits {
            client.call(CallKind::Edit("cart.ts".into()));
        } else {
            client.answer();
            client.type_message();
        }
        assert_eq!(wake_for(&mut client, 15), 0);
    }
}

#[test]
fn an_agent_at_work_gets_repeats_with_its_tool_results() {
    let mut client = watching_every_line();
    for _ in 0..200 {
        client.print("a", "ERROR timed out");
        client.idle(1000);
    }
    client.type_message();
    for _ in 0..20 {
        client.print("a", "ERROR timed out");
        client.wait(2000);
        client.call(CallKind::Other);
        assert_eq!(client.counted(), client.printed["a"]);
    }
}

#[test]
fn a_quiet_trigger_starts_no_turn_and_goes_with_the_next_tool_result() {
    let mut client =
        Client::watching(json!([{"pattern": "slow", "action": "NOTIFY_AGENT_QUIETLY"}]));
    client.print("a", "slow query");
    client.idle(60_000);
    assert!(client.seen.is_empty());
    client.call(CallKind::Other);
    assert_eq!(client.read()[0]["age"], 60);

    client.print("a", "slow again");
    client.wait(100);
    client.call(CallKind::Other);
    assert_eq!(client.counted(), 2);
}
