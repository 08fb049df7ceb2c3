//! Checks all of history, and then says what was found, skipped and left unpriced.

use std::io::Write;

use anyhow::Result;

use super::survey::{PATIENCE, Survey};
use crate::cli::doctor;
use crate::cli::settings::Settings;
use crate::tally::meter::Scope;

pub fn run(settings: &Settings, out: &mut dyn Write) -> Result<()> {
    let mut survey = Survey::of(settings, Scope::everything(), PATIENCE)?;
    survey.tracker.history.read(|store| store.check())?;
    survey.look_again()?;
    doctor::write(settings, &mut survey.tracker, &survey.snapshot, &survey.meter.pricer.prices, out)?;
    survey.leave();
    Ok(())
}
