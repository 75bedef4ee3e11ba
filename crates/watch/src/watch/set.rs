//! All the watches of one client, which share the time for reading.

use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::reading::Reader;
use super::report::Ending;
use super::report::{Listener, WatchId};
use super::single::{Life, Watch};
use crate::clock::{Moment, earliest};
use crate::durations::SLICE;
use crate::problem::{Problem, Problems};
use crate::tail::file::Look;

const MAX_FINISHED: usize = 100;

/// Invariant: none of `watches` is [`Life::Finished`] between passes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watches {
    watches: Vec<Watch>,
    /// The last ones that ended, so that a hook which starts late does not register one again.
    finished: Vec<WatchId>,
    /// Those that the last pass had no time for. The next pass takes them first.
    skipped: Vec<WatchId>,
}

impl Watches {
    pub fn iter(&self) -> impl Iterator<Item = &Watch> {
        self.watches.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Watch> {
        self.watches.iter_mut()
    }

    pub fn get(&self, id: &WatchId) -> Option<&Watch> {
        self.iter().find(|watch| watch.id() == id)
    }

    pub fn get_mut(&mut self, id: &WatchId) -> Option<&mut Watch> {
        self.iter_mut().find(|watch| watch.id() == id)
    }

    /// Whether this watch is there, or has been.
    pub fn knows(&self, id: &WatchId) -> bool {
        self.get(id).is_some() || self.finished.contains(id)
    }

    /// The watch that reads this file, and expects more in it.
    pub fn writing_to(&self, file: &Path) -> Option<&Watch> {
        self.iter().find(|watch| {
            matches!(watch.life(), Life::Running | Life::Detached)
                && watch.output_paths().any(|path| path == file)
        })
    }

    /// Whether a framework's log only repeats this problem from its server's own output, which is followed too.
    pub fn is_echo(&self, watch: &Watch, problem: &Problem) -> bool {
        let others = self.iter().filter(|other| !other.is_log());
        let mut problems = others
            .filter_map(Watch::problems)
            .flat_map(Problems::newest);
        watch.is_log() && !watch.is_watched() && problems.any(|other| other.repeats(problem))
    }

    /// The others go at once, unread and without a word.
    pub fn retain(&mut self, stays: impl FnMut(&Watch) -> bool) {
        self.watches.retain(stays);
    }

    pub fn was_skipped(&self, id: &WatchId) -> bool {
        self.skipped.contains(id)
    }

    /// Adds a watch. False if it is known already, because the other PostToolUse hook was first.
    pub fn register(&mut self, watch: Watch) -> bool {
        let is_new = !self.knows(watch.id());
        if is_new {
            self.watches.push(watch);
        }
        is_new
    }

    /// One pass over the watches. Those that were skipped last time go first, so a flood starves nobody.
    /// Nobody waits for a pass that `is_routine`.
    pub fn look(
        &mut self,
        reader: &mut Reader,
        is_routine: bool,
        now: Moment,
        listener: &mut impl Listener,
    ) {
        let look = Look {
            now,
            until: Instant::now() + SLICE,
            settle: false,
        };
        let first = self
            .skipped
            .first()
            .and_then(|id| self.watches.iter().position(|watch| watch.id() == id));
        self.skipped.clear();
        let (earlier, later) = self.watches.split_at_mut(first.unwrap_or(0));
        for watch in later.iter_mut().chain(earlier) {
            if is_routine && watch.was_just_read(now) {
                continue;
            }
            // The last events of a stopped shell go with the result of the call that stopped it.
            let was_stopped = watch.life() == Life::Ending(Ending::Stopped);
            // A watch with a little news may overrun the slice, because that may be an interrupt.
            let time_ends = if watch.is_behind() {
                look.until
            } else {
                look.until + 3 * SLICE
            };
            if was_stopped || Instant::now() < time_ends {
                watch.look(reader, look, listener);
            } else {
                self.skipped.push(watch.id().clone());
            }
        }
        for watch in self
            .watches
            .extract_if(.., |watch| watch.life() == Life::Finished)
        {
            self.finished.push(watch.label.id);
        }
        let excess = self.finished.len().saturating_sub(MAX_FINISHED);
        self.finished.drain(..excess);
    }

    /// Frees the space of a deleted log.
    pub fn close_unwatched_files(&self, reader: &mut Reader) {
        let is_read = |id: &WatchId| self.get(id).is_some_and(Watch::is_read);
        reader.open_files.retain(|id, _| is_read(id));
    }

    /// When the next pass is needed even if no file changes.
    pub fn next_look(&self) -> Option<Moment> {
        if !self.skipped.is_empty() {
            return Some(Moment::START);
        }
        earliest(self.iter().map(Watch::next_look))
    }
}
