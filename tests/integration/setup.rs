//! `install`, `uninstall` and `doctor`.

mod forms;
mod harmless;
mod package;
mod versions;

use std::fs;

use serde_json::{Value, json};

use crate::world::{World, read_json};

const SETTINGS: &str = "home/.claude/settings.json";
const FOREIGN: &str = "\u{feff}{\r\n\t\"zeta\": 1.50,\r\n\t\"hooks\": {\r\n\t\t\"PreToolUse\": [{\"matcher\": \"Task|Agent|Workflow\", \"hooks\": [\r\n\
    \t\t\t{\"type\": \"command\", \"command\": \"bash ~/guard.sh\"},\r\n\t\t\t{\"type\": \"command\", \"command\": \"audit\"}]}]\r\n\t},\r\n\t\"alpha\": {}\r\n}";

fn files(folder: &std::path::Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn foreign_entries_and_layout_stay_and_the_script_comes_back() {
    let world = World::new();
    world.write(SETTINGS, FOREIGN);
    world.write(
        "home/guard.sh",
        "echo DISCORD FOREGROUND RULE: of my own bridge",
    );
    assert!(
        world
            .tripline(&["install", "--dry-run"])
            .stdout
            .contains("Would write")
    );
    assert!(world.read(SETTINGS) == FOREIGN);
    let said = world.tripline(&["install"]).stdout;
    for note in [
        "Replaced the bash script `bash ~/guard.sh`",
        "a marker of its own",
        "Assuming a current client",
    ] {
        assert!(said.contains(note), "{said}");
    }
    let installed = world.read(SETTINGS);
    assert!(installed.starts_with("\u{feff}{\r\n\t\"zeta\": 1.50,\r\n"));
    assert!(installed.ends_with("\t\"alpha\": {}\r\n}"));
    assert!(installed.contains("\"audit\""));
    assert!(!installed.contains("guard.sh"));
    assert!(!installed.replace("\r\n", "").contains('\n'));
    assert!(
        world
            .tripline(&["install"])
            .stdout
            .contains("nothing changed")
    );
    assert!(world.read(SETTINGS) == installed);
    assert!(
        world
            .tripline(&["uninstall"])
            .stdout
            .contains("Put back `bash ~/guard.sh`")
    );
    assert_eq!(
        (
            world.read(SETTINGS).as_str(),
            files(&world.path("home/.claude"))
        ),
        (FOREIGN, 1)
    );
}

#[test]
fn parts_add_up_and_later_edits_by_the_user_survive() {
    let world = World::new();
    world.write(
        SETTINGS,
        r#"{"hooks":{"PreToolUse":[{"hooks":[{"command":"/old/tripline-guard"}]}]}}"#,
    );
    let original = world.read(SETTINGS);
    world.tripline(&["install", "--only", "guard"]);
    assert!(!world.read(SETTINGS).contains("tripline-watch"));
    assert!(!world.path("home/.claude/skills").exists());
    world.write(
        SETTINGS,
        world.read(SETTINGS).replacen('{', r#"{"model":"x","#, 1),
    );
    world.tripline(&["install", "--only", "watch"]);
    assert!(world.read(SETTINGS).contains("--hold"));
    assert!(world.read(SETTINGS).contains("--wait"));
    assert!(!world.read(SETTINGS).contains("/old/"));
    world.tripline(&["uninstall"]);
    assert_eq!(
        world.read(SETTINGS),
        original.replacen('{', r#"{"model":"x","#, 1)
    );
}

#[test]
fn project_scope_has_the_plugin_s_hooks_and_names_no_path() {
    let world = World::new();
    world.tripline(&["install", "--scope", "project"]);
    let whole = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("hooks/hooks.json");
    // They are split between the settings and the plugin, each behind a check of PATH.
    let mut installed = read_json(&world.path("project/.claude/settings.json"));
    let plugin = read_json(&world.path("project/.claude/skills/tripline/hooks/hooks.json"));
    let events = installed["hooks"].as_object_mut().unwrap();
    events.extend(plugin["hooks"].as_object().unwrap().clone());
    let mut expected = read_json(&whole);
    // The two say in other words that the executables are missing.
    expected["hooks"]["SessionStart"][0] = events["SessionStart"][0].clone();
    assert_eq!(installed["hooks"], expected["hooks"]);
    world.tripline(&["install", "--scope", "local"]);
    world.tripline(&["uninstall", "--scope", "local"]);
    assert!(
        world
            .read("project/.claude/skills/tripline/hooks/tripline.ts")
            .contains("const WATCH = \"tripline-watch\"")
    );
    world.tripline(&["uninstall"]);
    assert_eq!(
        (files(&world.path("project")), files(&world.path("home"))),
        (0, 0)
    );
}

#[test]
fn a_file_that_does_not_parse_is_left_alone() {
    for (text, cause) in [
        ("{\n  \"a\": 1,\n}", "line 3 column 1"),
        ("{\n  \"hooks\": {\"St", "line 2 column 15"),
        ("{\"hooks\": []}", "`hooks` is not an object"),
        ("{\"hooks\": {\"Stop\": {}}}", "`hooks.Stop` is not a list"),
    ] {
        let world = World::new();
        world.write(SETTINGS, text);
        let ran = world.tripline(&["install"]);
        assert!(ran.code == Some(2), "{ran:?}");
        assert!(
            ran.stderr.contains("settings.json was left alone"),
            "{ran:?}"
        );
        assert!(ran.stderr.contains(cause), "{ran:?}");
        assert_eq!(
            (
                world.read(SETTINGS).as_str(),
                files(&world.path("home/.claude"))
            ),
            (text, 1)
        );
    }
}

#[test]
#[cfg(unix)]
fn a_link_and_its_target_s_mode_stay() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let world = World::new();
    let target = world.write("dotfiles/settings.json", "{ }");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o600)).unwrap();
    fs::create_dir(world.path("home/.claude"))
        .and_then(|()| symlink(&target, world.path(SETTINGS)))
        .unwrap();
    for (command, has_hooks) in [("install", true), ("uninstall", false)] {
        world.tripline(&[command]);
        assert!(world.path(SETTINGS).is_symlink());
        assert!(target.metadata().unwrap().permissions().mode() & 0o777 == 0o600);
        assert_eq!(world.read("dotfiles/settings.json") != "{ }", has_hooks);
    }
}

#[test]
fn a_version_1_record_is_read() {
    let world = World::new();
    world.write(SETTINGS, r#"{"hooks":{"Stop":[{"hooks":[{"command":"tripline-watch"}]}],"PreToolUse":[{"hooks":[{"command":"tripline-watch"}]}]}}"#);
    let replaced = json!({"command": "s", "event": "PreToolUse", "group": 0, "matcher": null, "hook": null, "text": r#"{"hooks":[{"command":"s"}]},"#});
    let record = json!({"version": 1, "created_settings": false, "created_folder": false, "were_empty": {"/hooks/Stop": " "}, "was_blank": null, "replaced": [replaced]});
    world.write("home/.claude/tripline-install.json", record.to_string());
    world.tripline(&["uninstall"]);
    assert_eq!(
        world.read(SETTINGS),
        r#"{"hooks":{"Stop":[ ],"PreToolUse":[{"hooks":[{"command":"s"}]}]}}"#
    );
}

/// What `doctor` fails on, once `damage` is done to a good installation.
fn failures(damage: impl FnOnce(&World)) -> String {
    let world = World::new();
    world.tripline(&["install"]);
    damage(&world);
    let (ran, plain) = (
        world.tripline(&["doctor", "--json"]),
        world.tripline(&["doctor"]),
    );
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let failed: Vec<_> = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["status"] == "fail")
        .collect();
    assert!(failed.iter().all(|check| check["remedy"].is_string()));
    assert!(!plain.stdout.contains('\x1b'));
    assert_eq!(
        [ran.code, plain.code],
        [Some(i32::from(!failed.is_empty())); 2]
    );
    failed
        .iter()
        .map(|check| check["detail"].as_str().unwrap())
        .collect()
}

#[test]
fn doctor_finds_what_keeps_the_hooks_from_working() {
    let edit = |from: &'static str, to: &'static str| {
        move |world: &World| _ = world.write(SETTINGS, world.read(SETTINGS).replace(from, to))
    };
    assert_eq!(failures(|_| {}), "");
    assert!(failures(|world| _ = world.tripline(&["uninstall"])).contains("not registered"));
    assert!(failures(edit("tripline-watch", "moved/tripline-watch")).contains("cannot be started"));
    assert!(
        failures(edit("\"async\": true,", ""))
            .contains("wrongly set up on UserPromptSubmit, PostToolUse, Stop")
    );
    assert!(
        failures(|world| _ = world.write(
            "project/.claude/settings.local.json",
            r#"{"disableAllHooks":true}"#
        ))
        .contains("disableAllHooks")
    );
    assert!(
        failures(|world| world.config("\n[presets]\nx = '('"))
            .contains("tripline.toml:3: presets.x: bad regex")
    );
    assert!(failures(|world| _ = world.write("state", "")).contains("cannot use the state folder"));
}

#[test]
fn doctor_s_samples_are_answered_in_another_host_s_shell() {
    let world = World::new().with("CONTINUE_PROJECT_DIR", "elsewhere");
    world.tripline(&["install"]);
    let ran = world.tripline(&["doctor"]);
    assert_eq!(ran.code, Some(0), "{ran:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn doctor_tries_the_kept_pipe_after_the_user_s_own_profile() {
    for (shell, file) in [("/bin/bash", ".bashrc"), ("/bin/zsh", ".zshrc")] {
        for (profile, status) in [
            ("trap 'echo bye' EXIT", "ok"),
            ("tail() { command tail \"$@\"; }", "warn"),
        ] {
            let world = World::new().with("SHELL", shell);
            world.tripline(&["install"]);
            world.write(&format!("home/{file}"), profile);
            let report: Value =
                serde_json::from_str(&world.tripline(&["doctor", "--json"]).stdout).unwrap();
            let check = report["checks"]
                .as_array()
                .unwrap()
                .iter()
                .find(|check| check["name"] == "pipe")
                .unwrap();
            let is_missing = !std::path::Path::new(shell).exists();
            assert!(
                is_missing || check["status"] == status,
                "{profile}: {check}"
            );
        }
    }
}

#[test]
fn doctor_names_code_mode() {
    const VARIABLE: &str = "CLAUDE_CODE_EXPERIMENTAL_CODE_MODE";
    for (value, is_named) in [("1", true), ("0", false)] {
        let world = World::new().with(VARIABLE, value);
        world.tripline(&["install"]);
        assert_eq!(
            world.tripline(&["doctor"]).stdout.contains(VARIABLE),
            is_named
        );
    }
}

#[test]
#[cfg(unix)]
fn doctor_fails_on_an_old_client() {
    let old_client = |world: &World| {
        let client = world.write("bin/claude", "#!/bin/sh\necho '2.1.100 (Claude Code)'");
        fs::set_permissions(client, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    };
    assert!(failures(old_client).contains("2.1.100 is too old"));
}
