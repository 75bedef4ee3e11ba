//! Judges whether the code works, from one shell's timeline of output, edits and CPU use. No I/O is done here.
//!
//! `prefix` says which tool wrote a line, and `sign` what the line says. A `tool` cuts its lines into runs
//! and ties them to edits. A `run` weighs its lines against the tool's `habits`, learned from earlier runs.
//!
//! Tell the judge of everything in the order that it happened, then call [`Judge::look`]. Above all, it must
//! have read the output that there was before a call begins, or it takes that output for the answer.

mod habits;
use crate::line::prefix;
mod run;
mod sign;
mod timeline;
mod tool;
mod verdict;
mod words;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::run::{Heard, Run};
use self::sign::Sign;
pub use self::timeline::{Author, Edit};
use self::timeline::{Cpu, add_edits};
use self::tool::Tool;
pub use self::verdict::{Outcome, State, Verdict};
use crate::clock::{Moment, earliest};
use crate::durations::{AFTER_COMMAND, LONG_QUIET, REACTION, SHORT_QUIET};
use crate::line::prefix::Sharing;

/// The lines of any further tools are judged together.
const MOST_TOOLS: usize = 24;
/// Of the verdicts in one backlog, only the newest are kept.
const MOST_VERDICTS: usize = 32;

/// The judge of one shell. Its size is bounded, whatever it is told.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judge {
    /// Empty only until the first line or edit.
    tools: Vec<Tool>,
    /// Stands for the tools that have printed nothing yet, and so knows the edits that they may answer.
    unheard: Tool,
    sharing: Sharing,
    cpu: Cpu,
    /// Commands under way, each with its start, and those that have ended, each with its end.
    commands: Vec<Edit>,
    ended_commands: Vec<Edit>,
    /// The screen was cleared after the latest line that had any text.
    is_cleared: bool,
    /// One tool's pass, which waits to be true of the whole shell.
    held_pass: Option<Verdict>,
    /// A failure has been told, and nothing since.
    is_failure_open: bool,
    /// The user says that it is a watcher, so it need not prove that.
    pub is_declared_watcher: bool,
    last_line_at: Option<Moment>,
    /// An agent has made the newest change that is known or supposed.
    follows_agent: bool,
    /// What the next look returns.
    verdicts: Vec<Verdict>,
}

impl Judge {
    /// Takes one complete line and its number. It has no escapes, but keeps each `\r` between its frames.
    pub fn read(&mut self, line: &str, number: u64, now: Moment) {
        self.settle(|due| due < now);
        // The last frame stays on screen, but the prefix may have been written only before the first.
        let mut frames = line.split('\r').filter(|frame| !frame.trim().is_empty());
        let Some(first) = frames.next() else { return };
        let prefix = prefix::split(first);
        let line = frames.next_back().unwrap_or(first);
        let last_prefix = if line == first {
            prefix
        } else {
            prefix::split(line)
        };
        let text = last_prefix.map_or(line, |(_, rest)| rest);
        if self.is_declared_watcher || self.is_watcher() {
            self.suppose_unseen_edit(now);
            self.last_line_at = Some(now);
        }
        let index = self.tool_of(prefix);
        let shape = habits::shape(text);
        if text.trim().is_empty() || (self.tools[index].skips(shape) && !self.is_cleared) {
            return;
        }
        let reading = sign::read(text);
        let heard = Heard {
            number,
            // What only looks like a prefix is part of the message.
            text: if self.sharing.is_shared { text } else { line },
            shape,
            reading,
            is_start: std::mem::take(&mut self.is_cleared) || reading.sign == Sign::Start,
            at: now,
        };
        self.ended_commands
            .retain(|command| now.since(command.at) <= AFTER_COMMAND);
        let commands = [&self.ended_commands[..], &self.commands[..]].concat();
        let verdict = self.tools[index].read(heard, &commands);
        // It may prove to be a watcher. A mere log's lines leave the stored state as it is.
        if self.tools[index].open_run().is_some() {
            self.last_line_at = Some(now);
        }
        self.pass_on(index, verdict);
    }

    /// A watcher that speaks after a silence is reacting to a change, such as one in the user's own editor.
    /// After an agent's edit the silence must be longer, because a later stage of that run may follow.
    fn suppose_unseen_edit(&mut self, now: Moment) {
        let silence = now.since(self.last_line_at.unwrap_or(now));
        let least = if self.follows_agent {
            LONG_QUIET
        } else {
            REACTION
        };
        let is_just_over = |command: &Edit| now.since(command.at) <= AFTER_COMMAND;
        let has_other_cause =
            !self.commands.is_empty() || self.ended_commands.iter().any(is_just_over);
        self.follows_agent |= has_other_cause;
        if silence >= least && !has_other_cause {
            self.follows_agent = self
                .tools
                .iter()
                .any(|tool| tool.unanswered().next().is_some());
            for tool in &mut self.tools {
                tool.suppose_edit(now - Duration::from_millis(1));
            }
        }
    }

    /// All the output that it holds. The lines of one run are adjacent.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        let mut texts = Vec::from_iter(self.tools.iter_mut().flat_map(Tool::texts_mut));
        texts.extend(self.sharing.name_mut());
        for verdict in self.verdicts.iter_mut().chain(&mut self.held_pass) {
            texts.extend(verdict.texts_mut());
        }
        texts
    }

    /// The output cleared the screen just before the next line.
    pub fn clear_screen(&mut self) {
        self.is_cleared = true;
    }

    /// An editing call has changed `file`, which must be spelled the same way each time. The edit's moment is
    /// that of the write, so it may be before lines that have been read. This also ends the author's command.
    pub fn edit(&mut self, edit: Edit, file: &str) {
        self.settle(|due| due < edit.at);
        self.commands
            .retain(|command| command.author != edit.author);
        self.follows_agent = true;
        self.make_first_tool();
        for tool in self.tools.iter_mut().chain([&mut self.unheard]) {
            tool.edit(edit.clone(), file);
        }
    }

    /// A command or an editing call has begun. It is an edit if a run begins before it ends, or just after.
    pub fn begin_command(&mut self, author: Author, at: Moment) {
        add_edits(&mut self.commands, &[Edit { author, at }]);
    }

    pub fn end_command(&mut self, author: Author, at: Moment) {
        self.commands.retain(|command| command.author != author);
        add_edits(&mut self.ended_commands, &[Edit { author, at }]);
    }

    /// Takes the CPU time that the processes which hold the output, and their ended children, have used so far.
    pub fn sample_cpu(&mut self, used: Duration, now: Moment) {
        self.cpu.note(used, now);
    }

    /// Returns the verdicts that are due and have not been returned yet, oldest first.
    pub fn look(&mut self, now: Moment) -> Vec<Verdict> {
        self.settle(|due| due <= now);
        std::mem::take(&mut self.verdicts)
    }

    /// The output has ended, so a run under way is judged as it stands.
    pub fn finish(&mut self) -> Vec<Verdict> {
        for index in 0..self.tools.len() {
            let verdict = self.tools[index].finish();
            self.pass_on(index, verdict);
        }
        self.release_pass();
        std::mem::take(&mut self.verdicts)
    }

    /// When to look again if nothing else happens.
    pub fn next_look(&self) -> Option<Moment> {
        earliest(self.tools.iter().map(|tool| tool.due(&self.cpu)))
    }

    /// How often to sample CPU use, while samples can tell anything.
    pub fn wants_cpu_every(&self) -> Option<Duration> {
        let is_of_use = |tool: &Tool| {
            tool.unanswered().next().is_some() || (tool.is_running() && tool.has_spoken())
        };
        self.tools.iter().any(is_of_use).then_some(SHORT_QUIET / 4)
    }

    /// A tool that is failing and not running again makes the shell fail, whatever the others do.
    pub fn state(&self) -> State {
        let state_of = |tool: &Tool| {
            if tool.is_running() {
                State::Running
            } else {
                tool.state
            }
        };
        let any_is = |&state: &State| self.judged_tools().any(|tool| state_of(tool) == state);
        let worst_first = [
            State::Failing,
            State::Running,
            State::Unclear,
            State::Passing,
        ];
        worst_first
            .into_iter()
            .find(any_is)
            .unwrap_or(State::Unclear)
    }

    /// Whether an edit by this author has yet to get its verdicts, or to prove ignored.
    pub fn is_unanswered(&self, author: &Author) -> bool {
        self.judged_tools()
            .flat_map(Tool::unanswered)
            .any(|edit| edit.author == *author)
    }

    /// Whether the shell has reacted to a change, or said that it waits for one.
    pub fn is_watcher(&self) -> bool {
        self.tools
            .iter()
            .any(|tool| tool.is_watcher || tool.open_run().is_some_and(|run| run.has_ended))
    }

    /// Whether its output goes on between runs, as a server's or a worker's does.
    pub fn is_log(&self) -> bool {
        self.tools.iter().any(Tool::is_log)
    }

    /// Whether this tool's newest run has passed, which in a shared shell may have given no verdict.
    pub fn has_passed(&self, name: Option<&str>) -> bool {
        let mut tools = self.tools.iter();
        tools.any(|tool| tool.name.as_deref() == name && tool.state == State::Passing)
    }

    /// Whether any run has given its result, even if the quiet that closes it has yet to pass.
    pub fn has_reached_result(&self) -> bool {
        self.tools
            .iter()
            .any(|tool| tool.has_reached_result() || tool.open_run().is_some_and(Run::has_result))
    }

    /// Whether a first run's last words are its result.
    pub fn rests_on_first_result(&self) -> bool {
        self.tools
            .iter()
            .filter_map(Tool::open_run)
            .any(Run::rests_on_first_result)
    }

    /// The tools that have a say: all of them, until one has shown that it has runs.
    fn judged_tools(&self) -> impl Iterator<Item = &Tool> {
        let any_counts = self.tools.iter().any(Tool::counts);
        let shows_run = |run: &Run| run.is_proven() || run.has_result();
        self.tools.iter().filter(move |tool| {
            !any_counts || tool.counts() || tool.open_run().is_some_and(shows_run)
        })
    }

    fn make_first_tool(&mut self) {
        if self.tools.is_empty() {
            self.tools.push(Tool::default());
        }
    }

    /// The index of the tool that wrote a line with this prefix.
    fn tool_of(&mut self, prefix: Option<(&str, &str)>) -> usize {
        self.make_first_tool();
        if !self.sharing.is_shared {
            self.tools[0].name = self.sharing.note(prefix, self.tools[0].has_spoken());
        }
        if !self.sharing.is_shared {
            return 0;
        }
        let position = |name| {
            self.tools
                .iter()
                .position(|tool| tool.name.as_deref() == name)
        };
        let name = prefix
            .map(|(name, _)| name)
            .filter(|&name| self.tools.len() < MOST_TOOLS || position(Some(name)).is_some());
        let index = position(name).unwrap_or(self.tools.len());
        if index == self.tools.len() {
            self.tools.push(self.unheard.clone());
            self.tools[index].name = name.map(str::to_owned);
        }
        index
    }

    /// Ends the runs and the waits whose time has come.
    fn settle(&mut self, has_come: impl Fn(Moment) -> bool) {
        if self.unheard.due(&self.cpu).is_some_and(&has_come) {
            self.unheard.settle(&self.cpu);
        }
        for index in 0..self.tools.len() {
            while self.tools[index].due(&self.cpu).is_some_and(&has_come) {
                let verdict = self.tools[index].settle(&self.cpu);
                self.pass_on(index, verdict);
            }
        }
        self.release_pass();
    }

    fn pass_on(&mut self, index: usize, verdict: Option<Verdict>) {
        let Some(mut verdict) = verdict else { return };
        match verdict.outcome {
            Outcome::Passed => {
                let mut edits = self.held_pass.take().map_or(Vec::new(), |held| held.edits);
                add_edits(&mut edits, &verdict.edits);
                verdict.edits = edits;
                self.held_pass = Some(verdict);
                self.release_pass();
            }
            // What a shared shell's manager or worker prints is no run.
            Outcome::Unclear { .. }
                if self.sharing.is_shared
                    && !self.tools[index].counts()
                    && verdict.edits.is_empty() => {}
            _ => {
                self.held_pass.take_if(|held| held.tool == verdict.tool);
                self.is_failure_open |= verdict.outcome.state() == State::Failing;
                self.tell(verdict);
            }
        }
    }

    /// A pass goes out once the other tools have dealt with the changes before it, unless one of them fails.
    fn release_pass(&mut self) {
        let Some(pass) = &self.held_pass else { return };
        let others = || {
            self.judged_tools()
                .filter(|tool| tool.name != pass.tool && self.sharing.is_shared)
        };
        let is_behind = |tool: &Tool| {
            tool.open_run().is_some() || tool.unanswered().any(|edit| edit.at <= pass.began)
        };
        // Until the call that set this run off has returned, the others are not known to be behind.
        let is_call_open = pass.edits.iter().any(|edit| self.commands.contains(edit));
        if others().any(|tool| is_call_open || is_behind(tool)) {
            return;
        }
        let any_is = |state| others().any(|tool| tool.state == state);
        let (any_fails, any_is_unclear) = (any_is(State::Failing), any_is(State::Unclear));
        let Some(mut pass) = self.held_pass.take().filter(|_| !any_fails) else {
            return;
        };
        let is_failure_gone = std::mem::take(&mut self.is_failure_open);
        if any_is_unclear {
            pass.outcome = Outcome::nothing_new(is_failure_gone);
        }
        self.tell(pass);
    }

    fn tell(&mut self, verdict: Verdict) {
        timeline::push_bounded(&mut self.verdicts, verdict, MOST_VERDICTS);
    }
}

/// Whether a line says that a run begins.
pub fn is_start_line(text: &str) -> bool {
    sign::read(text).sign == Sign::Start
}

pub fn is_error_line(text: &str) -> bool {
    sign::read(text).sign.is_error()
}

#[cfg(test)]
mod recordings;
#[cfg(test)]
mod tests;
