//! `tripline`: the command line for people.

mod check;
mod cli;
mod demo;
mod digest;
mod doctor;
mod explain;
mod follow;
mod init;
mod install;
mod naming;
mod presets;
mod report;
mod rules;
mod run;
mod schema;
mod shells;
mod terminal;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use tripline_protocol::text::printable;

use self::cli::{Cli, Command};

fn main() -> ExitCode {
    // In the demo this executable is the hook, and so the copier that the hook gives its shell.
    #[cfg(unix)]
    if let Some(code) = tripline_watch::program::copy_for_shell() {
        return code;
    }
    match run(Cli::parse().command) {
        Ok(code) => code,
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("tripline: {}", printable(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

fn run(command: Command) -> Result<ExitCode> {
    let succeeded = match command {
        Command::Install {
            scope,
            only,
            dry_run,
        } => install::install(scope.into(), only.map(Into::into), dry_run).map(|()| true),
        Command::Uninstall { scope, dry_run } => {
            install::uninstall(scope.map(Into::into), dry_run).map(|()| true)
        }
        Command::Doctor { json, client } => doctor::run(json, client.as_deref()),
        #[cfg(unix)]
        Command::Run {
            lead: true,
            command,
            ..
        } => return run::lead(&command),
        Command::Run { name, command, .. } => return run::run(name, &command),
        Command::Status { json } => report::status(json).map(|()| true),
        Command::Check {
            shell_id,
            within,
            json,
        } => return check::run(shell_id.as_deref(), within, json),
        Command::Add {
            shell_id,
            file,
            triggers,
            options,
            agent,
        } => {
            let triggers = triggers.triggers(&options, &agent)?;
            match file {
                Some(file) => shells::add_file(&file, triggers),
                None => shells::add(&shell_id.unwrap_or_default(), triggers),
            }
            .map(|()| true)
        }
        Command::Remove {
            shell_id,
            patterns,
            presets,
            silence,
        } => shells::remove(&shell_id, patterns, &presets, silence).map(|()| true),
        Command::Mute { shell_id, span } => shells::mute(shell_id.as_deref(), span).map(|()| true),
        Command::Unmute { shell_id } => shells::unmute(shell_id.as_deref()).map(|()| true),
        Command::Ignore { shell_id, regex } => shells::ignore(&shell_id, &regex).map(|()| true),
        Command::Log { shell_id, json } => report::log(shell_id.as_deref(), json).map(|()| true),
        Command::Scan { file, triggers } => follow::scan(&file, &triggers),
        Command::Watch {
            file,
            triggers,
            options,
            from_end,
            shell_id,
        } => follow::watch(&file, &triggers, &options, from_end, shell_id),
        Command::Digest { file, chars } => digest::run(&file, chars).map(|()| true),
        Command::Rules { command } => rules::run(&command),
        Command::Presets { name } => presets::run(name.as_deref()).map(|()| true),
        Command::Init { write } => init::run(write).map(|()| true),
        Command::Schema => schema::run().map(|()| true),
        Command::Explain {
            file,
            hold,
            drop_in,
        } => explain::run(&file, hold, drop_in).map(|()| true),
        Command::Demo { play } if !play.is_empty() => return demo::play(play),
        Command::Demo { .. } => demo::run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tripline", &mut script);
            Ok(io::stdout().write_all(&script).map(|()| true)?)
        }
    }?;
    Ok(if succeeded {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
