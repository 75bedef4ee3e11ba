//! Finds the servers that run beside a session and are nobody's calls: those under `tripline run`, and frameworks' logs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tripline_protocol::fault::Cause;
use tripline_protocol::hook::Hook;
use tripline_protocol::state::{StateDir, digest, now_ms};

use super::{IsGuarded, presence};
use crate::clock::Moment;
use crate::runs::{self, Run};
use crate::session::input::Fact;
use crate::store::Store;
use crate::tail::file::Tail;
use crate::tail::source::{Links, open_if_present, resolve};
use crate::trigger::{Action, declare};
use crate::watch::tree::tree_of;
use crate::watch::{Server, Start, Watch, WatchId};

/// A log that the config names.
#[derive(Serialize)]
pub struct Log {
    named: PathBuf,
    real: PathBuf,
}

/// The module asks the user's permission rules about each of these, under both its paths.
pub fn configured_logs(hook: &Hook) -> Vec<Log> {
    let project = project(hook);
    let mut logs = Vec::new();
    for name in &hook.config().follow_files {
        let named = project.join(name);
        let Ok(real) = resolve(&named) else { continue };
        // A clone can make any path within it a link.
        if real.starts_with(&project) || !named.starts_with(&project) {
            logs.push(Log { named, real });
        }
    }
    logs
}

fn project(hook: &Hook) -> PathBuf {
    let project = hook.environment.project_dir(&hook.input.cwd);
    resolve(&project).unwrap_or(project)
}

/// What runs beside the session now.
pub struct Servers {
    runs: Vec<Run>,
    logs: Vec<PathBuf>,
}

impl Servers {
    pub fn find(hook: &Hook) -> Self {
        let mut runs =
            StateDir::locate(&hook.environment).map_or(Vec::new(), |state| runs::alive(&state));
        runs.retain(|run| {
            let project = project(hook);
            let own_trees =
                [&*project, Path::new(&*hook.input.cwd)].map(|folder| tree_of(folder, &project));
            let is_own_call =
                run.about.client.is_some() && run.about.client == hook.environment.client_pid();
            !is_own_call && own_trees.contains(&tree_of(&run.about.folder, &project))
        });
        let mut logs = presence::readable_logs(hook);
        logs.retain(|path| path.is_file());
        Self { runs, logs }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.logs.is_empty()
    }

    /// Adds a watch for each that has none. Call it locked.
    pub fn follow(self, hook: &Hook, is_guarded: IsGuarded, store: &mut Store) {
        let (watches, now) = (store.session().watches(), store.now());
        let mut found = Vec::new();
        for run in self.runs {
            if !watches.knows(&WatchId(run.id.clone())) {
                found.push(watch_of_run(run, hook, now));
            }
        }
        for path in self.logs {
            let id = WatchId(format!("f{:08x}", digest(&path) as u32));
            if !watches.knows(&id) && watches.writing_to(&path).is_none() {
                // A file that cannot be opened is as good as missing.
                found.extend(watch_of_log(id, path, hook, now).ok().flatten());
            }
        }
        if !found.is_empty() {
            store.learn(Fact::Config(hook.config()));
            store.learn(Fact::HostIs(presence::host(hook, is_guarded)));
        }
        for watch in found {
            store.learn(Fact::ServerFound {
                watch: Box::new(watch),
                call: None,
            });
        }
    }
}

/// Has the watch followed, with the triggers of the standing rules for its command.
pub fn start_following(watch: &mut Watch, start: Start, hook: &Hook, now: Moment) {
    watch.tree = Some(tree_of(&start.folder, &project(hook)));
    if hook.config().follow_all {
        watch.follow(now);
    }
    watch.start = Some(start);
    let (mut triggers, mut problems) = (Vec::new(), Vec::new());
    declare::add_standing(&mut triggers, watch.command(), hook.config(), &mut problems);
    for problem in problems {
        hook.report(Cause::Config, problem);
    }
    // The client can stop only its own shells, and no call is there to wait.
    for trigger in &mut triggers {
        trigger.wait = false;
        if trigger.action == Action::Stop {
            trigger.action = Action::Notify;
        }
    }
    watch.arm(triggers, now);
}

fn watch_of_run(Run { id, about, output }: Run, hook: &Hook, now: Moment) -> Watch {
    let server = Server::Run {
        script: about.script,
    };
    let mut watch = Watch::of_server(WatchId(id), server, about.command, output, Tail::new(now))
        .named(&about.name.unwrap_or_default());
    let start = Start {
        folder: about.folder,
        at: now - Duration::from_millis(now_ms().saturating_sub(about.started_at)),
    };
    start_following(&mut watch, start, hook, now);
    watch
}

fn watch_of_log(id: WatchId, path: PathBuf, hook: &Hook, now: Moment) -> Result<Option<Watch>> {
    let is_configured = configured_logs(hook).iter().any(|log| log.real == path);
    let Some(file) = open_if_present(&path, Links::Refused)?.filter(|_| is_configured) else {
        return Ok(None);
    };
    // All of a log that was made during the session is news.
    let created = |path: &Path| path.metadata().and_then(|metadata| metadata.created()).ok();
    let session_began = created(hook.client_dir()?.path());
    let is_new = session_began.is_some() && created(&path) > session_began;
    let tail = if is_new {
        Tail::new(now)
    } else {
        Tail::at_end(&file, now)?
    };
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let mut watch =
        Watch::of_server(id, Server::Log, path.display().to_string(), path, tail).named(&name);
    watch.tree = Some(tree_of(&project(hook), &project(hook)));
    watch.follow(now);
    watch
        .problems_mut()
        .into_iter()
        .for_each(|problems| problems.note_log());
    Ok(Some(watch))
}
