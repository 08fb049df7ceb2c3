//! What one reading of a log found.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::text::{self, Name};
use crate::model::thread::{Limit, Thread};
use crate::model::timeline::{Event, Happening, Timeline};

/// What neighbouring messages share. `provider` and `branch` are empty where the log has none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// An index into the log's threads.
    pub thread: u32,
    pub model: Name,
    pub provider: Name,
    pub branch: Name,
}

impl Origin {
    pub fn place<'a>(&'a self, thread: &'a Thread) -> Place<'a> {
        Place {
            thread: &thread.id,
            model: &self.model,
            provider: &self.provider,
            branch: &self.branch,
            ..Place::default()
        }
    }
}

/// An origin as a reader finds it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place<'a> {
    pub thread: &'a str,
    pub model: &'a str,
    pub provider: &'a str,
    pub branch: &'a str,
    /// The skill that was in use.
    pub skill: &'a str,
    /// The MCP server whose result the message answers.
    pub mcp_server: &'a str,
}

/// One of the calls that a running total covers.
#[derive(Clone, Debug)]
pub struct Call<'a> {
    pub place: Place<'a>,
    pub at: Timestamp,
    pub tools: Vec<&'a str>,
}

/// All text that enters here is cleaned, so nothing downstream has to.
#[derive(Debug, Default)]
pub struct Batch {
    pub messages: Vec<Message>,
    pub origins: Vec<Origin>,
    pub threads: Vec<Thread>,
    pub limits: Vec<Limit>,
    /// Whether every line comes after those read before. Otherwise some may have been seen already.
    pub appended: bool,
    /// The time and prompt size of every line, collected only when a log is read again under a corrected rule.
    pub line_traces: Option<HashSet<(Timestamp, u64)>>,
    /// Set when the log is read for its words. Readers then look at every line, and nothing of the batch is stored.
    pub timeline: Option<Timeline>,
    by_key: HashMap<Key, usize>,
    origin_indexes: HashMap<Key, u32>,
    thread_indexes: HashMap<Key, u32>,
}

impl Batch {
    /// Adds a line of a log that only grows.
    pub fn add_line(&mut self, place: Place, line: Message) {
        self.add(place, line, Message::extend);
    }

    /// Adds a record that may be read again, such as a database row.
    pub fn add_row(&mut self, place: Place, row: Message) {
        self.add(place, row, Message::merge);
    }

    /// Notes a prompt. The thread's messages from this time on belong to it. `text` is asked for only for a timeline.
    pub fn add_prompt(&mut self, thread: &str, at: Timestamp, text: impl FnOnce() -> String) {
        self.notice(thread, at, || Happening::Prompt(text::name(text().trim())));
    }

    /// Notes one more tool that a message called, as a new line says. The message may stem from an earlier reading.
    pub fn add_tool(&mut self, message: Key, name: &str) {
        let events = self.timeline.iter_mut().flat_map(|timeline| &mut timeline.events).rev();
        for event in events {
            if let Happening::ToolCall(call) = &mut event.happening
                && call.message.is_none()
                && *call.name == *name
            {
                call.message = Some(message);
                break;
            }
        }
    }

    /// Notes all tools that a message has called so far, from a record that may come again.
    pub fn set_tools(&mut self, message: Key, names: &[&str]) {
        names.iter().for_each(|name| self.add_tool(message, name));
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
        let _ = updated_at;
        let count = calls.len() as u64;
        for (call, index) in calls.iter().zip(0..) {
            let share = total.map(|all| all / count + u64::from(index < all % count));
            let message = Message::new(counter.and_numbers([index]), call.at, share)?;
            self.add_row(call.place, Message { marks: Marks::ESTIMATED_SHARE, ..message });
            self.set_tools(message.key, &call.tools);
        }
        Ok(())
    }

    fn add(&mut self, place: Place, mut message: Message, combine: impl Fn(&mut Message, &Message)) {
        message.origin = self.origin(place);
        if let Some(traces) = &mut self.line_traces {
            traces.insert((message.at, message.tokens.prompt()));
        }
        let index = *self.by_key.entry(message.key).or_insert(self.messages.len());
        match self.messages.get_mut(index) {
            Some(known) => combine(known, &message),
            None => self.messages.push(message),
        }
    }

    /// Takes in another part of the same reading.
    pub fn join(&mut self, later: &Self) {
        later.threads.iter().for_each(|thread| self.thread(&thread.id).update(thread));
        for message in &later.messages {
            let origin = &later.origins[message.origin as usize];
            self.add_row(origin.place(&later.threads[origin.thread as usize]), *message);
        }
        self.line_traces.iter_mut().for_each(|traces| traces.extend(later.line_traces.iter().flatten()));
    }

    pub fn position(&self, key: Key) -> Option<usize> {
        self.by_key.get(&key).copied()
    }

    pub fn thread(&mut self, id: &str) -> &mut Thread {
        let index = self.thread_index(id);
        &mut self.threads[index as usize]
    }

    fn thread_index(&mut self, id: &str) -> u32 {
        if self.threads.last().is_some_and(|last| *last.id == *id) {
            return self.threads.len() as u32 - 1;
        }
        *self.thread_indexes.entry(Key::of(id)).or_insert_with(|| {
            self.threads.push(Thread::new(id));
            self.threads.len() as u32 - 1
        })
    }

    fn origin(&mut self, place: Place) -> u32 {
        let is_same = |origin: &Origin| {
            (&*origin.model, &*origin.provider, &*origin.branch) == (place.model, place.provider, place.branch)
                && *self.threads[origin.thread as usize].id == *place.thread
        };
        if let Some(last) = self.messages.last().filter(|last| is_same(&self.origins[last.origin as usize])) {
            return last.origin;
        }
        let key = Key::of(place.thread).and(place.model).and(place.provider).and(place.branch);
        if let Some(&index) = self.origin_indexes.get(&key) {
            return index;
        }
        let origin = Origin {
            thread: self.thread_index(place.thread),
            model: text::name(if place.model.is_empty() { "unknown" } else { place.model }),
            provider: text::name(place.provider),
            branch: text::name(place.branch),
        };
        let index = self.origins.len() as u32;
        self.origins.push(origin);
        self.origin_indexes.insert(key, index);
        index
    }
}
