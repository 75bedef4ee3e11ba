//! The lines of a text, as a terminal would leave them.

use super::features::reports_fault;
use crate::line::shape::Shape;

/// A clean line and its number. Numbers are consecutive unless something between two lines was dropped.
pub type Line = (u64, String);

/// The lines of a clean text, without the states of a progress bar that were drawn over.
pub fn shown_lines(text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for line in text.lines() {
        let mut states = line.split('\r').filter(|state| !state.trim().is_empty());
        let mut shown = states.next().unwrap_or_default();
        for state in states {
            let is_progress = shown.contains(['%', '█'])
                || shown.contains("=>")
                || Shape::of(shown).kind() == Shape::of(state).kind();
            if !is_progress || reports_fault(shown) {
                lines.push(plain(shown));
            }
            shown = state;
        }
        lines.push(plain(shown));
    }
    lines
}

fn plain(line: &str) -> String {
    let is_unseen = |c: char| (c.is_control() && c != '\t') || c == '\u{feff}';
    line.trim_end().replace(is_unseen, "")
}
