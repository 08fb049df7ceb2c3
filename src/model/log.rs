//! Everything that one log has ever held, and how far it has been read. A log's messages never shrink.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::model::batch::{Batch, Origin};
use crate::model::message::{Key, Message};
use crate::model::page::{PAGE_MESSAGES, Page};
use crate::model::text::Name;
use crate::model::thread::{Limit, Thread};

/// What `stat` says of a file. While it stays the same, the file is not opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub size_bytes: u64,
    pub modified_ms: i64,
    /// Differs when another file takes the name.
    pub identity: u64,
    /// A hash of the exact times, and of the stamp of a database's write-ahead log.
    pub change: Key,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub stamp: Stamp,
    /// The end of the last whole line, after decompression.
    pub offset_bytes: u64,
    /// A hash of the bytes just before the offset, which differs once the file is rewritten.
    pub recent_bytes: Key,
    /// The offset lies inside a line that is too long to read.
    pub in_long_line: bool,
    /// A hash of the log's start, which it keeps when it is moved or compressed.
    pub lineage: Key,
    pub skipped: Skipped,
    /// What the reader needs in order to go on, in a shape of its own.
    pub state: Vec<u8>,
}

/// Lines that could not be counted, by reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub damaged: u64,
    pub too_long: u64,
}

/// A log without its messages. History stores it field by field, so a change to its shape is a new store version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub agent: Name,
    /// The machine that the messages were imported from. `None` for a log of this machine.
    pub machine: Option<Name>,
    pub reader_version: u32,
    /// Whether some messages may no longer be in the file.
    pub rewritten: bool,
    /// Shared by a log and the one it was moved to, whose lines are the same lines. A copy gets another.
    pub identity: Key,
    pub cursor: Cursor,
    pub origins: Vec<Origin>,
    pub threads: Vec<Arc<Thread>>,
    pub limits: Vec<Limit>,
}

#[derive(Clone, Debug, Default)]
pub struct Log {
    /// The file's path, or a name for messages that came from elsewhere.
    pub name: Name,
    pub head: Head,
    /// All but the last are full.
    pub pages: Vec<Arc<Page>>,
}

/// How much a file still holds of what was read from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remains {
    Everything,
    /// Some may be gone, like rows of a database, but none is there in part.
    WholeMessages,
    SomeLines,
}

/// The messages and threads that a batch added or altered, by index.
#[derive(Debug, Default)]
pub struct Changes {
    pub messages: Vec<usize>,
    pub threads: Vec<usize>,
    pub limits: bool,
}

impl Log {
    pub fn new(name: Name, agent: Name, machine: Option<Name>) -> Self {
        Self { name, head: Head { agent, machine, ..Head::default() }, pages: Vec::new() }
    }

    pub fn message_count(&self) -> usize {
        self.pages.last().map_or(0, |last| (self.pages.len() - 1) * PAGE_MESSAGES + last.message_count())
    }

    pub fn messages(&self) -> impl Iterator<Item = Message> {
        self.pages.iter().flat_map(|page| page.messages())
    }

    pub fn message(&self, index: usize) -> Message {
        self.pages[index / PAGE_MESSAGES].message(index % PAGE_MESSAGES)
    }

    /// Percentages are worth keeping for their own sake only where no file ever held them.
    pub fn is_blank(&self) -> bool {
        let holds_only_limits = !self.head.limits.is_empty() && self.head.cursor == Cursor::default();
        self.pages.is_empty() && !holds_only_limits && !self.head.threads.iter().any(|thread| thread.is_named())
    }

    /// Such a file is read at each start instead of being stored.
    pub fn says_only_prompts(&self) -> bool {
        let threads = &self.head.threads;
        self.pages.is_empty() && !threads.is_empty() && threads.iter().all(|thread| thread.title_is_prompt())
    }

    /// Copies the threads and the chosen messages into a batch.
    pub fn copy_into(&self, batch: &mut Batch, mut keep: impl FnMut(usize, &Message) -> bool) {
        for thread in &self.head.threads {
            let known = batch.thread(&thread.id);
            let mut older = Thread::clone(thread);
            older.update(known);
            *known = older;
        }
        self.head.limits.iter().for_each(|limit| limit.update(&mut batch.limits));
        for (_, message) in self.messages().enumerate().filter(|(index, message)| keep(*index, message)) {
            let origin = &self.head.origins[message.origin as usize];
            batch.add_row(origin.place(&self.head.threads[origin.thread as usize]), message);
        }
    }

    /// Takes in the messages of a batch that `admit` accepts.
    pub fn absorb(&mut self, mut batch: Batch, admit: impl Fn(&Message) -> bool) -> Changes {
        let mut changes = Changes::default();
        let threads = self.absorb_threads(std::mem::take(&mut batch.threads), &mut changes);
        let mut adopt = adopter(&mut self.head.origins, std::mem::take(&mut batch.origins), threads);
        let limits = self.head.limits.clone();
        batch.limits.iter().for_each(|limit| limit.update(&mut self.head.limits));
        changes.limits = limits != self.head.limits;

        let mut is_new = vec![true; batch.messages.len()];
        for (number, page) in self.pages.iter_mut().enumerate().filter(|_| !batch.messages.is_empty()) {
            for slot in 0..page.message_count() {
                let Some(position) = batch.position(page.packed()[slot].key) else { continue };
                let (mut message, found) = (page.message(slot), &adopt(batch.messages[position]));
                if batch.appended {
                    message.extend(found)
                } else {
                    message.merge(found)
                }
                is_new[position] = false;
                if message != page.message(slot) {
                    Arc::make_mut(page).set(slot, &message);
                    changes.messages.push(number * PAGE_MESSAGES + slot);
                }
            }
        }
        let mut is_new = is_new.into_iter();
        batch.messages.retain(|message| is_new.next() == Some(true) && admit(message));
        batch.messages.iter_mut().for_each(|message| *message = adopt(*message));
        drop(adopt);
        let count = self.message_count();
        changes.messages.extend(count..count + batch.messages.len());
        self.append(&batch.messages);
        changes
    }

    fn append(&mut self, mut messages: &[Message]) {
        if let Some(last) =
            self.pages.last_mut().filter(|last| last.message_count() < PAGE_MESSAGES && !messages.is_empty())
        {
            let (filling, rest) = messages.split_at(messages.len().min(PAGE_MESSAGES - last.message_count()));
            Arc::make_mut(last).extend(filling);
            messages = rest;
        }
        self.pages.extend(messages.chunks(PAGE_MESSAGES).map(|page| Arc::new(page.into())));
    }

    /// Returns where each thread now stands in this log.
    fn absorb_threads(&mut self, found: Vec<Thread>, changes: &mut Changes) -> Vec<u32> {
        let threads = &mut self.head.threads;
        let mut known: HashMap<Name, usize> = threads.iter().map(|thread| thread.id.clone()).zip(0..).collect();
        let place = |thread: Thread| {
            let index = *known.entry(thread.id.clone()).or_insert(threads.len());
            if let Some(old) = threads.get_mut(index) {
                let mut updated = Thread::clone(old);
                updated.update(&thread);
                if updated == **old {
                    return index as u32;
                }
                *old = Arc::new(updated);
            } else {
                threads.push(Arc::new(thread));
            }
            changes.threads.push(index);
            index as u32
        };
        found.into_iter().map(place).collect()
    }
}

/// Turns a batch's messages into a log's. An origin is added only with a message, for it names a branch and a model
/// that the user may have had forgotten.
fn adopter(origins: &mut Vec<Origin>, found: Vec<Origin>, threads: Vec<u32>) -> impl FnMut(Message) -> Message {
    let mut known: HashMap<Origin, u32> = origins.iter().cloned().zip(0..).collect();
    let mut places = vec![None; found.len()];
    move |message| {
        let origin = &found[message.origin as usize];
        let place = places[message.origin as usize].get_or_insert_with(|| {
            let origin = Origin { thread: threads[origin.thread as usize], ..origin.clone() };
            *known.entry(origin).or_insert_with_key(|origin| {
                origins.push(origin.clone());
                origins.len() as u32 - 1
            })
        });
        Message { origin: *place, ..message }
    }
}
