//! Messages that no filter can tell apart, summed once. A tally adds up bundles, which are few, instead of messages.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::sum::Sum;
use crate::model::calendar::{Day, Timestamp, Zone};
use crate::model::message::{Marks, Message};
use crate::model::page::Page;
use crate::model::text::Name;
use crate::model::thread::ThreadId;
use crate::prices::Model;

#[derive(Clone, Debug)]
pub struct Labels {
    pub thread: ThreadId,
    pub model: Arc<Model>,
    pub branch: Name,
    pub machine: Name,
    pub reader_version: u32,
}

#[derive(Debug)]
pub struct Bundle {
    pub labels: Labels,
    pub day: Day,
    pub sum: Sum,
    page: Arc<Page>,
    /// The messages' places in the page, in the order of their times.
    slots: Vec<u16>,
    points: OnceLock<Vec<Point>>,
}

/// What charts need of a message, so that they read few bytes and price nothing.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub at: Timestamp,
    pub dollars: f32,
}

impl Point {
    /// Sorts as the cost does, like the bits of any float that is not negative.
    pub fn cost_rank(&self) -> u32 {
        self.dollars.to_bits()
    }
}

impl Bundle {
    /// Sorts a page's messages into bundles. `labels` describes an origin.
    pub fn of_page(page: &Arc<Page>, zone: &Zone, labels: impl Fn(u32) -> Labels) -> Vec<Arc<Self>> {
        let (mut day_of, packed) = (zone.day_finder(), page.packed());
        let (mut groups, mut places, mut last) = (Vec::<(u32, Day, Vec<u16>)>::new(), HashMap::default(), None);
        for (message, slot) in packed.iter().zip(0u16..) {
            // Whether a stand-in or a subtotal counts, or usage cost nothing, is decided for a whole bundle.
            let marks = (message.marks & (Marks::STAND_IN | Marks::FREE)).bits();
            let key = (
                message.origin,
                day_of(message.at),
                marks,
                message.marks.intersects(Marks::SUBTOTAL | Marks::STAND_IN | Marks::OUTPUT_ONLY).then_some(slot),
            );
            let place = match last {
                Some((same, place)) if same == key => place,
                _ => last.insert((key, *places.entry(key).or_insert(groups.len()))).1,
            };
            if place == groups.len() {
                groups.push((key.0, key.1, Vec::with_capacity(if place == 0 { packed.len() } else { 0 })));
            }
            groups[place].2.push(slot);
        }
        let bundle = |(origin, day, mut slots): (u32, Day, Vec<u16>)| {
            slots.sort_by_key(|&slot| packed[usize::from(slot)].at);
            let (labels, mut sum) = (labels(origin), Sum::default());
            sum.add_messages(slots.iter().map(|&slot| page.message(slot.into())), &labels.model);
            Arc::new(Self { labels, day, sum, page: page.clone(), slots, points: OnceLock::new() })
        };
        groups.into_iter().map(bundle).collect()
    }

    /// They are worked out when first asked for, which most reports never do.
    pub fn points(&self) -> &[Point] {
        let point =
            |message: Message| Point { at: message.at, dollars: self.labels.model.cost(&message).dollars() as f32 };
        self.points.get_or_init(|| self.messages().map(point).collect())
    }

    /// By its rank in time.
    #[inline]
    pub fn message(&self, rank: usize) -> Message {
        self.page.message(self.slots[rank].into())
    }

    pub fn messages(&self) -> impl ExactSizeIterator<Item = Message> {
        (0..self.slots.len()).map(|rank| self.message(rank))
    }

    /// How many of the messages come before an instant.
    pub fn count_before(&self, at: Timestamp) -> usize {
        self.slots.partition_point(|&slot| self.page.packed()[usize::from(slot)].at < at)
    }

    /// Adds the messages within a span of time to a sum.
    pub fn add_within(&self, span: &Range<Timestamp>, sum: &mut Sum) {
        if span.contains(&self.sum.first_at) && span.contains(&self.sum.last_at) {
            sum.add(&self.sum);
        } else if self.sum.first_at < span.end && span.start <= self.sum.last_at {
            let within = (self.count_before(span.start)..self.count_before(span.end)).map(|rank| self.message(rank));
            sum.add_messages(within, &self.labels.model);
        }
    }

    /// Whether a finer log lists the same calls, from `listed_from` on.
    pub fn is_superseded(&self, session: &crate::model::thread::Thread) -> bool {
        let first = self.message(0);
        let is_listed = session
            .listed_from
            .is_some_and(|from| first.at.plus(if first.has(Marks::SUBTOTAL) { 0 } else { 500 }) >= from);
        is_listed && first.has(Marks::STAND_IN | Marks::SUBTOTAL | Marks::OUTPUT_ONLY)
            || first.has(Marks::OUTPUT_ONLY) && Some(first.at) <= session.totalled_until
    }
}
