//! A log gives the clean file's events in every encoding that a BOM names.

use std::fs;

use serde_json::{Value, json};

use crate::world::{TRIPLINE, World, events_in, matched, until};

/// In UTF-16, `Ċ` and `上` each hold a byte that is `\n` in UTF-8.
const LOG: &str = "E début 🚀\r\nĊ 上\r\n\r\n\x1b[31mE\x1b[0m two\r\nlast\r\n";

#[derive(Clone, Copy, Debug)]
enum Saved {
    Utf8,
    Utf16Le,
    Utf16Be,
}

const ALL: [Saved; 3] = [Saved::Utf8, Saved::Utf16Le, Saved::Utf16Be];

impl Saved {
    fn bytes(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into(),
            Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }

    fn with_bom(self, text: &str) -> Vec<u8> {
        self.bytes(&format!("\u{feff}{text}"))
    }
}

fn next_hook(world: &World) -> Vec<Value> {
    let prompt = json!({"prompt": "go on"});
    world.hook("UserPromptSubmit", prompt).events()
}

#[test]
fn scan_gives_the_clean_events_from_a_file_and_from_stdin() {
    let world = World::new();
    let scan = |file: &str, bytes: &[u8]| {
        world.write("project/log", bytes);
        let process = world.start(TRIPLINE, &["scan", file, "-e", "^E"], bytes);
        events_in(&process.finish().stdout)
    };
    for file in ["log", "-"] {
        let clean = scan(file, LOG.as_bytes());
        assert_eq!(matched(&clean), ["E début 🚀", "E two"]);
        for saved in ALL {
            assert_eq!(scan(file, &saved.with_bom(LOG)), clean, "{saved:?}");
        }
    }
}

#[test]
fn watch_follows_rotation_and_rewriting_to_another_encoding() {
    let world = World::new();
    let path = world.write("project/log", Saved::Utf16Le.with_bom("E é1\r\n"));
    let mut watcher = world.start(TRIPLINE, &["watch", "log", "-e", "^E"], "");
    let mut expect = |lines: &[&str]| {
        until("the lines have come", || {
            matched(&events_in(&watcher.output().stdout)) == lines
        });
    };
    expect(&["E é1"]);
    fs::rename(&path, path.with_extension("1")).unwrap();
    world.write("project/log", "E é2\n");
    expect(&["E é1", "E é2"]);
    world.write("project/log", Saved::Utf16Be.with_bom("E é3\r\n"));
    expect(&["E é1", "E é2", "E é3"]);
}

#[test]
fn a_timeout_shows_the_last_lines_of_a_short_and_a_long_log() {
    let world = World::new();
    let last_lines = |bytes: &[u8]| {
        world.write("project/log", bytes);
        let ran = world.tripline(&["watch", "log", "-e", "never", "--within", "0.01"]);
        events_in(&ran.stdout)[0]["lastLines"].clone()
    };
    for saved in ALL {
        assert_eq!(
            last_lines(&saved.with_bom(LOG)),
            json!(["E début 🚀", "Ċ 上", "E two", "last"])
        );
        let long = saved.with_bom(&"é 🚀\r\n".repeat(5000));
        assert_eq!(last_lines(&long), json!(vec!["é 🚀"; 10]), "{saved:?}");
    }
}

#[test]
fn a_shell_is_decoded_across_hooks_as_it_grows_by_odd_counts() {
    for saved in ALL {
        let world = World::new();
        world.arm("b1", json!([{"pattern": "^E.*!$", "context": 0}]));
        let mut events = Vec::new();
        for piece in saved.with_bom("Ċ\r\nE 🚀🚀!\r\n").chunks(3) {
            world.append("b1", piece);
            events.extend(next_hook(&world));
        }
        events.extend(world.end("b1").events());
        assert_eq!(matched(&events), ["E 🚀🚀!"], "{saved:?}");
        assert_eq!(events[0]["line"], 2);
    }
}

#[test]
fn add_reports_earlier_matches_and_goes_on_in_the_same_encoding() {
    for saved in ALL {
        let world = World::new();
        world.write("b1", saved.with_bom("Ċ\r\nE é before\r\n"));
        let waiter = world.arm_waiter("b1", json!([]));
        let added = world.tripline(&["add", "b1", "-e", "^E é"]).stdout;
        assert!(added.contains("line 2: \"E é before\""), "{added}");
        world.append("b1", saved.bytes("E é after\r\n"));
        assert_eq!(matched(&world.deliver(&waiter.finish())), ["E é after"]);
    }
}
