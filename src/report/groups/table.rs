//! Grouped reports as tables.

use std::io::{self, Write};

use super::{Grouped, Subject};
use crate::model::calendar::Period;
use crate::present::field::{Audience, Field, FieldContext, InParts, Section, Summed};
use crate::present::groups::{GONE, Group};
use crate::present::{Cell, Tone};
use crate::report::Report;
use crate::report::table::cells;
use crate::tally::now::blocks;
use crate::tally::query::compare::Comparison;
use crate::tally::query::{By, GroupKey, Row, Totals};

#[derive(Clone, Copy)]
enum Line<'a> {
    Whole(&'a Row),
    Part(&'a Row),
}

impl Grouped<'_> {
    pub(super) fn write_table(
        &self,
        out: &mut dyn Write,
        columns: &[&Field<Row>],
        rows: &[Row],
        totals: &Totals,
    ) -> io::Result<()> {
        // A part's name stands under its row's, so it needs no column of its own.
        let names_parts = |field: &&Field<Row>| {
            self.split.map(By::noun) == Some(field.column.name) && field.column.audience == Audience::Csv
        };
        let mut columns = columns.to_vec();
        if columns.len() > 1 {
            columns.retain(|field| !names_parts(field));
        }
        let parts: Vec<Vec<Row>> = rows.iter().map(|row| self.parts(row)).collect();
        let mut lines = Vec::new();
        for (row, parts) in rows.iter().zip(&parts) {
            lines.push(Line::Whole(row));
            lines.extend(parts.iter().map(Line::Part));
        }
        let line = |place: usize, cx: &FieldContext| match lines[place] {
            Line::Whole(row) => self.whole_cells(&columns, row, cx),
            Line::Part(part) => part_cells(&columns, part, cx),
        };
        self.report.write_heading(out, self.title())?;
        self.report.write_cells(out, &self.cx, &columns, lines.len(), line, |field, cx| {
            // Where each row is set against the one before it, nearly all usage is on both sides of the total.
            let looks_back = matches!(field.column.name, "previous_cost_usd" | "previous_tokens" | "change_usd");
            field.total_cell(totals.figures(), cx).filter(|_| !(looks_back && self.compares_neighbours()))
        })?;
        self.report.write_footnotes(out, &totals.sum, self.notes(rows))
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
            Subject::Limits => "Limits",
            Subject::Blocks | Subject::OpenBlock => "Claude's 5-hour blocks",
        }
    }

    fn whole_cells(&self, columns: &[&Field<Row>], row: &Row, cx: &FieldContext) -> Vec<Cell> {
        let mut cells = cells(columns, row, cx);
        if self.is_gone(row) && columns[0].column.section == Section::Name {
            cells[0].text.insert_str(0, &format!("{GONE} "));
        }
        cells
    }

    fn is_gone(&self, row: &Row) -> bool {
        self.subject == Subject::By(By::Session) && Group::of(row, &self.cx).session().is_gone
    }

    fn notes(&self, rows: &[Row]) -> Vec<String> {
        let Report { snapshot, filter, options, .. } = self.report;
        let mut notes = Vec::new();
        if rows.iter().any(|row| self.is_gone(row)) {
            notes.push(format!("{GONE} its log is gone; history keeps its counts"));
        }
        if let Some(Comparison { window, cut_at, .. }) = options.comparison {
            let cut = cut_at.map(|cut| snapshot.zone.format(cut, " at %H:%M")).unwrap_or_default();
            let today = snapshot.zone.day(snapshot.taken_at);
            let is_running =
                |row: &Row| matches!(row.key, GroupKey::Period(period, first) if first == period.first_day(today));
            notes.push(match window.since {
                Some(_) => format!("BEFORE is {}{cut}.", window.describe(&snapshot.zone)),
                None if !rows.iter().any(is_running) => "BEFORE is the period before each row.".into(),
                None => format!("BEFORE is the period before each row, {window}{cut}."),
            });
            let is_surplus = |row: &Row| matches!(row.key, GroupKey::Period(Period::Day, day) if window.contains(day) && !filter.window.contains(day));
            if rows.iter().any(is_surplus) {
                notes.push("The days that the later month lacks have rows of their own, with only BEFORE.".into());
            }
        }
        if self.subject == Subject::Limits {
            notes.extend(super::limits::notes(rows, &self.cx));
            return notes;
        }
        for row in rows {
            if let GroupKey::Block(start) = row.key
                && blocks::is_open(start, self.report.snapshot.taken_at)
            {
                let block = Group::of(row, &self.cx);
                let outlook: Vec<String> =
                    block.block_reset().into_iter().chain(block.block_projection(self.cx.currency)).collect();
                notes.push(format!("The open block {}.", outlook.join(", ")));
            }
        }
        notes
    }
}

/// A part has the figures, and its name in the first column.
fn part_cells(columns: &[&Field<Row>], part: &Row, cx: &FieldContext) -> Vec<Cell> {
    let cell = |(place, field): (usize, &&Field<Row>)| match field.total_cell(part.figures(), cx) {
        Some(cell) if field.column.in_parts == InParts::Split => cell,
        None if place == 0 => Tone::Plain.of(format!("  {}", Group::of(part, cx).name())),
        _ => Cell::default(),
    };
    columns.iter().enumerate().map(cell).collect()
}
