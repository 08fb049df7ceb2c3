//! Removes messages at the user's wish, and the names of the sessions that have none left.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::pages::{Address, Located};
use super::threads::ThreadName;
use super::{Ledger, WAVE_RECORDS};
use crate::history::{Note, Store, session_key};
use crate::model::batch::Batch;
use crate::model::calendar::Timestamp;
use crate::model::log::{Cursor, Log};
use crate::model::message::{Key, Marks};
use crate::model::overlap::Overlap;
use crate::model::record::Record;
use crate::model::text::Name;
use crate::model::thread::Thread;

#[derive(Debug, Default)]
pub struct Forgetting {
    /// Each with its agent. They go with all their copies.
    pub messages: Vec<(Name, Key)>,
    /// The agents and ids of their sessions, and of any chosen session that has only a name.
    pub sessions: Vec<(Name, Name)>,
}

impl Ledger<'_> {
    pub fn forget(&mut self, forgetting: &Forgetting) -> Result<()> {
        let name = |(agent, id): &(Name, Name)| ThreadName { agent: agent.clone(), id: id.clone() };
        let sessions: HashSet<ThreadName> = forgetting.sessions.iter().map(name).collect();
        self.fix_overlaps(&sessions)?;
        let mut latest = HashMap::<ThreadName, Timestamp>::default();
        for some in forgetting.messages.chunks(WAVE_RECORDS) {
            let chosen: HashSet<&(Name, Key)> = some.iter().collect();
            let related = self.related_records(some.iter().map(|(_, key)| *key).collect())?;
            let doomed =
                self.with_copies(&related, |page, record| chosen.contains(&(page.agent.clone(), record.message.key)))?;
            let with_sums = self.sessions_that_may_overlap(&doomed)?;
            for one in self.pages.locate(&doomed)? {
                let session = self.threads.session(&one.thread())?;
                if with_sums.contains(&session) {
                    let until = latest.entry(session).or_insert(Timestamp::MIN);
                    *until = one.record.message.at.max(*until);
                }
            }
            self.remove_for_good(doomed)?;
            self.settle()?;
        }
        // Sessions may have grown since the user was asked, so only now is it known which are left empty.
        let mut emptied = HashSet::default();
        for session in sessions {
            let is_empty = self.store.summary(session_key(&session.agent, &session.id))?.is_none();
            for name in self.threads_of(&session)? {
                self.store.add_forgotten([if is_empty { thread_key(&name.id) } else { own_totals_key(&name.id) }])?;
                self.hide_notes(&name, latest.get(&session).copied())?;
            }
            emptied.extend(is_empty.then_some(session));
        }
        self.remove_leftovers(&emptied)?;
        self.forget_gone_logs()?;
        self.store.remove_unused_openings()?;
        self.homes.forget_unused(self.store)?;
        // The index would go on growing with entries for what is no longer there.
        self.count_anew()
    }

    /// The sessions that have a title or folder, but no message.
    pub fn unused_sessions(&mut self) -> Result<Vec<Note>> {
        let mut unused = Vec::new();
        for note in self.store.naming_notes()? {
            let session =
                self.threads.session(&ThreadName { agent: note.agent.clone(), id: note.thread.id.clone() })?;
            if self.store.summary(session_key(&session.agent, &session.id))?.is_none() {
                unused.push(Note { thread: self.threads.load(&session)?.thread.clone(), ..note });
            }
        }
        unused.sort_by_key(|note| (note.agent.clone(), note.thread.id.clone()));
        unused.dedup_by_key(|note| (note.agent.clone(), note.thread.id.clone()));
        Ok(unused)
    }

    /// Keeps a log from bringing back what the user removed.
    pub(super) fn drop_forgotten(&mut self, log: &Log, batch: &mut Batch) -> Result<()> {
        let mut is_fork = HashMap::<Name, bool>::default();
        for thread in &batch.threads {
            let name = ThreadName { agent: log.reader.agent.clone(), id: thread.id.clone() };
            let was_forked = thread.forked_from.is_some() || self.threads.load(&name)?.thread.forked_from.is_some();
            is_fork.insert(name.id, was_forked);
        }
        let mut kept = Vec::new();
        for record in std::mem::take(&mut batch.records) {
            let message = &record.message;
            let shares_aliases = !message.has(Marks::FAMILY_KEY) || is_fork.get(&record.origin.thread) == Some(&true);
            let may_be_a_copy = shares_aliases && !message.has(Marks::OWN_REQUEST) && message.alias != Key::NONE;
            let mut is_forgotten =
                self.store.is_forgotten(message.key)? || may_be_a_copy && self.store.is_forgotten(message.alias)?;
            // As in the join, a trace tells only between rules: one rule can have two messages with the same trace.
            for older in 0..record.reader_version {
                is_forgotten = is_forgotten || self.store.is_forgotten(trace_key(&log.reader.agent, &record, older))?;
            }
            // Nothing is left by which to tell a sum's forgotten parts from its others.
            if let Some(Overlap::Sum(total)) = record.overlap.as_deref() {
                let thread = ThreadName { agent: log.reader.agent.clone(), id: record.origin.thread.clone() };
                is_forgotten |= Some(total.from) <= self.threads.load(&thread)?.thread.forgotten_until;
            }
            if !is_forgotten {
                kept.push(record);
            }
        }
        batch.records = kept;
        Ok(())
    }

    /// Makes records what they count as now, where they gave way to others. They would count again once those are gone.
    fn fix_overlaps(&mut self, sessions: &HashSet<ThreadName>) -> Result<()> {
        let addresses: Vec<Address> = self.records_of_sessions(sessions)?.into_values().flatten().collect();
        let mut overlapping = self.pages.locate(&addresses)?;
        overlapping.retain(|Located { record, .. }| {
            record.is_share() || matches!(record.overlap.as_deref(), Some(Overlap::Call | Overlap::Sum(_)))
        });
        let keys = overlapping.iter().map(|one| one.record.message.key).collect();
        let related = self.related_records(keys)?;
        let copies = self.pages.locate(&related)?;
        let counted: HashMap<Key, &Record> = copies
            .iter()
            .filter_map(|one| one.page.counted_at(one.address.slot))
            .flat_map(|counted| counted.message.keys().map(move |key| (key, counted)))
            .collect();
        let (mut doomed, mut rests) = (Vec::new(), Vec::new());
        for Located { address, record, .. } in &copies {
            match record.message.keys().find_map(|key| counted.get(&key)) {
                None => doomed.push(*address),
                Some(rest) if rest.is_sum() || rest.is_share() => {
                    let mut fixed = Record { overlap: rest.overlap.clone(), ..(*record).clone() };
                    fixed.message.set_counts(rest.message.tokens);
                    fixed.message.calls = rest.message.calls;
                    rests.push((*address, fixed));
                }
                Some(_) => {}
            }
        }
        for (address, rest) in rests {
            self.pages.replace(address, rest)?;
        }
        self.remove_for_good(doomed)?;
        self.settle()
    }

    /// Removes the records of sessions in which nothing counts any more. They were in no report, so the user cannot
    /// have chosen them, but they name branches and keep their logs' paths.
    fn remove_leftovers(&mut self, sessions: &HashSet<ThreadName>) -> Result<()> {
        let leftovers: Vec<Address> = self.records_of_sessions(sessions)?.into_values().flatten().collect();
        // A copy's original counts in another session, and must stay readable from its own log.
        let keys = self.pages.locate(&leftovers)?.iter().map(|one| one.record.message.key).collect();
        let related = self.related_records(keys)?;
        let mut originals = self.pages.locate(&related)?;
        originals.retain(|one| one.page.counted_at(one.address.slot).is_some());
        let merged = |one: &Located| Some((one.address, one.page.counted_at(one.address.slot)?.clone()));
        let originals: Vec<(Address, Record)> = originals.iter().filter_map(merged).collect();
        let counting: HashSet<Key> = originals.iter().flat_map(|(_, record)| record.message.keys()).collect();
        for (address, merged) in originals {
            // A copy may have had the final counts.
            let mut original = self.pages.load(address.page)?.records[address.slot].clone();
            original.message.tokens = original.message.tokens.zip(merged.message.tokens, u32::max);
            original.tools.merge(&merged.tools);
            self.pages.replace(address, original)?;
        }
        let mut uncounted = self.pages.locate(&leftovers)?;
        uncounted.retain(|one| !one.record.message.keys().any(|key| counting.contains(&key)));
        self.store.add_forgotten(uncounted.iter().flat_map(forgotten_keys))?;
        self.remove(leftovers)
    }

    fn remove_for_good(&mut self, doomed: Vec<Address>) -> Result<()> {
        self.store.add_forgotten(self.pages.locate(&doomed)?.iter().flat_map(forgotten_keys))?;
        self.remove(doomed)
    }

    fn remove(&mut self, mut doomed: Vec<Address>) -> Result<()> {
        doomed.sort_unstable();
        self.changes.changed_threads.extend(self.pages.locate(&doomed)?.iter().map(Located::thread));
        for alike in doomed.chunk_by(|one, next| one.page == next.page) {
            let slots: BTreeSet<usize> = alike.iter().map(|address| address.slot).collect();
            self.pages.remove(alike[0].page, &slots)?;
        }
        Ok(())
    }

    fn threads_of(&mut self, session: &ThreadName) -> Result<HashSet<ThreadName>> {
        let mut own = HashSet::default();
        for name in self.threads.with_descendants([session.clone()].into_iter().collect())? {
            if self.threads.session(&name)? == *session {
                own.insert(name);
            }
        }
        Ok(own)
    }

    fn hide_notes(&mut self, name: &ThreadName, forgotten_until: Option<Timestamp>) -> Result<()> {
        for mut note in self.threads.load(name)?.notes.clone() {
            hide(self.store, &mut note.thread, false)?;
            note.thread.forgotten_until = note.thread.forgotten_until.max(forgotten_until);
            self.threads.put(note)?;
        }
        Ok(())
    }

    /// A log's path names its project, and a reader's state can name a branch. Neither is needed once the file is gone.
    fn forget_gone_logs(&mut self) -> Result<()> {
        self.pages.save()?;
        for log in self.store.logs()?.into_iter().filter(|log| !log.is_on_disk) {
            let has_notes = || anyhow::Ok(self.store.notes_in(log.id)?.iter().any(|note| note.thread.says_much()));
            if self.store.pages_of(log.id)?.is_empty() && !has_notes()? {
                self.store.delete_log(log.id)?;
            } else if !log.cursor.state.is_empty() {
                // Should the file come back, it is read from its start.
                let cursor = Cursor { lineage: log.cursor.lineage, ..Cursor::default() };
                self.store.put_log(&Log { cursor, ..log })?;
            }
        }
        self.logs.clear();
        self.threads.reload();
        Ok(())
    }
}

/// The hashes by which a record is known when a log has it again.
fn forgotten_keys(one: &Located) -> impl Iterator<Item = Key> + use<> {
    one.record.message.keys().chain([trace_key(&one.page.agent, one.record, one.record.reader_version)])
}

fn trace_key(agent: &str, record: &Record, reader_version: u32) -> Key {
    record.trace().and(agent).and_numbers([reader_version.into()])
}

/// Whether `forget` has taken any message of the thread's session.
pub(super) fn has_lost_messages(store: &Store, thread: &str) -> Result<bool> {
    Ok(store.is_forgotten(own_totals_key(thread))? || store.is_forgotten(thread_key(thread))?)
}

/// Stands for a thread whose session has no message left.
fn thread_key(id: &str) -> Key {
    Key::of("thread").and(id)
}

/// Stands for a thread whose session has lost some messages, which the agent's own totals go on including.
fn own_totals_key(id: &str) -> Key {
    thread_key(id).and("own totals")
}

/// Of a forgotten thread, only what other threads' messages are counted by is kept, until it is in use again.
pub(super) fn hide(store: &Store, thread: &mut Thread, is_in_use: bool) -> Result<()> {
    let is_forgotten = store.is_forgotten(thread_key(&thread.id))?;
    if is_forgotten && !is_in_use {
        thread.title = None;
        thread.folder = None;
        thread.role = None;
        thread.last_prompt_at = None;
    }
    if is_forgotten || !thread.own_totals.is_empty() && store.is_forgotten(own_totals_key(&thread.id))? {
        thread.own_totals.clear();
    }
    Ok(())
}
