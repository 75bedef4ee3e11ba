//! How a tool stands at a moment, and until when it counts as running.

use super::edits::Answer;
use super::{Break, Given, Role, Tool};
use crate::agent::Agent;
use crate::clock::Moment;
use crate::durations::{LEAST_PATIENCE, MOST_PATIENCE, QUIET, READY_COUNTS_AFTER};
use crate::problem::finding::{Evidence, names};
use crate::problem::round::Lines;
use crate::problem::state::{Doubt, State};
use crate::quote::Quoted;

fn is_before(now: Moment, end: Option<Moment>) -> bool {
    end.is_some_and(|end| now < end)
}

impl Tool {
    /// `answered_edit` is the time of the newest edit that any tool has answered.
    pub fn state(&self, answered_edit: Moment, now: Moment) -> State {
        let is_held = self.awaits_answer(now) || is_before(now, self.problem_wait());
        if is_held || (self.problem().is_none() && self.is_running(now)) {
            return State::Running;
        }
        if let Some(file) = self.unanswered_file(answered_edit) {
            return State::Unclear(Doubt::Unanswered(file.clone()));
        }
        let is_ignored_by_server =
            self.role == Role::Server && self.pending == Break::Edit && self.pace.slowest.is_none();
        match &self.round.pass {
            _ if self.problem().is_some() => State::Failing,
            _ if is_ignored_by_server => State::Up,
            Some(pass) if pass.is_of_tests && self.untouched.is_some() => {
                State::Unclear(Doubt::NotRerun)
            }
            // It has run again, and stated nothing.
            _ if self.started_at.is_some()
                && self.pending == Break::StartLine
                && self.role == Role::Watcher =>
            {
                State::Unclear(Doubt::NoResult)
            }
            _ if self.round_passes() => State::Passing,
            _ if self.role != Role::Watcher => State::Up,
            _ => State::Unclear(Doubt::NoResult),
        }
    }

    /// A tool that states its passes has not passed unless it says so.
    pub(super) fn round_passes(&self) -> bool {
        let repeats_healthy_output = self.role == Role::Watcher
            && self.given != Given::StatedPass
            && self.round.lines == Lines::AllUsual;
        self.problem.is_none() && (self.round.pass.is_some() || repeats_healthy_output)
    }

    /// A file whose edit got no answer, though its problem names it, or no other tool has taken it for its own.
    fn unanswered_file(&self, answered_edit: Moment) -> Option<&String> {
        let is_left_to_us = answered_edit < self.question.at;
        let is_expected = |file: &&String| {
            self.problem()
                .is_some_and(|problem| names(&problem.own.places, file))
                || (is_left_to_us && self.pace.has_answered_its_like(file))
        };
        self.question
            .files
            .iter()
            .filter(|_| self.question.answer == Answer::None)
            .rfind(is_expected)
    }

    pub fn is_running(&self, now: Moment) -> bool {
        self.waits().into_iter().any(|end| is_before(now, end))
    }

    pub fn next_change(&self, now: Moment) -> Option<Moment> {
        self.waits()
            .into_iter()
            .flatten()
            .filter(|&end| now < end)
            .min()
    }

    fn waits(&self) -> [Option<Moment>; 5] {
        [
            self.edit_wait(),
            self.launch_wait(),
            self.start_wait(),
            self.good_wait(),
            self.problem_wait(),
        ]
    }

    pub(super) fn awaits_answer(&self, now: Moment) -> bool {
        is_before(now, self.edit_wait())
    }

    /// An edit waits for its result. One that may be about older code counts once patience passes with no other.
    fn edit_wait(&self) -> Option<Moment> {
        let question = &self.question;
        let is_about_newest_code = self.problem().is_some_and(|problem| problem.follows_start);
        let is_stated_since = self.problem().is_some_and(|problem| {
            problem.evidence == Evidence::Stated && !problem.is_edited_since
        });
        let since = match question.answer {
            _ if question.at == self.launched_at => return None,
            Answer::Output if is_about_newest_code && is_stated_since => return None,
            Answer::Result(_) if question.open == 0 || is_about_newest_code => return None,
            Answer::Result(at) => at,
            // A tool that is still printing is still at work.
            Answer::Output if self.role == Role::Watcher => self.last_at?,
            Answer::Output | Answer::None => self.started_at.unwrap_or_default().max(question.at),
        };
        Some((since + self.pace.patience()).min(question.at + MOST_PATIENCE))
    }

    pub(super) fn is_launching(&self, now: Moment) -> bool {
        is_before(now, self.launch_wait())
    }

    pub(super) fn is_launching_slowly(&self, now: Moment) -> bool {
        self.question.at == self.launched_at && now > self.launched_at + LEAST_PATIENCE
    }

    /// A tool that has given nothing yet is starting up, until its output pauses.
    fn launch_wait(&self) -> Option<Moment> {
        let longest = self.launched_at + MOST_PATIENCE;
        let pause = self
            .last_at
            .filter(|_| self.started_at.is_none())
            .map(|at| at + LEAST_PATIENCE);
        (self.given == Given::Nothing && self.role == Role::Watcher)
            .then(|| pause.unwrap_or(longest).min(longest))
    }

    pub(super) fn start_is_open(&self, now: Moment) -> bool {
        is_before(now, self.start_wait())
    }

    fn start_wait(&self) -> Option<Moment> {
        let states_results = self.given == Given::StatedPass && self.role == Role::Watcher;
        let wait = if self.pace.ends_what_it_starts.unwrap_or(states_results) {
            MOST_PATIENCE
        } else {
            self.pace.patience()
        };
        Some(self.started_at? + wait)
    }

    /// A server may die just after it is ready, and a pass may be only the first step's.
    fn good_wait(&self) -> Option<Moment> {
        let round = &self.round;
        let wait = match self.pace.good_lines {
            0 => QUIET,
            usual if round.good_lines < usual => self.pace.patience(),
            _ => std::time::Duration::ZERO,
        };
        let ends = round
            .pass
            .as_ref()
            .map(|pass| pass.at + wait)
            .max(round.ready_at.map(|at| at + READY_COUNTS_AFTER));
        ends.filter(|_| self.problem().is_none())
    }

    fn problem_wait(&self) -> Option<Moment> {
        Some(self.problem()?.complete_at)
    }

    /// Whether the newest edit, or the launch, is no longer ago than patience.
    pub(super) fn follows_question(&self, now: Moment) -> bool {
        now <= self.question.at + self.pace.patience()
    }

    /// Whether it is this agent's edit that it is answering.
    pub fn runs_for(&self, agent: &Agent) -> bool {
        self.question.agents.contains(agent)
    }

    pub fn has_given_anything(&self) -> bool {
        self.given != Given::Nothing
    }

    pub fn answered_edit(&self) -> Option<Moment> {
        (self.question.answer != Answer::None).then_some(self.question.at)
    }

    /// The line that states its pass, or else the number of its last.
    pub fn closing_line(&self) -> Option<Quoted> {
        let unstated = (self.round.last_number, String::new());
        Some(
            self.round
                .pass
                .as_ref()
                .map_or(unstated, |pass| pass.line.clone()),
        )
    }
}
