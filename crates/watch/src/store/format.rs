//! The state file: one line with the whole session, and then a line for each watch that has changed since.
//!
//! Invariant: a further line counts only with its line end, so one that was cut short is no harm.

use std::collections::HashSet;

use anyhow::Result;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::session::Session;

const VERSION: u32 = 3;
/// A smaller file is written anew, which is as cheap.
const LARGE_BYTES: usize = 12 << 10;

#[derive(Serialize, Deserialize)]
struct Versioned<S> {
    version: u32,
    state: S,
}

pub enum Unreadable {
    Newer(u32),
    Corrupt(String),
}

pub fn whole(state: &Session) -> Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec(&Versioned {
        version: VERSION,
        state,
    })?;
    bytes.push(b'\n');
    Ok(bytes)
}

pub fn read(bytes: &[u8]) -> Result<Session, Unreadable> {
    let corrupt = |error: serde_json::Error| Unreadable::Corrupt(error.to_string());
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let first = lines.next().unwrap_or_default();
    let mut session = match serde_json::from_slice::<Versioned<Session>>(first) {
        Ok(Versioned {
            version: VERSION,
            state,
        }) => state,
        parsed => {
            let Versioned::<IgnoredAny> { version, .. } =
                serde_json::from_slice(first).map_err(corrupt)?;
            return Err(match parsed {
                _ if version > VERSION => Unreadable::Newer(version),
                Err(error) => corrupt(error),
                Ok(_) => Unreadable::Corrupt("an unknown version".to_owned()),
            });
        }
    };
    // A watch's lines are alike up to the comma after its id, and only the last counts.
    let mut ids = HashSet::new();
    let is_last = |line: &&[u8]| {
        line.ends_with(b"\n")
            && ids.insert(line.split(|&byte| byte == b',').next().map(<[u8]>::to_vec))
    };
    for line in lines.rev().filter(is_last) {
        session.restore_watch(serde_json::from_slice(line).map_err(corrupt)?);
    }
    Ok(session)
}

/// Whether lines are better added to this file. It never grows to more than five times its first line.
pub fn takes_lines(file: &[u8]) -> bool {
    let first = memchr::memchr(b'\n', file).unwrap_or_default();
    first > LARGE_BYTES && file.len() < 5 * first && file.ends_with(b"\n")
}

/// The lines that make `new` of `old`, if only watches differ.
pub fn changes(mut old: Session, new: &Session) -> Option<Vec<u8>> {
    let mut lines = Vec::new();
    for watch in new.watches().iter() {
        if old.watches().get(watch.id())? != watch {
            serde_json::to_writer(&mut lines, watch).ok()?;
            lines.push(b'\n');
            old.restore_watch(watch.clone());
        }
    }
    (old == *new).then_some(lines)
}
