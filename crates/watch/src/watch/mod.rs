//! Watches: each is a source of output, with its triggers and their deadlines.
//!
//! `set` gives each watch its turn, and `reading` is that turn. Nothing outside this folder touches a watch's scanner.

pub mod exit_marker;
mod following;
mod job;
mod reading;
mod report;
mod server;
pub mod set;
mod single;
pub mod tree;
mod view;

pub use self::reading::Reader;
pub use self::report::{Ending, Label, Listener, Report, WatchId};
pub use self::single::{Life, Server, Start, Watch};
pub use crate::tail::streams::Redirect;
