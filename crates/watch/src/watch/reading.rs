//! One look at a watch: reading its source, its deadlines, and its end.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use tripline_protocol::file::{open_regular, read_range};

use super::report::Ending;
use super::report::{LastEvent, Listener, Report, WatchId, sink};
use super::single::{Backlog, Life, Watch};
use crate::clock::Moment;
use crate::durations::{BACKLOG_TOLD_AFTER, STUCK_AFTER};
use crate::event::{Event, LAST_LINES, Timeout};
use crate::problem::Problems;
use crate::tail::file::{self, Look, Stamp};
use crate::tail::source::{Source, resolve};
use crate::tail::streams::{Streams, open_output};
use crate::trigger::Trigger;
use crate::trigger::matching::armed::Armed;
use crate::trigger::matching::scanner::Following;
use crate::trigger::matching::scanner::ScanCache;

/// What one process keeps between its looks at watches.
#[derive(Default)]
pub struct Reader {
    cache: ScanCache,
    /// Each watch's followed files, so that one which is deleted can still be read to its end.
    pub(super) open_files: BTreeMap<WatchId, Vec<File>>,
}

impl Reader {
    pub fn for_hooks() -> Self {
        Self {
            cache: ScanCache::for_hooks(),
            ..Self::default()
        }
    }
}

impl Watch {
    /// Reads what is new, and reports matches, timeouts and the end.
    pub fn look(&mut self, reader: &mut Reader, look: Look, listener: &mut impl Listener) {
        let now = look.now;
        if self.life == Life::Finished
            || (self.life == Life::Running && self.source.path().is_none())
        {
            return;
        }
        self.check_run();
        if let Err(error) = self.read(reader, look, self.is_read(), listener) {
            let since = *self.unreadable_since.get_or_insert(now);
            if !self.is_running() || now >= since + STUCK_AFTER {
                let path = self
                    .source
                    .path()
                    .unwrap_or(Path::new("its output"))
                    .display();
                let notice = format!("The watch has ended: cannot read {path}: {error:#}");
                return self.finish(Some(notice), listener);
            }
        } else {
            self.unreadable_since = None;
        }
        self.drop_slow_triggers(listener);
        self.note_backlog(now, listener);
        self.check_link(listener);
        if self.life == Life::Ending(Ending::Stopped) {
            let read = self.tail.read;
            let notice = format!(
                "The shell was stopped with output unread: triggers saw its first {read} bytes."
            );
            return self.finish(self.is_behind().then_some(notice), listener);
        }
        if self.is_behind() {
            return;
        }
        if self.tail.scanner.following == Following::AsLog {
            self.tail
                .scanner
                .log_news(now, &mut sink(&self.label, &mut self.last_event, listener));
        }
        if self.life != Life::Running && self.is_running() {
            self.problems_mut()
                .into_iter()
                .for_each(Problems::outlive_shell);
        }
        if self.life == Life::WriterGone && !self.has_problem_to_tell(now) {
            self.life = Life::Ending(Ending::Vanished);
        }
        self.expire(now, listener);
        match self.life {
            Life::Ending(_) => self.finish(None, listener),
            Life::Detached if !self.is_read() => self.finish(None, listener),
            Life::SeemsEnded { .. } => listener(&self.label, Report::OutputEnded(Ending::Exited)),
            Life::Running | Life::Detached | Life::WriterGone | Life::Finished => {}
        }
    }

    /// Reads on even with no triggers, so that one which is added next sees only new output. True once
    /// the first `length` bytes are read.
    pub fn catch_up(
        &mut self,
        length: u64,
        reader: &mut Reader,
        look: Look,
        listener: &mut impl Listener,
    ) -> Result<bool> {
        self.read(reader, look, true, listener)?;
        self.drop_slow_triggers(listener);
        Ok(self.tail.read >= length || !self.has_unread())
    }

    /// The one way in which a watch ends. `notice` says why, if the agent would not expect it.
    fn finish(&mut self, notice: Option<String>, listener: &mut impl Listener) {
        self.close_matches(listener);
        if let Some(text) = notice.filter(|_| self.is_watched()) {
            self.tell(text, listener);
        }
        self.tail.scanner.triggers.clear();
        self.tail.scanner.problems = None;
        let ending = match std::mem::replace(&mut self.life, Life::Finished) {
            Life::Ending(ending) => ending,
            _ => Ending::Exited,
        };
        listener(&self.label, Report::OutputEnded(ending));
    }

    fn tell(&self, text: String, listener: &mut impl Listener) {
        listener(
            &self.label,
            Report::Notice(Event::notice(&self.label.id.0, text)),
        );
    }

    /// Unless it is `wanted`, the source is only checked for being there.
    fn read(
        &mut self,
        reader: &mut Reader,
        look: Look,
        wanted: bool,
        listener: &mut impl Listener,
    ) -> Result<()> {
        // An unfinished line may be the one that a `within` waits for.
        let within_ends = self.triggers().iter().any(|armed| {
            armed.trigger.within.is_some()
                && armed.deadline.is_some_and(|deadline| look.now >= deadline)
        });
        let mut look = Look {
            settle: look.settle || within_ends || self.life == Life::WriterGone,
            ..look
        };
        let path = self.source.path().context("the client has not named it")?;
        let output = (!self.is_file()).then_some(path);
        if let Some(output) = output {
            if let Life::SeemsEnded { size } = self.life
                && size != output.metadata()?.len()
            {
                self.life = Life::Running;
            }
            look.settle |= !self.is_running();
        }
        if !wanted {
            // Only a check that the file is there, which reading would make by itself.
            if let Some(output) = output {
                output.metadata()?;
            }
            return Ok(());
        }
        if let Some(redirect) = self.redirect.take_if(|redirect| !redirect.is_shown) {
            self.streams = Some(Box::new(Streams::of_shell(*redirect)));
        } else if let (None, Source::File { links, .. }) = (&self.streams, &self.source) {
            self.streams = Some(Box::new(Streams::of_file(path, *links)));
        }

        let (tail, cache) = (&mut self.tail, &mut reader.cache);
        let mut sink = sink(&self.label, &mut self.last_event, listener);
        let had_output = if let Some(streams) = &mut self.streams {
            let held = reader.open_files.entry(self.label.id.clone()).or_default();
            streams.read(tail, output, held, cache, look, &mut sink)?
        } else if let Some(file) = open_output(path, tail, look, &mut sink)? {
            tail.advance(&file, cache, look, &mut sink)?
        } else {
            false
        };
        drop(sink);
        for armed in &mut self.tail.scanner.triggers {
            if let Some(silence) = armed.trigger.silence()
                && had_output
                && armed.is_live()
            {
                armed.deadline = Some(look.now + silence.duration());
            }
        }
        let notices = self
            .streams
            .as_mut()
            .map_or(Vec::new(), |all| all.take_notices());
        for notice in notices.into_iter().filter(|_| self.is_watched()) {
            self.tell(notice, listener);
        }
        Ok(())
    }

    /// A link's new target is not read, because nobody has permitted that.
    fn check_link(&mut self, listener: &mut impl Listener) {
        let (Some(given), Some(path)) = (&self.given_path, self.source.path()) else {
            return;
        };
        // A link that is missing is about to be replaced, and may lead to the same file again.
        if given.symlink_metadata().is_err() || resolve(given).is_ok_and(|now| now == path) {
            return;
        }
        let (given, path) = (given.display(), path.display());
        let text = format!(
            "{given} now leads to another file, which is not watched. This watch stays on {path}. \
             Arm the triggers on {given} again to follow the new file."
        );
        self.tell(text, listener);
        self.given_path = None;
    }

    /// Arms triggers that also see the output which has been read since this byte.
    pub fn add_triggers_since(
        &mut self,
        start: u64,
        triggers: Vec<Trigger>,
        reader: &mut Reader,
        now: Moment,
        listener: &mut impl Listener,
    ) -> Result<()> {
        self.make_room_for(&triggers)?;
        let path = self
            .reading_path()
            .context("the client has not named the shell's output yet")?;
        let passed = read_range(
            &open_regular(path)?,
            start,
            self.tail.offset.saturating_sub(start),
        )?;
        let mut sibling = self
            .tail
            .scanner
            .sibling(triggers, &passed, start == 0, now);
        let sink = &mut sink(&self.label, &mut self.last_event, listener);
        file::scan_stream(
            passed.as_slice(),
            &mut sibling,
            &mut reader.cache,
            now,
            sink,
            || true,
        )?;
        self.tail.scanner.adopt(sibling, now, sink);
        self.tail.retry_unfinished(now);
        Ok(())
    }

    /// The last lines of its output, wherever that has gone.
    fn last_lines(&self) -> Vec<String> {
        let own_start = match &self.streams {
            Some(streams) if self.is_file() => streams.tail_in_file(&self.tail).began_at,
            _ => 0,
        };
        let own = self.source.path().map(|path| (path, own_start));
        let mut lines = Vec::new();
        for (path, start) in self.redirected_output().into_iter().chain(own) {
            lines.extend(file::last_lines_since(path, start, LAST_LINES));
        }
        lines.split_off(lines.len().saturating_sub(LAST_LINES))
    }

    /// The file to which its command sends its output, and the byte at which that starts there.
    pub(super) fn redirected_output(&self) -> Option<(&Path, u64)> {
        let (path, tail) = match (&self.redirect, &self.streams) {
            (Some(redirect), _) => (&*redirect.path, &redirect.resting),
            (None, Some(streams)) if !self.is_file() => {
                (streams.followed_path(), streams.tail_in_file(&self.tail))
            }
            _ => return None,
        };
        if !tail.awaits_overwrite {
            return Some((path, tail.began_at));
        }
        // Until the command overwrites the file, it holds an earlier job's output.
        let is_overwritten = Stamp::at(path).is_ok_and(|stamp| stamp != tail.stamp);
        is_overwritten.then_some((path, 0))
    }

    fn drop_slow_triggers(&mut self, listener: &mut impl Listener) {
        if !self.triggers().iter().any(|armed| armed.too_slow) {
            return;
        }
        self.close_matches(listener);
        let slow: Vec<_> = self
            .tail
            .scanner
            .triggers
            .extract_if(.., |armed| armed.too_slow)
            .collect();
        let first = &slow[0].trigger.condition;
        let others = if slow.len() > 1 {
            format!(", and {} more,", slow.len() - 1)
        } else {
            String::new()
        };
        let text = format!(
            "The trigger {first}{others} cannot keep up with this output and has been removed; any others stay. \
             Arm a simpler pattern: counted repeats such as .{{0,1000}} are slow, above all beside \\b."
        );
        self.tell(text, listener);
    }

    fn note_backlog(&mut self, now: Moment, listener: &mut impl Listener) {
        self.backlog = match self.backlog {
            Backlog::Told => Backlog::Told,
            _ if !self.is_behind() || !self.is_watched() => Backlog::None,
            Backlog::None => Backlog::Since(now),
            Backlog::Since(since) if now < since + BACKLOG_TOLD_AFTER => Backlog::Since(since),
            Backlog::Since(_) => {
                let text = "tripline cannot keep up with this output, so its events come late. \
                            Less output would help, and so may fewer or simpler patterns.";
                self.tell(text.to_owned(), listener);
                Backlog::Told
            }
        };
    }

    /// Reports the deadlines that have passed. The end of the output answers a `within` too.
    fn expire(&mut self, now: Moment, listener: &mut impl Listener) {
        let output_ended = !self.is_running();
        let has_run_out = |armed: &Armed| {
            armed
                .deadline
                .is_some_and(|deadline| now >= deadline || output_ended)
        };
        if !self.triggers().iter().any(has_run_out) {
            return;
        }
        let last_lines = self.last_lines();
        for armed in &mut self.tail.scanner.triggers {
            let Some(deadline) = armed.deadline else {
                continue;
            };
            if now < deadline && !output_ended {
                continue;
            }
            armed.deadline = None;
            let reason = match armed.trigger.silence() {
                Some(_) if output_ended => continue,
                Some(_) => Timeout::Silence,
                None if now < deadline => Timeout::ShellEnded,
                None => Timeout::Within,
            };
            let event =
                Event::timeout(&self.label.id.0, &armed.trigger, reason, last_lines.clone());
            if reason == Timeout::Silence {
                armed.matches += 1;
                listener(&self.label, Report::Silence(armed.id, event));
            } else {
                listener(&self.label, Report::Deadline(event));
            }
            let text = format!("timeout of {}", armed.trigger.condition);
            self.last_event = Some(LastEvent { at: now, text });
        }
    }
}
