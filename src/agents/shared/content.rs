//! The content of a chat message: a string, or a list of blocks that hold text, tool calls and their results.

use super::turns::ToolUse;
use crate::ingest::json::{Field, Raw, TextOrList, records};
use crate::ingest::scan::{self, End};
use crate::model::message::Damaged;

records! {
    Block<'a> {
        "type" => kind: Raw<'a>,
        "text" => text: Raw<'a>,
        "id" | "tool_use_id" => id: Raw<'a>,
        "name" => name: Raw<'a>,
        "arguments" | "input" | "args" => arguments: Raw<'a>,
        /// Qwen Code and Goose keep a call's name and arguments further down.
        "functionCall" | "toolCall" | "value" => call: Option<Box<Block<'a>>>,
    }
}

#[derive(Default)]
pub struct Content<'a>(TextOrList<'a, Block<'a>>);

impl<'a> Field<'a> for Content<'a> {
    fn read(&mut self, json: &'a str, at: usize, depth: u8) -> End {
        self.0.read(json, at, depth)
    }
}

impl<'a> Content<'a> {
    /// Still encoded, since most are long and never needed.
    pub fn texts(&self) -> impl DoubleEndedIterator<Item = Raw<'a>> {
        let in_blocks = self.0.list.iter().map(|block| block.text);
        [self.0.text].into_iter().chain(in_blocks).filter(|text| text.is_set())
    }

    /// The first text that the client did not add for the model's sake.
    pub fn words(&self) -> String {
        self.texts().find(|text| !is_reminder(*text)).unwrap_or_default().text().into_owned()
    }

    /// Whether there is any such text.
    pub fn has_words(&self) -> bool {
        self.texts().any(|text| !is_reminder(text))
    }

    pub fn tool_uses(&self) -> Vec<ToolUse<'a>> {
        let calls = self.0.list.iter().filter(|block| block.is_call()).map(|block| (block, block.innermost()));
        calls
            .filter_map(|(block, call)| {
                let id = if block.id.is_set() { block.id } else { call.id };
                Some(ToolUse { id, name: call.name.get()?, arguments: call.arguments })
            })
            .collect()
    }

    /// The id of the call that each result is for.
    pub fn results(&self) -> impl Iterator<Item = Raw<'a>> {
        let is_result = |block: &&Block| block.kind.is("tool_result") || block.kind.is("toolResponse");
        self.0.list.iter().filter(is_result).map(|block| block.id)
    }
}

impl Block<'_> {
    fn is_call(&self) -> bool {
        self.kind.is("toolCall") || self.kind.is("tool_use") || self.call.is_some()
    }

    fn innermost(&self) -> &Self {
        self.call.as_deref().map_or(self, Self::innermost)
    }
}

pub fn is_reminder(text: Raw) -> bool {
    starts_with(text, "<system-reminder>")
}

/// Whether a string begins with words that need no escapes.
pub fn starts_with(text: Raw, words: &str) -> bool {
    text.json().strip_prefix('"').is_some_and(|rest| rest.starts_with(words))
}

/// Reads text that is one JSON array.
pub fn parse_array<'a, T: Field<'a>>(text: &'a str) -> Result<T, Damaged> {
    let (b'[', start) = scan::token(text.as_bytes(), 0)? else { return Err(Damaged) };
    let mut array = T::default();
    array.read(text, start, 0).map(|_| array)
}
