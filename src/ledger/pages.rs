//! The pages that a ledger has loaded, and what has become of them since.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::HashMap;

use crate::history::{PAGE_RECORDS, Page, Store, Verdict};
use crate::model::log::Log;
use crate::model::record::Record;
use crate::model::sums::PageId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub page: PageId,
    pub slot: usize,
}

pub struct Pages<'a> {
    store: &'a Store,
    loaded: HashMap<PageId, Page>,
    next_id: Option<PageId>,
    /// The slots of the records that need a verdict. A page listed here also needs new sums.
    unjudged: BTreeMap<PageId, Vec<usize>>,
    unjudged_count: usize,
    changed_records: BTreeSet<PageId>,
    changed_verdicts: BTreeSet<PageId>,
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
            changed_verdicts: BTreeSet::new(),
        }
    }

    /// A page that is no longer there, which the index can still name, has no records.
    pub fn load(&mut self, id: PageId) -> Result<&Page> {
        Ok(match self.loaded.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.store.page(id)?.unwrap_or(Page { id, ..Page::default() })),
        })
    }

    /// The page must be loaded.
    pub fn get(&self, id: PageId) -> &Page {
        &self.loaded[&id]
    }

    fn get_mut(&mut self, id: PageId) -> &mut Page {
        self.loaded.entry(id).or_default()
    }

    fn mark_unjudged(&mut self, id: PageId, slots: impl ExactSizeIterator<Item = usize>) {
        self.unjudged_count += slots.len();
        self.unjudged.entry(id).or_default().extend(slots);
    }

    /// Has the chosen records of a page judged again.
    pub fn reopen(&mut self, id: PageId, is_chosen: impl Fn(&Page, &Record) -> bool) -> Result<()> {
        let page = self.load(id)?;
        let slots: Vec<usize> = (0..page.records.len()).filter(|&slot| is_chosen(page, &page.records[slot])).collect();
        if !slots.is_empty() {
            self.mark_unjudged(id, slots.into_iter());
        }
        Ok(())
    }

    pub fn reopen_all(&mut self, id: PageId) -> Result<()> {
        self.reopen(id, |_, _| true)
    }

    pub fn replace(&mut self, Address { page, slot }: Address, record: Record) {
        self.get_mut(page).records[slot] = record;
        self.changed_records.insert(page);
        self.mark_unjudged(page, [slot].into_iter());
    }

    /// Returns the records that it took out. The others move up, so they are all judged again.
    pub fn remove(&mut self, id: PageId, slots: &BTreeSet<usize>) -> Vec<Record> {
        let page = self.get_mut(id);
        let mut is_doomed = (0..).map(|slot| slots.contains(&slot));
        let removed = page.records.extract_if(.., |_| is_doomed.next() == Some(true)).collect();
        page.verdicts.clear();
        let left = 0..page.records.len();
        self.changed_records.insert(id);
        self.changed_verdicts.insert(id);
        self.unjudged.remove(&id);
        self.mark_unjudged(id, left);
        removed
    }

    /// Fills up a log's last page, and then new ones.
    pub fn append(&mut self, log: &Log, last_page: Option<PageId>, mut records: Vec<Record>) -> Result<()> {
        if let Some(id) = last_page.filter(|_| !records.is_empty()) {
            let last = self.load(id)?;
            let room = if last.agent == log.reader.agent { PAGE_RECORDS.saturating_sub(last.records.len()) } else { 0 };
            if room > 0 {
                self.fill(id, records.drain(..room.min(records.len())).collect());
            }
        }
        let mut rest = records.into_iter();
        while rest.len() > 0 {
            let id = self.next_id.map_or_else(|| self.store.unused_page_id(), Ok)?;
            self.next_id = Some(PageId(id.0 + 1));
            let (agent, machine) = (log.reader.agent.clone(), log.machine.clone());
            self.loaded.insert(id, Page { id, log: log.id, agent, machine, ..Page::default() });
            self.fill(id, rest.by_ref().take(PAGE_RECORDS).collect());
        }
        Ok(())
    }

    fn fill(&mut self, id: PageId, mut records: Vec<Record>) {
        let page = self.get_mut(id);
        let slots = page.records.len()..page.records.len() + records.len();
        if page.records.is_empty() {
            page.records = records;
        } else {
            page.records.append(&mut records);
        }
        self.changed_records.insert(id);
        self.mark_unjudged(id, slots);
    }

    pub fn set_verdict(&mut self, Address { page, slot }: Address, verdict: Option<Verdict>) {
        let verdicts = &mut self.get_mut(page).verdicts;
        if verdicts.get(&slot) != verdict.as_ref() {
            match verdict {
                Some(verdict) => verdicts.insert(slot, verdict),
                None => verdicts.remove(&slot),
            };
            self.changed_verdicts.insert(page);
        }
    }

    pub fn unjudged_count(&self) -> usize {
        self.unjudged_count
    }

    pub fn unjudged(&self) -> impl Iterator<Item = (&Page, &[usize])> {
        self.unjudged.iter().map(|(&id, slots)| (self.get(id), &slots[..]))
    }

    /// The pages whose sums are out of date.
    pub fn stale(&self) -> BTreeSet<PageId> {
        self.unjudged.keys().chain(&self.changed_verdicts).copied().collect()
    }

    /// Writes the records that have changed, so that the store can say which pages a log has.
    pub fn save_records(&mut self) -> Result<()> {
        let changed = std::mem::take(&mut self.changed_records);
        self.store.put_records(&changed.into_iter().map(|id| self.get(id)).collect::<Vec<_>>())
    }

    pub fn save(&mut self) -> Result<()> {
        self.save_records()?;
        self.changed_verdicts.iter().try_for_each(|&id| self.store.put_verdicts(self.get(id)))
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.store);
    }
}
