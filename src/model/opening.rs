//! What a thread's first call sends before the conversation: its parts' sizes and some names, and never any text.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::message::Key;
use super::record::tool_name;
use super::text::Name;

/// Further tools and skills are counted without their names, which bounds what is stored.
const MAX_PIECES: usize = 1000;
/// Where a log shows only some of an opening, that much has a token for every 4.7 bytes.
const BYTES_PER_TEN_TOKENS: u64 = 47;
/// No text is denser. A larger context holds something that its log does not show, such as a picture.
const LEAST_BYTES_PER_TOKEN: u64 = 2;

/// In the order in which a context holds them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Part {
    Tools,
    Server(Name),
    System,
    /// What the log does not show. In older logs that is mostly the tools and the system prompt.
    Unknown,
    Skills,
    Agents,
    Instructions,
    Memory,
    Hooks,
    Environment,
    Prompt,
}

/// History, exports and reports use these words.
const PART_KEYS: [(Part, &str); 10] = [
    (Part::Tools, "tools"),
    (Part::System, "system"),
    (Part::Unknown, "unknown"),
    (Part::Skills, "skills"),
    (Part::Agents, "agents"),
    (Part::Instructions, "instructions"),
    (Part::Memory, "memory"),
    (Part::Hooks, "hooks"),
    (Part::Environment, "environment"),
    (Part::Prompt, "prompt"),
];

impl Part {
    pub fn server(name: &str) -> Self {
        Self::Server(tool_name(name).into())
    }

    /// Where the definition of a tool belongs.
    pub fn of_tool(name: &str) -> Self {
        server_of(name).map_or(Self::Tools, Self::server)
    }

    pub fn from_key(key: &str) -> Self {
        let known = || PART_KEYS.into_iter().find(|(_, own)| *own == key).map_or(Self::Unknown, |(part, _)| part);
        key.strip_prefix("mcp:").map_or_else(known, Self::server)
    }
}

impl fmt::Display for Part {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Server(name) => write!(out, "mcp:{name}"),
            _ => out.write_str(PART_KEYS.iter().find(|(part, _)| part == self).map_or("", |(_, key)| key)),
        }
    }
}

/// The server of an MCP tool, which is logged as `mcp__<server>__<tool>`.
pub fn server_of(tool: &str) -> Option<&str> {
    Some(tool.strip_prefix("mcp__")?.split_once("__")?.0)
}

/// One tool or skill or, without a name, the rest of a part.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Piece {
    pub part: Part,
    pub name: Option<Name>,
    pub bytes: u32,
}

/// What many threads' openings have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opening {
    /// The client's version, or empty.
    pub client: Name,
    /// The part that takes what the pieces leave of the context. `None` where the log shows the whole request.
    pub rest: Option<Part>,
    /// Sorted.
    pieces: Vec<Piece>,
}

/// What a log shows of the text that a client sent with one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preface {
    /// On a thread's first call, its `Opening`. Otherwise `Key::NONE`.
    pub opening: Key,
    /// These two parts differ in every thread, and would make every opening one of its own.
    pub prompt_bytes: u32,
    pub environment_bytes: u32,
    /// On a later call, what the client added by itself since the call before, such as a folder's instructions.
    pub injected_tokens: u32,
}

impl Preface {
    /// Takes in another sighting of the same call.
    pub fn merge(&mut self, other: Self) {
        let injected_tokens = self.injected_tokens.max(other.injected_tokens);
        *self = Self { injected_tokens, ..if self.opening == Key::NONE { other } else { *self } };
    }
}

impl Opening {
    pub fn set_client(&mut self, version: &str) {
        if self.client.is_empty() && version.starts_with(|c: char| c.is_ascii_digit()) {
            self.client = tool_name(version).into();
        }
    }

    /// `name` is that of a tool or skill as the log has it, or empty.
    pub fn add(&mut self, part: Part, name: &str, bytes: usize) {
        let name = (!name.is_empty() && self.pieces.len() < MAX_PIECES).then(|| tool_name(name).into());
        let part = if matches!(part, Part::Server(_)) && self.pieces.len() >= MAX_PIECES { Part::Tools } else { part };
        let bytes = bytes.try_into().unwrap_or(u32::MAX);
        match self.pieces.binary_search_by(|known| (&known.part, &known.name).cmp(&(&part, &name))) {
            Ok(place) => self.pieces[place].bytes = self.pieces[place].bytes.saturating_add(bytes),
            Err(place) if bytes > 0 => self.pieces.insert(place, Piece { part, name, bytes }),
            Err(_) => {}
        }
    }

    /// Adds a listing in which each skill starts a line with `- <name>:`. `is_skill` tells those from other lists.
    pub fn add_skills(&mut self, listing: &str, is_skill: impl Fn(&str) -> bool) {
        let mut skill = "";
        for line in listing.split_inclusive('\n') {
            let entry = line.strip_prefix("- ").map(tool_name).filter(|name| is_skill(name));
            skill = entry.unwrap_or(if line.starts_with("</") { "" } else { skill });
            self.add(Part::Skills, skill, line.len());
        }
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub fn bytes(&self) -> u64 {
        self.pieces.iter().map(|piece| u64::from(piece.bytes)).sum()
    }

    pub fn has(&self, part: &Part) -> bool {
        self.pieces.iter().any(|piece| piece.part == *part)
    }

    /// Moves the parts that are one thread's own out of it, and says how the thread's first call refers to it.
    pub fn close(&mut self) -> Preface {
        let mut take = |part| self.pieces.extract_if(.., |piece| piece.part == part).map(|piece| piece.bytes).max();
        let (prompt_bytes, environment_bytes) = (take(Part::Prompt).unwrap_or(0), take(Part::Environment).unwrap_or(0));
        Preface { opening: self.key(), prompt_bytes, environment_bytes, injected_tokens: 0 }
    }

    /// The same for equal openings.
    pub fn key(&self) -> Key {
        let start = Key::of(&*self.client).and(self.rest.as_ref().map(Part::to_string).unwrap_or_default());
        self.pieces.chunk_by(|one, next| one.part == next.part).fold(start, |key, pieces| {
            pieces.iter().fold(key.and(pieces[0].part.to_string()), |key, piece| {
                key.and(piece.name.as_deref().unwrap_or_default()).and_numbers([piece.bytes.into()])
            })
        })
    }

    /// Shares out the context of a first call. The parts are in order, and add up to it exactly.
    pub fn split(&self, preface: Preface, context: u64) -> Vec<(Part, u64)> {
        let by_part = self.pieces.chunk_by(|one, next| one.part == next.part);
        let mut parts: Vec<(Part, u64)> =
            by_part.map(|own| (own[0].part.clone(), own.iter().map(|piece| u64::from(piece.bytes)).sum())).collect();
        parts.push((Part::Environment, preface.environment_bytes.into()));
        parts.push((Part::Prompt, preface.prompt_bytes.into()));
        let bytes: u64 = parts.iter().map(|(_, bytes)| bytes).sum();
        let is_whole = self.rest.is_none() && bytes >= context * LEAST_BYTES_PER_TOKEN;
        let shown = if is_whole { context } else { context.min(bytes * 10 / BYTES_PER_TEN_TOKENS) };

        let mut sharing = Sharing::new(shown.into(), bytes);
        parts.iter_mut().for_each(|(_, size)| *size = sharing.take(*size) as u64);
        let rest = self.rest.clone().unwrap_or(Part::Unknown);
        match parts.binary_search_by(|(part, _)| part.cmp(&rest)) {
            Ok(place) => parts[place].1 += context - shown,
            Err(place) => parts.insert(place, (rest, context - shown)),
        }
        parts.retain(|&(_, tokens)| tokens > 0);
        parts
    }
}

/// Shares an amount out by weight, so that nothing is lost to rounding.
pub struct Sharing {
    amount: u128,
    weight: u64,
}

impl Sharing {
    pub fn new(amount: u128, weight: u64) -> Self {
        Self { amount, weight }
    }

    pub fn take(&mut self, weight: u64) -> u128 {
        let share = self.amount.saturating_mul(weight.into()) / u128::from(self.weight.max(1));
        (self.amount, self.weight) = (self.amount - share, self.weight - weight);
        share
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(rest: Option<Part>, context: u64) -> String {
        let mut opening = Opening { rest, ..Opening::default() };
        opening.add(Part::Prompt, "", 470);
        opening.add(Part::System, "", 4230);
        let preface = opening.close();
        opening.split(preface, context).iter().map(|(part, tokens)| format!("{part} {tokens} ")).collect()
    }

    #[test]
    fn the_parts_add_up_to_the_context_and_what_no_log_shows_is_unknown() {
        assert_eq!(split(None, 1201), "system 1080 prompt 121 ");
        assert_eq!(split(None, 9000), "system 900 unknown 8000 prompt 100 ");
        assert_eq!(split(Some(Part::Tools), 1201), "tools 201 system 900 prompt 100 ");
        assert_eq!(split(Some(Part::Tools), 500), "system 450 prompt 50 ");
    }

    #[test]
    fn a_list_within_a_skills_description_is_part_of_that_skill() {
        let mut opening = Opening::default();
        opening.add_skills("Use:\n- a:b: one\n- secret: two\n- c\n", |name| name != "secret");
        let pieces: Vec<_> = opening.pieces().iter().map(|piece| (piece.name.as_deref(), piece.bytes)).collect();
        assert_eq!(pieces, [(None, 5), (Some("a:b"), 25), (Some("c"), 4)]);
    }
}
