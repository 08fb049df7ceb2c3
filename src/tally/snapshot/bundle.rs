//! Messages that no filter can tell apart, summed once. A tally adds up bundles, which are few, instead of messages.
//!
//! A bundle's messages stay in history until something asks for them. `records` keeps them from then on, which suits
//! the few that a screen shows. A pass over much of history borrows them instead.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use foldhash::HashMap;

use super::charge::Charge;
use super::message_store::MessageStore;
use super::packed::PackedSum;
use super::pricer::Pricer;
use super::sum::Sum;
use crate::history::Page;
use crate::model::calendar::{Day, Timestamp};
use crate::model::message::{Key, Marks, Message};
use crate::model::money::Usd;
use crate::model::record::{Origin, Record};
use crate::model::sums::{Billable, PageId, PageSum};
use crate::model::text::Name;
use crate::prices::vendor::Vendor;
use crate::prices::{Model, Price};

/// A thread's place in its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub u32);

impl ThreadId {
    pub const MAIN: Self = Self(0);
}

#[derive(Clone, Debug)]
pub struct Labels {
    pub thread: ThreadId,
    pub model: Arc<Model>,
    pub vendor: Vendor,
    pub branch: Name,
    pub skill: Name,
    pub mcp_server: Name,
    pub account: Name,
    /// Whether a subscription covers the calls. Where a log does not say, a call at the agent's own vendor counts.
    pub uses_plan: bool,
    pub machine: Name,
    pub message_store: Arc<MessageStore>,
}

/// Holds the pages that some bundles' messages are on, for one piece of work.
#[derive(Default)]
pub struct OpenPages(HashMap<PageId, Arc<Page>>);

#[derive(Debug)]
pub struct Bundle {
    pub labels: Arc<Labels>,
    pub day: Day,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
    sum: PackedSum,
    /// `None` for usage that no line records, and in a digest.
    location: Option<Location>,
    /// No one message costs more dollars.
    pub cost_bound: f32,
    loaded: OnceLock<Arc<Loaded>>,
    charges: OnceLock<Arc<Vec<Charge>>>,
}

/// Picks a bundle's messages out of their page, together with its labels and times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    page: PageId,
    edition: u32,
    thread: Key,
    marks: Marks,
    least_context: u64,
    most_context: u64,
    /// `None` where only the messages can tell.
    rare_counts: Option<RareCounts>,
}

/// The counts that have rates of their own and that a `Sum` lacks. At this width they fit a bundle's padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct RareCounts {
    cache_write_1h: u32,
    searches: u32,
}

impl RareCounts {
    fn of(counts: Billable) -> Option<Self> {
        Some(Self {
            cache_write_1h: counts.cache_write_1h.try_into().ok()?,
            searches: counts.searches.try_into().ok()?,
        })
    }
}

/// Both in the order of the messages' times.
#[derive(Debug)]
struct Loaded {
    records: Vec<Record>,
    points: Vec<Point>,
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
    /// Prices a stored sum as it is if it has one day and one price and no moment cuts it, and otherwise by its messages.
    pub fn push_priced(stored: &PageSum, labels: Arc<Labels>, pricer: &Pricer, bundles: &mut Vec<Self>) -> Result<()> {
        let PageSum { counts, extent, .. } = stored;
        let location = Location {
            page: stored.page,
            edition: stored.edition,
            thread: Key::of(stored.place.thread),
            marks: extent.marks,
            least_context: extent.least_context,
            most_context: extent.most_context,
            rare_counts: RareCounts::of(counts.counted),
        };
        let zone = &pricer.zone;
        let day = zone.day(counts.first_at);
        let is_uncut = pricer.moments_until(counts.first_at) == pricer.moments_until(counts.last_at);
        let contexts = extent.least_context..=extent.most_context;
        let price = labels.model.price_throughout(counts.first_at..=counts.last_at, contexts, extent.marks);
        if let Some(price) = price.filter(|_| is_uncut && zone.day(counts.last_at) == day) {
            let cost_bound = match price {
                Price::Listed(rates) => rates.charge(extent.largest).total().dollars() as f32,
                Price::Free | Price::Local | Price::Unpriced => 0.0,
            };
            let bundle = Self::without_messages(labels, day, &Sum::of(counts, price));
            bundles.push(Self { location: Some(location), cost_bound, ..bundle });
            return Ok(());
        }
        let mut by_day = BTreeMap::<(Day, usize), Vec<Message>>::new();
        let mut day_of = zone.day_finder();
        let page = labels.message_store.page(location.page, location.edition)?;
        for record in location.pick(&page, &labels, counts.first_at..=counts.last_at) {
            let at = record.message.at;
            by_day.entry((day_of(at), pricer.moments_until(at))).or_default().push(record.message);
        }
        for ((day, _), messages) in by_day {
            let mut sum = Sum::default();
            sum.add_messages(messages, &labels.model);
            let location = Some(Location { rare_counts: None, ..location });
            bundles.push(Self { location, cost_bound: f32::MAX, ..Self::without_messages(labels.clone(), day, &sum) });
        }
        Ok(())
    }

    pub fn without_messages(labels: Arc<Labels>, day: Day, sum: &Sum) -> Self {
        let Sum { first_at, last_at, .. } = *sum;
        let sum = PackedSum::of(sum);
        Self {
            labels,
            day,
            first_at,
            last_at,
            sum,
            location: None,
            cost_bound: 0.0,
            loaded: OnceLock::new(),
            charges: OnceLock::new(),
        }
    }

    #[inline]
    pub fn sum(&self) -> Sum {
        Sum { first_at: self.first_at, last_at: self.last_at, ..self.sum.unpack() }
    }

    pub fn times(&self) -> RangeInclusive<Timestamp> {
        self.first_at..=self.last_at
    }

    pub fn is_unlogged(&self) -> bool {
        self.location.is_none()
    }

    /// The same for two bundles with the same messages.
    pub fn identity(&self) -> Option<(Location, Timestamp)> {
        Some((self.location?, self.first_at))
    }

    /// Keeps what was loaded for the same bundle in an earlier snapshot.
    pub fn inherit(&mut self, earlier: &Self) {
        self.loaded = earlier.loaded.clone();
        self.charges = earlier.charges.clone();
    }

    fn loaded(&self) -> &Loaded {
        self.loaded.get_or_init(|| {
            let records = self.fetch();
            let point = |Record { message, .. }: &Record| Point {
                at: message.at,
                dollars: self.labels.model.cost(message).dollars() as f32,
            };
            Arc::new(Loaded { points: records.iter().map(point).collect(), records })
        })
    }

    fn fetch(&self) -> Vec<Record> {
        let Some(location) = self.location else { return Vec::new() };
        let page = self.labels.message_store.page_or_empty(location.page, location.edition);
        location.pick(&page, &self.labels, self.first_at..=self.last_at).into_iter().cloned().collect()
    }

    /// In the order of their times. They stay in memory from then on.
    pub fn records(&self) -> &[Record] {
        &self.loaded().records
    }

    /// For one pass over much of history, which must not keep it all in memory.
    pub fn with_records<T>(&self, work: impl FnOnce(&[Record]) -> T) -> T {
        match self.loaded.get() {
            Some(loaded) => work(&loaded.records),
            None => work(&self.fetch()),
        }
    }

    /// Makes `records_in` ready. Together they serve such a pass without copying a record.
    pub fn open(&self, pages: &mut OpenPages) {
        if let Some(Location { page: id, edition, .. }) = self.location.filter(|_| self.loaded.get().is_none()) {
            pages.0.entry(id).or_insert_with(|| self.labels.message_store.page_or_empty(id, edition));
        }
    }

    /// In the order of `records`.
    pub fn records_in<'a>(&'a self, pages: &'a OpenPages) -> Vec<&'a Record> {
        match self.location.and_then(|own| Some((own, pages.0.get(&own.page)?))) {
            Some((location, page)) => location.pick(page, &self.labels, self.first_at..=self.last_at),
            None => self.records().iter().collect(),
        }
    }

    /// In the order of their times.
    pub fn charges_within(&self, span: &Range<Timestamp>) -> &[Charge] {
        let charge = |record: &Record| Charge::of(&record.message, &self.labels.model);
        let all =
            self.charges.get_or_init(|| Arc::new(self.with_records(|records| records.iter().map(charge).collect())));
        let from_start = &all[all.partition_point(|charge| charge.at < span.start)..];
        &from_start[..from_start.partition_point(|charge| charge.at < span.end)]
    }

    pub fn points(&self) -> &[Point] {
        &self.loaded().points
    }

    /// How many of the messages come before an instant.
    pub fn count_before(&self, at: Timestamp) -> usize {
        self.points().partition_point(|point| point.at < at)
    }

    /// The time of the first message at or after an instant.
    pub fn first_from(&self, at: Timestamp) -> Option<Timestamp> {
        self.with_records(|records| records.iter().map(|record| record.message.at).find(|&own| own >= at))
    }

    /// What the messages within a span of time would have cost on another model. They are loaded only if that model's
    /// rates can differ among them.
    pub fn cost_as(&self, model: &Model, span: &Range<Timestamp>) -> Usd {
        let Some(Location { marks, least_context, most_context, rare_counts, .. }) = self.location else {
            return Usd::ZERO;
        };
        let Sum { first_at, last_at, tokens, .. } = self.sum();
        let is_whole = span.contains(&first_at) && span.contains(&last_at);
        let price = model.price_throughout(first_at..=last_at, least_context..=most_context, marks - Marks::FREE);
        match (price, rare_counts) {
            (Some(Price::Free | Price::Local | Price::Unpriced), _) => Usd::ZERO,
            (Some(Price::Listed(rates)), Some(rare)) if is_whole => {
                rates.charge(Billable::new(tokens, rare.cache_write_1h.into(), rare.searches.into())).total()
            }
            _ => self.with_records(|records| {
                let within = records.iter().filter(|record| span.contains(&record.message.at));
                within.map(|record| model.cost_instead(&record.message)).sum()
            }),
        }
    }

    /// The sums of the messages within each of some spans of time. No message stays in memory for it.
    pub fn split(&self, spans: &[Range<Timestamp>]) -> Vec<Sum> {
        let within = |records: &[Record], span: &Range<Timestamp>| {
            let mut sum = Sum::default();
            let messages = records.iter().map(|record| record.message);
            sum.add_messages(messages.filter(|message| span.contains(&message.at)), &self.labels.model);
            sum
        };
        match spans {
            [] => Vec::new(),
            [only] if only.contains(&self.first_at) && only.contains(&self.last_at) => vec![self.sum()],
            _ => self.with_records(|records| spans.iter().map(|span| within(records, span)).collect()),
        }
    }

    /// Adds the messages within a span of time to a sum.
    pub fn add_within(&self, span: &Range<Timestamp>, sum: &mut Sum) {
        if span.contains(&self.first_at) && span.contains(&self.last_at) {
            sum.add(&self.sum());
        } else if self.first_at < span.end && span.start <= self.last_at {
            sum.add_messages(
                self.records().iter().map(|record| record.message).filter(|message| span.contains(&message.at)),
                &self.labels.model,
            );
        }
    }
}

impl Location {
    fn pick<'a>(&self, page: &'a Page, labels: &Labels, times: RangeInclusive<Timestamp>) -> Vec<&'a Record> {
        let is_own_origin = |origin: &Origin| {
            (&origin.model, &origin.provider) == (&labels.model.logged_id, &labels.model.provider)
                && (&origin.branch, &origin.skill, &origin.mcp_server, &origin.account)
                    == (&labels.branch, &labels.skill, &labels.mcp_server, &labels.account)
                && Key::of(&*origin.thread) == self.thread
        };
        let mut previous: Option<(&Arc<Origin>, bool)> = None;
        let mut records = Vec::new();
        for record in page.counted() {
            let message = &record.message;
            let is_own = match previous {
                Some((origin, is_own)) if Arc::ptr_eq(origin, &record.origin) => is_own,
                _ => previous.insert((&record.origin, is_own_origin(&record.origin))).1,
            };
            if is_own
                && times.contains(&message.at)
                && message.marks & Marks::PRICED == self.marks
                && (self.least_context..=self.most_context).contains(&message.prompt_per_call())
            {
                records.push(record);
            }
        }
        records.sort_by_key(|record| record.message.at);
        records
    }
}
