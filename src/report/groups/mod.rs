//! The reports whose rows sum several messages: sessions, models, projects, agents, machines, periods and blocks.

mod rows;
mod table;

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;

use super::Report;
use crate::model::calendar::Period;
use crate::model::money::Usd;
use crate::present::groups::Group;
use crate::tally::subscriptions::{self, Worth};
use crate::tally::sum::Sum;
use crate::tally::{self, By, GroupKey, Row, blocks};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    By(By),
    Blocks,
    OpenBlock,
}

/// A row, and what the options add to it.
struct Entry {
    row: Row,
    /// Under the second grouping.
    parts: Vec<Entry>,
}

struct Grouped<'a> {
    report: Report<'a>,
    subject: Subject,
    /// Dollars a month, by agent.
    fees: &'a BTreeMap<String, Usd>,
}

pub fn write(report: Report, subject: Subject, fees: &BTreeMap<String, Usd>, out: &mut dyn Write) -> Result<()> {
    let grouped = Grouped { report, subject, fees };
    let entries = grouped.entries()?;
    let totals: Sum = entries.iter().map(|entry| &entry.row.sum).collect();
    if report.is_table() {
        return Ok(grouped.write_table(out, &entries, &totals)?);
    }
    Ok(grouped.write_data(out, &entries, &totals)?)
}

impl Grouped<'_> {
    fn entries(&self) -> Result<Vec<Entry>> {
        let Report { snapshot, filter, options, .. } = self.report;
        let mut rows = match self.subject {
            Subject::By(by) => tally::group(snapshot, &filter.select(snapshot), by),
            Subject::Blocks | Subject::OpenBlock => blocks::rows(snapshot, filter),
        };
        if self.subject == Subject::OpenBlock {
            rows.retain(|row| matches!(row.key, GroupKey::Block(start) if blocks::is_open(start, snapshot.taken_at)));
        }
        let mut entries: Vec<Entry> = rows.into_iter().map(|row| Entry { row, parts: Vec::new() }).collect();
        if matches!(self.subject, Subject::By(By::Session | By::Period(_)) | Subject::Blocks) {
            options.order.keep_latest(&mut entries, |entry| entry.row.sum.last_at);
        }
        options.order.arrange(&mut entries, &self.blank_row(), |entry| self.whole_row(entry))?;
        if let Some(by) = self.split() {
            for entry in &mut entries {
                let parts = entry.row.split(snapshot, by);
                entry.parts = parts.into_iter().map(|row| Entry { row, parts: Vec::new() }).collect();
            }
        }
        Ok(entries)
    }

    fn group<'r>(&'r self, row: &'r Row) -> Group<'r> {
        Group { snapshot: self.report.snapshot, row, now: self.report.snapshot.taken_at }
    }

    /// `models --breakdown` has nothing to split.
    fn split(&self) -> Option<By> {
        self.report.options.split.filter(|&by| self.subject != Subject::By(by))
    }

    fn shows_fees(&self) -> bool {
        self.subject == Subject::By(By::Period(Period::Month)) && !self.fees.is_empty()
    }

    fn worth(&self, row: &Row) -> Option<Worth> {
        subscriptions::worth(self.report.snapshot, &row.bundles, self.fees, &self.report.filter.agents)
    }
}
