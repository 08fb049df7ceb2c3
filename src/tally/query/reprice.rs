//! What the same counts would have cost at another model's rates.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::Row;
use crate::model::calendar::Timestamp;
use crate::model::money::Usd;
use crate::model::text;
use crate::prices::names::{self, Route};
use crate::prices::{Model, Prices};
use crate::tally::snapshot::item::{Item, ItemId};
use crate::tally::snapshot::{BundleId, Snapshot};

/// Fewer bundles than this are not worth another core.
const BUNDLES_PER_TASK: usize = 256;

/// The one model that goes by a name in any spelling, if it has a price or is free.
pub fn model_named(prices: &Prices, name: &str) -> Option<Model> {
    let spellings = [name, &names::canonical(name)].map(text::name);
    let mut models = spellings.iter().map(|id| prices.model(&"".into(), id));
    models.find(|model| model.listed.is_some() || model.route() != Route::Paid)
}

/// The newest model that has a name such as `sonnet` or `gpt` in its id, among those that their makers list.
pub fn newest_named(prices: &Prices, name: &str) -> Option<Model> {
    let words = |id: &str| names::canonical(id).split('-').map(String::from).collect::<Vec<_>>();
    let wanted = words(name);
    let is_version = |word: &String| word.parse::<u32>().is_ok_and(|number| number < 100);
    let makers = prices.listed_ids().filter(|(provider, _)| names::MAKERS.contains(&&**provider));
    let newest = makers.map(|(_, id)| (words(&id), id)).filter(|(own, _)| {
        // Any further word, such as `mini`, makes it another model.
        wanted.iter().all(|word| own.contains(word)) && own.iter().all(|word| is_version(word) || wanted.contains(word))
    });
    let version = |own: &[String]| own.iter().filter_map(|word| word.parse().ok()).collect::<Vec<u32>>();
    let is_asked = |own: &[String]| version(own).starts_with(&version(&wanted));
    let (_, id) =
        newest.filter(|(own, _)| is_asked(own)).max_by_key(|(own, id)| (version(own), Reverse(id.clone())))?;
    model_named(prices, &id)
}

pub fn items_as(snapshot: &Snapshot, items: &[ItemId], model: &Model) -> Usd {
    items.iter().map(|&id| model.cost_instead(&Item::new(snapshot, id).message)).sum()
}

pub fn row_as(snapshot: &Snapshot, row: &Row, model: &Model) -> Usd {
    let span = row.span();
    let bundles = row.own_bundles().par_iter().with_min_len(BUNDLES_PER_TASK);
    bundles.map(|&id| snapshot.bundle(id).cost_as(model, &span)).sum()
}

/// What the free and local usage among some bundles would have cost where its own models are paid for.
/// Models without such a price add nothing, and if none has one the result is `None`.
pub fn if_paid(snapshot: &Snapshot, bundles: &[BundleId]) -> Option<Usd> {
    let all_time = Timestamp::MIN..Timestamp::MAX.next();
    let free = bundles.iter().map(|&id| snapshot.bundle(id)).filter(|bundle| bundle.sum().has_zero_cost_usage());
    let costs = free.filter_map(|bundle| {
        let paid = bundle.labels.message_store.pricer.paid_equivalent(&bundle.labels.model)?;
        Some(bundle.cost_as(&paid, &all_time))
    });
    costs.reduce(|sum, cost| sum + cost)
}
