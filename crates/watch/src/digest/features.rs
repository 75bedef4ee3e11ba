//! What is known of each line: its own signs, those of its neighbours, and its place in the output.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};

use super::ci::{ends_failed_step, starts_step};
use crate::line::shape::Shape;

/// Signs are looked for in this much of a line.
const READ_BYTES: usize = 400;
/// The lines whose signs count for a line, by their distance from it.
const NEIGHBOURS: [Range<isize>; 6] = [0..1, -1..0, -4..-1, -12..-4, 1..3, 3..9];
/// A line this near below a fault may belong to its report.
const REPORT_LINES: usize = 10;
const DOUBTFUL_SIGNS: [&str; 7] = [
    "error-word",
    "fail-word",
    "unable",
    "wrong",
    "expected",
    "place-within",
    "frame",
];
/// More lines of one kind than this are repeats.
pub const MANY_ALIKE: usize = 8;
pub const GROUPS: usize = NEIGHBOURS.len() + 1;

/// Sets of bits: the signs of each group of [`NEIGHBOURS`], and last the facts about the line's place.
pub type Features = [u64; GROUPS];

struct Signs {
    regexes: RegexSet,
    /// The bit of each regex.
    bits: Vec<u64>,
    fault: u64,
    calm: u64,
    place: u64,
    /// That of a line which starts with `error:`.
    error: u64,
    /// Words and places that often go with a fault.
    doubt: u64,
}

static SIGNS: LazyLock<Signs> = LazyLock::new(|| {
    let rows = include_str!("signs.txt")
        .lines()
        .filter(|row| !row.starts_with('#'));
    let (mut sources, mut bits) = (Vec::new(), Vec::new());
    let mut names = Vec::new();
    for (name, source) in rows.filter_map(|row| row.split_once(' ')) {
        if names.last() != Some(&name) {
            names.push(name);
        }
        sources.push(source.trim_start());
        bits.push(1 << (names.len() - 1));
    }
    let bits_of = |is_wanted: fn(&str) -> bool| -> u64 {
        let wanted = (0..names.len()).filter(|&bit| is_wanted(names[bit]));
        wanted.map(|bit| 1 << bit).sum()
    };
    let regexes = RegexSetBuilder::new(sources)
        .unicode(false)
        .dfa_size_limit(6 << 20)
        .build();
    Signs {
        regexes: regexes.expect("the signs are valid"),
        bits,
        fault: bits_of(|name| name.starts_with("fault-")),
        calm: bits_of(|name| name.starts_with("calm-")),
        place: bits_of(|name| name == "place"),
        error: bits_of(|name| name == "fault-error"),
        doubt: bits_of(|name| DOUBTFUL_SIGNS.contains(&name)),
    }
});

fn signs(line: &str) -> u64 {
    let start = &line.as_bytes()[..line.len().min(READ_BYTES)];
    let matches = SIGNS.regexes.matches(start);
    matches.iter().fold(0, |signs, row| signs | SIGNS.bits[row])
}

/// Whether the signs are those of a warning, a pass or a routine step.
pub fn is_calm(signs: u64) -> bool {
    signs & SIGNS.calm != 0
}

pub fn is_fault(signs: u64) -> bool {
    signs & SIGNS.fault != 0 && !is_calm(signs)
}

/// Whether the signs are those of an error or a warning.
pub fn is_finding(signs: u64) -> bool {
    signs & (SIGNS.fault | SIGNS.place) != 0
}

/// Whether two lines report a fault in the same way. After a place in a file, the message may say anything.
pub fn is_alike_fault(one: u64, other: u64) -> bool {
    let both_have_place = one & other & SIGNS.place != 0;
    one == other || (both_have_place && is_fault(one) && is_fault(other))
}

pub fn reports_fault(line: &str) -> bool {
    is_fault(signs(line))
}

/// Whether a digest could give this line as the cause of a failure. A word or a place is evidence enough for that.
pub fn may_be_cause(line: &str) -> bool {
    let signs = signs(line);
    shows_trouble(signs) || (signs & SIGNS.doubt != 0 && !is_calm(signs))
}

pub fn shows_trouble(signs: u64) -> bool {
    is_fault(signs) || (signs & SIGNS.place != 0 && !is_calm(signs))
}

/// For each line, how many of its kind come before it, and how many there are in all.
pub fn repeats(lines: &[&str]) -> Vec<(usize, usize)> {
    let mut counts: HashMap<u64, usize> = HashMap::new();
    let mut earlier = Vec::with_capacity(lines.len());
    for line in lines {
        let kind = Shape::of(line).kind();
        earlier.push((kind, counts.get(&kind).copied().unwrap_or(0)));
        *counts.entry(kind).or_default() += 1;
    }
    earlier
        .iter()
        .map(|(kind, before)| (*before, counts[kind]))
        .collect()
}

/// As rustc and Ruff give the place of the message above.
pub fn is_place_below(line: &str) -> bool {
    line.trim_start().starts_with("--> ")
}

/// Quoted source reports no fault, whatever it says. A line with its place below it does, even with no bad word.
fn signs_in_report(lines: &[&str]) -> Vec<u64> {
    let mut all = Vec::from_iter(lines.iter().map(|line| signs(line)));
    for (index, line) in lines.iter().enumerate() {
        let text = line.trim_start();
        let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
        if after_number.len() < text.len() && after_number.starts_with(" |") {
            all[index] &= !SIGNS.fault;
        } else if index > 0
            && is_place_below(line)
            && !is_finding(all[index - 1])
            && !is_calm(all[index - 1])
        {
            all[index - 1] |= SIGNS.error;
        }
    }
    all
}

/// The features of lines that are not blank.
pub fn features(lines: &[&str], repeats: &[(usize, usize)]) -> Vec<Features> {
    let signs = signs_in_report(lines);
    let mut all = Vec::with_capacity(lines.len());
    for (index, place) in places(lines, &signs, repeats).into_iter().enumerate() {
        let mut features = [place; GROUPS];
        for (group, distances) in features.iter_mut().zip(NEIGHBOURS) {
            let near =
                distances.filter_map(|distance| signs.get(index.checked_add_signed(distance)?));
            *group = near.fold(0, |all, signs| all | signs);
        }
        all.push(features);
    }
    all
}

/// For each line, the answers to the questions below, one bit each.
fn places(lines: &[&str], signs: &[u64], repeats: &[(usize, usize)]) -> Vec<u64> {
    let indexes = |is_wanted: &dyn Fn(usize) -> bool| -> Vec<usize> {
        (0..lines.len()).filter(|&index| is_wanted(index)).collect()
    };
    let ends = indexes(&|index| ends_failed_step(lines[index]));
    let starts = indexes(&|index| starts_step(lines[index]));
    // Of a fault that is logged over and over, only the first counts.
    let is_echo = |index: usize| matches!(repeats[index], (1.., all) if all > MANY_ALIKE);
    let faults = indexes(&|index| is_fault(signs[index]) && !is_echo(index));
    let before = |list: &[usize], index: usize| list.partition_point(|&other| other < index);

    let mut places = Vec::with_capacity(lines.len());
    // The signs of the last line at the margin, under which an indented line stands.
    let mut heading = 0;
    for (index, line) in lines.iter().enumerate() {
        if line.starts_with(|c: char| c.is_alphabetic() || c == '/') {
            heading = signs[index];
        }
        let failed_steps = before(&ends, index);
        let end = ends.get(failed_steps).copied().unwrap_or(lines.len());
        let step_start = starts[..before(&starts, end)].last().copied().unwrap_or(0);
        let is_clean_up = failed_steps > 0 && failed_steps == ends.len();
        let to_end = if is_clean_up { usize::MAX } else { end - index };
        let faults_so_far = before(&faults, index + 1);
        let rank = faults_so_far.saturating_sub(before(&faults, step_start));
        let faults_to_come = before(&faults, end).saturating_sub(faults_so_far);
        let in_report = rank > 0 && index - faults[faults_so_far - 1] <= REPORT_LINES;
        let (earlier_alike, alike) = repeats[index];
        let facts = [
            true,
            to_end == 0,
            to_end <= 3,
            to_end <= 8,
            to_end <= 16,
            to_end <= 32,
            to_end <= 64,
            to_end <= 160,
            to_end <= 500,
            failed_steps > 0,
            is_clean_up,
            index < step_start,
            rank == 0 && faults_to_come > 0,
            rank == 0 && faults_to_come == 0,
            is_fault(signs[index]),
            in_report,
            in_report && index - faults[faults_so_far - 1] <= REPORT_LINES / 2,
            in_report && rank == 1,
            in_report && rank <= 4,
            in_report && rank > 20,
            in_report && faults_to_come <= 3,
            in_report && faults_to_come > 20,
            is_fault(heading),
            is_calm(heading),
            earlier_alike > 0,
            alike > 1,
            alike > 4,
            alike > 20,
            line.len() > 30,
            line.len() > 80,
            line.len() > 250,
        ];
        let bits = facts
            .iter()
            .enumerate()
            .map(|(bit, &fact)| u64::from(fact) << bit);
        places.push(bits.sum());
    }
    places
}

/// The number of each feature that is set, which is the index of its weight.
pub fn numbers(features: &Features) -> impl Iterator<Item = usize> {
    features.iter().enumerate().flat_map(|(group, &bits)| {
        let without_lowest = |bits: &u64| Some(bits & bits.wrapping_sub(1));
        let left = std::iter::successors(Some(bits), without_lowest).take_while(|&bits| bits != 0);
        left.map(move |bits| bits.trailing_zeros() as usize * GROUPS + group)
    })
}
