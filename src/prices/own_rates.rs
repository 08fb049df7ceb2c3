//! The rates in the user's config, and the cache rates that they leave out.
//!
//! Most of an agent's tokens are cache reads. Charging those as input would overstate a cost several times over.

use std::collections::BTreeMap;

use super::Listed;
use super::catalog::{Offer, Rate};
use super::tariff::Tariff;
use crate::model::calendar::Timestamp;
use crate::model::message::Marks;

/// What a cache read costs at most makers, as a share of the input rate.
const USUAL_READ_SHARE: f64 = 0.1;

/// A cache rate that is not given has the same share of the input rate as in `public`, the model's list price.
pub fn listed(id: &str, given: &BTreeMap<String, Rate>, public: Option<Listed>) -> Listed {
    let public = public.map(|listed| listed.tariff.rates(Timestamp::now(), 0, Marks::empty()));
    let shares = public.filter(|rates| rates.tokens.input > 0).map(|rates| {
        [rates.tokens.cache_read, rates.tokens.cache_write, rates.cache_write_1h]
            .map(|rate| rate as f64 / rates.tokens.input as f64)
    });
    let [read, write, write_1h] = shares.unwrap_or([USUAL_READ_SHARE, 1.0, 1.0]);
    let mut rates = given.clone();
    let mut fill_in = |name: &str, base: &str, share: f64| {
        let base = rates.get(base).map_or(0.0, |rate| rate.above(0));
        rates.entry(name.into()).or_insert(Rate::Flat(base * share));
    };
    fill_in("cache_read", "input", read);
    fill_in("cache_write", "input", write);
    if !given.contains_key("cache_write") {
        fill_in("cache_write_1h", "input", write_1h);
    }

    let is_read_assumed = !given.contains_key("cache_read");
    let source = match (is_read_assumed, shares) {
        (false, _) => "your config",
        (true, Some(_)) => "your config; cache rates in the list's proportions",
        (true, None) => "your config; cache reads assumed at a tenth of input",
    };
    let tariff = Tariff::new(&[Offer { rates, ..Offer::default() }], &[]);
    let tariff = if is_read_assumed { tariff.assuming_read_rate() } else { tariff };
    Listed { tariff, name: id.into(), source: source.into(), is_own: true }
}
