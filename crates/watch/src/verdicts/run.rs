//! One run of one tool: gathers its evidence, and says when it is over and how it went.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::habits::{Ending, Habits, Landmark, Shape, patience};
use super::sign::{Reading, Sign};
use super::timeline::{Cpu, Edit, push_bounded};
use super::verdict::{Line, State};
use crate::clock::Moment;
use crate::durations::{LONG_QUIET, SHORT_QUIET, UTMOST_WAIT};

/// A run keeps this many lines: a few before its first error, most from there on, and its last.
const MOST_LINES: usize = 160;
const LINES_BEFORE_ERROR: usize = 10;
const LAST_LINES: usize = 50;
const LINE_CHARS: usize = 400;

/// A line as it is handed to a tool.
#[derive(Clone, Copy)]
pub struct Heard<'a> {
    pub number: u64,
    pub text: &'a str,
    pub shape: Shape,
    pub reading: Reading,
    /// It is a start line, or the first on a cleared screen.
    pub is_start: bool,

    pub at: Moment,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Kept {
    line: Line,
    shape: Shape,
    /// It says nothing good, and the tool's healthy runs do not print it.
    is_new: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub began: Moment,
    pub edits: Vec<Edit>,
    /// A run that begins by then, with no edit of its own, is the true answer to these edits.
    pub may_be_stale_until: Option<Moment>,
    pub opening: Landmark,
    /// It is the tool's first output.
    pub is_first: bool,
    /// It has shown itself to be the answer to a change. Until then it may be part of a job or a log.
    pub is_rerun: bool,
    /// It began with a start line or a cleared screen.
    pub is_announced: bool,
    /// False from its verdict on, unless a late result opens it again.
    pub is_open: bool,
    pub told: Option<State>,
    /// When it last showed progress. A log that goes on beside it is none.
    pub last_heard: Moment,
    longest_gap: Duration,
    lines: Vec<Kept>,

    /// When it first stated a failure.
    pub failed_at: Option<Moment>,
    /// The first stated failure, or new error that no later tally explains.
    pub error: Option<Line>,
    has_finding: bool,
    has_new_doubt: bool,
    /// It has an error or a doubt that earlier runs had too, which may have been broken.
    has_old_doubt: bool,
    /// A new line that is no warning names a place in the code.
    pub has_place: bool,
    /// The latest good result, and the number of results of each sign.
    good: Option<Line>,
    counts: Vec<Ending>,
    /// A single test or step has passed since the latest good result.
    has_tick: bool,
    is_in_warning: bool,
    pub has_request: bool,
    /// It has gone on with nothing but lines that it had printed before.
    has_become_log: bool,
    /// Its latest line promised more.
    has_promised: bool,
    /// The watcher has said that it is waiting again.
    pub has_ended: bool,
}

impl Run {
    pub fn new(heard: Heard, is_first: bool) -> Self {
        Self {
            began: heard.at,
            last_heard: heard.at,
            opening: Landmark::of(heard.text, heard.shape),
            is_announced: heard.is_start,
            is_first,
            ..Self::default()
        }
    }

    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        let kept = self.lines.iter_mut().map(|kept| &mut kept.line);
        let lines = kept.chain(&mut self.error).chain(&mut self.good);
        Vec::from_iter(lines.map(|(_, text)| text))
    }

    pub fn has_result(&self) -> bool {
        self.good.is_some() || self.error.is_some() || self.has_ended
    }

    pub fn rests_on_first_result(&self) -> bool {
        let last = self.lines.last().map(|kept| &kept.line);
        self.is_first && (self.has_ended || (self.good.is_some() && last == self.good.as_ref()))
    }

    /// Whether it is surely a run, and so answers the edits before it.
    pub fn is_proven(&self) -> bool {
        self.is_rerun || self.is_announced
    }

    /// Whether it is only what a server printed while it served. If a restart follows, that was the old code.
    pub fn is_about_requests(&self) -> bool {
        self.has_request && !self.is_announced && !self.is_first
    }

    pub fn names(&self, file: &str) -> bool {
        self.lines.iter().any(|kept| names(&kept.line.1, file))
    }

    /// Whether the line is its first line, for only the second time.
    pub fn starts_over_with(&self, heard: Heard) -> bool {
        let alike = self.lines.iter().filter(|kept| kept.shape == heard.shape);
        self.opening.is(heard.text, heard.shape) && alike.count() == 1
    }

    /// Whether it begins with a landmark, or comes to one after new words of its own.
    pub fn restarts(&self, habits: &Habits) -> bool {
        let is_landmark = |kept: &Kept| habits.is_landmark(&kept.line.1, kept.shape);
        habits.landmarks.contains(&self.opening)
            || (!habits.knows(self.opening.0) && self.lines.iter().any(is_landmark))
    }

    fn closes_as_usual(&self, habits: &Habits) -> bool {
        self.lines
            .iter()
            .any(|kept| Some(kept.shape) == habits.closing)
    }

    fn count(&self, sign: Sign) -> u32 {
        let seen = self.counts.iter().find(|seen| seen.sign == sign);
        seen.map_or(0, |seen| seen.count)
    }

    fn has(&self, sign: Sign) -> bool {
        self.count(sign) > 0
    }

    fn is_stated(&self) -> bool {
        self.counts.iter().any(|seen| seen.sign != Sign::Finished)
    }

    /// `file` is the one that was edited last.
    pub fn add(&mut self, heard: Heard, habits: &Habits, file: &str) {
        let Reading { sign, is_end, .. } = heard.reading;
        let is_up = self.has(Sign::Ready);
        self.has_request |= sign == Sign::Log;
        // What a server prints once it is serving is about its requests, unless it is new and points at the edit.
        let points_at_edit =
            heard.reading.has_place && names(heard.text, file) && !habits.knows(heard.shape);
        if is_up && self.is_rerun && self.is_open && sign != Sign::Log && points_at_edit {
            self.has_request = false;
        }
        if sign == Sign::Log || (is_up && self.has_request && !is_end && sign != Sign::Failure) {
            return;
        }
        let is_result = sign.is_good() || sign == Sign::Failure || is_end;
        let is_repeat = self.lines.iter().any(|kept| kept.shape == heard.shape);
        let is_log =
            is_repeat || habits.chatter.contains(&heard.shape) || (is_up && !sign.is_error());
        let gap = heard.at.since(self.last_heard);
        self.has_become_log = is_repeat && gap > SHORT_QUIET;
        if is_result || !is_log || !self.is_open {
            self.longest_gap = self.longest_gap.max(gap);
            self.last_heard = heard.at;
        }
        let line = (heard.number, heard.text.chars().take(LINE_CHARS).collect());
        // A restart can fail with the same trace that a request once had.
        let is_known = match self.is_announced && heard.reading.has_place {
            true => habits.usual.contains(&heard.shape),
            false => habits.knows(heard.shape),
        };
        self.add_news(heard, &line, is_known, habits);
        self.has_promised = matches!(sign, Sign::Start | Sign::Promise);
        if is_result || self.has_promised {
            self.has_ended = is_end;
        }
        // A failure is told once. Anything else is judged again, with its later stage.
        if self.told == Some(State::Failing) {
            return;
        }
        // Watchers begin by naming the file that has changed.
        let is_start = sign == Sign::Start
            || (sign == Sign::Plain && self.lines.is_empty() && names(heard.text, file));
        self.is_open = true;
        self.keep(Kept {
            line,
            shape: heard.shape,
            is_new: !is_known && !sign.is_good() && sign != Sign::Tick && !is_start && !is_end,
        });
    }

    fn add_news(&mut self, heard: Heard, line: &Line, is_known: bool, habits: &Habits) {
        let Reading {
            sign, has_place, ..
        } = heard.reading;
        match sign {
            Sign::Warning => self.is_in_warning = true,
            Sign::Tick => self.has_tick = true,
            // A warning's later lines name places, and deny things.
            Sign::Doubt if self.is_in_warning => {}
            Sign::Doubt | Sign::Error | Sign::Finding if is_known => {
                // Once it has shown how it fails, a mere word that it always prints is no sign of that.
                let is_mere_word = sign == Sign::Doubt && !has_place && habits.has_failed;
                self.has_old_doubt |= !habits.logs && !is_mere_word;
            }
            Sign::Doubt => {
                self.has_new_doubt = true;
                self.has_place |= has_place;
            }
            Sign::Error | Sign::Finding | Sign::Failure => {
                self.error.get_or_insert_with(|| line.clone());
                self.failed_at = self
                    .failed_at
                    .or((sign == Sign::Failure).then_some(heard.at));
                self.has_finding |= sign == Sign::Finding;
                self.has_place |= has_place;
                self.is_in_warning = false;
            }
            _ if sign.is_good() => {
                let count = self.count(sign).saturating_add(1);
                self.counts.retain(|seen| seen.sign != sign);
                self.counts.push(Ending { sign, count });
                (self.good, self.has_tick) = (Some(line.clone()), false);
                // Tests that pass may log what they like.
                if sign == Sign::Tally && !self.has_finding && self.failed_at.is_none() {
                    (self.error, self.has_new_doubt) = (None, false);
                }
            }
            _ => {}
        }
    }

    fn keep(&mut self, kept: Kept) {
        if self.lines.len() == MOST_LINES {
            let is_near = |error: &Line| self.lines[LINES_BEFORE_ERROR].line.0 >= error.0;
            let keeps_head = self.error.as_ref().is_some_and(is_near);
            self.lines.remove(if keeps_head {
                MOST_LINES - LAST_LINES
            } else {
                0
            });
        }
        self.lines.push(kept);
    }

    /// When the run is over, if nothing more is heard.
    pub fn due(&self, habits: &Habits, cpu: &Cpu) -> Moment {
        let busy = cpu.busy_after(self.began);
        let quiet = self.quiet_needed(habits, busy.is_some());
        let mut due = self.last_heard + quiet;
        // A server that is up, or a watcher that waits, uses the CPU for other things.
        if let Some(busy) = busy.filter(|_| !self.has(Sign::Ready) && !self.has_ended) {
            due = due.max(busy + quiet.min(SHORT_QUIET));
        }
        // Errors that never pause get their verdict all the same, and so does a job that just goes on.
        match self.failed_at {
            Some(failed_at) => due.min(failed_at + LONG_QUIET),
            None if self.is_proven() && !habits.logs => due,
            None if self.is_proven() || self.is_first => due.min(self.began + UTMOST_WAIT),
            None => due.min(self.began + LONG_QUIET),
        }
    }

    /// The silence that ends the run as it now stands.
    fn quiet_needed(&self, habits: &Habits, has_worked: bool) -> Duration {
        let usual = patience(SHORT_QUIET, habits.longest_gap);
        let long = usual.max(LONG_QUIET);
        let lacks_stage = habits
            .ending
            .is_some_and(|ending| self.count(ending.sign) < ending.count);
        if self.error.is_some() {
            let awaits_tally = habits.ends_with(Sign::Tally) || (self.is_first && !self.is_rerun);
            match (self.has_ended, awaits_tally) {
                // Some tools list their errors only after the end.
                (true, _) if self.lines.len() > 2 => Duration::ZERO,
                (false, true) if self.failed_at.is_none() && !self.has_finding => long,
                // A failed test's report may come only after the other tests.
                (false, true) => usual,
                _ => SHORT_QUIET,
            }
        } else if !self.has_result() {
            let will_say_more =
                self.has_promised && self.is_announced && (habits.marks_ends || self.is_first);
            // Where CPU use shows, it tells a slow run from one that is over.
            match has_worked {
                true if habits.ending.is_none() && self.is_rerun => SHORT_QUIET,
                false if will_say_more => UTMOST_WAIT,
                _ => long,
            }
        } else if (self.has_promised && !self.has(Sign::Ready))
            || (lacks_stage && habits.has_healthy_rerun && !self.has_ended)
            || (habits.closing.is_some() && !self.is_stated() && !self.has_ended)
        {
            long
        } else if lacks_stage {
            usual
        } else {
            // Any step can say that it has succeeded, and a server can still crash.
            let is_sure = habits.ends_with(Sign::Tally);
            let ends_as_usual = is_sure && habits.has_healthy_rerun && !habits.marks_ends;
            match self.is_rerun && (self.has_ended || ends_as_usual) {
                true => Duration::ZERO,
                false => SHORT_QUIET,
            }
        }
    }

    /// How the run went, and the line that shows it. `file` is the one that was edited last.
    pub fn judge(&self, habits: &Habits, file: &str) -> (State, Option<Line>) {
        let first_new = self.lines(true).into_iter().next();
        let last_line = self.lines.last().map(|kept| kept.line.clone());
        if self.has_failed(habits, file) {
            (State::Failing, self.error.clone().or(first_new))
        } else if self.error.is_none() && self.has_passed(habits, first_new.is_some()) {
            (State::Passing, self.good.clone().or(last_line))
        } else {
            let line = self.error.clone().or(first_new).or(last_line);
            (State::Unclear, line)
        }
    }

    fn has_failed(&self, habits: &Habits, file: &str) -> bool {
        let points_at_edit = self.is_rerun && self.has_place && self.names(file);
        let may_be_log = habits.logs && !self.is_announced && !points_at_edit;
        if self.failed_at.is_some() {
            true
        } else if self.error.is_none() {
            // In any language: no good result, and something new names a place in the code.
            let lacks_result = habits.ending.is_some() && !habits.ends_with(Sign::Tally);
            let is_about_code = points_at_edit || (self.is_rerun && self.has_place && lacks_result);
            self.good.is_none() && is_about_code && !may_be_log
        } else if self.has(Sign::Ready) {
            // Some servers come up though the code does not load. Others log an error at every start.
            points_at_edit && habits.ending.is_some() && !self.has_request
        } else {
            let is_disputed = (self.has(Sign::Tally) && !(self.has_finding && self.is_rerun))
                || ((self.has(Sign::Success) || self.has_become_log) && !self.has_place);
            (self.is_rerun || self.has_place) && !may_be_log && !is_disputed
        }
    }

    /// Whether a run with no errors has shown enough for a pass.
    fn has_passed(&self, habits: &Habits, has_new_lines: bool) -> bool {
        let is_stated = self.is_stated();
        let is_odd = has_new_lines && habits.has_healthy_rerun;
        let lacks_ending = habits.ending.is_some_and(|ending| !self.has(ending.sign));
        let is_other_part = habits
            .failed_opening
            .is_some_and(|opening| self.opening != opening);
        if is_other_part && !self.has_ended && !self.has(Sign::Ready) && !self.has(Sign::Tally) {
            // Another part of the shell has spoken, such as a bundler beside a type checker.
            false
        } else if self.has_new_doubt {
            // Nothing is known yet of what this tool always prints.
            is_stated && self.is_first
        } else if is_stated {
            // Unless an early stage has passed, and in place of the last there is something else.
            !(is_odd && lacks_ending)
        } else if self.good.is_some() || (self.has_ended && self.lines.len() > 1) {
            // It only says that it is done, so it must look as its healthy runs do.
            !is_odd
        } else {
            // It says nothing, good or bad. A server may say only once where it listens.
            let may_be_wordless = !lacks_ending
                || self.closes_as_usual(habits)
                || (habits.ends_with(Sign::Ready)
                    && !habits.has_healthy_rerun
                    && self.lines.len() > 1);
            // The process that is replaced may have last words. All that follows must be as at the start.
            let as_usual = self.lines.iter().rev().take_while(|kept| !kept.is_new);
            let has_restarted = match as_usual.count() {
                0 => false,
                1 => self.is_announced && !is_odd,
                _ => self.closes_as_usual(habits) || (self.is_announced && !is_odd),
            };
            let has_cause = !self.edits.is_empty() || habits.has_failed || habits.has_healthy_rerun;
            let is_repeat = self.is_rerun && has_cause && (!has_new_lines || has_restarted);
            (is_repeat || (self.is_first && self.has_tick))
                && may_be_wordless
                && !self.has_old_doubt
        }
    }

    pub fn lines(&self, only_new: bool) -> Vec<Line> {
        let wanted = self.lines.iter().filter(|kept| kept.is_new || !only_new);
        wanted.map(|kept| kept.line.clone()).collect()
    }

    /// Its lines prove to be a log's, and no run.
    pub fn dismiss(&mut self, habits: &mut Habits) {
        let sign = self.error.as_ref().map_or(Sign::Plain, |_| Sign::Error);
        for kept in std::mem::take(&mut self.lines) {
            habits.learn_chatter(kept.shape, sign);
        }
        self.is_open = false;
    }

    /// Marks the run as judged. Its lines go, and what they teach stays.
    pub fn conclude(&mut self, state: State, habits: &mut Habits) {
        let is_log = self.has_become_log && state != State::Failing && !self.has(Sign::Tally);
        // Of a run with errors, only what came before them is usual. An unclear rerun may be a failure.
        let usual_before = match &self.error {
            None if state == State::Passing || (self.is_first && !self.is_rerun) => u64::MAX,
            Some(_) if is_log && self.is_first && !self.has_place => u64::MAX,
            Some(error) if !self.has_new_doubt || habits.ending.is_none() => error.0,
            _ => 0,
        };
        let mut last_two = self.lines.iter().rev().take(2);
        let ends_in_result = (self.has(Sign::Tally) && !self.has_tick)
            || last_two.any(|kept| Some(&kept.line) == self.good.as_ref());
        habits.is_at_rest = state == State::Failing || (state == State::Passing && ends_in_result);
        if self.is_first {
            let last = self.lines.last().filter(|_| !self.has_result() && !is_log);
            habits.closing = last.map(|kept| kept.shape);
            // A first run may begin with work that is done only once, such as building dependencies.
            if !is_log && !self.has(Sign::Ready) {
                let last_lines = self.lines.iter().rev().take(6);
                habits.landmarks = last_lines
                    .map(|kept| Landmark::of(&kept.line.1, kept.shape))
                    .collect();
            }
        } else if state == State::Passing && !self.closes_as_usual(habits) {
            habits.closing = None;
        }
        if self.is_first || (self.is_rerun && state == State::Passing) {
            push_bounded(&mut habits.landmarks, self.opening, 12);
        }
        for kept in std::mem::take(&mut self.lines) {
            if kept.line.0 < usual_before {
                habits.learn_usual(kept.shape);
            }
        }

        if state == State::Passing {
            // What a first run ended with, its reruns may not print.
            let is_once_only = self.is_rerun && habits.ends_with(Sign::Ready);
            let earlier = habits.ending.filter(|_| !is_once_only);
            habits.ending = self.counts.last().copied().or(earlier);
            (habits.marks_ends, habits.longest_gap) = (false, Duration::ZERO);
            habits.has_healthy_rerun |= self.is_rerun;
        }
        if state != State::Unclear {
            let is_marked_failure = state == State::Failing && self.has_ended;
            habits.failed_opening = is_marked_failure.then_some(self.opening);
        }
        habits.longest_gap = habits.longest_gap.max(self.longest_gap);
        habits.has_failed |= state == State::Failing;
        habits.marks_ends |= self.has_ended;
        habits.logs |= is_log || self.has(Sign::Ready) || self.has_request;
        (self.is_open, self.told) = (false, Some(state));
    }
}

/// Whether a line has the last part of a path, and not as part of a longer name.
pub fn names(line: &str, path: &str) -> bool {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let stands_alone = |(at, _)| {
        let (before, rest): (&str, &str) = line.split_at(at);
        !before.ends_with(is_part) && !rest[name.len()..].starts_with(is_part)
    };
    !name.is_empty() && line.match_indices(name).any(stands_alone)
}
