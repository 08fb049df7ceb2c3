//! All logs in memory, and the messages that count once their copies are joined.
//!
//! What the ledger holds does not depend on the order in which logs arrive, and taking one in twice changes nothing.

mod entry;
mod join;
pub mod rewrite;
pub mod threads;

use foldhash::{HashMap, HashSet};

pub use self::entry::Entry;
use self::join::Scope;
use self::threads::Threads;
use crate::model::batch::Batch;
use crate::model::log::{Cursor, Log};
use crate::model::message::Key;
use crate::model::page::PAGE_MESSAGES;
use crate::model::text::Name;

#[derive(Default)]
pub struct Ledger {
    entries: Vec<Entry>,
    by_name: HashMap<Name, usize>,
    by_identity: HashMap<Key, usize>,
    threads: Threads,
    /// What has changed since copies were last joined.
    unsettled: Scope,
    /// The messages and threads that the user removed, which logs must not bring back.
    forgotten: HashSet<Key>,
}

impl Ledger {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn threads(&self) -> &Threads {
        &self.threads
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        Some(&self.entries[*self.by_name.get(name)?])
    }

    /// Returns whether that is news.
    pub fn set_present(&mut self, name: &str, is_present: bool) -> bool {
        let entry = self.by_name.get(name).map(|&index| &mut self.entries[index]);
        entry.is_some_and(|entry| std::mem::replace(&mut entry.is_present, is_present) != is_present)
    }

    pub fn mark_saved(&mut self) {
        for entry in self.entries.iter_mut().filter(|entry| entry.is_unsaved) {
            entry.is_unsaved = false;
            entry.unsaved_pages.clear();
        }
    }

    pub fn mark_unsaved(&mut self) {
        self.entries.iter_mut().for_each(Entry::mark_unsaved);
    }

    pub fn set_forgotten(&mut self, keys: HashSet<Key>) {
        self.forgotten = keys;
    }

    /// Takes in a reading of a file on this machine, and returns whether it held anything new.
    pub fn add_reading(&mut self, name: Name, agent: &str, version: u32, cursor: Cursor, mut batch: Batch) -> bool {
        let index = self.index_of(Log::new(name, agent.into(), None));
        self.hide_forgotten_threads(index, &mut batch);
        let head = &self.entries[index].log.head;
        let (has_messages, skipped_before) = (!self.entries[index].log.pages.is_empty(), head.cursor.skipped);
        let rewritten = has_messages && (head.rewritten || !batch.appended);
        let is_news = self.absorb(index, batch) || skipped_before != cursor.skipped;
        let entry = &mut self.entries[index];
        let head = &mut entry.log.head;
        (head.cursor, head.reader_version, head.rewritten, entry.is_present) = (cursor, version, rewritten, true);
        entry.is_unsaved = !entry.log.says_only_prompts();
        self.identify(index);
        is_news
    }

    /// Takes in messages that no file here holds, and returns whether any of it was new.
    pub fn add_foreign(&mut self, log: Log, batch: Batch) -> bool {
        let index = self.index_of(log);
        let is_news = self.absorb(index, batch);
        self.entries[index].is_unsaved |= is_news;
        is_news
    }

    /// Takes in a log from history, where another process may have put it since this one last looked.
    pub fn add_stored(&mut self, stored: Log) {
        let Some(&index) = self.by_name.get(&stored.name) else {
            self.index_of(stored);
            return;
        };
        let ours = &self.entries[index].log;
        if ours.head.reader_version != stored.head.reader_version {
            return self.replace(index, stored);
        }
        // Line counts are merged by their maximum, so the cursor must be the one that has passed the most lines.
        let is_ahead = stored.head.cursor.offset_bytes > ours.head.cursor.offset_bytes;
        let mut batch = Batch::default();
        if !is_ahead {
            ours.copy_into(&mut batch, |_, _| false);
        }
        stored.copy_into(&mut batch, |_, _| true);
        self.absorb(index, batch);
        let Entry { log, unsaved_pages, .. } = &mut self.entries[index];
        *unsaved_pages =
            (0..log.pages.len()).filter(|&page| stored.pages.get(page) != Some(&log.pages[page])).collect();
        log.head.rewritten |= stored.head.rewritten;
        // What was a copy here can have been a move to a process that looked a moment later.
        if ![Key::NONE, log.head.identity].contains(&stored.head.identity) {
            log.head.identity = stored.head.identity;
            self.by_identity.insert(log.head.identity, index);
            self.unsettled = Scope::Everything;
        }
        if is_ahead {
            log.head.cursor = stored.head.cursor;
        }
    }

    /// Joins the copies among whatever has changed.
    pub fn settle(&mut self) {
        if self.threads.settle(&self.entries) {
            self.unsettled = Scope::Everything;
        }
        let scope = std::mem::replace(&mut self.unsettled, Scope::Keys(HashSet::default()));
        let (is_everything, verdicts) = join::judge(&self.entries, &self.threads, scope);
        for entry in self.entries.iter_mut().filter(|entry| is_everything && !entry.verdicts.is_empty()) {
            entry.stale_pages.extend(entry.edited_pages.keys());
            entry.verdicts.clear();
        }
        for ((log, index), verdict) in verdicts {
            let entry = &mut self.entries[log];
            let before = match verdict.clone() {
                Some(verdict) => entry.verdicts.insert(index, verdict),
                None => entry.verdicts.remove(&index),
            };
            if before != verdict {
                entry.stale_pages.insert(index / PAGE_MESSAGES);
            }
        }
        self.entries.iter_mut().filter(|entry| !entry.stale_pages.is_empty()).for_each(Entry::apply_verdicts);
    }

    /// The index of the log of this name, which is added if it is new.
    fn index_of(&mut self, log: Log) -> usize {
        let index = *self.by_name.entry(log.name.clone()).or_insert(self.entries.len());
        if index == self.entries.len() {
            self.entries.push(Entry::default());
            self.install(index, log);
        }
        index
    }

    fn replace(&mut self, index: usize, log: Log) {
        let old = std::mem::take(&mut self.entries[index]);
        self.threads.withdraw(index, &old.thread_ids);
        self.entries[index].is_present = old.is_present;
        self.unsettled = Scope::Everything;
        self.install(index, log);
    }

    fn install(&mut self, index: usize, log: Log) {
        if !log.pages.is_empty() {
            self.unsettled = Scope::Everything;
            self.by_identity.insert(log.head.identity, index);
        }
        let entry = &mut self.entries[index];
        entry.log = log;
        (0..entry.log.head.threads.len()).for_each(|thread| self.threads.note(index, entry, thread));
    }

    fn absorb(&mut self, index: usize, batch: Batch) -> bool {
        let is_fork = self.is_fork(index, &batch);
        let entry = &mut self.entries[index];
        let is_imported = entry.log.head.machine.is_some();
        let changes =
            entry.log.absorb(batch, |message| is_imported || !Self::is_forgotten(&self.forgotten, message, is_fork));
        for pages in changes.messages.chunk_by(|one, next| one / PAGE_MESSAGES == next / PAGE_MESSAGES) {
            entry.unsaved_pages.insert(pages[0] / PAGE_MESSAGES);
            entry.stale_pages.insert(pages[0] / PAGE_MESSAGES);
        }
        let is_news = changes.limits || !changes.messages.is_empty() || !changes.threads.is_empty();
        if is_news {
            let close_calls = entry.verdicts.iter().filter(|(_, verdict)| verdict.is_close).map(|(&index, _)| index);
            self.unsettled
                .add(changes.messages.iter().copied().chain(close_calls).map(|index| entry.log.message(index)));
        }
        changes.threads.into_iter().for_each(|thread| self.threads.note(index, entry, thread));
        is_news
    }

    /// Gives a log the first identity of its kind that no other file on disk has.
    fn identify(&mut self, index: usize) {
        let log = &self.entries[index].log;
        let (Key::NONE, Some(first)) = (log.head.identity, log.messages().next()) else { return };
        let candidates = (0..).map(|copy| log.head.cursor.lineage.and_numbers([first.key.0, copy]));
        let is_free =
            |identity: &Key| self.by_identity.get(identity).is_none_or(|&other| !self.entries[other].is_present);
        let identity = candidates.into_iter().find(is_free).unwrap_or_default();
        self.by_identity.insert(identity, index);
        self.entries[index].log.head.identity = identity;
    }
}
