//! Waits for background work to end.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use tripline_protocol::client::{
    CHECK_INTERVAL, LONGEST_WAIT, PARKS_AGENTS, USUAL_LAG, is_exit_marker,
};
use tripline_protocol::config::DEFAULT_HOLD_SECONDS;
use tripline_protocol::fault::Cause;
use tripline_protocol::file::{open_regular, read_range};
use tripline_protocol::hook::Hook;
use tripline_protocol::host::tool::Tool;
use tripline_protocol::host::transcript::{
    Notification, RECENT_BYTES, Transcript, user_stopped_agent,
};
use tripline_protocol::input::HookEvent;
use tripline_protocol::output::Reply;
use tripline_protocol::platform::{FileWatch, POLL_INTERVAL};
use tripline_protocol::state::ClientDir;

use crate::marks::{self, SEES_PROMPTS};
use crate::policy::Task;
use crate::{advice, detect};

/// The transcript of a new session exists this long after its first prompt, at the latest.
const TRANSCRIPT_LAG: Duration = Duration::from_secs(2);

/// How a wait ended.
#[derive(Default)]
pub struct Outcome {
    /// The notifications of the tasks that ended.
    pub results: Vec<Notification>,
    pub still_running: Vec<Task>,
    /// The ids of the agents that have been parked during this wait.
    parked: Vec<String>,
}

pub fn limit(hook: &Hook) -> Duration {
    let seconds = hook
        .config()
        .guard
        .hold_seconds
        .unwrap_or(DEFAULT_HOLD_SECONDS);
    Duration::from_secs(seconds).min(LONGEST_WAIT)
}

/// The mark of a task that has had its full hold in this turn.
pub fn overdue_mark(hook: &Hook, task: &Task) -> String {
    format!("overdue-{}-{}", task.id, &*hook.input.prompt_id)
}

fn ended_mark(id: &str) -> String {
    format!("ended-{id}")
}

/// PostToolUse: holds the call's result back until its task has ended.
pub fn after_launch(hook: &Hook, task: Task) -> Reply {
    advice::overdue(&wait(hook, vec![task]).still_running, limit(hook))
}

/// Notes the ends that no transcript will show: a task that the model stopped, and any agent's end in a
/// session without a transcript.
pub fn record_agent_event(hook: &Hook) -> Result<()> {
    let input = &hook.input;
    let id = match input.event {
        HookEvent::SubagentStart => {
            hook.client_dir()?.unmark(&ended_mark(&input.agent_id));
            return Ok(());
        }
        HookEvent::SubagentStop if is_parked(hook) => return Ok(()),
        HookEvent::SubagentStop | HookEvent::StopFailure if !has_transcript(hook) => {
            input.agent_id.to_string()
        }
        HookEvent::PostToolUse if input.tool() == Tool::StopTask => input.stopped_task()?,
        _ => return Ok(()),
    };
    if !id.is_empty() && detect::is_guarded(hook) {
        hook.client_dir()?.mark(&ended_mark(&id))?;
    }
    Ok(())
}

/// SubagentStop: whether the agent has shells running, and so will go on when they end.
fn is_parked(hook: &Hook) -> bool {
    hook.environment.client_version() >= Some(PARKS_AGENTS)
        && hook
            .input
            .running_tasks()
            .any(|task| marks::is_set(hook, &marks::owns_shell(hook, &task.id)))
}

/// Whether the client writes a transcript. A resumed session may have one that it no longer adds to.
pub fn has_transcript(hook: &Hook) -> bool {
    let modified = |path: &Path| path.metadata().ok()?.modified().ok();
    let path = hook.input.transcript().filter(|path| path.is_file());
    let Some(written) = path.and_then(modified) else {
        return false;
    };
    let dir = hook.client_dir().ok();
    let first_prompt = dir.and_then(|dir| modified(&dir.mark_path(SEES_PROMPTS)));
    first_prompt.is_none_or(|prompted| written + TRANSCRIPT_LAG >= prompted)
}

pub fn transcript_appears(hook: &Hook) -> bool {
    let started = Instant::now();
    while hook.input.transcript().is_some()
        && !has_transcript(hook)
        && started.elapsed() < TRANSCRIPT_LAG
    {
        sleep(POLL_INTERVAL);
    }
    has_transcript(hook)
}

/// The notifications from `position` on, which then moves past them. A transcript that is not there has none.
pub fn notifications(
    hook: &Hook,
    position: &mut u64,
    mut take: impl FnMut(Notification),
) -> io::Result<()> {
    let path = hook.input.transcript().unwrap_or(Path::new(""));
    let mut transcript = match Transcript::open(path, *position) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    while let Some(notification) = transcript.next_notification()? {
        take(notification);
    }
    *position = transcript.position;
    Ok(())
}

pub fn transcript_length(hook: &Hook) -> u64 {
    let metadata = hook
        .input
        .transcript()
        .and_then(|path| path.metadata().ok());
    metadata.map_or(0, |metadata| metadata.len())
}

/// Sleeps until the tasks have ended, the limit has passed, or the client has died.
pub fn wait(hook: &Hook, tasks: Vec<Task>) -> Outcome {
    let (started, dir) = (Instant::now(), hook.client_dir().ok());
    let mut running_at = SystemTime::now();
    if hook.input.event == HookEvent::Stop {
        // The client draws up Stop's list of what runs a little before the hook starts.
        running_at -= USUAL_LAG;
    }
    let path = hook.input.transcript().unwrap_or(Path::new(""));
    let length = transcript_length(hook);
    let mut outcome = Outcome {
        still_running: tasks,
        ..Outcome::default()
    };
    let (mut watch, mut position) = (FileWatch::new(path), length.saturating_sub(RECENT_BYTES));
    loop {
        let read = notifications(hook, &mut position, |notification| {
            // A record of an earlier run may be written a little after this hook starts, so its time counts.
            let appended = notification.offset >= length;
            let is_new = match notification.queued_at {
                Some(at) => at >= running_at || (appended && started.elapsed() > USUAL_LAG),
                None => appended,
            };
            outcome.note(notification, is_new, hook);
        });
        if let Err(error) = read {
            let message = format!("cannot wait on the transcript {}: {error}", path.display());
            hook.report(Cause::Input, message);
            return Outcome::default();
        }
        // The ends that no notification shows.
        outcome.still_running.retain(|task| {
            let has_ended = dir.as_ref().is_some_and(|dir| is_marked_ended(dir, task))
                || output_shows_end(task)
                || (outcome.parked.contains(&task.id) && user_stopped_agent(path, &task.id));
            !has_ended
        });
        if outcome.still_running.is_empty() || !hook.client_is_alive() {
            outcome.still_running.clear();
            break;
        }
        let Some(left) = limit(hook).checked_sub(started.elapsed()) else {
            break;
        };
        if dir.is_none() && !transcript_appears(hook) {
            hook.report(
                Cause::State,
                "cannot wait for background work with neither a transcript nor a state folder",
            );
            return Outcome::default();
        }
        watch.wait(left.min(CHECK_INTERVAL));
    }
    for task in &outcome.still_running {
        hook.attempt(|hook| hook.client_dir()?.mark(&overdue_mark(hook, task)));
    }
    outcome
}

impl Outcome {
    fn note(&mut self, notification: Notification, is_new: bool, hook: &Hook) {
        let ours = notification.tool_use_id.as_deref() == Some(&*hook.input.tool_use_id);
        let ends =
            |task: &Task| task.id == notification.task && (ours || is_new || !task.ran_before);
        if let Some(index) = self.still_running.iter().position(ends) {
            if let Some(kind) = &notification.unknown_type {
                hook.report(
                    Cause::Client,
                    format!(
                        "a transcript record of unknown type `{kind}` was taken for a task's end"
                    ),
                );
            }
            if notification.is_parked() {
                self.parked.push(notification.task);
            } else {
                self.still_running.remove(index);
                self.results.push(notification);
            }
        }
    }
}

/// The notification is queued a little after the mark is made. And a resumed agent's old mark is removed
/// a little after this hook starts. So the mark counts only if it lasts.
fn is_marked_ended(dir: &ClientDir, task: &Task) -> bool {
    dir.has_mark(&ended_mark(&task.id)) && {
        sleep(USUAL_LAG);
        dir.has_mark(&ended_mark(&task.id))
    }
}

/// Whether a shell's output ends with the client's exit marker. The notification follows a little later.
fn output_shows_end(task: &Task) -> bool {
    const MARKER_BYTES: u64 = 64;
    let Some(path) = &task.output else {
        return false;
    };
    let tail = open_regular(path).and_then(|file| {
        let start = file.metadata()?.len().saturating_sub(MARKER_BYTES);
        read_range(&file, start, MARKER_BYTES)
    });
    // The client may not have made the file yet.
    let tail = tail.unwrap_or_default();
    let has_ended = String::from_utf8_lossy(&tail)
        .lines()
        .last()
        .is_some_and(is_exit_marker);
    if has_ended {
        sleep(USUAL_LAG);
    }
    has_ended
}
