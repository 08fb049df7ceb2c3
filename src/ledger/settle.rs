//! Brings verdicts and sums up to date with the records and notes that have changed.
//!
//! The steps here only fetch and store. What they decide is in `join`, `verdict`, `shares` and `overlaps`, which need
//! nothing but their arguments.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::pages::{Address, Located};
use super::shares::{self, Sharings};
use super::threads::ThreadName;
use super::{Ledger, join, overlaps};
use crate::model::message::{Key, Marks};
use crate::model::record::Record;

/// What has changed since the last settling, besides the records that `Pages` knows to be unjudged.
#[derive(Default)]
pub(super) struct Changes {
    /// Keys that a record has lost, whose other holders must be judged again.
    pub released_keys: HashSet<Key>,
    /// Threads whose place among the others has changed, and with it perhaps the verdicts on their records.
    pub moved_threads: HashSet<ThreadName>,
    /// Threads whose session's summary is out of date.
    pub changed_threads: HashSet<ThreadName>,
    /// The sessions that threads were in before their notes changed.
    pub former_sessions: HashSet<ThreadName>,
}

/// The records of sessions, by session.
pub(super) type Sessions = HashMap<ThreadName, Vec<Address>>;

impl Ledger<'_> {
    /// Also lets go of the pages.
    pub fn settle(&mut self) -> Result<()> {
        let Changes { mut released_keys, moved_threads, changed_threads, former_sessions } =
            std::mem::take(&mut self.changes);
        self.reopen_threads(moved_threads)?;
        released_keys.extend(self.index_unjudged()?);
        let copies = self.related_records(released_keys)?;
        let (overlapping, copies) = self.overlapping_sessions(copies)?;
        self.judge(&copies)?;
        for (session, records) in &overlapping {
            self.resolve_overlaps(session, records)?;
        }
        let stale_pages = self.pages.save()?;
        self.summarise(&stale_pages, changed_threads, former_sessions)?;
        self.pages.clear();
        self.unsettled_totals.clear();
        Ok(())
    }

    fn reopen_threads(&mut self, threads: HashSet<ThreadName>) -> Result<()> {
        let threads = self.threads.with_descendants(threads)?;
        for address in self.records_of_threads(&threads)? {
            self.pages.reopen(address);
        }
        Ok(())
    }

    /// Enters the keys of new and changed records in the index. Returns the keys that need a verdict: most records
    /// share no key with another, and count as they are.
    fn index_unjudged(&mut self) -> Result<HashSet<Key>> {
        let mut doubtful = HashSet::default();
        let mut links = Vec::with_capacity(3 * self.pages.unjudged_count());
        let mut thread_links = HashSet::default();
        for (page, slots) in self.pages.unjudged() {
            let rejects = self.rules.rejects_of(&page.agent);
            for alike in
                slots.chunk_by(|&one, &next| page.records[one].origin.thread == page.records[next].origin.thread)
            {
                let thread = ThreadName::of(page, &page.records[alike[0]]);
                thread_links.insert((thread.index_key(), page.id));
                for (slot, record) in alike.iter().map(|slot| (slot, &page.records[*slot])) {
                    links.extend(join::keys(record).map(|key| (key, page.id)));
                    let may_be_superseded = record.message.has(Marks::COARSE)
                        && (page.verdicts.contains_key(slot) || self.threads.has_finer_log(&thread)?);
                    if may_be_superseded || rejects(record.origin.place(), &record.message) {
                        doubtful.insert(record.message.key);
                    }
                }
            }
        }
        links.extend(&thread_links);
        let thread_keys: HashSet<Key> = thread_links.into_iter().map(|(key, _)| key).collect();
        doubtful.extend(self.store.index_keys(links)?.into_iter().filter(|key| !thread_keys.contains(key)));
        Ok(doubtful)
    }

    /// The records that some keys lead to, directly or by way of their other keys, in order.
    pub(super) fn related_records(&mut self, mut wanted: HashSet<Key>) -> Result<Vec<Address>> {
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

    /// Those that are in the index, in order.
    pub(super) fn records_of_threads(&mut self, threads: &HashSet<ThreadName>) -> Result<Vec<Address>> {
        let mut found = Vec::new();
        for id in self.store.pages_with(threads.iter().map(ThreadName::index_key))? {
            let page = self.pages.load(id)?;
            let slots =
                (0..page.records.len()).filter(|&slot| threads.contains(&ThreadName::of(page, &page.records[slot])));
            found.extend(slots.map(|slot| Address { page: id, slot }));
        }
        Ok(found)
    }

    pub(super) fn records_of_sessions(&mut self, sessions: &HashSet<ThreadName>) -> Result<Sessions> {
        let threads = self.threads.with_descendants(sessions.clone())?;
        let addresses = self.records_of_threads(&threads)?;
        let mut found = Sessions::default();
        for record in self.pages.locate(&addresses)? {
            let session = self.threads.session(&record.thread())?;
            if sessions.contains(&session) {
                found.entry(session).or_default().push(record.address);
            }
        }
        Ok(found)
    }

    /// The sessions in which unjudged records, or `copies`, may overlap with others. Their overlaps are resolved from
    /// fresh verdicts, so the records concerned are returned together with `copies`.
    fn overlapping_sessions(&mut self, mut copies: Vec<Address>) -> Result<(Sessions, Vec<Address>)> {
        let (mut overlapping, mut seen) = (Sessions::default(), HashSet::default());
        let mut touched: Vec<Address> = self.pages.unjudged_addresses().chain(copies.iter().copied()).collect();
        // A copy can lie in another session, whose verdicts are then made afresh too.
        while !touched.is_empty() {
            let mut sessions = self.sessions_that_may_overlap(&touched)?;
            sessions.retain(|session| seen.insert(session.clone()));
            let mut keys = HashSet::default();
            for (session, addresses) in self.records_of_sessions(&sessions)? {
                let records = self.pages.locate(&addresses)?;
                let is_imported_share = |one: &Located| one.record.is_share() && one.page.machine.is_some();
                // A verdict may be left from an overlap that has gone.
                let was_cut =
                    |one: &Located| one.record.is_share() && one.page.verdicts.contains_key(&one.address.slot);
                if records.iter().any(|one| one.record.overlap.is_some() || is_imported_share(one) || was_cut(one)) {
                    let may_be_cut = records.iter().filter(|one| one.record.overlap.is_some() || one.record.is_share());
                    keys.extend(may_be_cut.map(|one| one.record.message.key));
                    overlapping.insert(session, addresses);
                }
            }
            touched = self.related_records(keys)?;
            copies.extend(&touched);
        }
        copies.sort_unstable();
        copies.dedup();
        Ok((overlapping, copies))
    }

    /// Most agents never log a call in two ways, and their sessions need not be loaded.
    pub(super) fn sessions_that_may_overlap(&mut self, touched: &[Address]) -> Result<HashSet<ThreadName>> {
        let mut sessions = HashSet::default();
        let records = self.pages.locate(touched)?;
        for alike in records.chunk_by(|one, next| one.has_thread_of(next)) {
            let thread = alike[0].thread();
            let is_coarse = |one: &Located| one.record.message.has(Marks::COARSE | Marks::ESTIMATED_SHARE);
            if alike.iter().any(is_coarse) || self.threads.has_finer_log(&thread)? {
                sessions.insert(self.threads.session(&thread)?);
            }
        }
        Ok(sessions)
    }

    /// `addresses` are those of all the session's records, which have just been judged.
    fn resolve_overlaps(&mut self, session: &ThreadName, addresses: &[Address]) -> Result<()> {
        let mut sharings = HashMap::<_, Sharings>::default();
        let mut messages: Vec<(Address, Record)> = Vec::new();
        for Located { address, page, record } in self.pages.locate(addresses)? {
            if record.is_share() {
                let sharing = sharings.entry(record.origin.thread.clone()).or_default().entry(page.machine.clone());
                sharing.or_default().insert(record.message.key, record.message.tokens);
            }
            messages.extend(page.counted_at(address.slot).map(|counted| (address, counted.clone())));
        }
        messages
            .sort_by_key(|(_, one)| (one.message.at, one.is_sum(), one.origin.thread == session.id, one.message.key));
        let (addresses, mut messages): (Vec<Address>, Vec<Record>) = messages.into_iter().unzip();
        for (thread, sharings) in sharings.iter().filter(|(_, sharings)| sharings.keys().any(Option::is_some)) {
            let own = messages.iter_mut().filter(|one| one.is_share() && one.origin.thread == *thread);
            shares::cut_to_total(own, sharings, &*self.threads.load(&session.sibling(thread))?);
        }
        for (address, counts_as) in addresses.into_iter().zip(overlaps::resolve(&messages)) {
            let is_anything = |one: &Record| one.message.tokens.total() > 0 || one.message.calls > 0;
            self.pages.count_as(address, counts_as.filter(is_anything))?;
        }
        Ok(())
    }
}
