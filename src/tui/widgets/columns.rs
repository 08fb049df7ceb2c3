//! The columns and marks that several views share.

use std::borrow::Borrow;

use super::table::Table;
use crate::model::project;
use crate::model::text::base_name;
use crate::present::currency::Precision;
use crate::present::field::{FieldContext, Fields, Width};
use crate::present::layout::pack;
use crate::present::{self, Amount, Cell, Line, Tone};
use crate::tally::query::{Row, reprice};
use crate::tally::snapshot::Session;
use crate::tally::snapshot::sum::{Pricing, Sum};
use crate::tui::context::Context;

/// The fields of the tokens by kind, which `b` shows.
pub const KINDS: [&str; 4] = ["input", "output", "cache_read", "cache_write"];

pub const UNDERCOUNT: &str = "▲";

impl<'a, R: Borrow<Row>> Table<'a, R> {
    /// A group's tokens: in all or, after `b`, by kind. After `u`, also those that other tools miss.
    pub fn tokens(self, fields: &'a Fields<Row>, rank: u8, cx: &Context, fields_cx: &'a FieldContext) -> Self {
        let table = match cx.switches.shows_kinds {
            true => KINDS.into_iter().fold(self, |table, kind| table.field(fields, kind, 0, fields_cx)),
            false => self.field(fields, "tokens", rank, fields_cx),
        };
        let Some(missed) = fields.get("missed_output").filter(|_| cx.switches.marks_undercounts) else { return table };
        let cell = move |row: &R| match row.borrow() {
            row if row.sum.undercounted.messages == 0 => Line::new(),
            row => vec![Tone::Undercount.of(format!("{UNDERCOUNT} ")), missed.cell(row, fields_cx)],
        };
        table.text("OTHERS MISS", 1, Width::Number, cell).sorted_as("missed_output")
    }

    /// A group's cost and, after `z`, what it would have cost if it were paid for.
    pub fn cost(self, fields: &'a Fields<Row>, rank: u8, cx: &Context, fields_cx: &'a FieldContext) -> Self {
        let if_paid = move |row: &R| {
            let cost = reprice::if_paid(fields_cx.snapshot, row.borrow().own_bundles());
            Vec::from_iter(cost.map(|cost| Tone::Plain.of(fields_cx.currency.cents(cost))))
        };
        // A narrow pane cannot hold it beside all four kinds.
        self.field(fields, "cost_usd", rank.max(cx.switches.shows_kinds.into()), fields_cx)
            .when(cx.switches.only_zero_cost, |table| table.text("IF PAID", 1, Width::Number, if_paid))
    }
}

/// A session's project. One that the config gives a client's name keeps that of its repository: `vpn (Client B)`.
pub fn project(session: &Session) -> Line {
    match &session.repository {
        Some(it) if !project::ends_with(&it.path, &it.name) && !project::is_home(&it.path) => {
            vec![Tone::Accent.of(base_name(&it.path)), Tone::Quiet.of(format!(" ({})", it.name))]
        }
        _ => vec![Tone::Accent.of(session.project())],
    }
}

/// Says what the marks on some amounts mean.
pub fn explain_marks(sums: impl IntoIterator<Item = Sum>, has_gone_log: bool, room: usize) -> Line {
    let sums: Vec<Sum> = sums.into_iter().collect();
    let is_partly = |sum: &&Sum| present::without_price(sum.pricing()).is_none();
    let marks = [
        (sums.iter().any(|sum| sum.pricing() == Pricing::Unpriced), Tone::Unpriced.of("?"), "no known price"),
        (sums.iter().filter(is_partly).any(|sum| sum.unpriced.messages > 0), Tone::Plain.of("≥"), "part has no price"),
        (sums.iter().filter(is_partly).any(Sum::has_zero_cost_usage), Tone::Plain.of("*"), "part was free"),
        (has_gone_log, Tone::Plain.of(present::groups::GONE), "log deleted"),
    ];
    let explained = |(_, mark, words): (bool, Cell, &str)| vec![mark, Tone::Quiet.of(format!(" {words}"))];
    let pieces = marks.into_iter().filter(|mark| mark.0).map(explained);
    pack((1..).zip(pieces).collect(), "  ", room)
}

/// What many rows came to together. That some of them were free goes without a mark.
pub fn overall_cost(sum: &Sum, cx: &Context) -> Cell {
    Amount { is_partly_free: false, ..Amount::cost_of(sum) }.cell(cx.currency(), Precision::Cents)
}

/// `$412.80 in all`
pub fn total(sum: &Sum, cx: &Context) -> Line {
    match sum.messages {
        0 => Line::new(),
        _ => vec![overall_cost(sum, cx), Tone::Quiet.of(" in all")],
    }
}
