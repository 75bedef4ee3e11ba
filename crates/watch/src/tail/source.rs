//! Where a watch's output comes from.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tripline_protocol::file::open_regular;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// A background shell. An older client names its output file only after the call.
    Shell { output: Option<PathBuf> },
    /// A file that some other program writes. It may be missing, and may be rotated.
    File { path: PathBuf, links: Links },
}

/// Whether a followed path may lead through a symbolic link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Links {
    Followed,
    /// The path was [`resolve`]d when the watch was allowed. A link that appears later could lead anywhere.
    Refused,
}

/// The absolute path with no link in it. The file, and folders above it, may be missing.
/// On Windows it is in the usual form, which people and permission rules use, and does not start with `\\?\`.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    match (dunce::canonicalize(path), path.file_name()) {
        (Err(error), Some(name)) if error.kind() == ErrorKind::NotFound => {
            if path.is_symlink() {
                return Err(io::Error::other("it is a link to nothing"));
            }
            Ok(resolve(folder_of(path))?.join(name))
        }
        (resolved, _) => resolved,
    }
}

/// `None` if the file is missing.
pub fn open_if_present(path: &Path, links: Links) -> io::Result<Option<File>> {
    let file = match open_regular(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    if links == Links::Refused && resolve(path)? != path {
        return Err(io::Error::other("it has become a link to another file"));
    }
    Ok(Some(file))
}

impl Source {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Shell { output } => output.as_deref(),
            Self::File { path, .. } => Some(path),
        }
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
