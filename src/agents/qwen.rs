//! Qwen Code logs each call as an event in its chat, and again in a monthly usage file. The two share no id, so a call
//! is identified by its model, duration and counts.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memchr;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::shared::content::Content;
use super::shared::lines::{first_lines, has_value};
use super::shared::titles::{before_ending, repeats_prompt};
use super::shared::turns::{ToolUse, failure, report_reply, subagent_thread};
use crate::ingest::json::{self, Count, Raw, records};
use crate::ingest::lines::{self, LineRule, finder};
use crate::ingest::tools::tool_result;
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, file_id};
use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::sink::{Place, Sink};
use crate::model::thread::Trust;
use crate::model::timeline::{Happening, Remainder};

pub static AGENT: Agent = Agent {
    name: "qwen",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &["qwen", "--resume"],
    roots,
    formats: &[
        Format {
            name: "usage",
            state_version: 1,
            medium: Medium::Lines,
            is_named: |name, _| name.starts_with("token-usage-") && name.ends_with(".jsonl"),
            signature: &[Sign::Sure("sessionId authType apiDurationMs"), Sign::SideFile("/usage_record.jsonl")],
            read: lines::read::<UsageFile>,
        },
        Format {
            name: "chat",
            state_version: 2,
            medium: Medium::Lines,
            is_named: |name, _| name.ends_with(".jsonl") && !name.starts_with("agent-"),
            // A subagent's own file has the same records, but its calls are events in its session's chat.
            signature: &[
                Sign::Sure("subtype=ui_telemetry systemPayload.uiEvent"),
                Sign::Likely("/chats/* parentUuid sessionId message.parts"),
                Sign::Likely("type=system parentUuid sessionId systemPayload"),
                Sign::SideFile("parentUuid sessionId message.parts"),
            ],
            read: lines::read::<Chat>,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    let folders = [home.folder("QWEN_HOME", ".qwen")].into_iter().chain(home.variable("QWEN_RUNTIME_DIR"));
    folders.map(|folder| Root::of(&AGENT, folder, &["projects/*/chats/**", "usage"])).collect()
}

records! {
    ToolResult<'a> {
        "callId" => call_id: Raw<'a>,
    }
    Record<'a> {
        "uuid" => _id: Raw<'a>,
        "parentUuid" => _parent: Raw<'a>,
        "sessionId" => session_id: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "type" => kind: Raw<'a>,
        "toolCallResult" => result: ToolResult<'a>,
        "provenance" => provenance: Raw<'a>,
        "cwd" => cwd: Raw<'a>,
        "version" => _version: Raw<'a>,
        "gitBranch" => git_branch: Raw<'a>,
        "subtype" => subtype: Raw<'a>,
        "message" => message: Said<'a>,
        "systemPayload" => payload: Payload<'a>,
        "isSidechain" => is_sidechain: Raw<'a>,
        "forkedFrom" => forked_from: Option<Original<'a>>,
    }
    Original<'a> {
        "sessionId" => session_id: Raw<'a>,
    }
    Said<'a> {
        "parts" => parts: Content<'a>,
    }
    Payload<'a> {
        "uiEvent" => event: Event<'a>,
        "customTitle" => title: Raw<'a>,
    }
    /// An event in a chat, or a line of the usage file.
    Event<'a> {
        "event.name" => name: Raw<'a>,
        "event.timestamp" => _time: Raw<'a>,
        "call_id" => _call_id: Raw<'a>,
        "function_name" => tool: Raw<'a>,
        "function_args" => arguments: Raw<'a>,
        "response_id" => response_id: Raw<'a>,
        "model" => model: Raw<'a>,
        "status_code" => status_code: Raw<'a>,
        "duration_ms" | "apiDurationMs" => duration_ms: Raw<'a>,
        "input_token_count" | "inputTokens" => input: Count,
        "output_token_count" | "outputTokens" => output: Count,
        "cached_content_token_count" | "cachedTokens" => cached: Count,
        "thoughts_token_count" | "thoughtsTokens" => thoughts: Count,
        "total_token_count" | "totalTokens" => total: Count,
        "response_text" => _text: Raw<'a>,
        "status" => _status: Raw<'a>,
        "execution_status" => _execution: Raw<'a>,
        "success" => _has_succeeded: Raw<'a>,
        "decision" => _decision: Raw<'a>,
        "prompt_id" => prompt_id: Raw<'a>,
        "auth_type" | "authType" => auth_type: Raw<'a>,
        "ttft_ms" => _first_token_ms: Raw<'a>,
        "subagent_id" => subagent_id: Raw<'a>,
        "subagent_name" | "source" => subagent_name: Raw<'a>,
        "subagent_task_name" => task: Raw<'a>,
        "error_message" | "error" => error: Raw<'a>,
        "sessionId" => session_id: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
    }
}

impl Event<'_> {
    /// Adds the call, unless it has no counts.
    fn count(&self, place: Place, at: Timestamp, marks: Marks, sink: &mut dyn Sink) -> Result<Option<Key>, Damaged> {
        let mut tokens = Tokens::from_whole_prompt(self.input.0, self.cached.0, 0, self.output.0);
        // Some providers report thoughts beside the output, which only the total shows.
        if tokens.total().saturating_add(self.thoughts.0) == self.total.0 {
            tokens.output = tokens.output.saturating_add(self.thoughts.0);
        }
        if tokens.total() == 0 {
            return Ok(None);
        }
        let model = self.model.text();
        let counts = [self.input.0, self.output.0, self.cached.0, self.thoughts.0];
        let key = Key::of(&*model).and(self.duration_ms.json()).and_numbers(counts);
        // The other kinds of sign-in name a protocol, which says nothing of who serves it.
        let provider = if self.auth_type.is("qwen-oauth") { "qwen-oauth" } else { "" };
        sink.add_line(Place { model: &model, provider, ..place }, Message { marks, ..Message::new(key, at, tokens)? });
        Ok(Some(key))
    }

    /// A subagent's prompt id is `<session>#<subagent>#<round>`, which is all that old clients say of it.
    fn subagent(&self) -> Option<String> {
        let prompt_id = self.prompt_id.text();
        let in_prompt_id = || {
            let rest = &prompt_id[memchr(b'#', prompt_id.as_bytes())? + 1..];
            let name = &rest[..rest.bytes().position(|byte| byte == b'#').unwrap_or(rest.len())];
            (!name.is_empty()).then(|| name.into())
        };
        self.subagent_id.get().map(String::from).or_else(in_prompt_id)
    }
}

/// Enough to cover the calls that parallel subagents make while one tool runs.
const REMEMBERED_CALLS: usize = 64;
/// How much of a tool result's end is searched for another record.
const FUSED_RECORD_BYTES: usize = 1024;

#[derive(Default, Serialize, Deserialize)]
struct Chat {
    /// The response id and the key of the latest calls, newest first. The event of a tool names only the first.
    calls: VecDeque<(Key, Key)>,
    was_compacted: bool,
}

impl LineRule for Chat {
    type Line<'a> = Record<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        static KIND: LazyLock<Finder> = LazyLock::new(|| finder("type\""));
        static PROMPT_ID: LazyLock<Finder> = LazyLock::new(|| finder("prompt_id\""));
        let is_wanted = |text| has_value(text, &KIND, &["ui_telemetry", "user", "custom_title", "chat_compression"]);

        // Tool results are most of a chat, and say early what they are.
        if lines::after_opening(line, &KIND).is_some_and(|kind| kind.starts_with(br#":"tool_result""#)) {
            // A crash may have fused another record to it. An event of any length has its prompt id near its end.
            let end = &line[line.len().saturating_sub(FUSED_RECORD_BYTES)..];
            return is_wanted(end) || PROMPT_ID.find(end).is_some();
        }
        is_wanted(line)
    }

    fn take(&mut self, record: &Record, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let session = &record.session_id.get().unwrap_or_else(|| file_id(path).into());
        let at = record.timestamp.time().ok_or(Damaged)?;
        match &record.forked_from {
            Some(original) => sink.thread(session).set_forked_from(&original.session_id.text()),
            None => sink.thread(session).set_folder(Trust::Usual, &record.cwd.text()),
        }
        match (&*record.kind.text(), &*record.subtype.text()) {
            (_, "ui_telemetry") => return self.take_event(record, session, at, sink),
            (_, "custom_title") => {
                let title = record.payload.title.text();
                sink.offer_title(session, Trust::Usual, &title, is_first_prompt(&title, path));
            }
            (_, "chat_compression") => {
                self.was_compacted = true;
                sink.notice(session, at, || Happening::Compacted(Remainder::Unknown));
            }
            ("user", _) if record.is_sidechain.is_true() => {}
            ("user", subtype)
                if record.provenance.is("real_user") || !record.provenance.is_set() && subtype.is_empty() =>
            {
                sink.add_prompt(session, at, || record.message.parts.words());
            }
            ("user", _) => sink.notice(session, at, || Happening::Working),
            ("tool_result", _) => sink.notice(session, at, || tool_result(record.result.call_id)),
            ("assistant", _) => {
                let tools = record.message.parts.tool_uses();
                report_reply(sink, session, at, None, &tools);
                if tools.is_empty() {
                    sink.notice(session, at, || Happening::TurnEnd);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// A branch of an untitled session is called by its first prompt, with an ending such as `(Branch 2)`.
fn is_first_prompt(title: &str, chat: &Path) -> bool {
    let Some(start) = before_ending(title, "Branch") else { return false };
    let prompt = |line: String| {
        let record = json::parse::<Record>(&line).ok()?;
        (record.kind.is("user") && !record.subtype.is_set()).then(|| record.message.parts.words())
    };
    first_lines(chat).find_map(prompt).is_some_and(|prompt| repeats_prompt(start, &prompt))
}

impl Chat {
    fn take_event(
        &mut self,
        record: &Record,
        session: &str,
        at: Timestamp,
        sink: &mut dyn Sink,
    ) -> Result<(), Damaged> {
        let event = &record.payload.event;
        let subagent = event.subagent().map(|id| {
            let role = id.rsplit_once('-').map_or(&*id, |(role, _)| role);
            subagent_thread(sink, session, &id, &event.subagent_name.get().unwrap_or(role.into()))
        });
        let thread = subagent.as_deref().unwrap_or(session);
        let response = Key::of(&*event.response_id.text());
        match &*event.name.text() {
            "qwen-code.api_response" => {
                let prompt_id = event.prompt_id.text();
                if subagent.is_some() && prompt_id.ends_with("#0") {
                    sink.add_prompt(thread, at, || event.task.text().into());
                }
                let marks = Marks::COPY.when(record.forked_from.is_some())
                    | Marks::COMPACTION.when(prompt_id.starts_with("compress-"))
                    | Marks::AFTER_COMPACTION.when(subagent.is_none() && std::mem::take(&mut self.was_compacted));
                let place = Place { thread, branch: &record.git_branch.text(), ..Place::default() };
                if let Some(key) = event.count(place, at, marks, sink)? {
                    self.calls.push_front((response, key));
                    self.calls.truncate(REMEMBERED_CALLS);
                }
            }
            // It is logged when the tool has run. The session's own calls are known before, from their reply.
            "qwen-code.tool_call" => {
                let tool = ToolUse { id: Raw::default(), name: event.tool.text(), arguments: event.arguments };
                if subagent.is_some() {
                    tool.notice(sink, thread, at);
                    sink.notice(thread, at, || Happening::ToolResult(Key::NONE));
                }
                if let Some((_, key)) = self.calls.iter().find(|(known, _)| *known == response) {
                    sink.add_tool(*key, &tool.name);
                }
            }
            "qwen-code.api_error" => {
                sink.notice(thread, at, || failure(&format!("{} {}", event.status_code.json(), event.error.text())));
            }
            _ => {}
        }
        Ok(())
    }
}

/// It outlives a deleted session, and has the calls that are made while chats are not recorded.
#[derive(Default, Serialize, Deserialize)]
struct UsageFile;

impl LineRule for UsageFile {
    type Line<'a> = Event<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        !line.is_empty()
    }

    fn take(&mut self, call: &Event, _: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let session = call.session_id.text();
        let at = call.timestamp.time().ok_or(Damaged)?;
        let thread = match call.subagent_name.get().filter(|source| source != "main") {
            Some(source) => subagent_thread(sink, &session, &source, &source).into(),
            None => session,
        };
        // The chat knows a call's branch and subagent, so its record goes first.
        call.count(Place { thread: &thread, ..Place::default() }, at, Marks::COPY, sink).map(drop)
    }
}
