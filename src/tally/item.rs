//! Single messages in a snapshot.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::bundle::Bundle;
use super::snapshot::{BundleId, Session, Snapshot};
use super::sum::Sum;
use crate::model::calendar::Timestamp;
use crate::model::message::Message;
use crate::model::money::Usd;
use crate::prices::Price;

/// Where a message is. It is valid only for the snapshot that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ItemId {
    pub bundle: BundleId,
    rank: u32,
}

/// A message with everything around it.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub snapshot: &'a Snapshot,
    pub id: ItemId,
    pub bundle: &'a Bundle,
    pub message: Message,
}

/// The wanted messages of some bundles, oldest first.
pub fn list(snapshot: &Snapshot, bundles: &[BundleId], wanted: impl Fn(Item) -> bool) -> Vec<ItemId> {
    let mut found = Vec::new();
    for &bundle in bundles {
        let ids = (0..snapshot.bundle(bundle).messages().len() as u32).map(|rank| ItemId { bundle, rank });
        let items = ids.map(|id| Item::new(snapshot, id)).filter(|item| wanted(*item));
        found.extend(items.map(|item| ((item.message.at, item.message.key), item.id)));
    }
    found.sort_by_key(|(order, _)| *order);
    found.into_iter().map(|(_, id)| id).collect()
}

/// So many of the wanted messages of some bundles, dearest first.
pub fn dearest(snapshot: &Snapshot, bundles: &[BundleId], count: usize, wanted: impl Fn(Item) -> bool) -> Vec<ItemId> {
    let mut best = BinaryHeap::new();
    for &bundle in bundles {
        for (point, rank) in snapshot.bundle(bundle).points().iter().zip(0..) {
            let entry = Reverse((point.cost_rank(), point.at, bundle, rank));
            if (best.len() < count || best.peek() > Some(&entry))
                && wanted(Item::new(snapshot, ItemId { bundle, rank }))
            {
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
    let mut last: Option<Item> = None;
    for id in bundles.rev() {
        let bundle = snapshot.bundle(id);
        if bundle.sum.first_at < at && last.is_none_or(|last| last.message.at < bundle.sum.last_at) {
            let item = Item::new(snapshot, ItemId { bundle: id, rank: bundle.count_before(at) as u32 - 1 });
            last = Some(last.filter(|last| last.message.at >= item.message.at).unwrap_or(item));
        }
    }
    last
}

impl<'a> Item<'a> {
    #[inline]
    pub fn new(snapshot: &'a Snapshot, id: ItemId) -> Self {
        let bundle = snapshot.bundle(id.bundle);
        Self { snapshot, id, bundle, message: bundle.message(id.rank as usize) }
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
        last_before(self.snapshot, self.snapshot.bundles_of(self.session(), self.bundle.labels.thread), self.message.at)
    }

    /// The messages before this one in its bundle, nearest first.
    pub fn earlier_nearby(self) -> impl Iterator<Item = Message> {
        (0..self.id.rank as usize).rev().map(move |rank| self.bundle.message(rank))
    }
}
