//! Says of each model whether it is listed, free, local or unpriced, and at what rates.

pub mod catalog;
pub mod names;
pub mod rates;
pub mod update;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result};
use wildmatch::WildMatch;

use self::catalog::{Catalog, Header, Listing, Offer, Rate};
use self::names::{MAKERS, Route};
use self::rates::{Rates, Tariff};
use crate::model::calendar::Timestamp;
use crate::model::message::{Marks, Message};
use crate::model::money::Usd;
use crate::model::text::Name;

/// Every mark that can change a price.
pub const PRICE_MARKS: Marks = Marks::SERVICES.union(Marks::US_ONLY).union(Marks::REGIONAL).union(Marks::FREE);

/// What the user says of models, by id, `provider/id` or a pattern with `*`.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub routes: BTreeMap<String, Route>,
    pub rates: BTreeMap<String, BTreeMap<String, Rate>>,
}

pub struct Prices {
    /// The first that lists a model prices it.
    catalogs: Vec<Catalog>,
    corrections: Catalog,
    overrides: Overrides,
}

/// A model on one route.
#[derive(Debug)]
pub struct Model {
    pub id: Name,
    pub provider: Name,
    route: Route,
    /// The user chose the route, so no log overrules it.
    is_route_fixed: bool,
    is_anthropic: bool,
    pub listed: Option<Listed>,
}

#[derive(Debug)]
pub struct Listed {
    pub tariff: Tariff,
    /// The provider and id under which the rates are listed.
    pub name: String,
    pub source: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Price {
    Listed(Rates),
    Free,
    Local,
    Unpriced,
}

impl Model {
    #[inline]
    pub fn price(&self, message: &Message) -> Price {
        match self.tariff_for(message.marks) {
            Ok(tariff) => Price::Listed(tariff.rates_for(message)),
            Err(price) => price,
        }
    }

    /// The one price of all messages that have these marks, and a time and a prompt size within these ranges.
    /// `None` means that their prices may differ.
    #[inline]
    pub fn price_throughout(
        &self,
        times: RangeInclusive<Timestamp>,
        contexts: RangeInclusive<u64>,
        marks: Marks,
    ) -> Option<Price> {
        match self.tariff_for(marks) {
            Ok(tariff) => tariff.rates_throughout(times, contexts, marks).map(Price::Listed),
            Err(price) => Some(price),
        }
    }

    /// The tariff that messages with these marks pay by, or else their price.
    #[inline]
    fn tariff_for(&self, marks: Marks) -> Result<&Tariff, Price> {
        match (self.route, &self.listed) {
            (Route::Free, _) => Err(Price::Free),
            (Route::Local, _) => Err(Price::Local),
            _ if marks.contains(Marks::FREE) && !self.is_route_fixed => Err(Price::Free),
            (Route::Paid, Some(listed)) => Ok(&listed.tariff),
            (Route::Paid, None) => Err(Price::Unpriced),
        }
    }

    /// Zero unless the message has a list price.
    pub fn cost(&self, message: &Message) -> Usd {
        if let Price::Listed(rates) = self.price(message) { rates.cost(message).total() } else { Usd::ZERO }
    }

    pub fn route(&self) -> Route {
        self.route
    }

    pub fn is_anthropic(&self) -> bool {
        self.is_anthropic
    }
}

impl Prices {
    pub fn embedded(overrides: Overrides) -> Result<Self> {
        Ok(Self {
            catalogs: vec![Catalog::parse(include_str!("../../assets/prices/genai-prices.jsonl"))?],
            corrections: Catalog::parse(include_str!("../../assets/prices/corrections.jsonl"))?,
            overrides,
        })
    }

    /// Puts a fetched list before the embedded one, unless this release carries a newer one.
    pub fn add_fetched(&mut self, path: &Path) -> Result<()> {
        if path.exists() {
            let fetched = std::fs::read_to_string(path).map_err(Into::into).and_then(Catalog::parse);
            let fetched = fetched.with_context(|| format!("the prices in {} are not used", path.display()))?;
            if fetched.header.date >= self.header().date {
                self.catalogs.insert(0, fetched);
            }
        }
        Ok(())
    }

    pub fn header(&self) -> &Header {
        &self.catalogs[0].header
    }

    /// The ids that the lists know, makers' first.
    pub fn listed_ids(&self) -> impl Iterator<Item = (String, String)> {
        let listings = self.catalogs.iter().chain([&self.corrections]).flat_map(Catalog::listings);
        listings.map(|listing| (listing.provider, listing.id))
    }

    pub fn model(&self, provider: &Name, id: &Name) -> Model {
        let own_rates = choose(&self.overrides.rates, provider, id);
        let chosen = choose(&self.overrides.routes, provider, id).copied().or(own_rates.map(|_| Route::Paid));
        let route = chosen.unwrap_or_else(|| names::route(provider, id));
        // A free route comes first, because its id often resembles that of a paid one.
        let listed = (route == Route::Paid).then(|| match own_rates {
            Some(rates) => {
                let offers = vec![Offer { rates: rates.clone(), ..Offer::default() }];
                let listing = Listing { names: Vec::new(), provider: String::new(), id: id.to_string(), offers };
                Some(Listed { tariff: Tariff::new(&listing), name: listing.id, source: "your config".into() })
            }
            // An Ollama tag such as `:120b` names the model that lists call `-120b`.
            None => self
                .look_up(provider, id)
                .or_else(|| self.look_up(provider, &id.contains(':').then(|| id.replace(':', "-"))?)),
        });
        Model {
            id: id.clone(),
            provider: provider.clone(),
            is_anthropic: route == Route::Paid && id.to_ascii_lowercase().contains("claude"),
            route,
            is_route_fixed: chosen.is_some(),
            listed: listed.flatten(),
        }
    }

    fn look_up(&self, provider: &str, id: &str) -> Option<Listed> {
        // Copilot names fast mode in the id.
        if let Some(model) = id.strip_suffix("-fast").filter(|model| model.contains("claude")) {
            let mut listed = self.look_up(provider, model)?;
            return listed.tariff.fix_service(Marks::FAST).then_some(listed);
        }
        names::spellings(id).iter().find_map(|name| {
            let is_usable = |listing: &Listing| {
                let is_reseller =
                    listing.provider == provider || listing.provider == "openrouter" && name.contains('/');
                MAKERS.contains(&&*listing.provider) || is_reseller || name.starts_with("regional-")
            };
            let mut catalogs = self.catalogs.iter().chain([&self.corrections]);
            let (mut listing, catalog) =
                catalogs.find_map(|catalog| Some((catalog.find(name).find(is_usable)?, catalog)))?;
            let mut source = format!("{}, {}", catalog.header.source, catalog.header.date);
            // A correction without names amends a listing instead of standing for a model.
            let amends =
                |fix: &Listing| fix.names.is_empty() && fix.provider == listing.provider && fix.id == listing.id;
            if let Some(fix) = self.corrections.listings().find(amends) {
                listing.offers.extend(fix.offers);
                source += ", corrected";
            }
            Some(Listed { tariff: Tariff::new(&listing), name: format!("{}/{}", listing.provider, listing.id), source })
        })
    }
}

/// The setting whose pattern says most about a model.
fn choose<'a, T>(settings: &'a BTreeMap<String, T>, provider: &str, id: &str) -> Option<&'a T> {
    let fits = |pattern: &str| {
        let pattern = WildMatch::new_case_insensitive(pattern);
        pattern.matches(id) || pattern.matches(&format!("{provider}/{id}"))
    };
    let fitting = settings.iter().filter(|(pattern, _)| fits(pattern));
    fitting.max_by_key(|(pattern, _)| (!pattern.contains('*'), pattern.len())).map(|(_, setting)| setting)
}
