//! One row per message.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::Report;
use super::amounts::{Amounts, Totals};
use super::data::{Dollars, Shown};
use super::table::totals_cell;
use crate::meter::recall;
use crate::model::calendar::Timestamp;
use crate::model::message::Marks;
use crate::model::money::Usd;
use crate::model::record::Tools;
use crate::present::messages::{self, Style};
use crate::present::{Column, Tone, spell};
use crate::tally::profile::causes::causes;
use crate::tally::query;
use crate::tally::query::reprice;
use crate::tally::snapshot::item::{self, Item, ItemId};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::words::Wanted;

#[derive(Default, Serialize)]
struct Row<'a> {
    key: String,
    #[serde(flatten)]
    amounts: Amounts,
    time: Shown<Timestamp>,
    session: &'a str,
    agent: &'a str,
    machine: &'a str,
    project: &'a str,
    branch: Option<&'a str>,
    by: &'a str,
    model: &'a str,
    cache_write_1h: u32,
    web_searches: u32,
    unfinished: bool,
    approximate_time: bool,
    why: Option<String>,
    otherwise_usd: Option<Dollars>,
    /// Their names, with spaces between them.
    tools: String,
    prompt_time: Option<Shown<Timestamp>>,
}

impl<'a> Row<'a> {
    fn of(item: Item<'a>, cost_as: Option<Usd>) -> Self {
        let message = item.message;
        let session = item.session();
        let labels = &item.bundle.labels;
        let cause = causes(item).into_iter().next();
        Self {
            key: format!("{:016x}", message.key.0),
            amounts: Amounts::repriced(&item.sum(), cost_as),
            time: Shown(message.at),
            session: &session.thread.id,
            agent: &session.agent,
            machine: &labels.machine,
            project: session.project(),
            branch: Some(&*labels.branch).filter(|branch| !branch.is_empty()),
            by: item.author(),
            model: &labels.model.id,
            cache_write_1h: message.cache_write_1h,
            web_searches: message.web_searches,
            unfinished: message.has(Marks::UNFINISHED),
            approximate_time: message.has(Marks::APPROXIMATE_TIME),
            why: cause.as_ref().map(|cause| cause.reason.to_string()),
            otherwise_usd: cause.map(|cause| Dollars(cause.otherwise)),
            tools: item.record().tools.joined().replace(Tools::SEPARATOR, " "),
            prompt_time: message.prompt_at.map(Shown),
        }
    }
}

/// Oldest first, or only so many of the costliest.
pub fn write(report: Report, costliest: Option<usize>, out: &mut dyn Write) -> Result<()> {
    let Report { snapshot, filter, options, .. } = report;
    let mut bundles = filter.select(snapshot);
    if costliest.is_none() && options.order.last.is_some() {
        // So many of the latest messages lie in as many of the latest bundles, and the others need not be loaded.
        bundles.retain(|&id| !snapshot.bundle(id).is_unlogged());
        options.order.keep_latest(&mut bundles, |&id| snapshot.bundle(id).last_at);
    }
    let mut ids = match costliest {
        Some(count) => item::costliest(snapshot, &bundles, count, |_| true),
        None => item::list(snapshot, &bundles, |_| true),
    };
    let item = |id: &ItemId| Item::new(snapshot, *id);
    let row = |id: &ItemId| Row::of(item(id), cost_as(report, &[*id]));
    let blank = Row { amounts: Amounts::repriced(&Sum::default(), cost_as(report, &[])), ..Row::default() };
    options.order.keep_latest(&mut ids, |id| item(id).message.at);
    options.order.arrange(&mut ids, &blank, row)?;

    let mut totals = Sum::default();
    for alike in ids.chunk_by(|one, next| one.bundle == next.bundle) {
        totals.add_messages(alike.iter().map(|id| item(id).message), &item(&alike[0]).bundle.labels.model);
    }
    // Unlogged usage is no message, so it goes only with the whole list.
    if costliest.is_none() && options.order.last.is_none() {
        totals.unlogged = query::sum(snapshot, &bundles).unlogged;
    }
    if report.is_table() {
        return Ok(write_table(report, &ids, &totals, out)?);
    }
    let head = Totals { totals: Amounts::repriced(&totals, cost_as(report, &ids)) };
    Ok(report.write_rows(out, head, &blank, ids.iter().map(row))?)
}

/// `None` without `--price-as`.
pub(super) fn cost_as(report: Report, ids: &[ItemId]) -> Option<Usd> {
    let model = report.options.price_as.as_ref()?;
    Some(ids.iter().map(|&id| reprice::message_as(&Item::new(report.snapshot, id).message, model)).sum())
}

/// Whose message it was, and why it was expensive, outlast the counts in a narrow terminal.
const COLUMNS: [(Column, u8); 14] = [
    (Column::Time, 0),
    (Column::Session, 1),
    (Column::Author, 5),
    (Column::Model, 3),
    (Column::Did, 6),
    (Column::Lines, 8),
    (Column::Input, 7),
    (Column::Output, 4),
    (Column::CacheRead, 7),
    (Column::CacheWrite, 7),
    (Column::Tokens, 2),
    (Column::Cost, 0),
    (Column::CostAs, 0),
    (Column::Why, 1),
];

fn write_table(report: Report, ids: &[ItemId], totals: &Sum, out: &mut dyn Write) -> io::Result<()> {
    report.recall_labels(ids.iter().map(|id| id.bundle));
    if report.options.shows_words {
        recall::words(ids.iter().map(|id| &**report.snapshot.session_of(id.bundle)), Wanted::Everything);
    }
    report.write_heading(out, "Messages")?;
    let mut columns = COLUMNS.to_vec();
    columns.retain(|&(column, _)| column != Column::CostAs || report.options.price_as.is_some());
    if query::has_several_machines(report.snapshot) {
        columns.insert(2, (Column::Machine, 5));
    }
    report.write_table(out, &columns, ids.len() + 1, |line, column, number| {
        if column == Column::CostAs {
            let cost = cost_as(report, ids.get(line..=line).unwrap_or(ids));
            return Tone::Plain.of(cost.map(spell::small_dollars).unwrap_or_default());
        }
        let Some(&id) = ids.get(line) else { return totals_cell(totals, column, number) };
        let style = Style { number, time: "%Y-%m-%d %H:%M:%S", shows_undercount: false };
        let item = Item::new(report.snapshot, id);
        match column {
            Column::Machine => Tone::Plain.of(&*item.bundle.labels.machine),
            column => messages::cell(item, column, style),
        }
    })?;
    report.write_footnotes(out, totals, ["WHY is inferred from the counts, unless the log gives a reason.".into()])
}
