//! `scan`, `watch`, `status`, `add`, `remove`, `demo` and `completions`.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::world::{INTERRUPT, TRIPLINE, World, events_in, matched, until};

#[test]
fn scan_reads_stdin_and_exits_as_grep_does() {
    let world = World::new();
    world.config("[presets]\nready = 'warmed up'\nDeployed = '^at \\S+'");
    let flags = [
        "scan",
        "-",
        "--preset",
        "ready",
        "--preset",
        "deployed",
        "--interrupt",
        "-x",
        "--context",
        "1",
    ];
    let events = events_in(
        &world
            .start(TRIPLINE, &flags, "ready in 1 ms\nwarmed up\nat home\n-x")
            .finish()
            .stdout,
    );
    assert_eq!(matched(&events), ["warmed up", "at home", "-x"]);
    assert_eq!(
        (&events[0]["context"], &events[2]["action"]),
        (&json!(["at home"]), &json!(INTERRUPT))
    );
    for (arguments, code, cause) in [
        (&["scan", "-", "-e", "x"][..], 1, ""),
        (&["scan", "-", "-e", "("], 2, "unclosed group"),
        (&["scan", "missing", "-e", "x"], 2, "cannot read missing"),
        (&["scan", "-"], 2, "give at least one of"),
        (
            &["scan", "-", "--preset", "nope"],
            2,
            "the presets are build, deployed, error, prompt, ready, test-failed",
        ),
    ] {
        let ran = world.tripline(arguments);
        assert!(ran.code == Some(code), "{ran:?}");
        assert!(ran.stderr.contains(cause), "{ran:?}");
    }
}

#[test]
fn a_large_file_scans_as_a_stream_does() {
    let world = World::new();
    let log: String = (0..340)
        .map(|n| format!("E {n}\n{}\n", "x".repeat(50_000 + n)))
        .collect();
    world.write("project/-", "the name of stdin");
    world.write("project/log", &log);
    let scan = |file| {
        world
            .start(
                TRIPLINE,
                &["scan", file, "-e", "^E", "--context", "1"],
                &log,
            )
            .finish()
            .stdout
    };
    assert_eq!(
        (
            scan("log").replace(":\"log\"", ":\"-\""),
            scan("log").lines().count()
        ),
        (scan("-"), 340)
    );
}

/// Starts `scan` for `^E`, with pipes for its input and output.
fn spawn_scan(world: &World, file: &str) -> Child {
    Command::new(TRIPLINE)
        .args(["scan", file, "-e", "^E"])
        .current_dir(world.path("project"))
        .env("HOME", world.path("home"))
        .env("USERPROFILE", world.path("home"))
        .env("CLAUDE_CONFIG_DIR", world.path("home/.claude"))
        .env_remove("CLAUDE_PROJECT_DIR")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

/// A `scan -` whose input stays open until `finish`.
struct LiveScan {
    child: Child,
    input: ChildStdin,
    events: Receiver<Value>,
}

impl LiveScan {
    fn start(world: &World) -> Self {
        let mut child = spawn_scan(world, "-");
        let input = child.stdin.take().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, events) = channel();
        thread::spawn(move || {
            for line in output.lines() {
                let event = serde_json::from_str(&line.unwrap()).unwrap();
                sender.send(event).unwrap();
            }
        });
        Self {
            child,
            input,
            events,
        }
    }

    fn write(&mut self, text: &str) {
        self.input.write_all(text.as_bytes()).unwrap();
    }

    #[track_caller]
    fn next_event(&self) -> Value {
        self.events.recv_timeout(Duration::from_secs(60)).unwrap()
    }

    /// Closes the input, and returns the events that have not been taken.
    fn finish(mut self) -> Vec<Value> {
        drop(self.input);
        self.child.wait().unwrap();
        self.events.iter().collect()
    }
}

#[test]
fn scan_prints_a_match_while_the_pipe_is_open_and_quiet() {
    let world = World::new();
    let mut scan = LiveScan::start(&world);
    scan.write("E one\nafter\n");
    assert_eq!(scan.next_event()["context"], json!(["after"]));
    scan.write("Enter a name: ");
    assert_eq!(scan.next_event()["matchedLine"], "Enter a name:");
    scan.write("Ada\nE last");
    assert_eq!(matched(&scan.finish()), ["E last"]);
}

#[test]
fn scan_prints_a_match_while_the_pipe_never_falls_quiet() {
    for (start, filler) in [("E\n", "more\n"), ("E\n", "\n"), ("E", ".")] {
        let world = World::new();
        let mut scan = LiveScan::start(&world);
        scan.write(start);
        until("the event has come", || {
            scan.write(filler);
            scan.events.try_recv().is_ok()
        });
        assert_eq!(scan.finish().len(), 0);
    }
}

#[test]
fn scan_keeps_its_matches_when_the_file_is_truncated_under_it() {
    let world = World::new();
    let line = format!("E {}\n", "x".repeat(97));
    let path = world.write("project/log", line.repeat(100_000));
    let mut child = spawn_scan(&world, "log");
    // Its output is not read yet, so the scan blocks near the start of the file.
    let mut output = BufReader::new(child.stdout.take().unwrap());
    output.fill_buf().unwrap();
    fs::write(path, "").unwrap();
    let mut printed = String::new();
    output.read_to_string(&mut printed).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(0));
    let events = events_in(&printed);
    assert!(events.len() < 100_000);
    // The last line that was read is reported, so no match was still waiting for context.
    assert_eq!(events.last().unwrap()["line"], events.len());
    assert_eq!(events.last().unwrap()["context"], Value::Null);
}

#[test]
fn watch_survives_a_late_file_truncation_and_rotation() {
    let world = World::new();
    let mut watcher = world.start(
        TRIPLINE,
        &["watch", "logs/app", "-e", "^E", "--shell-id", "app"],
        "",
    );
    watcher.stays_for(100);
    let mut expect = |lines: &[&str]| {
        until("the lines have come", || {
            matched(&events_in(&watcher.output().stdout)) == lines
        })
    };
    world.write("project/logs/app", "E late, on a long line\n");
    expect(&["E late, on a long line"]);
    let path = world.write("project/logs/app", "E cut\n");
    expect(&["E late, on a long line", "E cut"]);
    fs::rename(&path, path.with_extension("1")).unwrap();
    world.append("project/logs/app.1", "E old");
    world.write("project/logs/app", "E cut\n");
    expect(&["E late, on a long line", "E cut", "E old", "E cut"]);
    assert_eq!(events_in(&watcher.output().stdout)[3]["shellId"], "app");
}

#[test]
fn watch_once_and_within_end_it() {
    let world = World::new();
    world.write("project/log", "a\nb\na\n");
    let once = world.tripline(&[
        "watch", "log", "-e", "a", "-e", "z", "--once", "--within", "60",
    ]);
    assert_eq!((once.code, events_in(&once.stdout).len()), (Some(0), 1));
    let late = world.tripline(&["watch", "log", "-e", "z", "--within", "0.1"]);
    assert_eq!(
        (late.code, &events_in(&late.stdout)[0]["lastLines"]),
        (Some(1), &json!(["a", "b", "a"]))
    );
}

#[test]
fn add_status_and_remove_work_on_a_shell_that_had_no_triggers() {
    let world = World::new();
    world.write("b1", "READY before\nnoise\n");
    let waiter = world.arm_waiter("b1", json!([]));
    assert!(
        world
            .tripline(&["add", "b1", "-e", "READY", "-e", "WARN"])
            .stdout
            .contains("line 1: \"READY before\"")
    );
    world.append("b1", "READY \x1b]0;title\x07after\u{9b}\n");
    let events = world.deliver(&waiter.finish());
    assert_eq!(
        (matched(&events), &events[0]["line"]),
        (vec!["READY after\u{9b}"], &json!(3))
    );

    let status = world.tripline(&["status", "--json"]).reply();
    assert_eq!(
        status["shells"][0]["triggers"][0],
        json!({"pattern": "READY", "action": "NOTIFY_AGENT", "armed": true, "count": 1})
    );
    let plain = world.tripline(&["status"]).stdout;
    assert!(plain.contains("1 × /READY/"), "{plain}");
    assert!(!plain.contains(['\x1b', '\u{9b}']), "{plain}");

    assert_eq!(
        world.tripline(&["remove", "b1", "-e", "READY"]).code,
        Some(0)
    );
    world.append("b1", "READY\nWARN\n");
    assert_eq!(matched(&world.waiter().finish().events()), ["WARN"]);
    assert!(
        world
            .tripline(&["remove", "b1", "-e", "READY"])
            .stderr
            .contains("has no trigger /READY/")
    );
    assert!(
        world
            .tripline(&["add", "b2", "-e", "x"])
            .stderr
            .contains("no running background shell has the id `b2`")
    );
}

#[test]
fn the_demo_shows_a_break_a_match_and_a_denial_and_leaves_nothing() {
    let world = World::new()
        .with("TRIPLINE_GUARD", "never")
        .with("PATH", "/usr/bin:/bin");
    let shown = world.tripline(&["demo"]).stdout;
    let breaks = shown.matches(r#""matchedLine":"cart.ts(1,1): error"#);
    assert_eq!(breaks.count(), 1, "{shown}");
    assert!(
        cfg!(windows) || shown.contains("added     | cart.ts(3,30): error TS2304"),
        "{shown}"
    );
    assert!(shown.contains("the turn ends, and nothing is sent"));
    assert!(shown.contains(r#""matchedLine":"webpack compiled successfully"#));
    assert!(shown.contains(r#""permissionDecision":"deny""#));
    assert!(!world.path("state").exists());
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(
            World::new()
                .tripline(&["completions", shell])
                .stdout
                .contains("uninstall")
        );
    }
}
