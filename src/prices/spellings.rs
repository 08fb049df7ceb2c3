//! The one rule that turns an id, as some agent or gateway spells it, into a model and a service.
//!
//! An id is `[host:][path/][region.vendor.|gateway-]model[-suffix…]`. It is tried whole first, and then with one known
//! suffix fewer each time, because a suffix can be part of a model's own name, as in `kimi-k2-thinking`. What is left
//! must match a listed name whole: no reading is a different model.

use std::iter::successors;

use super::catalog::Seller;
use super::names::{self, HOST_PREFIXES};
use crate::model::message::Marks;

/// One way to read an id.
#[derive(Debug, PartialEq, Eq)]
pub struct Reading<'a> {
    /// In the spelling of `names::normal`.
    pub name: String,
    /// Whose price for that name is meant.
    pub seller: Seller<'a>,
    pub services: Marks,
}

const SERVICE_SUFFIXES: [(&str, Marks); 4] =
    [("-fast", Marks::FAST), ("-priority", Marks::FAST), ("-ultrafast", Marks::ULTRAFAST), ("-flex", Marks::FLEX)];

/// These leave the rates as they are. Where one ends another, the longer stands first.
#[rustfmt::skip]
const PLAIN_SUFFIXES: [&str; 16] = [
    // The reasoning effort.
    "-none", "-minimal", "-extra-low", "-low", "-extra-high", "-high", "-xhigh", "-thinking",
    // The context, and other variants of one model. Vertex writes `@default`.
    "-1m-internal", "-1m", "-customtools", "-default", "-tiered",
    // OpenRouter's choice among the hosts of one model.
    ":nitro", ":floor", ":exacto",
];

/// The same, but only in some families. In others they name a size or a generation, as in `qwen3-max`.
const FAMILY_SUFFIXES: [(&str, &[&str]); 7] = [
    ("-medium", &["claude", "gpt", "gemini", "grok", "o1", "o3", "o4"]),
    ("-max", &["claude", "gpt"]),
    ("-v1", &["claude"]),
    ("-v2", &["claude"]),
    // What the maker's own agent or plan calls the model.
    ("-build", &["grok"]),
    ("-agent", &["k3", "k2d6"]),
    ("-256k", &["k3"]),
];

/// The words that open a model's own name. What stands before one is a gateway's.
const FAMILIES: [&str; 8] = ["claude", "gpt", "gemini", "grok", "glm", "kimi", "deepseek", "minimax"];

#[rustfmt::skip]
const BEDROCK_VENDORS: [&str; 15] = [
    "amazon", "anthropic", "cohere", "deepseek", "google", "meta", "minimax", "mistral", "moonshotai", "nvidia",
    "openai", "qwen", "writer", "xai", "zai",
];

/// The readings to try, best first. `provider` is empty where the log names none.
pub fn readings<'a>(provider: &'a str, id: &str) -> Vec<Reading<'a>> {
    let id = names::without_brackets(id).to_lowercase();
    let id = names::without_cloud_mark(&id).unwrap_or(&id);
    let id = id.split_once(':').filter(|(host, _)| HOST_PREFIXES.contains(host)).map_or(id, |(_, rest)| rest);
    let (path, last) = id.split_at(id.rfind('/').map_or(0, |slash| slash + 1));
    match BedrockId::parse(last) {
        Some(id) => id.readings(),
        None => plain_readings(provider, &names::normal(path), &names::normal(last)),
    }
}

/// Whether an id has the shape that only Bedrock gives it.
pub fn is_bedrock(id: &str) -> bool {
    let id = id.to_lowercase();
    id.contains("arn:aws") || id.rsplit('/').next().and_then(BedrockId::parse).is_some()
}

/// The names that a bill may have for an id, as `names::canonical` writes them, the most exact first.
pub fn billed_names(id: &str) -> Vec<String> {
    let id = id.to_lowercase();
    let model = names::canonical(BedrockId::parse(&id).map_or(&id, |id| id.model));
    let shortened = shortenings(&model).map(|(name, _)| names::canonical(without_gateway(name)));
    [names::canonical(&id)].into_iter().chain(shortened).collect()
}

fn plain_readings<'a>(provider: &'a str, path: &str, name: &str) -> Vec<Reading<'a>> {
    let mut preferred = Vec::new();
    let mut fallbacks = Vec::new();
    for (name, services) in shortenings(name) {
        if !path.is_empty() {
            // A vendor's prefix is a reseller's spelling. Claude costs the same there, and its maker lists more rates.
            let readings = if name.starts_with("claude") { &mut fallbacks } else { &mut preferred };
            let sellers = [Seller::Named(provider), Seller::OPENROUTER];
            readings.extend(sellers.map(|seller| Reading { name: format!("{path}{name}"), seller, services }));
        }
        preferred.extend(maker_readings(name, services));
        fallbacks.push(Reading { name: name.into(), seller: Seller::Named(provider), services });
    }
    preferred.append(&mut fallbacks);
    preferred
}

/// A name, and what is left of it after each of its suffixes, with the services that those named.
fn shortenings(name: &str) -> impl Iterator<Item = (&str, Marks)> {
    successors(Some((name, Marks::empty())), |&(name, services)| {
        let service = SERVICE_SUFFIXES.iter().find_map(|(suffix, mark)| Some((name.strip_suffix(suffix)?, *mark)));
        let (rest, mark) = service.or_else(|| Some((without_plain_suffix(name)?, Marks::empty())))?;
        Some((rest, services | mark))
    })
}

fn without_plain_suffix(name: &str) -> Option<&str> {
    let is_among = |families: &[&str]| name.split('-').any(|word| families.contains(&word));
    let family_suffixes = FAMILY_SUFFIXES.iter().filter(|(_, families)| is_among(families)).map(|(suffix, _)| suffix);
    let undated = Some(names::undated(name)).filter(|rest| rest.len() < name.len());
    // Gateways also write a suffix after a colon, as in `gpt-5.5:high`.
    let without = |suffix: &&str| {
        name.strip_suffix(suffix).or_else(|| name.strip_suffix(suffix.strip_prefix('-')?)?.strip_suffix(':'))
    };
    undated.or_else(|| PLAIN_SUFFIXES.iter().chain(family_suffixes).find_map(without))
}

/// What a maker may call the model.
fn maker_readings<'a>(name: &str, services: Marks) -> impl Iterator<Item = Reading<'a>> + use<'a> {
    let own = without_gateway(name);
    let mut names = vec![name.to_owned(), own.to_owned()];
    if own.starts_with("claude-") {
        names.push(names::canonical(own));
    } else if own.starts_with("gemini-") {
        names.push(format!("{own}-preview"));
    } else if own.strip_prefix('k').is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit())) {
        // Kimi's plans leave out the family, and its desktop app writes `k2d6` for K2.6.
        let (version, variant) = own.split_at(own.find('-').unwrap_or(own.len()));
        names.push(format!("kimi-{}{variant}", version.replace('d', "-")));
    }
    // An Ollama tag such as `:120b` names the model that lists call `-120b`.
    if own.contains(':') {
        names.push(own.replace(':', "-"));
    }
    names.dedup();
    names.into_iter().map(move |name| Reading { name, seller: Seller::Maker, services })
}

/// A gateway's prefix has only letters. One with a version or a size belongs to a model that is named after another.
fn without_gateway(name: &str) -> &str {
    let letters = name.find(|c: char| !c.is_ascii_alphabetic() && c != '-').unwrap_or(name.len());
    let tails = name[..letters].rmatch_indices('-').map(|(dash, _)| &name[dash + 1..]);
    let opens_with_family = |tail: &&str| tail.split('-').next().is_some_and(|word| FAMILIES.contains(&word));
    tails.into_iter().find(opens_with_family).unwrap_or(name)
}

/// `[region.]vendor.model`
struct BedrockId<'a> {
    region: Option<&'a str>,
    vendor: &'a str,
    model: &'a str,
}

impl<'a> BedrockId<'a> {
    fn parse(id: &'a str) -> Option<Self> {
        let after = |region, rest: &'a str| {
            let (vendor, model) = rest.split_once('.')?;
            BEDROCK_VENDORS.contains(&vendor).then_some(Self { region, vendor, model })
        };
        after(None, id).or_else(|| id.split_once('.').and_then(|(region, rest)| after(Some(region), rest)))
    }

    /// The global endpoint charges the maker's rates. Every other has Bedrock's regional ones.
    fn readings<'any>(&self) -> Vec<Reading<'any>> {
        let is_global = self.region == Some("global");
        let (scope, region_mark) = if is_global { ("global", Marks::empty()) } else { ("regional", Marks::REGIONAL) };
        let name = names::normal(&format!("{}.{}", self.vendor, self.model));
        let mut bedrocks = Vec::new();
        let mut makers = Vec::new();
        for (name, services) in shortenings(&name) {
            let listed_as = [format!("{scope}-{name}"), name.to_owned()];
            bedrocks.extend(listed_as.map(|name| Reading { name, seller: Seller::BEDROCK, services }));
            let model = name.split_once('-').map_or(name, |(_vendor, model)| model);
            makers.extend(maker_readings(model, services | region_mark));
        }
        let in_order = if is_global { [makers, bedrocks] } else { [bedrocks, makers] };
        in_order.into_iter().flatten().collect()
    }
}

/// The id that a free or local model goes by where it is sold.
pub fn paid_id(id: &str) -> String {
    let id = names::without_brackets(id).to_lowercase();
    let id = [":free", "-free", ":local", ":latest"].iter().fold(&*id, |id, mark| id.trim_end_matches(mark));
    let Some((name, tag)) = id.split_once(':') else { return id.into() };
    // The size in an Ollama tag tells models apart. How finely the weights are stored does not.
    let is_precision = |word: &&str| {
        let digits = ["q", "iq", "fp", "bf"].iter().find_map(|letters| word.strip_prefix(letters));
        digits.is_some_and(|digits| digits.starts_with(|c: char| c.is_ascii_digit()))
    };
    let words: Vec<&str> = [name].into_iter().chain(tag.split('-').filter(|word| !is_precision(word))).collect();
    words.join("-")
}
