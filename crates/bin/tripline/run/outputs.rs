//! Stands between the command and each place that its output goes: a pseudo-terminal for a terminal, and else a pipe.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::fstat;
use rustix::io::{Errno, ioctl_fionbio, read, write};
use rustix::stdio::{stderr, stdout};
use rustix::termios::{OutputModes, tcgetattr, tcgetwinsize, tcsetwinsize};

use super::Recorder;
use super::terminal::Terminal;

const BLOCK_BYTES: usize = 64 << 10;
/// One read of a pseudo-terminal gives no more.
const TERMINAL_READ_BYTES: usize = 4 << 10;

#[derive(PartialEq, Eq)]
pub enum Flow {
    Passed,
    Empty,
    /// Nothing writes to it any more, or nothing reads what it passes on.
    Closed,
}

pub struct Output {
    /// Reading it never blocks.
    pub source: OwnedFd,
    target: BorrowedFd<'static>,
    is_terminal: bool,
    block: Vec<u8>,
}

/// Gives the command its stdout and stderr. If both go to one place, they share one output, and so keep their order.
pub fn for_command(command: &mut Command) -> io::Result<Vec<Output>> {
    let place = |stream| fstat(stream).map(|stat| (stat.st_dev, stat.st_ino));
    let (first, first_end) = Output::to(stdout())?;
    command.stdout(first_end.try_clone()?);
    if place(stdout()) == place(stderr()) {
        command.stderr(first_end);
        return Ok(vec![first]);
    }
    let (second, second_end) = Output::to(stderr())?;
    command.stderr(second_end);
    Ok(vec![first, second])
}

impl Output {
    /// Also returns the end that the command writes to.
    pub fn to(target: BorrowedFd<'static>) -> io::Result<(Self, OwnedFd)> {
        let is_terminal = target.is_terminal();
        let (source, end) = if is_terminal {
            let pair =
                rustix_openpty::openpty(Some(&tcgetattr(target)?), Some(&tcgetwinsize(target)?))?;
            (pair.controller, pair.user)
        } else {
            let (reader, writer) = io::pipe()?;
            (reader.into(), writer.into())
        };
        ioctl_fionbio(&source, true)?;
        let block = vec![0; BLOCK_BYTES];
        Ok((
            Self {
                source,
                target,
                is_terminal,
                block,
            },
            end,
        ))
    }

    pub fn resize(&self) {
        if let Ok(size) = tcgetwinsize(self.target) {
            let _ = tcsetwinsize(&self.source, size);
        }
    }

    /// What the pseudo-terminal does to output. A pipe does nothing.
    fn output_modes(&self) -> OutputModes {
        if self.is_terminal
            && let Ok(modes) = tcgetattr(&self.source)
        {
            return modes.output_modes;
        }
        OutputModes::empty()
    }

    /// Passes on one block.
    pub fn pass_on(&mut self, recorder: &mut Recorder, terminal: Option<&mut Terminal>) -> Flow {
        let mut length = match read(&self.source, &mut self.block[..]) {
            Ok(length @ 1..) => length,
            Err(Errno::AGAIN | Errno::INTR) => return Flow::Empty,
            _ => return Flow::Closed,
        };
        // What has come already goes on in one write.
        while let Ok(more @ 1..) = read(&self.source, &mut self.block[length..]) {
            length += more;
        }
        let modes = self.output_modes();
        let mut terminal = terminal.filter(|terminal| terminal.is_ours());
        // A terminal is slow to end lines, so a flood goes on as the pseudo-terminal has made it.
        let passes_as_is = terminal.is_some() && length > TERMINAL_READ_BYTES;
        let modes_of_write = if passes_as_is {
            OutputModes::empty()
        } else {
            modes
        };
        if let Some(terminal) = &mut terminal {
            terminal.mirror(modes_of_write);
        }
        if modes_of_write.contains(OutputModes::OPOST | OutputModes::ONLCR) {
            length = drop_added_returns(&mut self.block[..length]);
        }
        // The copy comes first, so that an agent has an error no later than whoever caused it sees it.
        recorder.write(&self.block[..length]);
        let written = write_all(self.target, &self.block[..length]);
        // Between writes the terminal has the command's modes, since other programs may write to it too.
        if let Some(terminal) = terminal {
            terminal.mirror(modes);
        }
        // A command that has outlived its terminal is followed all the same.
        if written.is_err() && !self.is_terminal {
            return Flow::Closed;
        }
        Flow::Passed
    }

    /// The command has ended, and something that it started still writes. That must not fail when we are gone.
    pub fn leave_to_cat(self) -> io::Result<()> {
        ioctl_fionbio(&self.source, false)?;
        let mut cat = Command::new("cat");
        cat.stdin(self.source)
            .stdout(self.target.try_clone_to_owned()?)
            .stderr(Stdio::null());
        cat.spawn().map(drop)
    }
}

/// The pseudo-terminal has put a CR before each line end, and the real one will again. Returns the new length.
fn drop_added_returns(block: &mut [u8]) -> usize {
    let (mut kept, mut from) = (0, 0);
    while let Some(found) = memchr::memchr(b'\n', &block[from..]) {
        let line_end = from + found;
        let text_end = line_end - usize::from(found > 0 && block[line_end - 1] == b'\r');
        block.copy_within(from..text_end, kept);
        kept += text_end - from;
        block[kept] = b'\n';
        (kept, from) = (kept + 1, line_end + 1);
    }
    block.copy_within(from.., kept);
    kept + block.len() - from
}

/// Node leaves a stream that it shares with us non-blocking.
fn write_all(target: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match write(target, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = poll(&mut [PollFd::new(&target.as_fd(), PollFlags::OUT)], None)
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
