//! Why a message was dear. Logs record no causes: each is inferred from the counts, and left out where they are unclear.

use std::cmp::Reverse;

use super::activity::{cache_lifetime_ms, uses_cache};
use super::item::Item;
use crate::model::message::{Marks, Message, Tokens};
use crate::model::money::Usd;
use crate::prices::Price;

const LARGE_INPUT_TOKENS: u64 = 20_000;
const LONG_OUTPUT_TOKENS: u64 = 4_000;
/// What a long output is compared with.
pub const ORDINARY_OUTPUT_TOKENS: u64 = 500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    CacheExpired { idle_ms: i64 },
    ModelChanged { from: String },
    Compaction,
    AfterCompaction,
    LargeInput { tokens: u64 },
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
    let message = &item.message;
    let (Price::Listed(rates), Some(listed), 1) = (item.price(), &item.bundle.labels.model.listed, message.calls)
    else {
        return Vec::new();
    };
    let (tokens, cost) = (message.tokens.wide(), item.cost());
    let mut found = Vec::new();
    let mut add = |reason, otherwise: Usd| {
        if otherwise < cost && cost.above(otherwise) >= cost.scaled(1, 5) {
            found.push(Cause { reason, otherwise });
        }
    };
    if message.has(Marks::COMPACTION) {
        add(Reason::Compaction, Usd::ZERO);
    } else if let Some((reason, tokens)) = item.previous().and_then(|previous| prompt_cause(item, previous)) {
        add(reason, rates.cost_of(tokens, message).total());
    }
    if let Some(above) = rates.above_prompt {
        add(Reason::LongPrompt { above }, listed.tariff.rates(message.at, 0, message.marks).cost(message).total());
    }
    if message.has(Marks::FAST | Marks::ULTRAFAST) {
        let standard = Message { marks: message.marks - Marks::FAST - Marks::ULTRAFAST, ..*message };
        add(Reason::FastRate, listed.tariff.rates_for(&standard).cost(message).total());
    }
    if tokens.output >= LONG_OUTPUT_TOKENS {
        let ordinary = Tokens { output: ORDINARY_OUTPUT_TOKENS, ..tokens };
        add(Reason::LongOutput { tokens: tokens.output }, rates.cost_of(ordinary, message).total());
    }
    found.sort_by_key(|cause| Reverse(cost.above(cause.otherwise)));
    found
}

/// What made the prompt dear, and the counts that the message would have had otherwise.
fn prompt_cause(item: Item, previous: Item) -> Option<(Reason, Tokens)> {
    let (message, before) = (&item.message, &previous.message);
    // Old Claude Code logs do not tell parallel subagents apart, so the previous message may be another's.
    if before.calls != 1 || item.record().origin.thread.ends_with("/sidechain") {
        return None;
    }
    let (tokens, prompt, prompt_before) = (message.tokens.wide(), message.tokens.prompt(), before.tokens.prompt());
    let without_uncached = |count: u64| {
        let written = count.min(tokens.cache_write);
        Tokens {
            cache_write: tokens.cache_write - written,
            input: tokens.input.saturating_sub(count - written),
            ..tokens
        }
    };
    let cached_up_to = |size: u64| {
        let missed = size.min(prompt).saturating_sub(tokens.cache_read);
        Tokens { cache_read: tokens.cache_read + missed, ..without_uncached(missed) }
    };
    if message.has(Marks::AFTER_COMPACTION) || before.has(Marks::COMPACTION) {
        return Some((Reason::AfterCompaction, cached_up_to(prompt)));
    }
    // A prompt much shorter than the last one is a new conversation, which no cache could have held.
    let goes_on = prompt >= prompt_before / 2;
    let missed_cache = uses_cache(before) && goes_on && tokens.cache_read < prompt_before.min(prompt) / 2;
    let (model, model_before) = (&item.bundle.labels.model.id, &previous.bundle.labels.model.id);
    let idle_ms = message.at.millis_since(before.at);
    let is_dated = !message.has(Marks::APPROXIMATE_TIME) && !before.has(Marks::APPROXIMATE_TIME);
    let added = prompt.saturating_sub(before.tokens.total()).min(prompt - tokens.cache_read);
    match missed_cache {
        true if model != model_before => {
            Some((Reason::ModelChanged { from: model_before.to_string() }, cached_up_to(prompt_before)))
        }
        true if is_dated && idle_ms > cache_lifetime_ms(previous) => {
            Some((Reason::CacheExpired { idle_ms }, cached_up_to(prompt_before)))
        }
        _ if added >= LARGE_INPUT_TOKENS => Some((Reason::LargeInput { tokens: added }, without_uncached(added))),
        _ => None,
    }
}
