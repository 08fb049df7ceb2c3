//! One row per message.

use std::io::{self, Write};

use super::fields::{self, Fields, fields, shown};
use super::{COUNT_COLUMNS, Format, Report, table, totals_cell, totals_field};
use crate::model::message::Marks;
use crate::present::Column;
use crate::present::messages::{self, Style};
use crate::tally::causes::causes;
use crate::tally::item::{self, Item};
use crate::tally::sum::Sum;

/// Oldest first, or only so many of the dearest.
pub fn write(report: Report, dearest: Option<usize>, out: &mut dyn Write) -> io::Result<()> {
    let bundles = report.filter.select(report.snapshot);
    let ids = match dearest {
        Some(count) => item::dearest(report.snapshot, &bundles, count, |_| true),
        None => item::list(report.snapshot, &bundles, |_| true),
    };
    let item = |id: &item::ItemId| Item::new(report.snapshot, *id);
    let mut totals = Sum::default();
    for alike in ids.chunk_by(|one, next| one.bundle == next.bundle) {
        totals.add_messages(alike.iter().map(|id| item(id).message), &item(&alike[0]).bundle.labels.model);
    }
    let Format::Table(width) = report.format else {
        return report.write_data(out, totals_field(&totals), &row(None), ids.iter().map(|id| row(Some(item(id)))));
    };
    let first = [(Column::Time, 0), (Column::Session, 4), (Column::Author, 5), (Column::Model, 2), (Column::Lines, 8)];
    let columns = [&first[..], &COUNT_COLUMNS, &[(Column::Why, 4)]].concat();
    report.write_heading(out, "Messages")?;
    table::write(out, &columns, ids.len() + 1, width, |line, column, number| match ids.get(line) {
        Some(id) => {
            messages::cell(item(id), column, Style { number, time: "%Y-%m-%d %H:%M:%S", shows_undercount: false })
        }
        None => totals_cell(&totals, column, number),
    })?;
    report.write_footnotes(out, &totals, Some("WHY is inferred from the counts.".into()))
}

/// Without a message, the names alone.
fn row(item: Option<Item<'_>>) -> Fields<'_> {
    let (message, session) = (item.map(|item| item.message), item.map(Item::session));
    let (labels, cause) = (item.map(|item| &item.bundle.labels), item.and_then(|item| causes(item).into_iter().next()));
    let mut all = fields! { key: message.map(|message| format!("{:016x}", message.key.0)) };
    all.extend(fields::of_sum(&item.map(Item::sum).unwrap_or_default()));
    all.extend(fields! {
        time: shown(message.map(|message| message.at)),
        session: session.map(|session| &*session.thread.id),
        agent: session.map(|session| &*session.agent),
        machine: labels.map(|labels| &*labels.machine),
        project: session.map(|session| session.project()),
        branch: labels.map(|labels| &*labels.branch).filter(|branch| !branch.is_empty()),
        by: item.map(Item::author),
        model: labels.map(|labels| &*labels.model.id),
        cache_write_1h: message.map(|message| message.cache_write_1h),
        web_searches: message.map(|message| message.web_searches),
        unfinished: message.map(|message| message.has(Marks::UNFINISHED)),
        approximate_time: message.map(|message| message.has(Marks::APPROXIMATE_TIME)),
        why: shown(cause.as_ref().map(|cause| &cause.reason)),
        otherwise_usd: cause.map(|cause| cause.otherwise),
    });
    all
}
