//! Gemini CLI appends a message again at each update, and copies whole chats. One message id is one reply everywhere.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use crate::ingest::json::{self, Count, Raw, records};
use crate::ingest::lines::{self, LineRule, finder};
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, file_id, folder_name, read_note};
use crate::model::batch::{Batch, Place};
use crate::model::calendar::Timestamp;
use crate::model::log::Cursor;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::text;
use crate::model::thread::Trust;

pub static AGENT: Agent = Agent {
    name: "gemini",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "for 30 days by default",
    resume: &["gemini", "--resume"],
    roots,
    formats: &[
        Format {
            name: "chat",
            state_version: 1,
            medium: Medium::Lines,
            // A chat that the client could not read is set aside under a longer name.
            is_named: |name, _| name.ends_with(".jsonl") || name.contains(".jsonl.unreadable-"),
            signature: &[Sign::Sure("sessionId projectHash"), Sign::Sure("type=gemini id")],
            read: lines::read::<Chat>,
        },
        Format {
            name: "whole chat",
            state_version: 1,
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
}

fn read_whole_chat(path: &Path, cursor: &mut Cursor, batch: &mut Batch) -> Result<()> {
    json::read_document(path, |text| {
        let mut chat = Chat::default();
        cursor.skipped.damaged = chat.take_all(&json::parse(text)?, path, batch);
        cursor.lineage = Key::of(&chat.thread);
        Ok(())
    })
}

impl LineRule for Chat {
    type Line<'a> = Record<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        static KEYS: LazyLock<[Finder; 2]> = LazyLock::new(|| ["tokens\"", "summary\""].map(finder));
        KEYS[0].find(line).is_some() || lines::names_kind(line, &KEYS[1..])
    }

    fn take(&mut self, line: &Record, path: &Path, batch: &mut Batch) -> Result<(), Damaged> {
        if self.take_all(line, path, batch) == 0 { Ok(()) } else { Err(Damaged) }
    }
}

impl Chat {
    /// Returns the number of messages skipped. Rewinds and patches are ignored: what they hide was billed.
    fn take_all(&mut self, record: &Record, path: &Path, batch: &mut Batch) -> u64 {
        if self.thread.is_empty() {
            self.describe(record, path, batch);
        }
        if let Some(summary) = record.summary.get() {
            let thread = batch.thread(&self.thread);
            // A subagent's summary is its reply.
            if thread.parent.is_none() && folder_name(path, 2) != "chats" {
                thread.set_title(Trust::Usual, &summary);
            }
        }
        let own = u64::from(self.take_message(record, batch).is_err());
        let nested = record.messages.iter().chain(record.set.as_deref());
        own + nested.map(|nested| self.take_all(nested, path, batch)).sum::<u64>()
    }

    fn describe(&mut self, header: &Record, path: &Path, batch: &mut Batch) {
        self.thread = text::name(&header.session_id.get().unwrap_or(file_id(path).into())).to_string();
        self.started = header.start_time.time();
        let thread = batch.thread(&self.thread);
        thread.set_started(self.started);
        if header.kind.is("subagent") && folder_name(path, 1) != "chats" {
            thread.set_parent(folder_name(path, 1));
        }
        let Some(project) = path.ancestors().find(|folder| folder.ends_with("chats")).and_then(Path::parent) else {
            return;
        };
        let name = folder_name(project, 0);
        match read_note(&project.join(".project_root")) {
            Some(folder) => thread.set_folder(Trust::Usual, folder.trim()),
            // Old clients name the folder by a hash of the path, whose start at least tells projects apart.
            None => thread.set_folder(Trust::Weak, name.get(..8).filter(|_| name.len() == 64).unwrap_or(name)),
        }
    }

    fn take_message(&mut self, record: &Record, batch: &mut Batch) -> Result<(), Damaged> {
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
        let marks = Marks::INFERRED_MODEL.when(named.is_none()) | Marks::COPY.when(Some(at) < self.started);
        batch.add_line(
            Place { thread: &self.thread, model: &self.model, ..Place::default() },
            Message { marks, ..message },
        );
        Ok(())
    }
}
