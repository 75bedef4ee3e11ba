//! One tool: takes its lines and the agents' edits. `standing` says what they come to.

mod standing;

use crate::line::trace;
use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use tripline_protocol::text::clip;

use super::finding::{Cause, Evidence, Identity, Problem, Telling, names};
use super::insert_within;
use super::pace::Pace;
use super::round::{Era, Pass, Round};
use crate::agent::Agent;
use crate::clock::Moment;
use crate::durations::{
    LEAST_PATIENCE, LONGEST_CONTEXT_WAIT, MID_LINE_PAUSE, MOST_PATIENCE, QUIET,
};
use crate::line::kind::{Kind, kind};
use crate::line::shape::Shape;
use crate::quote::Quoted;

const MAX_USUAL: usize = 400;
const MAX_ROUND_SHAPES: usize = 200;
const MAX_FILES: usize = 16;
/// A problem has this many of the lines before its first trouble, such as a file's name or the start of a trace.
const LEAD_IN_LINES: usize = 20;
const MESSAGE_LINES: usize = 3;
const PASS_CHARS: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub agent: Agent,
    /// Its path within the project. A command's is unknown.
    pub file: Option<String>,
    pub at: Moment,
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Answer {
    None,
    Output,
    Result(Moment),
}

/// The launch, or the newest edit with those that were still waiting for their answer then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Question {
    agents: Vec<Agent>,
    files: Vec<String>,
    at: Moment,
    /// The edits, and the launch, that have had no result. While there are any, a result may be about older code.
    open: u32,
    /// It came while another was open, so the time to a result is nobody's measure.
    is_crowded: bool,
    answer: Answer,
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
    has_given_anything: bool,
    has_stated_pass: bool,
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
            question: Question {
                agents: Vec::new(),
                files: Vec::new(),
                at: launched_at,
                open: 1,
                is_crowded: false,
                answer: Answer::None,
            },
            round: Round::default(),
            pending: Break::None,
            started_at: None,
            last_at: None,
            has_given_anything: false,
            has_stated_pass: false,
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

    pub fn blame_launch_on(&mut self, agent: &Agent) {
        self.question.agents.push(agent.clone());
    }

    pub fn edit(&mut self, edit: &Edit) {
        // An edit during the launch leaves its lines to be learnt as usual.
        let is_starting_up = self.is_launching(edit.at)
            && edit.at < self.last_at.unwrap_or(self.launched_at) + self.pace.patience();
        let is_under_way = self.is_launching(edit.at) || self.start_is_open(edit.at);
        let still_open = if self.awaits_answer(edit.at) {
            self.question.open
        } else {
            0
        };
        if still_open == 0 {
            (self.question.agents, self.question.files) = Default::default();
        }
        let question = &mut self.question;
        question.open = still_open.max(u32::from(is_under_way)) + 1;
        question.is_crowded = question.open > 1;
        (question.at, question.answer) = (edit.at, Answer::None);
        question.agents.retain(|agent| *agent != edit.agent);
        question.agents.push(edit.agent.clone());
        question
            .files
            .retain(|file| Some(file) != edit.file.as_ref());
        question
            .files
            .drain(..question.files.len().saturating_sub(MAX_FILES));
        question.files.extend(edit.file.clone());
        if !is_starting_up {
            self.pending = Break::Edit;
        }
        self.note_touched(edit);
    }

    fn note_touched(&mut self, edit: &Edit) {
        let is_first_since =
            |problem: &&Problem| problem.evidence == Evidence::Stated && !problem.is_edited_since;
        if let Some(failure) = self.problem.as_ref().filter(is_first_since) {
            self.untouched = Some(failure.identity());
        }
        if let Some(problem) = &mut self.problem {
            problem.is_edited_since = true;
        }
        self.untouched.take_if(|failure| {
            edit.file.as_ref().is_none_or(|file| {
                failure.cause.files.contains(file) || names(&failure.places, file)
            })
        });
    }

    /// Whether this line shows the tool to run again, though no edit awaits its answer.
    pub fn is_rerun_by(&self, line: &Line) -> bool {
        let is_after_quiet = self.last_at.is_some_and(|at| line.at > at + QUIET);
        let begins = line.follows_clear
            || line.kind == Kind::Start
            || (is_after_quiet && self.role == Role::Watcher);
        begins && self.has_given_anything && !self.is_running(line.at)
    }

    pub fn note_rerun_during_call(&mut self, agent: &Agent, now: Moment) {
        self.edit(&Edit {
            agent: agent.clone(),
            file: None,
            at: now,
        });
        (self.question.open, self.question.is_crowded) = (1, true);
        // The call may as well have caused nothing, so it is held to no more than any rerun.
        self.pending = Break::StartLine;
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
        let found = match kind {
            _ if line.follows_clear => Break::Edit,
            // It may be the start of another tool, whose result belongs with those before it.
            Kind::Start if is_one_run && self.problem.is_none() => Break::None,
            Kind::Start => Break::StartLine,
            _ if self.last_at.is_some_and(|at| now > at + QUIET) && !is_one_run => Break::Quiet,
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
        let era = if is_edit || (self.pending > Break::Quiet && self.has_given_anything) {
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
            self.has_given_anything |= self.pending == Break::None
                && self.round.era == Era::Edited
                && self.follows_question(now);
            if let [file] = &self.question.files[..] {
                self.pace.note_answered(file);
            }
        }
    }

    /// Call it before the round has this result.
    fn note_result(&mut self, is_good: bool, now: Moment) {
        let is_awaited = self.follows_question(now) || self.is_running(now);
        if is_good && self.pace.launch.is_none() && self.round.era == Era::Launch
            || (is_good && !self.has_given_anything && self.question.open > 1)
        {
            self.pace.launch =
                Some(now.since(self.launched_at)).filter(|taken| *taken < MOST_PATIENCE);
        }
        if is_awaited
            && self.question.open <= 1
            && self.question.at > self.launched_at
            && !self.question.is_crowded
        {
            self.pace.slowest = self.pace.slowest.max(Some(now.since(self.question.at)));
        }
        if !self.has_outcome() {
            self.question.open = if is_awaited {
                self.question.open.saturating_sub(1)
            } else {
                0
            };
            self.question.answer = Answer::Result(now);
        }
        if self.started_at.take().is_some() && is_good {
            self.pace.ends_what_it_starts = Some(true);
        }
        self.has_given_anything = true;
    }

    fn note_good_line(&mut self, line: &Line) {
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
            self.has_stated_pass = true;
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

    fn note_trouble(&mut self, line: &Line, shape: u32) {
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
            let follows = self.follows_question(now) || self.is_running(now);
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
            if is_server && self.has_outcome() {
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
        let problem = self.problem.as_mut().expect("it was made above");
        problem.add_trouble(line.number, line.text, line.kind, now);
        problem.is_matched |= line.is_matched;
        self.pending = Break::None;
        if self.problem().is_some() {
            (self.has_given_anything, self.started_at) = (true, None);
        }
    }

    /// Gives the line to the problem that is being printed, or keeps it for the next.
    fn keep_line(&mut self, line: &Line, is_usual: bool) {
        let now = line.at;
        let is_open = |problem: &&mut Problem| {
            self.pending == Break::None && self.role == Role::Watcher
                || now <= problem.last_at + QUIET && self.pending < Break::StartLine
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
            _ if line.kind == Kind::Failure && problem.has_cause_and_summary() => {
                std::time::Duration::ZERO
            }
            _ if problem.evidence == Evidence::Trouble => QUIET,
            _ => MID_LINE_PAUSE,
        };
        if problem.telling == Telling::First {
            problem.complete_at = (now + pause).min(problem.began + LONGEST_CONTEXT_WAIT);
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
