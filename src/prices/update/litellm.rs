//! Turns LiteLLM's data into listings. Only the makers' own models are kept, and what OpenCode sells.
//!
//! The data has thousands of entries from many hands. One that cannot be read leaves its model unpriced, and costs the
//! others nothing.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::model::calendar::Day;
use crate::prices::catalog::{Listing, Offer, RATE_NAMES, Rate, Tier};
use crate::prices::names;

type Fields = Map<String, Value>;

/// Their name for a provider, ours, and how the ids of its own models start. Some makers sell others' models too.
const PROVIDERS: [(&str, &str, &[&str]); 13] = [
    ("anthropic", "anthropic", &["claude"]),
    ("openai", "openai", &[""]),
    ("gemini", "google", &["gem"]),
    ("xai", "x-ai", &["grok"]),
    ("deepseek", "deepseek", &["deepseek"]),
    ("zai", "zai", &["glm"]),
    ("moonshot", "moonshotai", &["kimi", "moonshot"]),
    ("minimax", "minimax", &["minimax"]),
    ("mistral", "mistral", &["mistral", "codestral", "devstral", "magistral", "ministral"]),
    ("dashscope", "alibaba", &["qwen", "qwq"]),
    ("xiaomi_mimo", "xiaomi", &["mimo"]),
    ("tencent", "tencent", &["hy"]),
    ("opencode_go", "opencode", &[""]),
];

/// Their names for the first five rates in `RATE_NAMES`, which are in dollars for one token.
const THEIR_RATE_NAMES: [&str; 5] = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
    "cache_creation_input_token_cost_above_1hr",
];

/// Our name for a service, and how the names of its rates end.
const SERVICES: [(&str, &str); 4] =
    [("fast", "_priority"), ("ultrafast", "_ultrafast"), ("flex", "_flex"), ("batch", "_batches")];

pub fn convert(models: &Fields) -> Vec<Listing> {
    // Many models stand twice, with and without their provider before the id.
    let listings = models.iter().filter_map(|(key, model)| listing(key, model.as_object()?));
    let distinct: BTreeMap<_, _> = listings.map(|one| ((one.provider.clone(), one.names.clone()), one)).collect();
    distinct.into_values().collect()
}

fn listing(key: &str, model: &Fields) -> Option<Listing> {
    let theirs = model.get("litellm_provider")?.as_str()?;
    let (_, provider, families) = PROVIDERS.iter().find(|(name, ..)| *name == theirs)?;
    let id = key.strip_prefix(&format!("{theirs}/")).unwrap_or(key);
    let name = names::normal(id);
    let is_wanted = matches!(model.get("mode")?.as_str()?, "chat" | "responses")
        && families.iter().any(|family| name.starts_with(family))
        // Such an id is of one region.
        && !id.contains('/')
        // A listing cannot say that a rate holds only on some days of the week.
        && !model.contains_key("off_peak_pricing");
    if !is_wanted {
        return None;
    }
    let mut offers = offers_from(None, model)?;
    let mut changed = model.clone();
    for change in model.get("scheduled_pricing").and_then(Value::as_array).into_iter().flatten() {
        let day = Day::parse(change.get("effective_at")?.as_str()?.get(..10)?)?;
        changed.extend(change.as_object()?.clone());
        // Among the offers for a service, the first that applies wins.
        let (standard, services): (Vec<_>, Vec<_>) =
            offers_from(Some(day), &changed)?.into_iter().partition(|offer| offer.service.is_none());
        offers = services.into_iter().chain(offers).chain(standard).collect();
    }
    Some(Listing { names: vec![name], provider: (*provider).into(), id: id.into(), offers })
}

/// The standard offer and those for services. Zero stands for a price that nobody has filled in, and gives none.
fn offers_from(day: Option<Day>, model: &Fields) -> Option<Vec<Offer>> {
    let offer = |service: Option<&str>, ending: &str| {
        let named = RATE_NAMES.iter().zip(THEIR_RATE_NAMES);
        let rates: BTreeMap<String, Rate> =
            named.filter_map(|(&ours, theirs)| Some((ours.into(), rate(model, theirs, ending)?))).collect();
        let is_usable =
            rates.contains_key("input") && rates.contains_key("output") && rates.values().all(Rate::is_plausible);
        let from = day.map(|day| day.to_string());
        is_usable.then(|| Offer { service: service.map(String::from), from, minutes: None, rates })
    };
    let services = SERVICES.iter().filter_map(|(service, ending)| offer(Some(service), ending));
    Some([offer(None, "")?].into_iter().chain(services).collect())
}

/// Rates for long prompts are either a table, or fields such as `input_cost_per_token_above_200k_tokens`.
fn rate(model: &Fields, name: &str, ending: &str) -> Option<Rate> {
    // Rounding drops the noise of binary fractions.
    let per_million = |value: &Value| Some((value.as_f64().filter(|&rate| rate != 0.0)? * 1e12).round() / 1e6);
    let field = format!("{name}{ending}");
    let in_row = |row: &Value| {
        Some(Tier { start: row.get("range")?.get(0)?.as_f64()? as u64, price: per_million(row.get(&field)?)? })
    };
    let in_field = |(key, value): (&String, &Value)| {
        let size = key.strip_prefix(name)?.strip_prefix("_above_")?.strip_suffix(ending)?.strip_suffix("k_tokens")?;
        Some(Tier { start: size.parse::<u64>().ok()?.checked_mul(1000)?, price: per_million(value)? })
    };
    let rows = model.get("tiered_pricing").and_then(Value::as_array).into_iter().flatten();
    let (first, tiers): (Vec<Tier>, Vec<Tier>) =
        rows.filter_map(in_row).chain(model.iter().filter_map(in_field)).partition(|tier| tier.start == 0);
    let base = first.first().map(|tier| tier.price).or_else(|| per_million(model.get(&field)?))?;
    Some(if tiers.is_empty() { Rate::Flat(base) } else { Rate::Tiered { base, tiers } })
}
