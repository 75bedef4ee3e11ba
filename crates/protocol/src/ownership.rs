//! Tells the folders that tripline made from those that only have a name like ours.
//!
//! `TRIPLINE_STATE_DIR` may name a folder that holds the user's own files, so a name proves nothing.

use std::io;
use std::path::Path;

use crate::platform;

/// An empty file that stands in every folder that we made, and in no other.
const STAMP: &str = "made-by-tripline";

/// Makes a private folder with our stamp. One that is there already gets no stamp.
pub fn create(folder: &Path) -> io::Result<()> {
    match platform::create_new_private_dir(folder) {
        Ok(()) => {
            let mut stamp = platform::private_file();
            stamp.write(true).create_new(true);
            stamp.open(folder.join(STAMP)).map(drop)
        }
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}

/// Whether the folder may be removed with all that it holds.
pub fn is_ours(folder: &Path) -> bool {
    !folder.is_symlink() && folder.join(STAMP).is_file()
}
