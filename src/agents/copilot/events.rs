//! A session's event log: its turns and tools, and its usage where the store has none.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::store::{self, Call};
use super::thread_id;
use crate::ingest::folder_name;
use crate::ingest::json::{Count, Raw, records};
use crate::ingest::lines::{self, LineRule, finder};
use crate::ingest::tools::{call_id, tool_call, tool_result};
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::client::Need;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::overlap::{Overlap, Parts};
use crate::model::sink::{Place, Sink};
use crate::model::text;
use crate::model::thread::Trust;
use crate::model::timeline::Happening;

/// A reply's event follows the record of its usage within this time.
const REPLY_DELAY_MS: i64 = 5 * SECOND_MS;

records! {
    Event<'a> {
        "type" => kind: Raw<'a>,
        "id" => id: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "agentId" => agent_id: Raw<'a>,
        "data" => data: Option<Data<'a>>,
    }
    Data<'a> {
        "sessionId" => session_id: Raw<'a>,
        "context" => context: Option<Workspace<'a>>,
        "agentName" => agent_name: Raw<'a>,
        "usage" | "compactionTokensUsed" => usage: Option<Usage<'a>>,
        "modelMetrics" => model_metrics: Option<BTreeMap<String, Metrics<'a>>>,
        "content" => content: Raw<'a>,
        "source" => source: Raw<'a>,
        "model" => model: Raw<'a>,
        "outputTokens" => output_tokens: Count,
        "toolCallId" => call_id: Raw<'a>,
        "toolRequests" => tool_requests: Vec<ToolRequest<'a>>,
        "errorType" => error_type: Raw<'a>,
    }
    ToolRequest<'a> {
        "toolCallId" => id: Raw<'a>,
        "name" => name: Raw<'a>,
        "arguments" => arguments: Raw<'a>,
    }
    Workspace<'a> {
        "cwd" => cwd: Raw<'a>,
        "branch" => branch: Raw<'a>,
    }
    Usage<'a> {
        "model" => model: Raw<'a>,
        "modelProvider" => model_provider: Raw<'a>,
        "inputTokens" => input_tokens: Count,
        "outputTokens" => output_tokens: Count,
        "cacheReadTokens" => cache_read_tokens: Count,
        "cacheWriteTokens" => cache_write_tokens: Count,
        "accounting" => accounting: Option<Accounting<'a>>,
    }
    Accounting<'a> {
        "sourceSessionId" => source_session_id: Raw<'a>,
    }
    Metrics<'a> {
        "requests" => requests: Requests,
        "usage" => usage: Usage<'a>,
    }
    Requests {
        "count" => count: Count,
    }
}

impl Usage<'_> {
    fn tokens(&self) -> Tokens {
        Tokens::from_whole_prompt(
            self.input_tokens.0,
            self.cache_read_tokens.0,
            self.cache_write_tokens.0,
            self.output_tokens.0,
        )
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Events {
    session: String,
    branch: String,
    started: Option<Timestamp>,
    /// The session that the latest copied record came from.
    copied_from: Option<String>,
    has_records: bool,
    replies_since_resume: u64,
    /// Calls and tokens by model.
    last_shutdown: BTreeMap<String, (u64, Tokens)>,
    last_shutdown_at: Option<Timestamp>,
    /// Whether a fork has copied replies since then. Their records are another session's.
    has_copied_replies: bool,
    /// For each thread, the usage record whose reply is yet to come.
    open_records: BTreeMap<Key, Key>,
    /// The store's calls of this session, once this reading has needed them.
    #[serde(skip)]
    listed: Option<Vec<Call>>,
}

impl LineRule for Events {
    type Line<'a> = Event<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        static KINDS: LazyLock<[Finder; 3]> =
            LazyLock::new(|| [Finder::new("\"session."), finder(".message\""), finder("subagent.started\"")]);
        lines::mentions(line, &*KINDS)
    }

    fn take(&mut self, event: &Event, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let kind = event.kind.text();
        let empty = Data::default();
        let data = event.data.as_ref().unwrap_or(&empty);
        if self.session.is_empty() {
            let named = data.session_id.get().filter(|_| kind == "session.start");
            self.session = text::name(&named.unwrap_or(folder_name(path, 1).into())).to_string();
            self.started = event.timestamp.time();
            sink.thread(&self.session).set_started(self.started);
        }
        match &*kind {
            "session.start" | "session.resume" => {
                self.replies_since_resume = 0;
                if let Some(workspace) = &data.context {
                    sink.thread(&self.session).set_folder(Trust::Usual, &workspace.cwd.text());
                    self.branch = text::name(&workspace.branch.text()).to_string();
                }
            }
            "user.message" => self.take_prompt(event, data, sink),
            "assistant.message" => self.take_reply(event, data, path, sink)?,
            "subagent.started" => {
                let thread = thread_id(sink, &self.session, &event.agent_id.text());
                sink.thread(&thread).set_role(&data.agent_name.text());
            }
            "session.usage_record" => {
                self.has_records = true;
                self.take_call(event, data, Marks::empty(), sink)?;
            }
            "session.compaction_complete" => self.take_call(event, data, Marks::COMPACTION, sink)?,
            "session.shutdown" => self.take_shutdown(event, data, sink)?,
            _ => {}
        }
        if let Some((happening, at)) = happening(&kind, data).zip(event.timestamp.time()) {
            let thread = thread_id(sink, &self.session, &event.agent_id.text());
            sink.notice(&thread, at, || happening);
        }
        Ok(())
    }
}

/// What the events that hold neither words nor counts say of the turn.
fn happening(kind: &str, data: &Data) -> Option<Happening> {
    Some(match kind {
        "assistant.turn_start" | "permission.completed" => Happening::Working,
        "tool.execution_complete" => tool_result(data.call_id),
        "permission.requested" => Happening::Asking(Need::Permission),
        "session.error" if data.error_type.is("rate_limit") || data.error_type.is("quota") => Happening::Limited,
        "session.error" | "abort" => Happening::TurnEnd,
        "session.shutdown" => Happening::Exit,
        _ => return None,
    })
}

impl Events {
    fn take_prompt(&mut self, event: &Event, data: &Data, sink: &mut dyn Sink) {
        // The client names a source for what it sends itself, such as a skill's text or a subagent's task.
        let is_prompt = data.source.get().is_none_or(|source| source == "user" || source.starts_with("agent-"));
        if let Some(at) = event.timestamp.time().filter(|at| is_prompt && Some(*at) >= self.started) {
            let thread = thread_id(sink, &self.session, &event.agent_id.text());
            sink.add_prompt(&thread, at, || data.content.text().into());
        }
    }

    fn take_reply(&mut self, event: &Event, reply: &Data, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        self.replies_since_resume += 1;
        let Some(at) = event.timestamp.time() else { return Ok(()) };
        let thread = thread_id(sink, &self.session, &event.agent_id.text());
        self.has_copied_replies |= Some(at) < self.started;
        let record = self.open_records.remove(&Key::of(&*event.agent_id.text()));
        let output_only = self.take_output(event, reply, &thread, at, sink)?;
        if reply.tool_requests.is_empty() {
            sink.notice(&thread, at, || Happening::TurnEnd);
            return Ok(());
        }
        let message = self.listed_call(event, reply, at, path, sink).or(record).or(output_only);
        for request in &reply.tool_requests {
            let name = request.name.text();
            sink.notice(&thread, at, || tool_call(call_id(request.id), &name, request.arguments));
            message.into_iter().for_each(|message| sink.add_tool(message, &name));
            if name == "ask_user" {
                sink.notice(&thread, at, || Happening::Asking(Need::Answer));
            }
        }
        Ok(())
    }

    /// A process that never shut down may have left nothing but each reply's output.
    fn take_output(
        &self,
        event: &Event,
        reply: &Data,
        thread: &str,
        at: Timestamp,
        sink: &mut dyn Sink,
    ) -> Result<Option<Key>, Damaged> {
        let output = reply.output_tokens.0;
        let Some(model) = reply.model.get().filter(|_| output > 0 && !self.has_records) else { return Ok(None) };
        let key = Key::of(&*event.id.get().ok_or(Damaged)?);
        let marks = Marks::OUTPUT_ONLY | Marks::COPY.when(Some(at) < self.started);
        let message = Message { marks, ..Message::new(key, at, Tokens { output, ..Tokens::default() })? };
        sink.add_line(Place { thread, model: &model, branch: &self.branch, ..Place::default() }, message);
        sink.set_overlap(key, Overlap::Call);
        Ok(Some(key))
    }

    /// The store's row is the record of a reply that counts, so the tools must go with that. The two share no id.
    fn listed_call(
        &mut self,
        event: &Event,
        reply: &Data,
        at: Timestamp,
        path: &Path,
        sink: &mut dyn Sink,
    ) -> Option<Key> {
        let calls = self.listed.get_or_insert_with(|| {
            let calls = store::calls_of(&self.session, path);
            calls.iter().for_each(|call| call.add_to(&self.session, &self.branch, sink));
            calls
        });
        let subagent = event.agent_id.text();
        let output = reply.output_tokens.0;
        let earlier = calls[..calls.partition_point(|call| call.message.at <= at)].iter().rev();
        let mut recent = earlier.take_while(|call| at.millis_since(call.message.at) <= REPLY_DELAY_MS);
        let fits =
            |call: &&Call| call.subagent == subagent && (output == 0 || output == call.message.tokens.wide().output);
        recent.find(fits).map(|call| call.message.key)
    }

    fn take_call(&mut self, event: &Event, data: &Data, marks: Marks, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let Some(usage) = data.usage.as_ref().filter(|usage| usage.tokens().total() > 0) else { return Ok(()) };
        let at = event.timestamp.time().ok_or(Damaged)?;
        // A fork's copies stay with the session that made them, whose store rows may list them already.
        let is_copy = Some(at) < self.started;
        let source = usage.accounting.as_ref().and_then(|accounting| accounting.source_session_id.get());
        if let Some(source) = source.filter(|_| is_copy && !event.agent_id.is_set()) {
            self.copied_from = Some(text::name(&source).to_string());
        }
        let session = self.copied_from.as_ref().filter(|_| is_copy).unwrap_or(&self.session);
        let message = Message::new(Key::of(&*event.id.get().ok_or(Damaged)?), at, usage.tokens())?;
        let thread = thread_id(sink, session, &event.agent_id.text());
        let place = Place {
            thread: &thread,
            model: &usage.model.text(),
            provider: &usage.model_provider.text(),
            branch: &self.branch,
            ..Place::default()
        };
        sink.add_line(place, Message { marks: marks | Marks::STAND_IN | Marks::COPY.when(is_copy), ..message });
        sink.set_overlap(message.key, Overlap::Call);
        if !marks.contains(Marks::COMPACTION) {
            self.open_records.insert(Key::of(&*event.agent_id.text()), message.key);
        }
        Ok(())
    }

    fn take_shutdown(&mut self, event: &Event, data: &Data, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let Some(metrics) = data.model_metrics.as_ref().filter(|_| !self.has_records) else { return Ok(()) };
        let (id, at) = event.id.get().zip(event.timestamp.time()).ok_or(Damaged)?;
        sink.thread(&self.session).set_totalled_until((!metrics.is_empty()).then_some(at));
        let totals = metrics.iter().map(|(model, one)| (model.clone(), (one.requests.count.0, one.usage.tokens())));
        let before = std::mem::replace(&mut self.last_shutdown, totals.collect());
        let from = self.last_shutdown_at.replace(at).map_or(Timestamp::MIN, |last| last.plus(1));
        let has_parts_elsewhere = std::mem::take(&mut self.has_copied_replies) && Some(at) >= self.started;
        // Old clients total one process and new ones the whole session, and nothing but the numbers says which.
        let calls = |totals: &BTreeMap<_, (u64, _)>| totals.values().fold(0, |sum, total| total.0.saturating_add(sum));
        let is_cumulative = calls(&self.last_shutdown) >= calls(&before).saturating_add(self.replies_since_resume);
        for (model, &(calls, tokens)) in &self.last_shutdown {
            let counted = before.get(model).filter(|_| is_cumulative).copied().unwrap_or_default();
            let (calls, tokens) = (calls.saturating_sub(counted.0), tokens.zip(counted.1, u64::saturating_sub));
            if tokens.total() > 0 {
                // The calls happened at some time before the shutdown.
                let marks = Marks::SUBTOTAL | Marks::APPROXIMATE_TIME | Marks::COPY.when(Some(at) < self.started);
                let calls = calls.max(1).try_into().map_err(|_| Damaged)?;
                let message = Message { marks, calls, ..Message::new(Key::of(&*id).and(model), at, tokens)? };
                sink.add_line(
                    Place { thread: &self.session, model, provider: "", branch: &self.branch, ..Place::default() },
                    message,
                );
                if !has_parts_elsewhere {
                    sink.set_overlap(message.key, Overlap::sum(&message, Parts::Model, from));
                }
            }
        }
        Ok(())
    }
}
