//! `tripline rules` and `tripline presets`.

use crate::world::World;

fn configured() -> World {
    let world = World::new();
    world.user_config("[[watch]]\ncommand = 'npm'\ntriggers = [{ preset = 'error' }]");
    world.config(
        "[[watch]]\ncommand = 'make'\ntriggers = [{ silence = 5 }]\n\
         [[watch]]\ncommand = 'run dev'\ntriggers = [{ preset = 'error', once = true }, { pattern = 'up' }]\n\
         [presets]\nReady = 'mine'",
    );
    world
}

/// The output's lines, with paths from the world's root on.
fn output(world: &World, arguments: &[&str]) -> Vec<String> {
    let root = world.path("");
    let real_root = root.canonicalize().unwrap().join("");
    let text = world.tripline(arguments).stdout;
    let text = text
        .replace(real_root.to_str().unwrap(), "")
        .replace(root.to_str().unwrap(), "");
    text.lines().map(|line| line.replace('\\', "/")).collect()
}

#[test]
fn rules_are_listed_with_their_files() {
    assert_eq!(
        output(&configured(), &["rules"])[..4],
        [
            "npm  home/.claude/tripline.toml:2",
            r#"  {"preset":"error"}"#,
            "make  project/.claude/tripline.toml:2",
            r#"  {"silence":5}"#
        ]
    );
}

#[test]
fn a_command_shows_what_each_rule_arms() {
    let world = configured();
    assert_eq!(
        output(&world, &["rules", "npm", "run", "dev", "--port", "1"]),
        [
            "npm  home/.claude/tripline.toml:2",
            "  arms   preset error",
            "run dev  project/.claude/tripline.toml:5",
            "  skips  preset error (once): an earlier rule has it, or a limit is reached",
            "  arms   /up/",
        ]
    );
    assert_eq!(world.tripline(&["rules", "make all"]).code, Some(0));
    assert_eq!(world.tripline(&["rules", "cargo run"]).code, Some(1));
}

#[test]
fn a_broken_rule_is_named_and_its_text_stays_text() {
    let world = World::new();
    world.config("[[watch]]\ncommand = \"\\u001b[2J(\"\ntriggers = []");
    for arguments in [&["rules"][..], &["rules", "npm"]] {
        let ran = world.tripline(arguments);
        assert!(
            ran.stderr
                .contains("tripline.toml:2: watch.command: bad regex"),
            "{ran:?}"
        );
        assert!(!(ran.stdout + &ran.stderr).contains('\x1b'));
    }
}

#[test]
fn the_presets_listed_are_those_that_a_trigger_can_name() {
    let world = World::new();
    let listed = output(&world, &["presets"]);
    let names: Vec<_> = listed
        .iter()
        .filter_map(|line| line.split(' ').next())
        .collect();
    let refused = world.tripline(&["presets", "redy"]);
    assert_eq!(refused.code, Some(2));
    assert_eq!(
        refused
            .stderr
            .trim_end()
            .split_once("the presets are ")
            .unwrap()
            .1,
        names.join(", ")
    );
}

#[test]
fn a_preset_is_shown_in_full_and_the_config_s_replaces_it() {
    let world = configured();
    assert_eq!(
        output(&world, &["presets", "READY"]),
        ["ready  project/.claude/tripline.toml:8", "mine"]
    );
    let shown = world.tripline(&["presets", "error"]).stdout;
    assert!(shown.contains(include_str!(
        "../../crates/watch/src/trigger/presets/error.txt"
    )));
}
