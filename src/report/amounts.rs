//! The fields that a sum gives to every row and to the totals.

use serde::Serialize;

use super::data::Dollars;
use crate::model::money::Usd;
use crate::present::currency;
use crate::tally::snapshot::sum::{Pricing, Sum};

/// Rows flatten it.
#[derive(Serialize)]
pub struct Amounts {
    messages: u64,
    lines: u64,
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    tokens: u64,
    first_line_output: u64,
    every_line_tokens: u64,
    cost_usd: Option<Dollars>,
    pricing: &'static str,
    unpriced_messages: u64,
    unlogged_tokens: Option<u64>,
    unlogged_usd: Option<Dollars>,
    estimated_messages: u64,
    #[serde(flatten)]
    converted: Option<Converted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_as_usd: Option<Dollars>,
}

/// The cost in the user's own currency.
#[derive(Serialize)]
pub struct Converted {
    cost: Option<Dollars>,
    currency: &'static str,
}

impl Converted {
    /// Of an amount that stems from a sum. `None` unless the config names a currency.
    pub fn of(sum: &Sum, amount: Usd) -> Option<Self> {
        currency::chosen()
            .map(|currency| Self { cost: priced(sum, currency.convert(amount)), currency: &currency.code })
    }
}

impl Amounts {
    pub fn of(sum: &Sum) -> Self {
        Self {
            messages: sum.messages,
            lines: sum.lines,
            input: sum.tokens.input,
            output: sum.tokens.output,
            cache_read: sum.tokens.cache_read,
            cache_write: sum.tokens.cache_write,
            tokens: sum.tokens.total(),
            first_line_output: sum.first_line.output,
            every_line_tokens: sum.every_line.total(),
            cost_usd: priced(sum, sum.usd()),
            pricing: sum.pricing().name(),
            unpriced_messages: sum.unpriced.messages,
            unlogged_tokens: sum.unlogged.known_tokens(),
            unlogged_usd: sum.unlogged.known_cost().map(Dollars),
            estimated_messages: sum.estimated_messages,
            converted: Converted::of(sum, sum.usd()),
            cost_as_usd: None,
        }
    }

    /// With what the sum would have cost on another model, if that was asked for.
    pub fn repriced(sum: &Sum, cost_as: Option<Usd>) -> Self {
        Self { cost_as_usd: cost_as.map(Dollars), ..Self::of(sum) }
    }
}

impl Default for Amounts {
    fn default() -> Self {
        Self::of(&Sum::default())
    }
}

/// The head of a report that has nothing else beside its rows.
#[derive(Serialize)]
pub struct Totals<T = Amounts> {
    pub totals: T,
}

/// An amount that stems from a sum, or null when nothing in the sum has a price.
pub fn priced(sum: &Sum, amount: Usd) -> Option<Dollars> {
    (sum.pricing() != Pricing::Unpriced).then_some(Dollars(amount))
}
