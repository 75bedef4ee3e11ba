//! The edits that a tool has yet to answer.

use serde::{Deserialize, Serialize};

use super::{Break, Line, Role, Tool};
use crate::agent::Agent;
use crate::clock::Moment;
use crate::durations::QUIET;
use crate::line::kind::Kind;
use crate::problem::finding::{Evidence, Problem, names};

const MAX_FILES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub agent: Agent,
    /// Its path within the project. A command's is unknown.
    pub file: Option<String>,
    pub at: Moment,
}

/// What the time from a question to a result shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Timing {
    /// How long the tool takes.
    Clear,
    /// Nothing, since the result may be that of an earlier question.
    Crowded,
    /// Nothing, since the tool has come to rest. What it prints now is nobody's doing.
    Past,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Answer {
    None,
    Output,
    Result(Moment),
}

/// The launch, or the newest edit with those that were still waiting for their answer then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Question {
    pub agents: Vec<Agent>,
    pub files: Vec<String>,
    pub at: Moment,
    /// The edits, and the launch, that have had no result. While there are any, a result may be about older code.
    pub open: u32,
    pub timing: Timing,
    pub answer: Answer,
}

impl Question {
    pub fn of_launch(at: Moment) -> Self {
        Self {
            agents: Vec::new(),
            files: Vec::new(),
            at,
            open: 1,
            timing: Timing::Clear,
            answer: Answer::None,
        }
    }

    pub fn close(&mut self) {
        self.agents.clear();
        (self.open, self.timing) = (0, Timing::Past);
    }
}

impl Tool {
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
        question.timing = if question.open > 1 {
            Timing::Crowded
        } else {
            Timing::Clear
        };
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
        begins && self.has_given_anything() && !self.is_running(line.at)
    }

    pub fn note_rerun_during_call(&mut self, agent: &Agent, now: Moment) {
        self.edit(&Edit {
            agent: agent.clone(),
            file: None,
            at: now,
        });
        (self.question.open, self.question.timing) = (1, Timing::Crowded);
        // The call may as well have caused nothing, so it is held to no more than any rerun.
        self.pending = Break::StartLine;
    }
}
