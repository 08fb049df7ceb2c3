//! How tones look on the terminal's own background, and what stands in for symbols where it has only ASCII.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};
use unicode_width::UnicodeWidthStr;

use crate::present::Tone;
use crate::present::palette::{Ink, SELECTED_BACKGROUND, Weight};

#[derive(Clone, Copy, Debug)]
pub struct Theme {
    pub uses_colour: bool,
}

impl Theme {
    /// Without colour, none is set at all: a reset to the default colour would also undo bold and reverse.
    pub fn style(self, tone: Tone) -> Style {
        let Ink { colour, weight } = tone.ink();
        let modifier = match weight {
            Weight::Dim if !self.uses_colour => Modifier::DIM,
            Weight::Dim | Weight::Normal => Modifier::empty(),
            Weight::Bold => Modifier::BOLD,
            Weight::Badge => Modifier::BOLD | Modifier::REVERSED,
        };
        Style { fg: colour.filter(|_| self.uses_colour).map(Color::Indexed), ..Style::new().add_modifier(modifier) }
    }

    /// The same in the selected row.
    pub fn selected_style(self, tone: Tone) -> Style {
        let style = self.style(tone);
        if self.uses_colour {
            style.fg(Color::Indexed(tone.colour_when_selected())).bg(Color::Indexed(SELECTED_BACKGROUND))
        } else {
            style.remove_modifier(Modifier::DIM).add_modifier(Modifier::REVERSED)
        }
    }
}

/// Cell for cell, so that nothing moves.
pub fn reduce_to_ascii(buffer: &mut Buffer) {
    let mut follows_wide_symbol = false;
    for cell in &mut buffer.content {
        let is_wide = cell.symbol().width() > 1;
        if std::mem::replace(&mut follows_wide_symbol, is_wide) {
            cell.set_char('?');
        } else if !cell.symbol().is_ascii() {
            cell.set_char(cell.symbol().chars().next().map_or('?', stand_in));
        }
    }
}

fn stand_in(symbol: char) -> char {
    match symbol {
        '╭' | '╮' | '╰' | '╯' | '†' => '+',
        '─' | '–' | '—' | '·' | '╸' | '▃' | '▄' => '-',
        '│' | '▏' => '|',
        '━' | '▅' | '▆' => '=',
        '┃' | '▇' | '█' => '#',
        '▁' | '▂' => '_',
        '⣀' => '.',
        '⣤' | '⣶' | '⣿' => ':',
        '▌' | '▸' | '›' | '→' | '≥' => '>',
        '▲' | '▴' | '↑' => '^',
        '▾' | '↓' => 'v',
        '×' => 'x',
        '…' => '~',
        '●' => '*',
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        // A letter that an accent follows.
        letter if letter.is_ascii() => letter,
        _ => '?',
    }
}
