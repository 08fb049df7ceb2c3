//! Grouped reports as tables.

use std::io::{self, Write};

use super::{Entry, Figures, Grouped, Groups, Subject};
use crate::model::calendar::Period;
use crate::present::groups::GONE;
use crate::present::{self, Cell, Column, Heading, Tone, change, spell, standing};
use crate::report::Report;
use crate::report::table::{COUNT_COLUMNS, Number, totals_cell};
use crate::tally::now::blocks;
use crate::tally::query::compare::Comparison;
use crate::tally::query::{self, By, GroupKey, subscriptions};

#[derive(Clone, Copy)]
enum TableLine<'a> {
    Group(Entry<'a>),
    Part(Entry<'a>),
    Totals,
}

impl Grouped<'_> {
    pub(super) fn write_table(&self, out: &mut dyn Write, entries: &[Entry], totals: &Figures) -> io::Result<()> {
        let parts: Vec<Groups> = entries.iter().map(|&entry| self.parts(entry)).collect();
        let mut lines = Vec::new();
        for (&entry, parts) in entries.iter().zip(&parts) {
            lines.push(TableLine::Group(entry));
            lines.extend(self.entries(parts).into_iter().map(TableLine::Part));
        }
        lines.push(TableLine::Totals);
        self.report.write_heading(out, self.title())?;
        self.report.write_table(out, &self.columns(), lines.len(), |line, column, number| {
            match (lines[line], column) {
                (TableLine::Group(entry), _) => self.cell(entry, column, number),
                (TableLine::Part(part), Column::Name(_)) => {
                    Tone::Plain.of(format!("  {}", self.group(part.row).name()))
                }
                (TableLine::Part(part), _) => figures_cell(&part.figures(), column, number),
                // Where each row is set against the one before it, nearly all usage is on both sides of the total.
                (TableLine::Totals, Column::Previous | Column::Change) if self.compares_neighbours() => Cell::default(),
                (TableLine::Totals, _) => figures_cell(totals, column, number),
            }
        })?;
        self.report.write_footnotes(out, &totals.sum, self.notes(entries))
    }

    fn compares_neighbours(&self) -> bool {
        self.report.options.comparison.is_some_and(|comparison| comparison.window.since.is_none())
    }

    fn title(&self) -> &'static str {
        match self.subject {
            Subject::By(By::Session) => "Sessions",
            Subject::By(By::Model) => "Models",
            Subject::By(By::Project | By::Branch) => "Projects",
            Subject::By(By::Agent) => "Agents",
            Subject::By(By::Machine) => "Machines",
            Subject::By(By::Skill) => "Skills",
            Subject::By(By::Subagent) => "Subagents",
            Subject::By(By::Period(Period::Day)) => "Days",
            Subject::By(By::Period(Period::Week)) => "Weeks",
            Subject::By(By::Period(Period::Month)) => "Months",
            Subject::Blocks | Subject::OpenBlock => "Claude's 5-hour blocks",
        }
    }

    /// With their ranks.
    fn columns(&self) -> Vec<(Column, u8)> {
        let Report { snapshot, options, .. } = self.report;
        let mut columns = match self.subject {
            Subject::By(by) => vec![(Column::name_of(by), 0)],
            Subject::Blocks | Subject::OpenBlock => vec![(Column::Name(Heading::Block), 0)],
        };
        match self.subject {
            Subject::By(By::Session) => {
                let has_several_agents = snapshot.sessions.windows(2).any(|pair| pair[0].agent != pair[1].agent);
                columns.push((Column::Id, 4));
                columns.extend(has_several_agents.then_some((Column::Agent, 5)));
                columns.extend(query::has_several_machines(snapshot).then_some((Column::Machine, 2)));
                columns.extend([(Column::Project, 2), (Column::Model, 3), (Column::Last, 3)]);
            }
            Subject::By(By::Project | By::Branch | By::Agent | By::Machine | By::Skill | By::Subagent) => {
                columns.push((Column::Sessions, 8))
            }
            Subject::By(By::Model | By::Period(_)) | Subject::Blocks | Subject::OpenBlock => {}
        }
        columns.push((Column::Messages, 6));
        columns.extend(COUNT_COLUMNS);
        if options.comparison.is_some() {
            columns.extend([(Column::Previous, 1), (Column::Change, 0)]);
        }
        columns.extend(options.price_as.as_ref().map(|_| (Column::CostAs, 0)));
        columns.extend(self.worths.as_ref().map(|_| (Column::Fee, 1)));
        columns
    }

    fn cell(&self, entry: Entry, column: Column, number: Number) -> Cell {
        let group = self.group(entry.row);
        match column {
            Column::Name(_) if self.is_gone(entry) => Tone::Plain.of(format!("{GONE} {}", group.name())),
            Column::Output | Column::Previous | Column::Change | Column::CostAs | Column::Fee => {
                figures_cell(&self.figures(entry), column, number)
            }
            column => group.cell(column, number),
        }
    }

    fn is_gone(&self, entry: Entry) -> bool {
        self.subject == Subject::By(By::Session) && self.group(entry.row).session().is_gone
    }

    fn notes(&self, entries: &[Entry]) -> Vec<String> {
        let Report { snapshot, filter, options, .. } = self.report;
        let mut notes = Vec::new();
        if entries.iter().any(|&entry| self.is_gone(entry)) {
            notes.push(format!("{GONE} its log is gone; history keeps its counts"));
        }
        if let Some(Comparison { window, cut_at, .. }) = options.comparison {
            let cut = cut_at.map(|cut| snapshot.zone.format(cut, " at %H:%M")).unwrap_or_default();
            let today = snapshot.zone.day(snapshot.taken_at);
            let is_running = |entry: &Entry| matches!(entry.row.key, GroupKey::Period(period, first) if first == period.first_day(today));
            notes.push(match window.since {
                Some(_) => format!("BEFORE is {window}{cut}."),
                None if !entries.iter().any(is_running) => "BEFORE is the period before each row.".into(),
                None => format!("BEFORE is the period before each row, {window}{cut}."),
            });
        }
        for (agent, plan) in subscriptions::chosen(self.plans, &filter.agents) {
            if self.worths.is_some() && plan.renews > 1 {
                notes.push(format!(
                    "{agent} renews on day {}. A month shows the billing period that begins in it, within the report's dates.",
                    plan.renews
                ));
            }
        }
        for Entry { row, .. } in entries {
            if let GroupKey::Block(start) = row.key
                && blocks::is_open(start, self.report.snapshot.taken_at)
            {
                let block = self.group(row);
                let outlook: Vec<String> = block.block_reset().into_iter().chain(block.block_projection()).collect();
                notes.push(format!("The open block {}.", outlook.join(", ")));
            }
        }
        notes
    }
}

fn figures_cell(figures: &Figures, column: Column, number: Number) -> Cell {
    match column {
        Column::Previous => present::cost(&figures.earlier),
        Column::Change => change::cell(&figures.sum, &figures.earlier),
        Column::CostAs => Tone::Plain.of(spell::dollars(figures.cost_as)),
        Column::Fee => Tone::Plain.of(figures.worth.as_ref().map(standing::worth).unwrap_or_default()),
        column => totals_cell(&figures.sum, column, number),
    }
}
