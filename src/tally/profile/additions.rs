//! The costliest single things that one source added to contexts.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::sources::{Addition, ContextTracker, Source};
use super::walk;
use crate::tally::snapshot::item::ItemId;
use crate::tally::snapshot::{BundleId, Snapshot};

/// At most so many, by what they cost those of the bundles' messages that count. The costliest comes first.
pub fn costliest(
    snapshot: &Snapshot,
    bundles: &[BundleId],
    counts: impl Fn(ItemId) -> bool + Sync,
    wanted: &Source,
    count: usize,
) -> Vec<Addition> {
    let wanted = wanted.borrowed();
    let keep_costliest = |mut additions: Vec<Addition>| {
        additions.sort_by_key(|one| (Reverse((one.share.cost, one.share.billed_tokens)), one.message, one.call));
        additions.truncate(count);
        additions
    };
    let of_session = |own: &[BundleId]| {
        let mut additions = Vec::new();
        walk::threads(snapshot, own, |_, steps| {
            steps.iter_mut().for_each(|step| step.is_chosen &= counts(step.id));
            let mut tracker = ContextTracker::new(|source: Source<&str>, addition| {
                additions.extend((source == wanted || source.folded() == wanted).then_some(addition));
            });
            steps.iter().for_each(|&step| tracker.follow(step, &step.model.rates(&step.record.message)));
            tracker.finish();
        });
        keep_costliest(additions)
    };
    let sessions: Vec<_> = snapshot.by_session(bundles).collect();
    sessions.into_par_iter().map(of_session).reduce(Vec::new, |one, other| keep_costliest([one, other].concat()))
}
