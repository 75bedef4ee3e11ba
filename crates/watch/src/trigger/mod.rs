//! What to watch for: the trigger, the ways to declare one, and its `matching`.

mod action;
pub mod declare;
mod definition;
pub(crate) mod limits;
pub(crate) mod matching;
pub mod pattern;
pub mod presets;
pub(crate) mod rules;
pub mod schema;

pub use self::action::Action;
pub use self::definition::{
    Condition, DEFAULT_CONTEXT, MAX_CONTEXT, MAX_IGNORES, MAX_SECONDS, MAX_TRIGGERS, Seconds,
    Trigger,
};
pub(crate) use self::definition::{Needle, is_default};

#[cfg(test)]
pub(crate) fn trigger(value: serde_json::Value) -> Trigger {
    Trigger::all_checked(&[value], &presets::Presets::default())
        .unwrap()
        .remove(0)
}
