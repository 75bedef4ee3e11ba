//! What can be seen of a watch.

use std::path::Path;
use std::time::Duration;

use super::report::{Label, LastEvent, WatchId};
use super::single::{Life, Watch};
use crate::clock::{Moment, earliest};
use crate::durations::{BURST_PAUSE, STUCK_AFTER};
use crate::problem::State;
use crate::tail::source::{Source, folder_of};
use crate::trigger::Action;
use crate::trigger::matching::armed::Armed;
use crate::trigger::matching::context::Match;

impl Watch {
    pub fn id(&self) -> &WatchId {
        &self.label.id
    }

    pub fn name(&self) -> &str {
        &self.label.name
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    pub fn life(&self) -> Life {
        self.life
    }

    /// Whether more output can come.
    pub fn is_running(&self) -> bool {
        matches!(self.life, Life::Running | Life::Detached | Life::WriterGone)
    }

    pub fn follows_redirect(&self) -> bool {
        !self.is_file() && self.followed_path().is_some()
    }

    pub fn is_file(&self) -> bool {
        matches!(self.source, Source::File { .. })
    }

    /// The path of the watched file, or of the one that the shell's output is redirected to.
    fn followed_path(&self) -> Option<&Path> {
        match (&self.streams, &self.redirect) {
            (Some(streams), _) => Some(streams.followed_path()),
            (None, redirect) => Some(&redirect.as_ref().filter(|file| !file.is_shown)?.path),
        }
    }

    /// The file that its tail is in.
    pub fn reading_path(&self) -> Option<&Path> {
        let active = self.streams.as_ref().and_then(|all| all.active_path());
        active.or(self.source.path())
    }

    pub fn output_paths(&self) -> impl Iterator<Item = &Path> {
        let redirect = self.followed_path().filter(|_| !self.is_file());
        self.source.path().into_iter().chain(redirect)
    }

    /// The paths whose changes call for a look. A folder shows that a file or a link has been made anew.
    pub fn paths_to_sleep_on(&self) -> Vec<&Path> {
        let mut paths = Vec::from_iter(self.output_paths());
        paths.extend(self.followed_path().map(folder_of));
        paths.extend(self.given_path.as_deref().map(folder_of));
        paths.extend(self.streams.iter().flat_map(|all| all.rotated_paths()));
        paths
    }

    /// Whether a trigger has matched that stops the shell.
    pub fn must_be_stopped(&self) -> bool {
        let stops = |armed: &Armed| armed.trigger.action == Action::Stop && armed.matches > 0;
        self.life == Life::Running && !self.is_file() && self.triggers().iter().any(stops)
    }

    pub fn is_failing(&self, now: Moment) -> bool {
        self.triggers()
            .iter()
            .any(|armed| armed.is_failing && !armed.trigger.follows_runs())
            || self.state(now) == Some(State::Failing)
    }

    /// The longest that the call which armed it may wait, while no trigger with `wait` has given its event.
    pub fn wait_limit(&self) -> Option<Duration> {
        let mut limit = None;
        for armed in self.triggers().iter().filter(|armed| armed.trigger.wait) {
            if !self.is_open(armed) {
                return None;
            }
            limit = limit.max(Some(armed.trigger.longest_wait()));
        }
        limit
    }

    pub fn triggers(&self) -> &[Armed] {
        &self.tail.scanner.triggers
    }

    pub fn last_event(&self) -> Option<&LastEvent> {
        self.last_event.as_ref()
    }

    /// The complete lines of its output that have been read, as bytes of [`Watch::reading_path`].
    pub fn scanned(&self) -> std::ops::Range<u64> {
        self.tail.began_at..self.tail.offset
    }

    /// The bytes of that file which were there at the last look, apart from an unfinished line.
    pub fn printed(&self) -> u64 {
        if self.tail.is_behind() {
            self.tail.stamp.length
        } else {
            self.tail.offset
        }
    }

    pub fn lines_read(&self) -> u64 {
        self.tail.scanner.lines_read()
    }

    pub fn grew_at(&self) -> Moment {
        self.tail.grew_at
    }

    pub fn label(&self) -> &Label {
        &self.label
    }

    /// Whether its output is read at all. Any other shell is only remembered, for its end and for `tripline add`.
    pub fn is_read(&self) -> bool {
        self.is_watched() || self.is_followed()
    }

    /// Whether it has a trigger that can still give an event.
    pub fn is_watched(&self) -> bool {
        self.triggers().iter().any(Armed::is_live) || self.is_gathering()
    }

    /// Whether the last look left output unread.
    pub fn is_behind(&self) -> bool {
        self.is_read() && self.has_unread() && self.unreadable_since.is_none()
    }

    pub(super) fn has_unread(&self) -> bool {
        self.tail.is_behind() || self.streams.as_ref().is_some_and(|all| all.one_waits())
    }

    /// Whether a match still waits for its context.
    pub fn is_gathering(&self) -> bool {
        !self.tail.scanner.window.is_empty()
    }

    pub fn is_gathering_interrupt(&self) -> bool {
        let open = || self.tail.scanner.window.matches();
        let is_gathering = |armed: &Armed| open().any(|open| open.trigger == armed.id);
        self.triggers()
            .iter()
            .any(|armed| armed.interrupts() && is_gathering(armed))
    }

    /// Whether an unfinished line may yet give an event.
    pub fn has_untried_line(&self) -> bool {
        self.is_watched() && self.tail.has_untried_line()
    }

    pub fn can_interrupt(&self) -> bool {
        self.triggers().iter().any(Armed::interrupts)
    }

    /// Whether a `within` trigger has yet to give its first event.
    pub fn has_open_within(&self) -> bool {
        self.triggers()
            .iter()
            .any(|armed| armed.trigger.within.is_some() && self.is_open(armed))
    }

    /// Whether a trigger with a deadline has yet to give its first event.
    fn is_open(&self, armed: &Armed) -> bool {
        if armed.trigger.silence().is_some() {
            return armed.matches == 0 && armed.deadline.is_some();
        }
        let is_gathering_answer = |open: &Match| open.trigger == armed.id && open.is_awaited;
        armed.deadline.is_some() || self.tail.scanner.window.matches().any(is_gathering_answer)
    }

    /// When its present burst of matches will be over, if no more come. `None` while more are coming.
    pub fn calm_at(&self) -> Option<Moment> {
        if self.is_behind() || self.is_gathering() {
            return None;
        }
        Some(
            self.last_event
                .as_ref()
                .map_or(Moment::START, |last| last.at + BURST_PAUSE),
        )
    }

    /// When it needs a look even if its source stays as it is.
    pub fn next_look(&self) -> Option<Moment> {
        if self.is_behind() || matches!(self.life, Life::Ending(_)) {
            return Some(Moment::START);
        }
        if !self.is_read() || self.source.path().is_none() {
            return None;
        }
        let other = match self.unreadable_since {
            Some(since) => Some(since + STUCK_AFTER),
            None => earliest([self.tail.settles_at(), self.next_change]),
        };
        earliest(
            self.triggers()
                .iter()
                .map(|armed| armed.deadline)
                .chain([other]),
        )
    }
}
