//! Picks the lines that most likely say why the output ends in a failure, and fits them into a size.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use super::ci::{failed_steps, remove_stamp};
use super::features::{
    Features, MANY_ALIKE, features, is_alike_fault, is_calm, is_fault, numbers, repeats,
};
use super::read::Line;
use crate::likeness::Shape;
use crate::lines::frames::fold_library_frames;
use crate::lines::trace::{starts_traceback, without_gutter};
use crate::redact::Redaction;

pub const GAP: &str = "…";
/// A long line is shown by this many characters of its start, and of its end.
const LINE_START_CHARS: usize = 220;
const LINE_END_CHARS: usize = 80;
/// The share of a fault's chance that passes from each line to the next.
const SHARE_OF_FAULT: f32 = 0.8;
const SHARE_OF_NEXT: f32 = 0.3;
/// A line that is worth less than this share of the best is left out, even if there is room.
const LEAST_WORTH: f32 = 0.025;
/// Enough to outrank an error that shares in the chance of the one above it.
const FIRST_ERROR_BONUS: f32 = 2.5;
const SHOWN_REPEATS: usize = 2;
/// The last line is picked after this many of the best.
const LAST_LINE_RANK: usize = 8;
/// A private key is known by lines this far from its body.
pub const SECRET_REACH: usize = 5;

static WEIGHTS: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let rows = include_str!("weights.txt")
        .lines()
        .filter(|row| !row.starts_with('#'));
    let weights = rows.flat_map(str::split_whitespace).map(str::parse);
    weights
        .collect::<Result<_, _>>()
        .expect("the weights are numbers")
});

/// The output itself if it fits into `chars`, and else its best lines. The last `told` lines that are not blank
/// are weighed with the rest, but not shown.
pub fn digest(lines: Vec<Line>, told: usize, chars: usize, redaction: &Redaction) -> Vec<String> {
    let filled = lines.iter().rev().filter(|(_, text)| !text.is_empty());
    let first_told = filled.take(told).last();
    let untold =
        &lines[..lines.partition_point(|line| first_told.is_none_or(|told| line.0 < told.0))];
    let has_no_gap = untold
        .last()
        .is_none_or(|(number, _)| *number + 1 == untold.len() as u64);
    if has_no_gap && size(untold.iter().map(|(_, text)| text)) <= chars {
        let mut whole: Vec<String> = untold.iter().map(|(_, text)| text.clone()).collect();
        redaction.apply_to_all(&mut whole);
        // A mark can be longer than its secret.
        if size(&whole) <= chars {
            return whole;
        }
    }
    Candidates::new(lines, told).pick(&WEIGHTS, chars, redaction)
}

/// The characters that lines take, with a line end each.
pub fn size<'a>(lines: impl IntoIterator<Item = &'a String>) -> usize {
    lines.into_iter().map(|line| line.chars().count() + 1).sum()
}

/// The lines that may be picked, and what is known of them.
pub struct Candidates {
    /// Consecutive numbers mean that only blank lines are missing.
    pub lines: Vec<Line>,
    pub features: Vec<Features>,
    /// As from [`repeats`].
    repeats: Vec<(usize, usize)>,
    /// One past the number of the output's last line, which may be no candidate.
    end: u64,
}

impl Candidates {
    pub fn new(mut lines: Vec<Line>, told: usize) -> Self {
        let mut blanks = 0;
        lines.retain_mut(|(number, text)| {
            remove_stamp(text);
            // A compiler pads the source that it quotes with bare gutters.
            let is_blank = matches!(text.trim(), "" | "|");
            *number -= blanks;
            blanks += u64::from(is_blank);
            !is_blank
        });
        let told = lines.split_off(lines.len().saturating_sub(told));
        let end = lines.last().map_or(0, |(number, _)| number + 1);
        let lines = fold_library_frames(failed_steps(lines));
        let texts = Vec::from_iter(lines.iter().chain(&told).map(|(_, text)| text.as_str()));
        let repeats = repeats(&texts);
        let mut features = features(&texts, &repeats);
        features.truncate(lines.len());
        Self {
            lines,
            features,
            repeats,
            end,
        }
    }

    /// Each line's chance to be part of the cause. The first error of many outranks the others.
    fn chances(&self, weights: &[f32]) -> Vec<f32> {
        let mut chances: Vec<f32> = self
            .features
            .iter()
            .map(|line| chance(line, weights))
            .collect();
        let signs = |index: usize| self.features[index][0];
        let faults = (0..chances.len()).filter(|&index| is_fault(signs(index)));
        if let Some(best) = faults.max_by(|&one, &other| chances[one].total_cmp(&chances[other]))
            && let Some(first) = (0..best).find(|&index| is_alike_fault(signs(index), signs(best)))
        {
            chances[first] = (chances[best] * FIRST_ERROR_BONUS).max(chances[first]);
        }
        chances
    }

    /// What each line is worth. It shares in the chance of the fault above it and of the line below it, so that
    /// reports stay in one piece.
    fn worths(&self, weights: &[f32]) -> Vec<f32> {
        let chances = self.chances(weights);
        let mut worths = Vec::with_capacity(chances.len());
        let mut from_fault = 0.0_f32;
        for (index, [signs, ..]) in self.features.iter().enumerate() {
            let below = chances.get(index + 1).unwrap_or(&0.0);
            if is_calm(*signs) {
                from_fault = 0.0;
            }
            worths.push(chances[index] + from_fault + SHARE_OF_NEXT * below);
            from_fault *= SHARE_OF_FAULT;
            if is_fault(*signs) {
                from_fault = from_fault.max(chances[index]);
            }
        }
        self.raise_messages(&mut worths);
        worths
    }

    /// Python prints an error's message below its trace. The message outranks every line of that trace.
    fn raise_messages(&self, worths: &mut [f32]) {
        let mut best_of_trace: Option<f32> = None;
        for ((_, text), worth) in self.lines.iter().zip(worths) {
            if starts_traceback(text) {
                best_of_trace = Some(*worth);
            } else if without_gutter(text).starts_with([' ', '…']) {
                best_of_trace = best_of_trace.map(|best| best.max(*worth));
            } else if let Some(best) = best_of_trace.take() {
                *worth += best;
            }
        }
    }

    /// The indexes of the lines that are worth showing, best first, without repeats.
    fn ranked(&self, weights: &[f32], most: usize) -> Vec<usize> {
        let worths = self.worths(weights);
        let least = worths.iter().copied().fold(0.0, f32::max) * LEAST_WORTH;
        let mut ranked: Vec<usize> = (0..worths.len())
            .filter(|&index| worths[index] >= least)
            .collect();
        ranked.sort_by(|&one, &other| worths[other].total_cmp(&worths[one]));
        // The last line is mostly a summary.
        if let Some(last) = worths.len().checked_sub(1) {
            ranked.insert(ranked.len().min(LAST_LINE_RANK), last);
        }
        let mut said = HashSet::new();
        let mut of_kind: HashMap<u64, usize> = HashMap::new();
        let is_news = |&index: &usize| {
            let shape = Shape::of(&self.lines[index].1);
            let shown = of_kind.entry(shape.kind()).or_default();
            let is_news = (*shown < SHOWN_REPEATS || self.repeats[index].1 <= MANY_ALIKE)
                && said.insert(shape.fingerprint());
            *shown += usize::from(is_news);
            is_news
        };
        ranked.into_iter().filter(is_news).take(most).collect()
    }

    /// The best lines that fit, in their order. Each costs its characters and a line end.
    pub fn pick(&self, weights: &[f32], chars: usize, redaction: &Redaction) -> Vec<String> {
        let gap_chars = GAP.chars().count() + 1;
        // Each stretch of picked lines pays for the gap above it. This pays for the gap below the last.
        let Some(mut room) = chars.checked_sub(gap_chars) else {
            return Vec::new();
        };
        let longest = room.saturating_sub(gap_chars + 1);
        // More lines than this hardly fit, and each must be redacted.
        let ranked = self.ranked(weights, chars / 16 + LAST_LINE_RANK);
        let redacted = self.redacted_around(&ranked, redaction);
        let mut picked = BTreeMap::new();
        for index in ranked {
            let (number, text) = (self.lines[index].0, shorten(&redacted[&index], longest));
            let neighbours = [number.wrapping_sub(1), number + 1];
            let joins = neighbours
                .iter()
                .filter(|other| picked.contains_key(*other))
                .count();
            if let Some(left) = (room + joins * gap_chars).checked_sub(size([&text]) + gap_chars) {
                room = left;
                picked.insert(number, text);
            }
        }
        with_gaps(picked, self.end)
    }

    /// These lines and their neighbours, redacted before anything is cut.
    fn redacted_around(&self, indexes: &[usize], redaction: &Redaction) -> BTreeMap<usize, String> {
        let mut texts = BTreeMap::new();
        for index in indexes {
            for near in
                index.saturating_sub(SECRET_REACH)..self.lines.len().min(index + SECRET_REACH + 1)
            {
                texts
                    .entry(near)
                    .or_insert_with(|| self.lines[near].1.clone());
            }
        }
        redaction.apply(&mut texts.values_mut().collect::<Vec<_>>(), &|_| Vec::new());
        texts
    }
}

/// The lines, with a gap wherever a number before `end` is missing.
fn with_gaps(picked: BTreeMap<u64, String>, end: u64) -> Vec<String> {
    let mut shown: Vec<String> = Vec::new();
    let mut next = 0;
    for (number, text) in picked.into_iter().chain([(end, String::new())]) {
        // The mark for library frames stands for a gap itself.
        if number != next
            && !shown
                .last()
                .is_some_and(|above| above.ends_with(" left out …"))
        {
            shown.push(GAP.to_owned());
        }
        shown.push(text);
        next = number + 1;
    }
    shown.pop();
    shown
}

/// How likely it is that a line with these features is part of the cause.
pub fn chance(features: &Features, weights: &[f32]) -> f32 {
    let sum: f32 = numbers(features).map(|number| weights[number]).sum();
    1.0 / (1.0 + (-sum).exp())
}

/// A long line's start and end, in at most `room` characters.
pub fn shorten(line: &str, room: usize) -> String {
    let most = room.min(LINE_START_CHARS + LINE_END_CHARS);
    let length = line.chars().count();
    if length <= most.max(1) {
        return line.to_owned();
    }
    let start_chars = LINE_START_CHARS.min(most.saturating_sub(1));
    let end_chars = most.saturating_sub(start_chars + 1);
    let end = line.chars().skip(length - end_chars);
    line.chars()
        .take(start_chars)
        .chain(GAP.chars())
        .chain(end)
        .collect()
}
