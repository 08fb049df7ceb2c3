//! Every thread once, from what all logs say of it.

use std::ops::Index;
use std::sync::Arc;

use foldhash::HashMap;

use super::entry::Entry;
use crate::model::text::Name;
use crate::model::thread::{Thread, ThreadId};

#[derive(Clone, Debug)]
pub struct Known {
    pub agent: Name,
    pub thread: Arc<Thread>,
    pub parent: Option<ThreadId>,
    pub forked_from: Option<ThreadId>,
}

#[derive(Default)]
pub struct Threads {
    known: Vec<Known>,
    ids: HashMap<(Name, Name), ThreadId>,
    /// For each thread, the logs that speak of it and its index in each.
    sources: Vec<Vec<(usize, usize)>>,
    unsettled: Vec<ThreadId>,
}

impl Index<ThreadId> for Threads {
    type Output = Known;

    fn index(&self, id: ThreadId) -> &Known {
        &self.known[id.0 as usize]
    }
}

impl Threads {
    pub fn all(&self) -> &[Known] {
        &self.known
    }

    /// The thread at the top of a subagent's parents.
    pub fn session(&self, id: ThreadId) -> ThreadId {
        self.top(id, |known| known.parent)
    }

    /// The thread at the top of a fork's ancestors.
    pub fn family(&self, id: ThreadId) -> ThreadId {
        self.top(id, |known| known.forked_from)
    }

    /// A chain that loops, which only a damaged log can hold, leaves a thread on its own.
    fn top(&self, id: ThreadId, above: impl Fn(&Known) -> Option<ThreadId>) -> ThreadId {
        let mut chain = std::iter::successors(Some(id), |&id| above(&self[id])).take(1024);
        chain.find(|&id| above(&self[id]).is_none()).unwrap_or(id)
    }

    /// Records that one of a log's threads is new or has changed.
    pub(super) fn note(&mut self, log: usize, entry: &mut Entry, index: usize) {
        if index == entry.thread_ids.len() {
            let id =
                self.id(&entry.log.head.agent, &entry.log.head.threads[index].id, Some(&entry.log.head.threads[index]));
            self.sources[id.0 as usize].push((log, index));
            entry.thread_ids.push(id);
        }
        self.unsettled.push(entry.thread_ids[index]);
    }

    pub(super) fn withdraw(&mut self, log: usize, ids: &[ThreadId]) {
        ids.iter().for_each(|id| self.sources[id.0 as usize].retain(|source| source.0 != log));
        self.unsettled.extend(ids);
    }

    /// Returns whether something changed that decides which copies are joined, or which of them is the original.
    pub(super) fn settle(&mut self, entries: &[Entry]) -> bool {
        let mut unsettled = std::mem::take(&mut self.unsettled);
        unsettled.sort_unstable();
        unsettled.dedup();
        let mut matters = false;
        for id in unsettled {
            let (old, sources) = (self[id].clone(), &mut self.sources[id.0 as usize]);
            // The last word goes to the log on this machine that was written last.
            sources.sort_by_key(|&(log, _)| {
                let log = &entries[log].log;
                (log.head.machine.is_none(), log.head.cursor.stamp.modified_ms, &log.name)
            });
            let mut notes = sources.iter().map(|&(log, index)| &entries[log].log.head.threads[index]);
            let mut thread = notes.next().cloned().unwrap_or_else(|| Arc::new(Thread::new(&old.thread.id)));
            notes.for_each(|note| Arc::make_mut(&mut thread).update(note));
            let [parent, forked_from] = [&thread.parent, &thread.forked_from]
                .map(|other| other.as_ref().map(|other| self.id(&old.agent, other, None)).filter(|&other| other != id));
            matters |= forked_from != old.forked_from
                || thread.started != old.thread.started
                || thread.parent != old.thread.parent;
            self.known[id.0 as usize] = Known { agent: old.agent, thread, parent, forked_from };
        }
        matters
    }

    fn id(&mut self, agent: &Name, name: &Name, thread: Option<&Arc<Thread>>) -> ThreadId {
        *self.ids.entry((agent.clone(), name.clone())).or_insert_with(|| {
            let thread = thread.cloned().unwrap_or_else(|| Arc::new(Thread::new(name)));
            self.known.push(Known { agent: agent.clone(), thread, parent: None, forked_from: None });
            self.sources.push(Vec::new());
            ThreadId(self.known.len() as u32 - 1)
        })
    }
}
