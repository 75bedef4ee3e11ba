//! The watcher's promises when a pattern is slow, a match is still open, the clock steps, or it is upgraded.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};

use crate::world::{INTERRUPT, Process, Ran, WATCH, World, matched, until};

fn running(shell: &str) -> Value {
    json!({"background_tasks": [{"id": shell, "type": "shell", "status": "running"}]})
}

fn start_stop(world: &World, shell: &str) -> Process {
    let input = world.payload("Stop", running(shell));
    world.start(WATCH, &[], input.to_string())
}

fn status(world: &World) -> Value {
    world.tripline(&["status", "--json"]).reply()["shells"][0].take()
}

fn notices(events: &[Value]) -> String {
    let notices = events.iter().filter_map(|event| event["notice"].as_str());
    notices.collect()
}

/// Lines of 54 KB. They are not ASCII, which keeps a regex with `\b` from its fast engine.
fn long_lines() -> String {
    ("café naïve 12 ".repeat(3375) + "\n").repeat(20)
}

#[test]
fn a_pattern_that_cannot_keep_up_is_removed_with_a_word_and_the_others_stay() {
    let world = World::new();
    let triggers = json!([{"pattern": r"\b.{0,1000}\b\d{3}\b"}, {"pattern": "READY"}]);
    world.arm("b1", triggers);
    world.append("b1", long_lines() + "READY\n");
    let mut events = Vec::new();
    until("the cheap trigger fires", || {
        events.extend(world.hook("PostToolBatch", json!({})).events());
        !matched(&events).is_empty()
    });
    assert_eq!(matched(&events), ["READY"]);
    let told = notices(&events);
    assert!(told.contains(r"\d{3}\b/ cannot keep up"), "{told}");
    assert_eq!(status(&world)["triggers"].as_array().unwrap().len(), 1);
}

#[test]
fn slow_patterns_on_one_shell_let_no_call_past_another_shell_s_interrupt() {
    let world = World::new();
    let slow = |digits| json!({"pattern": format!(r"\b.{{0,1000}}\b\d{{{digits}}}\b")});
    world.append("slow", "");
    let _waiter = world.arm_waiter("slow", (3..11).map(slow).collect());
    world.arm("b2", json!([{"pattern": "FATAL", "action": INTERRUPT}]));
    world.append("slow", long_lines());
    world.append("b2", "FATAL\n");
    let write = world.hook("PreToolUse", json!({"tool_name": "Write"}));
    assert_eq!(write.field("permissionDecision"), "deny");
    assert_eq!(write.faults(), "");
}

#[test]
fn add_keeps_a_once_match_that_is_unread_or_gathering_context() {
    for is_gathering in [false, true] {
        let world = World::new();
        world.arm("b1", json!([{"pattern": "READY", "once": true}]));
        world.append("b1", "READY\non port 80\n");
        if is_gathering {
            world.hook("PreToolUse", json!({}));
            assert_eq!(status(&world)["triggers"][0]["count"], 1);
        }
        assert_eq!(world.tripline(&["add", "b1", "-e", "WARN"]).code, Some(0));
        let events = world.hook("PostToolBatch", json!({})).events();
        assert_eq!(matched(&events), ["READY"], "{is_gathering}");
        assert_eq!(events[0]["context"], json!(["on port 80"]));
    }
}

#[test]
fn a_guarded_stop_brings_a_match_that_is_still_gathering_context() {
    let world = World::new().with("TRIPLINE_GUARD", "always");
    world.arm("b1", json!([{"pattern": "ERROR", "context": 200}]));
    world.append("b1", "ERROR\ndetail\n");
    let mut stop = start_stop(&world, "b1");
    until("Stop answers", || {
        world.append("b1", "detail\n");
        std::thread::sleep(std::time::Duration::from_millis(20));
        !stop.is_running()
    });
    let stop = stop.finish();
    assert!(stop.goes_on());
    assert_eq!(matched(&stop.events()), ["ERROR"]);
}

#[test]
fn an_unwritable_env_file_is_reported_and_leaves_aborts_on() {
    let world = World::new()
        .with("TRIPLINE_MODULE", "s1")
        .with("TRIPLINE_MODULE_VERSION", "2");
    let unwritable = world.path("no-such-folder/env");
    let world = world.with("CLAUDE_ENV_FILE", unwritable.to_str().unwrap());
    let told = world.hook("SessionStart", json!({})).field("systemMessage");
    assert!(told.contains("PYTHONUNBUFFERED"), "{told}");

    world.append("b1", "");
    let _waiter = world.arm_waiter("b1", json!([{"pattern": "FATAL", "action": INTERRUPT}]));
    let mut helper = world.start(WATCH, &["--serve"], r#"{"session_id":"s1"}"#);
    world.append("b1", "FATAL\n");
    until("the module is told to abort", || {
        helper.output().stdout.contains(r#"{"abort":true}"#)
    });
}

#[test]
fn the_first_waiter_does_not_wake_inside_a_guarded_turn() {
    let world = World::new().with("TRIPLINE_GUARD", "always");
    world.write("b1", "READY\n");
    let mut waiter = world.arm_waiter("b1", json!([{"pattern": "READY"}]));
    until("the event is due", || {
        !waiter.is_running() || status(&world)["waiting"] == 1
    });
    waiter.stays_for(500);
    let handed_over = world.hook("PostToolBatch", json!({})).events();
    assert_eq!(matched(&handed_over), ["READY"]);
}

/// Tests that preload `awkward_moments.c`. The C compiler is the one that Rust links with.
/// A release build is linked statically, and so takes no preload.
#[cfg(all(target_os = "linux", target_env = "gnu", debug_assertions))]
mod preloaded {
    use std::fs;
    use std::process::Command;

    use super::*;

    const HOUR_MS: i64 = 3_600_000;

    fn preloaded_world() -> World {
        let world = World::new();
        let source = world.write("preload.c", include_str!("awkward_moments.c"));
        let library = world.path("preload.so");
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-o"]);
        compiler.args([&library, &source]).arg("-ldl");
        assert!(compiler.status().unwrap().success());
        world.with("LD_PRELOAD", library.to_str().unwrap())
    }

    /// Steps the clock, and returns by how many hours the executables see it move.
    fn step_clock(world: &World, step: &str) -> i64 {
        let last_event_at = || status(world)["lastEvent"]["at"].as_i64().unwrap();
        let before = last_event_at();
        world.write(&format!("project/{step}"), "");
        (last_event_at() - before + HOUR_MS / 2).div_euclid(HOUR_MS)
    }

    /// A watch that has had one event, and so has a time to show.
    fn arm_and_deliver_first(world: &World, mut triggers: Vec<Value>) {
        triggers.push(json!({"pattern": "FIRST"}));
        world.write("b1", "FIRST\n");
        let wake = world.arm_waiter("b1", json!(triggers)).finish();
        assert_eq!(matched(&world.deliver(&wake)), ["FIRST"]);
        world.hook("Stop", running("b1"));
    }

    #[test]
    fn an_hour_back_stalls_no_wake_and_no_deadline() {
        let world = preloaded_world();
        let triggers = vec![
            json!({"pattern": "READY"}),
            json!({"pattern": "never", "within": 5}),
        ];
        arm_and_deliver_first(&world, triggers);
        let mut waiter = world.waiter();
        assert_eq!(step_clock(&world, "hour-back"), -1);
        world.append("b1", "READY\n");
        let mut events = Vec::new();
        while events.len() < 2 {
            events.extend(world.deliver(&waiter.finish()));
            events.extend(world.hook("Stop", running("b1")).events());
            waiter = world.waiter();
        }
        assert_eq!(matched(&events), ["READY"]);
        let is_timeout = |event: &Value| event["subtype"] == "trigger_timeout";
        assert!(events.iter().any(is_timeout), "{events:?}");
    }

    #[test]
    fn an_hour_forward_fires_no_within_and_no_silence() {
        let world = preloaded_world();
        let triggers = vec![
            json!({"pattern": "READY", "within": 600}),
            json!({"silence": 600}),
        ];
        arm_and_deliver_first(&world, triggers);
        let waiter = world.waiter();
        assert_eq!(step_clock(&world, "hour-forward"), 1);
        let at_once = world.hook("PostToolBatch", json!({})).events();
        assert!(at_once.is_empty(), "{at_once:?}");
        world.hook("Stop", running("b1"));
        world.append("b1", "READY\n");
        let events = world.deliver(&waiter.finish());
        assert_eq!(matched(&events), ["READY"]);
        assert_eq!(events.len(), 1);
    }

    #[test]
    fn hooks_go_on_while_the_waiter_looks_for_a_shell_s_writer() {
        let world = preloaded_world();
        let slow_walk = world.write("project/slow-walk", "");
        world.write("b1", "\n[exited with code 0]\n");
        let waiter = world.arm_waiter("b1", json!([{"pattern": "READY", "within": 600}]));
        until("the walk begins", || world.path("project/walking").exists());
        let armed = world.arm("b2", json!([{"pattern": "x"}]));
        assert_eq!(armed.field("systemMessage"), "");
        assert!(armed.field("additionalContext").contains("Triggers armed"));
        fs::remove_file(slow_walk).unwrap();
        assert_eq!(waiter.finish().events()[0]["subtype"], "trigger_timeout");
    }
}

/// Runs a hook while the shell's file is still open, and ends that file a moment later.
fn with_late_ending(world: &World, ending: &str, hook: impl FnOnce() -> Ran) -> Ran {
    let mut file = File::options().append(true).open(world.path("b1")).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            std::thread::sleep(Duration::from_millis(25));
            file.write_all(ending.as_bytes()).unwrap();
        });
        hook()
    })
}

#[test]
fn a_failed_job_s_last_lines_go_with_a_notice_that_comes_before_its_file_is_complete() {
    let world = World::new();
    world.write("b1", "quota reached\n");
    world.arm("b1", json!([{"pattern": "never"}]));
    let notice = with_late_ending(&world, "\n[exited with code 3]\n", || world.end("b1"));
    assert_eq!(notice.events()[0]["lastLines"], json!(["quota reached"]));
}

#[test]
fn a_line_that_a_stopped_shell_prints_as_it_dies_is_heard() {
    let world = World::new();
    world.write("b1", "");
    world.arm("b1", json!([{"pattern": "ERROR", "context": 0}]));
    let stop = json!({"tool_input": {"task_id": "b1"}, "tool_response": {"task_id": "b1"}});
    let stopped = with_late_ending(&world, "ERROR at last\n\n[killed]\n", || {
        world.hook("PostToolUse.TaskStop", stop)
    });
    assert_eq!(matched(&stopped.events()), ["ERROR at last"]);
}
