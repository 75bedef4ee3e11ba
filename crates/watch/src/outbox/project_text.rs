//! Limits what a project's own words take of one delivery.

use tripline_protocol::config::Origin;
use tripline_protocol::text::{clip, inert};

use crate::event::Event;
use crate::trigger::Condition;

/// Of a project's 2,000 characters, the rest is left for the confirmation that its triggers are armed,
/// which can reach the model in the same request.
const EVENT_CHARS: usize = 1_400;

/// Cuts the patterns and notes of a project's triggers, once the earlier ones have used the allowance.
pub fn limit(events: &mut [Event]) {
    let mut left = EVENT_CHARS;
    for event in events
        .iter_mut()
        .filter(|event| event.origin == Origin::Project)
    {
        if let Some(Condition::Pattern(text) | Condition::Preset(text)) = &mut event.condition {
            fit(text, &mut left);
        }
        if let Some(note) = &mut event.note {
            fit(note, &mut left);
        }
    }
}

fn fit(text: &mut String, left: &mut usize) {
    let mut kept = 0;
    for character in text.chars() {
        let Some(rest) = left.checked_sub(written_chars(character)) else {
            break;
        };
        *left = rest;
        kept += 1;
    }
    *text = clip(text, kept);
}

/// What the character takes inside an event's JSON.
fn written_chars(character: char) -> usize {
    let quoted = serde_json::Value::from(character.to_string()).to_string();
    inert(&quoted).chars().count() - 2
}
