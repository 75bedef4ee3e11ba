//! One tool, and how its lines fall into rounds. `edits` takes the agents' edits, `results` the lines that say how a
//! round went, and `standing` says what it all comes to.

mod edits;
mod results;
mod standing;

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

pub use self::edits::Edit;
use self::edits::{Answer, Question, Timing};
use super::finding::{Evidence, Identity, Problem};
use super::insert_within;
use super::pace::Pace;
use super::round::{Era, Round};
use crate::clock::Moment;
use crate::durations::{LEAST_PATIENCE, QUIET};
use crate::line::kind::Kind;
use crate::line::shape::Shape;
use crate::quote::Quoted;

const MAX_USUAL: usize = 400;
const MAX_ROUND_SHAPES: usize = 200;

pub struct Line<'a> {
    /// No other line of the shell has it.
    pub id: u64,
    pub number: u64,
    pub text: &'a str,
    pub kind: Kind,
    pub is_matched: bool,
    pub follows_clear: bool,
    /// Somebody has said that the shell is a watcher, by a `build` trigger.
    pub is_declared: bool,
    pub at: Moment,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Role {
    #[default]
    Watcher,
    /// It has printed between edits, and stated no result since. That counts as a server.
    Log,
    /// It has said that it is ready.
    Server,
}

/// The most that a tool has ever given. Invariant: each implies the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Given {
    Nothing,
    /// A problem, a ready line, or an answer to an edit.
    Anything,
    StatedPass,
}

/// What has come since the round's last result, and so may let another round take its place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Break {
    #[default]
    None,
    /// The next result or trouble begins a round.
    Quiet,
    /// A ready line does too.
    StartLine,
    /// Any line does.
    Edit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tool {
    pub name: Option<String>,
    launched_at: Moment,
    role: Role,
    pace: Pace,
    usual: BTreeSet<u32>,
    question: Question,
    round: Round,
    pending: Break,
    /// When a start line came that has had no result.
    started_at: Option<Moment>,
    last_at: Option<Moment>,
    given: Given,
    is_in_warning: bool,
    problem: Option<Problem>,
    /// The problem of the last round that had an outcome, while this round has none of its own.
    earlier: Option<Identity>,
    /// A stated failure that no edit since has touched, so that a test runner may not have run it again.
    untouched: Option<Identity>,
    /// It is not stored, so that a healthy line costs neither space nor a search for secrets.
    #[serde(skip)]
    lead_in: VecDeque<Quoted>,
}

impl Tool {
    pub fn new(launched_at: Moment) -> Self {
        Self {
            name: None,
            launched_at,
            role: Role::default(),
            pace: Pace::default(),
            usual: BTreeSet::new(),
            question: Question::of_launch(launched_at),
            round: Round::default(),
            pending: Break::None,
            started_at: None,
            last_at: None,
            given: Given::Nothing,
            is_in_warning: false,
            problem: None,
            earlier: None,
            untouched: None,
            lead_in: VecDeque::new(),
        }
    }

    /// Another tool of the same shell, which has been silent so far.
    pub fn sibling(&self) -> Self {
        let mut sibling = Self::new(self.launched_at);
        sibling.question = Question {
            open: 1,
            answer: Answer::None,
            ..self.question.clone()
        };
        if !self.question.files.is_empty() && self.question.open == 1 {
            sibling.pending = Break::Edit;
        }
        sibling
    }

    pub fn note_log(&mut self) {
        (self.role, self.round.era) = (Role::Server, Era::Unattended);
    }

    pub fn read(&mut self, line: &Line) {
        let now = line.at;
        let is_indented = line.text.starts_with(char::is_whitespace);
        // The places under a warning are part of it.
        let kind = if self.is_in_warning && is_indented && line.kind == Kind::Place {
            Kind::Other
        } else {
            line.kind
        };
        self.is_in_warning = kind == Kind::Warning || (self.is_in_warning && is_indented);
        let shape = Shape::of(line.text).form() as u32;
        let is_usual = self.usual.contains(&shape);
        let is_trouble = kind == Kind::Failure || (kind.is_trouble() && !is_usual);

        if !self.is_running(now) && !self.follows_question(now) {
            self.question.close();
        }
        if self.role == Role::Watcher
            && self.last_at.is_some_and(|at| now > at + LEAST_PATIENCE)
            && !self.is_launching(now)
        {
            self.end_launch(line);
        }
        self.note_break(line, kind);
        if self.begins_round(line, kind, is_trouble) {
            self.begin_round(now);
        }
        self.note_output(line, kind);
        self.round.note_line(line.number, is_usual);
        if !is_usual {
            insert_within(&mut self.round.shapes, shape, MAX_ROUND_SHAPES);
        }
        if is_trouble {
            self.note_trouble(line, shape);
        } else if kind.is_pass() || kind == Kind::Ready {
            self.note_good_line(line);
        }
        self.keep_line(line, is_usual);
        self.last_at = Some(now);
    }

    fn has_outcome(&self) -> bool {
        self.round.good_lines > 0 || self.problem.is_some()
    }

    fn note_break(&mut self, line: &Line, kind: Kind) {
        let now = line.at;
        // One run may pause. So within patience of an edit, only a further edit lets a pause end it.
        let is_one_run = self.question.open == 0
            && self.follows_question(now)
            && !self.question.agents.is_empty();
        let is_after_quiet = self.last_at.is_some_and(|at| now > at + QUIET);
        let found = match kind {
            _ if line.follows_clear => Break::Edit,
            // It may be the start of another tool, whose result belongs with those before it.
            Kind::Start if (is_one_run || !is_after_quiet) && self.problem.is_none() => Break::None,
            Kind::Start => Break::StartLine,
            _ if is_after_quiet && !is_one_run => Break::Quiet,
            _ => Break::None,
        };
        if self.has_outcome() || found == Break::Edit {
            self.pending = self.pending.max(found);
        }
    }

    fn begins_round(&self, line: &Line, kind: Kind, is_trouble: bool) -> bool {
        let is_stated = |problem: &Problem| problem.evidence == Evidence::Stated;
        let is_result = is_trouble || kind.is_pass();
        match self.pending {
            Break::None => false,
            // What a server logs between its restarts belongs together.
            Break::Quiet if self.role == Role::Server => {
                kind == Kind::Failure || (is_result && self.problem.as_ref().is_some_and(is_stated))
            }
            Break::Quiet => is_result,
            // A restart just after a problem is another tool's, in a shell that has no prefixes.
            Break::StartLine if kind == Kind::Ready => self
                .problem
                .as_ref()
                .is_none_or(|problem| line.at > problem.last_at + QUIET),
            Break::StartLine => is_result,
            Break::Edit => true,
        }
    }

    fn begin_round(&mut self, now: Moment) {
        // Trouble before a watcher's pass may be a break, though it is too vague to be told.
        let is_suspect =
            self.role == Role::Watcher && self.problem.is_some() && self.round.good_lines > 0;
        let is_healthy = self.round_passes()
            || (self.round.era != Era::Edited && self.problem().is_none() && !is_suspect);
        if is_healthy {
            self.learn_shapes();
        }
        if self.problem().is_none() && self.round.good_lines > 0 {
            self.pace.good_lines = self.round.good_lines;
            self.earlier = self.untouched.clone();
        }
        let is_edit = self.pending == Break::Edit && self.question.at > self.launched_at;
        let era = if is_edit || (self.pending > Break::Quiet && self.has_given_anything()) {
            Era::Edited
        } else {
            self.round.era
        };
        if self.pending == Break::Edit {
            self.lead_in.clear();
        }
        if !self.follows_question(now) {
            // Somebody else has changed the code, in ways that are unknown.
            self.untouched = None;
        }
        self.earlier = self
            .problem()
            .map(Problem::identity)
            .or(self.earlier.take());
        (self.problem, self.pending) = (None, Break::None);
        self.round = Round {
            era,
            ..Round::default()
        };
    }

    /// Whatever it prints from now on is not part of its start.
    fn end_launch(&mut self, line: &Line) {
        if self.round.era == Era::Launch {
            if self.problem().is_none() {
                self.problem = None;
                self.learn_shapes();
            }
            self.round.era = if line.is_declared {
                Era::Edited
            } else {
                Era::Unattended
            };
        }
    }

    fn learn_shapes(&mut self) {
        for shape in std::mem::take(&mut self.round.shapes) {
            insert_within(&mut self.usual, shape, MAX_USUAL);
        }
    }

    fn note_output(&mut self, line: &Line, kind: Kind) {
        let now = line.at;
        let is_chatter = matches!(kind, Kind::Other | Kind::Quoted | Kind::Warning);
        let is_between_edits =
            !self.is_running(now) && self.started_at.is_none() && !self.follows_question(now);
        if is_chatter
            && self.role == Role::Watcher
            && is_between_edits
            && self.last_at.is_some()
            && self.pending != Break::StartLine
        {
            self.role = Role::Log;
            self.end_launch(line);
        }
        if kind == Kind::Start {
            if self
                .started_at
                .is_some_and(|at| now > at + self.pace.patience())
            {
                self.pace.ends_what_it_starts = Some(false);
            }
            self.started_at = Some(now);
        }
        if self.question.answer == Answer::None && (self.role == Role::Watcher || !is_chatter) {
            self.question.answer = Answer::Output;
            if self.round.era == Era::Edited && self.follows_question(now) {
                self.note_given();
            }
            if let [file] = &self.question.files[..]
                && self.question.timing != Timing::Past
            {
                self.pace.note_answered(file);
            }
        }
    }

    /// Trouble of a launch may be no problem at all.
    pub fn problem(&self) -> Option<&Problem> {
        self.problem
            .as_ref()
            .filter(|problem| match self.round.era {
                Era::Launch => problem.speaks_for_itself(),
                Era::Unattended => {
                    problem.speaks_for_itself() || (problem.has_place && self.role == Role::Watcher)
                }
                Era::Edited => true,
            })
    }

    pub fn problem_mut(&mut self) -> Option<&mut Problem> {
        self.problem()?;
        self.problem.as_mut()
    }

    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        let mut texts = Vec::from_iter(&mut self.name);
        texts.extend(self.problem.iter_mut().flat_map(Problem::texts_mut));
        texts.extend(self.round.pass.iter_mut().map(|pass| &mut pass.line.1));
        texts.extend(
            self.earlier
                .iter_mut()
                .chain(&mut self.untouched)
                .flat_map(|it| &mut it.places),
        );
        texts
    }
}
