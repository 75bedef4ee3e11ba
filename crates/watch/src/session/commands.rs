//! What each command of an agent or the user changes in the session.

use std::time::Instant;

use anyhow::{Context, Result};

use super::input::{Command, Effects};
use super::{Session, listener};
use crate::clock::Moment;
use crate::durations::SLICE;
use crate::outbox::mutes::Mute;
use crate::tail::file::Look;
use crate::watch::set::Watches;
use crate::watch::{Ending, Reader, Watch, WatchId};

impl Session {
    pub(super) fn obey(
        &mut self,
        command: Command,
        reader: &mut Reader,
        now: Moment,
    ) -> Result<Effects> {
        let Self {
            watches,
            dispatcher,
            ..
        } = self;
        let mut effects = Effects::default();
        match command {
            Command::Read => self.read_output(reader, false, now),
            Command::WatchFile {
                mut watch,
                triggers,
            } => {
                watch.add_triggers(triggers, now, &mut listener(dispatcher, now))?;
                watches.register(*watch);
            }
            Command::NoteLink { watch, link } => find(watches, watch)?.note_given_path(link),
            Command::Give { watch, agent } => dispatcher.give_watch(watch, agent),
            Command::Rewind { watch } => find(watches, watch)?.rewind_if_only_followed(now),
            Command::CatchUp { watch, length } => {
                let look = Look {
                    now,
                    until: Instant::now() + SLICE,
                    settle: false,
                };
                let listener = &mut listener(dispatcher, now);
                effects.is_done = find(watches, watch)?.catch_up(length, reader, look, listener)?;
            }
            Command::Arm {
                watch,
                triggers,
                since,
            } => {
                let watch = find(watches, watch)?;
                let listener = &mut listener(dispatcher, now);
                match since {
                    Some(start) => {
                        watch.add_triggers_since(start, triggers, reader, now, listener)?
                    }
                    None => watch.add_triggers(triggers, now, listener)?,
                }
                watch.brief_new_triggers(now);
            }
            Command::Remove {
                watch: id,
                conditions,
            } => {
                let watch = find(watches, id)?;
                let removed = watch.remove_triggers(conditions, &mut listener(dispatcher, now))?;
                // A file that is not followed is watched only for as long as it has triggers.
                if watch.is_file() && watch.is_left_alone() {
                    watch.end(Ending::Stopped);
                }
                effects.triggers = removed.len();
                for trigger in removed {
                    effects.dropped_matches += dispatcher.outbox.cancel(id, trigger, now);
                }
            }
            Command::Ignore { watch, regex } => {
                effects.triggers = find(watches, watch)?.ignore(regex)?;
            }
            Command::Mute { watch, span } => {
                let mute = span.map_or(Mute::UntilUnmuted, |span| Mute::Until(now + span));
                dispatcher.outbox.mutes.mute(watch, mute);
            }
            Command::Unmute { watch } => dispatcher.outbox.mutes.unmute(watch, now),
        }
        Ok(effects)
    }
}

fn find<'a>(watches: &'a mut Watches, id: &WatchId) -> Result<&'a mut Watch> {
    watches
        .get_mut(id)
        .with_context(|| format!("shell {id} has ended"))
}
