//! What one reading of a log found.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::calendar::Timestamp;
use super::limit::Limit;
use super::message::{Damaged, Key, Message, Tokens};
pub use super::record::Place;
use super::record::{Origin, Record, Tools};
use super::running_total::{CoveredCall, RunningTotal};
use super::text::{self, Name};
use super::thread::{Thread, Trust};
use super::timeline::{Event, Happening, Timeline};

/// How far back a tool call can lie from the line that says which message made it.
const UNTIED_CALL_EVENTS: usize = 256;

/// One of the calls that a running total covers.
#[derive(Clone, Debug)]
pub struct Call<'a> {
    pub place: Place<'a>,
    pub at: Timestamp,
    pub tools: Vec<&'a str>,
}

/// All text that enters here is cleaned, so nothing downstream has to.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// No two have the same key.
    pub records: Vec<Record>,
    pub threads: Vec<Thread>,
    pub limits: Vec<Limit>,
    /// The times of each thread's prompts.
    pub prompts: HashMap<Name, Vec<Timestamp>>,
    /// The `title_key` of each title that has turned out to be a prompt. It is not stored, and goes if it was before.
    pub prompt_titles: HashSet<Key>,
    /// The tools of messages that this reading holds no line of.
    pub other_tools: HashMap<Key, Tools>,
    /// The messages whose tools this reading has in full, so that they do not add to those stored.
    pub whole_tool_lists: HashSet<Key>,
    pub running_totals: Vec<RunningTotal>,
    /// Whether every line comes after those read before. Otherwise some may have been seen already.
    pub appended: bool,
    /// The trace of every line, collected only when a log is read again under a corrected rule.
    pub line_traces: Option<HashSet<Key>>,
    /// Set when the log is read for its words. Readers then look at every line, and nothing of the batch is stored.
    pub timeline: Option<Timeline>,
    by_key: HashMap<Key, usize>,
    origins: HashMap<Key, Arc<Origin>>,
    thread_indexes: HashMap<Key, usize>,
    tool_names: HashMap<Key, Tools>,
}

impl Batch {
    /// Adds a line of a log that only grows.
    pub fn add_line(&mut self, place: Place, line: Message) {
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

    /// Adds a record that may be read again, such as a database row.
    pub fn add_row(&mut self, place: Place, row: Message) {
        let record = Record::new(row, self.origin(place));
        self.add(record, Record::merge);
    }

    /// Notes a prompt. The thread's messages from this time on belong to it. `text` is asked for only for a timeline.
    pub fn add_prompt(&mut self, thread: &str, at: Timestamp, text: impl FnOnce() -> String) {
        let own = self.thread(thread);
        own.last_prompt_at = own.last_prompt_at.max(Some(at));
        let id = own.id.clone();
        self.prompts.entry(id).or_default().push(at);
        self.notice(thread, at, || Happening::Prompt(text::name(text().trim())));
    }

    /// Takes a client's title for a thread, unless it only repeats a prompt.
    pub fn offer_title(&mut self, thread: &str, trust: Trust, title: &str, is_prompt: bool) {
        let thread = self.thread(thread);
        if is_prompt {
            let key = thread.title_key(title);
            self.prompt_titles.insert(key);
        } else {
            thread.set_title(trust, title);
        }
    }

    /// Notes one more tool that a message called, as a new line says. The message may stem from an earlier reading.
    pub fn add_tool(&mut self, message: Key, name: &str) {
        self.tie_call(message, name);
        let tool = self.tools(&[name]);
        self.tools_of(message).extend(&tool);
    }

    /// Notes all tools that a message has called so far, from a record that may come again.
    pub fn set_tools(&mut self, message: Key, names: &[&str]) {
        names.iter().for_each(|name| self.tie_call(message, name));
        if !names.is_empty() {
            let tools = self.tools(names);
            self.tools_of(message).merge(&tools);
            self.whole_tool_lists.insert(message);
        }
    }

    /// Adds to the timeline, if one is being read. A tool call is noticed before `add_tool` ties it to its message.
    pub fn notice(&mut self, thread: &str, at: Timestamp, happening: impl FnOnce() -> Happening) {
        if let Some(timeline) = &mut self.timeline {
            timeline.events.push(Event { thread: text::name(thread), at, happening: happening() });
        }
    }

    /// Adds a counter that an agent updates in place, with all the calls that it covers so far, oldest first.
    ///
    /// Only growth since the counter was last stored is shared out, among the calls that are new since then, so a past
    /// day keeps its numbers. Growth without a new call is dated `updated_at`.
    pub fn add_running_total(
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
        for (call, index) in calls.iter().zip(0..) {
            call.tools.iter().for_each(|name| self.tie_call(counter.and_numbers([index]), name));
            covered.push(CoveredCall { origin: self.origin(call.place), at: call.at, tools: self.tools(&call.tools) });
        }
        self.running_totals.push(RunningTotal { counter, tokens: total, calls: covered, updated_at });
        Ok(())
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
        later.limits.iter().for_each(|limit| limit.update(&mut self.limits));
        for (thread, times) in &later.prompts {
            self.prompts.entry(thread.clone()).or_default().extend(times);
        }
        self.running_totals.extend(later.running_totals);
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

    /// Where the record with a key stands.
    pub fn position(&self, key: Key) -> Option<usize> {
        self.by_key.get(&key).copied()
    }

    pub fn thread(&mut self, id: &str) -> &mut Thread {
        let index = match self.threads.last() {
            Some(last) if *last.id == *id => self.threads.len() - 1,
            _ => *self.thread_indexes.entry(Key::of(id)).or_insert(self.threads.len()),
        };
        if index == self.threads.len() {
            self.threads.push(Thread::new(id));
        }
        &mut self.threads[index]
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

    fn tie_call(&mut self, message: Key, name: &str) {
        let Some(timeline) = &mut self.timeline else { return };
        for event in timeline.events.iter_mut().rev().take(UNTIED_CALL_EVENTS) {
            if let Happening::ToolCall(call) = &mut event.happening
                && call.message.is_none()
                && *call.name == *name
            {
                call.message = Some(message);
                return;
            }
        }
    }
}
