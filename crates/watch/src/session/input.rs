//! What goes into a session, and what comes out.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use tripline_protocol::config::Config;
use tripline_protocol::environment::Environment;

use super::checks::Check;
use crate::calls::report::Report;
use crate::clock::Moment;
use crate::outbox::log::Entry;
use crate::trigger::{Condition, Trigger};
use crate::turn::events::{Agent, Boundaries, Decision, Host, HostEvent};
use crate::watch::exit_marker::Finding;
use crate::watch::{Watch, WatchId};

pub enum Input<'a> {
    /// The client did something, or a process that waits asks what to do. New output is read first.
    Event {
        event: &'a HostEvent,
        /// When it first came. An event that is held comes again.
        since: Moment,
        /// It shows where the client keeps its own files.
        environment: &'a Environment,
    },
    Fact(Fact<'a>),
    Command(Command<'a>),
    /// Nothing else keeps the main agent's turn going.
    TurnEnds {
        may_remind: bool,
    },
    /// This process can show things to the person, and takes those that wait.
    Screen {
        events: bool,
        warnings: bool,
    },
}

/// Something that a process has found out. It calls for no answer.
pub enum Fact<'a> {
    /// An event that needs no new output to be read.
    Happened(&'a HostEvent),
    /// The conversation that the client has now. `/clear` starts another.
    Conversation {
        id: &'a str,
        transcript: PathBuf,
    },
    Config(&'a Config),
    HostIs(Host),
    Boundaries(Boundaries),
    /// Two hooks report each shell, and the second changes nothing.
    ShellStarted {
        watch: Box<Watch>,
        agent: &'a Agent,
    },
    /// Something is to be followed that is no background shell.
    ServerFound {
        watch: Box<Watch>,
        /// The agent whose call has started it, and the local ports which that call names.
        call: Option<(&'a Agent, &'a [u16])>,
    },
    /// The user's rules allow only these frameworks' logs to be read.
    LogsAre(&'a [PathBuf]),
    /// The model is being told which triggers the shell has. Only the first time [counts](Effects::is_done).
    TriggersAnnounced(&'a WatchId),
    /// An older client names a shell's output file only after the call.
    OutputNamed {
        watch: &'a WatchId,
        path: PathBuf,
    },
    /// What the search for a shell's writers has shown.
    Writers(Finding),
    /// A call has run a check, or started one in the background.
    Checked(Check),
    /// A foreground call's result has this added to it.
    Reported(&'a Report),
    /// The agent has asked, and is being told how these watchers stand.
    StateTold {
        agent: &'a Agent,
        watches: &'a [WatchId],
    },
    WaiterStarted {
        pid: u32,
        replaces_killed: bool,
    },
    WaiterLeft,
    /// The client is about to kill the waiter for its age. Only a wake starts the next.
    WaiterIsOld,
    /// A new process serves the module. The last may have died with its orders unsent.
    ServerStarted,
    /// A fault, of which the person is told once.
    Fault(String),
    /// The stored session was lost, and this one is empty.
    WatchesLost,
    /// The session has been read from a file, which can outlast a restart of the machine and its clock.
    Loaded,
}

/// What an agent or the user asks for. It may be refused.
pub enum Command<'a> {
    /// Reads one slice of the output of all watches.
    Read,
    WatchFile {
        watch: Box<Watch>,
        triggers: Vec<Trigger>,
    },
    /// Has the agent told when this link no longer leads to the watched file.
    NoteLink {
        watch: &'a WatchId,
        link: PathBuf,
    },
    /// Sends the watch's events to this agent from now on.
    Give {
        watch: &'a WatchId,
        agent: &'a Agent,
    },
    /// Comes before triggers are armed: a shell that was only followed is read from its start again.
    Rewind {
        watch: &'a WatchId,
    },
    /// Reads one slice of the output. It [is done](Effects::is_done) once this many bytes are read.
    CatchUp {
        watch: &'a WatchId,
        length: u64,
    },
    Arm {
        watch: &'a WatchId,
        triggers: Vec<Trigger>,
        /// They also see the output that has been read since this byte.
        since: Option<u64>,
    },
    /// Removes the triggers with these conditions, or all if there are none.
    Remove {
        watch: &'a WatchId,
        conditions: &'a [Condition],
    },
    Ignore {
        watch: &'a WatchId,
        regex: &'a str,
    },
    /// With no watch, all. With no span, until they are unmuted.
    Mute {
        watch: Option<&'a WatchId>,
        span: Option<Duration>,
    },
    Unmute {
        watch: Option<&'a WatchId>,
    },
}

/// What the process that brought an input must do or say. Each input fills only its own part.
#[derive(Default)]
pub struct Effects {
    /// The answer to an event.
    pub decision: Decision,
    /// For the module, when it asks.
    pub shells_to_stop: Vec<WatchId>,
    /// For the screen: the events that have been delivered, and the faults.
    pub delivered: Vec<Entry>,
    pub warnings: BTreeSet<String>,
    /// The triggers that a command has changed, and the undelivered matches of those that it has removed.
    pub triggers: usize,
    pub dropped_matches: u64,
    pub is_done: bool,
    /// What has been edited since the last check, if the turn should go on for that.
    pub reminder: Option<String>,
}
