//! Where the money of some messages went, and how much of it was avoidable.

pub mod additions;
pub mod avoidable;
pub mod cache;
pub mod causes;
pub mod filling;
mod layers;
pub mod prompts;
pub mod sources;
mod walk;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;

use self::avoidable::Avoidable;
use self::cache::Before;
use self::sources::{Addition, ContextTracker, Source};
use self::walk::Step;
use crate::model::money::Usd;
use crate::tally::snapshot::{BundleId, Snapshot};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    sources: HashMap<Source, Share>,
    avoidable: BTreeMap<Avoidable, Saving>,
}

/// What one source came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub added_tokens: u64,
    /// Every reading again included.
    pub billed_tokens: u64,
    /// The billed tokens that are no output.
    pub context_tokens: u64,
    /// Those of them that were read from a cache.
    pub cached_tokens: u64,
    /// The billed tokens of calls without a price, which `cost` leaves out.
    pub unpriced_tokens: u64,
    pub cost: Usd,
}

/// What avoiding one cause would have saved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Saving {
    pub messages: u64,
    pub cost: Usd,
}

impl Profile {
    /// The bundles are in the snapshot's order.
    pub fn of(snapshot: &Snapshot, bundles: &[BundleId]) -> Self {
        let sessions: Vec<_> = snapshot.by_session(bundles).collect();
        let add_session = |mut profile: Self, own: &[BundleId]| {
            walk::threads(snapshot, own, |_, steps| profile.add_thread(steps));
            profile
        };
        let join = |mut profile: Self, other: Self| {
            profile.add(&other);
            profile
        };
        sessions.into_par_iter().fold(Self::default, add_session).reduce(Self::default, join)
    }

    fn add_thread(&mut self, steps: &[Step]) {
        let mut shares = HashMap::<Source<&str>, Share>::default();
        let mut tracker =
            ContextTracker::new(|source, addition: Addition| shares.entry(source).or_default().add(addition.share));
        let mut before: Option<Before> = None;
        for &step in steps {
            let (call, rates) = (step.call(), step.model.rates(&step.record.message));
            tracker.follow(step, &rates);
            if step.is_chosen {
                let miss = cache::miss(call, before);
                for (cause, cost) in avoidable::savings(call, &rates, miss) {
                    self.avoidable.entry(cause).or_default().add(Saving { messages: 1, cost });
                }
            }
            before = Some(Before::after(call, before));
        }
        tracker.finish();
        for (source, share) in shares {
            self.sources.entry(source.owned()).or_default().add(share);
        }
    }

    pub fn add(&mut self, other: &Self) {
        for (source, share) in &other.sources {
            self.sources.entry(source.clone()).or_default().add(*share);
        }
        for (cause, saving) in &other.avoidable {
            self.avoidable.entry(*cause).or_default().add(*saving);
        }
    }

    /// Whether no message shows its context, so that nothing can be said of what was avoidable.
    pub fn is_all_unknown(&self) -> bool {
        self.sources.keys().all(|source| *source == Source::Unknown)
    }

    /// With one source for all tools of each MCP server.
    pub fn by_server(&self) -> Self {
        let mut sources = HashMap::<Source, Share>::default();
        for (source, share) in &self.sources {
            sources.entry(source.borrowed().folded().owned()).or_default().add(*share);
        }
        Self { sources, avoidable: self.avoidable.clone() }
    }

    /// Costliest first.
    pub fn sources(&self) -> Vec<(Source, Share)> {
        let mut rows: Vec<_> = self.sources.iter().map(|(source, share)| (source.clone(), *share)).collect();
        rows.sort_by_cached_key(|(source, share)| (Reverse((share.cost, share.billed_tokens)), source.clone()));
        rows
    }

    /// Costliest first.
    pub fn avoidable(&self) -> Vec<(Avoidable, Saving)> {
        let mut rows: Vec<_> = self.avoidable.iter().map(|(cause, saving)| (*cause, *saving)).collect();
        rows.sort_by_key(|(_, saving)| Reverse(saving.cost));
        rows
    }
}

impl Share {
    pub fn add(&mut self, other: Self) {
        self.added_tokens += other.added_tokens;
        self.billed_tokens += other.billed_tokens;
        self.context_tokens += other.context_tokens;
        self.cached_tokens += other.cached_tokens;
        self.unpriced_tokens += other.unpriced_tokens;

        self.cost += other.cost;
    }
}

impl Saving {
    fn add(&mut self, other: Self) {
        self.messages += other.messages;
        self.cost += other.cost;
    }
}
