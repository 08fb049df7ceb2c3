//! The rule that turns a rollout's lines into messages and a thread.

use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::line::{Info, Line, Payload};
use super::opening::Scales;
use super::replay::Replay;
use super::turns::{Moment, Speaker, Turns};
use crate::ingest::file_id;
use crate::ingest::json::Raw;
use crate::ingest::lines::{self, LineRule, finder};
use crate::model::account;
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::sink::{Place, Sink};
use crate::model::text;
use crate::model::thread::Trust;
use crate::model::timeline::{Happening, Remainder};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rollout {
    thread: String,
    model: String,
    provider: String,
    branch: String,
    account: String,
    /// Older clients log no account. Their kind of plan then tells at least some accounts apart.
    has_account_id: bool,
    tier: Marks,
    is_subagent: bool,
    /// Whether the log may begin with another thread's history.
    may_replay: bool,
    replay: Replay,
    turns: Turns,
    scales: Scales,
    /// The latest record, with its input, cached and output counts.
    last_record: Option<(Reply, [u64; 3])>,
    /// The latest `token_count` that no record stands for, with its alias.
    last_count: Option<(Reply, Key)>,
    /// The latest reply of either kind.
    last_reply: Option<Reply>,
    was_compacted: bool,
}

/// What a reply's first line decided. A repeat can come after a compaction, a change of tier or the end of a replay,
/// which say nothing of it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Reply {
    key: Key,
    at: Timestamp,
    marks: Marks,
    web_searches: u32,
}

impl LineRule for Rollout {
    type Line<'a> = Line<'a>;

    /// The output of tools is most of a log, and says early what it is.
    fn is_candidate(line: &[u8]) -> bool {
        static PAYLOAD: LazyLock<Finder> = LazyLock::new(|| finder("payload\""));
        const BULKY: [&[u8]; 4] =
            [b"function_call_output\"", b"custom_tool_call_output\"", b"exec_command_end\"", b"reasoning\""];

        let kind = lines::after_opening(line, &PAYLOAD).and_then(|payload| payload.strip_prefix(b":{\"type\":\""));
        if kind.is_some_and(|kind| BULKY.iter().any(|bulky| kind.starts_with(bulky))) {
            // A second payload is a record that a crash fused to this one.
            return PAYLOAD.find_iter(line).nth(1).is_some();
        }
        !line.is_empty()
    }

    fn take(&mut self, line: &Line, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let Some(payload) = &line.payload else { return Ok(()) };
        let at = line.timestamp.time();
        if self.thread.is_empty() {
            self.begin(line, payload, path, sink);
        }
        if let Some(at) = at {
            self.replay.take_time(at);
        }
        match (&*line.kind.text(), &*payload.kind.text(), at) {
            ("session_meta", ..) => self.take_header(payload, sink),
            ("turn_context", ..) => {
                remember(&mut self.model, payload.model);
                self.turns.end_request();
                sink.thread(&self.thread).set_folder(Trust::Weak, &payload.cwd.text());
            }
            ("compacted", ..) => self.take_compaction(at, sink),
            ("token_usage_record", ..) => self.take_record(payload, at.ok_or(Damaged)?, sink)?,
            ("event_msg", "token_count", _) => self.take_count(payload, at.ok_or(Damaged)?, sink)?,
            ("event_msg", "thread_settings_applied", _) => {
                if let Some(settings) = &payload.thread_settings {
                    remember(&mut self.model, settings.model);
                    remember(&mut self.provider, settings.model_provider_id);
                    self.tier = settings.tier();
                }
            }
            // A replayed name is an ancestor's.
            ("event_msg", "thread_name_updated", _) if payload.thread_id.get().is_none_or(|id| id == self.thread) => {
                sink.thread(&self.thread).set_title(Trust::Usual, &payload.thread_name.text());
            }
            ("event_msg", kind, Some(at)) => {
                if self.may_replay && kind == "task_started" {
                    self.replay.take_turn(payload, &self.thread, at);
                }
                let now = Moment { thread: &self.thread, at, speaker: self.speaker() };
                self.turns.take_event(payload, now, sink);
            }
            ("response_item", _, Some(at)) => {
                let now = Moment { thread: &self.thread, at, speaker: self.speaker() };
                self.turns.take_item(payload, now, sink);
                self.scales.take_item(payload);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Rollout {
    /// The first line is the thread's header, unless that was lost. The file's name then says which thread it is.
    fn begin(&mut self, line: &Line, first: &Payload, path: &Path, sink: &mut dyn Sink) {
        let at = line.timestamp.time();
        let in_name = thread_in_name(file_id(path));
        let in_header = first.id.get().filter(|_| line.kind.is("session_meta"));
        let is_old = first.timestamp.time().zip(at).is_some_and(|(started, at)| at.millis_since(started) > SECOND_MS);
        match (in_header, in_name) {
            (Some(ancestor), Some(thread)) if is_old && !file_id(path).contains(&*ancestor) => {
                self.thread = text::name(thread).to_string();
                self.may_replay = true;
                sink.thread(&self.thread).set_forked_from(&ancestor);
            }
            (Some(thread), _) => {
                self.thread = text::name(&thread).to_string();
                self.describe(first, at, sink);
                self.scales.begin(first);
            }
            (None, _) => self.thread = text::name(in_name.unwrap_or(file_id(path))).to_string(),
        }
        self.replay.begin(at.filter(|_| self.may_replay));
    }

    fn describe(&mut self, header: &Payload, at: Option<Timestamp>, sink: &mut dyn Sink) {
        let git: serde_json::Value = header.git.parse().unwrap_or_default();
        self.branch = text::name(git["branch"].as_str().unwrap_or_default()).to_string();
        self.account = account::of_id(&header.account_id.text());
        self.has_account_id = !self.account.is_empty();
        self.provider = text::name(&header.model_provider.text()).to_string();

        let thread = sink.thread(&self.thread);
        thread.set_folder(Trust::Usual, &header.cwd.text());
        thread.set_started(header.timestamp.time().or(at));

        let source: serde_json::Value = header.source.parse().unwrap_or_default();
        let subagent = &source["subagent"];
        let spawn = &subagent["thread_spawn"];
        let names = [&spawn["agent_role"], &spawn["agent_nickname"], &subagent["other"], subagent];
        thread.set_role(names.iter().find_map(|name| name.as_str()).unwrap_or_default());
        thread.set_parent(&header.parent_thread_id.get().map(String::from).or(spawner(header)).unwrap_or_default());

        self.is_subagent = !subagent.is_null();
        // A fork with a base points into its parent's log instead of copying it.
        self.may_replay = ancestor(header).is_some() && !header.history_base.is_set();
    }

    /// The copies of ancestors' headers keep a family whole when their own logs are gone.
    fn take_header(&mut self, header: &Payload, sink: &mut dyn Sink) {
        let Some(id) = header.id.get() else { return };
        if let Some(ancestor) = ancestor(header) {
            sink.thread(&id).set_forked_from(&ancestor);
        }
        if id != self.thread {
            self.replay.take_ancestor(header.timestamp.time());
        }
    }

    fn speaker(&self) -> Speaker {
        match (self.replay.is_under_way(), self.is_subagent) {
            (true, _) => Speaker::Ancestor,
            (false, true) => Speaker::Parent,
            (false, false) => Speaker::User,
        }
    }

    fn take_record(&mut self, record: &Payload, at: Timestamp, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let Some(usage) = record.usage else { return Ok(()) };
        let key = Key::of(&*record.response_id.get().ok_or(Damaged)?);
        let message = Message::new(key, at, usage.tokens())?;
        let is_copy = record.thread_id.get().is_some_and(|thread| thread != self.thread);
        let reply = self.new_reply(key, at, Marks::OWN_REQUEST | Marks::COPY.when(is_copy));
        self.last_record = Some((reply, usage.numbers()));
        self.add(reply, record.model, message, sink);
        self.turns.take_usage(key, sink);
        Ok(())
    }

    fn take_count(&mut self, event: &Payload, at: Timestamp, sink: &mut dyn Sink) -> Result<(), Damaged> {
        // Replayed percentages are old, whatever time their line has.
        for limits in event.rate_limits.iter().filter(|_| !self.replay.is_under_way()) {
            if !self.has_account_id
                && let Some(plan) = limits.plan.get()
            {
                self.account = account::set_apart_by(&plan);
            }
            limits.report(&self.account, at, sink);
        }
        let Some(Info { last_token_usage: Some(last), total_token_usage: total }) = &event.info else {
            return Ok(());
        };
        if last.input_tokens.0 == 0 && last.output_tokens.0 == 0 {
            // After a compaction, such an event has the client's estimate of the new context.
            if self.was_compacted && last.total_tokens.0 > 0 {
                sink.notice(&self.thread, at, || Happening::Compacted(Remainder::Context(last.total_tokens.0)));
            }
            return Ok(());
        }
        // The running total and the last usage identify a reply, but only within a family of forks.
        let alias = Key::of("token_count").and_numbers(total.unwrap_or_default().numbers()).and_numbers(last.numbers());
        let message = Message { alias, ..Message::new(alias.and(&self.thread), at, last.tokens())? };
        match (self.last_record, self.last_count) {
            (Some((reply, numbers)), _) if numbers == last.numbers() => self.add(reply, Raw::default(), message, sink),
            (_, Some((reply, known))) if known == alias => self.add(reply, Raw::default(), message, sink),
            _ => {
                let is_copy = self.replay.is_under_way();
                // Forks and subagents of one thread start from one history, so their own calls can have equal counts.
                let may_have_twin = self.may_replay && !is_copy;
                let marks = Marks::COPY.when(is_copy) | Marks::OWN_REQUEST.when(may_have_twin);
                let reply = self.new_reply(message.key, at, marks);
                self.last_count = Some((reply, alias));
                self.add(reply, Raw::default(), message, sink);
                self.turns.take_usage(reply.key, sink);
            }
        }
        Ok(())
    }

    /// Only now does the log show that the reply before was a summary.
    fn take_compaction(&mut self, at: Option<Timestamp>, sink: &mut dyn Sink) {
        self.was_compacted = true;
        if let Some(at) = at {
            sink.notice(&self.thread, at, || Happening::Compacted(Remainder::Unknown));
        }
        if let (true, Some(reply)) = (self.turns.take_summary(), self.last_reply)
            && let Ok(no_counts) = Message::new(reply.key, reply.at, Tokens::default())
        {
            let marks = reply.marks | Marks::COMPACTION;
            self.add(Reply { marks, ..reply }, Raw::default(), Message { lines: 0, ..no_counts }, sink);
        }
    }

    fn new_reply(&mut self, key: Key, at: Timestamp, marks: Marks) -> Reply {
        let original_time = self.replay.original_time().filter(|_| marks.contains(Marks::COPY));
        *self.last_reply.insert(Reply {
            key,
            at: original_time.unwrap_or(at),
            marks: marks
                | self.tier
                | Marks::APPROXIMATE_TIME.when(original_time.is_some())
                | Marks::AFTER_COMPACTION.when(std::mem::take(&mut self.was_compacted)),
            web_searches: self.turns.take_searches(),
        })
    }

    fn add(&mut self, reply: Reply, model: Raw, line: Message, sink: &mut dyn Sink) {
        let Reply { key, at, marks, web_searches } = reply;
        let model = model.get().unwrap_or(self.model.as_str().into());
        let marks = marks | Marks::FAMILY_KEY | Marks::INFERRED_MODEL.when(model.is_empty());
        let place = Place {
            thread: &self.thread,
            model: &model,
            provider: &self.provider,
            branch: &self.branch,
            account: &self.account,
            ..Place::default()
        };
        sink.add_line(place, Message { key, at, marks, web_searches, ..line });
        if let Some(batch) = sink.counts() {
            self.scales.take_reply(key, batch);
        }
    }
}

fn remember(field: &mut String, value: Raw) {
    if let Some(value) = value.get() {
        *field = text::name(&value).to_string();
    }
}

/// The thread whose history this one may begin with. A subagent does not always name it as a fork's source.
fn ancestor(header: &Payload) -> Option<String> {
    header.forked_from_id.get().map(String::from).or_else(|| spawner(header))
}

fn spawner(header: &Payload) -> Option<String> {
    let source: serde_json::Value = header.source.parse()?;
    source["subagent"]["thread_spawn"]["parent_thread_id"].as_str().map(String::from)
}

/// The thread in `rollout-<time>-<thread>`, to which a revert adds `_<new id>`.
pub fn thread_in_name(name: &str) -> Option<&str> {
    let after_date = name.strip_prefix("rollout-")?.get("YYYY-MM-DD".len()..)?;
    let ids = after_date.strip_prefix('T')?.get("hh-mm-ss".len()..)?.strip_prefix('-')?;
    ids.split('_').next()
}
