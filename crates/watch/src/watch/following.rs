//! What a watch does for its problems: which edits they hear of, and how often they need a look.

use std::path::Path;

use super::single::Watch;
use super::tree::is_in_tree;
use crate::agent::Agent;
use crate::clock::{Moment, earliest};
use crate::durations::CHATTY_INTERVAL;
use crate::problem::{Edit, Problems, State, Telling};
use crate::tail::file::Tail;
use crate::trigger::matching::scanner::{Following, Told};

impl Watch {
    /// Has its problems found with no trigger. Call it before anything is read.
    pub fn follow(&mut self, launched_at: Moment) {
        self.tail.scanner.following = Following::On;
        self.tail.scanner.start_or_end_problems(launched_at);
        self.first_redirect.clone_from(&self.redirect);
    }

    pub fn is_followed(&self) -> bool {
        self.is_running() && self.tail.scanner.following == Following::On
    }

    /// Whether it has no trigger and was started with following off. The agent is told nothing of such a shell.
    pub fn is_left_alone(&self) -> bool {
        self.triggers().is_empty() && self.tail.scanner.following != Following::On
    }

    /// A shell's first triggers see its output from the start, though following has read it.
    pub fn rewind_if_only_followed(&mut self, now: Moment) {
        if self.has_had_own_triggers
            || !self.triggers().is_empty()
            || !self.is_followed()
            || self.is_file()
        {
            return;
        }
        let mut problems = self.tail.scanner.problems.take();
        problems.iter_mut().for_each(|problems| problems.rewind());
        self.tail = Tail::new(now);
        (self.tail.scanner.problems, self.tail.scanner.following) = (problems, Following::On);
        self.streams = None;
        self.redirect.clone_from(&self.first_redirect);
    }

    pub fn problems(&self) -> Option<&Problems> {
        self.tail
            .scanner
            .problems
            .as_deref()
            .filter(|_| self.is_running())
    }

    pub fn problems_mut(&mut self) -> Option<&mut Problems> {
        self.tail.scanner.problems.as_deref_mut()
    }

    /// `None` unless it has the `build` preset, or has ever given a result, a problem or a ready line.
    pub fn state(&self, now: Moment) -> Option<State> {
        let has_preset = self.tail.scanner.build_trigger().is_some();
        let problems = self
            .problems()
            .filter(|problems| has_preset || problems.has_given_anything())?;
        Some(match problems.state(now) {
            State::Failing => State::Failing,
            _ if self.is_behind() => State::Running,
            state => state,
        })
    }

    pub fn take_news(&mut self, now: Moment) -> Vec<Told> {
        if !self.is_running() {
            return Vec::new();
        }
        self.tail.scanner.take_news(!self.has_unread(), now)
    }

    /// A chatty shell is read at intervals, which is far cheaper than at each line. Otherwise it would be read
    /// without end: each reading is saved, and each save rouses the waiter.
    fn rests_until(&self, now: Moment) -> Option<Moment> {
        let is_awaited =
            self.problems()?.is_running(None, now) || self.is_watched() || self.is_behind();
        Some(self.grew_at() + CHATTY_INTERVAL).filter(|&until| now < until && !is_awaited)
    }

    /// Whether a routine look can pass it by.
    pub fn was_just_read(&self, now: Moment) -> bool {
        self.rests_until(now).is_some() && self.next_look().is_none_or(|at| now < at)
    }

    pub fn needs_file_events(&self, now: Moment) -> bool {
        self.is_read() && self.rests_until(now).is_none()
    }

    /// Call it after anything that may have changed its problems.
    pub fn plan_next_look(&mut self, now: Moment) {
        let change = self
            .problems()
            .and_then(|problems| problems.next_change(now));
        self.next_change = earliest([change, self.rests_until(now)]);
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.tree.as_ref().is_none_or(|tree| is_in_tree(path, tree))
    }

    /// The file's path as its tools would write it: from the shell's folder, or else from the tree.
    pub fn name_of(&self, file: &Path) -> String {
        let file = crate::tail::source::resolve(file).unwrap_or(file.to_owned());
        let folder = self
            .start
            .as_ref()
            .and_then(|start| crate::tail::source::resolve(&start.folder).ok());
        let within = folder
            .iter()
            .chain(&self.tree)
            .find_map(|base| file.strip_prefix(base).ok());
        let name = within.or(file.file_name().map(Path::new)).unwrap_or(&file);
        name.to_string_lossy().replace('\\', "/")
    }

    /// An agent is about to change a file. This output may answer that before a trigger is armed for it.
    pub fn note_planned_edit(&mut self) {
        let file = self.reading_path().and_then(|path| path.metadata().ok());
        self.length_at_edit = file.map(|file| file.len());
    }

    /// `file` is `None` for a command.
    pub fn note_edit(&mut self, agent: &Agent, file: Option<&Path>, at: Moment) {
        let edit = Edit {
            agent: agent.clone(),
            file: file.map(|file| self.name_of(file)),
            at,
        };
        let is_unread = self
            .length_at_edit
            .is_some_and(|length| self.tail.read < length);
        match self.problems_mut() {
            Some(problems) => {
                // A result in the output that is still unread answers some earlier edit.
                if is_unread {
                    problems.edit(&edit);
                }
                problems.edit(&edit);
            }
            None => self.last_edit = Some(edit),
        }
    }

    /// The calls of one message are over.
    pub fn forget_planned_edit(&mut self) {
        (self.length_at_edit, self.last_edit) = (None, None);
    }

    /// A `build` trigger that is new hears of what stands, and of an edit in its own message.
    pub fn brief_new_triggers(&mut self, now: Moment) {
        let scanner = &mut self.tail.scanner;
        let is_new = scanner
            .build_trigger()
            .is_some_and(|index| !scanner.triggers[index].is_failing);
        if let Some(problems) = scanner.problems.as_mut().filter(|_| is_new) {
            problems.tell_again(Telling::First);
            if let Some(edit) = self.last_edit.take() {
                problems.edit(&Edit { at: now, ..edit });
            }
        }
    }
}
