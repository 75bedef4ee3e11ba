//! Stop and SubagentStop: keeps the turn open for events that no later wake could deliver.

use anyhow::Result;
use tripline_protocol::client::{LONG_TIMEOUT_SECONDS, STOP_BLOCK_LIMIT};
use tripline_protocol::hook::Hook;
use tripline_protocol::input::HookEvent;
use tripline_protocol::output::Reply;
use tripline_protocol::state::{file_name, now_ms};

use super::waiter::ExitMarkers;
use super::wording;
use crate::delivery::MAIN;
use crate::lines::scanner::Workbench;
use crate::shell::{Life, Shell};
use crate::sleeper::Sleeper;
use crate::state::State;
use crate::store::Store;

/// A hold ends before the client would kill the hook.
const LONGEST_HOLD_MS: u64 = (LONG_TIMEOUT_SECONDS - 60) * 1000;

enum Step {
    Deliver,
    Hold,
    Pass,
}

pub fn run(hook: &Hook, store: &mut Store, bench: &mut Workbench) -> Result<Reply> {
    let agent = if hook.input.event == HookEvent::Stop { MAIN } else { &*hook.input.agent_id };
    if hook.input.event == HookEvent::SubagentStop && agent == MAIN {
        return Ok(Reply::default());
    }
    // A second registration of this hook leaves the turn to the first.
    let Some(_seat) = store.take_seat(&format!("turn-end{}.lock", file_name(agent)))? else {
        return Ok(Reply::default());
    };
    let started = now_ms();
    if agent == MAIN {
        hook.input.background_tasks.iter().for_each(|running| store.state.reconcile(running));
        let loss = store.state.delivery.note_answer(started);
        store.state.note_loss(loss);
    }
    let (mut sleeper, mut markers) = (Sleeper::default(), ExitMarkers::default());
    let awaited = open_withins(&store.state, agent);
    loop {
        let (state, now) = (&mut store.state, now_ms());
        state.look(bench, now);
        match step(state, agent, open_withins(state, agent) < awaited, now) {
            Step::Deliver => {
                state.stop_blocks += u32::from(agent == MAIN);
                return Ok(Reply::go_on(wording::events(&state.hand_over(agent, true, now))));
            }
            Step::Hold if now < started + LONGEST_HOLD_MS && hook.client_is_alive() => {}
            Step::Hold | Step::Pass => break,
        }
        markers.check(&mut store.state, now);
        store.save()?;
        sleeper.on_shells(store, |_| true, store.state.next_look());
        if !store.begin()? {
            return Ok(Reply::default());
        }
    }
    if agent == MAIN {
        store.state.in_guarded_turn = false;
    } else {
        store.state.delivery.dismiss(|stopped| stopped == agent);
        store.remove_seat(&format!("turn-end{}.lock", file_name(agent)));
    }
    Ok(Reply::default())
}

fn open_withins(state: &State, agent: &str) -> usize {
    let triggers = state.shells_of(agent).flat_map(Shell::triggers);
    triggers.filter(|armed| armed.trigger.within.is_some() && armed.deadline.is_some()).count()
}

/// `answered` says that a `within` trigger has matched or run out during this hold.
fn step(state: &State, agent: &str, answered: bool, now: u64) -> Step {
    // Print mode exits with its last shell and discards a waiter's output. A guarded turn has no "later" at all.
    let last_chance =
        state.guarded || (agent == MAIN && !state.shells.iter().any(|shell| shell.life == Life::Running));
    let blocks = if agent == MAIN { state.stop_blocks } else { 0 };
    if !last_chance || blocks >= STOP_BLOCK_LIMIT || (agent == MAIN && state.delivery.is_in_flight()) {
        return Step::Pass;
    }
    let unread = |shell: &Shell| shell.life == Life::Ended || !shell.tail.scanner.window.is_empty();
    let reading = state
        .shells_of(agent)
        .any(|shell| unread(shell) && (shell.life == Life::Ended || !shell.is_behind()));
    let awaiting = state.guarded && open_withins(state, agent) > 0;
    // Other matches leave the last blocks to the line that the turn is held for.
    let may_block = !awaiting || answered || blocks < STOP_BLOCK_LIMIT / 2;
    let due = state.delivery.has_due(agent, now);
    // The counts that the pace holds back go out once, not at every Stop for as long as the flood lasts.
    let closing =
        !awaiting && state.guarded && blocks == 0 && agent == MAIN && state.delivery.has_held(agent);
    if (due || closing)
        && may_block
        && !(reading && state.shells_of(agent).all(|shell| shell.life == Life::Ended))
    {
        Step::Deliver
    } else if awaiting || reading {
        Step::Hold
    } else {
        Step::Pass
    }
}
