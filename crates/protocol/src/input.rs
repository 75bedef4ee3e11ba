//! The JSON object that the client writes to a hook's stdin.

use std::fmt;
use std::io::Read;
use std::marker::PhantomData;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::cause::{Blame, Cause};
use crate::text::Text;

/// The largest hook input that is read.
pub(crate) const MAX_INPUT_BYTES: u64 = 64 << 20;
/// The most calls or tasks in one input. An entry of three bytes takes a hundred once it is read.
const MAX_ENTRIES: usize = 10_000;
/// Ids, names and paths are copied into file names, state and messages, some once for each task.
const MAX_ID_BYTES: usize = 8 << 10;
const MAX_PATH_BYTES: usize = 32 << 10;

/// `hook_event_name`.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
pub enum HookEvent {
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    /// Also stands for an input that names no event.
    #[default]
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    SubagentStart,
    SubagentStop,
    Stop,
    /// A turn ended in an error.
    StopFailure,
    #[serde(other)]
    Other,
}

/// One hook input. A text field that the event lacks is empty.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct HookInput {
    #[serde(rename = "hook_event_name")]
    pub event: HookEvent,
    pub session_id: Text,
    pub transcript_path: Text,
    pub cwd: Text,
    pub prompt_id: Text,
    /// Set inside a subagent.
    pub agent_id: Text,
    pub prompt: Text,
    /// How the session started.
    pub source: Text,
    /// Why the session ended.
    pub reason: Text,
    pub tool_name: Text,
    pub tool_use_id: Text,
    pub tool_input: Option<Box<RawValue>>,
    pub tool_response: Option<Box<RawValue>>,
    /// What the model is shown of a call that has failed.
    pub error: Text,
    #[serde(deserialize_with = "list")]
    pub tool_calls: Vec<ToolCall>,
    pub stop_hook_active: bool,
    /// What still runs at Stop; `None` where the client does not say.
    #[serde(deserialize_with = "optional_list")]
    pub background_tasks: Option<Vec<BackgroundTask>>,
    #[serde(deserialize_with = "list")]
    pub session_crons: Vec<Box<RawValue>>,
}

/// One call of a PostToolBatch input.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub tool_use_id: Text,
    pub tool_name: Text,
    pub tool_input: Option<Box<RawValue>>,
    pub tool_response: Option<Box<RawValue>>,
}

/// One entry of a Stop input's `background_tasks`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct BackgroundTask {
    pub id: Text,
    #[serde(rename = "type")]
    pub kind: Text,
    pub status: Text,
    pub description: Text,
}

impl BackgroundTask {
    pub fn is_shell(&self) -> bool {
        &*self.kind == "shell"
    }
}

impl HookInput {
    pub fn read(source: impl Read) -> Result<Self> {
        Self::parse(&read_text(source)?)
    }

    pub fn parse(json: &str) -> Result<Self> {
        let json = json.trim_start_matches('\u{feff}').trim_start();
        ensure!(
            !json.is_empty(),
            "the hook input is empty: expected one JSON object on stdin"
        );
        ensure!(json.starts_with('{'), "the hook input is not a JSON object");
        let input: Self = serde_json::from_str(json).context("the hook input is not valid")?;
        input.check_lengths()?;
        Ok(input)
    }

    fn check_lengths(&self) -> Result<()> {
        check_id("session_id", &self.session_id)?;
        check_id("prompt_id", &self.prompt_id)?;
        check_id("agent_id", &self.agent_id)?;
        check_id("tool_use_id", &self.tool_use_id)?;
        check_id("tool_name", &self.tool_name)?;
        for task in self.background_tasks.iter().flatten() {
            check_id("task id", &task.id)?;
        }
        check_length("cwd", &self.cwd, MAX_PATH_BYTES)?;
        check_length("transcript_path", &self.transcript_path, MAX_PATH_BYTES)
    }

    /// Whether this starts a session that goes on from another, as after `/background`.
    pub fn starts_forked_session(&self) -> bool {
        self.event == HookEvent::SessionStart && &*self.source == "fork"
    }

    pub fn transcript(&self) -> Option<&Path> {
        (!self.transcript_path.is_empty()).then(|| Path::new(&*self.transcript_path))
    }

    pub fn tool_input<T: DeserializeOwned + Default>(&self) -> Result<T> {
        fields(self.tool_input.as_deref()).blame(Cause::Input, || {
            "the hook input's tool_input is not valid".to_owned()
        })
    }

    pub fn tool_response<T: DeserializeOwned + Default>(&self) -> Result<T> {
        fields(self.tool_response.as_deref()).blame(Cause::Input, || {
            "the hook input's tool_response is not valid".to_owned()
        })
    }
}

pub(crate) fn check_id(field: &str, id: &str) -> Result<()> {
    check_length(field, id, MAX_ID_BYTES)
}

fn check_length(field: &str, text: &str, most: usize) -> Result<()> {
    if text.len() > most {
        let error = anyhow!("the hook input's {field} is over {} KiB", most >> 10);
        return Err(Cause::Input.of(error));
    }
    Ok(())
}

pub(crate) fn read_text(source: impl Read) -> Result<String> {
    let mut bytes = Vec::with_capacity(4096);
    source
        .take(MAX_INPUT_BYTES + 1)
        .read_to_end(&mut bytes)
        .context("cannot read the hook input")?;
    // Each byte that is not UTF-8 is replaced by a character of three.
    let broken: usize = match str::from_utf8(&bytes) {
        Ok(_) => 0,
        Err(_) => bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum(),
    };
    ensure!(
        (bytes.len() + 2 * broken) as u64 <= MAX_INPUT_BYTES,
        "the hook input is over {} MiB",
        MAX_INPUT_BYTES >> 20
    );
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(source: D) -> Result<Vec<T>, D::Error> {
    optional_list(source).map(Option::unwrap_or_default)
}

/// A list of at most [`MAX_ENTRIES`], or `null`.
fn optional_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    source: D,
) -> Result<Option<Vec<T>>, D::Error> {
    source.deserialize_any(ListVisitor(PhantomData))
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = Option<Vec<T>>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut list = Vec::new();
        while let Some(entry) = entries.next_element()? {
            if list.len() == MAX_ENTRIES {
                return Err(Error::custom(format!(
                    "a list has over {MAX_ENTRIES} entries"
                )));
            }
            list.push(entry);
        }
        Ok(Some(list))
    }
}

/// The fields of a JSON object. Any other value, such as a failed tool's message, has none.
pub fn fields<T: DeserializeOwned + Default>(value: Option<&RawValue>) -> serde_json::Result<T> {
    match value.map(RawValue::get) {
        Some(json) if json.starts_with('{') => serde_json::from_str(json),
        _ => Ok(T::default()),
    }
}

/// Whether a flag such as `run_in_background` is on. Models also write it as a string.
pub fn is_true(flag: &RawValue) -> bool {
    matches!(flag.get(), "true" | "\"true\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_event_is_pre_tool_use_and_an_unknown_one_parses() {
        assert_eq!(
            HookInput::parse("\u{feff}{}\r\n").unwrap().event,
            HookEvent::PreToolUse
        );
        assert_eq!(
            HookInput::parse(r#"{"hook_event_name":"New"}"#)
                .unwrap()
                .event,
            HookEvent::Other
        );
    }

    #[test]
    fn deep_nesting_in_a_tool_input_needs_no_stack() {
        let deep = format!("{}{}", "[".repeat(1_000_000), "]".repeat(1_000_000));
        let input = HookInput::parse(&format!(
            r#"{{"tool_input":{{"x":{deep}}},"tool_name":"Bash"}}"#
        ));
        assert_eq!(&*input.unwrap().tool_name, "Bash");
    }

    #[test]
    fn an_endless_input_is_refused() {
        let error = HookInput::read(std::io::repeat(b' ')).unwrap_err();
        assert_eq!(error.to_string(), "the hook input is over 64 MiB");
    }
}
