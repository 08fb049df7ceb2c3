//! Gemini CLI appends a message again at each update, and copies whole chats. One message id is one reply everywhere.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::ingest::json::{self, Count, Parts, Raw, records};
use crate::ingest::lines::{self, LineRule, finder};
use crate::ingest::tools::tool_call;
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, file_id, folder_name, read_note};
use crate::model::calendar::Timestamp;
use crate::model::client::Need;
use crate::model::log::Cursor;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::sink::{Place, Sink};
use crate::model::text;
use crate::model::thread::Trust;
use crate::model::timeline::{Happening, Remainder};

pub static AGENT: Agent = Agent {
    name: "gemini",
    reader_version: 2,
    rejects: |_, _| false,
    keeps_logs: "for 30 days by default",
    resume: &["gemini", "--resume"],
    roots,
    formats: &[
        Format {
            name: "chat",
            state_version: 2,
            medium: Medium::Lines,
            // A chat that the client could not read is set aside under a longer name.
            is_named: |name, _| name.ends_with(".jsonl") || name.contains(".jsonl.unreadable-"),
            signature: &[Sign::Sure("sessionId projectHash"), Sign::Sure("type=gemini id")],
            read: lines::read::<Chat>,
        },
        Format {
            name: "whole chat",
            state_version: 2,
            medium: Medium::Document,
            is_named: |name, folder| {
                name.ends_with(".json") && (name.starts_with("session-") || folder.iter().any(|part| part == "chats"))
            },
            signature: &[Sign::Sure("projectHash"), Sign::Likely("/chats/* messages")],
            read: read_whole_chat,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    let base = home.folder("GEMINI_CLI_HOME", "");
    // The second is used under the macOS sandbox.
    [".gemini/tmp", ".cache/.gemini/tmp"].map(|folder| Root::of(&AGENT, base.join(folder), &["*/chats/**"])).into()
}

records! {
    /// A header, a message, a `$set` or a whole chat, which all share their field names.
    Record<'a> {
        "sessionId" => session_id: Raw<'a>,
        "startTime" => start_time: Raw<'a>,
        "kind" => kind: Raw<'a>,
        "summary" => summary: Raw<'a>,
        "id" => id: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "model" => model: Raw<'a>,
        "tokens" => tokens: Raw<'a>,
        "messages" => messages: Vec<Record<'a>>,
        "$set" => set: Option<Box<Record<'a>>>,
        "type" => author: Raw<'a>,
        "content" => content: Parts<'a>,
        "toolCalls" => tool_calls: Vec<ToolCall<'a>>,
    }
    ToolCall<'a> {
        "name" => name: Raw<'a>,
        "args" => arguments: Raw<'a>,
        "status" => status: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
    }
    Registry<'a> {
        "projects" => projects: BTreeMap<String, Raw<'a>>,
    }
    Counts {
        "input" => input: Count,
        "output" => output: Count,
        "cached" => cached: Count,
        "thoughts" => thoughts: Count,
        "tool" => tool: Count,
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Chat {
    thread: String,
    started: Option<Timestamp>,
    model: String,
    was_compacted: bool,
    progress: Progress,
}

/// How much of the latest reply has been noticed. Each update of a reply repeats all that came before.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    reply: Key,
    calls: usize,
    results: usize,
}

/// Whether a record tells what has just happened.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Telling {
    News,
    /// The list in a `$set` repeats old messages, under new times.
    Repeat,
}

fn read_whole_chat(path: &Path, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    json::read_document(path, |text| {
        let mut chat = Chat::default();
        cursor.skipped.damaged = chat.take_all(&json::parse(text)?, Telling::News, path, sink);
        cursor.lineage = Key::of(&chat.thread);
        Ok(())
    })
}

impl LineRule for Chat {
    type Line<'a> = Record<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        static KEYS: LazyLock<[Finder; 3]> = LazyLock::new(|| ["tokens\"", "summary\"", "\"user\""].map(finder));
        lines::mentions(line, &*KEYS)
    }

    fn take(&mut self, line: &Record, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        if self.take_all(line, Telling::News, path, sink) == 0 { Ok(()) } else { Err(Damaged) }
    }
}

impl Chat {
    /// Returns the number of messages skipped. Rewinds and patches are ignored: what they hide was billed.
    fn take_all(&mut self, record: &Record, telling: Telling, path: &Path, sink: &mut dyn Sink) -> u64 {
        if self.thread.is_empty() {
            self.describe(record, path, sink);
        }
        if let Some(summary) = record.summary.get() {
            let thread = sink.thread(&self.thread);
            // A subagent's summary is its reply.
            if thread.parent.is_none() && folder_name(path, 2) != "chats" {
                thread.set_title(Trust::Usual, &summary);
            }
        }
        let mut skipped = u64::from(self.take_message(record, telling, sink).is_err());
        for message in &record.messages {
            skipped += self.take_all(message, telling, path, sink);
        }
        if let Some(set) = &record.set {
            skipped += self.take_all(set, Telling::Repeat, path, sink);
        }
        skipped
    }

    fn take_input(&mut self, input: &Record, at: Timestamp, sink: &mut dyn Sink) {
        let words = input.content.words();
        if words.starts_with("<state_snapshot>") {
            self.was_compacted = true;
            sink.notice(&self.thread, at, || Happening::Compacted(Remainder::Unknown));
        }
        // Tool results have no words, and the client writes these in the user's name.
        let is_clients = ["<session_context>", "<state_snapshot>", "System: "].iter().any(|own| words.starts_with(own));
        if !words.is_empty() && !is_clients && Some(at) >= self.started {
            sink.add_prompt(&self.thread, at, || words);
        }
    }

    fn notice_reply(&mut self, reply: &Record, at: Timestamp, sink: &mut dyn Sink) {
        let key = Key::of(&*reply.id.text());
        if self.progress.reply != key {
            self.progress = Progress { reply: key, ..Progress::default() };
            // Calls come in a later update, so a reply without words has yet to show them.
            let has_ended = || reply.tool_calls.is_empty() && !reply.content.words().is_empty();
            sink.notice(&self.thread, at, || if has_ended() { Happening::TurnEnd } else { Happening::Working });
        }
        let time_of = |call: &ToolCall| call.timestamp.time().unwrap_or(at);
        for call in reply.tool_calls.iter().skip(self.progress.calls) {
            sink.notice(&self.thread, time_of(call), || tool_call(Key::NONE, &call.name.text(), call.arguments));
            self.progress.calls += 1;
        }
        let is_over = |call: &&ToolCall| ["success", "error", "cancelled"].iter().any(|end| call.status.is(end));
        for call in reply.tool_calls.iter().filter(is_over).skip(self.progress.results) {
            sink.notice(&self.thread, time_of(call), || Happening::ToolResult(Key::NONE));
            self.progress.results += 1;
        }
        let asks = |call: &&ToolCall| call.status.is("awaiting_approval") || call.name.is("ask_user") && !is_over(call);
        if let Some(call) = reply.tool_calls.iter().find(asks) {
            let need = if call.name.is("ask_user") { Need::Answer } else { Need::Permission };
            sink.notice(&self.thread, time_of(call), || Happening::Asking(need));
        }
    }

    fn describe(&mut self, header: &Record, path: &Path, sink: &mut dyn Sink) {
        self.thread = text::name(&header.session_id.get().unwrap_or(file_id(path).into())).to_string();
        self.started = header.start_time.time();
        let thread = sink.thread(&self.thread);
        thread.set_started(self.started);
        if header.kind.is("subagent") && folder_name(path, 1) != "chats" {
            thread.set_parent(folder_name(path, 1));
        }
        let Some(project) = path.ancestors().find(|folder| folder.ends_with("chats")).and_then(Path::parent) else {
            return;
        };
        let name = folder_name(project, 0);
        match read_note(&project.join(".project_root")).or_else(|| hashed_folder(project)) {
            Some(folder) => thread.set_folder(Trust::Usual, folder.trim()),
            // The start of a hash that no known path has at least tells projects apart.
            None => thread.set_folder(Trust::Weak, name.get(..8).filter(|_| name.len() == 64).unwrap_or(name)),
        }
    }

    fn take_message(&mut self, record: &Record, telling: Telling, sink: &mut dyn Sink) -> Result<(), Damaged> {
        match record.timestamp.time().filter(|_| telling == Telling::News) {
            Some(at) if record.author.is("user") => self.take_input(record, at, sink),
            Some(at) if record.author.is("gemini") => self.notice_reply(record, at, sink),
            _ => {}
        }
        let named = record.model.get();
        if let Some(model) = named.as_ref().filter(|model| **model != self.model) {
            self.model = text::name(model).to_string();
        }
        if !record.tokens.is_set() {
            return Ok(());
        }
        let Counts { input, output, cached, thoughts, tool } = record.tokens.record()?;
        let tokens =
            Tokens::from_whole_prompt(input.0.saturating_add(tool.0), cached.0, 0, output.0.saturating_add(thoughts.0));
        let at = record.timestamp.time().ok_or(Damaged)?;
        let message = Message::new(Key::of(&*record.id.get().ok_or(Damaged)?), at, tokens)?;
        let marks = Marks::INFERRED_MODEL.when(named.is_none())
            | Marks::COPY.when(Some(at) < self.started)
            | Marks::AFTER_COMPACTION.when(telling == Telling::News && std::mem::take(&mut self.was_compacted));
        sink.add_line(
            Place { thread: &self.thread, model: &self.model, ..Place::default() },
            Message { marks, ..message },
        );
        if !record.tool_calls.is_empty() {
            let names: Vec<_> = record.tool_calls.iter().map(|call| call.name.text()).collect();
            sink.set_tools(message.key, &names.iter().map(|name| &**name).collect::<Vec<_>>());
        }
        Ok(())
    }
}

/// Old clients name a project's folder by the SHA-256 of its path, so only a path that is known elsewhere can tell it.
fn hashed_folder(project: &Path) -> Option<String> {
    let hash = Some(folder_name(project, 0)).filter(|name| name.len() == 64)?;
    let projects = project.parent()?;
    let note = |name| read_note(&projects.with_file_name(name)).unwrap_or_default();
    let registry = note("projects.json");
    let trust_list = note("trustedFolders.json");
    let registered = json::parse::<Registry>(&registry).unwrap_or_default().projects.into_keys();
    let trusted = json::parse::<BTreeMap<String, Raw>>(&trust_list).unwrap_or_default().into_keys();
    let siblings = std::fs::read_dir(projects).into_iter().flatten().flatten();
    let marked = siblings.filter_map(|sibling| read_note(&sibling.path().join(".project_root")));
    registered
        .chain(trusted)
        .chain(marked)
        .find(|path| Sha256::digest(path.trim()).iter().map(|byte| format!("{byte:02x}")).collect::<String>() == hash)
}
