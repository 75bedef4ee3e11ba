//! On Windows the command keeps the console's keys and Ctrl-C, and its output comes through pipes.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::{INSIDE, Recorder, cannot_start};

/// Windows itself finds only an `.exe`, and npm is a `.cmd`.
fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(which::which(&words[0]).unwrap_or(words[0].clone().into()));
    command.args(&words[1..]).env(INSIDE, "1");
    command
}

/// Keeps Ctrl-C from ending us before the command.
fn note_interrupts() -> io::Result<Arc<AtomicBool>> {
    let was_interrupted = Arc::default();
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::clone(&was_interrupted))?;
    Ok(was_interrupted)
}

/// An `ExitCode` has only eight bits.
fn end_as(mut child: Child) -> Result<ExitCode> {
    std::process::exit(child.wait()?.code().unwrap_or(1))
}

pub fn run_alone(words: &[OsString]) -> Result<ExitCode> {
    note_interrupts()?;
    match command(words).spawn() {
        Ok(child) => end_as(child),
        Err(error) => Ok(cannot_start(&words[0], &error)),
    }
}

pub fn run(words: &[OsString], recorder: Recorder) -> Result<ExitCode> {
    let was_interrupted = note_interrupts()?;
    let mut child = match command(words)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
    {
        Ok(child) => child,
        Err(error) => return Ok(cannot_start(&words[0], &error)),
    };
    let recorder = Mutex::new(recorder);
    let pass_on = |source: &mut dyn Read, target: &mut dyn Write| -> io::Result<()> {
        let mut block = vec![0; 64 << 10];
        while let length @ 1.. = source.read(&mut block)? {
            if let Ok(mut recorder) = recorder.lock() {
                recorder.is_paused = was_interrupted.load(Ordering::Relaxed);
                recorder.write(&block[..length]);
            }
            // A console refuses text that is not UTF-8, and the command must run on.
            match target
                .write_all(&block[..length])
                .and_then(|()| target.flush())
            {
                Err(error) if error.kind() != io::ErrorKind::InvalidData => return Err(error),
                _ => {}
            }
        }
        Ok(())
    };
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    std::thread::scope(|scope| {
        scope.spawn(|| stderr.map(|mut source| pass_on(&mut source, &mut io::stderr())));
        stdout.map(|mut source| pass_on(&mut source, &mut io::stdout()));
    });
    drop(recorder);
    end_as(child)
}
