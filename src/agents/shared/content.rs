//! The content of a chat message: a string, or a list of blocks that hold text, tool calls and their results.

use std::borrow::Cow;

use super::turns::ToolUse;
use crate::ingest::json::{Field, Raw, records};
use crate::ingest::scan::{self, End};

records! {
    Block<'a> {
        "type" => kind: Raw<'a>,
        "text" => text: Raw<'a>,
        "name" => name: Raw<'a>,
        "arguments" | "input" | "args" => arguments: Raw<'a>,
        /// Qwen Code and Goose keep a call's name and arguments further down.
        "functionCall" | "toolCall" | "value" => call: Option<Box<Block<'a>>>,
    }
}

#[derive(Default)]
pub struct Content<'a> {
    blocks: Vec<Block<'a>>,
}

impl<'a> Field<'a> for Content<'a> {
    fn read(&mut self, json: &'a str, at: usize, depth: u8) -> End {
        if json.as_bytes()[at] != b'[' {
            let mut block = Block::default();
            return block.text.read(json, at, depth).inspect(|_| self.blocks.push(block));
        }
        scan::items(json.as_bytes(), at, b']', |start| {
            let mut block = Block::default();
            let end = block.read(json, start, depth)?;
            if block.kind.is_set() || block.text.is_set() || block.call.is_some() {
                self.blocks.push(block);
            }
            Ok(end)
        })
    }
}

impl<'a> Content<'a> {
    pub fn texts(&self) -> impl Iterator<Item = Cow<'a, str>> {
        self.blocks.iter().filter_map(|block| block.text.get())
    }

    /// The first text that the client did not add for the model's sake.
    pub fn words(&self) -> String {
        self.texts().find(|text| !is_reminder(text)).unwrap_or_default().into_owned()
    }

    pub fn tool_uses(&self) -> Vec<ToolUse<'a>> {
        let calls = self.blocks.iter().filter(|block| block.is_call()).map(Block::innermost);
        calls.filter_map(|call| Some(ToolUse { name: call.name.get()?, arguments: call.arguments })).collect()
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

pub fn is_reminder(text: &str) -> bool {
    text.trim_start().starts_with("<system-reminder>")
}
