//! The one place that decides which records are one message, and whether and where it counts.
//!
//! A ledger lasts for one transaction on history. It takes in readings, loads only the pages that they touch, and
//! leaves the verdicts and sums as they would be if everything were counted anew. What counts does not depend on the
//! order in which logs arrive, and taking one in twice changes nothing.

mod absorb;
mod forget;
mod join;
mod notes;
mod pages;
mod shares;
mod summary;
mod threads;
mod unlogged;
mod verdict;

use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

pub use self::absorb::Coverage;
pub use self::forget::Forgetting;
use self::pages::{Address, Pages};
use self::threads::{ThreadName, Threads};
use crate::history::{Progress, Step, Store};
use crate::model::log::{Log, LogId};
use crate::model::message::{Key, Marks, Message, Tokens};
use crate::model::record::{Place, Record};
use crate::model::sums::Cuts;
use crate::model::text::Name;
use crate::model::thread::Thread;

/// Records are settled in waves of about this many, which bounds the memory of a long reading.
const WAVE_RECORDS: usize = 150_000;

/// Picks out what an older rule of an agent stored and the present one does not count at all.
pub type Rejects = fn(Place, &Message) -> bool;

/// What a ledger has to be told about agents and prices.
#[derive(Clone)]
pub struct Rules {
    /// By agent.
    pub rejects: HashMap<&'static str, Rejects>,
    pub cuts: Arc<dyn Cuts>,
    pub progress: Progress,
}

/// What an export says of a thread.
pub struct Lineage {
    pub session: Thread,
    /// The thread that its line of forks began with, unless that is itself.
    pub family: Option<Name>,
    pub running_total: Option<Tokens>,
}

pub struct Ledger<'a> {
    store: &'a Store,
    rules: &'a Rules,
    /// The store's count of changed rows when this ledger began, if its sums were up to date then.
    changes_before: Option<u64>,
    pages: Pages<'a>,
    threads: Threads<'a>,
    /// `None` for a log that damage has cost its row.
    logs: HashMap<LogId, Option<Log>>,
    next_log: Option<LogId>,
    has_forgotten_any: bool,
    /// Keys that a record has lost, whose other holders must be judged again.
    released_keys: HashSet<Key>,
    /// Threads whose place among the others has changed, and with it perhaps the verdicts on their records.
    moved_threads: HashSet<ThreadName>,
    /// Threads whose session's summary is out of date.
    stale_threads: HashSet<ThreadName>,
    stale_sessions: HashSet<ThreadName>,
}

impl<'a> Ledger<'a> {
    /// Makes the sums first, if history has none.
    pub fn open(store: &'a Store, rules: &'a Rules) -> Result<Self> {
        let mut ledger = Self::for_reading(store, rules)?;
        match store.edition()? {
            Some(_) => ledger.changes_before = Some(store.change_count()?),
            None => ledger.count_anew()?,
        }
        Ok(ledger)
    }

    /// For questions that change nothing.
    pub fn for_reading(store: &'a Store, rules: &'a Rules) -> Result<Self> {
        Ok(Self {
            store,
            rules,
            changes_before: None,
            pages: Pages::new(store),
            threads: Threads::new(store)?,
            logs: HashMap::default(),
            next_log: None,
            has_forgotten_any: store.has_forgotten_any()?,
            released_keys: HashSet::default(),
            moved_threads: HashSet::default(),
            stale_threads: HashSet::default(),
            stale_sessions: HashSet::default(),
        })
    }

    /// Must come before the transaction is committed.
    pub fn close(mut self) -> Result<()> {
        self.settle()?;
        if self.changes_before == Some(self.store.change_count()?) { Ok(()) } else { self.store.publish_edition() }
    }

    pub fn lineage(&mut self, agent: &Name, thread: &Name) -> Result<Lineage> {
        let name = ThreadName { agent: agent.clone(), id: thread.clone() };
        let (session, family) = (self.threads.session(&name)?, self.threads.family(&name)?);
        Ok(Lineage {
            session: self.threads.get(&session).thread.clone(),
            running_total: self.threads.get(&name).running_total(),
            family: Some(family.id).filter(|id| id != thread),
        })
    }

    /// Brings verdicts and sums up to date with what was taken in, and lets go of the pages.
    pub fn settle(&mut self) -> Result<()> {
        self.reopen_moved_threads()?;
        let doubtful = self.index_changes()?;
        let related = self.related_records(doubtful)?;
        self.judge(&related)?;
        let contests = self.contests(&related)?;
        let contested = self.related_records(self.contested_keys(&contests))?;
        self.judge(&contested)?;
        contests.iter().for_each(|contest| self.cut_to_total(contest));
        self.pages.save()?;
        self.summarise()?;
        self.pages.clear();
        Ok(())
    }

    /// Throws away all that is derived, and makes it again from the records.
    fn count_anew(&mut self) -> Result<()> {
        self.changes_before = None;
        self.pages.save()?;
        self.pages.clear();
        self.store.clear_derived()?;
        let ids = self.store.page_ids()?;
        for (&id, done) in ids.iter().zip(0..) {
            (self.rules.progress)(Step::Summing, done, ids.len() as u64);
            self.pages.reopen_all(id)?;
            self.settle_if_full()?;
        }
        self.settle()
    }

    fn settle_if_full(&mut self) -> Result<()> {
        if self.pages.unjudged_count() > WAVE_RECORDS { self.settle() } else { Ok(()) }
    }

    fn log(&mut self, id: LogId) -> Result<Option<&Log>> {
        if !self.logs.contains_key(&id) {
            self.logs.insert(id, self.store.log(id)?);
        }
        Ok(self.logs[&id].as_ref())
    }

    fn put_log(&mut self, log: Log) -> Result<()> {
        self.store.put_log(&log)?;
        self.logs.insert(log.id, Some(log));
        Ok(())
    }

    fn is_rejected(&self, agent: &str, record: &Record) -> bool {
        self.rules.rejects.get(agent).is_some_and(|rejects| rejects(record.origin.place(), &record.message))
    }

    fn reopen_moved_threads(&mut self) -> Result<()> {
        let moved = self.threads.with_descendants(std::mem::take(&mut self.moved_threads))?;
        for id in self.store.pages_with(moved.iter().map(ThreadName::index_key))? {
            self.pages.reopen(id, |page, record| moved.contains(&ThreadName::of(page, record)))?;
        }
        Ok(())
    }

    /// Enters the keys of new and changed records in the index. Returns the keys that need a verdict: most records
    /// share no key with another, and count as they are.
    fn index_changes(&mut self) -> Result<HashSet<Key>> {
        let mut doubtful = std::mem::take(&mut self.released_keys);
        let mut links = Vec::with_capacity(3 * self.pages.unjudged_count());
        let mut thread_keys = HashSet::default();
        for (page, slots) in self.pages.unjudged() {
            let rejects = self.rules.rejects.get(&*page.agent);
            let mut previous: Option<&Record> = None;
            for (slot, record) in slots.iter().map(|slot| (slot, &page.records[*slot])) {
                links.extend(join::keys(record).map(|key| (key, page.id)));
                let is_rejected = rejects.is_some_and(|rejects| rejects(record.origin.place(), &record.message));
                let is_in_question = record.message.has(Marks::COARSE)
                    && (page.verdicts.contains_key(slot)
                        || self.threads.has_finer_log(&ThreadName::of(page, record))?);
                if is_rejected || is_in_question {
                    doubtful.insert(record.message.key);
                }
                if previous.replace(record).is_none_or(|previous| !Arc::ptr_eq(&previous.origin, &record.origin)) {
                    thread_keys.insert((ThreadName::of(page, record).index_key(), page.id));
                }
            }
        }
        links.extend(&thread_keys);
        let thread_keys: HashSet<Key> = thread_keys.into_iter().map(|(key, _)| key).collect();
        doubtful.extend(self.store.index_keys(links)?.into_iter().filter(|key| !thread_keys.contains(key)));
        Ok(doubtful)
    }

    /// The records that some keys lead to, directly or by way of their other keys.
    fn related_records(&mut self, mut wanted: HashSet<Key>) -> Result<Vec<Address>> {
        let mut found = HashSet::default();
        let mut seen = wanted.clone();
        while !wanted.is_empty() {
            let mut further = HashSet::default();
            for id in self.store.pages_with(wanted.iter().copied())? {
                for (slot, record) in self.pages.load(id)?.records.iter().enumerate() {
                    if join::keys(record).any(|key| wanted.contains(&key)) && found.insert(Address { page: id, slot }) {
                        further.extend(join::keys(record).filter(|&key| seen.insert(key)));
                    }
                }
            }
            wanted = further;
        }
        let mut found: Vec<Address> = found.into_iter().collect();
        found.sort_unstable();
        Ok(found)
    }
}
