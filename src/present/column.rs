//! The columns that tables can have: their titles, their widths, and the cells that only read a sum.

use super::layout::Shape;
use super::{Cell, Tone, amount, chart_tone, cost, currency, kinds, spell};
use crate::model::calendar::Period;
use crate::model::money::Usd;
use crate::tally::query::By;
use crate::tally::snapshot::sum::Sum;

/// The least room for a row's name.
pub const NAME_WIDTH: usize = 20;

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
