//! The pages that a ledger has loaded, and what has become of them since.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::HashMap;

use super::threads::ThreadName;
use crate::history::{PAGE_RECORDS, Page, Store, Verdict};
use crate::model::log::Log;
use crate::model::record::{Record, Tools};
use crate::model::sums::PageId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub page: PageId,
    pub slot: usize,
}

/// A record with its page.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub address: Address,
    pub page: &'a Page,
    pub record: &'a Record,
}

impl Located<'_> {
    pub fn thread(&self) -> ThreadName {
        ThreadName::of(self.page, self.record)
    }

    pub fn has_thread_of(&self, other: &Self) -> bool {
        self.record.origin.thread == other.record.origin.thread && self.page.agent == other.page.agent
    }
}

pub struct Pages<'a> {
    store: &'a Store,
    loaded: HashMap<PageId, Page>,
    next_id: Option<PageId>,
    /// The slots of the records that need a verdict. A page listed here also needs new sums.
    unjudged: BTreeMap<PageId, Vec<usize>>,
    unjudged_count: usize,
    changed_records: BTreeSet<PageId>,
    /// What the store has, for the pages whose verdicts were touched. Many come out as they were.
    stored_verdicts: BTreeMap<PageId, BTreeMap<usize, Verdict>>,
}

impl<'a> Pages<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self {
            store,
            loaded: HashMap::default(),
            next_id: None,
            unjudged: BTreeMap::new(),
            unjudged_count: 0,
            changed_records: BTreeSet::new(),
            stored_verdicts: BTreeMap::new(),
        }
    }

    /// A page that is no longer there, which the index can still name, has no records.
    pub fn load(&mut self, id: PageId) -> Result<&Page> {
        Ok(self.load_mut(id)?)
    }

    fn load_mut(&mut self, id: PageId) -> Result<&mut Page> {
        Ok(match self.loaded.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.store.page(id)?.unwrap_or(Page { id, ..Page::default() })),
        })
    }

    pub fn locate(&mut self, addresses: &[Address]) -> Result<Vec<Located<'_>>> {
        let by_page = || addresses.chunk_by(|one, next| one.page == next.page);
        for alike in by_page() {
            self.load(alike[0].page)?;
        }
        let mut found = Vec::with_capacity(addresses.len());
        for alike in by_page() {
            let page = &self.loaded[&alike[0].page];
            found.extend(alike.iter().map(|&address| Located { address, page, record: &page.records[address.slot] }));
        }
        Ok(found)
    }

    fn verdicts_mut(&mut self, id: PageId) -> Result<&mut BTreeMap<usize, Verdict>> {
        if !self.stored_verdicts.contains_key(&id) {
            let stored = self.load(id)?.verdicts.clone();
            self.stored_verdicts.insert(id, stored);
        }
        Ok(&mut self.load_mut(id)?.verdicts)
    }

    fn mark_unjudged(&mut self, id: PageId, slots: impl ExactSizeIterator<Item = usize>) {
        self.unjudged_count += slots.len();
        self.unjudged.entry(id).or_default().extend(slots);
    }

    /// Has a record judged again.
    pub fn reopen(&mut self, Address { page, slot }: Address) {
        self.mark_unjudged(page, [slot].into_iter());
    }

    pub fn reopen_all(&mut self, id: PageId) -> Result<()> {
        let slots = 0..self.load(id)?.records.len();
        self.mark_unjudged(id, slots);
        Ok(())
    }

    /// Releases before 0.4.0 stored all that a log gave as a tool's name.
    pub fn cut_tool_names(&mut self, id: PageId) -> Result<()> {
        let mut has_changed = false;
        for record in &mut self.load_mut(id)?.records {
            let tools = Tools::from_names(&record.tools.names().collect::<Vec<_>>());
            has_changed |= tools != record.tools;
            record.tools = tools;
        }
        self.changed_records.extend(has_changed.then_some(id));
        Ok(())
    }

    pub fn replace(&mut self, address: Address, record: Record) -> Result<()> {
        self.load_mut(address.page)?.records[address.slot] = record;
        self.changed_records.insert(address.page);
        self.reopen(address);
        Ok(())
    }

    /// The other records move up, so they are all judged again.
    pub fn remove(&mut self, id: PageId, slots: &BTreeSet<usize>) -> Result<()> {
        let mut is_doomed = (0..).map(|slot| slots.contains(&slot));
        self.load_mut(id)?.records.retain(|_| is_doomed.next() == Some(false));
        self.verdicts_mut(id)?.clear();
        self.changed_records.insert(id);
        self.unjudged.remove(&id);
        self.reopen_all(id)
    }

    /// Fills up a log's last page, and then new ones.
    pub fn append(&mut self, log: &Log, last_page: Option<PageId>, mut records: Vec<Record>) -> Result<()> {
        if let Some(id) = last_page.filter(|_| !records.is_empty()) {
            let last = self.load(id)?;
            let room = if last.agent == log.reader.agent { PAGE_RECORDS.saturating_sub(last.records.len()) } else { 0 };
            if room > 0 {
                self.fill(id, records.drain(..room.min(records.len())).collect())?;
            }
        }
        let mut rest = records.into_iter();
        while rest.len() > 0 {
            let id = self.next_id.map_or_else(|| self.store.unused_page_id(), Ok)?;
            self.next_id = Some(PageId(id.0 + 1));
            let (agent, machine) = (log.reader.agent.clone(), log.machine.clone());
            self.loaded.insert(id, Page { id, log: log.id, agent, machine, ..Page::default() });
            self.fill(id, rest.by_ref().take(PAGE_RECORDS).collect())?;
        }
        Ok(())
    }

    fn fill(&mut self, id: PageId, mut records: Vec<Record>) -> Result<()> {
        let page = self.load_mut(id)?;
        let slots = page.records.len()..page.records.len() + records.len();
        if page.records.is_empty() {
            page.records = records;
        } else {
            page.records.append(&mut records);
        }
        self.changed_records.insert(id);
        self.mark_unjudged(id, slots);
        Ok(())
    }

    pub fn set_verdict(&mut self, Address { page, slot }: Address, verdict: Option<Verdict>) -> Result<()> {
        if self.load(page)?.verdicts.get(&slot) != verdict.as_ref() {
            let verdicts = self.verdicts_mut(page)?;
            match verdict {
                Some(verdict) => verdicts.insert(slot, verdict),
                None => verdicts.remove(&slot),
            };
        }
        Ok(())
    }

    /// Changes what a record counts as, and nothing else of its verdict.
    pub fn count_as(&mut self, address: Address, counts_as: Option<Record>) -> Result<()> {
        let page = self.load(address.page)?;
        if page.counted_at(address.slot) == counts_as.as_ref() {
            return Ok(());
        }
        let is_close = page.verdicts.get(&address.slot).is_some_and(|verdict| verdict.is_close);
        self.set_verdict(address, Some(Verdict { counts_as: counts_as.map(Box::new), is_close }))
    }

    pub fn unjudged_count(&self) -> usize {
        self.unjudged_count
    }

    pub fn unjudged(&self) -> impl Iterator<Item = (&Page, &[usize])> {
        self.unjudged.iter().map(|(id, slots)| (&self.loaded[id], &slots[..]))
    }

    pub fn unjudged_addresses(&self) -> impl Iterator<Item = Address> {
        self.unjudged.iter().flat_map(|(&page, slots)| slots.iter().map(move |&slot| Address { page, slot }))
    }

    /// Writes the records that have changed, so that the store can say which pages a log has.
    pub fn save_records(&mut self) -> Result<()> {
        let changed = std::mem::take(&mut self.changed_records);
        self.store.put_records(&changed.into_iter().map(|id| &self.loaded[&id]).collect::<Vec<_>>())
    }

    /// Writes records and verdicts. Returns the pages whose sums are out of date.
    pub fn save(&mut self) -> Result<BTreeSet<PageId>> {
        self.save_records()?;
        let mut stale: BTreeSet<PageId> = self.unjudged.keys().copied().collect();
        for (id, stored) in std::mem::take(&mut self.stored_verdicts) {
            let page = &self.loaded[&id];
            if page.verdicts != stored {
                self.store.put_verdicts(page)?;
                stale.insert(id);
            }
        }
        Ok(stale)
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.store);
    }
}
