//! What a message would not have cost, had the user worked differently.

use std::fmt;

use super::cache::{self, Call, Miss, MissKind};
use crate::model::message::{Marks, Message, Tokens};
use crate::model::money::Usd;
use crate::prices::rates::Rates;

/// A context beyond this size could have been compacted, or begun anew.
pub const LARGE_CONTEXT_TOKENS: u64 = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Avoidable {
    CacheMiss(MissKind),
    FastRate,
    LongPromptRate,
    LargeContext,
}

/// The `key` of reports.
impl fmt::Display for Avoidable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::CacheMiss(MissKind::Expired) => "cache_expired",
            Self::CacheMiss(MissKind::ModelChanged) => "model_changed",
            Self::CacheMiss(MissKind::SystemChanged) => "system_changed",
            Self::CacheMiss(MissKind::ToolsChanged) => "tools_changed",
            Self::CacheMiss(MissKind::MessagesChanged) => "messages_changed",
            Self::CacheMiss(MissKind::Lost) => "cache_lost",
            Self::FastRate => "fast_rate",
            Self::LongPromptRate => "long_prompt_rate",
            Self::LargeContext => "large_context",
        })
    }
}

/// Removes one cause after another from a message, so that no dollar is saved twice. `rates` are those that it paid.
pub fn savings(call: Call, rates: &Rates, miss: Option<Miss>, mut take: impl FnMut(Avoidable, Usd)) {
    let message = call.message;
    let is_large = message.tokens.prompt() > LARGE_CONTEXT_TOKENS && message.is_one_call();
    if miss.is_none() && !is_large && !message.has(Marks::HASTE) && rates.above_prompt.is_none() {
        return;
    }
    let mut cost = rates.cost(message).total();
    let mut remove = |cause, rates: &Rates, tokens| {
        let lower = rates.cost_of(tokens, message).total();
        if lower < cost {
            take(cause, cost.above(lower));
            cost = lower;
        }
    };
    let mut tokens = message.tokens.wide();
    let standard = Message { marks: message.marks - Marks::HASTE, ..*message };
    let standard_rates = if message.has(Marks::HASTE) { call.model.rates(&standard) } else { *rates };
    remove(Avoidable::FastRate, &standard_rates, tokens);
    if let Some(miss) = miss {
        tokens = cache::with_hit(tokens, miss.tokens);
        remove(Avoidable::CacheMiss(miss.kind), &standard_rates, tokens);
    }
    let short = Message { tokens: Tokens::default(), ..standard };
    let short_rates = standard_rates.above_prompt.map_or(standard_rates, |_| call.model.rates(&short));
    remove(Avoidable::LongPromptRate, &short_rates, tokens);
    if is_large {
        remove(Avoidable::LargeContext, &short_rates, within_large_context(tokens));
    }
}

/// The counts without what exceeds a large context.
pub fn within_large_context(tokens: Tokens) -> Tokens {
    cache::without_oldest(tokens, tokens.prompt().saturating_sub(LARGE_CONTEXT_TOKENS))
}
