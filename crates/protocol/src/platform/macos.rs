//! Processes and time on macOS.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use super::libproc;
use crate::file::open_regular;

pub fn process_start(pid: u32) -> Option<u64> {
    let process = libproc::process(pid.try_into().ok()?)?;
    (!process.is_zombie()).then(|| process.start())
}

/// As on Linux, other users' processes are out of sight.
pub fn has_writer(path: &Path) -> Option<bool> {
    let own_reader = open_regular(path).ok()?;
    let metadata = own_reader.metadata().ok()?;
    // A device number has 32 bits there.
    let wanted = (metadata.dev() as u32, metadata.ino());
    let mut answer = None;
    for file in libproc::pids().into_iter().flat_map(libproc::open_files) {
        if (file.device, file.inode) == wanted {
            if file.is_for_writing() {
                return Some(true);
            }
            // Our own reader shows that the search works. A sandbox can forbid it.
            answer = Some(false);
        }
    }
    answer
}

pub fn command_line(pid: u32) -> Option<Vec<String>> {
    let raw = libproc::raw_arguments(pid.try_into().ok()?)?;
    // Their number, the executable's path, some padding, the words, and then the variables.
    let (count, rest) = raw.split_first_chunk()?;
    let rest = String::from_utf8_lossy(rest);
    let words = rest
        .split_once('\0')?
        .1
        .trim_start_matches('\0')
        .split('\0');
    Some(Vec::from_iter(
        words
            .take(u32::from_ne_bytes(*count) as usize)
            .map(str::to_owned),
    ))
}

/// Not read on macOS.
pub fn starting_variable(_: u32, _: &str) -> Option<std::ffi::OsString> {
    None
}

/// On macOS `CLOCK_MONOTONIC` runs on in sleep, and this clock does not.
#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
pub fn awake_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::clock_gettime(libc::CLOCK_UPTIME_RAW, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Linux's name for that clock, for `.ci/macos`.
#[cfg(not(target_os = "macos"))]
pub fn awake_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    Duration::try_from(time).unwrap_or_default()
}
