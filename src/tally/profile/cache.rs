//! Whether a message found its context in the provider's cache, and why not.

use crate::model::calendar::{HOUR_MS, MINUTE_MS};
use crate::model::message::{Marks, Message, Tokens};
use crate::prices::Model;
use crate::tally::snapshot::item::Item;

pub const USUAL_LIFETIME_MS: i64 = 5 * MINUTE_MS;
/// Caches work in blocks, and agents rewrite the last few lines of a context. Neither is a miss.
const SMALLEST_MISS_TOKENS: u64 = 4_096;

/// A message and the model that answered it.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub message: &'a Message,
    pub model: &'a Model,
}

/// The call before another in its thread, and how long its cache lasted.
#[derive(Clone, Copy)]
pub struct Before<'a> {
    pub call: Call<'a>,
    pub lifetime_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MissKind {
    Expired,
    ModelChanged,
    SystemChanged,
    ToolsChanged,
    MessagesChanged,
    /// Nothing says why.
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Miss {
    pub kind: MissKind,
    /// Those that a warm cache would have held.
    pub tokens: u64,
}

const LOGGED_REASONS: [(Marks, MissKind); 4] = [
    (Marks::MODEL_CHANGED, MissKind::ModelChanged),
    (Marks::SYSTEM_CHANGED, MissKind::SystemChanged),
    (Marks::TOOLS_CHANGED, MissKind::ToolsChanged),
    (Marks::MESSAGES_CHANGED, MissKind::MessagesChanged),
];

impl<'a> Before<'a> {
    /// For a single message. A walk through its thread arrives at the same with `after`.
    pub fn of(item: Item<'a>) -> Option<Self> {
        item.previous().map(|previous| Self { call: previous.call(), lifetime_ms: previous.cache_lifetime_ms() })
    }

    /// For the message that follows `call`.
    pub fn after(call: Call<'a>, earlier: Option<Self>) -> Self {
        let inherited = earlier.map_or(USUAL_LIFETIME_MS, |earlier| earlier.lifetime_ms);
        Self { call, lifetime_ms: asked_lifetime_ms(call.message).unwrap_or(inherited) }
    }

    /// Whether a message's context grew out of this one's.
    pub fn leads_to(&self, message: &Message) -> bool {
        let before = self.call.message;
        let is_comparable = before.is_one_call() && message.is_one_call() && !message.has(Marks::INTERLEAVED);
        // A much shorter context is a new conversation.
        is_comparable && !self.was_compacted_for(message) && message.tokens.prompt() >= before.tokens.prompt() / 2
    }

    pub fn was_compacted_for(&self, message: &Message) -> bool {
        message.has(Marks::AFTER_COMPACTION) || self.call.message.has(Marks::COMPACTION)
    }
}

fn asked_lifetime_ms(message: &Message) -> Option<i64> {
    (message.tokens.cache_write > 0).then_some(if message.cache_write_1h > 0 { HOUR_MS } else { USUAL_LIFETIME_MS })
}

impl<'a> Item<'a> {
    pub fn call(self) -> Call<'a> {
        Call { message: &self.record().message, model: &self.bundle.labels.model }
    }

    /// How long the cache lasts after this message: as long as the latest write in its thread asked for.
    pub fn cache_lifetime_ms(self) -> i64 {
        let asked_earlier = || {
            let write =
                self.latest_before(|bundle| bundle.sum().tokens.cache_write > 0, |it| it.tokens.cache_write > 0)?;
            asked_lifetime_ms(&write.message)
        };
        asked_lifetime_ms(&self.message).or_else(asked_earlier).unwrap_or(USUAL_LIFETIME_MS)
    }
}

pub fn uses_cache(message: &Message) -> bool {
    message.tokens.cache_read > 0 || message.tokens.cache_write > 0
}

fn logged_reason(message: &Message) -> Option<MissKind> {
    LOGGED_REASONS.into_iter().find(|(mark, _)| message.has(*mark)).map(|(_, kind)| kind)
}

/// `before` is `None` for the first message of a thread.
pub fn miss(call: Call, before: Option<Before>) -> Option<Miss> {
    let Some(before) = before else { return opening_miss(call.message) };
    let (message, earlier) = (call.message, before.call.message);
    // A provider that reports no writes caches all that it is sent.
    let uncached = if earlier.tokens.cache_write > 0 { earlier.tokens.input.into() } else { 0 };
    let cached = (earlier.tokens.prompt() - uncached).min(message.tokens.prompt());
    let tokens = cached.saturating_sub(message.tokens.cache_read.into());
    if tokens < SMALLEST_MISS_TOKENS || !uses_cache(earlier) || !before.leads_to(message) {
        return None;
    }
    let is_dated = !message.has(Marks::APPROXIMATE_TIME) && !earlier.has(Marks::APPROXIMATE_TIME);
    let kind = match logged_reason(message) {
        Some(logged) => logged,
        None if call.model.id != before.call.model.id => MissKind::ModelChanged,
        None if is_dated && message.at.millis_since(earlier.at) > before.lifetime_ms => MissKind::Expired,
        None => MissKind::Lost,
    };
    Some(Miss { kind, tokens })
}

/// A fork goes on from a context whose messages count in another session, so only a logged reason shows its miss. All
/// that it writes to the cache is then taken to have been there.
fn opening_miss(message: &Message) -> Option<Miss> {
    let tokens = message.tokens.cache_write.into();
    let kind =
        logged_reason(message).filter(|_| tokens >= SMALLEST_MISS_TOKENS && !message.has(Marks::AFTER_COMPACTION))?;
    Some(Miss { kind, tokens })
}

/// The counts with so many fewer tokens that were not read from the cache.
pub fn without_uncached(tokens: Tokens, count: u64) -> Tokens {
    let written = count.min(tokens.cache_write);
    Tokens { cache_write: tokens.cache_write - written, input: tokens.input.saturating_sub(count - written), ..tokens }
}

/// The counts with so many fewer tokens of context. The oldest go, which are those in the cache.
pub fn without_oldest(tokens: Tokens, count: u64) -> Tokens {
    let cached = count.min(tokens.cache_read);
    Tokens { cache_read: tokens.cache_read - cached, ..without_uncached(tokens, count - cached) }
}

/// The counts if so many more tokens had been read from the cache.
pub fn with_hit(tokens: Tokens, count: u64) -> Tokens {
    Tokens { cache_read: tokens.cache_read + count, ..without_uncached(tokens, count) }
}
