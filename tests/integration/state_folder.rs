//! A state folder that also holds the user's own files.
#![cfg(unix)]

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::world::{WATCH, World};

fn age_by_a_month(world: &World, folder: &str) {
    let month_ago = SystemTime::now() - Duration::from_secs(30 * 86_400);
    let folder = File::open(world.path(folder)).unwrap();
    folder.set_modified(month_ago).unwrap();
}

#[test]
fn a_sweep_spares_folders_that_only_have_a_name_like_ours() {
    let world = World::new();
    let files = [
        "state/session-notes/monday.md",
        "state/session-marks/mark-twain",
        "state/session-mixed/watch.json",
        "state/session-mixed/todo.txt",
        "state/session-nested/watch.json/kept",
        "state/pid-1-2/tuning.csv",
        "elsewhere/watch.json",
    ];
    for file in files {
        world.write(file, "mine");
    }
    fs::create_dir(world.path("state/session-empty")).unwrap();
    symlink(world.path("elsewhere"), world.path("state/pid-1-3")).unwrap();
    for name in ["notes", "marks", "mixed", "nested", "empty"] {
        age_by_a_month(&world, &format!("state/session-{name}"));
    }

    world.hook("SessionStart", json!({}));

    for file in files {
        assert_eq!(world.read(file), "mine");
    }
    assert!(world.path("state/session-empty").is_dir());
    assert!(world.path("state/pid-1-3").is_symlink());
}

#[test]
fn the_end_of_a_session_spares_a_folder_that_was_there_before_it() {
    let world = World::new().with("CLAUDE_PID", "");
    world.write("state/session-s1/plan.md", "mine");
    world.arm("b1", json!([{"pattern": "x"}]));
    world.hook("SessionEnd", json!({}));
    assert_eq!(world.read("state/session-s1/plan.md"), "mine");
}

#[test]
fn the_mode_of_an_existing_folder_stays() {
    let world = World::new();
    world.write("state/index.html", "");
    fs::set_permissions(world.path("state"), fs::Permissions::from_mode(0o755)).unwrap();
    world.arm("b1", json!([{"pattern": "x"}]));
    let mode = |path: std::path::PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(world.path("state")), 0o755);
    assert_eq!(mode(world.client_dir()), 0o700);
}

#[test]
fn a_fault_is_not_logged_into_another_file() {
    let (named_alike, linked) = (World::new(), World::new());
    named_alike.write("state/faults.jsonl", "mine");
    fs::create_dir(linked.path("state")).unwrap();
    symlink(
        linked.write("profile", "mine"),
        linked.path("state/faults.jsonl"),
    )
    .unwrap();
    for world in [named_alike, linked] {
        let ran = world.start(WATCH, &[], "not JSON").finish();
        assert!(ran.stderr.contains("not a JSON object"));
        assert_eq!(world.read("state/faults.jsonl"), "mine");
    }
}
