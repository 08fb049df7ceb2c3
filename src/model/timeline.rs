//! What a log says in words: prompts, tool calls and how turns end.
//!
//! A timeline is read from a log when a screen needs it. It holds the user's own text, so it is never stored or
//! exported, and has no way to be serialised.

use super::calendar::Timestamp;
use super::message::Key;
use super::text::Name;

/// How much of a log a timeline covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Everything past the cursor.
    Whole,
    /// Enough to find the first prompt.
    Start,
    /// Enough to tell what the agent is doing now. Where the log's start is passed over, a reader may not know the id
    /// of the thread.
    End,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timeline {
    pub reach: Reach,
    /// In the order of the log.
    pub events: Vec<Event>,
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
    /// The oldest call without a result has got one.
    ToolResult,
    /// The agent has asked the user something, and waits.
    Question,
    /// The turn was finished or interrupted.
    TurnEnd,
    /// A request was refused for a usage limit.
    Limited,
    /// The client has exited.
    Exit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    pub name: Name,
    /// What it works on, such as a file or a command. Empty if the arguments name nothing.
    pub subject: Name,
    /// A hash of all arguments, which is the same for a repeated call.
    pub arguments: Key,
    /// The message that made the call, once the log has said.
    pub message: Option<Key>,
}
