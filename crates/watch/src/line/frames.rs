//! Makes a stack trace short and plain for the model.

#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::de::IgnoredAny;
use tripline_protocol::text::Text;

use super::clean::clean;
use super::trace::{frame_length, is_frame, is_library, is_python_frame};

/// Folds each run of library frames, with their source lines, into one marker that has the number of the
/// run's first line. The frame that raised stays, and so does a run that is no longer than its marker.
pub fn fold_library_frames(lines: Vec<(u64, String)>) -> Vec<(u64, String)> {
    let texts: Vec<&str> = lines.iter().map(|(_, text)| text.as_str()).collect();
    let mut folded = Vec::new();
    let mut copied = 0;
    for run in library_frames(&texts).chunk_by(|above, below| above.end == below.start) {
        let (start, end) = (run[0].start, run[run.len() - 1].end);
        let noun = if run.len() == 1 { "frame" } else { "frames" };
        let marker = format!("… {} library {noun} left out …", run.len());
        if marker.len() < texts[start..end].iter().map(|text| text.len()).sum() {
            folded.extend_from_slice(&lines[copied..start]);
            folded.push((lines[start].0, marker));
            copied = end;
        }
    }
    folded.extend_from_slice(&lines[copied..]);
    folded
}

/// The lines of each library frame that did not raise.
fn library_frames(lines: &[&str]) -> Vec<Range<usize>> {
    let mut frames = Vec::new();
    let (mut start, mut follows_frame) = (0, false);
    while start < lines.len() {
        let end = start + frame_length(&lines[start..]);
        let has_raised = if is_python_frame(lines[start]) {
            !lines.get(end).is_some_and(|next| is_python_frame(next))
        } else {
            !follows_frame
        };
        follows_frame = end > start;
        if follows_frame && !has_raised && is_library(&lines[start..end]) {
            frames.push(start..end);
        }
        start = end.max(start + 1);
    }
    frames
}

/// For a JSON line with a stack trace in a string at any depth: the line with `"…"` in that string's
/// place, and the trace as clean lines, none of them blank. Of several traces, it takes the one with the
/// most frames. Time and memory are linear in the line's length.
pub fn trace_in_json(line: &str) -> Option<(String, Vec<String>)> {
    if !line.trim_start().starts_with('{') || !line.contains("\\n") {
        return None;
    }
    serde_json::from_str::<IgnoredAny>(line).ok()?;
    let mut best = None;
    let mut most_frames = 0;
    for string in json_strings(line) {
        let is_key = line[string.end..].trim_start().starts_with(':');
        if is_key || !line[string.clone()].contains("\\n") {
            continue;
        }
        let text: Text = serde_json::from_str(&line[string.clone()]).ok()?;
        let trace = plain_lines(&text);
        let frame_count = trace.iter().filter(|line| is_frame(line)).count();
        if frame_count > most_frames {
            most_frames = frame_count;
            best = Some((string, trace));
        }
    }
    let (string, trace) = best?;
    let shortened = format!("{}\"…\"{}", &line[..string.start], &line[string.end..]);
    Some((shortened, trace))
}

/// Where the strings of valid JSON are, with their quotes.
fn json_strings(json: &str) -> Vec<Range<usize>> {
    let mut strings = Vec::new();
    let mut opened = None;
    let mut is_escaped = false;
    for (at, byte) in json.bytes().enumerate() {
        if byte == b'"' && !is_escaped {
            match opened.take() {
                Some(start) => strings.push(start..at + 1),
                None => opened = Some(at),
            }
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    strings
}

fn plain_lines(text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for line in clean(text.as_bytes(), &mut Vec::new()).split(['\n', '\r']) {
        let line = line.replace(|c: char| c.is_control() && c != '\t', "");
        if !line.trim().is_empty() {
            lines.push(line);
        }
    }
    lines
}
