//! Set-up: what is registered with the client, the edits that register it, and the checks that it works.

mod command;
pub mod doctor;
pub mod install;
mod json_text;
pub mod registration;
pub mod sample;
pub mod scope;
mod settings;
