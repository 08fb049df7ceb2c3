//! Fits columns into a width: whole columns drop by rank, names shorten, and digits are never cut.

use unicode_width::UnicodeWidthStr;

use super::{Cell, Line, Tone};
use crate::present::spell;

/// A column of this rank or above is shown only once the others have the width that they want.
const EXTRA_RANK: u8 = 10;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Higher ranks are dropped first.
    pub rank: u8,
    pub least: usize,
    pub wanted: usize,
    /// Room that is left over goes to columns that can use more than they want.
    pub most: usize,
    pub is_number: bool,
}

impl Shape {
    /// For content that is shown whole or not at all.
    pub fn rigid(rank: u8, width: usize, is_number: bool) -> Self {
        Self { rank, least: width, wanted: width, most: width, is_number }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// A dropped column has no width.
    pub widths: Vec<usize>,
    is_number: Vec<bool>,
    gap: usize,
}

impl Layout {
    pub fn fit(shapes: &[Shape], room: usize, gap: usize) -> Self {
        let mut by_rank: Vec<usize> = (0..shapes.len()).collect();
        by_rank.sort_by_key(|&column| (shapes[column].rank, !shapes[column].is_number));
        let (mut widths, mut left) = (vec![0; shapes.len()], room.saturating_add(gap));
        let grow = |widths: &mut [usize], left: &mut usize, limit: fn(&Shape) -> usize| {
            let mut can_grow = true;
            while std::mem::take(&mut can_grow) {
                for &column in &by_rank {
                    if *left > 0 && (1..limit(&shapes[column])).contains(&widths[column]) {
                        (widths[column], *left, can_grow) = (widths[column] + 1, *left - 1, true);
                    }
                }
            }
        };
        // Columns of one rank belong together, such as the kinds of token.
        for peers in by_rank.chunk_by(|&one, &next| shapes[one].rank == shapes[next].rank) {
            let rank = shapes[peers[0]].rank;
            if rank >= EXTRA_RANK {
                grow(&mut widths, &mut left, |shape| shape.wanted);
            }
            if rank > 0 && peers.iter().map(|&column| shapes[column].least + gap).sum::<usize>() > left {
                break;
            }
            for &column in peers {
                let shape = shapes[column];
                let width = shape.least.min(left.saturating_sub(gap));
                widths[column] = if shape.is_number && width < shape.least { 0 } else { width };
                left -= if widths[column] > 0 { widths[column] + gap } else { 0 };
            }
        }
        grow(&mut widths, &mut left, |shape| shape.wanted);
        grow(&mut widths, &mut left, |shape| shape.most);
        Self { widths, is_number: shapes.iter().map(|shape| shape.is_number).collect(), gap }
    }

    pub fn shows_all(&self) -> bool {
        !self.widths.contains(&0)
    }

    /// Lines up a row. `cell` is asked only for the columns that are shown.
    pub fn line(&self, mut cell: impl FnMut(usize, usize) -> Cell) -> Line {
        self.line_of_parts(|column, width| vec![cell(column, width)])
    }

    /// Like `line`, where a column can have several tones. Such a column must fit its width.
    pub fn line_of_parts(&self, mut parts: impl FnMut(usize, usize) -> Line) -> Line {
        let mut line = Line::new();
        let mut owed = 0;
        for (column, &room) in self.widths.iter().enumerate().filter(|(_, room)| **room > 0) {
            let mut parts = parts(column, room);
            if let [cell] = &mut parts[..]
                && cell.text.width() > room
            {
                cell.text =
                    if self.is_number[column] { "#".repeat(room) } else { spell::shorten(&cell.text, room).into() };
            }
            let padding = room.saturating_sub(width(&parts));
            let (before, after) = if self.is_number[column] { (padding, 0) } else { (0, padding) };
            line.push(Tone::Plain.of(" ".repeat(owed + before)));
            line.extend(parts);
            owed = after + self.gap;
        }
        line
    }
}

/// Lines up rows of cells, each column as wide as its content. `columns` gives each one's rank and whether it is a number.
pub fn grid(columns: &[(u8, bool)], rows: &[Vec<Cell>], room: usize) -> Vec<Line> {
    let shape = |(column, &(rank, is_number)): (usize, &(u8, bool))| {
        let width = rows.iter().filter_map(|row| Some(row.get(column)?.text.width())).max().unwrap_or(0);
        Shape { least: if is_number { width } else { width.min(14) }, ..Shape::rigid(rank, width, is_number) }
    };
    let layout = Layout::fit(&columns.iter().enumerate().map(shape).collect::<Vec<_>>(), room, 2);
    rows.iter().map(|row| layout.line(|column, _| row.get(column).cloned().unwrap_or_default())).collect()
}

pub fn width(line: &[Cell]) -> usize {
    line.iter().map(|cell| cell.text.width()).sum()
}

/// Joins as many pieces as fit, in their order, dropping those of the highest rank first.
pub fn pack(pieces: Vec<(u8, Line)>, separator: &str, room: usize) -> Line {
    let shapes: Vec<Shape> = pieces.iter().map(|(rank, piece)| Shape::rigid(*rank, width(piece), true)).collect();
    let widths = Layout::fit(&shapes, room, separator.width()).widths;
    let shown: Vec<Line> =
        pieces.into_iter().zip(widths).filter(|(_, width)| *width > 0).map(|((_, piece), _)| piece).collect();
    shown.join(&Tone::Quiet.of(separator))
}
