//! One set of rates, and what a message costs at them.

use crate::model::message::{Message, Tokens};
use crate::model::money::Usd;
use crate::model::sums::Billable;

/// The rates that a list names, in the order of `catalog::RATE_NAMES` and the unit of `Rates`.
pub(super) type ListedRates = [Option<u64>; 6];

/// Trillionths of a dollar for one token or search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rates {
    pub tokens: Tokens,
    pub cache_write_1h: u64,
    pub search: u64,
    /// The prompt size that was exceeded, where a long prompt raised the rates.
    pub above_prompt: Option<u64>,
    pub doubt: Option<Doubt>,
}

/// Why a cost at some rates is only an estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The log counts cached tokens as input.
    CacheInInput,
    /// The user's own rates have none for cache reads.
    AssumedReadRate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub tokens: Tokens<Usd>,
    pub searches: Usd,
}

impl Cost {
    pub fn total(&self) -> Usd {
        self.tokens.kinds().into_iter().sum::<Usd>() + self.searches
    }

    pub fn add(&mut self, other: &Self) {
        self.tokens = self.tokens.zip(other.tokens, |one, other| one + other);
        self.searches += other.searches;
    }
}

pub fn charge(count: u64, rate: u64) -> Usd {
    Usd::from_picos(u128::from(count) * u128::from(rate))
}

impl Rates {
    /// `times` multiplies the token rates. Where a list has no rate for the cache, its tokens are ordinary input.
    pub(super) fn of(listed: ListedRates, above_prompt: u64, times: f64) -> Self {
        let [input, output, cache_read, cache_write, cache_write_1h, search] = listed;
        let (cache_read, cache_write) = (cache_read.or(input), cache_write.or(input));
        let scaled = |rate: Option<u64>| (rate.unwrap_or(0) as f64 * times).round() as u64;
        Self {
            tokens: Tokens { input, output, cache_read, cache_write }.map(scaled),
            cache_write_1h: scaled(cache_write_1h.or(cache_write)),
            search: search.unwrap_or(0),
            above_prompt: (above_prompt > 0).then_some(above_prompt),
            doubt: None,
        }
    }

    /// Whether the cost of these counts is only an estimate.
    pub fn is_rough_for(&self, tokens: Tokens) -> bool {
        match self.doubt {
            Some(Doubt::CacheInInput) => self.tokens.cache_read != self.tokens.input,
            Some(Doubt::AssumedReadRate) => tokens.cache_read > 0,
            None => false,
        }
    }

    pub fn cost(&self, message: &Message) -> Cost {
        self.cost_of(message.tokens.wide(), message)
    }

    pub fn cost_of(&self, counts: Tokens, message: &Message) -> Cost {
        self.charge(Billable::of(counts, message))
    }

    pub fn charge(&self, Billable { tokens, cache_write_1h, searches }: Billable) -> Cost {
        let mut tokens = tokens.zip(self.tokens, charge);
        tokens.cache_write += charge(cache_write_1h, self.cache_write_1h);
        Cost { tokens, searches: charge(searches, self.search) }
    }
}
