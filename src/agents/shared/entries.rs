//! The session entries of Pi, which OpenClaw is built on and keeps too.
//!
//! Entries form a tree. Every branch of it was billed, so the links between them are ignored.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::content::Content;
use super::lines::has_value;
use super::turns::{failure, report_reply, subagent_thread};
use crate::ingest::json::{Count, Field, Raw, records};
use crate::ingest::lines::finder;
use crate::ingest::scan::End;
use crate::ingest::tools::tool_result;
use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::sink::{Place, Sink};
use crate::model::text;
use crate::model::thread::Trust;
use crate::model::timeline::{Happening, Remainder};

/// The provider of an extension that has Claude Code make Pi's calls.
const CLAUDE_BRIDGE: &str = "claude-bridge";

records! {
    Fields<'a> {
        "type" => kind: Raw<'a>,
        "id" => id: Raw<'a>,
        "sessionId" => archived_session: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "message" => message: Option<Said<'a>>,
        "cwd" => cwd: Raw<'a>,
        "parentSession" => parent_session: Raw<'a>,
        "name" | "title" => title: Raw<'a>,
        "provider" => provider: Raw<'a>,
        "model" | "modelId" => model: Raw<'a>,
        "usage" => usage: Option<Usage>,
        "purpose" => purpose: Raw<'a>,
        "agent" => agent: Raw<'a>,
        "customType" => custom_type: Raw<'a>,
        "row" => row: Option<ArchivedRow<'a>>,
    }
    Said<'a> {
        "role" => role: Raw<'a>,
        "toolCallId" => call_id: Raw<'a>,
        "content" => content: Content<'a>,
        "api" => api: Raw<'a>,
        "provider" => provider: Raw<'a>,
        "model" => model: Raw<'a>,
        "responseModel" => response_model: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "idempotencyKey" => idempotency_key: Raw<'a>,
        "usage" => usage: Option<Usage>,
        "stopReason" => stop_reason: Raw<'a>,
        "errorMessage" => error: Raw<'a>,
        "details" => details: Raw<'a>,
    }
    Usage {
        "input" => input: Count,
        "output" => output: Count,
        "cacheRead" => cache_read: Count,
        "cacheWrite" => cache_write: Count,
        "cacheWrite1h" => cache_write_1h: Count,
    }
    Details<'a> {
        "results" => results: Vec<Subagent<'a>>,
    }
    Subagent<'a> {
        "agent" => role: Raw<'a>,
        "messages" => messages: Vec<Said<'a>>,
    }
    ArchivedRow<'a> {
        "event_json" => event: Raw<'a>,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Client {
    Pi,
    OpenClaw,
}

#[derive(Default)]
pub struct Entry<'a>(Fields<'a>);

impl<'a> Field<'a> for Entry<'a> {
    fn read(&mut self, json: &'a str, at: usize, depth: u8) -> End {
        self.0.read(json, at, depth)
    }
}

impl<'a> Entry<'a> {
    /// Tool results are most of a log, and matter only where they hold a subagent's replies.
    pub fn is_candidate(line: &[u8]) -> bool {
        static ROLE: LazyLock<Finder> = LazyLock::new(|| finder("role\""));
        static USAGE: LazyLock<Finder> = LazyLock::new(|| finder("usage\""));
        !has_value(line, &ROLE, &["toolResult"]) || USAGE.find(line).is_some()
    }

    pub fn kind(&self) -> Raw<'a> {
        self.0.kind
    }

    pub fn title(&self) -> Raw<'a> {
        self.0.title
    }

    pub fn parent_session(&self) -> Raw<'a> {
        self.0.parent_session
    }

    /// The session's id, if this is the header of a transcript or of an archive.
    pub fn session(&self) -> Raw<'a> {
        if self.0.kind.is("session") { self.0.id } else { self.0.archived_session }
    }

    /// What the user typed, if this is a prompt.
    pub fn prompt(&self) -> Option<String> {
        self.0.message.as_ref().filter(|said| said.role.is("user")).map(|said| said.content.words())
    }

    /// OpenClaw's cold storage wraps each entry in a string.
    pub fn archived(&self) -> Raw<'a> {
        self.0.row.as_ref().map_or_else(Raw::default, |row| row.event)
    }
}

/// Where an entry was found.
pub struct Reading<'a> {
    pub client: Client,
    pub sink: &'a mut dyn Sink,
    /// `Sink::add_line` or `Sink::add_row`.
    pub add: fn(&mut dyn Sink, Place, Message),
}

/// What a session's entries so far have said.
#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    started: Option<Timestamp>,
    /// The latest model and its provider. A summary names none.
    model: String,
    provider: String,
    was_compacted: bool,
}

impl Session {
    pub fn new(id: &str) -> Self {
        Self { id: text::name(id).to_string(), ..Self::default() }
    }

    pub fn take(&mut self, Entry(entry): &Entry, reading: &mut Reading) -> Result<(), Damaged> {
        match &*entry.kind.text() {
            "message" => return self.take_message(entry, reading),
            "session" => {
                self.started = entry.timestamp.time();
                reading.sink.thread(&self.id).set_folder(Trust::Usual, &entry.cwd.text());
                reading.sink.thread(&self.id).set_started(self.started);
            }
            "session_info" | "title_change" => {
                reading.sink.thread(&self.id).set_title(Trust::Usual, &entry.title.text());
            }
            "session_init" => reading.sink.thread(&self.id).set_role(&entry.agent.text()),
            "model_change" => self.change_model(&entry.model.text(), &entry.provider.text()),
            "compaction" => {
                self.was_compacted = true;
                if let Some(at) = entry.timestamp.time() {
                    reading.sink.notice(&self.id, at, || Happening::Compacted(Remainder::Unknown));
                }
            }
            "custom" if entry.custom_type.is("session_exit") => {
                reading.sink.notice(&self.id, entry.timestamp.time().ok_or(Damaged)?, || Happening::Exit);
            }
            _ => {}
        }
        if reading.client == Client::Pi { self.take_side_call(entry, reading) } else { Ok(()) }
    }

    fn change_model(&mut self, model: &str, provider: &str) {
        // oh-my-pi writes both in one string.
        let (provider, model) = model.split_once('/').filter(|_| provider.is_empty()).unwrap_or((provider, model));
        if self.model != model || self.provider != provider {
            self.model = text::name(model).to_string();
            self.provider = text::name(provider).to_string();
        }
    }

    fn take_message(&mut self, entry: &Fields, reading: &mut Reading) -> Result<(), Damaged> {
        let Some(said) = &entry.message else { return Ok(()) };
        let mut marks = Marks::empty();
        if said.role.is("assistant") && said.usage.as_ref().is_some_and(|usage| usage.tokens().total() > 0) {
            self.change_model(&said.model(), &said.provider.text());
            marks = Marks::AFTER_COMPACTION.when(std::mem::take(&mut self.was_compacted));
        }
        if said.role.is("toolResult") && reading.client == Client::Pi {
            self.take_subagents(said, entry, reading)?;
        }
        self.take_said(&self.id, said, entry, marks, reading)
    }

    /// Pi's own subagents run without a session, so their replies exist only in the result of the tool.
    fn take_subagents(&self, result: &Said, entry: &Fields, reading: &mut Reading) -> Result<(), Damaged> {
        let details: Details = result.details.record().unwrap_or_default();
        for (index, subagent) in details.results.iter().enumerate().filter(|(_, one)| !one.messages.is_empty()) {
            let name = format!("{}-{index}", entry.id.text());
            let thread = subagent_thread(reading.sink, &self.id, &name, &subagent.role.text());
            for said in &subagent.messages {
                self.take_said(&thread, said, entry, Marks::empty(), reading)?;
            }
        }
        Ok(())
    }

    fn take_said(
        &self,
        thread: &str,
        said: &Said,
        entry: &Fields,
        marks: Marks,
        reading: &mut Reading,
    ) -> Result<(), Damaged> {
        let Some(at) = said.timestamp.time().or_else(|| entry.timestamp.time()) else {
            return if said.usage.is_some() { Err(Damaged) } else { Ok(()) };
        };
        if said.role.is("user") {
            reading.sink.add_prompt(thread, at, || said.content.words());
        } else if said.role.is("toolResult") {
            reading.sink.notice(thread, at, || tool_result(said.call_id));
        } else if said.role.is("assistant") {
            let message = said.message(entry.id, at, reading.client)?;
            if let Some(message) = message {
                let place = Place { thread, model: &said.model(), provider: &said.provider.text(), ..Place::default() };
                let marks = marks
                    | self.copy_mark(at)
                    | Marks::UNFINISHED.when(said.stop_reason.is("aborted"))
                    | Marks::RELAYED.when(place.provider == CLAUDE_BRIDGE);
                (reading.add)(reading.sink, place, Message { marks, ..message });
            }
            // A reply is dated by its request, and its entry is written once it is whole.
            let ended_at = reading.sink.wants_words().then(|| entry.timestamp.time()).flatten().unwrap_or(at);
            report_reply(reading.sink, thread, ended_at, message.map(|one| one.key), &said.content.tool_uses());
            if !said.stop_reason.is("toolUse") {
                reading.sink.notice(thread, ended_at, || failure(&said.error.text()));
            }
        }
        Ok(())
    }

    /// A call that is no reply: a summary, a refresh of the cache, or one of oh-my-pi's small helpers.
    fn take_side_call(&self, entry: &Fields, reading: &mut Reading) -> Result<(), Damaged> {
        let is_summary = entry.kind.is("compaction") || entry.kind.is("branch_summary");
        let is_call = is_summary || entry.kind.is("usage") || entry.kind.is("model_usage");
        let Some(usage) = entry.usage.as_ref().filter(|usage| is_call && usage.tokens().total() > 0) else {
            return Ok(());
        };
        let at = entry.timestamp.time().ok_or(Damaged)?;
        let marks = Marks::COMPACTION.when(is_summary || entry.purpose.is("compaction")) | self.copy_mark(at);
        let message = Message { marks, ..usage.message(entry_key(entry.id, at), at)? };
        let mut thread = self.id.clone();
        if let Some(purpose) = entry.purpose.get().filter(|_| !message.has(Marks::COMPACTION)) {
            // A helper has a context of its own.
            thread = subagent_thread(reading.sink, &self.id, &purpose, &purpose);
        }
        let model = entry.model.get().unwrap_or(self.model.as_str().into());
        let provider = entry.provider.get().unwrap_or(self.provider.as_str().into());
        let place = Place { thread: &thread, model: &model, provider: &provider, ..Place::default() };
        let marks = marks | Marks::RELAYED.when(provider == CLAUDE_BRIDGE);
        (reading.add)(reading.sink, place, Message { marks, ..message });
        Ok(())
    }

    /// A fork copies entries with their times, so they are older than its header.
    fn copy_mark(&self, at: Timestamp) -> Marks {
        Marks::COPY.when(Some(at) < self.started)
    }
}

fn entry_key(id: Raw, at: Timestamp) -> Key {
    Key::of(&*id.text()).and_numbers([at.millis() as u64])
}

impl<'a> Said<'a> {
    /// Behind a router, the model that served the request.
    fn model(&self) -> std::borrow::Cow<'a, str> {
        self.response_model.get().unwrap_or_else(|| self.model.text())
    }

    /// Such a reply holds only the last call of a turn, and the log of the agent that ran it holds them all.
    fn is_delegated(&self) -> bool {
        self.api.is("cli") || self.idempotency_key.text().starts_with("codex-app-server:")
    }

    fn message(&self, entry_id: Raw, at: Timestamp, client: Client) -> Result<Option<Message>, Damaged> {
        let Some(usage) = self.usage.as_ref().filter(|usage| usage.tokens().total() > 0 && !self.is_delegated()) else {
            return Ok(None);
        };
        let key = match client {
            Client::OpenClaw => entry_key(entry_id, at),
            // A subagent's replies have no entry of their own, and so no id.
            Client::Pi => {
                Key::of(&*self.model.text()).and_numbers([at.millis() as u64]).and_numbers(usage.tokens().kinds())
            }
        };
        usage.message(key, at).map(Some)
    }
}

impl Usage {
    fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input.0,
            output: self.output.0,
            cache_read: self.cache_read.0,
            cache_write: self.cache_write.0,
        }
    }

    fn message(&self, key: Key, at: Timestamp) -> Result<Message, Damaged> {
        let message = Message::new(key, at, self.tokens())?;
        Ok(Message { cache_write_1h: self.cache_write_1h.0.min(self.cache_write.0) as u32, ..message })
    }
}
