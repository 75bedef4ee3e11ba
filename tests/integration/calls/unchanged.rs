//! No command behaves differently: each is run with and without tripline's part of the environment file.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;

use super::{Session, sessions};
use crate::world::{data, read_json};

/// The output, the exit code and the side effects. Both runs have one line before the call.
fn outcome(session: &Session, command: &str, has_tripline: bool) -> (String, Option<i32>, String) {
    let effects = session.world.write("project/effects", "");
    let mut shell = match has_tripline {
        true => session.begin("c1", command),
        false => session.shell(
            "export PYTHONUNBUFFERED=\"${PYTHONUNBUFFERED-1}\"\n",
            "c1",
            command,
        ),
    };
    let code = shell.status().unwrap().code();
    (
        session.world.read("c1"),
        code,
        fs::read_to_string(effects).unwrap(),
    )
}

/// Returns what was added to the call's result.
#[track_caller]
fn assert_unchanged(session: &Session, command: &str) -> String {
    let (without, with) = (
        outcome(session, command, false),
        outcome(session, command, true),
    );
    assert_eq!(
        with, without,
        "{}: {} {command}",
        session.shell, session.profile
    );
    session
        .end("c1", command, with.1.unwrap())
        .field("additionalContext")
}

#[test]
fn awkward_commands_are_unchanged_in_awkward_shells() {
    let awkward = read_json(&data("awkward-calls.json"));
    let [profiles, commands] = ["profiles", "commands"].map(|key| {
        Vec::from_iter(
            awkward[key]
                .as_array()
                .unwrap()
                .iter()
                .flat_map(Value::as_str),
        )
    });
    // The client carries none of these over from a profile, but another hook's text can have them.
    let from_hooks = [
        "IFS=,\n",
        "umask 777\n",
        "trap 'echo bye' EXIT\n",
        "trap 'ran=1' DEBUG\n",
    ];
    for mut session in sessions() {
        for profile in profiles.iter().chain(&from_hooks) {
            session.profile = (*profile).to_owned();
            for command in &commands {
                assert_unchanged(&session, command);
            }
        }
    }
}

#[test]
fn a_pipe_is_unchanged_where_nothing_can_be_copied() {
    for mut session in sessions() {
        let command = "./check 1 2>&1 | tail -50";
        let expected = outcome(&session, command, false);
        let breaks: [&dyn Fn(&Session); 2] = [
            &|session| fs::remove_dir_all(session.world.path("tmp")).unwrap(),
            &|session| {
                for name in ["mark-keep-bash", "mark-keep-zsh"] {
                    let path = session.world.client_dir().join(name);
                    let text = fs::read_to_string(&path).unwrap();
                    fs::write(path, text.replacen("tripline-watch'", "uninstalled'", 1)).unwrap();
                }
            },
        ];
        for break_it in breaks {
            let mut shell = session.begin("c1", command);
            break_it(&session);
            assert_eq!(shell.status().unwrap().code(), expected.1);
            assert_eq!(session.world.read("c1"), expected.0);
            fs::create_dir_all(session.world.path("tmp")).unwrap();
        }
        // The system kills a process that writes past this size.
        session.profile = "ulimit -f 100; ".to_owned();
        assert_unchanged(&session, "seq 1000000 2>&1 | tail -n +1 | cksum");
    }
}

/// A pipeline, its own code, and that of its `./check` if a filter hides it.
fn pipeline() -> impl Strategy<Value = (String, i32, Option<i32>)> {
    let code = prop::sample::select(vec![0, 0, 1, 3]);
    (code, 0..8).prop_map(|(code, form)| match form {
        0 => (format!("./check {code} >> effects 2>&1"), code, None),
        1 => ("echo 'a  b' \"it's\" >> effects".to_owned(), 0, None),
        2 => ("cd .".to_owned(), 0, None),
        3 => (format!("./check {code} 2>/dev/null | tail -2"), 0, None),
        4 => (format!("./check {code} 2>&1 | grep nothing"), 1, Some(code)),
        5 => (
            format!("echo | ./check {code} 2>&1 | grep '^3' | sort"),
            0,
            Some(code),
        ),
        _ => (format!("./check {code} 2>&1 | tail -1"), 0, Some(code)),
    })
}

#[test]
fn generated_commands_are_unchanged_and_their_codes_are_right() {
    for session in sessions() {
        let joint = prop::sample::select(vec![" && ", " || ", "; ", "\n"]);
        let config = Config {
            cases: 150,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let lists = prop::collection::vec((joint, pipeline()), 1..4);
        let tested = TestRunner::new(config).run(&lists, |list| {
            let (mut command, mut status, mut hidden) = ("true".to_owned(), 0, Vec::new());
            for (joint, (text, code, hidden_code)) in list {
                command = format!("{command}{joint}{text}");
                if joint != if status == 0 { " || " } else { " && " } {
                    status = code;
                    hidden.extend(hidden_code.filter(|&code| code != 0));
                }
            }
            let told = assert_unchanged(&session, &command);
            let told = Vec::from_iter(
                told.lines()
                    .filter_map(|line| line.split_once("` failed with ")),
            );
            let mut codes = Vec::new();
            for (who, how) in told {
                let code = how["exit code ".len()..][..1].parse::<i32>().unwrap();
                prop_assert!(who.ends_with(&format!("./check {code}")), "{command}");
                codes.push(code);
            }
            // zsh records only the last pipeline of a list.
            if session.shell == "bash" || !(command.contains("&&") || command.contains("||")) {
                prop_assert_eq!(codes, hidden, "{}", command);
            }
            Ok(())
        });
        tested.unwrap();
    }
}
