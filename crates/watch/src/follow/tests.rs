use std::io::Cursor;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::*;
use crate::durations::MID_LINE_PAUSE;
use crate::trigger::trigger;

/// Gives its bytes at most `step` at a time, and then fails.
struct Failing {
    bytes: Cursor<Vec<u8>>,
    step: usize,
}

impl Failing {
    fn new(text: &str, step: usize) -> Self {
        let bytes = Cursor::new(text.into());
        Self { bytes, step }
    }
}

impl Read for Failing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min(self.step);
        match self.bytes.read(&mut buffer[..most])? {
            0 => Err(io::Error::other("the disk is gone")),
            length => Ok(length),
        }
    }
}

/// The events and the error of a scan as a file.
fn as_file(text: &str) -> (Vec<String>, String) {
    let mut events = Vec::new();
    let source = Source::Stream(Box::new(Failing::new(text, usize::MAX)));
    let triggers = vec![trigger(json!({"pattern": "^E"}))];
    let outcome = scan(source, "log", triggers, |event| {
        events.push(event.to_json());
        Ok(())
    });
    (events, outcome.unwrap_err().to_string())
}

/// The same as a pipe, where passing on the first event takes `stall`.
fn as_pipe(text: &str, step: usize, stall: Duration) -> (Vec<String>, String) {
    let mut events = Vec::new();
    let triggers = vec![trigger(json!({"pattern": "^E"}))];
    let emit = |event: &Event| {
        if events.is_empty() {
            sleep(stall);
        }
        events.push(event.to_json());
        Ok(())
    };
    let outcome = scan_live(Failing::new(text, step), "log", triggers, emit, || Ok(()));
    (events, outcome.unwrap_err().to_string())
}

#[test]
fn matches_before_a_failed_read_are_emitted() {
    let text = "E waits for context\nafter\nE unfinished";
    for (events, error) in [as_file(text), as_pipe(text, 5, Duration::ZERO)] {
        assert_eq!(events.len(), 2);
        assert_eq!(error, "the disk is gone");
    }
}

#[test]
fn a_fast_pipe_gives_the_events_of_a_file_however_it_is_split() {
    let short = "E one\na\nb\n".repeat(20);
    let text = format!("{short}{}\n{short}", "x".repeat(70_000));
    for step in [61, 4096, usize::MAX] {
        assert_eq!(as_pipe(&text, step, Duration::ZERO), as_file(&text));
    }
}

#[test]
fn a_slow_reader_of_events_is_not_a_pause_in_the_pipe() {
    let text = "E one\na\nb\n".repeat(20);
    let stall = MID_LINE_PAUSE + Duration::from_millis(50);
    assert_eq!(as_pipe(&text, 1, stall), as_file(&text));
}
