//! Tables and text as the screen and the reports both show them, without regard to either.

pub mod alerts;
pub mod allowances;
mod amount;
pub mod audit;
mod causes;
pub mod change;
pub mod currency;
pub mod detail;
pub mod field;
pub mod findings;
pub mod groups;
pub mod kinds;
pub mod layout;
pub mod limits;
pub mod messages;
pub mod palette;
pub mod profile;
pub mod prompts;
pub mod spell;
pub mod standing;
pub mod states;

pub use self::amount::{Amount, PARTLY_FREE, PARTLY_UNPRICED, at_least, cost, without_price};
use crate::tally::snapshot::sum::{Pricing, Sum};

/// What a piece of text means. The screen gives each tone a style; the words carry the meaning without it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Quiet,
    /// Lines that only guide the eye.
    Faint,
    Strong,
    Accent,
    /// A key to press.
    Key,
    /// The current row, tab or setting.
    Chosen,
    Cost,
    Rate,
    Free,
    /// A FREE or LOCAL label.
    FreeBadge,
    Unpriced,
    Active,
    Undercount,
    /// What a search found.
    Match,
    Warning,
    /// Words that ask for the user.
    Alert,
    WarningBadge,
    Danger,
    DangerBadge,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
}

impl Tone {
    pub fn of(self, text: impl Into<String>) -> Cell {
        Cell { text: text.into(), tone: self }
    }
}

pub type Line = Vec<Cell>;

/// Rows without a cost draw their tokens, in a tone of their own.
pub fn chart_tone(sum: &Sum) -> Tone {
    match sum.pricing() {
        _ if sum.has_listed_usage() => Tone::Cost,
        Pricing::Free | Pricing::Local => Tone::Free,
        Pricing::Listed => Tone::Plain,
        _ => Tone::Unpriced,
    }
}

/// Breaks a sentence into lines, with the later ones indented two cells further.
pub fn wrap(sentence: &str, tone: Tone, indent: usize, width: usize) -> Vec<Line> {
    let (first, later) = (" ".repeat(indent), " ".repeat(indent + if indent > 0 { 2 } else { 0 }));
    let options = textwrap::Options::new(width.max(indent + 8)).initial_indent(&first).subsequent_indent(&later);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(sentence, options).into_iter().map(|line| vec![tone.of(line)]).collect()
}
