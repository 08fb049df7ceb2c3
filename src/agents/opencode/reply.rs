//! Counts one record of a model call, wherever it was found.

use std::borrow::Cow;

use super::{CLAUDE_CODE_PROVIDER, Client, Part, Record, steps};
use crate::ingest::sqlite::RowState;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::sink::{Place, Sink};
use crate::model::thread::Trust;

#[derive(Clone, Copy)]
pub(super) enum Shape<'a> {
    /// A row of `message`, or the same object in an event or a file.
    Message,
    /// A reply in `session_message`, which records no true cost and keeps reasoning apart from output.
    SessionMessage,
    /// The same, copied from an old `message` whose output held its reasoning.
    CopyWithReasoning,
    /// A compaction in `session_message`. A failed one names no model, so the reply before it stands in.
    Compaction { previous: &'a Record<'a> },
}

pub(super) struct Reply<'a> {
    pub client: Client,
    pub shape: Shape<'a>,
    pub id: &'a str,
    pub session: &'a str,
    pub record: &'a Record<'a>,
    pub parts: &'a [Part<'a>],
}

impl Reply<'_> {
    pub fn take(&self, sink: &mut dyn Sink) -> Result<RowState, Damaged> {
        let record = self.record;
        let is_delegated = record.is_delegated() && !matches!(self.shape, Shape::Compaction { .. });
        let message = if record.has_counts() && !is_delegated { Some(self.count(sink)?) } else { None };
        steps::report_reply(record, self.parts, self.session, message, sink);
        // A row is inserted without counts, and filled in when its step ends.
        let is_final = record.time.completed.is_set() && (record.has_counts() || record.error.is_set());
        Ok(if is_final { RowState::Final } else { RowState::Open })
    }

    fn count(&self, sink: &mut dyn Sink) -> Result<Key, Damaged> {
        let record = self.record;
        let mut tokens = record.stored_tokens();
        let holds_reasoning = match self.shape {
            Shape::Message => record.output_holds_reasoning(),
            Shape::CopyWithReasoning => true,
            Shape::SessionMessage | Shape::Compaction { .. } => record.tokens.total.parse() == Some(tokens.total()),
        };
        if !holds_reasoning {
            tokens.output = tokens.output.saturating_add(record.tokens.reasoning.0);
        }
        let (model, provider, doubt) = self.served_by();
        let is_compaction = record.agent.is("compaction") || matches!(self.shape, Shape::Compaction { .. });
        let marks = doubt | Marks::FREE.when(self.is_free()) | Marks::COMPACTION.when(is_compaction);
        let request = record.request()?;
        let key = request.and(self.id);
        let at = record.time.created.time().ok_or(Damaged)?;
        let message = Message { alias: record.finished(request), marks, ..Message::new(key, at, tokens)? };
        sink.add_row(Place { thread: self.session, model: &model, provider: &provider, ..Place::default() }, message);

        let thread = sink.thread(self.session);
        thread.set_folder(Trust::Weak, &record.path.cwd.text());
        if thread.role.is_none() && !is_compaction {
            thread.set_role(&record.agent.text());
        }
        Ok(key)
    }

    /// The model and provider, and a mark if another record may know better.
    fn served_by(&self) -> (Cow<'_, str>, Cow<'_, str>, Marks) {
        let (model, provider) = (self.record.model(), self.record.provider());
        if let (Shape::Compaction { previous }, true) = (self.shape, model.is_empty()) {
            return (previous.model(), previous.provider(), Marks::INFERRED_MODEL);
        }
        // Kilo's gateway logs the name of an automatic route, and only the end of the step says who answered.
        let mut step_ends = self.parts.iter().rev().filter(|part| part.kind.is("step-finish"));
        if let Some(served) = step_ends.find_map(|part| part.model.id.get()) {
            return (served, provider, Marks::empty());
        }
        let is_route = provider == "kilo" && (model.starts_with("kilo-auto/") || model.starts_with("openrouter/"));
        (model, provider, Marks::INFERRED_MODEL.when(is_route))
    }

    /// OpenCode knows its own provider's prices. Anywhere else a cost of 0 may only mean that it knows none, and Kilo
    /// sets it to 0 in every copy.
    fn is_free(&self) -> bool {
        self.client == Client::OpenCode
            && matches!(self.shape, Shape::Message)
            && self.record.provider() == "opencode"
            && self.record.cost.parse::<f64>() == Some(0.0)
    }
}

impl<'a> Record<'a> {
    fn model(&self) -> Cow<'a, str> {
        self.model_id.get().unwrap_or_else(|| self.model.id.text())
    }

    fn provider(&self) -> Cow<'a, str> {
        self.provider_id.get().unwrap_or_else(|| self.model.provider_id.text())
    }

    pub(super) fn is_delegated(&self) -> bool {
        self.provider() == CLAUDE_CODE_PROVIDER
    }

    /// The counts as they stand, where the output may or may not hold the reasoning.
    pub(super) fn stored_tokens(&self) -> Tokens {
        let counts = &self.tokens;
        Tokens {
            input: counts.input.0,
            output: counts.output.0,
            cache_read: counts.cache.read.0,
            cache_write: counts.cache.write.0,
        }
    }

    fn has_counts(&self) -> bool {
        self.stored_tokens().total() > 0 || self.tokens.reasoning.0 > 0
    }

    /// For a row of `message`. Old clients store the provider's own output count, which mostly includes reasoning.
    pub(super) fn output_holds_reasoning(&self) -> bool {
        let reports_reasoning_apart = || matches!(&*self.provider(), "xai" | "google" | "google-vertex");
        match self.tokens.total.parse::<u64>() {
            Some(total) => total == self.stored_tokens().total(),
            None => self.tokens.reasoning.0 <= self.tokens.output.0 && !reports_reasoning_apart(),
        }
    }

    /// What stays the same while a reply's output grows.
    fn request(&self) -> Result<Key, Damaged> {
        let at = self.time.created.time().ok_or(Damaged)?;
        let Tokens { input, cache_read, cache_write, .. } = self.stored_tokens();
        let route = Key::of(&*self.provider()).and(&*self.model());
        Ok(route.and_numbers([at.millis() as u64, input, cache_read, cache_write]))
    }

    /// What a finished reply has in common with its copies.
    pub(super) fn alias(&self) -> Result<Key, Damaged> {
        Ok(self.finished(self.request()?))
    }

    fn finished(&self, request: Key) -> Key {
        request.and_numbers([self.tokens.output.0, self.tokens.reasoning.0])
    }
}
