//! The tables of records, a page to a row, and of the ledger's verdicts on them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::records;
use super::store::Store;
use super::table::{Column, Table};
use super::trouble::Damage;
use crate::model::calendar::Timestamp;
use crate::model::log::LogId;
use crate::model::record::Record;
use crate::model::sums::PageId;
use crate::model::text::Name;

/// Damage to a page costs all its records.
pub const PAGE_RECORDS: usize = 512;

pub(super) static PAGES: Table =
    Table::new("pages", &["id", "log", "agent", "machine", "first_at", "last_at", "record_count", "records"]);
pub(super) static VERDICTS: Table = Table::new("verdicts", &["page", "close_calls_log", "verdicts"]);

/// A run of one log's records. It says all that counting them needs, so it outlives damage to any other row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Page {
    pub id: PageId,
    pub log: LogId,
    pub agent: Name,
    pub machine: Option<Name>,
    pub records: Vec<Record>,
    /// By a record's place in the page. One without a verdict counts as it is.
    pub verdicts: BTreeMap<usize, Verdict>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// On the original of a message, all its copies merged. `None` on a record that does not count.
    pub counts_as: Option<Box<Record>>,
    /// The original was chosen by how the logs end, so an append can change the choice.
    pub is_close: bool,
}

impl Page {
    /// The messages that count here.
    pub fn counted(&self) -> impl Iterator<Item = &Record> {
        (0..self.records.len()).filter_map(|slot| self.counted_at(slot))
    }

    /// What a record counts as, if it counts.
    pub fn counted_at(&self, slot: usize) -> Option<&Record> {
        match self.verdicts.get(&slot) {
            Some(verdict) => verdict.counts_as.as_deref(),
            None => self.records.get(slot),
        }
    }
}

impl Store {
    /// Stores the pages' records, and removes the pages that have none left.
    pub fn put_records(&self, pages: &[&Page]) -> Result<()> {
        pages.iter().try_for_each(|page| self.put_page(page))
    }

    fn put_page(&self, page: &Page) -> Result<()> {
        if page.records.is_empty() {
            return self.execute("DELETE FROM pages WHERE id = ?", [page.id]);
        }
        let times = || page.records.iter().map(|record| record.message.at);
        PAGES.update(
            self,
            &[
                page.id.value(),
                page.log.value(),
                page.agent.value(),
                page.machine.value(),
                times().min().unwrap_or(Timestamp::MIN).value(),
                times().max().unwrap_or(Timestamp::MIN).value(),
                (page.records.len() as u64).value(),
                encode_with_room(&page.records).value(),
            ],
        )
    }

    pub fn put_verdicts(&self, page: &Page) -> Result<()> {
        if page.verdicts.is_empty() {
            return self.execute("DELETE FROM verdicts WHERE page = ?", [page.id]);
        }
        let close_calls_log = page.verdicts.values().any(|verdict| verdict.is_close).then_some(page.log);
        let bytes = postcard::to_stdvec(&page.verdicts)?;
        VERDICTS.update(self, &[page.id.value(), close_calls_log.value(), bytes.value()])
    }

    pub fn page(&self, id: PageId) -> Result<Option<Page>> {
        // Decoding waits until the connection is free again, so that several threads can load at once.
        let mut found = PAGES.select(self, "id = ?", [id], |row| {
            let (log, agent, machine) = (row.get("log")?, row.get("agent")?, row.get("machine")?);
            Ok((Page { id, log, agent, machine, ..Page::default() }, row.bytes("records")?.to_vec()))
        })?;
        let Some((mut page, bytes)) = found.pop() else { return Ok(None) };
        let verdicts = VERDICTS.select(self, "page = ?", [id], |row| Ok(row.bytes("verdicts")?.to_vec()))?;
        page.records = records::decode(&bytes)?;
        if let Some(bytes) = verdicts.first() {
            page.verdicts = postcard::from_bytes(bytes).map_err(|_| Damage(VERDICTS.name))?;
        }
        Ok(Some(page))
    }

    /// Those of a page, without the verdicts on them.
    pub(super) fn records(&self, id: PageId) -> Result<Vec<Record>> {
        Ok(PAGES.select(self, "id = ?", [id], |row| Ok(records::decode(row.bytes("records")?)?))?.concat())
    }

    /// In the order in which they were filled.
    pub fn pages_of(&self, log: LogId) -> Result<Vec<PageId>> {
        self.list("SELECT id FROM pages WHERE log = ? ORDER BY id", [log])
    }

    pub fn pages_with_close_calls(&self, log: LogId) -> Result<Vec<PageId>> {
        self.list("SELECT page FROM verdicts WHERE close_calls_log = ?", [log])
    }

    pub fn page_ids(&self) -> Result<Vec<PageId>> {
        self.list("SELECT id FROM pages ORDER BY id", [])
    }

    pub fn unused_page_id(&self) -> Result<PageId> {
        let last = self.list::<Option<PageId>>("SELECT max(id) FROM pages", [])?.pop().flatten();
        Ok(PageId(last.unwrap_or_default().0 + 1))
    }
}

/// A long page that can still grow is padded, so that it mostly keeps its length and an append writes only its end.
fn encode_with_room(records: &[Record]) -> Vec<u8> {
    const STEP_BYTES: usize = 1024;
    /// Readers skip a field that they do not know. Its number takes two bytes, and so does any length from 128 on.
    const PADDING_FIELD: u32 = 2047;
    const HEADER_BYTES: usize = 4;
    let mut bytes = records::encode(records);
    if bytes.len() > 2 * STEP_BYTES && records.len() < PAGE_RECORDS {
        let used = bytes.len() + HEADER_BYTES;
        let padding = vec![0; (used + 128).next_multiple_of(STEP_BYTES) - used];
        prost::encoding::bytes::encode(PADDING_FIELD, &padding, &mut bytes);
    }
    bytes
}
