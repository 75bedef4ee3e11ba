//! What comes with the client's notice that a background shell has ended.

use serde_json::{Value, json};

use crate::world::{Ran, WATCH, World, data, read_json};

fn start(world: &World, command: &str, triggers: Value) {
    world.append("b1", "");
    let mut launch = world.launch("b1", triggers);
    launch["tool_input"]["command"] = command.into();
    let mut planned = launch.clone();
    planned["hook_event_name"] = "PreToolUse".into();
    for input in [planned, launch] {
        world.start(WATCH, &[], input.to_string()).finish().reply();
    }
}

fn notice(world: &World, status: &str, summary: &str) -> Ran {
    let prompt = format!(
        "<task-notification>\n<task-id>b1</task-id>\n<status>{status}</status>\n\
         <summary>Background command \"Run\" {summary}</summary>\n</task-notification>"
    );
    world.hook("UserPromptSubmit", json!({"prompt": prompt}))
}

fn end(world: &World, code: i64) -> Ran {
    world.append("b1", format!("\n[exited with code {code}]\n"));
    match code {
        0 => notice(world, "completed", "completed (exit code 0)"),
        _ => notice(world, "failed", &format!("failed with exit code {code}")),
    }
}

#[test]
fn each_recorded_job_with_a_bad_code_is_explained() {
    for file in data("jobs").read_dir().unwrap() {
        let path = file.unwrap().path();
        let job = read_json(&path);
        if job["exit"] == 0 {
            continue;
        }
        let (world, code) = (World::new(), job["exit"].as_i64().unwrap());
        start(&world, job["command"].as_str().unwrap(), json!([]));
        world.append("b1", job["output"].as_str().unwrap());
        let answer = end(&world, code);
        let [event] = &answer.events()[..] else {
            panic!("{path:?}: {answer:?}");
        };
        assert_eq!(event["subtype"], "trigger_exit", "{path:?}");
        let lines = [&event["context"], &event["lastLines"]];
        let lines = lines.into_iter().filter_map(Value::as_array).flatten();
        let shown = Vec::from_iter(lines.filter_map(Value::as_str)).join("\n");
        for cause in job["must_show"].as_array().unwrap() {
            assert!(shown.contains(cause.as_str().unwrap()), "{path:?}: {shown}");
        }
    }
}

#[test]
fn with_following_off_only_a_shell_with_a_trigger_is_explained() {
    for (triggers, told) in [(json!([]), 0), (json!([{"pattern": "never"}]), 1)] {
        for code in [0, 2] {
            let world = World::new();
            world.write("project/.claude/tripline.toml", "follow_all = false");
            start(&world, "make test | tee", triggers.clone());
            world.append("b1", "FAIL cart\n3 failed\n");
            assert_eq!(end(&world, code).events().len(), told, "{triggers} {code}");
        }
    }
}

#[test]
fn an_event_has_at_most_3000_characters_whatever_the_output() {
    for filler in ["<", "\"", "é", "x "] {
        let world = World::new();
        start(&world, "make", json!([]));
        for number in 0..300 {
            world.append(
                "b1",
                format!("error E{number}: {}\n", filler.repeat(number)),
            );
        }
        let text = end(&world, 2).field("additionalContext");
        let event = text.lines().last().unwrap();
        assert!(event.contains("error E299"), "{event}");
        assert!(event.chars().count() <= 3000, "{}", event.len());
    }
}

/// anthropics/claude-code#81270 and #94175
#[test]
fn a_failure_in_the_file_that_the_command_redirects_to_is_told() {
    for command in [
        r#"sh check.sh > check.log 2>&1; echo "CODE=$?" >> check.log"#,
        "sh check.sh > check.log 2>&1; tail -1 check.log",
    ] {
        let world = World::new();
        world.write("project/check.log", "9 failed, in an earlier job\n");
        start(&world, command, json!([]));
        world.write("project/check.log", "FAIL cart\n3 failed\nCODE=1\n");
        let events = end(&world, 0).events();
        assert_eq!(
            events[0]["context"],
            json!(["FAIL cart", "3 failed", "CODE=1"])
        );
    }
}

#[test]
fn a_file_that_the_job_never_overwrote_is_not_its_output() {
    let world = World::new();
    world.write("project/check.log", "9 failed\n");
    start(
        &world,
        "[ -e x ] && sh check.sh > check.log; true",
        json!([]),
    );
    assert_eq!(end(&world, 0).reply(), Value::Null);
}

#[test]
fn the_notice_gives_the_code_when_output_follows_the_marker() {
    let world = World::new();
    start(&world, "make", json!([]));
    world.append(
        "b1",
        "error: no rule\n\n[exited with code 2]\nan orphan's line\n",
    );
    let events = notice(&world, "failed", "failed with exit code 2").events();
    assert_eq!(events[0]["exitCode"], 2);
}

#[test]
fn a_shell_that_was_stopped_gets_no_digest() {
    let world = World::new();
    start(&world, "make", json!([]));
    world.append("b1", "error: no rule\n\n[killed]\n");
    assert_eq!(notice(&world, "killed", "was stopped").reply(), Value::Null);
}

#[test]
fn the_cause_comes_with_the_notice_though_a_trigger_has_much_left_to_read() {
    let world = World::new();
    start(&world, "make", json!([{"pattern": "never"}]));
    world.append("b1", "compiling one more file\n".repeat(3_000_000));
    world.append("b1", "cart.c:3:9: error: no member\n");
    let events = end(&world, 2).events();
    assert_eq!(events[0]["lastLines"][9], "cart.c:3:9: error: no member");
}

#[test]
fn a_subagent_hears_of_its_own_job_with_its_next_result() {
    let world = World::new();
    world.write("b1", "error: no rule\n\n[exited with code 2]\n");
    let mut launch = world.launch("b1", json!([]));
    launch["agent_id"] = "a1".into();
    world.start(WATCH, &[], launch.to_string()).finish();
    let batch = || world.hook("PostToolBatch", json!({"agent_id": "a1"}));
    assert_eq!(batch().events()[0]["exitCode"], 2);
    assert_eq!(batch().reply(), Value::Null);
}

#[test]
fn a_code_that_the_client_excuses_is_no_failure() {
    let world = World::new();
    start(&world, "grep -r ERROR logs", json!([]));
    world.append("b1", "\n[exited with code 1]\n");
    assert_eq!(world.hook("PostToolBatch", json!({})).reply(), Value::Null);
    let summary = "completed (exit code 1: No matches found)";
    assert_eq!(notice(&world, "completed", summary).reply(), Value::Null);
}

#[test]
fn a_marker_that_a_running_job_prints_is_not_its_end() {
    for agent in ["", "a1"] {
        let world = World::new();
        let output = world.write("b1", "[exited with code 3]\n");
        let running = std::fs::File::options().append(true).open(output).unwrap();
        let mut launch = world.launch("b1", json!([]));
        launch["agent_id"] = agent.into();
        world.start(WATCH, &[], launch.to_string()).finish();
        let batch = || world.hook("PostToolBatch", json!({"agent_id": agent}));
        assert_eq!(batch().reply(), Value::Null);

        world.append("b1", "error: no rule\n\n[exited with code 2]\n");
        let content = "<task-notification>\n<task-id>b1</task-id>\n<status>failed</status>\n\
                       <summary>Background command \"Run\" failed with exit code 2</summary>";
        let record = json!({"type": "queue-operation", "operation": "enqueue", "content": content});
        world.append("transcript", format!("{record}\n"));
        let events = batch().events();
        assert_eq!((events.len(), &events[0]["exitCode"]), (1, &json!(2)));
        drop(running);
    }
}

#[test]
fn where_codes_are_unknown_a_closing_failure_is_quoted_and_nothing_is_concluded() {
    for (output, is_quoted) in [
        ("FAIL cart\n3 failed\ndone\n", true),
        ("FAIL cart\n3 passed\n", false),
    ] {
        let world = World::new();
        start(
            &world,
            "for n in 1 2; do pytest; done; echo done",
            json!([]),
        );
        world.append("b1", output);
        let events = end(&world, 0).events();
        assert_eq!(events.len(), usize::from(is_quoted));
        for event in events {
            assert!(event["notice"].as_str().unwrap().contains("are unknown"));
            assert_eq!(event["context"][1], "3 failed");
        }
    }
}
