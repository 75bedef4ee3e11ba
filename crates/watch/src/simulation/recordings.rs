//! Real watchers, replayed through the whole product: each edit is followed by the end of a guarded turn.
//!
//! With `--nocapture`, the tests print the runs that went wrong and the totals.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tripline_protocol::text::inert;

use super::client::{Client, Setup};
use crate::agent::Agent::Main;
use crate::event::render;
use crate::problem::State;

/// How the edits come.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    /// Each after a rest.
    Rested,
    /// The first, which is a break, comes as soon as the launch has printed its last line.
    NoRestAfterStart,
    /// Each comes twice, 200 ms apart, and the tool answers both with one run.
    CloseTogether,
    /// The person edits in their own editor, while the agent is idle. No hook sees that.
    ByPerson,
}

#[derive(Debug, Default)]
struct Score {
    runs: u32,
    breaks: u32,
    /// The break's text was never told.
    missed: u32,
    /// It was told, but only after the turn had ended.
    late: u32,
    /// A healthy run was called a failure.
    false_alarms: u32,
    /// A break was cleared, or was `passing` when the turn ended or afterwards.
    false_passes: u32,
    told_twice: u32,
    /// Healthy runs that ended as `unclear`.
    unclear: u32,
}

fn recordings(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            paths.extend(recordings(&path));
        } else if path.extension().is_some_and(|end| end == "json") {
            paths.push(path);
        }
    }
    paths.sort();
    paths
}

fn state(client: &Client) -> Option<State> {
    client.session.watches().iter().next()?.state(client.now)
}

fn replay(path: &Path, triggers: &Value, way: Way, score: &mut Score) {
    let recording: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let edited = recording["edited"].as_str().unwrap_or("cart.ts");
    let edited = Path::new(edited).file_name().unwrap().to_str().unwrap();
    let mut client = Client::new(Setup {
        is_guarded: way != Way::ByPerson,
        follows_all: true,
        ..Setup::default()
    });
    client.type_message();
    client.arm("a", &Main, triggers.clone());
    let runs = recording["runs"].as_array().unwrap();
    for (index, run) in runs.iter().enumerate() {
        let is_hurried = way == Way::NoRestAfterStart;
        if is_hurried && index == 1 && run["outcome"] == "pass" {
            continue;
        }
        let told_before = client.events().len();
        if index > 0 && way == Way::CloseTogether {
            client.edit_file(&Main, edited);
            client.wait(200);
        }
        if index > 0 && way != Way::ByPerson {
            client.edit_file(&Main, edited);
        }
        let mut last_ms = 0;
        for write in run["writes"].as_array().unwrap() {
            last_ms = (write[0].as_f64().unwrap() * 1000.0) as u64;
            client.print_later(last_ms, "a", write[1].as_str().unwrap());
        }
        if is_hurried && index == 0 {
            client.wait(last_ms + 1);
            continue;
        }
        client.idle(0);
        let was_passing = way != Way::ByPerson && state(&client) == Some(State::Passing);
        let told_in_turn = client.events().len();
        client.idle(last_ms + 30_000);
        client.type_message();
        let events = Vec::from_iter(client.events()[told_before..].iter().copied().cloned());
        let has = |subtype| events.iter().any(|event| event.subtype() == subtype);
        let count = |counter: &mut u32, what: &str, is_so: bool| {
            *counter += u32::from(is_so);
            if is_so && what != "unclear" {
                let name = path.file_stem().unwrap().display();
                println!(
                    "{way:?} {triggers} {what}: {name}/{index} {:?} {}",
                    state(&client),
                    render(&events)
                );
            }
        };
        score.runs += 1;
        let Some(cause) = run["must_show"].as_str() else {
            count(&mut score.false_alarms, "false alarm", has("trigger_event"));
            count(
                &mut score.unclear,
                "unclear",
                matches!(state(&client), Some(State::Unclear(_))),
            );
            continue;
        };
        let shows =
            |events| render(events).contains(inert(&json!(cause).to_string()).trim_matches('"'));
        let is_told = shows(&events);
        count(
            &mut score.late,
            "late",
            is_told && way != Way::ByPerson && !shows(&events[..told_in_turn - told_before]),
        );
        let is_passing = was_passing || state(&client) == Some(State::Passing);
        count(&mut score.missed, "missed", !is_told);
        count(
            &mut score.false_passes,
            "false pass",
            has("trigger_cleared") || is_passing,
        );
        count(&mut score.told_twice, "twice", events.len() > 1);
        score.breaks += 1;
    }
}

/// The bounds are loose, since a few mistakes are the price of having no rule for one tool.
fn check(triggers: Value, way: Way) {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data");
    let mut score = Score::default();
    for path in ["edits", "watchers"]
        .iter()
        .flat_map(|folder| recordings(&data.join(folder)))
    {
        replay(&path, &triggers, way, &mut score);
    }
    println!("{way:?} {triggers} {score:?}");
    assert!(score.breaks > 300);
    assert!(score.missed * 10 < score.breaks, "{score:?}");
    assert!(score.false_alarms * 40 < score.runs, "{score:?}");
    assert!(score.false_passes * 40 < score.breaks, "{score:?}");
}

#[test]
fn with_no_trigger() {
    check(json!([]), Way::Rested);
}

#[test]
fn with_the_build_preset() {
    check(json!([{"preset": "build"}]), Way::Rested);
}

#[test]
fn with_no_rest_after_the_start() {
    check(json!([]), Way::NoRestAfterStart);
}

#[test]
fn with_edits_close_together() {
    check(json!([]), Way::CloseTogether);
}

#[test]
fn with_the_person_s_edits() {
    check(json!([{"preset": "build"}]), Way::ByPerson);
}
