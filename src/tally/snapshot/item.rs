//! Single messages in a snapshot.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::ops::Range;

use rayon::prelude::*;

use super::bundle::Bundle;
use super::sum::Sum;
use super::{BundleId, Session, Snapshot};
use crate::model::calendar::Timestamp;
use crate::model::message::Message;
use crate::model::money::Usd;
use crate::model::record::Record;
use crate::prices::Price;

/// Where a message is. It is valid only for the snapshot that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemId {
    pub bundle: BundleId,
    /// Its place among the bundle's messages.
    pub(crate) rank: u32,
}

/// A message with everything around it.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub snapshot: &'a Snapshot,
    pub id: ItemId,
    pub bundle: &'a Bundle,
    pub message: Message,
}

/// Loading the messages of fewer bundles than this is not worth another core.
const BUNDLES_PER_TASK: usize = 32;

/// The wanted messages of some bundles, oldest first.
pub fn list(snapshot: &Snapshot, bundles: &[BundleId], wanted: impl Fn(Item) -> bool) -> Vec<ItemId> {
    if bundles.len() > BUNDLES_PER_TASK {
        bundles.par_iter().with_min_len(BUNDLES_PER_TASK).for_each(|&id| _ = snapshot.bundle(id).records());
    }
    let mut found = Vec::new();
    for &bundle in bundles {
        let items = ItemId::all_in(snapshot, bundle).map(|id| Item::new(snapshot, id)).filter(|item| wanted(*item));
        found.extend(items.map(|item| ((item.message.at, item.message.key), item.id)));
    }
    found.sort_by_key(|(order, _)| *order);
    found.into_iter().map(|(_, id)| id).collect()
}

/// So many of the wanted messages of some bundles, costliest first.
pub fn costliest(
    snapshot: &Snapshot,
    bundles: &[BundleId],
    count: usize,
    wanted: impl Fn(Item) -> bool,
) -> Vec<ItemId> {
    // Bundles are loaded in the order of what their costliest message can cost, until none can enter the list.
    let bounded = |&id: &BundleId| (snapshot.bundle(id).cost_bound.to_bits(), snapshot.bundle(id).last_at, id);
    let mut waiting: BinaryHeap<_> = bundles.iter().map(bounded).collect();
    let mut best = BinaryHeap::<Reverse<(u32, Timestamp, BundleId, u32)>>::new();
    while let Some((bound, last_at, bundle)) = waiting.pop() {
        if best.len() >= count && best.peek().is_none_or(|Reverse((least, at, ..))| (bound, last_at) < (*least, *at)) {
            break;
        }
        for (point, rank) in snapshot.bundle(bundle).points().iter().zip(0..) {
            let entry = Reverse((point.cost_rank(), point.at, bundle, rank));
            let costs_enough = best.len() < count || best.peek() > Some(&entry);
            if costs_enough && wanted(Item::new(snapshot, ItemId { bundle, rank })) {
                best.push(entry);
                if best.len() > count {
                    best.pop();
                }
            }
        }
    }
    best.into_sorted_vec().into_iter().map(|Reverse((.., bundle, rank))| ItemId { bundle, rank }).collect()
}

/// The last message of some bundles before an instant.
pub fn last_before(snapshot: &Snapshot, bundles: Range<BundleId>, at: Timestamp) -> Option<Item<'_>> {
    last_before_place(snapshot, bundles, (at, ItemId { bundle: 0, rank: 0 }), |_| true, |_| true)
}

fn last_before_place(
    snapshot: &Snapshot,
    bundles: Range<BundleId>,
    (at, limit): (Timestamp, ItemId),
    may_hold: impl Fn(&Bundle) -> bool,
    wanted: impl Fn(&Message) -> bool,
) -> Option<Item<'_>> {
    let mut last: Option<Item> = None;
    for id in bundles.rev() {
        let bundle = snapshot.bundle(id);
        if bundle.first_at > at || last.is_some_and(|last| bundle.last_at <= last.message.at) || !may_hold(bundle) {
            continue;
        }
        let count = match id.cmp(&limit.bundle) {
            Ordering::Less => bundle.count_before(at.next()),
            Ordering::Equal if limit.rank > 0 => limit.rank as usize,
            Ordering::Equal | Ordering::Greater => bundle.count_before(at),
        };
        if let Some(rank) = bundle.records()[..count].iter().rposition(|record| wanted(&record.message)) {
            let item = Item::new(snapshot, ItemId { bundle: id, rank: rank as u32 });
            last = Some(last.filter(|last| last.place() > item.place()).unwrap_or(item));
        }
    }
    last
}

impl ItemId {
    /// In the order of their times.
    pub fn all_in(snapshot: &Snapshot, bundle: BundleId) -> impl Iterator<Item = Self> + use<> {
        (0..snapshot.bundle(bundle).records().len() as u32).map(move |rank| Self { bundle, rank })
    }
}

impl<'a> Item<'a> {
    #[inline]
    pub fn new(snapshot: &'a Snapshot, id: ItemId) -> Self {
        let bundle = snapshot.bundle(id.bundle);
        Self { snapshot, id, bundle, message: bundle.records()[id.rank as usize].message }
    }

    pub fn record(self) -> &'a Record {
        &self.bundle.records()[self.id.rank as usize]
    }

    pub fn session(self) -> &'a Session {
        self.snapshot.session_of(self.id.bundle)
    }

    pub fn author(self) -> &'a str {
        self.snapshot.author(self.id.bundle)
    }

    pub fn price(self) -> Price {
        self.bundle.labels.model.price(&self.message)
    }

    pub fn cost(self) -> Usd {
        self.bundle.labels.model.cost(&self.message)
    }

    pub fn cost_rank(self) -> u32 {
        self.bundle.points()[self.id.rank as usize].cost_rank()
    }

    pub fn sum(self) -> Sum {
        let mut sum = Sum::default();
        sum.add_messages([self.message], &self.bundle.labels.model);
        sum
    }

    /// The message before this one in its own thread, whose cache it would have read.
    pub fn previous(self) -> Option<Self> {
        self.latest_before(|_| true, |_| true)
    }

    /// The latest wanted message before this one in its own thread. Only bundles that `may_hold` one are loaded.
    pub fn latest_before(self, may_hold: impl Fn(&Bundle) -> bool, wanted: impl Fn(&Message) -> bool) -> Option<Self> {
        let thread = self.snapshot.bundles_of(self.session(), self.bundle.labels.thread);
        last_before_place(self.snapshot, thread, self.place(), may_hold, wanted)
    }

    /// Orders the messages of a thread. Several can have one time.
    pub fn place(self) -> (Timestamp, ItemId) {
        (self.message.at, self.id)
    }
}
