//! Searches a transcript of any size in constant memory, and parses only the lines that hold a needle.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use serde::Deserialize;

use super::marker::{self, Record, unknown_type};
use crate::client::{Prompt, Version, task_tag};
use crate::file::{open_regular, read_range};
use crate::text::Text;

const BLOCK_BYTES: usize = 64 << 10;
/// How much of a line that is not JSON is looked at.
const BROKEN_LINE_BYTES: u64 = 256 << 10;
/// How far before the end a record that was written moments ago can be.
pub const RECENT_BYTES: u64 = 4 << 20;

/// The client's record that a task has stopped.
pub struct Notification {
    pub task: String,
    /// The call that started this run of the task.
    pub tool_use_id: Option<String>,
    pub text: String,
    pub offset: u64,
    pub queued_at: Option<SystemTime>,
    pub unknown_type: Option<String>,
}

impl Notification {
    /// The client's one line on how the task stopped.
    pub fn summary(&self) -> Option<&str> {
        let (_, rest) = self.text.split_once("<summary>")?;
        Some(rest.split_once("</summary>")?.0)
    }

    /// An agent's answer, or an MCP call's.
    pub fn result(&self) -> Option<&str> {
        let (_, rest) = self.text.split_once("<result>")?;
        Some(rest.rsplit_once("</result>")?.0)
    }

    /// The agent has stopped while a shell of its own runs. It goes on when that ends, and notifies again.
    /// Its status is `completed` all the same.
    pub fn is_parked(&self) -> bool {
        // The summary quotes the agent's description, so only the words after the last quote count.
        self.summary()
            .is_some_and(|summary| summary.ends_with("is waiting on its own background work"))
    }
}

/// The client's notice that this task has stopped, if the end of the transcript has it.
pub fn recent_notification(transcript: &Path, task: &str) -> io::Result<Option<Notification>> {
    let start = transcript.metadata()?.len().saturating_sub(RECENT_BYTES);
    let mut transcript = Transcript::open(transcript, start)?;
    while let Some(notification) = transcript.next_notification()? {
        if notification.task == task {
            return Ok(Some(notification));
        }
    }
    Ok(None)
}

/// Whether the user has stopped this agent. For a parked one no notification says so, but the client's
/// notes on the agent do. They lie in a folder that is named after the transcript.
pub fn user_stopped_agent(transcript: &Path, agent: &str) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Notes {
        stopped_by_user: bool,
    }
    let folder = transcript.with_extension("").join("subagents");
    let Ok(file) = open_regular(&folder.join(format!("agent-{agent}.meta.json"))) else {
        return false;
    };
    serde_json::from_reader(BufReader::new(file)).is_ok_and(|notes: Notes| notes.stopped_by_user)
}

/// A prompt's record that begins with a marker.
pub struct Marked<'m> {
    pub marker: &'m str,
    pub version: Option<Version>,
    pub unknown_type: Option<String>,
}

pub struct Transcript {
    file: File,
    /// Where the next search starts: always at a line's start, or before the first line of interest.
    pub position: u64,
}

impl Transcript {
    pub fn open(path: &Path, position: u64) -> io::Result<Self> {
        let file = open_regular(path)?;
        let has_shrunk = position > file.metadata()?.len();
        // Then it is another file.
        let position = if has_shrunk { 0 } else { position };
        Ok(Self { file, position })
    }

    pub fn length(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// The first marker that begins a prompt from here on.
    pub fn find_marker<'m>(&mut self, markers: &[&'m str]) -> io::Result<Option<Marked<'m>>> {
        let in_json = markers.iter().map(|marker| marker::in_json(marker));
        self.search(&needles(in_json.collect()), |line| {
            let mut markers = markers.iter().copied();
            let (marker, record) = if let Ok(record) = Record::parse(line.reader()?) {
                (markers.find(|marker| record.is_prompt_with(marker)), record)
            } else {
                let head = read_range(line.file, line.start, line.length.min(BROKEN_LINE_BYTES))?;
                let marker = markers.find(|marker| marker::is_broken_prompt_with(&head, marker));
                (marker, Record::default())
            };
            Ok(marker.map(|marker| Marked {
                marker,
                version: record.version(),
                unknown_type: unknown_type(&record.kind),
            }))
        })
    }

    /// Whether the text stands anywhere. The end is searched first. This keeps the position.
    pub fn contains(&mut self, text: &str) -> io::Result<bool> {
        let (position, recent) = (self.position, self.length()?.saturating_sub(RECENT_BYTES));
        let mut search_from = |start| {
            self.position = start;
            self.search(&[text.to_owned()], |_| Ok(Some(())))
                .map(|found| found.is_some())
        };
        let found = search_from(recent)? || (recent > 0 && search_from(0)?);
        self.position = position;
        Ok(found)
    }

    /// The next notification from here on.
    pub fn next_notification(&mut self) -> io::Result<Option<Notification>> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Queued {
            #[serde(rename = "type")]
            kind: Text,
            operation: Text,
            timestamp: Text,
            content: Text,
        }
        self.search(&["<task-id>".to_owned()], |line| {
            let record: Queued = serde_json::from_reader(line.reader()?).unwrap_or_default();
            let (text, unknown_type) = (record.content.0, unknown_type(&record.kind));
            let queued = (&*record.kind, &*record.operation) == ("queue-operation", "enqueue")
                || unknown_type.is_some();
            Ok(match Prompt::classify(&text) {
                Prompt::Task { id, status } if queued && status != Some("running") => {
                    Some(Notification {
                        task: id.to_owned(),
                        tool_use_id: task_tag(&text, "tool-use-id").map(str::to_owned),
                        offset: line.start,
                        queued_at: humantime::parse_rfc3339(&record.timestamp).ok(),
                        unknown_type,
                        text,
                    })
                }
                _ => None,
            })
        })
    }

    /// Tries each line that holds a needle until one gives a value. An unfinished last line is tried too,
    /// and again by the next search.
    fn search<T>(
        &mut self,
        needles: &[String],
        test: impl Fn(Line) -> io::Result<Option<T>>,
    ) -> io::Result<Option<T>> {
        let finders: Vec<_> = needles.iter().map(Finder::new).collect();
        let overlap = needles.iter().map(String::len).max().unwrap_or(0);
        let mut buffer = vec![0; BLOCK_BYTES + overlap];
        let (mut file, mut offset) = (&self.file, self.position);
        loop {
            file.seek(SeekFrom::Start(offset))?;
            let read = file.read(&mut buffer)?;
            let mut block = &buffer[..read];
            let mut start = offset;
            // Whole lines of this block that hold a needle.
            loop {
                let hit = finders.iter().filter_map(|finder| finder.find(block)).min();
                let before = &block[..hit.unwrap_or(block.len())];
                self.position =
                    memrchr(b'\n', before).map_or(self.position, |end| start + end as u64 + 1);
                let Some(hit) = hit else { break };
                let end_in_block = memchr(b'\n', &block[hit..]).map(|end| hit + end);
                let end = match end_in_block {
                    Some(end) => Some(start + end as u64),
                    None => line_end(file, offset + read as u64)?,
                };
                let length = end.map_or(u64::MAX, |end| end - self.position);
                let found = test(Line {
                    file,
                    start: self.position,
                    length,
                })?;
                let Some(end) = end else {
                    if found.is_some() {
                        self.position = self.length()?;
                    }
                    return Ok(found);
                };
                self.position = end + 1;
                if found.is_some() {
                    return Ok(found);
                }
                (block, start) = (
                    end_in_block.map_or(&[][..], |end| &block[end + 1..]),
                    end + 1,
                );
            }
            if read <= overlap {
                return Ok(None);
            }
            offset = self.position.max(offset + (read - overlap) as u64);
        }
    }
}

/// Markers that share a long prefix, as the defaults do, take one search.
fn needles(mut markers: Vec<String>) -> Vec<String> {
    const DISTINCTIVE: usize = 8;
    markers.sort();
    markers.dedup_by(|next, kept| {
        let shared: usize = next
            .chars()
            .zip(kept.chars())
            .take_while(|(a, b)| a == b)
            .map(|(a, _)| a.len_utf8())
            .sum();
        if shared >= DISTINCTIVE {
            kept.truncate(shared);
        }
        shared >= DISTINCTIVE
    });
    markers
}

/// The offset of the next `\n`.
fn line_end(mut file: &File, from: u64) -> io::Result<Option<u64>> {
    file.seek(SeekFrom::Start(from))?;
    let skipped = BufReader::with_capacity(BLOCK_BYTES, file).skip_until(b'\n')? as u64;
    let last = (from + skipped).saturating_sub(1);
    Ok((skipped > 0 && read_range(file, last, 1)? == b"\n").then_some(last))
}

struct Line<'a> {
    file: &'a File,
    start: u64,
    length: u64,
}

impl Line<'_> {
    fn reader(&self) -> io::Result<impl Read> {
        let mut file = self.file;
        file.seek(SeekFrom::Start(self.start))?;
        let mut reader = BufReader::new(file.take(self.length));
        if reader.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
            reader.consume(3);
        }
        Ok(reader)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn transcript(text: &str) -> Transcript {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        Transcript { file, position: 0 }
    }

    fn has_marker(text: &str) -> bool {
        transcript(text)
            .find_marker(&["[bridge] a", "[bridge] \"é\""])
            .unwrap()
            .is_some()
    }

    #[test]
    fn hand_made_and_cut_off_prompts_count() {
        for line in [
            r#"{"content":"[bridge] a hi"}"#,
            r#"{"role": "user", "content": "[bridge] \"é\" hi"}"#,
            r#"{"type":"user","message":{"role":"user","content":"[bridge] a h"#,
            r#"{"type":"user","message":{"content":"[bridge] a \ud83d"}}"#,
            "\u{feff}{\"message\":{\"content\":[{\"type\":\"text\",\"text\":\" [bridge] a\"}]}}\r\n\r\n",
        ] {
            assert!(has_marker(line), "{line}");
        }
    }

    #[test]
    fn text_that_is_no_prompt_does_not() {
        for line in [
            r#"{"type":"assistant","message":{"content":[{"type":"text","text":"[bridge] a"}]}}"#,
            r#"{"type":"user","isSidechain":true,"message":{"content":"[bridge] a"}}"#,
            r#"{"type":"attachment","attachment":{"type":"file","content":"[bridge] a"}}"#,
            r#"{"type":"user","message":{"content":[{"type":"tool_result","content":"[bridge] a h"#,
            r#"{"content":"[bridge] b"}"#,
        ] {
            assert!(!has_marker(line), "{line}");
        }
    }

    #[test]
    fn a_notification_that_is_written_in_two_parts_is_found_once() {
        let record = r#"{"type":"queue-operation","operation":"enqueue","content":"<task-notification><task-id>a1</task-id>"}"#;
        let (first, second) = record.split_at(90);
        let mut transcript = transcript(&format!("{{}}\n{first}"));
        assert!(transcript.next_notification().unwrap().is_none());
        transcript.file.seek(SeekFrom::End(0)).unwrap();
        writeln!(transcript.file, "{second}").unwrap();
        assert_eq!(transcript.next_notification().unwrap().unwrap().task, "a1");
        assert!(transcript.next_notification().unwrap().is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_line_with_the_needle_is_tried_once_wherever_the_blocks_end(
            shape in prop::collection::vec((prop_oneof![0..20usize, BLOCK_BYTES - 20..BLOCK_BYTES + 20], 0..3usize, 0..2usize), 0..8),
        ) {
            let line = |&(before, needles, after)| "x".repeat(before) + &"needle".repeat(needles) + &"y".repeat(after * BLOCK_BYTES);
            let lines: Vec<String> = shape.iter().map(line).collect();
            let tried = std::cell::RefCell::new(Vec::new());
            let mut transcript = transcript(&lines.join("\n"));
            transcript.search(&["needle".to_owned()], |line| {
                tried.borrow_mut().push(io::read_to_string(line.reader()?)?);
                Ok(None::<()>)
            }).unwrap();
            prop_assert!(tried.borrow().iter().eq(lines.iter().filter(|line| line.contains("needle"))));
        }
    }
}
