//! The files of a watch that follows a log: a shell's own output, the log, and those that it was rotated to.
//!
//! Invariant: one stream is active, and has the triggers. Between looks its tail is the watch's, and an empty
//! one stands in for it here. The others rest until they have news.

use std::fs::File;
use std::io;
use std::mem::{swap, take};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tripline_protocol::file::open_regular;

use super::rotated_files::is_packed;
use super::rotation::{Log, Stream};
use super::source::{Links, open_if_present, resolve};
use crate::clock::Moment;
use crate::durations::MID_LINE_PAUSE;
use crate::shell::redirect::{JobFile, Writing};
use crate::tail::file::{Look, Stamp, Tail};
use crate::trigger::matching::scanner::{ScanCache, Sink};

/// The file to which a command sends its output, and the stream that a watch of it starts with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Redirect {
    pub path: PathBuf,
    /// The command shows the file too. So triggers leave it alone, and only the digest of its end reads it.
    #[serde(default)]
    pub is_shown: bool,
    pub resting: Tail,
}

impl Redirect {
    /// Call this before the command starts, so that nothing older is taken for its output.
    pub fn before_command(file: &JobFile) -> io::Result<Self> {
        let path = resolve(&file.path)?;
        let mut resting = match open_if_present(&path, Links::Refused)? {
            Some(file) => Tail::at_end(&file, Moment::START)?,
            None => Tail::new(Moment::START),
        };
        resting.awaits_overwrite = file.writing == Writing::Overwrites && resting.read > 0;
        Ok(Self {
            path,
            is_shown: file.is_shown,
            resting,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Streams {
    shell: Option<Stream>,
    log: Log,
    /// Since when a resting stream has had news.
    waits_since: Option<Moment>,
}

fn active() -> Stream {
    Stream {
        is_active: true,
        ..Stream::default()
    }
}

impl Streams {
    pub fn of_file(path: &Path, links: Links) -> Self {
        Self {
            shell: None,
            log: Log::new(path, links, active()),
            waits_since: None,
        }
    }

    pub fn of_shell(redirect: Redirect) -> Self {
        let mut streams = Self::of_file(&redirect.path, Links::Refused);
        streams.shell = Some(active());
        streams.log.current = Stream {
            tail: redirect.resting,
            ..Stream::default()
        };
        streams
    }

    pub fn followed_path(&self) -> &Path {
        &self.log.path
    }

    /// `None` unless the active stream is a file of the log that can be read by its name.
    pub fn active_path(&self) -> Option<&Path> {
        match self.log.rotated.iter().find(|stream| stream.is_active) {
            Some(stream) => stream.moved_to.as_deref().filter(|path| !is_packed(path)),
            None => self.log.current.is_active.then_some(&self.log.path),
        }
    }

    pub fn rotated_paths(&self) -> impl Iterator<Item = &Path> {
        self.log
            .rotated
            .iter()
            .filter_map(|stream| stream.moved_to.as_deref())
    }

    pub fn one_waits(&self) -> bool {
        self.waits_since.is_some()
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        take(&mut self.log.notices)
    }

    /// The place in the file that has the log's name.
    pub fn tail_in_file<'a>(&'a self, active: &'a Tail) -> &'a Tail {
        let current = &self.log.current;
        if current.is_active {
            active
        } else {
            &current.tail
        }
    }

    /// Reads the streams that have news, and returns whether there was output. `output` is the shell's file.
    /// `held` keeps the log's files open until the next call.
    pub fn read(
        &mut self,
        active: &mut Tail,
        output: Option<&Path>,
        held: &mut Vec<File>,
        cache: &mut ScanCache,
        look: Look,
        sink: &mut impl Sink,
    ) -> Result<bool> {
        self.swap_active(active);
        let outcome = self.read_in_turn(output, held, cache, look, sink);
        self.swap_active(active);
        outcome
    }

    fn all(&mut self) -> Vec<&mut Stream> {
        let log = self.log.rotated.iter_mut().chain([&mut self.log.current]);
        self.shell.iter_mut().chain(log).collect()
    }

    fn swap_active(&mut self, tail: &mut Tail) {
        if let Some(stream) = self.all().into_iter().find(|stream| stream.is_active) {
            swap(tail, &mut stream.tail);
        }
    }

    fn read_in_turn(
        &mut self,
        output: Option<&Path>,
        held: &mut Vec<File>,
        cache: &mut ScanCache,
        look: Look,
        sink: &mut impl Sink,
    ) -> Result<bool> {
        let mut files = self.log.open(take(held), look.now)?;
        if let (Some(path), Some(shell)) = (output, &mut self.shell) {
            files.insert(0, open_output(path, &mut shell.tail, look, sink)?);
        }
        let first_of_log = usize::from(self.shell.is_some());
        let rotated = first_of_log..files.len() - 1;
        let waits_since = self.waits_since.take().unwrap_or(look.now);
        let mut is_overdue = look.now >= waits_since + MID_LINE_PAUSE;
        let (mut had_output, mut one_waits) = (false, false);
        let mut streams = self.all();
        let mut active = streams
            .iter()
            .position(|stream| stream.is_active)
            .unwrap_or(0);
        for (index, file) in files.iter().enumerate() {
            let tail = &mut streams[index].tail;
            let Some(file) = file else {
                if index >= first_of_log {
                    tail.do_without_file(sink);
                }
                continue;
            };
            if !tail.needs_look(Stamp::of(file)?, look) {
                continue;
            }
            if let Ok([from, to]) = streams.get_disjoint_mut([active, index]) {
                // Lines keep their order: a rotated file is read to its end before a newer one.
                let must_finish =
                    rotated.contains(&active) && active < index && from.tail.is_behind();
                if must_finish || (is_busy(&from.tail) && !is_overdue) {
                    one_waits = true;
                    continue;
                }
                from.tail
                    .scanner
                    .hand_triggers_to(&mut to.tail.scanner, &mut to.fired, sink);
                swap(&mut from.fired, &mut to.fired);
                (from.is_active, to.is_active) = (false, true);
                (active, is_overdue) = (index, false);
            }
            // A rotated file waits for no more context once a newer one has output.
            let has_successor = files[index + 1..]
                .iter()
                .flatten()
                .any(|file| file.metadata().is_ok_and(|file| file.len() > 0));
            let settle = look.settle || (rotated.contains(&index) && has_successor);
            had_output |=
                streams[index]
                    .tail
                    .advance(file, cache, Look { settle, ..look }, sink)?;
        }
        let has_switched = look.now >= waits_since + MID_LINE_PAUSE && !is_overdue;
        self.waits_since = one_waits.then_some(if has_switched { look.now } else { waits_since });
        held.extend(files.into_iter().skip(first_of_log).flatten());
        Ok(had_output)
    }
}

/// Whether leaving it now would cut a match's context short, or leave output unread.
fn is_busy(tail: &Tail) -> bool {
    !tail.scanner.window.is_empty() || tail.has_untried_line() || tail.is_behind()
}

/// A shell's own output, if it needs a look. One that was rewritten is read from its start.
pub fn open_output(
    path: &Path,
    tail: &mut Tail,
    look: Look,
    sink: &mut impl Sink,
) -> io::Result<Option<File>> {
    if !tail.needs_look(Stamp::at(path)?, look) {
        return Ok(None);
    }
    let file = open_regular(path)?;
    if !tail.is_in(&file) {
        tail.restart(sink);
    }
    Ok(Some(file))
}
