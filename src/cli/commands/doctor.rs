//! Checks all of history, and then says what was found, skipped and left unpriced.

use std::io::Write;

use anyhow::Result;

use super::loaded::{Loaded, PATIENCE};
use crate::cli::doctor;
use crate::cli::settings::Settings;
use crate::meter::Scope;

pub fn run(settings: &Settings, out: &mut dyn Write) -> Result<()> {
    let mut loaded = Loaded::of(settings, Scope::everything(), PATIENCE)?;
    loaded.tracker.history.read(|store| store.check())?;
    loaded.look_again()?;
    doctor::write(settings, &mut loaded.tracker, &loaded.snapshot, &loaded.meter.pricer.prices, out)?;
    loaded.leave();
    Ok(())
}
