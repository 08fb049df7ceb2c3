//! One row per message.

use std::io::Write;

use anyhow::Result;

use super::Report;
use crate::meter::recall;
use crate::present::field::Figures;
use crate::present::messages::{self, MessageRow};
use crate::tally::query::{self, reprice};
use crate::tally::snapshot::item::{self, Item, ItemId};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::words::Wanted;

/// Oldest first, or only so many of the costliest.
pub fn write(report: Report, costliest: Option<usize>, out: &mut dyn Write) -> Result<()> {
    let Report { snapshot, filter, options, .. } = report;
    let cx = report.context();
    let fields = messages::fields(&cx);
    let columns = report.columns(&fields)?;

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
    options.order.keep_latest(&mut ids, |id| item(id).message.at);
    options.order.arrange(&mut ids, &fields, |field, &id| field.sort_key(&MessageRow::new(id, &cx), &cx))?;

    let mut sum = Sum::default();
    for alike in ids.chunk_by(|one, next| one.bundle == next.bundle) {
        sum.add_messages(alike.iter().map(|id| item(id).message), &item(&alike[0]).bundle.labels.model);
    }
    // Unlogged usage is no message, so it goes only with the whole list.
    if costliest.is_none() && options.order.last.is_none() {
        sum.unlogged = query::sum(snapshot, &bundles).unlogged;
    }
    let cost_as = cx.price_as.map(|model| reprice::items_as(snapshot, &ids, model));
    let totals = Figures { cost_as, ..Figures::of(&sum) };
    let row = |place: usize| MessageRow::new(ids[place], &cx);
    if !report.is_table() {
        let head = report.totals(&fields, totals);
        return Ok(report.write_rows(out, head, &columns, (0..ids.len()).map(row))?);
    }

    report.recall_labels(ids.iter().map(|id| id.bundle));
    if options.shows_words {
        recall::words(ids.iter().map(|id| &**snapshot.session_of(id.bundle)), Wanted::Everything);
    }
    report.write_heading(out, "Messages")?;
    report.write_table(out, &cx, &columns, ids.len(), row, totals)?;
    let note = "WHY is inferred from the counts, unless the log gives a reason.";
    let shows_why = columns.iter().any(|field| field.column.name == "why");
    Ok(report.write_footnotes(out, &sum, shows_why.then(|| note.into()))?)
}
