//! The watches that the user has silenced.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::clock::Moment;
use crate::watch::WatchId;

/// A mute that has ended is kept, because what matched before its end still goes quietly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mute {
    Until(Moment),
    UntilUnmuted,
}

impl Mute {
    pub fn covers(self, moment: Moment) -> bool {
        match self {
            Self::Until(end) => moment < end,
            Self::UntilUnmuted => true,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mutes {
    /// For every watch that has none of its own, later ones included.
    all: Option<Mute>,
    own: BTreeMap<WatchId, Mute>,
    /// The watches whose latest stop match came while they were muted. It stops nothing, even afterwards.
    #[serde(default)]
    spared: BTreeSet<WatchId>,
}

impl Mutes {
    fn of(&self, watch: &WatchId) -> Option<Mute> {
        self.own.get(watch).copied().or(self.all)
    }

    pub fn is_muted(&self, watch: &WatchId, moment: Moment) -> bool {
        self.of(watch).is_some_and(|mute| mute.covers(moment))
    }

    pub fn note_stop_match(&mut self, watch: &WatchId, moment: Moment) {
        if self.is_muted(watch, moment) {
            self.spared.insert(watch.clone());
        } else {
            self.spared.remove(watch);
        }
    }

    pub fn is_spared(&self, watch: &WatchId) -> bool {
        self.spared.contains(watch)
    }

    /// Forgets the watches that no longer matter.
    pub fn retain(&mut self, matters: impl Fn(&WatchId) -> bool) {
        self.own.retain(|watch, _| matters(watch));
        self.spared.retain(matters);
    }

    /// Mutes one watch, or all.
    pub fn mute(&mut self, watch: Option<&WatchId>, mute: Mute) {
        match watch {
            Some(watch) => drop(self.own.insert(watch.clone(), mute)),
            None => {
                self.all = Some(mute);
                self.own.clear();
            }
        }
    }

    /// What was not muted stays as it is, so that its waiting events still wake.
    pub fn unmute(&mut self, watch: Option<&WatchId>, now: Moment) {
        match watch {
            Some(watch) if self.is_muted(watch, now) => self.mute(Some(watch), Mute::Until(now)),
            Some(_) => {}
            None => {
                for mute in self.own.values_mut().chain(&mut self.all) {
                    if mute.covers(now) {
                        *mute = Mute::Until(now);
                    }
                }
            }
        }
    }
}
