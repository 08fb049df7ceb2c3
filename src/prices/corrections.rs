//! What the price lists lack or get wrong. The facts are in `assets/prices/corrections.json`, and they apply on top of
//! whichever list is in use.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::catalog::{Header, Listing, Offer};
use super::names;
use super::schedule::{Days, Minutes};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Corrections {
    pub header: Header,
    /// Names that no list has, each with the listed name whose price it shares.
    pub aliases: BTreeMap<String, String>,
    /// Models that no list has.
    pub listings: Vec<Listing>,
    amendments: Vec<Amendment>,
}

/// A change to those of a provider's listings that meet all its conditions.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Amendment {
    provider: String,
    id: Option<String>,
    /// `[4, 6]` selects version 4.6 and all later ones, so that a model which an update brings is covered too.
    from_version: Vec<u32>,
    /// Selects the listings that have offers for these times of day, and removes those offers.
    replaces_minutes: Vec<Minutes>,
    offers: Vec<Offer>,
    factors: Vec<Factor>,
}

/// Multiplies every token rate while its conditions hold.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Factor {
    pub times: f64,
    /// A name in `tariff::SERVICES`. A rate that the list itself has for the service wins.
    pub service: Option<String>,
    /// The first date that it applies on.
    pub from: Option<String>,
    /// The first date that it no longer applies on.
    pub before: Option<String>,
    pub minutes: Option<Minutes>,
    #[serde(default)]
    pub days: Days,
}

pub struct Amended {
    pub offers: Vec<Offer>,
    pub factors: Vec<Factor>,
    /// An amendment is about this very model, and not about all of its provider's.
    pub is_singled_out: bool,
}

impl Corrections {
    pub fn embedded() -> Result<Self> {
        Ok(serde_json::from_str(include_str!("../../assets/prices/corrections.json"))?)
    }

    pub fn amend(&self, listing: Listing) -> Amended {
        let version = names::version(&listing.id);
        let amendments: Vec<_> = self.amendments.iter().filter(|it| it.selects(&listing, &version)).collect();
        let mut amended = Amended { offers: listing.offers, factors: Vec::new(), is_singled_out: false };
        for amendment in amendments {
            amended.offers.retain(|offer| !amendment.replaces(offer));
            amended.offers.extend_from_slice(&amendment.offers);
            amended.factors.extend_from_slice(&amendment.factors);
            amended.is_singled_out |= amendment.id.is_some();
        }
        amended
    }
}

impl Amendment {
    fn selects(&self, listing: &Listing, version: &[u32]) -> bool {
        self.provider == listing.provider
            && self.id.as_ref().is_none_or(|id| *id == listing.id)
            && *version >= *self.from_version
            && (self.replaces_minutes.is_empty() || listing.offers.iter().any(|offer| self.replaces(offer)))
    }

    fn replaces(&self, offer: &Offer) -> bool {
        offer.minutes.is_some_and(|minutes| self.replaces_minutes.contains(&minutes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::calendar::Day;
    use crate::prices::tariff::SERVICES;

    #[test]
    fn every_factor_names_a_known_service_and_real_dates() {
        for factor in Corrections::embedded().unwrap().amendments.iter().flat_map(|amendment| &amendment.factors) {
            assert!(factor.service.iter().all(|name| SERVICES.iter().any(|(known, _)| known == name)));
            assert!(factor.from.iter().chain(&factor.before).all(|date| Day::parse(date).is_some()));
        }
    }
}
