//! The bytes of store version 1. Messages are fixed-size records, all else is postcard, and a checksum ends each blob.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

use crate::model::calendar::Timestamp;
use crate::model::log::{Head, Log};
use crate::model::message::{Key, Marks, Tokens};
use crate::model::page::{Packed, Page};

/// Sixteen little-endian words, which load several times faster than numbers of variable length.
const RECORD_BYTES: usize = 64;

fn to_words(packed: &Packed) -> [u32; 16] {
    let halves = |wide: u64| [wide as u32, (wide >> 32) as u32];
    let [[a, b], [c, d], [e, f]] = [packed.key.0, packed.alias.0, packed.at.millis() as u64].map(halves);
    let [input, output, read, write] = packed.tokens.kinds();
    let Packed {
        origin, marks, cache_write_1h: hour, lines, first_line_output: first, every_line_output: every, ..
    } = *packed;
    [a, b, c, d, e, f, origin, marks.bits(), input, output, read, write, hour, lines, first, every]
}

fn from_words(words: [u32; 16]) -> Packed {
    let [a, b, c, d, e, f, origin, marks, input, output, cache_read, cache_write, cache_write_1h, lines, first, every] =
        words;
    let wide = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
    Packed {
        key: Key(wide(a, b)),
        alias: Key(wide(c, d)),
        at: Timestamp::default().plus(wide(e, f) as i64),
        origin,
        marks: Marks::from_bits_retain(marks),
        tokens: Tokens { input, output, cache_read, cache_write },
        cache_write_1h,
        lines,
        first_line_output: first,
        every_line_output: every,
    }
}

pub fn encode_page(page: &Page) -> Result<Vec<u8>> {
    let mut bytes = postcard::to_stdvec(page.unusual())?;
    bytes.reserve(page.message_count() * RECORD_BYTES + 8);
    page.packed().iter().for_each(|packed| bytes.extend(to_words(packed).map(u32::to_le_bytes).as_flattened()));
    Ok(seal(bytes))
}

pub fn decode_page(sealed: &[u8], origin_count: usize) -> Result<Arc<Page>> {
    let (unusual, records) = postcard::take_from_bytes(unseal(sealed)?)?;
    let words =
        |record: &[u8; RECORD_BYTES]| std::array::from_fn(|word| u32::from_le_bytes(record.as_chunks().0[word]));
    let packed: Vec<Packed> = records.as_chunks().0.iter().map(|record| from_words(words(record))).collect();
    ensure!(packed.iter().all(|message| (message.origin as usize) < origin_count), "a message has no session");
    Ok(Arc::new(Page::from_parts(packed, unusual).context("a message is missing")?))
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
