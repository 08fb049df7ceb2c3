//! Styles for tones, from the terminal's own palette and on its own background.

use ratatui::style::{Color, Modifier, Style};

use crate::present::Tone;

/// Without colour, none is set at all: a reset to the default colour would also undo bold and reverse.
pub fn style(tone: Tone, uses_colour: bool) -> Style {
    let (colour, modifier) = match tone {
        Tone::Plain => (None, Modifier::empty()),
        Tone::Quiet => (None, Modifier::DIM),
        Tone::Strong => (None, Modifier::BOLD),
        Tone::Accent => (Some(Color::Cyan), Modifier::empty()),
        Tone::Key => (Some(Color::Cyan), Modifier::BOLD),
        Tone::Chosen => (Some(Color::Cyan), Modifier::BOLD | Modifier::REVERSED),
        Tone::Cost => (Some(Color::Blue), Modifier::empty()),
        Tone::Free | Tone::Active => (Some(Color::Green), Modifier::empty()),
        Tone::FreeBadge => (Some(Color::Green), Modifier::BOLD | Modifier::REVERSED),
        Tone::Unpriced | Tone::Warning => (Some(Color::Yellow), Modifier::empty()),
        Tone::Undercount => (Some(Color::Magenta), Modifier::BOLD),
    };
    Style { fg: colour.filter(|_| uses_colour), ..Style::new().add_modifier(modifier) }
}
