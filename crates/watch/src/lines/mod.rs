//! From a program's bytes to matches with their context.
//!
//! Three readers do the I/O, and feed a `scanner` with blocks of bytes: `tail` from a growing file, `live`
//! from a pipe, and `prefilter` from a finished file. The scanner takes each block through these steps:
//!
//! 1. `bom` and `clean` make it the text that a person would see.
//! 2. `trigger_lines` finds the lines that each trigger matches, with the compiled `patterns`.
//! 3. `armed` says which of them fire. `runs` passes every line on to the judge of runs, if there is one.
//! 4. `window` holds each match until its `context` is complete, and then hands it to the caller's sink.
//!
//! `trace` and `frames` know stack traces. Like `clean`, they need nothing from outside this folder.

pub mod armed;
mod bom;
pub mod context;
pub mod live;
mod patterns;
pub mod prefilter;
pub mod scanner;
mod spaces;
pub mod tail;
mod text;
mod trigger_lines;
mod window;
