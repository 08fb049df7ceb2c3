//! The one place that decides which records are one message, and whether and where it counts.
//!
//! A ledger lasts for one transaction on history. It takes in readings, loads only the pages that they touch, and
//! leaves the verdicts and sums as they would be if everything were counted anew. What counts does not depend on the
//! order in which logs arrive, and taking one in twice changes nothing.

mod absorb;
mod forget;
mod homes;
mod join;
mod notes;
mod overlaps;
mod pages;
mod relays;
mod settle;
mod shares;
mod summary;
#[cfg(test)]
mod testing;
mod threads;
mod totals;
mod unlogged;
mod verdict;

use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

pub use self::absorb::Coverage;
pub use self::forget::Forgetting;
pub use self::homes::OtherHome;
use self::homes::{Evidence, Homes};
use self::pages::Pages;
use self::settle::Changes;
use self::threads::{ThreadName, Threads};
use crate::history::{Progress, Step, Store};
use crate::model::log::{Log, LogId};
use crate::model::message::{Message, Tokens};
use crate::model::record::Place;
use crate::model::sums::Cuts;
use crate::model::text::Name;
use crate::model::thread::Thread;

/// Records are settled in waves of about this many, which bounds the memory of a long reading.
const WAVE_RECORDS: usize = 150_000;

/// Picks out what an older rule of an agent stored and the present one does not count at all.
pub type Rejects = fn(Place, &Message) -> bool;

/// What a ledger has to be told about agents, prices and machines.
#[derive(Clone)]
pub struct Rules {
    /// By agent.
    pub rejects: HashMap<&'static str, Rejects>,
    pub cuts: Arc<dyn Cuts>,
    pub progress: Progress,
    pub machine: Name,
    pub other_homes: Vec<OtherHome>,
}

impl Rules {
    fn rejects_of(&self, agent: &str) -> Rejects {
        self.rejects.get(agent).copied().unwrap_or(|_, _| false)
    }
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
    homes: Homes,
    evidence: Evidence,
    changes: Changes,
    /// The threads that have got shares of a running total which are not in the index yet.
    unsettled_totals: HashSet<ThreadName>,
}

impl<'a> Ledger<'a> {
    /// Makes the sums first, if history has none.
    pub fn open(store: &'a Store, rules: &'a Rules) -> Result<Self> {
        let mut ledger = Self::for_reading(store, rules)?;
        match (store.edition()?, ledger.name_homes()?) {
            (Some(_), false) => ledger.changes_before = Some(store.change_count()?),
            _ => ledger.count_anew()?,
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
            homes: Homes::load(store, &rules.machine, &rules.other_homes)?,
            evidence: Evidence::default(),
            changes: Changes::default(),
            unsettled_totals: HashSet::default(),
        })
    }

    /// Must come before the transaction is committed.
    pub fn close(mut self) -> Result<()> {
        self.settle()?;
        if self.name_homes()? {
            self.count_anew()?;
        }
        if self.changes_before == Some(self.store.change_count()?) { Ok(()) } else { self.store.publish_edition() }
    }

    pub fn lineage(&mut self, agent: &Name, thread: &Name) -> Result<Lineage> {
        let name = ThreadName { agent: agent.clone(), id: thread.clone() };
        let (session, family) = (self.threads.session(&name)?, self.threads.family(&name)?);
        Ok(Lineage {
            session: self.threads.load(&session)?.thread.clone(),
            running_total: self.threads.load(&name)?.running_total(),
            family: Some(family.id).filter(|id| id != thread),
        })
    }

    fn name_homes(&mut self) -> Result<bool> {
        self.homes.name(self.store, &self.rules.other_homes, std::mem::take(&mut self.evidence))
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
            self.pages.cut_tool_names(id)?;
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
}
