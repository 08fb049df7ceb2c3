//! Writes history out, for another machine or as a backup.

use std::collections::hash_map::Entry;
use std::io::Write;

use anyhow::{Context, Result, bail};
use foldhash::{HashMap, HashSet};

use super::loaded::{Loaded, tell};
use crate::cli::settings::Settings;
use crate::history::export::{self, Disclose, Exported};
use crate::history::limits::ExportedCourse;
use crate::ledger::{Ledger, Lineage};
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
    // Without all of a session's messages, its own totals would turn the others into unlogged usage.
    let is_whole = |own: &&[u32]| own.len() == snapshot.session_of(own[0]).bundles.len();
    let whole: HashSet<u32> = snapshot.by_session(&bundles).filter(is_whole).map(|own| own[0]).collect();

    let mut ledger = Ledger::for_reading(loaded.meter.store().context("history is not open")?, loaded.tracker.rules())?;
    let times: Vec<_> = ids.iter().map(|&id| Item::new(snapshot, id).message.at).collect();
    let limits = ExportedCourse::by_line(&loaded.meter.courses_of(&loaded.filter)?, loaded.meter.machine(), &times);
    let mut lineages = HashMap::default();
    for (place, item) in ids.into_iter().map(|id| Item::new(snapshot, id)).enumerate() {
        let (labels, session, record) = (&item.bundle.labels, item.session(), item.record());
        let mut own_totals = Vec::new();
        let Lineage { session: facts, family, running_total } =
            match lineages.entry((session.bundles.start, labels.thread)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    if whole.contains(&session.bundles.start) {
                        own_totals = ledger.own_totals(&session.agent, &record.origin.thread, record.message.at)?;
                    }
                    new.insert(ledger.lineage(&session.agent, &record.origin.thread)?)
                }
            };
        let opening = labels.message_store.opening(record.preface.opening);
        let exported = Exported {
            record,
            opening: opening.as_deref(),
            machine: &labels.machine,
            agent: &session.agent,
            session: facts,
            role: session.thread_at(labels.thread).role.as_deref(),
            family: family.as_deref(),
            folder: session.folder.as_deref(),
            own_totals: &own_totals,
            running_total: *running_total,
            limits: limits.get(&place).map_or(&[], Vec::as_slice),
        };
        export::write(out, &exported, disclose)?;
    }
    Ok(())
}
