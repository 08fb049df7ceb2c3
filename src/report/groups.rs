//! The reports whose rows sum several messages: sessions, models, projects, agents, periods and blocks.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::fields::{self, Fields, Value, fields, priced, shown};
use super::{COUNT_COLUMNS, Format, Report, table, totals_cell, totals_field};
use crate::model::calendar::Period;
use crate::model::money::Usd;
use crate::present::groups::{GONE, Group};
use crate::present::{Column, Heading, Tone, standing};
use crate::tally::subscriptions::{self, Worth};
use crate::tally::sum::Sum;
use crate::tally::{self, By, GroupKey, Row, blocks};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    By(By),
    Blocks { only_open: bool },
}

pub struct Grouped<'a> {
    pub report: Report<'a>,
    pub subject: Subject,
    pub breakdown: bool,
    /// Dollars a month, by agent.
    pub fees: &'a BTreeMap<String, Usd>,
}

impl<'a> Grouped<'a> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Report { snapshot, filter, format } = self.report;
        let mut rows = match self.subject {
            Subject::By(by) => tally::group(snapshot, &filter.select(snapshot), by),
            Subject::Blocks { .. } => blocks::rows(snapshot, filter),
        };
        if self.subject == (Subject::Blocks { only_open: true }) {
            rows.retain(|row| matches!(row.key, GroupKey::Block(start) if blocks::is_open(start, snapshot.taken_at)));
        }
        let totals: Sum = rows.iter().map(|row| &row.sum).collect();
        match format {
            Format::Table(width) => self.write_table(out, &rows, &totals, width),
            Format::Json => self.report.write_data(
                out,
                totals_field(&totals),
                &Vec::new(),
                rows.iter().map(|row| self.json_row(row)),
            ),
            Format::Csv => {
                let sample = self.csv_row(None, None, true);
                let lines = |row| match self.parts(row) {
                    parts if parts.is_empty() => vec![self.csv_row(Some(row), None, true)],
                    parts => parts
                        .iter()
                        .zip(0..)
                        .map(|(part, place)| self.csv_row(Some(row), Some(part), place == 0))
                        .collect(),
                };
                self.report.write_data(out, Vec::new(), &sample, rows.iter().flat_map(lines))
            }
        }
    }

    fn group<'r>(&'r self, row: &'r Row) -> Group<'r> {
        Group { snapshot: self.report.snapshot, row, now: self.report.snapshot.taken_at }
    }

    fn splits_rows(&self) -> bool {
        self.breakdown && self.subject != Subject::By(By::Model)
    }

    fn parts(&self, row: &Row) -> Vec<Row> {
        if self.splits_rows() { row.by_model(self.report.snapshot) } else { Vec::new() }
    }

    fn shows_fees(&self) -> bool {
        self.subject == Subject::By(By::Period(Period::Month)) && !self.fees.is_empty()
    }

    fn worth(&self, row: &Row) -> Option<Worth> {
        subscriptions::worth(self.report.snapshot, &row.bundles, self.fees, &self.report.filter.agents)
    }

    fn json_row<'r>(&'r self, row: &'r Row) -> Fields<'r> {
        let part = |part: &Row| [fields! { key: part.key.to_string() }, fields::of_sum(&part.sum)].concat();
        let mut all =
            [fields! { key: row.key.to_string() }, fields::of_sum(&row.sum), self.own_fields(Some(row), None, true)]
                .concat();
        if self.splits_rows() {
            all.push(("models", Value::List(self.parts(row).iter().map(part).collect())));
        }
        all
    }

    fn csv_row<'r>(&'r self, row: Option<&'r Row>, part: Option<&Row>, is_first: bool) -> Fields<'r> {
        let mut all = fields! { key: shown(row.map(|row| &row.key)) };
        if self.splits_rows() {
            all.push(("model", shown(part.map(|part| &part.key))));
        }
        all.extend(fields::of_sum(&part.or(row).map(|row| row.sum).unwrap_or_default()));
        all.extend(self.own_fields(row, part, is_first));
        all
    }

    /// Without a row, the names alone. Amounts that cannot be split go with the first part, so that columns add up.
    fn own_fields<'r>(&'r self, row: Option<&'r Row>, part: Option<&Row>, is_first: bool) -> Fields<'r> {
        let (counted, whole) = (part.or(row), row.filter(|_| is_first));
        let sessions = counted.map(|counted| self.group(counted).session_count());
        let (snapshot, group) = (self.report.snapshot, row.map(|row| self.group(row)));
        let (session, key) = (group.map(Group::session), row.map(|row| &row.key));
        let labels = row.map(|row| &snapshot.bundle(row.bundles[0]).labels);
        let mut all = match self.subject {
            Subject::By(By::Session) => fields! {
                title: session.and_then(|session| session.title()),
                agent: session.map(|session| &*session.agent),
                machine: labels.map(|labels| &*labels.machine),
                project: session.map(|session| session.project()),
                folder: session.and_then(|session| session.folder.as_deref()),
                top_model: row.map(|row| row.top_model(snapshot)),
                active: group.map(Group::is_active),
                log_gone: session.map(|session| session.is_gone),
            },
            Subject::By(By::Branch) => fields! {
                project: session.map(|session| session.project()),
                branch: labels.map(|labels| &*labels.branch).filter(|branch| !branch.is_empty()),
                sessions: sessions,
            },
            Subject::By(_) => fields! { sessions: sessions },
            Subject::Blocks { .. } => {
                let start = if let Some(GroupKey::Block(start)) = key { Some(*start) } else { None };
                let outlook =
                    start.zip(whole).and_then(|(start, row)| blocks::outlook(start, &row.sum, snapshot.taken_at));
                let amount = |usd: Option<Usd>| whole.zip(usd).map(|(row, usd)| priced(&row.sum, usd));
                fields! {
                    resets_at: shown(start.map(blocks::end)),
                    active: start.map(|start| blocks::is_open(start, snapshot.taken_at)),
                    cost_per_hour_usd: amount(outlook.as_ref().map(|outlook| outlook.per_hour)),
                    projected_cost_usd: amount(outlook.as_ref().map(|outlook| outlook.cost_at_end)),
                }
            }
        };
        all.extend(fields! {
            first_at: shown(counted.map(|counted| counted.sum.first_at)),
            last_at: shown(counted.map(|counted| counted.sum.last_at)),
        });
        if self.shows_fees() {
            let worth = whole.and_then(|row| self.worth(row));
            all.extend(fields! {
                subscription_usd: worth.map(|worth| worth.fee),
                subscription_value_usd: worth.map(|worth| priced(&worth.usage, worth.usage.usd())),
            });
        }
        all
    }

    fn columns(&self) -> (&'static str, Vec<(Column, u8)>) {
        use Column::{Agent, Fee, Id, Last, Messages, Model, Project, Sessions};
        let sessions = &self.report.snapshot.sessions;
        let has_several_agents = sessions.iter().any(|session| session.agent != sessions[0].agent);
        let (title, mut columns) = match self.subject {
            Subject::By(By::Session) => ("Sessions", vec![(Id, 4), (Agent, 5), (Project, 2), (Model, 3), (Last, 3)]),
            Subject::By(By::Model) => ("Models", vec![]),
            Subject::By(By::Project | By::Branch) => ("Projects", vec![(Sessions, 8)]),
            Subject::By(By::Agent) => ("Agents", vec![(Sessions, 8)]),
            Subject::By(By::Period(Period::Day)) => ("Days", vec![]),
            Subject::By(By::Period(Period::Week)) => ("Weeks", vec![]),
            Subject::By(By::Period(Period::Month)) => ("Months", vec![]),
            Subject::Blocks { .. } => ("Claude's 5-hour blocks", vec![]),
        };
        columns.retain(|(column, _)| *column != Agent || has_several_agents);
        columns.insert(
            0,
            (if let Subject::By(by) = self.subject { Column::name_of(by) } else { Column::Name(Heading::Block) }, 0),
        );
        columns.extend([(Messages, 6)].into_iter().chain(COUNT_COLUMNS));
        columns.extend(self.shows_fees().then_some((Fee, 1)));
        (title, columns)
    }

    fn write_table(&self, out: &mut dyn Write, rows: &[Row], totals: &Sum, width: Option<usize>) -> io::Result<()> {
        let (title, columns) = self.columns();
        let parts: Vec<Vec<Row>> = rows.iter().map(|row| self.parts(row)).collect();
        let lines: Vec<(&Row, bool)> = rows
            .iter()
            .zip(&parts)
            .flat_map(|(row, parts)| [(row, false)].into_iter().chain(parts.iter().map(|part| (part, true))))
            .collect();
        let is_gone = |row: &Row| self.subject == Subject::By(By::Session) && self.group(row).session().is_gone;
        self.report.write_heading(out, title)?;
        table::write(out, &columns, lines.len() + 1, width, |line, column, number| match (lines.get(line), column) {
            (None, column) => totals_cell(totals, column, number),
            (Some((part, true)), Column::Name(_)) => Tone::Plain.of(format!("  {}", part.key)),
            (Some((part, true)), column) => column.sum_cell(&part.sum, number).unwrap_or_default(),
            (Some((row, _)), Column::Name(_)) if is_gone(row) => {
                Tone::Plain.of(format!("{GONE} {}", self.group(row).name()))
            }
            (Some((row, _)), Column::Fee) => {
                Tone::Plain.of(self.worth(row).map(|worth| standing::worth(&worth)).unwrap_or_default())
            }
            (Some((row, _)), column) => self.group(row).cell(column, number),
        })?;
        let open_block = rows.iter().find_map(|row| match row.key {
            GroupKey::Block(start) if blocks::is_open(start, self.report.snapshot.taken_at) => {
                Some(format!("The open block {}.", standing::outlook(self.group(row), start).join(", ")))
            }
            _ => None,
        });
        let gone = rows.iter().any(is_gone).then(|| format!("{GONE} its log is gone; history keeps its counts"));
        self.report.write_footnotes(out, totals, gone.or(open_block))
    }
}
