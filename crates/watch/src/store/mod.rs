//! Keeps one client's [`Session`] in a file, under a lock.

mod format;
mod locks;
mod migrate;
mod spare;

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use tripline_protocol::fault::{Blame, Cause};
use tripline_protocol::platform::{private_file, rename, replace_unsynced};
use tripline_protocol::state::ClientDir;

use self::format::Unreadable;
pub use self::locks::Role;
use self::locks::{Lock, has_locked};
use self::spare::Spare;
use crate::clock::Moment;
use crate::durations::{LOCK_RETRY, STUCK_AFTER};
use crate::session::Session;
use crate::session::input::{Command, Effects, Fact, Input};
use crate::watch::Reader;

const STATE: &str = "watches-3.json";
/// Each format has another name for it, so that an earlier release's waiter does not keep ours out.
pub const WAITER_ROLE: &str = "waiter-3.lock";
/// Held by the process that serves the hooks module.
pub const MODULE_ROLE: &str = "module.lock";
const STAGED: &str = "watch.new";
/// The lock is a file of its own, because the state file is replaced.
const LOCK: &str = "watch.lock";

/// A state that has been written beside its file.
struct Staged {
    bytes: Vec<u8>,
    folder: PathBuf,
}

/// A change goes `begin`, `stage`, `commit`. A hook writes its output between the last two: a full disk
/// then shows before anything is said, and a crash repeats an event rather than loses it.
#[derive(Default)]
pub struct Store {
    session: Session,
    reader: Reader,
    /// `None` for a state that lives in this process alone.
    dir: Option<ClientDir>,
    /// The file as this process last saw it. While it stays so, `state` is current, saved or not.
    seen: Vec<u8>,
    /// What `seen` holds, if that is known. To compare with it is far quicker than to serialise.
    seen_session: Option<Session>,
    staged: Option<Staged>,
    /// The spare folder, while the state is there.
    spare_in_use: Option<PathBuf>,
    lock: Option<Lock>,
    is_held_by_another: bool,
    /// The session was read from the last release's file, and has not been saved yet.
    is_migrating: bool,
}

impl Store {
    pub fn new(dir: ClientDir) -> Self {
        Self {
            dir: Some(dir),
            reader: Reader::for_hooks(),
            ..Self::default()
        }
    }

    pub fn dir(&self) -> Option<&ClientDir> {
        self.dir.as_ref()
    }

    pub fn folder(&self) -> Option<&Path> {
        self.dir.as_ref().map(ClientDir::path)
    }

    /// The folders in which a change of the state shows.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.folder()
            .into_iter()
            .chain(self.spare_in_use.as_deref())
    }

    /// Whether the client's own folder could not be written the last time that somebody tried.
    pub fn is_in_spare(&self) -> bool {
        self.spare_in_use.is_some()
    }

    /// Whether this process has read or written the state, and so can restore it.
    pub fn has_copy(&self) -> bool {
        !self.seen.is_empty()
    }

    pub fn now(&self) -> Moment {
        self.session.clock().now()
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Puts an input to the session. Call it locked.
    pub fn handle(&mut self, input: Input) -> Result<Effects> {
        let now = self.now();
        self.session.handle(input, &mut self.reader, now)
    }

    /// False if the fact was known already.
    pub fn learn(&mut self, fact: Fact) -> bool {
        self.handle(Input::Fact(fact))
            .is_ok_and(|effects| effects.is_done)
    }

    pub fn obey(&mut self, command: Command) -> Result<Effects> {
        self.handle(Input::Command(command))
    }

    pub fn is_locked(&self) -> bool {
        self.lock.is_some()
    }

    /// Whether the last try for the lock ran out of patience.
    pub fn is_held_by_another(&self) -> bool {
        self.is_held_by_another
    }

    pub fn is_migrating(&self) -> bool {
        self.is_migrating
    }

    /// Takes the lock and loads the state. False if the watcher has none for this client.
    pub fn begin(&mut self) -> Result<bool> {
        self.begin_with(File::try_lock)
    }

    /// As [`Store::begin`], for a process that will not save. It needs no right to write.
    pub fn begin_reading(&mut self) -> Result<bool> {
        self.begin_with(File::try_lock_shared)
    }

    fn begin_with(&mut self, attempt: LockAttempt) -> Result<bool> {
        self.is_held_by_another = false;
        let Some(lock) = self.explain("lock", locks::open(&self.path(LOCK)?))? else {
            return Ok(false);
        };
        self.take_lock(lock, attempt)?;
        self.load()?;
        let is_blank = !self.has_copy()
            && !self.is_migrating
            && self.session.watches().iter().next().is_none();
        if is_blank {
            self.unlock();
        }
        Ok(!is_blank)
    }

    /// Makes the lock before it is needed, so that a folder which turns read-only can still be locked.
    pub fn make_lock(&self) -> Result<()> {
        self.explain("lock", locks::open_or_create(&self.path(LOCK)?))
            .map(drop)
    }

    /// As [`Store::begin`], with an empty state if there is none.
    pub fn begin_or_create(&mut self) -> Result<()> {
        if self.is_locked() {
            return Ok(());
        }
        self.is_held_by_another = false;
        if let Some(dir) = &self.dir {
            dir.create()?;
        }
        let lock = self.explain("lock", locks::open_or_create(&self.path(LOCK)?))?;
        self.take_lock(lock, File::try_lock)?;
        self.load()
    }

    /// Whether the system refuses this process the right to change the state.
    pub fn is_read_only(&self) -> bool {
        let Ok(lock) = self.path(LOCK) else {
            return false;
        };
        let refusal = File::options().write(true).open(lock).err();
        refusal.is_some_and(|error| {
            matches!(
                error.kind(),
                ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied
            )
        })
    }

    /// Whether this client has a state in its own folder.
    pub fn exists(&self) -> bool {
        [STATE, migrate::FILE]
            .iter()
            .any(|name| self.path(name).is_ok_and(|path| path.exists()))
    }

    /// Makes the state in another folder this client's own, unless it has one. Call it unlocked.
    pub fn take_over(&mut self, other: &ClientDir) -> Result<()> {
        self.begin_or_create()?;
        if self.seen.is_empty() {
            for name in [STATE, migrate::FILE] {
                match rename(&other.path().join(name), &self.path(name)?) {
                    // It has the other format, or another of this client's hooks was first.
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    moved => self.explain("take over", moved)?,
                }
            }
            self.load()?;
            self.learn(Fact::WaiterLeft);
        }
        other.remove();
        self.save()
    }

    fn take_lock(&mut self, lock: File, attempt: LockAttempt) -> Result<()> {
        let started = Instant::now();
        while !self.explain("lock", has_locked(attempt(&lock)))? {
            if started.elapsed() > STUCK_AFTER {
                self.is_held_by_another = true;
                let held = anyhow!("another process has held it for {STUCK_AFTER:?}");
                return Err(held).blame(Cause::Lock, || self.failure("lock"));
            }
            std::thread::sleep(LOCK_RETRY);
        }
        self.lock = Some(Lock(lock));
        Ok(())
    }

    fn load(&mut self) -> Result<()> {
        self.spare_in_use = self.spare().and_then(|spare| {
            let folder = spare.existing()?;
            folder.join(STATE).exists().then(|| folder.to_owned())
        });
        let bytes = match &self.spare_in_use {
            Some(folder) => self.read(&folder.join(STATE))?,
            None => self.read(&self.path(STATE)?)?,
        };
        if bytes.is_empty() && self.seen.is_empty() {
            return self.load_last_release();
        }
        if bytes == self.seen {
            return Ok(());
        }
        (self.is_migrating, self.seen_session) = (false, None);
        match format::read(&bytes) {
            Ok(state) => {
                self.seen_session = self.has_copy().then(|| state.clone());
                self.session = state;
            }
            Err(Unreadable::Newer(version)) => {
                self.lock = None;
                let newer = anyhow!("a newer tripline wrote it (version {version})");
                return Err(newer).blame(Cause::Flag, || self.failure("read"));
            }
            Err(Unreadable::Corrupt(fault)) => self.recover(fault),
        }
        self.learn(Fact::Loaded);
        self.seen = bytes;
        Ok(())
    }

    fn load_last_release(&mut self) -> Result<()> {
        let bytes = self.read(&self.path(migrate::FILE)?)?;
        self.is_migrating = !bytes.is_empty();
        if self.is_migrating {
            match migrate::read(&bytes) {
                Ok(session) => self.session = session,
                Err(error) => self.recover(error.to_string()),
            }
            self.learn(Fact::Loaded);
            // That release's waiter is about to leave, and was not killed.
            self.learn(Fact::WaiterLeft);
        }
        Ok(())
    }

    /// A process that has seen the state whole goes on with that. Any other starts afresh.
    fn recover(&mut self, fault: String) {
        let has_seen_it_whole = !self.seen.is_empty();
        let outcome = if has_seen_it_whole {
            "it was restored"
        } else {
            "running shells are no longer watched"
        };
        self.learn(Fact::Fault(format!(
            "the watcher's state was corrupt or deleted ({fault}); {outcome}"
        )));
        if !has_seen_it_whole {
            self.learn(Fact::WatchesLost);
        }
    }

    /// Writes the state beside its file, if it has changed. If that fails, it is written to the spare folder.
    pub fn stage(&mut self) -> Result<()> {
        let Some(own_folder) = self.folder().filter(|_| self.is_locked()) else {
            return Ok(());
        };
        if self.seen_session.as_ref() == Some(&self.session) {
            return Ok(());
        }
        let bytes = format::whole(&self.session)?;
        if bytes == self.seen {
            self.seen_session = Some(self.session.clone());
            return Ok(());
        }
        match self.stage_in(own_folder.to_owned(), bytes) {
            Ok(()) => Ok(()),
            Err(cause) => self.stage_in_spare(&cause).or(Err(cause)),
        }
    }

    fn stage_in_spare(&mut self, cause: &anyhow::Error) -> Result<()> {
        let spare = self.spare().context("there is no state folder")?;
        let folder = spare.create()?.to_owned();
        if !self.is_in_spare() {
            // Tried first, so that the note is not made where it would be untrue.
            self.stage_in(folder.clone(), format::whole(&self.session)?)?;
            let place = folder.display();
            let note = format!("{cause:#}; watching goes on, with the state in {place} meanwhile");
            self.learn(Fact::Fault(note));
            self.spare_in_use = Some(folder.clone());
        }
        self.stage_in(folder, format::whole(&self.session)?)
    }

    fn stage_in(&mut self, folder: PathBuf, bytes: Vec<u8>) -> Result<()> {
        self.staged = None;
        self.write(&folder.join(STAGED), &bytes)?;
        self.staged = Some(Staged { bytes, folder });
        Ok(())
    }

    /// Makes what was staged the state, and unlocks.
    pub fn commit(&mut self) -> Result<()> {
        let _lock = self.lock.take();
        let Some(Staged { bytes, folder }) = self.staged.take() else {
            return Ok(());
        };
        let replaced = replace_unsynced(&folder.join(STAGED), &folder.join(STATE));
        self.explain("save", replaced)?;
        (self.seen, self.seen_session) = (bytes, None);
        if self
            .spare_in_use
            .take_if(|spare| *spare != folder)
            .is_some()
        {
            self.remove_spare();
        }
        if std::mem::take(&mut self.is_migrating) {
            let path = self.path(migrate::FILE)?;
            self.write(&path, &migrate::emptied(&self.read(&path)?))?;
        }
        Ok(())
    }

    /// Unlocks without saving. What has changed stays in this process, until the file changes.
    pub fn unlock(&mut self) {
        (self.staged, self.lock) = (None, None);
    }

    /// Forgets what could not be saved, and unlocks.
    pub fn roll_back(&mut self) {
        if let Ok(state) = format::read(&self.seen) {
            self.session = state;
        }
        self.unlock();
    }

    pub fn remove_spare(&self) {
        if let Some(spare) = self.spare() {
            spare.remove();
        }
    }

    fn spare(&self) -> Option<Spare> {
        self.dir.as_ref().map(Spare::of)
    }

    /// Stages and commits. It unlocks even if that fails.
    pub fn save(&mut self) -> Result<()> {
        if self.add_changed_watches().is_some() {
            self.unlock();
            return Ok(());
        }
        self.stage().and(self.commit())
    }

    /// Spares a large state from being written anew for each line of output. `None` if it must be.
    fn add_changed_watches(&mut self) -> Option<()> {
        let is_in_place = self.is_locked() && !self.is_in_spare() && self.staged.is_none();
        if !is_in_place || !format::takes_lines(&self.seen) {
            return None;
        }
        let old = self
            .seen_session
            .take()
            .or_else(|| format::read(&self.seen).ok())?;
        let lines = format::changes(old, &self.session)?;
        if !lines.is_empty() {
            let mut file = File::options()
                .append(true)
                .open(self.path(STATE).ok()?)
                .ok()?;
            file.write_all(&lines).ok()?;
            self.seen.extend(lines);
        }
        self.seen_session = Some(self.session.clone());
        Some(())
    }

    /// Takes the role of this name, unless another process has it.
    pub fn take_role(&self, name: &str) -> Result<Option<Role>> {
        self.explain("lock", Role::take(self.path(name)?))
    }

    /// Call it locked, so that the test keeps nobody from the role.
    pub fn is_role_taken(&self, name: &str) -> Result<bool> {
        self.explain("lock", Role::is_taken(&self.path(name)?))
    }

    /// For a role that nobody will ask for again. If its file stays, it goes with the folder.
    pub fn remove_role(&self, name: &str) {
        if let Ok(path) = self.path(name) {
            let _ = fs::remove_file(path);
        }
    }

    /// A file that is missing counts as empty.
    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            bytes => self.explain("read", bytes),
        }
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let file = private_file()
            .write(true)
            .create(true)
            .truncate(true)
            .open(path);
        self.explain("save", file.and_then(|mut file| file.write_all(bytes)))
    }

    fn path(&self, name: &str) -> Result<PathBuf> {
        match &self.dir {
            Some(dir) => Ok(dir.path().join(name)),
            None => Err(Cause::State.of(anyhow!("there is no state folder"))),
        }
    }

    fn explain<T>(&self, verb: &str, outcome: io::Result<T>) -> Result<T> {
        outcome.blame(Cause::State, || self.failure(verb))
    }

    fn failure(&self, verb: &str) -> String {
        let folder = self.folder().unwrap_or(Path::new(""));
        format!("cannot {verb} the watcher's state in {}", folder.display())
    }
}

type LockAttempt = fn(&File) -> Result<(), TryLockError>;
