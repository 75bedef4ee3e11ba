//! Passes a stream's lines on to its problems, and counts their news for the `build` trigger.

use serde::{Deserialize, Serialize};

use super::{Findings, Scanner, Sink, with_trigger};
use crate::clock::Moment;
use crate::durations::MOST_PATIENCE;
use crate::line::json::plain_lines;
use crate::line::kind::{Kind, kind};
use crate::problem::{News, Problems, Telling};
use crate::redact::Redaction;
use crate::trigger::matching::armed::{Armed, TriggerId};
use crate::trigger::matching::context::{Hit, Line, Match, Meaning};
use crate::trigger::matching::text::Text;
use crate::trigger::{Action, Trigger};

/// Who asks for the stream's problems.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Following {
    /// Only a `build` trigger does.
    #[default]
    Off,
    /// An agent hears of them with no trigger.
    On,
    /// A command prints the outcome of every round, even of one that a later round has replaced.
    AsLog,
}

/// News, with the trigger that it goes out under.
pub struct Told {
    pub news: News,
    pub id: TriggerId,
    pub trigger: Trigger,
    /// It is the answer to the trigger's `within`.
    pub is_awaited: bool,
}

impl Scanner {
    /// The index of the live `build` trigger.
    pub fn build_trigger(&self) -> Option<usize> {
        let mut triggers = self.triggers.iter();
        triggers.position(|armed| armed.trigger.follows_runs() && armed.is_live())
    }

    /// Call it when the triggers have changed.
    pub fn start_or_end_problems(&mut self, now: Moment) {
        if self.build_trigger().is_some() || self.following == Following::On {
            let is_declared = self.build_trigger().is_some();
            self.problems
                .get_or_insert_with(|| Box::new(Problems::new(now)))
                .is_declared = is_declared;
        } else {
            self.problems = None;
        }
    }

    pub fn lines_read(&self) -> u64 {
        self.newlines
    }

    /// Reads a block of complete lines. Of a line that was drawn over, only the last state counts.
    pub(super) fn read_problems(
        &mut self,
        text: Text,
        findings: &Findings,
        now: Moment,
        sink: &mut impl Sink,
    ) {
        let ignored = self.build_trigger().map(|index| &findings.ignored[index]);
        let told = findings
            .firings
            .iter()
            .filter(|(index, _)| self.triggers[*index].trigger.action != Action::Quiet);
        let matched = Vec::from_iter(told.map(|(_, candidate)| candidate.found.line.start));
        let (mut end, mut screen) = (0, text.first_screen);
        for (number, whole) in (text.first_number..).zip(text.text.split_inclusive('\n')) {
            let frames = whole.trim_end_matches(['\r', '\n']);
            let last_frame = frames.rsplit('\r').next().unwrap_or_default();
            let start = end + frames.len() - last_frame.len();
            end += whole.len();
            let is_cleared = screen != text.screen_at(end - 1) || whole.contains('\x0c');
            screen = text.screen_at(end - 1);
            // What stands before a cleared screen is the tool's prefix.
            let joined = is_cleared.then(|| frames.replace('\r', ""));
            let line = joined.as_deref().unwrap_or(last_frame);
            // A finished log has no pauses, so only these show where a round ends.
            if self.following == Following::AsLog && (is_cleared || kind(line) == Kind::Start) {
                self.log_last_news(now, sink);
            }
            let Some(problems) = &mut self.problems else {
                return;
            };
            if is_cleared {
                problems.clear_screen();
            }
            let is_ignored = ignored.is_some_and(|ignored| ignored.contains(&start));
            let is_matched = matched.binary_search(&start).is_ok();
            plain_lines(if is_ignored { "" } else { line }, |line| {
                problems.read(number, line, is_matched, now)
            });
        }
    }

    /// What has come of the problems since the last call. `may_answer` is false while output is unread.
    pub fn take_news(&mut self, may_answer: bool, now: Moment) -> Vec<Told> {
        let index = self.build_trigger();
        let Some(problems) = &mut self.problems else {
            return Vec::new();
        };
        let mut news = problems.take_news(may_answer, now);
        let armed = match index {
            Some(index) => &mut self.triggers[index],
            None if self.following == Following::On && !news.is_empty() => {
                &mut Armed::of_followed_shell()
            }
            None => return Vec::new(),
        };
        let is_asked = armed.deadline;
        news.retain(|news| match news {
            News::Problem(problem) if problem.telling == Telling::First => {
                armed.note(Meaning::Match)
            }
            News::Problem(_) => armed.is_failing || index.is_none(),
            _ => armed.note(Meaning::Pass) || self.following != Following::AsLog,
        });
        let answer = if is_asked.is_some() && may_answer && !armed.is_skipping() {
            problems.answer(now)
        } else {
            Vec::new()
        };
        let is_awaited = !answer.is_empty() || (is_asked.is_some() && !armed.is_live());
        armed.deadline = is_asked.filter(|_| !is_awaited);
        if news.is_empty() {
            news = answer;
        }
        let told = |news| Told {
            news,
            id: armed.id,
            trigger: armed.trigger.clone(),
            is_awaited,
        };
        news.into_iter().map(told).collect()
    }

    /// For a command: reports the news as the hits of a trigger with `clears`.
    pub fn log_news(&mut self, now: Moment, sink: &mut impl Sink) {
        for Told {
            news, id, trigger, ..
        } in self.take_news(true, now)
        {
            let (meaning, (number, text), (before, after)) = match news {
                News::Problem(problem) if problem.telling == Telling::Again => continue,
                News::Problem(problem) => (
                    Meaning::Match,
                    problem.headline.clone(),
                    crate::digest::around(&problem.lines, problem.headline.0, &Redaction::OFF),
                ),
                News::Pass(line) => (Meaning::Pass, line, Default::default()),
                News::Neither(_) => continue,
            };
            let mut matched = Match {
                trigger: id,
                meaning,
                number,
                text,
                at: now,
                ..Match::default()
            };
            if trigger.context > 0 {
                (matched.before, matched.context) = (before, after.len());
            }
            let following = Vec::from_iter(after.into_iter().take(matched.context).map(
                |(number, text)| Line {
                    number,
                    text,
                    ..Line::default()
                },
            ));
            with_trigger(&self.triggers, sink)(Hit {
                matched: &matched,
                following: &following,
            });
        }
    }

    /// As [`Self::log_news`], where the round gets no more output.
    pub fn log_last_news(&mut self, now: Moment, sink: &mut impl Sink) {
        self.log_news(now + MOST_PATIENCE, sink);
    }

    pub fn next_change(&self, now: Moment) -> Option<Moment> {
        self.problems.as_ref()?.next_change(now)
    }
}
