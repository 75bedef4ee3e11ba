//! Puts plain text in the place of the lines of JSON in some output.

use super::lines::{Line, shown_lines};
use crate::line::clean::clean;
use crate::line::json::{Json, read};

/// The lines, renumbered, with the text of each wrapper and record in its place.
pub fn unwrap(lines: Vec<Line>) -> Vec<Line> {
    let forms = Vec::from_iter(lines.iter().map(|(_, text)| read(text)));
    let has_wrappers = forms
        .iter()
        .any(|form| matches!(form, Some(Json::Wrapper(_))));
    let mut plain = Vec::new();
    let (mut expected, mut next) = (0, 0);
    for ((number, line), form) in lines.into_iter().zip(forms) {
        next += number - expected;
        expected = number + 1;
        let texts = match form {
            Some(Json::Wrapper(text) | Json::Record(text)) => {
                shown_lines(&clean(text.as_bytes(), &mut Vec::new()))
            }
            Some(Json::Other) if has_wrappers => Vec::new(),
            Some(Json::Other) | None => vec![line],
        };
        for text in texts {
            plain.push((next, text));
            next += 1;
        }
    }
    plain
}
