//! A simulated conversation: its turns, and the context and cache that its counts follow from.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::json;

use super::script::{self, Action};
use crate::model::calendar::{HOUR_MS, MINUTE_MS, SECOND_MS, Timestamp};
use crate::model::message::Tokens;

const COMPACTION_TOKENS: u64 = 260_000;
/// The mean number of replies to a prompt.
const TURN_REPLIES: u8 = 11;

/// Writes a conversation in one agent's format.
pub trait Client: Sync {
    fn log_path(&self, home: &Path, project: &str, session: &str, started: Timestamp) -> PathBuf;
    fn begin(&self, log: &mut Conversation, home: &Path) -> io::Result<()>;
    fn prompt(&self, log: &mut Conversation, text: &str);
    fn reply(&self, log: &mut Conversation, reply: &Reply);
    fn tool_result(&self, log: &mut Conversation);
    fn compaction(&self, log: &mut Conversation);
    fn exit(&self, _log: &mut Conversation) {}
}

/// What a client adds up for one model.
#[derive(Clone, Copy, Default)]
pub struct Used {
    pub tokens: Tokens,
    pub cache_write_1h: u64,
}

impl Used {
    pub fn add(&mut self, other: Self) {
        self.tokens = self.tokens.plus(other.tokens);
        self.cache_write_1h += other.cache_write_1h;
    }
}

#[derive(Clone, Copy)]
pub struct Topic {
    /// Empty for none.
    pub title: &'static str,
    pub project: &'static str,
    pub model: &'static str,
    pub client: &'static dyn Client,
}

impl Topic {
    pub fn folder(self) -> String {
        format!("/home/dev/{}", self.project)
    }
}

pub struct Conversation {
    pub clock: Timestamp,
    pub started: Timestamp,
    /// The mean size of a tool result, which is most of a real log.
    pub padding_bytes: usize,
    pub topic: Topic,
    pub rng: Rng,
    pub session: String,
    pub subagent: Option<String>,
    /// The size of the latest request.
    pub context: u64,
    /// The next request sends this back.
    last_output: u64,
    pub used: BTreeMap<&'static str, Used>,
    /// The call that awaits its result. Between turns there is none.
    running: Option<Action>,
    skill: Option<&'static str>,
    cache: Cache,
    path: PathBuf,
    unwritten: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cache {
    Warm,
    Expired,
    /// With the reason that the provider gives.
    Broken(&'static str),
}

pub struct Reply {
    pub tokens: Tokens,
    /// None if the reply ends its turn.
    pub action: Option<Action>,
    pub cache_miss: Option<&'static str>,
    pub skill: Option<&'static str>,
    pub mcp_server: Option<&'static str>,
}

pub fn uuid(rng: &mut Rng) -> String {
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
        let path = topic.client.log_path(home, topic.project, &session, clock);
        let mut conversation = Self::new(topic, session, path, clock, rng);
        topic.client.begin(&mut conversation, home)?;
        Ok(conversation)
    }

    fn new(topic: Topic, session: String, path: PathBuf, clock: Timestamp, rng: &mut Rng) -> Self {
        Self {
            clock,
            started: clock,
            padding_bytes: 40,
            topic,
            rng: rng.fork(),
            session,
            subagent: None,
            context: 0,
            last_output: 0,
            used: BTreeMap::new(),
            running: None,
            skill: None,
            cache: Cache::Warm,
            path,
            unwritten: String::new(),
        }
    }

    /// Has a subagent of a Claude Code session work in the background.
    pub fn delegate(&mut self, role: &str, model: &'static str, replies: usize) -> io::Result<()> {
        self.wait();
        self.reply(Some(script::DELEGATION));
        let id = format!("a{:016x}", self.rng.u64(..));
        let path = self.path.with_extension("").join(format!("subagents/agent-{id}.jsonl"));
        append(&path.with_extension("meta.json"), &json!({"agentType": role}).to_string())?;

        let topic = Topic { model, ..self.topic };
        let mut subagent = Self::new(topic, self.session.clone(), path, self.clock.plus(SECOND_MS), &mut self.rng);
        subagent.subagent = Some(id);
        subagent.padding_bytes = self.padding_bytes;
        for _ in 1..replies {
            subagent.wait();
            subagent.work();
        }
        subagent.end_turn();
        subagent.used.iter().for_each(|(model, used)| self.used.entry(model).or_default().add(*used));
        subagent.flush()
    }

    /// A break that outlasts the cache.
    pub fn pause(&mut self) {
        self.end_turn();
        self.clock = self.clock.plus(HOUR_MS + self.rng.i64(5..20) * MINUTE_MS);
        self.cache = Cache::Expired;
    }

    /// An MCP server connects, and its tools come before everything that was cached.
    pub fn change_tools(&mut self) {
        self.cache = Cache::Broken("tools_changed");
    }

    /// One more reply, which sometimes ends its turn.
    pub fn go_on(&mut self) {
        if self.rng.u8(..TURN_REPLIES) == 0 {
            self.end_turn();
        } else {
            self.wait();
            self.work();
        }
    }

    /// A reply at the present time that leaves a tool running.
    pub fn work(&mut self) {
        let action = Action::after(self.running.as_ref(), &mut self.rng);
        self.call(action);
    }

    /// The same, with a given tool.
    pub fn call(&mut self, action: Action) {
        self.reply(Some(action));
    }

    pub fn exit(&mut self) {
        self.end_turn();
        self.topic.client.exit(self);
    }

    fn end_turn(&mut self) {
        if self.running.is_some() {
            self.wait();
            self.reply(None);
            self.skill = None;
        }
    }

    fn wait(&mut self) {
        self.clock = self.clock.plus(self.rng.i64(10..110) * SECOND_MS);
    }

    fn reply(&mut self, action: Option<Action>) {
        let answered = std::mem::replace(&mut self.running, action.clone());
        let mut added = match &answered {
            Some(call) => self.finish_call(call),
            None => self.prompt(),
        };
        if self.context > COMPACTION_TOKENS {
            self.context = 0;
            self.topic.client.compaction(self);
        }
        if self.context == 0 {
            added = self.rng.u64(14_000..24_000);
        }
        let cache = std::mem::replace(&mut self.cache, Cache::Warm);
        let cache_read = if cache == Cache::Warm { self.context } else { 0 };
        let output = if self.rng.u8(..50) == 0 { self.rng.u64(4000..9000) } else { 30 + self.rng.u64(..34).pow(2) };
        let prompt = self.context + added + std::mem::replace(&mut self.last_output, output);
        self.context = prompt;
        let reply = Reply {
            tokens: Tokens { input: 0, output, cache_read, cache_write: prompt - cache_read },
            action,
            cache_miss: if let Cache::Broken(reason) = cache { Some(reason) } else { None },
            skill: self.skill,
            mcp_server: answered.and_then(|call| call.mcp_server()),
        };
        self.topic.client.reply(self, &reply);
    }

    /// Returns the size of the call's result.
    fn finish_call(&mut self, call: &Action) -> u64 {
        if call.tool == "Skill" {
            self.skill = Some(call.subject);
        }
        self.topic.client.tool_result(self);
        self.rng.u64(call.result_tokens.clone())
    }

    /// Writes a prompt just before the present time, and returns its size.
    fn prompt(&mut self) -> u64 {
        let text = match (self.context, &self.subagent, self.topic.title) {
            (0, Some(_), _) => script::SUBAGENT_TASK,
            (0, None, "") => "Why does --verbose print nothing?",
            (0, None, title) => title,
            _ => script::follow_up(&mut self.rng),
        };
        let now = self.clock;
        self.clock = now.plus(-5 * SECOND_MS);
        self.topic.client.prompt(self, text);
        self.clock = now;
        self.rng.u64(30..300)
    }

    /// Writes what was said since the last call.
    pub fn flush(&mut self) -> io::Result<()> {
        append(&self.path, &std::mem::take(&mut self.unwritten))
    }

    pub fn filler(&mut self, mean_bytes: usize) -> String {
        const CODE: &str = "    total = usage(order, \"cache\")\n";
        CODE.repeat(self.rng.usize(..=2 * mean_bytes / (CODE.len() + 3)))
    }

    pub fn push(&mut self, line: &impl Display) {
        self.unwritten += &format!("{line}\n");
    }
}

pub fn append(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    OpenOptions::new().append(true).create(true).open(path)?.write_all(text.as_bytes())
}
