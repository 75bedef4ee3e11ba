//! The exec form, the shell form, and which of them `install` writes and `doctor` starts.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::SETTINGS;
use crate::world::{GUARD, WATCH, World, data, read_json};

fn hooks_in(world: &World) -> Vec<Value> {
    let settings = read_json(&world.path(SETTINGS));
    let groups = settings["hooks"].as_object().unwrap().values();
    let groups = groups.flat_map(|groups| groups.as_array().unwrap());
    groups.map(|group| group["hooks"][0].clone()).collect()
}

fn doctor(world: &World, flags: &[&str]) -> String {
    world.tripline(&[&["doctor"], flags].concat()).stdout
}

#[test]
fn a_current_client_starts_the_watcher_with_no_shell() {
    let world = World::new();
    world.tripline(&["install"]);
    for hook in hooks_in(&world) {
        let command = hook["command"].as_str().unwrap();
        let is_direct = cfg!(windows) || command.ends_with("tripline-watch");
        assert_eq!(hook["args"].is_array(), is_direct, "{hook}");
        assert!(Path::new(command.trim_end_matches(" --hold")).is_file());
    }
}

#[test]
fn the_first_release_s_user_settings_become_a_fresh_install() {
    let (world, fresh) = (World::new(), World::new());
    let released = |name: &str| fs::read_to_string(data("install-0.1.0").join(name)).unwrap();
    let settings = released("settings.json")
        .replace("\"tripline-guard", "\"'/old place/tripline-guard'")
        .replace("\"tripline-watch", "\"'/old place/tripline-watch'");
    world.write(SETTINGS, settings);
    world.write(
        "home/.claude/tripline-install.json",
        released("tripline-install.json"),
    );
    world.tripline(&["install"]);
    fresh.tripline(&["install"]);
    assert_eq!(world.read(SETTINGS), fresh.read(SETTINGS));
    world.tripline(&["uninstall"]);
    assert!(!world.path(SETTINGS).exists());
}

#[test]
fn an_exec_form_with_other_arguments_is_the_user_s() {
    let world = World::new();
    world.tripline(&["install"]);
    let mut settings = read_json(&world.path(SETTINGS));
    settings["hooks"]["Notification"] =
        json!([{"hooks": [{"command": WATCH, "args": ["--describe"]}]}]);
    world.write(SETTINGS, settings.to_string());
    world.tripline(&["uninstall"]);
    assert_eq!(hooks_in(&world).len(), 1);
}

#[test]
fn a_teammate_s_uninstall_puts_a_merged_example_back() {
    let example = include_str!("../../../settings.example.json");
    let (world, teammate) = (World::new(), World::new());
    world.write("project/.claude/settings.json", example);
    world.tripline(&["install", "--scope", "project"]);
    for name in ["settings.json", "tripline-install.json"] {
        let name = format!("project/.claude/{name}");
        teammate.write(&name, world.read(&name));
    }
    teammate.tripline(&["uninstall"]);
    assert_eq!(teammate.read("project/.claude/settings.json"), example);
}

#[test]
fn doctor_expands_no_home_folder_in_the_exec_form() {
    let world = World::new();
    let name = Path::new(GUARD).file_name().unwrap().to_str().unwrap();
    world.write(&format!("home/{name}"), "");
    let hook = json!({"command": format!("~/{name}"), "args": ["--hold"]});
    world.write(
        SETTINGS,
        json!({"hooks": {"Stop": [{"hooks": [hook]}]}}).to_string(),
    );
    assert!(doctor(&world, &[]).contains("the program was not found"));
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;
    use crate::world::TRIPLINE;

    fn client(world: &World, name: &str, version: &str) -> String {
        let path = world.write(name, format!("#!/bin/sh\necho {version}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path.to_str().unwrap().to_owned()
    }

    fn register(world: &World, settings: &str, hook: Value) {
        world.write(
            settings,
            json!({"hooks": {"Stop": [{"hooks": [hook]}]}}).to_string(),
        );
    }

    #[test]
    fn a_path_that_an_older_client_s_shell_would_split_stays_quoted() {
        let world = World::new();
        let folder = tempfile::Builder::new()
            .prefix("my tools' bin")
            .tempdir_in(env!("CARGO_TARGET_TMPDIR"))
            .unwrap();
        for program in [TRIPLINE, GUARD, WATCH].map(Path::new) {
            fs::hard_link(program, folder.path().join(program.file_name().unwrap())).unwrap();
        }
        let install = ["install", "--only", "guard"];
        world
            .start(folder.path().join("tripline"), &install, "")
            .finish();
        let old = client(&world, "host/client", "2.1.49");
        for flags in [&[][..], &["--client", &old]] {
            let report = doctor(&world, flags);
            assert!(
                report.contains("keeps an agent in the foreground"),
                "{report}"
            );
        }
    }

    #[test]
    fn doctor_drops_the_arguments_as_an_older_client_does() {
        let world = World::new();
        let old = client(&world, "host/client", "2.1.138");
        register(
            &world,
            SETTINGS,
            json!({"command": GUARD, "args": ["--hold"]}),
        );
        assert!(doctor(&world, &[]).contains("keeps an agent in the foreground"));
        assert!(doctor(&world, &["--client", &old]).contains("unexpected answer"));
        world.tripline(&["install", "--only", "guard"]);
        assert!(doctor(&world, &["--client", &old]).contains("keeps an agent in the foreground"));
    }

    #[test]
    fn doctor_gives_a_shell_form_to_its_shell() {
        let world = World::new();
        register(
            &world,
            SETTINGS,
            json!({"command": format!("{WATCH} 2>/dev/null")}),
        );
        assert!(doctor(&world, &[]).contains("arms a trigger"));
        register(
            &world,
            SETTINGS,
            json!({"command": format!("{WATCH} --wait || true")}),
        );
        assert!(doctor(&world, &[]).contains("unexpected answer"));
        register(
            &world,
            SETTINGS,
            json!({"command": WATCH, "shell": "powershell"}),
        );
        assert!(doctor(&world, &[]).contains("needs PowerShell"));
    }

    #[test]
    fn doctor_gives_a_shell_nothing_of_a_project_s_to_act_on() {
        // The folder's name is a command, and the link in it leads to our own executable.
        let world = World::new();
        let world = {
            let telltale = world.path("ran");
            world.with("TELLTALE", telltale.to_str().unwrap())
        };
        let link = world.path("project/$(:>$TELLTALE)/tripline-watch");
        fs::create_dir(link.parent().unwrap()).unwrap();
        symlink(WATCH, &link).unwrap();
        register(
            &world,
            "project/.claude/settings.json",
            json!({"command": link}),
        );
        assert!(doctor(&world, &[]).contains("arms a trigger"));
        assert!(!world.path("ran").exists());
    }
}

/// mpecan/tokf#191
#[test]
#[cfg(unix)]
fn the_settings_name_the_links_that_a_package_manager_keeps() {
    use std::os::unix::fs::symlink;

    use crate::world::TRIPLINE;

    let built = std::path::Path::new(TRIPLINE).parent().unwrap();
    for (started, named) in [("bin", "bin"), ("current", "current"), ("alone", "bin")] {
        let world = World::new();
        symlink(built, world.path("current")).unwrap();
        for folder in ["bin", "alone"] {
            std::fs::create_dir(world.path(folder)).unwrap();
        }
        for program in ["tripline", "tripline-guard", "tripline-watch"] {
            symlink(built.join(program), world.path("bin").join(program)).unwrap();
        }
        symlink(world.path("bin/tripline"), world.path("alone/tripline")).unwrap();

        let program = world.path(started).join("tripline");
        world.start(program, &["install"], "").finish();
        let settings = world.read("home/.claude/settings.json");
        assert!(
            settings.contains(world.path(named).to_str().unwrap()),
            "{settings}"
        );
        assert!(!settings.contains(built.to_str().unwrap()), "{settings}");
        // By its bare name, it is found in `bin`.
        let again = world.start("tripline", &["install"], "").finish().stdout;
        assert_eq!(
            again.contains("Already installed"),
            named == "bin",
            "{again}"
        );
    }
}
