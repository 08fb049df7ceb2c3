//! Takes a reading into the records of its log.
//!
//! A log's records only ever gain, whatever becomes of the file. The one exception is a corrected rule, which replaces
//! the records whose lines it has read again, and no others.

use std::collections::BTreeSet;

use anyhow::Result;

use super::pages::Address;
use super::threads::ThreadName;
use super::{Ledger, forget};
use crate::history::export::{Import, Part};
use crate::model::batch::Batch;
use crate::model::calendar::Timestamp;
use crate::model::log::{Log, LogId, Reader};
use crate::model::message::Key;
use crate::model::record::Record;
use crate::model::sums::PageId;

/// How much of its log a reading covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Only lines that come after those read before.
    Appended,
    /// Some rows, which may have been read before.
    SomeRows,
    /// All that the file holds now.
    Whole,
    /// The same, under another rule than before. A log is intact if it still holds what was last read of it.
    Recount { is_intact: bool },
}

/// What becomes of a stored record.
enum Fate {
    Stays,
    Becomes(Record),
    Goes,
}

impl Ledger<'_> {
    /// `log` describes the log after the reading. Its id is the default if history does not know it yet.
    pub fn absorb(&mut self, mut log: Log, mut batch: Batch, coverage: Coverage) -> Result<()> {
        let is_known = log.id != LogId::default();
        if !is_known {
            log.id = self.next_log.map_or_else(|| self.store.unused_log_id(), Ok)?;
            self.next_log = Some(LogId(log.id.0 + 1));
        }
        let agent = log.reader.agent.clone();
        batch.limits.iter().try_for_each(|course| self.store.add_course(&agent, None, course))?;
        if !matches!(coverage, Coverage::Recount { .. }) {
            batch.void_shares.clear();
        }
        self.share_running_totals(&log, &mut batch)?;
        self.date_prompts(&log, &mut batch)?;
        for (message, key, opening) in &batch.openings {
            if !(self.has_forgotten_any && log.machine.is_none() && self.store.is_forgotten(*message)?) {
                self.store.add_opening(*key, opening)?;
            }
        }
        for record in &mut batch.records {
            record.reader_version = log.reader.version;
        }

        let pages = if is_known { self.store.pages_of(log.id)? } else { Vec::new() };
        let revision = self.revise_records(&log, &pages, &batch, coverage)?;
        let mut is_stored = revision.is_stored.into_iter();
        batch.records.retain(|_| is_stored.next() == Some(false));
        if self.has_forgotten_any {
            self.drop_forgotten(&log, &mut batch)?;
        }
        let is_replacing = coverage == (Coverage::Recount { is_intact: true }) && !revision.lacks_lines;
        self.absorb_notes(&log, is_known, &mut batch, is_replacing)?;

        if let (Some(first), Some(last)) = (batch.records.first(), batch.records.last()) {
            log.last_at = Some(last.message.at);
            if log.line_set == Key::NONE && log.machine.is_none() {
                log.line_set = self.unused_line_set(&log, first)?;
            }
            if is_known {
                self.reopen_close_calls(log.id)?;
            }
        }
        self.pages.append(&log, pages.last().copied(), batch.records)?;
        self.pages.save_records()?;
        self.put_log(log)?;
        self.settle_if_full()
    }

    /// Brings back what was forgotten, if the import has it.
    pub fn import(&mut self, import: &Import) -> Result<()> {
        let has_forgotten_any = std::mem::take(&mut self.has_forgotten_any);
        let outcome = self.import_keeping_forgotten(import);
        self.has_forgotten_any = has_forgotten_any;
        outcome
    }

    /// For what another machine sends by itself, and may send again.
    pub fn import_keeping_forgotten(&mut self, import: &Import) -> Result<()> {
        for kept in &import.courses {
            self.store.add_course(&kept.agent, kept.machine.as_deref(), &kept.course)?;
        }
        for Part { log_name, machine, reader, batch } in import.parts() {
            let log = self.store.log_named(&log_name)?.unwrap_or_default();
            self.absorb(
                Log { name: log_name, machine: Some(machine), reader, ..log },
                batch.clone(),
                Coverage::SomeRows,
            )?;
        }
        // The next import must find these records, which may come again.
        self.settle()
    }

    /// Takes in what a linked machine has sent. `link` is a log without records, whose cursor says how far that reaches.
    pub fn import_linked(&mut self, import: &Import, link: &Log) -> Result<()> {
        self.import_keeping_forgotten(import)?;
        let id = self.store.log_named(&link.name)?.unwrap_or_default().id;
        self.absorb(Log { id, ..link.clone() }, Batch::default(), Coverage::SomeRows)
    }

    /// Takes in what an agent on this machine told tallytop directly, under a name of the caller's choice.
    pub fn add_report(&mut self, name: &str, agent: &str, batch: Batch) -> Result<()> {
        let log = self.store.log_named(name)?.unwrap_or_default();
        let reader = Reader { agent: agent.into(), ..Reader::default() };
        self.absorb(Log { name: name.into(), reader, ..log }, batch, Coverage::SomeRows)
    }

    /// Notes that a file has gone, or is back.
    pub fn set_on_disk(&mut self, name: &str, is_on_disk: bool) -> Result<()> {
        let Some(log) = self.store.log_named(name)?.filter(|log| log.is_on_disk != is_on_disk) else { return Ok(()) };
        let notes = self.store.notes_in(log.id)?;
        // The path of a log names its project, so it goes once there is neither a file to follow nor anything to keep.
        let is_blank = self.store.pages_of(log.id)?.is_empty() && !notes.iter().any(|note| note.thread.says_much());
        self.changes
            .changed_threads
            .extend(notes.into_iter().map(|note| ThreadName { agent: note.agent, id: note.thread.id }));
        if is_blank && !is_on_disk {
            self.threads.reload();
            self.logs.remove(&log.id);
            return self.store.delete_log(log.id);
        }
        self.put_log(Log { is_on_disk, ..log })
    }

    /// Gives each message the latest prompt before it, from this reading or else from an earlier one of the same log.
    /// Another log may be ahead or behind, so its prompts reach a message only by way of a copy there.
    fn date_prompts(&mut self, log: &Log, batch: &mut Batch) -> Result<()> {
        for alike in batch.records.chunk_by_mut(|one, next| one.origin.thread == next.origin.thread) {
            let thread = ThreadName { agent: log.reader.agent.clone(), id: alike[0].origin.thread.clone() };
            let known = self.threads.load(&thread)?;
            let note = known.notes.iter().find(|note| note.log == log.id);
            let earlier = note.and_then(|note| note.thread.last_prompt_at);
            let times: &mut [Timestamp] = batch.prompts.get_mut(&thread.id).map_or(&mut [], Vec::as_mut_slice);
            times.sort();
            for message in alike.iter_mut().map(|record| &mut record.message) {
                let own = times[..times.partition_point(|&at| at <= message.at)].last().copied();
                message.prompt_at = message.prompt_at.or(own.max(earlier.filter(|&at| at <= message.at)));
            }
        }
        Ok(())
    }

    /// Brings the records that the log already has in line with the reading.
    fn revise_records(&mut self, log: &Log, pages: &[PageId], batch: &Batch, coverage: Coverage) -> Result<Revision> {
        let mut revision = Revision { is_stored: vec![false; batch.records.len()], lacks_lines: false };
        let touched = match coverage {
            Coverage::Appended | Coverage::SomeRows if !pages.is_empty() => {
                let keys =
                    batch.records.iter().map(|record| record.message.key).chain(batch.other_tools.keys().copied());
                let mut touched = self.store.pages_with(keys)?;
                touched.retain(|id| pages.binary_search(id).is_ok());
                touched
            }
            _ => pages.into(),
        };
        for id in touched {
            let page = self.pages.load(id)?;
            let is_same_agent = page.agent == log.reader.agent;
            let (mut replaced, mut doomed) = (Vec::new(), BTreeSet::new());
            for (slot, old) in page.records.iter().enumerate() {
                let position = batch.position(old.message.key).filter(|_| is_same_agent);
                if let Some(position) = position {
                    revision.is_stored[position] = true;
                }
                let found = position.map(|position| &batch.records[position]);
                // What such a record overlapped with may have been forgotten, and must not come back through it.
                if self.has_forgotten_any
                    && found.is_some_and(|found| found.overlap.is_some())
                    && forget::has_lost_messages(self.store, &old.origin.thread)?
                {
                    continue;
                }
                match fate(old, found, batch, coverage) {
                    Fate::Becomes(new) if new != *old => {
                        revision.lacks_lines |= new.has_lost_lines;
                        self.changes.released_keys.extend(super::join::keys(old));
                        self.changes.changed_threads.insert(ThreadName::of(page, old));
                        replaced.push((Address { page: id, slot }, new));
                    }
                    Fate::Stays | Fate::Becomes(_) => revision.lacks_lines |= old.has_lost_lines,
                    Fate::Goes => {
                        self.changes.released_keys.extend(super::join::keys(old));
                        self.changes.changed_threads.insert(ThreadName::of(page, old));
                        doomed.insert(slot);
                    }
                }
            }
            for (address, record) in replaced {
                self.pages.replace(address, record)?;
            }
            if !doomed.is_empty() {
                self.pages.remove(id, &doomed)?;
            }
        }
        Ok(revision)
    }

    /// The first set of its kind that no other file on disk has.
    fn unused_line_set(&self, log: &Log, first: &Record) -> Result<Key> {
        let mut copy = 0;
        loop {
            let line_set = log.cursor.lineage.and_numbers([first.message.key.0, copy]);
            if !self.store.has_line_set_on_disk(line_set)? {
                return Ok(line_set);
            }
            copy += 1;
        }
    }

    fn reopen_close_calls(&mut self, log: LogId) -> Result<()> {
        for id in self.store.pages_with_close_calls(log)? {
            let page = self.pages.load(id)?;
            let close_calls = page.verdicts.iter().filter(|(_, verdict)| verdict.is_close);
            self.changes.released_keys.extend(close_calls.map(|(&slot, _)| page.records[slot].message.key));
        }
        Ok(())
    }
}

struct Revision {
    /// For each record of the reading, whether the log had it already.
    is_stored: Vec<bool>,
    /// Whether history has lines of the log that the file has not.
    lacks_lines: bool,
}

/// `found` is what the reading has under the same key.
fn fate(old: &Record, found: Option<&Record>, batch: &Batch, coverage: Coverage) -> Fate {
    let key = old.message.key;
    let has_lost_lines =
        found.is_none_or(|found| found.message.lines < old.message.lines || found.tools.count() < old.tools.count());
    let mut new = old.clone();
    match (coverage, found) {
        _ if old.is_share() && batch.void_shares.contains(&old.origin.thread) => {
            return found.cloned().map_or(Fate::Goes, Fate::Becomes);
        }
        // The shares of a running total are made once, and no later reading holds them again.
        (Coverage::Recount { is_intact }, _) if !old.is_share() => {
            let is_vouched_for = is_intact && !old.has_lost_lines;
            let was_read_again = || batch.line_traces.as_ref().is_some_and(|traces| traces.contains(&old.trace()));
            match found {
                Some(found) if is_vouched_for || !has_lost_lines => return Fate::Becomes(found.clone()),
                Some(found) => new.merge(found),
                // One line that is still there says nothing of a record's others. The join weighs such a record.
                None if is_vouched_for || old.message.lines <= 1 && was_read_again() => return Fate::Goes,
                None => {}
            }
            new.has_lost_lines = true;
        }
        (Coverage::Whole | Coverage::Recount { .. }, _) => {
            if let Some(found) = found {
                new.merge(found);
            }
            new.has_lost_lines = has_lost_lines;
        }
        // After lines were lost, these may be the same ones being written again, which must not add up.
        (Coverage::Appended, Some(found)) if !old.has_lost_lines => {
            new.extend(found);
            if batch.whole_tool_lists.contains(&key) {
                new.tools = old.tools.clone();
                new.tools.merge(&found.tools);
            }
        }
        (Coverage::Appended | Coverage::SomeRows, Some(found)) => new.merge(found),
        (Coverage::Appended | Coverage::SomeRows, None) => match batch.other_tools.get(&key) {
            Some(tools)
                if coverage == Coverage::Appended && !old.has_lost_lines && !batch.whole_tool_lists.contains(&key) =>
            {
                new.tools.extend(tools)
            }
            Some(tools) => new.tools.merge(tools),
            None => return Fate::Stays,
        },
    }
    Fate::Becomes(new)
}
