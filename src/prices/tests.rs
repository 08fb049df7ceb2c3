use proptest::prelude::*;

use super::names::MAKERS;
use super::*;
use crate::model::calendar::{DAY_MS, HOUR_MS, MINUTE_MS};

fn prices() -> Prices {
    Prices::embedded(Overrides::default()).unwrap()
}

fn model(prices: &Prices, provider: &str, id: &str) -> Model {
    prices.model(&provider.into(), &id.into())
}

fn december() -> Timestamp {
    Timestamp::parse("2026-12-10T12:00:00Z").unwrap()
}

fn rates(model: &Model, marks: Marks) -> Option<Rates> {
    Some(model.listed.as_ref()?.tariff.rates(december(), 0, marks))
}

/// The listing, and the dollars for a million tokens of input.
fn summary(model: &Model) -> Option<(&str, f64)> {
    Some((&model.listed.as_ref()?.name, rates(model, Marks::empty())?.tokens.input as f64 / 1e6))
}

#[test]
fn every_spelling_finds_its_model_and_service() {
    let prices = prices();
    for (provider, id, listing, input) in [
        ("", "claude-opus-5-5[1m]", "anthropic/claude-opus-5-5", 4.0),
        ("", "claude-opus-4-5@20251101", "anthropic/claude-opus-4-5", 5.0),
        ("", "claude-3-5-sonnet-v2@20241022", "anthropic/claude-3-5-sonnet", 3.0),
        ("google-vertex", "claude-opus-5@default", "anthropic/claude-opus-5", 5.0),
        ("", "claude-opus-4.6-1m-internal", "anthropic/claude-opus-4-6", 5.0),
        ("", "claude-opus-4.6-fast", "anthropic/claude-opus-4-6", 30.0),
        ("github-copilot", "claude-opus-4.8-fast", "anthropic/claude-opus-4-8", 10.0),
        ("", "claude-opus-4-5-20251101-thinking", "anthropic/claude-opus-4-5", 5.0),
        ("google", "antigravity-claude-opus-4-5-thinking-high", "anthropic/claude-opus-4-5", 5.0),
        ("", "gemini-claude-sonnet-4-5", "anthropic/claude-sonnet-4-5", 3.0),
        ("sap-ai-core", "anthropic--claude-4.6-sonnet", "anthropic/claude-sonnet-4-6", 3.0),
        ("openrouter", "anthropic/claude-haiku-4.5:nitro", "anthropic/claude-haiku-4-5", 1.0),
        ("", "claude-mythos-5-1[1m]", "anthropic/claude-fable-5-1", 10.0),
        ("", "global.anthropic.claude-sonnet-4-5-20250929-v1:0", "anthropic/claude-sonnet-4-5", 3.0),
        ("", "eu.anthropic.claude-opus-4-5-20251101-v1:0", "aws/regional.anthropic.claude-opus-4-5-v1:0", 5.5),
        ("", "us-gov.anthropic.claude-mythos-5", "anthropic/claude-fable-5", 11.0),
        ("amazon-bedrock", "openai.gpt-5.5", "aws/openai.gpt-5.5", 5.5),
        ("amazon-bedrock", "us.openai.gpt-6.2-sol", "aws/regional.openai.gpt-6.2-sol", 2.2),
        ("amazon-bedrock", "global.openai.gpt-6.2-sol", "openai/gpt-6.2-sol", 2.0),
        ("amazon-bedrock", "openai.gpt-oss-120b-1:0", "aws/openai.gpt-oss-120b-1:0", 0.15),
        ("amazon-bedrock", "us.amazon.nova-pro-v1:0", "aws/amazon.nova-pro-v1:0", 0.8),
        ("openai", "gpt-5.5-fast", "openai/gpt-5.5", 12.5),
        ("", "openai/gpt-5.5-high-fast", "openai/gpt-5.5", 12.5),
        ("", "gpt-5.5-fast-medium", "openai/gpt-5.5", 12.5),
        ("", "gpt-5.2-codex(xhigh)", "openai/gpt-5.2", 1.75),
        ("", "gemini-3.1-pro-preview-customtools", "google/gemini-3.1-pro-preview", 2.0),
        ("", "antigravity-gemini-3.1-pro-low", "google/gemini-3.1-pro-preview", 2.0),
        ("", "grok-4.5-fast", "cursor/grok-4.5-fast", 4.0),
        ("", "kimi-k2-thinking", "moonshotai/kimi-k2-thinking", 0.6),
        ("", "glm-5.3:cloud[1m]", "zai/GLM-5.3", 1.4),
        ("", "kimi-code/k3", "moonshotai/kimi-k3", 3.0),
        ("", "k3.1-pro-highspeed", "moonshotai/kimi-k3.1-pro-highspeed", 4.0),
        ("kimi-code-plan-global", "k3-256k", "moonshotai/kimi-k3", 3.0),
        ("", "k3-agent", "moonshotai/kimi-k3", 3.0),
        ("", "k2d6-agent", "moonshotai/kimi-k2.6", 0.95),
        ("", "grok-4.5-build", "x-ai/grok-4.5", 2.0),
        ("", "claude-sonnet-4-5-20250929:1m", "anthropic/claude-sonnet-4-5", 3.0),
        ("", "gpt-5.5:high", "openai/gpt-5.5", 5.0),
        ("opencode", "deepseek-v4.1-flash", "deepseek/deepseek-flash", 0.15),
        ("openai", "gpt-5.3-codex-spark", "openai/gpt-5.3-codex-spark", 1.75),
        // Only the second list has these.
        ("alibaba", "qwen4-max", "alibaba/qwen4-max", 1.5),
        ("", "qwen3.7-plus", "alibaba/qwen3.7-plus", 0.4),
        ("xiaomi", "mimo-v2.6-pro", "xiaomi/mimo-v2.6-pro", 0.435),
        ("openai", "gpt-daybreak-red-latest", "openai/gpt-daybreak-red-latest", 12.5),
        ("fireworks-ai", "accounts/fireworks/models/kimi-k3", "fireworks/kimi-k3", 3.0),
    ] {
        assert_eq!(summary(&model(&prices, provider, id)), Some((listing, input)), "{id}");
    }
}

#[test]
fn a_model_that_only_resembles_a_listed_one_is_unpriced() {
    let prices = prices();
    for id in [
        "claude-opus-5-7-thinking",
        "claude-opus-4-5-turbo",
        "claude-haiku-4-5-fast",
        "us.anthropic.claude-opus-9",
        "qwen3.5-27b-claude-4.6-opus",
        "kimi-k3-max",
        "kimi-for-coding",
        "codex-auto-review",
        "-fast",
        "",
    ] {
        assert_eq!(summary(&model(&prices, "", id)), None, "{id}");
    }
}

#[test]
fn every_makers_id_is_found() {
    let prices = prices();
    let is_plain = |(provider, id): &(String, String)| MAKERS.contains(&&**provider) && !id.contains(':');
    for (_, id) in prices.listed_ids().filter(is_plain) {
        assert!(model(&prices, "", &id).listed.is_some(), "{id}");
    }
}

#[test]
fn a_message_marked_as_regional_costs_what_bedrock_lists() {
    let prices = prices();
    let regional_ids = prices.listed_ids().filter_map(|(_, id)| Some(id.strip_prefix("regional.")?.to_owned()));
    let claudes: Vec<String> = regional_ids.filter(|id| id.starts_with("anthropic.")).collect();
    assert!(claudes.len() > 20);
    for id in claudes {
        let by_id = rates(&model(&prices, "", &format!("us.{id}")), Marks::REGIONAL).unwrap().tokens;
        let by_mark = rates(&model(&prices, "", &format!("global.{id}")), Marks::REGIONAL).unwrap().tokens;
        assert_eq!((by_mark.input, by_mark.output), (by_id.input, by_id.output), "{id}");
    }
}

#[test]
fn a_free_or_local_model_finds_its_paid_listing() {
    let prices = prices();
    for (provider, id, listing) in [
        ("opencode", "kimi-k2.5-free", Some("moonshotai/kimi-k2.5")),
        ("opencode", "glm-5.3", Some("zai/GLM-5.3")),
        ("openrouter", "qwen/qwen3-coder:free", Some("openrouter/qwen/qwen3-coder")),
        ("ollama", "gpt-oss:20b", Some("openai/gpt-oss-20b")),
        ("", "qwen3:8b-q4_K_M", Some("openrouter/qwen/qwen3-8b")),
        ("", "deepseek-r1:8b", None),
        ("opencode", "big-pickle", None),
    ] {
        let paid = prices.paid_equivalent(&model(&prices, provider, id));
        assert_eq!(paid.as_ref().and_then(summary).map(|(name, _)| name), listing, "{id}");
        assert!(paid.iter().all(|paid| paid.tariff_for(Marks::FREE).is_ok()), "{id}");
    }
}

#[test]
fn a_range_has_one_price_unless_a_rate_changes_within_it() {
    let prices = prices();
    let is_one = |id, hours: i64, longest| {
        let times = december()..=december().plus(hours * HOUR_MS);
        model(&prices, "", id).price_throughout(times, 0..=longest, Marks::empty()).is_some()
    };
    assert!(is_one("claude-opus-4-6", 500, 900_000));
    assert!(is_one("claude-haiku-5-5", 1, 100_000));
    assert!(!is_one("claude-haiku-5-5", 1, 100_001));
    assert!(is_one("deepseek-v4-pro", 11, 0));
    assert!(!is_one("deepseek-v4-pro", 24, 0));
    assert!(!is_one("gemini-3.8-flash", 30 * 24, 0));
}

proptest! {
    #[test]
    fn the_price_of_a_range_is_that_of_every_message_in_it(
        id in prop::sample::select(&["claude-opus-4-6", "gpt-5.6-sol", "deepseek-v4-pro", "gemini-3.8-flash"]),
        marks in any::<u32>().prop_map(|bits| Marks::from_bits_truncate(bits) - Marks::FREE),
        start_ms in -330 * DAY_MS..30 * DAY_MS,
        length_ms in prop_oneof![0..300 * MINUTE_MS, 0..100 * DAY_MS],
        prompts in (0..300_000u64, 0..300_000u64),
    ) {
        let model = model(&prices(), "", id);
        let first = december().plus(start_ms);
        let (shortest, longest) = (prompts.0.min(prompts.1), prompts.0.max(prompts.1));
        if let Some(price) = model.price_throughout(first..=first.plus(length_ms), shortest..=longest, marks) {
            let tariff = model.listed.unwrap().tariff;
            for at in (0..=50).map(|step| first.plus(length_ms * step / 50)) {
                for prompt in [shortest, shortest.midpoint(longest), longest] {
                    prop_assert_eq!(price, Price::Listed(tariff.rates(at, prompt, marks & Marks::PRICED)));
                }
            }
        }
    }
}
