//! Price lists: a header line, then one JSON line per model.
//!
//! A model is found by searching the text for its name, so a start parses only the few lines that it needs.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub const LIST_VERSION: u32 = 1;
/// Dollars. Anything above this is a mistake in the data.
pub const MAX_RATE: f64 = 100_000.0;

pub struct Catalog {
    pub header: Header,
    text: Cow<'static, str>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub source: String,
    pub date: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    /// In the spelling of `names::normal`.
    pub names: Vec<String>,
    pub provider: String,
    pub id: String,
    /// The last standard offer that applies wins, and the first that applies among those for a service.
    pub offers: Vec<Offer>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    /// `fast`, `ultrafast`, `flex` or `batch`. It changes only the rates that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    /// A date, from 00:00 UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The minutes of the UTC day at which it starts and ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minutes: Option<(u32, u32)>,
    /// By the names in `RATE_NAMES`.
    pub rates: BTreeMap<String, Rate>,
}

/// All are dollars per million tokens, except that searches are priced by the thousand.
pub const RATE_NAMES: [&str; 6] = ["input", "output", "cache_read", "cache_write", "cache_write_1h", "searches"];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Rate {
    Flat(f64),
    /// A tier applies to the whole request when the prompt is longer than its start.
    Tiered {
        base: f64,
        tiers: Vec<Tier>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tier {
    pub start: u64,
    pub price: f64,
}

impl Catalog {
    pub fn parse(text: impl Into<Cow<'static, str>>) -> Result<Self> {
        let text = text.into();
        let header: Header =
            serde_json::from_str(text.lines().next().unwrap_or_default()).context("it has no header")?;
        ensure!(header.version == LIST_VERSION, "it comes from a newer tallytop");
        Ok(Self { header, text })
    }

    /// The listings that go by a name, in the order of the list.
    pub fn find(&self, name: &str) -> impl Iterator<Item = Listing> {
        let hits = memchr::memmem::find_iter(self.text.as_bytes(), &format!("\"{name}\"")).into_owned();
        let lines = hits.filter_map(|hit| {
            let start = self.text[..hit].rfind('\n')? + 1;
            // A line opens with its names, so the first bracket to close ends them.
            (!self.text[start..hit].contains(']')).then(|| self.text[start..].lines().next())?
        });
        lines
            .filter_map(|line| serde_json::from_str::<Listing>(line).ok())
            .filter(move |listing| listing.names.iter().any(|known| known == name))
    }

    pub fn listings(&self) -> impl Iterator<Item = Listing> {
        self.text.lines().skip(1).filter_map(|line| serde_json::from_str(line).ok())
    }
}
