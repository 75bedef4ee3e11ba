//! `tripline init`.

use anyhow::Result;
use tripline_setup::init::{self, STARTER};
use tripline_setup::scope::Places;

use crate::terminal::say;

pub fn run(write: bool) -> Result<()> {
    if write {
        let path = init::write(&Places::here()?)?;
        return Ok(say(&format!("Wrote {}.", path.display()))?);
    }
    Ok(STARTER.lines().try_for_each(say)?)
}
