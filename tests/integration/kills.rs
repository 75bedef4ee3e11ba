//! SIGKILL at random points.

use std::time::Duration;

use serde_json::{Value, json};

use crate::world::{Ran, TRIPLINE, WATCH, World, count, until};

/// Kills hooks and waiters at seeded points, as a client that drops a killed hook's output would see it.
/// The lines come from a background shell, or else `through_run`.
fn kill_at_random(kills: u32, through_run: bool) {
    let world = World::new().with("PATH", "/usr/bin:/bin");
    let _run = through_run.then(|| {
        world.write("b1", "");
        world
            .user_config("[[watch]]\ncommand = 'tail'\ntriggers = [{pattern = '^E', context = 0}]");
        let words = [
            "-u",
            "CLAUDE_PID",
            TRIPLINE,
            "run",
            "--",
            "sh",
            "-c",
            // Where it must poll, it says so in a line of its own.
            "exec tail -n+1 -f ../b1 2>/dev/null",
        ];
        world.start("/usr/bin/env", &words, "")
    });
    if !through_run {
        world.arm("b1", json!([{"pattern": "^E", "context": 0}]));
    }
    let (mut state, mut written, mut killed, mut events) = (1_u64, 0, 0, Vec::new());
    let mut random = |below: u64| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % below
    };
    let mut take = |ran: Ran| {
        let shown = match ran.code {
            Some(2) => world.deliver(&ran),
            Some(0) => ran.events(),
            _ => Vec::new(),
        };
        world.append(
            "transcript",
            format!("{}\n", json!({"content": json!(shown).to_string()})),
        );
        events.extend(shown);
        count(&events)
    };
    let edit = json!({"tool_name": "Edit"});
    while killed < kills {
        world.hook("PreToolUse", edit.clone());
        for _ in 0..random(3) {
            written += 1;
            world.append("b1", format!("E {written}\n"));
        }
        let (process, lifetime) = match random(3) {
            0 => (world.waiter(), 60_000),
            1 => (
                world.start(
                    WATCH,
                    &[],
                    world.payload("PostToolBatch", json!({})).to_string(),
                ),
                5_000,
            ),
            _ => (
                world.start(
                    WATCH,
                    &[],
                    world.payload("UserPromptSubmit", json!({})).to_string(),
                ),
                5_000,
            ),
        };
        std::thread::sleep(Duration::from_micros(random(lifetime)));
        let ran = process.kill();
        killed += u32::from(ran.code.is_none());
        take(ran);
    }
    until("every match has come", || {
        world.hook("PreToolUse", edit.clone());
        take(world.hook("UserPromptSubmit", json!({}))) >= written
    });
    events.sort_by_key(|event| event["seq"].as_u64());
    let next = |next: u64, event: &Value| {
        assert_eq!(event["line"], next, "{event}");
        next + event["count"].as_u64().unwrap_or(1)
    };
    assert_eq!(events.iter().fold(1, next), written + 1);
}

#[test]
fn eighty_kills_lose_and_repeat_nothing() {
    kill_at_random(60, false);
    kill_at_random(20, true);
}

#[test]
#[ignore = "takes minutes: cargo test --release --test integration -- --ignored"]
fn a_thousand_kills_lose_and_repeat_nothing() {
    kill_at_random(1000, false);
    kill_at_random(1000, true);
}
