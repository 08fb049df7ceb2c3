//! The dearest single things that one source added to contexts.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::snapshot::{BundleId, Snapshot};
use super::sources::{Addition, Follower, Source};
use super::walk;

/// At most so many, dearest first.
pub fn dearest(snapshot: &Snapshot, bundles: &[BundleId], wanted: &Source, count: usize) -> Vec<Addition> {
    let wanted = wanted.borrowed();
    let keep_dearest = |mut additions: Vec<Addition>| {
        additions.sort_by_key(|one| (Reverse((one.cost, one.billed_tokens)), one.message, one.call));
        additions.truncate(count);
        additions
    };
    let of_session = |own: &[BundleId]| {
        let mut additions = Vec::new();
        walk::threads(snapshot, own, |_, steps| {
            let mut follower = Follower::new(|source: Source<&str>, addition| {
                additions.extend((source == wanted || source.folded() == wanted).then_some(addition));
            });
            steps.iter().for_each(|&step| follower.follow(step, &step.model.rates(&step.record.message)));
            follower.finish();
        });
        keep_dearest(additions)
    };
    let sessions: Vec<_> = snapshot.by_session(bundles).collect();
    sessions.into_par_iter().map(of_session).reduce(Vec::new, |one, other| keep_dearest([one, other].concat()))
}
