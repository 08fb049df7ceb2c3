//! Tallies printed once, as a table, JSON or CSV.

pub mod audit;
pub mod bill;
pub mod doctor;
mod fields;
pub mod groups;
pub mod messages;
pub mod prices;
pub mod reconcile;
pub mod status;
mod table;

use std::io::{self, Write};

use self::fields::{Fields, Value, fields, shown};
use crate::model::calendar::SECOND_MS;
use crate::present::spell;
use crate::present::{self, Cell, Column, Line, Tone, standing};
use crate::tally::filter::Filter;
use crate::tally::snapshot::Snapshot;
use crate::tally::sum::{Pricing, Sum};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// With the terminal's width, if the output goes to one.
    Table(Option<usize>),
    Json,
    Csv,
}

/// What every report is made from.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    pub snapshot: &'a Snapshot,
    pub filter: &'a Filter,
    pub format: Format,
}

impl Report<'_> {
    /// The window and the moment, which every report states because logs keep moving.
    fn frame(&self) -> Fields<'_> {
        let window = self.filter.window;
        fields! {
            snapshot_at: self.snapshot.taken_at.floor(SECOND_MS).to_string(),
            since: shown(window.since),
            until: shown(window.until),
            timezone: self.snapshot.zone.name(),
        }
    }

    /// Writes the report as JSON or CSV. `sample` has the fields of a row.
    fn write_data<'a>(
        &self,
        out: &mut dyn Write,
        head: Fields,
        sample: &Fields,
        rows: impl Iterator<Item = Fields<'a>>,
    ) -> io::Result<()> {
        if self.format == Format::Csv {
            return fields::write_csv(out, sample, &self.frame(), rows);
        }
        let health = &self.snapshot.health;
        let left_out = fields! { skipped_lines: health.skipped_lines, unreadable_files: health.unreadable_files as u64, history_error: self.snapshot.history_error() };
        fields::write_json(out, &[self.frame(), left_out, head].concat(), rows)
    }

    fn width(&self) -> usize {
        if let Format::Table(Some(width)) = self.format { width } else { 120 }
    }

    fn write_heading(&self, out: &mut dyn Write, title: &str) -> io::Result<()> {
        let zone = &self.snapshot.zone;
        let moment = format!("as of {}", zone.format(self.snapshot.taken_at, "%Y-%m-%d %H:%M:%S"));
        let parts = [
            vec![title.into(), self.filter.window.to_string()],
            self.filter.description(),
            vec![zone.name().into(), moment],
        ];
        self.write_sentence(out, &parts.concat().join(" · "))?;
        writeln!(out)
    }

    fn write_sentence(&self, out: &mut dyn Write, sentence: &str) -> io::Result<()> {
        write_lines(out, present::wrap(sentence, Tone::Plain, 0, self.width()))
    }

    /// Explains the marks that the totals show, and admits what they leave out.
    fn write_footnotes(&self, out: &mut dyn Write, totals: &Sum, more: Option<String>) -> io::Result<()> {
        let undated = totals.approximately_dated_messages;
        let notes = [
            (totals.pricing() == Pricing::Mixed && totals.has_zero_cost_usage()).then(|| present::PARTLY_FREE.into()),
            (totals.unpriced.messages > 0).then(|| format!("{}; see `tallytop doctor`", present::PARTLY_UNPRICED)),
            more,
            self.snapshot.history_error().map(|_| "some of history is missing from this; see `tallytop doctor`".into()),
            (undated > 0).then(|| format!("{} could not be dated exactly", spell::counted(undated, "message"))),
            standing::left_out(&self.snapshot.health).map(|left_out| format!("{left_out}; see `tallytop doctor`")),
        ];
        for (index, note) in notes.into_iter().flatten().enumerate() {
            out.write_all(if index == 0 { b"\n" } else { b"" })?;
            self.write_sentence(out, &note)?;
        }
        Ok(())
    }
}

fn write_lines(out: &mut dyn Write, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
    lines.into_iter().try_for_each(|line| table::write_line(out, &line))
}

fn totals_field<'a>(totals: &Sum) -> Fields<'a> {
    fields! { totals: Value::Object(fields::of_sum(totals)) }
}

fn totals_cell(totals: &Sum, column: Column, number: fn(u64) -> String) -> Cell {
    match column {
        Column::Name(_) | Column::Time => Tone::Strong.of("Total"),
        column => column.sum_cell(totals, number).unwrap_or_default(),
    }
}

/// The columns that end most tables, with their ranks.
const COUNT_COLUMNS: [(Column, u8); 6] = [
    (Column::Input, 7),
    (Column::Output, 3),
    (Column::CacheRead, 7),
    (Column::CacheWrite, 7),
    (Column::Tokens, 1),
    (Column::Cost, 0),
];
