//! The commands that export from history and add to it.

use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

use super::survey::{Survey, tell};
use crate::agents;
use crate::cli::settings::{Keeping, Misuse, Settings};
use crate::history::transfer::{self, Disclose, Exported, Import};
use crate::ingest::tracker::Tracker;
use crate::model::batch::{Batch, Place};
use crate::model::calendar::{MINUTE_MS, Timestamp};
use crate::model::log::Log;
use crate::model::thread::Limit;
use crate::present::spell;
use crate::system::files;
use crate::tally::filter::Filter;
use crate::tally::item::{self, Item};
use crate::tally::snapshot::{Health, Snapshot};

pub fn export(settings: &Settings, disclose: Disclose, out: &mut impl Write) -> Result<()> {
    let survey = Survey::take(settings)?;
    let (snapshot, threads) = (&survey.snapshot, survey.tracker.ledger.threads());
    survey.filter.unknown_names(snapshot).iter().for_each(|sentence| tell(sentence));
    for id in item::list(snapshot, &survey.filter.select(snapshot), |_| true) {
        let item = Item::new(snapshot, id);
        let (labels, session) = (&item.bundle.labels, item.session());
        let exported = Exported {
            message: &item.message,
            machine: &labels.machine,
            agent: &session.agent,
            reader_version: labels.reader_version,
            session: &session.thread,
            thread: snapshot.thread(labels.thread),
            family: Some(threads.family(labels.thread))
                .filter(|&family| family != labels.thread)
                .map(|family| snapshot.thread(family)),
            folder: session.folder.as_deref(),
            place: Place {
                thread: "",
                model: &labels.model.id,
                provider: &labels.model.provider,
                branch: &labels.branch,
                ..Place::default()
            },
        };
        transfer::write(out, &exported, disclose)?;
    }
    survey.leave();
    Ok(())
}

pub fn import(settings: &Settings, file: &Path) -> Result<()> {
    match settings.history {
        Keeping::OffForTheseLogs => {
            bail!(Misuse("import writes to history, which --dir, --home and --demo stay out of".into()))
        }
        Keeping::OffInConfig => {
            bail!("there is no history to import into: {} says `history = false`", settings.config_path.display())
        }
        Keeping::On => {}
    }
    if settings.filter(Timestamp::now().utc_day()) != Filter::default() {
        bail!(Misuse("import takes the whole file; give the filters to `tallytop export` instead".into()));
    }
    let read = || {
        let input: Box<dyn Read> =
            if file == "-" { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
        Import::read(BufReader::new(files::decoded(input)))
    };
    let import = read().with_context(|| {
        format!("nothing was imported from {}", if file == "-" { "stdin".as_ref() } else { file }.display())
    })?;
    let Survey { mut tracker, mut camera, snapshot, .. } = Survey::with_history(settings)?;
    let count = |snapshot: &Snapshot| snapshot.bundle_ids().map(|id| snapshot.bundle(id).sum.messages).sum::<u64>();
    let summary = format!(
        "{} from {}",
        spell::counted(import.messages, "message"),
        Some(import.machines().join(", ")).filter(|all| !all.is_empty()).as_deref().unwrap_or("an empty file")
    );
    import.merge_into(&mut tracker.ledger);
    tracker.save();
    if let Some(fault) = &tracker.history_fault {
        return Err(anyhow!("{fault}").context("nothing was imported"));
    }
    let after = camera.snapshot(&mut tracker.ledger, Timestamp::now(), Health::default());
    tell(&format!("imported {summary}; {} new", spell::grouped(count(&after).saturating_sub(count(&snapshot)))));
    Ok(())
}

/// Stores the percentages that Claude Code gave its status line, which no log holds.
pub fn keep_limits(tracker: &mut Tracker, mut limits: Vec<Limit>) {
    const NAME: &str = "statusline";
    // The status line runs several times a second, and the age of a reading shows only in minutes.
    let known = tracker.ledger.entry(NAME).map_or(&[][..], |entry| &entry.log.head.limits);
    limits.retain(|new| {
        !known.iter().any(|old| {
            Limit { seen_at: new.seen_at, ..*old } == *new && new.seen_at.millis_since(old.seen_at) < MINUTE_MS
        })
    });
    if !limits.is_empty() {
        let mut batch = Batch::default();
        batch.limits = limits;
        tracker.ledger.add_foreign(Log::new(NAME.into(), agents::claude::AGENT.name.into(), None), batch);
        tracker.save();
    }
}
