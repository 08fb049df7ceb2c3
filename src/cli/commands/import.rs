//! Merges an export into history, or what the linked machines have.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::loaded::{Loaded, tell};
use crate::cli::settings::{Keeping, Settings};
use crate::history::export_file::ExportFile;
use crate::link::Machine;
use crate::link::connection::{self, Process, Purpose};
use crate::link::received::Received;
use crate::link::stream::Arrival;
use crate::model::calendar::Timestamp;
use crate::model::misuse::Misuse;
use crate::present::spell;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::Snapshot;

pub fn run(settings: &Settings, file: Option<&Path>) -> Result<()> {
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
    let Some(file) = file else { return collect(settings) };
    let name = if file == "-" { "stdin".as_ref() } else { file };
    let export = open(file, settings).with_context(|| format!("nothing was imported from {}", name.display()))?;

    let mut loaded = Loaded::with_history(settings)?;
    let before = message_count(&loaded.snapshot);
    loaded.change(|ledger| export.each_part(|part| ledger.import(&part))).context("nothing was imported")?;
    loaded.look_again()?;
    let new = message_count(&loaded.snapshot).saturating_sub(before);
    let machines = Vec::from_iter(export.machines).join(", ");
    let machines = if machines.is_empty() { "an empty file" } else { &machines };
    tell(&format!(
        "imported {} from {machines}; {} new",
        spell::counted(export.messages, "message"),
        spell::grouped(new)
    ));
    loaded.leave();
    Ok(())
}

/// A machine that is out of reach does not keep the others from being asked.
fn collect(settings: &Settings) -> Result<()> {
    if settings.linked_machines.is_empty() {
        let config = settings.config_path.display();
        bail!(Misuse(format!("give a file to import, or name a machine under [machines] in {config}")));
    }
    let mut loaded = Loaded::with_history(settings)?;
    let mut missed = Vec::new();
    for machine in &settings.linked_machines {
        let before = message_count(&loaded.snapshot);
        let outcome = collect_from(machine, &mut loaded);
        loaded.look_again()?;
        let new = message_count(&loaded.snapshot).saturating_sub(before);
        match outcome {
            Ok(()) => tell(&format!("{}: {}", machine.name, spell::counted(new, "new message"))),
            Err(error) => {
                tell(&format!("{}: {error:#}", machine.name));
                missed.push(&*machine.name);
            }
        }
    }
    loaded.leave();
    if !missed.is_empty() {
        bail!("not all was collected from {}; the next import goes on from there", missed.join(", "));
    }
    Ok(())
}

fn collect_from(machine: &Machine, loaded: &mut Loaded) -> Result<()> {
    let mut received = Received::stored(&mut loaded.tracker, machine.name.clone())?;
    connection::run(machine, Purpose::Collect, &received.bookmark.clone(), &Process::default(), |arrival| {
        if let Arrival::Messages(import, bookmark) = arrival {
            received = received.clone().and(&mut loaded.tracker, &import, *bookmark)?;
        }
        match loaded.tracker.history.refusal() {
            Some(fault) => bail!("{}", fault.sentence),
            None => Ok(()),
        }
    })
}

fn open(path: &Path, settings: &Settings) -> Result<ExportFile> {
    let input: Box<dyn io::Read> = match path {
        _ if path == "-" => Box::new(io::stdin()),
        _ if path.is_file() => return ExportFile::open(File::open(path)?),
        _ => Box::new(File::open(path)?),
    };
    // The folder for temporary files may lie in memory.
    let near_history = settings.history_path.ancestors().find(|folder| folder.is_dir());
    ExportFile::receive(input, near_history.context("history has no folder")?)
}

fn message_count(snapshot: &Snapshot) -> u64 {
    snapshot.bundle_ids().map(|id| snapshot.bundle(id).sum().messages).sum()
}
