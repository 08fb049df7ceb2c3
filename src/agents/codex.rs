//! Codex repeats its `token_count` events, writes a usage record beside them, and replays both in forks.

use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use crate::ingest::json::{Count, Raw, records};
use crate::ingest::lines::{self, LineRule, finder};
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, file_id};
use crate::model::batch::{Batch, Place};
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::text;
use crate::model::thread::{Limit, Trust};

pub static AGENT: Agent = Agent {
    name: "codex",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &["codex", "resume"],
    roots,
    formats: &[
        Format {
            name: "rollout",
            state_version: 1,
            medium: Medium::Lines,
            is_named: |name, _| name.starts_with("rollout-") && name.trim_end_matches(".zst").ends_with(".jsonl"),
            signature: &[
                Sign::Sure("type=session_meta payload"),
                Sign::Sure("type=turn_context payload"),
                Sign::Sure("type=event_msg payload"),
                Sign::Sure("type=response_item payload"),
                Sign::Likely("/rollout-* type payload"),
                Sign::SideFile("/history.jsonl session_id text"),
            ],
            read: lines::read::<Rollout>,
        },
        Format {
            name: "names",
            state_version: 1,
            medium: Medium::Lines,
            is_named: |name, _| name == "session_index.jsonl",
            signature: &[Sign::Sure("id thread_name")],
            read: lines::read::<Names>,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    vec![Root::of(&AGENT, home.folder("CODEX_HOME", ".codex"), &["", "sessions/**", "archived_sessions/**"])]
}

records! {
    Line<'a> {
        "timestamp" => timestamp: Raw<'a>,
        "type" => kind: Raw<'a>,
        "payload" => payload: Option<Payload<'a>>,
    }
    Payload<'a> {
        "type" => kind: Raw<'a>,
        "id" => id: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "cwd" => cwd: Raw<'a>,
        "git" => git: Raw<'a>,
        "model" => model: Raw<'a>,
        "model_provider" => model_provider: Raw<'a>,
        "source" => source: Raw<'a>,
        "forked_from_id" => forked_from_id: Raw<'a>,
        "parent_thread_id" => parent_thread_id: Raw<'a>,
        "response_id" => response_id: Raw<'a>,
        "thread_id" => thread_id: Raw<'a>,
        "usage" => usage: Option<Usage>,
        "info" => info: Option<Info>,
        "rate_limits" => rate_limits: Option<RateLimits<'a>>,
        "thread_settings" => thread_settings: Option<Settings<'a>>,
    }
    Info {
        "last_token_usage" => last_token_usage: Option<Usage>,
        "total_token_usage" => total_token_usage: Option<Usage>,
    }
    #[derive(Clone, Copy)]
    Usage {
        "input_tokens" => input_tokens: Count,
        "cached_input_tokens" => cached_input_tokens: Count,
        "cache_write_input_tokens" => cache_write_input_tokens: Count,
        "output_tokens" => output_tokens: Count,
    }
    Settings<'a> {
        "model" => model: Raw<'a>,
        "model_provider_id" => model_provider_id: Raw<'a>,
        "service_tier" => service_tier: Raw<'a>,
    }
    RateLimits<'a> {
        "limit_id" => limit_id: Raw<'a>,
        "primary" => primary: Raw<'a>,
        "secondary" => secondary: Raw<'a>,
    }
    Naming<'a> {
        "id" => id: Raw<'a>,
        "thread_name" => thread_name: Raw<'a>,
    }
}

#[derive(Deserialize)]
struct RateLimit {
    used_percent: f64,
    window_minutes: u32,
    resets_at: Option<i64>,
    resets_in_seconds: Option<i64>,
}

impl Usage {
    fn tokens(self) -> Tokens {
        let Self { input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens } = self;
        Tokens::from_whole_prompt(input_tokens.0, cached_input_tokens.0, cache_write_input_tokens.0, output_tokens.0)
    }

    fn numbers(self) -> [u64; 3] {
        [self.input_tokens.0, self.cached_input_tokens.0, self.output_tokens.0]
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Rollout {
    thread: String,
    model: String,
    provider: String,
    branch: String,
    tier: Marks,
    last_record: Option<Record>,
    last_count: Key,
    was_compacted: bool,
}

#[derive(Serialize, Deserialize)]
struct Record {
    key: Key,
    marks: Marks,
    numbers: [u64; 3],
}

impl LineRule for Rollout {
    type Line<'a> = Line<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        static PAYLOAD: LazyLock<Finder> = LazyLock::new(|| finder("payload\""));
        static KINDS: LazyLock<[Finder; 6]> = LazyLock::new(|| {
            ["token_count\"", "usage_record\"", "turn_context\"", "session_meta\"", "settings_applied\"", "compacted\""]
                .map(finder)
        });
        // A second payload is a record that a crash fused to this one.
        lines::names_kind(line, &*KINDS) || PAYLOAD.find_iter(line).nth(1).is_some()
    }

    fn take(&mut self, line: &Line, path: &Path, batch: &mut Batch) -> Result<(), Damaged> {
        let Some(payload) = &line.payload else { return Ok(()) };
        let is_meta = line.kind.is("session_meta");
        if self.thread.is_empty() {
            self.thread = text::name(&payload.id.get().filter(|_| is_meta).unwrap_or(file_id(path).into())).to_string();
            if is_meta {
                self.describe(line, payload, batch);
            }
        }
        let remember = |field: &mut String, value: Raw| {
            value.get().into_iter().for_each(|value| *field = text::name(&value).to_string())
        };
        match (&*line.kind.text(), &*payload.kind.text()) {
            ("session_meta", _) => {
                // The copies of ancestors' lines keep a family whole when their own logs are gone.
                if let (Some(id), Some(ancestor)) = (payload.id.get(), payload.forked_from_id.get()) {
                    batch.thread(&id).set_forked_from(&ancestor);
                }
            }
            ("turn_context", _) => {
                remember(&mut self.model, payload.model);
                batch.thread(&self.thread).set_folder(Trust::Weak, &payload.cwd.text());
            }
            ("event_msg", "thread_settings_applied") => {
                let Some(settings) = &payload.thread_settings else { return Ok(()) };
                remember(&mut self.model, settings.model);
                remember(&mut self.provider, settings.model_provider_id);
                self.tier = match &*settings.service_tier.text() {
                    "priority" | "fast" => Marks::FAST,
                    "ultrafast" => Marks::ULTRAFAST,
                    "flex" => Marks::FLEX,
                    _ => Marks::empty(),
                };
            }
            ("compacted", _) => self.was_compacted = true,
            ("token_usage_record", _) => self.take_record(line, payload, batch)?,
            ("event_msg", "token_count") => self.take_count(line, payload, batch)?,
            _ => {}
        }
        Ok(())
    }
}

impl Rollout {
    fn describe(&mut self, line: &Line, meta: &Payload, batch: &mut Batch) {
        let [source, git] = [meta.source, meta.git].map(|raw| raw.parse::<serde_json::Value>().unwrap_or_default());
        self.provider = text::name(&meta.model_provider.text()).to_string();
        self.branch = text::name(git["branch"].as_str().unwrap_or_default()).to_string();
        let thread = batch.thread(&self.thread);
        thread.set_folder(Trust::Usual, &meta.cwd.text());
        thread.set_started(meta.timestamp.time().or_else(|| line.timestamp.time()));
        let (subagent, spawn) = (&source["subagent"], &source["subagent"]["thread_spawn"]);
        let names = [&spawn["agent_role"], &spawn["agent_nickname"], &subagent["other"], subagent];
        thread.set_role(names.iter().find_map(|name| name.as_str()).unwrap_or_default());
        thread.set_parent(
            meta.parent_thread_id.get().as_deref().or(spawn["parent_thread_id"].as_str()).unwrap_or_default(),
        );
    }

    fn take_record(&mut self, line: &Line, record: &Payload, batch: &mut Batch) -> Result<(), Damaged> {
        let Some(usage) = record.usage else { return Ok(()) };
        let at = line.timestamp.time().ok_or(Damaged)?;
        let key = Key::of(&*record.response_id.get().ok_or(Damaged)?);
        let is_copy = record.thread_id.get().is_some_and(|thread| thread != self.thread);
        let marks = self.marks_of_new_reply() | Marks::OWN_REQUEST | Marks::COPY.when(is_copy);
        self.last_record = Some(Record { key, marks, numbers: usage.numbers() });
        self.add(record.model, Message { marks, ..Message::new(key, at, usage.tokens())? }, batch);
        Ok(())
    }

    fn take_count(&mut self, line: &Line, event: &Payload, batch: &mut Batch) -> Result<(), Damaged> {
        let at = line.timestamp.time().ok_or(Damaged)?;
        // Other ids are allowances for single models, which would overwrite the plan's.
        if let Some(limits) =
            event.rate_limits.as_ref().filter(|all| !all.limit_id.is_set() || all.limit_id.is("codex"))
        {
            for limit in [limits.primary, limits.secondary].iter().filter_map(|limit| limit.parse::<RateLimit>()) {
                let resets_in = limit.resets_in_seconds.map(|seconds| at.plus(seconds.saturating_mul(SECOND_MS)));
                let resets_at = limit.resets_at.and_then(Timestamp::from_seconds).or(resets_in);
                Limit {
                    window_minutes: limit.window_minutes,
                    used_percent: limit.used_percent,
                    resets_at,
                    seen_at: at,
                }
                .update(&mut batch.limits);
            }
        }
        let Some(Info { last_token_usage: Some(last), total_token_usage: total }) = &event.info else {
            return Ok(());
        };
        if last.input_tokens.0 == 0 && last.output_tokens.0 == 0 {
            return Ok(());
        }
        // The running total and the last usage identify a reply, but only within a family of forks.
        let alias = Key::of("token_count").and_numbers(total.unwrap_or_default().numbers()).and_numbers(last.numbers());
        let (key, marks) = match &self.last_record {
            Some(record) if record.numbers == last.numbers() => (record.key, record.marks),
            // A repeat can come after a compaction or a change of tier, which say nothing of its reply.
            _ if alias == self.last_count => (alias.and(&self.thread), Marks::empty()),
            _ => (alias.and(&self.thread), self.marks_of_new_reply()),
        };
        self.last_count = alias;
        self.add(Raw::default(), Message { alias, marks, ..Message::new(key, at, last.tokens())? }, batch);
        Ok(())
    }

    fn marks_of_new_reply(&mut self) -> Marks {
        self.tier | Marks::AFTER_COMPACTION.when(std::mem::take(&mut self.was_compacted))
    }

    fn add(&self, model: Raw, mut message: Message, batch: &mut Batch) {
        let model = model.get().unwrap_or(self.model.as_str().into());
        message.marks |= Marks::FAMILY_KEY | Marks::INFERRED_MODEL.when(model.is_empty());
        batch.add_line(
            Place {
                thread: &self.thread,
                model: &model,
                provider: &self.provider,
                branch: &self.branch,
                ..Place::default()
            },
            message,
        );
    }
}

/// The index of names that threads were given.
#[derive(Default, Serialize, Deserialize)]
struct Names;

impl LineRule for Names {
    type Line<'a> = Naming<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        !line.is_empty()
    }

    fn take(&mut self, line: &Naming, _: &Path, batch: &mut Batch) -> Result<(), Damaged> {
        batch.thread(&line.id.text()).set_title(Trust::Usual, &line.thread_name.text());
        Ok(())
    }
}
