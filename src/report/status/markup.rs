//! Writes toned text for the program that shows a status line.

use crate::present::palette::{Ink, Weight};
use crate::present::{Cell, Tone};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Markup {
    Plain,
    /// Without colour, but with `#` doubled: tmux obeys one even in a command's output.
    PlainForTmux,
    Tmux,
    Ansi,
}

impl Markup {
    pub fn write(self, line: &[Cell]) -> String {
        line.iter().filter(|cell| !cell.text.is_empty()).map(|cell| self.cell(cell)).collect()
    }

    fn cell(self, cell: &Cell) -> String {
        let text = match self {
            Self::Tmux | Self::PlainForTmux => cell.text.replace('#', "##"),
            Self::Plain | Self::Ansi => cell.text.clone(),
        };
        let tone = match cell.tone {
            // A status bar has a background of its own, on which grey may not show.
            Tone::Quiet | Tone::Faint => Tone::Plain,
            tone => tone,
        };
        let Ink { colour, weight } = tone.ink();
        let is_bold = matches!(weight, Weight::Bold | Weight::Badge);
        let codes = |colour: Option<String>, bold: &str| -> Vec<String> {
            colour.into_iter().chain(is_bold.then(|| bold.into())).collect()
        };
        match self {
            _ if tone == Tone::Plain => text,
            Self::Plain | Self::PlainForTmux => text,
            Self::Tmux => {
                let style = codes(colour.map(|number| format!("fg=colour{number}")), "bold").join(",");
                format!("#[{style}]{text}#[default]")
            }
            Self::Ansi => {
                let style = codes(colour.map(|number| format!("38;5;{number}")), "1").join(";");
                format!("\x1b[{style}m{text}\x1b[0m")
            }
        }
    }
}
