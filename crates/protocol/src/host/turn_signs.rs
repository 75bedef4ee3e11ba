//! What the client shows of the main agent's turn, outside of hooks.
//!
//! A turn that is ended by Esc, by an API error or by a refused permission fires no Stop hook. Two files
//! show it all the same: the client's status file, and the end of the transcript.

use std::fs;
use std::path::{Path, PathBuf};

use memchr::memmem::find;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::environment::Environment;
use crate::file::{open_regular, read_range};
use crate::text::Text;

/// The records of interest are among the last ones.
const END_BYTES: u64 = 512 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    /// The client has no turn running.
    TurnIsOver,
    /// The status file says that it works, or waits for the user's permission.
    Busy,
    /// There is no clear status, and the transcript shows no end.
    NoEndRecorded,
    /// There is neither, so a turn's end would go unseen.
    #[default]
    Unknown,
}

/// Whether something waits in the client's queue, and so starts the next turn by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Queue {
    Empty,
    HoldsMessage,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TurnSigns {
    pub activity: Activity,
    pub queue: Queue,
}

impl TurnSigns {
    pub fn read(environment: &Environment, session_id: &str, transcript: &Path) -> Self {
        let records = end_of(transcript);
        let broken_off = records.as_deref().is_some_and(ends_broken_off);
        let activity = match status(environment, session_id) {
            _ if broken_off => Activity::TurnIsOver,
            Some(activity) => activity,
            None if records.is_some() => Activity::NoEndRecorded,
            None => Activity::Unknown,
        };
        Self {
            activity,
            queue: records.as_deref().map_or(Queue::Unknown, queue_after),
        }
    }
}

/// The id of the session to which the client has handed this one, as `/background` does.
pub(crate) fn continued_in(transcript: &Path) -> Option<String> {
    for line in lines(&end_of(transcript)?).rev() {
        let record = Record::parse(line);
        match &*record.kind {
            "continued-in" => return Some(record.continued_in_session_id.0),
            "user" | "assistant" => return None,
            _ => {}
        }
    }
    None
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StatusFile {
    session_id: Text,
    status: Text,
    waiting_for: Text,
}

fn status(environment: &Environment, session_id: &str) -> Option<Activity> {
    let folder = environment.claude_dir()?.join("sessions");
    let read = |path: PathBuf| {
        let bytes = read_range(&open_regular(&path).ok()?, 0, END_BYTES).ok()?;
        serde_json::from_slice::<StatusFile>(&bytes).ok()
    };
    let file = match environment.client_pid() {
        Some(pid) => read(folder.join(format!("{pid}.json")))?,
        None => {
            let paths = fs::read_dir(folder)
                .ok()?
                .flatten()
                .map(|entry| entry.path());
            let mut files = paths
                .filter(|path| path.extension().is_some_and(|end| end == "json"))
                .filter_map(read);
            files.find(|file| &*file.session_id == session_id)?
        }
    };
    match (&*file.status, &*file.waiting_for) {
        // `shell` is idle, with a shell in the background.
        ("idle" | "shell", _) => Some(Activity::TurnIsOver),
        ("busy", _) | ("waiting", "permission prompt") => Some(Activity::Busy),
        _ => None,
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record<'a> {
    #[serde(rename = "type")]
    kind: Text,
    operation: Text,
    is_sidechain: bool,
    is_api_error_message: bool,
    continued_in_session_id: Text,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
}

impl<'a> Record<'a> {
    /// A line that is cut off gives a record of no type.
    fn parse(line: &'a [u8]) -> Self {
        serde_json::from_slice(line).unwrap_or_default()
    }
}

fn end_of(transcript: &Path) -> Option<Vec<u8>> {
    let file = open_regular(transcript).ok()?;
    let start = file.metadata().ok()?.len().saturating_sub(END_BYTES);
    read_range(&file, start, END_BYTES).ok()
}

fn lines(records: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    records.split(|&byte| byte == b'\n')
}

/// Whether the conversation's last word is the client's note of an interruption or an API error.
fn ends_broken_off(records: &[u8]) -> bool {
    // Inside a tool's result the same text would have its quotes escaped.
    const INTERRUPTION: &str = r#""text":"[Request interrupted by user"#;
    for line in lines(records).rev() {
        let record = Record::parse(line);
        match &*record.kind {
            _ if record.is_sidechain => {}
            "assistant" => return record.is_api_error_message,
            "user" => {
                return record
                    .message
                    .is_some_and(|message| message.get().contains(INTERRUPTION));
            }
            _ => {}
        }
    }
    false
}

fn queue_after(records: &[u8]) -> Queue {
    let mut waiting = 0_u32;
    for line in lines(records).filter(|line| find(line, b"\"queue-operation\"").is_some()) {
        let record = Record::parse(line);
        match (&*record.kind, &*record.operation) {
            ("queue-operation", "enqueue") => waiting += 1,
            ("queue-operation", "popAll") => waiting = 0,
            ("queue-operation", _) => waiting = waiting.saturating_sub(1),
            _ => {}
        }
    }
    if waiting > 0 {
        Queue::HoldsMessage
    } else {
        Queue::Empty
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ESC: &str = r#"{"type":"user","message":{"content":[{"type":"text","text":"[Request interrupted by user]"}]}}"#;
    const API_ERROR: &str = r#"{"type":"assistant","isApiErrorMessage":true}"#;
    const PROMPT: &str = r#"{"type":"user","message":{"content":"go"}}"#;
    const QUOTED: &str =
        r#"{"type":"user","message":{"content":"\"text\":\"[Request interrupted by user]"}}"#;

    #[test]
    fn only_the_last_word_of_the_conversation_ends_a_turn() {
        for (records, broken_off) in [
            (vec![PROMPT, ESC, r#"{"type":"last-prompt"}"#, ""], true),
            (vec![PROMPT, API_ERROR], true),
            (vec![ESC, PROMPT], false),
            (vec![QUOTED], false),
            (vec![], false),
        ] {
            assert_eq!(
                ends_broken_off(records.join("\n").as_bytes()),
                broken_off,
                "{records:?}"
            );
        }
    }

    #[test]
    fn the_queue_holds_what_has_not_left_it() {
        let queue = |operations: &[&str]| {
            let record = |name| format!(r#"{{"type":"queue-operation","operation":"{name}"}}"#);
            let records: Vec<_> = operations.iter().map(record).collect();
            queue_after(records.join("\n").as_bytes())
        };
        assert_eq!(queue(&["remove", "enqueue"]), Queue::HoldsMessage);
        assert_eq!(
            queue(&["enqueue", "enqueue", "dequeue"]),
            Queue::HoldsMessage
        );
        assert_eq!(queue(&["enqueue", "remove"]), Queue::Empty);
    }
}
