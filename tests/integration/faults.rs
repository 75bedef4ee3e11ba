//! Bad input, broken state and crowds.

#[cfg(target_os = "linux")]
mod unwritable;

use std::fs;

use serde_json::json;

use crate::world::{GUARD, Process, WATCH, World, matched, until};

const HOOKS: [(&str, &[&str]); 4] = [
    (GUARD, &[]),
    (GUARD, &["--hold"]),
    (WATCH, &[]),
    (WATCH, &["--wait"]),
];

#[test]
fn bad_stdin_or_flags_are_named_and_block_nothing() {
    let world = World::new();
    for (program, flags) in HOOKS {
        for (input, cause) in [
            (&b""[..], "is empty"),
            (b"\xff[", "not a JSON object"),
            (b"{\"a\":", "EOF"),
            (b"{\"cwd\":1}", "line 1 column"),
        ] {
            let ran = world.start(program, flags, input).finish();
            assert!(ran.field("permissionDecision").is_empty(), "{ran:?}");
            assert!(ran.stderr.contains(cause), "{ran:?}");
        }
        let ran = world
            .start(program, &[flags, &["--wiat"]].concat(), "{}")
            .finish();
        assert!(ran.field("systemMessage").contains("--wiat"));
        for flag in ["--help", "--version"] {
            assert!(
                world
                    .start(program, &[flag], "")
                    .finish()
                    .stdout
                    .contains("tripline-")
            );
        }
    }
}

#[test]
fn a_broken_config_and_no_state_folder_block_no_captured_input() {
    let world = World::new();
    world.config("[guard\n= 1");
    world.write("state", "a file where the folder should be");
    for file in fs::read_dir(crate::world::data("payloads")).unwrap() {
        let name = file
            .unwrap()
            .path()
            .file_stem()
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        for (program, flags) in HOOKS {
            let ran = world
                .start(
                    program,
                    flags,
                    world.payload(&name, json!({"prompt_id": ""})).to_string(),
                )
                .finish();
            assert_eq!(
                (ran.field("decision"), ran.field("permissionDecision")),
                Default::default(),
                "{name}"
            );
        }
    }
}

#[test]
fn with_no_state_folder_the_first_event_still_comes_and_says_that_it_is_the_last() {
    let world = World::new();
    world.write("state", "a file where the folder should be");
    let armed = world.arm("b1", json!([{"pattern": "READY"}]));
    assert!(
        armed
            .field("systemMessage")
            .contains("cannot use the state folder")
    );
    assert!(armed.field("additionalContext").contains("could not arm"));
    world.append("b1", "READY\n");
    let events = world
        .start(
            WATCH,
            &["--wait"],
            world
                .launch("b1", json!([{"pattern": "READY"}]))
                .to_string(),
        )
        .finish()
        .events();
    assert!(matched(&events) == ["READY"]);
    assert!(
        events[0]["notice"]
            .as_str()
            .unwrap()
            .contains("cannot save")
    );
    assert_eq!(world.waiter().finish().code, Some(0));
}

#[test]
fn corrupt_state_warns_once_and_never_blocks_a_stop() {
    let world = World::new();
    world.arm("b1", json!([{"pattern": "x"}]));
    fs::write(world.state_file(), "{\"shells\":[{\0").unwrap();
    let stops = [(); 10].map(|()| world.hook("Stop", json!({"stop_hook_active": true})));
    assert!(stops.iter().all(|stop| !stop.goes_on()));
    assert_eq!(
        stops
            .iter()
            .filter(|stop| stop.field("systemMessage").contains("corrupt"))
            .count(),
        1
    );
    assert!(
        world
            .hook("PostToolBatch", json!({}))
            .field("additionalContext")
            .contains("lost its state")
    );
}

#[test]
fn a_running_waiter_restores_corrupt_state() {
    let world = World::new();
    world.write("b1", "");
    let mut waiter = world.arm_waiter("b1", json!([{"pattern": "READY"}]));
    waiter.stays_for(100);
    fs::write(world.state_file(), "junk").unwrap();
    world.append("b1", "READY\n");
    assert_eq!(matched(&waiter.finish().events()), ["READY"]);
}

#[test]
#[cfg(unix)]
fn a_running_waiter_restores_a_deleted_state_folder() {
    let world = World::new();
    world.write("b1", "");
    let mut waiter = world.arm_waiter("b1", json!([{"pattern": "READY"}]));
    waiter.stays_for(100);
    fs::rename(world.path("state"), world.path("trash")).unwrap();
    until("the shell is back", || {
        world.tripline(&["status"]).stdout.contains("b1")
    });
    world.append("b1", "READY\n");
    assert_eq!(matched(&waiter.finish().events()), ["READY"]);
    assert!(
        world
            .hook("PostToolBatch", json!({}))
            .field("systemMessage")
            .contains("it was restored")
    );
}

#[test]
#[cfg(unix)]
fn the_module_s_server_restores_a_deleted_state_folder_until_the_session_ends() {
    let world = World::new().with("CLAUDE_CODE_SESSION_ID", "s1");
    world.arm("b1", json!([{"pattern": "READY"}]));
    let mut server = world.start(WATCH, &["--serve"], r#"{"session_id": "s1"}"#);
    until("it serves", || server.output().stdout.contains("1 shell"));
    fs::rename(world.path("state"), world.path("trash")).unwrap();
    until("it listens again", || {
        let status = world.tripline(&["status", "--json"]).reply();
        status["shells"][0]["listening"] == true
    });
    world.hook("SessionEnd", json!({"reason": "other"}));
    assert_eq!(server.finish().code, Some(0));
    assert!(!world.tripline(&["status"]).stdout.contains("b1"));
}

#[test]
#[cfg(unix)]
fn state_is_private_and_ids_do_not_escape_it() {
    use std::os::unix::fs::{MetadataExt, chown};
    let world = World::new().with("CLAUDE_PID", "");
    let mut launch = world.launch("../../shell", json!([{"pattern": "x"}]));
    (launch["session_id"], launch["agent_id"]) = ("../../session".into(), "../../agent".into());
    world.start(WATCH, &[], launch.to_string()).finish();
    let files = fs::read_dir(world.client_dir())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    assert!(
        files
            .chain([world.client_dir(), world.path("state")])
            .all(|path| path.metadata().unwrap().mode() & 0o077 == 0)
    );
    assert_eq!(fs::read_dir(world.path("")).unwrap().count(), 3);

    // Only root can give a folder away. For anyone else, the root folder is someone else's.
    let foreign = if chown(world.path("state"), Some(12345), None).is_ok() {
        world.path("state")
    } else {
        "/".into()
    };
    let world = world.with("TRIPLINE_STATE_DIR", foreign.to_str().unwrap());
    assert!(
        world
            .arm("b1", json!([{"pattern": "x"}]))
            .field("systemMessage")
            .contains("owned by another user")
    );
}

#[test]
fn twenty_hooks_at_once_leave_one_waiter_and_give_one_wake() {
    let world = World::new();
    world.write("b1", "");
    let launch = world
        .launch("b1", json!([{"pattern": "READY"}]))
        .to_string();
    let mut waiters: Vec<_> = (0..20)
        .map(|_| world.start(WATCH, &["--wait"], &launch))
        .collect();
    until("one is left", || {
        waiters
            .iter_mut()
            .map(Process::is_running)
            .filter(|&running| running)
            .count()
            == 1
    });
    world.append("b1", "READY\n");
    let events: Vec<_> = waiters
        .into_iter()
        .flat_map(|waiter| waiter.finish().events())
        .collect();
    assert_eq!(matched(&events), ["READY"]);
}

#[test]
fn fifty_shells_that_start_at_once_are_all_heard() {
    let world = World::new();
    let start = |n| {
        world.write(&format!("b{n}"), format!("READY {n}\n"));
        world.start(
            WATCH,
            &[],
            world
                .launch(&format!("b{n}"), json!([{"pattern": "READY"}]))
                .to_string(),
        )
    };
    (0..50)
        .map(start)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|hook| assert_eq!(hook.finish().stderr, ""));
    let mut events = Vec::new();
    while events.len() < 50 {
        events.extend(world.deliver(&world.waiter().finish()));
    }
    assert_eq!(
        matched(&events)
            .into_iter()
            .collect::<std::collections::HashSet<_>>()
            .len(),
        events.len()
    );
}

#[test]
fn ten_clients_share_a_state_folder_and_each_waiter_ends_with_its_own() {
    let home = World::new();
    let stranger = home.bystander();
    home.write(
        &format!("state/pid-{}-1/made-by-tripline", stranger.child.id()),
        "",
    );
    let stale = home.write(
        &format!("state/pid-{}-1/watches-3.json", stranger.child.id()),
        json!({"waiter": stranger.child.id()}).to_string(),
    );
    let mut sessions: Vec<_> = (0..10)
        .map(|_| {
            let client = home.bystander();
            let world = World::new()
                .with("TRIPLINE_STATE_DIR", home.path("state").to_str().unwrap())
                .with("CLAUDE_PID", &client.child.id().to_string());
            world.arm("b1", json!([{"pattern": "READY"}]));
            (world.waiter(), world, client)
        })
        .collect();
    let (waiter, _world, client) = sessions.remove(0);
    client.kill();
    assert_eq!(waiter.finish().code, Some(0));
    for (n, (waiter, world, _client)) in sessions.into_iter().enumerate() {
        world.append("b1", format!("READY {n}\n"));
        assert_eq!(matched(&waiter.finish().events()), [format!("READY {n}")]);
    }
    let mut stranger = stranger;
    assert!(stranger.is_running());
    assert!(!stale.exists());
}

#[test]
fn a_client_that_is_too_old_to_watch_gets_no_waiter() {
    let world = World::new();
    let mut launch = world.launch("b1", json!([{"pattern": "READY"}]));
    launch["tool_response"] = json!({"backgroundTaskId": "b1"});
    let waiter = world.start(WATCH, &["--wait"], launch.to_string());
    assert_eq!(waiter.finish().code, Some(0));
}

#[test]
fn a_waiter_does_not_go_round_a_lock_that_a_slow_process_holds() {
    let world = World::new();
    let triggers = json!([{"pattern": "ERROR"}]);
    world.arm("b1", triggers.clone());
    world.hook("Stop", json!({"background_tasks": null}));
    let lock = fs::File::open(world.client_dir().join("watch.lock")).unwrap();
    lock.lock().unwrap();
    world.append("b1", "ERROR one\n");
    let mut waiter = world.start(WATCH, &["--wait"], world.launch("b1", triggers).to_string());
    waiter.stays_for(7000);
    drop(lock);
    let wake = waiter.finish();
    assert!(!wake.stderr.contains("may come again"), "{wake:?}");
    assert_eq!(matched(&wake.events()), ["ERROR one"]);
}
