//! Waits for a change by looking again and again, where there are no file events to rely on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tripline_protocol::platform::POLL_INTERVAL;

use crate::durations::RECHECK;
use crate::tail::file::Stamp;

#[derive(Default)]
pub struct Poller {
    /// Each path as it was when the last sleep ended, and so before the caller's last look. `None` if missing.
    seen: HashMap<PathBuf, Option<Stamp>>,
    saw_change: bool,
}

impl Poller {
    /// Returns once a path is new or has changed, or after `at_most`.
    pub fn sleep(&mut self, paths: &[&Path], mut at_most: Duration) {
        // Two changes within one tick of a file system's clock can leave a folder with the same
        // stamp. So the sleep that follows a change is short.
        if self.saw_change {
            at_most = at_most.min(RECHECK);
        }
        let end = Instant::now() + at_most;
        loop {
            // It sleeps first, so that a chatty file is read in batches.
            sleep(POLL_INTERVAL.min(end.saturating_duration_since(Instant::now())));
            let stamp = |path: &&Path| (path.to_path_buf(), Stamp::at(path).ok());
            let now: HashMap<_, _> = paths.iter().map(stamp).collect();
            self.saw_change = now != self.seen;
            self.seen = now;
            if self.saw_change || Instant::now() >= end {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::io::Write;

    use super::*;

    const LONG: Duration = Duration::from_secs(600);

    /// Whether a sleep on the path, which has been still, ends because of the change.
    fn wakes_at(path: &Path, change: impl FnOnce()) -> bool {
        let mut poller = Poller::default();
        poller.sleep(&[path], LONG);
        poller.sleep(&[path], LONG);
        assert!(!poller.saw_change);
        change();
        poller.sleep(&[path], RECHECK);
        poller.saw_change
    }

    #[test]
    fn growth_of_a_file_that_stays_open_ends_the_sleep() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("output");
        let mut file = File::create(&path).unwrap();
        assert!(!wakes_at(&path, || {}));
        assert!(wakes_at(&path, || file.write_all(b"line\n").unwrap()));
    }

    #[test]
    fn a_file_that_appears_or_goes_ends_the_sleep() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("output");
        assert!(wakes_at(&path, || fs::write(&path, "").unwrap()));
        assert!(wakes_at(&path, || fs::remove_file(&path).unwrap()));
        assert!(wakes_at(folder.path(), || fs::write(&path, "").unwrap()));
    }
}
