//! `tripline init`, and the schema of the file that it writes.

use crate::world::World;

const CONFIG: &str = "project/.claude/tripline.toml";

#[test]
fn the_starter_is_printed_and_saved_only_where_there_is_no_config() {
    let world = World::new();
    let printed = world.tripline(&["init"]).stdout;
    assert!(!world.path(CONFIG).exists());
    assert_eq!(world.tripline(&["init", "--write"]).code, Some(0));
    assert_eq!(world.read(CONFIG), printed);
    assert!(
        world
            .tripline(&["rules"])
            .stdout
            .contains("No standing rules")
    );

    world.config("follow_all = false");
    assert!(
        world
            .tripline(&["init", "--write"])
            .stderr
            .contains("left alone")
    );
    assert_eq!(world.read(CONFIG), "follow_all = false");
}

#[test]
fn every_setting_of_the_starter_works_without_its_comment_sign() {
    let world = World::new();
    world.config(&world.tripline(&["init"]).stdout.replace("\n# ", "\n"));
    let armed = world.tripline(&["rules", "npm run worker"]);
    assert!(armed.stdout.contains("/queue is full/"), "{armed:?}");
    assert_eq!(
        world.hook("SessionStart", serde_json::json!({})).faults(),
        ""
    );
}

#[test]
#[cfg(unix)]
fn a_link_out_of_the_project_is_not_written_through() {
    let world = World::new();
    world.write("outside/tripline.toml", "");
    std::os::unix::fs::symlink(world.path("outside"), world.path("project/.claude")).unwrap();
    assert_eq!(world.tripline(&["init", "--write"]).code, Some(2));
    assert_eq!(world.read("outside/tripline.toml"), "");
}

#[test]
fn the_shipped_schema_is_current() {
    assert_eq!(
        World::new().tripline(&["schema"]).stdout,
        include_str!("../../tripline.schema.json"),
        "run `cargo run -- schema > tripline.schema.json`"
    );
}
