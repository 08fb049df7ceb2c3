//! Grouped reports as tables.

use std::io::{self, Write};

use super::{Entry, Grouped, Subject};
use crate::model::calendar::Period;
use crate::present::groups::GONE;
use crate::present::{Cell, Column, Heading, Tone, standing};
use crate::report::table::{COUNT_COLUMNS, Number, sum_cell, totals_cell};
use crate::tally::sum::Sum;
use crate::tally::{self, By, GroupKey, blocks};

#[derive(Clone, Copy)]
enum TableLine<'a> {
    Whole(&'a Entry),
    Part(&'a Entry),
    Totals,
}

impl Grouped<'_> {
    pub(super) fn write_table(&self, out: &mut dyn Write, entries: &[Entry], totals: &Sum) -> io::Result<()> {
        let mut lines = Vec::new();
        for entry in entries {
            lines.push(TableLine::Whole(entry));
            lines.extend(entry.parts.iter().map(TableLine::Part));
        }
        lines.push(TableLine::Totals);
        self.report.write_heading(out, self.title())?;
        self.report.write_table(out, &self.columns(), lines.len(), |line, column, number| match lines[line] {
            TableLine::Whole(entry) => self.cell(entry, column, number),
            TableLine::Part(part) => self.part_cell(part, column, number),
            TableLine::Totals => totals_cell(totals, column, number),
        })?;
        self.report.write_footnotes(out, totals, self.notes(entries))
    }

    fn title(&self) -> &'static str {
        match self.subject {
            Subject::By(By::Session) => "Sessions",
            Subject::By(By::Model) => "Models",
            Subject::By(By::Project | By::Branch) => "Projects",
            Subject::By(By::Agent) => "Agents",
            Subject::By(By::Machine) => "Machines",
            Subject::By(By::Period(Period::Day)) => "Days",
            Subject::By(By::Period(Period::Week)) => "Weeks",
            Subject::By(By::Period(Period::Month)) => "Months",
            Subject::Blocks | Subject::OpenBlock => "Claude's 5-hour blocks",
        }
    }

    /// With their ranks.
    fn columns(&self) -> Vec<(Column, u8)> {
        let snapshot = self.report.snapshot;
        let mut columns = match self.subject {
            Subject::By(by) => vec![(Column::name_of(by), 0)],
            Subject::Blocks | Subject::OpenBlock => vec![(Column::Name(Heading::Block), 0)],
        };
        match self.subject {
            Subject::By(By::Session) => {
                let has_several_agents = snapshot.sessions.windows(2).any(|pair| pair[0].agent != pair[1].agent);
                columns.push((Column::Id, 4));
                columns.extend(has_several_agents.then_some((Column::Agent, 5)));
                columns.extend(tally::has_several_machines(snapshot).then_some((Column::Machine, 2)));
                columns.extend([(Column::Project, 2), (Column::Model, 3), (Column::Last, 3)]);
            }
            Subject::By(By::Project | By::Branch | By::Agent | By::Machine) => columns.push((Column::Sessions, 8)),
            Subject::By(By::Model | By::Period(_)) | Subject::Blocks | Subject::OpenBlock => {}
        }
        columns.push((Column::Messages, 6));
        columns.extend(COUNT_COLUMNS);
        columns.extend(self.shows_fees().then_some((Column::Fee, 1)));
        columns
    }

    fn cell(&self, entry: &Entry, column: Column, number: Number) -> Cell {
        let group = self.group(&entry.row);
        match column {
            Column::Name(_) if self.is_gone(entry) => Tone::Plain.of(format!("{GONE} {}", group.name())),
            Column::Machine => Tone::Plain.of(entry.row.machine(self.report.snapshot)),
            Column::Fee => Tone::Plain.of(self.worth(&entry.row).as_ref().map(standing::worth).unwrap_or_default()),
            Column::Output => sum_cell(&entry.row.sum, column, number),
            column => group.cell(column, number),
        }
    }

    fn part_cell(&self, part: &Entry, column: Column, number: Number) -> Cell {
        match column {
            Column::Name(_) => Tone::Plain.of(format!("  {}", self.group(&part.row).name())),
            column => sum_cell(&part.row.sum, column, number),
        }
    }

    fn is_gone(&self, entry: &Entry) -> bool {
        self.subject == Subject::By(By::Session) && self.group(&entry.row).session().is_gone
    }

    fn notes(&self, entries: &[Entry]) -> Vec<String> {
        let mut notes = Vec::new();
        if entries.iter().any(|entry| self.is_gone(entry)) {
            notes.push(format!("{GONE} its log is gone; history keeps its counts"));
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
