//! The state stays small, however long a client runs.

use serde_json::json;

use super::client::Client;
use super::novel_line;
use crate::session::input::{Command, Fact};
use crate::trigger::trigger;
use crate::turn::events::Agent;
use crate::turn::events::CallKind;
use crate::watch::WatchId;

/// The session's size after so many rounds, and after twice as many, must be about the same.
#[track_caller]
fn assert_levels_off(client: &mut Client, rounds: u64, mut round: impl FnMut(&mut Client, u64)) {
    let [earlier, later] = [0, rounds].map(|first| {
        for number in first..first + rounds {
            round(client, number);
        }
        serde_json::to_string(client.session.dispatcher())
            .unwrap()
            .len()
    });
    assert!(
        later <= earlier + earlier / 50,
        "from {earlier} to {later} bytes"
    );
}

#[test]
fn muted_shells_that_have_ended_are_bounded_and_still_counted() {
    for mutes_all in [false, true] {
        let mut client = Client::watching(json!([{"pattern": "E"}]));
        assert_levels_off(&mut client, 300, |client, number| {
            let shell = format!("s{number:03}");
            client.arm(&shell, &Agent::Main, json!([{"pattern": "E"}]));
            let id = WatchId(shell.clone());
            let watch = (!mutes_all).then_some(&id);
            client.obey(Command::Mute { watch, span: None });
            client.print(&shell, "E lost");
            client.end_shell(&shell, 0);
            client.idle(2000);
            assert!(client.session.dispatcher().outbox.waiting().len() <= 200);
        });
        client.obey(Command::Unmute { watch: None });
        for _ in 0..10 {
            client.call(CallKind::Other);
        }
        assert_eq!(client.counted(), 600);
    }
}

#[test]
fn subagents_that_vanish_leave_a_bounded_state() {
    let mut client = Client::watching(json!([{"pattern": "E"}]));
    assert_levels_off(&mut client, 180, |client, number| {
        let (shell, agent) = (
            format!("s{number:03}"),
            Agent::Subagent(format!("{number:03}")),
        );
        let triggers = ["E", "un", "heard"]
            .map(|pattern| json!({"pattern": pattern, "action": "NOTIFY_AGENT_AND_INTERRUPT"}));
        client.arm(&shell, &agent, json!(triggers));
        client.learn(Fact::Fault(format!("fault {number:03}")));
        client.print(&shell, "E unheard");
        assert!(!client.plan_call(&agent, CallKind::Other, false));
        client.end_shell(&shell, 0);
        client.idle(2000);
    });
}

#[test]
fn a_trigger_that_is_armed_again_and_again_leaves_a_bounded_state() {
    let mut client = Client::watching(json!([{"pattern": "E"}]));
    assert_levels_off(&mut client, 150, |client, number| {
        client.obey(Command::Arm {
            watch: &WatchId("a".to_owned()),
            triggers: vec![trigger(json!({"pattern": "E"}))],
            since: None,
        });
        client.print("a", &format!("E {}", novel_line(number + 100)));
        client.idle(200_000);
    });
}

#[test]
fn ever_new_lines_leave_a_bounded_state() {
    let mut client = Client::watching(json!([{"pattern": "E"}]));
    assert_levels_off(&mut client, 150, |client, number| {
        client.print("a", &format!("E {}", novel_line(number + 100)));
        client.idle(200_000);
    });
}
