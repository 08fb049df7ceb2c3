//! An amount of money, with what is known of the prices behind it. Listed, free, local and unpriced never look alike.

use super::currency::{Currency, Precision};
use super::{Cell, Tone};
use crate::model::money::Usd;
use crate::tally::snapshot::sum::{Pricing, Sum};

/// Says what the marks of an amount mean.
pub const PARTLY_FREE: &str = "* partly on a free or local route";
pub const PARTLY_UNPRICED: &str = "≥ and ? some models have no known price";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount {
    pub usd: Usd,
    pub pricing: Pricing,
    /// Some of the usage has no price, so the true amount is higher.
    pub is_lower_bound: bool,
    pub is_partly_free: bool,
    /// Some of the usage is known to be priced only roughly.
    pub is_estimate: bool,
}

impl Amount {
    /// One that no missing price can change, such as a fee.
    pub fn exact(usd: Usd) -> Self {
        Self { usd, pricing: Pricing::Listed, is_lower_bound: false, is_partly_free: false, is_estimate: false }
    }

    /// One that stems from a sum, such as its rate per hour.
    pub fn of(sum: &Sum, usd: Usd) -> Self {
        Self {
            usd,
            pricing: sum.pricing(),
            is_lower_bound: sum.unpriced.messages > 0,
            is_partly_free: sum.has_zero_cost_usage(),
            is_estimate: sum.roughly_priced_messages > 0,
        }
    }

    pub fn cost_of(sum: &Sum) -> Self {
        Self::of(sum, sum.usd())
    }

    /// `None` if none of the usage has a price.
    pub fn known(self) -> Option<Usd> {
        (self.pricing != Pricing::Unpriced).then_some(self.usd)
    }

    /// `$4.20`, `≥$4.20*`, `FREE` or `?`
    pub fn cell(self, currency: Currency, precision: Precision) -> Cell {
        let mark = if self.is_partly_free { "*" } else { "" };
        without_price(self.pricing).unwrap_or_else(|| Tone::Strong.of(self.at_least(currency, precision) + mark))
    }

    /// As a number even where it is free, but never as if unpriced usage were.
    pub fn at_least(self, currency: Currency, precision: Precision) -> String {
        match currency.spell(self.usd, precision) {
            _ if self.pricing == Pricing::Unpriced => "?".into(),
            // An estimate can be too high, so it is no bound.
            spelled if self.is_estimate && !spelled.starts_with('<') => format!("~{spelled}"),
            spelled if !self.is_lower_bound => spelled,
            spelled if spelled.starts_with('<') => format!("≥{}", currency.spell(Usd::ZERO, precision)),
            spelled => format!("≥{spelled}"),
        }
    }
}

/// What a sum cost, to the cent.
pub fn cost(sum: &Sum, currency: Currency) -> Cell {
    Amount::cost_of(sum).cell(currency, Precision::Cents)
}

/// An amount that stems from a sum, to the cent, for a sentence.
pub fn at_least(sum: &Sum, usd: Usd, currency: Currency) -> String {
    Amount::of(sum, usd).at_least(currency, Precision::Cents)
}

/// What stands in place of an amount, if anything does.
pub fn without_price(pricing: Pricing) -> Option<Cell> {
    match pricing {
        Pricing::Free => Some(Tone::FreeBadge.of("FREE")),
        Pricing::Local => Some(Tone::FreeBadge.of("LOCAL")),
        Pricing::Unpriced => Some(Tone::Unpriced.of("?")),
        Pricing::Listed | Pricing::Mixed => None,
    }
}
