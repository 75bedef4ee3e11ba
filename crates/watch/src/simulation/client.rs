//! A client that behaves as the real one was measured to, and the processes that it runs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tripline_protocol::environment::Environment;

use crate::clock::{Moment, at_ms, earliest};
use crate::durations::TICK;
use crate::event::{Event, render};
use crate::session::Session;
use crate::session::input::{Command, Effects, Fact, Input};
use crate::tail::source::Source;
use crate::trigger::trigger;
use crate::turn::events::CallKind;
use crate::turn::events::{
    Agent, Decision, Host, HostEvent, PromptKind, Seq, TurnId, WaiterStart, WaiterState,
};
use crate::watch::{Reader, Watch, WatchId};

/// What a client leaves on disk of its turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Traces {
    #[default]
    StatusAndTranscript,
    Transcript,
    None,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Setup {
    pub is_interactive: bool,
    pub is_guarded: bool,
    pub has_module: bool,
    pub follows_all: bool,
    pub stop_wait: Duration,
    pub traces: Traces,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Idle,
    Answering,
    Calling,
}

/// How a turn ends with no Stop hook.
#[derive(Clone, Copy, Debug)]
pub enum Break {
    Esc,
    /// Before the model has said anything, which leaves no record.
    EarlyEsc,
    ApiError,
}

/// What befalls the next process that has events to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    KilledBeforeCommit,
    /// Its output is dropped, though the state says that it was sent.
    KilledAfterCommit,
    /// Another hook blocks the prompt of a wake.
    Blocked,
}

enum Queued {
    Wake(Vec<Event>),
    Message,
}

/// One delivery, as a model saw it.
pub struct Seen {
    pub at: Moment,
    pub agent: Agent,
    pub events: Vec<Event>,
}

pub struct Client {
    pub setup: Setup,
    pub session: Session,
    pub now: Moment,
    pub turn: Turn,
    pub mishap: Option<Mishap>,
    pub seen: Vec<Seen>,
    /// The number of lines that each shell has printed.
    pub printed: BTreeMap<String, u64>,
    pub waiter: Option<WaiterStart>,
    /// A prompt's hooks start together. This lets its waiter reach the state before its synchronous hook.
    pub waiter_is_quicker: bool,
    /// The wakes that were sent while a turn ran.
    pub wakes_in_a_turn: u32,
    /// The shells that the module was told to stop.
    pub stopped: Vec<WatchId>,
    /// While this is false, no process can save, not even to the spare folder.
    pub can_save: bool,
    server_starts_at: Moment,
    coming: Vec<(Moment, String, String)>,
    turn_number: u32,
    queue: Vec<Queued>,
    has_aborted: bool,
    folder: TempDir,
    environment: Environment,
    reader: Reader,
}

/// What the user, the model and the shells do.
impl Client {
    pub fn new(setup: Setup) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("sessions")).unwrap();
        let claude_dir = folder.path().to_str().unwrap();
        let environment =
            Environment::from_iter([("CLAUDE_CONFIG_DIR", claude_dir), ("CLAUDE_PID", "1")]);
        let mut client = Self {
            setup,
            session: Session::default(),
            now: at_ms(1_000_000),
            turn: Turn::Idle,
            mishap: None,
            seen: Vec::new(),
            printed: BTreeMap::new(),
            waiter: None,
            waiter_is_quicker: false,
            wakes_in_a_turn: 0,
            stopped: Vec::new(),
            can_save: true,
            server_starts_at: Moment::START,
            coming: Vec::new(),
            turn_number: 0,
            queue: Vec::new(),
            has_aborted: false,
            folder,
            environment,
            reader: Reader::default(),
        };
        client.start_conversation("first");
        client
    }

    /// An idle agent, whose shell `a` has these triggers.
    pub fn watching(triggers: Value) -> Self {
        let mut client = Self::new(Setup::default());
        client.type_message();
        client.arm("a", &Agent::Main, triggers);
        client.answer();
        client
    }

    pub fn arm(&mut self, shell: &str, agent: &Agent, triggers: Value) {
        self.append(shell, "");
        let triggers = triggers.as_array().unwrap().iter().cloned().map(trigger);
        let source = Source::Shell {
            output: Some(self.folder.path().join(shell)),
        };
        let id = WatchId(shell.to_owned());
        let watch = Watch::new(
            id.clone(),
            source,
            format!("run {shell}"),
            triggers.collect(),
            self.now,
        );
        let mut watch = Box::new(watch);
        if self.setup.follows_all {
            watch.follow(self.now);
        }
        self.learn(Fact::ShellStarted { watch, agent });
        let event = HostEvent::WatchArmed {
            agent: agent.clone(),
            turn: Some(self.turn_id()),
            watch: id,
            host: Host {
                is_guarded: self.setup.is_guarded,
                has_module: self.setup.has_module,
                ..Host::default()
            },
            waits: false,
        };
        self.learn(Fact::Happened(&event));
        self.start_waiter();
    }

    pub fn start_conversation(&mut self, id: &str) {
        let transcript = self.folder.path().join("transcript");
        self.learn(Fact::Conversation { id, transcript });
    }

    pub fn learn(&mut self, fact: Fact) {
        let input = Input::Fact(fact);
        self.session
            .handle(input, &mut self.reader, self.now)
            .unwrap();
    }

    pub fn obey(&mut self, command: Command) {
        let input = Input::Command(command);
        self.session
            .handle(input, &mut self.reader, self.now)
            .unwrap();
    }

    /// The module starts a new server a second later.
    pub fn kill_helpers(&mut self) {
        self.waiter = None;
        self.server_starts_at = self.now + Duration::from_secs(1);
    }

    /// The helpers' copy of the session takes the place of the stored one.
    pub fn restore_session(&mut self) {
        let saved = serde_json::to_string(&self.session).unwrap();
        self.session = serde_json::from_str(&saved).unwrap();
    }

    /// Whether an idle agent is owed a wake, counting the output that nobody has read.
    pub fn owes_wake(&self) -> bool {
        let mut session = self.session.clone();
        let probe = Input::Event {
            event: &HostEvent::TurnStarted,
            since: self.now,
            environment: &self.environment,
        };
        let effects = session.handle(probe, &mut Reader::default(), self.now);
        effects.unwrap().decision != Decision::Pass
            || session.dispatcher().has_due(&Agent::Main, self.now)
    }

    pub fn print(&mut self, shell: &str, lines: &str) {
        *self.printed.entry(shell.to_owned()).or_default() += lines.split('\n').count() as u64;
        self.append(shell, &format!("{lines}\n"));
    }

    pub fn type_message(&mut self) {
        if self.turn == Turn::Idle {
            self.begin_turn();
            self.submit_message();
            return;
        }
        self.enqueue(Queued::Message);
        if self.setup.is_interactive {
            self.submit_message();
        }
    }

    /// The model asks for a call. True if it may run.
    pub fn plan_call(&mut self, agent: &Agent, kind: CallKind, runs_agent: bool) -> bool {
        self.record(json!({"type": "assistant", "isSidechain": *agent != Agent::Main}));
        if *agent == Agent::Main {
            self.turn = Turn::Calling;
        }
        let event = HostEvent::CallPlanned {
            agent: agent.clone(),
            turn: Some(self.turn_id()),
            kind,
            runs_agent,
        };
        self.run(&event) != Decision::Deny
    }

    pub fn ask_permission(&mut self) {
        self.write_status(json!({"status": "waiting", "waitingFor": "permission prompt"}));
    }

    pub fn finish_calls(&mut self, agent: &Agent) {
        let event = HostEvent::CallsDone {
            agent: agent.clone(),
        };
        self.hook(agent, &event);
        if *agent == Agent::Main {
            self.turn = Turn::Answering;
            self.write_status(json!({"status": "busy"}));
            while !self.queue.is_empty() {
                self.dequeue();
            }
        }
    }

    /// A whole call of the main agent, in a turn of its own if none runs. True if it ran.
    pub fn call(&mut self, kind: CallKind) -> bool {
        if self.turn == Turn::Idle {
            self.type_message();
        }
        let runs = self.plan_call(&Agent::Main, kind, false);
        self.finish_calls(&Agent::Main);
        runs
    }

    /// A whole editing call that succeeds. The main agent's is in a turn of its own if none runs.
    pub fn edit(&mut self, agent: &Agent) {
        self.edit_file(agent, "cart.ts");
    }

    pub fn edit_file(&mut self, agent: &Agent, name: &str) {
        if *agent == Agent::Main && self.turn == Turn::Idle {
            self.type_message();
        }
        let file = self.folder.path().join(name);
        if self.plan_call(agent, CallKind::Edit(file), false) {
            self.append(name, "x");
        }
        self.finish_calls(agent);
    }

    /// Has this text appended to a shell's output once that much time has passed, even while a hook is held.
    pub fn print_later(&mut self, ms: u64, shell: &str, text: &str) {
        let at = self.now + Duration::from_millis(ms);
        self.coming.push((at, shell.to_owned(), text.to_owned()));
        self.coming.sort_by_key(|(at, ..)| *at);
    }

    /// Prints what is due, and returns when more is.
    fn print_what_is_due(&mut self) -> Option<Moment> {
        let now = self.now;
        for (_, shell, text) in Vec::from_iter(self.coming.extract_if(.., |(at, ..)| *at <= now)) {
            self.append(&shell, &text);
        }
        self.coming.first().map(|(at, ..)| *at)
    }

    /// The call that has just armed a trigger with `wait` is held for it.
    pub fn wait_for(&mut self, shell: &str) {
        let (agent, watch) = (Agent::Main, WatchId(shell.to_owned()));
        self.hook(&Agent::Main, &HostEvent::CallWaits { agent, watch });
    }

    /// The model answers with text alone.
    pub fn answer(&mut self) {
        self.record(json!({"type": "assistant"}));
        let event = HostEvent::TurnEnding {
            agent: Agent::Main,
            running: None,
            goes_on_quietly: !self.setup.is_interactive,
            wait_for_runs: self.setup.stop_wait,
        };
        let goes_on = self.hook(&Agent::Main, &event);
        self.start_waiter();
        if !goes_on {
            self.end_turn();
        }
    }

    /// True if the subagent must go on.
    pub fn end_subagent_turn(&mut self, agent: &Agent) -> bool {
        let event = HostEvent::TurnEnding {
            agent: agent.clone(),
            running: None,
            goes_on_quietly: false,
            wait_for_runs: self.setup.stop_wait,
        };
        self.hook(agent, &event)
    }

    pub fn break_off(&mut self, how: Break) {
        let note = json!([{"type": "text", "text": "[Request interrupted by user]"}]);
        match how {
            Break::Esc => self.record(json!({"type": "user", "message": {"content": note}})),
            Break::EarlyEsc => {}
            Break::ApiError => self.record(json!({"type": "assistant", "isApiErrorMessage": true})),
        }
        self.end_turn();
    }

    /// The client reports a shell's end to an idle agent.
    pub fn end_shell(&mut self, shell: &str, code: i32) {
        self.append(shell, &format!("\n[exited with code {code}]\n"));
        self.begin_turn();
        let ended = Some(WatchId(shell.to_owned()));
        self.prompt(PromptKind::TaskNews {
            was_stopped: false,
            ended,
            exit_code: Some(code.into()),
        });
    }

    /// Time passes, in which only the waiter and the module act.
    pub fn wait(&mut self, ms: u64) {
        self.pass_time(ms, false);
    }

    /// Time passes for an agent that answers everything at once, with text.
    pub fn idle(&mut self, ms: u64) {
        self.pass_time(ms, true);
    }

    pub fn events(&self) -> Vec<&Event> {
        self.seen.iter().flat_map(|seen| &seen.events).collect()
    }

    /// The events so far, as the model read them.
    pub fn read(&self) -> Vec<Value> {
        self.events().into_iter().map(Event::to_value).collect()
    }

    /// The matches that the events so far stand for.
    pub fn counted(&self) -> u64 {
        self.events().iter().map(|event| event.count).sum()
    }
}

/// What the client does in turn.
impl Client {
    fn pass_time(&mut self, ms: u64, answers: bool) {
        let end = self.now + Duration::from_millis(ms);
        // As the real waiter does, it sleeps through output for which it has asked for no file events.
        let mut sleeps_until = Some(self.now);
        let mut looked_at = self.now;
        loop {
            while answers && self.turn != Turn::Idle {
                self.answer();
                sleeps_until = Some(self.now);
            }
            let (output_at, server_at) = (self.print_what_is_due(), self.run_module());
            let watches = || self.session.watches().iter();
            let sleeps_through = self.waiter.is_some()
                && sleeps_until.is_none_or(|at| self.now < at)
                && watches().any(Watch::is_followed)
                && !watches().any(|watch| watch.needs_file_events(self.now));
            if sleeps_through {
                // It has woken each second meanwhile, and found nothing.
                let ticks = self.now.since(looked_at).as_millis() / TICK.as_millis() + 1;
                sleeps_until = earliest([sleeps_until, Some(looked_at + TICK * ticks as u32)]);
            } else {
                (sleeps_until, looked_at) = (self.run_waiter(), self.now);
            }
            match earliest([sleeps_until, output_at, server_at]).filter(|&at| at <= end) {
                Some(at) => self.now = self.now.max(at),
                None => break,
            }
        }
        self.now = self.now.max(end);
    }

    /// Returns when the waiter must run again, if nothing is printed.
    fn run_waiter(&mut self) -> Option<Moment> {
        let start = self.waiter?;
        match self.run(&HostEvent::WaiterAsks(start)) {
            Decision::LookAgain { at } if self.can_save => {
                earliest([at, self.session.watches().next_look()])
            }
            Decision::Wake(events) => {
                self.end_waiter();
                self.wakes_in_a_turn += u32::from(self.turn != Turn::Idle);
                self.enqueue(Queued::Wake(events));
                self.take_next_turn();
                Some(self.now)
            }
            // It has a wake that it cannot save, and tries again.
            _ if !self.can_save => Some(self.now + Duration::from_secs(1)),
            _ => {
                self.end_waiter();
                None
            }
        }
    }

    /// Returns when its server starts, if there is none.
    fn run_module(&mut self) -> Option<Moment> {
        if !self.setup.has_module {
            return None;
        }
        if self.now < self.server_starts_at {
            return Some(self.server_starts_at);
        }
        let waiter = match (self.waiter, self.session.waiter()) {
            (Some(_), _) => WaiterState::Listens,
            (None, Some(_)) => WaiterState::Killed,
            (None, None) => WaiterState::Absent,
        };
        match self.run(&HostEvent::ModuleAsks { waiter }) {
            Decision::Abort => {
                self.has_aborted = true;
                self.break_off(Break::Esc);
            }
            Decision::CallWaiter => {
                self.start_waiter();
                return Some(self.now);
            }
            _ => {}
        }
        None
    }

    fn start_waiter(&mut self) {
        self.start_waiter_by(false);
    }

    fn start_waiter_by(&mut self, is_by_prompt: bool) {
        if self.waiter.is_none() {
            self.waiter = Some(WaiterStart {
                at: self.now,
                is_by_prompt,
            });
            self.learn(Fact::WaiterStarted {
                pid: 1,
                replaces_killed: false,
            });
        }
    }

    fn end_waiter(&mut self) {
        self.waiter = None;
        self.learn(Fact::WaiterLeft);
    }

    fn begin_turn(&mut self) {
        self.turn = Turn::Answering;
        self.turn_number += 1;
        self.write_status(json!({"status": "busy"}));
        self.record(json!({"type": "user", "message": {"content": "go"}}));
    }

    fn end_turn(&mut self) {
        self.turn = Turn::Idle;
        self.write_status(json!({"status": "shell"}));
        self.take_next_turn();
    }

    fn take_next_turn(&mut self) {
        if self.turn != Turn::Idle || self.queue.is_empty() {
            return;
        }
        self.begin_turn();
        if !self.dequeue() {
            self.end_turn();
        } else if std::mem::take(&mut self.has_aborted) {
            self.hook(&Agent::Main, &HostEvent::TurnStarted);
        }
    }

    fn enqueue(&mut self, item: Queued) {
        let content = match &item {
            Queued::Wake(events) => render(events),
            Queued::Message => "go".to_owned(),
        };
        self.record(json!({"type": "queue-operation", "operation": "enqueue", "content": content}));
        self.queue.push(item);
    }

    /// False if another hook blocked the prompt.
    fn dequeue(&mut self) -> bool {
        self.record(json!({"type": "queue-operation", "operation": "dequeue"}));
        let Queued::Wake(events) = self.queue.remove(0) else {
            if !self.setup.is_interactive {
                self.submit_message();
            }
            return true;
        };
        let seqs = events.iter().filter_map(|event| event.seq).map(Seq);
        let kind = PromptKind::Wake(seqs.collect());
        if self.mishap.take_if(|it| *it == Mishap::Blocked).is_some() {
            let turn = Some(self.turn_id());
            self.run(&HostEvent::Prompt { kind, turn });
            self.start_waiter();
            self.record(json!({"type": "system", "ending": {"kind": "blocked_by_hook"}}));
            return false;
        }
        self.show(&Agent::Main, events);
        self.prompt(kind);
        true
    }

    fn submit_message(&mut self) {
        self.prompt(PromptKind::Typed {
            guarded: self.setup.is_guarded,
            reported_on_enter: self.setup.is_interactive,
        });
    }

    fn prompt(&mut self, kind: PromptKind) {
        if self.waiter_is_quicker {
            self.start_waiter_by(true);
            self.run_waiter();
        }
        let turn = Some(self.turn_id());
        self.hook(&Agent::Main, &HostEvent::Prompt { kind, turn });
        self.start_waiter_by(true);
    }

    /// Runs a synchronous hook. True if it handed events over.
    pub fn hook(&mut self, agent: &Agent, event: &HostEvent) -> bool {
        let Decision::HandOver(events) = self.run(event) else {
            return false;
        };
        self.show(agent, events);
        true
    }

    /// One process's rounds with the state.
    fn run(&mut self, event: &HostEvent) -> Decision {
        let before = (self.mishap.is_some() || !self.can_save).then(|| self.session.clone());
        let since = self.now;
        let mut effects = self.step(event, since);
        while let Decision::Hold { until } = effects.decision {
            let output_at = self.coming.first().map(|(at, ..)| *at);
            let next = earliest([Some(until), output_at, self.session.watches().next_look()]);
            self.now = self.now.max(next.unwrap());
            effects = self.step(event, since);
        }
        let decision = effects.decision;
        if !self.can_save {
            self.session = before.unwrap();
            // A denial needs nothing saved. All else is staged before it is said.
            return if decision == Decision::Deny {
                decision
            } else {
                Decision::Pass
            };
        }
        self.stopped.extend(effects.shells_to_stop);

        if !matches!(decision, Decision::HandOver(_) | Decision::Wake(_)) {
            return decision;
        }
        match self.mishap.take_if(|mishap| *mishap != Mishap::Blocked) {
            Some(Mishap::KilledBeforeCommit) => self.session = before.unwrap(),
            Some(_) => {}
            None => return decision,
        }
        Decision::Pass
    }

    pub fn step(&mut self, event: &HostEvent, since: Moment) -> Effects {
        self.print_what_is_due();
        let input = Input::Event {
            event,
            since,
            environment: &self.environment,
        };
        self.session
            .handle(input, &mut self.reader, self.now)
            .unwrap()
    }

    pub fn show(&mut self, agent: &Agent, events: Vec<Event>) {
        self.record(json!({"type": "attachment", "content": render(&events)}));
        self.seen.push(Seen {
            at: self.now,
            agent: agent.clone(),
            events,
        });
    }

    fn turn_id(&self) -> TurnId {
        TurnId(self.turn_number.to_string())
    }

    fn record(&self, record: Value) {
        if self.setup.traces != Traces::None {
            self.append("transcript", &format!("{record}\n"));
        }
    }

    fn write_status(&self, status: Value) {
        if self.setup.traces == Traces::StatusAndTranscript {
            fs::write(
                self.folder.path().join("sessions/1.json"),
                status.to_string(),
            )
            .unwrap();
        }
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.folder.path().join(name)
    }

    pub fn append(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(path)
            .unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }
}
