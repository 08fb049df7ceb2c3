//! The rows of a profile.

use super::currency::{Currency, Precision};
use super::field::Importance::{Essential, High, Low, Medium, VeryHigh, VeryLow};
use super::field::{Audience, Field, FieldContext, Fields, Section, Value, Width, sums};
use super::messages::{self, OfCall};
use super::{Amount, Cell, Tone, spell};
use crate::model::money::Usd;
use crate::model::opening::Part;
use crate::model::text::Name;
use crate::tally::profile::sources::{Addition, Source};
use crate::tally::profile::{Profile, Share};
use crate::tally::snapshot::item::Item;
use crate::tally::snapshot::sum::{Pricing, Sum};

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
                "System prompt, tools, skills, instruction files, and all that a resumed session began with."
            }
            Self::Compaction => "Writing a summary, and sending it with every later message.",
            Self::Prompts => "What you typed or pasted and what the client added, sent again with every later call.",
            Self::Replies => "The model's own words and edits, sent again with every later message.",
            Self::Tool(_) | Self::Server(_) => {
                "Its results, sent again with every later message. Smaller ones cost less."
            }
            Self::Output => "What the model wrote, thinking and web searches included.",
            Self::Unknown => "Usage whose log shows no tools, or that was stored before tools were kept.",
        }
    }
}

impl Part {
    pub fn label(&self) -> String {
        let label = match self {
            Self::Server(name) => return Source::Server(name.clone()).label(),
            Self::Tools => "tool definitions",
            Self::System => "system prompt",
            Self::Unknown => "parts not logged",
            Self::Skills => "skills",
            Self::Agents => "subagent types",
            Self::Instructions => "instruction files",
            Self::Memory => "memory",
            Self::Hooks => "hooks",
            Self::Environment => "environment",
            Self::Prompt => "first prompt",
        };
        label.into()
    }
}

/// What a row stands for, where that is not the whole of its source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Within {
    Part(Part),
    /// A tool or skill or, without a name, the rest of a part.
    Piece(Option<Name>),
    /// So many small sources together.
    Others(usize),
}

#[derive(Clone, Debug)]
pub struct SourceRow {
    pub source: Source,
    pub within: Option<Within>,
    /// In one opening.
    size_tokens: Option<u64>,
    uses: Option<u64>,
    pub share: Share,
    pub cost: Amount,
    /// Of the whole profile's cost, or of its tokens if it has none.
    part_of_all: f64,
}

impl SourceRow {
    /// Costliest first. `totals` are those of the whole profile.
    pub fn all(profile: &Profile, by_server: bool, totals: &Sum) -> Vec<Self> {
        let sources = if by_server { profile.sources_by_server() } else { profile.sources() };
        sources.into_iter().map(|(source, share)| Self::new(source, share, totals)).collect()
    }

    /// The parts of the opening, costliest first.
    pub fn of_opening(profile: &Profile, totals: &Sum) -> Vec<Self> {
        let row = |(part, share)| Self {
            size_tokens: Some(profile.part_tokens(&part)),
            uses: profile.uses(&part, None),
            within: Some(Within::Part(part)),
            ..Self::new(Source::Opening, share, totals)
        };
        profile.opening_parts().into_iter().map(row).collect()
    }

    /// The tools or skills in one part, costliest first.
    pub fn of_part(profile: &Profile, part: &Part, totals: &Sum) -> Vec<Self> {
        let row = |(name, share): (Option<Name>, Share)| Self {
            size_tokens: profile.piece_tokens(part, name.as_ref()),
            uses: name.as_deref().and_then(|name| profile.uses(part, Some(name))),
            within: Some(Within::Piece(name)),
            ..Self::new(Source::Opening, share, totals)
        };
        profile.pieces_of(part).into_iter().map(row).collect()
    }

    /// Takes out the rows under 1%, or the parts under 0.1%, and gives one in their place, unless that would hardly shorten the table.
    pub fn fold_small(rows: &mut Vec<Self>, totals: &Sum) -> Option<Self> {
        let least = |row: &Self| if row.source == Source::Opening { 0.001 } else { 0.01 };
        // Usage without a price may be large, whatever its share of the cost.
        let is_small = |row: &Self| row.part_of_all < least(row) && row.share.unpriced_tokens == 0;
        if rows.iter().filter(|row| is_small(row)).count() < 3 {
            return None;
        }
        let small: Vec<_> = rows.extract_if(.., |row| is_small(row)).collect();
        Some(Self { within: Some(Within::Others(small.len())), ..Self::total(&small, totals) })
    }

    /// The `key` of reports.
    pub fn key(&self) -> String {
        match &self.within {
            None => self.source.to_string(),
            Some(Within::Part(part)) => part.to_string(),
            Some(Within::Piece(_) | Within::Others(_)) => self.label(),
        }
    }

    /// What it is, in a sentence.
    pub fn meaning(&self) -> &'static str {
        match &self.within {
            None => self.source.meaning(),
            Some(Within::Others(_)) => "Each is under 1%. Enter lists them.",
            Some(Within::Part(Part::Unknown)) => {
                "The conversation that a fork began with or, in older logs, tools and system prompt."
            }
            Some(Within::Piece(None)) => "Headings, and whatever the log does not name.",
            Some(_) => "Every call pays for it, used or not.",
        }
    }

    pub fn label(&self) -> String {
        match &self.within {
            None => self.source.label(),
            Some(Within::Part(part)) => part.label(),
            Some(Within::Piece(name)) => name.as_deref().map_or("the rest".into(), |name| spell::tool(name).into()),
            Some(Within::Others(count)) => format!("{count} others"),
        }
    }

    pub fn total(rows: &[Self], totals: &Sum) -> Self {
        let mut share = Share::default();
        for row in rows {
            share.add(row.share);
        }
        Self::new(Source::Unknown, share, totals)
    }

    fn new(source: Source, share: Share, totals: &Sum) -> Self {
        let part_of_all = if totals.usd() > Usd::ZERO {
            share.cost.dollars() / totals.usd().dollars()
        } else {
            share.billed_tokens as f64 / totals.tokens.total().max(1) as f64
        };
        Self { source, within: None, size_tokens: None, uses: None, share, cost: part_of(totals, share), part_of_all }
    }
}

/// What a share of some usage cost. That the usage is partly free is marked once, at its total.
pub fn part_of(whole: &Sum, share: Share) -> Amount {
    let pricing = match whole.pricing() {
        _ if share.unpriced_tokens > 0 && share.unpriced_tokens == share.billed_tokens => Pricing::Unpriced,
        pricing => pricing,
    };
    Amount {
        is_estimate: whole.roughly_priced_messages > 0,
        usd: share.cost,
        pricing,
        is_lower_bound: share.unpriced_tokens > 0,
        is_partly_free: false,
    }
}

pub fn source_fields(cx: &FieldContext) -> Fields<SourceRow> {
    let added = Field::<SourceRow>::new("added_tokens", "ADDED", |row, _| Value::Tokens(row.share.added_tokens));
    let added = added.shown(|row, cx| match row.share.added_tokens {
        0 => Cell::default(),
        count => Tone::Plain.of(cx.tokens(count)),
    });
    share_fields(cx, added.importance(Medium))
}

/// For the parts of the opening, and for their tools and skills.
pub fn opening_fields(cx: &FieldContext) -> Fields<SourceRow> {
    type Own = Field<SourceRow>;
    let size = Own::new("size_tokens", "SIZE", |row, _| row.size_tokens.map_or(Value::Null, Value::Tokens));
    share_fields(cx, size.importance(VeryHigh)).and([
        Own::new("uses", "USED", |row, _| row.uses.map_or(Value::Null, Value::Count))
            .shown(|row, _| match row.uses {
                None => Cell::default(),
                Some(0) => Tone::Warning.of("never"),
                Some(count) => Tone::Plain.of(format!("{}×", spell::grouped(count))),
            })
            .importance(VeryHigh),
        Own::new("added_tokens", "ADDED", |row, _| Value::Tokens(row.share.added_tokens)),
    ])
}

fn share_fields(cx: &FieldContext, size: Field<SourceRow>) -> Fields<SourceRow> {
    type Own = Field<SourceRow>;
    let converted = [
        Own::new("cost", "COST", |row, cx| sums::converted(row.cost, cx))
            .shown(|row, cx| row.cost.cell(cx.currency, Precision::Cents)),
        Own::new("currency", "CURRENCY", |_, cx| sums::currency_code(cx)).width(Width::Whole),
    ];
    Fields::new([
        Own::new("key", "WHERE IT WENT", |row, _| Value::text(row.key()))
            .shown(|row, _| Tone::Plain.of(row.label()))
            .section(Section::Name)
            .importance(Essential)
            .width(Width::NAME),
        size,
        Own::new("tokens", "BILLED", |row, _| Value::Tokens(row.share.billed_tokens)).importance(VeryHigh),
        Own::new("cost_usd", "COST", |row, _| Value::Amount(row.cost)).importance(Essential),
        Own::new("share", "SHARE", |row, _| Value::Share(row.part_of_all))
            .shown(|row, _| match row.cost.known() {
                None if row.part_of_all == 0.0 => Cell::default(),
                _ => Tone::Quiet.of(spell::percent(row.part_of_all)),
            })
            .audience(Audience::People)
            .importance(High),
    ])
    .and(sums::frame())
    .and_if(cx.currency != Currency::Dollars, converted)
    .and([Own::new("cache_hit_rate", "CACHE HITS", |row, _| {
        Value::share(row.share.cached_tokens, row.share.context_tokens)
    })])
}

#[derive(Clone, Debug)]
pub struct AdditionRow {
    pub source: Source,
    pub addition: Addition,
}

impl OfCall for AdditionRow {
    fn item<'a>(&self, cx: &FieldContext<'a>) -> Item<'a> {
        Item::new(cx.snapshot, self.addition.message)
    }
}

impl AdditionRow {
    fn cost(&self, cx: &FieldContext) -> Amount {
        let Addition { share, .. } = self.addition;
        let amount = part_of(&self.item(cx).sum(), share);
        // Later calls, on other models, can have paid for what a free or unpriced one added.
        if share.cost > Usd::ZERO { Amount { pricing: Pricing::Listed, ..amount } } else { amount }
    }
}

pub fn addition_fields() -> Fields<AdditionRow> {
    type Own = Field<AdditionRow>;
    Fields::new([
        Own::new("key", "WHAT WAS ADDED", |row, cx| Value::text(describe(&row.addition, row.item(cx), &row.source)))
            .section(Section::Name)
            .importance(Essential)
            .width(Width::SENTENCE),
        messages::title().importance(Medium),
        messages::author().importance(VeryLow),
        messages::time().importance(Low),
        Own::new("tokens", "TOKENS", |row, _| Value::Tokens(row.addition.tokens)).importance(VeryHigh),
        Own::new("carried", "CARRIED", |row, _| Value::Count(row.addition.messages))
            .shown(|row, _| Tone::Plain.of(spell::counted(row.addition.messages, "call")))
            .importance(High),
        Own::new("cost_usd", "COST", |row, cx| Value::Amount(row.cost(cx)))
            .shown(|row, cx| row.cost(cx).cell(cx.currency, Precision::Fine))
            .importance(Essential),
    ])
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

/// `94%`: how much of all context was read from a cache.
pub fn cache_hits(totals: &Sum) -> String {
    spell::share(totals.tokens.cache_read, totals.tokens.prompt())
}
