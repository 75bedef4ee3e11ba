//! What the text of a shell command says about it. Nothing here runs or changes a command.

pub mod buffering;
pub mod jobs;
pub mod redirect;
pub mod words;
