//! The models behind Antigravity's numbers and serving names.

use crate::model::text;
use crate::system::files;

/// The model behind a name, without its effort level or serving variant. The router's label names none.
pub fn model_name(name: &[u8]) -> Option<String> {
    let name = text::name(&files::as_text(name));
    let endings = ["-extra-low", "-high", "-medium", "-low", "-thinking", "-tiered", "-exp-b", "-n"];
    let model = match endings.iter().fold(&*name, |name, ending| name.strip_suffix(ending).unwrap_or(name)) {
        "" | "gemini-default" => return None,
        name if name.starts_with("MODEL_") => return None,
        "gemini-pro-default" | "gemini-pro-agent" => "gemini-3.1-pro",
        "gemini-3-flash" | "gemini-3-flash-c" => "gemini-3-flash-preview",
        "gemini-3-flash-a" | "gemini-3-flash-b" | "gemini-3-flash-agent" => "gemini-3.5-flash",
        name => name,
    };
    Some(model.into())
}

pub fn model_by_number(number: u32) -> Option<&'static str> {
    Some(match number {
        342 => "gpt-oss-120b",
        1016 | 1036 | 1037 => "gemini-3.1-pro",
        1018 | 1047 | 1084 => "gemini-3-flash-preview",
        1020 | 1132 | 1133 | 1187 => "gemini-3.5-flash",
        1026 => "claude-opus-4-6",
        1035 => "claude-sonnet-4-6",
        1050 => "gemini-3.1-flash-lite",
        1071..=1073 => "gemini-3.6-flash",
        1298..=1300 => "gemini-3.7-flash",
        1318..=1320 => "gemini-3.8-flash",
        1402 => "claude-opus-5-5",
        1417..=1419 => "gemini-4-argon",
        _ => return None,
    })
}
