//! The counts that one reading of a log found.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::calendar::Timestamp;
use super::limit::{Course, Limit, Whose};
use super::message::{Damaged, Key, Marks, Message, Tokens};
use super::opening::{Opening, Preface};
use super::overlap::Overlap;
pub use super::record::Place;
use super::record::{Origin, Record, Tools};
use super::running_total::{CoveredCall, RunningTotal};
use super::sink::{Call, Sink};
use super::text::{self, Name};
use super::thread::{Thread, Trust};

#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// No two have the same key.
    pub records: Vec<Record>,
    pub threads: Vec<Thread>,
    pub limits: Vec<Course>,
    /// Each after the key of the message that sent it, and its own.
    pub openings: Vec<(Key, Key, Opening)>,
    /// The times of each thread's prompts.
    pub prompts: HashMap<Name, Vec<Timestamp>>,
    /// The `title_key` of each title that has turned out to be a prompt. It is not stored, and goes if it was before.
    pub prompt_titles: HashSet<Key>,
    /// The tools of messages that this reading holds no line of.
    pub other_tools: HashMap<Key, Tools>,
    /// The messages whose tools this reading has in full, so that they do not add to those stored.
    pub whole_tool_lists: HashSet<Key>,
    pub running_totals: Vec<RunningTotal>,
    /// The threads whose running totals an older rule shared out wrongly. A recount replaces their shares.
    pub void_shares: HashSet<Name>,
    /// Whether every line comes after those read before. Otherwise some may have been seen already.
    pub appended: bool,
    /// The trace of every line, collected only when a log is read again under a corrected rule.
    pub line_traces: Option<HashSet<Key>>,
    by_key: HashMap<Key, usize>,
    origins: HashMap<Key, Arc<Origin>>,
    thread_indexes: HashMap<Key, usize>,
    tool_names: HashMap<Key, Tools>,
}

impl Sink for Batch {
    fn thread(&mut self, id: &str) -> &mut Thread {
        let index = match self.threads.last() {
            Some(last) if *last.id == *id => self.threads.len() - 1,
            _ => *self.thread_indexes.entry(Key::of(id)).or_insert(self.threads.len()),
        };
        if index == self.threads.len() {
            self.threads.push(Thread::new(id));
        }
        &mut self.threads[index]
    }

    fn add_line(&mut self, place: Place, line: Message) {
        // Most lines go on with the message before them, and need no record of their own.
        if let Some(last) = self.records.last_mut()
            && last.message.key == line.key
            && last.origin.is_at(place)
            && self.line_traces.is_none()
        {
            return last.message.extend(&line);
        }
        let record = Record::new(line, self.origin(place));
        self.add(record, Record::extend);
    }

    fn add_row(&mut self, place: Place, row: Message) {
        let record = Record::new(row, self.origin(place));
        self.add(record, Record::merge);
    }

    fn add_prompt_time(&mut self, thread: &str, at: Timestamp) {
        let own = self.thread(thread);
        own.last_prompt_at = own.last_prompt_at.max(Some(at));
        let id = own.id.clone();
        self.prompts.entry(id).or_default().push(at);
    }

    fn offer_title(&mut self, thread: &str, trust: Trust, title: &str, is_prompt: bool) {
        let thread = self.thread(thread);
        if is_prompt {
            let key = thread.title_key(title);
            self.prompt_titles.insert(key);
        } else {
            thread.set_title(trust, title);
        }
    }

    fn add_tool(&mut self, message: Key, name: &str) {
        let tool = self.tools(&[name]);
        self.tools_of(message).extend(&tool);
    }

    fn set_tools(&mut self, message: Key, names: &[&str]) {
        if !names.is_empty() {
            let tools = self.tools(names);
            self.tools_of(message).merge(&tools);
            self.whole_tool_lists.insert(message);
        }
    }

    fn add_running_total(
        &mut self,
        counter: Key,
        total: Tokens,
        calls: &[Call],
        updated_at: Timestamp,
    ) -> Result<(), Damaged> {
        if calls.is_empty() {
            return Ok(());
        }
        Message::new(counter, updated_at, total.map(|count| count.div_ceil(calls.len() as u64)))?;
        let mut covered = Vec::with_capacity(calls.len());
        for call in calls {
            covered.push(CoveredCall { origin: self.origin(call.place), at: call.at, tools: self.tools(&call.tools) });
        }
        self.running_totals.push(RunningTotal {
            counter,
            tokens: total,
            calls: covered,
            updated_at,
            marks: Marks::empty(),
            former: None,
        });
        Ok(())
    }

    fn set_overlap(&mut self, message: Key, overlap: Overlap) {
        if let Some(index) = self.position(message) {
            self.records[index].overlap = Some(overlap.into());
        }
    }

    fn add_limit(&mut self, whose: Whose, limit: Limit) {
        Course::add(&mut self.limits, whose, limit);
    }

    fn counts(&mut self) -> Option<&mut Batch> {
        Some(self)
    }
}

impl Batch {
    /// The running total that was just added, to say more of it.
    pub fn last_total(&mut self, counter: Key) -> Option<&mut RunningTotal> {
        self.running_totals.last_mut().filter(|total| total.counter == counter)
    }

    /// Makes room for so many more records.
    pub fn reserve(&mut self, count: usize) {
        self.records.reserve(count);
        self.by_key.reserve(count);
    }

    /// Takes in another part of the same reading.
    pub fn join(&mut self, later: Self) {
        later.threads.iter().for_each(|thread| self.thread(&thread.id).update(thread));
        self.reserve(later.records.len());
        later.records.into_iter().for_each(|record| self.add(record, Record::merge));
        later.other_tools.iter().for_each(|(&message, tools)| self.tools_of(message).extend(tools));
        self.limits.extend(later.limits);
        for (thread, times) in &later.prompts {
            self.prompts.entry(thread.clone()).or_default().extend(times);
        }
        self.running_totals.extend(later.running_totals);
        self.openings.extend(later.openings);
        self.void_shares.extend(later.void_shares);
        self.prompt_titles.extend(later.prompt_titles);
        if let (Some(traces), Some(more)) = (&mut self.line_traces, &later.line_traces) {
            traces.extend(more);
        }
    }

    /// Adds a record whose text is clean and whose thread is known.
    pub fn add(&mut self, mut record: Record, combine: impl Fn(&mut Record, &Record)) {
        if let Some(traces) = &mut self.line_traces {
            traces.insert(record.trace());
        }
        let index = *self.by_key.entry(record.message.key).or_insert(self.records.len());
        if let Some(known) = self.records.get_mut(index) {
            return combine(known, &record);
        }
        if !self.other_tools.is_empty()
            && let Some(tools) = self.other_tools.remove(&record.message.key)
        {
            record.tools.merge(&tools);
        }
        self.records.push(record);
    }

    /// Says what was sent with a message that was just added.
    pub fn set_preface(&mut self, message: Key, preface: Preface, opening: Option<Opening>) {
        if let Some(index) = self.position(message) {
            self.records[index].preface.merge(preface);
            self.openings.extend(opening.map(|opening| (message, preface.opening, opening)));
        }
    }

    /// Where the record with a key stands.
    pub fn position(&self, key: Key) -> Option<usize> {
        self.by_key.get(&key).copied()
    }

    fn origin(&mut self, place: Place) -> Arc<Origin> {
        if let Some(last) = self.records.last().filter(|last| last.origin.is_at(place)) {
            return last.origin.clone();
        }
        let key = place.parts().into_iter().fold(Key::NONE, Key::and);
        if let Some(known) = self.origins.get(&key) {
            return known.clone();
        }
        let origin = Arc::new(Origin {
            thread: self.thread(place.thread).id.clone(),
            model: text::name(if place.model.is_empty() { "unknown" } else { place.model }),
            provider: text::name(place.provider),
            branch: text::name(place.branch),
            skill: text::name(place.skill),
            mcp_server: text::name(place.mcp_server),
            account: text::name(place.account),
        });
        self.origins.insert(key, origin.clone());
        origin
    }

    fn tools(&mut self, names: &[&str]) -> Tools {
        let key = names.iter().fold(Key::NONE, |key, name| key.and(name));
        self.tool_names.entry(key).or_insert_with(|| Tools::from_names(names)).clone()
    }

    fn tools_of(&mut self, message: Key) -> &mut Tools {
        match self.by_key.get(&message) {
            Some(&index) => &mut self.records[index].tools,
            None => self.other_tools.entry(message).or_default(),
        }
    }
}
