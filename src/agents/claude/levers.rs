//! Claude Code's settings, each spelled as members of the object in its file.

use serde_json::{Map, Value, json};

use crate::model::levers::{Levers, Removal};
use crate::model::text::Name;

/// The client compacts this long before its window is full.
const WINDOW_BUFFER_TOKENS: u64 = 33_000;

pub static LEVERS: Levers = Levers {
    client: "Claude Code",
    known_since: "2.1.358",
    user_file: "~/.claude/settings.json",
    compact_at: |tokens| format!(r#""autoCompactWindow": {}"#, tokens + WINDOW_BUFFER_TOKENS),
    standard_rate: Some(r#""env": {"CLAUDE_CODE_DISABLE_FAST_MODE": "1"}"#),
    cache_lifetime: Some(|is_of_subagents, is_an_hour| {
        let name = if is_of_subagents { "subagentPromptCacheTtl" } else { "promptCacheTtl" };
        format!(r#""{name}": "{}""#, if is_an_hour { "1h" } else { "5m" })
    }),
    removal: Some(Removal {
        project_file: ".claude/settings.local.json",
        setting: removal,
        needed_tools: &[
            "AskUserQuestion",
            "Bash",
            "Edit",
            "EnterPlanMode",
            "ExitPlanMode",
            "Glob",
            "Grep",
            "PowerShell",
            "Read",
            "Skill",
            "StructuredOutput",
            "ToolSearch",
            "Write",
        ],
    }),
};

fn removal(tools: &[Name], skills: &[Name]) -> String {
    let overrides: Map<String, Value> = skills.iter().map(|name| (name.to_string(), "off".into())).collect();
    let members = [
        (!tools.is_empty()).then(|| format!(r#""permissions": {}"#, json!({"deny": tools}))),
        (!skills.is_empty()).then(|| format!(r#""skillOverrides": {}"#, Value::Object(overrides))),
    ];
    members.into_iter().flatten().collect::<Vec<_>>().join(", ").replace("\",\"", "\", \"")
}
