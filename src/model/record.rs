//! One log's account of a message. A message that was copied has a record in several logs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::message::{Key, Marks, Message};
use super::opening::Preface;
use super::overlap::Overlap;
use super::text::Name;

/// What neighbouring messages share. All but the thread and the model are empty where the log has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Origin {
    pub thread: Name,
    pub model: Name,
    pub provider: Name,
    pub branch: Name,
    pub skill: Name,
    pub mcp_server: Name,
    pub account: Name,
}

/// An origin as a reader finds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place<'a> {
    pub thread: &'a str,
    pub model: &'a str,
    pub provider: &'a str,
    pub branch: &'a str,
    /// The skill that was in use.
    pub skill: &'a str,
    /// The MCP server whose result the message answers.
    pub mcp_server: &'a str,
    /// Whose plan the message used. See [`super::account`].
    pub account: &'a str,
}

impl Origin {
    pub fn place(&self) -> Place<'_> {
        Place {
            thread: &self.thread,
            model: &self.model,
            provider: &self.provider,
            branch: &self.branch,
            skill: &self.skill,
            mcp_server: &self.mcp_server,
            account: &self.account,
        }
    }

    /// Most parts are empty, and an empty string can point at no memory. Comparing one then takes processors with
    /// AVX-512 long enough to cost a first reading a twelfth of its time.
    pub fn is_at(&self, place: Place) -> bool {
        let is_same = |(own, other): (&str, &str)| own.len() == other.len() && (own.is_empty() || own == other);
        self.place().parts().into_iter().zip(place.parts()).all(is_same)
    }
}

impl<'a> Place<'a> {
    pub fn parts(self) -> [&'a str; 7] {
        [self.thread, self.model, self.provider, self.branch, self.skill, self.mcp_server, self.account]
    }

    /// The text must be clean already.
    pub fn to_origin(self) -> Origin {
        Origin {
            thread: self.thread.into(),
            model: self.model.into(),
            provider: self.provider.into(),
            branch: self.branch.into(),
            skill: self.skill.into(),
            mcp_server: self.mcp_server.into(),
            account: self.account.into(),
        }
    }
}

/// The names of the tools that a message called, in order. They share one string, as most lists are alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tools(Option<Name>);

impl Tools {
    /// Clean text holds no control character.
    pub const SEPARATOR: &str = "\n";
    /// Lists past this length stem from a gateway that gives all its replies one id. They stop growing.
    const MAX_BYTES: usize = 4096;

    /// From clean names with `SEPARATOR` between them.
    pub fn from_joined(names: &str) -> Self {
        Self((!names.is_empty()).then(|| names.into()))
    }

    /// From names as a log has them. Some models put a call's arguments into its name, and those must not be kept.
    pub fn from_names(names: &[&str]) -> Self {
        let mut joined = String::new();
        for name in names.iter().filter(|name| !name.is_empty()) {
            if joined.len() < Self::MAX_BYTES {
                joined += if joined.is_empty() { "" } else { Self::SEPARATOR };
                joined += tool_name(name);
            }
        }
        Self::from_joined(&joined)
    }

    pub fn joined(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        // Names are too short for `str::split`, which sets up a search for each.
        let mut rest = self.joined();
        std::iter::from_fn(move || {
            let end = rest.bytes().position(|byte| byte == b'\n').unwrap_or(rest.len());
            let name = (!rest.is_empty()).then(|| &rest[..end]);
            rest = rest.get(end + 1..).unwrap_or_default();
            name
        })
    }

    pub fn count(&self) -> usize {
        self.names().count()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Takes in the tools of later lines.
    pub fn extend(&mut self, later: &Self) {
        if self.is_empty() {
            self.clone_from(later);
        } else if !later.is_empty() && self.joined().len() < Self::MAX_BYTES {
            *self = Self::from_joined(&[self.joined(), Self::SEPARATOR, later.joined()].concat());
        }
    }

    /// Takes in another sighting of the same list, which may be more complete.
    pub fn merge(&mut self, other: &Self) {
        if other.joined().len() > self.joined().len() {
            self.clone_from(other);
        }
    }
}

/// The start of a text, as far as it can be a tool's name.
pub fn tool_name(text: &str) -> &str {
    /// Providers allow 64 or 128.
    const MAX_BYTES: usize = 128;
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    let text = text.trim_start();
    let text = &text[..text.floor_char_boundary(MAX_BYTES)];
    // Clients put these between a server's name and its tool's. Anywhere else they begin a path or an address.
    let joins_words =
        |at: usize, c: char| matches!(c, '.' | ':' | '/') && at > 0 && text[at + 1..].starts_with(is_word);
    let end = text.char_indices().find(|&(at, c)| !is_word(c) && !joins_words(at, c));
    match &text[..end.map_or(text.len(), |(at, _)| at)] {
        "" => "unknown",
        name => name,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub message: Message,
    pub origin: Arc<Origin>,
    pub tools: Tools,
    pub preface: Preface,
    /// The version of the agent's rule that counted it.
    pub reader_version: u32,
    /// Whether the log may no longer hold all of its lines. Only history can then vouch for its counts.
    pub has_lost_lines: bool,
    pub overlap: Option<Box<Overlap>>,
}

impl Record {
    pub fn new(message: Message, origin: Arc<Origin>) -> Self {
        let (tools, preface) = Default::default();
        Self { message, origin, tools, preface, reader_version: 0, has_lost_lines: false, overlap: None }
    }

    pub fn is_share(&self) -> bool {
        self.message.has(Marks::ESTIMATED_SHARE)
    }

    pub fn is_sum(&self) -> bool {
        matches!(self.overlap.as_deref(), Some(Overlap::Sum(_)))
    }

    /// What no corrected rule changes about a call. It finds a message again after a rule has changed its keys.
    pub fn trace(&self) -> Key {
        trace(Key::of(&*self.origin.thread), &self.message)
    }

    /// Takes in lines that come later in the same log.
    pub fn extend(&mut self, later: &Self) {
        if self.message.has(Marks::INFERRED_MODEL | Marks::COPY) && later.message.doubt() < self.message.doubt() {
            self.origin = later.origin.clone();
        }
        self.message.extend(&later.message);
        self.tools.extend(&later.tools);
        self.preface.merge(later.preface);
    }

    /// Takes in a later reading of the same lines, which may know more of them. Repeating it changes nothing.
    pub fn merge(&mut self, again: &Self) {
        let is_same_witness =
            again.message.doubt() == self.message.doubt() && again.origin.thread == self.origin.thread;
        if is_same_witness || again.message.doubt() < self.message.doubt() {
            self.origin = again.origin.clone();
        }
        self.message.merge(&again.message);
        self.tools.merge(&again.tools);
        self.preface.merge(again.preface);
        self.overlap = self.overlap.take().or_else(|| again.overlap.clone());
    }
}

/// See `Record::trace`. `thread` is the hash of the thread's id.
pub fn trace(thread: Key, message: &Message) -> Key {
    let mut bytes = [0; 16];
    bytes[..8].copy_from_slice(&message.at.millis().to_le_bytes());
    bytes[8..].copy_from_slice(&message.tokens.prompt().to_le_bytes());
    thread.and(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_named_only_as_far_as_it_has_a_name() {
        for name in ["Bash", "mcp__db__run-query", "github/list_issues", "functions.exec:1", "読む"] {
            assert_eq!(tool_name(name), name);
        }
        for (text, name) in [
            ("Bash<arg_key>command</arg_key>", "Bash"),
            (" psql postgres://app:pw@db", "psql"),
            ("https://app:pw@db", "https"),
            ("read({\"path\": 1})", "read"),
            ("run\n\x1b[2J", "run"),
            ("/home/dev/secret.sh", "unknown"),
        ] {
            assert_eq!(tool_name(text), name);
        }
    }
}
