//! A tool call that a model without native tool calls wrote into its reply, as `<read_file><path>a</path></read_file>`.

use std::collections::BTreeMap;

use crate::agents::shared::turns::ToolUse;
use crate::ingest::json::{self, Raw};

pub(super) struct WrittenCall {
    name: String,
    /// As a JSON object. Empty unless they were asked for.
    arguments: String,
}

impl WrittenCall {
    /// The clients run only the first call of a reply.
    pub fn in_reply(text: &str, wants_arguments: bool) -> Option<Self> {
        let text = text.rsplit_once("</thinking>").map_or(text, |(_, after)| after);
        // Every tool's name has an underscore, which tells it from the HTML that a reply may quote.
        let is_tool = |name: &str| name.contains('_') && name != "task_progress";
        let (name, body) = elements(text).find(|(name, _)| is_tool(name))?;
        let arguments = wants_arguments.then(|| serde_json::to_string(&BTreeMap::from_iter(elements(body))).ok());
        Some(Self { name: name.into(), arguments: arguments.flatten().unwrap_or_default() })
    }

    pub fn as_use(&self) -> ToolUse<'_> {
        ToolUse {
            id: Raw::default(),
            name: self.name.as_str().into(),
            arguments: json::parse(&self.arguments).unwrap_or_default(),
        }
    }
}

/// The name and content of each element, at any depth, unless its tag is quoted as code.
fn elements(text: &str) -> impl Iterator<Item = (&str, &str)> {
    // Each tag that is never closed costs a search to the end.
    const MAX_TAGS: usize = 64;
    let tags = text.match_indices('<').filter_map(|(start, _)| {
        let rest = &text[start + 1..];
        let (name, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_lowercase() && c != '_')?);
        let is_quoted = text[..start].ends_with('`');
        (!name.is_empty() && !is_quoted).then_some((name, after.strip_prefix('>')?))
    });
    tags.take(MAX_TAGS).filter_map(|(name, after)| Some((name, after.split_once(&format!("</{name}>"))?.0.trim())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_call_is_the_first_tool_that_the_reply_does_not_just_mention() {
        let reply = "<thinking><list_files></list_files></thinking>Not `<write_to_file>`, and <b>so</b>:\n\
            <read_file>\n<path>cart.py</path>\n</read_file>";
        let call = WrittenCall::in_reply(reply, true).unwrap();
        assert_eq!((&*call.name, &*call.arguments), ("read_file", r#"{"path":"cart.py"}"#));
        assert!(WrittenCall::in_reply("I would use <read_file> for that.", true).is_none());
    }
}
