//! The trigger watcher: follows background shells, and gets each match to the agent once.
//!
//! A line goes `tail` → `line` → `trigger` and `problem` → `digest` → `outbox` → `turn` → `redact` → `claude_code`.
//! The `session` owns all state, which rests in `store` between processes. `docs/map.md` follows one line the whole way.

mod agent;
mod calls;
mod claude_code;
mod clock;
pub mod digest;
mod durations;
pub mod event;
pub mod follow;
mod line;
pub mod manage;
mod outbox;
mod ports;
mod problem;
pub mod program;
mod quote;
pub mod redact;
pub mod runs;
mod screen;
mod session;
mod shell;
#[cfg(test)]
mod simulation;
mod sleeper;
pub mod standing;
mod store;
mod tail;
pub mod trigger;
mod turn;
mod watch;

/// What `tests/fuzz` calls beside the exports. It is no interface.
#[doc(hidden)]
pub mod for_fuzzing {
    pub use crate::agent::Agent;
    pub use crate::calls::plain::Plain;
    pub use crate::clock::Moment;
    pub use crate::ports::{is_announced, named_by};
    pub use crate::problem::{Edit, Problems, State};
    pub use crate::shell::buffering;
    pub use crate::shell::jobs::{detached_jobs, starts_again};
    pub use crate::shell::redirect::job_file;
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
