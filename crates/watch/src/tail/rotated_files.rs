//! Lists the files that a log may have been rotated to, and opens them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tripline_protocol::file::open_regular;

use super::source::folder_of;
use crate::tail::file::Stamp;

const PACKED_EXTENSIONS: [&str; 4] = ["gz", "xz", "bz2", "zst"];
/// These bound the work, which is done while an agent may be waiting.
const MAX_UNPACKED_BYTES: u64 = 64 << 20;
const MAX_SUBFOLDERS: usize = 32;
const MAX_ENTRIES_IN_FOLDER: usize = 10_000;

/// A file whose name starts as the log's does.
pub struct Candidate {
    pub path: PathBuf,
    pub stamp: Stamp,
    /// Its name is the log's with a number or a date. Any other file counts only if it is known by its identity.
    pub is_numbered: bool,
}

/// The candidates in the log's folder and in the folders directly in it, oldest first. Links are left out.
pub fn beside(log: &Path) -> Vec<Candidate> {
    let mut found = Vec::new();
    let subfolders = list(folder_of(log), log, &mut found);
    for folder in subfolders.iter().take(MAX_SUBFOLDERS) {
        // A folder that has a log of the same name keeps that log's files.
        if !folder.join(log.file_name().unwrap_or_default()).exists() {
            list(folder, log, &mut found);
        }
    }
    // Of two files that were written in the same tick, `app.log.2` is older than `app.log.1`.
    found.sort_by(|a, b| (a.stamp.modified, &b.path).cmp(&(b.stamp.modified, &a.path)));
    found
}

/// Adds one folder's candidates, and returns its subfolders.
fn list(folder: &Path, log: &Path, found: &mut Vec<Candidate>) -> Vec<PathBuf> {
    let stem = log.file_stem().unwrap_or_default().as_encoded_bytes();
    let mut subfolders = Vec::new();
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.take(MAX_ENTRIES_IN_FOLDER) {
        let (path, Ok(kind)) = (entry.path(), entry.file_type()) else {
            continue;
        };
        if kind.is_dir() {
            subfolders.push(path);
        } else if kind.is_file()
            && entry.file_name().as_encoded_bytes().starts_with(stem)
            // A packed file is incomplete for as long as its original is there.
            && !(is_packed(&path) && path.with_extension("").exists())
            && let Ok(stamp) = Stamp::at(&path)
        {
            let is_numbered = is_numbered(&path, log);
            found.push(Candidate {
                path,
                stamp,
                is_numbered,
            });
        }
    }
    subfolders
}

fn is_numbered(path: &Path, log: &Path) -> bool {
    let name = if is_packed(path) {
        path.file_stem()
    } else {
        path.file_name()
    };
    let [name, log] =
        [name, log.file_name()].map(|name| name.unwrap_or_default().to_string_lossy());
    let is_number = |text: &str| {
        text.starts_with(['.', '-', '_'])
            && text
                .chars()
                .all(|c| c.is_ascii_digit() || ".-_:T".contains(c))
    };
    if let Some(suffix) = name.strip_prefix(&*log) {
        return is_number(suffix);
    }
    // Before the extension it takes a dot or a whole date: `worker-2.log` is another log than `worker.log`.
    let (stem, extension) = log.split_at(log.rfind('.').unwrap_or(log.len()));
    let infix = name
        .strip_prefix(stem)
        .and_then(|rest| rest.strip_suffix(extension));
    infix.is_some_and(|infix| {
        is_number(infix) && (infix.starts_with('.') || infix.len() > "YYYYMMDD".len())
    })
}

pub fn is_packed(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    PACKED_EXTENSIONS.iter().any(|packed| extension == *packed)
}

impl Candidate {
    /// A packed file is unpacked into a temporary one, which has no name.
    pub fn open(&self) -> io::Result<File> {
        let file = open_regular(&self.path)?;
        if Stamp::of(&file)?.identity != self.stamp.identity {
            return Err(io::ErrorKind::NotFound.into());
        }
        if !is_packed(&self.path) {
            return Ok(file);
        }
        let mut unpacked = tempfile::tempfile()?;
        let text = &mut MultiGzDecoder::new(&file).take(MAX_UNPACKED_BYTES);
        if io::copy(text, &mut unpacked)? == MAX_UNPACKED_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        unpacked.set_modified(file.metadata()?.modified()?)?;
        Ok(unpacked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_or_a_date_makes_a_name_that_of_a_rotated_log() {
        let is_rotated = |name: &str| is_numbered(Path::new(name), Path::new("app.log"));
        for name in [
            "app.log.1",
            "app.log.2.gz",
            "app.log-20260102",
            "app.1.log",
            "app-2026-01-02.log.gz",
        ] {
            assert!(is_rotated(name), "{name}");
        }
        for name in [
            "app.log",
            "app-2.log",
            "app2.log",
            "app-error.log",
            "app.log.key",
            "app.log2",
        ] {
            assert!(!is_rotated(name), "{name}");
        }
    }
}
