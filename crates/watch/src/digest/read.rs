//! Reads output of any size once, and keeps a bounded part of it: its start, its end, and the blocks between them
//! that report a new kind of fault.

use std::collections::{HashSet, VecDeque};
use std::io::{self, Read};
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr2, memrchr, memrchr2};
use regex::bytes::Regex;

use super::features::reports_fault;
use super::lines::{Line, shown_lines};
use crate::line::clean::clean;
use crate::line::shape::Shape;

/// Output is kept or dropped in blocks of whole lines, of about this size.
pub const BLOCK_BYTES: usize = 16 << 10;
/// A very long line keeps this much of its start, and of its end.
const LINE_END_BYTES: usize = 4 << 10;
const HEAD_BLOCKS: usize = 4;
pub const TAIL_BLOCKS: usize = 36;
/// Of the blocks between with a new fault, this many of the first are kept, and as many of the last.
const FAULTY_BLOCKS: usize = 12;
/// Of a block's lines with each kind of alarming word, this many are read closely.
const LOOKS_PER_BLOCK: usize = 4;
const MOST_KINDS: usize = 50_000;
/// Bounds the work on very short lines.
const MOST_LINES: usize = 60_000;

/// Words that make a line worth a close look: any, and then, once a block's looks are used up, only grave ones.
static ALARMING: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let grave = "FAIL|FATAL|atal|panic|Segmentation";
    let any = format!(
        "{grave}|rror[^s_.]|\"level\":[56]0|ERR|Fail|xception|not ok|not found|undefined ref|✗|✕|✖|●"
    );
    [&any, grave].map(|words| Regex::new(words).expect("the regex is valid"))
});

/// Whole lines, with a number that is consecutive unless a block was dropped.
type Block = (u64, Vec<u8>);

#[derive(Default)]
pub struct Kept {
    /// The head, and the first faulty blocks.
    early: Vec<Block>,
    late_faulty: VecDeque<Block>,
    tail: VecDeque<Block>,
    seen_kinds: HashSet<u64>,
    blocks: u64,
}

impl Kept {
    /// Reads a stream in the encoding that its BOM names. If it has at most `chars` characters, all are kept.
    pub fn read(&mut self, mut source: impl Read, chars: usize) -> io::Result<()> {
        let mut start = Vec::new();
        source.by_ref().take(4).read_to_end(&mut start)?;
        let (encoding, bom) = Encoding::for_bom(&start).unwrap_or((UTF_8, 0));
        self.read_until(start[bom..].chain(source), encoding, chars, |_| false)
            .map(drop)
    }

    /// Returns false if it stopped early, because `is_enough` said so of the number of bytes read.
    pub fn read_until(
        &mut self,
        mut source: impl Read,
        encoding: &'static Encoding,
        chars: usize,
        is_enough: impl Fn(u64) -> bool,
    ) -> io::Result<bool> {
        // A line that has lost its middle is still longer than `chars`, and so is never printed whole.
        let mut kept_end = LINE_END_BYTES.max(4 * chars);
        let mut decoder = encoding.new_decoder_without_bom_handling();
        let mut held = Vec::new();
        let mut total = 0;
        while !is_enough(total) {
            let old = held.len();
            held.reserve(BLOCK_BYTES);
            let read = source
                .by_ref()
                .take(BLOCK_BYTES as u64)
                .read_to_end(&mut held)?;
            total += read as u64;
            // UTF-8 is checked later, and only where it is kept.
            if encoding != UTF_8 {
                let mut text = String::with_capacity(2 * BLOCK_BYTES);
                let _ = decoder.decode_to_string(&held.split_off(old), &mut text, false);
                held.extend(text.as_bytes());
            }
            if read < BLOCK_BYTES {
                self.push(held);
                return Ok(true);
            }
            let new = &held[old..];
            if let Some(end) = memrchr(b'\n', new).or_else(|| memrchr(b'\r', new)) {
                let rest = held.split_off(old + end + 1);
                self.push(std::mem::replace(&mut held, rest));
                // By now the output is too long to be printed whole.
                if total > 8 * chars as u64 {
                    kept_end = LINE_END_BYTES;
                }
            } else if held.len() > 3 * kept_end {
                // The seam is far from the line's ends, which alone are shown. So no half of a secret is.
                held.drain(kept_end..held.len() - kept_end);
            }
        }
        Ok(false)
    }

    /// Goes on from some later byte. The line that holds it may start within a secret, and is dropped.
    pub fn read_after_gap(
        &mut self,
        mut source: impl Read,
        encoding: &'static Encoding,
    ) -> io::Result<()> {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes)?;
        let (text, _) = encoding.decode_without_bom_handling(&bytes);
        let (_, rest) = text.split_once(['\n', '\r']).unwrap_or_default();
        self.blocks += 1;
        self.read(rest.as_bytes(), 0)
    }

    fn push(&mut self, bytes: Vec<u8>) {
        self.tail.push_back((self.blocks, bytes));
        self.blocks += 1;
        if self.tail.len() <= TAIL_BLOCKS {
            return;
        }
        let block = self.tail.pop_front().expect("the tail is full");
        if !self.has_new_fault(&block.1) && self.early.len() >= HEAD_BLOCKS {
            return;
        }
        if self.early.len() < HEAD_BLOCKS + FAULTY_BLOCKS {
            self.early.push(block);
            return;
        }
        self.late_faulty.push_back(block);
        if self.late_faulty.len() > FAULTY_BLOCKS {
            self.late_faulty.pop_front();
        }
    }

    fn has_new_fault(&mut self, block: &[u8]) -> bool {
        if self.seen_kinds.len() > MOST_KINDS {
            self.seen_kinds.clear();
        }
        let mut is_new = false;
        let mut rest = block;
        for look in 0..2 * LOOKS_PER_BLOCK {
            let Some(word) = ALARMING[look / LOOKS_PER_BLOCK].find(rest) else {
                break;
            };
            let (before, after) = rest.split_at(word.start());
            let start = memrchr2(b'\n', b'\r', before).map_or(0, |end| end + 1);
            let end = before.len() + memchr2(b'\n', b'\r', after).unwrap_or(after.len());
            let scratch = &mut Vec::new();
            let line = clean(&rest[start..end], scratch);
            let text = crate::line::json::text_of(&line).unwrap_or(line.into_owned());
            let fault = text.lines().find(|line| reports_fault(line));
            is_new |= fault.is_some_and(|line| self.seen_kinds.insert(Shape::of(line).kind()));
            rest = &rest[end..];
        }
        is_new
    }

    pub fn into_lines(self) -> Vec<Line> {
        let mut lines = VecDeque::new();
        let mut head = Vec::new();
        let (mut number, mut next_block) = (0, 0);
        let blocks = self.early.into_iter().chain(self.late_faulty);
        for (block, bytes) in blocks.chain(self.tail) {
            number += u64::from(block != next_block);
            next_block = block + 1;
            for text in shown_lines(&clean(&bytes, &mut Vec::new())) {
                lines.push_back((number, text));
                number += 1;
                if head.len() < MOST_LINES / 4 {
                    head.extend(lines.pop_front());
                } else if head.len() + lines.len() > MOST_LINES {
                    lines.pop_front();
                }
            }
        }
        head.extend(lines);
        head
    }
}
