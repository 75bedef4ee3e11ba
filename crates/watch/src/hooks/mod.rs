//! The processes that the client runs: the synchronous hook, the waiter, and the hooks module's helper.

pub mod aborter;
mod bash;
mod briefing;
pub mod sync;
mod turn_end;
pub mod waiter;
pub mod wording;
