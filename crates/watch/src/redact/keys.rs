//! The body of a private key, of which an event may show any stretch.

use std::ops::Range;

use super::looks::{MARK, is_mixed_case};

/// The widths at which OpenSSL, GnuPG and OpenSSH wrap a key.
const WIDTHS: [usize; 2] = [64, 70];
/// Within a key's markers, base64 of this length is its body.
const LEAST_BODY_BYTES: usize = 40;

/// What a line is part of, by the nearest marker on one side of it.
#[derive(Clone, Copy, PartialEq)]
enum Block {
    Unknown,
    PrivateKey,
    /// A certificate, a public key or a signature.
    Public,
}

/// The part of each line that is a key's body.
pub fn find(lines: &[&str]) -> Vec<Option<Range<usize>>> {
    let opened = blocks(lines.iter(), "-----BEGIN ", "-----END ");
    let mut closed = blocks(lines.iter().rev(), "-----END ", "-----BEGIN ");
    closed.reverse();
    let is_full = |line: &&str| {
        let word = &line[last_base64(line)];
        WIDTHS.contains(&word.len()) && is_mixed_case(word)
    };

    let mut found: Vec<Option<Range<usize>>> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let (body, below) = (last_base64(line), lines.get(index + 1));
        let word = &line[body.clone()];
        let is_long = word.len() >= LEAST_BODY_BYTES && is_mixed_case(word);
        // The line above may have been hidden in an earlier call.
        let follows_secret =
            index > 0 && (found[index - 1].is_some() || lines[index - 1].contains(MARK));
        let is_body = match [opened[index], closed[index]] {
            blocks if blocks.contains(&Block::PrivateKey) => {
                // A key's last line may be of any length, and so may one that is still being written.
                is_long || below.map_or(is_mixed_case(word), |below| below.contains("-----END "))
            }
            blocks if blocks.contains(&Block::Public) => false,
            // With no marker in sight, wrapped base64 is taken for a key.
            _ if follows_secret => {
                is_long
                    || word.ends_with('=')
                    || (below.is_none() && is_full(&lines[index - 1]) && is_mixed_case(word))
            }
            _ => is_full(line) && below.is_some_and(is_full),
        };
        found.push((is_body && !word.is_empty()).then_some(body));
    }
    found
}

/// For each of the lines, in their order, the block that those before it have entered and not left.
fn blocks<'a>(lines: impl Iterator<Item = &'a &'a str>, enters: &str, leaves: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut block = Block::Unknown;
    for line in lines {
        blocks.push(block);
        block = match line.split_once(enters) {
            _ if line.contains(leaves) => Block::Unknown,
            Some((_, label)) if label.contains("PRIVATE KEY") => Block::PrivateKey,
            // A config's regex may have hidden a part of the label.
            Some((_, label)) if label.contains(MARK) => Block::PrivateKey,
            Some(_) => Block::Public,
            None => block,
        };
    }
    blocks
}

/// The base64 with which the line ends, apart from closing quotes. A logger's prefix may precede it.
fn last_base64(line: &str) -> Range<usize> {
    let text = line.trim_end_matches([' ', '"', '\'', ',', '}', '…']);
    let text = text.strip_suffix("\\n").unwrap_or(text);
    let before = text.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "+/=".contains(c));
    let is_whole_word = before.is_empty() || before.ends_with([' ', '\t', '"', '\'']);
    if is_whole_word {
        before.len()..text.len()
    } else {
        0..0
    }
}
