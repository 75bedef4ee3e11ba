//! Scans a finished file faster than one core can copy it, by passing over what cannot hold a match.
//!
//! Several threads each read a share of a stretch of the file, and only count line ends and look for the
//! fixed texts that every match holds. The scanner then reads the rest.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::thread;

use anyhow::Result;
use memchr::memmem::Finder;
use memchr::{memchr, memrchr};

use super::file::scan_stream;
use crate::clock::Moment;
use crate::line::byte_summary::summarise;
use crate::trigger::matching::scanner::{ScanCache, Scanner, Sink};
use crate::trigger::pattern::longest_fixed_text;

const CHUNK_BYTES: u64 = 64 << 10;
/// The first event waits for no more than this to be filtered.
const STRETCH_BYTES: u64 = 64 << 20;
const MAX_THREADS: usize = 4;
/// A shorter text is in nearly every chunk.
const LEAST_LITERAL_BYTES: usize = 3;

/// Whole lines in which nothing can match.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Gap {
    bytes: Range<u64>,
    newlines: u64,
}

/// Scans the file from its start, and returns its unfinished last line.
pub fn scan_file(
    mut file: &File,
    scanner: &mut Scanner,
    cache: &mut ScanCache,
    sink: &mut impl Sink,
    go_on: impl Fn() -> bool,
) -> Result<Vec<u8>> {
    let length = file.metadata()?.len();
    let mut finders = finders(scanner)?;
    let mut position = 0;
    // A BOM must be read, so the first chunk is never passed over.
    let mut filtered = CHUNK_BYTES;
    while !finders.is_empty() && filtered < length && go_on() {
        let stretch = filtered..length.min(filtered + STRETCH_BYTES);
        let gaps = find_gaps(file, stretch.clone(), &finders);
        let saved_bytes: u64 = gaps.iter().map(|gap| gap.bytes.end - gap.bytes.start).sum();
        // Where matches are frequent, filtering only reads the file twice.
        if saved_bytes < (stretch.end - stretch.start) / 2 {
            finders.clear();
        }
        for gap in gaps {
            file.seek(SeekFrom::Start(position))?;
            let before = file.take(gap.bytes.start - position);
            position += scan_stream(before, scanner, cache, Moment::START, sink, &go_on)?.0;
            // Where a match still gathers context, the gap is read after all.
            if position == gap.bytes.start && scanner.pass_over(gap.newlines) {
                position = gap.bytes.end;
            }
        }
        filtered = stretch.end;
    }
    file.seek(SeekFrom::Start(position))?;
    Ok(scan_stream(file, scanner, cache, Moment::START, sink, go_on)?.1)
}

/// One for each trigger, or none if any trigger could match without a fixed text or needs every line.
fn finders(scanner: &Scanner) -> Result<Vec<Finder<'static>>> {
    let mut finders = Vec::new();
    for armed in &scanner.triggers {
        let trigger = &armed.trigger;
        let Some(needle) = trigger
            .needle()
            .filter(|_| trigger.before == 0 && !trigger.has_state())
        else {
            return Ok(Vec::new());
        };
        let literal = longest_fixed_text(&needle.syntax()?).into_bytes();
        // A space also matches other spaces, and what is not ASCII may stand for bad bytes.
        let pieces = literal.split(|byte| !byte.is_ascii_graphic());
        match pieces
            .max_by_key(|piece| piece.len())
            .filter(|piece| piece.len() >= LEAST_LITERAL_BYTES)
        {
            Some(piece) => finders.push(Finder::new(piece).into_owned()),
            None => return Ok(Vec::new()),
        }
    }
    Ok(finders)
}

fn find_gaps(file: &File, stretch: Range<u64>, finders: &[Finder]) -> Vec<Gap> {
    let threads = thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MAX_THREADS);
    let share = (stretch.end - stretch.start).div_ceil(threads as u64);
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for start in stretch.clone().step_by(share as usize) {
            let work = move || gaps_in(file, start..stretch.end.min(start + share), finders);
            // What no thread can be had for is simply not passed over.
            workers.extend(thread::Builder::new().spawn_scoped(scope, work));
        }
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_default())
            .collect()
    })
}

/// A read that fails ends the search. The scanner will come to that place, and report it.
fn gaps_in(file: &File, share: Range<u64>, finders: &[Finder]) -> Vec<Gap> {
    let mut gaps: Vec<Gap> = Vec::new();
    let mut buffer = vec![0; CHUNK_BYTES as usize];
    let mut offset = share.start;
    let mut is_at_line_start = false;
    while let Ok(read @ 1..) = read_at(
        file,
        &mut buffer[..CHUNK_BYTES.min(share.end - offset) as usize],
        offset,
    ) {
        let chunk = &buffer[..read];
        let first = if is_at_line_start {
            Some(0)
        } else {
            memchr(b'\n', chunk).map(|end| end + 1)
        };
        let (Some(start), Some(end)) = (first, memrchr(b'\n', chunk).map(|end| end + 1)) else {
            is_at_line_start = false;
            offset += read as u64;
            continue;
        };
        let lines = &chunk[start..end];
        let found = summarise(lines);
        // An escape sequence or a backspace could stand in the midst of a fixed text.
        if !found.has_control
            && !lines.is_empty()
            && finders.iter().all(|finder| finder.find(lines).is_none())
        {
            let bytes = offset + start as u64..offset + end as u64;
            let newlines = found.newlines;
            add_gap(&mut gaps, Gap { bytes, newlines });
        }
        is_at_line_start = true;
        offset += end as u64;
    }
    gaps
}

/// Joins adjacent gaps, apart from the first of a row. A match's context may reach into that one, which
/// must then be read, and so it stays short.
fn add_gap(gaps: &mut Vec<Gap>, gap: Gap) {
    match gaps.as_mut_slice() {
        [.., first, last]
            if first.bytes.end == last.bytes.start && last.bytes.end == gap.bytes.start =>
        {
            last.bytes.end = gap.bytes.end;
            last.newlines += gap.newlines;
        }
        _ => gaps.push(gap),
    }
}

#[cfg(unix)]
fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file, buffer, offset)
}

#[cfg(windows)]
fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    std::os::windows::fs::FileExt::seek_read(file, buffer, offset)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::trigger::matching::armed::Armed;
    use crate::trigger::matching::context::Hit;
    use crate::trigger::trigger;

    fn matches(text: &str, filters: bool) -> Vec<(u64, String, usize)> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        let mut scanner = Scanner::default();
        scanner.arm(
            trigger(json!({"pattern": "FATAL ERROR", "context": 3})),
            Moment::START,
        );
        let cache = &mut ScanCache::default();
        let mut seen = Vec::new();
        let sink = &mut |_: &Armed, hit: Hit| {
            seen.push((
                hit.matched.number,
                hit.matched.text.clone(),
                hit.context().len(),
            ))
        };
        let unfinished = if filters {
            scan_file(&file, &mut scanner, cache, sink, || true).unwrap()
        } else {
            scan_stream(
                text.as_bytes(),
                &mut scanner,
                cache,
                Moment::START,
                sink,
                || true,
            )
            .unwrap()
            .1
        };
        scanner
            .pause(&unfinished, cache, Moment::START, sink)
            .unwrap();
        seen
    }

    #[test]
    fn quiet_lines_are_passed_over() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all("quiet\n".repeat(50_000).as_bytes()).unwrap();
        let gaps = gaps_in(&file, 3..300_000, &[Finder::new("FATAL")]);
        let first_chunk = Gap {
            bytes: 6..65_538,
            newlines: 10_922,
        };
        let rest = Gap {
            bytes: 65_538..300_000,
            newlines: 39_077,
        };
        assert_eq!(gaps, [first_chunk, rest]);
    }

    proptest! {
        #![proptest_config(crate::seeded(25))]

        #[test]
        fn filtering_finds_what_reading_finds(
            parts in prop::collection::vec((0..20_000usize, prop::sample::select(vec![
                "FATAL ERROR\n", "FAT\x1b[0mAL\u{a0}ERROR\n", "FATAL ERROR", "no line end ",
            ]), any::<bool>()), 0..6),
        ) {
            let mut text = String::new();
            for (repeats, special, has_line_ends) in parts {
                text.push_str(&if has_line_ends { "all is well\n" } else { "all well" }.repeat(repeats));
                text.push_str(special);
            }
            prop_assert_eq!(matches(&text, true), matches(&text, false));
        }
    }
}
