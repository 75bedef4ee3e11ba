//! Answers a call that has armed triggers: says what is armed, and holds the call for one with `wait`.

use anyhow::Result;
use tripline_protocol::hook::Hook;
use tripline_protocol::output::Reply;
use tripline_protocol::text::inert;

use super::driver::Driver;
use super::launch::Launch;
use super::wording::Outlook;
use super::{translate, wording};
use crate::session::input::Fact;
use crate::turn::events::{Decision, Host, HostEvent};
use crate::watch::WatchId;

pub fn after_launch(
    hook: &Hook,
    launch: &Launch,
    host: Host,
    driver: &mut Driver,
) -> Result<Reply> {
    driver.store.begin_or_create()?;
    launch.register(&mut driver.store, hook, host);
    let mut reply = Reply::default();
    if !driver.store.learn(Fact::TriggersAnnounced(&launch.id())) {
        return Ok(reply);
    }
    let watch = driver.store.session().watches().get(&launch.id());
    if !launch.triggers.is_empty() {
        let outlook = Outlook::of(&translate::agent(&hook.input), host, None);
        let mut sentences = vec![wording::armed(&launch.id(), &launch.triggers)];
        sentences.extend(wording::promise(outlook, &launch.triggers).map(str::to_owned));
        sentences.extend(watch.and_then(|watch| wording::outlives_shell(watch, &launch.triggers)));
        reply.tell_model(&sentences.join(" "));
    }
    for warning in &launch.warnings {
        reply.tell_model(&inert(warning));
    }
    if launch.waits() {
        reply.merge(wait(hook, launch.id(), driver)?);
    }
    Ok(reply)
}

/// A WatchOutput call has armed this watch. Only a hook knows the turn and the kind of session.
pub fn after_tool(hook: &Hook, id: WatchId, host: Host, driver: &mut Driver) -> Result<Reply> {
    let input = &hook.input;
    driver.store.begin_or_create()?;
    let agent = translate::agent(input);
    let watch = driver.store.session().watches().get(&id);
    let triggers = Vec::from_iter(
        watch
            .iter()
            .flat_map(|watch| watch.triggers())
            .map(|armed| armed.trigger.clone()),
    );
    let promise = wording::promise(Outlook::of(&agent, host, watch), &triggers);
    let mut reply = Reply::for_model(promise.map(str::to_owned));
    let waits = triggers.iter().any(|trigger| trigger.wait);
    driver.store.learn(translate::conversation(input));
    driver.store.learn(Fact::Happened(&HostEvent::WatchArmed {
        agent,
        turn: translate::turn(input),
        watch: id.clone(),
        host,
        waits,
    }));
    if waits {
        reply.merge(wait(hook, id, driver)?);
    }
    Ok(reply)
}

/// Holds the call until a trigger with `wait` has its answer.
pub fn wait(hook: &Hook, watch: WatchId, driver: &mut Driver) -> Result<Reply> {
    let agent = translate::agent(&hook.input);
    let decision = driver.decide(
        hook,
        &HostEvent::CallWaits {
            agent,
            watch: watch.clone(),
        },
    )?;
    let mut reply = Reply::default();
    if driver
        .store
        .session()
        .watches()
        .get(&watch)
        .is_some_and(|watch| watch.wait_limit().is_some())
    {
        reply.tell_model(wording::WAIT_IS_UNANSWERED);
    } else if matches!(decision, Decision::HandOver(_)) {
        reply.tell_model(wording::WAIT_IS_ANSWERED);
    }
    if let Decision::HandOver(events) = decision {
        reply.tell_model(&wording::events(&events));
    }
    Ok(reply)
}
