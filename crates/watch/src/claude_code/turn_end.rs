//! Answers the end of a turn. Of two registrations of the hook, only the first does.

use anyhow::Result;
use tripline_protocol::hook::Hook;
use tripline_protocol::input::HookEvent;
use tripline_protocol::output::Reply;
use tripline_protocol::state::file_name;

use super::driver::Driver;
use super::wording;
use crate::session::input::{Fact, Input};
use crate::store::Store;
use crate::turn::events::{Decision, HostEvent};

fn turn_end_role(hook: &Hook) -> String {
    format!("turn-end{}.lock", file_name(&hook.input.agent_id))
}

/// Whether a second registration of this hook has yet to decide this Stop.
pub fn is_held_by_another(hook: &Hook, store: &Store) -> bool {
    hook.input.event == HookEvent::Stop
        && store.is_locked()
        && store.is_role_taken(&turn_end_role(hook)).unwrap_or(false)
}

pub fn end_turn(hook: &Hook, event: &HostEvent, driver: &mut Driver) -> Result<Reply> {
    // A second registration of this hook leaves the turn to the first.
    let role_name = turn_end_role(hook);
    // A folder that cannot take the role's file is no reason to withhold events.
    let role = driver.store.take_role(&role_name);
    if matches!(role, Ok(None)) {
        return Ok(Reply::default());
    }
    match driver.decide(hook, event)? {
        Decision::HandOver(events) => Ok(Reply::for_model(Some(wording::events(&events)))),
        _ => {
            if hook.input.event == HookEvent::SubagentStop {
                driver.store.remove_role(&role_name);
                return Ok(Reply::default());
            }
            let may_remind = hook.config().remind_unchecked;
            let Some(unchecked) = driver
                .store
                .handle(Input::TurnEnds { may_remind })?
                .reminder
            else {
                return Ok(Reply::default());
            };
            driver.store.learn(Fact::Happened(&HostEvent::TurnGoesOn));
            Ok(Reply::for_model(Some(wording::unchecked(&unchecked))))
        }
    }
}
