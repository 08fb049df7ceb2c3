//! Totals over messages.

use crate::model::calendar::Timestamp;
use crate::model::message::{Marks, Message, Tokens};
use crate::model::money::Usd;
use crate::prices::rates::{Billable, Cost, charge};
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

/// Messages at one price. Their counts are added up first, which is far cheaper than pricing each.
#[derive(Default)]
struct Run {
    messages: u64,
    counted: Billable,
    first_line: Billable,
    every_line: Billable,
    missed_output: u64,
}

impl Sum {
    /// Adds messages of one model.
    pub fn add_messages(&mut self, messages: impl IntoIterator<Item = Message>, model: &Model) {
        let (mut run, mut price) = (Run::default(), Price::Unpriced);
        for message in messages {
            let own_price = model.price(&message);
            if own_price != price {
                self.add_run(std::mem::take(&mut run), std::mem::replace(&mut price, own_price));
            }
            let (calls, missed) = (u64::from(message.calls), u64::from(message.undercount()));
            run.messages += calls;
            run.counted.add(Billable::of(message.tokens.wide(), &message));
            run.first_line.add(Billable::of(message.first_line.wide(), &message));
            run.every_line.add(Billable::of(message.every_line, &message));
            run.missed_output += missed;
            self.lines += u64::from(message.lines);
            self.undercounted.messages += u64::from(missed > 0);
            self.unfinished_messages += u64::from(message.has(Marks::UNFINISHED));
            self.approximately_dated_messages += if message.has(Marks::APPROXIMATE_TIME) { calls } else { 0 };
            (self.first_at, self.last_at) = (self.first_at.min(message.at), self.last_at.max(message.at));
        }
        self.add_run(run, price);
    }

    fn add_run(&mut self, run: Run, price: Price) {
        let whole = Part { messages: run.messages, tokens: run.counted.tokens().total() };
        self.messages += run.messages;
        self.tokens = self.tokens.plus(run.counted.tokens());
        self.first_line = self.first_line.plus(run.first_line.tokens());
        self.every_line = self.every_line.plus(run.every_line.tokens());
        self.undercounted.add(Part { messages: 0, tokens: run.missed_output });
        match price {
            Price::Listed(rates) => {
                self.cost.add(&rates.charge(run.counted));
                self.first_line_cost += rates.charge(run.first_line).total();
                self.every_line_cost += rates.charge(run.every_line).total();
                self.undercount_cost += charge(run.missed_output, rates.tokens.output);
            }
            Price::Free => self.free.add(whole),
            Price::Local => self.local.add(whole),
            Price::Unpriced => self.unpriced.add(whole),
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
