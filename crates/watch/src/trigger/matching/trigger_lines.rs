//! Finds what one block of lines holds for one trigger: its matches, its passes and the lines it ignores.

use anyhow::Result;

use super::armed::Candidate;
use super::context::Meaning;
use super::patterns::{Block, Patterns};
use super::text::Ignored;
use crate::trigger::Needle;
use crate::trigger::Trigger;

#[derive(Default)]
pub struct TriggerLines {
    /// In order, and none of them ignored.
    pub candidates: Vec<Candidate>,
    pub ignored: Ignored,
}

/// `None` if a search was too slow. Without a match, ignored lines are looked for only if `reads_context`.
pub fn find(
    trigger: &Trigger,
    reads_context: bool,
    patterns: &mut Patterns,
    block: &mut Block,
) -> Result<Option<TriggerLines>> {
    let mut result = TriggerLines::default();
    let clears = trigger.clears.clone().map(Needle::Regex);
    for (needle, meaning) in [(clears, Meaning::Pass), (trigger.needle(), Meaning::Match)] {
        let Some(needle) = needle else {
            continue;
        };
        let Some(lines) = patterns.search(&needle, block)? else {
            return Ok(None);
        };
        for found in lines {
            result.candidates.push(Candidate {
                found,
                meaning,
                is_awaited: false,
            });
        }
    }
    if trigger.clears.is_some() {
        // The sort is stable, so a line that is both a pass and a match stays a pass.
        result
            .candidates
            .sort_by_key(|candidate| candidate.found.line.start);
        result
            .candidates
            .dedup_by_key(|candidate| candidate.found.line.start);
    }
    if trigger.ignore.is_empty() || (result.candidates.is_empty() && !reads_context) {
        return Ok(Some(result));
    }
    for regex in &trigger.ignore {
        let Some(lines) = patterns.search(&Needle::Regex(regex.clone()), block)? else {
            return Ok(None);
        };
        result
            .ignored
            .extend(lines.iter().map(|found| found.line.start));
    }
    result
        .candidates
        .retain(|candidate| !result.ignored.contains(&candidate.found.line.start));
    Ok(Some(result))
}
