//! `tripline run` with no terminal, jobs that are started with `&`, and frameworks' logs. `tests/client` has the real ones.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::world::{Process, TRIPLINE, WATCH, World, matched, until};

const TRACE: &str = "TypeError: total is not a function\n    at show (cart.js:3:9)\n";
/// Says that it is ready, and then prints whatever is added to the file `prints`.
const SERVER: &str =
    "echo 'Server listening on http://localhost:4411'; exec tail -n +1 -f ../prints";

fn world() -> World {
    let world = World::new().with("PATH", "/usr/bin:/bin");
    world.write("prints", "");
    world
}

/// The person's shell has no client above it.
fn run_in(world: &World, folder: &str, script: &str) -> Process {
    let words = [
        "-u",
        "CLAUDE_PID",
        TRIPLINE,
        "run",
        "--name",
        "web",
        "--",
        "sh",
        "-c",
        script,
    ];
    world.start_in(folder, "/usr/bin/env", &words, "")
}

fn serve(world: &World, folder: &str) -> Process {
    let mut server = run_in(world, folder, SERVER);
    until("it is up", || server.output().stdout.contains("listening"));
    server
}

fn print(world: &World, server: &mut Process, text: &str) {
    world.append("prints", text);
    until("it is printed", || server.output().stdout.ends_with(text));
}

fn copies(world: &World) -> Vec<PathBuf> {
    let entries = fs::read_dir(world.path("state/runs")).into_iter().flatten();
    Vec::from_iter(entries.map(|entry| entry.unwrap().path()))
}

fn shells(world: &World) -> Vec<Value> {
    let status: Value =
        serde_json::from_str(&world.tripline(&["status", "--json"]).stdout).unwrap();
    status["shells"].as_array().unwrap().clone()
}

fn prompt(world: &World) -> Vec<Value> {
    world
        .hook("UserPromptSubmit", json!({"prompt": "go"}))
        .events()
}

fn edit(world: &World) {
    let call =
        json!({"tool_name": "Write", "tool_input": {"file_path": world.path("project/cart.js")}});
    world.hook("PreToolUse", call);
    world.write("project/cart.js", "total()");
    world.hook("PostToolBatch", json!({"tool_calls": []}));
    world.hook("Stop", json!({}));
}

/// Runs a foreground call, and returns the events that come with its result.
fn call(world: &World, command: &str, meanwhile: impl FnOnce()) -> Vec<Value> {
    let fields = json!({"tool_use_id": "c1", "tool_input": {"command": command}, "tool_response": {"stdout": ""}});
    world.hook("PreToolUse", fields.clone());
    meanwhile();
    assert_eq!(world.hook("PostToolUse", fields).faults(), "");
    world
        .hook("PostToolBatch", json!({"tool_calls": []}))
        .events()
}

#[test]
fn output_input_and_the_code_pass_through_and_nothing_stays() {
    let world = world();
    let script = "cat; printf 'a\\r\\nb'; echo err >&2; exit 7";
    let ran = world
        .start(TRIPLINE, &["run", "--", "sh", "-c", script], "in\n")
        .finish();
    assert_eq!(
        (ran.code, &*ran.stdout, &*ran.stderr),
        (Some(7), "in\na\r\nb", "err\n")
    );
    assert_eq!(copies(&world), [""; 0].map(PathBuf::from));
}

#[test]
fn a_command_that_cannot_start_is_named_with_a_shell_s_code() {
    let world = world();
    let missing = world.tripline(&["run", "--", "no-such-program"]);
    assert_eq!(
        (missing.code, &*missing.stderr),
        (Some(127), "tripline: no-such-program: command not found\n")
    );
    assert_eq!(world.tripline(&["run", "--", "../prints"]).code, Some(126));
    assert!(copies(&world).is_empty());
}

#[test]
fn where_the_copy_cannot_be_written_the_command_runs_on_and_that_is_said_once() {
    let from_the_start = world();
    from_the_start.write("state", "a file");
    // The next file of the copy cannot be made.
    let later = "rm -r ../state/runs; yes | head -c 20000000 | tr y ' '";
    for (world, script) in [(from_the_start, "true"), (world(), later)] {
        let ran = run_in(&world, "project", &format!("{script}; echo done; exit 3")).finish();
        assert!(ran.code == Some(3) && ran.stdout.ends_with("done\n"));
        assert_eq!(
            ran.stderr.matches("no agent follows it").count(),
            1,
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn the_copy_is_bounded_and_a_request_still_finds_its_server() {
    let world = world();
    let mut server = serve(&world, "project");
    print(&world, &mut server, &"GET /cart 200\n".repeat(1_500_000));
    let files = fs::read_dir(&copies(&world)[0]).unwrap();
    let bytes: u64 = files
        .map(|file| file.unwrap().metadata().unwrap().len())
        .sum();
    assert!(bytes < 13 << 20, "{bytes}");
    prompt(&world);
    let events = call(&world, "curl localhost:4411", || {
        print(&world, &mut server, TRACE)
    });
    assert_eq!(matched(&events), ["TypeError: total is not a function"]);
}

#[test]
fn a_silent_server_is_known_by_the_port_in_its_command() {
    let world = world();
    let mut server = run_in(&world, "project", "PORT=4411 exec tail -n +1 -f ../prints");
    print(&world, &mut server, "started\n");
    prompt(&world);
    let events = call(&world, "curl localhost:4411", || {
        print(&world, &mut server, "GET /cart 500\n")
    });
    assert_eq!(matched(&events), ["GET /cart 500"]);
}

#[test]
fn of_two_sessions_the_one_that_edited_is_woken() {
    let world = world();
    let mut server = serve(&world, "project");
    let other_client = world.bystander();
    let state = world.path("state").display().to_string();
    let other = World::new()
        .with("TRIPLINE_STATE_DIR", &state)
        .with("CLAUDE_PID", &other_client.child.id().to_string());
    let there = json!({"cwd": world.path("project"), "prompt": "go"});
    other.hook("UserPromptSubmit", there.clone());
    other.hook("Stop", there.clone());
    let mut other_waiter = other.start(
        WATCH,
        &["--wait"],
        other.payload("Stop", there.clone()).to_string(),
    );
    prompt(&world);
    edit(&world);
    let waiter = world.waiter();
    print(&world, &mut server, TRACE);
    let woken = waiter.finish().events();
    assert!(
        woken[0]["context"].to_string().contains("cart.js:3:9") && woken[0]["name"] == "web",
        "{woken:?}"
    );
    other_waiter.stays_for(1500);
    let quiet = other.hook("UserPromptSubmit", there).events();
    assert_eq!(matched(&quiet), matched(&woken));
    assert!(!quiet[0].to_string().contains("cart.js:3:9"));
}

#[test]
fn a_run_in_another_tree_or_of_the_client_s_own_agent_is_not_followed() {
    let world = world();
    world.write("other/.git/HEAD", "");
    let _elsewhere = serve(&world, "other");
    let mut own = world.start(TRIPLINE, &["run", "--", "sh", "-c", SERVER], "");
    until("it is up", || !own.output().stdout.is_empty());
    prompt(&world);
    assert_eq!((copies(&world).len(), shells(&world).len()), (2, 0));
}

#[test]
fn a_crash_is_told_though_the_copy_goes() {
    let world = world();
    let script = format!(
        "echo 'listening on port 1'; until [ -s ../prints ]; do sleep 0.02; done; printf '{TRACE}'; exit 1"
    );
    let mut server = run_in(&world, "project", &script);
    until("it is up", || !server.output().stdout.is_empty());
    prompt(&world);
    edit(&world);
    let waiter = world.waiter();
    until("it listens", || shells(&world)[0]["listening"] == true);
    world.append("prints", "go");
    server.finish();
    assert_eq!(
        matched(&world.deliver(&waiter.finish())),
        ["TypeError: total is not a function"]
    );
    assert!(prompt(&world).is_empty() && shells(&world).is_empty());
}

#[test]
fn a_killed_run_is_no_longer_followed_and_is_cleared_away() {
    let world = world();
    let server = serve(&world, "project");
    prompt(&world);
    assert_eq!(shells(&world)[0]["name"], "web");
    server.kill();
    assert!(prompt(&world).is_empty());
    assert!(copies(&world).is_empty() && shells(&world).is_empty());
}

#[test]
fn a_run_takes_rules_triggers_and_mutes_and_is_never_stopped() {
    let world = world();
    world.user_config("[[watch]]\ncommand = 'tail'\ntriggers = [{pattern = 'FATAL', action = 'NOTIFY_AGENT_AND_STOP'}]");
    let mut server = serve(&world, "project");
    prompt(&world);
    let refused = world.tripline(&["add", "web", "-e", "x", "--stop"]);
    assert!(
        refused.stderr.contains("needs a shell to stop"),
        "{refused:?}"
    );
    assert_eq!(world.tripline(&["add", "web", "-e", "slow"]).code, Some(0));
    assert_eq!(world.tripline(&["mute", "web"]).code, Some(0));
    print(&world, &mut server, "slow query\nFATAL\n");
    assert!(prompt(&world).is_empty());
    world.tripline(&["unmute", "web"]);
    let mut events = Vec::new();
    until("the matches have their context", || {
        events = prompt(&world);
        !events.is_empty()
    });
    assert_eq!(matched(&events), ["slow query", "FATAL"]);
    assert!(events[1]["action"] != "NOTIFY_AGENT_AND_STOP");
    world.tripline(&["remove", "web"]);
    prompt(&world);
    assert_eq!(shells(&world).len(), 1);
}

#[test]
fn each_job_of_a_call_is_followed_until_its_writer_is_gone() {
    let world = world();
    world.write(
        "project/two.log",
        "Error: of an earlier job\n    at cart.js:1:1\n",
    );
    prompt(&world);
    edit(&world);
    let command =
        format!("tail -f ../prints > one.log 2>&1 & echo $! > pid; printf '{TRACE}' >> two.log &");
    call(&world, &command, || {
        drop(world.start("/bin/sh", &["-c", &command], "").finish())
    });
    assert_eq!(shells(&world).len(), 2);
    world.hook("Stop", json!({}));
    assert_eq!(
        matched(&world.deliver(&world.waiter().finish())),
        ["TypeError: total is not a function"]
    );
    world.hook("Stop", json!({}));
    let waiter = world.waiter();
    until("one is left", || shells(&world).len() == 1);
    let again = json!({"tool_input": {"command": "nohup tail -f ../prints > new.log &"}});
    assert!(
        world
            .hook("PreToolUse", again)
            .field("additionalContext")
            .contains("one.log")
    );
    world
        .start("/bin/sh", &["-c", "kill $(cat pid)"], "")
        .finish();
    assert_eq!(waiter.finish().code, Some(0));
    assert!(shells(&world).is_empty());
}

#[test]
fn a_log_is_followed_only_if_the_user_s_config_names_it_and_the_module_allows_it() {
    for (name, user_config, is_followed) in [
        ("log/development.log", "", true),
        ("log/development.log", "follow_files = []", false),
        ("own.log", "follow_files = ['own.log']", true),
        (".env", "", false),
    ] {
        let world = world()
            .with("TRIPLINE_MODULE", "s1")
            .with("TRIPLINE_MODULE_VERSION", "2");
        let path = world
            .write(&format!("project/{name}"), "")
            .canonicalize()
            .unwrap();
        world.user_config(user_config);
        world.config("follow_files = ['.env']");
        let refusal = world.hook("SessionStart", json!({})).faults();
        prompt(&world);
        assert!(refusal.contains("a project cannot name files") && shells(&world).is_empty());
        let world = world.with("TRIPLINE_READABLE_LOGS", &json!([path]).to_string());
        prompt(&world);
        assert_eq!(
            shells(&world).len(),
            usize::from(is_followed),
            "{name} {user_config}"
        );
        let world = world.with("TRIPLINE_READABLE_LOGS", "[]");
        prompt(&world);
        assert!(shells(&world).is_empty());
    }
}

#[test]
fn an_error_that_a_server_prints_and_logs_is_told_once() {
    let world = world()
        .with("TRIPLINE_MODULE", "s1")
        .with("TRIPLINE_MODULE_VERSION", "2");
    let log = world
        .write("project/log/development.log", "")
        .canonicalize()
        .unwrap();
    let world = world.with("TRIPLINE_READABLE_LOGS", &json!([log]).to_string());
    let mut server = serve(&world, "project");
    prompt(&world);
    let record = |message| format!("{}\n", json!({"level": "ERROR", "message": message}));
    let events = call(&world, "curl localhost:4411", || {
        print(&world, &mut server, TRACE);
        world.append("project/log/development.log", record(TRACE));
    });
    assert_eq!(matched(&events), ["TypeError: total is not a function"]);
    let events = call(&world, "curl localhost:4411", || {
        world.append("project/log/development.log", record("No such table"))
    });
    assert_eq!(matched(&events), ["ERROR: No such table"]);
}

#[test]
fn a_log_that_is_made_during_the_session_is_read_from_its_start() {
    let world = world()
        .with("TRIPLINE_MODULE", "s1")
        .with("TRIPLINE_MODULE_VERSION", "2");
    let log = world
        .path("project")
        .canonicalize()
        .unwrap()
        .join("storage/logs/laravel.log");
    let world = world.with("TRIPLINE_READABLE_LOGS", &json!([log]).to_string());
    prompt(&world);
    edit(&world);
    assert!(shells(&world).is_empty());
    world.write("project/storage/logs/laravel.log", TRACE);
    prompt(&world);
    let mut events = Vec::new();
    until("the trace is over", || {
        events = prompt(&world);
        !events.is_empty()
    });
    assert_eq!(matched(&events), ["TypeError: total is not a function"]);
}

#[test]
fn a_crash_in_the_midst_of_a_turn_waits_for_its_next_request() {
    let world = world();
    prompt(&world);
    edit(&world);
    prompt(&world);
    let command = format!("printf '{TRACE}' > job.log &");
    call(&world, &command, || {
        drop(world.start("/bin/sh", &["-c", &command], "").finish())
    });
    // A transcript that shows no end of the turn keeps the waiter from waking.
    world.write("transcript", "{\"type\":\"user\"}\n");
    let _waiter = world.waiter();
    until("the job has ended", || shells(&world).is_empty());
    let events = world
        .hook("PostToolBatch", json!({"tool_calls": []}))
        .events();
    assert_eq!(matched(&events), ["TypeError: total is not a function"]);
}
