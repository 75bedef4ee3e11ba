//! However much is folded and paced, no change is hidden.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::client::{Client, Turn};
use super::novel_line;
use crate::event::Body;
use crate::turn::events::CallKind;

/// A service that prints a time and a request id on every line.
struct Service {
    client: Client,
    lines: u64,
}

impl Service {
    fn new() -> Self {
        Self {
            client: Client::watching(json!([{"pattern": "."}])),
            lines: 0,
        }
    }

    /// Prints the text so often, with this many seconds after each line.
    fn repeat(&mut self, text: &str, times: u64, seconds: u64) {
        for _ in 0..times {
            self.lines += 1;
            let (minute, second) = (self.lines / 60 % 60, self.lines % 60);
            let id = self.lines * 7919 % 65_521;
            self.client.print(
                "a",
                &format!("12:{minute:02}:{second:02} req={id:x}1 {text}"),
            );
            self.client.idle(seconds * 1000);
        }
    }

    #[track_caller]
    fn assert_told_at_once(&mut self, text: &str) {
        let wakes = self.client.seen.len();
        self.repeat(text, 1, 2);
        assert_eq!(self.client.seen.len(), wakes + 1, "{text}");
        let event = self.client.read().pop().unwrap();
        assert!(
            event["matchedLine"].as_str().unwrap().ends_with(text),
            "{event}"
        );
    }
}

fn last_line(event: &Value) -> &str {
    event
        .get("lastMatch")
        .unwrap_or(&event["matchedLine"])
        .as_str()
        .unwrap()
}

#[test]
fn a_changed_part_is_told_at_once_even_after_eight_hours_of_sameness() {
    for (usual, changed) in [
        ("Found 0 errors", "Found 3 errors"),
        ("HTTP 200", "HTTP 503"),
        ("service is UP", "service is DOWN"),
        ("ERROR upstream s3 timed out", "ERROR upstream db timed out"),
    ] {
        for (times, seconds) in [(22, 2), (960, 30)] {
            let mut service = Service::new();
            service.repeat(usual, times, seconds);
            // The agent hears of the first change however often it has been woken.
            service.client.idle(120_000);
            service.assert_told_at_once(changed);
            service.repeat(usual, 3, 2);
            service.client.type_message();
            service.client.idle(0);
            for _ in 0..2 {
                service.assert_told_at_once(changed);
                service.assert_told_at_once(usual);
                service.repeat(usual, 5, 2);
            }
            service.assert_told_at_once("ERROR database file is corrupt");
        }
    }
}

#[test]
fn a_value_that_never_settles_is_paced_and_ends_on_its_true_state() {
    for (up, down) in [
        ("service is UP", "service is DOWN"),
        ("UP", "DOWN: no route"),
        ("got 200", "got 503"),
    ] {
        let mut service = Service::new();
        for round in 0..400 {
            service.repeat(down, 1 + round % 2, 1);
            service.repeat(up, 1 + round % 3, 1);
        }
        let wakes = service.client.seen.len();
        assert!(wakes <= 30, "{wakes} wakes for {up}");
        service.repeat(down, 20, 1);
        service.client.idle(3_600_000);
        assert!(last_line(&service.client.read().pop().unwrap()).ends_with(down));
    }
}

#[test]
fn a_restless_value_holds_back_a_rare_error_for_at_most_two_minutes() {
    let mut service = Service::new();
    for _ in 0..100 {
        service.repeat("health 200", 2, 1);
        service.repeat("health 503", 2, 1);
    }
    service.repeat("ERROR database file is corrupt", 1, 120);
    assert!(
        json!(service.client.read())
            .to_string()
            .contains("is corrupt")
    );
}

#[test]
fn a_rare_error_is_shown_wherever_it_stands_among_80_others() {
    let alike = |number: u64| format!("ERROR request {number} to the cache timed out");
    let unlike = |number: u64| {
        format!(
            "ERROR {0} {0}x {0}y is missing from the build of the workspace",
            novel_line(number)
        )
    };
    for other in [&alike as &dyn Fn(u64) -> String, &unlike] {
        for (place, context) in [(0, 30), (25, 30), (45, 0), (70, 30), (70, 0)] {
            let mut client = Client::watching(json!([{"pattern": "ERROR", "context": context}]));
            let mut lines = Vec::from_iter((0..80).map(other));
            lines.insert(place, "ERROR database file is corrupt".to_owned());
            client.print("a", &lines.join("\n"));
            client.idle(2000);
            assert_eq!(client.counted(), 81);
            let told = json!(client.read()).to_string();
            assert!(
                told.contains("database file is corrupt"),
                "at {place}: {told}"
            );
        }
    }
}

#[derive(Clone, Debug)]
enum Step {
    Print(Vec<&'static str>),
    Wait(u64),
    Call(CallKind),
    Answer,
}

fn step() -> impl Strategy<Value = Step> {
    let lines = [
        "E disk 1 full",
        "E disk 2 full",
        "E net is down",
        "E net is slow",
        "E boom",
        "  detail",
        "fine",
    ];
    prop_oneof![
        6 => prop::collection::vec(prop::sample::select(lines.to_vec()), 1..12).prop_map(Step::Print),
        1 => prop::sample::select(lines.to_vec()).prop_map(|line| Step::Print(vec![line; 120])),
        5 => prop_oneof![0..100u64, 500..20_000u64].prop_map(Step::Wait),
        2 => prop::sample::select(vec![CallKind::Other, CallKind::Edit("cart.ts".into())]).prop_map(Step::Call),
        2 => Just(Step::Answer),
    ]
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn the_counts_add_up_and_the_last_line_shown_is_the_latest_match(
        context in prop::sample::select(vec![0, 2, 30]),
        clears in prop::option::of(Just("fine")),
        steps in prop::collection::vec(step(), 0..40),
    ) {
        let mut client = Client::watching(json!([{"pattern": "^E", "context": context, "clears": clears}]));
        let mut matches = Vec::new();
        let mut is_failing = false;
        for step in steps {
            match step {
                Step::Print(lines) => {
                    client.print("a", &lines.join("\n"));
                    for line in lines {
                        matches.extend(line.starts_with('E').then_some(line));
                        is_failing = line.starts_with('E') || (is_failing && Some(line) != clears);
                    }
                }
                Step::Wait(ms) => client.wait(ms),
                Step::Call(effect) => _ = client.call(effect),
                Step::Answer if client.turn == Turn::Answering => client.answer(),
                Step::Answer => {}
            }
        }
        client.idle(1000);
        client.end_shell("a", 0);
        client.idle(10_000);

        prop_assert_eq!(client.counted(), matches.len() as u64);
        let mut so_far = 0;
        for seen in &client.seen {
            so_far += seen.events.iter().map(|event| event.count as usize).sum::<usize>();
            let last = seen.events.last().unwrap();
            if matches!(last.body, Body::Match { .. }) {
                let last = last.to_value();
                prop_assert_eq!(last_line(&last), matches[so_far - 1]);
            }
        }
        let was_told_failing = client.events().last().is_some_and(|last| matches!(last.body, Body::Match { .. }));
        prop_assert_eq!(was_told_failing, is_failing);
    }
}
