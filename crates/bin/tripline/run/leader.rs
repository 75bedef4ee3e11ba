//! The process between us and the command, which leads the session of the pseudo-terminal as a shell would.
//!
//! The system ignores Ctrl-Z for a process group with no parent in its session, so the command cannot lead that itself.
//! The leader stops when the command stops, and ends as it ends.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::Result;
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, ioctl_tiocsctty, kill_process, kill_process_group, setsid,
    waitpid,
};
use rustix::stdio::stdin;
use rustix::termios::tcsetpgrp;

use super::cannot_start;
use super::unix::end_as;

pub fn lead(words: &[OsString]) -> Result<ExitCode> {
    setsid()?;
    ioctl_tiocsctty(stdin())?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).process_group(0);
    // SAFETY: the function makes only system calls, which are safe after a fork.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(take_foreground)
    };
    let child = command.spawn();
    let outcome = child.map(|child| follow(Pid::from_child(&child)));
    // Our end hangs up on the foreground group, and what the command has left running must not get that.
    let _ = take_foreground();
    match outcome {
        Ok(status) => Ok(end_as(status?)),
        Err(error) => Ok(cannot_start(&words[0], &error)),
    }
}

fn follow(command: Pid) -> io::Result<rustix::process::WaitStatus> {
    loop {
        match waitpid(Some(command), WaitOptions::UNTRACED)? {
            Some((_, status)) if !status.stopped() => return Ok(status),
            _ => {
                kill_process(getpid(), Signal::STOP)?;
                let _ = kill_process_group(command, Signal::CONT);
            }
        }
    }
}

/// A process in the background is stopped for this, unless it ignores that signal.
#[allow(unsafe_code)]
fn take_foreground() -> io::Result<()> {
    // SAFETY: no handler is installed. The signal is ignored, and then put back as it was.
    let before = unsafe { libc::signal(libc::SIGTTOU, libc::SIG_IGN) };
    let outcome = tcsetpgrp(stdin(), getpid());
    unsafe { libc::signal(libc::SIGTTOU, before) };
    Ok(outcome?)
}
