//! Reads store version 1, which 0.1 and 0.2 wrote. Its types are frozen here: postcard knows fields only by their order.

use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::HashSet;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::losses::Loss;
use super::notes::Note;
use super::pages::{PAGE_RECORDS, Page};
use super::salvage::each_readable_row;
use super::store::Store;
use super::{Progress, Step};
use crate::model::calendar::Timestamp;
use crate::model::log::{self, Log, LogId, Reader};
use crate::model::message::{Key, Marks, Message, Tokens};
use crate::model::record::{self, Place, Record};
use crate::model::text::{self, Name};
use crate::model::{limit, thread};
use crate::system::repositories::Repositories;

/// A page's id is its log's id shifted by this many bits, plus its number.
const PAGE_BITS: u32 = 24;
const RECORDS_PER_PAGE: usize = 1024;
const RECORD_BYTES: usize = 64;

#[derive(Clone, Copy, Deserialize)]
struct Hash(#[serde(with = "postcard::fixint::le")] u64);

#[derive(Deserialize)]
struct Head {
    record_count: usize,
    agent: Name,
    machine: Option<Name>,
    reader_version: u32,
    was_rewritten: bool,
    line_set: Hash,
    cursor: Cursor,
    origins: Vec<Origin>,
    threads: Vec<Thread>,
    limits: Vec<Limit>,
}

#[derive(Deserialize)]
struct Cursor {
    size_bytes: u64,
    modified_ms: i64,
    file_identity: u64,
    file_change: Hash,
    offset_bytes: u64,
    recent_bytes: Hash,
    in_long_line: bool,
    lineage: Hash,
    damaged_lines: u64,
    too_long_lines: u64,
    _state: Vec<u8>,
}

#[derive(Deserialize)]
struct Origin {
    thread: usize,
    model: String,
    provider: String,
    branch: String,
}

#[derive(Deserialize)]
struct Thread {
    id: Name,
    parent: Option<Name>,
    forked_from: Option<Name>,
    role: Option<Name>,
    title: Option<Label>,
    folder: Option<Label>,
    started_ms: Option<i64>,
    listed_from_ms: Option<i64>,
    own_totals: Vec<OwnTotal>,
}

#[derive(Deserialize)]
struct Label {
    trust: Trust,
    text: Name,
}

#[derive(Deserialize)]
enum Trust {
    Prompt,
    Weak,
    Usual,
    Strong,
}

#[derive(Deserialize)]
struct OwnTotal {
    cost_usd: f64,
    tokens: u64,
    since_ms: i64,
    after_ms: i64,
}

#[derive(Deserialize)]
struct Limit {
    window_minutes: u32,
    used_percent: f64,
    resets_at_ms: Option<i64>,
    seen_at_ms: i64,
}

/// What the 64 bytes of a record have no room for. Counts are in the order input, output, cache read, cache write.
#[derive(Deserialize)]
struct Unusual {
    slot: usize,
    web_searches: u32,
    calls: u32,
    first_line: [u32; 4],
    every_line: [u64; 4],
}

pub(super) fn is_version_1(store: &Store) -> Result<bool> {
    store.with(|sqlite| Ok(sqlite.column_exists(None, "pages", "messages")?))
}

/// The sound rows of the table of logs, each with its id. What cannot be read is described in `lost`.
fn read_logs(source: &Store, lost: &mut Vec<String>) -> Result<Vec<(LogId, Name, Head)>> {
    let mut logs = Vec::new();
    let has_all = each_readable_row(source, "logs", "name, head", |row| {
        let bytes = |column| row.get_ref(column).ok().and_then(|value| value.as_bytes().ok()).unwrap_or_default();
        let name = Name::from(String::from_utf8_lossy(bytes(0)));
        match unseal(bytes(1)).and_then(|bytes| postcard::from_bytes::<Head>(bytes).ok()) {
            Some(head) => logs.push((row.get(2)?, name, head)),
            None => lost.push(format!("the messages of {}", text::clean(&name))),
        }
        Ok(())
    })?;
    lost.extend((!has_all).then(|| "an unknown number of logs".into()));
    Ok(logs)
}

/// Returns whether all of the list could be read.
fn copy_forgotten(source: &Store, target: &Store) -> Result<bool> {
    let mut lists: Vec<Option<Vec<Hash>>> = Vec::new();
    let has_all_rows = each_readable_row(source, "forgotten", "keys", |row| {
        lists.push(row.get::<_, Vec<u8>>(0).ok().and_then(|bytes| postcard::from_bytes(unseal(&bytes)?).ok()));
        Ok(())
    })?;
    target.add_forgotten(lists.iter().flatten().flatten().map(|hash| Key(hash.0)))?;
    Ok(has_all_rows && lists.iter().all(Option::is_some))
}

/// Fills an empty store of the present version. What cannot be read is noted as lost.
pub(super) fn convert(source: &Store, target: &Store, kept_in: &str, progress: &Progress) -> Result<()> {
    let (mut lost, mut repositories) = (Vec::new(), Repositories::default());
    let logs = read_logs(source, &mut lost)?;
    let count = logs.len() as u64;
    for ((id, name, head), done) in logs.into_iter().zip(0..) {
        progress(Step::Converting, done, count);
        let records = read_records(source, id, &head);
        if records.len() < head.record_count {
            lost.push(format!("{} messages of {}", head.record_count - records.len(), text::clean(&name)));
        }
        write_log(target, id, name, head, &records, &mut repositories)?;
    }
    let lose = |what, may_change_totals| {
        target.add_loss(&Loss { kept_in: kept_in.into(), what, may_change_totals, remedy: None })
    };
    if !copy_forgotten(source, target)? {
        lose("part of the list of what was forgotten".into(), false)?;
    }
    lost.into_iter().try_for_each(|what| lose(what, true))
}

/// Adds what a history lacks of the file that it should have been converted from.
///
/// One that was converted whole is left alone, for there a record is missing only if a corrected rule has removed it.
/// It is known by having lost nothing, and by its logs, which have kept their ids.
pub(super) fn recover(source: &Store, target: &Store) -> Result<()> {
    let mut lost = Vec::new();
    let logs = read_logs(source, &mut lost)?;
    let (mut with_records, mut in_place) = (0, 0);
    for (id, name, _) in logs.iter().filter(|(.., head)| head.record_count > 0) {
        with_records += 1;
        in_place += usize::from(target.log(*id)?.is_some_and(|log| log.name == *name));
    }
    // Converting the ruined file once more left a later copy, with a date in its name, and the losses name that.
    const OF_RUINED_FILE: &str = "kept_in LIKE 'history-v1-%'";
    let has_losses = !target.list::<i64>("SELECT 1 FROM losses WHERE kept_in != 'history-v1.db'", [])?.is_empty();
    if !has_losses && 2 * in_place >= with_records {
        return Ok(());
    }
    let (mut is_whole, mut repositories) = (lost.is_empty(), Repositories::default());
    for (old_id, name, head) in logs {
        let mut records = read_records(source, old_id, &head);
        is_whole &= records.len() == head.record_count;
        let stored_id = target.log_named(&name)?.map(|log| log.id);
        let id = stored_id.map_or_else(|| target.unused_log_id(), Ok)?;
        let mut known = HashSet::default();
        for page in target.pages_of(id)? {
            known.extend(target.records(page)?.iter().map(|record| record.message.key));
        }
        records.retain(|record| !known.contains(&record.message.key));
        if stored_id.is_none() || !records.is_empty() {
            write_log(target, id, name, head, &records, &mut repositories)?;
        }
    }
    if copy_forgotten(source, target)? && is_whole {
        target.execute(&format!("DELETE FROM losses WHERE {OF_RUINED_FILE}"), [])?;
    }
    target.clear_derived()
}

/// A checksum ends each blob.
fn unseal(sealed: &[u8]) -> Option<&[u8]> {
    let (bytes, checksum) = sealed.split_last_chunk()?;
    (xxh3_64(bytes).to_le_bytes() == *checksum).then_some(bytes)
}

fn instant(millis: i64) -> Timestamp {
    Timestamp::default().plus(millis)
}

fn tokens<N>([input, output, cache_read, cache_write]: [N; 4]) -> Tokens<N> {
    Tokens { input, output, cache_read, cache_write }
}

/// Those of the pages that are sound.
fn read_records(source: &Store, log: LogId, head: &Head) -> Vec<Record> {
    let origin = |Origin { thread, model, provider, branch }: &Origin| {
        let thread = &head.threads.get(*thread)?.id;
        Some(Arc::new(Place { thread, model, provider, branch, ..Place::default() }.to_origin()))
    };
    let origins: Vec<Option<Arc<record::Origin>>> = head.origins.iter().map(origin).collect();
    let page = |number: usize| {
        let id = (log.0 << PAGE_BITS).wrapping_add(number as i64);
        let sealed: Vec<u8> = source.list("SELECT messages FROM pages WHERE id = ?", [id]).ok()?.pop()?;
        let (unusual, bytes): (Vec<Unusual>, _) = postcard::take_from_bytes(unseal(&sealed)?).ok()?;
        let mut records = Vec::new();
        for (origin, message) in bytes.as_chunks().0.iter().map(read_message) {
            records.push(Record {
                reader_version: head.reader_version,
                // Version 1 says this of every database that was read twice. Only a log of lines has an offset.
                has_lost_lines: head.was_rewritten && head.cursor.offset_bytes > 0,
                ..Record::new(message, origins.get(origin)?.clone()?)
            });
        }
        for rest in unusual {
            let message = &mut records.get_mut(rest.slot)?.message;
            message.web_searches = rest.web_searches;
            message.calls = rest.calls;
            message.first_line = tokens(rest.first_line);
            message.every_line = tokens(rest.every_line);
        }
        for record in &mut records {
            record.message.marks |= Marks::INTERLEAVED.when(record.origin.thread.ends_with("/sidechain"));
        }
        Some(records)
    };
    let page_count = head.record_count.div_ceil(RECORDS_PER_PAGE).min(1 << PAGE_BITS);
    (0..page_count).filter_map(page).flatten().collect()
}

/// Sixteen little-endian words. Returns the index of the origin too.
fn read_message(bytes: &[u8; RECORD_BYTES]) -> (usize, Message) {
    let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
    let double_word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index / 2]);
    let (counts, lines) = (tokens([8, 9, 10, 11].map(word)), word(13));
    let message = Message {
        key: Key(double_word(0)),
        alias: Key(double_word(2)),
        at: instant(double_word(4).cast_signed()),
        marks: Marks::from_bits_retain(word(7)) | Marks::TOOLS_UNKNOWN,
        tokens: counts,
        cache_write_1h: word(12),
        web_searches: 0,
        calls: 1,
        lines,
        first_line: Tokens { output: word(14), ..counts },
        every_line: Tokens { output: word(15).into(), ..counts.map(|count| u64::from(count) * u64::from(lines)) },
        prompt_at: None,
    };
    (word(6) as usize, message)
}

fn write_log(
    target: &Store,
    id: LogId,
    name: Name,
    head: Head,
    records: &[Record],
    repositories: &mut Repositories,
) -> Result<()> {
    let Head { agent, machine, cursor, .. } = head;
    let mut courses = Vec::new();
    for old in &head.limits {
        let Limit { window_minutes, used_percent, .. } = *old;
        let (resets_at, seen_at) = (old.resets_at_ms.map(instant), instant(old.seen_at_ms));
        let reading = limit::Limit { window_minutes, used_percent, resets_at, seen_at };
        limit::Course::add(&mut courses, limit::Whose::default(), reading);
    }
    courses.iter().try_for_each(|course| target.add_course(&agent, None, course))?;

    for records in records.chunks(PAGE_RECORDS) {
        let (agent, machine) = (agent.clone(), machine.clone());
        let page = Page { id: target.unused_page_id()?, log: id, agent, machine, ..Page::default() };
        target.put_records(&[&Page { records: records.into(), ..page }]).context("cannot store a page")?;
    }
    let own_records = records.iter().filter(|record| !record.message.has(Marks::COPY));
    let with_records: HashSet<&str> = own_records.map(|record| &*record.origin.thread).collect();
    let noted: HashSet<Name> = target.notes_in(id)?.into_iter().map(|note| note.thread.id).collect();
    for old in head.threads.into_iter().filter(|old| !noted.contains(&old.id)) {
        let mut thread = convert_thread(old);
        if machine.is_none() {
            repositories.resolve(&mut thread);
        }
        target.put_note(&Note {
            log: id,
            agent: agent.clone(),
            is_imported: machine.is_some(),
            has_records: with_records.contains(&*thread.id),
            written_ms: cursor.modified_ms,
            thread,
        })?;
    }
    target.put_log(&Log {
        id,
        // Whatever finds the file reads it again, since its format has no name here, and so notes that it is on disk.
        is_on_disk: false,
        name,
        machine,
        reader: Reader { agent, version: head.reader_version, format: "".into(), state_version: 0 },
        cursor: convert_cursor(&cursor),
        line_set: Key(head.line_set.0),
        last_at: records.last().map(|record| record.message.at),
    })
}

fn convert_cursor(old: &Cursor) -> log::Cursor {
    log::Cursor {
        stamp: log::Stamp {
            size_bytes: old.size_bytes,
            modified_ms: old.modified_ms,
            identity: old.file_identity,
            change: Key(old.file_change.0),
        },
        offset_bytes: old.offset_bytes,
        recent_bytes: Key(old.recent_bytes.0),
        in_long_line: old.in_long_line,
        lineage: Key(old.lineage.0),
        skipped: log::Skipped { damaged: old.damaged_lines, too_long: old.too_long_lines },
        ..log::Cursor::default()
    }
}

fn convert_thread(old: Thread) -> thread::Thread {
    let label = |old: Label| {
        let trust = match old.trust {
            Trust::Prompt => return None,
            Trust::Weak => thread::Trust::Weak,
            Trust::Usual => thread::Trust::Usual,
            Trust::Strong => thread::Trust::Strong,
        };
        Some(thread::Label { trust, text: old.text })
    };
    let mut thread = thread::Thread {
        id: old.id,
        parent: old.parent,
        forked_from: old.forked_from,
        role: old.role,
        title: old.title.and_then(label),
        folder: old.folder.and_then(label),
        started: old.started_ms.map(instant),
        listed_from: old.listed_from_ms.map(instant),
        ..thread::Thread::default()
    };
    for total in old.own_totals {
        thread.add_own_total(thread::OwnTotal {
            cost_usd: total.cost_usd,
            tokens: total.tokens,
            models: Vec::new(),
            is_of_one_thread: false,
            since: instant(total.since_ms),
            after: instant(total.after_ms),
        });
    }
    thread
}
