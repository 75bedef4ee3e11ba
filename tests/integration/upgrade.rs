//! Today's executables, under a client that a05b15b has been watching.
//!
//! That release's hooks wrote the state; only the folders in its paths were changed. It has a server with a quiet
//! event waiting, two failing `build`s of which one is unheard, a failing `clears`, a followed shell, a muted shell with two matches waiting, a
//! redirected job and a watched file.

use std::fs;

use serde_json::{Value, json};
use tripline_protocol::platform::awake_time;

use crate::world::{Ran, WATCH, World, count, data, matched, read_json};

const SERVER: &str = "bserver.output";

fn upgraded_world() -> World {
    let world = World::new();
    // A shell makes the client's folder, whose state is then swapped for the stored one.
    world.arm("scaffold", json!([]));
    fs::remove_file(world.state_file()).unwrap();
    let stored = data("state-a05b15b");
    for file in fs::read_dir(&stored).unwrap().flatten() {
        fs::copy(file.path(), world.path("").join(file.file_name())).unwrap();
    }
    let mut file = read_json(&stored.join("watches-2.json"));
    let last_sign = file["state"]["dispatcher"]["turn"]["last_sign"]
        .as_u64()
        .unwrap();
    file["state"]["clock"]["offset_ms"] = (last_sign - awake_time().as_millis() as u64).into();
    relocate(&mut file, &without_links(&world.path("")));
    fs::write(
        world.state_file().with_file_name("watches-2.json"),
        file.to_string(),
    )
    .unwrap();
    world
}

fn relocate(value: &mut Value, to: &std::path::Path) {
    match value {
        Value::String(text) if text.starts_with("/session/") => {
            *value = json!(to.join(&text["/session/".len()..]))
        }
        Value::Array(items) => items.iter_mut().for_each(|item| relocate(item, to)),
        Value::Object(fields) => fields.values_mut().for_each(|field| relocate(field, to)),
        _ => {}
    }
}

/// A watched file's path holds no link, and on macOS the temporary folder is behind one.
fn without_links(path: &std::path::Path) -> std::path::PathBuf {
    if cfg!(unix) {
        path.canonicalize().unwrap()
    } else {
        path.to_owned()
    }
}

fn hook(world: &World, name: &str) -> Ran {
    let ran = world.hook(name, json!({}));
    assert_eq!(ran.faults(), "");
    ran
}

/// The events of the next hand-over that has any.
#[track_caller]
fn next_events(world: &World) -> Vec<Value> {
    let mut events = Vec::new();
    crate::world::until("an event comes", || {
        events = hook(world, "PostToolBatch").events();
        !events.is_empty()
    });
    events
}

#[test]
fn waiting_events_mutes_and_the_log_are_kept() {
    let world = upgraded_world();
    let events = hook(&world, "UserPromptSubmit").events();
    assert_eq!(matched(&events)[0], "WARN disk");
    assert!(matched(&events)[1].contains("'Price' is not defined"));
    assert_eq!(events[0]["seq"], 6);
    assert_eq!(events[0]["note"], "look at the disk");
    assert!(world.tripline(&["log"]).stdout.contains("BOOM first"));

    assert_eq!(world.tripline(&["unmute", "noisy"]).code, Some(0));
    let events = next_events(&world);
    assert_eq!((matched(&events), count(&events)), (vec!["retry 1"], 2));
}

#[test]
fn triggers_go_on_from_where_they_stood() {
    let world = upgraded_world();
    hook(&world, "UserPromptSubmit");
    world.append(SERVER, "READY again\nFATAL but harmless\nFATAL\n");
    let planned = hook(&world, "PreToolUse");
    assert_eq!(planned.field("permissionDecision"), "deny");
    let events = next_events(&world);
    assert_eq!(
        (matched(&events), &events[0]["line"]),
        (vec!["FATAL"], &json!(5))
    );

    world.append("app.txt", "BOOM second\n");
    assert_eq!(matched(&next_events(&world)), ["BOOM second"]);

    world.append("job.log", "linked two\n");
    assert_eq!(matched(&next_events(&world)), ["linked two"]);

    world.append("bhealth.output", "api is UP\n");
    assert_eq!(next_events(&world)[0]["subtype"], "trigger_cleared");

    world.append(
        "btypes.output",
        "9:11:01 PM - Found 0 errors. Watching for file changes.\n",
    );
    assert_eq!(next_events(&world)[0]["subtype"], "trigger_cleared");

    world.append(
        "btests.output",
        "FAIL cart.test.ts:3:9\nTests  1 failed (1)\n",
    );
    assert_eq!(next_events(&world)[0]["name"], "tests");
}

#[test]
fn that_release_s_waiter_is_left_nothing_to_do() {
    let world = upgraded_world();
    assert!(
        world
            .tripline(&["add", "bserver", "-e", "x"])
            .stderr
            .contains("an older tripline")
    );
    hook(&world, "UserPromptSubmit");
    let old = read_json(&world.client_dir().join("watches-2.json"));
    assert_eq!(old["state"]["watches"]["watches"], json!([]));
    assert_eq!(old["state"]["dispatcher"]["outbox"]["waiting"], json!([]));
}

#[test]
fn an_older_state_or_module_blocks_nothing_and_is_named_once() {
    for (file, module, said) in [
        ("watch.json", "", "were dropped"),
        ("watches.json", "", "were dropped"),
        ("unrelated", "s1", "run `tripline install`"),
    ] {
        let world = World::new().with("TRIPLINE_MODULE", module);
        world.arm("b1", json!([{"pattern": "READY", "context": 0}]));
        fs::write(world.client_dir().join(file), r#"{"shells":[{}]}"#).unwrap();
        world.append("b1", "READY\n");
        let first = world.hook("UserPromptSubmit", json!({}));
        assert!(first.faults().contains(said), "{first:?}");
        assert_eq!(matched(&first.events()), ["READY"]);
        assert_eq!(world.hook("UserPromptSubmit", json!({})).faults(), "");
    }
}

#[test]
fn the_first_module_s_flags_are_refused_and_abort_nothing() {
    for flag in ["--describe", "--interrupts"] {
        let ran = World::new().start(WATCH, &[flag], "{}").finish();
        assert!(ran.faults().contains("unknown arguments"), "{ran:?}");
    }
}

#[test]
fn doctor_only_warns_of_settings_that_start_no_waiter_with_the_session() {
    let world = World::new();
    let statuses = || {
        let report: Value =
            serde_json::from_str(&world.tripline(&["doctor", "--json"]).stdout).unwrap();
        let mut checks = report["checks"].as_array().unwrap().clone();
        checks.retain(|check| check["detail"].as_str().unwrap().contains("SessionStart"));
        Vec::from_iter(checks.iter().map(|check| check["status"].clone()))
    };
    world.tripline(&["install"]);
    assert_eq!(json!(statuses()), json!([]));

    let path = world.path("home/.claude/settings.json");
    let mut settings = read_json(&path);
    let groups = settings["hooks"]["SessionStart"].as_array_mut().unwrap();
    groups.retain(|group| group["hooks"][0]["async"] != true);
    fs::write(path, settings.to_string()).unwrap();
    assert_eq!(json!(statuses()), json!(["warn"]));
}
