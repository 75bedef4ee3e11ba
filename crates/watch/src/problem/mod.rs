//! Finds the problems in a shell's output, and says how it stands. Nothing here reads a file or a clock.
//!
//! A shell has one `tool`, or one for each prefix. A tool's output comes in `round`s, and its `pace` says how long
//! an answer is waited for. A round's stated failure, or its trouble that is not usual, is a `finding`.
//!
//! Invariant: a pass is stated by the tool, or repeats its healthy output. It is never inferred from silence.

mod finding;
mod pace;
mod round;
mod state;
mod tool;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tripline_protocol::client::is_exit_marker;

pub use self::finding::{Cause, Evidence, Problem, Telling, names};
pub use self::state::{Doubt, State};
pub use self::tool::Edit;
use self::tool::{Line, Tool};
use crate::agent::Agent;
use crate::clock::{Moment, earliest};
use crate::durations::QUIET;
use crate::line::kind::kind;
use crate::line::prefix::{self, Sharing};
use crate::quote::Quoted;

const MAX_TOOLS: usize = 32;

/// What an agent may be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum News {
    Problem(Box<Problem>),
    /// Every tool passes. This is the line that says so.
    Pass(Quoted),
    /// For one who waits: nothing is running, and there is neither a problem nor a pass.
    Neither(State),
}

/// An agent's shell call, which is an edit if a watcher runs again meanwhile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Call {
    agent: Agent,
    ended_at: Option<Moment>,
}

/// What was last told of the shell as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Told {
    #[default]
    NoPass,
    Pass,
}

/// What the last line has left open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum After {
    #[default]
    Line,
    /// The next line's tool starts a new round.
    ClearedScreen,
    /// The shell seems to have ended, and then its exit code tells more than its words.
    ExitMarker,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problems {
    /// Invariant: the first has no name, and takes the lines that have no prefix.
    tools: Vec<Tool>,
    sharing: Sharing,
    calls: Vec<Call>,
    told: Told,
    after: After,
    lines_read: u64,
    /// The output is being read from its start again, and so many of the coming lines are known.
    lines_to_pass: u64,
    /// The time of the newest edit that any tool of the session has answered.
    pub answered_edit: Moment,
    /// The shell has a `build` trigger.
    pub is_declared: bool,
}

impl Problems {
    pub fn new(launched_at: Moment) -> Self {
        Self {
            tools: vec![Tool::new(launched_at)],
            sharing: Sharing::default(),
            calls: Vec::new(),
            told: Told::default(),
            after: After::default(),
            lines_read: 0,
            lines_to_pass: 0,
            answered_edit: Moment::START,
            is_declared: false,
        }
    }

    pub fn rewind(&mut self) {
        self.lines_to_pass = self.lines_read;
    }

    /// What the shell has started lives on, so its exit code tells nothing of this output.
    pub fn outlive_shell(&mut self) {
        if self.after == After::ExitMarker {
            self.after = After::Line;
        }
    }

    /// The output is a server's log, which was started long ago.
    pub fn note_log(&mut self) {
        self.tools[0].note_log();
    }

    pub fn clear_screen(&mut self) {
        if self.lines_to_pass == 0 {
            self.after = After::ClearedScreen;
        }
    }

    /// Takes a clean line. It `is_matched` if a trigger tells of it.
    pub fn read(&mut self, number: u64, text: &str, is_matched: bool, now: Moment) {
        if self.lines_to_pass > 0 {
            self.lines_to_pass -= 1;
            return;
        }
        self.lines_read += 1;
        if is_exit_marker(text) {
            self.after = After::ExitMarker;
            return;
        }
        let (index, text) = self.tool_of(text);
        if text.trim().is_empty() {
            return;
        }
        let line = Line {
            id: self.lines_read,
            number,
            text,
            kind: kind(text),
            is_matched,
            is_declared: self.is_declared,
            follows_clear: std::mem::take(&mut self.after) == After::ClearedScreen,
            at: now,
        };
        self.calls
            .retain(|call| call.ended_at.is_none_or(|at| now <= at + QUIET));
        let tool = &mut self.tools[index];
        if tool.is_rerun_by(&line) {
            for call in &self.calls {
                tool.note_rerun_during_call(&call.agent, now);
            }
        }
        tool.read(&line);
        if line.kind.is_trouble() && tool.problem().is_some() {
            self.told = Told::NoPass;
        }
    }

    /// The index of the tool that wrote this line, and the line without its prefix.
    fn tool_of<'a>(&mut self, line: &'a str) -> (usize, &'a str) {
        let split = prefix::split(line);
        if !self.sharing.is_shared && !line.trim().is_empty() {
            let has_spoken = self.tools[0].has_given_anything();
            if let Some(name) = self.sharing.note(split, has_spoken) {
                // All that has been heard so far came from that tool.
                let silent = self.tools[0].sibling();
                self.tools[0].name = Some(name);
                self.tools.insert(0, silent);
            }
        }
        let Some((name, rest)) = split else {
            return (0, line);
        };
        if !self.sharing.is_shared {
            return (
                0,
                if self.sharing.may_be_shared() {
                    rest
                } else {
                    line
                },
            );
        }
        if let Some(index) = self
            .tools
            .iter()
            .position(|tool| tool.name.as_deref() == Some(name))
        {
            return (index, rest);
        }
        if self.tools.len() == MAX_TOOLS {
            return (0, line);
        }
        let mut tool = self.tools[0].sibling();
        tool.name = Some(name.to_owned());
        self.tools.push(tool);
        (self.tools.len() - 1, rest)
    }

    pub fn edit(&mut self, edit: &Edit) {
        for tool in &mut self.tools {
            tool.edit(edit);
        }
    }

    /// The agent has started this shell after an edit.
    pub fn blame_launch_on(&mut self, agent: &Agent) {
        self.tools[0].blame_launch_on(agent);
    }

    pub fn begin_call(&mut self, agent: &Agent) {
        self.calls.retain(|call| call.agent != *agent);
        self.calls
            .drain(..self.calls.len().saturating_sub(MAX_TOOLS));
        self.calls.push(Call {
            agent: agent.clone(),
            ended_at: None,
        });
    }

    pub fn end_call(&mut self, agent: &Agent, now: Moment) {
        for call in self.calls.iter_mut().filter(|call| call.agent == *agent) {
            call.ended_at.get_or_insert(now);
        }
    }

    /// The tools that count. Where they have names, the lines between them matter only if they fail.
    fn heard_tools(&self) -> impl Iterator<Item = &Tool> {
        let counts = |tool: &&Tool| {
            !self.sharing.is_shared || tool.name.is_some() || tool.problem().is_some()
        };
        self.tools.iter().filter(counts)
    }

    /// The gravest of its tools' states.
    pub fn state(&self, now: Moment) -> State {
        let states = self
            .heard_tools()
            .map(|tool| tool.state(self.answered_edit, now));
        states.min().unwrap_or(State::Unclear(Doubt::NoResult))
    }

    /// Whether it has ever given a result, a problem or a ready line.
    pub fn has_given_anything(&self) -> bool {
        self.after != After::ExitMarker && self.tools.iter().any(Tool::has_given_anything)
    }

    /// Whether a tool that has given anything is running, for this agent or else for anybody.
    pub fn is_running(&self, agent: Option<&Agent>, now: Moment) -> bool {
        self.after != After::ExitMarker
            && self.heard_tools().any(|tool| {
                tool.has_given_anything()
                    && tool.is_running(now)
                    && agent.is_none_or(|agent| tool.runs_for(agent))
            })
    }

    /// The time of the newest edit that one of its own tools has answered.
    pub fn own_answered_edit(&self) -> Option<Moment> {
        self.tools.iter().filter_map(Tool::answered_edit).max()
    }

    /// The problem of each tool that is failing.
    pub fn standing(&self, now: Moment) -> impl Iterator<Item = &Problem> {
        let failing = self
            .tools
            .iter()
            .filter(move |tool| tool.state(self.answered_edit, now) == State::Failing);
        failing.filter_map(Tool::problem)
    }

    /// Each tool's newest problem, whether or not it is sure to stand.
    pub fn newest(&self) -> impl Iterator<Item = &Problem> {
        self.tools.iter().filter_map(Tool::problem)
    }

    pub fn state_of(&self, name: &Option<String>, now: Moment) -> Option<State> {
        let tool = self.tools.iter().find(|tool| tool.name == *name)?;
        Some(tool.state(self.answered_edit, now))
    }

    /// Has the problems that stand come as news again.
    pub fn tell_again(&mut self, telling: Telling) {
        for problem in self.tools.iter_mut().filter_map(Tool::problem_mut) {
            problem.telling = problem.telling.min(telling);
        }
    }

    /// What has not been taken before. Unless it `may_pass`, some output is unread.
    pub fn take_news(&mut self, may_pass: bool, now: Moment) -> Vec<News> {
        let mut news = Vec::new();
        if self.after == After::ExitMarker {
            return news;
        }
        for tool in &mut self.tools {
            let is_failing = tool.state(self.answered_edit, now) == State::Failing;
            if let Some(problem) = tool
                .problem_mut()
                .filter(|problem| is_failing && problem.telling != Telling::Done)
            {
                news.push(News::Problem(Box::new(problem.clone())));
                problem.telling = Telling::Done;
            }
        }
        if may_pass && self.told == Told::NoPass && self.state(now) == State::Passing {
            self.told = Told::Pass;
            news.push(self.pass());
        }
        news
    }

    /// For one who waits: how it stands, unless it is running.
    pub fn answer(&self, now: Moment) -> Vec<News> {
        match self.state(now) {
            State::Running => Vec::new(),
            State::Failing => self
                .standing(now)
                .map(|problem| News::Problem(Box::new(problem.clone())))
                .collect(),
            State::Passing => vec![self.pass()],
            other => vec![News::Neither(other)],
        }
    }

    fn pass(&self) -> News {
        News::Pass(
            self.heard_tools()
                .filter_map(Tool::closing_line)
                .max()
                .unwrap_or_default(),
        )
    }

    /// When its state may change with no more output.
    pub fn next_change(&self, now: Moment) -> Option<Moment> {
        earliest(self.tools.iter().map(|tool| tool.next_change(now)))
    }

    /// All the output that it holds. Those of adjacent lines are adjacent.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        let mut texts = Vec::from_iter(self.sharing.name_mut());
        texts.extend(self.tools.iter_mut().flat_map(Tool::texts_mut));
        texts
    }
}

/// Adds to a set that must not grow without end.
fn insert_within<T: Ord>(set: &mut BTreeSet<T>, item: T, most: usize) {
    if set.len() < most {
        set.insert(item);
    }
}
