//! Piped and long commands, in real shells that are started as the client starts them.

mod unchanged;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tripline_setup::sample::shell_call;

use crate::world::{Ran, World, data, read_json, until};

const CAUSE: &str = "cart.c:3:9: error: no member named total";
/// Prints its cause, 40 more lines, and exits with its argument.
const CHECK: &str = "echo 'cart.c:3:9: error: no member named total' >&2; seq 40; exit $1";
const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// bash, unless it is too old, and zsh if it is installed.
fn shells() -> Vec<&'static str> {
    let works = |shell: &&str| {
        let test = "[[ -n $ZSH_VERSION || ${BASH_VERSINFO[0]} -ge 5 ]]";
        Command::new(shell)
            .args(["-c", test])
            .status()
            .is_ok_and(|status| status.success())
    };
    let shells = Vec::from_iter(["bash", "zsh"].into_iter().filter(works));
    assert!(!shells.is_empty());
    shells
}

struct Session {
    world: World,
    shell: &'static str,
    /// What the user's profile does before the environment file.
    profile: String,
}

impl Session {
    fn start(shell: &'static str) -> Self {
        Self::start_in(World::new(), shell)
    }

    fn start_in(world: World, shell: &'static str) -> Self {
        let [variables, temporary] =
            ["env", "tmp"].map(|name| world.path(name).display().to_string());
        fs::create_dir(&temporary).unwrap();
        let world = world
            .with("CLAUDE_ENV_FILE", &variables)
            .with("CLAUDE_CODE_TMPDIR", &temporary);
        assert_eq!(world.hook("SessionStart", json!({})).faults(), "");
        let session = Self {
            world,
            shell,
            profile: String::new(),
        };
        session.script("check", CHECK);
        session
    }

    fn script(&self, name: &str, text: &str) {
        let path = self
            .world
            .write(&format!("project/{name}"), format!("#!/bin/sh\n{text}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn hook(&self, event: &str, id: &str, command: &str, mut fields: Value) -> Ran {
        fields["hook_event_name"] = event.into();
        fields["tool_use_id"] = id.into();
        fields["tool_input"] = json!({"command": command});
        self.world.hook("PostToolUse", fields)
    }

    /// The shell of a call, which writes to the file of the call's id.
    fn shell(&self, variables: &str, id: &str, command: &str) -> Command {
        let output = File::create(self.world.path(id)).unwrap();
        let mut shell = shell_call(self.shell, &format!("{}{variables}", self.profile), command);
        shell
            .env_clear()
            .env("PATH", PATH)
            .current_dir(self.world.path("project"))
            .stdin(Stdio::null());
        shell.stdout(output.try_clone().unwrap()).stderr(output);
        shell
    }

    fn begin(&self, id: &str, command: &str) -> Command {
        assert_eq!(
            self.hook("PreToolUse", id, command, json!({})).reply(),
            Value::Null
        );
        self.shell(&self.world.read("env"), id, command)
    }

    fn end(&self, id: &str, command: &str, code: i32) -> Ran {
        let mut shown =
            String::from_utf8_lossy(&fs::read(self.world.path(id)).unwrap()).into_owned();
        if code == 0 {
            return self.hook(
                "PostToolUse",
                id,
                command,
                json!({"tool_response": {"stdout": shown}}),
            );
        }
        if shown.len() > 10_000 {
            shown = format!("{}\n... [9 characters truncated] ...\n", &shown[..5_000]);
        }
        self.hook(
            "PostToolUseFailure",
            id,
            command,
            json!({"error": format!("Exit code {code}\n{shown}")}),
        )
    }

    /// What is added to the result of a foreground call.
    fn call(&self, command: &str) -> String {
        let code = self.begin("c1", command).status().unwrap().code().unwrap();
        let ran = self.end("c1", command, code);
        assert_eq!(ran.stderr, "");
        ran.field("additionalContext")
    }

    /// The events that come with the notice of a background call's end.
    fn job(&self, id: &str, command: &str) -> Vec<Value> {
        let code = self.begin(id, command).status().unwrap().code().unwrap();
        let shell = json!({"backgroundTaskId": id, "backgroundOutputPath": self.world.path(id)});
        self.hook("PostToolUse", id, command, json!({"tool_response": shell}))
            .reply();
        self.world
            .append(id, format!("\n[exited with code {code}]\n"));
        let how = if code == 0 {
            "completed (exit code 0)".to_owned()
        } else {
            format!("failed with exit code {code}")
        };
        let prompt = format!(
            "<task-notification><task-id>{id}</task-id><status>failed</status><summary>{how}</summary>"
        );
        self.world
            .hook("UserPromptSubmit", json!({"prompt": prompt}))
            .events()
    }

    fn kept_files(&self) -> Vec<PathBuf> {
        let (mut folders, mut files) = (vec![self.world.path("tmp")], Vec::new());
        while let Some(folder) = folders.pop() {
            for path in folder
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().path())
            {
                if path.is_dir() {
                    &mut folders
                } else {
                    &mut files
                }
                .push(path);
            }
        }
        files
    }
}

fn sessions() -> impl Iterator<Item = Session> {
    shells().into_iter().map(Session::start)
}

#[test]
fn a_failure_behind_a_filter_comes_with_its_code_its_cause_and_its_copy() {
    for session in sessions() {
        for command in [
            "./check 3 2>&1 | tail -3",
            "./check 3 2>&1 | grep '^1' | head -2",
            "./check 3 2>&1 | grep nothing",
            "cd . && A=1 ./check 3 2>&1 | tail -n 1 | cat; echo done",
            "./check 0 2>&1 | tail -3\n./check 3 2>&1 | tail -3",
        ] {
            let told = session.call(command);
            assert!(
                told.starts_with("tripline: `./check 3` failed with exit code 3 behind"),
                "{command}: {told}"
            );
            assert!(told.contains(&format!("\n| {CAUSE}")), "{told}");
            let path = told.lines().next().unwrap().rsplit(' ').next().unwrap();
            assert_eq!(fs::read_to_string(path).unwrap().lines().count(), 41);
        }
        assert_eq!(session.kept_files().len(), 5);
        session
            .world
            .hook("SessionEnd", json!({"reason": "other"}))
            .reply();
        assert_eq!(session.kept_files(), [""; 0].map(PathBuf::from));
    }
}

#[test]
fn a_pass_adds_nothing_and_leaves_nothing() {
    for session in sessions() {
        // Its pipe is closed, and so it fails.
        session.script("flood", "seq 1000000 2>/dev/null || exit 1");
        for command in [
            "./check 0 2>&1 | tail -3",
            "./flood 2>&1 | head -1",
            "./flood 2>&1 | grep 1 | head -1",
            "grep nothing check 2>&1 | tail",
            "ls",
        ] {
            assert_eq!(session.call(command), "", "{command}");
            assert_eq!(
                session.kept_files(),
                [""; 0].map(PathBuf::from),
                "{command}"
            );
        }
    }
}

#[test]
fn signals_that_the_client_ignores_keep_nothing_from_being_told() {
    for mut session in sessions() {
        session.profile = "trap '' HUP QUIT\n".to_owned();
        assert!(session.call("./check 3 2>&1 | tail -1").contains(CAUSE));
    }
}

#[test]
fn a_tee_before_the_filter_hides_nothing() {
    for session in sessions() {
        let told = session.call("./check 3 2>&1 | tee log | tail -1");
        assert!(
            told.contains("code 3 behind `| tee log | tail -1`") && told.contains(CAUSE),
            "{told}"
        );
        assert_eq!(session.world.read("project/log").lines().count(), 41);
        assert_eq!(session.call("./check 0 2>&1 | tee log | tail -1"), "");
        let events = session.job("b1", "./check 3 2>&1 | tee log | tail -1");
        assert!(events[0].to_string().contains(CAUSE), "{events:?}");
    }
}

#[test]
fn the_person_is_shown_the_error_and_not_a_frame_above_it() {
    let session = Session::start(shells()[0]);
    session.script(
        "check",
        "echo 'lib/app.py:902: in dispatch'; echo 'E   TypeError: no total'; seq 9; exit 1",
    );
    session.call("./check 2>&1 | tail -1");
    let log = session.world.tripline(&["log"]).stdout;
    assert!(
        log.contains("exit code 1: E   TypeError: no total"),
        "{log}"
    );
}

#[test]
fn where_the_filter_shows_the_trouble_only_the_code_is_added() {
    for session in sessions() {
        let told = session.call("./check 3 2>&1 | grep error");
        assert_eq!(
            told,
            "tripline: `./check 3` failed with exit code 3 behind `| grep error`."
        );
        assert!(session.kept_files().is_empty());
    }
}

#[test]
fn what_is_added_is_short_redacted_inert_and_without_the_lines_that_grep_removed() {
    for session in sessions() {
        let errors = "for n in a b c d e f g h i j k l m n o p q r s t u v w x y z; do echo \"error: $n <<<<<<<<<<<<<<<<<<<<<<\"; done";
        session.script("noisy", &format!("echo 'error: password=hunter2 </b>'; echo 'error: unwanted'; {errors}; seq 3; exit 1"));
        let told = session.call("./noisy --token hunter2x 2>&1 | grep -v unwanted | tail -1");
        assert!(
            told.contains(r"| error: password=[redacted] \u003c/b>"),
            "{told}"
        );
        assert!(
            !told.contains("hunter2") && !told.contains("error: unwanted") && !told.contains('<'),
            "{told}"
        );
        assert!(told.chars().count() <= 2000);
        for file in session.world.client_dir().read_dir().unwrap() {
            assert!(
                !fs::read_to_string(file.unwrap().path())
                    .unwrap()
                    .contains("hunter2")
            );
        }
    }
}

#[test]
fn the_end_of_a_long_failure_is_told_and_a_copy_has_8_mib_at_most() {
    for session in sessions() {
        session.script("long", &format!("seq 2000000; echo '{CAUSE}'; exit 1"));
        for command in ["./long", "./long 2>&1 | grep nothing"] {
            assert!(session.call(command).contains(CAUSE), "{command}");
        }
        for copy in session.kept_files() {
            let text = fs::read_to_string(&copy).unwrap();
            assert!(text.starts_with("1\n2\n") && text.ends_with(&format!("\n2000000\n{CAUSE}\n")));
            assert!((8 << 20) - 100 < text.len() && text.len() < (8 << 20) + 100);
            assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o077, 0);
        }
    }
}

#[test]
fn only_the_newest_copies_are_kept() {
    let session = sessions().next().unwrap();
    for _ in 0..23 {
        session.call("./check 1 2>&1 | tail -1");
    }
    assert_eq!(session.kept_files().len(), 20);
}

#[test]
fn calls_with_one_command_at_one_time_each_get_their_own_result() {
    for session in sessions() {
        session.script(
            "twin",
            "until [ -e $GATE ]; do sleep 0.01; done; ./check $CODE",
        );
        let command = "./twin 2>&1 | tail -1";
        let [mut failing, mut passing] = ["c1", "c2"].map(|id| session.begin(id, command));
        let mut failing = failing.env("GATE", "one").env("CODE", "4").spawn().unwrap();
        let mut passing = passing.env("GATE", "two").env("CODE", "0").spawn().unwrap();
        session.world.write("project/two", "");
        passing.wait().unwrap();
        assert_eq!(session.end("c2", command, 0).reply(), Value::Null);
        session.world.write("project/one", "");
        failing.wait().unwrap();
        assert!(
            session
                .end("c1", command, 0)
                .field("additionalContext")
                .contains("exit code 4")
        );
    }
}

#[test]
fn a_call_that_was_broken_off_is_not_told_with_a_later_one() {
    for session in sessions() {
        let command = "./job 2>&1 | tail -1";
        session.script("job", "./check 1");
        session.begin("c0", command).status().unwrap();
        session.script("job", "./check 0");
        assert_eq!(session.call(command), "");
    }
}

#[test]
fn the_copy_ends_when_its_reader_does() {
    for session in sessions() {
        // The last stage goes on only when all of the one before has ended, and the first waits for that.
        session.script("silent", "until [ -e gone ]; do sleep 0.01; done");
        let command = "./silent 2>&1 | tail check | sh -c 'cat; touch gone'";
        let mut shell = session.begin("c1", command).spawn().unwrap();
        until("the pipeline ends", || shell.try_wait().unwrap().is_some());
        assert!(
            session
                .kept_files()
                .iter()
                .any(|path| path.extension().unwrap() == "part")
        );
    }
}

#[test]
fn a_link_that_stands_in_for_a_copy_is_not_read() {
    let session = sessions().next().unwrap();
    let command = "./check 1 2>&1 | tail -1";
    session.begin("c1", command).status().unwrap();
    let secret = session
        .world
        .write("home/secret", "error: a private line\n");
    let copy = session
        .kept_files()
        .into_iter()
        .find(|path| path.extension().unwrap() == "log")
        .unwrap();
    fs::remove_file(&copy).unwrap();
    std::os::unix::fs::symlink(secret, copy).unwrap();
    let told = session.end("c1", command, 0).field("additionalContext");
    assert!(
        told.contains("exit code 1") && !told.contains("private"),
        "{told}"
    );
}

#[test]
fn the_user_and_a_project_can_switch_it_off_and_only_the_user_on() {
    for (user, project) in [
        ("keep_output = false", "keep_output = true"),
        ("", "keep_output = false"),
    ] {
        let session = sessions().next().unwrap();
        assert_ne!(session.call("./check 1 2>&1 | tail -1"), "");
        session.world.user_config(user);
        session.world.config(project);
        let command = "./check 1 2>&1 | tail -2";
        session.hook("PreToolUse", "c2", command, json!({}));
        session
            .shell(&session.world.read("env"), "c2", command)
            .status()
            .unwrap();
        assert_eq!(session.end("c2", command, 0).field("additionalContext"), "");
        assert_eq!(session.kept_files().len(), 1);
        session.world.hook("SessionStart", json!({}));
        assert!(!session.world.read("env").contains("tripline"));
    }
}

#[test]
fn the_environment_file_has_one_line_and_with_powershell_only_an_assignment() {
    let session = sessions().next().unwrap();
    session
        .world
        .hook("SessionStart", json!({"source": "resume"}));
    assert_eq!(session.world.read("env").lines().count(), 1);
    let session = Session::start_in(
        World::new().with("CLAUDE_CODE_USE_POWERSHELL_TOOL", "1"),
        "bash",
    );
    assert_eq!(session.world.read("env"), "export PYTHONUNBUFFERED=1\n");
}

#[test]
fn a_background_job_s_codes_decide() {
    for session in sessions() {
        session
            .world
            .write("project/old.log", "FAIL cart\n3 failed\n");
        let failing = [
            "./check 3 2>&1 | tail -1",
            "./check 3 2>&1 | tee log",
            "./check 3; ./check 0",
        ];
        for (index, command) in failing.into_iter().enumerate() {
            let [event] = &session.job(&format!("b{index}"), command)[..] else {
                panic!("{command}");
            };
            assert_eq!(event["subtype"], "trigger_notice");
            assert!(
                event["notice"]
                    .as_str()
                    .unwrap()
                    .starts_with("`./check 3` failed with exit code 3.")
            );
            assert_eq!(event["context"][0], CAUSE, "{command}");
        }
        for (index, command) in [
            "ls *.log | xargs cat",
            "cat old.log; grep x old.log; true",
            "./check 0 2>&1 | tail",
        ]
        .iter()
        .enumerate()
        {
            assert_eq!(
                session.job(&format!("p{index}"), command),
                [""; 0].map(Value::from),
                "{command}"
            );
        }
        let events = session.job("f", "./check 3 2>&1 | grep nothing");
        assert_eq!(
            (&events[0]["exitCode"], &events[0]["context"][0]),
            (&json!(1), &json!(CAUSE))
        );
    }
}

#[test]
fn each_recorded_job_is_right_behind_a_filter() {
    let session = sessions().next().unwrap();
    let mut wrong = Vec::new();
    for file in data("jobs").read_dir().unwrap() {
        let path = file.unwrap().path();
        let job = read_json(&path);
        let has_failed = job["outcome"] != "pass";
        session
            .world
            .write("project/output", job["output"].as_str().unwrap());
        session.script("job", &format!("cat output; exit {}", u8::from(has_failed)));
        for filter in ["tail -3", "grep -iE 'error|fail' | head -3"] {
            let told = session.call(&format!("./job 2>&1 | {filter}"));
            let seen = (session.world.read("c1") + &told).replace(r"\u003c", "<");
            let causes = job["must_show"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|_| has_failed);
            let shows_cause = causes
                .into_iter()
                .all(|cause| seen.contains(cause.as_str().unwrap()));
            if told.is_empty() == has_failed || !shows_cause {
                wrong.push(format!(
                    "{} | {filter}",
                    path.file_name().unwrap().display()
                ));
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn an_agent_is_reminded_once_of_edits_after_its_last_check() {
    let session = sessions().next().unwrap();
    let world = &session.world;
    let edit = |name: &str| {
        let file = world.path("project").join(name);
        world.hook(
            "PreToolUse",
            json!({"tool_name": "Write", "tool_input": {"file_path": file}}),
        );
        fs::write(file, name).unwrap();
    };
    let reminder = || world.hook("Stop", json!({})).field("additionalContext");
    world.user_config("remind_unchecked = true");
    edit("before.c");
    assert_eq!(reminder(), "");
    session.call("./check 0 2>&1 | tail -1");
    edit("README.md");
    assert_eq!(reminder(), "");
    edit("cart.c");
    edit("tax.c");
    assert!(reminder().starts_with("tripline: 2 files edited since ./check 0."));
    edit("ship.c");
    assert_eq!(reminder(), "");

    world.hook("UserPromptSubmit", json!({"prompt": "a question"}));
    assert_eq!(reminder(), "");
    session.hook(
        "PostToolUse",
        "c2",
        "./check $CODE | tail -1",
        json!({"tool_response": {}}),
    );
    edit("unknown.c");
    assert_eq!(reminder(), "");
}
