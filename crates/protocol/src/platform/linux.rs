//! Processes and file events on Linux.

use std::ffi::OsString;
use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

// With the unwinder linked in, a hook starts without loading libgcc_s.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

pub const HAS_FILE_EVENTS: bool = true;

pub fn process_start(pid: u32) -> Option<u64> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name, in parentheses, may itself hold spaces and parentheses. The state follows it, and the
    // start time is the 19th field after that.
    let mut fields = stat.rsplit_once(')')?.1.split_ascii_whitespace();
    if matches!(fields.next()?, "Z" | "X") {
        return None;
    }
    fields.nth(18)?.parse().ok()
}

pub fn command_line(pid: u32) -> Option<Vec<String>> {
    let words = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    Some(Vec::from_iter(
        String::from_utf8_lossy(&words)
            .split_terminator('\0')
            .map(str::to_owned),
    ))
}

pub fn starting_variable(pid: u32, name: &str) -> Option<OsString> {
    let variables = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let prefix = format!("{name}=");
    let value = variables
        .split(|&byte| byte == 0)
        .find_map(|variable| variable.strip_prefix(prefix.as_bytes()))?;
    Some(OsString::from_vec(value.to_vec()))
}

pub fn awake_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    Duration::try_from(time).unwrap_or_default()
}

pub fn has_writer(path: &Path) -> Option<bool> {
    let path = path.canonicalize().ok()?;
    let processes = fs::read_dir("/proc").ok()?.flatten();
    let mut descriptors = processes
        .filter_map(|p| fs::read_dir(p.path().join("fd")).ok())
        .flatten()
        .flatten();
    // A descriptor's link has the owner's write bit exactly when it is open for writing.
    Some(descriptors.any(|descriptor| {
        fs::read_link(descriptor.path()).is_ok_and(|target| target == path)
            && descriptor
                .metadata()
                .is_ok_and(|link| link.permissions().mode() & 0o200 != 0)
    }))
}

pub struct FileWatch {
    path: PathBuf,
    events: Option<OwnedFd>,
}

impl FileWatch {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            events: None,
        }
    }

    /// It may return early, and does after setting up, because a write just before that sent no event.
    pub fn wait(&mut self, most: Duration) {
        if let (Some(events), Ok(timeout)) = (&self.events, Timespec::try_from(most)) {
            let _ = poll(&mut [PollFd::new(events, PollFlags::IN)], Some(&timeout));
            while rustix::io::read(events, &mut [0; 1024]).is_ok() {}
            return;
        }
        let events = self
            .path
            .exists()
            .then(|| inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok());
        self.events = events
            .flatten()
            .filter(|fd| inotify::add_watch(fd, &self.path, WatchFlags::MODIFY).is_ok());
        if self.events.is_none() {
            super::pause::pause(most);
        }
    }
}
