//! Finds the lines that match a set of triggers in a stream of bytes, however it is split.

mod problems;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;

use anyhow::Result;
use memchr::{memchr_iter, memchr2, memrchr2};
use serde::{Deserialize, Serialize};

pub use self::problems::{Following, Told};
pub use super::armed::Sink;
use super::armed::{Armed, Candidate, End, TriggerId};
use super::context::{Hit, Match, Meaning, Screen, may_hold_trace};
use super::patterns::{Block, Patterns};
use super::text::{Ignored, Lines, Text, excerpt};
use super::trigger_lines::{self, TriggerLines};
use super::window::Window;
use crate::clock::Moment;
use crate::line::bom::Encoding;
use crate::line::clean::{clean, clean_block};
use crate::problem::Problems;
use crate::redact::Redaction;
use crate::trigger::Trigger;
use crate::trigger::pattern::{Pattern, line_around};

/// The most bytes that one call to [`Scanner::scan`] takes. A longer line is matched in pieces.
pub const BLOCK_BYTES: usize = 64 << 10;
/// The pieces of a long line overlap by this much, so that a match across a cut is found.
const OVERLAP_BYTES: usize = 1024;

/// What a process keeps between scans, to save time: compiled patterns and working space.
#[derive(Default)]
pub struct ScanCache {
    patterns: Patterns,
    scratch: Vec<u8>,
}

impl ScanCache {
    /// For a process that an agent may be waiting for. It gives up a pattern that is too slow.
    pub fn for_hooks() -> Self {
        Self {
            patterns: Patterns::for_hooks(),
            scratch: Vec::new(),
        }
    }
}

/// What the triggers make of one block.
#[derive(Default)]
struct Findings {
    /// The lines that fire, each with the index of its trigger.
    firings: Vec<(usize, Candidate)>,
    /// The lines that each trigger ignores, by its index.
    ignored: Vec<Ignored>,
}

/// A position in a stream, and the matches that still wait for context. Another process can go on from it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scanner {
    pub triggers: Vec<Armed>,
    next_id: TriggerId,
    /// The `\n`s so far.
    newlines: u64,
    /// The next bytes are the rest of a line that was cut.
    continued: bool,
    /// Some bytes are done with, so no BOM can come.
    begun: bool,
    /// What the BOM named. It counts only once the stream has `begun`.
    #[serde(default)]
    encoding: Encoding,
    #[serde(default)]
    screen: Screen,
    pub window: Window,
    /// Invariant: they are there while it is followed, or has a `build` trigger.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problems: Option<Box<Problems>>,
    #[serde(default)]
    pub following: Following,
    /// It has read since it was loaded or last redacted.
    #[serde(skip)]
    has_new_text: bool,
}

impl Scanner {
    /// A scanner for what follows `newlines` line ends in a stream that began with `start`.
    pub fn after(start: &[u8], newlines: u64, is_in_line: bool) -> Self {
        Self {
            newlines,
            continued: is_in_line,
            begun: !start.is_empty(),
            encoding: Encoding::of(start).0,
            ..Self::default()
        }
    }

    /// Moves the triggers to the scanner of another stream. Each stream has its own unfinished line, so
    /// `fired` holds the counts of the one that rests.
    pub fn hand_triggers_to(
        &mut self,
        other: &mut Self,
        fired: &mut BTreeMap<TriggerId, usize>,
        sink: &mut impl Sink,
    ) {
        self.close(sink);
        other.triggers = std::mem::take(&mut self.triggers);
        other.next_id = self.next_id;
        (other.problems, other.following) = (self.problems.take(), self.following);
        other.has_new_text |= self.has_new_text;
        for armed in &mut other.triggers {
            armed.fired = fired.insert(armed.id, armed.fired).unwrap_or(0);
            armed.recent.clear();
        }
    }

    /// A scanner of new triggers, for the last bytes that this one has passed. [`Scanner::adopt`] takes them back.
    pub fn sibling(
        &self,
        triggers: Vec<Trigger>,
        passed: &[u8],
        is_from_start: bool,
        now: Moment,
    ) -> Self {
        let mut sibling = Self {
            next_id: self.next_id,
            newlines: self
                .newlines
                .saturating_sub(memchr_iter(b'\n', passed).count() as u64),
            begun: !is_from_start,
            encoding: self.encoding,
            screen: self.screen,
            ..Self::default()
        };
        for trigger in triggers {
            sibling.arm(trigger, now);
        }
        // Problems that have had those bytes already know more than new ones would.
        sibling.problems.take_if(|_| self.problems.is_some());
        for armed in &mut sibling.triggers {
            if let Some(old) = self
                .triggers
                .iter()
                .find(|old| old.waits_for(&armed.trigger.condition))
            {
                armed.carry_on_state(old);
            }
        }
        sibling
    }

    /// Takes the triggers of a sibling that has come as far, in place of those that are spent or have the same condition.
    pub fn adopt(&mut self, mut sibling: Self, now: Moment, sink: &mut impl Sink) {
        // A match that is still open would be dropped with its trigger.
        self.close(sink);
        sibling.close(sink);
        let is_replaced = |old: &Armed| {
            sibling
                .triggers
                .iter()
                .any(|new| old.waits_for(&new.trigger.condition))
        };
        self.triggers
            .retain(|old| old.is_live() && !is_replaced(old));
        self.triggers.extend(sibling.triggers);
        self.next_id = sibling.next_id;
        self.problems = self.problems.take().or(sibling.problems);
        self.start_or_end_problems(now);
        self.has_new_text = true;
    }

    pub fn arm(&mut self, trigger: Trigger, now: Moment) {
        self.triggers.push(Armed::new(self.next_id, trigger, now));
        self.next_id = self.next_id.next();
        self.start_or_end_problems(now);
    }

    /// Arms the triggers for what has not been read yet.
    pub fn rearm(&mut self, triggers: Vec<Trigger>, now: Moment, sink: &mut impl Sink) {
        let mut sibling = self.sibling(triggers, &[], false, now);
        // What has fired on the unfinished line does not fire again.
        for armed in &mut sibling.triggers {
            let old = self
                .triggers
                .iter()
                .find(|old| old.waits_for(&armed.trigger.condition));
            armed.fired = old.map_or(0, |old| old.fired);
        }
        self.adopt(sibling, now, sink);
    }

    /// Scans the complete lines of at most [`BLOCK_BYTES`] bytes, and returns how many bytes are done
    /// with. The caller passes the others again, before any new ones.
    pub fn scan(
        &mut self,
        bytes: &[u8],
        cache: &mut ScanCache,
        now: Moment,
        sink: &mut impl Sink,
    ) -> Result<usize> {
        let (utf8, bom) = self.decode(bytes);
        let Some(last_end) = memrchr2(b'\n', b'\r', &utf8) else {
            if bytes.len() < BLOCK_BYTES {
                return Ok(0);
            }
            self.feed(&utf8, End::Cut, cache, now, sink)?;
            return Ok(bytes.len() - OVERLAP_BYTES);
        };
        let in_line = self.continued || self.triggers.iter().any(|armed| armed.fired > 0);
        let first = match memchr2(b'\n', b'\r', &utf8) {
            Some(end) if in_line => end + 1,
            _ => 0,
        };
        for lines in [&utf8[..first], &utf8[first..=last_end]] {
            if !lines.is_empty() {
                self.feed(lines, End::Line, cache, now, sink)?;
            }
        }
        Ok(bom + self.encoding.raw_length(&utf8[..=last_end]))
    }

    /// Counts lines that are known to hold no match, in place of scanning them. False if they are needed.
    pub fn pass_over(&mut self, newlines: u64) -> bool {
        let can = self.window.is_empty() && !self.continued && self.encoding == Encoding::default();
        self.newlines += if can { newlines } else { 0 };
        can
    }

    /// Output has paused: tries the unfinished line and closes every match.
    pub fn pause(
        &mut self,
        unfinished: &[u8],
        cache: &mut ScanCache,
        now: Moment,
        sink: &mut impl Sink,
    ) -> Result<()> {
        if !unfinished.is_empty() {
            let (utf8, _) = self.decode(unfinished);
            self.feed(&utf8, End::Pause, cache, now, sink)?;
        }
        self.close(sink);
        Ok(())
    }

    /// Closes every match with the context that it has.
    pub fn close(&mut self, sink: &mut impl Sink) {
        self.window
            .close(true, &mut with_trigger(&self.triggers, sink));
    }

    /// Goes on with another stream, from its first line.
    pub fn restart(&mut self, sink: &mut impl Sink) {
        self.close(sink);
        self.newlines = 0;
        self.continued = false;
        self.begun = false;
        for armed in &mut self.triggers {
            armed.fired = 0;
        }
    }

    /// Hides the secrets in the lines that it holds, so that it can be stored. What a user's own pattern
    /// matches stays, as it does in an event. False if it has read nothing since the last call.
    pub fn redact(&mut self, redaction: &Redaction) -> bool {
        if !std::mem::take(&mut self.has_new_text) {
            return false;
        }
        let own_regexes = Vec::from_iter(self.triggers.iter().filter_map(Armed::own_regex));
        let own_patterns = LazyCell::new(|| {
            Vec::from_iter(own_regexes.iter().flat_map(|regex| Pattern::new(regex)))
        });
        let asked_for =
            |line: &str| Vec::from_iter(own_patterns.iter().flat_map(|own| own.spans(line)));
        redaction.apply(&mut self.window.texts_mut(), &asked_for);
        for armed in &mut self.triggers {
            let mut recent = Vec::from_iter(armed.recent.iter_mut().map(|(_, text)| text));
            redaction.apply(&mut recent, &asked_for);
        }
        if let Some(problems) = &mut self.problems {
            redaction.apply(&mut problems.texts_mut(), &|_| Vec::new());
        }
        true
    }

    /// Has the next [`Scanner::redact`] go over its lines again, because more counts as a secret now.
    pub fn redact_anew(&mut self) {
        self.has_new_text = true;
    }

    /// Whether the unfinished line shows anything.
    pub fn has_text(&mut self, unfinished: &[u8]) -> bool {
        let (utf8, _) = self.decode(unfinished);
        !clean(&utf8, &mut Vec::new()).trim().is_empty()
    }

    /// The stream's first bytes that are not done with, as UTF-8, and the length of a BOM among them.
    fn decode<'a>(&mut self, next: &'a [u8]) -> (Cow<'a, [u8]>, usize) {
        let mut bom = 0;
        if !self.begun {
            (self.encoding, bom) = Encoding::of(next);
        }
        (self.encoding.to_utf8(&next[bom..]), bom)
    }

    fn feed(
        &mut self,
        utf8: &[u8],
        end: End,
        cache: &mut ScanCache,
        now: Moment,
        sink: &mut impl Sink,
    ) -> Result<()> {
        self.has_new_text = true;
        self.begun |= end != End::Pause;
        let mut cleaned = clean_block(utf8, &mut cache.scratch);
        // The marks show the cuts, and keep `^` and `$` from matching at them.
        if self.continued {
            cleaned.text.to_mut().insert(0, '…');
        }
        if end == End::Cut {
            cleaned.text.to_mut().push('…');
        }
        let text = Text {
            text: &cleaned.text,
            first_number: self.newlines + 1,
            first_screen: self.screen,
            screen_starts: &cleaned.screen_starts(),
        };
        let mut block = Block::new(text.text, cleaned.summary.is_ascii);
        let findings = self.search(&mut block, &mut cache.patterns, end)?;
        self.walk(text, &findings, now, sink);

        self.newlines += cleaned.summary.newlines;
        self.continued = end == End::Cut || (self.continued && end == End::Pause);
        if end != End::Line {
            return Ok(());
        }
        let next_number = self.newlines + 1;
        self.screen = text.screen_at(text.text.len());
        for (armed, ignored) in self.triggers.iter_mut().zip(&findings.ignored) {
            if armed.is_live() {
                armed.recent = text.preceding(
                    text.text.len(),
                    next_number,
                    armed.trigger.before,
                    ignored,
                    &armed.recent,
                );
            }
        }
        if self.problems.is_some() {
            self.read_problems(text, &findings, now, sink);
        }
        Ok(())
    }

    fn search(&mut self, block: &mut Block, patterns: &mut Patterns, end: End) -> Result<Findings> {
        let mut findings = Findings::default();
        for (index, armed) in self.triggers.iter_mut().enumerate() {
            let is_gathering = self.window.matches().any(|open| open.trigger == armed.id);
            let reads_context =
                is_gathering || armed.trigger.before > 0 || armed.trigger.follows_runs();
            let mut lines = TriggerLines::default();
            if armed.is_live() || is_gathering {
                match trigger_lines::find(&armed.trigger, reads_context, patterns, block)? {
                    Some(found) => lines = found,
                    None => armed.too_slow = true,
                }
            }
            // A spent trigger fires nothing, and keeps its count for as long as the line is unfinished.
            for candidate in armed.fire(lines.candidates, block.text.len(), end) {
                findings.firings.push((index, candidate));
            }
            findings.ignored.push(lines.ignored);
        }
        findings
            .firings
            .sort_by_key(|(_, candidate)| candidate.found.line.start);
        Ok(findings)
    }

    /// Opens the matches in order, and gives the open ones the lines between.
    fn walk(&mut self, text: Text, findings: &Findings, now: Moment, sink: &mut impl Sink) {
        let mut lines = Lines::new(text);
        if self.continued {
            // The rest of a cut line is not a line that follows it.
            lines.skip_to(line_around(text.text, 0).end);
        }
        for (index, candidate) in &findings.firings {
            let found = &candidate.found;
            self.gather(text, &mut lines, found.line.end, findings, sink);
            let armed = &self.triggers[*index];
            let line = &text.text[found.line.clone()];
            let number = lines.number_at(found.line.start);
            let mut matched = Match {
                trigger: armed.id,
                meaning: candidate.meaning,
                is_awaited: candidate.is_awaited,
                number,
                text: excerpt(line, found.at - found.line.start),
                screen: text.screen_at(found.line.start),
                at: now,
                ..Match::default()
            };
            if candidate.meaning == Meaning::Match {
                matched.context = armed.trigger.context;
                matched.whole = may_hold_trace(line).then(|| line.to_owned());
                matched.before = text.preceding(
                    found.line.start,
                    number,
                    armed.trigger.before,
                    &findings.ignored[*index],
                    &armed.recent,
                );
            }
            lines.skip_to(found.line.end);
            self.window
                .open(matched, &mut with_trigger(&self.triggers, sink));
        }
        self.gather(text, &mut lines, text.text.len(), findings, sink);
    }

    /// Gives the open matches the lines that start before `limit`.
    fn gather(
        &mut self,
        text: Text,
        lines: &mut Lines,
        limit: usize,
        findings: &Findings,
        sink: &mut impl Sink,
    ) {
        let sink = &mut with_trigger(&self.triggers, sink);
        while !self.window.is_empty()
            && let Some(line) = lines.next_before(limit)
        {
            let mut ignored_by = Vec::new();
            for (armed, ignored) in self.triggers.iter().zip(&findings.ignored) {
                if ignored.contains(&line.start) {
                    ignored_by.push(armed.id);
                }
            }
            self.window.push(
                line.number,
                line.text,
                text.screen_at(line.start),
                ignored_by,
                sink,
            );
        }
    }
}

/// A match whose trigger has been removed is dropped.
fn with_trigger(triggers: &[Armed], sink: &mut impl Sink) -> impl FnMut(Hit) {
    |hit| {
        if let Some(armed) = triggers
            .iter()
            .find(|armed| armed.id == hit.matched.trigger)
        {
            sink(armed, hit);
        }
    }
}

#[cfg(test)]
mod tests;
