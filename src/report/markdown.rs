//! Tables to paste, in GitHub's flavour of Markdown.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::present::Cell;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

/// Keeps text from becoming markup, HTML or a link.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (index, character) in text.char_indices() {
        let (before, after) = (&text[..index], &text[index + character.len_utf8()..]);
        let is_markup = match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '#' | '@' => true,
            // A formula cannot end just before a digit, so amounts stay readable.
            '$' => !after.starts_with(|next: char| next.is_ascii_digit()),
            ':' => after.starts_with("//"),
            '.' => before.ends_with("www"),
            _ => false,
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Columns are padded, so that a table also reads as plain text.
pub struct Table(Vec<(Align, usize)>);

impl Table {
    /// With the width of each column's widest `cell_text`.
    pub fn new(columns: impl Iterator<Item = (Align, usize)>) -> Self {
        const SHORTEST_RULE: usize = 3;
        Self(columns.map(|(align, width)| (align, width.max(SHORTEST_RULE))).collect())
    }

    pub fn write_titles(&self, out: &mut dyn Write, titles: &[Cell]) -> io::Result<()> {
        self.write_row(out, titles)?;
        for &(align, width) in &self.0 {
            write!(out, "| {}{} ", "-".repeat(width - 1), if align == Align::Left { '-' } else { ':' })?;
        }
        writeln!(out, "|")
    }

    pub fn write_row(&self, out: &mut dyn Write, row: &[Cell]) -> io::Result<()> {
        for (place, &(align, width)) in self.0.iter().enumerate() {
            let text = row.get(place).map_or_default(cell_text);
            let padding = " ".repeat(width.saturating_sub(text.width()));
            match align {
                Align::Left => write!(out, "| {text}{padding} ")?,
                Align::Right => write!(out, "| {padding}{text} ")?,
            }
        }
        writeln!(out, "|")
    }
}

/// Markdown drops the spaces that indent a part under its row, so an arrow takes their place.
pub fn cell_text(cell: &Cell) -> String {
    match cell.text.strip_prefix("  ") {
        Some(part) => format!("↳ {}", escape(part)),
        None => escape(&cell.text),
    }
}
