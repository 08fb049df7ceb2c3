//! A task folder. Its calls are among the events that the client shows, with their counts in a string of JSON.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::CLAUDE_CODE_PROVIDER;
use super::conversation::{Conversation, Model};
use crate::agents::shared::content::parse_array;
use crate::agents::shared::turns::{failure, report_reply, report_results, subagent_thread};
use crate::ingest::json::{self, Count, Raw, records};
use crate::ingest::{folder_name, read_note};
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::client::Need;
use crate::model::log::Cursor;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::overlap::{Overlap, Parts};
use crate::model::sink::{Place, Sink};
use crate::model::thread::Trust;
use crate::model::timeline::Happening;
use crate::system::files;

/// The providers whose input count includes the cache reads.
const CACHE_IN_INPUT: &[&str] = &["openai", "litellm", "lmstudio", "xai", "zai", "qwen", "doubao", "fireworks"];

records! {
    Event<'a> {
        "ts" => time: Raw<'a>,
        "say" => said: Raw<'a>,
        "ask" => asked: Raw<'a>,
        "text" => text: Raw<'a>,
        "modelInfo" => model: Option<Model<'a>>,
    }
    Counts<'a> {
        "tokensIn" => input: Count,
        "tokensOut" => output: Count,
        "cacheReads" => cache_read: Count,
        "cacheWrites" => cache_write: Count,
        /// Only Roo Code and its forks log this.
        "apiProtocol" => protocol: Raw<'a>,
    }
    Listed<'a> {
        "id" => id: Raw<'a>,
        "cwdOnTaskInitialization" => folder: Raw<'a>,
    }
}

pub(super) fn read_list(path: &Path, _: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    json::read_document(path, |text| {
        for task in parse_array::<Vec<Listed>>(text)? {
            sink.thread(&task.id.text()).set_folder(Trust::Usual, &task.folder.text());
        }
        Ok(())
    })
}

pub(super) fn read(path: &Path, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    json::read_document(path, |text| {
        let events: Vec<Event> = parse_array(text)?;
        let history = path.with_file_name("api_conversation_history.json");
        let history = if history.is_file() { fs::read(history).unwrap_or_default() } else { Vec::new() };
        let history = files::as_text(&history);
        let metadata = read_note(&path.with_file_name("task_metadata.json")).unwrap_or_default();
        let requests = events.iter().filter(|event| event.said.is("api_req_started"));
        let requests: Vec<Timestamp> = requests.filter_map(|event| event.time.time()).collect();
        let conversation = Conversation::new(&history, &metadata, &requests, sink.wants_words());
        let mut task = Task {
            id: folder_name(path, 1),
            conversation: &conversation,
            running_tools: 0,
            has_begun: false,
            last_counted_at: Timestamp::MIN,
        };
        cursor.lineage = Key::of(task.id);
        for (index, event) in events.iter().enumerate() {
            cursor.skipped.damaged += u64::from(task.take(event, &events[index + 1..], sink).is_err());
        }

        let thread = sink.thread(task.id);
        thread.set_folder(Trust::Weak, &task.conversation.folder().unwrap_or_default());
        let last_at = events.iter().filter_map(|event| event.time.time()).max();
        thread.set_listed_from(last_at.map(|at| at.plus(SECOND_MS)));
        Ok(())
    })
}

struct Task<'a> {
    id: &'a str,
    conversation: &'a Conversation<'a>,
    /// No event reports a tool's result, but the next request sends it.
    running_tools: usize,
    has_begun: bool,
    last_counted_at: Timestamp,
}

impl Task<'_> {
    fn take(&mut self, event: &Event, later: &[Event], sink: &mut dyn Sink) -> Result<(), Damaged> {
        let at = event.time.time().ok_or(Damaged)?;
        match (&*event.said.text(), &*event.asked.text()) {
            ("api_req_started", _) => {
                let next = later.iter().find(|event| event.said.is("api_req_started"));
                let end = next.and_then(|event| event.time.time()).unwrap_or(Timestamp::MAX);
                let tools = self.conversation.tools(at..end);
                let key = self.count(event, self.id, at..end, Marks::TOOLS_UNKNOWN.when(tools.is_none()), sink)?;
                let tools = tools.unwrap_or_default();
                let finished = std::mem::replace(&mut self.running_tools, tools.len());
                report_results(sink, self.id, at, std::iter::repeat_n(Raw::default(), finished));
                report_reply(sink, self.id, at, key, &tools);
            }
            ("subagent_usage", _) => {
                let thread = subagent_thread(sink, self.id, &at.millis().to_string(), "subagents");
                self.count(event, &thread, at..at, Marks::UNKNOWN_CALLS, sink)?;
            }
            ("deleted_api_reqs", _) => {
                _ = self.count(event, self.id, at..at, Marks::STAND_IN | Marks::UNKNOWN_CALLS, sink)?
            }
            ("task" | "user_feedback", _) => sink.add_prompt(self.id, at, || event.text.text().into()),
            // Roo Code opens a task with plain text.
            ("text", _) if !self.has_begun => sink.add_prompt(self.id, at, || event.text.text().into()),
            ("completion_result", _) | (_, "completion_result" | "resume_task" | "resume_completed_task") => {
                sink.notice(self.id, at, || Happening::TurnEnd);
            }
            (_, "api_req_failed") => sink.notice(self.id, at, || failure(&event.text.text())),
            (_, "" | "command_output") => {}
            // Any other question, or a request for approval, stands until the user answers.
            _ => sink.notice(self.id, at, || {
                if later.is_empty() { Happening::Asking(Need::Answer) } else { Happening::Working }
            }),
        }
        self.has_begun = true;
        Ok(())
    }

    /// Adds the call or sum that an event holds, if it has counts yet. `span` lasts until the next request.
    fn count(
        &mut self,
        event: &Event,
        thread: &str,
        span: std::ops::Range<Timestamp>,
        marks: Marks,
        sink: &mut dyn Sink,
    ) -> Result<Option<Key>, Damaged> {
        let Some(text) = event.text.get() else { return Ok(None) };
        let (model, provider) = match event.model {
            Some(model) => (model.id.text(), model.provider.text()),
            None => self.conversation.model(span.end),
        };
        let tokens = json::parse::<Counts>(&text)?.tokens(&provider);
        if tokens.total() == 0 || provider == CLAUDE_CODE_PROVIDER {
            return Ok(None);
        }
        let key = Key::of(self.id).and_numbers([span.start.millis() as u64]);
        let is_restore = marks.contains(Marks::STAND_IN);
        // Older histories and exports hold a part of such a sum under this key.
        let alias = if is_restore { key.and("unseen") } else { Key::NONE };
        let message = Message { marks, alias, ..Message::new(key, span.start, tokens)? };
        sink.add_row(Place { thread, model: &model, provider: &provider, ..Place::default() }, message);
        // Restoring a checkpoint replaces all calls after the last one that stays by their sum. History may have them.
        if is_restore {
            sink.set_overlap(key, Overlap::sum(&message, Parts::Session, self.last_counted_at.plus(1)));
        }
        self.last_counted_at = message.at;
        Ok(Some(key))
    }
}

impl Counts<'_> {
    fn tokens(&self, provider: &str) -> Tokens {
        let (cache_read, cache_write) = (self.cache_read.0, self.cache_write.0);
        let cached = cache_read.saturating_add(cache_write);
        // Roo Code came to put both cache counts in the input, and no field says when. An input that can hold them does.
        let included = if self.protocol.is_set() && self.input.0 >= cached {
            cached
        } else if CACHE_IN_INPUT.contains(&provider) {
            cache_read
        } else {
            0
        };
        Tokens { input: self.input.0.saturating_sub(included), output: self.output.0, cache_read, cache_write }
    }
}
