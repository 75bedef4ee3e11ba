//! Files and their owners on Linux and macOS.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

pub const HOME_VARIABLE: &str = "HOME";
/// The variable that names the user's folder for program state, and that folder's default under home.
pub const STATE_HOME: (&str, &str) = ("XDG_STATE_HOME", ".local/state");

pub fn identity_of(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.ino())
}

pub fn identity_at(path: &Path) -> io::Result<u64> {
    Ok(path.metadata()?.ino())
}

pub fn identity_with(_: &Path, metadata: &Metadata) -> io::Result<u64> {
    Ok(metadata.ino())
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

pub fn rename_dir(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn create_new_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

/// Refuses a folder that someone else owns or that all users share.
pub fn check_own_dir(path: &Path) -> io::Result<()> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    if metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other(format!(
            "it is owned by another user (uid {})",
            metadata.uid()
        )));
    }
    // The sticky bit marks a shared folder, such as /tmp.
    if metadata.mode() & 0o1000 != 0 {
        return Err(io::Error::other(
            "it is shared between users; name a folder inside it",
        ));
    }
    Ok(())
}

/// As [`check_own_dir`], and closes the folder to others.
pub fn secure_dir(path: &Path) -> io::Result<()> {
    check_own_dir(path)?;
    let mode = fs::metadata(path)?.mode();
    if mode & 0o077 != 0 {
        fs::set_permissions(path, Permissions::from_mode(mode & 0o700))?;
    }
    Ok(())
}

/// The processor time that this process has used, in all of its threads.
pub fn processor_time() -> Duration {
    let used = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    Duration::try_from(used).unwrap_or_default()
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

pub fn user_id() -> Option<u32> {
    Some(rustix::process::geteuid().as_raw())
}

/// Opens the regular file behind a descriptor that can only write.
pub fn reopen_for_reading(descriptor: std::os::fd::BorrowedFd) -> io::Result<File> {
    #[cfg(target_os = "macos")]
    let path = rustix::fs::getpath(descriptor)?
        .to_string_lossy()
        .into_owned();
    #[cfg(not(target_os = "macos"))]
    let path = format!(
        "/proc/self/fd/{}",
        std::os::fd::AsRawFd::as_raw_fd(&descriptor)
    );
    crate::file::open_regular(Path::new(&path))
}
