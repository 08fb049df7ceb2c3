//! Tables and text as the screen and the reports both show them, without regard to either.

pub mod alerts;
pub mod allowances;
pub mod audit;
mod causes;
pub mod change;
mod column;
pub mod currency;
pub mod detail;
pub mod groups;
pub mod kinds;
pub mod layout;
pub mod messages;
pub mod palette;
pub mod profile;
pub mod prompts;
pub mod spell;
pub mod standing;
pub mod states;

pub use self::column::{Column, Heading, NAME_WIDTH};
use crate::model::money::Usd;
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
    Warning,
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

/// Says what the marks of `cost` mean.
pub const PARTLY_FREE: &str = "* partly on a free or local route";
pub const PARTLY_UNPRICED: &str = "≥ and ? some models have no known price";

pub fn cost(sum: &Sum) -> Cell {
    amount(sum, sum.usd(), spell::dollars)
}

/// An amount that stems from a sum. Listed, free, local and unpriced never look alike.
pub fn amount(sum: &Sum, usd: Usd, spell: fn(Usd) -> String) -> Cell {
    let mark = if sum.has_zero_cost_usage() { "*" } else { "" };
    without_price(sum.pricing()).unwrap_or_else(|| Tone::Strong.of(at_least(sum, usd, spell) + mark))
}

/// What stands in place of an amount, if anything does.
pub fn without_price(pricing: Pricing) -> Option<Cell> {
    match pricing {
        Pricing::Free => Some(Tone::FreeBadge.of("FREE")),
        Pricing::Local => Some(Tone::FreeBadge.of("LOCAL")),
        Pricing::Unpriced => Some(Tone::Unpriced.of("?")),
        Pricing::Listed | Pricing::Mixed => None,
    }
}

/// An amount that stems from a sum, as a number even where it is free, but never as if unpriced usage were.
pub fn at_least(sum: &Sum, usd: Usd, spell: fn(Usd) -> String) -> String {
    match spell(usd) {
        spelled if sum.unpriced.messages == 0 => spelled,
        _ if sum.pricing() == Pricing::Unpriced => "?".into(),
        spelled if spelled.starts_with('<') => format!("≥{}", spell(Usd::ZERO)),
        spelled => format!("≥{spelled}"),
    }
}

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
