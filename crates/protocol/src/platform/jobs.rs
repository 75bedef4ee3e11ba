//! The process behind a shell's output. Only Linux shows it.

use std::fs;
use std::path::Path;

/// The pid of the oldest process that prints to one of these files.
pub fn first_writer(files: &[&Path]) -> Option<u32> {
    let files = Vec::from_iter(files.iter().flat_map(|file| file.canonicalize()));
    let prints = |folder: &Path| {
        let mut outputs = ["fd/1", "fd/2"]
            .into_iter()
            .flat_map(|name| fs::read_link(folder.join(name)));
        outputs.any(|output| files.contains(&output))
    };
    let mut writers = fs::read_dir("/proc")
        .ok()?
        .flatten()
        .filter(|entry| prints(&entry.path()));
    writers.find_map(|entry| entry.file_name().to_str()?.parse().ok())
}
