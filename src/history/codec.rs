//! The bytes of store version 1. Messages are fixed-size records, all else is postcard, and a checksum ends each blob.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

use crate::calendar::Timestamp;
use crate::log::{Head, Log, Page};
use crate::message::{Key, Marks, Message, Tokens};

/// Sixteen little-endian words, which load several times faster than numbers of variable length.
const RECORD_BYTES: usize = 64;

/// What a record has no room for: the message's place in its page, its searches and calls, and its lines by kind.
type Unusual = (usize, u32, u32, Tokens<u32>, Tokens);

fn pack(message: &Message) -> [u32; 16] {
    let halves = |wide: u64| [wide as u32, (wide >> 32) as u32];
    let [[a, b], [c, d], [e, f]] = [message.key.0, message.alias.0, message.at.millis() as u64].map(halves);
    let [input, output, read, write] = message.tokens.kinds();
    let Message { origin, marks, cache_write_1h: hour, lines, first_line: first, every_line: every, .. } = *message;
    [a, b, c, d, e, f, origin, marks.bits(), input, output, read, write, hour, lines, first.output, every.output as u32]
}

/// Assumes one call, whose lines differ in nothing but their output.
fn unpack(words: [u32; 16]) -> Message {
    let [a, b, c, d, e, f, origin, marks, input, output, cache_read, cache_write, cache_write_1h, lines, first, every] =
        words;
    let (wide, tokens) = (
        |low: u32, high: u32| u64::from(high) << 32 | u64::from(low),
        Tokens { input, output, cache_read, cache_write },
    );
    Message {
        key: Key(wide(a, b)),
        alias: Key(wide(c, d)),
        at: Timestamp::default().plus(wide(e, f) as i64),
        origin,
        marks: Marks::from_bits_retain(marks),
        tokens,
        cache_write_1h,
        web_searches: 0,
        calls: 1,
        lines,
        first_line: Tokens { output: first, ..tokens },
        every_line: Tokens { output: every.into(), ..tokens.map(|count| u64::from(count) * u64::from(lines)) },
    }
}

pub fn encode_page(messages: &[Message]) -> Result<Vec<u8>> {
    let odd = messages.iter().enumerate().filter(|(_, message)| unpack(pack(message)) != **message);
    let unusual: Vec<Unusual> =
        odd.map(|(place, one)| (place, one.web_searches, one.calls, one.first_line, one.every_line)).collect();
    let mut bytes = postcard::to_stdvec(&unusual)?;
    bytes.reserve(messages.len() * RECORD_BYTES + 8);
    messages.iter().for_each(|message| bytes.extend(pack(message).map(u32::to_le_bytes).as_flattened()));
    Ok(seal(bytes))
}

pub fn decode_page(sealed: &[u8], origin_count: usize) -> Result<Page> {
    let (unusual, records): (Vec<Unusual>, _) = postcard::take_from_bytes(unseal(sealed)?)?;
    let words =
        |record: &[u8; RECORD_BYTES]| std::array::from_fn(|word| u32::from_le_bytes(record.as_chunks().0[word]));
    let mut messages: Vec<Message> = records.as_chunks().0.iter().map(|record| unpack(words(record))).collect();
    for (place, web_searches, calls, first_line, every_line) in unusual {
        let message = messages.get_mut(place).context("a message is missing")?;
        *message = Message { web_searches, calls, first_line, every_line, ..*message };
    }
    ensure!(messages.iter().all(|message| (message.origin as usize) < origin_count), "a message has no session");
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
