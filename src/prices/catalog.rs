//! Price lists: a header line, then one JSON line per model, with the makers' before the resellers'.
//!
//! A model is found by searching the text for its name, so a start parses only the few lines that it needs.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::names::MAKERS;
use super::schedule::Minutes;

pub const LIST_VERSION: u32 = 1;
/// Dollars. Anything above this is a mistake in the data.
pub const MAX_RATE: f64 = 100_000.0;

pub struct Catalog {
    pub header: Header,
    text: Cow<'static, str>,
    /// Where the resellers' lines start. They are most of the text, and most searches need none of them.
    resellers_offset: usize,
}

/// Whose listings a search is among.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seller<'a> {
    Maker,
    /// A reseller, as a log names it. That can be longer than in the list, as `fireworks-ai` is.
    Named(&'a str),
    /// OpenRouter, for a name that lacks its `vendor/`.
    OpenRouterUnderAnyVendor,
}

impl Seller<'_> {
    pub const OPENROUTER: Self = Self::Named("openrouter");
    pub const BEDROCK: Self = Self::Named("aws");

    pub fn includes(self, provider: &str) -> bool {
        match self {
            Self::Maker => MAKERS.contains(&provider),
            Self::Named(name) => name.starts_with(provider),
            Self::OpenRouterUnderAnyVendor => Self::OPENROUTER.includes(provider),
        }
    }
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minutes: Option<Minutes>,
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

impl Listing {
    pub fn goes_by(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }
}

impl Rate {
    pub fn is_plausible(&self) -> bool {
        let (Self::Flat(base) | Self::Tiered { base, .. }) = self;
        self.tiers().iter().map(|tier| &tier.price).chain([base]).all(|price| (0.0..=MAX_RATE).contains(price))
    }

    pub fn tiers(&self) -> &[Tier] {
        match self {
            Self::Flat(_) => &[],
            Self::Tiered { tiers, .. } => tiers,
        }
    }

    /// The dollars for a prompt that is just longer than this.
    pub fn above(&self, prompt: u64) -> f64 {
        let (Self::Flat(base) | Self::Tiered { base, .. }) = self;
        let reached = self.tiers().iter().filter(|tier| tier.start <= prompt);
        reached.max_by_key(|tier| tier.start).map_or(*base, |tier| tier.price)
    }
}

impl Catalog {
    pub fn parse(text: impl Into<Cow<'static, str>>) -> Result<Self> {
        let text = text.into();
        let header: Header =
            serde_json::from_str(text.lines().next().unwrap_or_default()).context("it has no header")?;
        ensure!(header.version == LIST_VERSION, "it comes from a newer tallytop");
        Ok(Self { header, resellers_offset: resellers_offset(text.as_bytes()), text })
    }

    /// The first of a seller's listings that goes by a name.
    pub fn find(&self, name: &str, seller: Seller) -> Option<Listing> {
        let (makers, resellers) = self.text.as_bytes().split_at(self.resellers_offset);
        let (text, quoted) = match seller {
            Seller::Maker => (makers, format!("\"{name}\"")),
            Seller::Named(provider) if provider.is_empty() || MAKERS.contains(&provider) => return None,
            Seller::Named(_) => (resellers, format!("\"{name}\"")),
            Seller::OpenRouterUnderAnyVendor => (resellers, format!("/{name}\"")),
        };
        memmem::find_iter(text, &quoted).find_map(|hit| {
            let line = line_around(text, hit);
            // A line opens with its names, so the first bracket to close ends them.
            let is_among_names = !text[line.start..hit].contains(&b']');
            let line = &text[line];
            let is_wanted = is_among_names && provider_of(line).is_some_and(|provider| seller.includes(provider));
            is_wanted.then(|| serde_json::from_slice(line).ok())?
        })
    }

    pub fn listings(&self) -> impl Iterator<Item = Listing> {
        self.text.lines().skip(1).filter_map(|line| serde_json::from_str(line).ok())
    }
}

/// Found by halving the text, so that a start need not touch most of it.
fn resellers_offset(text: &[u8]) -> usize {
    let mut unknown = line_around(text, 0).end..text.len();
    while !unknown.is_empty() {
        let line = line_around(text, unknown.start.midpoint(unknown.end));
        if provider_of(&text[line.clone()]).is_some_and(|provider| MAKERS.contains(&provider)) {
            unknown.start = line.end;
        } else {
            unknown.end = line.start;
        }
    }
    unknown.start
}

/// With its newline.
fn line_around(text: &[u8], offset: usize) -> Range<usize> {
    let start = memchr::memrchr(b'\n', &text[..offset]).map_or(0, |newline| newline + 1);
    let end = memchr::memchr(b'\n', &text[offset..]).map_or(text.len(), |newline| offset + newline + 1);
    start..end
}

fn provider_of(line: &[u8]) -> Option<&str> {
    const KEY: &[u8] = br#""provider":""#;
    let value = &line[memmem::find(line, KEY)? + KEY.len()..];
    str::from_utf8(&value[..memchr::memchr(b'"', value)?]).ok()
}
