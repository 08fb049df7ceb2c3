//! Whose bill it is: how it names what it charges for, and which logged usage it can be about.

use super::WEB_SEARCH;
use crate::agents::RESELLERS;
use crate::prices::names::Route;
use crate::prices::{Model, spellings};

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

    /// Whether this issuer charges for an agent's use of a model.
    pub fn bills(self, agent: &str, model: &Model) -> bool {
        model.route() == Route::Paid && (self == Self::Unknown || self == Self::of_usage(agent, model))
    }

    fn of_usage(agent: &str, model: &Model) -> Self {
        let provider = model.provider.to_lowercase();
        let id = model.logged_id.to_lowercase();
        if provider.contains("openrouter") || id.starts_with("openrouter") {
            return Self::OpenRouter;
        }
        // A log that names no provider, or one of these, can still come from any server that speaks their protocol.
        let is_direct = provider.is_empty()
            || ["anthropic", "claude", "openai", "codex"].iter().any(|name| provider.starts_with(name));
        let is_at_a_cloud = spellings::is_bedrock(&id) || id.contains('@') || provider.contains("vertex");
        let is_resold = provider.is_empty() && RESELLERS.iter().any(|reseller| reseller.name == agent);
        if !is_direct || is_at_a_cloud || is_resold {
            Self::Unknown
        } else if id.contains('/') {
            Self::OpenRouter
        } else if model.is_anthropic() {
            Self::Anthropic
        } else if is_openais(model) {
            Self::OpenAi
        } else {
            Self::Unknown
        }
    }
}

fn is_openais(model: &Model) -> bool {
    let id = model.id.to_lowercase();
    let is_listed_there = model.listed.as_ref().is_some_and(|listed| listed.name.starts_with("openai/"));
    // OpenAI publishes the weights of gpt-oss, and others sell it.
    (is_listed_there || id.starts_with("gpt-") || id.starts_with("codex-")) && !id.contains("gpt-oss")
}
