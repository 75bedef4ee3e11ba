//! What the hooks module asks of us. Each request is one JSON object, and so is each answer.

use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tripline_protocol::hook::Hook;
use tripline_protocol::host::tool::ShellCall;
use tripline_protocol::text::inert;

use super::driver::Driver;
use super::presence::find_client;
use super::servers;
use super::{briefing, launch, sandbox, tool, wording};
use crate::store::Store;
use crate::trigger::declare;
use crate::turn::events::{Decision, HostEvent};

/// Answers the request that the input's `reason` names.
pub fn answer(hook: &Hook) -> Result<()> {
    let answer = match &*hook.input.reason {
        "describe" => json!({"lesson": briefing::module_lesson(hook), "tool": wording::tool()}),
        // The module of a05b15b asks. The environment file has set the variable already.
        "unbuffer-python" => json!({}),
        "put-triggers-aside" => put_triggers_aside(hook)?,
        "name-logs" => json!({"logs": servers::configured_logs(hook)}),
        "see-redirect" => json!(sandbox::redirect_as_seen(hook)?),
        "compare-redirect" => {
            sandbox::compare_redirect(hook)?;
            json!({})
        }
        "find-file" => match tool::file_to_check(hook) {
            Ok(path) => json!({"path": path}),
            Err(error) => json!({"error": inert(&format!("{error:#}"))}),
        },
        "run-tool" => json!(tool::run(hook)),
        "open-turn" => return open_turn(hook),
        other => bail!(
            "the module asks for `{other}`, which this version does not know; run `tripline install`"
        ),
    };
    Ok(writeln!(io::stdout(), "{answer}")?)
}

/// Keeps a shell call's triggers for its hooks, and gives the description without them. The client
/// shows that as the task's name.
fn put_triggers_aside(hook: &Hook) -> Result<Value> {
    let call: ShellCall = hook.input.tool_input()?;
    let Some(declared) = launch::written_declaration(&call) else {
        return Ok(json!({"description": &*call.description}));
    };
    let client = find_client(hook)?.context("the command hooks have not run in this session")?;
    client.write_note(&launch::triggers_note(&hook.input), declared)?;
    Ok(json!({"description": declare::without_declaration(&call.description)}))
}

/// Prints the events that the first request after an abort should hold, if no hook brings them.
fn open_turn(hook: &Hook) -> Result<()> {
    let Some(client) = find_client(hook)? else {
        return Ok(());
    };
    let mut driver = Driver::new(Store::new(client), &hook.environment);
    if !driver.store.begin()? {
        return Ok(());
    }
    let decision = driver.decide(hook, &HostEvent::TurnStarted)?;
    driver.store.stage()?;
    if let Decision::HandOver(events) = decision {
        writeln!(
            io::stdout(),
            "{}",
            json!({"text": wording::events(&events)})
        )?;
    }
    driver.store.commit()
}
