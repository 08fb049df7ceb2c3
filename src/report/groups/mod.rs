//! The reports whose rows sum several messages: sessions, models, projects, agents, machines, periods and blocks.

mod data;
mod limits;
mod table;

use std::io::Write;

use anyhow::Result;
use rayon::prelude::*;

use super::Report;
use crate::model::calendar::Day;
use crate::present;
use crate::present::field::{FieldContext, Fields};
use crate::present::groups::{self, GroupKind};
use crate::tally::now::blocks;
use crate::tally::now::limit_use;
use crate::tally::query::subscriptions::{Fees, Plans};
use crate::tally::query::{self, By, GroupKey, Row, reprice};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    By(By),
    Blocks,
    OpenBlock,
    /// The windows of all limits.
    Limits,
}

struct Grouped<'a> {
    report: Report<'a>,
    subject: Subject,
    cx: FieldContext<'a>,
    fields: Fields<Row>,
    /// The second grouping.
    split: Option<By>,
    fees: Option<Fees<'a>>,
}

pub fn write(report: Report, subject: Subject, plans: &Plans, out: &mut dyn Write) -> Result<()> {
    let Report { snapshot, options, .. } = report;
    let cx = report.context();
    let kind = if let Subject::By(by) = subject { GroupKind::By(by) } else { GroupKind::Block };
    // `profile --by` has that grouping as its rows.
    let split = options.split.filter(|&by| subject != Subject::By(by));
    let fees = (matches!(subject, Subject::By(_)) && !plans.is_empty()).then(|| Fees::new(snapshot, plans));
    let fields = match subject {
        Subject::Limits => present::limits::fields(split, &cx),
        _ => groups::fields(kind, split, fees.is_some(), &cx),
    };
    let grouped = Grouped { report, subject, cx, fields, split, fees };
    let columns = report.columns(&grouped.fields)?;

    let mut rows = grouped.rows();
    if matches!(subject, Subject::By(By::Session | By::Period(_)) | Subject::Blocks) {
        options.order.keep_latest(&mut rows, |row| row.first_day().map_or(row.sum.last_at, Day::utc_start));
    }
    if subject == Subject::Limits {
        options.order.keep_latest(&mut rows, present::limits::opened_at);
    }
    grouped.reprice(&mut rows);
    grouped.share_fees(&mut rows);
    if subject == Subject::By(By::Session) || split == Some(By::Session) {
        report.recall_labels(rows.iter().flat_map(|row| &row.bundles).copied());
    }
    options.order.arrange(&mut rows, &grouped.fields, |field, row| field.sort_key(row, &cx))?;
    let mut totals = query::Totals::of(&rows);
    if subject == Subject::Limits {
        totals = query::Totals { sum: limit_use::total(snapshot, &rows), ..query::Totals::default() };
    }
    totals.cost_as = cx.price_as.map(|_| totals.cost_as.unwrap_or_default());
    if report.is_table() {
        return Ok(grouped.write_table(out, &columns, &rows, &totals)?);
    }
    Ok(grouped.write_data(out, &columns, &rows, &totals)?)
}

impl Grouped<'_> {
    fn rows(&self) -> Vec<Row> {
        let Report { snapshot, filter, options, .. } = self.report;
        if self.subject == Subject::Limits {
            return limit_use::rows(snapshot, filter);
        }
        let Subject::By(by) = self.subject else {
            let is_open = |row: &Row| matches!(row.key, GroupKey::Block(start) if blocks::is_open(start, self.cx.now));
            let mut rows = blocks::rows(snapshot, filter);
            rows.retain(|row| self.subject == Subject::Blocks || is_open(row));
            return rows;
        };
        let mut rows = query::group(snapshot, &filter.select(snapshot), by);
        if let Some(comparison) = &options.comparison {
            comparison.add_to(&mut rows, snapshot, &comparison.select(snapshot, filter), by);
            // They would take the places of the rows that were asked for.
            rows.retain(|row| options.order.last.is_none() || !row.is_placeholder());
        }
        rows
    }

    fn share_fees(&self, rows: &mut [Row]) {
        if let Some(fees) = &self.fees {
            rows.iter_mut().for_each(|row| row.worth = fees.worth(row.own_bundles(), self.cx.window).map(Box::new));
        }
    }

    fn reprice(&self, rows: &mut [Row]) {
        if let Some(model) = self.cx.price_as {
            rows.par_iter_mut().for_each(|row| row.cost_as = Some(reprice::row_as(self.cx.snapshot, row, model)));
        }
    }

    /// Empty without a second grouping.
    fn parts(&self, row: &Row) -> Vec<Row> {
        let Report { snapshot, options, .. } = self.report;
        let Some(by) = self.split else { return Vec::new() };
        let mut parts = row.split(snapshot, by);
        if let Some((comparison, earlier)) = options.comparison.zip(row.earlier.as_ref()) {
            comparison.add_to(&mut parts, snapshot, &earlier.bundles, by);
        }
        self.reprice(&mut parts);
        self.share_fees(&mut parts);
        parts
    }
}
