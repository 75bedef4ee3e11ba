//! Finds what the triggers match. The `scanner` takes each block of bytes through these steps:
//!
//! 1. `crate::line` makes it the text that a person would see.
//! 2. `trigger_lines` finds the lines that each trigger matches, with the compiled `patterns`.
//! 3. `armed` says which of them fire. `scanner::problems` passes every line on to `crate::problem`.
//! 4. `window` holds each match until its `context` is complete, and then hands it to the caller's sink.

pub mod armed;
pub mod context;
mod patterns;
pub mod scanner;
mod spaces;
mod text;
mod trigger_lines;
mod window;
