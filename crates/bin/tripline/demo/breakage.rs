//! A story of the demo: an edit breaks a watcher that has no trigger, and the agent is told.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tripline_protocol::platform::POLL_INTERVAL;
use tripline_setup::sample::Sandbox;

use crate::terminal::{BOLD, DIM, GREEN, PLAIN, line};

/// Makes the command that plays one part of the demo.
pub type Part = fn(&[&str]) -> Result<Command>;

const SOURCE: &str = "cart.ts";
const OUTPUT: &str = "checker.log";
const KNOWN_NAMES: [&str; 2] = ["price", "count"];

/// A tiny type checker in watch mode. It ends when its input is closed.
pub fn check_on_each_change(source: &Path) -> Result<()> {
    let input = thread::spawn(|| io::stdin().read_to_end(&mut Vec::new()));
    let mut checked = String::new();
    while !input.is_finished() {
        let text = fs::read_to_string(source)?;
        // The file is empty for a moment while it is written.
        if text != checked && !text.is_empty() {
            check(&text);
            checked = text;
        }
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

fn check(text: &str) {
    println!("File change detected. Starting incremental compilation...");
    let mut errors = 0;
    for name in text.split(" * ") {
        if !KNOWN_NAMES.contains(&name) {
            println!("{SOURCE}(1,1): error TS2304: Cannot find name '{name}'.");
            errors += 1;
        }
    }
    println!("Found {errors} errors. Watching for file changes.");
}

pub fn show(sandbox: &Sandbox, part: Part) -> Result<()> {
    line(&[
        (BOLD, "With nothing configured. "),
        (
            PLAIN,
            "The agent starts a sample type checker in the background, and edits twice.",
        ),
    ])?;
    let client = Client { sandbox, part };
    fs::write(sandbox.path(SOURCE), "price")?;
    let mut checker = part(&["checker"])?
        .arg(sandbox.path(SOURCE))
        .stdin(Stdio::piped())
        .stdout(File::create(sandbox.path(OUTPUT))?)
        .spawn()?;
    while fs::read(sandbox.path(OUTPUT))?.is_empty() {
        ensure!(checker.try_wait()?.is_none(), "the checker has ended");
        thread::sleep(POLL_INTERVAL);
    }
    client.start_shell()?;
    let after_good_edit = client.turn_with_edit("price * count")?;
    let after_break = client.turn_with_edit("cost * count")?;
    checker.wait()?;
    ensure!(
        after_good_edit.is_empty(),
        "the agent was told of a good edit"
    );
    ensure!(
        after_break.contains("TS2304"),
        "the agent was not told of its break"
    );
    Ok(())
}

/// Sends the hook what Claude Code would.
struct Client<'a> {
    sandbox: &'a Sandbox,
    part: Part,
}

impl Client<'_> {
    fn start_shell(&self) -> Result<()> {
        self.hook("UserPromptSubmit", json!({"prompt": "Start the checker"}))?;
        let call = json!({"command": "tsc --watch", "run_in_background": true, "description": "Type check"});
        let shell =
            json!({"backgroundTaskId": "b1", "backgroundOutputPath": self.sandbox.path(OUTPUT)});
        let started = json!({"tool_name": "Bash", "tool_input": call, "tool_response": shell});
        self.hook("PostToolUse", started)?;
        self.hook("Stop", json!({}))?;
        Ok(())
    }

    /// Returns what the agent was told.
    fn turn_with_edit(&self, text: &str) -> Result<String> {
        let source = self.sandbox.path(SOURCE);
        let call =
            json!({"tool_name": "Write", "tool_use_id": text, "tool_input": {"file_path": source}});
        self.hook("UserPromptSubmit", json!({"prompt": "Change the total"}))?;
        self.hook("PreToolUse", call.clone())?;
        fs::write(&source, text)?;
        line(&[(DIM, "  edited    "), (PLAIN, &format!("{SOURCE}: {text}"))])?;
        let mut told = self.hook("PostToolBatch", json!({"tool_calls": [call]}))?;
        told += &self.hook("Stop", json!({}))?;
        let events = Vec::from_iter(told.lines().filter(|text| text.starts_with('{')));
        if events.is_empty() {
            line(&[
                (GREEN, "  quiet     "),
                (PLAIN, "the turn ends, and nothing is sent"),
            ])?;
        }
        for event in events {
            line(&[(GREEN, "  told      "), (PLAIN, event)])?;
        }
        Ok(told)
    }

    /// Returns what the hook has for the model. The session is guarded, so that a break comes within the turn.
    fn hook(&self, event: &str, input: Value) -> Result<String> {
        self.sandbox
            .tell(&mut (self.part)(&["watch"])?, event, input)
    }
}
