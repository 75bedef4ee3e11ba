//! Finds the shells whose end the client has not reported: the file ends in the exit marker, has stayed so,
//! and no process has it open. The marker alone proves nothing, because a program can print it.
//! A detached job has ended when no process has its output open. The same signs show when the file of a
//! shell whose end the client has reported is complete.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Instant;

use tripline_protocol::platform::has_writer;
use tripline_protocol::platform::{first_writer, process_start};

use super::report::WatchId;
use super::set::Watches;
use super::single::{Life, Watch};
use crate::clock::Moment;
use crate::digest::job::ends_in_marker;
use crate::durations::{LEAST_INTERVAL, MID_LINE_PAUSE, RECHECK, SHUTDOWN_WITHIN, STILL_FOR};
use crate::tail::source::Source;

pub enum Finding {
    /// Its file ends in the marker at this size, and nothing has it open.
    SeemsEnded(WatchId, u64),
    /// Its shell has ended, and some process still writes to it.
    OutlivesShell(WatchId),
    /// The same for a shell that was stopped, with that process's pid if it is known.
    OutlivesStop(WatchId, Option<u32>),
    /// No such process is left.
    JobEnded(WatchId),
}

impl Finding {
    pub fn apply(&self, watches: &mut Watches) {
        let (Self::SeemsEnded(id, _)
        | Self::OutlivesShell(id)
        | Self::OutlivesStop(id, _)
        | Self::JobEnded(id)) = self;
        let Some(watch) = watches.get_mut(id) else {
            return;
        };
        match *self {
            Self::SeemsEnded(_, size) => watch.seems_ended(size),
            Self::OutlivesShell(_) | Self::OutlivesStop(..) => watch.detach(),
            Self::JobEnded(_) => watch.lose_writer(),
        }
    }
}

struct Sighting {
    size: u64,
    /// `None` once the file is known not to end in the marker at this size.
    test_at: Option<Moment>,
}

#[derive(Default)]
pub struct ExitMarkers {
    sightings: BTreeMap<WatchId, Sighting>,
    findings: Vec<Finding>,
    detached_tested_at: Moment,
    /// A process that writes to each detached job's file, with its start. While it lives, no search is needed.
    writers: BTreeMap<WatchId, (u32, Option<u64>)>,
}

impl ExitMarkers {
    /// Call this without the state's lock: looking for a writer walks through every process.
    pub fn search(&mut self, watches: &Watches, now: Moment) {
        self.sightings.retain(|id, _| watches.get(id).is_some());
        self.search_detached(watches, now);
        for watch in watches.iter().filter(|watch| watch.life() == Life::Running) {
            let Source::Shell { output: Some(path) } = watch.source() else {
                continue;
            };
            let Ok(size) = path.metadata().map(|metadata| metadata.len()) else {
                continue;
            };
            let fresh = || Sighting {
                size,
                test_at: Some(now + STILL_FOR),
            };
            let sighting = self
                .sightings
                .entry(watch.id().clone())
                .or_insert_with(fresh);
            if sighting.size != size {
                *sighting = fresh();
            }
            if sighting.test_at.is_none_or(|at| now < at) {
                continue;
            }
            let is_marked = ends_in_marker(path);
            sighting.test_at = is_marked.then(|| now + STILL_FOR);
            if is_marked && has_writer(path) == Some(false) && !is_written_to(watch) {
                self.findings
                    .push(Finding::SeemsEnded(watch.id().clone(), size));
            }
        }
    }

    fn search_detached(&mut self, watches: &Watches, now: Moment) {
        if now < self.detached_tested_at + STILL_FOR {
            return;
        }
        self.detached_tested_at = now;
        self.writers.retain(|id, (pid, start)| {
            watches.get(id).is_some() && start.is_some() && process_start(*pid) == *start
        });
        for watch in watches.iter() {
            // A job that has only just been started may not have opened its file.
            let is_new = watch.server.is_some()
                && watch
                    .start
                    .as_ref()
                    .is_some_and(|start| now < start.at + STILL_FOR);
            if watch.life() != Life::Detached || is_new || self.writers.contains_key(watch.id()) {
                continue;
            }
            if let Some(pid) = first_writer(&Vec::from_iter(watch.output_paths())) {
                self.writers
                    .insert(watch.id().clone(), (pid, process_start(pid)));
            } else if !is_written_to(watch) {
                self.findings.push(Finding::JobEnded(watch.id().clone()));
            }
        }
    }

    pub fn has_news(&self) -> bool {
        !self.findings.is_empty()
    }

    pub fn take_findings(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.findings)
    }
}

/// Waits until the files of these shells, whose end the client has reported, are marked and closed.
/// Returns those that some process still writes to when the time is up. Call it unlocked.
pub fn await_last_lines(mut watches: Vec<Watch>, is_stop: bool) -> Vec<Watch> {
    let started = Instant::now();
    let lacks_marker = |watch: &Watch| {
        let path = watch.source().path();
        path.is_some_and(|path| !ends_in_marker(path))
    };
    while started.elapsed() < MID_LINE_PAUSE {
        watches.retain(|watch| lacks_marker(watch) || is_written_to(watch));
        if watches.is_empty() {
            break;
        }
        sleep(LEAST_INTERVAL);
    }
    watches.retain(is_written_to);
    while is_stop && !watches.is_empty() && started.elapsed() < SHUTDOWN_WITHIN {
        sleep(RECHECK);
        watches.retain(is_written_to);
    }
    watches
}

/// Whether some process is known to have one of the watch's files open for writing. Call it unlocked.
pub fn is_written_to(watch: &Watch) -> bool {
    watch
        .output_paths()
        .any(|path| has_writer(path) == Some(true))
}
