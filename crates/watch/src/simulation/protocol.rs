//! Single stories of wakes, interrupts and their acknowledgement.

use std::time::Duration;

use serde_json::{Value, json};
use tripline_protocol::client::SLOW_WAKE;

use super::client::{Client, Mishap, Setup, Traces};
use super::novel_line;
use crate::durations::CLIENT_LAG;
use crate::event::{Event, render, seqs_in};
use crate::outbox::batch::BATCH_BYTES;
use crate::session::input::{Command, Fact};
use crate::turn::events::CallKind;
use crate::turn::events::{Agent, Decision, HostEvent, PromptKind, Seq, StillRunning, WaiterStart};
use crate::watch::WatchId;

fn fatal() -> Value {
    json!([{"pattern": "FATAL", "action": "NOTIFY_AGENT_AND_INTERRUPT", "context": 0}])
}

/// Takes a wake from the waiter, which the client has yet to hear of.
fn unheard_wake(client: &mut Client) -> Vec<Event> {
    let question = HostEvent::WaiterAsks(client.waiter.unwrap());
    match client.step(&question, client.now).decision {
        Decision::Wake(events) => events,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_interrupt_goes_ahead_of_notifications_that_fill_a_delivery() {
    let mut client = Client::watching(fatal());
    let shells = ["b", "c", "d"];
    for shell in shells {
        client.arm(shell, &Agent::Main, json!([{"pattern": "<", "context": 0}]));
    }
    for (number, shell) in (0..40).zip(shells.into_iter().cycle()) {
        client.print(
            shell,
            &format!("{} {}", novel_line(number), "<".repeat(150)),
        );
    }
    client.print("a", "FATAL");
    client.answer();
    let first = &client.seen[0].events;
    assert!(render(first).contains("FATAL"));
    assert!(render(first).len() <= BATCH_BYTES);
    assert!(first.len() < 20);
}

#[test]
fn interrupts_that_never_end_still_let_calls_through() {
    for (are_alike, expected_runs) in [(true, 12..=15), (false, 7..=10)] {
        let mut client = Client::watching(fatal());
        client.type_message();
        let mut runs = 0;
        for number in 0..30 {
            let detail = if are_alike {
                "again".to_owned()
            } else {
                novel_line(number)
            };
            client.print("a", &format!("FATAL {detail}"));
            client.now = client.now + Duration::from_secs(3600);
            runs += u32::from(client.call(CallKind::Other));
        }
        assert!(expected_runs.contains(&runs), "{runs} calls ran");
    }
}

#[test]
fn only_its_own_prompt_or_a_later_typed_one_acknowledges_a_wake() {
    let mut client = Client::watching(fatal());
    client.print("a", r#"FATAL ,"seq":7, y"#);
    let wake = render(&unheard_wake(&mut client));
    assert_eq!(Vec::from_iter(seqs_in(&wake)), [1]);

    let typed = PromptKind::Typed {
        guarded: false,
        reported_on_enter: false,
    };
    client.now = client.now + Duration::from_secs(2);
    for (kind, acknowledges) in [
        (
            PromptKind::TaskNews {
                was_stopped: false,
                ended: None,
                exit_code: None,
            },
            false,
        ),
        (PromptKind::Wake(vec![Seq(7)]), false),
        (PromptKind::Wake(vec![Seq(1)]), true),
        (typed, true),
    ] {
        let before = client.session.clone();
        client.learn(Fact::Happened(&HostEvent::Prompt { kind, turn: None }));
        let after = std::mem::replace(&mut client.session, before);
        let is_in_flight = after
            .dispatcher()
            .has_unseen_interrupt(&Agent::Main, client.now);
        assert_eq!(is_in_flight, !acknowledges);
    }
}

#[test]
fn a_prompt_brings_what_is_due_whichever_of_its_hooks_is_first() {
    for waiter_is_quicker in [false, true] {
        let mut client = Client::watching(fatal());
        client.waiter_is_quicker = waiter_is_quicker;
        client.kill_helpers();
        client.print("a", "FATAL");
        client.wait(1000);
        client.type_message();
        assert_eq!((client.counted(), client.wakes_in_a_turn), (1, 0));
    }
}

#[test]
fn a_waiter_wakes_after_all_if_the_other_hook_of_its_prompt_never_comes() {
    let mut client = Client::watching(fatal());
    client.now = client.now + Duration::from_secs(1);
    let at = client.now;
    client.waiter = Some(WaiterStart {
        at,
        is_by_prompt: true,
    });
    client.print("a", "FATAL");
    client.idle(5000);
    assert_eq!(client.seen[0].at, at + CLIENT_LAG);
}

#[test]
fn after_six_quick_wakes_a_waiter_must_age_until_a_call() {
    let mut client = Client::watching(json!([{"pattern": ".", "context": 0}]));
    for number in 0..7 {
        client.print("a", &novel_line(number));
        client.idle(100);
    }
    assert_eq!(client.seen.len(), 6);
    client.idle(SLOW_WAKE.as_millis() as u64);
    let waited = client.seen[6].at.since(client.seen[5].at);
    assert_eq!(waited, SLOW_WAKE);

    client.print("a", &novel_line(7));
    client.wait(SLOW_WAKE.as_millis() as u64);
    client.call(CallKind::Other);
    client.answer();
    client.print("a", &novel_line(8));
    client.idle(100);
    assert_eq!(client.seen.len(), 9);
}

#[test]
fn with_no_transcript_a_lost_wake_comes_again_after_a_tool_call_with_its_seq() {
    let mut client = Client::new(Setup {
        traces: Traces::None,
        ..Setup::default()
    });
    client.type_message();
    client.arm("a", &Agent::Main, fatal());
    client.print("a", "FATAL");
    client.mishap = Some(Mishap::KilledAfterCommit);
    client.wait(2000);
    assert_eq!(
        [(); 3].map(|()| client.call(CallKind::Other)),
        [false, false, true]
    );
    let seqs: Vec<_> = client.events().iter().map(|event| event.seq).collect();
    assert_eq!(seqs, [Some(1)]);
}

#[test]
fn a_wake_that_the_transcript_shows_needs_no_prompt() {
    let mut client = Client::watching(fatal());
    client.print("a", "FATAL");
    let wake = unheard_wake(&mut client);
    assert!(!client.call(CallKind::Other));
    client.show(&Agent::Main, wake);
    assert!(client.call(CallKind::Other));
    assert_eq!(client.counted(), 1);
}

#[test]
fn each_interrupt_denies_the_next_call_however_many_came_before() {
    for detail in [
        novel_line,
        |number: u64| number.to_string(),
        |_| String::new(),
    ] {
        let mut client = Client::watching(fatal());
        client.type_message();
        for number in 0..30 {
            client.print("a", &format!("FATAL {}", detail(number)));
            client.wait(1000);
            assert_eq!(
                [(); 2].map(|()| client.call(CallKind::Other)),
                [false, true],
                "at {number}"
            );
        }
    }
}

#[test]
fn each_new_interrupt_cuts_a_call_short_and_wakes_the_agent() {
    let mut client = Client::new(Setup {
        has_module: true,
        ..Setup::default()
    });
    client.type_message();
    client.arm("a", &Agent::Main, fatal());
    for number in 0..20 {
        assert!(client.plan_call(&Agent::Main, CallKind::Other, false));
        client.print("a", &format!("FATAL {}", novel_line(number)));
        client.wait(500);
        client.wait(500);
        assert_eq!(client.counted(), number + 1);
    }
}

#[test]
fn a_stop_match_spares_a_muted_shell_and_is_told_afterwards() {
    let mut client =
        Client::watching(json!([{"pattern": "FATAL", "action": "NOTIFY_AGENT_AND_STOP"}]));
    client.setup.has_module = true;
    let shell = WatchId("a".to_owned());
    client.obey(Command::Mute {
        watch: Some(&shell),
        span: None,
    });
    client.print("a", "FATAL");
    client.idle(500);
    client.obey(Command::Unmute {
        watch: Some(&shell),
    });
    client.idle(500);
    assert_eq!(client.stopped, []);

    client.type_message();
    assert_eq!(
        (client.counted(), client.read()[0].get("stopped")),
        (1, None)
    );
    client.print("a", "FATAL");
    client.idle(500);
    client.idle(500);
    assert_eq!(client.stopped, [shell]);
}

#[test]
fn a_stop_is_told_truly_if_the_end_of_the_turn_is_first_to_show_it() {
    for (marker, is_stopped) in [("[killed]", true), ("[exited with code 0]", false)] {
        let mut client =
            Client::watching(json!([{"pattern": "FATAL", "action": "NOTIFY_AGENT_AND_STOP"}]));
        client.setup.has_module = true;
        client.type_message();
        client.print("a", "FATAL");
        client.wait(500);
        client.wait(500);
        assert_eq!(client.stopped.len(), 1);

        client.print("a", marker);
        let ending = HostEvent::TurnEnding {
            agent: Agent::Main,
            running: Some(StillRunning {
                shells: Default::default(),
                has_agents: false,
            }),
            goes_on_quietly: true,
            wait_for_runs: Duration::ZERO,
        };
        assert!(client.hook(&Agent::Main, &ending));
        assert_eq!(client.events()[0].stopped, is_stopped, "{marker}");
    }
}

#[test]
fn a_delivery_has_every_match_that_has_been_read() {
    // anthropics/claude-code#83384
    for action in ["NOTIFY_AGENT", "NOTIFY_AGENT_AND_INTERRUPT"] {
        for (last_shell, is_hand_over) in [("a", false), ("a", true), ("b", false), ("b", true)] {
            let last = json!({"pattern": "DONE"});
            let mut client = Client::watching(
                json!([{"pattern": "item", "context": 0, "action": action}, last]),
            );
            client.arm("b", &Agent::Main, json!([last]));
            if is_hand_over {
                client.type_message();
                client.plan_call(&Agent::Main, CallKind::Other, false);
            }
            client.print("a", &["item"; 160].join("\n"));
            client.print(last_shell, "DONE");
            if is_hand_over {
                client.finish_calls(&Agent::Main);
            }
            client.idle(1000);
            assert_eq!(
                (client.seen.len(), client.counted()),
                (1, 161),
                "{action} {last_shell}"
            );
        }
    }
}
