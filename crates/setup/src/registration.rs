//! The one definition of the hooks, behind `install`, `settings.example.json` and `hooks/hooks.json`.

use std::env::consts::EXE_SUFFIX;

use serde_json::{Map, Value, json};
use tripline_protocol::client::{
    BELL_FILE, COMBINED, KNOWS_GUARD_EVENTS, LONG_TIMEOUT_SECONDS, NEWER_EVENTS, Version, WATCHER,
};
use tripline_protocol::text::EVENTS_HEADING;

use crate::path_check;
pub use crate::role::{Part, Role};

pub(crate) const OWN_VERSION: &str = env!("CARGO_PKG_VERSION");
/// Opens the module that `install` writes, and is followed by the version. 0.1.0 wrote no such line.
pub(crate) const MODULE_STAMP: &str = "// Written by tripline ";

const MISSING: &str = "tripline: the plugin needs the tripline executables on PATH. Unpack a release archive there, or \
    run `cargo install --path . --locked` in a clone of the tripline repository. Then restart Claude Code.";
/// Short enough for one line on screen. Both messages may hold only what `path_check::role_in` accepts.
const MISSING_IN_PROJECT: &str = "tripline is not on PATH. To install it, run `cargo install --path . --locked` in a clone of tripline.";

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub event: &'static str,
    pub role: Role,
    matcher: Option<&'static str>,
    /// It may wait for longer than the client's default timeout.
    waits: bool,
}

const fn entry(
    event: &'static str,
    role: Role,
    matcher: Option<&'static str>,
    waits: bool,
) -> Entry {
    Entry {
        event,
        role,
        matcher,
        waits,
    }
}

// The tools that an entry matches.
const DETACHING: &str = "Task|Agent|Workflow|Monitor|CronCreate|ScheduleWakeup";
const HELD: &str = "Task|Agent|Workflow|Skill|SendMessage|Bash|PowerShell|TaskStop";
const HELD_BESIDE_SHELLS: &str = "Task|Agent|Workflow|Skill|SendMessage|TaskStop";
const WATCH_CHANGING: &str = "Bash|PowerShell|WatchOutput|TaskStop|KillShell";
const ARMING: &str = "Bash|PowerShell|WatchOutput";

pub(crate) const ENTRIES: [Entry; 20] = [
    entry("SessionStart", Role::Sync, None, false),
    entry("UserPromptSubmit", Role::Hold, None, false),
    entry("UserPromptSubmit", Role::Sync, None, false),
    entry("UserPromptSubmit", Role::Waiter, None, true),
    entry("PreToolUse", Role::Hold, Some(DETACHING), false),
    entry("PreToolUse", Role::Sync, None, false),
    entry("PostToolUse", Role::Hold, Some(HELD), true),
    entry("PostToolUse", Role::Sync, Some(WATCH_CHANGING), true),
    entry("PostToolUse", Role::Waiter, Some(ARMING), true),
    entry("PostToolBatch", Role::Sync, None, false),
    entry("SubagentStart", Role::Hold, None, false),
    entry("SubagentStart", Role::Sync, None, false),
    entry("SubagentStop", Role::Hold, None, false),
    entry("SubagentStop", Role::Sync, None, true),
    entry("Stop", Role::Hold, None, true),
    entry("Stop", Role::Sync, None, true),
    entry("Stop", Role::Waiter, None, true),
    entry("StopFailure", Role::Hold, None, false),
    entry("SessionEnd", Role::Hold, None, false),
    entry("SessionEnd", Role::Sync, None, false),
];

/// After `/background` the new client has shells before it has a turn. All else works without this entry.
pub(crate) const WAITER_AT_START: Entry = entry("SessionStart", Role::Waiter, None, true);

/// The module has a waiter started between turns by calling its own tool, which gets no further than this event.
const WAITER_ON_CALL: Entry = entry("PreToolUse", Role::Waiter, Some("WatchOutput"), true);

/// Without this entry, PostToolBatch tells of a command that fails.
const AFTER_FAILED_COMMAND: Entry = entry(
    "PostToolUseFailure",
    Role::Sync,
    Some("Bash|PowerShell"),
    false,
);

/// Every hook that is registered.
pub(crate) fn all_entries() -> Vec<Entry> {
    let mut entries = ENTRIES.to_vec();
    entries.extend([WAITER_AT_START, WAITER_ON_CALL, AFTER_FAILED_COMMAND]);
    entries
}

/// The watcher changes a file to have this one started.
const WAITER_ON_BELL: Entry = entry("FileChanged", Role::Waiter, Some(BELL_FILE), true);

/// The hooks with which a shell call starts three processes in place of five. The watcher, run with
/// [`COMBINED`], answers that call's PostToolUse for the guard too, and rings for a waiter if one is needed.
pub(crate) fn combined_entries() -> Vec<Entry> {
    let mut entries = all_entries();
    for entry in entries.iter_mut().filter(|e| e.event == "PostToolUse") {
        match entry.role {
            Role::Hold => entry.matcher = Some(HELD_BESIDE_SHELLS),
            Role::Waiter => entry.matcher = Some("WatchOutput"),
            Role::Sync | Role::DropIn => {}
        }
    }
    entries.push(WAITER_ON_BELL);
    entries
}

/// The guard has no work at this event. In a project without the watcher, it reports missing executables.
const GUARD_AT_START: Entry = entry("SessionStart", Role::Hold, None, false);

impl Entry {
    /// Whether every 2.1 client knows the event. The others go in the plugin, which old clients do not load.
    pub(crate) fn is_safe_in_settings(&self) -> bool {
        !NEWER_EVENTS.contains(&self.event) && self.event != WAITER_ON_BELL.event
    }

    /// Whether it is registered for this client. An event that one does not know can make it ignore other hooks.
    pub fn suits(&self, client: Option<Version>) -> bool {
        let least = match (self.role.part(), self.event) {
            (Part::Watch, _) => WATCHER,
            (Part::Guard, "SubagentStart" | "StopFailure") => KNOWS_GUARD_EVENTS,
            (Part::Guard, _) => return true,
        };
        client.is_none_or(|version| version >= least)
    }

    /// The matcher group for this entry. `program` is the start of the shell command.
    pub fn group(&self, program: &str) -> Value {
        self.group_around(json!({"type": "command", "command": self.role.command(program)}))
    }

    /// The same in the exec form, where `program` is a path or a name as it is.
    fn exec_group(&self, program: &str) -> Value {
        let args = Vec::from_iter(self.role.flag());
        self.group_around(json!({"type": "command", "command": program, "args": args}))
    }

    /// The same for an executable that may not be on PATH. Then a synchronous SessionStart hook shows `missing`.
    fn group_if_on_path(&self, missing: &str) -> Value {
        let is_seen = self.event == "SessionStart" && self.role != Role::Waiter;
        let missing = is_seen.then_some(missing);
        let command = path_check::command(self.role, missing);
        self.group_around(json!({"type": "command", "command": command}))
    }

    fn group_around(&self, mut hook: Value) -> Value {
        if self.waits {
            hook["timeout"] = LONG_TIMEOUT_SECONDS.into();
        }
        if self.event == "Stop" && self.role == Role::Sync {
            // Shown in place of "running Stop hook" while the end of a turn waits.
            hook["statusMessage"] = "checking background work".into();
        }
        if self.role == Role::Waiter {
            // Without `async`, print mode would run the waiter synchronously.
            hook["async"] = true.into();
            hook["asyncRewake"] = true.into();
            hook["rewakeMessage"] = EVENTS_HEADING.into();
            hook["rewakeSummary"] = "A trigger fired".into();
        }
        match self.matcher {
            Some(matcher) => json!({"matcher": matcher, "hooks": [hook]}),
            None => json!({"hooks": [hook]}),
        }
    }
}

fn hooks(entries: &[Entry], group: impl Fn(&Entry) -> Value) -> Map<String, Value> {
    let mut events = Map::new();
    for entry in entries {
        if let Value::Array(groups) = events.entry(entry.event).or_insert_with(|| json!([])) {
            groups.push(group(entry));
        }
    }
    events
}

/// Whether a shell takes this text as one word, unchanged.
pub(crate) fn needs_no_quotes(text: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-+:@,~".contains(c);
    text.chars().all(is_plain) && !text.starts_with('~')
}

/// How a scope's hooks start the executables. A folder has forward slashes, and none at its end.
pub(crate) enum Launcher {
    /// By bare name, for a project: a teammate keeps them elsewhere, or has none.
    OnPath,
    /// From this folder, the watcher in the exec form.
    Direct(String),
    /// The same, for [`combined_entries`].
    Combined(String),
    /// From this folder, through a POSIX shell.
    InShell(String),
}

impl Launcher {
    fn program(&self, part: Part) -> String {
        match self {
            Self::OnPath => part.program().to_owned(),
            Self::Direct(folder) | Self::Combined(folder) | Self::InShell(folder) => {
                format!("{folder}/{}{EXE_SUFFIX}", part.program())
            }
        }
    }

    fn group(&self, entry: &Entry) -> Value {
        let part = entry.role.part();
        let program = self.program(part);
        // A host's old client drops `args`, and the guard must hold there too. Windows is slow to start a shell.
        let needs_shell = part == Part::Guard && !cfg!(windows);
        match self {
            Self::OnPath => entry.group_if_on_path(MISSING_IN_PROJECT),
            Self::Combined(_) if entry.role == Role::Sync => entry
                .group_around(json!({"type": "command", "command": program, "args": [COMBINED]})),
            Self::Direct(_) | Self::Combined(_) if !needs_shell => entry.exec_group(&program),
            _ => entry.group(&shlex::try_quote(&program).expect("a path holds no NUL")),
        }
    }

    /// The groups that register `entries` in a settings file, each with its event.
    pub(crate) fn settings_groups(&self, entries: &[Entry]) -> Vec<(&'static str, Value)> {
        let mut entries = entries.to_vec();
        let has_start = entries.iter().any(|entry| entry.event == "SessionStart");
        if matches!(self, Self::OnPath) && !has_start {
            entries.insert(0, GUARD_AT_START);
        }
        let group = |entry: &Entry| (entry.event, self.group(entry));
        entries.iter().map(group).collect()
    }

    /// The plugin's files: the module, and the hooks for `entries`.
    pub(crate) fn plugin_files(
        &self,
        entries: &[Entry],
        has_tool: bool,
    ) -> Vec<(&'static str, String)> {
        let hooks = hooks(entries, |entry| self.group(entry));
        let hooks = json!({"modules": ["./tripline.ts"], "hooks": hooks});
        plugin(&self.program(Part::Watch), has_tool, &hooks).to_vec()
    }
}

/// Where the settings cannot have PostToolBatch, the end of each call stands in for it.
#[cfg(test)]
const AFTER_EACH_CALL: [Entry; 2] = [
    entry("PostToolUse", Role::Sync, None, true),
    entry("PostToolUseFailure", Role::Sync, None, false),
];

/// The content of `settings.example.json`. Any client may read it, so it names no event that one does not know.
#[cfg(test)]
fn example_settings() -> Value {
    let mut entries = all_entries();
    let is_replaced = |entry: &Entry| {
        AFTER_EACH_CALL
            .iter()
            .any(|other| (other.event, other.role) == (entry.event, entry.role))
    };
    entries.retain(|entry| entry.is_safe_in_settings() && !is_replaced(entry));
    entries.extend(AFTER_EACH_CALL);
    let group = |entry: &Entry| {
        match entry.role.part().program() {
        program if entry.role == Role::Sync => {
            entry.group_around(json!({"type": "command", "command": program, "args": [tripline_protocol::client::EACH_CALL]}))
        }
        program => entry.exec_group(program),
    }
    };
    json!({"hooks": hooks(&entries, group)})
}

/// The content of the plugin's `hooks/hooks.json`. A plugin can be installed without the executables, so
/// its commands check for them, and one says what to do.
pub(crate) fn plugin_hooks() -> Value {
    let hooks = hooks(&all_entries(), |entry| entry.group_if_on_path(MISSING));
    json!({"modules": ["./tripline.ts"], "hooks": hooks})
}

/// Stands in a module that has no WatchOutput.
pub(crate) const WITHOUT_TOOL: &str = "const HAS_TOOL = '0'";

/// The module's files as one, without their imports of each other.
fn joined_module(has_tool: bool) -> String {
    let mut parts = vec![
        plugin_file!("hooks/tripline.ts"),
        plugin_file!("hooks/executable.ts"),
        plugin_file!("hooks/tools.ts"),
        plugin_file!("hooks/orders.ts"),
        plugin_file!("hooks/screen.ts"),
    ];
    if has_tool {
        parts.push(plugin_file!("hooks/watch-output.ts"));
    }
    let mut module = format!("{MODULE_STAMP}{OWN_VERSION}\n");
    module += "import type { EngineInterface, On, Register, RenderElement, ToolInfo } from 'claude-code'\n";
    for line in parts.iter().flat_map(|part| part.lines()) {
        if !line.starts_with("import ") {
            module.push_str(line);
            module.push('\n');
        }
    }
    if has_tool {
        return module;
    }
    module
        .replace("  registerWatchOutput(on)\n", "")
        .replace("const HAS_TOOL = '1'", WITHOUT_TOOL)
}

fn plugin(watch: &str, has_tool: bool, hooks: &Value) -> [(&'static str, String); 3] {
    let manifest = plugin_file!(".claude-plugin/plugin.json").to_owned();
    let line = format!("const WATCH = {}", json!(watch));
    let module = joined_module(has_tool).replace("const WATCH = 'tripline-watch'", &line);
    [
        (".claude-plugin/plugin.json", manifest),
        ("hooks/hooks.json", format!("{hooks:#}\n")),
        ("hooks/tripline.ts", module),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `UPDATE=1 cargo test -p tripline-setup` writes the files.
    #[test]
    fn the_files_in_the_repository_match_the_definition() {
        for (name, value) in [
            ("settings.example.json", example_settings()),
            ("hooks/hooks.json", plugin_hooks()),
        ] {
            let (path, text) = (
                format!("{}/../../{name}", env!("CARGO_MANIFEST_DIR")),
                format!("{value:#}\n"),
            );
            if std::env::var_os("UPDATE").is_some() {
                std::fs::write(&path, &text).unwrap();
            }
            assert_eq!(std::fs::read_to_string(&path).unwrap(), text, "{name}");
        }
    }

    #[test]
    fn the_plugin_has_our_version_and_takes_a_path() {
        let [(_, manifest), _, (_, module)] = plugin("/a b/w", true, &json!({}));
        assert_eq!(
            serde_json::from_str::<Value>(&manifest).unwrap()["version"],
            env!("CARGO_PKG_VERSION")
        );
        assert!(module.contains("const WATCH = \"/a b/w\"\n"));
    }
}
