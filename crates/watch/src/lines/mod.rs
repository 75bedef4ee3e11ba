//! From a program's bytes to matches with their context. Only `tail` does I/O.

pub mod clean;
pub mod context;
pub mod scanner;
pub mod tail;
pub mod trace;
