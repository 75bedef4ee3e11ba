//! What a match does.

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tripline_protocol::text::clip;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    #[default]
    #[serde(rename = "NOTIFY_AGENT")]
    Notify,
    #[serde(rename = "NOTIFY_AGENT_AND_INTERRUPT")]
    Interrupt,
    #[serde(rename = "NOTIFY_AGENT_QUIETLY")]
    Quiet,
    #[serde(rename = "NOTIFY_AGENT_AND_STOP")]
    Stop,
}

impl Action {
    pub const ALL: [Self; 4] = [Self::Notify, Self::Interrupt, Self::Quiet, Self::Stop];

    pub(super) fn named(name: &str) -> Result<Self> {
        Self::deserialize(Value::from(name.to_uppercase())).map_err(|_| {
            let names = serde_json::json!(Self::ALL);
            anyhow!("unknown action `{}`; use one of {names}", clip(name, 40))
        })
    }
}
