//! Messages that no filter can tell apart, summed once. A tally adds up bundles, which are few, instead of messages.
//!
//! A bundle's messages stay in history until something asks for them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::Result;

use super::reprice::{self, PaidModels};
use super::sum::Sum;
use crate::history::{Page, Store};
use crate::model::calendar::{Day, Timestamp, Zone};
use crate::model::message::{Key, Marks, Message};
use crate::model::money::Usd;
use crate::model::record::{Origin, Record};
use crate::model::sums::{Billable, PageId, PageSum};
use crate::model::text::Name;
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
    pub branch: Name,
    pub skill: Name,
    pub mcp_server: Name,
    pub machine: Name,
    pub shelf: Arc<Shelf>,
}

/// Where bundles get their messages from, and other prices.
#[derive(Debug)]
pub struct Shelf {
    store: Store,
    pub(super) paid_models: PaidModels,
    open: Mutex<OpenPage>,
}

/// The page that was loaded last, with its edition. The bundles of one page are usually asked for one after another.
#[derive(Clone, Debug, Default)]
pub struct OpenPage(Option<(u32, Arc<Page>)>);

#[derive(Debug)]
pub struct Bundle {
    pub labels: Arc<Labels>,
    pub day: Day,
    pub sum: Sum,
    /// `None` for usage that no line records.
    whereabouts: Option<Whereabouts>,
    /// No one message costs more dollars.
    pub cost_bound: f32,
    loaded: OnceLock<Arc<Loaded>>,
}

/// Picks a bundle's messages out of their page, together with its labels and times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Whereabouts {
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

impl Shelf {
    pub fn new(store: Store, paid_models: PaidModels) -> Self {
        Self { store, paid_models, open: Mutex::default() }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The lock is not held meanwhile, so that several threads can load at once.
    fn using_open_page<T>(&self, work: impl FnOnce(&mut OpenPage) -> T) -> T {
        let shared = || self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let mut page = shared().clone();
        let result = work(&mut page);
        *shared() = page;
        result
    }
}

impl OpenPage {
    fn turn_to(&mut self, id: PageId, edition: u32, store: &Store) -> Result<&Page> {
        let page = match self.0.take() {
            Some((known, page)) if (known, page.id) == (edition, id) => page,
            _ => Arc::new(store.page(id)?.unwrap_or_default()),
        };
        Ok(&self.0.insert((edition, page)).1)
    }
}

impl Bundle {
    /// Prices a stored sum as it is if it has one day and one price, and otherwise by its messages.
    pub fn push_priced(stored: &PageSum, labels: Arc<Labels>, zone: &Zone, bundles: &mut Vec<Self>) -> Result<()> {
        let PageSum { counts, extent, .. } = stored;
        let whereabouts = Whereabouts {
            page: stored.page,
            edition: stored.edition,
            thread: Key::of(stored.place.thread),
            marks: extent.marks,
            least_context: extent.least_context,
            most_context: extent.most_context,
            rare_counts: RareCounts::of(counts.counted),
        };
        let day = zone.day(counts.first_at);
        let contexts = extent.least_context..=extent.most_context;
        let price = labels.model.price_throughout(counts.first_at..=counts.last_at, contexts, extent.marks);
        if let Some(price) = price.filter(|_| zone.day(counts.last_at) == day) {
            let cost_bound = match price {
                Price::Listed(rates) => rates.charge(extent.largest).total().dollars() as f32,
                Price::Free | Price::Local | Price::Unpriced => 0.0,
            };
            let sum = Sum::of(counts, price);
            bundles.push(Self {
                labels,
                day,
                sum,
                whereabouts: Some(whereabouts),
                cost_bound,
                loaded: OnceLock::new(),
            });
            return Ok(());
        }
        let mut by_day = BTreeMap::<Day, Vec<Message>>::new();
        let mut day_of = zone.day_finder();
        for record in
            labels.shelf.using_open_page(|page| whereabouts.fetch(&labels, counts.first_at..=counts.last_at, page))?
        {
            by_day.entry(day_of(record.message.at)).or_default().push(record.message);
        }
        for (day, messages) in by_day {
            let mut sum = Sum::default();
            sum.add_messages(messages, &labels.model);
            let labels = labels.clone();
            bundles.push(Self {
                labels,
                day,
                sum,
                whereabouts: Some(Whereabouts { rare_counts: None, ..whereabouts }),
                cost_bound: f32::MAX,
                loaded: OnceLock::new(),
            });
        }
        Ok(())
    }

    pub fn unlogged(labels: Arc<Labels>, day: Day, sum: Sum) -> Self {
        Self { labels, day, sum, whereabouts: None, cost_bound: 0.0, loaded: OnceLock::new() }
    }

    pub fn is_unlogged(&self) -> bool {
        self.whereabouts.is_none()
    }

    /// The same for two bundles with the same messages.
    pub fn identity(&self) -> Option<(Whereabouts, Timestamp)> {
        Some((self.whereabouts?, self.sum.first_at))
    }

    /// Keeps what was loaded for the same bundle in an earlier snapshot.
    pub fn inherit(&mut self, earlier: &Self) {
        self.loaded = earlier.loaded.clone();
    }

    fn loaded(&self) -> &Loaded {
        self.loaded.get_or_init(|| {
            let records = self.labels.shelf.using_open_page(|page| self.fetch(page));
            let point = |Record { message, .. }: &Record| Point {
                at: message.at,
                dollars: self.labels.model.cost(message).dollars() as f32,
            };
            Arc::new(Loaded { points: records.iter().map(point).collect(), records })
        })
    }

    /// If history has changed since the snapshot, or is damaged, these can be fewer than the sum says.
    fn fetch(&self, page: &mut OpenPage) -> Vec<Record> {
        let Some(whereabouts) = &self.whereabouts else { return Vec::new() };
        let records = whereabouts.fetch(&self.labels, self.sum.first_at..=self.sum.last_at, page);
        records.inspect_err(|error| self.labels.shelf.store.note_failure(error)).unwrap_or_default()
    }

    /// In the order of their times. They stay in memory from then on.
    pub fn records(&self) -> &[Record] {
        &self.loaded().records
    }

    /// For one pass over much of history, which must not keep it all in memory.
    pub fn passing_records(&self, page: &mut OpenPage) -> Cow<'_, [Record]> {
        self.loaded.get().map_or_else(|| self.fetch(page).into(), |loaded| loaded.records.as_slice().into())
    }

    /// The same for a caller that keeps no page open.
    pub fn with_records<T>(&self, work: impl FnOnce(&[Record]) -> T) -> T {
        work(&self.labels.shelf.using_open_page(|page| self.passing_records(page)))
    }

    pub fn points(&self) -> &[Point] {
        &self.loaded().points
    }

    pub fn messages(&self) -> impl ExactSizeIterator<Item = Message> {
        self.records().iter().map(|record| record.message)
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
        let Some(Whereabouts { marks, least_context, most_context, rare_counts, .. }) = self.whereabouts else {
            return Usd::ZERO;
        };
        let Sum { first_at, last_at, tokens, .. } = self.sum;
        let is_whole = span.contains(&first_at) && span.contains(&last_at);
        let price = model.price_throughout(first_at..=last_at, least_context..=most_context, marks - Marks::FREE);
        match (price, rare_counts) {
            (Some(Price::Free | Price::Local | Price::Unpriced), _) => Usd::ZERO,
            (Some(Price::Listed(rates)), Some(rare)) if is_whole => {
                rates.charge(Billable::new(tokens, rare.cache_write_1h.into(), rare.searches.into())).total()
            }
            _ => self.with_records(|records| {
                let within = records.iter().filter(|record| span.contains(&record.message.at));
                within.map(|record| reprice::message_as(&record.message, model)).sum()
            }),
        }
    }

    /// Adds the messages within a span of time to a sum.
    pub fn add_within(&self, span: &Range<Timestamp>, sum: &mut Sum) {
        if span.contains(&self.sum.first_at) && span.contains(&self.sum.last_at) {
            sum.add(&self.sum);
        } else if self.sum.first_at < span.end && span.start <= self.sum.last_at {
            sum.add_messages(self.messages().filter(|message| span.contains(&message.at)), &self.labels.model);
        }
    }
}

impl Whereabouts {
    fn fetch(&self, labels: &Labels, times: RangeInclusive<Timestamp>, page: &mut OpenPage) -> Result<Vec<Record>> {
        let page = page.turn_to(self.page, self.edition, &labels.shelf.store)?;
        let is_own_origin = |origin: &Origin| {
            (&origin.model, &origin.provider) == (&labels.model.logged_id, &labels.model.provider)
                && (&origin.branch, &origin.skill, &origin.mcp_server)
                    == (&labels.branch, &labels.skill, &labels.mcp_server)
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
                records.push(record.clone());
            }
        }
        records.sort_by_key(|record| record.message.at);
        Ok(records)
    }
}
