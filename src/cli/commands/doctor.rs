//! Checks all of history, and then says what was found, skipped and left unpriced.

use std::io::Write;

use anyhow::Result;

use super::loaded::{Loaded, PATIENCE};
use crate::cli::doctor;
use crate::cli::settings::{Keeping, Settings};
use crate::cli::setup;
use crate::ingest::Home;
use crate::meter::Scope;

pub fn run(settings: &Settings, home: &Home, out: &mut dyn Write) -> Result<()> {
    let mut loaded = Loaded::of(settings, Scope::everything(), PATIENCE)?;
    loaded.tracker.history.read(|store| store.check())?;
    loaded.look_again()?;
    doctor::write(settings, &mut loaded.tracker, &loaded.snapshot, &loaded.meter.pricer.prices, out)?;
    if settings.history != Keeping::OffForTheseLogs {
        for connection in setup::connections(home) {
            writeln!(out, "setup     {connection}")?;
        }
    }
    loaded.leave();
    Ok(())
}
