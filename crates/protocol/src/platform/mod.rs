//! Everything that differs between operating systems.
//!
//! Each system provides:
//! - `process_start(pid)`: a number that tells this process from a later one with the same pid, or
//!   `None` if it is not running. No signal is sent.
//! - `has_writer(path)`: whether a process has the file open for writing, or `None` if that is unknown.
//! - `HAS_FILE_EVENTS`: whether the watcher can rely on the system to report a change.
//! - `FileWatch`: sleeps until one file may have changed, for the guard, which does not link notify.
//! - `identity_of(file)` and `identity_at(path)`: a number that stays with a file while it grows or is
//!   renamed, and that the next file of its name does not have. `identity_with(path, metadata)` may save a call.
//! - `rename(from, to)` and `rename_dir(from, to)`: renames that work while others have the files open.
//! - `create_private_dir(path)`, `create_new_private_dir(path)`, `check_own_dir(path)`, `secure_dir(path)`
//!   and `private_file()`: storage that only its owner reads.
//! - `starting_variable(pid, name)`: the value that a process was started with, where that can be read.
//! - `command_line(pid)`: the words that a process was started with.
//! - `awake_time()`: a clock that all processes share, that nobody sets, and that stands still in sleep.
//! - `processor_time()`: a clock for work, which a busy machine does not speed up.
//!
//! What we rely on was read in each vendor's documentation, and for libproc in xnu's source:
//! - The uptime clocks stand still in sleep.
//! - A lock belongs to the open file. Windows may free a dead process's lock late.
//! - A rename replaces its target, within one volume. File ids have 64 bits, and 128 on ReFS.
//! - On Windows a process that has ended is signalled, whatever its exit code.
//! - There, opening a file without write sharing fails while another process writes. It bars new writers for that
//!   instant, so it is tried only when a writer may have ended.

/// As `rename`, for a file that need not survive a loss of power.
///
/// ext4 writes a file to disk when it is renamed over another, which takes milliseconds, and far longer
/// while the disk is busy. It does not when the two are exchanged.
pub fn replace_unsynced(from: &std::path::Path, to: &std::path::Path) -> std::io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, from, CWD, to, RenameFlags::EXCHANGE).is_ok() {
            // A file that stays behind is overwritten the next time.
            let _ = std::fs::remove_file(from);
            return Ok(());
        }
    }
    rename(from, to)
}

mod jobs;
pub use jobs::first_writer;

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::*;

#[cfg(all(target_os = "linux", not(feature = "imitate-macos")))]
mod linux;
#[cfg(all(target_os = "linux", not(feature = "imitate-macos")))]
pub use linux::*;

#[cfg(any(target_os = "macos", feature = "imitate-macos"))]
mod libproc;
#[cfg(any(target_os = "macos", feature = "imitate-macos"))]
mod macos;
#[cfg(any(target_os = "macos", feature = "imitate-macos"))]
pub use macos::*;

mod pause;
pub use pause::POLL_INTERVAL;
#[cfg(any(not(target_os = "linux"), feature = "imitate-macos"))]
mod polling;
#[cfg(any(not(target_os = "linux"), feature = "imitate-macos"))]
pub use polling::*;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    #[test]
    fn a_process_has_a_start_only_while_it_runs() {
        assert!(process_start(std::process::id()).is_some());
        let mut child = std::process::Command::new(std::env::current_exe().unwrap())
            .arg("--list")
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        child.wait().unwrap();
        assert_eq!(process_start(child.id()), None);
    }

    #[test]
    fn a_process_s_command_line_is_its_arguments() {
        let arguments = Vec::from_iter(std::env::args());
        assert_eq!(command_line(std::process::id()), Some(arguments));
    }

    #[test]
    fn an_identity_follows_the_file_and_not_its_name() {
        let folder = tempfile::tempdir().unwrap();
        let [log, rotated] = ["log", "log.1"].map(|name| folder.path().join(name));
        let mut file = fs::File::create(&log).unwrap();
        let identity = identity_of(&file).unwrap();
        file.write_all(b"more").unwrap();
        assert_eq!(identity_at(&log).unwrap(), identity);
        rename(&log, &rotated).unwrap();
        fs::write(&log, "more").unwrap();
        assert_eq!(identity_at(&rotated).unwrap(), identity);
        assert_ne!(identity_at(&log).unwrap(), identity);
    }

    #[test]
    fn a_folder_is_renamed_while_a_file_in_it_is_open() {
        let folder = tempfile::tempdir().unwrap();
        let [from, to] = ["from", "to"].map(|name| folder.path().join(name));
        fs::create_dir(&from).unwrap();
        let mut file = fs::File::create(from.join("open")).unwrap();
        rename_dir(&from, &to).unwrap();
        file.write_all(b"moved").unwrap();
        assert_eq!(fs::read(to.join("open")).unwrap(), b"moved");
        assert!(!from.exists());
    }

    #[test]
    fn a_writer_is_seen_and_a_reader_is_not() {
        let (file, path) = tempfile::NamedTempFile::new().unwrap().into_parts();
        assert_eq!(has_writer(&path), Some(true));
        drop(file);
        let _reader = std::fs::File::open(&path).unwrap();
        assert_eq!(has_writer(&path), Some(false));
    }
}
