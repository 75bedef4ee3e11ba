//! `doctor` notices parts from another version, and `install` upgrades them.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::world::{World, data};

const OWN: &str = env!("CARGO_PKG_VERSION");
const FOLDER: &str = "project/.claude";
const RECORD: &str = "project/.claude/tripline-install.json";
const MODULE: &str = "project/.claude/skills/tripline/hooks/tripline.ts";
const INSTALL: [&str; 3] = ["install", "--scope", "project"];

/// Each as its detail and its remedy.
fn mismatches(world: &World) -> Vec<String> {
    let report = world.tripline(&["doctor", "--json"]).stdout;
    let report: Value = serde_json::from_str(&report).unwrap();
    let checks = report["checks"].as_array().unwrap().iter();
    let found = checks.filter(|check| check["name"] == "version");
    found
        .map(|check| format!("{} {}", check["detail"], check["remedy"]))
        .collect()
}

/// What that release's `install --scope project` wrote.
fn write_release(world: &World, folder: &Path) {
    for (stored, name) in [
        ("settings.json", "settings.json"),
        ("tripline-install.json", "tripline-install.json"),
        ("plugin.json", "skills/tripline/.claude-plugin/plugin.json"),
        ("hooks.json", "skills/tripline/hooks/hooks.json"),
        ("tripline.ts.txt", "skills/tripline/hooks/tripline.ts"),
        ("tripline-files.json", "skills/tripline/tripline-files.json"),
    ] {
        // The first release kept no list of the plugin's files.
        if let Ok(text) = fs::read(folder.join(stored)) {
            world.write(&format!("{FOLDER}/{name}"), text);
        }
    }
}

#[test]
fn each_release_s_files_are_noticed_and_upgraded() {
    let fresh = World::new();
    fresh.tripline(&INSTALL);
    for (release, version) in [
        ("install-0.1.0", "0.1.0"),
        ("install-2db73ce", "0.1.0"),
        ("install-a05b15b", "0.2.0"),
    ] {
        let world = World::new();
        write_release(&world, &data(release));
        let found = mismatches(&world);
        assert_eq!(found.len(), 2, "{found:?}");
        assert!(found[0].contains(&format!("settings.json is from tripline {version}")));
        assert!(found[1].contains(&format!("tripline.ts is from tripline {version}")));
        world.tripline(&INSTALL);
        assert_eq!(mismatches(&world), [""; 0]);
        for name in [MODULE, "project/.claude/settings.json"] {
            assert_eq!(world.read(name), fresh.read(name));
        }
        assert!(world.tripline(&INSTALL).stdout.contains("nothing changed"));
        world.tripline(&["uninstall"]);
        assert!(!world.path(FOLDER).exists());
    }
}

#[test]
fn a_newer_module_or_newer_settings_ask_for_newer_executables() {
    for (name, shown) in [(MODULE, "tripline.ts"), (RECORD, "settings.json")] {
        let world = World::new();
        world.tripline(&INSTALL);
        world.write(name, world.read(name).replacen(OWN, "99.0.0", 1));
        let found = mismatches(&world).concat();
        assert!(
            found.contains(&format!("{shown} is from tripline 99.0.0")),
            "{found}"
        );
        assert!(found.contains("Upgrade tripline's executables"), "{found}");
    }
}

#[test]
fn a_marketplace_s_plugin_from_another_version_is_noticed() {
    let world = World::new();
    let enabled = json!({"enabledPlugins": {"tripline@tripline": true}});
    world.write(super::SETTINGS, enabled.to_string());
    let installed = json!({"plugins": {"tripline@tripline": [{"version": "0.1.0"}]}});
    world.write(
        "home/.claude/plugins/installed_plugins.json",
        installed.to_string(),
    );
    assert!(mismatches(&world).concat().contains("claude plugin update"));
}

#[test]
#[cfg(unix)]
fn an_older_or_a_newer_executable_is_noticed() {
    for version in ["0.1.0", "99.0.0"] {
        let world = World::new();
        let script = format!("#!/bin/sh\necho tripline-watch {version}\n");
        let watch = world.write("other/tripline-watch", script);
        fs::set_permissions(&watch, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        let settings = json!({"hooks": {"Stop": [{"hooks": [{"command": watch, "args": []}]}]}});
        world.write(super::SETTINGS, settings.to_string());
        let expected =
            format!("tripline-watch is from tripline {version}, but this program is {OWN}");
        assert!(mismatches(&world).concat().contains(&expected));
    }
}
