//! Takes in what a reading says about threads.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::Ledger;
use super::forget;
use super::threads::ThreadName;
use crate::history::Note;
use crate::model::batch::Batch;
use crate::model::log::Log;
use crate::model::message::Marks;
use crate::model::text::Name;
use crate::model::thread::Thread;

const FEW_THREADS: usize = 16;

impl Ledger<'_> {
    /// The batch holds only the records that are new to the log. `is_replacing` says that a corrected rule has read all
    /// that the log ever said, so what the old rule made of it is void.
    pub(super) fn absorb_notes(
        &mut self,
        log: &Log,
        is_known: bool,
        batch: &mut Batch,
        is_replacing: bool,
    ) -> Result<()> {
        // A log can speak of thousands of threads, and a reading of only one.
        let mut stored = Vec::new();
        if is_replacing || is_known && batch.threads.len() > FEW_THREADS {
            stored = self.store.notes_in(log.id)?;
        } else if is_known {
            for thread in &batch.threads {
                let name = ThreadName { agent: log.reader.agent.clone(), id: thread.id.clone() };
                stored.extend(self.threads.load(&name)?.notes.iter().find(|note| note.log == log.id).cloned());
            }
        }
        let mut stored: HashMap<Name, Note> = stored.into_iter().map(|note| (note.thread.id.clone(), note)).collect();
        let own_records = batch.records.iter().filter(|record| !record.message.has(Marks::COPY));
        let with_records: HashSet<&Name> = own_records.map(|record| &record.origin.thread).collect();
        for mut found in std::mem::take(&mut batch.threads) {
            let old = stored.remove(&found.id).filter(|old| old.agent == log.reader.agent);
            let has_records = with_records.contains(&found.id);
            if self.has_forgotten_any {
                // A database lists its sessions at every reading, the forgotten ones too.
                let is_in_use = has_records || old.as_ref().is_some_and(|old| old.thread.folder.is_some());
                forget::hide(self.store, &mut found, is_in_use)?;
            }
            if old.as_ref().is_some_and(|old| has_prompt_title(&old.thread, batch)) {
                self.clear_copied_titles(log, &found.id, batch)?;
            }
            let found = without_prompt_title(found, batch);
            let thread = match &old {
                Some(old) if is_replacing => replaced(&old.thread, found),
                Some(old) => {
                    let mut thread = without_prompt_title(old.thread.clone(), batch);
                    thread.update(&found);
                    thread
                }
                None => found,
            };
            let note = Note {
                log: log.id,
                agent: log.reader.agent.clone(),
                thread,
                is_imported: log.machine.is_some(),
                has_records: has_records || old.as_ref().is_some_and(|old| old.has_records),
                written_ms: old.as_ref().map_or(0, |old| old.written_ms),
            };
            if Some(&note) != old.as_ref() {
                self.put_note(Note { written_ms: log.cursor.stamp.modified_ms, ..note })?;
            }
        }
        for unmentioned in stored.into_values().filter(|old| is_replacing && old.thread.title.is_some()) {
            self.put_note(Note { thread: Thread { title: None, ..unmentioned.thread }, ..unmentioned })?;
        }
        Ok(())
    }

    /// An imported backup or a moved log can hold the same prompt.
    fn clear_copied_titles(&mut self, log: &Log, thread: &Name, batch: &Batch) -> Result<()> {
        let name = ThreadName { agent: log.reader.agent.clone(), id: thread.clone() };
        for note in self.threads.load(&name)?.notes.clone() {
            if note.log != log.id && has_prompt_title(&note.thread, batch) {
                self.put_note(Note { thread: Thread { title: None, ..note.thread }, ..note })?;
            }
        }
        Ok(())
    }

    /// Also notes which verdicts and sums the change can reach.
    pub(super) fn put_note(&mut self, mut note: Note) -> Result<()> {
        let name = ThreadName { agent: note.agent.clone(), id: note.thread.id.clone() };
        self.changes.former_sessions.insert(self.threads.session(&name)?);
        let known = self.threads.load(&name)?;
        let is_first_note = known.notes.is_empty();
        let before = &known.thread;
        // Once known, a session's project stays, though its log moves after its worktree has gone.
        if let Some(folder) = &mut note.thread.folder
            && let Some(settled) = before.folder.as_ref().filter(|settled| settled.trust >= folder.trust)
            && !note.is_imported
            && known
                .notes
                .iter()
                .any(|other| !other.is_imported && other.log != note.log && other.thread.folder == before.folder)
        {
            folder.text = settled.text.clone();
        }
        let is_imported = note.is_imported;
        let after = &self.threads.put(note)?.thread;
        let ties = |thread: &Thread| {
            (thread.parent.clone(), thread.forked_from.clone(), thread.listed_from, thread.totalled_until)
        };
        // A thread that no log spoke of has no older records, but it can be the missing link between two that have.
        let has_moved = ties(after) != ties(before) || !is_first_note && after.started != before.started;
        // An import can raise a running total and bring no new share of it.
        if has_moved || is_imported && after.seen_totals != before.seen_totals {
            self.changes.moved_threads.insert(name.clone());
        }
        // A fork can inherit its parent's total.
        if after.own_totals != before.own_totals {
            self.changes
                .changed_threads
                .extend(self.store.offspring(&name.agent, &name.id)?.iter().map(|id| name.sibling(id)));
        }
        self.changes.changed_threads.insert(name);
        Ok(())
    }
}

fn has_prompt_title(thread: &Thread, batch: &Batch) -> bool {
    thread.title.as_ref().is_some_and(|title| batch.prompt_titles.contains(&thread.title_key(&title.text)))
}

fn without_prompt_title(thread: Thread, batch: &Batch) -> Thread {
    if has_prompt_title(&thread, batch) { Thread { title: None, ..thread } } else { thread }
}

/// A folder stays, since it may have been traced to its repository through a worktree that is gone now.
fn replaced(old: &Thread, found: Thread) -> Thread {
    let mut thread = Thread {
        id: old.id.clone(),
        folder: old.folder.clone(),
        seen_totals: old.seen_totals.clone(),
        forgotten_until: old.forgotten_until,
        ..Thread::default()
    };
    thread.update(&found);
    Thread { role: thread.role.or(old.role.clone()), ..thread }
}
