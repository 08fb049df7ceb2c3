//! How a session's context filled and emptied over time, by source.

use std::collections::BTreeMap;

use super::sources::{self, ContextTracker, Source};
use super::walk;
use crate::model::calendar::Timestamp;
use crate::prices::rates::Rates;
use crate::tally::query;
use crate::tally::snapshot::bundle::ThreadId;
use crate::tally::snapshot::{BundleId, Snapshot};

/// More than any screen has columns.
const SAMPLES: i64 = 1024;

/// The main thread's context at one message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    pub at: Timestamp,
    /// In tokens.
    pub sources: Vec<(Source, u64)>,
}

impl Sample {
    pub fn tokens(&self) -> u64 {
        self.sources.iter().map(|(_, tokens)| tokens).sum()
    }
}

/// Oldest first. Of messages that are close in time, only the last is sampled. The bundles are of one session.
pub fn samples(snapshot: &Snapshot, bundles: &[BundleId]) -> Vec<Sample> {
    let main: Vec<_> =
        bundles.iter().copied().filter(|&id| snapshot.bundle(id).labels.thread == ThreadId::MAIN).collect();
    let sum = query::sum(snapshot, &main);
    let mut samples = Vec::new();
    walk::threads(snapshot, &main, |_, steps| {
        let step_ms = sum.last_at.millis_since(sum.first_at) / SAMPLES + 1;
        let mut tracker = ContextTracker::new(|_, _| {});
        for (index, &step) in steps.iter().enumerate() {
            tracker.follow(step, &Rates::default());
            let message = &step.record.message;
            let is_last = steps.get(index + 1).is_none_or(|next| next.record.message.at.floor(step_ms) > message.at);
            if !step.is_chosen || !is_last || message.tokens.prompt() == 0 {
                continue;
            }
            let mut sizes = BTreeMap::<Source<&str>, u64>::new();
            if sources::has_detail(message) {
                tracker.context().for_each(|(source, tokens)| *sizes.entry(source).or_default() += tokens);
            } else {
                sizes.insert(Source::Unknown, message.prompt_per_call());
            }
            let sources = sizes.into_iter().map(|(source, tokens)| (source.owned(), tokens)).collect();
            samples.push(Sample { at: message.at, sources });
        }
    });
    samples
}
