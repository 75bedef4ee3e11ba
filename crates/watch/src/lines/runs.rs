//! The runs of one watch: feeds its lines and the agents' edits to the judge, and keeps the verdicts that stand.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::judged_run::{Finding, JudgedRun};
use super::text::{Ignored, Text};
use crate::clock::{Moment, earliest};
use crate::durations::AFTER_COMMAND;
use crate::redact::Redaction;
use crate::verdicts::{Author, Edit, Judge, State, Verdict};

const MAX_AGENTS: usize = 16;
const MAX_MATCHED_LINES: usize = 64;

/// The last thing that one agent did which this watcher might react to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Deed {
    author: Author,
    at: Moment,
    command: Option<CommandRun>,
    /// Nothing had been printed since the last verdict.
    found_rest: bool,
}

/// A command is an edit only if a run begins during it, or just after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct CommandRun {
    /// It looks as if it writes a file.
    writes: bool,
    ended_at: Option<Moment>,
}

/// An edit that was made before this watch had a judge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlierEdit {
    pub edit: Edit,
    pub file: String,
    /// How many lines had been printed by then.
    pub lines_before: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Runs {
    pub judge: Judge,
    /// Its shell is judged with no `build` trigger too.
    pub is_followed: bool,
    /// The agent for which a `within` on these runs is answered.
    pub owner: Author,
    /// The newest verdict: one pass, or else each tool's that did not pass.
    standing: Vec<JudgedRun>,
    /// When a `within` was last answered. The next one needs a newer run or deed.
    answered_at: Option<Moment>,
    deeds: Vec<Deed>,
    earlier_edit: Option<EarlierEdit>,
    lines_read: u64,
    lines_at_last_verdict: u64,
    /// The output is being read from its start again, and the judge has had this many of the coming lines.
    lines_to_pass: u64,
    /// Some output was passed over, so the judge's lines cannot be counted from the start.
    has_gap: bool,
    /// The numbers of the last lines that other triggers have matched.
    matched_lines: VecDeque<u64>,
    /// A digest cuts lines and parts them from their neighbours, so its secrets are hidden first.
    /// `None` where nothing is redacted, as in `scan`.
    #[serde(skip)]
    pub redaction: Option<Redaction>,
}

impl Runs {
    pub fn of_followed_shell() -> Self {
        Self {
            is_followed: true,
            ..Self::default()
        }
    }

    /// All the output that it holds. The lines of one run are adjacent.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        let mut texts = self.judge.texts_mut();
        for run in &mut self.standing {
            texts.extend(run.digest.iter_mut().map(|(_, text)| text));
            texts.push(&mut run.line.1);
            texts.extend(&mut run.tool);
        }
        texts
    }

    pub fn note_gap(&mut self) {
        self.has_gap = true;
    }

    /// Whether the coming lines are ones that the judge has had, and so must be counted.
    pub fn is_rereading(&self) -> bool {
        self.lines_to_pass > 0
    }

    /// The output will be read again from its start.
    pub fn rewind(&mut self) {
        if self.has_gap {
            *self = Self::of_followed_shell();
        }
        self.lines_to_pass = self.lines_read;
    }

    /// Whether it had given a result and then kept still, until an agent's last deed. A watcher does so before
    /// it has first reacted, and a busy server does not.
    pub fn was_at_rest(&self) -> bool {
        self.judge.has_reached_result() && self.deeds.last().is_some_and(|deed| deed.found_rest)
    }

    /// Reads a block of complete lines.
    pub fn read(&mut self, text: Text, ignored: Option<&Ignored>, now: Moment) {
        let mut start = 0;
        let mut screen = text.first_screen;
        for (index, line) in (0..).zip(text.text.split_inclusive('\n')) {
            let frames = line.trim_end_matches(['\r', '\n']);
            let last_frame = start + frames.rfind('\r').map_or(0, |end| end + 1);
            start += line.len();
            let screen_at_end = text.screen_at(start - 1);
            let clears_screen = screen_at_end != screen;
            screen = screen_at_end;
            if self.lines_to_pass > 0 {
                self.lines_to_pass -= 1;
                continue;
            }
            self.catch_up_with_edit();
            self.lines_read += 1;
            if clears_screen || line.contains('\x0c') {
                self.judge.clear_screen();
            }
            if !ignored.is_some_and(|ignored| ignored.contains(&last_frame)) {
                let edit_at = self.earlier_edit.as_ref().map(|earlier| earlier.edit.at);
                let at = edit_at.map_or(now, |at| at - Duration::from_millis(1));
                self.judge.read(frames, text.first_number + index, at);
            }
        }
        self.catch_up_with_edit();
    }

    /// Has the edit told to the judge once the lines before it have been read.
    pub fn note_earlier_edit(&mut self, earlier: EarlierEdit) {
        self.earlier_edit = Some(earlier);
        self.catch_up_with_edit();
    }

    fn catch_up_with_edit(&mut self) {
        let lines_read = self.lines_read;
        if let Some(earlier) = self
            .earlier_edit
            .take_if(|it| it.lines_before <= lines_read)
        {
            self.edit(earlier.edit, &earlier.file);
        }
    }

    pub fn edit(&mut self, edit: Edit, file: &str) {
        self.note_deed(&edit.author, edit.at, None);
        self.judge.edit(edit, file);
    }

    pub fn begin_command(&mut self, author: &Author, writes: bool, now: Moment) {
        // One that only reads must not cut short the wait for an earlier one that wrote.
        let writes = writes || self.may_yet_react(author, true, now);
        let ended_at = None;
        self.note_deed(author, now, Some(CommandRun { writes, ended_at }));
        self.judge.begin_command(author.clone(), now);
    }

    /// Does nothing for a command that began before this watch did, such as the one that started it.
    pub fn end_command(&mut self, author: &Author, now: Moment) {
        let deed = self.deeds.iter_mut().find(|deed| deed.author == *author);
        let command = deed.and_then(|deed| deed.command.as_mut());
        if let Some(command) = command.filter(|command| command.ended_at.is_none()) {
            command.ended_at = Some(now);
            self.judge.end_command(author.clone(), now);
        }
    }

    fn note_deed(&mut self, author: &Author, at: Moment, command: Option<CommandRun>) {
        let is_reacting = self.judge.is_unanswered(author) && self.was_at_rest();
        let found_rest = is_reacting
            || self.lines_read == self.lines_at_last_verdict
            || self.judge.rests_on_first_result();
        self.deeds.retain(|deed| deed.author != *author);
        self.deeds
            .drain(..self.deeds.len().saturating_sub(MAX_AGENTS));
        let author = author.clone();
        self.deeds.push(Deed {
            author,
            at,
            command,
            found_rest,
        });
    }

    fn deed_of(&self, author: &Author) -> Option<&Deed> {
        self.deeds.iter().find(|deed| deed.author == *author)
    }

    pub fn note_match(&mut self, line: u64) {
        if self.matched_lines.len() == MAX_MATCHED_LINES {
            self.matched_lines.pop_front();
        }
        self.matched_lines.push_back(line);
    }

    pub fn was_matched(&self, line: u64) -> bool {
        self.matched_lines.contains(&line)
    }

    /// The runs that have got their verdict since the last call. With `is_over`, one under way gets it too.
    pub fn take_judged(&mut self, is_over: bool, now: Moment) -> Vec<JudgedRun> {
        let mut verdicts = self.judge.look(now);
        if is_over {
            verdicts.extend(self.judge.finish());
        }
        for deed in &mut self.deeds {
            let is_past = |ended_at| now >= ended_at + AFTER_COMMAND;
            deed.command
                .take_if(|command| command.ended_at.is_some_and(is_past));
        }
        let judged = Vec::from_iter(verdicts.into_iter().map(|verdict| self.keep(verdict, now)));
        // One tool's pass is no verdict while another fails, but its own failure is over.
        let judge = &self.judge;
        self.standing.retain(|run| {
            run.tool.is_none()
                || !run.finding.is_trouble()
                || !judge.has_passed(run.tool.as_deref())
        });
        judged
    }

    fn keep(&mut self, verdict: Verdict, now: Moment) -> JudgedRun {
        let newest_edit = verdict.edits.iter().map(|edit| edit.at).max();
        let mut run = JudgedRun::new(
            verdict,
            &self.redaction.clone().unwrap_or(Redaction::OFF),
            now,
        );
        run.is_first = self.standing.is_empty();
        run.ends_pass = self
            .standing
            .iter()
            .any(|old| old.finding == Finding::Passed);
        let same_trouble = self.standing.iter().find(|old| {
            old.tool == run.tool && old.finding.is_trouble() && run.trouble.is_part_of(&old.trouble)
        });
        run.is_old_trouble = same_trouble.is_some();
        // A tool may run twice for one edit, and the first run has answered it.
        if run.finding.is_trouble()
            && same_trouble.is_some_and(|old| Some(old.began) >= newest_edit)
        {
            run.editors.clear();
        }
        let is_any_pass = |old: &JudgedRun| [old.finding, run.finding].contains(&Finding::Passed);
        self.standing
            .retain(|old| old.tool != run.tool && !is_any_pass(old));
        self.standing.push(run.clone());
        self.lines_at_last_verdict = self.lines_read;
        run
    }

    /// Whether trouble in this tool still stands.
    pub fn has_trouble(&self, tool: &Option<String>) -> bool {
        self.standing
            .iter()
            .any(|run| run.tool == *tool && run.finding.is_trouble())
    }

    pub fn standing(&self) -> &[JudgedRun] {
        &self.standing
    }

    /// Whether the standing verdict answers an open `within` now. It then counts as given.
    pub fn take_answer(&mut self, now: Moment) -> bool {
        let runs = self.standing.iter().map(|run| run.judged_at);
        let newest = runs
            .max()
            .max(self.deed_of(&self.owner).map(|deed| deed.at));
        let has_answer = !self.standing.is_empty()
            && newest > self.answered_at
            && self.is_settled(&self.owner, now);
        if has_answer {
            self.answered_at = Some(now);
        }
        has_answer
    }

    /// Whether the state is true of the code as this agent has left it, whatever its last command did.
    pub fn is_settled(&self, author: &Author, now: Moment) -> bool {
        self.judge.state() != State::Running
            && self.earlier_edit.is_none()
            && !self.judge.is_unanswered(author)
            && !self.may_yet_react(author, false, now)
    }

    /// Whether a run is under way or may yet begin for what this agent has done to the code.
    pub fn owes_verdict(&self, author: &Author, now: Moment) -> bool {
        self.judge.is_unanswered(author) || self.may_yet_react(author, true, now)
    }

    pub fn owes_any_verdict(&self, now: Moment) -> bool {
        self.deeds
            .iter()
            .any(|deed| self.owes_verdict(&deed.author, now))
    }

    /// Whether the agent's last command has only just ended, and no run has been judged that began since.
    fn may_yet_react(&self, author: &Author, must_write: bool, now: Moment) -> bool {
        let Some(Deed {
            at,
            command: Some(command),
            ..
        }) = self.deed_of(author)
        else {
            return false;
        };
        (command.writes || !must_write)
            && command
                .ended_at
                .is_some_and(|ended_at| now < ended_at + AFTER_COMMAND)
            && self.standing.iter().all(|run| run.began < *at)
    }

    /// Whether a run that began then is about older code than this agent's.
    pub fn is_outdated(&self, began: Moment, author: &Author, now: Moment) -> bool {
        self.deed_of(author).is_some_and(|deed| began < deed.at) && self.owes_verdict(author, now)
    }

    /// Whether some agent's command that writes files is still running.
    pub fn is_being_written(&self) -> bool {
        let mut commands = self.deeds.iter().filter_map(|deed| deed.command);
        commands.any(|command| command.writes && command.ended_at.is_none())
    }

    /// When something changes even if no output comes.
    pub fn next_look(&self) -> Option<Moment> {
        let commands = self.deeds.iter().filter_map(|deed| deed.command);
        let ends = commands.map(|command| Some(command.ended_at? + AFTER_COMMAND));
        earliest(ends.chain([self.judge.next_look()]))
    }
}
