//! Every thread once, from what all logs say of it.

use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use crate::history::{Note, Page, Store};
use crate::model::message::{Key, Tokens};
use crate::model::record::Record;
use crate::model::running_total;
use crate::model::text::Name;
use crate::model::thread::Thread;

/// A longer chain of parents or forks is a loop, which only a damaged log can hold.
const MAX_ANCESTORS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadName {
    pub agent: Name,
    pub id: Name,
}

impl ThreadName {
    pub fn of(page: &Page, record: &Record) -> Self {
        Self { agent: page.agent.clone(), id: record.origin.thread.clone() }
    }

    /// Another thread of the same agent.
    pub fn sibling(&self, id: &Name) -> Self {
        Self { agent: self.agent.clone(), id: id.clone() }
    }

    /// Leads to the pages that hold the thread's records.
    pub fn index_key(&self) -> Key {
        Key::of("records of").and(&*self.agent).and(&*self.id)
    }
}

pub struct Known {
    /// All notes merged.
    pub thread: Thread,
    pub notes: Vec<Note>,
    /// Otherwise they were imported, and are without what a fork inherited already.
    pub has_local_totals: bool,
}

impl Known {
    /// The last word goes to the log on this machine that was written last.
    pub fn of(id: &Name, mut notes: Vec<Note>) -> Self {
        notes.sort_by_key(|note| (!note.is_imported, note.written_ms, note.log));
        let mut thread = Thread { id: id.clone(), ..Thread::default() };
        for note in &notes {
            thread.update(&note.thread);
        }
        // An import's totals are a copy of those that the session's own machine has.
        let has_local_totals = notes.iter().any(|note| !note.is_imported && !note.thread.own_totals.is_empty());
        if has_local_totals && notes.iter().any(|note| note.is_imported) {
            thread.own_totals.clear();
            let local_totals = notes.iter().filter(|note| !note.is_imported).flat_map(|note| &note.thread.own_totals);
            for total in local_totals {
                thread.add_own_total(total.clone());
            }
        }
        Self { thread, notes, has_local_totals }
    }

    /// How far its running totals have come in this machine's logs.
    pub fn local_running_total(&self) -> Tokens {
        let mut counters = Vec::new();
        for seen in self.notes.iter().filter(|note| !note.is_imported).flat_map(|note| &note.thread.seen_totals) {
            seen.update(&mut counters);
        }
        running_total::reached(&counters)
    }

    /// How far its running totals have come together. `None` if an import has shares and does not say.
    pub fn running_total(&self) -> Option<Tokens> {
        let is_silent = |note: &Note| note.is_imported && note.has_records && note.thread.seen_totals.is_empty();
        (!self.notes.iter().any(is_silent)).then(|| running_total::reached(&self.thread.seen_totals))
    }
}

pub struct Threads<'a> {
    store: &'a Store,
    known: HashMap<ThreadName, Arc<Known>>,
    /// The store had no notes to begin with, so it need not be asked for any.
    knows_all: bool,
}

impl<'a> Threads<'a> {
    pub fn new(store: &'a Store) -> Result<Self> {
        Ok(Self { store, known: HashMap::default(), knows_all: !store.has_notes()? })
    }

    pub fn load(&mut self, name: &ThreadName) -> Result<Arc<Known>> {
        if let Some(known) = self.known.get(name) {
            return Ok(known.clone());
        }
        let notes = if self.knows_all { Vec::new() } else { self.store.notes_on(&name.agent, &name.id)? };
        Ok(self.remember(name.clone(), notes))
    }

    pub fn put(&mut self, note: Note) -> Result<Arc<Known>> {
        let (name, log) = (ThreadName { agent: note.agent.clone(), id: note.thread.id.clone() }, note.log);
        let known = self.load(&name)?;
        self.store.put_note(&note)?;
        let notes = known.notes.iter().filter(|other| other.log != log).cloned().chain([note]).collect();
        Ok(self.remember(name, notes))
    }

    fn remember(&mut self, name: ThreadName, mut notes: Vec<Note>) -> Arc<Known> {
        // Most threads have one note, and notes are large.
        notes.shrink_to_fit();
        let known = Arc::new(Known::of(&name.id, notes));
        self.known.insert(name, known.clone());
        known
    }

    /// After notes were deleted from the store.
    pub fn reload(&mut self) {
        self.known.clear();
        self.knows_all = false;
    }

    /// The thread at the top of a subagent's parents.
    pub fn session(&mut self, name: &ThreadName) -> Result<ThreadName> {
        self.top(name, |thread| thread.parent.as_ref())
    }

    /// Whether a list or a total of its session's calls may take the place of other records.
    pub fn has_finer_log(&mut self, name: &ThreadName) -> Result<bool> {
        let session = self.session(name)?;
        let session = &self.load(&session)?.thread;
        Ok(session.listed_from.is_some() || session.totalled_until.is_some())
    }

    /// The thread at the top of a fork's ancestors.
    pub fn family(&mut self, name: &ThreadName) -> Result<ThreadName> {
        self.top(name, |thread| thread.forked_from.as_ref())
    }

    fn top(&mut self, name: &ThreadName, above: impl Fn(&Thread) -> Option<&Name>) -> Result<ThreadName> {
        let mut current = name.clone();
        for _ in 0..MAX_ANCESTORS {
            match above(&self.load(&current)?.thread) {
                Some(next) if *next != current.id => current = current.sibling(next),
                _ => return Ok(current),
            }
        }
        Ok(name.clone())
    }

    /// Adds the threads' subagents and forks, and theirs in turn.
    pub fn with_descendants(&self, mut all: HashSet<ThreadName>) -> Result<HashSet<ThreadName>> {
        let mut waiting: Vec<ThreadName> = all.iter().cloned().collect();
        while let Some(name) = waiting.pop() {
            let offspring = self.store.offspring(&name.agent, &name.id)?;
            waiting.extend(offspring.iter().map(|id| name.sibling(id)).filter(|next| all.insert(next.clone())));
        }
        Ok(all)
    }
}
