//! Takes one process through its rounds with the session: step, unlock, sleep, lock.

use anyhow::Result;
use tripline_protocol::environment::Environment;
use tripline_protocol::hook::Hook;
use tripline_protocol::platform::first_writer;

use crate::clock::{Moment, earliest};
use crate::session::input::{Effects, Fact, Input};
use crate::sleeper::Sleeper;
use crate::store::Store;
use crate::turn::events::{Decision, HostEvent};
use crate::watch::exit_marker::{ExitMarkers, Finding, await_last_lines};
use crate::watch::{Life, Watch};

pub struct Driver<'a> {
    pub store: Store,
    pub sleeper: Sleeper,
    environment: &'a Environment,
    exit_markers: ExitMarkers,
}

impl<'a> Driver<'a> {
    pub fn new(store: Store, environment: &'a Environment) -> Self {
        Self {
            store,
            sleeper: Sleeper::default(),
            environment,
            exit_markers: ExitMarkers::default(),
        }
    }

    /// One round of an event that first came at `since`. Call it with the store locked.
    pub fn step(&mut self, event: &HostEvent, since: Moment) -> Result<Effects> {
        for finding in self.exit_markers.take_findings() {
            self.store.learn(Fact::Writers(finding));
        }
        if let Some(news) = self.sleeper.take_news() {
            self.store.learn(Fact::Fault(news));
        }
        self.store.handle(Input::Event {
            event,
            since,
            environment: self.environment,
        })
    }

    /// Goes round until the session no longer holds the client. The store is locked before and after.
    pub fn decide(&mut self, hook: &Hook, event: &HostEvent) -> Result<Decision> {
        let since = self.store.now();
        if !self.await_ending_shells(event)? {
            return Ok(Decision::Pass);
        }
        loop {
            let until = match self.step(event, since)?.decision {
                Decision::Hold { until } => until,
                decision => return Ok(decision),
            };
            if !hook.client_is_alive() {
                return Ok(Decision::Pass);
            }
            self.unlock_for_a_while();
            self.sleep(Some(until));
            if !self.store.begin()? {
                return Ok(Decision::Pass);
            }
        }
    }

    /// What cannot be saved now stays in memory, and the hook's last save reports the cause.
    fn unlock_for_a_while(&mut self) {
        let _ = self.store.save();
    }

    /// Lets the shells that this event ends write their last lines, and spares each job that one leaves
    /// behind. Looking for a writer walks through every process, and so is done unlocked. False if the
    /// state is gone meanwhile.
    fn await_ending_shells(&mut self, event: &HostEvent) -> Result<bool> {
        let session = self.store.session();
        let is_ending = |watch: &&Watch| {
            watch.life() == Life::Running && session.ending(watch, event).is_some()
        };
        let ending: Vec<Watch> = session
            .watches()
            .iter()
            .filter(is_ending)
            .cloned()
            .collect();
        if ending.is_empty() {
            return Ok(true);
        }
        self.unlock_for_a_while();
        let mut findings = Vec::new();
        let was_stopped = |watch: &Watch| event.stops_shell() || watch.was_killed_as_asked();
        let is_stop = ending.iter().any(was_stopped);
        for job in await_last_lines(ending, is_stop) {
            let id = job.id().clone();
            findings.push(if was_stopped(&job) {
                Finding::OutlivesStop(id, first_writer(&Vec::from_iter(job.output_paths())))
            } else {
                Finding::OutlivesShell(id)
            });
        }
        if !self.store.begin()? {
            return Ok(false);
        }
        for finding in findings {
            self.store.learn(Fact::Writers(finding));
        }
        Ok(true)
    }

    /// Sleeps until this time, or until the state or a watch needs a look. Call it unlocked.
    pub fn sleep(&mut self, until: Option<Moment>) {
        let now = self.store.now();
        let watches = self.store.session().watches();
        self.exit_markers.search(watches, now);
        if self.exit_markers.has_news() {
            return;
        }
        let watched = watches.iter().filter(|watch| watch.needs_file_events(now));
        let mut paths: Vec<_> = watched.flat_map(Watch::paths_to_sleep_on).collect();
        paths.extend(self.store.folders());
        let until = earliest([until, watches.next_look()]);
        self.sleeper.sleep(paths, until.map(|at| at.since(now)));
    }

    /// Sleeps for the longest time that a sleep lasts, before something that has failed is tried again.
    pub fn sleep_on_nothing(&mut self) {
        self.sleeper.sleep([], None);
    }

    /// Sleeps until the state changes, while another process reads the watches.
    pub fn sleep_on_state(&mut self) {
        self.sleeper.sleep(self.store.folders(), None);
    }
}
