//! One watch, from its arming to its end: a source of output, its triggers and their deadlines.
//!
//! ```text
//! Running ⇄ SeemsEnded
//!    ├──────────┴──▶ Ending ──▶ Finished
//!    └─▶ Detached ──▶ WriterGone ──▶ Ending
//! ```
//!
//! Every watch ends in `finish`, which reports whatever was still open.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tripline_protocol::text::clip;

use super::report::Ending;
use super::report::{Label, LastEvent, Listener, WatchId, sink};
use crate::calls::files::Expected;
use crate::clock::Moment;
use crate::problem::Edit;
use crate::redact::Redaction;
use crate::tail::file::Tail;
use crate::tail::source::{Links, Source, open_if_present};
use crate::tail::streams::{Redirect, Streams};
use crate::trigger::matching::armed::{Armed, TriggerId};
use crate::trigger::{Condition, MAX_TRIGGERS, Trigger};

/// A name has at most 40 characters, with the mark of its cut.
const NAME_CHARS: usize = 39;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Life {
    Running,
    /// Its file ends in the exit marker at this size, and nothing has it open. More output revives it.
    SeemsEnded {
        size: u64,
    },
    /// The shell is gone, and a process that it started still has the output open.
    Detached,
    /// Nothing writes to it any more, and a problem in its last lines may be yet to tell.
    WriterGone,
    /// The client has said that the shell is gone.
    Ending(Ending),
    Finished,
}

/// Whether reading keeps up with the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Backlog {
    #[default]
    None,
    Since(Moment),
    /// The agent has been told, and is not told again.
    Told,
}

/// What is followed like a background shell, and is none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Server {
    /// A command under `tripline run`, with the `package.json` script that it is part of.
    Run { script: Option<String> },
    /// A command that an agent has started with `&`. It lasts while some process has its file open.
    Job,
    /// A framework's own log. It names no port, and may repeat what its server prints.
    Log,
}

/// Where and when a shell was started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    pub folder: PathBuf,
    pub at: Moment,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    pub(super) label: Label,
    pub(super) source: Source,
    /// `None` for a shell, and for a file that is watched only by its triggers.
    #[serde(default)]
    pub server: Option<Server>,
    pub(super) command: String,
    /// Its command and its name hold no secret.
    #[serde(default)]
    is_redacted: bool,
    pub(super) life: Life,
    /// The place in the stream that was read last. It has the triggers.
    pub(super) tail: Tail,
    /// The model has been told what is armed.
    confirmed: bool,
    pub(super) last_event: Option<LastEvent>,
    pub(super) unreadable_since: Option<Moment>,
    #[serde(default, rename = "lag")]
    pub(super) backlog: Backlog,
    /// Only until the first look, which makes `streams` of it.
    pub(super) redirect: Option<Box<Redirect>>,
    /// `None` for a shell that writes to its own output alone.
    pub(super) streams: Option<Box<Streams>>,
    /// The name by which a file was asked for, if that leads to it through a link.
    pub(super) given_path: Option<PathBuf>,
    /// An agent or the user has given it triggers, as a standing rule does not.
    pub has_had_own_triggers: bool,
    /// How long its output was at the last edit among the calls that are under way.
    pub length_at_edit: Option<u64>,
    /// That edit, once it has been made, if there were no problems to tell.
    pub(super) last_edit: Option<Edit>,
    #[serde(default)]
    pub has_seen_edit: bool,
    /// When its problems need a look, even if no output comes.
    pub(super) next_change: Option<Moment>,
    /// The working tree whose edits it answers.
    pub tree: Option<PathBuf>,
    /// `None` for a file.
    pub start: Option<Start>,
    /// The redirection as it was before the command, for reading the output again.
    pub(super) first_redirect: Option<Box<Redirect>>,
    /// Where its shell records each command's exit code, if its call is plain.
    pub expected: Option<Expected>,
    /// The client kills its shell after this long.
    pub killed_after: Option<Duration>,
    /// The module has been told to stop its shell.
    pub stop_is_asked: bool,
    #[serde(default)]
    pub(super) is_job_reported: bool,
}

impl Watch {
    pub fn new(
        id: WatchId,
        source: Source,
        command: String,
        triggers: Vec<Trigger>,
        now: Moment,
    ) -> Self {
        let mut watch = Self::resume(id, source, command, Tail::new(now));
        watch.arm(triggers, now);
        watch
    }

    /// Gives a new watch its first triggers.
    pub fn arm(&mut self, triggers: Vec<Trigger>, now: Moment) {
        for trigger in triggers {
            self.tail.scanner.arm(trigger, now);
        }
    }

    /// A watch that goes on from where this tail stands.
    pub fn resume(id: WatchId, source: Source, command: String, tail: Tail) -> Self {
        let name = clip(command.trim(), NAME_CHARS);
        Self {
            label: Label {
                id,
                name,
                file: None,
            },
            source,
            server: None,
            command,
            is_redacted: false,
            life: Life::Running,
            tail,
            confirmed: false,
            last_event: None,
            unreadable_since: None,
            backlog: Backlog::None,
            streams: None,
            given_path: None,
            redirect: None,
            has_had_own_triggers: false,
            length_at_edit: None,
            last_edit: None,
            has_seen_edit: false,
            next_change: None,
            tree: None,
            start: None,
            first_redirect: None,
            expected: None,
            killed_after: None,
            stop_is_asked: false,
            is_job_reported: false,
        }
    }

    /// A watch of what is written to a file from now on. The path must be resolved.
    pub fn of_file(id: WatchId, path: PathBuf, now: Moment) -> std::io::Result<Self> {
        let tail = match open_if_present(&path, Links::Refused)? {
            Some(file) => Tail::at_end(&file, now)?,
            None => Tail::new(now),
        };
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let shown = path.display().to_string();
        let streams = Streams::of_file(&path, Links::Refused);
        let source = Source::File {
            path,
            links: Links::Refused,
        };
        let mut watch = Self::resume(id, source, shown.clone(), tail).named(&name);
        watch.label.file = Some(shown);
        watch.streams = Some(Box::new(streams));
        Ok(watch)
    }

    /// Has the agent told if this absolute path comes to lead to another file than the watched one.
    pub fn note_given_path(&mut self, given: PathBuf) {
        if self.source.path() != Some(&given) {
            self.given_path = Some(given);
        }
    }

    /// Hides the secrets in its command, and in the output that it holds.
    pub fn redact(&mut self, redaction: &Redaction) {
        let has_read = self.tail.scanner.redact(redaction);
        let is_new = !std::mem::replace(&mut self.is_redacted, true);
        if is_new {
            let texts = &mut [&mut self.command, &mut self.label.name];
            redaction.apply(texts, &|_| Vec::new());
        }
        if let Some(last) = self.last_event.as_mut().filter(|_| has_read || is_new) {
            redaction.apply(&mut [&mut last.text], &|_| Vec::new());
        }
    }

    /// Has the next [`Watch::redact`] go over its command again, because more counts as a secret now.
    pub fn redact_anew(&mut self) {
        self.is_redacted = false;
        self.tail.scanner.redact_anew();
    }

    pub fn follow_redirect(&mut self, redirect: Redirect) {
        self.redirect = Some(Box::new(redirect));
    }

    /// A watch with no name of its own goes by its command.
    pub fn named(mut self, name: &str) -> Self {
        if !name.trim().is_empty() {
            self.label.name = clip(name.trim(), NAME_CHARS);
        }
        self
    }

    /// True for the one call that should tell the model what is armed.
    pub fn confirm(&mut self) -> bool {
        !std::mem::replace(&mut self.confirmed, true)
    }

    /// Arms more triggers, for what has not been read yet. One with the same condition is replaced.
    pub fn add_triggers(
        &mut self,
        triggers: Vec<Trigger>,
        now: Moment,
        listener: &mut impl Listener,
    ) -> Result<()> {
        self.make_room_for(&triggers)?;
        let sink = &mut sink(&self.label, &mut self.last_event, listener);
        self.tail.scanner.rearm(triggers, now, sink);
        self.tail.retry_unfinished(now);
        Ok(())
    }

    /// Checks the limit. Only the triggers that are about to come are waited for.
    pub(super) fn make_room_for(&mut self, triggers: &[Trigger]) -> Result<()> {
        let stays = |old: &&Armed| {
            old.is_live() && !triggers.iter().any(|new| old.waits_for(&new.condition))
        };
        let total = self.tail.scanner.triggers.iter().filter(stays).count() + triggers.len();
        ensure!(
            total <= MAX_TRIGGERS,
            "a shell takes at most {MAX_TRIGGERS} triggers"
        );
        for old in &mut self.tail.scanner.triggers {
            old.trigger.wait = false;
        }
        self.has_had_own_triggers = true;
        Ok(())
    }

    /// Adds a regex to `ignore` on every trigger that reads lines. Returns their number.
    pub fn ignore(&mut self, regex: &str) -> Result<usize> {
        let mut changed = self.tail.scanner.triggers.clone();
        let mut count = 0;
        for armed in changed
            .iter_mut()
            .filter(|armed| armed.trigger.silence().is_none())
        {
            armed.trigger.add_ignore(regex)?;
            count += 1;
        }
        self.tail.scanner.triggers = changed;
        Ok(count)
    }

    /// Removes the triggers with these conditions, or all of them if none is given.
    pub fn remove_triggers(
        &mut self,
        conditions: &[Condition],
        listener: &mut impl Listener,
    ) -> Result<Vec<TriggerId>> {
        for condition in conditions {
            ensure!(
                self.tail
                    .scanner
                    .triggers
                    .iter()
                    .any(|armed| armed.waits_for(condition)),
                "shell {} has no trigger {condition}; `tripline status` lists its triggers",
                self.label.id
            );
        }
        self.close_matches(listener);
        let goes = |armed: &mut Armed| {
            conditions.is_empty() || conditions.contains(&armed.trigger.condition)
        };
        let scanner = &mut self.tail.scanner;
        let removed = Vec::from_iter(scanner.triggers.extract_if(.., goes).map(|armed| armed.id));
        scanner.start_or_end_problems(Moment::START);
        Ok(removed)
    }

    /// Gives a shell its output file, if it has none yet.
    pub fn name_output(&mut self, path: PathBuf) {
        if let Source::Shell {
            output: output @ None,
        } = &mut self.source
        {
            *output = Some(path);
        }
    }

    pub fn seems_ended(&mut self, size: u64) {
        if self.life == Life::Running {
            self.life = Life::SeemsEnded { size };
        }
    }

    pub fn detach(&mut self) {
        if self.life == Life::Running {
            self.life = Life::Detached;
        }
    }

    pub fn lose_writer(&mut self) {
        if self.life == Life::Detached {
            self.life = Life::WriterGone;
        }
    }

    /// The next looks read what is left, and then finish the watch.
    pub fn end(&mut self, ending: Ending) {
        if self.life != Life::Finished {
            self.life = Life::Ending(ending);
        }
    }

    /// Reports the open matches now, with the context that they have.
    pub fn close_matches(&mut self, listener: &mut impl Listener) {
        self.tail
            .scanner
            .close(&mut sink(&self.label, &mut self.last_event, listener));
    }
}
