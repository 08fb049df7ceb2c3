//! Turns the genai-prices data into listings.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use crate::model::calendar::Day;
use crate::prices::catalog::{Listing, Offer, RATE_NAMES, Rate};
use crate::prices::names;

/// Their names for the rates in `RATE_NAMES`.
const THEIR_RATE_NAMES: [&str; 6] =
    ["input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "web_searches_kcount"];

#[derive(Deserialize)]
struct Provider {
    id: String,
    models: Vec<Model>,
}

#[derive(Deserialize)]
struct Model {
    id: String,
    #[serde(default)]
    r#match: Value,
    /// One set of rates, or a list of `Conditional`.
    #[serde(default)]
    prices: Value,
    price_variants: Option<Vec<Conditional>>,
}

#[derive(Default, Deserialize)]
struct Conditional {
    #[serde(default)]
    when: BTreeMap<String, Value>,
    constraint: Option<BTreeMap<String, String>>,
    prices: Value,
}

pub fn convert(mut data: Value) -> Result<Vec<Listing>> {
    // Version 3 wraps the list that version 2 has at the top.
    let providers = Vec::<Provider>::deserialize(data.get_mut("providers").map(Value::take).unwrap_or(data))?;
    let mut listings = Vec::new();
    for provider in providers.iter().filter(|provider| !provider.id.starts_with("huggingface")) {
        for model in &provider.models {
            listings.extend(listing(&provider.id, model).with_context(|| format!("in {}/{}", provider.id, model.id))?);
        }
    }
    Ok(listings)
}

fn listing(provider: &str, model: &Model) -> Result<Option<Listing>> {
    let standard = match &model.prices {
        Value::Array(_) => Vec::<Conditional>::deserialize(&model.prices)?,
        prices => vec![Conditional { prices: prices.clone(), ..Conditional::default() }],
    };
    let mut offers = standard.iter().map(|prices| offer(prices, None)).collect::<Result<Vec<_>>>()?;
    let prices_text = |offer: &Offer| offer.rates.contains_key("input") && offer.rates.contains_key("output");
    // Google lists other makers' models too, whose makers' own prices must win.
    if !offers.iter().any(prices_text) || provider == "google" && !model.id.starts_with("gem") {
        return Ok(None);
    }
    let variants = model.price_variants.iter().flatten();
    let has_priority = variants.clone().any(|variant| variant.when.values().any(|value| value == "priority"));
    for variant in variants.filter(|variant| variant.when.len() == 1) {
        let service = match variant.when.values().next().and_then(Value::as_str) {
            Some("fast") if has_priority => continue,
            Some("priority") => "fast",
            Some(service @ ("fast" | "ultrafast" | "flex" | "batch")) => service,
            _ => continue,
        };
        offers.push(offer(variant, Some(service))?);
    }
    let mut spellings = BTreeSet::from([names::normal(&model.id)]);
    if !model.id.contains("anthropic.") {
        literals(&model.r#match, &mut spellings);
    }
    // Every date of a Claude model has one price.
    spellings.extend(
        spellings.clone().iter().filter(|name| name.contains("claude")).map(|name| names::undated(name).into()),
    );
    Ok(Some(Listing {
        names: spellings.into_iter().collect(),
        provider: provider.into(),
        id: model.id.clone(),
        offers,
    }))
}

/// Their rules match by prefix, which would price an unknown model as a known one. Only the words are kept.
fn literals(rule: &Value, found: &mut BTreeSet<String>) {
    for (kind, value) in rule.as_object().into_iter().flatten() {
        match (kind.as_str(), value) {
            ("or" | "and", Value::Array(rules)) => rules.iter().for_each(|rule| literals(rule, found)),
            ("equals" | "starts_with" | "contains", Value::String(name)) => _ = found.insert(names::normal(name)),
            _ => {}
        }
    }
}

fn offer(conditional: &Conditional, service: Option<&str>) -> Result<Offer> {
    let mut offer = Offer { service: service.map(String::from), ..Offer::default() };
    for (ours, theirs) in RATE_NAMES.iter().zip(THEIR_RATE_NAMES) {
        let Some(value) = conditional.prices.get(theirs).filter(|value| !value.is_null()) else { continue };
        let rate =
            Rate::deserialize(value).ok().filter(Rate::is_plausible).with_context(|| format!("{theirs} is {value}"))?;
        offer.rates.insert((*ours).into(), rate);
    }
    let Some(constraint) = &conditional.constraint else { return Ok(offer) };
    let minute = |name: &str| {
        let mut parts = constraint.get(name)?.split(':').map(|part| part.parse::<u8>().ok().map(u32::from));
        Some(parts.next()?? * 60 + parts.next()??)
    };
    offer.from = constraint.get("start_date").and_then(|date| Day::parse(date)).map(|day| day.to_string());
    offer.minutes = minute("start_time").zip(minute("end_time"));
    if offer.from.is_none() && offer.minutes.is_none() {
        bail!("a price has the unknown condition {constraint:?}");
    }
    Ok(offer)
}
