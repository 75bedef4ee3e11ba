//! Scans a pipe whose writer may fall quiet, so that no match waits for input that does not come.
//!
//! The clock here runs only while we wait for input. So neither a slow scan nor a slow reader of the
//! events counts as a pause, and a pipe that keeps up gives the events of a file.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::clock::{Moment, earliest};
use crate::durations::{LONGEST_CONTEXT_WAIT, MID_LINE_PAUSE};
use crate::trigger::matching::scanner::{BLOCK_BYTES, ScanCache, Scanner, Sink};

/// How many chunks may be read ahead of the scan.
const CHUNKS_AHEAD: usize = 8;

/// Reads on a thread, so that the wait for a chunk can have a time limit. The channel closes at the stream's
/// end. If the receiver is dropped first, the thread ends after its next read.
fn chunks_of(mut source: impl Read + Send + 'static) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
    thread::Builder::new().spawn(move || {
        let mut buffer = vec![0; BLOCK_BYTES];
        loop {
            let chunk = match source.read(&mut buffer) {
                Ok(0) => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|length| buffer[..length].to_vec()),
            };
            let has_failed = chunk.is_err();
            if sender.send(chunk).is_err() || has_failed {
                return;
            }
        }
    })?;
    Ok(chunks)
}

/// Scans a stream to its end. `before_read` is called whenever more input is needed, and stops the scan by
/// returning false. If a read fails, the matches before it still reach the sink.
pub fn scan(
    source: impl Read + Send + 'static,
    scanner: &mut Scanner,
    cache: &mut ScanCache,
    sink: &mut impl Sink,
    mut before_read: impl FnMut() -> bool,
) -> Result<()> {
    let chunks = chunks_of(source)?;
    let mut unfinished = Vec::new();
    let mut waited = Duration::ZERO;
    let mut grew_at = Moment::START;
    // Since when the unfinished line has held bytes that have not been tried.
    let mut untried_since = None;
    while before_read() {
        let deadline = earliest([
            settles_at(scanner, untried_since, grew_at),
            scanner.next_change(Moment::START + waited),
        ]);
        let limit = deadline.map_or(Duration::MAX, |at| {
            at.since(Moment::START).saturating_sub(waited)
        });
        let started = Instant::now();
        let received = chunks.recv_timeout(limit);
        waited += started.elapsed();
        let now = Moment::START + waited;
        match received {
            Ok(Ok(bytes)) => {
                grew_at = now;
                unfinished.extend_from_slice(&bytes);
                while let done @ 1.. = scanner.scan(first_block(&unfinished), cache, now, sink)? {
                    unfinished.drain(..done);
                    untried_since = None;
                }
                untried_since = untried_since.or((!unfinished.is_empty()).then_some(now));
            }
            Err(RecvTimeoutError::Timeout) => {}
            Ok(Err(_)) | Err(RecvTimeoutError::Disconnected) => {
                scanner.pause(&unfinished, cache, now, sink)?;
                scanner.log_last_news(now, sink);
                received.ok().transpose()?;
                return Ok(());
            }
        }
        if settles_at(scanner, untried_since, grew_at).is_some_and(|at| now >= at) {
            // A match that has run out of patience must not take a line that is still being written.
            let is_due = |since: &mut Moment| {
                now >= (*since + LONGEST_CONTEXT_WAIT).min(grew_at + MID_LINE_PAUSE)
            };
            match untried_since.take_if(is_due) {
                Some(_) => scanner.pause(&unfinished, cache, now, sink)?,
                None => scanner.close(sink),
            }
        }
        scanner.log_news(now, sink);
    }
    Ok(())
}

fn first_block(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(BLOCK_BYTES)]
}

/// When to stop waiting for context or for the end of a line, if anything waits for those.
fn settles_at(scanner: &Scanner, untried_since: Option<Moment>, grew_at: Moment) -> Option<Moment> {
    let opened = scanner.window.matches().map(|matched| matched.at);
    let oldest = opened.chain(untried_since).min()?;
    Some((oldest + LONGEST_CONTEXT_WAIT).min(grew_at + MID_LINE_PAUSE))
}
