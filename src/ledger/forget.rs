//! Removes messages at the user's wish, and the names of the sessions that have none left.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashSet;

use super::threads::ThreadName;
use super::{Ledger, WAVE_RECORDS};
use crate::history::{Note, Store, session_key};
use crate::model::log::{Cursor, Log};
use crate::model::message::{Key, Marks};
use crate::model::text::Name;
use crate::model::thread::Thread;

use super::pages::Address;

#[derive(Debug, Default)]
pub struct Forgetting {
    /// Each with its agent. They go with all their copies.
    pub messages: Vec<(Name, Key)>,
    /// The agents and ids of their sessions, and of any chosen session that has only a name.
    pub sessions: Vec<(Name, Name)>,
}

impl Ledger<'_> {
    pub fn forget(&mut self, forgetting: &Forgetting) -> Result<()> {
        for some in forgetting.messages.chunks(WAVE_RECORDS) {
            let chosen: HashSet<&(Name, Key)> = some.iter().collect();
            let related = self.related_records(some.iter().map(|(_, key)| *key).collect())?;
            let doomed =
                self.with_copies(&related, |page, record| chosen.contains(&(page.agent.clone(), record.message.key)))?;
            self.remove_for_good(doomed)?;
            self.settle()?;
        }
        // Sessions may have grown since the user was asked, so only now is it known which are left empty.
        for (agent, id) in &forgetting.sessions {
            let session = ThreadName { agent: agent.clone(), id: id.clone() };
            match self.store.summary(session_key(agent, id))? {
                Some(_) => self.forget_own_totals(&session)?,
                None => self.forget_session(&session)?,
            }
        }
        self.forget_gone_logs()?;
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
                unused.push(Note { thread: self.threads.get(&session).thread.clone(), ..note });
            }
        }
        unused.sort_by_key(|note| (note.agent.clone(), note.thread.id.clone()));
        unused.dedup_by_key(|note| (note.agent.clone(), note.thread.id.clone()));
        Ok(unused)
    }

    fn remove_for_good(&mut self, mut doomed: Vec<Address>) -> Result<()> {
        doomed.sort_unstable();
        let mut keys = Vec::new();
        for alike in doomed.chunk_by(|one, next| one.page == next.page) {
            let slots: BTreeSet<usize> = alike.iter().map(|address| address.slot).collect();
            for record in self.pages.remove(alike[0].page, &slots) {
                keys.extend(record.message.keys());
                self.stale_threads.insert(ThreadName::of(self.pages.get(alike[0].page), &record));
            }
        }
        self.store.add_forgotten(keys)
    }

    /// An agent's own totals go on including the messages that a session has lost.
    fn forget_own_totals(&mut self, session: &ThreadName) -> Result<()> {
        for name in self.threads_of(session)? {
            self.store.add_forgotten([own_totals_key(&name.id)])?;
            self.hide_notes(&name)?;
        }
        Ok(())
    }

    fn forget_session(&mut self, session: &ThreadName) -> Result<()> {
        let threads = self.threads_of(session)?;
        // Records that a finer log superseded were in no tally, so the user cannot have chosen them.
        let mut doomed = Vec::new();
        for id in self.store.pages_with(threads.iter().map(ThreadName::index_key))? {
            let page = self.pages.load(id)?;
            for (slot, record) in page.records.iter().enumerate() {
                let is_leftover = record.message.has(Marks::COARSE) && !record.message.has(Marks::COPY)
                    || self
                        .rules
                        .rejects
                        .get(&*page.agent)
                        .is_some_and(|rejects| rejects(record.origin.place(), &record.message));
                if is_leftover && threads.contains(&ThreadName::of(page, record)) {
                    doomed.push(Address { page: id, slot });
                }
            }
        }
        self.remove_for_good(doomed)?;
        self.store.add_forgotten(threads.iter().map(|name| thread_key(&name.id)))?;
        threads.iter().try_for_each(|name| self.hide_notes(name))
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

    fn hide_notes(&mut self, name: &ThreadName) -> Result<()> {
        for mut note in self.threads.load(name)?.notes.clone() {
            hide(self.store, &mut note.thread, false)?;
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

fn thread_key(id: &str) -> Key {
    Key::of("thread").and(id)
}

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
