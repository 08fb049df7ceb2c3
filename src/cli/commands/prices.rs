//! Shows the rates in use, or fetches newer ones.

use std::io::Write;

use anyhow::{Context, Result};

use super::Setup;
use super::loaded::{Loaded, tell};
use crate::cli::settings::Settings;
use crate::model::calendar::Timestamp;
use crate::model::text;
use crate::present::spell;
use crate::prices::update;
use crate::report::{self, Options};

pub fn show(setup: &Setup, name: Option<&str>, out: &mut dyn Write) -> Result<()> {
    let loaded = Loaded::for_dates(&setup.settings)?;
    let name = name.or(loaded.filter.model.as_deref());
    let options = Options::default();
    report::prices::write(loaded.report(setup.shaping.format(), &options), &loaded.meter.pricer.prices, name, out)?;
    loaded.leave();
    Ok(())
}

pub fn update(settings: &Settings, from: Option<&str>) -> Result<()> {
    let today = Timestamp::now().utc_day();
    let sources = from.map_or(update::DEFAULT_URLS.to_vec(), |from| vec![from]);
    let lists = update::update(&sources, &settings.prices_path, today).context("the prices stay as they were")?;
    for (publisher, count) in lists {
        let path = text::path(&publisher.file(&settings.prices_path), &settings.home);
        tell(&format!("{} now priced from {path}", spell::counted(count as u64, "model")));
    }
    Ok(())
}
