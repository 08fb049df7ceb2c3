//! The reports whose rows sum several messages: sessions, models, projects, agents, machines, periods and blocks.

mod rows;
mod table;

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use rayon::prelude::*;

use super::Report;
use crate::model::calendar::{Day, Period};
use crate::model::money::Usd;
use crate::present::groups::Group;
use crate::tally::now::blocks;
use crate::tally::query::compare::Earlier;
use crate::tally::query::subscriptions::{self, Plans, Worth};
use crate::tally::query::{self, By, GroupKey, Row, reprice};
use crate::tally::snapshot::sum::Sum;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    By(By),
    Blocks,
    OpenBlock,
}

/// The rows of a report, or the parts of one row, with those that they are compared with.
#[derive(Default)]
struct Groups {
    rows: Vec<Row>,
    earlier: Earlier,
}

/// One of the groups, and what the options add to it.
#[derive(Clone, Copy)]
struct Entry<'a> {
    row: &'a Row,
    earlier: Option<&'a Row>,
    /// Zero without `--price-as`.
    cost_as: Usd,
}

/// All the numbers of a row, or of the totals.
#[derive(Default)]
struct Figures {
    sum: Sum,
    earlier: Sum,
    cost_as: Usd,
    worth: Option<Worth>,
}

impl Entry<'_> {
    fn figures(self) -> Figures {
        let earlier = self.earlier.map(|row| row.sum).unwrap_or_default();
        Figures { sum: self.row.sum, earlier, cost_as: self.cost_as, worth: None }
    }
}

impl Figures {
    fn plus(mut self, other: Self) -> Self {
        self.sum.add(&other.sum);
        self.earlier.add(&other.earlier);
        self.cost_as += other.cost_as;
        self.worth = self.worth.into_iter().chain(other.worth).reduce(Worth::plus);
        self
    }
}

struct Grouped<'a> {
    report: Report<'a>,
    subject: Subject,
    plans: &'a Plans,
    /// By month, in the one report that shows subscriptions.
    worths: Option<BTreeMap<Day, Worth>>,
}

pub fn write(report: Report, subject: Subject, plans: &Plans, out: &mut dyn Write) -> Result<()> {
    let mut groups = tally_groups(report, subject);
    let shows_plans = subject == Subject::By(By::Period(Period::Month)) && !plans.is_empty();
    let worths = shows_plans.then(|| subscriptions::by_month(report.snapshot, report.filter, plans, &mut groups.rows));
    let grouped = Grouped { report, subject, plans, worths };

    let mut entries = grouped.entries(&groups);
    let order = &report.options.order;
    if matches!(subject, Subject::By(By::Session | By::Period(_)) | Subject::Blocks) {
        order.keep_latest(&mut entries, |entry| entry.row.first_day().map_or(entry.row.sum.last_at, Day::utc_start));
    }
    order.arrange(&mut entries, &grouped.blank_row(), |&entry| grouped.whole_row(entry))?;
    if subject == Subject::By(By::Session) || grouped.split() == Some(By::Session) {
        report.recall_labels(entries.iter().flat_map(|entry| &entry.row.bundles).copied());
    }
    let totals = entries.iter().map(|&entry| grouped.figures(entry)).fold(Figures::default(), Figures::plus);
    if report.is_table() {
        return Ok(grouped.write_table(out, &entries, &totals)?);
    }
    Ok(grouped.write_data(out, &entries, &totals)?)
}

fn tally_groups(Report { snapshot, filter, options, .. }: Report, subject: Subject) -> Groups {
    let mut groups = Groups::default();
    match subject {
        Subject::By(by) => {
            groups.rows = query::group(snapshot, &filter.select(snapshot), by);
            if let Some(comparison) = &options.comparison {
                groups.earlier = comparison.group(snapshot, &comparison.select(snapshot, filter), by);
                // They would take the places of the rows that were asked for.
                if options.order.last.is_none() {
                    groups.earlier.add_missing(&mut groups.rows);
                }
            }
        }
        Subject::Blocks => groups.rows = blocks::rows(snapshot, filter),
        Subject::OpenBlock => {
            groups.rows = blocks::rows(snapshot, filter);
            groups
                .rows
                .retain(|row| matches!(row.key, GroupKey::Block(start) if blocks::is_open(start, snapshot.taken_at)));
        }
    }
    groups
}

impl Grouped<'_> {
    fn entries<'s>(&self, groups: &'s Groups) -> Vec<Entry<'s>> {
        let entry = |row: &'s Row| Entry { row, earlier: groups.earlier.row(&row.key), cost_as: Usd::ZERO };
        let mut entries: Vec<Entry> = groups.rows.iter().map(entry).collect();
        if let Some(model) = &self.report.options.price_as {
            let reprice = |entry: &mut Entry| entry.cost_as = reprice::row_as(self.report.snapshot, entry.row, model);
            entries.par_iter_mut().for_each(reprice);
        }
        entries
    }

    /// `models --breakdown` has nothing to split.
    fn split(&self) -> Option<By> {
        self.report.options.split.filter(|&by| self.subject != Subject::By(by))
    }

    /// Empty without a second grouping.
    fn parts(&self, entry: Entry) -> Groups {
        let Report { snapshot, options, .. } = self.report;
        let Some(by) = self.split() else { return Groups::default() };
        let mut parts = Groups { rows: entry.row.split(snapshot, by), earlier: Earlier::default() };
        if let Some((comparison, earlier)) = options.comparison.zip(entry.earlier) {
            parts.earlier = comparison.group(snapshot, &earlier.bundles, by);
            parts.earlier.add_missing(&mut parts.rows);
        }
        parts
    }

    /// Of a whole row, as a part has no share in a subscription.
    fn figures(&self, entry: Entry) -> Figures {
        let worth = self.worths.as_ref().zip(entry.row.first_day()).and_then(|(worths, month)| worths.get(&month));
        Figures { worth: worth.copied(), ..entry.figures() }
    }

    fn group<'r>(&'r self, row: &'r Row) -> Group<'r> {
        Group { snapshot: self.report.snapshot, row, now: self.report.snapshot.taken_at }
    }
}
