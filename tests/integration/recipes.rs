//! The recipes of `docs/recipes.md`, read from that page and tried on recorded output.

use std::fs;

use serde_json::{Value, json};

use crate::controls::with_module;
use crate::world::{INTERRUPT, TRIPLINE, WATCH, World, data, events_in, matched, read_json, until};

const PAGE: &str = include_str!("../../docs/recipes.md");

/// The code block under a heading.
fn recipe(heading: &str) -> String {
    let lines = PAGE
        .lines()
        .skip_while(|line| line.strip_prefix("## ") != Some(heading))
        .skip_while(|line| !line.starts_with("```"))
        .skip(1)
        .take_while(|line| !line.starts_with("```"));
    let block = Vec::from_iter(lines).join("\n");
    assert_ne!(block, "", "the page has no recipe for {heading}");
    block
}

fn triggers(heading: &str) -> Value {
    serde_json::from_str(&recipe(heading)).unwrap()
}

/// The arguments of the `tripline` command that a recipe starts with. Only single quotes are understood.
fn arguments(recipe: &str) -> Vec<&str> {
    let command = recipe.strip_prefix("tripline ").unwrap();
    let command = command.split(['&', '\n']).next().unwrap();
    let mut words = Vec::new();
    for (index, part) in command.split('\'').enumerate() {
        let is_quoted = index % 2 == 1;
        if is_quoted {
            words.push(part);
        } else {
            words.extend(part.split_whitespace());
        }
    }
    words
}

fn recorded(name: &str) -> String {
    fs::read_to_string(data(name)).unwrap()
}

/// A world in which this command runs as the shell `b1`, under a recipe's standing rule.
fn under_rule(heading: &str, command: &str) -> World {
    let world = World::new();
    world.config(&recipe(heading));
    world.append("b1", "");
    let mut launch = world.launch("b1", json!([]));
    launch["tool_input"] = json!({"command": command, "run_in_background": true});
    let answer = world.start(WATCH, &[], launch.to_string()).finish();
    assert_eq!(answer.faults(), "");
    world
}

/// Wakes the agent until one of its events holds this text, and returns them all.
#[track_caller]
fn wakes_until(world: &World, text: &str) -> Vec<Value> {
    let mut events: Vec<Value> = Vec::new();
    while !events.iter().any(|event| event.to_string().contains(text)) {
        events.extend(world.deliver(&world.waiter().finish()));
    }
    events
}

#[test]
fn every_recipe_on_the_page_is_tried_here() {
    let headings = Vec::from_iter(PAGE.lines().filter_map(|line| line.strip_prefix("## ")));
    let tried = [
        "Piped checks",
        "Your terminal",
        "A dev server",
        "Watch-mode tests",
        "A migration",
        "A log file",
        "A training run",
        "CI",
    ];
    assert_eq!(headings, tried);
}

#[test]
fn a_dev_server_is_heard_to_start_and_then_to_fail() {
    for (log, ready, error) in [
        ("logs/vite.log", "ready in 348 ms", "Transform failed"),
        ("logs/uvicorn.log", "Uvicorn running on", "KeyError"),
    ] {
        let world = under_rule("A dev server", "cd web && npm run dev");
        world.append("b1", recorded(log));
        let events = wakes_until(&world, error);
        let mut starts = events
            .iter()
            .filter(|event| event["trigger"]["preset"] == "ready");
        let start = starts.next().unwrap();
        assert!(start.to_string().contains(ready), "{start}");
        assert_eq!(starts.next(), None);
    }
}

#[test]
fn watch_mode_tests_give_one_event_for_each_break_and_one_for_the_fix() {
    for tool in ["vitest", "jest", "tsc"] {
        let recording = read_json(&data(&format!("watchers/{tool}.json")));
        let world = under_rule("Watch-mode tests", recording["command"].as_str().unwrap());
        let mut subtypes = Vec::new();
        for (index, run) in recording["runs"].as_array().unwrap().iter().enumerate() {
            let writes = run["writes"].as_array().unwrap().iter();
            let output = String::from_iter(writes.map(|write| write[1].as_str().unwrap()));
            // Jest does not announce a run. With no agent's edit to go by, only a pause sets it apart.
            std::thread::sleep(std::time::Duration::from_secs(2));
            world.append("b1", output);
            if index > 0 {
                let expected = run["must_show"].as_str().unwrap_or("trigger_cleared");
                let events = wakes_until(&world, expected);
                subtypes.extend(events.iter().map(|event| event["subtype"].clone()));
            }
        }
        let expected = ["trigger_event", "trigger_event", "trigger_cleared"];
        assert_eq!(subtypes, expected, "{tool}");
    }
}

#[test]
fn a_migration_interrupts_at_its_error_and_not_before() {
    let world = World::new();
    world.arm("b1", triggers("A migration"));
    world.append("b1", recorded("recipes/migrate-pass.log"));
    assert_eq!(world.hook("PreToolUse", json!({})).reply(), Value::Null);
    world.append("b1", recorded("recipes/migrate-fail.log"));
    let events = wakes_until(&world, "no such table");
    assert_eq!(events[0]["action"], INTERRUPT);
}

#[test]
fn a_migration_is_heard_to_ask_a_question() {
    let world = World::new();
    world.arm("b1", triggers("A migration"));
    world.append("b1", recorded("recipes/migrate-question.log"));
    let events = wakes_until(&world, "[y/N]");
    assert_eq!(events[0]["trigger"]["preset"], "prompt");
}

#[test]
fn a_log_file_gives_its_new_errors_without_the_noise() {
    let world = World::new();
    world.write("project/logs/api.log", "ERROR from yesterday\n");
    let ran = world.tripline(&arguments(&recipe("A log file")));
    assert_eq!(ran.code, Some(0), "{ran:?}");
    let log = recorded("watchers/uvicorn-json.log");
    assert!(log.contains("otel exporter"));
    world.append("project/logs/api.log", log);
    let heard = Value::from(wakes_until(&world, "charge failed")).to_string();
    assert!(heard.contains("KeyError: 'email'"), "{heard}");
    assert!(!heard.contains("otel"), "{heard}");
    assert!(!heard.contains("yesterday"), "{heard}");
}

#[test]
fn a_training_run_notes_its_checkpoints_and_is_stopped_when_the_loss_diverges() {
    let world = with_module();
    world.arm("b1", triggers("A training run"));
    let log = recorded("recipes/training.log");
    let counts = || {
        world.hook("PostToolBatch", json!({}));
        let status = world.tripline(&["status", "--json"]).reply();
        let triggers = status["shells"][0]["triggers"].as_array().unwrap().iter();
        Vec::from_iter(triggers.map(|trigger| trigger["count"].as_u64().unwrap()))
    };
    let (healthy, diverged) = log.split_at(log.find("\repoch 3").unwrap());
    world.append("b1", healthy);
    until("only the checkpoints match", || counts() == [0, 2, 0, 0]);
    world.append("b1", diverged);
    until("the loss matches", || counts()[0] > 0);
    let status = world.tripline(&["status", "--json"]).reply();
    let triggers = &status["shells"][0]["triggers"];
    assert_eq!(triggers[0]["action"], "NOTIFY_AGENT_AND_STOP");
    assert_eq!(triggers[1]["action"], "NOTIFY_AGENT_QUIETLY");
}

#[test]
fn a_stalled_job_is_reported_with_its_last_output() {
    for heading in ["A migration", "A training run"] {
        let mut triggers = triggers(heading);
        let mut declared = triggers.as_array_mut().unwrap().iter_mut();
        *declared.find_map(|one| one.get_mut("silence")).unwrap() = json!(0.3);
        let world = with_module();
        world.write("b1", recorded("logs/tqdm-stalled.log"));
        world.arm("b1", triggers);
        let events = wakes_until(&world, "trigger_timeout");
        assert_eq!(events.len(), 1);
        assert!(events[0]["lastLines"].to_string().contains("6/10"));
    }
}

/// testcontainers/testcontainers-node#446
#[test]
fn ci_waits_for_this_run_of_the_server_and_not_an_earlier_one() {
    let world = World::new();
    let start = recorded("logs/node-http-ready.log");
    world.write("project/server.log", &start);
    let step = recipe("CI");
    let impatient = step.replace("--within 60", "--within 0.1");
    assert_eq!(world.tripline(&arguments(&impatient)).code, Some(1));

    let mut watcher = world.start(TRIPLINE, &arguments(&step), "");
    until("the server is heard", || {
        world.append("project/server.log", &start);
        !watcher.is_running()
    });
    let ran = watcher.finish();
    assert_eq!(ran.code, Some(0));
    assert_eq!(matched(&events_in(&ran.stdout)), [start.trim()]);
}

#[test]
fn piped_checks() {
    let world = World::new();
    world.user_config(&recipe("Piped checks"));
    world.hook("UserPromptSubmit", json!({}));
    world.hook(
        "PostToolUse",
        json!({"tool_input": {"command": "npm test"}, "tool_response": {"stdout": ""}}),
    );
    world.hook(
        "PreToolUse",
        json!({"tool_name": "Write", "tool_input": {"file_path": world.path("project/cart.js")}}),
    );
    world.write("project/cart.js", "edited");
    let reminder = world.hook("Stop", json!({})).field("additionalContext");
    assert!(
        reminder.contains("1 file edited since npm test"),
        "{reminder}"
    );
}

#[test]
#[cfg(unix)]
fn your_terminal() {
    let world = World::new().with("PATH", "/usr/bin:/bin");
    let package = triggers("Your terminal");
    let script = package["scripts"]["dev"]
        .as_str()
        .unwrap()
        .replace("vite", "ls ../state/runs");
    let ran = world.tripline(&arguments(&script));
    assert!(
        ran.code == Some(0) && ran.stdout.starts_with('r'),
        "{ran:?}"
    );
}
