//! Messages added up ahead of time, so that a start need not load them.
//!
//! Sums hold counts and no dollars or dates, so they stay true under any prices and any zone. They can always be made
//! again from the records.

use serde::{Deserialize, Serialize};

use super::calendar::{Timestamp, Zone};
use super::message::{Marks, Message, Tokens};
use super::record::{Origin, Place, Record};

/// The number of a page, which is a run of one log's records that history stores together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PageId(pub u32);

/// A count for each rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Billable {
    /// Without the cache writes that last an hour.
    pub tokens: Tokens,
    pub cache_write_1h: u64,
    pub searches: u64,
}

impl Billable {
    /// `tokens.cache_write` includes `cache_write_1h`.
    pub fn new(tokens: Tokens, cache_write_1h: u64, searches: u64) -> Self {
        let cache_write_1h = cache_write_1h.min(tokens.cache_write);
        Self { tokens: Tokens { cache_write: tokens.cache_write - cache_write_1h, ..tokens }, cache_write_1h, searches }
    }

    /// Any counts for a message, whose cache writes last as long as its own.
    #[inline]
    pub fn of(counts: Tokens, message: &Message) -> Self {
        let cache_write_1h = match (message.cache_write_1h, message.tokens.cache_write) {
            (0, _) => 0,
            (hour, all) if hour >= all => counts.cache_write,
            (hour, all) => (u128::from(counts.cache_write) * u128::from(hour) / u128::from(all)) as u64,
        };
        Self::new(counts, cache_write_1h, message.web_searches.into())
    }

    #[inline]
    pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            tokens: self.tokens.zip(other.tokens, &combine),
            cache_write_1h: combine(self.cache_write_1h, other.cache_write_1h),
            searches: combine(self.searches, other.searches),
        }
    }

    /// How far each count exceeds that of `other`. Cache writes are compared as a whole, whatever their lifetime.
    pub fn above(self, other: Self) -> Self {
        let cache_write_1h = self.cache_write_1h.saturating_sub(other.cache_write_1h);
        Self::new(self.tokens().above(other.tokens()), cache_write_1h, self.searches.saturating_sub(other.searches))
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        *self = self.zip(other, u64::saturating_add);
    }

    pub fn tokens(self) -> Tokens {
        Tokens { cache_write: self.tokens.cache_write.saturating_add(self.cache_write_1h), ..self.tokens }
    }
}

/// Messages added up, before any price.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub messages: u64,
    pub lines: u64,
    pub counted: Billable,
    pub first_line: Billable,
    pub every_line: Billable,
    pub undercounted_messages: u64,
    pub missed_output: u64,
    pub unfinished_messages: u64,
    pub approximately_dated_messages: u64,
    /// The messages that are shares of a running total.
    pub estimated_messages: u64,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

impl Default for Counts {
    fn default() -> Self {
        Self {
            messages: 0,
            lines: 0,
            counted: Billable::default(),
            first_line: Billable::default(),
            every_line: Billable::default(),
            undercounted_messages: 0,
            missed_output: 0,
            unfinished_messages: 0,
            approximately_dated_messages: 0,
            estimated_messages: 0,
            first_at: Timestamp::MAX,
            last_at: Timestamp::MIN,
        }
    }
}

impl Counts {
    #[inline]
    pub fn add(&mut self, message: &Message) {
        let calls = u64::from(message.calls);
        let calls_if = |mark| if message.has(mark) { calls } else { 0 };
        self.messages += calls;
        self.lines += u64::from(message.lines);
        self.counted.add(Billable::of(message.tokens.wide(), message));
        self.first_line.add(Billable::of(message.first_line.wide(), message));
        self.every_line.add(Billable::of(message.every_line, message));
        self.undercounted_messages += u64::from(message.undercount() > 0);
        self.missed_output += u64::from(message.undercount());
        self.unfinished_messages += u64::from(message.has(Marks::UNFINISHED));
        self.approximately_dated_messages += calls_if(Marks::APPROXIMATE_TIME);
        self.estimated_messages += calls_if(Marks::ESTIMATED_SHARE);
        self.first_at = self.first_at.min(message.at);
        self.last_at = self.last_at.max(message.at);
    }
}

/// The counted messages of one page that share an origin, and usually a day and a price.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageSum<'a> {
    pub page: PageId,
    /// Changes whenever the page's counted messages may have.
    pub edition: u32,
    #[serde(borrow)]
    pub place: Place<'a>,
    /// The machine that the messages were imported from.
    pub machine: Option<&'a str>,
    pub extent: Extent,
    pub counts: Counts,
}

/// What tells the messages of a sum from the others of its page and origin, apart from their times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// Those of `Marks::PRICED` that each message has.
    pub marks: Marks,
    pub least_context: u64,
    pub most_context: u64,
    /// The largest of each count, which bounds the cost of any one message.
    pub largest: Billable,
}

impl Extent {
    pub fn of(message: &Message) -> Self {
        Self {
            marks: message.marks & Marks::PRICED,
            least_context: message.prompt_per_call(),
            most_context: message.prompt_per_call(),
            largest: Billable::of(message.tokens.wide(), message),
        }
    }

    pub fn add(&mut self, message: &Message) {
        let own = Self::of(message);
        self.least_context = self.least_context.min(own.least_context);
        self.most_context = self.most_context.max(own.most_context);
        self.largest = self.largest.zip(own.largest, u64::max);
    }

    pub fn holds(&self, message: &Message) -> bool {
        message.marks & Marks::PRICED == self.marks
            && (self.least_context..=self.most_context).contains(&message.prompt_per_call())
    }
}

impl PageSum<'_> {
    pub fn holds(&self, record: &Record) -> bool {
        (self.counts.first_at..=self.counts.last_at).contains(&record.message.at)
            && self.extent.holds(&record.message)
            && record.origin.is_at(self.place)
    }
}

/// All that a tally needs of a session until it asks for single messages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary<'a> {
    pub agent: &'a str,
    pub id: &'a str,
    pub title: Option<&'a str>,
    pub folder: Option<&'a str>,
    /// Its place in a team, if it is in one.
    pub role: Option<&'a str>,
    /// Its logs were on this machine, and only history has it now.
    pub is_gone: bool,
    /// The id and name of each subagent, sorted by id.
    pub subagents: Vec<(&'a str, Option<&'a str>)>,
    /// Never empty.
    pub sums: Vec<PageSum<'a>>,
    pub unlogged: Vec<Unlogged<'a>>,
}

/// Usage that an agent's own total includes and no line records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unlogged<'a> {
    pub at: Timestamp,
    /// Empty where the total does not say.
    pub model: &'a str,
    pub amount: UnloggedAmount,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum UnloggedAmount {
    ByKind(Billable),
    /// The total has no kinds to price. Its dollars cover the messages from `since` to before `until`, and whatever
    /// else is unlogged.
    Unsplit {
        tokens: u64,
        own_cost_usd: f64,
        since: Timestamp,
        until: Timestamp,
    },
}

/// Where to part sums, so that the usual report can use each whole. Any other zone or prices only make it load more.
pub trait Cuts: Send + Sync {
    fn zone(&self) -> &Zone;

    /// The context sizes above which a model's rates change.
    fn context_steps(&self, origin: &Origin, at: Timestamp) -> Vec<u64>;
}
