//! Writes history out, for another machine or as a backup.

use std::io::Write;

use anyhow::{Context, Result, bail};

use super::loaded::{Loaded, tell};
use crate::cli::settings::Settings;
use crate::history::export::Disclose;
use crate::history::limits::ExportedCourse;
use crate::ledger::Ledger;
use crate::meter::export::Exporter;
use crate::tally::snapshot::item::{self, Item};

pub fn run(settings: &Settings, disclose: Disclose, out: &mut impl Write) -> Result<()> {
    let loaded = Loaded::for_dates(settings)?;
    loaded.tracker.history.stop_reading_when_idle();
    let written = write(&loaded, disclose, out);
    loaded.leave();
    written
}

fn write(loaded: &Loaded, disclose: Disclose, out: &mut impl Write) -> Result<()> {
    let snapshot = &loaded.snapshot;
    loaded.filter.unknown_names(snapshot).iter().for_each(|sentence| tell(sentence));
    let bundles = loaded.filter.select(snapshot);
    let ids = item::list(snapshot, &bundles, |_| true);
    // A part that looks whole could take the place of a good backup.
    if snapshot.history_error().is_some() {
        bail!("nothing was exported, since some of history is missing");
    }
    let ledger = Ledger::for_reading(loaded.meter.store().context("history is not open")?, loaded.tracker.rules())?;
    let mut exporter = Exporter::new(snapshot, &bundles, ledger, disclose);
    let times: Vec<_> = ids.iter().map(|&id| Item::new(snapshot, id).message.at).collect();
    let limits = ExportedCourse::by_line(&loaded.meter.courses_of(&loaded.filter)?, loaded.meter.machine(), &times);
    for (place, id) in ids.into_iter().enumerate() {
        exporter.write(Item::new(snapshot, id), limits.get(&place).map_or(&[], Vec::as_slice), out)?;
    }
    Ok(())
}
