//! Every span of time that the watcher reckons with, and why. The client's own limits are in `tripline_protocol::client`.

use std::time::Duration;

// Reading output

/// Output has paused when nothing has come for this long.
pub const OUTPUT_PAUSE: Duration = Duration::from_millis(40);
/// The same, in the middle of a line or a stack trace. So it is also how long a hook waits for output that is all but
/// written: that of a shell which has ended, or a match's context at the end of a last turn.
pub const MID_LINE_PAUSE: Duration = Duration::from_millis(200);
/// Where output never pauses, a match waits this long for its context, and a wake for the end of its burst. An interrupt waits two long pauses.
pub const LONGEST_CONTEXT_WAIT: Duration = Duration::from_secs(2);
/// The time that one pass spends on reading, and so holds the lock.
pub const SLICE: Duration = Duration::from_millis(4);
/// A source that cannot be read for this long is given up, and so is a lock that a suspended process holds.
pub const STUCK_AFTER: Duration = Duration::from_secs(3);
/// The agent is told of a watch whose reading has lagged for this long.
pub const BACKLOG_TOLD_AFTER: Duration = Duration::from_secs(10);
/// A deleted file is closed after this long without output, which frees its space.
pub const DELETED_FILE_KEPT: Duration = Duration::from_secs(60);
/// Looking for a writer is costly, so it waits until a file has been still for this long.
pub const STILL_FOR: Duration = Duration::from_secs(2);
/// A server that is told to stop may first finish its work. Only after this long is it said to live on.
pub const SHUTDOWN_WITHIN: Duration = Duration::from_millis(1500);

// What a pattern may cost

/// The processor time for checking the regexes of one call.
pub const CALL_CHECK_TIME: Duration = Duration::from_millis(300);
/// The most that a hook works on one thing while an agent waits: a config's regexes, a wide pattern on one block,
/// or the middle of a finished job's log.
pub const LONG_WORK: Duration = Duration::from_millis(50);

// Problems

/// After a result, output that follows this much quiet may be another run's.
pub const QUIET: Duration = Duration::from_secs(1);
/// The least that an edit waits for its answer.
pub const LEAST_PATIENCE: Duration = Duration::from_secs(3);
/// The most, which is also how long the end of a last turn waits.
pub const MOST_PATIENCE: Duration = Duration::from_secs(120);
/// A server that dies within 3 s of its ready line has not come up. The rest is for it to print why.
pub const READY_COUNTS_AFTER: Duration = Duration::from_millis(3250);

// Pacing

/// Matches that are closer than this were printed in one go.
pub const MATCH_GAP: Duration = Duration::from_millis(500);
/// Longer than a short tool call, so that an agent which answers each event with one is not kept going.
pub const FIRST_WAIT: Duration = Duration::from_secs(2);
/// A line that recurs all night costs about one wake an hour.
pub const LONGEST_REPEAT_WAIT: Duration = Duration::from_secs(3600);
/// Something new may be a crash, so it never waits long.
pub const LONGEST_NEW_WAIT: Duration = Duration::from_secs(120);
/// Matches that come later than this after one another still share a request: the wake's prompt brings them.
pub const BURST_PAUSE: Duration = Duration::from_millis(2);

// How long the agent may be held

/// How long a call waits for the context of a match that cannot wait for the next boundary.
pub const CALL_WAITS_FOR_CONTEXT: Duration = Duration::from_millis(15);
/// How long a call or the end of a turn waits for a running shell's output to be read.
pub const WAIT_FOR_READING: Duration = Duration::from_secs(1);
/// The same at the end of a last turn, for a shell that has ended. An orphan may still be writing.
pub const WAIT_FOR_LAST_OUTPUT: Duration = Duration::from_secs(60);
/// How long a client with no screen is kept for a file or a detached job: as long as `claude -p` itself waits.
pub const LINGERING: Duration = Duration::from_secs(600);

// How slow the client can be

/// The client's files show a turn this long after its hooks have, at the latest.
pub const SIGNS_LAG: Duration = Duration::from_secs(1);
/// By this time the client has queued a wake, written a record, or run all of a prompt's hooks.
pub const CLIENT_LAG: Duration = Duration::from_millis(1500);
/// The client starts a queued turn, starts a waiter or stops a shell within this time of being asked.
pub const CLIENT_ACTS_WITHIN: Duration = Duration::from_secs(3);
/// After `/background`, the new client can start this long before the old one has ended.
pub const CLIENTS_OVERLAP: Duration = Duration::from_secs(10);
/// A turn that seems to run is taken to be over when no hook has come for this long.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(600);
/// The same, where only the transcript could show its end, and a queued wake would do no harm.
pub const LONGEST_UNSURE_SILENCE: Duration = Duration::from_secs(30);
/// A hook that holds the turn notes that it is alive this often. Each note is a write of the state.
pub const HOLD_SIGN_INTERVAL: Duration = Duration::from_secs(5);

// Sleeping and looking again

/// File events are missing or late on some systems and mounts, so a sleep never lasts longer.
pub const TICK: Duration = Duration::from_secs(1);
/// Between looks, so that a chatty file is read in batches and others get their turn at the lock.
pub const REST: Duration = Duration::from_millis(1);
/// From one look to the next, however fast a file changes.
pub const LEAST_INTERVAL: Duration = Duration::from_millis(5);
/// A process that is likely to exit does without file events for this long, since closing them is slow.
pub const LET_GO: Duration = Duration::from_millis(250);
/// How soon to look again at something that no file event reports. A sleep this short is not worth file events.
pub const RECHECK: Duration = Duration::from_millis(50);
/// Between tries for the state's lock, which is held for a few milliseconds.
pub const LOCK_RETRY: Duration = Duration::from_micros(200);
/// A followed shell that has just printed is not read again for this long, unless somebody waits for it.
pub const CHATTY_INTERVAL: Duration = Duration::from_millis(500);
