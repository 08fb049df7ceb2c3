//! The columns of a row that is one message.

use super::{Cell, Column, Tone, amount};
use crate::model::message::Marks;
use crate::present::spell;
use crate::tally::profile::causes::causes;
use crate::tally::snapshot::item::Item;

#[derive(Clone, Copy)]
pub struct Style {
    pub number: fn(u64) -> String,
    /// With strftime's placeholders.
    pub time: &'static str,
    pub shows_undercount: bool,
}

/// Every column but the drawn ones.
pub fn cell(item: Item, column: Column, style: Style) -> Cell {
    let message = item.message;
    match column {
        Column::Time => {
            let doubt = if message.has(Marks::APPROXIMATE_TIME) { "~" } else { "" };
            Tone::Plain.of(format!("{doubt}{}", item.snapshot.zone.format(message.at, style.time)))
        }
        Column::Session => Tone::Plain.of(item.session().label()),
        Column::Author if item.author() == "main" => Tone::Quiet.of("main"),
        Column::Author => Tone::Accent.of(item.author()),
        Column::Model => Tone::Plain.of(spell::short_model(&item.bundle.labels.model.id)),
        Column::Output if style.shows_undercount && message.undercount() > 0 => {
            let [first, last] =
                [message.first_line.output, message.tokens.output].map(|count| spell::grouped(count.into()));
            Tone::Undercount.of(format!("{first} → {last}"))
        }
        Column::Cost => amount(&item.sum(), item.cost(), spell::small_dollars),
        Column::Did => Tone::Plain.of(did(item)),
        Column::Why if message.has(Marks::SUBTOTAL) => {
            Tone::Quiet.of(format!("total of {}", spell::counted(message.calls.into(), "call")))
        }
        Column::Why if message.has(Marks::ESTIMATED_SHARE) => Tone::Quiet.of("share of a total"),
        Column::Why => causes(item).first().map(|cause| Tone::Warning.of(cause.reason.to_string())).unwrap_or_default(),
        column => column.sum_cell(&item.sum(), style.number).unwrap_or_default(),
    }
}

/// `Edit cart.py` for each tool that a message called, or the tool's name alone until its log has been read.
pub fn calls(item: Item<'_>) -> impl Iterator<Item = String> {
    item.record().tools.names().enumerate().map(move |(call, name)| {
        let subject = item.session().words().subject(item.record(), call);
        subject.map_or_else(|| spell::tool(name).into(), |subject| format!("{} {subject}", spell::tool(name)))
    })
}

/// The first call, and how many follow it. Empty for a message that called no tool.
pub fn did(item: Item) -> String {
    match (calls(item).next(), item.record().tools.count()) {
        (Some(first), count @ 2..) => format!("{first} +{}", count - 1),
        (first, _) => first.unwrap_or_default(),
    }
}
