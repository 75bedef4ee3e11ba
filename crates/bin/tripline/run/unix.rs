//! Passes output, keys and signals between the person and the command, until that ends.
//!
//! If the command would have had the whole terminal, it gets a pseudo-terminal of its own, under a `leader`. Otherwise
//! it stays in our process group and keeps our stdin, so that keys reach it by themselves, and only its output is ours.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, read, write};
use rustix::process::{
    Pid, Signal, WaitOptions, WaitStatus, getpid, kill_current_process_group, kill_process,
    kill_process_group, waitpid,
};
use rustix::stdio::{stdin, stdout};
use rustix::termios::tcgetpgrp;
use signal_hook::consts::signal::{
    SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH,
};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::outputs::{self, Flow, Output};
use super::terminal::{Key, Terminal};
use super::{INSIDE, Recorder, cannot_start};

const ENDING: [i32; 4] = [SIGINT, SIGQUIT, SIGTERM, SIGHUP];
const OTHERS: [i32; 5] = [SIGUSR1, SIGUSR2, SIGCHLD, SIGWINCH, SIGCONT];
/// No signal says that `fg` has brought a running job to the foreground, so we look this often.
const LOOK_FOR_FOREGROUND: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 100_000_000,
};
/// No pipe holds more reads than this. Further output comes from a process that the command has left running.
const LAST_BLOCKS: usize = 64;

pub fn run_alone(words: &[OsString]) -> Result<ExitCode> {
    let error = Command::new(&words[0]).args(&words[1..]).exec();
    Ok(cannot_start(&words[0], &error))
}

pub fn run(words: &[OsString], recorder: Recorder) -> Result<ExitCode> {
    let terminal = Terminal::if_free();
    let prepared = if terminal.is_some() {
        under_leader(words)
    } else {
        beside_us(words)
    };
    let (mut command, outputs) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => {
            drop(recorder);
            super::warn(&anyhow::Error::new(error).context("cannot make a terminal or a pipe"));
            return run_alone(words);
        }
    };
    let child = match command.env(INSIDE, "1").spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) => return Ok(cannot_start(&words[0], &error)),
    };
    // It holds the command's ends of the outputs.
    drop(command);
    // Only now, so that the command still ignores the signals that we were started to ignore.
    let (reader, writer) = UnixStream::pair()?;
    let signals = SignalDelivery::with_pipe(
        reader,
        writer,
        WithRawSiginfo,
        ENDING.into_iter().chain(OTHERS),
    )?;
    let relay = Relay {
        child,
        outputs,
        terminal,
        signals,
        recorder,
        keys: Vec::new(),
    };
    Ok(end_as(relay.run()?))
}

fn under_leader(words: &[OsString]) -> io::Result<(Command, Vec<Output>)> {
    let (output, end) = Output::to(stdout())?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["run", "--lead", "--"]).args(words);
    command
        .stdin(end.try_clone()?)
        .stdout(end.try_clone()?)
        .stderr(end);
    Ok((command, vec![output]))
}

fn beside_us(words: &[OsString]) -> io::Result<(Command, Vec<Output>)> {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    // Whoever kills us means the command.
    // SAFETY: one system call, which is safe after a fork.
    #[cfg(target_os = "linux")]
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(|| {
            Ok(rustix::process::set_parent_process_death_signal(Some(
                Signal::KILL,
            ))?)
        })
    };
    let outputs = outputs::for_command(&mut command)?;
    Ok((command, outputs))
}

/// A shell tells a signal from an exit code: it breaks off a loop after Ctrl-C, and not after code 130.
pub fn end_as(status: WaitStatus) -> ExitCode {
    if let Some(signal) = status.terminating_signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        return ExitCode::from(128 + signal as u8);
    }
    ExitCode::from(status.exit_status().unwrap_or(1) as u8)
}

struct Relay {
    /// The leader if there is a `terminal`, and else the command.
    child: Pid,
    /// With a `terminal` there is one, which takes the keys too.
    outputs: Vec<Output>,
    terminal: Option<Terminal>,
    signals: SignalDelivery<UnixStream, WithRawSiginfo>,
    recorder: Recorder,
    /// Typed, and not yet taken by the pseudo-terminal.
    keys: Vec<u8>,
}

impl Relay {
    fn run(mut self) -> io::Result<WaitStatus> {
        // The child may have ended before its signal had a handler.
        let mut child_has_news = true;
        loop {
            if child_has_news && let Some(status) = self.check_child()? {
                self.drain();
                for output in self.outputs {
                    let _ = output.leave_to_cat();
                }
                return Ok(status);
            }
            let (has_signals, has_keys) = self.sleep();
            self.pass_output();
            self.pass_keys(has_keys);
            child_has_news = has_signals && self.pass_signals();
        }
    }

    /// Whether we are in the foreground, if there is a `terminal`.
    fn take_terminal(&mut self) -> Option<bool> {
        let terminal = self.terminal.as_mut()?;
        if !terminal.is_ours() {
            terminal.take();
            // No signal has told of a new size meanwhile.
            self.outputs.iter().for_each(Output::resize);
        }
        Some(terminal.is_ours())
    }

    /// Returns whether there are signals, and keys.
    fn sleep(&mut self) -> (bool, bool) {
        let is_in_foreground = self.take_terminal();
        let keyboard = stdin();
        let mut waited_for = vec![PollFd::new(self.signals.get_read(), PollFlags::IN)];
        let reads_keys = is_in_foreground == Some(true) && self.keys.is_empty();
        waited_for.extend(reads_keys.then(|| PollFd::new(&keyboard, PollFlags::IN)));
        let events = if self.keys.is_empty() {
            PollFlags::IN
        } else {
            PollFlags::IN | PollFlags::OUT
        };
        waited_for.extend(
            self.outputs
                .iter()
                .map(|output| PollFd::new(&output.source, events)),
        );
        let timeout = (is_in_foreground == Some(false)).then_some(&LOOK_FOR_FOREGROUND);
        // A signal breaks this off, and shows in the next round.
        let _ = poll(&mut waited_for, timeout);
        let is_ready = |index: usize| !waited_for[index].revents().is_empty();
        (is_ready(0), reads_keys && is_ready(1))
    }

    /// False if there was none.
    fn pass_output(&mut self) -> bool {
        let mut had_any = false;
        self.outputs.retain_mut(|output| {
            let flow = output.pass_on(&mut self.recorder, self.terminal.as_mut());
            had_any |= flow == Flow::Passed;
            flow != Flow::Closed
        });
        had_any
    }

    fn drain(&mut self) {
        for _ in 0..LAST_BLOCKS {
            if !self.pass_output() {
                break;
            }
        }
    }

    fn pass_keys(&mut self, has_new: bool) {
        let mut typed = [0; 1024];
        let length = match has_new.then(|| read(stdin(), &mut typed)) {
            None | Some(Err(Errno::AGAIN | Errno::INTR)) => 0,
            Some(Ok(length @ 1..)) => length,
            // The terminal is closed. Its shell sends the hangup, unless the person has asked it not to.
            Some(_) => {
                self.terminal.iter_mut().for_each(Terminal::give_back);
                0
            }
        };
        let Some(output) = self.outputs.first() else {
            return;
        };
        self.keys.extend(&typed[..length]);
        if length > 0 {
            let key = Key::last_of(&self.keys, output.source.as_fd());
            self.recorder.is_paused = matches!(key, Key::Ends(_));
            if let Key::Ends(Some(signal)) = key {
                // The other programs of a script, such as npm, would have had it too.
                let _ = kill_current_process_group(signal);
            }
        }
        if !self.keys.is_empty() {
            match write(&output.source, &self.keys) {
                Ok(taken) => _ = self.keys.drain(..taken),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(_) => self.keys.clear(),
            }
        }
    }

    /// Returns whether the child has stopped or ended.
    fn pass_signals(&mut self) -> bool {
        let mut child_has_news = false;
        for info in self.signals.pending() {
            // SAFETY: the system fills in the sender for each signal that we handle.
            #[allow(unsafe_code)]
            let sender = Pid::from_raw(unsafe { info.si_pid() });
            match info.si_signo {
                SIGCHLD => child_has_news = true,
                SIGWINCH | SIGCONT => self.outputs.iter().for_each(Output::resize),
                _ if sender == Some(getpid()) => {}
                number => self.pass_signal(number, sender),
            }
        }
        child_has_news
    }

    /// A signal with no sender comes from the terminal, which has sent it to our whole group.
    fn pass_signal(&mut self, number: i32, sender: Option<Pid>) {
        self.recorder.is_paused |= ENDING.contains(&number);
        let Some(signal) = Signal::from_named_raw(number) else {
            return;
        };
        let own_terminal = self.outputs.first().filter(|_| self.terminal.is_some());
        let _ = match own_terminal.map(|output| tcgetpgrp(&output.source)) {
            Some(Ok(group)) => kill_process_group(group, signal),
            // A hangup goes to the leader of a session alone, and we may be that.
            None if sender.is_none() && number != SIGHUP => Ok(()),
            _ => kill_process(self.child, signal),
        };
    }

    /// How it has ended, if it has.
    fn check_child(&mut self) -> io::Result<Option<WaitStatus>> {
        // A command in our own group is stopped along with us.
        let stops = if self.terminal.is_some() {
            WaitOptions::UNTRACED
        } else {
            WaitOptions::empty()
        };
        match waitpid(Some(self.child), WaitOptions::NOHANG | stops)? {
            Some((_, status)) if status.stopped() => {
                self.drain();
                self.terminal.iter_mut().for_each(Terminal::give_back);
                // This returns at `fg` or `bg`.
                kill_current_process_group(Signal::TSTP)?;
                self.take_terminal();
                kill_process(self.child, Signal::CONT)?;
                Ok(None)
            }
            ended => Ok(ended.map(|(_, status)| status)),
        }
    }
}
