//! Writes simulated conversations in the formats of Claude Code and Codex.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::json;

use crate::model::calendar::{HOUR_MS, MINUTE_MS, SECOND_MS, Timestamp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Client {
    Claude,
    /// With its provider.
    Codex(&'static str),
}

#[derive(Clone, Copy)]
pub struct Topic {
    /// Empty for none.
    pub title: &'static str,
    pub project: &'static str,
    pub model: &'static str,
    pub client: Client,
}

pub struct Conversation {
    pub clock: Timestamp,
    /// The mean size of a tool result, which is most of a real log.
    pub padding_bytes: usize,
    topic: Topic,
    rng: Rng,
    path: PathBuf,
    session: String,
    subagent: Option<String>,
    context: u64,
    is_cache_warm: bool,
    total: [u64; 3],
    unwritten: String,
}

fn uuid(rng: &mut Rng) -> String {
    format!(
        "{:08x}-{:04x}-4{:03x}-a{:03x}-{:012x}",
        rng.u32(..),
        rng.u16(..),
        rng.u16(..4096),
        rng.u16(..4096),
        rng.u64(..1 << 48)
    )
}

impl Conversation {
    pub fn start(home: &Path, topic: Topic, clock: Timestamp, rng: &mut Rng) -> io::Result<Self> {
        let session = uuid(rng);
        let path = match topic.client {
            Client::Claude => home.join(format!(".claude/projects/-home-dev-{}/{session}.jsonl", topic.project)),
            Client::Codex(_) => {
                home.join(format!(".codex/sessions/{}/rollout-{session}.jsonl", clock.utc_day().format("%Y/%m/%d")))
            }
        };
        let mut conversation = Self {
            clock,
            padding_bytes: 40,
            topic,
            rng: rng.fork(),
            path,
            session: session.clone(),
            subagent: None,
            context: 0,
            is_cache_warm: false,
            total: [0; 3],
            unwritten: String::new(),
        };
        match topic.client {
            Client::Claude => {
                conversation.push(json!({"type": "ai-title", "aiTitle": topic.title, "sessionId": session}))
            }
            Client::Codex(provider) => {
                let cwd = format!("/home/dev/{}", topic.project);
                conversation.push_event("session_meta", json!({"id": session, "cwd": cwd, "model_provider": provider}));
                conversation.push_event("turn_context", json!({"cwd": cwd, "model": topic.model}));
                append(
                    &home.join(".codex/session_index.jsonl"),
                    &format!("{}\n", json!({"id": session, "thread_name": topic.title})),
                )?;
            }
        }
        Ok(conversation)
    }

    /// A subagent of a Claude Code session.
    pub fn delegate(&mut self, role: &str, model: &'static str) -> io::Result<Self> {
        let id = format!("a{:016x}", self.rng.u64(..));
        let path = self.path.with_extension("").join(format!("subagents/agent-{id}.jsonl"));
        append(&path.with_extension("meta.json"), &json!({"agentType": role}).to_string())?;
        Ok(Self {
            topic: Topic { model, ..self.topic },
            rng: self.rng.fork(),
            path,
            session: self.session.clone(),
            subagent: Some(id),
            context: 0,
            unwritten: String::new(),
            ..*self
        })
    }

    /// A break that outlasts the cache.
    pub fn pause(&mut self) {
        self.clock = self.clock.plus(HOUR_MS + self.rng.i64(5..20) * MINUTE_MS);
        self.is_cache_warm = false;
    }

    pub fn reply_later(&mut self) {
        self.clock = self.clock.plus(self.rng.i64(10..110) * SECOND_MS);
        self.reply();
    }

    pub fn reply(&mut self) {
        let was_compacted = self.context > 260_000;
        if was_compacted && self.topic.client == Client::Claude {
            self.push(json!({"type": "system", "subtype": "compact_boundary", "sessionId": self.session}));
        }
        let added = match self.rng.u8(..60) {
            _ if self.context == 0 || was_compacted => self.rng.u64(14_000..24_000),
            0 => self.rng.u64(22_000..40_000),
            _ => self.rng.u64(200..2400),
        };
        let before = if was_compacted { 0 } else { self.context };
        let read = if std::mem::replace(&mut self.is_cache_warm, true) { before } else { 0 };
        let output = if self.rng.u8(..50) == 0 { self.rng.u64(4000..9000) } else { 30 + self.rng.u64(..34).pow(2) };
        self.context = before + added;
        match self.topic.client {
            Client::Claude => self.claude_reply(read, self.context - read, output),
            Client::Codex(_) => self.codex_reply(read, output),
        }
    }

    /// Writes what was said since the last call.
    pub fn flush(&mut self) -> io::Result<()> {
        append(&self.path, &std::mem::take(&mut self.unwritten))
    }

    fn claude_reply(&mut self, read: u64, write: u64, output: u64) {
        let (id, input, blocks) = (self.rng.u64(..), self.rng.u64(2..12), self.rng.usize(1..5));
        let streams = blocks > 1 && self.rng.u8(..100) < if self.topic.model.contains("haiku") { 70 } else { 16 };
        let hour = if self.subagent.is_none() { write } else { 0 };
        for block in 1..=blocks {
            let is_open = streams && block < blocks;
            let usage = json!({
                "input_tokens": input, "cache_creation_input_tokens": write, "cache_read_input_tokens": read,
                "output_tokens": if is_open { 1 + id % 4 } else { output },
                "cache_creation": {"ephemeral_1h_input_tokens": hour, "ephemeral_5m_input_tokens": write - hour},
                "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
                "service_tier": "standard", "inference_geo": "", "iterations": [], "speed": "standard",
            });
            let message = json!({
                "model": self.topic.model, "id": format!("msg_{id:x}"), "type": "message", "role": "assistant", "usage": usage,
                "content": [{"type": "text", "text": self.filler(self.padding_bytes / 25)}],
                "stop_reason": (!is_open).then_some("tool_use"),
            });
            self.push_turn(json!({"type": "assistant", "message": message, "requestId": format!("req_{id:x}")}));
        }
        let result = json!({"type": "tool_result", "content": self.filler(self.padding_bytes)});
        self.push_turn(json!({"type": "user", "message": {"role": "user", "content": [result]}}));
    }

    fn codex_reply(&mut self, read: u64, output: u64) {
        let last = [self.context, read, output];
        self.total = [0, 1, 2].map(|kind| self.total[kind] + last[kind]);
        let usage = |[input, cached, output]: [u64; 3]| json!({"input_tokens": input, "cached_input_tokens": cached, "output_tokens": output});
        let count = json!({"type": "token_count", "info": {"total_token_usage": usage(self.total), "last_token_usage": usage(last)}});
        let record = json!({"response_id": format!("resp_{:x}", self.rng.u64(..)), "usage": usage(last)});
        let result = json!({"type": "function_call_output", "output": self.filler(self.padding_bytes)});
        self.push_event("token_usage_record", record);
        self.push_event("response_item", result);
        self.push_event("event_msg", count);
    }

    fn filler(&mut self, mean_bytes: usize) -> String {
        const CODE: &str = "    total = usage(order, \"cache\")\n";
        CODE.repeat(self.rng.usize(..=2 * mean_bytes / (CODE.len() + 3)))
    }

    fn push_turn(&mut self, mut line: serde_json::Value) {
        let common = json!({
            "parentUuid": uuid(&mut self.rng), "uuid": uuid(&mut self.rng), "timestamp": self.clock.to_string(),
            "isSidechain": self.subagent.is_some(), "agentId": self.subagent, "sessionId": self.session, "userType": "external",
            "cwd": format!("/home/dev/{}", self.topic.project), "gitBranch": "main", "version": "2.1.235",
        });
        common.as_object().into_iter().flatten().for_each(|(name, value)| line[name] = value.clone());
        self.push(line);
    }

    fn push_event(&mut self, kind: &str, payload: serde_json::Value) {
        self.unwritten += &format!("{{\"timestamp\":\"{}\",\"type\":\"{kind}\",\"payload\":{payload}}}\n", self.clock);
    }

    fn push(&mut self, line: serde_json::Value) {
        self.unwritten += &format!("{line}\n");
    }
}

fn append(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    OpenOptions::new().append(true).create(true).open(path)?.write_all(text.as_bytes())
}
