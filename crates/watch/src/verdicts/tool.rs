//! One tool's timeline: where its runs begin, which edits they answer, and what lies between them.
//!
//! Any line that may be news opens a run. The run takes the edits before it only once it has proved to be
//! their answer, so a job or a log that merely goes on keeps nobody waiting and is put down to nobody.

use serde::{Deserialize, Serialize};

use super::habits::{Habits, Shape, patience};
use super::run::{Heard, Run, names};
use super::sign::Sign;
use super::timeline::{Cpu, Edit, add_edits, push_bounded};
use super::verdict::{Line, Outcome, State, Verdict};
use crate::clock::{Moment, earliest};
use crate::durations::{LONG_QUIET, REACTION, SHORT_QUIET, UTMOST_WAIT};
use crate::line::shape::hash;

/// The edits that no run has taken yet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Changes {
    edits: Vec<Edit>,
    newest: Moment,
    /// The first of them, if there were several.
    oldest: Option<Moment>,
    /// They were to more than one file, or to an unknown one.
    is_mixed: bool,
    /// The tool has answered an edit to one of these files before.
    is_watched: bool,
    /// The latest run began after all of them.
    precede_run: bool,
    /// The time for an answer has passed. A run that begins late can still take them.
    is_ignored: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tool {
    pub name: Option<String>,
    /// The latest verdict. Never `Running`.
    pub state: State,
    /// It has answered a change, or said that it waits for one.
    pub is_watcher: bool,
    /// The file of the newest edit.
    last_file: String,
    habits: Habits,
    /// The latest run, which stays after its verdict.
    run: Option<Run>,
    changes: Option<Changes>,
}

impl Tool {
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        let mut texts = self.run.as_mut().map_or(Vec::new(), Run::texts_mut);
        texts.extend(&mut self.name);
        texts
    }

    pub fn has_reached_result(&self) -> bool {
        self.habits.has_failed || self.habits.has_healthy_rerun || self.habits.ending.is_some()
    }

    /// Whether it has a say in the shell's state. A worker that only logs has none.
    pub fn counts(&self) -> bool {
        self.is_watcher || self.has_reached_result()
    }

    pub fn is_log(&self) -> bool {
        self.habits.logs
    }

    pub fn has_spoken(&self) -> bool {
        self.counts() || self.run.as_ref().is_some_and(Run::has_result)
    }

    pub fn open_run(&self) -> Option<&Run> {
        self.run.as_ref().filter(|run| run.is_open)
    }

    fn awaited(&self) -> Option<&Changes> {
        self.changes.as_ref().filter(|changes| !changes.is_ignored)
    }

    /// The edits that have had no verdict yet, and have not proved ignored.
    pub fn unanswered(&self) -> impl Iterator<Item = &Edit> {
        let running = self.open_run().map_or(&[][..], |run| &run.edits);
        let awaited = self.awaited().map_or(&[][..], |changes| &changes.edits);
        running.iter().chain(awaited)
    }

    /// Whether a line is known to mean nothing now, so that it need not be read.
    pub fn skips(&self, shape: Shape) -> bool {
        let may_be_fix = self.state == State::Failing && self.changes.is_some();
        self.habits.logs
            && self.open_run().is_none()
            && !may_be_fix
            && self.habits.chatter.contains(&shape)
    }

    pub fn is_running(&self) -> bool {
        self.open_run().is_some() || self.awaited().is_some()
    }

    pub fn edit(&mut self, edit: Edit, file: &str) {
        let earlier = self.changes.take().filter(|changes| !changes.is_ignored);
        let mut changes = earlier.unwrap_or_default();
        changes.is_mixed |= !changes.edits.is_empty() && self.last_file != file;
        changes.is_watched |= self.habits.files.contains(&hash(file));
        if !changes.edits.is_empty() {
            changes.oldest.get_or_insert(changes.newest);
        }
        changes.newest = edit.at;
        // A quick tool reacts before the editing call has returned.
        changes.precede_run = self.run.as_ref().is_some_and(|run| run.began > edit.at);
        add_edits(&mut changes.edits, &[edit]);
        (self.changes, self.last_file) = (Some(changes), file.to_owned());
        self.tie_run_to_edits(&[]);
    }

    /// Something may have changed that nobody has told of. It has no author, and nobody waits for its answer.
    pub fn suppose_edit(&mut self, at: Moment) {
        self.forget_old_changes(at);
        let is_explained = self
            .changes
            .as_ref()
            .is_some_and(|changes| !changes.edits.is_empty());
        if !is_explained && self.open_run().is_none() {
            self.last_file.clear();
            self.changes = Some(Changes {
                newest: at,
                is_mixed: true,
                is_ignored: true,
                ..Changes::default()
            });
        }
    }

    fn forget_old_changes(&mut self, now: Moment) {
        if self.open_run().is_none() {
            self.changes.take_if(|changes| {
                changes.is_ignored && now.since(changes.newest) > LONG_QUIET * 2
            });
        }
    }

    /// Takes a line, and returns the verdict of a run that it cuts off.
    /// `commands` count as edits if a run begins now.
    pub fn read(&mut self, heard: Heard, commands: &[Edit]) -> Option<Verdict> {
        self.forget_old_changes(heard.at);
        let has_cause = self.changes.is_some() || !commands.is_empty();
        let (begins, goes_on) = match &self.run {
            None => (true, false),
            Some(run) if run.is_open => (self.interrupts(run, heard), true),
            Some(run) if !has_cause && self.is_sequel(run, heard) => {
                (false, self.is_news(heard, false))
            }
            Some(_) => (self.is_news(heard, has_cause), false),
        };
        let verdict = if begins { self.begin(heard) } else { None };
        let run = self.run.as_mut()?;
        if begins || goes_on {
            run.add(heard, &self.habits, &self.last_file);
            self.tie_run_to_edits(if begins { commands } else { &[] });
        } else if heard.reading.sign == Sign::Log {
            self.habits.logs = true;
        } else if self.state != State::Failing && !(run.is_proven() && run.error.is_some()) {
            self.habits.learn_chatter(heard.shape, heard.reading.sign);
        } else if heard.at.since(run.last_heard) < LONG_QUIET && !self.habits.logs {
            // The failed run is still printing, so a pass now would only be that of a later stage.
            run.last_heard = heard.at;
        }
        verdict
    }

    /// Whether a line between runs may be part of one. `has_cause` says that an edit or a command came first.
    fn is_news(&self, heard: Heard, has_cause: bool) -> bool {
        let (sign, habits) = (heard.reading.sign, &self.habits);

        let is_usual = habits.usual.contains(&heard.shape);
        match sign {
            _ if heard.is_start || heard.reading.is_end => true,
            Sign::Failure | Sign::Tally | Sign::Ready => true,
            Sign::Log => false,
            _ if (has_cause || self.is_watcher) && habits.is_landmark(heard.text, heard.shape) => {
                true
            }
            _ if has_cause && (!habits.logs || names(heard.text, &self.last_file)) => true,
            // A log has successes and errors of its own.
            Sign::Success => !habits.logs || is_usual || (has_cause && self.counts()),
            Sign::Finished => !habits.logs && self.is_watcher,
            _ if habits.knows(heard.shape) => false,
            _ if !habits.logs => sign.is_error() && (self.is_watcher || heard.reading.has_place),
            // Some servers say that they are up before they load the code.
            _ if heard.reading.has_place && self.is_starting(heard.at) => true,
            _ => sign.is_error() && has_cause && self.counts(),
        }
    }

    fn is_starting(&self, now: Moment) -> bool {
        let is_fresh = |run: &Run| run.is_first && now.since(run.last_heard) < LONG_QUIET;
        self.state == State::Passing && self.run.as_ref().is_some_and(is_fresh)
    }

    /// Whether a line that follows no edit belongs to the run before it, as a later stage or another tool
    /// that has no prefix.
    fn is_sequel(&self, run: &Run, heard: Heard) -> bool {
        let longest_silence = match self.state {
            State::Failing => patience(LONG_QUIET, self.habits.longest_gap),
            // A first run's stages are not known yet, so they may be far apart.
            _ if run.is_first => UTMOST_WAIT,
            _ => LONG_QUIET,
        };
        let is_same_edit = !run.edits.is_empty() && !self.habits.logs;
        heard.at.since(run.last_heard) < longest_silence
            && run.told.is_some()
            && !run.opening.is(heard.text, heard.shape)
            && (is_same_edit || !(heard.is_start || run.has_ended))
    }

    /// Whether a line in the middle of a run begins the next one.
    fn interrupts(&self, run: &Run, heard: Heard) -> bool {
        let is_edited = self
            .changes
            .as_ref()
            .is_some_and(|changes| !changes.precede_run);
        if heard.is_start && run.is_about_requests() {
            return true;
        }
        if heard.is_start {
            // For one edit, a start line of another kind is a step of the same run, or another tool's.
            let is_step = !is_edited && !run.edits.is_empty() && !run.starts_over_with(heard);
            return !is_step
                && (run.has_result() || is_edited || !(run.is_proven() || run.is_first));
        }
        let is_result = heard.reading.sign.is_error() || heard.reading.sign.is_good();
        let is_backlog = run.is_first && run.began == heard.at && run.has_result();
        if (is_edited || is_backlog) && !is_result && run.starts_over_with(heard) {
            return true;
        }
        // A tool that prints each run in one burst had said all of its errors before the edit.
        let is_after_edit = |changes: &Changes| run.last_heard <= changes.newest;
        let is_burst = self.habits.longest_gap < SHORT_QUIET
            && self.awaited().is_some_and(is_after_edit)
            && (run.is_rerun || names(heard.text, &self.last_file))
            && (run.error.is_some() || !run.is_proven());
        is_edited && heard.at > run.last_heard && (run.has_ended || is_burst)
    }

    /// Returns the verdict of the run before, if that was open and has one.
    fn begin(&mut self, heard: Heard) -> Option<Verdict> {
        let mut run = Run::new(heard, self.run.is_none());
        let is_cut_short = self.open_run().is_some_and(|run| {
            !run.is_first && (!run.has_result() || (heard.is_start && run.is_about_requests()))
        });
        let verdict = if is_cut_short { None } else { self.conclude() };
        // A run that was cut short leaves its edits to this one, and a tool may run twice for one edit.
        let runs_twice = |before: &Run| {
            let has_own_edits = self.changes.as_ref().is_some_and(|it| !it.edits.is_empty());
            let is_soon = self.changes.is_none() && heard.at.since(before.last_heard) <= REACTION;
            is_soon || (!has_own_edits && Some(heard.at) <= before.may_be_stale_until)
        };
        if let Some(before) = self
            .run
            .as_ref()
            .filter(|run| is_cut_short || runs_twice(run))
        {
            run.edits.clone_from(&before.edits);
        }
        if let Some(changes) = &mut self.changes {
            changes.precede_run = true;
        }
        self.run = Some(run);
        verdict
    }

    /// Gives the latest run the edits before it, if it has proved to be their answer.
    fn tie_run_to_edits(&mut self, commands: &[Edit]) {
        let is_rerun = self
            .run
            .as_ref()
            .is_some_and(|run| self.is_rerun(run, commands));
        let Some(run) = self.run.as_mut().filter(|run| is_rerun || run.is_announced) else {
            return;
        };
        let habits = &mut self.habits;
        if is_rerun && !std::mem::replace(&mut run.is_rerun, true) {
            // A run that nobody knew the cause of may have made its lines seem chatter.
            let is_chatter = |shape: &Shape| habits.logs && !habits.usual.contains(shape);
            habits.chatter = habits.chatter.iter().copied().filter(is_chatter).collect();
        }
        let Some(changes) = self.changes.take_if(|changes| changes.precede_run) else {
            return add_edits(&mut run.edits, commands);
        };
        habits.delay = run.began.since(changes.newest);
        // A tool that is silent until its run ends may have been at work since the first edit. Then it has
        // yet to run for the others, which takes about as long again.
        if let Some(oldest) = changes.oldest.filter(|_| !run.is_announced) {
            run.may_be_stale_until = Some(run.began + patience(REACTION, run.began.since(oldest)));
        }
        if is_rerun && !changes.is_mixed && (!changes.is_ignored || run.names(&self.last_file)) {
            push_bounded(&mut habits.files, hash(&self.last_file), 16);
        }
        add_edits(&mut run.edits, &changes.edits);
    }

    /// Any job prints something sooner or later. A watcher starts over, or speaks of the code at once.
    fn is_rerun(&self, run: &Run, commands: &[Edit]) -> bool {
        if run.is_proven() {
            return run.is_rerun || !run.is_first;
        }
        let logs = self.habits.logs;
        let changes = self.changes.as_ref().filter(|changes| changes.precede_run);
        let has_cause = changes.is_some() || !commands.is_empty();
        let is_prompt = changes.is_some_and(|changes| run.began.since(changes.newest) <= REACTION);
        if self.is_watcher && has_cause && !logs {
            return true;
        }
        if !run.is_first && (has_cause || self.is_watcher) && run.restarts(&self.habits) {
            return self.is_watcher || is_prompt || self.has_reached_result();
        }
        if changes.is_none() || run.has_request || run.last_heard.since(run.began) > SHORT_QUIET {
            return false;
        }
        if run.names(&self.last_file) {
            return (is_prompt && !run.is_first) || (run.has_place && (is_prompt || !logs));
        }
        let is_about_code = run.has_place || run.failed_at.is_some();
        // An error with a level and no place is most likely a log's record.
        let is_break = |(_, text): &Line| is_about_code || !text.contains("ERROR");
        match logs {
            false => {
                run.error.as_ref().is_some_and(is_break)
                    && (self.habits.is_at_rest || (run.is_first && is_prompt))
            }
            true if self.is_watcher => is_prompt && run.has_result(),
            true => {
                // A worker may report failures of its own all day, and one will follow an edit.
                let is_unusual = run.has_place || !self.habits.has_failed;
                is_prompt && self.has_reached_result() && run.failed_at.is_some() && is_unusual
            }
        }
    }

    /// When the open run is over, or the awaited edits have been ignored.
    pub fn due(&self, cpu: &Cpu) -> Option<Moment> {
        let run_due = self.open_run().map(|run| run.due(&self.habits, cpu));
        earliest([run_due, self.ignored_at(cpu)])
    }

    fn ignored_at(&self, cpu: &Cpu) -> Option<Moment> {
        let changes = self.awaited()?;
        // A tool that was at work during the edit turns to it afterwards.
        let from = match &self.run {
            Some(run) if run.is_open && run.is_proven() => return None,
            Some(run) if run.told.is_some_and(|state| state != State::Unclear) => {
                run.last_heard.max(changes.newest)
            }
            _ => changes.newest,
        };
        // A job or a server uses the CPU anyway.
        let is_idle_otherwise = !self.habits.logs && self.counts();
        let busy = cpu.busy_after(changes.newest).filter(|_| is_idle_otherwise);
        let wait = match changes.is_watched {
            true if self.state == State::Failing && busy.is_none() => {
                patience(LONG_QUIET, self.habits.delay)
            }
            true => patience(REACTION, self.habits.delay),
            false => REACTION,
        };
        let due = busy.map_or(from + wait, |busy| (busy + SHORT_QUIET).max(from + wait));
        Some(due.min(from + UTMOST_WAIT))
    }

    /// Does what [`Self::due`] said.
    pub fn settle(&mut self, cpu: &Cpu) -> Option<Verdict> {
        if self.ignored_at(cpu) != self.due(cpu) {
            return self.conclude();
        }
        let changes = self.changes.as_mut()?;
        changes.is_ignored = true;
        let (habits, run) = (&self.habits, self.run.as_ref()?);
        let passes_silently =
            habits.ending.is_none() && !habits.has_healthy_rerun && !run.is_announced;
        // In a shared shell, CPU use may be another tool's.
        let has_worked = self.name.is_none() && cpu.busy_after(changes.newest).is_some();
        let has_run = changes.is_watched || (has_worked && passes_silently);
        let is_silent = !run.is_open && run.last_heard <= changes.newest;
        if !has_run || !is_silent || self.state == State::Passing || !habits.has_failed {
            return None;
        }
        // It printed nothing for an edit of the kind that it answers.
        let has_slept = cpu.is_sampled_after(changes.newest) && cpu.stirred < Some(changes.newest);
        let outcome = match self.state {
            _ if passes_silently && !has_slept => Outcome::Passed,
            State::Failing => Outcome::nothing_new(true),
            _ => return None,
        };
        self.state = outcome.state();
        Some(Verdict {
            tool: self.name.clone(),
            began: changes.newest,
            edits: changes.edits.clone(),
            line: None,
            outcome,
        })
    }

    /// The output has ended. A job's last words may have looked like an answer, but it is no watcher.
    pub fn finish(&mut self) -> Option<Verdict> {
        let was_watcher = self.is_watcher;
        self.changes = None;
        let mut verdict = self.conclude()?;
        if !was_watcher && self.run.as_ref().is_some_and(|run| !run.is_announced) {
            self.is_watcher = false;
            verdict.edits.clear();
        }
        Some(verdict)
    }

    /// Gives the open run its verdict, unless that says nothing new.
    fn conclude(&mut self) -> Option<Verdict> {
        let run = self.run.as_mut().filter(|run| run.is_open)?;
        let (state, line) = run.judge(&self.habits, &self.last_file);
        let is_log = match run.is_rerun {
            // Errors beside a request, with no start line, are that request's.
            true => run.has_request && !run.is_announced,
            // A new error in the code leaves a server in doubt, even if no edit is known to have caused it.
            false => {
                !run.is_first
                    && run.told.is_none()
                    && self.habits.logs
                    && (run.has_request || !run.has_place)
            }
        };
        if is_log && state == State::Unclear {
            run.dismiss(&mut self.habits);
            return None;
        }
        let outcome = match state {
            State::Passing => Outcome::Passed,
            State::Failing => Outcome::Failed {
                lines: run.lines(false),
            },
            State::Running | State::Unclear => Outcome::Unclear {
                new_lines: run.lines(true),
                has_new_errors: run.error.is_some() && (run.is_proven() || self.is_watcher),
                is_failure_gone: self.state == State::Failing && run.error.is_none(),
            },
        };
        let is_repeat = run.told == Some(state);
        let is_stray =
            state == State::Unclear && !run.is_proven() && !run.is_first && !run.has_place;
        if is_stray {
            run.dismiss(&mut self.habits);
        }
        run.conclude(state, &mut self.habits);
        let is_sure = state != State::Unclear || (run.is_announced && !run.edits.is_empty());
        self.is_watcher |= run.has_ended || (run.is_rerun && is_sure);
        self.state = state;
        // An edit that was made during the run is still to be answered.
        if let Some(changes) = self.changes.as_mut().filter(|changes| !changes.precede_run) {
            changes.is_ignored &= state == State::Unclear;
        }
        (!is_repeat).then(|| Verdict {
            tool: self.name.clone(),
            began: run.began,
            edits: run.edits.clone(),
            line,
            outcome,
        })
    }
}
