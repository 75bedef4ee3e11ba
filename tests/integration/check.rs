//! `tripline check`, on shells that are only followed.

use serde_json::json;

use crate::world::{Process, WATCH, World, until};

const START: &str = "File change detected. Starting incremental compilation...\n";

/// Returns the waiter, which reads the shell.
fn follow(world: &World) -> Process {
    world.append("b1", "");
    let mut launch = world.launch("b1", json!([]));
    launch["tool_input"] = json!({"command": "npm run dev", "run_in_background": true});
    assert_eq!(
        world
            .start(WATCH, &[], launch.to_string())
            .finish()
            .faults(),
        ""
    );
    world.waiter()
}

#[test]
fn it_exits_with_the_state_of_the_newest_run() {
    let world = World::new();
    let _waiter = follow(&world);
    for (result, code, shown) in [
        ("Found 0 errors", 0, "passing"),
        (
            "a.ts(1,1): error TS2304: Cannot find name 'Item'.\nFound 1 error",
            1,
            "Cannot find name 'Item'",
        ),
        ("Found 0 errors", 0, "passing"),
    ] {
        world.append(
            "b1",
            format!("{START}{result}. Watching for file changes.\n"),
        );
        let mut ran = world.tripline(&["check"]);
        until("the run is judged", || {
            ran = world.tripline(&["check"]);
            ran.stdout.contains(shown)
        });
        assert_eq!(ran.code, Some(code), "{ran:?}");
    }
}

#[test]
fn it_names_a_server_that_crashed_at_its_start_and_lives_on() {
    let world = World::new();
    let _waiter = follow(&world);
    world.append("b1", "Error: listen EADDRINUSE: address already in use :::3100\n    at Server.listen (node:net:2067:7)\nFailed running 'server.js'\n");
    until("the crash is judged", || {
        let ran = world.tripline(&["check"]);
        ran.code == Some(1) && ran.stdout.contains("EADDRINUSE")
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_healthy_line_after_many_errors_costs_a_small_write_and_is_not_read_twice() {
    let world = World::new();
    world.arm(
        "b1",
        json!([{"preset": "error", "action": "NOTIFY_AGENT_QUIETLY", "context": 0}]),
    );
    for error in 0..200 {
        let word = String::from_iter(
            format!("{error:03}")
                .bytes()
                .map(|digit| char::from(digit + 49)),
        );
        world.append("b1", format!("ERROR the {word} service is away\n"));
        world.hook("PostToolBatch", json!({}));
    }
    let waiter = world.waiter();
    let written = || {
        let io = std::fs::read_to_string(format!("/proc/{}/io", waiter.child.id())).unwrap();
        io.split_once("wchar: ")
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let mut costs = Vec::new();
    for line in 201..=220 {
        let before = written();
        world.append("b1", "GET /cart 200 3ms\n");
        let saved = format!(r#""newlines":{line},"#);
        until("the line is saved", || {
            std::fs::read_to_string(world.state_file())
                .unwrap()
                .contains(&saved)
        });
        costs.push(written() - before);
    }
    assert!(world.state_file().metadata().unwrap().len() > 40_000);
    assert!(costs.iter().sum::<u64>() < 20 * 20_000, "{costs:?}");
    drop(waiter);
    world.append("b1", "ERROR the last\n");
    let events = world.hook("UserPromptSubmit", json!({})).events();
    assert_eq!(events.last().unwrap()["line"], 221);
}

#[test]
fn a_watcher_of_another_working_tree_is_named_and_not_counted() {
    let world = World::new();
    world.write("project/.git/HEAD", "");
    world.write("project/fix/.git", "gitdir: ../.git/worktrees/fix\n");
    let _waiter = follow(&world);
    world.append("b1", "Found 0 errors. Watching for file changes.\n");
    until("it passes", || world.tripline(&["check"]).code == Some(0));
    let asked = world
        .start_in("project/fix", crate::world::TRIPLINE, &["check"], "")
        .finish();
    assert!(
        asked.stdout.contains("it reads another working tree"),
        "{asked:?}"
    );
    assert_eq!(asked.code, Some(2));
}
