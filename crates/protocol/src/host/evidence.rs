//! What the session's transcript shows of a delivery. It settles the cases that no hook event reports.

use std::path::PathBuf;

use memchr::memmem::find;
use serde::{Deserialize, Serialize};

use crate::file::{open_regular, read_range};

/// A delivery's records come soon after its bookmark. Beyond this much, nothing is concluded.
const MOST_BYTES: u64 = 2 << 20;

/// A transcript, and its length at the moment of a delivery.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    path: PathBuf,
    offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// There is no transcript, or it is too long to search.
    Unavailable,
    NothingNew,
    /// The transcript went on without a word of the delivery.
    Absent,
    /// The client holds the wake in its queue.
    Queued,
    /// A hook blocked a prompt, and the delivery is not among what the model was shown.
    Blocked,
    Shown,
}

impl Bookmark {
    pub fn at_end(path: PathBuf) -> Self {
        Self {
            offset: path.metadata().map_or(0, |metadata| metadata.len()),
            path,
        }
    }

    /// Looks for a delivery whose text holds `mark`.
    pub fn evidence(&self, mark: &str) -> Evidence {
        let Ok(records) =
            open_regular(&self.path).and_then(|file| read_range(&file, self.offset, MOST_BYTES))
        else {
            return Evidence::Unavailable;
        };
        match judge(&records, mark) {
            Evidence::Absent if records.len() as u64 == MOST_BYTES => Evidence::Unavailable,
            evidence => evidence,
        }
    }
}

fn judge(records: &[u8], mark: &str) -> Evidence {
    let in_string = mark.replace('"', "\\\"");
    let has = |record: &[u8], text: &str| find(record, text.as_bytes()).is_some();
    let (mut queued, mut blocked) = (false, false);
    for record in records.split(|&byte| byte == b'\n') {
        if has(record, r#""kind":"blocked_by_hook""#) {
            blocked = true;
        } else if has(record, &in_string) {
            if !has(record, r#""type":"queue-operation""#) {
                return Evidence::Shown;
            }
            queued = true;
        }
    }
    if blocked {
        Evidence::Blocked
    } else if queued {
        Evidence::Queued
    } else if records.is_empty() {
        Evidence::NothingNew
    } else {
        Evidence::Absent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_told_apart() {
        let queued = r#"{"type":"queue-operation","content":"{\"a\":1,\"seq\":4,"}"#;
        let shown = r#"{"type":"user","message":{"content":"{\"a\":1,\"seq\":4,"}}"#;
        let blocked =
            r#"{"type":"system","promptSubmitEnding":{"ending":{"kind":"blocked_by_hook"}}}"#;
        let judged = |records: &[&str]| judge(records.join("\n").as_bytes(), ",\"seq\":4,");
        assert_eq!(judged(&[]), Evidence::NothingNew);
        assert_eq!(judged(&[&shown.replace('4', "41")]), Evidence::Absent);
        assert_eq!(judged(&[queued]), Evidence::Queued);
        assert_eq!(judged(&[queued, blocked]), Evidence::Blocked);
        assert_eq!(judged(&[queued, blocked, shown]), Evidence::Shown);
    }
}
