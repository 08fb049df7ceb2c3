//! One log in the ledger, with what joining its copies has made of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::model::log::Log;
use crate::model::message::Message;
use crate::model::page::{PAGE_MESSAGES, Page};
use crate::model::thread::ThreadId;

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// The merged message on the original, and `None` on a copy.
    pub merged: Option<Box<Message>>,
    /// The original was chosen by how the logs end, so an append can change the choice.
    pub is_close: bool,
}

#[derive(Default)]
pub struct Entry {
    pub log: Log,
    /// Whether the file is on disk.
    pub is_present: bool,
    /// The ledger's id for each of the log's threads.
    pub thread_ids: Vec<ThreadId>,
    /// Whether history lacks something that is here.
    pub is_unsaved: bool,
    /// The pages that differ from history's.
    pub unsaved_pages: BTreeSet<usize>,
    /// For each message that has copies, by index.
    pub(super) verdicts: BTreeMap<usize, Verdict>,
    /// The pages with verdicts, as they count.
    pub(super) edited_pages: BTreeMap<usize, Arc<Page>>,
    pub(super) stale_pages: BTreeSet<usize>,
}

impl Entry {
    /// The log's pages without the messages that count in another log.
    pub fn counted_pages(&self) -> impl Iterator<Item = &Arc<Page>> {
        self.log.pages.iter().enumerate().map(|(number, page)| self.edited_pages.get(&number).unwrap_or(page))
    }

    pub fn thread_of(&self, origin: u32) -> ThreadId {
        self.thread_ids[self.log.head.origins[origin as usize].thread as usize]
    }

    pub(super) fn mark_unsaved(&mut self) {
        (self.is_unsaved, self.unsaved_pages) = (!self.log.says_only_prompts(), (0..self.log.pages.len()).collect());
    }

    pub(super) fn apply_verdicts(&mut self) {
        for number in std::mem::take(&mut self.stale_pages) {
            let first = number * PAGE_MESSAGES;
            let mut verdicts = self.verdicts.range(first..first + PAGE_MESSAGES).peekable();
            if verdicts.peek().is_none() {
                self.edited_pages.remove(&number);
                continue;
            }
            let counted = self.log.pages[number].messages().zip(first..).filter_map(|(message, index)| {
                verdicts
                    .next_if(|verdict| *verdict.0 == index)
                    .map_or(Some(message), |(_, verdict)| verdict.merged.as_deref().copied())
            });
            self.edited_pages.insert(number, Arc::new(counted.collect::<Vec<_>>()[..].into()));
        }
    }
}
