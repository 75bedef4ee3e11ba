//! The commands that `tripline run` has started. Each has a private folder in the state folder, with a copy of its output.
//!
//! Invariant: a run is alive for as long as its lock is held. Its `about` file is written after the lock is taken, so
//! a folder that has that file and a free lock was left by a killed run, and anybody may remove it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tripline_protocol::client::BELL;
use tripline_protocol::environment::Environment;
use tripline_protocol::platform::{create_private_dir, private_file, rename};
use tripline_protocol::state::{StateDir, digest, now_ms};

use crate::store::Role;
use crate::tail::source::resolve;

const FOLDER: &str = "runs";
const LOCK: &str = "lock";
const ABOUT: &str = "about.json";
const OUTPUT: &str = "output.log";
const ROTATED: &str = "output.log.1";
/// The first file of output, which is kept because a server names its port there.
const START: &str = "start.log";
const FILE_BYTES: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
pub struct About {
    pub name: Option<String>,
    pub command: String,
    /// The `package.json` script that it is part of.
    pub script: Option<String>,
    pub folder: PathBuf,
    /// Milliseconds since 1970.
    pub started_at: u64,
    /// The client whose agent has started it, and so has its output already.
    pub client: Option<u32>,
}

/// A run that is alive, as a session finds it.
pub(crate) struct Run {
    pub id: String,
    pub about: About,
    pub output: PathBuf,
}

/// It clears away those that were killed.
pub(crate) fn alive(state: &StateDir) -> Vec<Run> {
    let mut runs = Vec::new();
    let entries = fs::read_dir(state.path().join(FOLDER));
    for entry in entries.into_iter().flatten().flatten() {
        let about = fs::read(entry.path().join(ABOUT)).unwrap_or_default();
        let (Ok(about), Ok(output)) = (
            serde_json::from_slice(&about),
            resolve(&entry.path().join(OUTPUT)),
        ) else {
            continue;
        };
        if has_ended(&output) {
            let _ = fs::remove_dir_all(entry.path());
        } else {
            let id = entry.file_name().to_string_lossy().into_owned();
            runs.push(Run { id, about, output });
        }
    }
    runs
}

pub(crate) fn has_ended(output: &Path) -> bool {
    matches!(Role::is_taken(&output.with_file_name(LOCK)), Ok(false))
}

pub(crate) fn start_of(output: &Path) -> PathBuf {
    output.with_file_name(START)
}

/// The writing end of a run. It is removed with this value.
pub struct Recording {
    folder: PathBuf,
    /// `None` only while the folder is being removed, which Windows refuses if a file is open.
    files: Option<(File, Role)>,
    written: usize,
}

impl Recording {
    /// Makes the folder, and has each client that is running look for it.
    pub fn start(environment: &Environment, about: &About) -> Result<Self> {
        let state = StateDir::locate(environment)?;
        state.create()?;
        alive(&state);
        let id = format!("r{:08x}", digest((std::process::id(), now_ms())) as u32);
        let mut recording = Self {
            folder: state.path().join(FOLDER).join(id),
            files: None,
            written: 0,
        };
        recording
            .create(about)
            .with_context(|| recording.failure())?;
        for client in state.clients() {
            if client.has_mark(BELL) {
                // A client that misses this finds the run at its next hook.
                let _ = client.write_note(BELL, "\n");
            }
        }
        Ok(recording)
    }

    fn create(&mut self, about: &About) -> Result<()> {
        create_private_dir(&self.folder)?;
        let lock = Role::take(self.folder.join(LOCK))?.context("it is in use")?;
        self.files = Some((self.new_file(OUTPUT)?, lock));
        Ok(self
            .new_file(ABOUT)?
            .write_all(&serde_json::to_vec(about)?)?)
    }

    fn new_file(&self, name: &str) -> io::Result<File> {
        private_file()
            .write(true)
            .create_new(true)
            .open(self.folder.join(name))
    }

    fn failure(&self) -> String {
        format!(
            "cannot write a copy of the output in {}",
            self.folder.display()
        )
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.append(bytes).with_context(|| self.failure())
    }

    fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if self.written >= FILE_BYTES {
            // A line stays whole, unless it is far too long to be read as one.
            let line_end = memchr::memchr(b'\n', bytes).map(|at| at + 1);
            if let Some(end) = line_end.or((self.written >= 2 * FILE_BYTES).then_some(0)) {
                self.put(&bytes[..end])?;
                self.rotate()?;
                bytes = &bytes[end..];
            }
        }
        self.put(bytes)
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.written += bytes.len();
        self.files
            .iter_mut()
            .try_for_each(|(file, _)| file.write_all(bytes))
    }

    fn rotate(&mut self) -> io::Result<()> {
        let [output, rotated, start] = [OUTPUT, ROTATED, START].map(|name| self.folder.join(name));
        // This works only the first time.
        let _ = fs::hard_link(&output, start);
        // ext4 would write a file to disk that is renamed over another.
        let _ = fs::remove_file(&rotated);
        rename(&output, &rotated)?;
        let next = self.new_file(OUTPUT)?;
        self.files = self.files.take().map(|(_, lock)| (next, lock));
        self.written = 0;
        Ok(())
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.files = None;
        // What stays behind is cleared away by the next hook.
        let _ = fs::remove_dir_all(&self.folder);
    }
}
