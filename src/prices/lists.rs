//! The price lists in use, and the search for a model's tariff in them.

use std::path::Path;

use anyhow::{Context, Result};

use super::Listed;
use super::catalog::{Catalog, Header, Listing, Seller};
use super::corrections::Corrections;
use super::spellings::{self, Reading};
use super::tariff::Tariff;
use crate::model::message::Marks;

pub struct Lists {
    /// It comes before the embedded list.
    fetched: Option<Catalog>,
    embedded: Catalog,
    corrections: Corrections,
}

impl Lists {
    pub fn embedded() -> Result<Self> {
        Ok(Self {
            fetched: None,
            embedded: Catalog::parse(include_str!("../../assets/prices/genai-prices.jsonl"))?,
            corrections: Corrections::embedded()?,
        })
    }

    pub fn add_fetched(&mut self, path: &Path) -> Result<()> {
        if path.exists() {
            let fetched = std::fs::read_to_string(path).map_err(Into::into).and_then(Catalog::parse);
            let fetched = fetched.with_context(|| format!("the prices in {} are not used", path.display()))?;
            self.fetched = Some(fetched).filter(|fetched| fetched.header.date >= self.embedded.header.date);
        }
        Ok(())
    }

    pub fn header(&self) -> &Header {
        &self.fetched.as_ref().unwrap_or(&self.embedded).header
    }

    pub fn listings(&self) -> impl Iterator<Item = Listing> {
        let catalogs = self.fetched.iter().chain([&self.embedded]);
        catalogs.flat_map(Catalog::listings).chain(self.corrections.listings.iter().cloned())
    }

    pub fn look_up(&self, provider: &str, id: &str) -> Option<Listed> {
        spellings::readings(provider, id).iter().find_map(|reading| self.read(reading))
    }

    /// Fails if the reading names a speed that has no known rate, since the standard one would be wrong.
    pub fn read(&self, reading: &Reading) -> Option<Listed> {
        let by_alias = || self.find(self.corrections.aliases.get(&reading.name)?, reading.seller);
        let listed = self.find(&reading.name, reading.seller).or_else(by_alias)?;
        let is_priced = (reading.services & Marks::SERVICES).iter().all(|service| listed.tariff.offers(service));
        is_priced.then(|| Listed { tariff: listed.tariff.implying(reading.services), ..listed })
    }

    fn find(&self, name: &str, seller: Seller) -> Option<Listed> {
        let find_in = |catalog: &Catalog| Some(self.amended(catalog.find(name, seller)?, &catalog.header));
        match (self.fetched.as_ref().and_then(find_in), find_in(&self.embedded)) {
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
        Listed { tariff: Tariff::new(&amended.offers, &amended.factors), name, source }
    }
}
