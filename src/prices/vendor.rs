//! Whose usage a call is: who bills it, and whose limits it uses up.

use super::names::Route;
use super::{Model, spellings};
use crate::agents::RESELLERS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Anthropic,
    OpenAi,
    OpenRouter,
    /// A cloud, a gateway or a reseller, whoever made the model.
    Other,
    /// The route is free or local.
    Nobody,
}

impl Vendor {
    /// Whether a subscription to an agent can cover its calls to this vendor.
    pub fn is_on_plan_of(self, agent: &str) -> bool {
        match agent {
            "claude" => self == Self::Anthropic,
            "codex" => self == Self::OpenAi,
            _ => self != Self::Nobody,
        }
    }

    pub fn of(agent: &str, model: &Model) -> Self {
        if model.route() != Route::Paid {
            return Self::Nobody;
        }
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
            Self::Other
        } else if id.contains('/') {
            Self::OpenRouter
        } else if model.is_anthropic() {
            Self::Anthropic
        } else if is_openais(model) {
            Self::OpenAi
        } else {
            Self::Other
        }
    }
}

fn is_openais(model: &Model) -> bool {
    let id = model.id.to_lowercase();
    let is_listed_there = model.listed.as_ref().is_some_and(|listed| listed.name.starts_with("openai/"));
    // OpenAI publishes the weights of gpt-oss, and others sell it.
    (is_listed_there || id.starts_with("gpt-") || id.starts_with("codex-")) && !id.contains("gpt-oss")
}
