//! Triggers on any file, with no client: every match becomes an event, unthrottled.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};

use crate::clock::{Clock, Moment};
use crate::durations::SLICE;
use crate::event::Event;
use crate::sleeper::Sleeper;
use crate::tail::file::{self, Look, Tail};
use crate::tail::finished;
use crate::tail::pipe;
use crate::tail::source::{Links, open_if_present};
use crate::trigger::Trigger;
use crate::trigger::matching::armed::Armed;
use crate::trigger::matching::context::Hit;
use crate::trigger::matching::scanner::Following;
use crate::trigger::matching::scanner::{ScanCache, Scanner};
use crate::watch::{Label, Life, Reader, Report, Watch, WatchId};

/// Numbers the events and passes them on, until that fails or enough have gone.
struct Emitter<'a, F> {
    shell: &'a str,
    emit: F,
    sent: u64,
    most: u64,
    outcome: io::Result<()>,
}

impl<'a, F: FnMut(&Event) -> io::Result<()>> Emitter<'a, F> {
    fn new(shell: &'a str, emit: F) -> Self {
        Self {
            shell,
            emit,
            sent: 0,
            most: u64::MAX,
            outcome: Ok(()),
        }
    }

    /// The number of events, if all of them were passed on.
    fn finish(self) -> Result<u64> {
        self.outcome?;
        Ok(self.sent)
    }

    fn is_open(&self) -> bool {
        self.outcome.is_ok() && self.sent < self.most
    }

    fn send(&mut self, event: Event) {
        if self.is_open() {
            self.sent += 1;
            self.outcome = (self.emit)(&Event {
                seq: Some(self.sent),
                ..event
            });
        }
    }

    fn hit(&mut self, armed: &Armed, hit: Hit) {
        self.send(Event::matched(self.shell, &armed.trigger, hit));
    }
}

/// What [`scan`] reads.
pub enum Source {
    /// A regular file, which is read from its start.
    Finished(File),
    Stream(Box<dyn Read>),
}

/// A stream that ends at its first error, and keeps that error.
struct UntilError {
    stream: Box<dyn Read>,
    outcome: io::Result<()>,
}

impl Read for UntilError {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.outcome.is_ok() {
            match self.stream.read(buffer) {
                Ok(length) => return Ok(length),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.outcome = Err(error),
            }
        }
        Ok(0)
    }
}

fn scanner_of(triggers: Vec<Trigger>) -> Scanner {
    let mut scanner = Scanner::default();
    scanner.following = Following::AsLog;
    for trigger in triggers {
        scanner.arm(trigger, Moment::START);
    }
    scanner
}

/// Emits the events of a finished stream, and returns their number. If a read fails, the events before it
/// are emitted first.
///
/// It reads a file and never maps it, because a mapped file that is truncated kills its reader.
pub fn scan(
    source: Source,
    shell: &str,
    triggers: Vec<Trigger>,
    emit: impl FnMut(&Event) -> io::Result<()>,
) -> Result<u64> {
    let mut scanner = scanner_of(triggers);
    let cache = &mut ScanCache::default();
    let emitter = RefCell::new(Emitter::new(shell, emit));
    let sink = &mut |armed: &Armed, hit: Hit| emitter.borrow_mut().hit(armed, hit);
    let go_on = || emitter.borrow().is_open();
    let mut outcome = Ok(());
    let scanned = match source {
        Source::Finished(file) => finished::scan_file(&file, &mut scanner, cache, sink, go_on),
        Source::Stream(stream) => {
            let mut input = UntilError {
                stream,
                outcome: Ok(()),
            };
            let (_, unfinished) =
                file::scan_stream(&mut input, &mut scanner, cache, Moment::START, sink, go_on)?;
            outcome = input.outcome;
            Ok(unfinished)
        }
    };
    scanner.pause(
        scanned.as_deref().unwrap_or_default(),
        cache,
        Moment::START,
        sink,
    )?;
    scanner.log_last_news(Moment::START, sink);
    scanned?;
    outcome?;
    emitter.into_inner().finish()
}

/// [`scan`] for a stream that is still being written, such as a pipe. A match stops waiting for context
/// when the stream falls quiet, and `flush` is called before each wait for input.
pub fn scan_live(
    stream: impl Read + Send + 'static,
    shell: &str,
    triggers: Vec<Trigger>,
    emit: impl FnMut(&Event) -> io::Result<()>,
    mut flush: impl FnMut() -> io::Result<()>,
) -> Result<u64> {
    let mut scanner = scanner_of(triggers);
    let cache = &mut ScanCache::default();
    let emitter = RefCell::new(Emitter::new(shell, emit));
    let sink = &mut |armed: &Armed, hit: Hit| emitter.borrow_mut().hit(armed, hit);
    let before_read = || {
        let mut emitter = emitter.borrow_mut();
        if emitter.is_open() {
            emitter.outcome = flush();
        }
        emitter.is_open()
    };
    pipe::scan(stream, &mut scanner, cache, sink, before_read)?;
    emitter.into_inner().finish()
}

/// Where [`watch`] starts in a file that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Beginning,
    End,
}

/// Follows a file through truncation and rotation, and waits for it if it is missing.
///
/// Returns true after the first event if `once`. Returns false if the triggers have a `within` and it runs
/// out before any of them matches.
pub fn watch(
    start: Start,
    path: &Path,
    shell: &str,
    triggers: Vec<Trigger>,
    once: bool,
    emit: impl FnMut(&Event) -> io::Result<()>,
) -> Result<bool> {
    let mut emitter = Emitter::new(shell, emit);
    if once {
        emitter.most = 1;
    }
    let file = open_if_present(path, Links::Followed)?;
    let clock = Clock::default();
    let source = crate::tail::source::Source::File {
        path: path.to_owned(),
        links: Links::Followed,
    };
    let mut tail = match file {
        Some(file) if start == Start::End => Tail::at_end(&file, clock.now())?,
        _ => Tail::new(clock.now()),
    };
    tail.scanner.following = Following::AsLog;
    for trigger in triggers {
        tail.scanner.arm(trigger, clock.now());
    }
    let mut watch = Watch::resume(WatchId(shell.to_owned()), source, String::new(), tail);
    let mut reader = Reader::default();
    let mut sleeper = Sleeper::default();
    loop {
        let mut timeouts = Vec::new();
        let mut notice = None;
        let look = Look {
            now: clock.now(),
            until: Instant::now() + SLICE,
            settle: false,
        };
        watch.look(
            &mut reader,
            look,
            &mut |_: &Label, report: Report| match report {
                Report::Match(armed, hit) => emitter.hit(armed, hit),
                Report::Silence(_, event) => emitter.send(event),
                Report::Deadline(event) => timeouts.push(event),
                Report::Notice(event) => notice = event.notice,
                Report::Exit(_) | Report::OutputEnded(_) => {}
            },
        );
        watch.plan_next_look(look.now);
        if !emitter.is_open() {
            emitter.finish()?;
            return Ok(true);
        }
        if watch.life() == Life::Finished {
            bail!("{}", notice.unwrap_or_default());
        }
        if !timeouts.is_empty() && watch.triggers().iter().all(|armed| armed.matches == 0) {
            emitter.most = u64::MAX;
            for timeout in timeouts {
                emitter.send(timeout);
            }
            emitter.finish()?;
            return Ok(false);
        }
        if !watch.is_behind() {
            let left = watch.next_look().map(|at| at.since(clock.now()));
            sleeper.sleep(watch.paths_to_sleep_on(), left);
        }
    }
}

#[cfg(test)]
mod tests;
