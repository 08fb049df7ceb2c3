//! A report for people: a heading, a table that fits the terminal, and footnotes.

use std::borrow::Borrow;
use std::io::{self, Write};

use rayon::prelude::*;
use unicode_width::UnicodeWidthStr;

use super::markdown::{self, Align};
use super::{Destination, Format, Report};
use crate::present::field::{Counts, Field, FieldContext, Figures};
use crate::present::layout::{self, Layout, Shape};
use crate::present::{self, Cell, Line, Tone};

/// Sentences are wrapped at this width where there is no terminal to go by.
const PLAIN_WIDTH: usize = 120;
/// A session can go by a whole prompt, which would push every other column of a piped table out of sight.
const CELL_WIDTH: usize = 100;
/// Fewer rows than this are not worth another core.
const ROWS_PER_TASK: usize = 512;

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
        let mut parts = vec![title.into(), self.filter.window.describe(zone)];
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

    /// A table of so many rows, and their totals.
    pub(super) fn write_table<R, B: Borrow<R>>(
        &self,
        out: &mut dyn Write,
        cx: &FieldContext,
        columns: &[&Field<R>],
        row_count: usize,
        row: impl Fn(usize) -> B + Sync,
        totals: Figures,
    ) -> io::Result<()> {
        let line = |place, cx: &FieldContext| cells(columns, row(place).borrow(), cx);
        self.write_cells(out, cx, columns, row_count, line, |field, cx| field.total_cell(totals, cx))
    }

    /// The same from cells. Counts are exact where there is room for that, and rounded before any column is dropped.
    ///
    /// Each line is made once to be measured and again to be written, so that a long table is never held whole.
    pub(super) fn write_cells<R>(
        &self,
        out: &mut dyn Write,
        cx: &FieldContext,
        columns: &[&Field<R>],
        line_count: usize,
        line: impl Fn(usize, &FieldContext) -> Vec<Cell> + Sync,
        total: impl Fn(&Field<R>, &FieldContext) -> Option<Cell>,
    ) -> io::Result<()> {
        let titles: Vec<Cell> = columns.iter().map(|field| Tone::Plain.of(field.column.heading)).collect();
        let totals = |cx: &FieldContext| {
            let mut totals: Vec<_> = columns.iter().map(|field| total(field, cx)).collect();
            totals.iter().any(Option::is_some).then(|| {
                totals[0].get_or_insert(Tone::Strong.of("Total"));
                totals.into_iter().map(Option::unwrap_or_default).collect::<Vec<Cell>>()
            })
        };
        let is_markdown = self.is_markdown();
        let width = |cell: &Cell| if is_markdown { markdown::cell_text(cell).width() } else { cell.text.width() };
        let widths_of = |cells: Vec<Cell>| cells.iter().map(width).collect::<Vec<_>>();
        let wider = |one: Vec<usize>, other: Vec<usize>| one.into_iter().zip(other).map(|(a, b)| a.max(b)).collect();
        let measure = |cx: &FieldContext| -> Vec<usize> {
            let lines = (0..line_count).into_par_iter().with_min_len(ROWS_PER_TASK);
            let widest = lines.map(|place| widths_of(line(place, cx))).reduce_with(wider);
            widest.into_iter().chain(totals(cx).map(widths_of)).fold(widths_of(titles.clone()), wider)
        };
        let shapes = |widths: &[usize]| -> Vec<Shape> {
            columns.iter().zip(widths).map(|(field, &width)| field.column.shape(width.min(CELL_WIDTH))).collect()
        };
        let widths = measure(cx);
        if is_markdown {
            let align = |shape: Shape| if shape.is_number { Align::Right } else { Align::Left };
            let table = markdown::Table::new(shapes(&widths).into_iter().map(align).zip(widths));
            table.write_titles(out, &titles)?;
            let mut lines = (0..line_count).map(|place| line(place, cx)).chain(totals(cx));
            return lines.try_for_each(|line| table.write_row(out, &line));
        }

        // No column that was asked for by name is dropped.
        let room = self.terminal_width().filter(|_| !self.has_chosen_columns()).unwrap_or(usize::MAX);
        let (mut cx, mut layout) = (*cx, Layout::fit(&shapes(&widths), room, 2));
        if !layout.shows_all() {
            cx.counts = Counts::Rounded;
            layout = Layout::fit(&shapes(&measure(&cx)), room, 2);
        }
        let text = |mut cells: Vec<Cell>| plain_text(&layout.line(|column, _| std::mem::take(&mut cells[column])));
        writeln!(out, "{}", text(titles.clone()))?;
        let batch = ROWS_PER_TASK * 8;
        for first in (0..line_count).step_by(batch) {
            let places = (first..line_count.min(first + batch)).into_par_iter().with_min_len(ROWS_PER_TASK);
            for line in places.map(|place| text(line(place, &cx))).collect::<Vec<_>>() {
                writeln!(out, "{line}")?;
            }
        }
        if let Some(totals) = totals(&cx) {
            let rule = layout.line(|_, width| Tone::Plain.of("─".repeat(width)));
            writeln!(out, "{}\n{}", plain_text(&rule), text(totals))?;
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
            let width = |place| rows.iter().filter_map(|row| Some(markdown::cell_text(row.get(place)?).width())).max();
            let table = markdown::Table::new(
                columns.iter().enumerate().map(|(place, column)| (column.align, width(place).unwrap_or(0))),
            );
            table.write_titles(out, &rows[0])?;
            return rows[1..].iter().filter(|row| !row.is_empty()).try_for_each(|row| table.write_row(out, row));
        }
        let kinds: Vec<_> = columns.iter().map(|column| (column.rank, column.align == Align::Right)).collect();
        write_lines(out, layout::grid(&kinds, &rows, self.width()))
    }
}

pub fn cells<R>(columns: &[&Field<R>], row: &R, cx: &FieldContext) -> Vec<Cell> {
    columns.iter().map(|field| field.cell(row, cx)).collect()
}

fn plain_text(line: &[Cell]) -> String {
    let mut text: String = line.iter().map(|cell| &*cell.text).collect();
    text.truncate(text.trim_end().len());
    text
}

pub fn write_lines(out: &mut dyn Write, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
    lines.into_iter().try_for_each(|line| writeln!(out, "{}", plain_text(&line)))
}
