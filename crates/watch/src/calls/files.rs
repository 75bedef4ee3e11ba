//! The files through which the hooks and the agent's shell speak of a call.
//!
//! They lie in the client's temporary folder for the session, where the agent may Read unasked and the sandbox may
//! write. So they are data, never a script, and no link among them is followed. `KEY` is a hash of the command.
//!
//! | File | Written by | Holds |
//! |---|---|---|
//! | `KEY.ID.call` | PreToolUse | The command as the shell will see it, its number of stages, its filters, its programs and its folder |
//! | `KEY.RUN.traps` | The shell, at its start | Any traps that were set before ours |
//! | `KEY.RUN.01.log`, `KEY.RUN.all.log` | The copier | A filter's input; the call's own output. `.part` until complete. |
//! | `KEY.RUN.end` | The shell, at its end | The exit code, the starting folder and the record of codes |
//!
//! A shell cannot know its call's id. So a call takes that run of its command which ended nearest to its own end.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tripline_protocol::platform::private_file;
use tripline_protocol::state::{digest, file_name};

use super::plain::{Plain, Stage};

pub const COMPLETE: &str = "log";
#[cfg(unix)]
pub const UNFINISHED: &str = "part";
pub const OWN_OUTPUT: &str = "all";
const KEPT_COPIES: usize = 20;
/// A call that is denied or broken off has no later hook, and leaves its small files behind.
const KEPT_FILES: usize = 100;
const MAX_RECORD_BYTES: u64 = 1 << 20;
/// How the client writes a single quote within a command that it has put in single quotes.
const QUOTE: &str = r#"'"'"'"#;

/// A call that its shell has been told to expect.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expected {
    /// It has no link in it.
    folder: PathBuf,
    key: String,
    id: String,
}

/// What a shell has left of one call.
pub struct Run {
    pub command: String,
    pub start_folder: PathBuf,
    /// `None` if the shell was killed, or recorded nothing.
    pub end: Option<End>,
    /// Each filter's input in the order of their start, and then the call's own output.
    pub copies: Vec<PathBuf>,
}

pub struct End {
    pub status: i64,
    start_folder: PathBuf,
    pub log: String,
}

pub fn with_ending(run: &Path, ending: &str) -> PathBuf {
    let mut path = run.as_os_str().to_owned();
    path.push(format!(".{ending}"));
    path.into()
}

/// Opens a regular file, unless a link leads to it. The sandbox could plant one.
pub fn open(path: &Path) -> io::Result<File> {
    let file = tripline_protocol::file::open_regular(path)?;
    let is_direct = dunce::canonicalize(path)? == path
        && tripline_protocol::platform::identity_of(&file)?
            == tripline_protocol::platform::identity_at(path)?;
    is_direct
        .then_some(file)
        .ok_or(io::Error::other("it is a link"))
}

fn read_fields(path: &Path) -> Option<Vec<String>> {
    let mut text = String::new();
    open(path)
        .ok()?
        .take(MAX_RECORD_BYTES)
        .read_to_string(&mut text)
        .ok()?;
    Some(Vec::from_iter(text.split('\0').map(str::to_owned)))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own == ending)
}

impl Expected {
    pub fn new(folder: PathBuf, command: &str, id: &str) -> Self {
        Self {
            folder,
            key: format!("{:016x}", digest(command)),
            id: file_name(id),
        }
    }

    fn path(&self) -> PathBuf {
        self.folder.join(format!("{}.{}.call", self.key, self.id))
    }

    pub fn is_open(&self) -> bool {
        self.path().exists()
    }

    /// Leaves the call where its shell will look. A second registration of the hook finds it there.
    pub fn announce(&self, command: &str, plain: &Plain, start_folder: &str) -> io::Result<()> {
        let quoted = format!("'{}'", command.replace('\'', QUOTE));
        let filters = String::from_iter(plain.copied_filters().map(|filter| filter.text() + "\n"));
        let programs = Vec::from_iter(plain.stages().map(Stage::program));
        let text = format!(
            "{quoted}\0{}\0\n{filters}\0{}\0{start_folder}",
            programs.len(),
            programs.join(" ")
        );
        self.prune(KEPT_FILES, |path| !has_ending(path, COMPLETE));
        match private_file()
            .write(true)
            .create_new(true)
            .open(self.path())
        {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            file => file?.write_all(text.as_bytes()),
        }
    }

    /// Takes what the call has left. `None` if it was not expected, or another hook has taken it.
    pub fn take(&self, ended_at: SystemTime) -> Option<Run> {
        let (fields, announced_at) = (read_fields(&self.path())?, modified(&self.path())?);
        fs::remove_file(self.path()).ok()?;
        let command = fields[0]
            .strip_prefix('\'')?
            .strip_suffix('\'')?
            .replace(QUOTE, "'");

        let start_folder = PathBuf::from(fields.get(4)?);

        // Each run's first file shows when it began.
        let mut runs = self.files();
        runs.retain(|path| {
            let is_ours = path
                .file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(&self.key));
            is_ours && has_ending(path, "traps") && modified(path) >= Some(announced_at)
        });
        let mut runs = Vec::from_iter(
            runs.iter()
                .map(|path| path.with_extension(""))
                .map(|run| (read_end(&run), run)),
        );
        runs.sort_by_cached_key(|(end, run)| {
            let at = modified(&with_ending(run, "end")).unwrap_or(SystemTime::UNIX_EPOCH);
            let distance = at
                .duration_since(ended_at)
                .unwrap_or_else(|earlier| earlier.duration());
            let is_elsewhere = end
                .as_ref()
                .is_none_or(|end| end.start_folder != start_folder);
            (is_elsewhere, distance)
        });
        let taken = runs
            .into_iter()
            .find(|(_, run)| fs::remove_file(with_ending(run, "traps")).is_ok());
        let Some((end, run)) = taken else {
            return Some(Run {
                command,
                start_folder,
                end: None,
                copies: Vec::new(),
            });
        };
        let _ = fs::remove_file(with_ending(&run, "end"));
        let mut copies = self.files();
        copies.retain(|path| path.with_extension("").with_extension("") == run);
        copies.sort();
        self.prune(KEPT_COPIES, |path| has_ending(path, COMPLETE));
        Some(Run {
            command,
            start_folder,
            end,
            copies,
        })
    }

    fn files(&self) -> Vec<PathBuf> {
        let is_direct = dunce::canonicalize(&self.folder).is_ok_and(|real| real == self.folder);
        let entries = fs::read_dir(&self.folder)
            .into_iter()
            .filter(|_| is_direct)
            .flatten()
            .flatten();
        Vec::from_iter(entries.map(|entry| entry.path()))
    }

    /// Of the files of one kind, removes all but the newest.
    fn prune(&self, most: usize, is_of_kind: impl Fn(&Path) -> bool) {
        let mut files = self.files();
        files.retain(|path| is_of_kind(path));
        if files.len() > most {
            files.sort_by_cached_key(|path| modified(path));
            for path in &files[..files.len() - most] {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn read_end(run: &Path) -> Option<End> {
    let [status, start_folder, log] = read_fields(&with_ending(run, "end"))?.try_into().ok()?;
    Some(End {
        status: status.parse().ok()?,
        start_folder: start_folder.into(),
        log,
    })
}
