//! The lines that say how a round went: passes, ready lines and trouble.

use std::time::Duration;

use tripline_protocol::text::clip;

use super::edits::{Answer, Timing};
use super::{Break, Given, Line, MAX_ROUND_SHAPES, Role, Tool};
use crate::clock::Moment;
use crate::durations::{LONGEST_CONTEXT_WAIT, MID_LINE_PAUSE, MOST_PATIENCE, QUIET};
use crate::line::kind::{Kind, kind};
use crate::line::shape::Shape;
use crate::line::trace;
use crate::problem::finding::{Cause, Evidence, Problem, Telling};
use crate::problem::round::{Era, Pass};

/// A problem has this many of the lines before its first trouble, such as a file's name or the start of a trace.
const LEAD_IN_LINES: usize = 20;
const MESSAGE_LINES: usize = 3;
const PASS_CHARS: usize = 300;

impl Tool {
    pub(super) fn note_given(&mut self) {
        self.given = self.given.max(Given::Anything);
    }

    /// Call it before the round has this result.
    fn note_result(&mut self, is_good: bool, now: Moment) {
        let is_of_launch = self.round.era == Era::Launch
            || (self.given == Given::Nothing && self.question.open > 1);
        if is_good && is_of_launch && self.pace.launch.is_none() {
            self.pace.launch =
                Some(now.since(self.launched_at)).filter(|taken| *taken < MOST_PATIENCE);
        }
        if self.question.at > self.launched_at && self.question.timing == Timing::Clear {
            self.pace.slowest = self.pace.slowest.max(Some(now.since(self.question.at)));
        }
        if !self.has_outcome() {
            self.question.open = self.question.open.saturating_sub(1);
            self.question.answer = Answer::Result(now);
        }
        if self.started_at.take().is_some() && is_good {
            self.pace.ends_what_it_starts = Some(true);
        }
        self.note_given();
    }

    pub(super) fn note_good_line(&mut self, line: &Line) {
        self.note_result(true, line.at);
        self.round.good_lines += 1;
        if line.kind == Kind::Ready {
            (self.role, self.round.ready_at) = (Role::Server, Some(line.at));
        } else {
            let is_of_tests = line.kind == Kind::TestsPass
                || self
                    .round
                    .pass
                    .as_ref()
                    .is_some_and(|pass| pass.is_of_tests);
            self.round.pass = Some(Pass {
                line: (line.number, clip(line.text, PASS_CHARS)),
                at: line.at,
                is_of_tests,
            });
            self.given = Given::StatedPass;
            if self.role == Role::Log {
                self.role = Role::Watcher;
            }
        }
        if self.round.era == Era::Launch
            && self
                .problem
                .as_ref()
                .is_none_or(|problem| problem.evidence != Evidence::Stated)
        {
            self.problem = None;
            self.learn_shapes();
        }
    }

    pub(super) fn note_trouble(&mut self, line: &Line, shape: u32) {
        let now = line.at;
        let is_server = self.role != Role::Watcher;
        let is_new_burst = self
            .problem
            .as_ref()
            .is_none_or(|problem| is_server && now > problem.last_at + QUIET);
        if self.round.troubles.len() == MAX_ROUND_SHAPES {
            self.round.troubles.clear();
        }
        let is_new_shape = self.round.troubles.insert(shape);
        if is_new_burst && !is_new_shape && self.problem.is_some() {
            return;
        }
        if is_new_burst {
            self.begin_problem(line);
        }
        let problem = self.problem.as_mut().expect("it was made above");
        problem.add_trouble(line.number, line.text, line.kind, now);
        problem.is_matched |= line.is_matched;
        self.pending = Break::None;
        if self.problem().is_some() {
            self.note_given();
            self.started_at = None;
        }
    }

    fn begin_problem(&mut self, line: &Line) {
        let now = line.at;
        let follows = self.question.timing != Timing::Past;
        let cause = Cause {
            agents: self.question.agents.clone(),
            files: self.question.files.clone(),
            delay: now.since(self.question.at),
        };
        let mut problem = Problem::default();
        problem.tool = self.name.clone();
        problem.own.id = line.id;
        problem.own.cause = if follows && !self.is_launching_slowly(now) {
            cause
        } else {
            Cause::default()
        };
        problem.earlier = self
            .problem
            .as_ref()
            .map(Problem::identity)
            .or(self.earlier.clone());
        problem.began = now;
        problem.follows_start = self.started_at.is_some_and(|at| at >= self.question.at);
        if self.role != Role::Watcher && self.has_outcome() {
            problem.evidence = Evidence::Logged;
        }
        // The message may stand just above the first line that looks like trouble.
        for (_, text) in self.lead_in.iter().rev().take(MESSAGE_LINES) {
            let is_usual = self.usual.contains(&(Shape::of(text).form() as u32));
            if !is_usual && matches!(kind(text), Kind::Other | Kind::Warning) {
                problem.add_lead_in_mark(text);
            }
        }
        for (number, text) in self.lead_in.drain(..) {
            problem.add_line(number, &text);
        }
        if self.round.era == Era::Edited || line.kind == Kind::Failure {
            self.note_result(false, now);
        }
        self.problem = Some(problem);
    }

    /// Gives the line to the problem that is being printed, or keeps it for the next.
    pub(super) fn keep_line(&mut self, line: &Line, is_usual: bool) {
        let now = line.at;
        // A watcher's problem has all its lines until it runs again, and a server's only those that follow closely.
        let is_in_run = self.pending == Break::None && self.role == Role::Watcher;
        let is_open = |problem: &&mut Problem| {
            is_in_run || (now <= problem.last_at + QUIET && self.pending < Break::StartLine)
        };
        let Some(problem) = self.problem.as_mut().filter(is_open) else {
            // A flood has millions of lines, so the oldest one's memory is used again.
            let mut kept = if self.lead_in.len() == LEAD_IN_LINES {
                self.lead_in.pop_front().unwrap_or_default().1
            } else {
                String::new()
            };
            if self.last_at.is_some_and(|at| now > at + QUIET) {
                self.lead_in.clear();
            }
            line.text.clone_into(&mut kept);
            return self.lead_in.push_back((line.number, kept));
        };
        problem.add_line(line.number, line.text);
        if line.kind == Kind::Other && !is_usual && !trace::is_frame(line.text) {
            problem.add_mark(line.text);
        }
        let pause = match self.round.era {
            // The shell may be a job that is about to end, and its exit code tells more.
            Era::Launch => QUIET,
            _ if line.kind == Kind::Failure && problem.has_cause_and_summary() => Duration::ZERO,
            _ if problem.evidence == Evidence::Trouble => QUIET,
            _ => MID_LINE_PAUSE,
        };
        if problem.telling == Telling::First {
            problem.complete_at = (now + pause).min(problem.began + LONGEST_CONTEXT_WAIT);
        }
    }
}
