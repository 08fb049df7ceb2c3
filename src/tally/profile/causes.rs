//! Why one message was expensive.

use std::cmp::Reverse;

use super::avoidable::{self, LARGE_CONTEXT_TOKENS};
use super::cache::{self, Before, MissKind};
use crate::model::message::{Marks, Message, Tokens};
use crate::model::money::Usd;
use crate::model::text::Name;
use crate::tally::snapshot::item::Item;

const LARGE_INPUT_TOKENS: u64 = 20_000;
const LONG_OUTPUT_TOKENS: u64 = 4_000;
/// What a long output is compared with.
pub const ORDINARY_OUTPUT_TOKENS: u64 = 500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    CacheExpired { idle_ms: i64 },
    ModelChanged { from: Name },
    CacheMissed(MissKind),
    Compaction,
    AfterCompaction,
    LargeInput { tokens: u64 },
    LargeContext { tokens: u64 },
    LongPrompt { above: u64 },
    FastRate,
    LongOutput { tokens: u64 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub reason: Reason,
    /// What the message would have cost without this alone.
    pub otherwise: Usd,
}

/// The causes that each explain a fifth of the cost or more, the largest first.
pub fn causes(item: Item) -> Vec<Cause> {
    let (message, model) = (&item.message, &item.bundle.labels.model);
    let (rates, tokens, cost) = (model.rates(message), message.tokens.wide(), item.cost());
    if cost == Usd::ZERO || !message.is_one_call() {
        return Vec::new();
    }
    let mut found = Vec::new();
    let mut add = |reason, otherwise: Usd| {
        if otherwise < cost && cost.above(otherwise) >= cost.scaled(1, 5) {
            found.push(Cause { reason, otherwise });
        }
    };
    let cost_of = |tokens| rates.cost_of(tokens, message).total();
    let cost_like = |other: Message| model.rates(&other).cost(message).total();
    if message.has(Marks::COMPACTION) {
        add(Reason::Compaction, Usd::ZERO);
    } else {
        uncached_causes(item).into_iter().for_each(|(reason, tokens)| add(reason, cost_of(tokens)));
    }
    if tokens.prompt() > LARGE_CONTEXT_TOKENS {
        // Only what was read from the cache, as the rest has a cause of its own.
        let cache_read = avoidable::within_large_context(tokens).cache_read;
        add(Reason::LargeContext { tokens: tokens.prompt() }, cost_of(Tokens { cache_read, ..tokens }));
    }
    if let Some(above) = rates.above_prompt {
        add(Reason::LongPrompt { above }, cost_like(Message { tokens: Tokens::default(), ..*message }));
    }
    if message.has(Marks::HASTE) {
        add(Reason::FastRate, cost_like(Message { marks: message.marks - Marks::HASTE, ..*message }));
    }
    if tokens.output >= LONG_OUTPUT_TOKENS {
        add(Reason::LongOutput { tokens: tokens.output }, cost_of(Tokens { output: ORDINARY_OUTPUT_TOKENS, ..tokens }));
    }
    found.sort_by_key(|cause| Reverse(cost.above(cause.otherwise)));
    found
}

/// Why much of the context was not read from the cache, each with the counts that the message would have had otherwise.
fn uncached_causes(item: Item) -> Vec<(Reason, Tokens)> {
    let (message, tokens) = (&item.message, item.message.tokens.wide());
    let uncached = tokens.input + tokens.cache_write;
    let before = Before::of(item);
    if message.has(Marks::AFTER_COMPACTION) || before.is_some_and(|before| before.was_compacted_for(message)) {
        return vec![(Reason::AfterCompaction, cache::with_hit(tokens, uncached))];
    }
    let mut found = Vec::new();
    let miss = cache::miss(item.call(), before);
    if let Some(miss) = miss {
        let reason = match (miss.kind, before.map(|before| before.call)) {
            (MissKind::Expired, Some(earlier)) => {
                Reason::CacheExpired { idle_ms: message.at.millis_since(earlier.message.at) }
            }
            (MissKind::ModelChanged, Some(earlier)) if earlier.model.id != item.bundle.labels.model.id => {
                Reason::ModelChanged { from: earlier.model.id.clone() }
            }
            (kind, _) => Reason::CacheMissed(kind),
        };
        found.push((reason, cache::with_hit(tokens, miss.tokens)));
    }
    let known = match before.filter(|before| before.leads_to(message)) {
        Some(before) => before.call.message.tokens.total(),
        None => miss.map_or(0, |miss| miss.tokens + tokens.cache_read),
    };
    let added = tokens.prompt().saturating_sub(known).min(uncached);
    if added >= LARGE_INPUT_TOKENS {
        found.push((Reason::LargeInput { tokens: added }, cache::without_uncached(tokens, added)));
    }
    found
}
