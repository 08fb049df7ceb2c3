//! The forms in which model ids are compared, and what an id says about its route.

use serde::Deserialize;

/// Providers that price their own models, as opposed to those that resell them. The first that lists a name wins.
pub const MAKERS: [&str; 15] = [
    "anthropic",
    "openai",
    "google",
    "x-ai",
    "deepseek",
    "zai",
    "moonshotai",
    "minimax",
    "mistral",
    "alibaba",
    "xiaomi",
    "tencent",
    "meta",
    "cohere",
    "cursor",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    Paid,
    Free,
    Local,
}

/// Clients add the context or the effort in brackets, as in `[1m]` or `(high)`.
pub(super) fn without_brackets(id: &str) -> &str {
    id.split_once(['[', '(']).map_or(id, |(id, _)| id).trim()
}

/// Lower case, with dashes for dots and at signs, and without a Bedrock version or a context suffix.
pub fn normal(id: &str) -> String {
    let id = without_brackets(id).to_lowercase().replace(['.', '@'], "-");
    let bedrock = id.rsplit_once("-v").filter(|(model, version)| {
        model.contains("anthropic-") && version.bytes().all(|byte| byte.is_ascii_digit() || byte == b':')
    });
    bedrock.map_or(&*id, |(model, _)| model).trim_end_matches('-').into()
}

/// A normal name without its `-20251001`, `-2025-10-01` or `-latest`.
pub fn undated(name: &str) -> &str {
    let ends_like = |shape: &str| {
        let (rest, end) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        end.bytes()
            .zip(shape.bytes())
            .all(|(byte, wanted)| byte == wanted || wanted == b'#' && byte.is_ascii_digit())
            .then_some(rest)
    };
    ["-20######", "-20##-##-##", "-latest"].into_iter().find_map(ends_like).unwrap_or(name)
}

/// The same for every spelling of one model, a display name such as `Claude Opus 4.6` included.
pub fn canonical(id: &str) -> String {
    let name = normal(&id.split_whitespace().collect::<Vec<_>>().join("-"));
    let name = name.rsplit('/').next().unwrap_or_default();
    let name = undated(name.find("claude-").map_or(name, |start| &name[start..]));
    // Anthropic has put the family both before and after the version, and has left out a version's final zero.
    let parts: Vec<&str> = name.split('-').collect();
    let is_family = |part: &&str| matches!(*part, "opus" | "sonnet" | "haiku" | "fable" | "mythos");
    match parts.iter().copied().find(is_family) {
        Some(family) => {
            let rest = parts.iter().copied().filter(|part| !is_family(part) && !matches!(*part, "claude" | "0"));
            ["claude", family].into_iter().chain(rest).collect::<Vec<_>>().join("-")
        }
        None => name.into(),
    }
}

/// The numbers in a model's name: 4 and 6 for `claude-opus-4-6`.
pub(super) fn version(id: &str) -> Vec<u32> {
    canonical(id).split('-').filter_map(|part| part.parse().ok()).collect()
}

/// An id without Ollama's mark for its cloud, if it has one.
pub(super) fn without_cloud_mark(id: &str) -> Option<&str> {
    id.strip_suffix(":cloud").or_else(|| id.strip_suffix("-cloud").filter(|rest| rest.contains(':')))
}

/// The route that a provider and a model id point to. `provider` is empty where the log names none.
pub fn route(provider: &str, model: &str) -> Route {
    let provider = provider.to_lowercase();
    let model = without_brackets(model).to_lowercase();
    let runs_here =
        ["ollama", "lmstudio", "lm-studio", "llama.cpp", "llamacpp"].iter().any(|name| provider.starts_with(name));
    let looks_local = model.ends_with(":local") || runs_here || provider.is_empty() && has_ollama_tag(&model);
    if without_cloud_mark(&model).is_some() || provider == "ollama-cloud" {
        Route::Paid
    } else if model.ends_with(":free") || model.ends_with("-free") || model.rsplit('/').next() == Some("big-pickle") {
        Route::Free
    } else if looks_local && !is_closed(&model) {
        Route::Local
    } else {
        Route::Paid
    }
}

/// Whether its maker keeps the weights, so that it cannot run on the user's machine. An open model that is named after
/// its teacher, such as `qwen3.5-27b-claude-4.6-opus`, does not start with that name, or has a size in its id.
fn is_closed(model: &str) -> bool {
    let is_size = |word: &str| word.strip_suffix('b').is_some_and(|number| number.parse::<f32>().is_ok());
    let is_open = model.split(['-', ':', '_']).any(is_size) || model.contains("gguf");
    let name = normal(model.rsplit('/').next().unwrap_or_default());
    let mut words = name.split(['-', ':']).skip_while(|word| HOST_PREFIXES.contains(word));
    let (family, next) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    // Earlier generations, `gpt-oss` and their like have open weights.
    let generation = next.chars().next().and_then(|digit| digit.to_digit(10));
    let is_closed_family = match family {
        "claude" | "gemini" | "o1" | "o3" | "o4" => true,
        "gpt" | "grok" => generation >= Some(3),
        _ => false,
    };
    is_closed_family && !is_open
}

/// `name:tag` is Ollama's spelling, except for Bedrock's versions, OpenAI's fine-tunes and hosted routers' variants.
fn has_ollama_tag(model: &str) -> bool {
    let Some((name, tag)) = model.split_once(':') else { return false };
    let is_size_or_quantisation = tag == "latest" || tag.contains(|c: char| c.is_ascii_digit());
    let is_hosted = HOST_PREFIXES.contains(&name)
        || matches!(name, "arn" | "ft" | "hf")
        || tag.bytes().all(|byte| byte.is_ascii_digit())
        || tag.contains(['/', ':']);
    !is_hosted && (is_size_or_quantisation || !name.contains('/') && !ROUTER_VARIANTS.contains(&tag))
}

pub(super) const HOST_PREFIXES: [&str; 9] =
    ["anthropic", "openai", "google", "vertex", "azure", "bedrock", "openrouter", "xai", "groq"];
const ROUTER_VARIANTS: [&str; 8] = ["nitro", "floor", "online", "thinking", "extended", "exacto", "beta", "batch"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_follow_the_provider_and_the_id() {
        for (provider, model, expected) in [
            ("", "qwen3-coder:30b", Route::Local),
            ("", "hf.co/unsloth/Qwen3-GGUF:Q4_K_M", Route::Local),
            ("", "glm-4.7:cloud", Route::Paid),
            ("", "qwen/qwen3-coder:free", Route::Free),
            ("", "qwen/qwen3-coder:nitro", Route::Paid),
            ("", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", Route::Paid),
            ("", "arn:aws:bedrock:us-east-1:1:application-inference-profile/x", Route::Paid),
            ("", "anthropic:claude-sonnet-4-6", Route::Paid),
            ("", "anthropic.claude-3-5-sonnet-20241022-v2:0:200k", Route::Paid),
            ("", "us.anthropic.claude-sonnet-4-5-20250929-v1:0[1m]", Route::Paid),
            ("", "glm-5.3:cloud[1m]", Route::Paid),
            ("", "qwen/qwen3-coder:free[1m]", Route::Free),
            ("", "mistral:7b", Route::Local),
            ("", "claude-sonnet-4-5-20250929:1m", Route::Paid),
            ("", "anthropic/claude-sonnet-4.5:1m", Route::Paid),
            ("", "gpt-5.5:high", Route::Paid),
            ("", "gemini-3-flash-preview:latest", Route::Paid),
            ("lmstudio", "gpt-4o", Route::Paid),
            ("", "gpt-oss:latest", Route::Local),
            ("ollama", "claude-distill:14b", Route::Local),
            ("lmstudio", "qwen3.5-claude-4.6-opus", Route::Local),
            ("ollama", "qwen3-coder", Route::Local),
            ("ollama-launch", "gpt-oss:120b-CLOUD", Route::Paid),
            ("ollama-cloud", "gpt-oss:120b", Route::Paid),
            ("opencode", "kimi-k2.5-free", Route::Free),
            ("gateway", "gpt-5.4", Route::Paid),
        ] {
            assert_eq!(route(provider, model), expected, "{provider} {model}");
        }
    }

    #[test]
    fn display_names_meet_their_ids() {
        for (display, id) in [
            ("Claude Opus 4.6", "claude-opus-4-6[1m]"),
            ("Claude Haiku 3.5", "claude-3-5-haiku-20241022"),
            ("claude opus 4", "claude-opus-4-0"),
            ("Sonnet 4.5", "global.anthropic.claude-sonnet-4-5-20250929-v1:0"),
            ("GPT-5.4", "openai/gpt-5.4"),
        ] {
            assert_eq!(canonical(display), canonical(id));
        }
        assert_ne!(canonical("Claude Opus 5"), canonical("claude-opus-5-5"));
    }
}
