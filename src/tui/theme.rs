//! Styles for tones, on the terminal's own background.

use ratatui::style::{Color, Modifier, Style};

use crate::present::Tone;
use crate::present::palette::{Ink, Weight};

/// Without colour, none is set at all: a reset to the default colour would also undo bold and reverse.
pub fn style(tone: Tone, uses_colour: bool) -> Style {
    let Ink { colour, weight } = tone.ink();
    let modifier = match weight {
        Weight::Dim => Modifier::DIM,
        Weight::Normal => Modifier::empty(),
        Weight::Bold => Modifier::BOLD,
        Weight::Badge => Modifier::BOLD | Modifier::REVERSED,
    };
    Style { fg: colour.filter(|_| uses_colour).map(Color::Indexed), ..Style::new().add_modifier(modifier) }
}
