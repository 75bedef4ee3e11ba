//! Scans the bulk of a large, finished file through memory maps, which saves copying it.

use std::fs::File;

use anyhow::Result;
use memmap2::MmapOptions;

use super::scanner::{BLOCK_BYTES, Scanner, Sink, Workbench};

/// How much is mapped at a time.
const WINDOW_BYTES: usize = 16 << 20;

/// Scans whole windows from the file's start, while `go_on`. Returns the offset from which the rest must be read.
pub fn scan(
    file: &File,
    scanner: &mut Scanner,
    bench: &mut Workbench,
    sink: &mut impl Sink,
    go_on: impl Fn() -> bool,
) -> Result<u64> {
    let mut offset = 0;
    while go_on() && offset + WINDOW_BYTES as u64 <= file.metadata()?.len() {
        // SAFETY: the map is only read, and the file is said to be finished. If it is truncated all the same,
        // this process gets SIGBUS, as ripgrep does. That is why no hook maps a file.
        #[allow(unsafe_code)]
        let window = unsafe { MmapOptions::new().offset(offset).len(WINDOW_BYTES).populate().map(file) };
        // Not every file system can map.
        let Ok(window) = window else { break };
        let mut done = 0;
        while let Some(block) = window.get(done..done + BLOCK_BYTES) {
            done += scanner.scan(block, bench, 0, sink)?;
        }
        offset += done as u64;
    }
    Ok(offset)
}
