//! The prices and the zone by which counts become dollars and days.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use crate::model::calendar::{Timestamp, Zone};
use crate::model::message::Key;
use crate::model::record::Origin;
use crate::model::sums::Cuts;
use crate::prices::{Model, Prices};

/// Where many models' rates change. Sums that are cut there too can be priced as those models without their messages.
const COMMON_STEP: u64 = 200_000;

pub struct Pricer {
    pub prices: Prices,
    pub zone: Zone,
    /// In order. No bundle has messages on both sides of one, so a filter can begin or end there.
    moments: Vec<Timestamp>,
    /// By a hash of the provider and the id.
    models: Mutex<HashMap<Key, Arc<Model>>>,
    paid_models: Mutex<HashMap<Key, Option<Arc<Model>>>>,
}

impl Pricer {
    pub fn new(prices: Prices, zone: Zone, mut moments: Vec<Timestamp>) -> Self {
        moments.sort();
        Self { prices, zone, moments, models: Mutex::default(), paid_models: Mutex::default() }
    }

    /// Two messages can share a bundle only if this is the same for both.
    pub fn moments_until(&self, at: Timestamp) -> usize {
        self.moments.partition_point(|&moment| moment <= at)
    }

    /// The same model where it is paid for.
    pub fn paid_equivalent(&self, model: &Model) -> Option<Arc<Model>> {
        let mut known = self.paid_models.lock().unwrap_or_else(PoisonError::into_inner);
        let look_up = || self.prices.paid_equivalent(model).map(Arc::new);
        known.entry(Key::of(&*model.provider).and(&*model.logged_id)).or_insert_with(look_up).clone()
    }

    pub fn model(&self, provider: &str, id: &str) -> Arc<Model> {
        let mut models = self.models.lock().unwrap_or_else(PoisonError::into_inner);
        let look_up = || Arc::new(self.prices.model(&provider.into(), &id.into()));
        models.entry(Key::of(provider).and(id)).or_insert_with(look_up).clone()
    }
}

impl Cuts for Pricer {
    fn zone(&self) -> &Zone {
        &self.zone
    }

    fn context_steps(&self, origin: &Origin, at: Timestamp) -> Vec<u64> {
        let model = self.model(&origin.provider, &origin.model);
        let mut steps = model.listed.as_ref().map(|listed| listed.tariff.prompt_steps(at)).unwrap_or_default();
        steps.push(COMMON_STEP);
        steps.sort_unstable();
        steps
    }
}
