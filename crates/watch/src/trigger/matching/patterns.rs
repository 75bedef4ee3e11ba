//! The compiled patterns of one process.

use std::collections::HashMap;

use anyhow::Result;
use memchr::memmem;
use tripline_protocol::platform::processor_time;

use super::spaces::{self, Respaced};
use crate::durations::LONG_WORK;
use crate::trigger::Needle;
use crate::trigger::pattern::{Found, Pattern, longest_fixed_text, width};

/// Past this many, all are dropped, and compiled again when needed. Each takes 70 kB or more.
const MAX_COMPILED: usize = 256;
/// A regex that is no wider is fast on any text.
const NARROW: u64 = 16;

/// A cleaned block of lines, on its way through a watch's triggers.
pub struct Block<'a> {
    pub text: &'a str,
    respaced: Vec<Respaced>,
    /// A search cannot be interrupted. So after one that was too slow, no other wide regex is tried.
    was_slow: bool,
}

impl<'a> Block<'a> {
    pub fn new(text: &'a str, is_ascii: bool) -> Self {
        let respaced = if is_ascii {
            Vec::new()
        } else {
            spaces::respaced_lines(text)
        };
        Self {
            text,
            respaced,
            was_slow: false,
        }
    }

    fn holds(&self, fixed: &str) -> bool {
        let holds = |text: &str| memmem::find(text.as_bytes(), fixed.as_bytes()).is_some();
        holds(self.text) || self.respaced.iter().any(|line| holds(&line.text))
    }
}

struct Entry {
    /// Every match holds it, so nothing is compiled until a block does.
    fixed_text: String,
    is_wide: bool,
    compiled: Option<Pattern>,
}

#[derive(Default)]
pub struct Patterns {
    entries: HashMap<Needle, Entry>,
    compiled: usize,
    /// An agent may be waiting for this process.
    gives_up_slow: bool,
}

impl Patterns {
    pub fn for_hooks() -> Self {
        Self {
            gives_up_slow: true,
            ..Self::default()
        }
    }

    /// The lines that match. `None` if the needle is too slow for this output.
    pub fn search(&mut self, needle: &Needle, block: &mut Block) -> Result<Option<Vec<Found>>> {
        if self.compiled >= MAX_COMPILED {
            self.entries
                .values_mut()
                .for_each(|entry| entry.compiled = None);
            self.compiled = 0;
        }
        if !self.entries.contains_key(needle) {
            let syntax = needle.syntax()?;
            let entry = Entry {
                fixed_text: longest_fixed_text(&syntax),
                is_wide: self.gives_up_slow && width(&syntax) > NARROW,
                compiled: None,
            };
            self.entries.insert(needle.clone(), entry);
        }
        let entry = self.entries.get_mut(needle).expect("it was inserted above");
        if (entry.compiled.is_none() || entry.is_wide) && !block.holds(&entry.fixed_text) {
            return Ok(Some(Vec::new()));
        }
        if entry.is_wide && block.was_slow {
            return Ok(None);
        }
        let pattern = match &mut entry.compiled {
            Some(pattern) => pattern,
            empty => {
                self.compiled += 1;
                empty.insert(needle.compile()?)
            }
        };
        let started = entry.is_wide.then(processor_time);
        let lines = spaces::find_lines(pattern, block.text, &block.respaced);
        let is_slow = started.is_some_and(|started| processor_time() > started + LONG_WORK);
        block.was_slow |= is_slow;
        Ok((!is_slow).then_some(lines))
    }
}
