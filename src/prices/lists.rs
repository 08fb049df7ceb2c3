//! The price lists in use, and the search for a model's tariff in them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Listed;
use super::catalog::{Catalog, Header, Listing, Seller};
use super::corrections::Corrections;
use super::spellings::{self, Reading};
use super::tariff::Tariff;
use crate::model::message::Marks;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Publisher {
    /// It comes first, because it keeps the earlier prices that old logs need.
    GenaiPrices,
    LiteLlm,
}

impl Publisher {
    pub fn name(self) -> &'static str {
        match self {
            Self::GenaiPrices => "genai-prices",
            Self::LiteLlm => "LiteLLM",
        }
    }

    /// Where its fetched list is stored, given the path of the first list.
    pub fn file(self, first: &Path) -> PathBuf {
        match self {
            Self::GenaiPrices => first.into(),
            Self::LiteLlm => first.with_file_name("prices-litellm.jsonl"),
        }
    }
}

/// One publisher's prices.
struct List {
    publisher: Publisher,
    /// It comes before the embedded one.
    fetched: Option<Catalog>,
    embedded: Catalog,
}

pub struct Lists {
    /// The second is asked only about ids that the first cannot price in any spelling.
    lists: [List; 2],
    corrections: Corrections,
}

impl List {
    fn embedded(publisher: Publisher, text: &'static str) -> Result<Self> {
        Ok(Self { publisher, fetched: None, embedded: Catalog::parse(text)? })
    }

    fn add_fetched(&mut self, first_path: &Path) -> Result<()> {
        let path = self.publisher.file(first_path);
        if path.exists() {
            let fetched = std::fs::read_to_string(&path).map_err(Into::into).and_then(Catalog::parse);
            let fetched = fetched.with_context(|| format!("the prices in {} are not used", path.display()))?;
            self.fetched = Some(fetched).filter(|fetched| fetched.header.date >= self.embedded.header.date);
        }
        Ok(())
    }
}

impl Lists {
    pub fn embedded() -> Result<Self> {
        let lists = [
            List::embedded(Publisher::GenaiPrices, include_str!("../../assets/prices/genai-prices.jsonl"))?,
            List::embedded(Publisher::LiteLlm, include_str!("../../assets/prices/litellm.jsonl"))?,
        ];
        Ok(Self { lists, corrections: Corrections::embedded()? })
    }

    /// A damaged list does not keep the other from use.
    pub fn add_fetched(&mut self, first_path: &Path) -> Result<()> {
        self.lists.each_mut().map(|list| list.add_fetched(first_path)).into_iter().collect()
    }

    /// Of the first list.
    pub fn header(&self) -> &Header {
        let [first, _] = &self.lists;
        &first.fetched.as_ref().unwrap_or(&first.embedded).header
    }

    pub fn listings(&self) -> impl Iterator<Item = Listing> {
        let catalogs = self.lists.iter().flat_map(|list| list.fetched.iter().chain([&list.embedded]));
        catalogs.flat_map(Catalog::listings).chain(self.corrections.listings.iter().cloned())
    }

    pub fn look_up(&self, provider: &str, id: &str) -> Option<Listed> {
        self.read_any(&spellings::readings(provider, id))
    }

    /// The first of the readings that has a price.
    pub fn read_any(&self, readings: &[Reading]) -> Option<Listed> {
        self.lists.iter().find_map(|list| readings.iter().find_map(|reading| self.read(list, reading)))
    }

    /// Fails if the reading names a speed that has no known rate, since the standard one would be wrong.
    fn read(&self, list: &List, reading: &Reading) -> Option<Listed> {
        let by_alias = || self.find(list, self.corrections.aliases.get(&reading.name)?, reading.seller);
        let listed = self.find(list, &reading.name, reading.seller).or_else(by_alias)?;
        let is_priced = (reading.services & Marks::SERVICES).iter().all(|service| listed.tariff.offers(service));
        is_priced.then(|| Listed { tariff: listed.tariff.implying(reading.services), ..listed })
    }

    fn find(&self, list: &List, name: &str, seller: Seller) -> Option<Listed> {
        let find_in = |catalog: &Catalog| Some(self.amended(catalog.find(name, seller)?, &catalog.header));
        match (list.fetched.as_ref().and_then(find_in), find_in(&list.embedded)) {
            // Older formats of the fetched data have no rates for services.
            (Some(fetched), Some(embedded)) => {
                Some(Listed { tariff: fetched.tariff.borrowing_from(embedded.tariff), ..fetched })
            }
            (Some(listed), None) | (None, Some(listed)) => Some(listed),
            (None, None) => {
                let fits = |listing: &&Listing| seller.includes(&listing.provider) && listing.goes_by(name);
                let listing = self.corrections.listings.iter().find(fits)?;
                Some(self.amended(listing.clone(), &self.corrections.header))
            }
        }
    }

    fn amended(&self, listing: Listing, header: &Header) -> Listed {
        let name = format!("{}/{}", listing.provider, listing.id);
        let amended = self.corrections.amend(listing);
        let remark = if amended.is_singled_out { ", corrected" } else { "" };
        let source = format!("{}, {}{remark}", header.source, header.date);
        Listed { tariff: Tariff::new(&amended.offers, &amended.factors), name, source, is_own: false }
    }
}
