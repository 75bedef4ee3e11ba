//! Follows the jobs that a call starts with `&` and a redirect.
//!
//! PreToolUse notes how each file stands, so that nothing older is taken for the job's output.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tripline_protocol::hook::Hook;
use tripline_protocol::host::tool::{ShellCall, Tool};
use tripline_protocol::input::HookEvent;
use tripline_protocol::platform::has_writer;
use tripline_protocol::state::digest;

use super::{IsGuarded, launch, presence, sandbox, servers, translate};
use crate::session::input::Fact;
use crate::shell::jobs::detached_jobs;
use crate::store::Store;
use crate::tail::file::{Stamp, Tail};
use crate::watch::{Redirect, Server, Start, Watch, WatchId};

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// Its place among the call's jobs. A note must hold no secret, and so has no command.
    index: usize,
    redirect: Redirect,
}

fn note_name(hook: &Hook) -> String {
    format!("jobs-{}", &*hook.input.tool_use_id)
}

/// Before the call.
pub fn note(call: &ShellCall, hook: &Hook) -> Result<()> {
    let mut jobs = Vec::new();
    for (index, job) in detached_jobs(&call.command, Path::new(&*hook.input.cwd))
        .iter()
        .enumerate()
    {
        // What is no plain file is not followed.
        jobs.extend(Redirect::before_command(&job.file).map(|redirect| Job { index, redirect }));
    }
    if jobs.is_empty() || sandbox::may_hide_redirect(hook)? {
        return Ok(());
    }
    hook.client_dir()?
        .write_note(&note_name(hook), &serde_json::to_string(&jobs)?)
}

/// After the call: those that it has started.
pub fn started(hook: &Hook) -> Vec<Job> {
    let ends_call = matches!(
        hook.input.event,
        HookEvent::PostToolUse | HookEvent::PostToolUseFailure
    );
    let has_sign = hook
        .input
        .tool_input
        .as_ref()
        .is_some_and(|call| call.get().contains('&'));
    let client =
        (ends_call && has_sign && hook.input.tool() == Tool::Shell).then(|| hook.client_dir());
    let Some(Ok(client)) = client else {
        return Vec::new();
    };
    let note = client.read_note(&note_name(hook)).unwrap_or_default();
    client.unmark(&note_name(hook));
    let mut jobs: Vec<Job> = serde_json::from_str(&note).unwrap_or_default();
    // The agent has seen all there is of a job that the call has waited for and shown.
    jobs.retain(|job| !job.redirect.is_shown || has_writer(&job.redirect.path) != Some(false));
    jobs
}

/// Adds a watch for each file that has none. A background call's own watch has the file of its last job.
pub fn follow(jobs: Vec<Job>, hook: &Hook, is_guarded: IsGuarded, store: &mut Store) -> Result<()> {
    let call: ShellCall = hook.input.tool_input()?;
    let written = detached_jobs(&call.command, Path::new(&*hook.input.cwd));
    let (agent, ports, now) = (
        translate::agent(&hook.input),
        translate::ports_asked_by(&call),
        store.now(),
    );
    store.learn(Fact::Config(hook.config()));
    store.learn(translate::conversation(&hook.input));
    store.learn(Fact::HostIs(presence::host(hook, is_guarded)));
    for Job { index, redirect } in jobs {
        let is_free = store
            .session()
            .watches()
            .writing_to(&redirect.path)
            .is_none();
        let Some(job) = written.get(index).filter(|_| is_free) else {
            continue;
        };
        let id = WatchId(format!(
            "j{:08x}",
            digest((&*hook.input.tool_use_id, index)) as u32
        ));
        let command = launch::without_middle(&job.command);
        let (path, tail) = start_of_output(redirect);
        let mut watch = Watch::of_server(id, Server::Job, command, path, tail);
        servers::start_following(
            &mut watch,
            Start {
                folder: job.folder.clone(),
                at: now,
            },
            hook,
            now,
        );
        store.learn(Fact::ServerFound {
            watch: Box::new(watch),
            call: Some((&agent, &ports)),
        });
    }
    Ok(())
}

fn start_of_output(Redirect { path, resting, .. }: Redirect) -> (PathBuf, Tail) {
    let is_overwritten =
        resting.awaits_overwrite && Stamp::at(&path).is_ok_and(|stamp| stamp != resting.stamp);
    (
        path,
        if is_overwritten {
            Tail::default()
        } else {
            resting
        },
    )
}
