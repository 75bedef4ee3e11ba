//! Picks the lines that most likely say why the output ends in a failure, and fits them into a size.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use super::blocks::{
    self, Blocks, Role, block_at, heading_of, is_title, kind_of, without_long_rules,
};
use super::ci::{ends_failed_step, failed_steps, remove_stamp, starts_step};
use super::features::{
    Features, MANY_ALIKE, features, is_alike_fault, is_calm, is_fault, is_finding, is_place_below,
    numbers, repeats, shows_trouble,
};
use super::lines::Line;
use crate::line::frames::fold_library_frames;
use crate::line::shape::Shape;
use crate::line::trace::{starts_traceback, without_gutter};
use crate::quote::is_marker;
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
/// An error is shown with at most this many lines of its block.
const BLOCK_LINES: usize = 7;
/// The room for the line that counts errors of one kind.
const COUNT_CHARS: usize = 42;
/// Where errors are few, this many of the first get their block before any other line is picked.
const WHOLE_ERRORS: usize = 3;
/// Up to this many lines of errors, one of each kind is shown if all do not fit.
const FEW_ERRORS: usize = 40;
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

/// The output itself, if none of it is missing and it fits into `chars`.
pub fn whole(lines: &[Line], chars: usize, redaction: &Redaction) -> Option<Vec<String>> {
    let has_no_gap = lines
        .last()
        .is_none_or(|(number, _)| *number + 1 == lines.len() as u64);
    if !has_no_gap || size(lines.iter().map(|(_, text)| text)) > chars {
        return None;
    }
    let mut whole = Vec::from_iter(lines.iter().map(|(_, text)| text.clone()));
    redaction.apply_to_all(&mut whole);
    // A mark can be longer than its secret.
    (size(&whole) <= chars).then_some(whole)
}

/// The best lines that fit into `chars`. The last `told` that are not blank are weighed with the rest, but not shown.
pub fn digest(lines: Vec<Line>, told: usize, chars: usize, redaction: &Redaction) -> Vec<String> {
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
    blocks: Blocks,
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
        let mut lines = fold_library_frames(failed_steps(lines));
        let texts = Vec::from_iter(lines.iter().chain(&told).map(|(_, text)| text.as_str()));
        let repeats = repeats(&texts);
        let mut features = features(&texts, &repeats);
        features.truncate(lines.len());
        let blocks = blocks::read(&texts[..lines.len()], |index| {
            is_finding(features[index][0])
        });
        lines
            .iter_mut()
            .for_each(|(_, text)| *text = without_long_rules(text));
        Self {
            lines,
            features,
            repeats,
            blocks,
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
            .filter(|&index| worths[index] >= least && self.blocks.roles[index] == Role::Ordinary)
            .collect();
        ranked.sort_by(|&one, &other| worths[other].total_cmp(&worths[one]));
        // The last line is mostly a summary.
        if let Some(last) = self
            .blocks
            .roles
            .iter()
            .rposition(|role| *role == Role::Ordinary)
        {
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

    /// The groups of lines to show, best first. A group is shown whole or not at all.
    fn groups(&self, weights: &[f32], chars: usize) -> Vec<Vec<usize>> {
        let texts = Vec::from_iter(self.lines.iter().map(|(_, text)| text.as_str()));
        let roles = &self.blocks.roles;
        let size_of = |group: &[usize]| size(group.iter().map(|&index| &self.lines[index].1)) + 2;
        for left_out in [&[Role::Padding][..], &[Role::Padding, Role::LikeEarlier]] {
            let rest =
                Vec::from_iter((0..texts.len()).filter(|&index| !left_out.contains(&roles[index])));
            // Each line that stands alone costs a gap.
            let gaps = rest
                .windows(2)
                .filter(|pair| pair[0] + 1 != pair[1])
                .count();
            if size_of(&rest) + 2 * gaps + COUNT_CHARS * self.blocks.like_errors.len() + 2 <= chars
            {
                return Vec::from_iter(rest.into_iter().map(|index| vec![index]));
            }
        }

        let is_error = |&index: &usize| {
            roles[index] == Role::Ordinary && shows_trouble(self.features[index][0])
        };
        let with_its_block = |index: usize| {
            let below = block_at(&texts, index, |_| false)
                .take(BLOCK_LINES)
                .filter(|&line| roles[line] == Role::Ordinary);
            // pytest points at the statement that failed, just above its message.
            let pointed = index
                .checked_sub(1)
                .filter(|&above| texts[above].starts_with("> "));
            Vec::from_iter(
                pointed
                    .or(heading_of(&texts, index))
                    .into_iter()
                    .chain(below),
            )
        };
        // More lines than this hardly fit, and each must be redacted.
        let ranked = self.ranked(weights, chars / 16 + LAST_LINE_RANK);
        let mut groups = Vec::new();
        // Where errors are few, each is worth its room. Elsewhere most are a log's noise, and the weights decide.
        let reports_fault = |index: usize| is_fault(self.features[index][0]);
        // Each line of a message may have the same mark.
        let begins_error = |&index: &usize| {
            reports_fault(index)
                && (index == 0
                    || !reports_fault(index - 1)
                    || texts[index - 1].get(..2) != texts[index].get(..2))
        };
        // In a CI log, only the step that failed counts.
        let end = texts
            .iter()
            .position(|line| ends_failed_step(line))
            .unwrap_or(texts.len());
        let start = texts[..end]
            .iter()
            .rposition(|line| starts_step(line))
            .unwrap_or(0);
        let mut errors = Vec::from_iter((start..end).filter(is_error).filter(begins_error));
        // However many tests fail, the first one's message is shown. It may stand far below its title.
        let first_test = errors.iter().skip_while(|&&index| !is_title(texts[index]));
        let first_message = first_test.copied().find(|&index| !is_title(texts[index]));
        groups.extend(first_message.map(with_its_block));
        if size_of(&errors) > chars * 2 / 3 && errors.len() <= FEW_ERRORS {
            let mut kinds = HashSet::new();
            errors.retain(|&index| kinds.insert(kind_of(texts[index])));
        }
        if size_of(&errors) <= chars * 2 / 3 {
            groups.extend(errors.iter().map(|&index| vec![index]));
            let messages = errors.into_iter().filter(|&index| !is_title(texts[index]));
            groups.extend(messages.take(WHOLE_ERRORS).map(with_its_block));
        }
        for index in ranked {
            let mut kinds = self.blocks.like_errors.iter();
            let first_of_kind = kinds
                .find(|errors| starts_one_of(errors, index))
                .map(|errors| errors[0].start);
            groups.extend(
                first_of_kind
                    .into_iter()
                    .chain([index])
                    .filter(is_error)
                    .map(with_its_block),
            );
            groups.push(vec![index]);
        }
        groups
    }

    /// A message and the place below it are of little use apart.
    fn join_places(&self, group: &mut Vec<usize>) {
        for index in group.clone() {
            for place in (index.max(1)..=index + 1).filter(|&place| place < self.lines.len()) {
                if is_place_below(&self.lines[place].1) {
                    group.extend([place - 1, place]);
                }
            }
        }
        group.sort_unstable();
        group.dedup();
    }

    /// The best lines that fit, in their order. Each costs its characters and a line end.
    pub fn pick(&self, weights: &[f32], chars: usize, redaction: &Redaction) -> Vec<String> {
        let mut groups = self.groups(weights, chars);
        groups.iter_mut().for_each(|group| self.join_places(group));
        let redacted = self.redacted_around(&groups.concat(), redaction);
        let gap_chars = GAP.chars().count() + 1;
        // Each stretch of picked lines pays for the gap above it. This pays for the gap below the last.
        let Some(mut room) = chars.checked_sub(gap_chars) else {
            return Vec::new();
        };
        let longest = room.saturating_sub(gap_chars + 1);
        let mut unpaid_counts = Vec::from_iter(&self.blocks.like_errors);
        let mut picked = BTreeMap::new();
        for mut group in groups {
            group.retain(|index| !picked.contains_key(index));
            let is_counted = |errors: &&Vec<Range<usize>>| {
                group.iter().any(|index| starts_one_of(errors, *index))
            };
            let mut cost = COUNT_CHARS * unpaid_counts.iter().copied().filter(is_counted).count();
            let mut saved = 0;
            for &index in &group {
                let text = shorten(&redacted[&index], longest);
                let joins = |other: &usize| {
                    picked.contains_key(other)
                        && self.lines[*other].0.abs_diff(self.lines[index].0) == 1
                };
                saved += gap_chars
                    * [index.wrapping_sub(1), index + 1]
                        .into_iter()
                        .filter(joins)
                        .count();
                cost += size([&text]) + gap_chars;
                picked.insert(index, text);
            }
            match (room + saved).checked_sub(cost) {
                Some(left) => {
                    room = left;
                    unpaid_counts.retain(|errors| !is_counted(errors));
                }
                None => group.iter().for_each(|index| drop(picked.remove(index))),
            }
        }
        self.with_gaps(&picked)
    }

    /// The picked lines, with a gap wherever one is missing. After the last error of a kind, the others are counted.
    fn with_gaps(&self, picked: &BTreeMap<usize, String>) -> Vec<String> {
        let mut counts = BTreeMap::new();
        for errors in &self.blocks.like_errors {
            let shown = Vec::from_iter(
                errors
                    .iter()
                    .filter(|error| picked.contains_key(&error.start)),
            );
            let last_line = shown
                .last()
                .and_then(|&error| picked.range(error.clone()).next_back());
            if let (Some((&index, _)), more @ 1..) = (last_line, errors.len() - shown.len()) {
                counts.insert(
                    index,
                    format!("… {} like this in all, {more} left out …", errors.len()),
                );
            }
        }
        let mut shown: Vec<String> = Vec::new();
        let mut next = 0;
        let lines = picked
            .iter()
            .map(|(&index, text)| (self.lines[index].0, Some((index, text))));
        for (number, line) in lines.chain([(self.end, None)]) {
            // A marker stands for a gap itself.
            if number != next && !shown.last().is_some_and(|above| is_marker(above)) {
                shown.push(GAP.to_owned());
            }
            if let Some((index, text)) = line {
                shown.push(text.clone());
                shown.extend(counts.remove(&index));
            }
            next = number + 1;
        }
        shown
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

fn starts_one_of(errors: &[Range<usize>], index: usize) -> bool {
    errors
        .binary_search_by_key(&index, |error| error.start)
        .is_ok()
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
