//! `tripline demo`: plays the client's part, and shows what the hooks answer.
//!
//! `cargo run` builds this executable alone, so the demo starts it again as each hook and as each sample program.

mod breakage;
#[cfg(unix)]
mod piped;

use std::ffi::OsString;
use std::fs::{self, File};
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tripline_protocol::text::printable;
use tripline_setup::sample::{self, Sandbox};

use crate::terminal::{BOLD, DIM, GREEN, PLAIN, RED, line, say};

const SERVER_OUTPUT: [&str; 3] = [
    "> webpack serve",
    "asset \x1b[32mmain.js\x1b[0m 1.19 KiB [emitted]",
    "webpack \x1b[1;32mcompiled successfully\x1b[0m in 412 ms\nLocal: http://localhost:8080/",
];

/// One part of the demo, in a process of its own.
pub fn play(words: Vec<OsString>) -> Result<ExitCode> {
    let mut words = words.into_iter();
    match words.next().as_ref().and_then(|part| part.to_str()) {
        Some("guard") => Ok(tripline_guard::program::main(words)),
        Some("watch") => Ok(tripline_watch::program::main(
            words,
            tripline_guard::detect::is_guarded,
            tripline_guard::watcher::after_watcher,
        )),
        Some("server") => {
            for text in SERVER_OUTPUT {
                std::thread::sleep(Duration::from_millis(250));
                println!("{text}");
            }
            Ok(ExitCode::SUCCESS)
        }
        Some("checker") => {
            let source = words.next().context("the checker needs a file")?;
            breakage::check_on_each_change(source.as_ref())?;
            Ok(ExitCode::SUCCESS)
        }
        _ => bail!("the demo has no such part"),
    }
}

fn part(words: &[&str]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["demo", "--play"]).args(words);
    Ok(command)
}

/// False if a story did not happen.
pub fn run() -> Result<bool> {
    match tell_stories() {
        Err(error) if !error.is::<std::io::Error>() => {
            eprintln!(
                "tripline: the demo failed: {}",
                printable(&format!("{error:#}"))
            );
            Ok(false)
        }
        outcome => outcome.map(|()| true),
    }
}

fn tell_stories() -> Result<()> {
    #[cfg(unix)]
    {
        piped::show(&Sandbox::new()?, part)?;
        say("")?;
    }
    breakage::show(&Sandbox::new()?, part)?;
    say("")?;
    let sandbox = Sandbox::new()?;
    watcher(&sandbox)?;
    say("")?;
    guard(&sandbox)
}

fn watcher(sandbox: &Sandbox) -> Result<()> {
    let (output, triggers) = (
        sandbox.path("server.log"),
        json!([{"pattern": "compiled successfully", "note": "run the tests"}]),
    );
    line(&[
        (BOLD, "A trigger. "),
        (
            PLAIN,
            "The agent starts a sample server in the background and ends its turn.",
        ),
    ])?;
    line(&[
        (DIM, "  declared  "),
        (PLAIN, &format!("triggers={triggers}")),
    ])?;
    let mut server = part(&["server"])?.stdout(File::create(&output)?).spawn()?;
    let wake = sandbox.run_hook(
        &mut part(&["watch", "--wait"])?,
        &sample::shell_started("b1", &output, &triggers),
    );
    server.wait()?;
    let wake = wake?;
    ensure!(
        wake.code == Some(2),
        "the waiter did not wake: {}",
        wake.stderr
    );
    for text in anstream::adapter::strip_str(&fs::read_to_string(&output)?)
        .to_string()
        .lines()
    {
        line(&[(DIM, "  printed   "), (PLAIN, text)])?;
    }
    Ok(wake
        .stderr
        .lines()
        .try_for_each(|event| line(&[(GREEN, "  woken by  "), (PLAIN, event)]))?)
}

fn guard(sandbox: &Sandbox) -> Result<()> {
    let call = json!({"prompt": "Review the change", "run_in_background": true});
    line(&[
        (BOLD, "The guard. "),
        (
            PLAIN,
            "In a session that a chat bridge drives, the agent detaches a subagent.",
        ),
    ])?;
    line(&[(DIM, "  called    "), (PLAIN, &format!("Agent {call}"))])?;
    let input = sandbox.guarded_call("Agent", call)?;
    let answer = |words: &[&str]| -> Result<Value> {
        let printed = sandbox.run_hook(&mut part(words)?, &input)?.stdout;
        Ok(serde_json::from_str::<Value>(&printed).context("the guard did not answer")?["hookSpecificOutput"]
            .take())
    };
    let (denial, held) = (answer(&["guard"])?, answer(&["guard", "--hold"])?);
    ensure!(
        denial["permissionDecision"] == "deny"
            && held["updatedInput"]["run_in_background"] == false,
        "the guard let the subagent detach"
    );
    let decision = json!({"permissionDecision": denial["permissionDecision"], "permissionDecisionReason": denial["permissionDecisionReason"]});
    line(&[(RED, "  drop-in   "), (PLAIN, &decision.to_string())])?;
    Ok(line(&[
        (GREEN, "  --hold    "),
        (
            PLAIN,
            &json!({"updatedInput": held["updatedInput"]}).to_string(),
        ),
    ])?)
}
