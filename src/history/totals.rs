//! Agents' own totals as JSON, which is how both the store and exports hold them.

use serde::{Deserialize, Serialize};

use crate::model::calendar::Timestamp;
use crate::model::message::{Key, Tokens};
use crate::model::running_total::SeenTotal;
use crate::model::text;
use crate::model::thread::{ModelTotal, OwnTotal};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct StoredTokens<N = u64> {
    input: N,
    output: N,
    cache_read: N,
    cache_write: N,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredOwnTotal {
    since_ms: i64,
    after_ms: i64,
    cost_usd: f64,
    tokens: u64,
    is_of_one_thread: bool,
    models: Vec<StoredModelTotal>,
}

#[derive(Serialize, Deserialize)]
struct StoredModelTotal {
    model: String,
    tokens: StoredTokens,
    cache_write_1h: u64,
    web_searches: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredSeenTotal {
    counter: u64,
    calls: u64,
    tokens: StoredTokens,
}

impl<N> From<Tokens<N>> for StoredTokens<N> {
    fn from(Tokens { input, output, cache_read, cache_write }: Tokens<N>) -> Self {
        Self { input, output, cache_read, cache_write }
    }
}

impl<N> From<StoredTokens<N>> for Tokens<N> {
    fn from(StoredTokens { input, output, cache_read, cache_write }: StoredTokens<N>) -> Self {
        Self { input, output, cache_read, cache_write }
    }
}

impl From<&OwnTotal> for StoredOwnTotal {
    fn from(total: &OwnTotal) -> Self {
        let model = |one: &ModelTotal| StoredModelTotal {
            model: one.model.to_string(),
            tokens: one.tokens.into(),
            cache_write_1h: one.cache_write_1h,
            web_searches: one.web_searches,
        };
        Self {
            since_ms: total.since.millis(),
            after_ms: total.after.millis(),
            // JSON has no way to write a number that is not finite.
            cost_usd: if total.cost_usd.is_finite() { total.cost_usd } else { 0.0 },
            tokens: total.tokens,
            is_of_one_thread: total.is_of_one_thread,
            models: total.models.iter().map(model).collect(),
        }
    }
}

impl From<StoredOwnTotal> for OwnTotal {
    fn from(total: StoredOwnTotal) -> Self {
        let model = |one: StoredModelTotal| ModelTotal {
            model: text::name(&one.model),
            tokens: one.tokens.into(),
            cache_write_1h: one.cache_write_1h,
            web_searches: one.web_searches,
        };
        Self {
            since: Timestamp::default().plus(total.since_ms),
            after: Timestamp::default().plus(total.after_ms),
            cost_usd: total.cost_usd,
            tokens: total.tokens,
            is_of_one_thread: total.is_of_one_thread,
            models: total.models.into_iter().map(model).collect(),
        }
    }
}

impl From<&SeenTotal> for StoredSeenTotal {
    fn from(seen: &SeenTotal) -> Self {
        Self { counter: seen.counter.0, calls: seen.calls, tokens: seen.tokens.into() }
    }
}

impl From<StoredSeenTotal> for SeenTotal {
    fn from(seen: StoredSeenTotal) -> Self {
        Self { counter: Key(seen.counter), calls: seen.calls, tokens: seen.tokens.into() }
    }
}
