//! The bytes of store version 1: postcard, followed by a checksum.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::calendar::Timestamp;
use crate::log::{Head, Log, Page};
use crate::message::{Key, Marks, Message, Tokens};

#[derive(Serialize, Deserialize)]
struct Packed {
    key: Key,
    alias: Key,
    after_previous_ms: i64,
    origin: u32,
    marks: Marks,
    tokens: Tokens<u32>,
    cache_write_1h: u32,
    lines: u32,
    first_line_output: u32,
    every_line_output: u64,
    /// `None` where it all follows from the rest.
    unusual: Option<Box<Unusual>>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Unusual {
    web_searches: u32,
    calls: u32,
    first_line: Tokens<u32>,
    every_line: Tokens,
}

impl Packed {
    /// One call, whose lines differ in nothing but their output.
    fn usual(&self) -> Unusual {
        let every_line = self.tokens.map(|count| u64::from(count) * u64::from(self.lines));
        Unusual {
            web_searches: 0,
            calls: 1,
            first_line: Tokens { output: self.first_line_output, ..self.tokens },
            every_line: Tokens { output: self.every_line_output, ..every_line },
        }
    }
}

pub fn encode_page(messages: &[Message]) -> Result<Vec<u8>> {
    let mut bytes = postcard::to_extend(&messages.len(), Vec::with_capacity(messages.len() * 48))?;
    let mut previous = Timestamp::default();
    for message in messages {
        let Message {
            key,
            alias,
            at,
            origin,
            marks,
            tokens,
            cache_write_1h,
            lines,
            web_searches,
            calls,
            first_line,
            every_line,
        } = *message;
        let after_previous_ms = at.millis_since(std::mem::replace(&mut previous, at));
        let (first_line_output, every_line_output) = (first_line.output, every_line.output);
        let mut packed = Packed {
            key,
            alias,
            after_previous_ms,
            origin,
            marks,
            tokens,
            cache_write_1h,
            lines,
            first_line_output,
            every_line_output,
            unusual: None,
        };
        let rest = Unusual { web_searches, calls, first_line, every_line };
        packed.unusual = (rest != packed.usual()).then(|| Box::new(rest));
        bytes = postcard::to_extend(&packed, bytes)?;
    }
    Ok(seal(bytes))
}

pub fn decode_page(sealed: &[u8], origin_count: usize) -> Result<Page> {
    let mut source = postcard::Deserializer::from_bytes(unseal(sealed)?);
    let count = usize::deserialize(&mut source)?;
    let (mut messages, mut at) = (Vec::with_capacity(count.min(sealed.len())), Timestamp::default());
    for _ in 0..count {
        let packed = Packed::deserialize(&mut source)?;
        let usual = packed.usual();
        let Packed { key, alias, after_previous_ms, origin, marks, tokens, cache_write_1h, lines, unusual, .. } =
            packed;
        let Unusual { web_searches, calls, first_line, every_line } = unusual.map_or(usual, |unusual| *unusual);
        ensure!((origin as usize) < origin_count, "a message has no session");
        at = at.plus(after_previous_ms);
        messages.push(Message {
            key,
            alias,
            at,
            origin,
            marks,
            tokens,
            cache_write_1h,
            web_searches,
            calls,
            lines,
            first_line,
            every_line,
        });
    }
    Ok(Arc::new(messages))
}

pub fn encode_head(log: &Log) -> Result<Vec<u8>> {
    let mut head = log.head.clone();
    for thread in head.threads.iter_mut().filter(|thread| thread.title_is_prompt()) {
        Arc::make_mut(thread).title = None;
    }
    Ok(seal(postcard::to_stdvec(&(log.message_count(), head))?))
}

/// Returns the number of messages that the log's pages must hold, and its head.
pub fn decode_head(sealed: &[u8]) -> Result<(usize, Head)> {
    let (count, head): (usize, Head) = postcard::from_bytes(unseal(sealed)?)?;
    ensure!(head.origins.iter().all(|origin| (origin.thread as usize) < head.threads.len()), "a session is missing");
    Ok((count, head))
}

pub fn encode_keys(keys: &[Key]) -> Result<Vec<u8>> {
    Ok(seal(postcard::to_stdvec(keys)?))
}

pub fn decode_keys(sealed: &[u8]) -> Result<Vec<Key>> {
    Ok(postcard::from_bytes(unseal(sealed)?)?)
}

/// SQLite checks the structure of its file, but not the values in it.
fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

fn unseal(sealed: &[u8]) -> Result<&[u8]> {
    let checked = sealed.split_last_chunk().filter(|(bytes, checksum)| xxh3_64(bytes).to_le_bytes() == **checksum);
    Ok(checked.context("a checksum is wrong")?.0)
}
