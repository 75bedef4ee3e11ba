//! The state folder: one private subfolder for each running client.

use std::fmt::Write;
use std::fs;
use std::hash::{Hash, Hasher};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, anyhow};

use crate::cause::{Blame, Cause};
use crate::environment::Environment;
use crate::{ownership, platform};

/// What nothing has touched for this long is left over: the folder of a client that is known only by its session id,
/// or the record of a project's last run.
pub(crate) const LEFT_OVER_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);

/// The name of a folder of kept output, in the client's temporary folder for a session.
pub const KEPT_FOLDER: &str = "tripline";
/// Lists those folders, which go with the client's own.
const KEPT_FOLDERS_NOTE: &str = "kept-folders";
const SESSION_END: &str = "session-end";

/// Milliseconds since 1970. This clock can step, so it only tells people when something happened.
pub fn now_ms() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis() as u64)
}

/// Turns any id into one harmless path component. Different ids give different names.
pub fn file_name(id: &str) -> String {
    const LONGEST: usize = 120;
    let mut name = String::new();
    for byte in id.bytes().take(LONGEST + 1) {
        if byte.is_ascii_alphanumeric() || byte == b'-' {
            name.push(byte.into());
        } else {
            let _ = write!(name, "_{byte:02x}");
        }
    }
    if name.len() > LONGEST {
        name = format!("{}_{:016x}", &name[..LONGEST], digest(id));
    }
    name
}

/// A hash that does not depend on the compiler's version, and so can be stored.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The folder that holds all state of one user.
#[derive(Clone, Debug)]
pub struct StateDir {
    path: PathBuf,
    /// From a sandbox, a client that runs outside it looks like one that has gone.
    sees_all_clients: bool,
}

impl StateDir {
    /// Finds the folder without creating it. One that exists must be the user's own. Its mode is left
    /// as it is, because each client's folder inside it is private.
    pub fn locate(environment: &Environment) -> Result<Self> {
        let (variable, under_home) = platform::STATE_HOME;
        let state_home = || {
            environment
                .path(variable)
                .or_else(|| Some(environment.home()?.join(under_home)))
        };
        let path = environment
            .path("TRIPLINE_STATE_DIR")
            .or_else(|| Some(state_home()?.join("tripline")))
            .ok_or_else(|| {
                Cause::State.of(anyhow!(
                    "there is no home folder to keep state in; set TRIPLINE_STATE_DIR"
                ))
            })?;
        match platform::check_own_dir(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error).blame(Cause::State, || unusable(&path))
            }
            _ => Ok(Self {
                path,
                sees_all_clients: !environment.is_sandboxed(),
            }),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn create(&self) -> Result<()> {
        platform::create_private_dir(&self.path)
            .and_then(|()| platform::check_own_dir(&self.path))
            .blame(Cause::State, || unusable(&self.path))
    }

    /// The folder of the client that runs this hook. It outlasts `/clear`, which changes the session id.
    pub fn client(&self, environment: &Environment, session_id: &str) -> ClientDir {
        let name = match environment.client_pid() {
            // A client that has already died gets a start that no process has, and so counts as gone.
            Some(pid) => format!(
                "pid-{pid}-{}",
                platform::process_start(pid).unwrap_or(u64::MAX)
            ),
            None => format!("session-{}", file_name(session_id)),
        };
        self.folder(name)
    }

    /// Where a client leaves its state for the session that carries its shells on.
    pub fn left_for(&self, session_id: &str) -> ClientDir {
        self.folder(format!("session-{}-left", file_name(session_id)))
    }

    fn folder(&self, name: impl AsRef<Path>) -> ClientDir {
        ClientDir {
            root: self.clone(),
            path: self.path.join(name),
        }
    }

    /// Every client's folder, running or not.
    pub fn clients(&self) -> Vec<ClientDir> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let mut clients: Vec<_> = entries
            .map(|entry| self.folder(entry.file_name()))
            .filter(|client| client.process().is_some() || client.name().starts_with("session-"))
            .collect();
        clients.sort_by(|a, b| a.path.cmp(&b.path));
        clients
    }

    /// Removes the folders of clients that have gone.
    pub fn sweep(&self) {
        if !self.sees_all_clients {
            return;
        }
        for client in self.clients() {
            if !client.is_alive() {
                client.remove();
            }
        }
    }
}

fn unusable(path: &Path) -> String {
    format!(
        "cannot use the state folder {} (TRIPLINE_STATE_DIR names another)",
        path.display()
    )
}

/// An open file that grows just before the session's end removes it.
pub struct SessionEnd(fs::File);

impl SessionEnd {
    pub fn has_come(&self) -> bool {
        self.0.metadata().is_ok_and(|metadata| metadata.len() > 0)
    }
}

/// The state of one client process.
#[derive(Clone, Debug)]
pub struct ClientDir {
    root: StateDir,
    path: PathBuf,
}

impl ClientDir {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn name(&self) -> &str {
        self.path
            .file_name()
            .and_then(|name| name.to_str())
            .unwrap_or_default()
    }

    /// The client's pid and start time, where the client gave its pid.
    pub fn process(&self) -> Option<(u32, u64)> {
        let (pid, start) = self.name().strip_prefix("pid-")?.split_once('-')?;
        Some((pid.parse().ok()?, start.parse().ok()?))
    }

    pub fn is_alive(&self) -> bool {
        match self.process() {
            Some((pid, start)) => platform::process_start(pid) == Some(start),
            None => {
                let changed = fs::metadata(&self.path).and_then(|metadata| metadata.modified());
                !changed.is_ok_and(|at| at.elapsed().is_ok_and(|still| still > LEFT_OVER_AFTER))
            }
        }
    }

    /// Creates the folder if need be. A new client clears away the dead ones.
    pub fn create(&self) -> Result<()> {
        if !self.path.is_dir() {
            self.root.create()?;
            self.root.sweep();
            ownership::create(&self.path).blame(Cause::State, || unusable(self.root.path()))?;
        }
        platform::check_own_dir(&self.path).blame(Cause::State, || unusable(&self.path))
    }

    /// Lets a process tell the end of the session from any other loss of this folder.
    pub fn session_end(&self) -> Result<SessionEnd> {
        let file = platform::private_file()
            .create(true)
            .append(true)
            .open(self.path.join(SESSION_END));
        file.map(SessionEnd)
            .blame(Cause::State, || unusable(self.root.path()))
    }

    pub fn end_session(&self) {
        self.end_after(|| ());
        self.remove();
    }

    /// Ends this client's session, and keeps its state for [`StateDir::left_for`] that other one.
    pub(crate) fn leave_for(&self, session_id: &str) -> Result<()> {
        if !ownership::is_ours(&self.path) {
            return Ok(());
        }
        // A waiter that saw the end before the move would remove the folder.
        let left = self.root.left_for(session_id).path;
        self.end_after(|| platform::rename_dir(&self.path, &left))
            .blame(Cause::State, || unusable(self.root.path()))
    }

    /// Signals the session's end once the step is done, even if that moves the folder.
    fn end_after<T>(&self, step: impl FnOnce() -> T) -> T {
        // The file is there only if a process has asked for it.
        let path = self.path.join(SESSION_END);
        let end = fs::File::options().write(true).open(path);
        let result = step();
        let _ = end.and_then(|file| file.set_len(1));
        result
    }

    /// Removes the folder if we made it. What cannot be removed now is left to the next sweep.
    pub fn remove(&self) {
        if ownership::is_ours(&self.path) {
            let kept = self.read_note(KEPT_FOLDERS_NOTE).unwrap_or_default();
            for folder in kept.lines().map(Path::new) {
                // The sandbox can write above it, and so could put a link in its way.
                if folder.ends_with(KEPT_FOLDER)
                    && folder.canonicalize().is_ok_and(|real| real == folder)
                {
                    let _ = fs::remove_dir_all(folder);
                }
            }
            let _ = fs::remove_dir_all(&self.path);
        } else if self.process().is_some() {
            // A hook that was killed before it wrote the stamp leaves an empty folder.
            let _ = fs::remove_dir(&self.path);
        }
    }

    /// Has this folder of kept output removed when the client's own is. `/clear` starts a further one.
    pub fn remove_with_session(&self, folder: &Path) -> Result<()> {
        let (kept, line) = (
            self.read_note(KEPT_FOLDERS_NOTE).unwrap_or_default(),
            format!("{}\n", folder.display()),
        );
        if kept.contains(&line) {
            return Ok(());
        }
        self.write_note(KEPT_FOLDERS_NOTE, &(kept + &line))
    }

    /// Leaves a mark of this name. True for the one call that made it.
    pub fn mark(&self, name: &str) -> Result<bool> {
        self.create()?;
        match platform::private_file()
            .write(true)
            .create_new(true)
            .open(self.mark_path(name))
        {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(error) => Err(error).blame(Cause::State, || unusable(self.root.path())),
        }
    }

    pub fn has_mark(&self, name: &str) -> bool {
        self.mark_path(name).exists()
    }

    pub fn unmark(&self, name: &str) {
        let _ = fs::remove_file(self.mark_path(name));
    }

    /// Leaves a mark that holds a text. A reader at the same moment may see less of it.
    pub fn write_note(&self, name: &str, text: &str) -> Result<()> {
        self.create()?;
        let file = platform::private_file()
            .write(true)
            .create(true)
            .truncate(true)
            .open(self.mark_path(name));
        file.and_then(|mut file| io::Write::write_all(&mut file, text.as_bytes()))
            .blame(Cause::State, || unusable(self.root.path()))
    }

    pub fn read_note(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.mark_path(name)).ok()
    }

    pub fn mark_path(&self, name: &str) -> PathBuf {
        self.path.join(format!("mark-{}", file_name(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state_dir(folder: &Path) -> StateDir {
        StateDir::locate(&Environment::from_iter([(
            "TRIPLINE_STATE_DIR",
            folder.join("state"),
        )]))
        .unwrap()
    }

    #[test]
    fn ids_stay_inside_the_folder() {
        assert_eq!(file_name("../a\\b"), "_2e_2e_2fa_5cb");
        let long = "x".repeat(5000);
        assert!(file_name(&long).len() < 200);
        assert_ne!(file_name(&long), file_name(&format!("{long}y")));
    }

    #[test]
    fn a_sweep_takes_a_reused_pid_for_dead_and_spares_other_folders() {
        let folder = tempfile::tempdir().unwrap();
        let state = state_dir(folder.path());
        let pid = std::process::id();
        let (stale, foreign) = (
            state.path().join(format!("pid-{pid}-1")),
            state.path().join("photos"),
        );
        [&stale, &foreign]
            .into_iter()
            .for_each(|path| fs::create_dir_all(path).unwrap());
        let client = state.client(
            &Environment::from_iter([("CLAUDE_PID", pid.to_string())]),
            "s",
        );
        client.create().unwrap();
        assert!(client.is_alive());
        assert!(foreign.exists());
        assert!(!stale.exists());
    }

    #[test]
    fn nothing_is_swept_from_a_sandbox() {
        let folder = tempfile::tempdir().unwrap();
        let hidden = folder.path().join(format!("pid-{}-1", std::process::id()));
        ownership::create(&hidden).unwrap();
        let environment = Environment::from_iter([
            ("TRIPLINE_STATE_DIR", folder.path().to_str().unwrap()),
            ("SANDBOX_RUNTIME", "1"),
        ]);
        let state = StateDir::locate(&environment).unwrap();
        state.client(&environment, "s").create().unwrap();
        assert!(hidden.exists());
    }

    #[test]
    fn a_mark_is_made_once() {
        let folder = tempfile::tempdir().unwrap();
        let client = state_dir(folder.path()).client(&Environment::default(), "s");
        assert!(!client.has_mark("m"));
        assert_eq!(
            (client.mark("m").unwrap(), client.mark("m").unwrap()),
            (true, false)
        );
    }
}
