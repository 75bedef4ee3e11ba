//! What a shell call hid from the agent: an exit code behind `| tail`, or output that a filter or the client cut.
//!
//! 1. Before the call, `plain` reads its command, and `files` leaves a plain one where its shell will find it.
//! 2. In that shell, `keep.bash` or `keep.zsh` records each command's code, and puts the `copier` before each filter.
//! 3. After the call, `codes` matches that record with the command, `ended` reads the copies of what failed, and
//!    `report` words it.
//!
//! Invariant: in any doubt or fault, nothing is done and nothing is said. `check` knows which commands are checks.

pub mod check;
mod codes;
#[cfg(unix)]
pub mod copier;
pub mod ended;
pub mod files;
pub mod plain;
mod removed;
pub mod report;
#[cfg(test)]
mod tests;
