//! The synchronous hook: checks and arms triggers, stops planned calls, and hands over waiting events.

use anyhow::Result;
use tripline_protocol::fault::Cause;
use tripline_protocol::hook::Hook;
use tripline_protocol::host::tool::Tool;
use tripline_protocol::input::{HookEvent, HookInput, ToolCall};
use tripline_protocol::output::Reply;
use tripline_protocol::text::EVENTS_HEADING;

use super::driver::Driver;
use super::jobs::{self, Job};
use super::keeping::{self, Findings};
use super::launch::{self, Launch};
use super::servers::Servers;
use super::{
    AfterWatcher, IsGuarded, briefing, handed_on, outdated, presence, question, reminders,
    tool_call, translate, wording,
};
use super::{arming, turn_end};
use crate::screen;
use crate::session::Session;
use crate::session::input::{Fact, Input};
use crate::store::Store;
use crate::trigger::Action;
use crate::turn::events::{Boundaries, Decision, HostEvent};
use crate::watch::{Watch, WatchId};

/// Answers one hook input on stdout.
pub fn run(hook: &Hook, is_guarded: IsGuarded, after_watcher: AfterWatcher) {
    let (mut reply, mut staged) = own_answer(hook, is_guarded);
    // After a call, the guard has a hook of its own.
    let guard_has_part = hook.input.event != HookEvent::PostToolUse
        && !staged
            .as_ref()
            .is_some_and(|store| turn_end::is_held_by_another(hook, store));
    if guard_has_part {
        let from_guard = hook.attempt(|hook| Ok(after_watcher(hook, &reply)));
        let from_guard = from_guard.unwrap_or_default();
        if let Some(store) = staged.as_mut().filter(|_| from_guard.goes_on()) {
            store.learn(Fact::Happened(&HostEvent::TurnGoesOn));
            hook.attempt(|_| store.stage());
        }
        reply.merge(from_guard);
    }
    let was_sent = hook.send(reply).is_ok();
    if was_sent && let Some(mut store) = staged {
        hook.attempt(|_| store.commit());
    }
}

/// The watcher's answer, and the store with its change staged, if the state was opened.
pub fn own_answer(hook: &Hook, is_guarded: IsGuarded) -> (Reply, Option<Store>) {
    let mut reply = hook
        .attempt(|hook| without_state(hook, is_guarded))
        .unwrap_or_default();
    let launch = hook.attempt(Launch::of).flatten();
    let calls = hook.attempt(keeping::after_calls).unwrap_or_default();
    for report in calls.iter().filter_map(|call| call.report.as_ref()) {
        reply.tell_model(&report.text);
    }
    let jobs = jobs::started(hook);
    let mut staged = None;
    let needs_state = !calls.is_empty()
        || launch.is_some()
        || !jobs.is_empty()
        || translate::concerns_session(&hook.input)
        || translate::stands_in_for_batch(hook);
    if reply.refusal.is_none() && needs_state {
        match hook.attempt(|hook| with_state(hook, launch.as_ref(), &calls, jobs, is_guarded)) {
            Some((said, store)) => {
                reply.merge(said);
                staged = Some(store);
            }
            None if launch.is_some_and(|launch| !launch.triggers.is_empty()) => {
                reply.tell_model(wording::NOT_ARMED)
            }
            None => {}
        }
    }
    (reply, staged)
}

/// The part of the answer that holds even when the state is out of reach.
fn without_state(hook: &Hook, is_guarded: IsGuarded) -> Result<Reply> {
    let input = &hook.input;
    if translate::concerns_session(input) {
        outdated::report(hook);
    }
    match input.event {
        HookEvent::SessionStart => briefing::start_session(hook),
        HookEvent::SessionEnd => {
            hook.end_session()?;
            if !matches!(&*input.reason, "clear" | "resume") {
                Store::new(hook.client_dir()?).remove_spare();
            }
        }
        // The folder may have been deleted since the last time. If it is out of reach, what needs it says so.
        HookEvent::UserPromptSubmit => _ = presence::mark_session(hook),
        HookEvent::PreToolUse if input.tool() == Tool::WatchOutput => {
            _ = presence::mark_session(hook)
        }
        HookEvent::PreToolUse if input.tool() == Tool::Shell => {
            let call = input.tool_input()?;
            if let Err(cause) = launch::check(&call, hook) {
                return Ok(Reply::refuse(wording::denial(&format!("{cause:#}"))));
            }
            hook.attempt(|hook| keeping::announce(hook, &call));
            hook.attempt(|hook| jobs::note(&call, hook));
            launch::note_redirect(&call, hook)?;
        }
        HookEvent::PostToolBatch
            if input
                .tool_calls
                .iter()
                .any(ToolCall::was_refused_for_triggers) =>
        {
            return Ok(Reply::for_model(Some(wording::parameter_rejected())));
        }
        _ => {}
    }
    let mut reply = Reply::for_model(briefing::lesson(hook, is_guarded));
    if input.event == HookEvent::SessionStart
        && let Some(list) = hook.attempt(reminders::what_is_watched).flatten()
    {
        reply.tell_model(&list);
    }
    Ok(reply)
}

/// The rest of the answer, and the store with its change staged.
fn with_state(
    hook: &Hook,
    launch: Option<&Launch>,
    calls: &[Findings],
    jobs: Vec<Job>,
    is_guarded: IsGuarded,
) -> Result<(Reply, Store)> {
    let mut driver = Driver::new(Store::new(hook.client_dir()?), &hook.environment);
    note_calls(hook, calls, &mut driver.store)?;
    if !jobs.is_empty() {
        driver.store.begin_or_create()?;
        if let Some(launch) = launch {
            launch.register(&mut driver.store, hook, presence::host(hook, is_guarded));
        }
        jobs::follow(jobs, hook, is_guarded, &mut driver.store)?;
    }
    let mut reply = match (launch, tool_call::armed_watch(&hook.input)) {
        (Some(launch), _) => {
            arming::after_launch(hook, launch, presence::host(hook, is_guarded), &mut driver)?
        }
        (None, Some(watch)) => {
            arming::after_tool(hook, watch, presence::host(hook, is_guarded), &mut driver)?
        }
        (None, None) if translate::concerns_session(&hook.input) => {
            answer(hook, is_guarded, &mut driver)?
        }
        (None, None) => Reply::default(),
    };
    // One answer has room for one delivery.
    let has_events = reply
        .context
        .as_ref()
        .is_some_and(|text| text.contains(EVENTS_HEADING));
    if translate::stands_in_for_batch(hook) && !has_events {
        reply.merge(after_one_call(hook, &mut driver)?);
    }
    if let Err(error) = driver.store.stage() {
        return deny_unsaved(hook, &reply, driver, error);
    }
    // With no folder in which to note that it was said, `report` is silent at the other events.
    let is_heard = matches!(
        hook.input.event,
        HookEvent::UserPromptSubmit | HookEvent::PreToolUse | HookEvent::PostToolUse
    );
    let shown = driver.store.handle(Input::Screen {
        events: !presence::has_module(hook),
        warnings: is_heard || !driver.store.is_in_spare(),
    })?;
    if !shown.delivered.is_empty() || !shown.warnings.is_empty() {
        driver.store.stage()?;
    }
    for line in screen::delivery_lines(shown.delivered) {
        reply.tell_user(&line.to_plain());
    }
    for warning in shown.warnings {
        hook.report(Cause::Lapse, warning);
    }
    Ok((reply, driver.store))
}

/// Keeps what foreground calls have shown, for the person's screen and status line.
fn note_calls(hook: &Hook, calls: &[Findings], store: &mut Store) -> Result<()> {
    if calls.is_empty() {
        return Ok(());
    }
    store.begin_or_create()?;
    store.learn(translate::conversation(&hook.input));
    store.learn(Fact::Config(hook.config()));
    for Findings { report, check } in calls {
        if let Some(report) = report {
            store.learn(Fact::Reported(report));
        }
        if let Some(check) = check {
            store.learn(Fact::Checked(check.clone()));
        }
    }
    Ok(())
}

/// Hands over what waits, where no PostToolBatch will.
fn after_one_call(hook: &Hook, driver: &mut Driver) -> Result<Reply> {
    if !driver.store.is_locked() && !driver.store.begin()? {
        return Ok(Reply::default());
    }
    driver
        .store
        .learn(Fact::Boundaries(Boundaries::AfterEachCall));
    let agent = translate::agent(&hook.input);
    Ok(
        match driver.decide(hook, &HostEvent::CallsDone { agent })? {
            Decision::HandOver(events) => Reply::for_model(Some(wording::events(&events))),
            _ => Reply::default(),
        },
    )
}

/// With nowhere to save the state, no later hook can hand an interrupt over, so the denial holds its events.
/// An empty mark, for which even a full disk has room, keeps the same events from denying every call.
fn deny_unsaved(
    hook: &Hook,
    reply: &Reply,
    mut driver: Driver,
    cause: anyhow::Error,
) -> Result<(Reply, Store)> {
    if reply.refusal.is_none() {
        return Err(cause);
    }
    let agent = translate::agent(&hook.input);
    let now = driver.store.now();
    let Decision::HandOver(events) = driver.step(&HostEvent::CallsDone { agent }, now)?.decision
    else {
        return Err(cause);
    };
    let interrupts = events
        .iter()
        .filter(|event| event.action == Action::Interrupt);
    let matches: u64 = interrupts.map(|event| event.count).sum();
    let mark = format!("denied-{}-{matches}", events[0].seq.unwrap_or_default());
    if !hook.client_dir()?.mark(&mark).unwrap_or(false) {
        return Err(cause);
    }
    hook.report(Cause::behind(&cause), cause);
    let denial = format!("{}\n{}", wording::INTERRUPTED, wording::events(&events));
    Ok((Reply::refuse(denial), Store::default()))
}

fn answer(hook: &Hook, is_guarded: IsGuarded, driver: &mut Driver) -> Result<Reply> {
    let input = &hook.input;
    handed_on::take_over(hook, &mut driver.store)?;
    let plans_edit = input.event == HookEvent::PreToolUse && input.tool() == Tool::Edit;
    let servers = Servers::find(hook);
    if plans_edit || translate::plans_agent_call(input) || !servers.is_empty() {
        // Noted even with no shell yet: a later call may start one.
        driver.store.begin_or_create()?;
    } else if !driver.store.is_locked() && !driver.store.begin()? {
        return Ok(Reply::default());
    }
    driver.store.learn(translate::conversation(input));
    servers.follow(hook, is_guarded, &mut driver.store);
    if tool_call::is_waiting_question(input) {
        return Ok(Reply::for_model(Some(question::answer_after_runs(
            hook, driver,
        )?)));
    }
    if input.event == HookEvent::PostToolBatch {
        driver.store.learn(Fact::Boundaries(Boundaries::AfterBatch));
    }
    if input.event == HookEvent::UserPromptSubmit {
        driver.store.learn(Fact::Config(hook.config()));
        driver
            .store
            .learn(Fact::LogsAre(&presence::readable_logs(hook)));
    }
    if let Some(watch) = stopped_by_trigger(input, driver.store.session()) {
        // The module makes this call, so it is no sign of a turn, and no model reads its result.
        if input.event == HookEvent::PostToolUse {
            driver.decide(hook, &HostEvent::StoppedByTrigger { watch })?;
        }
        return Ok(Reply::default());
    }
    if input.event == HookEvent::Stop && driver.store.session().watches().iter().any(Watch::is_file)
    {
        // `tripline add --file` arms with no hook.
        let host = presence::host(hook, is_guarded);
        driver.store.learn(Fact::HostIs(host));
    }
    if input.event == HookEvent::PostToolBatch
        && let Some(watch) = launch::name_outputs(&mut driver.store, input)
    {
        let reply = arming::wait(hook, watch, driver)?;
        if reply.context.is_some() {
            return Ok(reply);
        }
    }
    let event = translate::host_event(hook, is_guarded)?;
    if let HostEvent::TurnEnding { .. } = event {
        return turn_end::end_turn(hook, &event, driver);
    }
    Ok(match driver.decide(hook, &event)? {
        Decision::Deny => Reply::refuse(wording::INTERRUPTED),
        Decision::HandOver(events) if input.event == HookEvent::PreToolUse => Reply::refuse(
            format!("{}\n{}", wording::INTERRUPTED, wording::events(&events)),
        ),
        Decision::HandOver(events) => Reply::for_model(Some(wording::events(&events))),
        _ if input.event == HookEvent::PreToolUse => {
            Reply::for_model(reminders::second_copy(hook, &driver.store))
        }
        _ => Reply::default(),
    })
}

/// The shell that this call stops, if the module was told to stop it.
fn stopped_by_trigger(input: &HookInput, session: &Session) -> Option<WatchId> {
    let id = WatchId((input.tool() == Tool::StopTask).then(|| input.stopped_task().ok())??);
    session.watches().get(&id)?.stop_is_asked.then_some(id)
}
