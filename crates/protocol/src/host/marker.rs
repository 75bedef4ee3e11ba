//! Tells a prompt that begins with a bridge's marker from text that only holds the marker. Pure.

use std::fmt;
use std::io::Read;

use memchr::memmem::find;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::client::Version;
use crate::text::{Text, clip};

pub const DEFAULT_MARKERS: [&str; 2] = [
    "[ANDY-INTERNAL-TASK] [discord-thread]",
    "[ANDY-INTERNAL-TASK] [discord-mention]",
];

const PROMPT_RECORDS: [&str; 4] = ["", "user", "queue-operation", "attachment"];
const OTHER_RECORDS: [&str; 7] = [
    "assistant",
    "system",
    "summary",
    "progress",
    "api-request-blob",
    "tool_use",
    "tool_result",
];

/// The record type, if it is none that we know.
pub fn unknown_type(kind: &str) -> Option<String> {
    (!PROMPT_RECORDS.contains(&kind) && !OTHER_RECORDS.contains(&kind)).then(|| clip(kind, 60))
}

/// Whether the prompt begins with the marker, after leading space and the client's paste wrapper.
pub fn begins(prompt: &str, marker: &str) -> bool {
    let prompt = prompt.trim_start();
    let pasted = prompt
        .strip_prefix("<pasted_content")
        .and_then(|rest| rest.split_once('>'));
    [prompt, pasted.map_or(prompt, |(_, text)| text.trim_start())]
        .iter()
        .any(|text| text.starts_with(marker.trim_start()))
}

/// The marker as it stands inside a JSON string.
pub(crate) fn in_json(marker: &str) -> String {
    let quoted = serde_json::Value::from(marker.trim_start()).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// The places of a transcript record where a prompt can stand. All else is skipped unread.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(rename = "type")]
    pub kind: Text,
    role: Text,
    /// A subagent's prompt is the model's writing.
    #[serde(rename = "isSidechain")]
    sidechain: Option<bool>,
    content: Content,
    prompt: Content,
    message: Option<Box<Record>>,
    attachment: Option<Box<Record>>,
    version: Text,
}

impl Record {
    pub fn parse(line: impl Read) -> serde_json::Result<Self> {
        serde_json::from_reader(line)
    }

    pub fn version(&self) -> Option<Version> {
        Version::parse(&self.version)
    }

    /// Whether this is a prompt that begins with the marker. A record of unknown type, or of none, may be one.
    pub(crate) fn is_prompt_with(&self, marker: &str) -> bool {
        let from_user = matches!(&*self.role, "" | "user") && self.sidechain != Some(true);
        let texts = match &*self.kind {
            "queued_command" => &self.prompt,
            kind if from_user && !OTHER_RECORDS.contains(&kind) => &self.content,
            _ => return false,
        };
        let queued = self
            .attachment
            .iter()
            .filter(|attachment| &*attachment.kind == "queued_command");
        texts.0.iter().any(|text| begins(text, marker))
            || self
                .message
                .iter()
                .chain(queued)
                .any(|inner| inner.is_prompt_with(marker))
    }
}

/// The same question for a line that is not JSON, such as one cut off mid-write. As in the bash script,
/// the marker must open a `content` string; unlike there, a tool's record does not count.
pub(crate) fn is_broken_prompt_with(line: &[u8], marker: &str) -> bool {
    let Some(at) = find(
        line,
        format!("\"content\":\"{}", in_json(marker)).as_bytes(),
    ) else {
        return false;
    };
    let of_a_tool = [
        "\"tool_use_id\"",
        "\"tool_result\"",
        "\"tool_use\"",
        "\"toolUseResult\"",
        "\"attachment\"",
    ];
    !of_a_tool
        .iter()
        .any(|sign| find(&line[..at], sign.as_bytes()).is_some())
}

/// A string, or the text blocks of a list.
#[derive(Default)]
struct Content(Vec<String>);

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string or a list of blocks")
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::default())
    }

    fn visit_str<E>(self, text: &str) -> Result<Content, E> {
        Ok(Content(vec![text.to_owned()]))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Content, A::Error> {
        IgnoredAny.visit_map(map).map(|_| Content::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut blocks: A) -> Result<Content, A::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Block {
            text: Text,
        }
        let texts = std::iter::from_fn(|| blocks.next_element::<Block>().transpose());
        texts
            .map(|block| Ok(block?.text.0))
            .collect::<Result<_, _>>()
            .map(Content)
    }
}
