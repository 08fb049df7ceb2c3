//! A report as a table that fits the terminal.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::present::layout::{Layout, Shape};
use crate::present::spell;
use crate::present::{Cell, Column, Tone};

pub fn write_line(out: &mut dyn Write, line: &[Cell]) -> io::Result<()> {
    writeln!(out, "{}", line.iter().map(|cell| &*cell.text).collect::<String>().trim_end())
}

/// `cell` gives a column of one of `row_count` rows, the last of which holds the totals. Numbers are exact where
/// there is room for that, and rounded before any column is dropped.
pub fn write(
    out: &mut dyn Write,
    columns: &[(Column, u8)],
    row_count: usize,
    width: Option<usize>,
    cell: impl Fn(usize, Column, fn(u64) -> String) -> Cell,
) -> io::Result<()> {
    let fit = |number| {
        let cells: Vec<Vec<Cell>> =
            columns.iter().map(|&(column, _)| (0..row_count).map(|row| cell(row, column, number)).collect()).collect();
        let shape = |(&(column, rank), cells): (&(Column, u8), &Vec<Cell>)| {
            column.shape(rank, cells.iter().map(|cell| cell.text.width()).max().unwrap_or(0))
        };
        let shapes: Vec<Shape> = columns.iter().zip(&cells).map(shape).collect();
        (Layout::fit(&shapes, width.unwrap_or(usize::MAX), 2), cells)
    };
    let (layout, cells) =
        Some(fit(spell::grouped)).filter(|fitted| fitted.0.shows_all()).unwrap_or_else(|| fit(spell::compact));
    write_line(out, &layout.line(|column, _| Tone::Plain.of(columns[column].0.title())))?;
    let mut cells: Vec<_> = cells.into_iter().map(Vec::into_iter).collect();
    for row in 0..row_count {
        if row + 1 == row_count {
            write_line(out, &layout.line(|_, width| Tone::Plain.of("─".repeat(width))))?;
        }
        write_line(out, &layout.line(|column, _| cells[column].next().unwrap_or_default()))?;
    }
    Ok(())
}
