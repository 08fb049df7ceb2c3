//! Kimi CLI's log. A call is a status update with usage, and a subagent's lines are repeated inside its parent's log.

use std::path::Path;
use std::sync::LazyLock;

use md5::{Digest, Md5};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::{Usage, owner};
use crate::agents::shared::content::Content;
use crate::agents::shared::lines::has_value;
use crate::agents::shared::turns::{ToolUse, subagent_thread};
use crate::ingest::json::{self, Raw, records};
use crate::ingest::lines::{LineRule, finder};
use crate::ingest::tools::{call_id, tool_result};
use crate::ingest::{folder_name, read_note};
use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key, Marks, Message};
use crate::model::sink::{Place, Sink};
use crate::model::text;
use crate::model::thread::Trust;
use crate::model::timeline::Happening;

/// The log names no model. This is the one that a Kimi subscription uses.
const MODEL: &str = "kimi-for-coding";

records! {
    Line<'a> {
        "timestamp" => seconds: Raw<'a>,
        "message" => event: Event<'a>,
    }
    Event<'a> {
        "type" => kind: Raw<'a>,
        "payload" => payload: Payload<'a>,
    }
    Payload<'a> {
        "token_usage" => usage: Option<Usage>,
        "message_id" => message_id: Raw<'a>,
        "user_input" => input: Content<'a>,
        "id" | "request_id" => id: Raw<'a>,
        "tool_call_id" => call_id: Raw<'a>,
        "function" => function: Function<'a>,
        "event" => wrapped: Option<Box<Event<'a>>>,
        "agent_id" => subagent: Raw<'a>,
        "subagent_type" => role: Raw<'a>,
        "parent_tool_call_id" | "task_tool_call_id" => spawning_call: Raw<'a>,
    }
    Function<'a> {
        "name" => name: Raw<'a>,
        "arguments" => arguments: Raw<'a>,
    }
    Index<'a> {
        "work_dirs" => folders: Vec<Folder<'a>>,
    }
    Folder<'a> {
        "path" => path: Raw<'a>,
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Wire {
    thread: String,
    has_folder: bool,
    /// Tools are logged before the usage of the call that made them. Each has its thread and its name.
    waiting_tools: Vec<(String, String)>,
}

impl LineRule for Wire {
    type Line<'a> = Line<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        static KIND: LazyLock<Finder> = LazyLock::new(|| finder("type\""));
        has_value(line, &KIND, &["StatusUpdate", "ToolCall", "TurnBegin"])
    }

    fn take(&mut self, line: &Line, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        if self.thread.is_empty() {
            let (session, subagent) = owner(path);
            self.thread = subagent.map_or_else(|| session.into(), |id| subagent_thread(sink, session, id, ""));
        }
        if !line.event.kind.is_set() {
            return Ok(());
        }
        let at = line.seconds.parse::<f64>().and_then(|seconds| Timestamp::from_millis((seconds * 1000.0) as i64));
        self.take_event(&line.event, &self.thread.clone(), at.ok_or(Damaged)?, sink)
    }

    fn finish(&mut self, path: &Path, sink: &mut dyn Sink) {
        if let (false, (session, None)) = (self.has_folder, owner(path))
            && let Some(folder) = working_folder(path)
        {
            sink.thread(session).set_folder(Trust::Usual, &folder);
            self.has_folder = true;
        }
    }
}

impl Wire {
    fn take_event(&mut self, event: &Event, thread: &str, at: Timestamp, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let payload = &event.payload;
        match &*event.kind.text() {
            "SubagentEvent" => return self.take_wrapped(payload, thread, at, sink),
            "StatusUpdate" => {
                let Some(key) = count(payload, thread, at, Marks::empty(), sink)? else { return Ok(()) };
                for (_, tool) in self.waiting_tools.extract_if(.., |(caller, _)| caller == thread) {
                    sink.add_tool(key, &tool);
                }
            }
            "ToolCall" => {
                let tool = ToolUse {
                    id: payload.id,
                    name: payload.function.name.text(),
                    arguments: payload.function.arguments,
                };
                tool.notice(sink, thread, at);
                self.waiting_tools.push((thread.into(), text::name(&tool.name).to_string()));
            }
            "TurnBegin" => {
                self.waiting_tools.retain(|(caller, _)| caller != thread);
                sink.add_prompt(thread, at, || payload.input.words());
            }
            "StepBegin" => sink.notice(thread, at, || Happening::Working),
            "ToolResult" => sink.notice(thread, at, || tool_result(payload.call_id)),
            "ApprovalRequest" => sink.notice(thread, at, || Happening::ApprovalAsked {
                request: call_id(payload.id),
                call: call_id(payload.call_id),
            }),
            "ApprovalResponse" | "ApprovalRequestResolved" => {
                sink.notice(thread, at, || Happening::ApprovalAnswered(call_id(payload.id)));
            }
            "TurnEnd" | "StepInterrupted" => sink.notice(thread, at, || Happening::TurnEnd),
            _ => {}
        }
        Ok(())
    }

    fn take_wrapped(
        &mut self,
        wrapper: &Payload,
        parent: &str,
        at: Timestamp,
        sink: &mut dyn Sink,
    ) -> Result<(), Damaged> {
        let Some(event) = &wrapper.wrapped else { return Ok(()) };
        let id = wrapper.subagent.get().unwrap_or_else(|| wrapper.spawning_call.text());
        let thread = subagent_thread(sink, parent, &id, &wrapper.role.text());
        // A subagent with an id has a log of its own, which has its steps. Only a fork is left with this copy alone.
        if wrapper.subagent.is_set() {
            count(&event.payload, &thread, at, Marks::COPY, sink).map(drop)
        } else {
            self.take_event(event, &thread, at, sink)
        }
    }
}

/// Adds the call, if the payload has usage.
fn count(
    status: &Payload,
    thread: &str,
    at: Timestamp,
    marks: Marks,
    sink: &mut dyn Sink,
) -> Result<Option<Key>, Damaged> {
    let Some(tokens) = status.usage.as_ref().map(Usage::tokens).filter(|tokens| tokens.total() > 0) else {
        return Ok(None);
    };
    let key = Key::of(&*status.message_id.text()).and_numbers(tokens.kinds());
    let message = Message { marks: marks | Marks::INFERRED_MODEL, ..Message::new(key, at, tokens)? };
    sink.add_line(Place { thread, model: MODEL, ..Place::default() }, message);
    Ok(Some(key))
}

/// A log lies in `sessions/<MD5 of its folder>/<session>/`, and `kimi.json` beside `sessions` lists the folders.
fn working_folder(log: &Path) -> Option<String> {
    let hash = u128::from_str_radix(folder_name(log, 2), 16).ok()?.to_be_bytes();
    let text = read_note(&log.ancestors().nth(4)?.join("kimi.json"))?;
    let index: Index = json::parse(&text).ok()?;
    let mut paths = index.folders.iter().map(|folder| folder.path.text());
    paths.find(|path| Md5::digest(path.as_bytes())[..] == hash).map(String::from)
}
