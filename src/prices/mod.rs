//! Says of each model whether it is listed, free, local or unpriced, and at what rates.

pub mod catalog;
mod corrections;
pub mod lists;
pub mod names;
mod own_rates;
pub mod rates;
mod schedule;
pub mod spellings;
pub mod tariff;
#[cfg(test)]
mod tests;
pub mod update;
pub mod vendor;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;
use wildmatch::WildMatch;

use self::catalog::{Header, Rate, Seller};
use self::lists::Lists;
use self::names::Route;
use self::rates::Rates;
use self::spellings::Reading;
use self::tariff::Tariff;
use crate::model::calendar::Timestamp;
use crate::model::message::{Marks, Message};
use crate::model::money::Usd;
use crate::model::text::{self, Name};

/// What the user says of models, by id, `provider/id` or a pattern with `*`.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// The id to price and group a model as.
    pub models: BTreeMap<String, Name>,
    pub routes: BTreeMap<String, Route>,
    pub rates: BTreeMap<String, BTreeMap<String, Rate>>,
}

pub struct Prices {
    lists: Lists,
    overrides: Overrides,
}

/// A model on one route.
#[derive(Debug)]
pub struct Model {
    /// What it is priced and grouped as.
    pub id: Name,
    /// The log's spelling. It differs from `id` only where the user's config says so, and it is what gets stored.
    pub logged_id: Name,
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
    /// The rates are from the user's config.
    is_own: bool,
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
    #[inline]
    pub fn rates(&self, message: &Message) -> Rates {
        if let Price::Listed(rates) = self.price(message) { rates } else { Rates::default() }
    }

    pub fn cost(&self, message: &Message) -> Usd {
        self.rates(message).cost(message).total()
    }

    /// What a message to another model would have cost on this one. It keeps its time, its size and its service, such
    /// as fast, but is no longer free because its log said so.
    pub fn cost_instead(&self, message: &Message) -> Usd {
        self.cost(&Message { marks: message.marks - Marks::FREE, ..*message })
    }

    /// Whether it has rates, and they are not the user's own.
    pub fn has_list_price(&self) -> bool {
        self.listed.as_ref().is_some_and(|listed| !listed.is_own)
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
        Ok(Self { lists: Lists::embedded()?, overrides })
    }

    /// Puts the fetched lists before the embedded ones, unless this release carries newer ones.
    pub fn add_fetched(&mut self, path: &Path) -> Result<()> {
        self.lists.add_fetched(path)
    }

    pub fn header(&self) -> &Header {
        self.lists.header()
    }

    /// The providers and ids that the lists know.
    pub fn listed_ids(&self) -> impl Iterator<Item = (String, String)> {
        self.lists.listings().map(|listing| (listing.provider, listing.id))
    }

    /// `provider` is empty where the log names none.
    pub fn model(&self, provider: &Name, logged_id: &Name) -> Model {
        let id = choose(&self.overrides.models, provider, logged_id).unwrap_or(logged_id);
        let own_rates = self.own_rates(provider, priced_ids(logged_id, id), id);
        let own_route = [logged_id, id].into_iter().find_map(|id| choose(&self.overrides.routes, provider, id));
        let fixed_route = own_route.copied().or(own_rates.is_some().then_some(Route::Paid));
        // The route comes first, because the id of a free one often resembles that of a paid one.
        let route = fixed_route.unwrap_or_else(|| names::route(provider, id));
        let listed = match route {
            Route::Paid => own_rates.or_else(|| self.lists.look_up(provider, id)),
            Route::Free | Route::Local => None,
        };
        Model {
            id: id.clone(),
            logged_id: logged_id.clone(),
            provider: provider.clone(),
            route,
            is_route_fixed: fixed_route.is_some(),
            is_anthropic: route == Route::Paid && is_claude(id),
            listed,
        }
    }

    /// The same model where it is paid for, if it has a price there. It charges even for a message marked as free.
    pub fn paid_equivalent(&self, model: &Model) -> Option<Model> {
        let provider = &model.provider;
        let id = text::name(&spellings::paid_id(&model.id));
        let as_logged = || self.lists.look_up(provider, &model.id).filter(|_| model.route == Route::Paid);
        // Most open models are sold by resellers alone.
        let resold = || {
            let name = names::normal(text::base_name(&id));
            self.lists.read_any(&[Reading { name, seller: Seller::OpenRouterUnderAnyVendor, services: Marks::empty() }])
        };
        let listed = self
            .own_rates(provider, [&model.logged_id, &model.id, &id], &id)
            .or_else(as_logged)
            .or_else(|| self.lists.look_up(provider, &id))
            .or_else(resold)?;
        Some(Model {
            logged_id: model.logged_id.clone(),
            provider: provider.clone(),
            route: Route::Paid,
            is_route_fixed: true,
            is_anthropic: is_claude(&id),
            listed: Some(listed),
            id,
        })
    }

    /// The user's patterns that fit none of some models, each with the name of its table.
    pub fn idle_patterns(&self, models: &[&Model]) -> Vec<(&'static str, &str)> {
        // Each table is matched with so many of a model's ids.
        let tables: [(_, usize, Vec<&String>); 3] = [
            ("models", 1, self.overrides.models.keys().collect()),
            ("routes", 2, self.overrides.routes.keys().collect()),
            ("prices", 3, self.overrides.rates.keys().collect()),
        ];
        let mut idle = Vec::new();
        for (table, id_count, patterns) in tables {
            let fits_model = |pattern: &str, model: &Model| {
                priced_ids(&model.logged_id, &model.id)[..id_count].iter().any(|id| fits(pattern, &model.provider, id))
            };
            let is_idle = |pattern: &&String| !models.iter().any(|model| fits_model(pattern, model));
            idle.extend(patterns.into_iter().filter(is_idle).map(|pattern| (table, &**pattern)));
        }
        idle
    }

    /// The user's rates for the first of some ids that has any. The lists know the model as `listed_id`, if at all.
    fn own_rates(&self, provider: &str, ids: [&str; 3], listed_id: &str) -> Option<Listed> {
        let (id, rates) = ids.into_iter().find_map(|id| Some((id, choose(&self.overrides.rates, provider, id)?)))?;
        Some(own_rates::listed(id, rates, self.lists.look_up(provider, listed_id)))
    }
}

/// The ids that the user's rates are looked up by, in order.
fn priced_ids<'a>(logged_id: &'a str, id: &'a str) -> [&'a str; 3] {
    [logged_id, id, names::undated(id)]
}

fn is_claude(id: &str) -> bool {
    id.to_ascii_lowercase().contains("claude")
}

fn fits(pattern: &str, provider: &str, id: &str) -> bool {
    let pattern = WildMatch::new_case_insensitive(pattern);
    pattern.matches(id) || pattern.matches(&format!("{provider}/{id}"))
}

/// The setting whose pattern says most about a model.
fn choose<'a, T>(settings: &'a BTreeMap<String, T>, provider: &str, id: &str) -> Option<&'a T> {
    let fitting = settings.iter().filter(|(pattern, _)| fits(pattern, provider, id));
    fitting.max_by_key(|(pattern, _)| (!pattern.contains('*'), pattern.len())).map(|(_, setting)| setting)
}
