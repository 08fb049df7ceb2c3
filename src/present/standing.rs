//! Phrases for where things stand now, which the header and the status lines share.

use super::currency::{Currency, Precision};
use super::{Amount, Cell, Line, Tone, at_least, spell};
use crate::model::money::Usd;
use crate::tally::now::activity::Rate;
use crate::tally::query::subscriptions::Worth;
use crate::tally::snapshot::Health;
use crate::tally::snapshot::sum::{Pricing, Sum};

/// `+$3.10 unlogged`, where an agent's own total shows calls that no line records.
pub fn unlogged(sum: &Sum, currency: Currency) -> Option<Line> {
    let cost = sum.unlogged.known_cost().filter(|&cost| cost > Usd::ZERO)?;
    Some(vec![Tone::Plain.of(format!("+{}", currency.cents(cost))), Tone::Quiet.of(" unlogged")])
}

/// `$11.20/h`
pub fn rate(rate: &Rate, currency: Currency, precision: Precision) -> Cell {
    let tone = if rate.is_spending() { Tone::Rate } else { Tone::Quiet };
    tone.of(Amount::of(&rate.recent, rate.per_hour()).at_least(currency, precision) + "/h")
}

/// `$1,240.00 for $200.00 (6.2×)`
pub fn worth(worth: &Worth, currency: Currency) -> String {
    let value = at_least(&worth.usage, worth.usage.usd(), currency);
    format!("{value} for {}{}", currency.cents(worth.fee), multiple(worth))
}

/// `for a $200 plan (6.2×)`, to follow its value.
pub fn for_fee(worth: &Worth, currency: Currency) -> String {
    format!("for a {} plan{}", currency.cents(worth.fee).trim_end_matches(".00"), multiple(worth))
}

/// ` (6.2×)`
fn multiple(Worth { fee, usage, .. }: &Worth) -> String {
    if *fee == Usd::ZERO || usage.pricing() == Pricing::Unpriced {
        return String::new();
    }
    let bound = if usage.unpriced.messages > 0 { "≥" } else { "" };
    format!(" ({bound}{:.1}×)", usage.usd().dollars() / fee.dollars())
}

/// `3 lines skipped, 1 file unreadable`, if anything is.
pub fn left_out(health: &Health) -> Option<String> {
    let counts = [(health.skipped_lines, "line", "skipped"), (health.unreadable_files as u64, "file", "unreadable")];
    let parts: Vec<String> = counts
        .iter()
        .filter(|count| count.0 > 0)
        .map(|(count, noun, state)| format!("{} {state}", spell::counted(*count, noun)))
        .collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}
