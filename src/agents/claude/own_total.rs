//! The `cost-state` line: what the client itself says that a session has used, calls without a line included.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::line::Line;
use crate::ingest::json::{Count, records};
use crate::model::calendar::Timestamp;
use crate::model::message::Tokens;
use crate::model::text::{self, Name};
use crate::model::thread::{ModelTotal, OwnTotal};

const REMEMBERED_MODELS: usize = 32;

records! {
    ModelUsage {
        "inputTokens" => input: Count,
        "outputTokens" => output: Count,
        "cacheReadInputTokens" => cache_read: Count,
        "cacheCreationInputTokens" => cache_write: Count,
        "cacheCreationEphemeral1hInputTokens" => cache_write_1h: Count,
        "webSearchRequests" => web_searches: Count,
    }
}

/// A total names models as they were requested, and a message as the server answered.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Spellings {
    answered_by_requested: BTreeMap<Name, Name>,
}

impl Spellings {
    /// The first answer stands, since a later one can be a fallback's.
    pub fn note(&mut self, requested: &str, answered: &str) {
        let requested = without_context_size(requested);
        let known = &mut self.answered_by_requested;
        if known.len() < REMEMBERED_MODELS && !known.contains_key(requested) {
            known.insert(text::name(requested), text::name(answered));
        }
    }

    fn answer_to(&self, requested: &str) -> Name {
        let requested = without_context_size(requested);
        // A model that only subagents used was answered in another log.
        self.answered_by_requested.get(requested).cloned().unwrap_or_else(|| text::name(without_bedrock(requested)))
    }
}

/// `claude-sonnet-5[1m]` is answered as `claude-sonnet-5`.
fn without_context_size(model: &str) -> &str {
    model.split_once('[').map_or(model, |(model, _)| model)
}

/// `us.anthropic.claude-sonnet-5-v1:0` is answered as `claude-sonnet-5`.
fn without_bedrock(model: &str) -> &str {
    let Some((_, bare)) = model.split_once("anthropic.") else { return model };
    bare.rsplit_once("-v").map_or(bare, |(bare, _)| bare)
}

pub(super) fn read(line: &Line, spellings: &Spellings, last_reply_at: Option<Timestamp>) -> Option<OwnTotal> {
    let requested: BTreeMap<String, ModelUsage> = line.model_usage.record().ok()?;
    let mut models: BTreeMap<Name, ModelTotal> = BTreeMap::new();
    for (name, usage) in requested {
        let model = spellings.answer_to(&name);
        let total = models.entry(model.clone()).or_insert(ModelTotal { model, ..ModelTotal::default() });
        total.tokens = total.tokens.plus(Tokens {
            input: usage.input.0,
            output: usage.output.0,
            cache_read: usage.cache_read.0,
            cache_write: usage.cache_write.0,
        });
        total.cache_write_1h = total.cache_write_1h.saturating_add(usage.cache_write_1h.0.min(usage.cache_write.0));
        total.web_searches = total.web_searches.saturating_add(usage.web_searches.0);
    }
    let since = line.start_time.time()?;
    Some(OwnTotal {
        cost_usd: line.total_cost_usd.parse()?,
        tokens: models.values().map(|model| model.tokens.total()).fold(0, u64::saturating_add),
        models: models.into_values().collect(),
        is_of_one_thread: false,
        since,
        after: last_reply_at.unwrap_or(since),
    })
}
