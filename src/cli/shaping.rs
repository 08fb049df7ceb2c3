//! The flags that shape a report, and which commands they have a meaning for.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};

use crate::model::calendar::Period;
use crate::model::misuse::Misuse;
use crate::present::currency::Currency;
use crate::prices::{Model, Prices};
use crate::report::groups::Subject;
use crate::report::order::Order;
use crate::report::{Destination, Format, Options};
use crate::tally::query::compare::Comparison;
use crate::tally::query::{By, reprice};

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Reports")]
pub struct Shaping {
    /// Print JSON
    #[arg(short, long, global = true)]
    pub json: bool,
    /// Print CSV
    #[arg(long, global = true, conflicts_with = "json")]
    pub csv: bool,
    /// Print a Markdown table
    #[arg(long, global = true, conflicts_with_all = ["json", "csv"])]
    pub markdown: bool,
    /// Only these fields of the JSON rows, in this order, such as key,cost
    #[arg(long, global = true, value_name = "FIELDS", value_delimiter = ',', conflicts_with = "json")]
    pub columns: Vec<String>,
    /// Split each row by model
    #[arg(short, long, global = true)]
    pub breakdown: bool,
    /// Split each row by a second grouping
    #[arg(long, global = true, value_name = "GROUP", ignore_case = true, conflicts_with = "breakdown")]
    pub by: Option<Grouping>,
    /// Order the rows by a field of the JSON, such as cost, tokens or key; numbers come largest first
    #[arg(long, global = true, value_name = "FIELD")]
    pub sort: Option<String>,
    /// Turn the order around
    #[arg(long, global = true)]
    pub reverse: bool,
    /// Only the last so many rows; the latest, where rows have a time
    #[arg(long, global = true, value_name = "COUNT")]
    pub last: Option<usize>,
    /// Read how prompts begin from the logs, and give untitled sessions their first as a title
    #[arg(long, global = true)]
    pub text: bool,
    /// Set each row against the period of the same length before
    #[arg(long, global = true)]
    pub compare: bool,
    /// Add what the same tokens would have cost on another model
    #[arg(long, global = true, value_name = "MODEL")]
    pub price_as: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Grouping {
    Session,
    Model,
    Project,
    Branch,
    Agent,
    Machine,
    Skill,
    Subagent,
    Day,
    Week,
    Month,
}

impl From<Grouping> for By {
    fn from(grouping: Grouping) -> Self {
        match grouping {
            Grouping::Session => Self::Session,
            Grouping::Model => Self::Model,
            Grouping::Project => Self::Project,
            Grouping::Branch => Self::Branch,
            Grouping::Agent => Self::Agent,
            Grouping::Machine => Self::Machine,
            Grouping::Skill => Self::Skill,
            Grouping::Subagent => Self::Subagent,
            Grouping::Day => Self::Period(Period::Day),
            Grouping::Week => Self::Period(Period::Week),
            Grouping::Month => Self::Period(Period::Month),
        }
    }
}

/// How much of a report a command is. Each kind takes the flags of those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    NoReport,
    Json,
    /// It is JSON, and can hold words.
    Stream,
    /// Its rows have an order that cannot change.
    Table,
    /// Its rows can be sorted, but its totals are always those of all of them.
    Sortable,
    /// It also takes `--compare`.
    Profile,
    /// Its totals add up the rows that are shown.
    List,
    /// Its rows sum up messages, and can be split.
    Blocks,
    /// Its rows recur from one period to the next.
    Groups,
}

/// A flag that was given.
struct Given {
    flag: &'static str,
    needs: Kind,
    example: &'static str,
}

impl Given {
    fn fits(&self, kind: Kind) -> bool {
        self.needs <= kind || matches!((kind, self.flag), (Kind::Stream, "--text") | (Kind::Profile, "--compare"))
    }
}

impl Shaping {
    fn given(&self) -> impl Iterator<Item = Given> {
        let all = [
            (self.json, "--json", Kind::Json, "messages --json"),
            (self.csv, "--csv", Kind::Table, "messages --csv"),
            (self.markdown, "--markdown", Kind::Table, "projects --markdown"),
            (!self.columns.is_empty(), "--columns", Kind::Sortable, "daily --columns day,cost"),
            (self.sort.is_some(), "--sort", Kind::Sortable, "sessions --sort cost"),
            (self.reverse, "--reverse", Kind::Sortable, "daily --reverse"),
            (self.last.is_some(), "--last", Kind::List, "daily --last 7"),
            (self.text, "--text", Kind::List, "prompts --text"),
            (self.by.is_some(), "--by", Kind::Blocks, "daily --by project"),
            (self.breakdown, "--breakdown", Kind::Blocks, "daily --breakdown"),
            (self.price_as.is_some(), "--price-as", Kind::List, "models --price-as claude-haiku-4-5"),
            (self.compare, "--compare", Kind::Groups, "projects --since this-week --compare"),
        ];
        all.into_iter()
            .filter_map(|(is_given, flag, needs, example)| is_given.then_some(Given { flag, needs, example }))
    }

    /// Whether any flag is given that the live view has no use for.
    pub fn asks_for_report(&self) -> bool {
        self.given().next().is_some()
    }

    /// Refuses a flag that the command would have to ignore.
    pub fn check(&self, kind: Kind) -> Result<()> {
        let Some(Given { flag, example, .. }) = self.given().find(|given| !given.fits(kind)) else { return Ok(()) };
        bail!(Misuse(format!(
            "{flag} has no meaning for this command; it belongs to reports such as `tallytop {example}`"
        )))
    }

    /// Refuses a second grouping that would leave every row whole.
    pub fn check_split(&self, subject: Subject) -> Result<()> {
        let (Subject::By(first), Some(second)) = (subject, self.split()) else { return Ok(()) };
        let leaves_whole = match (first, second) {
            (By::Session, By::Project | By::Agent | By::Machine) | (By::Branch, By::Project) => true,
            (By::Period(Period::Day), By::Period(_)) => true,
            _ => first == second,
        };
        if leaves_whole {
            let (first, second) = (first.noun(), second.noun());
            bail!(Misuse(format!("--by {second} has nothing to split, since each {first} has only one {second}")));
        }
        Ok(())
    }

    pub fn format(&self) -> Format {
        match self {
            Self { json: true, .. } => Format::Json,
            Self { csv: true, .. } => Format::Csv,
            Self { markdown: true, .. } => Format::Table(Destination::Markdown),
            _ => Format::Table(terminal_width().map_or(Destination::Plain, |width| Destination::Terminal { width })),
        }
    }

    /// The second grouping.
    pub fn split(&self) -> Option<By> {
        self.by.map(By::from).or(self.breakdown.then_some(By::Model))
    }

    pub fn options(&self, prices: &Prices, currency: Currency, comparison: Option<Comparison>) -> Result<Options> {
        Ok(Options {
            comparison,
            currency,
            columns: self.columns.clone(),
            shows_words: self.text,
            price_as: self.price_as.as_deref().map(|name| model_to_price_as(prices, name)).transpose()?,
            order: Order { field: self.sort.clone(), is_reversed: self.reverse, last: self.last },
            split: self.split(),
        })
    }
}

fn model_to_price_as(prices: &Prices, name: &str) -> Result<Model> {
    let advice = "give a model such as claude-haiku-4-5, or a name such as sonnet; `tallytop prices haiku` lists those with a word in their id";
    let model = reprice::model_named(prices, name).or_else(|| reprice::newest_named(prices, name));
    Ok(model.ok_or_else(|| Misuse(format!("no price is known for {name:?}; {advice}")))?)
}

fn terminal_width() -> Option<usize> {
    let (columns, _) = io::stdout().is_terminal().then(crossterm::terminal::size)?.ok()?;
    (columns > 0).then_some(columns.into())
}
