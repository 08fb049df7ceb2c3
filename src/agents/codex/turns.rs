//! Follows a rollout's turns, and ties each tool call to the usage of the reply that made it.
//!
//! Calls and usage are separate lines. Most clients write a reply's items before its usage. The oldest, which also log
//! no start of a turn, write them after it.

use serde::{Deserialize, Serialize};

use super::line::Payload;
use super::script;
use crate::ingest::tools::{self, call_id, tool_call, tool_result};
use crate::model::calendar::Timestamp;
use crate::model::client::Need;
use crate::model::message::Key;
use crate::model::sink::Sink;
use crate::model::text::{self, Name};
use crate::model::timeline::{Happening, ToolCall};

const MAX_PENDING_TOOLS: usize = 256;
/// One prompt can be logged in two forms, this close together.
const ECHO_MS: i64 = 50;

/// Whose words a line holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    User,
    /// The parent of this subagent.
    Parent,
    /// A thread whose history this one replays.
    Ancestor,
}

/// Where and when a line stands.
#[derive(Clone, Copy)]
pub(super) struct Moment<'a> {
    pub thread: &'a str,
    pub at: Timestamp,
    pub speaker: Speaker,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Turns {
    logs_turns: bool,
    /// The time of the present turn's latest prompt.
    prompt_at: Option<Timestamp>,
    /// Whether a reply has begun whose usage is yet to come.
    has_items: bool,
    pending_tools: Vec<Name>,
    pending_searches: u32,
    /// The reply whose usage came first, and whose items follow.
    usage_first: Option<Key>,
    /// Whether the latest usage is of this turn, and of a reply that called no tool.
    ends_in_plain_reply: bool,
}

impl Turns {
    pub fn take_event(&mut self, event: &Payload, now: Moment, sink: &mut dyn Sink) {
        let happening = match &*event.kind.text() {
            "user_message" => return self.prompt(now, sink, || request(&event.message.text()).into()),
            "item_completed" if event.item.kind.is("UserMessage") => {
                return self.prompt(now, sink, || request(&event.item.content.words()).into());
            }
            "task_started" | "turn_started" => {
                *self = Self { logs_turns: true, ..Self::default() };
                Happening::Working
            }
            "task_complete" | "turn_complete" | "error" if event.is_over_limit() => Happening::Limited,
            "task_complete" | "turn_complete" | "turn_aborted" => Happening::TurnEnd,
            "shutdown_complete" => Happening::Exit,
            _ => return,
        };
        sink.notice(now.thread, now.at, || happening);
    }

    pub fn take_item(&mut self, item: &Payload, now: Moment, sink: &mut dyn Sink) {
        let mut call =
            |name: &str, arguments| self.call(name, now, sink, || tool_call(call_id(item.call_id), name, arguments));
        match &*item.kind.text() {
            "function_call" => call(&tool_name(item), item.arguments),
            "custom_tool_call" if item.name.is("exec") => self.run_script(item, now, sink),
            "custom_tool_call" => call(&tool_name(item), item.input),
            "local_shell_call" => call("shell", item.action),
            "tool_search_call" => call("tool_search", item.arguments),
            "web_search_call" => {
                // The provider runs it within the reply, and bills a search but not a page that it opens.
                self.pending_searches = self.pending_searches.saturating_add(item.is_search().into());
                let id = Key::of("web_search");
                self.call("web_search", now, sink, || tool_call(id, "web_search", item.action));
                sink.notice(now.thread, now.at, || Happening::ToolResult(id));
            }
            "function_call_output" | "custom_tool_call_output" | "tool_search_output" => {
                sink.notice(now.thread, now.at, || tool_result(item.call_id));
            }
            "message" if item.role.is("assistant") => {
                self.has_items |= self.usage_first.is_none();
                let is_last = !self.logs_turns && !item.phase.is("commentary");
                sink.notice(now.thread, now.at, || if is_last { Happening::TurnEnd } else { Happening::Working });
            }
            "reasoning" => sink.notice(now.thread, now.at, || Happening::Working),
            "agent_message" if now.speaker == Speaker::Parent => self.prompt(now, sink, || item.content.words()),
            _ => {}
        }
    }

    /// Whatever comes next belongs to another request.
    pub fn end_request(&mut self) {
        self.usage_first = None;
    }

    /// The hosted searches of the reply whose usage has come.
    pub fn take_searches(&mut self) -> u32 {
        std::mem::take(&mut self.pending_searches)
    }

    pub fn take_usage(&mut self, message: Key, sink: &mut dyn Sink) {
        self.usage_first = (!self.has_items && !self.logs_turns).then_some(message);
        self.has_items = false;
        self.ends_in_plain_reply = self.logs_turns && self.pending_tools.is_empty();
        self.pending_tools.drain(..).for_each(|name| sink.add_tool(message, &name));
    }

    /// Whether the latest usage is that of the call which wrote the summary that now replaces the conversation. A
    /// summary from the provider's own endpoint has no usage. The latest is then of an earlier turn, or called tools.
    pub fn take_summary(&mut self) -> bool {
        std::mem::take(&mut self.ends_in_plain_reply)
    }

    /// The calls in a script stand for it. They are the same calls only as part of the same script.
    fn run_script(&mut self, item: &Payload, now: Moment, sink: &mut dyn Sink) {
        let (id, source) = (call_id(item.call_id), item.input.text());
        let calls = script::calls(&source);
        if calls.is_empty() {
            self.call("exec", now, sink, || tool_call(id, "exec", item.input));
        }
        let script_key = Key::of(&*source);
        for (inner, place) in calls.iter().zip(0..) {
            self.call(inner.name, now, sink, || {
                let call = tools::describe(id, inner.name, &inner.arguments());
                Happening::ToolCall(ToolCall { arguments: script_key.and_numbers([place]), ..call })
            });
        }
    }

    fn call(&mut self, name: &str, now: Moment, sink: &mut dyn Sink, described: impl FnOnce() -> Happening) {
        sink.notice(now.thread, now.at, described);
        if name.ends_with("request_user_input") {
            sink.notice(now.thread, now.at, || Happening::Asking(Need::Answer));
        }
        match self.usage_first {
            Some(message) => sink.add_tool(message, name),
            None if self.pending_tools.len() < MAX_PENDING_TOOLS => {
                self.has_items = true;
                self.pending_tools.push(text::name(name));
            }
            None => {}
        }
    }

    fn prompt(&mut self, now: Moment, sink: &mut dyn Sink, text: impl FnOnce() -> String) {
        self.end_request();
        self.ends_in_plain_reply = false;
        let is_new = match now.speaker {
            Speaker::User => self.prompt_at.is_none_or(|last| now.at.millis_since(last) >= ECHO_MS),
            // A subagent gets one task a turn. Later messages come from subagents of its own.
            Speaker::Parent => self.prompt_at.is_none(),
            Speaker::Ancestor => false,
        };
        if is_new {
            self.prompt_at = Some(now.at);
            sink.add_prompt(now.thread, now.at, text);
        }
    }
}

/// Newer clients split `mcp__server__tool` into a namespace and a name.
fn tool_name(call: &Payload) -> String {
    match call.namespace.get().filter(|namespace| namespace.starts_with("mcp__")) {
        Some(server) => format!("{}__{}", server.trim_end_matches('_'), call.name.text().trim_start_matches('_')),
        None => call.name.text().into(),
    }
}

/// The editor extensions put the open files before what the user typed.
fn request(prompt: &str) -> &str {
    prompt.split_once("## My request for Codex:").map_or(prompt, |(_, request)| request)
}
