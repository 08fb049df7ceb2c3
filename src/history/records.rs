//! The bytes of a page's records: protobuf, so that every field has a number and a new one is a new line here.
//!
//! A number is never used again for something else. docs/history.md lists them for other programs.

use std::sync::Arc;

use foldhash::HashMap;
use prost::Message as Protobuf;

use super::overlap::StoredOverlap;
use super::trouble::Damage;
use crate::model::calendar::Timestamp;
use crate::model::message::{Key, Marks, Message, Tokens};
use crate::model::opening::Preface;
use crate::model::record::{Origin, Place, Record, Tools};

const USUAL_RECORD_BYTES: usize = 56;

#[derive(Protobuf)]
struct StoredPage {
    #[prost(message, repeated, tag = "1")]
    origins: Vec<StoredOrigin>,
    /// Each has the names of one message's tools, a line each.
    #[prost(string, repeated, tag = "2")]
    tool_lists: Vec<String>,
    #[prost(message, repeated, tag = "3")]
    records: Vec<StoredRecord>,
}

#[derive(Protobuf)]
struct StoredOrigin {
    #[prost(string, tag = "1")]
    thread: String,
    #[prost(string, tag = "2")]
    model: String,
    #[prost(string, tag = "3")]
    provider: String,
    #[prost(string, tag = "4")]
    branch: String,
    #[prost(string, tag = "5")]
    skill: String,
    #[prost(string, tag = "6")]
    mcp_server: String,
    #[prost(string, tag = "7")]
    account: String,
}

#[derive(Protobuf)]
struct StoredRecord {
    #[prost(fixed64, tag = "1")]
    key: u64,
    #[prost(fixed64, tag = "2")]
    alias: u64,
    #[prost(sfixed64, tag = "3")]
    at_ms: i64,
    /// An index into the page's origins.
    #[prost(uint32, tag = "4")]
    origin: u32,
    #[prost(uint32, tag = "5")]
    marks: u32,
    #[prost(uint32, tag = "6")]
    input: u32,
    #[prost(uint32, tag = "7")]
    output: u32,
    #[prost(uint32, tag = "8")]
    cache_read: u32,
    #[prost(uint32, tag = "9")]
    cache_write: u32,
    #[prost(uint32, tag = "10")]
    cache_write_1h: u32,
    #[prost(uint32, tag = "11")]
    lines: u32,
    #[prost(uint32, tag = "12")]
    first_line_output: u32,
    #[prost(uint64, tag = "13")]
    every_line_output: u64,
    /// One more than an index into the page's lists of tools. Zero for none.
    #[prost(uint32, tag = "14")]
    tools: u32,
    #[prost(sint64, optional, tag = "15")]
    ms_since_prompt: Option<i64>,
    #[prost(uint32, tag = "16")]
    reader_version: u32,
    #[prost(uint32, tag = "17")]
    web_searches: u32,
    /// One if absent.
    #[prost(uint32, optional, tag = "18")]
    calls: Option<u32>,
    /// The message's own if absent.
    #[prost(message, optional, boxed, tag = "19")]
    first_line_context: Option<Box<StoredContext>>,
    /// The message's own times its lines if absent.
    #[prost(message, optional, boxed, tag = "20")]
    every_line_context: Option<Box<StoredContext>>,
    #[prost(bool, tag = "21")]
    has_lost_lines: bool,
    #[prost(message, optional, boxed, tag = "22")]
    overlap: Option<Box<StoredOverlap>>,
    /// A key in the table of openings.
    #[prost(fixed64, tag = "23")]
    opening: u64,
    #[prost(uint32, tag = "24")]
    prompt_bytes: u32,
    #[prost(uint32, tag = "25")]
    environment_bytes: u32,
    #[prost(uint32, tag = "26")]
    injected_tokens: u32,
}

#[derive(Protobuf)]
struct StoredContext {
    #[prost(uint64, tag = "1")]
    input: u64,
    #[prost(uint64, tag = "2")]
    cache_read: u64,
    #[prost(uint64, tag = "3")]
    cache_write: u64,
}

pub(super) fn encode(records: &[Record]) -> Vec<u8> {
    /// Announces field 3 of a page. Writing each record by itself saves prost from measuring them all twice.
    const RECORD_TAG: u8 = 3 << 3 | 2;
    let (mut page, mut bytes) = (StoredPage::default(), Vec::with_capacity(records.len() * 2 * USUAL_RECORD_BYTES));
    let mut origins = HashMap::<&Origin, u32>::default();
    let mut tool_lists = HashMap::<&str, u32>::default();
    let mut previous: Option<(&Arc<Origin>, u32)> = None;
    for record in records {
        let origin = match previous {
            Some((origin, index)) if *origin == record.origin => index,
            _ => *origins.entry(&record.origin).or_insert_with(|| {
                page.origins.push(store_origin(&record.origin));
                page.origins.len() as u32 - 1
            }),
        };
        previous = Some((&record.origin, origin));
        let tools = match record.tools.joined() {
            "" => 0,
            names => *tool_lists.entry(names).or_insert_with(|| {
                page.tool_lists.push(names.into());
                page.tool_lists.len() as u32
            }),
        };
        bytes.push(RECORD_TAG);
        store_record(record, origin, tools).encode_length_delimited(&mut bytes).expect("a vector has room");
    }
    [page.encode_to_vec(), bytes].concat()
}

pub(super) fn decode(bytes: &[u8]) -> Result<Vec<Record>, Damage> {
    let mut page =
        StoredPage { records: Vec::with_capacity(bytes.len() / USUAL_RECORD_BYTES), ..StoredPage::default() };
    page.merge(bytes).map_err(|_| Damage("pages"))?;
    let origins: Vec<Arc<Origin>> = page.origins.iter().map(|origin| Arc::new(load_origin(origin))).collect();
    let tool_lists: Vec<Tools> =
        [""].into_iter().chain(page.tool_lists.iter().map(String::as_str)).map(Tools::from_joined).collect();
    let mut records = Vec::with_capacity(page.records.len());
    for stored in &page.records {
        records.push(Record {
            message: load_message(stored),
            origin: origins.get(stored.origin as usize).ok_or(Damage("pages"))?.clone(),
            tools: tool_lists.get(stored.tools as usize).ok_or(Damage("pages"))?.clone(),
            preface: Preface {
                opening: Key(stored.opening),
                prompt_bytes: stored.prompt_bytes,
                environment_bytes: stored.environment_bytes,
                injected_tokens: stored.injected_tokens,
            },
            reader_version: stored.reader_version,
            has_lost_lines: stored.has_lost_lines,
            overlap: stored.overlap.as_ref().map(|one| one.read().map(Box::new).ok_or(Damage("pages"))).transpose()?,
        });
    }
    Ok(records)
}

fn store_origin(origin: &Origin) -> StoredOrigin {
    StoredOrigin {
        thread: origin.thread.to_string(),
        model: origin.model.to_string(),
        provider: origin.provider.to_string(),
        branch: origin.branch.to_string(),
        skill: origin.skill.to_string(),
        mcp_server: origin.mcp_server.to_string(),
        account: origin.account.to_string(),
    }
}

fn load_origin(StoredOrigin { thread, model, provider, branch, skill, mcp_server, account }: &StoredOrigin) -> Origin {
    Place { thread, model, provider, branch, skill, mcp_server, account }.to_origin()
}

fn repeated(tokens: Tokens<u32>, lines: u32) -> Tokens {
    tokens.map(|count| u64::from(count) * u64::from(lines))
}

fn store_context(actual: Tokens, usual: Tokens) -> Option<Box<StoredContext>> {
    let Tokens { input, cache_read, cache_write, output } = actual;
    (actual != Tokens { output, ..usual }).then(|| Box::new(StoredContext { input, cache_read, cache_write }))
}

fn load_context(stored: &Option<Box<StoredContext>>, usual: Tokens, output: u64) -> Tokens {
    match stored.as_deref() {
        Some(&StoredContext { input, cache_read, cache_write }) => Tokens { input, output, cache_read, cache_write },
        None => Tokens { output, ..usual },
    }
}

fn store_record(record: &Record, origin: u32, tools: u32) -> StoredRecord {
    let message = &record.message;
    StoredRecord {
        key: message.key.0,
        alias: message.alias.0,
        at_ms: message.at.millis(),
        origin,
        marks: message.marks.bits(),
        input: message.tokens.input,
        output: message.tokens.output,
        cache_read: message.tokens.cache_read,
        cache_write: message.tokens.cache_write,
        cache_write_1h: message.cache_write_1h,
        lines: message.lines,
        first_line_output: message.first_line.output,
        every_line_output: message.every_line.output,
        tools,
        ms_since_prompt: message.prompt_at.map(|prompt_at| message.at.millis_since(prompt_at)),
        reader_version: record.reader_version,
        web_searches: message.web_searches,
        calls: Some(message.calls).filter(|&calls| calls != 1),
        first_line_context: store_context(message.first_line.wide(), message.tokens.wide()),
        every_line_context: store_context(message.every_line, repeated(message.tokens, message.lines)),
        has_lost_lines: record.has_lost_lines,
        opening: record.preface.opening.0,
        prompt_bytes: record.preface.prompt_bytes,
        environment_bytes: record.preface.environment_bytes,
        injected_tokens: record.preface.injected_tokens,
        overlap: record.overlap.as_deref().map(|overlap| StoredOverlap::of(overlap).into()),
    }
}

fn load_message(stored: &StoredRecord) -> Message {
    let StoredRecord { input, output, cache_read, cache_write, .. } = *stored;
    let tokens = Tokens { input, output, cache_read, cache_write };
    let at = Timestamp::default().plus(stored.at_ms);
    let first_line = load_context(&stored.first_line_context, tokens.wide(), stored.first_line_output.into());
    Message {
        key: Key(stored.key),
        alias: Key(stored.alias),
        at,
        marks: Marks::from_bits_retain(stored.marks),
        tokens,
        cache_write_1h: stored.cache_write_1h,
        web_searches: stored.web_searches,
        calls: stored.calls.unwrap_or(1),
        lines: stored.lines,
        first_line: first_line.map(|count| count as u32),
        every_line: load_context(&stored.every_line_context, repeated(tokens, stored.lines), stored.every_line_output),
        prompt_at: stored.ms_since_prompt.map(|millis| at.plus(millis.saturating_neg())),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn record() -> impl Strategy<Value = Record> {
        let output = prop_oneof![0..9u64, Just(u32::MAX.into())];
        let line = (0..3u64, output, 0..2u32, prop::option::of(-5..5i64), "[ab]?").prop_map(
            |(input, output, web_searches, prompt_ms, name)| {
                let tokens = Tokens { input: input / 2, output, ..Tokens::default() };
                let message = Message {
                    web_searches,
                    calls: input as u32,
                    prompt_at: prompt_ms.map(|millis| Timestamp::default().plus(millis)),
                    ..Message::new(Key(1), Timestamp::default(), tokens).unwrap()
                };
                let origin = Place { thread: &name, skill: &name, ..Place::default() }.to_origin();
                Record { tools: Tools::from_joined(&name), ..Record::new(message, Arc::new(origin)) }
            },
        );
        (prop::collection::vec(line, 1..4), 0..3u32, any::<bool>()).prop_map(
            |(lines, reader_version, has_lost_lines)| {
                let mut record = Record { reader_version, has_lost_lines, ..lines[0].clone() };
                lines[1..].iter().for_each(|line| record.extend(line));
                record
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_page_gives_back_what_was_put_in(records in prop::collection::vec(record(), 0..30)) {
            prop_assert_eq!(decode(&encode(&records)).unwrap(), records);
        }
    }
}
