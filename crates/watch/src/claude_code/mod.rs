//! The processes that Claude Code runs: the synchronous hook, the waiter, and the hooks module's helpers.
//! They translate, lock, sleep and print, and the session decides. A second host would be a folder beside this.

mod arming;
mod briefing;
pub mod combined;
mod driver;
mod handed_on;
mod jobs;
mod keeping;
mod launch;
pub mod module;
pub mod outdated;
mod presence;
mod question;
mod reminders;
mod resident;
mod sandbox;
pub mod serve;
mod servers;
pub mod sync;
mod tool;
mod tool_call;
mod translate;
mod turn_end;
pub mod waiter;
pub mod wording;

use tripline_protocol::hook::Hook;
use tripline_protocol::output::Reply;

/// Says whether the session is one whose host ends it with the turn.
pub type IsGuarded = fn(&Hook) -> bool;

/// What the guard says from within our synchronous hook, where that must follow our own answer.
pub type AfterWatcher = fn(&Hook, &Reply) -> Reply;
