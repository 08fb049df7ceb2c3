//! Totals over messages.

use crate::calendar::Timestamp;
use crate::message::{Marks, Message, Tokens};
use crate::money::Usd;
use crate::prices::Price;
use crate::prices::rates::{Cost, charge};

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
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Part {
    pub messages: u64,
    pub tokens: u64,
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
            first_at: Timestamp::MAX,
            last_at: Timestamp::MIN,
        }
    }
}

impl Sum {
    /// Returns the message's cost.
    pub fn add_message(&mut self, message: &Message, price: Price) -> Usd {
        let whole = Part { messages: message.calls.into(), tokens: message.tokens.total() };
        let missed = u64::from(message.undercount());
        self.messages += whole.messages;
        self.lines += u64::from(message.lines);
        self.tokens = self.tokens.plus(message.tokens.wide());
        self.first_line = self.first_line.plus(message.first_line.wide());
        self.every_line = self.every_line.plus(message.every_line);
        self.undercounted.add(Part { messages: (missed > 0).into(), tokens: missed });
        self.unfinished_messages += u64::from(message.has(Marks::UNFINISHED));
        self.approximately_dated_messages += if message.has(Marks::APPROXIMATE_TIME) { whole.messages } else { 0 };
        (self.first_at, self.last_at) = (self.first_at.min(message.at), self.last_at.max(message.at));
        match price {
            Price::Listed(rates) => {
                let cost = rates.cost(message);
                self.cost.add(&cost);
                self.first_line_cost += rates.cost_of(message.first_line.wide(), message).total();
                self.every_line_cost += rates.cost_of(message.every_line, message).total();
                self.undercount_cost += charge(missed, rates.tokens.output);
                return cost.total();
            }
            Price::Free => self.free.add(whole),
            Price::Local => self.local.add(whole),
            Price::Unpriced => self.unpriced.add(whole),
        }
        Usd::ZERO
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

impl<'a> FromIterator<&'a Self> for Sum {
    fn from_iter<I: IntoIterator<Item = &'a Self>>(sums: I) -> Self {
        let mut total = Self::default();
        sums.into_iter().for_each(|sum| total.add(sum));
        total
    }
}
