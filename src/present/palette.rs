//! How each tone looks, on the screen and in status lines.

use super::Tone;

// Green and cyan are the terminal's own. Its other colours are not used, since many terminals' blue, red and magenta
// cannot be read on black, and their yellow and grey not on white. These can be read on both.
const GREEN: u8 = 2;
const CYAN: u8 = 6;
const BLUE: u8 = 33;
const VIOLET: u8 = 134;
const AMBER: u8 = 166;
const RED: u8 = 197;
const GREY: u8 = 244;
const DARK_GREY: u8 = 242;

/// The selected row brings its own background, so it looks the same in every theme.
pub const SELECTED_BACKGROUND: u8 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ink {
    /// One of a terminal's 256.
    pub colour: Option<u8>,
    pub weight: Weight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    Dim,
    Normal,
    Bold,
    /// Bold, with the colours of text and background swapped.
    Badge,
}

impl Tone {
    pub fn ink(self) -> Ink {
        let (colour, weight) = match self {
            Self::Plain => (None, Weight::Normal),
            Self::Quiet => (Some(GREY), Weight::Normal),
            Self::Faint => (Some(DARK_GREY), Weight::Dim),
            Self::Strong => (None, Weight::Bold),
            Self::Accent => (Some(CYAN), Weight::Normal),
            Self::Key => (Some(CYAN), Weight::Bold),
            Self::Chosen => (Some(CYAN), Weight::Badge),
            Self::Cost => (Some(BLUE), Weight::Normal),
            Self::Rate => (Some(BLUE), Weight::Bold),
            Self::Free | Self::Active => (Some(GREEN), Weight::Normal),
            Self::FreeBadge => (Some(GREEN), Weight::Badge),
            Self::Unpriced | Self::Warning => (Some(AMBER), Weight::Normal),
            Self::WarningBadge => (Some(AMBER), Weight::Badge),
            Self::Danger => (Some(RED), Weight::Bold),
            Self::DangerBadge => (Some(RED), Weight::Badge),
            Self::Undercount => (Some(VIOLET), Weight::Bold),
            Self::Match => (Some(VIOLET), Weight::Badge),
            Self::Alert => (Some(AMBER), Weight::Bold),
        };
        Ink { colour, weight }
    }

    /// A lighter shade of its colour, for `SELECTED_BACKGROUND`.
    pub fn colour_when_selected(self) -> u8 {
        match self.ink().colour {
            Some(GREEN) => 120,
            Some(CYAN) => 123,
            Some(BLUE) => 117,
            Some(VIOLET) => 219,
            Some(AMBER) => 215,
            Some(RED) => 217,
            Some(GREY) => 152,
            Some(DARK_GREY) => 67,
            _ => 231,
        }
    }
}
