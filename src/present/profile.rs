//! The rows of a profile, and what was avoidable in it.

use super::layout::{self, grid};
use super::messages::{self, Style};
use super::{Cell, Column, Line, Tone, amount, spell, wrap};
use crate::model::money::Usd;
use crate::tally::profile::avoidable::Avoidable;
use crate::tally::profile::sources::{Addition, Source};
use crate::tally::profile::{Profile, Saving, Share};
use crate::tally::snapshot::item::Item;
use crate::tally::snapshot::sum::Sum;

impl Source {
    pub fn label(&self) -> String {
        match self {
            Self::Opening => "opening context".into(),
            Self::Compaction => "compaction".into(),
            Self::Prompts => "prompts".into(),
            Self::Replies => "earlier replies".into(),
            Self::Tool(name) => spell::tool(name).into(),
            Self::Server(name) => format!("{name} (MCP server)"),
            Self::Output => "output".into(),
            Self::Unknown => "unknown".into(),
        }
    }

    /// What it is, and what makes it smaller.
    pub fn meaning(&self) -> &'static str {
        match self {
            Self::Opening => {
                "System prompt, tools, memory files, and all that a resumed session began with. Fewer MCP servers cut it."
            }
            Self::Compaction => "Writing a summary, and sending it with every later message.",
            Self::Prompts => "What you typed or pasted, sent again with every later message.",
            Self::Replies => "The model's own words and edits, sent again with every later message.",
            Self::Tool(_) | Self::Server(_) => {
                "Its results, sent again with every later message. Smaller ones cost less."
            }
            Self::Output => "What the model wrote, thinking and web searches included.",
            Self::Unknown => "Usage whose log shows no tools, or that was stored before tools were kept.",
        }
    }
}

/// Every column of a source's row but the drawn ones. `totals` are those of the whole profile.
pub fn cell((source, share): &(Source, Share), totals: &Sum, column: Column, number: fn(u64) -> String) -> Cell {
    match column {
        Column::Name(_) => Tone::Plain.of(source.label()),
        Column::Added if share.added_tokens > 0 => Tone::Plain.of(number(share.added_tokens)),
        Column::Billed => Tone::Plain.of(number(share.billed_tokens)),
        Column::Cost => part_of(totals, share.cost, spell::dollars),
        Column::Share if totals.has_listed_usage() => Tone::Quiet.of(spell::share_of_cost(share.cost, totals.usd())),
        Column::Share => Tone::Quiet.of(spell::share(share.billed_tokens, totals.tokens.total())),
        _ => Cell::default(),
    }
}

/// The same for one addition of a source. `item` is its message.
pub fn addition_cell(addition: &Addition, item: Item, source: &Source, column: Column, style: Style) -> Cell {
    match column {
        Column::Name(_) => Tone::Plain.of(describe(addition, item, source)),
        Column::Tokens => Tone::Plain.of((style.number)(addition.tokens)),
        Column::Carried => Tone::Plain.of(spell::counted(addition.messages, "message")),
        Column::Cost if addition.cost > Usd::ZERO => Tone::Strong.of(spell::small_dollars(addition.cost)),
        Column::Cost => part_of(&item.sum(), addition.cost, spell::small_dollars),
        column => messages::cell(item, column, style),
    }
}

fn describe(addition: &Addition, item: Item, source: &Source) -> String {
    let prompt = || item.session().words().prompt(item.message.prompt_at?).map(|text| text.to_string());
    let words = match source {
        Source::Tool(_) | Source::Server(_) => messages::calls(item).nth(addition.call as usize),
        // Without the first word, it would pass for the tool's result.
        Source::Replies | Source::Output => Some(match messages::did(item) {
            did if did.is_empty() => "reply".into(),
            did => format!("reply with {did}"),
        }),
        Source::Prompts => prompt(),
        Source::Opening | Source::Compaction | Source::Unknown => None,
    };
    words.unwrap_or_else(|| source.label())
}

/// The marks of a sum that is partly free or unpriced stand once, at its total.
pub fn part_of(whole: &Sum, cost: Usd, spell: fn(Usd) -> String) -> Cell {
    if whole.has_listed_usage() { Tone::Strong.of(spell(cost)) } else { amount(whole, cost, spell) }
}

/// `94%`: how much of all context was read from a cache.
pub fn cache_hits(totals: &Sum) -> String {
    spell::share(totals.tokens.cache_read, totals.tokens.prompt())
}

pub const AVOIDABLE_TITLES: [&str; 5] = ["WHAT WAS AVOIDABLE", "MSGS", "COST", "", "WHAT AVOIDS IT"];

/// The cells under `AVOIDABLE_TITLES`.
pub fn avoidable_cells(&(cause, saving): &(Avoidable, Saving), totals: &Sum) -> Vec<Cell> {
    vec![
        Tone::Warning.of(cause.label()),
        Tone::Plain.of(spell::grouped(saving.messages)),
        Tone::Strong.of(spell::dollars(saving.cost)),
        Tone::Quiet.of(spell::share_of_cost(saving.cost, totals.usd())),
        Tone::Plain.of(cause.advice()),
    ]
}

/// A heading and the costliest causes, as many as fit a height. Advice that has no room beside a cause goes below it,
/// and gives way where not even one cause would fit with it.
pub fn avoidable_lines(profile: &Profile, totals: &Sum, width: usize, height: usize) -> Vec<Line> {
    let causes = profile.avoidable();
    if causes.is_empty() {
        let words = "No cache missed, and no context passed 200k tokens or paid a higher rate.";
        return wrap(words, Tone::Quiet, 0, width)
            .into_iter()
            .filter(|_| totals.has_listed_usage() && !profile.is_all_unknown())
            .take(height)
            .collect();
    }
    let titles = AVOIDABLE_TITLES.map(|title| Tone::Strong.of(title)).into();
    let rows: Vec<Vec<Cell>> =
        [titles].into_iter().chain(causes.iter().map(|one| avoidable_cells(one, totals))).collect();
    let columns = [(0, false), (2, true), (0, true), (1, true), (3, false)];
    let beside = grid(&columns, &rows, usize::MAX);
    if beside.iter().all(|line| layout::width(line) <= width) {
        return beside.into_iter().take(if height > 1 { height } else { 0 }).collect();
    }
    let figures = grid(&columns[..4], &rows, width);
    let mut lines = figures[..1].to_vec();
    for (figures, (cause, _)) in figures[1..].iter().zip(causes) {
        let entry = [vec![figures.clone()], wrap(cause.advice(), Tone::Quiet, 2, width)].concat();
        if lines.len() + entry.len() > height {
            break;
        }
        lines.extend(entry);
    }
    match (lines.len(), height) {
        (2.., _) => lines,
        (_, 2..) => figures.into_iter().take(height).collect(),
        _ => Vec::new(),
    }
}
