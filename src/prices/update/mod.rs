//! Fetches the published price data and stores it as price lists. Nothing else in tallytop opens a connection.

mod genai_prices;
mod litellm;

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::tls::{RootCerts, TlsConfig};

use super::catalog::{Header, LIST_VERSION, Listing};
use super::lists::Publisher;
use super::names::MAKERS;
use crate::model::calendar::Day;
use crate::system::files;

pub const DEFAULT_URLS: [&str; 2] = [
    "https://raw.githubusercontent.com/pydantic/genai-prices/refs/heads/main/prices/new_data/v3/data.json",
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json",
];
const MAX_DATA_BYTES: u64 = 32 << 20;

/// Replaces the stored list of each publisher whose data is at one of the URLs or files, once all have passed every
/// check. `path` is that of the first list. Returns each publisher with its number of models.
pub fn update(sources: &[&str], path: &Path, today: Day) -> Result<Vec<(Publisher, usize)>> {
    let read = |from: &&str| {
        convert(&files::as_text(&fetch(from)?)).with_context(|| format!("{from} is not genai-prices or LiteLLM data"))
    };
    let lists: Vec<_> = sources.iter().map(read).collect::<Result<_>>()?;
    for (publisher, listings) in &lists {
        let source = format!("{}, fetched", publisher.name());
        store(&Header { version: LIST_VERSION, source, date: today.to_string() }, listings, &publisher.file(path))?;
    }
    Ok(lists.iter().map(|(publisher, listings)| (*publisher, listings.len())).collect())
}

fn convert(text: &str) -> Result<(Publisher, Vec<Listing>)> {
    let data: Value = serde_json::from_str(text)?;
    let (publisher, mut listings) = match &data {
        Value::Object(models) if !models.contains_key("providers") => (Publisher::LiteLlm, litellm::convert(models)),
        _ => (Publisher::GenaiPrices, genai_prices::convert(data)?),
    };
    ensure!(!listings.is_empty(), "it prices no model");
    // A list is searched as text, which needs the makers first and no name that would end its line's list of names.
    listings.sort_by_key(|listing| MAKERS.iter().position(|maker| *maker == listing.provider).unwrap_or(MAKERS.len()));
    for listing in &mut listings {
        listing.names.retain(|name| !name.is_empty() && !name.contains(['"', ']', '\\']));
    }
    Ok((publisher, listings))
}

fn store(header: &Header, listings: &[Listing], target: &Path) -> Result<()> {
    let mut text = serde_json::to_string(header)? + "\n";
    for listing in listings {
        text += &(serde_json::to_string(listing)? + "\n");
    }
    let folder = target.parent().context("no folder for the prices")?;
    files::create_private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}

fn fetch(from: &str) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if from.starts_with("http://") || from.starts_with("https://") {
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, which a public price list does not need")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        // The system's roots include that of a company's proxy.
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider)
            .build();
        let request = ureq::get(from).config().tls_config(tls).timeout_global(Some(Duration::from_secs(30))).build();
        Box::new(request.call().with_context(|| format!("cannot fetch {from}"))?.into_body().into_reader())
    } else {
        Box::new(std::fs::File::open(from).with_context(|| format!("cannot read {from}"))?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_DATA_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {from}"))?;
    ensure!(bytes.len() as u64 <= MAX_DATA_BYTES, "{from} is larger than {} MiB", MAX_DATA_BYTES >> 20);
    Ok(bytes)
}
