//! Arms triggers on a shell that already runs, or on a file.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tripline_protocol::config::Config;
use tripline_protocol::environment::Environment;
use tripline_protocol::file::open_regular;
use tripline_protocol::state::{StateDir, digest, now_ms};
use tripline_protocol::text::inert;

use super::clients::{find, own_stores};
use crate::event::{Body, Event};
use crate::follow::{self, Source};
use crate::session::input::{Command, Fact};
use crate::store::Store;
use crate::tail::source::resolve;
use crate::trigger::{Action, Trigger};
use crate::watch::set::Watches;
use crate::watch::tree::tree_of;
use crate::watch::{Watch, WatchId};

/// Triggers see output that has been read already only up to this size, because the lock is held meanwhile.
const REREAD_BYTES: u64 = 4 << 20;
pub(crate) const CANNOT_STOP: &str =
    "NOTIFY_AGENT_AND_STOP needs tripline's hooks module, and permission rules that allow TaskStop";
pub(crate) const NO_SHELL_TO_STOP: &str = "NOTIFY_AGENT_AND_STOP needs a shell to stop, and a file has none, nor has a server outside the agent's shells";
/// The hooks read a file outside the sandbox. That a command can open its path proves nothing, because the
/// sandbox covers a denied folder with an empty one, in which the command can make a file of any name.
const NO_FILE_FROM_SANDBOX: &str = "a command in the Bash sandbox cannot put triggers on a file, which would be read \
    outside it. Use the WatchOutput tool, or put them on a background `tail -n 0 -F FILE`";

/// The matches that a shell had printed before its triggers were added.
#[derive(Default)]
pub struct Earlier {
    pub count: u64,
    /// The last one's line number and text.
    pub last: Option<(u64, String)>,
}

impl Earlier {
    /// What to tell the caller, if there were any.
    pub fn remark(&self) -> Option<String> {
        let (number, text) = self.last.as_ref()?;
        let text = inert(&serde_json::json!(text).to_string());
        Some(format!(
            "Matches in its earlier output, which will not fire: {}. The last is line {number}: {text}",
            self.count
        ))
    }
}

/// Arms the triggers for what the shell prints from now on. One with the same pattern is replaced.
pub fn add(environment: &Environment, id: &str, triggers: Vec<Trigger>) -> Result<Earlier> {
    let (mut store, id) = find(environment, id)?;
    let is_file = store
        .session()
        .watches()
        .get(&id)
        .is_some_and(Watch::is_file);
    ensure!(
        !(is_file && environment.is_sandboxed()),
        NO_FILE_FROM_SANDBOX
    );
    ensure!(!(is_file && stops_shell(&triggers)), NO_SHELL_TO_STOP);
    ensure!(
        !stops_shell(&triggers) || store.session().dispatcher().host().can_stop_shells,
        CANNOT_STOP
    );
    store.obey(Command::Rewind { watch: &id })?;
    from_now_on(&mut store, &id, triggers)
}

/// Watches what is written to a file from now on, and returns the watch's id.
pub fn add_file(environment: &Environment, path: &Path, triggers: Vec<Trigger>) -> Result<String> {
    ensure!(!environment.is_sandboxed(), NO_FILE_FROM_SANDBOX);
    // The hooks may be able to read more than this command can, and must not do so on its behalf.
    open_regular(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut store = match environment.client_pid() {
        Some(_) => Store::new(StateDir::locate(environment)?.client(environment, "")),
        None => match <[Store; 1]>::try_from(own_stores(environment)?) {
            Ok([only]) => only,
            Err(stores) => bail!(
                "{} clients are running; run this from the one that should be told",
                stores.len()
            ),
        },
    };
    store.begin_or_create()?;
    let project = environment.project_dir("");
    let config = Config::load(environment, &project);
    store.learn(Fact::Config(&config));
    Ok(on_file(
        &mut store,
        path,
        path,
        tree_of(&project, &project),
        triggers,
    )?
    .0)
}

pub(crate) fn stops_shell(triggers: &[Trigger]) -> bool {
    triggers
        .iter()
        .any(|trigger| trigger.action == Action::Stop)
}

/// The watch of this file, if there is one.
pub(crate) fn file_watch(watches: &Watches, resolved: &Path) -> Option<WatchId> {
    let is_it = |watch: &&Watch| {
        watch.is_file() && watch.is_running() && watch.source().path() == Some(resolved)
    };
    watches.iter().find(is_it).map(|watch| watch.id().clone())
}

/// `path` is the file that may be read, and `given` the name by which it was asked for, which may be a link.
/// Call this and [`on_shell`] with the store locked. They save it.
pub(crate) fn on_file(
    store: &mut Store,
    path: &Path,
    given: &Path,
    tree: PathBuf,
    triggers: Vec<Trigger>,
) -> Result<WatchId> {
    ensure!(!stops_shell(&triggers), NO_SHELL_TO_STOP);
    let cannot_watch = || format!("cannot watch {}", path.display());
    let path = resolve(path).with_context(cannot_watch)?;
    let given = std::path::absolute(given).with_context(cannot_watch)?;
    if let Some(id) = file_watch(store.session().watches(), &path) {
        store.obey(Command::NoteLink {
            watch: &id,
            link: given,
        })?;
        from_now_on(store, &id, triggers)?;
        return Ok(id);
    }
    let id = WatchId(format!("f{:08x}", digest((&path, now_ms())) as u32));
    // Counting a large file's lines must not keep the hooks waiting.
    store.save()?;
    let mut watch = Watch::of_file(id.clone(), path, store.now()).with_context(cannot_watch)?;
    watch.note_given_path(given);
    watch.tree = Some(tree);
    store.begin_or_create()?;
    store.obey(Command::WatchFile {
        watch: Box::new(watch),
        triggers,
    })?;
    store.save()?;
    Ok(id)
}

/// A shell's first triggers see its output from the start, and a wait sees it from an edit in the same message.
pub(crate) fn on_shell(store: &mut Store, id: &WatchId, triggers: Vec<Trigger>) -> Result<Earlier> {
    store.obey(Command::Rewind { watch: id })?;
    let watch = store
        .session()
        .watches()
        .get(id)
        .with_context(|| format!("shell {id} has ended"))?;
    let waits = triggers.iter().any(|trigger| trigger.wait);
    let start = match watch.length_at_edit {
        _ if !watch.has_had_own_triggers => watch.scanned().start,
        Some(length) if waits && watch.is_running() => {
            catch_up(store, id)?;
            length
        }
        _ => return from_now_on(store, id, triggers),
    };
    let read = store.session().watches().get(id).map(Watch::scanned);
    if read.is_some_and(|read| read.end.saturating_sub(start) > REREAD_BYTES) {
        return from_now_on(store, id, triggers);
    }
    store.obey(Command::Arm {
        watch: id,
        triggers,
        since: Some(start),
    })?;
    store.save()?;
    Ok(Earlier::default())
}

fn from_now_on(store: &mut Store, id: &WatchId, triggers: Vec<Trigger>) -> Result<Earlier> {
    catch_up(store, id)?;
    store.obey(Command::Arm {
        watch: id,
        triggers: triggers.clone(),
        since: None,
    })?;
    let watch = running(store, id)?;
    let (path, scanned) = (watch.reading_path().map(Path::to_owned), watch.scanned());
    store.save()?;

    let mut earlier = Earlier::default();
    let Some(path) = path.filter(|path| !scanned.is_empty() && path.exists()) else {
        return Ok(earlier);
    };
    let mut file = open_regular(&path)?;
    file.seek(SeekFrom::Start(scanned.start))?;
    let source = Source::Stream(Box::new(file.take(scanned.end - scanned.start)));
    let mut bare = Vec::from_iter(triggers.into_iter().map(Trigger::without_context));
    for trigger in &mut bare {
        trigger.once = false;
        trigger.skip = 0;
    }
    follow::scan(source, &id.0, bare, |event: &Event| {
        if let Body::Match { line, text, .. } = &event.body {
            earlier.count += 1;
            earlier.last = Some((*line, text.clone()));
        }
        Ok(())
    })?;
    if let Some((_, text)) = &mut earlier.last {
        *text = store.session().redacted(text);
    }
    Ok(earlier)
}

fn running<'a>(store: &'a Store, id: &WatchId) -> Result<&'a Watch> {
    let watch = store.session().watches().get(id);
    let watch = watch.filter(|watch| watch.is_running());
    watch.with_context(|| format!("shell {id} has ended"))
}

/// Reads what has been printed so far, a slice at a time so that no hook waits for the lock.
fn catch_up(store: &mut Store, id: &WatchId) -> Result<()> {
    let mut length = 0;
    for path in running(store, id)?.output_paths() {
        length = length.max(path.metadata().map_or(0, |metadata| metadata.len()));
    }
    while !store.obey(Command::CatchUp { watch: id, length })?.is_done {
        store.save()?;
        std::thread::sleep(Duration::from_millis(1));
        store.begin()?;
        running(store, id)?;
    }
    Ok(())
}
