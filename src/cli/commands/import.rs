//! Merges an export into history.

use std::io::{self, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::loaded::{Loaded, tell};
use crate::cli::settings::{Keeping, Settings};
use crate::history::export::Import;
use crate::model::calendar::Timestamp;
use crate::model::misuse::Misuse;
use crate::present::spell;
use crate::system::files;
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
    let import = read(file).with_context(|| format!("nothing was imported from {}", name.display()))?;

    let mut loaded = Loaded::with_history(settings)?;
    let before = message_count(&loaded.snapshot);
    loaded.change(|ledger| ledger.import(&import)).context("nothing was imported")?;
    loaded.look_again()?;
    let new = message_count(&loaded.snapshot).saturating_sub(before);
    let machines = import.machines().join(", ");
    let machines = if machines.is_empty() { "an empty file" } else { &machines };
    tell(&format!(
        "imported {} from {machines}; {} new",
        spell::counted(import.messages, "message"),
        spell::grouped(new)
    ));
    loaded.leave();
    Ok(())
}

fn read(file: &Path) -> Result<Import> {
    let input: Box<dyn Read> = if file == "-" { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
    Import::read(BufReader::new(files::decoded(input)))
}

fn message_count(snapshot: &Snapshot) -> u64 {
    snapshot.bundle_ids().map(|id| snapshot.bundle(id).sum().messages).sum()
}
