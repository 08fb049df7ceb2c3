//! A report for people: a heading, a table that fits the terminal, and footnotes.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::markdown::{self, Align};
use super::{Destination, Format, Report};
use crate::present::layout::{self, Layout, Shape};
use crate::present::{self, Cell, Column, Line, Tone, spell};
use crate::tally::snapshot::sum::Sum;

/// How a table spells counts of tokens.
pub type Number = fn(u64) -> String;

/// Sentences are wrapped at this width where there is no terminal to go by.
const PLAIN_WIDTH: usize = 120;
/// A session can go by a whole prompt, which would push every other column of a piped table out of sight.
const CELL_WIDTH: usize = 100;

/// A column that only one report has. Higher ranks are dropped first, and 0 never is.
#[derive(Clone, Copy)]
pub struct OwnColumn {
    title: &'static str,
    rank: u8,
    align: Align,
}

impl OwnColumn {
    pub const fn text(title: &'static str, rank: u8) -> Self {
        Self { title, rank, align: Align::Left }
    }

    pub const fn number(title: &'static str, rank: u8) -> Self {
        Self { title, rank, align: Align::Right }
    }
}

impl Report<'_> {
    pub(super) fn is_markdown(&self) -> bool {
        self.format == Format::Table(Destination::Markdown)
    }

    fn terminal_width(&self) -> Option<usize> {
        if let Format::Table(Destination::Terminal { width }) = self.format { Some(width) } else { None }
    }

    pub(super) fn width(&self) -> usize {
        self.terminal_width().unwrap_or(PLAIN_WIDTH)
    }

    pub(super) fn write_heading(&self, out: &mut dyn Write, title: &str) -> io::Result<()> {
        let zone = &self.snapshot.zone;
        let mut parts = vec![title.into(), self.filter.window.to_string()];
        parts.extend(self.filter.description());
        parts.push(zone.name().into());
        parts.push(format!("as of {}", zone.format(self.snapshot.taken_at, "%Y-%m-%d %H:%M:%S")));
        self.write_sentence(out, &parts.join(" · "))?;
        writeln!(out)
    }

    pub(super) fn write_sentence(&self, out: &mut dyn Write, sentence: &str) -> io::Result<()> {
        if self.is_markdown() {
            return writeln!(out, "{}", markdown::escape(sentence));
        }
        write_lines(out, present::wrap(sentence, Tone::Plain, 0, self.width()))
    }

    /// A table of the shared columns, each with its rank. `cell` gives a column of one of `row_count` rows, the last of
    /// which holds the totals. Numbers are exact where there is room for that, and rounded before any column is dropped.
    pub(super) fn write_table(
        &self,
        out: &mut dyn Write,
        columns: &[(Column, u8)],
        row_count: usize,
        cell: impl Fn(usize, Column, Number) -> Cell,
    ) -> io::Result<()> {
        let spelled = |number: Number| {
            let titles = columns.iter().map(|(column, _)| Tone::Plain.of(column.title())).collect();
            let row = |row| columns.iter().map(|&(column, _)| cell(row, column, number)).collect();
            [titles].into_iter().chain((0..row_count).map(row)).collect::<Vec<Vec<Cell>>>()
        };
        let shapes = |rows: &[Vec<Cell>]| {
            let widest = |place: usize| rows.iter().map(|row| row[place].text.width()).max().unwrap_or(0);
            let shape =
                |(place, &(column, rank)): (usize, &(Column, u8))| column.shape(rank, widest(place).min(CELL_WIDTH));
            columns.iter().enumerate().map(shape).collect::<Vec<Shape>>()
        };
        let mut rows = spelled(spell::grouped);
        if self.is_markdown() {
            let align = |shape: &Shape| if shape.is_number { Align::Right } else { Align::Left };
            return markdown::write_table(out, &shapes(&rows).iter().map(align).collect::<Vec<_>>(), &rows);
        }
        let fit = |rows: &[Vec<Cell>]| Layout::fit(&shapes(rows), self.terminal_width().unwrap_or(usize::MAX), 2);
        let mut layout = fit(&rows);
        if !layout.shows_all() {
            rows.clear();
            rows = spelled(spell::compact);
            layout = fit(&rows);
        }
        for (place, mut row) in rows.into_iter().enumerate() {
            if place == row_count {
                write_line(out, &layout.line(|_, width| Tone::Plain.of("─".repeat(width))))?;
            }
            write_line(out, &layout.line(|column, _| std::mem::take(&mut row[column])))?;
        }
        Ok(())
    }

    /// A table of a report's own columns. An empty row leaves a gap.
    pub(super) fn write_grid(
        &self,
        out: &mut dyn Write,
        columns: &[OwnColumn],
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> io::Result<()> {
        let titles = columns.iter().map(|column| Tone::Plain.of(column.title)).collect();
        let rows: Vec<Vec<Cell>> = [titles].into_iter().chain(rows).collect();
        if self.is_markdown() {
            return markdown::write_table(out, &columns.iter().map(|column| column.align).collect::<Vec<_>>(), &rows);
        }
        let kinds: Vec<_> = columns.iter().map(|column| (column.rank, column.align == Align::Right)).collect();
        write_lines(out, layout::grid(&kinds, &rows, self.width()))
    }
}

fn write_line(out: &mut dyn Write, line: &[Cell]) -> io::Result<()> {
    writeln!(out, "{}", line.iter().map(|cell| &*cell.text).collect::<String>().trim_end())
}

pub fn write_lines(out: &mut dyn Write, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
    lines.into_iter().try_for_each(|line| write_line(out, &line))
}

/// Empty for a column that needs more than a sum.
pub fn sum_cell(sum: &Sum, column: Column, number: Number) -> Cell {
    match column {
        Column::Output if sum.unfinished_messages > 0 => Tone::Plain.of(format!("≥{}", number(sum.tokens.output))),
        column => column.sum_cell(sum, number).unwrap_or_default(),
    }
}

pub fn totals_cell(totals: &Sum, column: Column, number: Number) -> Cell {
    match column {
        Column::Name(_) | Column::Time => Tone::Strong.of("Total"),
        column => sum_cell(totals, column, number),
    }
}

/// The columns that end most tables, with their ranks.
pub const COUNT_COLUMNS: [(Column, u8); 6] = [
    (Column::Input, 7),
    (Column::Output, 3),
    (Column::CacheRead, 7),
    (Column::CacheWrite, 7),
    (Column::Tokens, 1),
    (Column::Cost, 0),
];
