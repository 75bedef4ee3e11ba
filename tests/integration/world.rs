//! A scratch home, project and state folder, and ways to run the executables in them.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

pub const GUARD: &str = env!("CARGO_BIN_EXE_tripline-guard");
pub const WATCH: &str = env!("CARGO_BIN_EXE_tripline-watch");
pub const TRIPLINE: &str = env!("CARGO_BIN_EXE_tripline");
pub const MARKER: &str = "[ANDY-INTERNAL-TASK] [discord-thread] hi";
pub const INTERRUPT: &str = "NOTIFY_AGENT_AND_INTERRUPT";

pub fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/data")
        .join(name)
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        sleep(Duration::from_millis(2));
    }
}

pub fn events_in(text: &str) -> Vec<Value> {
    text.lines()
        .filter(|line| line.starts_with('{'))
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

pub fn count(events: &[Value]) -> u64 {
    events
        .iter()
        .filter(|event| event["subtype"] == "trigger_event")
        .map(|event| event["count"].as_u64().unwrap_or(1))
        .sum()
}

pub fn matched(events: &[Value]) -> Vec<&str> {
    events
        .iter()
        .filter_map(|event| event["matchedLine"].as_str())
        .collect()
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// A synchronous hook's answer, or null.
    #[track_caller]
    pub fn reply(&self) -> Value {
        assert_eq!(self.code, Some(0), "{self:?}");
        if self.stdout.is_empty() {
            Value::Null
        } else {
            serde_json::from_str(&self.stdout).unwrap()
        }
    }

    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        let reply = self.reply();
        reply[name]
            .as_str()
            .or(reply["hookSpecificOutput"][name].as_str())
            .unwrap_or_default()
            .to_owned()
    }

    /// Whether this answer to Stop keeps the turn going.
    pub fn goes_on(&self) -> bool {
        self.field("decision") == "block" || !self.field("additionalContext").is_empty()
    }

    /// What the user was told, apart from the lines that show events.
    pub fn faults(&self) -> String {
        let message = self.field("systemMessage");
        message
            .lines()
            .filter(|line| line.starts_with("tripline:"))
            .collect()
    }

    /// The events that a hook gave the model, either way.
    pub fn events(&self) -> Vec<Value> {
        events_in(&if self.code == Some(2) {
            self.stderr.clone()
        } else {
            self.field("additionalContext")
        })
    }
}

/// A running process, which is killed when it is dropped.
pub struct Process {
    pub child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn stays_for(&mut self, ms: u64) {
        sleep(Duration::from_millis(ms));
        assert!(self.is_running(), "it ended: {:?}", self.output());
    }

    pub fn output(&mut self) -> Ran {
        let code = self
            .child
            .try_wait()
            .unwrap()
            .and_then(|status| status.code());
        Ran {
            code,
            stdout: fs::read_to_string(&self.stdout).unwrap(),
            stderr: fs::read_to_string(&self.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        until("the process ends", || !self.is_running());
        self.output()
    }

    pub fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.finish()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub struct World {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl World {
    /// The test process stands in for the client.
    pub fn new() -> Self {
        let world = Self {
            folder: tempfile::tempdir().unwrap(),
            variables: Vec::new(),
        };
        ["project", "home"]
            .into_iter()
            .for_each(|name| fs::create_dir(world.path(name)).unwrap());
        let folders = [
            ("HOME", "home"),
            ("USERPROFILE", "home"),
            ("CLAUDE_CONFIG_DIR", "home/.claude"),
            ("TRIPLINE_STATE_DIR", "state"),
            ("PATH", "bin"),
        ];
        let world = folders.into_iter().fold(world, |world, (variable, name)| {
            let path = world.path(name);
            world.with(variable, path.to_str().unwrap())
        });
        world.with("CLAUDE_PID", &std::process::id().to_string())
    }

    /// Sets a variable. An empty one counts as unset.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap())
            .and_then(|()| fs::write(&path, content))
            .unwrap();
        path
    }

    pub fn append(&self, name: &str, content: impl AsRef<[u8]>) {
        File::options()
            .create(true)
            .append(true)
            .open(self.path(name))
            .unwrap()
            .write_all(content.as_ref())
            .unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn config(&self, text: &str) {
        self.write("project/.claude/tripline.toml", text);
    }

    pub fn user_config(&self, text: &str) {
        self.write("home/.claude/tripline.toml", text);
    }

    pub fn start(
        &self,
        program: impl AsRef<Path>,
        arguments: &[&str],
        input: impl AsRef<[u8]>,
    ) -> Process {
        self.start_in("project", program, arguments, input)
    }

    pub fn start_in(
        &self,
        folder: &str,
        program: impl AsRef<Path>,
        arguments: &[&str],
        input: impl AsRef<[u8]>,
    ) -> Process {
        let (mut stdin, stdout, stderr) = (
            tempfile::tempfile().unwrap(),
            NamedTempFile::new().unwrap(),
            NamedTempFile::new().unwrap(),
        );
        stdin
            .write_all(input.as_ref())
            .and_then(|()| stdin.rewind())
            .unwrap();
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(
            std::env::vars()
                .filter(|(name, _)| ["SYSTEMROOT", "TEMP"].contains(&&*name.to_uppercase())),
        );
        command
            .envs(self.variables.iter().cloned())
            .args(arguments)
            .current_dir(self.path(folder));
        let child = command
            .stdin(stdin)
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        Process {
            child,
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn tripline(&self, arguments: &[&str]) -> Ran {
        self.start(TRIPLINE, arguments, "").finish()
    }

    /// A captured hook input, moved into this world, with these fields replaced.
    pub fn payload(&self, name: &str, fields: Value) -> Value {
        let mut input = read_json(&data(&format!("payloads/{name}.json")));
        let here = json!({"session_id": "s1", "cwd": self.path("project"), "transcript_path": self.path("transcript")});
        for (name, value) in [here, fields]
            .iter()
            .flat_map(|fields| fields.as_object().unwrap())
        {
            input[name] = value.clone();
        }
        input
    }

    #[track_caller]
    pub fn hook(&self, name: &str, fields: Value) -> Ran {
        self.start(WATCH, &[], self.payload(name, fields).to_string())
            .finish()
    }

    /// The PostToolUse input of a shell that writes to the file of its name.
    pub fn launch(&self, shell: &str, triggers: Value) -> Value {
        let call = json!({"command": "npm run dev", "run_in_background": true, "description": format!("Run triggers={triggers}")});
        let result = json!({"backgroundTaskId": shell, "backgroundOutputPath": self.path(shell)});
        self.payload(
            "PostToolUse",
            json!({"tool_input": call, "tool_response": result}),
        )
    }

    /// Registers a shell through the synchronous hook.
    #[track_caller]
    pub fn arm(&self, shell: &str, triggers: Value) -> Ran {
        self.append(shell, "");
        self.start(WATCH, &[], self.launch(shell, triggers).to_string())
            .finish()
    }

    /// Registers a shell through a waiter, and returns once it is known.
    pub fn arm_waiter(&self, shell: &str, triggers: Value) -> Process {
        let mut waiter = self.start(WATCH, &["--wait"], self.launch(shell, triggers).to_string());
        until("the shell is registered", || {
            !waiter.is_running() || self.tripline(&["status"]).stdout.contains(shell)
        });
        waiter
    }

    pub fn waiter(&self) -> Process {
        self.start(
            WATCH,
            &["--wait"],
            self.payload("Stop", json!({})).to_string(),
        )
    }

    /// The client delivers a wake. Returns its events and the backlog.
    #[track_caller]
    pub fn deliver(&self, wake: &Ran) -> Vec<Value> {
        assert_eq!(wake.code, Some(2), "{wake:?}");
        let prompt = format!(
            "<task-notification>\n<summary>s</summary>\n</task-notification>\n{}",
            wake.stderr
        );
        [
            wake.events(),
            self.hook("UserPromptSubmit", json!({"prompt": prompt}))
                .events(),
        ]
        .concat()
    }

    /// The client says that a shell has ended.
    #[track_caller]
    pub fn end(&self, shell: &str) -> Ran {
        let prompt =
            format!("<task-notification>\n<task-id>{shell}</task-id>\n<status>completed</status>");
        self.hook("UserPromptSubmit", json!({"prompt": prompt}))
    }

    pub fn client_dir(&self) -> PathBuf {
        fs::read_dir(self.path("state"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .find(|path| path.is_dir())
            .unwrap()
    }

    pub fn state_file(&self) -> PathBuf {
        self.client_dir().join("watches-3.json")
    }

    /// A process that can play a client, because it runs until it is killed.
    pub fn bystander(&self) -> Process {
        self.start(TRIPLINE, &["watch", "nothing", "-e", "x"], "")
    }
}
