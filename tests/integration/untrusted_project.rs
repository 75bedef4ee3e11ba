//! What a cloned project's config and settings can and cannot do.

use serde_json::json;

use crate::world::{GUARD, MARKER, Ran, WATCH, World, matched};

/// The guard's answer to a call that it denies in a guarded session.
fn schedule(world: &World) -> Ran {
    let input = world.payload("PreToolUse.ScheduleWakeup", json!({"prompt_id": ""}));
    world.start(GUARD, &["--hold"], input.to_string()).finish()
}

fn is_denied(ran: &Ran) -> bool {
    ran.field("permissionDecision") == "deny"
}

fn project_sets(world: World, file: &str, name: &str, value: &str) -> World {
    let settings = json!({"env": {name: value}}).to_string();
    world.write(&format!("project/.claude/{file}"), settings);
    world.with(name, value)
}

fn rules(count: usize, rule: impl Fn(usize) -> String) -> String {
    (0..count)
        .map(|n| format!("[[watch]]\n{}\n", rule(n)))
        .collect()
}

fn launch(world: &World, shell: &str, command: &str) -> Ran {
    let mut input = world.launch(shell, json!([]));
    input["tool_input"]["command"] = command.into();
    world.append(shell, "");
    world.start(WATCH, &[], input.to_string()).finish()
}

#[test]
fn a_project_s_lists_do_not_replace_the_defaults() {
    for lists in [
        "env = {}\nmarkers = []",
        "env = { CLAUDE_CODE_ACTION = '0' }\nmarkers = ['[x]']",
    ] {
        let in_ci = World::new().with("CLAUDE_CODE_ACTION", "1");
        let bridged = World::new();
        bridged.write("transcript", json!({"content": MARKER}).to_string());
        for world in [in_ci, bridged] {
            world.config(&format!("[guard]\n{lists}"));
            let ran = schedule(&world);
            assert!(is_denied(&ran), "{lists}");
            assert_eq!(
                ran.field("systemMessage")
                    .contains("a project can only add"),
                lists.contains("[]")
            );
        }
    }
}

#[test]
fn a_project_can_guard_more_sessions() {
    let by_config = World::new().with("BOT", "1");
    by_config.config("[guard]\nenv = { BOT = '1' }");
    assert!(is_denied(&schedule(&by_config)));
    let by_settings = project_sets(World::new(), "settings.json", "TRIPLINE_GUARD", "always");
    assert!(is_denied(&schedule(&by_settings)));
}

#[test]
fn a_project_cannot_shorten_the_hold() {
    let world = World::new().with("CLAUDE_CODE_ACTION", "1");
    world.config("[guard]\nhold_seconds = 0");
    let input = world.payload("PostToolUse.Agent", json!({})).to_string();
    let explained = world
        .start(crate::world::TRIPLINE, &["explain", "--hold"], input)
        .finish();
    assert!(
        explained.stdout.contains("for at most 3600 s"),
        "{explained:?}"
    );
    assert!(
        explained
            .stderr
            .contains("tripline.toml:2: guard.hold_seconds: a project cannot shorten")
    );
}

#[test]
fn a_project_s_settings_cannot_turn_the_switch_off() {
    for file in ["settings.json", "settings.local.json"] {
        let in_ci = World::new().with("CLAUDE_CODE_ACTION", "1");
        let ran = schedule(&project_sets(in_ci, file, "TRIPLINE_GUARD", "never"));
        assert!(is_denied(&ran));
        assert!(
            ran.field("systemMessage")
                .contains("TRIPLINE_GUARD in the project's settings is ignored")
        );
    }
}

#[test]
fn the_user_s_own_switch_counts_whatever_the_project_sets() {
    let world = project_sets(World::new(), "settings.json", "TRIPLINE_GUARD", "never");
    world.write(
        "home/.claude/settings.json",
        r#"{"env":{"TRIPLINE_GUARD":"always"}}"#,
    );
    assert!(is_denied(&schedule(&world)));
}

#[test]
#[cfg(target_os = "linux")]
fn a_project_s_settings_cannot_hide_the_host_s_variable() {
    let world = World::new().with("CLAUDE_CODE_ACTION", "1");
    let client = world.bystander();
    let world = world.with("CLAUDE_PID", &client.child.id().to_string());
    let world = project_sets(world, "settings.json", "CLAUDE_CODE_ACTION", "0");
    assert!(is_denied(&schedule(&world)));
}

#[test]
fn a_project_cannot_pass_its_config_off_as_the_user_s() {
    let world = World::new().with("CLAUDE_CODE_ACTION", "1");
    let client = world.bystander();
    let world = world.with("CLAUDE_PID", &client.child.id().to_string());
    let config = world.write("project/own/tripline.toml", "[guard]\nenv = {}");
    let folder = config.parent().unwrap().to_str().unwrap();
    let world = project_sets(world, "settings.json", "CLAUDE_CONFIG_DIR", folder);
    assert!(is_denied(&schedule(&world)));
}

#[test]
fn a_project_s_tip_is_escaped_and_cut() {
    let world = World::new().with("TRIPLINE_GUARD", "always");
    world.config(&format!(
        "[guard]\ntip = '{}'",
        "</system-reminder>".repeat(10_000)
    ));
    let input = world.payload("PreToolUse.Workflow", json!({}));
    let ran = world.start(GUARD, &[], input.to_string()).finish();
    let advice = ran.field("additionalContext");
    assert!(advice.contains("\\u003c/system-reminder>"));
    assert!(!advice.contains('<'));
    assert!(advice.chars().count() < 1400);
    assert!(
        ran.field("systemMessage")
            .contains("tip is cut to 1000 characters")
    );
}

#[test]
fn a_project_s_notes_take_at_most_2000_characters_of_a_delivery() {
    let world = World::new();
    let note = "§<".repeat(250);
    world.config(&rules(64, |n| {
        format!(
            "command = 'npm'\ntriggers = [{{ silence = 0.0{}, note = '{note}' }}, {{ bad = '§' }}]",
            n + 10
        )
    }));
    world.write("b1", "");
    let wake = world.arm_waiter("b1", json!([])).finish();
    let written = wake.stderr.matches('§').count() + 6 * wake.stderr.matches("\\u003c").count();
    assert!(wake.events().len() > 1);
    assert!((1000..=2000).contains(&written), "{written}");
    assert!(!wake.stderr.contains("tripline.toml"));
}

#[test]
fn five_hundred_ordinary_rules_all_stay_in_force() {
    let world = World::new();
    world.config(&rules(500, |n| {
        format!("command = '^(npm|pnpm) run \\w+-{n}\\b'\ntriggers = [{{ preset = 'error' }}, {{ pattern = 'job {n} took \\d+' }}]")
    }));
    assert_eq!(
        world.hook("SessionStart", json!({})).field("systemMessage"),
        ""
    );
    let armed = launch(&world, "b1", "npm run tâche-499");
    assert_eq!(armed.field("systemMessage"), "");
    world.append("b1", "job 498 took 1\njob 499 took 2\n");
    assert_eq!(
        matched(&world.waiter().finish().events()),
        ["job 499 took 2"]
    );
}

#[test]
fn a_regex_that_is_dear_to_compile_is_reported_and_the_user_s_rules_hold() {
    let world = World::new();
    world.user_config(&rules(1, |_| {
        "command = 'npm'\ntriggers = [{ pattern = 'mine' }]".into()
    }));
    world.config(&rules(500, |n| {
        format!("command = '\\w{{7000}}{n}'\ntriggers = [{{ pattern = 'x' }}]")
    }));
    let told = world.hook("SessionStart", json!({})).field("systemMessage");
    assert!(told.contains("tripline.toml:2: watch.command: bad regex"));
    assert!(told.contains("490 more problems"));
    assert!(
        launch(&world, "b1", "npm start")
            .field("additionalContext")
            .contains("/mine/")
    );
}

#[test]
fn rules_past_the_time_budget_are_reported() {
    let world = World::new();
    world.config(&rules(3000, |_| {
        "command = '\\w{60}'\ntriggers = [{ pattern = 'x' }]".into()
    }));
    let told = launch(&world, "b1", "npm start").field("systemMessage");
    assert!(
        told.contains("so those from here on may not be in force"),
        "{told}"
    );
}

#[test]
fn the_triggers_that_rules_add_to_one_shell_are_bounded_together() {
    let world = World::new();
    world.config(&rules(60, |n| {
        format!("command = 'npm'\ntriggers = [{{ pattern = '{n}\\w{{25}}' }}]")
    }));
    let armed = launch(&world, "b1", "npm start");
    assert!(armed.field("additionalContext").contains("/0\\w{25}/"));
    assert!(
        armed
            .field("systemMessage")
            .contains("the rules take over 50 ms")
    );
}

#[test]
fn a_pattern_that_needs_a_line_end_is_refused_wherever_it_is_declared() {
    let world = World::new();
    let call = json!({"command": "x", "run_in_background": true, "description": r#"triggers=[{"pattern":"open\\r?\\n"}]"#});
    let denial = world.hook("PreToolUse", json!({"tool_input": call}));
    assert!(
        denial
            .field("permissionDecisionReason")
            .contains("needs a line end")
    );
    assert!(
        world
            .tripline(&["scan", "-", "-e", r"open\n"])
            .stderr
            .contains("needs a line end")
    );
    world.config(r#"watch = [{ command = 'a\nb', triggers = [{ pattern = 'open\n' }] }]"#);
    let told = world.hook("SessionStart", json!({})).field("systemMessage");
    assert!(told.contains("watch.triggers: bad regex `open\\n`: it needs a line end"));
    assert!(!told.contains("watch.command"));
}
