//! Tables and text as the screen and the reports both show them, without regard to either.

pub mod alerts;
pub mod allowances;
pub mod audit;
mod causes;
pub mod change;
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

use self::layout::Shape;
use crate::model::calendar::Period;
use crate::model::money::Usd;
use crate::tally::By;
use crate::tally::sum::{Pricing, Sum};

/// The least room for a row's name.
pub const NAME_WIDTH: usize = 20;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    /// What the row is about.
    Name(Heading),
    Id,
    Agent,
    Project,
    Model,
    Session,
    Sessions,
    Last,
    /// That of a running session, and the age of any other.
    State,
    Doing,
    Context,
    Cache,
    Rate,
    Time,
    Author,
    Messages,
    Lines,
    Input,
    Output,
    CacheRead,
    CacheWrite,
    Tokens,
    Undercounted,
    Missed,
    MissedCost,
    Sparkline,
    Cost,
    Bar,
    /// A cost bar that is split by kind of token.
    KindBar,
    Why,
    /// The tools that a message called.
    Did,
    Added,
    Billed,
    Share,
    /// Through how many messages.
    Carried,
    Duration,
    Subagents,
    Fee,
    Machine,
    Previous,
    Change,
    CostAs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heading {
    Group(By),
    Block,
    Source,
    Addition,
    Prompt,
}

impl Column {
    pub const fn name_of(by: By) -> Self {
        Self::Name(Heading::Group(by))
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Name(Heading::Group(By::Session)) => "SESSION",
            Self::Name(Heading::Group(By::Model)) => "MODEL",
            Self::Name(Heading::Group(By::Project | By::Branch)) => "PROJECT",
            Self::Name(Heading::Group(By::Agent)) => "AGENT",
            Self::Name(Heading::Group(By::Machine)) | Self::Machine => "MACHINE",
            Self::Name(Heading::Group(By::Period(Period::Day))) => "DAY",
            Self::Name(Heading::Group(By::Period(Period::Week))) => "WEEK",
            Self::Name(Heading::Group(By::Period(Period::Month))) => "MONTH",
            Self::Name(Heading::Group(By::Skill)) => "SKILL",
            Self::Name(Heading::Group(By::Subagent)) => "SUBAGENT",
            Self::Name(Heading::Block) => "BLOCK",
            Self::Name(Heading::Source) => "WHERE IT WENT",
            Self::Name(Heading::Addition) => "WHAT WAS ADDED",
            Self::Name(Heading::Prompt) => "PROMPT",
            Self::Id => "ID",
            Self::Agent => "AGENT",
            Self::Project => "PROJECT",
            Self::Model => "MODEL",
            Self::Session => "SESSION",
            Self::Sessions => "SESSIONS",
            Self::Last => "LAST",
            Self::State => "STATE",
            Self::Doing => "",
            Self::Context => "CTX",
            Self::Cache => "CACHE",
            Self::Rate => "NOW",
            Self::Time => "TIME",
            Self::Author => "BY",
            Self::Messages => "MSGS",
            Self::Lines => "LINES",
            Self::Input => "INPUT",
            Self::Output => "OUTPUT",
            Self::CacheRead => "C.READ",
            Self::CacheWrite => "C.WRITE",
            Self::Tokens => "TOKENS",
            Self::Undercounted => "UNDERCOUNTED",
            Self::Missed => "MISSED",
            Self::MissedCost if currency::chosen().is_some() => "MISSED COST",
            Self::MissedCost => "MISSED $",
            Self::Sparkline => "OVER TIME",
            Self::Cost => "COST",
            Self::Bar | Self::KindBar => "",
            Self::Why => "WHY",
            Self::Did => "DID",
            Self::Added => "ADDED",
            Self::Billed => "BILLED",
            Self::Share => "SHARE",
            Self::Carried => "CARRIED",
            Self::Duration => "TOOK",
            Self::Subagents => "SUBAGENTS",
            Self::Fee => "SUBSCRIPTION",
            Self::Previous => "BEFORE",
            Self::Change => "CHANGE",
            Self::CostAs => "WOULD COST",
        }
    }

    /// Whether it is a chart that fills any width, rather than text.
    pub fn is_drawn(self) -> bool {
        matches!(self, Self::Sparkline | Self::Bar | Self::KindBar)
    }

    /// How a column of this kind behaves when its content is `natural` cells wide. `rank` 0 is never dropped.
    pub fn shape(self, rank: u8, natural: usize) -> Shape {
        let natural = natural.max(self.title().len());
        let name = |least: usize, wanted: usize| Shape {
            rank,
            least: least.min(natural),
            wanted: wanted.min(natural),
            most: natural,
            is_number: false,
        };
        match self {
            Self::Name(Heading::Group(By::Period(_)) | Heading::Block) | Self::Id | Self::Time | Self::Agent => {
                Shape::rigid(rank, natural, false)
            }
            // Their content changes by the second, and the columns after them should not move with it.
            Self::State => Shape::rigid(rank, natural.max("REPEATING".len()), false),
            Self::Doing => Shape::rigid(rank, natural.max("permission 2m".len()), false),
            Self::Name(Heading::Addition | Heading::Prompt) => name(NAME_WIDTH, 48),
            Self::Name(_) => name(NAME_WIDTH, 26),
            Self::Did => Shape { most: natural.min(48), ..name(14, 26) },
            Self::Project | Self::Model | Self::Author | Self::Machine => name(11, 13),
            Self::Session => name(12, 22),
            Self::Why => name(14, 40),
            Self::Sparkline => Shape { rank, least: 6, wanted: 12, most: 24, is_number: false },
            Self::Bar => Shape { rank, least: 4, wanted: 10, most: 24, is_number: false },
            Self::KindBar => Shape { rank, least: 8, wanted: 18, most: 120, is_number: false },
            _ => Shape::rigid(rank, natural, true),
        }
    }

    /// The cell of a column that only reads a sum.
    pub fn sum_cell(self, sum: &Sum, number: fn(u64) -> String) -> Option<Cell> {
        let missed =
            |text: String| if sum.undercounted.messages > 0 { Tone::Undercount.of(text) } else { Tone::Quiet.of("-") };
        Some(match self {
            Self::Messages => Tone::Plain.of(spell::grouped(sum.messages)),
            Self::Lines => Tone::Plain.of(spell::grouped(sum.lines)),
            Self::Input => Tone::Plain.of(number(sum.tokens.input)),
            Self::Output => Tone::Plain.of(kinds::output(sum, number)),
            Self::CacheRead => Tone::Plain.of(number(sum.tokens.cache_read)),
            Self::CacheWrite => Tone::Plain.of(number(sum.tokens.cache_write)),
            Self::Tokens if sum.has_listed_usage() => Tone::Plain.of(number(sum.tokens.total())),
            Self::Tokens => chart_tone(sum).of(number(sum.tokens.total())),
            Self::Undercounted => missed(spell::grouped(sum.undercounted.messages)),
            Self::Missed => missed(format!(
                "{} {:>4}",
                number(sum.undercounted.tokens),
                spell::share(sum.undercounted.tokens, sum.tokens.output)
            )),
            Self::MissedCost => missed(amount(sum, sum.undercount_cost, spell::dollars).text),
            Self::Cost => cost(sum),
            _ => return None,
        })
    }

    /// What a column that only reads a sum is sorted by.
    pub fn sum_order(self, sum: &Sum) -> (Usd, u64) {
        match self {
            Self::Messages => (Usd::ZERO, sum.messages),
            Self::Lines => (Usd::ZERO, sum.lines),
            Self::Output => (Usd::ZERO, sum.tokens.output),
            Self::Missed => (Usd::ZERO, sum.undercounted.tokens),
            Self::MissedCost => (sum.undercount_cost, 0),
            Self::Cost => (sum.usd(), sum.tokens.total()),
            _ => (Usd::ZERO, sum.tokens.total()),
        }
    }
}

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
