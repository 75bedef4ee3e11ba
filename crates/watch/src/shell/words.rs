//! Splits a command into pipelines, stages and words.

use std::path::{Path, PathBuf};

use tripline_protocol::client::answers_with_code_1;

/// The words of one command of a pipeline. Quotes stay on their words.
pub(super) type Stage = Vec<String>;

/// What the shell would expand, and so what we cannot know.
const EXPANSIONS: [char; 7] = ['$', '`', '*', '?', '~', '{', '('];
/// A longer command is not read. Linux passes no longer argument to a shell.
const MAX_COMMAND_BYTES: usize = 128 << 10;

/// What follows a pipeline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Then {
    /// `;`, a line end, or nothing.
    Next,
    /// `&&` or `||`.
    Chain,
    /// `&`.
    Detach,
}

/// The command's pipelines, in order.
pub fn pipelines(command: &str) -> Vec<Vec<Stage>> {
    Vec::from_iter(sequence(command).into_iter().map(|(stages, _)| stages))
}

pub(super) fn sequence(command: &str) -> Vec<(Vec<Stage>, Then)> {
    let mut pipelines = Vec::new();
    if command.len() > MAX_COMMAND_BYTES {
        return pipelines;
    }
    let mut stages: Vec<Vec<String>> = vec![Vec::new()];
    let mut word = String::new();
    let mut quote = None;
    let mut chars = command.chars().chain([' ']).peekable();
    while let Some(c) = chars.next() {
        let redirects = c == '&' && (word.ends_with('>') || chars.peek() == Some(&'>'));
        if c == '\\' && quote != Some('\'') {
            word.extend(chars.next().filter(|&next| next != '\n'));
        } else if quote.is_some() || redirects || !" \t\n;|&".contains(c) {
            word.push(c);
            quote = match (quote, c) {
                (None, '"' | '\'' | '`') => Some(c),
                (None, '(') => Some(')'),
                _ => quote.filter(|&closing| closing != c),
            };
        } else {
            let stage = stages.last_mut().expect("there is always a stage");
            stage.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
            match c {
                '|' if chars.next_if_eq(&'|').is_none() => {
                    chars.next_if_eq(&'&');
                    stages.push(Vec::new());
                }
                '|' | ';' | '&' | '\n' if !stage.is_empty() => {
                    let then = match c {
                        '&' if chars.next_if_eq(&'&').is_none() => Then::Detach,
                        '&' | '|' => Then::Chain,
                        _ => Then::Next,
                    };
                    pipelines.push((std::mem::replace(&mut stages, vec![Vec::new()]), then));
                }
                _ => {}
            }
        }
    }
    if stages != [Stage::new()] {
        pipelines.push((stages, Then::Next));
    }
    pipelines
}

/// The path that a word names, if the shell does not expand it.
pub(super) fn plain_path(word: &str, folder: Option<&Path>) -> Option<PathBuf> {
    if word.contains(EXPANSIONS) || word == "-" {
        return None;
    }
    let path = PathBuf::from(word.replace(['"', '\''], ""));
    if path.is_absolute() {
        Some(path)
    } else {
        Some(folder?.join(path))
    }
}

/// Whether the command ends in a program for which the client takes code 1 as an answer, and not as a failure.
pub fn is_code_1_excused(command: &str) -> bool {
    let last = pipelines(command).pop().and_then(|mut stages| stages.pop());
    last.is_some_and(|words| answers_with_code_1(&words))
}
