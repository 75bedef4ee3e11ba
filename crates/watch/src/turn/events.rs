//! What goes into the dispatcher, and what comes out.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tripline_protocol::host::evidence::{Bookmark, Evidence};
use tripline_protocol::host::mode::Mode;
use tripline_protocol::host::turn_signs::TurnSigns;

pub use crate::agent::Agent;
use crate::clock::Moment;
use crate::event::Event;
pub use crate::outbox::ledger::Seq;
use crate::watch::WatchId;

/// The client's id for one turn of the main agent. An older client gives none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TurnId(pub String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PromptKind {
    /// From a person or a host program.
    Typed {
        guarded: bool,
        /// The interactive client reports a message when it is typed, not when the model gets it.
        reported_on_enter: bool,
    },
    /// A wake, ours or another hook's, with the `seq`s that it holds.
    Wake(Vec<Seq>),
    /// News of a background task, which names it if it has ended.
    TaskNews {
        ended: Option<WatchId>,
        exit_code: Option<i64>,
        was_stopped: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallKind {
    /// An editing tool's call, with its file.
    Edit(PathBuf),
    Command {
        /// Where it starts.
        folder: PathBuf,
        /// It looks as if it writes a file.
        writes: bool,
        /// The local ports that it names, if it runs in the foreground.
        ports: Vec<u16>,
    },
    Other,
}

impl CallKind {
    pub fn edits(&self) -> bool {
        matches!(self, Self::Edit(_) | Self::Command { writes: true, .. })
    }
}

/// What the client lists as running at the end of the main agent's turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StillRunning {
    pub shells: Vec<WatchId>,
    pub has_agents: bool,
}

/// When a hook tells us that calls are done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Boundaries {
    /// After all the calls of one answer, so the model reads what we say before it makes another.
    #[default]
    AfterBatch,
    /// After each call that has run. More may follow that were planned with it, and a denied one has no such hook.
    AfterEachCall,
}

/// What kind of session it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    pub mode: Mode,
    /// It ends with its turn.
    pub is_guarded: bool,
    /// It has a hooks module that serves it between turns too.
    pub has_module: bool,
    /// That module is allowed to stop shells.
    pub can_stop_shells: bool,
}

/// Something that the client did, or that one of our waiting processes asks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostEvent {
    Prompt {
        kind: PromptKind,
        turn: Option<TurnId>,
    },
    /// The hooks module has seen a turn start, and can add to its first request.
    TurnStarted,
    /// The model has asked for a tool call.
    CallPlanned {
        agent: Agent,
        turn: Option<TurnId>,
        kind: CallKind,
        /// The call may run an agent in the foreground.
        runs_agent: bool,
    },
    /// A call has armed a watch.
    WatchArmed {
        agent: Agent,
        turn: Option<TurnId>,
        watch: WatchId,
        host: Host,
        /// The call will wait for it.
        waits: bool,
    },
    /// That call asks whether to return.
    CallWaits { agent: Agent, watch: WatchId },
    /// A call asks how one watcher stands, or all, once their runs are over.
    CallAsksState {
        agent: Agent,
        shell: Option<WatchId>,
        within: Duration,
    },
    /// The module has stopped this shell, because a trigger said so.
    StoppedByTrigger { watch: WatchId },
    /// A call has stopped this shell or subagent.
    TaskStopped { agent: Agent, task: String },
    /// All the calls of one answer are done, and the next request is about to be made.
    CallsDone { agent: Agent },
    /// The model has answered with no call.
    TurnEnding {
        agent: Agent,
        running: Option<StillRunning>,
        /// This client can go on with a turn without showing the user an error.
        goes_on_quietly: bool,
        /// The longest wait for runs, where a later turn can come.
        wait_for_runs: Duration,
    },
    /// The guard has kept the turn going, after we had let it end.
    TurnGoesOn,
    /// The waiter asks whether to wake the agent.
    WaiterAsks(WaiterStart),
    /// The hooks module asks whether to abort the turn.
    ModuleAsks { waiter: WaiterState },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaiterStart {
    pub at: Moment,
    /// It is one of a prompt's hooks.
    pub is_by_prompt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaiterState {
    Listens,
    /// The last one left by itself. While a turn runs, a hook starts the next.
    Absent,
    Killed,
}

impl HostEvent {
    /// Whether the shell whose end it shows was stopped by somebody.
    pub fn stops_shell(&self) -> bool {
        matches!(
            self,
            Self::TaskStopped { .. }
                | Self::StoppedByTrigger { .. }
                | Self::Prompt {
                    kind: PromptKind::TaskNews {
                        was_stopped: true,
                        ..
                    },
                    ..
                }
        )
    }

    /// The agent that gets whatever is delivered in answer to it.
    pub fn agent(&self) -> &Agent {
        match self {
            Self::CallPlanned { agent, .. }
            | Self::WatchArmed { agent, .. }
            | Self::CallWaits { agent, .. }
            | Self::CallAsksState { agent, .. }
            | Self::TaskStopped { agent, .. }
            | Self::CallsDone { agent }
            | Self::TurnEnding { agent, .. } => agent,
            _ => &Agent::Main,
        }
    }
}

/// What can still write to a watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supply {
    /// A shell that the client knows to run.
    Shell,
    /// A job that has outlived its shell.
    DetachedJob,
    /// Whatever writes to a watched file.
    File,
    /// A job or a file that is only followed. No client with no screen is kept for it.
    Followed,
    Nothing,
}

/// One watch, as far as the dispatcher cares.
#[derive(Clone, Debug)]
pub struct WatchView {
    pub id: WatchId,
    pub has_triggers: bool,
    pub supply: Supply,
    /// None of its triggers has matched yet.
    pub is_unanswered: bool,
    /// See [`Watch::wait_limit`](crate::watch::Watch::wait_limit).
    pub wait_limit: Option<Duration>,
    /// Its shell has ended, and its output is still being read.
    pub is_draining: bool,
    /// Some of its output has not been read.
    pub is_behind: bool,
    pub is_gathering: bool,
    pub is_gathering_interrupt: bool,
    pub has_untried_line: bool,
    pub can_interrupt: bool,
    /// One of its triggers stops the shell.
    pub can_stop: bool,
    pub has_open_within: bool,
    pub calm_at: Option<Moment>,
    /// Its state is `running`.
    pub is_running: bool,
    /// One of its tools has given a result before, and is answering an edit of the event's agent.
    pub runs_for_agent: bool,
}

/// The facts that were read from files just before an event is handled.
#[derive(Debug, Default)]
pub struct Observed {
    pub watches: Vec<WatchView>,
    /// The answers to [`Dispatcher::questions`](super::Dispatcher::questions).
    pub evidence: Vec<(Seq, Evidence)>,
    /// Read only if [`Dispatcher::needs_turn_signs`](super::Dispatcher::needs_turn_signs).
    pub signs: TurnSigns,
    pub transcript_end: Bookmark,
}

/// One round of one event. An event that is held goes round again, with the same `since`.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub event: &'a HostEvent,
    pub observed: &'a Observed,
    /// When the event first came.
    pub since: Moment,
    pub now: Moment,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Decision {
    /// Let the client go on. A waiter leaves.
    #[default]
    Pass,
    /// Do not run the planned call.
    Deny,
    /// Give these events to the model with the hook's answer. At the end of a turn, the turn goes on.
    /// Before a call, the call is denied.
    HandOver(Vec<Event>),
    Wake(Vec<Event>),
    Abort,
    /// Have the module call its own tool, whose hook starts a waiter.
    CallWaiter,
    /// With no such tool, have it submit a prompt. That brings the due event, and starts a waiter too.
    PromptForWaiter,
    /// Keep the client waiting, and ask again when output comes or at this time.
    Hold {
        until: Moment,
    },
    /// Ask again when anything changes, or at this time. The client is not waiting.
    LookAgain {
        at: Option<Moment>,
    },
    /// Close these watches' open matches, and ask again at once.
    CloseMatches {
        watches: Vec<WatchId>,
        try_unfinished_line: bool,
    },
}
