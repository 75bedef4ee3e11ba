//! Runs the three executables as the client and people do. Tests named `case_N` come from public bug reports.

mod awkward_moments;
#[cfg(unix)]
mod calls;
mod check;
mod commands;
mod controls;
mod digest;
mod encodings;
mod faults;
mod fuzzed;
mod guard;
mod hold;
mod init;
mod jobs;
#[cfg(unix)]
mod kills;
mod left_running;
mod logs;
mod platforms;
mod project;
mod recipes;
mod rules;
mod secrets;
#[cfg(unix)]
mod servers;
mod setup;
mod sources;
mod state_folder;
mod untrusted_project;
mod upgrade;
mod watcher;
mod world;
