//! Processes and files on Windows.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::fs::{self, File, Metadata, OpenOptions};
use std::hash::BuildHasher;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::time::{Duration, Instant};

use fnv::FnvBuildHasher;
use windows_sys::Wdk::System::Threading::{
    NtQueryInformationProcess, ProcessCommandLineInformation,
};
use windows_sys::Win32::Foundation::{
    CloseHandle, ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, FILETIME, UNICODE_STRING,
    WAIT_TIMEOUT,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_ID_INFO, FILE_SHARE_DELETE, FILE_SHARE_READ, FileIdInfo,
    GetFileInformationByHandleEx,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetProcessTimes, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION,
    PROCESS_SYNCHRONIZE, WaitForSingleObject,
};
use windows_sys::Win32::System::WindowsProgramming::QueryUnbiasedInterruptTime;

pub const HOME_VARIABLE: &str = "USERPROFILE";
/// The variable that names the user's folder for program state, and that folder's default under home.
pub const STATE_HOME: (&str, &str) = ("LOCALAPPDATA", "AppData/Local");

/// How long a rename waits for a virus scanner or an indexer. Others wait 3 s for the state's lock.
const RENAME_PATIENCE: Duration = Duration::from_secs(2);

/// The exit code cannot tell whether a process runs: one may exit with the code that stands for that.
pub fn process_start(pid: u32) -> Option<u64> {
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is checked before use and closed once; every pointer is to a live local.
    let running = unsafe {
        let process = OpenProcess(
            PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE,
            0,
            pid,
        );
        if process.is_null() {
            return None;
        }
        let running = WaitForSingleObject(process, 0) == WAIT_TIMEOUT
            && GetProcessTimes(process, &mut created, &mut exited, &mut kernel, &mut user) != 0;
        CloseHandle(process);
        running
    };
    running.then(|| ticks(created))
}

/// Windows keeps one text, in which quotes make a word of several.
pub fn command_line(pid: u32) -> Option<Vec<String>> {
    // A `UNICODE_STRING`, and then the text that it points to, which has at most 64 KiB.
    let mut buffer = vec![0_u64; 8200];
    let size = size_of_val(&buffer[..]) as u32;
    // SAFETY: the handle is checked before use and closed once. The buffer has that size and is aligned, and
    // after a call that worked it starts with a string whose text lies within it.
    let text = unsafe {
        let process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid);
        if process.is_null() {
            return None;
        }
        let start = buffer.as_mut_ptr();
        let status = NtQueryInformationProcess(
            process,
            ProcessCommandLineInformation,
            start.cast(),
            size,
            &mut 0,
        );
        CloseHandle(process);
        let string = start.cast::<UNICODE_STRING>().read();
        if status < 0 || string.Buffer.is_null() {
            return None;
        }
        String::from_utf16_lossy(std::slice::from_raw_parts(
            string.Buffer,
            usize::from(string.Length / 2),
        ))
    };
    Some(winsplit::split(&text))
}

/// An open that shares with readers only fails while someone writes.
pub fn has_writer(path: &Path) -> Option<bool> {
    match OpenOptions::new()
        .read(true)
        .share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE)
        .open(path)
    {
        Ok(_) => Some(false),
        Err(error) => {
            (error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32)).then_some(true)
        }
    }
}

/// Not the creation time: NTFS hands that on to the next file of the same name, and Wine changes it.
pub fn identity_of(file: &File) -> io::Result<u64> {
    let information = winapi_util::file::information(file)?;
    let index = wide_file_id(file).map_or(information.file_index(), |id| {
        FnvBuildHasher::default().hash_one(id)
    });
    Ok(index ^ information.volume_serial_number().rotate_left(32))
}

/// The file's id, if it needs more than 64 bits. On ReFS, and so on a Dev Drive, the index is not unique.
fn wide_file_id(file: &File) -> Option<u128> {
    let mut found = FILE_ID_INFO::default();
    let size = size_of::<FILE_ID_INFO>() as u32;
    // SAFETY: the handle is open, and the buffer is a live local of the type and size that the class takes.
    let is_known = unsafe {
        GetFileInformationByHandleEx(
            file.as_raw_handle(),
            FileIdInfo,
            (&raw mut found).cast(),
            size,
        ) != 0
    };
    let id = u128::from_le_bytes(found.FileId.Identifier);
    (is_known && id > u64::MAX.into()).then_some(id)
}

/// It asks for no access, and so is in nobody's way. The flag lets it open a folder too.
pub fn identity_at(path: &Path) -> io::Result<u64> {
    let mut options = OpenOptions::new();
    options
        .access_mode(0)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    identity_of(&options.open(path)?)
}

pub fn identity_with(path: &Path, _: &Metadata) -> io::Result<u64> {
    identity_at(path)
}

/// A scanner opens each new file for a moment, and meanwhile neither it nor its target can be renamed.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let is_blocked = |error: &io::Error| {
        let code = error.raw_os_error().map(|code| code as u32);
        matches!(code, Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION))
    };
    let started = Instant::now();
    loop {
        match fs::rename(from, to) {
            Err(error) if is_blocked(&error) && started.elapsed() < RENAME_PATIENCE => {
                super::pause::pause(RENAME_PATIENCE);
            }
            outcome => return outcome,
        }
    }
}

/// A folder cannot be renamed while a file in it is open, but that file can.
pub fn rename_dir(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        rename(&from.join(&name), &to.join(&name))?;
    }
    // If another process has just put a file there, the next sweep takes the folder.
    let _ = fs::remove_dir(from);
    Ok(())
}

/// A folder in the user's profile inherits an access list that admits no other user.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub fn create_new_private_dir(path: &Path) -> io::Result<()> {
    fs::create_dir(path)
}

pub fn secure_dir(path: &Path) -> io::Result<()> {
    check_own_dir(path)
}

/// The processor time that this process has used, in all of its threads.
pub fn processor_time() -> Duration {
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle of the current process is always valid; every pointer is to a live local.
    unsafe {
        GetProcessTimes(
            GetCurrentProcess(),
            &mut created,
            &mut exited,
            &mut kernel,
            &mut user,
        );
    }
    Duration::from_nanos((ticks(kernel) + ticks(user)) * 100)
}

pub fn awake_time() -> Duration {
    let mut ticks = 0;
    // SAFETY: the pointer is to a live local.
    unsafe { QueryUnbiasedInterruptTime(&mut ticks) };
    Duration::from_nanos(ticks * 100)
}

/// In units of 100 ns.
fn ticks(time: FILETIME) -> u64 {
    (u64::from(time.dwHighDateTime) << 32) | u64::from(time.dwLowDateTime)
}

/// Windows has no public call for this.
pub fn starting_variable(_: u32, _: &str) -> Option<OsString> {
    None
}

pub fn check_own_dir(path: &Path) -> io::Result<()> {
    if fs::metadata(path)?.is_dir() {
        Ok(())
    } else {
        Err(io::ErrorKind::NotADirectory.into())
    }
}

pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}

/// Windows has no such number.
pub fn user_id() -> Option<u32> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As a scanner opens it: others may read, but not rename or delete.
    fn hold(path: &Path) -> File {
        OpenOptions::new()
            .read(true)
            .share_mode(0x1)
            .open(path)
            .unwrap()
    }

    #[test]
    fn a_rename_waits_for_a_scanner_but_not_for_ever() {
        let folder = tempfile::tempdir().unwrap();
        let [from, to] = ["from", "to"].map(|name| folder.path().join(name));
        for held in [&from, &to] {
            fs::write(&from, "new").unwrap();
            fs::write(&to, "old").unwrap();
            let scanner = hold(held);
            assert!(rename(&from, &to).is_err());
            std::thread::spawn(move || {
                std::thread::sleep(RENAME_PATIENCE / 10);
                drop(scanner);
            });
            rename(&from, &to).unwrap();
            assert_eq!(fs::read(&to).unwrap(), b"new");
        }
    }
}
