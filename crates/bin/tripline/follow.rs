//! `tripline scan` and `tripline watch`.

use std::cell::RefCell;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use tripline_watch::event::Event;
use tripline_watch::follow::{self, Source, Start};

use crate::cli::{AgentFlags, TriggerFlags, WaitFlags};
use crate::terminal;

/// True if anything matched.
pub fn scan(file: &Path, flags: &TriggerFlags) -> Result<bool> {
    let triggers = flags.triggers(&WaitFlags::default(), &AgentFlags::default())?;
    let input = terminal::input(file)?;
    let shell = file.to_string_lossy();
    let output = RefCell::new(BufWriter::with_capacity(64 << 10, io::stdout().lock()));
    let emit = |event: &Event| writeln!(output.borrow_mut(), "{}", event.to_json());
    let flush = || output.borrow_mut().flush();
    let is_regular = input.metadata().is_ok_and(|metadata| metadata.is_file());
    let events = if is_regular {
        // Stdin is read from where it stands.
        let source = if (&input).stream_position().is_ok_and(|at| at == 0) {
            Source::Finished(input)
        } else {
            Source::Stream(Box::new(input))
        };
        follow::scan(source, &shell, triggers, emit)
    } else {
        follow::scan_live(input, &shell, triggers, emit, flush)
    };
    // The events before a failed read are printed too.
    let flushed = flush();
    let events = events.with_context(|| format!("cannot scan {}", file.display()))?;
    flushed?;
    Ok(events > 0)
}

/// False if `--within` ran out.
pub fn watch(
    file: &Path,
    flags: &TriggerFlags,
    options: &WaitFlags,
    from_end: bool,
    shell_id: Option<String>,
) -> Result<bool> {
    anyhow::ensure!(
        file != Path::new("-"),
        "watch follows a file; for stdin, use `tripline scan -`"
    );
    let triggers = flags.triggers(options, &AgentFlags::default())?;
    let shell = shell_id.unwrap_or_else(|| file.display().to_string());
    let start = if from_end {
        Start::End
    } else {
        Start::Beginning
    };
    let emit = |event: &Event| writeln!(io::stdout(), "{}", event.to_json());
    follow::watch(start, file, &shell, triggers, options.once, emit)
        .with_context(|| format!("cannot watch {}", file.display()))
}
