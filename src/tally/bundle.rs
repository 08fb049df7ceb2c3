//! Messages that no filter can tell apart, summed once. A tally adds up bundles, which are few, instead of messages.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::sum::Sum;
use crate::calendar::{Day, Timestamp, Zone};
use crate::log::Page;
use crate::message::{Marks, Message};
use crate::prices::Model;
use crate::text::Name;
use crate::thread::ThreadId;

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
    page: Page,
    /// In the order of their times.
    points: Vec<Point>,
}

/// A message's place in the page, with what charts need of it, so that they read few bytes and price nothing.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub at: Timestamp,
    pub dollars: f32,
    slot: u16,
}

impl Point {
    /// Sorts as the cost does, like the bits of any float that is not negative.
    pub fn cost_rank(&self) -> u32 {
        self.dollars.to_bits()
    }
}

impl Bundle {
    /// Sorts a page's messages into bundles. `labels` describes an origin.
    pub fn of_page(page: &Page, zone: &Zone, labels: impl Fn(u32) -> Labels) -> Vec<Arc<Self>> {
        let mut day_of = zone.day_finder();
        let (mut bundles, mut places) = (Vec::<Self>::new(), HashMap::default());
        let mut last = None;
        for (message, slot) in page.iter().zip(0u16..) {
            // Whether a stand-in or a subtotal counts, or usage cost nothing, is decided for a whole bundle.
            let apart = (
                (message.marks & (Marks::STAND_IN | Marks::FREE)).bits(),
                message.has(Marks::SUBTOTAL).then_some(slot),
            );
            let key = (message.origin, day_of(message.at), apart);
            let place = match last {
                Some((same, place)) if same == key => place,
                _ => last.insert((key, *places.entry(key).or_insert(bundles.len()))).1,
            };
            if place == bundles.len() {
                let points = Vec::with_capacity(if place == 0 { page.len() } else { 0 });
                bundles.push(Self {
                    labels: labels(message.origin),
                    day: key.1,
                    sum: Sum::default(),
                    page: page.clone(),
                    points,
                });
            }
            let bundle = &mut bundles[place];
            let cost = bundle.sum.add_message(message, bundle.labels.model.price(message));
            bundle.points.push(Point { at: message.at, dollars: cost.dollars() as f32, slot });
        }
        bundles.iter_mut().for_each(|bundle| bundle.points.sort_by_key(|point| point.at));
        bundles.into_iter().map(Arc::new).collect()
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// By its rank in time.
    pub fn message(&self, rank: usize) -> &Message {
        &self.page[usize::from(self.points[rank].slot)]
    }

    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> + ExactSizeIterator {
        self.points.iter().map(|point| &self.page[usize::from(point.slot)])
    }

    /// How many of the messages come before an instant.
    pub fn count_before(&self, at: Timestamp) -> usize {
        self.points.partition_point(|point| point.at < at)
    }

    /// Adds the messages within a span of time to a sum.
    pub fn add_within(&self, span: &Range<Timestamp>, sum: &mut Sum) {
        if span.contains(&self.sum.first_at) && span.contains(&self.sum.last_at) {
            sum.add(&self.sum);
        } else if self.sum.first_at < span.end && span.start <= self.sum.last_at {
            let within = (self.count_before(span.start)..self.count_before(span.end)).map(|rank| self.message(rank));
            within.for_each(|message| _ = sum.add_message(message, self.labels.model.price(message)));
        }
    }

    /// Whether a finer log lists the same calls, from `listed_from` on.
    pub fn is_superseded(&self, listed_from: Option<Timestamp>) -> bool {
        listed_from.is_some_and(|from| {
            let first = self.message(0);
            first.has(Marks::STAND_IN) || first.has(Marks::SUBTOTAL) && first.at >= from
        })
    }
}
