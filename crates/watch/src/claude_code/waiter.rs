//! The waiter: the asynchronous hook that sleeps until an event is due, then wakes the agent by exiting 2.
//!
//! Invariant: the waiter's role is taken and left only under the state's lock. So whoever registers a watch
//! either finds the role free, or is sure that its holder will see the watch.

use std::io::{self, Write};

use anyhow::{Context, Result};
use tripline_protocol::client::LONGEST_WAIT;
use tripline_protocol::hook::Hook;
use tripline_protocol::input::HookEvent;
use tripline_protocol::platform::process_start;

use super::driver::Driver;
use super::launch::Launch;
use super::resident::Resident;
use super::servers::Servers;
use super::{IsGuarded, handed_on, presence};
use crate::durations::OUTPUT_PAUSE;
use crate::event::{Event, render};
use crate::session::input::Fact;
use crate::store::{Store, WAITER_ROLE};
use crate::turn::events::{Decision, Host, HostEvent, WaiterStart};
use crate::watch::Watch;

const UNSAVED: &str = "tripline cannot save its state, so further events wait until it can, and this one may come again. \
    Read the shell's output yourself meanwhile.";

/// Waits. True if events were written to stderr, and the process must exit 2.
pub fn run(hook: &Hook, is_guarded: IsGuarded) -> Result<bool> {
    let launch = Launch::of(hook)?;
    let mut store = hook.client_dir().map(Store::new).unwrap_or_default();
    let mut resident = Resident::new(hook, WAITER_ROLE);
    if let Err(error) = handed_on::await_and_take_over(hook, &mut store) {
        resident.report(&error);
    }
    let servers = Servers::find(hook);
    if !servers.is_empty() && store.begin_or_create().is_ok() {
        servers.follow(hook, is_guarded, &mut store);
        // What cannot be saved stays in memory, and the first round reports the cause.
        let _ = store.save();
    }
    let mut waiter = Waiter {
        hook,
        driver: Driver::new(store, &hook.environment),
        resident,
        may_wake_unsaved: launch.is_some(),
        unsaved_launch: launch.map(|launch| (launch, presence::host(hook, is_guarded))),
    };
    waiter.wait()
}

struct Waiter<'a> {
    hook: &'a Hook,
    driver: Driver<'a>,
    resident: Resident<'a>,
    /// The shell that this waiter was started for, until a saved state has it.
    unsaved_launch: Option<(Launch, Host)>,
    /// A wake that cannot be saved would be sent again by each later waiter. So only a waiter that
    /// has saved before, or that came with its shell, sends one. The others wait for the fault to end.
    may_wake_unsaved: bool,
}

impl Waiter<'_> {
    fn wait(&mut self) -> Result<bool> {
        let mut born = None;
        let mut is_renewed = false;
        while self.begin_round()? {
            let now = self.driver.store.now();
            let born = *born.get_or_insert(now);
            // Shortly before the client would kill it, a waiter wakes the agent, which starts the next one.
            if !is_renewed && now >= born + LONGEST_WAIT {
                self.driver.store.learn(Fact::WaiterIsOld);
                is_renewed = true;
            }
            let question = HostEvent::WaiterAsks(WaiterStart {
                at: born,
                is_by_prompt: self.hook.input.event == HookEvent::UserPromptSubmit,
            });
            let look_again_at = match self.driver.step(&question, born)?.decision {
                Decision::Wake(events) if self.can_wake() => return self.wake(events),
                Decision::Wake(_) => {
                    // A client with no screen cannot exit while a waiter runs.
                    let has_shell = self
                        .driver
                        .store
                        .session()
                        .watches()
                        .iter()
                        .any(Watch::is_running);
                    if !has_shell {
                        break;
                    }
                    self.driver.store.roll_back();
                    self.driver.sleep_on_nothing();
                    continue;
                }
                Decision::LookAgain { at } => at,
                _ => {
                    self.leave_role();
                    self.driver.store.save()?;
                    break;
                }
            };
            self.save();
            let wake_is_near = look_again_at.is_some_and(|at| at <= now + OUTPUT_PAUSE);
            let watches = self.driver.store.session().watches();
            if wake_is_near || watches.iter().any(Watch::is_gathering) {
                self.driver.sleeper.let_go();
            }
            self.driver.sleep(look_again_at);
        }
        Ok(false)
    }

    /// Locks the state and holds the role, as far as that can be done. False if this waiter should leave.
    fn begin_round(&mut self) -> Result<bool> {
        let locked = loop {
            if !self.hook.client_is_alive() || self.resident.session_has_ended() {
                self.resident.clear_up(&self.driver.store);
                return Ok(false);
            }
            let locked = match self.unsaved_launch {
                Some(_) => self.driver.store.begin_or_create().map(|()| true),
                None => self.resident.lock(&mut self.driver.store),
            };
            match locked {
                // The holder will save what it has read, so to go on without the lock would repeat its events.
                Err(error) if self.driver.store.is_held_by_another() => {
                    self.resident.report(&error)
                }
                locked => break locked,
            }
        };
        if let Some((launch, host)) = &self.unsaved_launch {
            launch.register(&mut self.driver.store, self.hook, *host);
        }
        match locked.and_then(|exists| Ok(exists && self.hold_role()?)) {
            // What this process knows, it goes on with.
            Err(error)
                if self
                    .driver
                    .store
                    .session()
                    .watches()
                    .iter()
                    .any(Watch::is_watched) =>
            {
                self.resident.report(&error);
                Ok(true)
            }
            outcome => outcome,
        }
    }

    /// Becomes or stays the waiter, unless there is another.
    fn hold_role(&mut self) -> Result<bool> {
        let store = &mut self.driver.store;
        let is_new = !self.resident.has_role();
        if !self.resident.claim_role(store)? {
            store.save()?;
            return Ok(false);
        }
        if is_new {
            let earlier = store.session().waiter();
            let has_died = earlier.is_some_and(|pid| process_start(pid).is_none());
            // One that could not save could not say that it had left, and was not killed.
            store.learn(Fact::WaiterLeft);
            let replaces_killed = has_died && store.stage().is_ok();
            store.learn(Fact::WaiterStarted {
                pid: std::process::id(),
                replaces_killed,
            });
        }
        Ok(true)
    }

    fn leave_role(&mut self) {
        self.driver.store.learn(Fact::WaiterLeft);
        self.resident.leave_role();
    }

    fn save(&mut self) {
        let is_locked = self.driver.store.is_locked();
        match self.driver.store.save() {
            Ok(()) if is_locked => (self.unsaved_launch, self.may_wake_unsaved) = (None, true),
            Ok(()) => {}
            Err(error) => self.resident.report(&error),
        }
    }

    fn can_wake(&mut self) -> bool {
        let store = &mut self.driver.store;
        self.may_wake_unsaved || (store.is_locked() && store.stage().is_ok())
    }

    fn wake(&mut self, mut events: Vec<Event>) -> Result<bool> {
        self.leave_role();
        let store = &mut self.driver.store;
        let is_saved = store.is_locked() && store.stage().is_ok();
        if !is_saved && let Some(first) = events.first_mut() {
            first.add_notice(UNSAVED);
        }
        io::stderr()
            .write_all((render(&events) + "\n").as_bytes())
            .context("cannot write a wake")?;
        // The events are out, so this is a wake even if the state stays behind and repeats them.
        self.hook.attempt(|_| store.commit());
        Ok(true)
    }
}
