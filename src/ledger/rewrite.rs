//! The two ways in which messages leave a log: the user forgets them, or a corrected rule counts them anew.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::Ledger;
use super::entry::Entry;
use crate::model::batch::Batch;
use crate::model::calendar::Timestamp;
use crate::model::log::{Head, Log, Remains};
use crate::model::message::{Key, Marks, Message};
use crate::model::text::Name;
use crate::model::thread::{Thread, ThreadId};

pub struct Forgetting {
    /// They go with all their copies.
    pub messages: HashSet<Key>,
    /// All that is known of them goes.
    pub threads: HashSet<ThreadId>,
    /// The sessions that lose only some messages, which their agent's own totals go on including.
    pub shortened: HashSet<ThreadId>,
}

impl Ledger {
    /// Returns the keys by which logs are kept from bringing back what is removed.
    pub fn forget(&mut self, Forgetting { mut messages, threads, shortened }: Forgetting) -> HashSet<Key> {
        // Records that a finer log supersedes are in no tally, so the caller cannot have named them.
        for entry in &self.entries {
            let coarse =
                entry.log.messages().filter(|one| one.has(Marks::STAND_IN | Marks::SUBTOTAL) && !one.has(Marks::COPY));
            messages.extend(coarse.filter(|one| threads.contains(&entry.thread_of(one.origin))).map(|one| one.key));
        }
        let doomed = super::join::with_copies(&self.entries, &self.threads, &messages);
        let mut keys: HashSet<Key> = threads.iter().map(|&id| thread_key(&self.threads[id].thread)).collect();
        keys.extend(shortened.iter().map(|&id| own_totals_key(&self.threads[id].thread)));
        keys.extend(doomed.iter().flat_map(|&(log, index)| self.entries[log].log.message(index).keys()));
        let mut logs: HashSet<usize> = doomed.iter().map(|doomed| doomed.0).collect();
        logs.extend((0..self.entries.len()).filter(|&log| {
            self.entries[log].thread_ids.iter().any(|id| threads.contains(id) || shortened.contains(id))
        }));
        for log in logs {
            self.rebuild(log, |index, _| !doomed.contains(&(log, index)), &keys);
            // A reader remembers names too, which it no longer needs once the file is gone.
            if !self.entries[log].is_present {
                self.entries[log].log.head.cursor.state.clear();
            }
        }
        self.forgotten.extend(&keys);
        keys
    }

    /// Clears the way for a new reading of a log that an older rule counted. What the file no longer holds is kept.
    pub fn retire_reading(&mut self, name: &str, remains: Remains, new: &Batch) {
        let Some(&index) = self.by_name.get(name) else { return };
        if remains == Remains::Everything && !self.entries[index].log.head.rewritten {
            return self.rebuild(index, |_, _| false, &HashSet::default());
        }
        let times: HashSet<Timestamp> = new.line_traces.iter().flatten().map(|trace| trace.0).collect();
        let keys: HashSet<Key> = new.messages.iter().flat_map(Message::keys).collect();
        let is_kept = |old: &Message| match old.keys().any(|key| keys.contains(&key)) {
            // It is merged with the new reading, which may have only some of its lines.
            true => remains != Remains::WholeMessages,
            false => !times.contains(&old.at),
        };
        self.rebuild(index, |_, old| is_kept(old), &HashSet::default());
    }

    /// Removes from gone and imported logs that an older rule counted the lines that were read again elsewhere under
    /// other keys. Those whose keys are the same are joined like any copy, and may be the better record.
    pub fn retire_copies(&mut self, agent: &str, version: u32, traces: &HashSet<(Timestamp, u64)>) {
        let was_read_again = |old: &Message| traces.contains(&(old.at, old.tokens.prompt()));
        let of_agent = || self.entries.iter().enumerate().filter(|(_, entry)| *entry.log.head.agent == *agent);
        let is_suspect = |entry: &Entry| {
            !entry.is_present
                && entry.log.head.reader_version < version
                && entry.log.messages().any(|old| was_read_again(&old))
        };
        let suspects: Vec<usize> = of_agent().filter(|(_, entry)| is_suspect(entry)).map(|(index, _)| index).collect();
        if suspects.is_empty() {
            return;
        }
        let current = of_agent().map(|(_, entry)| &entry.log).filter(|log| log.head.reader_version >= version);
        let mut keys = self.forgotten.clone();
        keys.extend(current.flat_map(Log::messages).flat_map(|message| message.keys()));
        let is_replaced = |old: &Message| was_read_again(old) && !old.keys().any(|key| keys.contains(&key));
        for index in suspects {
            if self.entries[index].log.messages().any(|old| is_replaced(&old)) {
                self.rebuild(index, |_, old| !is_replaced(old), &HashSet::default());
            }
        }
    }

    /// The same after an import, which can bring messages counted by an older or a newer rule than those here.
    pub fn retire_outdated(&mut self) {
        let logs = || self.entries.iter().map(|entry| &entry.log).filter(|log| !log.pages.is_empty());
        let rules: BTreeSet<(Name, u32)> =
            logs().map(|log| (log.head.agent.clone(), log.head.reader_version)).collect();
        for ((older, _), (agent, version)) in
            rules.iter().zip(rules.iter().skip(1)).filter(|(one, next)| one.0 == next.0)
        {
            let logs = self.entries.iter().map(|entry| &entry.log);
            let newer = logs.filter(|log| log.head.agent == *agent && log.head.reader_version == *version);
            let traces = newer.flat_map(Log::messages).map(|message| (message.at, message.tokens.prompt())).collect();
            self.retire_copies(older, *version, &traces);
        }
    }

    /// Whether a message that a log on this machine holds is one that the user removed.
    pub(super) fn is_forgotten(forgotten: &HashSet<Key>, message: &Message, is_fork: bool) -> bool {
        let may_be_a_copy = !message.has(Marks::OWN_REQUEST) && (is_fork || !message.has(Marks::FAMILY_KEY));
        !forgotten.is_empty()
            && (forgotten.contains(&message.key) || may_be_a_copy && forgotten.contains(&message.alias))
    }

    pub(super) fn is_fork(&self, log: usize, batch: &Batch) -> bool {
        let known = self.entries[log].log.head.threads.iter().map(|thread| &**thread);
        known.chain(&batch.threads).any(|thread| thread.forked_from.is_some())
    }

    /// A database lists its sessions at every reading, the forgotten ones too.
    pub(super) fn hide_forgotten_threads(&self, log: usize, batch: &mut Batch) {
        if self.forgotten.is_empty() {
            return;
        }
        let is_fork = self.is_fork(log, batch);
        let new_messages =
            batch.messages.iter().filter(|message| !Self::is_forgotten(&self.forgotten, message, is_fork));
        let in_use: HashSet<u32> = new_messages.map(|message| batch.origins[message.origin as usize].thread).collect();
        let known: HashSet<&str> =
            self.entries[log].log.head.threads.iter().filter(|t| t.folder.is_some()).map(|t| &*t.id).collect();
        for (thread, index) in batch.threads.iter_mut().zip(0..) {
            hide(thread, &self.forgotten, in_use.contains(&index) || known.contains(&*thread.id));
        }
    }

    fn rebuild(&mut self, index: usize, keep: impl FnMut(usize, &Message) -> bool, forgotten: &HashSet<Key>) {
        let old = &self.entries[index].log;
        let mut batch = Batch::default();
        old.copy_into(&mut batch, keep);
        batch.threads.iter_mut().for_each(|thread| hide(thread, forgotten, false));
        let head = Head { origins: Vec::new(), threads: Vec::new(), ..old.head.clone() };
        let mut log = Log { name: old.name.clone(), head, pages: Vec::new() };
        log.absorb(batch, |_| true);
        self.replace(index, log);
        self.entries[index].mark_unsaved();
    }
}

fn thread_key(thread: &Thread) -> Key {
    Key::of("thread").and(&*thread.id)
}

fn own_totals_key(thread: &Thread) -> Key {
    thread_key(thread).and("own totals")
}

/// Of a forgotten thread, only what other threads' messages are counted by is kept, until it is used again.
fn hide(thread: &mut Thread, forgotten: &HashSet<Key>, is_in_use: bool) {
    let is_forgotten = forgotten.contains(&thread_key(thread));
    if is_forgotten && !is_in_use {
        (thread.title, thread.folder) = (None, None);
    }
    if is_forgotten || forgotten.contains(&own_totals_key(thread)) {
        thread.own_totals.clear();
    }
}
