//! How each tone looks, on the screen and in status lines.

use super::Tone;

// The first eight colours are the terminal's own. Its grey and yellow are not, since on a light background dim text
// and yellow all but vanish. These two can be read on white and on black.
const RED: u8 = 1;
const GREEN: u8 = 2;
const BLUE: u8 = 4;
const MAGENTA: u8 = 5;
const CYAN: u8 = 6;
const AMBER: u8 = 166;
const GREY: u8 = 244;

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
            Self::Faint => (Some(GREY), Weight::Dim),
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
            Self::Undercount => (Some(MAGENTA), Weight::Bold),
        };
        Ink { colour, weight }
    }
}
