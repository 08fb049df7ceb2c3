//! A sum's tokens and cost, by kind of token.

use super::spell;
use crate::model::money::Usd;
use crate::tally::snapshot::sum::Sum;

const NAMES: [&str; 4] = ["uncached", "output", "cache read", "cache write"];

pub struct Kind {
    pub name: &'static str,
    /// Already spelled, since output can be a lower bound.
    pub count: String,
    pub cost: Usd,
}

pub fn of(sum: &Sum) -> [Kind; 4] {
    let mut counts = sum.tokens.kinds().map(spell::compact);
    counts[1] = output(sum, spell::compact);
    let costs = sum.cost.tokens.kinds();
    std::array::from_fn(|kind| Kind { name: NAMES[kind], count: std::mem::take(&mut counts[kind]), cost: costs[kind] })
}

/// `≥32.4k` where some message never got its final count.
pub fn output(sum: &Sum, number: impl Fn(u64) -> String) -> String {
    let bound = if sum.unfinished_messages > 0 { "≥" } else { "" };
    format!("{bound}{}", number(sum.tokens.output))
}
