//! The two small programs that the agent's shell runs: one copies a pipe, and one the shell's own output.
//!
//! Invariant: the pipe's bytes are passed on before they are copied, and no fault of the copy stops or delays them.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tripline_protocol::client::SHOWN_FAILURE_CHARS;
use tripline_protocol::platform::{private_file, reopen_for_reading};

use super::files::{COMPLETE, OWN_OUTPUT, UNFINISHED, with_ending};
use crate::durations::MID_LINE_PAUSE;

/// A copy has this much of the output's start, and as much of its end.
const END_BYTES: usize = 4 << 20;
const BLOCK_BYTES: usize = 128 << 10;
/// A call with more copies than this gets no further one.
const MOST_COPIES: usize = 64;
const GAP: &[u8] = "…\n… the middle of the output is left out …\n".as_bytes();

/// The start of some output on disk, and its end in memory until that is saved.
struct Copy {
    file: File,
    path: PathBuf,
    bytes: usize,
    end: VecDeque<u8>,
    unsaved_since: Option<Instant>,
}

impl Copy {
    fn create(path: PathBuf) -> io::Result<Self> {
        let file = private_file().write(true).create_new(true).open(&path)?;
        Ok(Self {
            file,
            path,
            bytes: 0,
            end: VecDeque::new(),
            unsaved_since: None,
        })
    }

    fn add(&mut self, block: &[u8]) -> io::Result<()> {
        let (start, rest) = block.split_at(block.len().min(END_BYTES.saturating_sub(self.bytes)));
        self.file.write_all(start)?;
        self.bytes += block.len();
        if !rest.is_empty() {
            self.end
                .drain(..(self.end.len() + rest.len()).saturating_sub(END_BYTES));
            self.end.extend(rest);
            self.unsaved_since.get_or_insert_with(Instant::now);
        }
        Ok(())
    }

    fn save_end(&mut self) -> io::Result<()> {
        if self.unsaved_since.take().is_none() {
            return Ok(());
        }
        self.file.seek(SeekFrom::Start(END_BYTES as u64))?;
        let mut end = &*self.end.make_contiguous();
        if self.bytes > 2 * END_BYTES {
            self.file.write_all(GAP)?;
            // The line that was cut may start within a secret.
            end = &end[memchr::memchr2(b'\n', b' ', end).map_or(end.len(), |at| at + 1)..];
        }
        self.file.write_all(end)?;
        let length = self.file.stream_position()?;
        self.file.set_len(length)
    }

    fn finish(mut self) -> io::Result<()> {
        self.save_end()?;
        fs::rename(&self.path, self.path.with_extension(COMPLETE))
    }
}

/// `None` if the flag is not one of these programs'. The copy's name begins with `run`.
pub fn run(flag: &OsStr, run: &Path) -> Option<io::Result<()>> {
    match flag.to_str()? {
        "--keep-pipe" => Some(keep_pipe(run)),
        "--keep-output" => Some(keep_output(run)),
        _ => None,
    }
}

/// Passes stdin on to stdout, until either ends. The copy is marked as complete only if stdin did.
/// After an error, the shell has `cat` go on in its place.
fn keep_pipe(run: &Path) -> io::Result<()> {
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut copy = (1..=MOST_COPIES).find_map(|number| {
        let path = with_ending(run, &format!("{number:02}.{UNFINISHED}"));
        let is_taken = path.with_extension(COMPLETE).exists();
        (!is_taken).then(|| Copy::create(path).ok())?
    });
    let pause = Timespec::try_from(MID_LINE_PAUSE).map_err(io::Error::other)?;
    let mut block = vec![0; BLOCK_BYTES];
    let mut passed = 0;
    loop {
        // The command may be killed at any time, so the end of its output is saved now and then.
        let unsaved_since = copy.as_ref().and_then(|copy| copy.unsaved_since);
        if unsaved_since.is_some_and(|since| since.elapsed() >= MID_LINE_PAUSE) {
            copy.take_if(|copy| copy.save_end().is_err());
        }
        let mut ends = [
            PollFd::new(&input, PollFlags::IN),
            PollFd::new(&output, READER_GONE),
        ];
        if rustix::io::retry_on_intr(|| poll(&mut ends, unsaved_since.and(Some(&pause))))? == 0 {
            continue;
        }
        if ends[1]
            .revents()
            .intersects(PollFlags::ERR | PollFlags::HUP)
        {
            return Ok(());
        }
        let length = match pass_on(&input, &output, &mut block, passed > END_BYTES) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            length => length?,
        };
        if length == 0 {
            let _ = copy.map(Copy::finish);
            return Ok(());
        }
        copy.take_if(|copy| copy.add(&block[..length]).is_err());
        if (passed..passed + length).contains(&END_BYTES) {
            widen([&input, &output]);
        }
        passed += length;
    }
}

/// Passes on what has come, leaves it in `block` too, and returns its length.
fn pass_on(
    mut input: &File,
    mut output: &File,
    block: &mut [u8],
    is_flood: bool,
) -> io::Result<usize> {
    // Linux can give one pipe's pages to another with no copy. Each write then fills a whole page of the pipe,
    // however short it is, so that is done only for a flood.
    #[cfg(target_os = "linux")]
    if is_flood
        && let Ok(length) = rustix::pipe::tee(
            input,
            output,
            block.len(),
            rustix::pipe::SpliceFlags::empty(),
        )
    {
        input.read_exact(&mut block[..length])?;
        return Ok(length);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = is_flood;
    let length = input.read(block)?;
    output.write_all(&block[..length])?;
    Ok(length)
}

/// Linux reports a pipe's missing reader unasked. macOS does so only for some event, and a writing end has no input.
const READER_GONE: PollFlags = PollFlags::IN;

/// Wider pipes make up for the further process in a flood. They come late, because a program that can write
/// further ahead of its reader notices later that it has gone.
fn widen(pipes: [&File; 2]) {
    #[cfg(target_os = "linux")]
    for pipe in pipes {
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, 8 * BLOCK_BYTES);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = pipes;
}

/// Copies the file to which stdout goes, if the client will not show all of it.
fn keep_output(run: &Path) -> io::Result<()> {
    let mut output = reopen_for_reading(io::stdout().as_fd())?;
    let length = output.metadata()?.len();
    if length <= SHOWN_FAILURE_CHARS as u64 {
        return Ok(());
    }
    let mut copy = Copy::create(with_ending(run, &format!("{OWN_OUTPUT}.{UNFINISHED}")))?;
    let mut block = Vec::new();
    (&output).take(END_BYTES as u64).read_to_end(&mut block)?;
    copy.add(&block)?;
    copy.bytes = output.seek(SeekFrom::Start(
        length
            .saturating_sub(END_BYTES as u64)
            .max(block.len() as u64),
    ))? as usize;
    block.clear();
    output.take(END_BYTES as u64).read_to_end(&mut block)?;
    copy.add(&block)?;
    copy.finish()
}
