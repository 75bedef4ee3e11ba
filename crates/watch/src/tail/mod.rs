//! From a file or a pipe to bytes, of which none is read twice.
//!
//! `file` keeps a place in a growing file, `streams` and `rotation` say which file that is, and `pipe` and `finished`
//! serve `tripline scan`. All of them feed the one [`Scanner`](crate::trigger::matching::scanner::Scanner).

pub mod file;
pub mod finished;
pub mod pipe;
mod rotated_files;
mod rotation;
pub mod source;
pub mod streams;
