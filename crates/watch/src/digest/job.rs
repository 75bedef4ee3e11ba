//! What to tell of a shell that has ended, from its files.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Instant;

use encoding_rs::{Encoding, UTF_8};
use tripline_protocol::client::{exit_code, is_exit_marker};
use tripline_protocol::file::open_regular;

use super::lines::Line;
use super::pick::{SECRET_REACH, shorten, size};
use super::read::{BLOCK_BYTES, Kept, TAIL_BLOCKS};
use crate::redact::Redaction;

const LAST_LINES: usize = 10;
const LONGEST_MARKER_BYTES: u64 = 64;
/// A file's end is read even when the time is up.
const TAIL_BYTES: u64 = (TAIL_BLOCKS * BLOCK_BYTES) as u64;

/// As much of a job's output as its digest needs: the file that its command redirects to, from the byte at which
/// this job's part starts, and then the shell's own. At the `deadline` it skips to the end of each.
pub fn read_job(
    output: &Path,
    redirect: Option<(&Path, u64)>,
    deadline: Instant,
) -> io::Result<Vec<Line>> {
    let mut own = read_file(output, 0, deadline)?;
    while own.pop_if(|(_, text)| text.is_empty()).is_some() {}
    let redirected = redirect.and_then(|(path, start)| read_file(path, start, deadline).ok());
    let mut lines = redirected.unwrap_or_default();
    // What a command prints beside its redirect, such as `echo done`, mostly comes after it.
    append(&mut lines, own);
    Ok(lines)
}

pub fn append(lines: &mut Vec<Line>, further: Vec<Line>) {
    let next = lines.last().map_or(0, |(number, _)| number + 1);
    lines.extend(
        further
            .into_iter()
            .map(|(number, text)| (next + number, text)),
    );
}

/// The last 10 lines that are not blank, redacted. The longest are shortened until all fit.
pub fn last_lines(lines: &[Line], chars: usize, redaction: &Redaction) -> Vec<String> {
    let filled = lines.iter().rev().filter(|(_, text)| !text.is_empty());
    let mut last: Vec<String> = filled
        .take(LAST_LINES + SECRET_REACH)
        .map(|(_, text)| text.clone())
        .collect();
    last.reverse();
    redaction.apply_to_all(&mut last);
    last.drain(..last.len().saturating_sub(LAST_LINES));
    let mut room = chars;
    loop {
        last = last.iter().map(|line| shorten(line, room)).collect();
        if size(&last) <= chars || room == 0 {
            return last;
        }
        room = room * 9 / 10;
    }
}

fn read_file(path: &Path, start: u64, deadline: Instant) -> io::Result<Vec<Line>> {
    let mut file = open_regular(path)?;
    let (length, _) = split_off_marker(&file)?;
    file.rewind()?;
    let mut bom = Vec::new();
    (&file).take(4).read_to_end(&mut bom)?;
    let (encoding, _) = Encoding::for_bom(&bom).unwrap_or((UTF_8, 0));
    // A file that is shorter than its start has been written anew.
    let start = if start > length { 0 } else { start };
    file.seek(SeekFrom::Start(start))?;

    let mut kept = Kept::default();
    let tail_start = length.saturating_sub(TAIL_BYTES) / 2 * 2;
    let may_skip =
        |read: u64| start + read < tail_start && read > TAIL_BYTES && Instant::now() > deadline;
    if !kept.read_until((&file).take(length - start), encoding, 0, may_skip)? {
        file.seek(SeekFrom::Start(tail_start))?;
        kept.read_after_gap((&file).take(length - tail_start), encoding)?;
    }
    Ok(super::json::unwrap(kept.into_lines()))
}

/// The code in the marker that ends this output, if one does.
pub fn exit_code_at_end(output: &Path) -> Option<i64> {
    split_off_marker(&open_regular(output).ok()?).ok()?.1
}

pub fn ends_in_marker(output: &Path) -> bool {
    let is_split = |file: File| Ok(split_off_marker(&file)?.0 < file.metadata()?.len());
    open_regular(output).and_then(is_split).unwrap_or(false)
}

/// The length before the client's marker, and the code in it. It is in UTF-8, whatever the shell wrote.
fn split_off_marker(mut file: &File) -> io::Result<(u64, Option<i64>)> {
    let length = file.metadata()?.len();
    let mut end = Vec::new();
    file.seek(SeekFrom::Start(length.saturating_sub(LONGEST_MARKER_BYTES)))?;
    file.take(length.min(LONGEST_MARKER_BYTES))
        .read_to_end(&mut end)?;
    let last = end
        .trim_ascii_end()
        .rsplit(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    let marker = String::from_utf8_lossy(last);
    if !is_exit_marker(&marker) {
        return Ok((length, None));
    }
    let line_ends = 1 + end.len() - end.trim_ascii_end().len();
    let before = length.saturating_sub((last.len() + line_ends) as u64);
    Ok((before, exit_code(&marker)))
}
