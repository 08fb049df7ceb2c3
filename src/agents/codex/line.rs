//! The fields of a rollout's lines that matter.

use super::limits::RateLimits;
use crate::ingest::json::{Count, Parts, Raw, records};
use crate::model::message::{Marks, Tokens};

records! {
    Line<'a> {
        "timestamp" => timestamp: Raw<'a>,
        "type" => kind: Raw<'a>,
        "payload" => payload: Option<Payload<'a>>,
    }
    Payload<'a> {
        "type" => kind: Raw<'a>,
        "id" => id: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "creator_account_id" => account_id: Raw<'a>,
        "cwd" => cwd: Raw<'a>,
        "git" => git: Raw<'a>,
        "model" => model: Raw<'a>,
        "model_provider" => model_provider: Raw<'a>,
        "source" => source: Raw<'a>,
        "forked_from_id" => forked_from_id: Raw<'a>,
        "parent_thread_id" => parent_thread_id: Raw<'a>,
        "response_id" => response_id: Raw<'a>,
        "thread_id" => thread_id: Raw<'a>,
        "usage" => usage: Option<Usage>,
        "info" => info: Option<Info>,
        "rate_limits" => rate_limits: Option<RateLimits<'a>>,
        "thread_settings" => thread_settings: Option<Settings<'a>>,
        "history_base" => history_base: Raw<'a>,
        "thread_name" => thread_name: Raw<'a>,
        "turn_id" => turn_id: Raw<'a>,
        "started_at" => started_at: Raw<'a>,
        "error" => error: Failure<'a>,
        "codex_error_info" => error_kind: Raw<'a>,
        "message" => message: Raw<'a>,
        "item" => item: Item<'a>,
        "role" => role: Raw<'a>,
        "phase" => phase: Raw<'a>,
        "content" => content: Parts<'a>,
        "call_id" => call_id: Raw<'a>,
        "name" => name: Raw<'a>,
        "namespace" => namespace: Raw<'a>,
        "arguments" => arguments: Raw<'a>,
        "input" => input: Raw<'a>,
        "action" => action: Raw<'a>,
        "cli_version" => cli_version: Raw<'a>,
        "base_instructions" => base_instructions: Raw<'a>,
        "tools" => tools: Raw<'a>,
        "internal_chat_message_metadata_passthrough" => metadata: Raw<'a>,
    }
    Item<'a> {
        "type" => kind: Raw<'a>,
        "content" => content: Parts<'a>,
    }
    Failure<'a> {
        "codex_error_info" => kind: Raw<'a>,
    }
    Info {
        "last_token_usage" => last_token_usage: Option<Usage>,
        "total_token_usage" => total_token_usage: Option<Usage>,
    }
    #[derive(Clone, Copy)]
    Usage {
        "input_tokens" => input_tokens: Count,
        "cached_input_tokens" => cached_input_tokens: Count,
        "cache_write_input_tokens" => cache_write_input_tokens: Count,
        "output_tokens" => output_tokens: Count,
        "total_tokens" => total_tokens: Count,
    }
    Settings<'a> {
        "model" => model: Raw<'a>,
        "model_provider_id" => model_provider_id: Raw<'a>,
        "service_tier" => service_tier: Raw<'a>,
    }
}

impl Usage {
    pub fn tokens(self) -> Tokens {
        let Self { input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens, .. } = self;
        Tokens::from_whole_prompt(input_tokens.0, cached_input_tokens.0, cache_write_input_tokens.0, output_tokens.0)
    }

    pub fn numbers(self) -> [u64; 3] {
        [self.input_tokens.0, self.cached_input_tokens.0, self.output_tokens.0]
    }
}

impl Payload<'_> {
    pub fn is_over_limit(&self) -> bool {
        let is_limit = |kind: &str| kind == "usage_limit_exceeded" || kind.ends_with("_spend_limit_exceeded");
        [self.error_kind, self.error.kind].iter().any(|kind| is_limit(&kind.text()))
    }

    pub fn is_search(&self) -> bool {
        self.action.record::<Item>().is_ok_and(|action| action.kind.is("search"))
    }
}

impl Settings<'_> {
    pub fn tier(&self) -> Marks {
        match &*self.service_tier.text() {
            "priority" | "fast" => Marks::FAST,
            "ultrafast" => Marks::ULTRAFAST,
            "flex" => Marks::FLEX,
            _ => Marks::empty(),
        }
    }
}
