//! Totals over messages.

use std::borrow::Borrow;

use serde::Serialize;

use crate::model::calendar::Timestamp;
use crate::model::message::{Message, Tokens};
use crate::model::money::Usd;
use crate::model::sums::Counts;
use crate::prices::rates::{Cost, charge};
use crate::prices::{Model, Price};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sum {
    pub messages: u64,
    pub lines: u64,
    pub tokens: Tokens,
    pub cost: Cost,
    pub first_line: Tokens,
    pub first_line_cost: Usd,
    pub every_line: Tokens,
    pub every_line_cost: Usd,
    /// The messages whose first line undercounts output, and the output that it misses.
    pub undercounted: Part,
    pub undercount_cost: Usd,
    pub free: Part,
    pub local: Part,
    pub unpriced: Part,
    pub unfinished_messages: u64,
    pub approximately_dated_messages: u64,
    /// The messages that are shares of a running total.
    pub estimated_messages: u64,
    /// The messages whose cost is only an estimate. See `prices::rates::Doubt`.
    pub roughly_priced_messages: u64,
    /// It is in none of the other fields.
    pub unlogged: Unlogged,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Part {
    pub messages: u64,
    pub tokens: u64,
}

/// Usage that an agent's own total includes and no line records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unlogged {
    pub cost: Usd,
    pub tokens: u64,
    /// Whether any total said so. Without one, zero means that nothing is known.
    pub knows_tokens: bool,
    pub knows_cost: bool,
}

impl Unlogged {
    fn add(&mut self, other: Self) {
        self.cost += other.cost;
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.knows_tokens |= other.knows_tokens;
        self.knows_cost |= other.knows_cost;
    }

    pub fn known_tokens(self) -> Option<u64> {
        self.knows_tokens.then_some(self.tokens)
    }

    pub fn known_cost(self) -> Option<Usd> {
        self.knows_cost.then_some(self.cost)
    }
}

impl Part {
    fn add(&mut self, other: Self) {
        self.messages += other.messages;
        self.tokens = self.tokens.saturating_add(other.tokens);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pricing {
    Listed,
    Free,
    Local,
    Unpriced,
    Mixed,
}

impl Pricing {
    pub fn name(self) -> &'static str {
        match self {
            Self::Listed => "listed",
            Self::Free => "free",
            Self::Local => "local",
            Self::Unpriced => "unpriced",
            Self::Mixed => "mixed",
        }
    }
}

impl Default for Sum {
    fn default() -> Self {
        let (tokens, part) = (Tokens::default(), Part::default());
        Self {
            messages: 0,
            lines: 0,
            tokens,
            cost: Cost::default(),
            first_line: tokens,
            first_line_cost: Usd::ZERO,
            every_line: tokens,
            every_line_cost: Usd::ZERO,
            undercounted: part,
            undercount_cost: Usd::ZERO,
            free: part,
            local: part,
            unpriced: part,
            unfinished_messages: 0,
            approximately_dated_messages: 0,
            estimated_messages: 0,
            roughly_priced_messages: 0,
            unlogged: Unlogged::default(),
            first_at: Timestamp::MAX,
            last_at: Timestamp::MIN,
        }
    }
}

impl Sum {
    /// Of messages at one price.
    pub fn of(counts: &Counts, price: Price) -> Self {
        let mut sum = Self {
            messages: counts.messages,
            lines: counts.lines,
            tokens: counts.counted.tokens(),
            first_line: counts.first_line.tokens(),
            every_line: counts.every_line.tokens(),
            undercounted: Part { messages: counts.undercounted_messages, tokens: counts.missed_output },
            unfinished_messages: counts.unfinished_messages,
            approximately_dated_messages: counts.approximately_dated_messages,
            estimated_messages: counts.estimated_messages,
            first_at: counts.first_at,
            last_at: counts.last_at,
            ..Self::default()
        };
        let whole = Part { messages: counts.messages, tokens: sum.tokens.total() };
        match price {
            Price::Listed(rates) => {
                sum.roughly_priced_messages = if rates.is_rough_for(sum.tokens) { counts.messages } else { 0 };
                sum.cost = rates.charge(counts.counted);
                sum.first_line_cost = rates.charge(counts.first_line).total();
                sum.every_line_cost = rates.charge(counts.every_line).total();
                sum.undercount_cost = charge(counts.missed_output, rates.tokens.output);
            }
            Price::Free => sum.free = whole,
            Price::Local => sum.local = whole,
            Price::Unpriced => sum.unpriced = whole,
        }
        sum
    }

    /// Either amount may be unknown.
    pub fn of_unlogged(at: Timestamp, tokens: Option<u64>, cost: Option<Usd>) -> Self {
        let unlogged = Unlogged {
            tokens: tokens.unwrap_or(0),
            cost: cost.unwrap_or(Usd::ZERO),
            knows_tokens: tokens.is_some(),
            knows_cost: cost.is_some(),
        };
        Self { unlogged, first_at: at, last_at: at, ..Self::default() }
    }

    /// Adds messages of one model. Those at one price are added up first, which is far cheaper than pricing each.
    pub fn add_messages(&mut self, messages: impl IntoIterator<Item = Message>, model: &Model) {
        let mut run: Option<(Price, Counts)> = None;
        for message in messages {
            let price = model.price(&message);
            if let Some((price, counts)) = run.take_if(|(earlier, _)| *earlier != price) {
                self.add(&Self::of(&counts, price));
            }
            run.get_or_insert_with(|| (price, Counts::default())).1.add(&message);
        }
        if let Some((price, counts)) = run {
            self.add(&Self::of(&counts, price));
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.messages += other.messages;
        self.lines += other.lines;
        self.tokens = self.tokens.plus(other.tokens);
        self.cost.add(&other.cost);
        self.first_line = self.first_line.plus(other.first_line);
        self.first_line_cost += other.first_line_cost;
        self.every_line = self.every_line.plus(other.every_line);
        self.every_line_cost += other.every_line_cost;
        self.undercounted.add(other.undercounted);
        self.undercount_cost += other.undercount_cost;
        self.free.add(other.free);
        self.local.add(other.local);
        self.unpriced.add(other.unpriced);
        self.unfinished_messages += other.unfinished_messages;
        self.approximately_dated_messages += other.approximately_dated_messages;
        self.estimated_messages += other.estimated_messages;
        self.roughly_priced_messages += other.roughly_priced_messages;
        self.unlogged.add(other.unlogged);
        (self.first_at, self.last_at) = (self.first_at.min(other.first_at), self.last_at.max(other.last_at));
    }

    pub fn usd(&self) -> Usd {
        self.cost.total()
    }

    pub fn has_zero_cost_usage(&self) -> bool {
        self.free.messages + self.local.messages > 0
    }

    pub fn has_listed_usage(&self) -> bool {
        self.free.messages + self.local.messages + self.unpriced.messages < self.messages
    }

    pub fn pricing(&self) -> Pricing {
        match (self.has_listed_usage(), self.has_zero_cost_usage(), self.unpriced.messages > 0) {
            (_, false, false) => Pricing::Listed,
            (false, true, false) if self.free.messages == 0 => Pricing::Local,
            (false, true, false) => Pricing::Free,
            (false, false, true) => Pricing::Unpriced,
            _ => Pricing::Mixed,
        }
    }
}

impl<S: Borrow<Self>> FromIterator<S> for Sum {
    fn from_iter<I: IntoIterator<Item = S>>(sums: I) -> Self {
        let mut total = Self::default();
        sums.into_iter().for_each(|sum| total.add(sum.borrow()));
        total
    }
}
