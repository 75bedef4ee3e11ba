//! Holds each match open while the lines that follow it come in.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tripline_protocol::text::clip;

use super::context::{Hit, LINE_CHARS, Line, Match, Screen, TriggerId, may_hold_trace};
use crate::line::trace;

/// A stack trace is followed this far for its last lines.
const LONGEST_TRACE: usize = 2000;
/// A trace belongs to a match if its first frame is among this many following lines.
const TRACE_STARTS_WITHIN: usize = 6;

/// The open matches, oldest first, and the lines since the oldest. Blank lines are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// Each with the count of lines that were pushed before it opened.
    open: VecDeque<(Match, usize)>,
    lines: VecDeque<Line>,
    pushed: usize,
}

impl Window {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn matches(&self) -> impl Iterator<Item = &Match> {
        self.open.iter().map(|(matched, _)| matched)
    }

    /// Every text that it holds. Those of adjacent lines are adjacent.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        let mut texts = Vec::new();
        for (matched, _) in &mut self.open {
            texts.extend(matched.before.iter_mut().map(|(_, text)| text));
            texts.extend(&mut matched.whole);
            texts.push(&mut matched.text);
        }
        texts.extend(self.lines.iter_mut().map(|line| &mut line.text));
        texts
    }

    /// Whether the last line promises another.
    pub fn expects_more(&self) -> bool {
        let last = self
            .lines
            .back()
            .map(|line| &line.text)
            .or(self.open.back().map(|(matched, _)| &matched.text));
        last.is_some_and(|text| text.ends_with(':'))
            || self
                .lines
                .iter()
                .rev()
                .take(3)
                .any(|l| trace::is_frame(&l.text))
    }

    pub fn open(&mut self, matched: Match, sink: &mut impl FnMut(Hit)) {
        self.open.push_back((matched, self.pushed));
        self.close(false, sink);
    }

    pub fn push(
        &mut self,
        number: u64,
        text: &str,
        screen: Screen,
        ignored_by: Vec<TriggerId>,
        sink: &mut impl FnMut(Hit),
    ) {
        let text = text.trim_end();
        if text.is_empty() || self.is_empty() {
            return;
        }
        let last = self.lines.back();
        let is_unwanted = self
            .matches()
            .all(|matched| ignored_by.contains(&matched.trigger));
        // One marker will stand for a row of such lines, so only the first takes room.
        if is_unwanted && last.is_some_and(|last| last.ignored_by == ignored_by) {
            return;
        }
        // An ignored line in the midst of a stack trace does not end it.
        let previous = self.lines.iter().rfind(|line| line.ignored_by.is_empty());
        let starts_run = ignored_by.is_empty()
            && previous.is_some_and(|line| !trace::continues(&line.text, text));
        self.lines.push_back(Line {
            number,
            text: if may_hold_trace(text) {
                text.to_owned()
            } else {
                clip(text, LINE_CHARS)
            },
            run: last.map_or(0, |last| last.run) + u64::from(starts_run),
            screen,
            ignored_by,
        });
        self.pushed += 1;
        self.close(false, sink);
    }

    /// Closes the matches whose context is complete, or all of them. Matches close in their order.
    pub fn close(&mut self, all: bool, sink: &mut impl FnMut(Hit)) {
        while let Some((matched, _)) = self.open.front() {
            let lines = self.lines.make_contiguous();
            let on_screen = lines.partition_point(|line| line.screen == matched.screen);
            let (length, may_grow) = extent(&lines[..on_screen], matched.context);
            if may_grow && on_screen == lines.len() && !all {
                return;
            }
            sink(Hit {
                matched,
                following: &lines[..length],
            });
            self.open.pop_front();
            let needed = self
                .open
                .front()
                .map_or(0, |(_, before)| self.pushed - before);
            self.lines.drain(..self.lines.len() - needed);
        }
    }
}

/// How many of the following lines are context, and whether more could be.
fn extent(lines: &[Line], most: usize) -> (usize, bool) {
    if lines.len() < most || most == 0 {
        return (lines.len().min(most), most > 0);
    }
    let frame = lines[..most.min(TRACE_STARTS_WITHIN)]
        .iter()
        .find(|line| trace::is_frame(&line.text));
    let end = frame
        .map_or(0, |frame| {
            lines.partition_point(|line| line.run <= frame.run)
        })
        .min(LONGEST_TRACE);
    (end.max(most), end == lines.len() && end < LONGEST_TRACE)
}
