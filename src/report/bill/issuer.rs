//! Whose bill it is: how it names what it charges for, and which logged usage it can be about.

use super::WEB_SEARCH;
use crate::prices::vendor::Vendor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Issuer {
    Anthropic,
    OpenAi,
    OpenRouter,
    /// A plain file, from any provider or gateway.
    Unknown,
}

impl Issuer {
    /// The usage that a bill of this issuer is compared with.
    pub fn scope(self) -> &'static str {
        match self {
            Self::Anthropic => "Usage at Anthropic",
            Self::OpenAi => "Usage at OpenAI",
            Self::OpenRouter => "Usage at OpenRouter",
            Self::Unknown => "Paid models",
        }
    }

    /// What a row charges for, from its cells for the model and for the type of cost.
    pub(super) fn model_of<'a>(self, model: &'a str, cost_type: &'a str) -> &'a str {
        let is_search = |text: &str| text.to_ascii_lowercase().replace('_', " ").contains("web search");
        // A spreadsheet guards `--` with an apostrophe, since it starts like a formula.
        let has_model = model.contains(char::is_alphanumeric);
        match self {
            Self::Anthropic if is_search(cost_type) => WEB_SEARCH,
            Self::Anthropic if !has_model && !model.is_empty() && cost_type.is_empty() => WEB_SEARCH,
            Self::Anthropic if !has_model && !cost_type.eq_ignore_ascii_case("token") => cost_type,
            Self::OpenAi if is_search(model) => WEB_SEARCH,
            // A line item reads `priority | gpt-5.5-2026-04-23, cached input`.
            Self::OpenAi => model.split(',').next().and_then(|item| item.rsplit('|').next()).unwrap_or(model),
            _ => model,
        }
    }

    /// Whether this issuer charges for a vendor's usage.
    pub fn bills(self, vendor: Vendor) -> bool {
        match self {
            Self::Anthropic => vendor == Vendor::Anthropic,
            Self::OpenAi => vendor == Vendor::OpenAi,
            Self::OpenRouter => vendor == Vendor::OpenRouter,
            Self::Unknown => vendor != Vendor::Nobody,
        }
    }
}
