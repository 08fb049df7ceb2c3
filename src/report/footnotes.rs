//! Explains the marks that a table's totals show, and admits what they leave out.

use std::io::{self, Write};

use super::Report;
use crate::model::money::Usd;
use crate::present::currency::Currency;
use crate::present::{self, spell, standing};
use crate::tally::snapshot::sum::{Pricing, Sum, Unlogged};

impl Report<'_> {
    /// `own` are the notes of this report alone.
    pub(super) fn write_footnotes(
        &self,
        out: &mut dyn Write,
        totals: &Sum,
        own: impl IntoIterator<Item = String>,
    ) -> io::Result<()> {
        let currency = self.options.currency;
        let mut notes: Vec<String> = unlogged(totals.unlogged, currency).into_iter().collect();
        if totals.pricing() == Pricing::Mixed && totals.has_zero_cost_usage() {
            notes.push(present::PARTLY_FREE.into());
        }
        if totals.unpriced.messages > 0 {
            notes.push(format!("{}; see `tallytop doctor`", present::PARTLY_UNPRICED));
        }
        notes.extend(own);
        if let Some(model) = &self.options.price_as {
            notes.push(format!(
                "WOULD COST is at the rates of {}. It keeps the token counts, which that model would not have.",
                model.id
            ));
        }
        if let Currency::Own { per_dollar, .. } = currency {
            notes.push(format!("Amounts are in {}, at {per_dollar} to the US dollar.", currency.code()));
        }
        if self.snapshot.history_error().is_some() {
            notes.push("some of history is missing from this; see `tallytop doctor`".into());
        }
        let doubts = [
            (totals.unfinished_messages, "never got a final count, so the output is a lower bound"),
            (
                totals.estimated_messages,
                "came from an agent's running total, whose split by day or model is an estimate",
            ),
            (
                totals.roughly_priced_messages,
                "had no count or no rate for cache reads, so a cost with ~ is an estimate",
            ),
            (totals.approximately_dated_messages, "could not be dated exactly"),
        ];
        for (count, doubt) in doubts.into_iter().filter(|(count, _)| *count > 0) {
            notes.push(format!("{} {doubt}", spell::counted(count, "message")));
        }
        if let Some(left_out) = standing::left_out(&self.snapshot.health) {
            notes.push(format!("{left_out}; see `tallytop doctor`"));
        }
        for (place, note) in notes.iter().enumerate() {
            // Markdown would run lines together.
            if place == 0 || self.is_markdown() {
                writeln!(out)?;
            }
            self.write_sentence(out, note)?;
        }
        Ok(())
    }
}

fn unlogged(usage: Unlogged, currency: Currency) -> Option<String> {
    let amount = match usage {
        Unlogged { cost: Usd::ZERO, tokens: 0, .. } => return None,
        Unlogged { cost: Usd::ZERO, tokens, .. } => spell::counted(tokens, "token"),
        Unlogged { cost, .. } => currency.cents(cost),
    };
    Some(format!("+{amount} unlogged: calls that an agent's own total includes and no line of its logs records"))
}
