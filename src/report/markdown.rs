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

/// The first row holds the titles. Columns are padded, so that the table also reads as plain text.
pub fn write_table(out: &mut dyn Write, aligns: &[Align], rows: &[Vec<Cell>]) -> io::Result<()> {
    const SHORTEST_RULE: usize = 3;
    let texts = |row: &Vec<Cell>| -> Vec<String> {
        (0..aligns.len()).map(|column| row.get(column).map(cell_text).unwrap_or_default()).collect()
    };
    let mut rows: Vec<Vec<String>> = rows.iter().filter(|row| !row.is_empty()).map(texts).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).fold(SHORTEST_RULE, usize::max);
    let widths: Vec<usize> = (0..aligns.len()).map(widest).collect();
    let rule = |(align, width): (&Align, &usize)| match align {
        Align::Left => "-".repeat(*width),
        Align::Right => "-".repeat(width - 1) + ":",
    };
    rows.insert(1, aligns.iter().zip(&widths).map(rule).collect());
    for row in rows {
        for ((text, align), width) in row.iter().zip(aligns).zip(&widths) {
            let padding = " ".repeat(width - text.width());
            match align {
                Align::Left => write!(out, "| {text}{padding} ")?,
                Align::Right => write!(out, "| {padding}{text} ")?,
            }
        }
        writeln!(out, "|")?;
    }
    Ok(())
}

/// Markdown drops the spaces that indent a part under its row, so an arrow takes their place.
fn cell_text(cell: &Cell) -> String {
    match cell.text.strip_prefix("  ") {
        Some(part) => format!("↳ {}", escape(part)),
        None => escape(&cell.text),
    }
}
