//! What a tally's sums do not show: the models whose first lines miss most, and usage that reached no log.

use std::cmp::Reverse;

use super::{By, Row};
use crate::model::money::Usd;
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

pub struct Audit {
    pub totals: Sum,
    /// The most missed output first.
    pub models: Vec<Row>,
    pub unlogged: Unlogged,
}

/// How far the totals that agents keep for themselves exceed the messages that they logged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unlogged {
    /// The sessions that could be compared.
    pub sessions: u64,
    pub logged_cost: Usd,
    pub extra_cost: Usd,
    pub extra_tokens: u64,
}

pub fn audit(snapshot: &Snapshot, bundles: &[BundleId]) -> Audit {
    let mut models = super::group(snapshot, bundles, By::Model);
    models.sort_by_key(|row| Reverse(row.sum.undercounted.tokens));
    let totals: Sum = models.iter().map(|row| &row.sum).collect();
    let mut unlogged =
        Unlogged { extra_cost: totals.unlogged.cost, extra_tokens: totals.unlogged.tokens, ..Unlogged::default() };
    for own in snapshot.by_session(bundles).filter(|own| own.iter().any(|&id| snapshot.bundle(id).is_unlogged())) {
        unlogged.sessions += 1;
        unlogged.logged_cost += super::sum(snapshot, own).usd();
    }
    Audit { totals, models, unlogged }
}
