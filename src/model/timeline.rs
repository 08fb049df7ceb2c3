//! What a log says in words: prompts, tool calls and how turns end.
//!
//! A timeline is read from a log when a screen needs it. It holds the user's own text, so it is never stored or
//! exported, and has no way to be serialised.

use foldhash::HashMap;

use super::calendar::Timestamp;
use super::client::Need;
use super::message::{Damaged, Key, Tokens};
use super::sink::{Call, Sink};
use super::text::{self, Name};
use super::thread::Thread;

/// How far back a tool call can lie from the line that says which message made it.
const UNTIED_CALL_EVENTS: usize = 256;

/// How much of a log a timeline covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    /// Everything past the cursor.
    Whole,
    /// The same, but only the prompts. That passes over the results of tools, which are most of a log.
    Prompts,
    /// Enough to find the first prompt.
    Start,
    /// Enough to tell what the agent is doing now. Where the log's start is passed over, a reader may not know the id
    /// of the thread.
    End,
}

#[derive(Clone, Debug)]
pub struct Timeline {
    pub reach: Reach,
    /// In the order of the log.
    pub events: Vec<Event>,
    threads: HashMap<Key, Thread>,
}

impl Timeline {
    pub fn new(reach: Reach) -> Self {
        Self { reach, events: Vec::new(), threads: HashMap::default() }
    }

    pub fn push(&mut self, thread: &str, at: Timestamp, happening: Happening) {
        self.events.push(Event { thread: text::name(thread), at, happening });
    }
}

impl Sink for Timeline {
    fn thread(&mut self, id: &str) -> &mut Thread {
        self.threads.entry(Key::of(id)).or_insert_with(|| Thread::new(id))
    }

    fn add_running_total(&mut self, counter: Key, _: Tokens, calls: &[Call], _: Timestamp) -> Result<(), Damaged> {
        for (call, index) in calls.iter().zip(0..) {
            self.set_tools(counter.and_numbers([index]), &call.tools);
        }
        Ok(())
    }

    fn add_tool(&mut self, message: Key, name: &str) {
        for event in self.events.iter_mut().rev().take(UNTIED_CALL_EVENTS) {
            if let Happening::ToolCall(call) = &mut event.happening
                && call.message.is_none()
                && *call.name == *name
            {
                call.message = Some(message);
                return;
            }
        }
    }

    fn set_tools(&mut self, message: Key, names: &[&str]) {
        names.iter().for_each(|name| self.add_tool(message, name));
    }

    fn timeline(&mut self) -> Option<&mut Timeline> {
        Some(self)
    }

    fn wants_words(&self) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub thread: Name,
    pub at: Timestamp,
    pub happening: Happening,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Happening {
    /// The start of what the user typed, or of the task that a subagent was given.
    Prompt(Name),
    /// The agent works on, as after a notification or while it writes a reply.
    Working,
    ToolCall(ToolCall),
    /// With the id of its call, or `Key::NONE` where the log has no ids.
    ToolResult(Key),
    /// The agent has asked the user something, and waits until its log goes on.
    Asking(Need),
    /// A request that stays open until its answer, whatever else is logged meanwhile.
    ApprovalAsked {
        request: Key,
        call: Key,
    },
    ApprovalAnswered(Key),
    /// The conversation was replaced by a summary.
    Compacted(Remainder),
    /// The turn was finished or interrupted.
    TurnEnd,
    /// A request was refused for a usage limit.
    Limited,
    /// The client has exited.
    Exit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    /// What its result names it by, or `Key::NONE`.
    pub id: Key,
    pub name: Name,
    pub purpose: Purpose,
    /// What it works on, such as a file or a command. Empty if the arguments name nothing.
    pub subject: Name,
    /// A hash of all arguments, which is the same for a repeated call.
    pub arguments: Key,
    /// The message that made the call, once the log has said.
    pub message: Option<Key>,
}

impl ToolCall {
    pub fn is_command(&self) -> bool {
        matches!(self.purpose, Purpose::Command | Purpose::Sleep)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Its subject is a shell command.
    Command,
    /// A shell command that begins by waiting, which is how agents poll where they have no tool for it.
    Sleep,
    /// It waits for something that already runs, so doing it again and again is no loop.
    Poll,
    /// It runs a subagent.
    Delegation,
    Other,
}

/// How many tokens a compaction left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remainder {
    Context(u64),
    /// Without the system prompt and the tools.
    Conversation(u64),
    Unknown,
}
