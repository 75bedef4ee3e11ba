//! Secrets on their way from a shell's output to the model and the person.

use serde_json::{Value, json};

use crate::world::{WATCH, World, matched};

/// Every secret here holds this text.
const SECRET: &str = "hunter2";

/// Put together at run time, so that no secret scanner takes this file for a leak.
fn token(prefix: &str) -> String {
    format!("{prefix}{SECRET}{}", "aB3dE6gH9".repeat(3))
}

/// The events of the next wake, which shows no secret. Neither do `log` and `status` after it.
#[track_caller]
fn next_wake(world: &World) -> Vec<Value> {
    let events = world.deliver(&world.waiter().finish());
    assert!(!json!(events).to_string().contains(SECRET), "{events:?}");
    for arguments in [
        &["log"][..],
        &["log", "--json"],
        &["status"],
        &["status", "--json"],
    ] {
        let shown = world.tripline(arguments).stdout;
        assert!(shown.contains("b1") && !shown.contains(SECRET), "{shown}");
    }
    assert_nothing_is_stored(world);
    events
}

#[track_caller]
fn assert_nothing_is_stored(world: &World) {
    let stored = std::fs::read_to_string(world.state_file()).unwrap();
    assert!(
        stored.contains("[redacted]") && !stored.contains(SECRET),
        "{stored}"
    );
}

#[test]
fn the_state_holds_no_secret_of_a_command_or_of_lines_that_wait() {
    let world = World::new();
    world.append("b1", "");
    let triggers = json!([{"pattern": "^E", "before": 2}, {"preset": "build"}]);
    let mut launch = world.launch("b1", triggers);
    launch["tool_input"]["command"] = json!("DB_PASS=hunter2a serve --password hunter2b");
    world.start(WATCH, &[], launch.to_string()).finish().reply();
    assert_nothing_is_stored(&world);

    world.append(
        "b1",
        "password=hunter2c\nE password=hunter2d\npassword=hunter2e\npassword=hunter2f",
    );
    world.hook("PreToolUse", json!({})).reply();
    assert_nothing_is_stored(&world);
    let stored = std::fs::read_to_string(world.state_file()).unwrap();
    assert!(stored.contains("E password=[redacted]"), "{stored}");
}

#[test]
fn a_secret_is_hidden_where_its_writer_pauses() {
    for (before, start) in [
        ("E postgres://app:", "hunter2secret"),
        ("E using ", "glcbt-64_hunter2"),
        ("E sent Bearer ", "hunter2x"),
    ] {
        let world = World::new();
        world.arm("b1", json!([{"pattern": "^E"}]));
        world.append("b1", format!("{before}{start}"));
        assert_eq!(matched(&next_wake(&world)), [format!("{before}[redacted]")]);
    }
}

#[test]
fn the_lines_around_a_match_show_no_secret() {
    let world = World::new();
    world.arm("b1", json!([{"pattern": "^E", "before": 1}]));
    let lines = [
        format!("using {}", token("hvb.")),
        "E failed".to_owned(),
        r#"{"msg":"password=\u001b[36mhunter2\u001b[0m"}"#.to_owned(),
        format!("{}postgres://app:hunter2secret@db", "- ".repeat(138)),
        format!("POST https://discord.com/api/webhooks/1/{} 500", token("")),
        format!("using ghs_12_eyJa.eyJb.{}", token("")),
    ];
    world.append("b1", lines.join("\n") + "\n");
    let events = next_wake(&world);
    assert_eq!(events[0]["before"], json!(["using [redacted]"]));
    assert_eq!(events[0]["context"].as_array().unwrap().len(), 4);
}

#[test]
fn a_timeout_s_last_lines_show_no_unfinished_secret() {
    let world = World::new();
    world.append("b1", "connecting to postgres://app:hunter2secret");
    world.arm("b1", json!([{"pattern": "ready", "within": 1}]));
    assert_eq!(
        next_wake(&world)[0]["lastLines"],
        json!(["connecting to postgres://app:[redacted]"])
    );
}

#[test]
fn the_value_of_a_secret_variable_is_hidden_with_no_name_beside_it() {
    let world = World::new().with("DB_PASSWORD", "my hunter2 phrase");
    world.arm("b1", json!([{"pattern": "^E"}])).reply();
    world.append("b1", "E cannot log in with my hunter2 phrase today\n");
    assert_eq!(
        matched(&next_wake(&world)),
        ["E cannot log in with [redacted] today"]
    );
}

#[test]
fn a_project_s_regex_that_matches_a_word_of_the_state_reveals_nothing() {
    let world = World::new();
    world.config("redact = ['Failed']");
    world.arm("b1", json!([{"preset": "build"}])).reply();
    world.append(
        "b1",
        "a.ts(1,1): error TS1: no postgres://app:hunter2hunter2@db/app\nFound 1 error. Watching for file changes.\n",
    );
    next_wake(&world);
    let shown = world.tripline(&["check"]).stdout;
    assert!(shown.contains("postgres://app:[redacted]@db"), "{shown}");
}
