//! Waiting for a file to change, where that is done by looking again.

use std::path::Path;
use std::time::Duration;

pub struct FileWatch;

impl FileWatch {
    pub fn new(_: &Path) -> Self {
        Self
    }

    pub fn wait(&mut self, most: Duration) {
        std::thread::sleep(most.min(super::POLL_INTERVAL));
    }
}
