//! Kimi Code's log. A call has no id, and forks copy it with its time and counts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::{Usage, owner};
use crate::agents::shared::content::Content;
use crate::agents::shared::lines::has_value;
use crate::agents::shared::turns::{ToolUse, failure, subagent_thread};
use crate::ingest::json::{Raw, records};
use crate::ingest::lines::{LineRule, finder};
use crate::ingest::tools::tool_result;
use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::sink::{Place, Sink};
use crate::model::text;
use crate::model::timeline::{Happening, Remainder};

/// Far more than the compactions and cancelled steps that can follow one another.
const MAX_UNCONFIRMED_CALLS: usize = 64;

records! {
    Line<'a> {
        "type" => kind: Raw<'a>,
        "agentId" => _agent: Raw<'a>,
        "model" => model: Raw<'a>,
        "usage" => usage: Option<Usage>,
        "usageScope" => _scope: Raw<'a>,
        "event" => event: Event<'a>,
        "time" => time: Raw<'a>,
        "modelAlias" => alias: Raw<'a>,
        "input" => input: Content<'a>,
        "origin" => origin: Origin<'a>,
        "profileName" => role: Raw<'a>,
        "error" => error: Raw<'a>,
    }
    Event<'a> {
        "type" => kind: Raw<'a>,
        "model" => model: Raw<'a>,
        "usage" => usage: Option<Usage>,
        "toolCallId" => call_id: Raw<'a>,
        "name" => tool: Raw<'a>,
        "args" => arguments: Raw<'a>,
    }
    Origin<'a> {
        "kind" => kind: Raw<'a>,
        "name" => name: Raw<'a>,
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Wire {
    thread: String,
    is_subagent: bool,
    /// A call names its model by an alias from the user's configuration. These are the names behind them.
    models: BTreeMap<String, String>,
    /// Whether a request has named the model of the next call, as older clients do.
    is_announced: bool,
    /// Newer clients name the model only when the call's tools have run.
    unconfirmed: Vec<Call>,
    last_call: Option<Key>,
    /// The marks that the next call gets from a compaction.
    next_marks: Marks,
    forked_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
struct Call {
    alias: String,
    at: Timestamp,
    tokens: Tokens,
}

impl Call {
    fn message(&self, marks: Marks) -> Result<Message, Damaged> {
        let key = Key::NONE.and_numbers([self.at.millis() as u64]).and_numbers(self.tokens.kinds());
        Ok(Message { marks, ..Message::new(key, self.at, self.tokens)? })
    }
}

impl LineRule for Wire {
    type Line<'a> = Line<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        static KIND: LazyLock<Finder> = LazyLock::new(|| finder("type\""));
        let kinds = [
            "usage.record",
            "step.end",
            "tool.call",
            "llm.request",
            "turn.prompt",
            "profile.bind",
            "full_compaction.begin",
            "context.apply_compaction",
            "forked",
        ];
        has_value(line, &KIND, &kinds)
    }

    fn take(&mut self, line: &Line, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        if self.thread.is_empty() {
            let (session, subagent) = owner(path);
            self.is_subagent = subagent.is_some();
            self.thread = subagent.map_or_else(|| session.into(), |id| subagent_thread(sink, session, id, ""));
        }
        let Some(at) = line.time.time() else {
            return if line.kind.is("usage.record") { Err(Damaged) } else { Ok(()) };
        };
        let is_task = line.origin.kind.is("user") || line.origin.name.is("subagent");
        match &*line.kind.text() {
            "usage.record" => return self.take_call(line, at, sink),
            "context.append_loop_event" => return self.take_event(&line.event, at, sink),
            "llm.request" => {
                self.pair(&line.alias.text(), &line.model.text());
                self.is_announced = line.model.is_set();
            }
            "turn.prompt" if is_task => sink.add_prompt(&self.thread, at, || line.input.words()),
            "turn.prompt" => sink.notice(&self.thread, at, || Happening::Working),
            "turn.ended" => sink.notice(&self.thread, at, || failure(line.error.json())),
            "profile.bind" if self.is_subagent => sink.thread(&self.thread).set_role(&line.role.text()),
            "full_compaction.begin" => self.next_marks = Marks::COMPACTION,
            "context.apply_compaction" => {
                self.next_marks = Marks::AFTER_COMPACTION;
                sink.notice(&self.thread, at, || Happening::Compacted(Remainder::Unknown));
            }
            "forked" => self.forked_at = Some(at),
            _ => {}
        }
        Ok(())
    }

    /// What lies before the last fork is copied, earlier forks included.
    fn finish(&mut self, _: &Path, sink: &mut dyn Sink) {
        if self.forked_at.is_some() {
            sink.thread(&self.thread).set_started(self.forked_at);
        }
    }
}

impl Wire {
    fn pair(&mut self, alias: &str, model: &str) {
        if !model.is_empty() && self.models.get(alias).is_none_or(|known| known != model) {
            self.models.insert(text::name(alias).to_string(), text::name(model).to_string());
        }
    }

    fn take_call(&mut self, line: &Line, at: Timestamp, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let tokens = line.usage.as_ref().map(Usage::tokens).unwrap_or_default();
        let is_announced = std::mem::take(&mut self.is_announced);
        self.last_call = None;
        if tokens.total() == 0 {
            return Ok(());
        }
        let call = Call { alias: text::name(&line.model.text()).to_string(), at, tokens };
        let message = call.message(std::mem::take(&mut self.next_marks) | Marks::INFERRED_MODEL.when(!is_announced))?;
        let guess = call.alias.rsplit('/').next().unwrap_or_default();
        let model = self.models.get(&call.alias).map_or(guess, String::as_str);
        sink.add_line(Place { thread: &self.thread, model, ..Place::default() }, message);
        self.last_call = Some(message.key);
        if !is_announced {
            self.unconfirmed.drain(..self.unconfirmed.len().saturating_sub(MAX_UNCONFIRMED_CALLS));
            self.unconfirmed.push(call);
        }
        Ok(())
    }

    fn take_event(&mut self, event: &Event, at: Timestamp, sink: &mut dyn Sink) -> Result<(), Damaged> {
        match &*event.kind.text() {
            "step.begin" => sink.notice(&self.thread, at, || Happening::Working),
            "tool.call" => {
                let tool = ToolUse { id: event.call_id, name: event.tool.text(), arguments: event.arguments };
                tool.notice(sink, &self.thread, at);
                self.last_call.into_iter().for_each(|message| sink.add_tool(message, &tool.name));
            }
            "tool.result" => sink.notice(&self.thread, at, || tool_result(event.call_id)),
            "step.end" => return self.confirm_model(event, sink),
            _ => {}
        }
        Ok(())
    }

    /// The end of a step repeats its call's counts beside the model's name, which then holds for that whole alias.
    fn confirm_model(&mut self, end: &Event, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let tokens = end.usage.as_ref().map(Usage::tokens);
        let call = self.unconfirmed.iter().rfind(|call| Some(call.tokens) == tokens);
        let (Some(alias), Some(model)) = (call.map(|call| call.alias.clone()), end.model.get()) else { return Ok(()) };
        self.pair(&alias, &model);
        for call in self.unconfirmed.extract_if(.., |call| call.alias == alias) {
            let place = Place { thread: &self.thread, model: &model, ..Place::default() };
            sink.add_line(place, call.message(Marks::empty())?);
        }
        Ok(())
    }
}
