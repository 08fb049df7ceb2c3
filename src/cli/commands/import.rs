//! Merges an export into history.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::loaded::{Loaded, tell};
use crate::cli::settings::{Keeping, Settings};
use crate::history::export_file::ExportFile;
use crate::model::calendar::Timestamp;
use crate::model::misuse::Misuse;
use crate::present::spell;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::Snapshot;

pub fn run(settings: &Settings, file: &Path) -> Result<()> {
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
