//! Keeps a place in each file that has had a log's name.
//!
//! A rotation may rename, copy, truncate, pack or delete, and may happen while no process of ours runs. One
//! question serves them all: which file has the bytes that were read last? Reading goes on there. A numbered
//! file that has nobody's place, and is newer than all that was seen, came and went between two looks.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tripline_protocol::file::open_regular;

use super::rotated_files::{self, Candidate, is_packed};
use super::source::{Links, folder_of, open_if_present};
use crate::clock::Moment;
use crate::durations::DELETED_FILE_KEPT;
use crate::tail::file::{Stamp, Tail, bytes_before};
use crate::trigger::matching::armed::TriggerId;

/// So many rotated files are still read, for a writer that is late to reopen its log.
const MAX_ROTATED: usize = 4;
const MAX_SEARCHES: usize = 5;

/// One file of a watch, and the place in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stream {
    pub tail: Tail,
    /// It has the triggers.
    pub is_active: bool,
    /// While it has not: how often each has fired on its unfinished line.
    pub fired: BTreeMap<TriggerId, usize>,
    /// Where a rotated file is. Without a name, only a process that has it open can read on.
    pub moved_to: Option<PathBuf>,
}

impl Stream {
    fn name_ends_in(&self, end: &str) -> bool {
        let path = self.moved_to.as_ref();
        path.is_some_and(|path| path.to_string_lossy().ends_with(end))
    }
}

/// A path that is followed, with a stream for each file that has had it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Log {
    pub path: PathBuf,
    links: Links,
    /// The file that has the name, or the next one to have it.
    pub current: Stream,
    /// Oldest first.
    pub rotated: Vec<Stream>,
    /// A file that was last written at this time or earlier has a place, or has nothing new.
    known_until: u64,
    /// The file and its folder at the last search, which need not be repeated while they stay the same.
    searched: [Option<Stamp>; 2],
    #[serde(skip)]
    pub notices: Vec<String>,
}

impl Log {
    pub fn new(path: &Path, links: Links, current: Stream) -> Self {
        let older = rotated_files::beside(path);
        let newest = older.iter().rfind(|file| file.is_numbered);
        Self {
            path: path.to_owned(),
            links,
            current,
            rotated: Vec::new(),
            known_until: newest.map_or(0, |file| file.stamp.modified),
            searched: [None; 2],
            notices: Vec::new(),
        }
    }

    /// Follows any rotation, and opens the file of each rotated stream and then of the current one.
    /// `held` are the files that this process had open at its last look.
    pub fn open(&mut self, mut held: Vec<File>, now: Moment) -> io::Result<Vec<Option<File>>> {
        let current = open_if_present(&self.path, self.links)?;
        let stamp = current.as_ref().map(Stamp::of).transpose()?;
        held.retain(|file| identity(file) != stamp.map(|stamp| stamp.identity));
        if self.rotated.len() > MAX_ROTATED && is_finished(&self.rotated[0]) {
            self.rotated.remove(0);
        }

        let mut files = Vec::from_iter(self.rotated.iter().map(reopen));
        let is_lost =
            |(stream, file): (&Stream, &Option<File>)| stream.moved_to.is_some() && file.is_none();
        let has_lost_one = self.rotated.iter().zip(&files).any(is_lost);
        // A place at the start is in every file, and so does not show that nothing has happened.
        let tail = &self.current.tail;
        let is_in_place = tail.read > 0 && current.as_ref().is_some_and(|file| is_same(tail, file));
        let sight = [stamp, Stamp::at(folder_of(&self.path)).ok()];
        if !tail.awaits_overwrite && (has_lost_one || (!is_in_place && sight != self.searched)) {
            self.searched = sight;
            files = self.search_steadily(current.as_ref(), now);
        }

        // A writer may go on with a file that has been deleted, so that one comes before its copy.
        for (stream, file) in self.rotated.iter().zip(&mut files) {
            if let Some(index) = held.iter().position(|file| is_same(&stream.tail, file))
                && (stream.moved_to.is_some() || now < stream.tail.grew_at + DELETED_FILE_KEPT)
            {
                *file = Some(held.swap_remove(index));
            }
        }
        files.push(current);
        Ok(files)
    }

    /// A search that a rotation overtakes can miss a file, and would later take it for an unread one. So it
    /// is made again if the names have changed meanwhile.
    fn search_steadily(&mut self, current: Option<&File>, now: Moment) -> Vec<Option<File>> {
        let names = |files: &[Candidate]| {
            BTreeMap::from_iter(
                files
                    .iter()
                    .map(|file| (file.path.clone(), file.stamp.identity)),
            )
        };
        let (before, mut files) = (self.clone(), Vec::new());
        for _ in 0..MAX_SEARCHES {
            self.clone_from(&before);
            let candidates = rotated_files::beside(&self.path);
            let listed = names(&candidates);
            files = self.search(candidates, current, now);
            if listed == names(&rotated_files::beside(&self.path)) {
                break;
            }
        }
        files
    }

    /// Finds the file of every place, and gives a place to each unread file. Returns the rotated files.
    fn search(
        &mut self,
        mut candidates: Vec<Candidate>,
        current: Option<&File>,
        now: Moment,
    ) -> Vec<Option<File>> {
        candidates.retain(|file| Some(file.stamp.identity) != current.and_then(identity));
        let known_until = self.known_until.max(self.current.tail.stamp.modified);
        // A file that was moved away may have got its name back.
        let is_back = |stream: &Stream| {
            let is_named = stream.tail.read > 0 && stream.moved_to.is_some();
            is_named && current.is_some_and(|file| is_same(&stream.tail, file))
        };
        if let Some(index) = self.rotated.iter().position(is_back) {
            std::mem::swap(&mut self.current, &mut self.rotated[index]);
            self.current.moved_to = None;
        }

        let mut files = Vec::new();
        for stream in &mut self.rotated {
            let has_name = stream.moved_to.is_some();
            files.push(has_name.then(|| claim(stream, &mut candidates)).flatten());
        }
        let has_stayed = current.is_some_and(|file| is_same(&self.current.tail, file));
        if !has_stayed && self.current.tail.stamp != Stamp::default() {
            let file = claim(&mut self.current, &mut candidates);
            if self.is_replaced_by_copy(file.is_some(), current) {
                self.current.moved_to = None;
            } else {
                self.current.tail.grew_at = now;
                self.rotated.push(std::mem::take(&mut self.current));
                files.push(file);
            }
        }
        // While the log still has a place past its start, no file can have come and gone.
        if self.current.tail.read == 0 {
            candidates.retain(|file| file.is_numbered && file.stamp.modified > known_until);
            // logrotate's `copy` and `renamecopy` make a numbered copy while the original is still there.
            let renamed = self
                .rotated
                .iter()
                .position(|stream| stream.name_ends_in(".tmp"));
            let renamed = renamed.and_then(|index| files[index].as_ref());
            let unread = self.add_unread(candidates, renamed.or(current.filter(|_| has_stayed)));
            files.extend(unread.into_iter().map(Some));
        }
        self.known_until = self.known_until.max(known_until);
        for stamp in files.iter().flatten().flat_map(Stamp::of) {
            self.known_until = self.known_until.max(stamp.modified);
        }
        files
    }

    /// An editor or rsync puts a copy in the file's place, and keeps at most a backup. After a rotation,
    /// which keeps the old file, the same text has been written again and is news.
    fn is_replaced_by_copy(&self, old_is_found: bool, current: Option<&File>) -> bool {
        let old = &self.current;
        let is_rotated = old_is_found && !old.name_ends_in("~") && !old.name_ends_in(".bak");
        !is_rotated && old.tail.read > 0 && current.is_some_and(|file| old.tail.is_in(file))
    }

    /// Adds a stream for each candidate that is no copy of `original`, and returns their files.
    fn add_unread(&mut self, candidates: Vec<Candidate>, original: Option<&File>) -> Vec<File> {
        let mut unread = Vec::new();
        for candidate in candidates {
            match candidate.open() {
                Ok(file) if original.is_some_and(|original| starts_with(original, &file)) => {}
                Ok(file) => {
                    let mut stream = Stream::default();
                    stream.tail.stamp.identity = candidate.stamp.identity;
                    stream.moved_to = Some(candidate.path);
                    self.rotated.push(stream);
                    unread.push(file);
                }
                // A rotation is under way, and the next search finds it under its new name.
                Err(error) if error.kind() == ErrorKind::NotFound => self.searched = [None; 2],
                Err(error) => {
                    self.known_until = self.known_until.max(candidate.stamp.modified);
                    let path = candidate.path.display();
                    self.notices.push(format!(
                        "The log was rotated to {path}, which cannot be read ({error}). \
                         Its last lines may have been missed."
                    ));
                }
            }
        }
        // A file that was deleted before any of it was read is among these, and must not be read twice.
        for stream in &mut self.rotated {
            if !unread.is_empty() && stream.tail.read == 0 && stream.moved_to.is_none() {
                stream.tail.stamp = Stamp::default();
            }
        }
        unread
    }
}

/// Takes from the candidates the file that has this stream's place: the same file if it can, or else a copy.
fn claim(stream: &mut Stream, candidates: &mut Vec<Candidate>) -> Option<File> {
    let tail = &stream.tail;
    let is_itself = |file: &Candidate| file.stamp.identity == tail.stamp.identity;
    let mut order = Vec::from_iter(0..candidates.len());
    order.sort_by_key(|&index| !is_itself(&candidates[index]));
    stream.moved_to = None;
    for index in order {
        let candidate = &candidates[index];
        let may_be_copy = candidate.is_numbered && tail.read > 0;
        if (is_itself(candidate) || may_be_copy)
            && candidate.stamp.modified >= tail.stamp.modified
            && let Ok(file) = candidate.open()
            && tail.is_in(&file)
        {
            // A packed file does not grow, so once it is read it need not be found again.
            let path = candidates.remove(index).path;
            let is_read = file.metadata().is_ok_and(|file| file.len() == tail.read);
            stream.moved_to = (!is_packed(&path) || !is_read).then_some(path);
            return Some(file);
        }
    }
    None
}

/// A rotated file, if it is still where it was.
fn reopen(stream: &Stream) -> Option<File> {
    let path = stream.moved_to.as_ref().filter(|path| !is_packed(path))?;
    open_regular(path)
        .ok()
        .filter(|file| is_same(&stream.tail, file))
}

fn is_finished(stream: &Stream) -> bool {
    let has_more = |path: &PathBuf| Stamp::at(path).is_ok_and(|now| now != stream.tail.stamp);
    !stream.is_active && !stream.tail.is_behind() && !stream.moved_to.as_ref().is_some_and(has_more)
}

/// Whether it is the very file that the tail was in, and still has its place.
fn is_same(tail: &Tail, file: &File) -> bool {
    identity(file) == Some(tail.stamp.identity) && tail.is_in(file)
}

fn identity(file: &File) -> Option<u64> {
    Some(Stamp::of(file).ok()?.identity)
}

fn starts_with(file: &File, start: &File) -> bool {
    let length = start.metadata().map_or(0, |metadata| metadata.len());
    bytes_before(file, length).ok() == bytes_before(start, length).ok()
}
