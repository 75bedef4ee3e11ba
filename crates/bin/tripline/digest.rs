//! `tripline digest`.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tripline_protocol::config::Config;
use tripline_protocol::text::printable;
use tripline_setup::scope::Places;
use tripline_watch::digest::{MOST_CHARS, of_stream};
use tripline_watch::redact::{Redaction, config_problems};

pub fn run(file: &Path, chars: usize) -> Result<()> {
    ensure!(
        (1..=MOST_CHARS).contains(&chars),
        "--chars takes a number from 1 to {MOST_CHARS}"
    );
    ensure!(!file.is_dir(), "{} is a folder", file.display());
    let redaction = redaction()?;
    let lines = if file == Path::new("-") {
        of_stream(io::stdin().lock(), chars, &redaction).context("cannot read stdin")?
    } else {
        File::open(file)
            .and_then(|source| of_stream(source, chars, &redaction))
            .with_context(|| format!("cannot read {}", file.display()))?
    };
    let mut stdout = io::stdout().lock();
    for line in lines {
        writeln!(stdout, "{line}")?;
    }
    Ok(())
}

/// A mistake in the config may leave a secret showing, so each is named.
fn redaction() -> Result<Redaction> {
    let places = Places::here()?;
    let config = Config::load(&places.environment, &places.project);
    for problem in config
        .problems
        .iter()
        .chain(&config_problems(&config.redact))
    {
        eprintln!("tripline: {}", printable(problem));
    }
    Ok(Redaction::from_config(&config.redact))
}
