//! Watches: each is a source of output, with its triggers and their deadlines.
//!
//! `set` gives each watch its turn, `reading` is that turn, `streams` picks the file to read, and `rotation`
//! finds a log's earlier files. Nothing outside this folder touches a watch's scanner.

pub mod exit_marker;
mod following;
mod job;
mod reading;
mod report;
mod rotated_files;
mod rotation;
pub mod set;
mod single;
pub mod source;
mod streams;
pub mod tree;
mod view;

pub use self::reading::Reader;
pub use self::report::{Label, Listener, Report, WatchId};
pub use self::single::{Ending, Life, Start, Watch};
pub use self::streams::Redirect;
