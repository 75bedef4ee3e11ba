//! Reads what is new in a growing file into a scanner, and notices pauses.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tripline_protocol::file::{open_regular, read_range};
use tripline_protocol::platform::{identity_of, identity_with};
use tripline_protocol::state::digest;
use tripline_protocol::text::clip;

use crate::clock::{Moment, earliest};
use crate::durations::{LONGEST_CONTEXT_WAIT, MID_LINE_PAUSE, OUTPUT_PAUSE};
use crate::line::bom::{Encoding, LONGEST_BOM_BYTES};
use crate::line::clean::clean;
use crate::trigger::matching::context::LINE_CHARS;
use crate::trigger::matching::scanner::{BLOCK_BYTES, ScanCache, Scanner, Sink};

const FIRST_READ_BYTES: usize = 2 << 10;
/// The lines of a larger file are numbered from where its watch began.
const COUNTED_BYTES: u64 = 64 << 20;
/// Lines that differ only in a timestamp must give different fingerprints, so one covers many lines.
const FINGERPRINT_BYTES: u64 = 4 << 10;
/// The last lines are looked for in this many bytes at the file's end.
const END_BYTES: u64 = 16 << 10;

/// The end of a file, but nothing before byte `earliest`, as UTF-8.
fn read_end(path: &Path, earliest: u64) -> io::Result<Vec<u8>> {
    let file = open_regular(path)?;
    let (encoding, bom) = Encoding::of(&read_range(&file, 0, LONGEST_BOM_BYTES)?);
    let length = file.metadata()?.len();
    let earliest = earliest.max(bom as u64);
    let start = (length.saturating_sub(END_BYTES) / 2 * 2).max(earliest.min(length));
    let mut text = encoding
        .to_utf8(&read_range(&file, start, length - start)?)
        .into_owned();
    if start > earliest {
        // The word that was cut may be the rest of a secret, which nothing would show to be one.
        let cut_word = text.iter().position(u8::is_ascii_whitespace);
        text.splice(..cut_word.unwrap_or(text.len()), "…".bytes());
    }
    Ok(text)
}

/// The file's last lines after this byte that are not blank, cleaned. A file that cannot be read has none.
pub fn last_lines_since(path: &Path, start: u64, most: usize) -> Vec<String> {
    let bytes = read_end(path, start).unwrap_or_default();
    let scratch = &mut Vec::new();
    let text = clean(&bytes, scratch);
    let lines = text
        .rsplit(['\n', '\r'])
        .map(str::trim_end)
        .filter(|line| !line.is_empty());
    let mut lines: Vec<_> = lines
        .take(most)
        .map(|line| clip(line, LINE_CHARS))
        .collect();
    lines.reverse();
    lines
}

/// Scans a stream to its end, or until `go_on` is false. Returns the bytes used and those left over.
pub fn scan_stream(
    mut source: impl Read,
    scanner: &mut Scanner,
    cache: &mut ScanCache,
    now: Moment,
    sink: &mut impl Sink,
    mut go_on: impl FnMut() -> bool,
) -> Result<(u64, Vec<u8>)> {
    let mut buffer = vec![0; BLOCK_BYTES];
    let mut held = 0;
    let mut used = 0;
    // Where every line matches, a whole block takes many milliseconds. So the reads start small.
    let mut step = FIRST_READ_BYTES;
    while let read @ 1.. = source.read(&mut buffer[held..BLOCK_BYTES.min(held + step)])? {
        step = BLOCK_BYTES.min(2 * step);
        held += read;
        let done = scanner.scan(&buffer[..held], cache, now, sink)?;
        buffer.copy_within(done..held, 0);
        held -= done;
        used += done as u64;
        if used > 0 && !go_on() {
            break;
        }
    }
    buffer.truncate(held);
    Ok((used, buffer))
}

/// How far one look at a file may go.
#[derive(Clone, Copy)]
pub struct Look {
    pub now: Moment,
    /// When to stop reading, even if there is more.
    pub until: Instant,
    /// Treat the output as paused, whatever the clock says.
    pub settle: bool,
}

/// What shows that a file has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub identity: u64,
    pub length: u64,
    /// Nanoseconds since 1970.
    pub modified: u64,
}

impl Stamp {
    pub(crate) fn at(path: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        Ok(Self::new(&metadata, identity_with(path, &metadata)?))
    }

    pub(crate) fn of(file: &File) -> io::Result<Self> {
        Ok(Self::new(&file.metadata()?, identity_of(file)?))
    }

    fn new(metadata: &Metadata, identity: u64) -> Self {
        let modified = metadata
            .modified()
            .ok()
            .and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        Self {
            identity,
            length: metadata.len(),
            modified: modified.map_or(0, |since| since.as_nanos() as u64),
        }
    }
}

/// The bytes that the fingerprint of this place covers.
pub fn bytes_before(file: &File, place: u64) -> io::Result<Vec<u8>> {
    let length = place.min(FINGERPRINT_BYTES);
    read_range(file, place - length, length)
}

/// Keeps the last bytes that are read through it. The file may be truncated before they could be read again.
struct Recorder<R> {
    source: R,
    last: Vec<u8>,
}

impl<R: Read> Read for Recorder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (length, most) = (self.source.read(buffer)?, FINGERPRINT_BYTES as usize);
        self.last
            .extend_from_slice(&buffer[length.saturating_sub(most)..length]);
        self.last.drain(..self.last.len().saturating_sub(most));
        Ok(length)
    }
}

/// A scanner and its place in a file. The place is in any file that has the same bytes before it.
///
/// Invariant: `offset <= read`, and the bytes between them are one unfinished line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tail {
    pub scanner: Scanner,
    /// Where the output that counts starts: the file may have older lines.
    #[serde(default)]
    pub began_at: u64,
    /// Where the unfinished line starts.
    pub offset: u64,
    /// How far the file has been read.
    pub read: u64,
    /// The file as it was at the last look.
    pub(crate) stamp: Stamp,
    /// A hash of the bytes before `read`.
    fingerprint: Option<u64>,
    /// The NULs at the file's start, which a writer leaves that keeps its position through a truncation.
    #[serde(default)]
    hole: u64,
    pub grew_at: Moment,
    /// Since when the unfinished line has held text that has not been tried.
    untried_since: Option<Moment>,
    /// The file is about to be overwritten, so its next change starts it again.
    #[serde(default)]
    pub awaits_overwrite: bool,
}

impl Tail {
    pub fn new(now: Moment) -> Self {
        Self {
            grew_at: now,
            ..Self::default()
        }
    }

    /// A tail that reads only what is written to the file from now on.
    pub fn at_end(file: &File, now: Moment) -> io::Result<Self> {
        let stamp = Stamp::of(file)?;
        let start = read_range(file, 0, LONGEST_BOM_BYTES.min(stamp.length))?;
        let unit = Encoding::of(&start).0.raw_length(b"\n") as u64;
        let last_unit = read_range(
            file,
            stamp.length.saturating_sub(unit),
            unit.min(stamp.length),
        )?;
        let is_in_line = !last_unit.is_empty() && !last_unit.contains(&b'\n');
        let mut newlines = 0;
        if stamp.length <= COUNTED_BYTES {
            for offset in (0..stamp.length).step_by(BLOCK_BYTES) {
                let block = read_range(
                    file,
                    offset,
                    (stamp.length - offset).min(BLOCK_BYTES as u64),
                )?;
                newlines += memchr::memchr_iter(b'\n', &block).count() as u64;
            }
        }
        Ok(Self {
            scanner: Scanner::after(&start, newlines, is_in_line),
            began_at: stamp.length,
            offset: stamp.length,
            read: stamp.length,
            stamp,
            fingerprint: Some(digest(bytes_before(file, stamp.length)?)),
            ..Self::new(now)
        })
    }

    pub fn is_behind(&self) -> bool {
        self.read < self.stamp.length
    }

    pub fn has_untried_line(&self) -> bool {
        self.untried_since.is_some()
    }

    /// Whether the file has what was read last, at the same place. All files have a place at the start.
    pub fn is_in(&self, file: &File) -> bool {
        let Ok(bytes) = bytes_before(file, self.read) else {
            return false;
        };
        self.read == 0 || self.fingerprint == Some(digest(&bytes))
    }

    /// Whether [`Tail::advance`] has anything to do in a file with this stamp.
    pub(crate) fn needs_look(&self, stamp: Stamp, look: Look) -> bool {
        stamp != self.stamp || self.is_behind() || self.is_settled(look)
    }

    /// When output will count as paused, if anything waits for that.
    pub fn settles_at(&self) -> Option<Moment> {
        let Scanner {
            window, triggers, ..
        } = &self.scanner;
        let mut patience_ends = self.untried_since.map(|since| since + LONGEST_CONTEXT_WAIT);
        for matched in window.matches() {
            let interrupts = triggers
                .iter()
                .any(|armed| armed.id == matched.trigger && armed.interrupts());
            let patience = if interrupts {
                2 * MID_LINE_PAUSE
            } else {
                LONGEST_CONTEXT_WAIT
            };
            patience_ends = earliest([patience_ends, Some(matched.at + patience)]);
        }
        let pause = if self.has_untried_line() || window.expects_more() {
            MID_LINE_PAUSE
        } else {
            OUTPUT_PAUSE
        };
        Some(patience_ends?.min(self.grew_at + pause))
    }

    fn is_settled(&self, look: Look) -> bool {
        self.settles_at()
            .is_some_and(|at| look.settle || look.now >= at)
    }

    /// Has the unfinished line tried again, for a trigger that is new.
    pub fn retry_unfinished(&mut self, now: Moment) {
        self.untried_since = (self.read > self.offset).then_some(now);
    }

    /// Goes back to the start, for a file that was rewritten.
    pub fn restart(&mut self, sink: &mut impl Sink) {
        self.scanner.restart(sink);
        *self = Self {
            scanner: std::mem::take(&mut self.scanner),
            ..Self::new(self.grew_at)
        };
    }

    /// Stands in for [`Tail::advance`] when the file is gone, so that nothing waits for it.
    pub fn do_without_file(&mut self, sink: &mut impl Sink) {
        self.stamp.length = self.read;
        self.untried_since = None;
        self.scanner.close(sink);
    }

    /// Scans what is new, and returns whether there was any. It leaves alone a file that it [is not
    /// in](Tail::is_in): the caller finds the right one, or restarts it.
    pub fn advance(
        &mut self,
        mut file: &File,
        cache: &mut ScanCache,
        look: Look,
        sink: &mut impl Sink,
    ) -> Result<bool> {
        let stamp = Stamp::of(file)?;
        if self.awaits_overwrite && stamp != self.stamp {
            self.restart(sink);
        }
        let mut last = bytes_before(file, self.offset)?;
        if !self.is_in(file) {
            return Ok(false);
        }
        if self.has_missed_a_pause(stamp, look.now) {
            self.scanner.close(sink);
        }
        self.stamp = stamp;
        if self.read == self.hole {
            if !self.pass_hole(file, look)? {
                return Ok(false);
            }
            last = vec![0; self.hole.min(FINGERPRINT_BYTES) as usize];
        }

        file.seek(SeekFrom::Start(self.offset))?;
        let source = file.take(stamp.length.saturating_sub(self.offset));
        let mut source = Recorder { source, last };
        let in_time = || Instant::now() < look.until;
        let (used, unfinished) = scan_stream(
            &mut source,
            &mut self.scanner,
            cache,
            look.now,
            sink,
            in_time,
        )?;
        self.offset += used;
        let read = self.offset + unfinished.len() as u64;
        let grew = read > self.read;
        if grew {
            let same_line_since = self.untried_since.filter(|_| used == 0);
            self.untried_since = self
                .scanner
                .has_text(&unfinished)
                .then(|| same_line_since.unwrap_or(look.now));
            self.read = read;
            self.grew_at = look.now;
            self.fingerprint = Some(digest(source.last));
        }
        if !self.is_behind() && self.is_settled(look) {
            self.settle(&unfinished, cache, look, sink)?;
        }
        Ok(grew)
    }

    /// Moves past the NULs at the file's start. False if the time ran out first.
    fn pass_hole(&mut self, file: &File, look: Look) -> io::Result<bool> {
        loop {
            let block = read_range(file, self.hole, FINGERPRINT_BYTES)?;
            let nuls = block.iter().take_while(|&&byte| byte == 0).count();
            if nuls == 0 {
                return Ok(true);
            }
            self.hole += nuls as u64;
            (self.began_at, self.offset, self.read) = (self.hole, self.hole, self.hole);
            self.fingerprint = Some(digest(vec![0u8; self.hole.min(FINGERPRINT_BYTES) as usize]));
            if Instant::now() >= look.until {
                return Ok(false);
            }
        }
    }

    /// Whether nobody has looked for a while, and what is new was written well after what was read.
    /// It is then a later burst, and no context for the open matches.
    fn has_missed_a_pause(&self, stamp: Stamp, now: Moment) -> bool {
        let between_writes =
            Duration::from_nanos(stamp.modified.saturating_sub(self.stamp.modified));
        let unwatched = now.since(self.grew_at);
        !self.is_behind() && unwatched.min(between_writes) >= 2 * MID_LINE_PAUSE
    }

    fn settle(
        &mut self,
        unfinished: &[u8],
        cache: &mut ScanCache,
        look: Look,
        sink: &mut impl Sink,
    ) -> Result<()> {
        // A match that has run out of patience must not take a line that is still being written.
        let paused = look.settle || look.now >= self.grew_at + MID_LINE_PAUSE;
        if self
            .untried_since
            .is_some_and(|since| paused || look.now >= since + LONGEST_CONTEXT_WAIT)
        {
            self.untried_since = None;
            self.scanner.pause(unfinished, cache, look.now, sink)?;
        }
        self.scanner.close(sink);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;

    use super::*;
    use crate::clock::at_ms;
    use crate::trigger::matching::armed::Armed;
    use crate::trigger::matching::context::Hit;
    use crate::trigger::trigger;

    const PAUSE_MS: u64 = OUTPUT_PAUSE.as_millis() as u64;
    const LONG_PAUSE_MS: u64 = MID_LINE_PAUSE.as_millis() as u64;

    struct Followed(Tail, File);

    impl Followed {
        fn new() -> Self {
            let mut tail = Tail::new(Moment::START);
            tail.scanner
                .arm(trigger(json!({"pattern": "E"})), Moment::START);
            Self(tail, tempfile::tempfile().unwrap())
        }

        /// Appends, looks at that time, and gives each match with its context.
        fn step(&mut self, text: &str, now: u64) -> Vec<String> {
            self.1
                .seek(SeekFrom::End(0))
                .and_then(|_| self.1.write_all(text.as_bytes()))
                .unwrap();
            let mut seen = Vec::new();
            let sink = &mut |_: &Armed, hit: Hit| {
                seen.push(
                    hit.context()
                        .iter()
                        .fold(hit.matched.text.clone(), |all, (_, line)| all + "+" + line),
                );
            };
            let look = Look {
                now: at_ms(now),
                until: Instant::now() + Duration::from_secs(60),
                settle: false,
            };
            self.0
                .advance(&self.1, &mut ScanCache::default(), look, sink)
                .unwrap();
            seen
        }
    }

    #[test]
    fn a_match_waits_for_a_pause_and_longer_for_an_unfinished_line() {
        let mut file = Followed::new();
        assert!(file.step("E1\n", 0).is_empty());
        assert!(file.step("a\n\x1b[0m", PAUSE_MS - 1).is_empty());
        assert_eq!(file.step("", 2 * PAUSE_MS), ["E1+a"]);
        assert!(file.step("E2", 1000).is_empty());
        assert!(file.step("", 1000 + PAUSE_MS).is_empty());
        assert_eq!(file.step("", 1000 + LONG_PAUSE_MS), ["E2"]);
        assert!(file.step(" done\n", 2000).is_empty());
        assert!(file.step("", 9000).is_empty());
    }

    #[test]
    fn a_line_that_never_pauses_is_tried_all_the_same() {
        let mut file = Followed::new();
        file.step("E", 0);
        let seen: Vec<_> = (1..40)
            .flat_map(|tick| file.step(".", tick * 100))
            .collect();
        assert_eq!(seen, [format!("E{}", ".".repeat(20))]);
    }

    #[test]
    fn a_place_is_in_a_longer_copy_and_not_in_a_file_whose_lines_only_end_alike() {
        let line = |second: u8| format!("12:00:0{second} {}\n", "same words ".repeat(20));
        let (mut read, mut copy, mut other) = (Followed::new(), Followed::new(), Followed::new());
        read.step(&line(1), 0);
        copy.step(&(line(1) + &line(2)), 0);
        other.step(&(line(2) + &line(3)), 0);
        assert!(read.0.is_in(&copy.1));
        assert!(!read.0.is_in(&other.1));
    }
}
