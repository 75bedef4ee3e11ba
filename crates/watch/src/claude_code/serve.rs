//! The process that the hooks module keeps running, and that tells it what to do: one line for each order.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Value, json};
use tripline_protocol::hook::Hook;

use super::driver::Driver;
use super::presence::find_client;
use super::resident::Resident;
use super::tool_call;
use crate::screen;
use crate::session::input::{Fact, Input};
use crate::store::{MODULE_ROLE, Store, WAITER_ROLE};
use crate::turn::events::{Decision, HostEvent, WaiterState};
use crate::watch::Watch;

/// The client shows a prompt as the user's words, so it holds nothing of the output.
const PROMPT_FOR_WAITER: &str = "A watched shell has news.";

/// Runs until the module ends it.
pub fn serve(hook: &Hook) -> Result<()> {
    // The first order shows the module that this process works, and so is worth starting again.
    print(&[json!({})])?;
    let mut status = None;
    until_done(hook, |driver, waiter| {
        if status.is_none() {
            driver.store.learn(Fact::ServerStarted);
        }
        let effects = driver.step(&HostEvent::ModuleAsks { waiter }, driver.store.now())?;
        let mut orders = Vec::new();
        match effects.decision {
            Decision::Abort => orders.push(json!({"abort": true})),
            Decision::CallWaiter => orders.push(json!({"call": tool_call::waiter_call()})),
            Decision::PromptForWaiter => orders.push(json!({"prompt": PROMPT_FOR_WAITER})),
            _ => {}
        }
        for shell in effects.shells_to_stop {
            orders.push(json!({"stop": shell}));
        }
        let shown = driver.store.handle(Input::Screen {
            events: true,
            warnings: false,
        })?;
        for line in screen::delivery_lines(shown.delivered) {
            orders.push(json!({"line": line}));
        }
        let session = driver.store.session();
        let present = json!({
            "status": screen::status_line(session, driver.store.now()),
            "isNeeded": session.checks().line().is_some()
                || session.watches().iter().any(|watch| watch.is_running() && watch.is_read()),
        });
        if status.as_ref() != Some(&present) {
            orders.push(present.clone());
        }
        driver.store.save()?;
        status = Some(present);
        // Nobody reads them once the module has gone.
        Ok(print(&orders).is_err())
    })
}

/// Takes a round whenever something may have changed. A round finds the state locked, and saves it.
fn until_done(
    hook: &Hook,
    mut round: impl FnMut(&mut Driver, WaiterState) -> Result<bool>,
) -> Result<()> {
    let Some(client) = find_client(hook)? else {
        return Ok(());
    };
    let mut driver = Driver::new(Store::new(client.clone()), &hook.environment);
    let mut resident = Resident::new(hook, MODULE_ROLE);
    while client.is_alive() && !resident.session_has_ended() {
        let mut locked_round = || {
            if !resident.lock(&mut driver.store)? {
                return Ok(Next::AwaitState);
            }
            // The role only shows `tripline status` that somebody listens.
            let _ = resident.claim_role(&driver.store);
            let waiter = waiter_state(&driver.store)?;
            let is_watching = driver.store.session().watches().iter().any(Watch::is_read);
            Ok(if round(&mut driver, waiter)? {
                Next::Leave
            } else if is_watching && waiter != WaiterState::Listens {
                Next::AwaitOutput
            } else {
                Next::AwaitState
            })
        };
        match locked_round() {
            Ok(Next::Leave) => break,
            Ok(Next::AwaitOutput) => driver.sleep(None),
            Ok(Next::AwaitState) => driver.sleep_on_state(),
            Err(error) => {
                resident.report(&error);
                driver.store.roll_back();
                driver.sleep_on_nothing();
            }
        }
    }
    Ok(())
}

enum Next {
    Leave,
    AwaitOutput,
    AwaitState,
}

fn waiter_state(store: &Store) -> Result<WaiterState> {
    Ok(if store.is_role_taken(WAITER_ROLE)? {
        WaiterState::Listens
    } else if store.session().waiter().is_some() {
        WaiterState::Killed
    } else {
        WaiterState::Absent
    })
}

fn print(orders: &[Value]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    for order in orders {
        writeln!(stdout, "{order}")?;
    }
    Ok(())
}
