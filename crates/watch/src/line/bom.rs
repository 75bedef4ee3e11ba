//! The encoding that a stream's BOM names. A place in a file stays a plain byte offset, from which another process
//! can go on.

use std::borrow::Cow;

use encoding_rs::{UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};

pub const LONGEST_BOM_BYTES: u64 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The encoding of a stream that starts with these bytes, and the length of its BOM.
    pub fn of(start: &[u8]) -> (Self, usize) {
        match encoding_rs::Encoding::for_bom(start) {
            Some((named, length)) if named == UTF_16LE => (Self::Utf16Le, length),
            Some((named, length)) if named == UTF_16BE => (Self::Utf16Be, length),
            found => (Self::Utf8, found.map_or(0, |(_, length)| length)),
        }
    }

    /// The bytes as UTF-8, which `clean` still has to validate. Half a UTF-16 character at the end is left out.
    pub fn to_utf8(self, raw: &[u8]) -> Cow<'_, [u8]> {
        let utf16 = match self {
            Self::Utf8 => return Cow::Borrowed(raw),
            Self::Utf16Le => UTF_16LE,
            Self::Utf16Be => UTF_16BE,
        };
        let mut text = String::with_capacity(2 * raw.len() + 4);
        let _ = utf16
            .new_decoder_without_bom_handling()
            .decode_to_string(raw, &mut text, false);
        Cow::Owned(text.into_bytes())
    }

    /// The bytes that this text took before [`Self::to_utf8`].
    pub fn raw_length(self, utf8: &[u8]) -> usize {
        match self {
            Self::Utf8 => utf8.len(),
            _ => 2 * String::from_utf8_lossy(utf8).encode_utf16().count(),
        }
    }
}
