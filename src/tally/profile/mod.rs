//! Where the money of some messages went, and what would have saved some of it. It takes one pass over them.

pub mod additions;
pub mod avoidable;
pub mod cache;
pub mod causes;
pub mod effects;
pub mod filling;
pub mod findings;
mod habits;
mod layers;
pub mod opening;
pub mod prompts;
pub mod replay;
pub mod sources;
mod walk;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;

use self::avoidable::Avoidable;
use self::cache::Before;
use self::effects::Volume;
use self::habits::{Habits, Workplace};
use self::opening::ThreadOpening;
use self::replay::{Change, Gain, Replays};
use self::sources::{Addition, ContextTracker, Source};
use self::walk::Step;
use crate::model::calendar::Timestamp;
use crate::model::money::Usd;
use crate::tally::snapshot::bundle::ThreadId;
use crate::tally::snapshot::item::ItemId;
use crate::tally::snapshot::{BundleId, Snapshot};

pub use self::habits::{LOOKBACK_DAYS, LOOKBACK_MS};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    sources: HashMap<Source, Share>,
    avoidable: BTreeMap<Avoidable, Saving>,
    volume: Volume,
    habits: HashMap<Workplace, Habits>,
    /// Each session, by its first bundle, with what it cost.
    sessions: Vec<(BundleId, Usd)>,
    gains: Vec<(BundleId, Change, Gain)>,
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
        Self::of_some(snapshot, bundles, |_, _| true)
    }

    /// Of those of their messages that are wanted, by where and when they are.
    pub fn of_some(
        snapshot: &Snapshot,
        bundles: &[BundleId],
        wanted: impl Fn(ItemId, Timestamp) -> bool + Sync,
    ) -> Self {
        let sessions: Vec<_> = snapshot.by_session(bundles).collect();
        let add_session = |mut profile: Self, own: &[BundleId]| {
            let (session, cost_before) = (snapshot.session_of(own[0]).bundles.start, profile.volume.cost());
            let mut replays = Replays::default();
            walk::threads(snapshot, own, |thread, steps| {
                steps.iter_mut().for_each(|step| step.is_chosen &= wanted(step.id, step.record.message.at));
                profile.add_thread(snapshot, thread, steps, &mut replays);
            });
            profile.sessions.push((session, profile.volume.cost().above(cost_before)));
            profile.gains.extend(replays.gains().map(|(change, gain)| (session, change, gain)));
            profile
        };
        sessions.into_par_iter().fold(Self::default, add_session).reduce(Self::default, Self::join)
    }

    fn add_thread(&mut self, snapshot: &Snapshot, thread: ThreadId, steps: &[Step], replays: &mut Replays) {
        let Some(first) = steps.first() else { return };
        let mut opening = ThreadOpening::of(snapshot, thread, steps);
        replays.begin_thread(thread, opening.as_ref());
        let part_sizes = opening.iter().flat_map(|opening| &opening.parts).map(|part| part.tokens).collect();
        let mut shares = HashMap::<Source<&str>, Share>::default();
        let mut tracker = ContextTracker::with_opening(part_sizes, |source, addition: Addition| {
            shares.entry(source).or_default().add(addition.share);
            if let (Source::Opening, Some(opening)) = (source, &mut opening) {
                opening.parts[addition.call as usize].share.add(addition.share);
            }
        });
        let mut before: Option<Before> = None;
        for &step in steps {
            let (call, rates) = (step.call(), step.model.rates(&step.record.message));
            tracker.follow(step, &rates);
            replays.follow_context(call, &rates, before, step.is_chosen);
            if step.is_chosen {
                let miss = cache::miss(call, before);
                self.volume.add_call(call.message, &rates);
                replays.follow_cache(call.message, &rates, before, miss);
                avoidable::savings(call, &rates, miss, |cause, cost| {
                    self.avoidable.entry(cause).or_default().add(Saving { messages: 1, cost });
                    replays.note_cause(cause, miss, cost);
                });
            }
            before = Some(Before::after(call, before));
        }
        tracker.finish();
        for (source, share) in shares {
            self.sources.entry(source.owned()).or_default().add(share);
        }
        let workplace = Workplace::of(snapshot, snapshot.session_of(first.id.bundle));
        self.habits.entry(workplace).or_default().add_thread(steps, opening);
    }

    fn join(mut self, other: Self) -> Self {
        for (source, share) in other.sources {
            self.sources.entry(source).or_default().add(share);
        }
        for (cause, saving) in other.avoidable {
            self.avoidable.entry(cause).or_default().add(saving);
        }
        for (workplace, habits) in other.habits {
            self.habits.entry(workplace).or_default().add(habits);
        }
        self.volume.add(other.volume);
        self.sessions.extend(other.sessions);
        self.gains.extend(other.gains);
        self
    }

    pub fn cost(&self) -> Usd {
        self.volume.cost()
    }

    /// Whether no message shows its context, so that nothing can be said of what was avoidable.
    pub fn is_all_unknown(&self) -> bool {
        self.sources.keys().all(|source| *source == Source::Unknown)
    }

    /// Costliest first.
    pub fn sources(&self) -> Vec<(Source, Share)> {
        added_up(self.sources.iter().map(|(source, share)| (source.clone(), *share)))
    }

    /// The same with one source for all tools of each MCP server.
    pub fn sources_by_server(&self) -> Vec<(Source, Share)> {
        added_up(self.sources.iter().map(|(source, share)| (source.borrowed().folded().owned(), *share)))
    }

    /// Costliest first.
    pub fn avoidable(&self) -> Vec<(Avoidable, Saving)> {
        let mut rows: Vec<_> = self.avoidable.iter().map(|(cause, saving)| (*cause, *saving)).collect();
        rows.sort_by_key(|(_, saving)| Reverse(saving.cost));
        rows
    }
}

/// One share for each key that was billed, costliest first.
fn added_up<K: Ord>(shares: impl Iterator<Item = (K, Share)>) -> Vec<(K, Share)> {
    let mut by_key = BTreeMap::<K, Share>::new();
    for (key, share) in shares.filter(|(_, share)| *share != Share::default()) {
        by_key.entry(key).or_default().add(share);
    }
    let mut rows: Vec<_> = by_key.into_iter().collect();
    rows.sort_by_key(|(_, share)| Reverse((share.cost, share.billed_tokens)));
    rows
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
