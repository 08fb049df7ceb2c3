//! Claude Code writes a message on one line per content block, and copies old lines into forks and resumed sessions.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use crate::ingest::json::{self, Count, Raw, records};
use crate::ingest::lines::{self, LineRule, finder};
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, file_id, read_note};
use crate::model::batch::{Batch, Place};
use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::text;
use crate::model::thread::{OwnTotal, Trust};

pub static AGENT: Agent = Agent {
    name: "claude",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "for 30 days by default",
    resume: &["claude", "--resume"],
    roots,
    formats: &[Format {
        name: "transcript",
        state_version: 1,
        medium: Medium::Lines,
        is_named: |name, _| {
            let name = name.trim_end_matches(".zst");
            name.ends_with(".jsonl") || name.ends_with(".jsonl.record")
        },
        signature: &[
            Sign::Sure("parentUuid isSidechain message.content"),
            Sign::Sure("parentUuid isSidechain userType"),
            Sign::Sure("type=assistant sessionId message.usage.input_tokens"),
            Sign::Sure("type=assistant requestId message.usage.input_tokens"),
            Sign::Sure("type=assistant session_id parent_tool_use_id message.usage.input_tokens"),
            Sign::Sure("type=attachment sessionId attachment.type"),
            Sign::Sure("type=summary leafUuid"),
            Sign::Sure("type=custom-title sessionId"),
            Sign::Sure("type=ai-title sessionId"),
            Sign::Sure("type=queue-operation sessionId"),
            Sign::Sure("type=file-history-snapshot messageId"),
            Sign::Sure("type=mode sessionId"),
            Sign::Sure("type=permission-mode sessionId"),
            Sign::Sure("type=api-request-route sessionId"),
            Sign::Sure("type=worktree-state sessionId"),
            Sign::SideFile("/history.jsonl display"),
            Sign::SideFile("/audit.jsonl session_id"),
        ],
        read: lines::read::<Transcript>,
    }],
};

fn roots(home: &Home) -> Vec<Root> {
    let configs = match home.variable("CLAUDE_CONFIG_DIR") {
        // Other usage tools take a list here.
        Some(list) if !list.exists() => {
            list.to_string_lossy().split(',').map(|one| home.expand(one.trim().as_ref())).collect()
        }
        Some(folder) => vec![folder],
        None => vec![home.path.join(".claude"), home.path.join(".config/claude")],
    };
    let mut roots: Vec<Root> =
        configs.iter().map(|config| Root::of(&AGENT, config.join("projects"), &["**"])).collect();
    // Cowork gives each task a folder of its own. Any system's place can occur, because a home may be mounted.
    let app_data = [
        home.path.join("Library/Application Support"),
        home.folder("APPDATA", "AppData/Roaming"),
        home.path.join(".config"),
    ];
    let tasks = app_data.map(|folder| folder.join("Claude/local-agent-mode-sessions"));
    roots.extend(tasks.map(|folder| Root::of(&AGENT, folder, &["*/*/local_*/.claude/projects/**"])));
    let packaged = &["Claude_*/LocalCache/Roaming/Claude/local-agent-mode-sessions/*/*/local_*/.claude/projects/**"];
    roots.push(Root::of(&AGENT, home.folder("LOCALAPPDATA", "AppData/Local").join("Packages"), packaged));
    roots
}

records! {
    Line<'a> {
        "type" => kind: Raw<'a>,
        "message" => message: Option<Reply<'a>>,
        "requestId" => request_id: Raw<'a>,
        "requestRef" => request_ref: Raw<'a>,
        "uuid" => uuid: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "sessionId" => session_id: Raw<'a>,
        "requestSessionId" => request_session_id: Raw<'a>,
        "isSidechain" => is_sidechain: Raw<'a>,
        "agentId" => agent_id: Raw<'a>,
        "cwd" => cwd: Raw<'a>,
        "gitBranch" => git_branch: Raw<'a>,
        "version" => version: Raw<'a>,
        "subtype" => subtype: Raw<'a>,
        "attachment" => attachment: Option<Box<Attachment<'a>>>,
        "aiTitle" | "customTitle" | "summary" => title: Raw<'a>,
        "worktreeSession" => worktree_session: Raw<'a>,
        "totalCostUSD" => total_cost_usd: Raw<'a>,
        "startTime" => start_time: Raw<'a>,
        "modelUsage" => model_usage: Raw<'a>,
    }
    Reply<'a> {
        "id" => id: Raw<'a>,
        "model" => model: Raw<'a>,
        "stop_reason" => stop_reason: Raw<'a>,
        "usage" => usage: Option<Usage<'a>>,
    }
    Usage<'a> {
        "input_tokens" => input_tokens: Count,
        "output_tokens" => output_tokens: Count,
        "cache_read_input_tokens" => cache_read_input_tokens: Count,
        "cache_creation_input_tokens" => cache_creation_input_tokens: Count,
        "cache_creation" => cache_creation: Option<CacheSplit>,
        "server_tool_use" => server_tool_use: Option<ServerTools>,
        "speed" => speed: Raw<'a>,
        "service_tier" => service_tier: Raw<'a>,
        "inference_geo" => inference_geo: Raw<'a>,
        "iterations" => iterations: Vec<Usage<'a>>,
        /// Only an iteration has a type and a model.
        "type" => kind: Raw<'a>,
        "model" => model: Raw<'a>,
    }
    CacheSplit {
        "ephemeral_1h_input_tokens" => ephemeral_1h_input_tokens: Count,
    }
    ServerTools {
        "web_search_requests" => web_search_requests: Count,
    }
    Attachment<'a> {
        "type" => kind: Raw<'a>,
        "source" => source: Raw<'a>,
        "sent" => sent: Option<Reply<'a>>,
        "came" => came: Option<Reply<'a>>,
    }
    ModelTotal {
        "inputTokens" => input_tokens: Count,
        "outputTokens" => output_tokens: Count,
        "cacheReadInputTokens" => cache_read_input_tokens: Count,
        "cacheCreationInputTokens" => cache_creation_input_tokens: Count,
    }
    Note<'a> {
        "originalCwd" => original_cwd: Raw<'a>,
        "agentType" => agent_type: Raw<'a>,
    }
}

impl Usage<'_> {
    fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input_tokens.0,
            output: self.output_tokens.0,
            cache_read: self.cache_read_input_tokens.0,
            cache_write: self.cache_creation_input_tokens.0,
        }
    }

    fn iterations_of(&self, kind: &str) -> impl Iterator<Item = &Self> {
        self.iterations.iter().filter(move |step| step.kind.is(kind))
    }

    fn message(&self, key: Key, at: Timestamp, marks: Marks) -> Result<Message, Damaged> {
        let hour = |usage: &Self| usage.cache_creation.as_ref().map_or(0, |split| split.ephemeral_1h_input_tokens.0);
        // Around an advisor call the top-level split covers only the first step.
        let hour = hour(self).max(self.iterations_of("message").map(hour).fold(0, u64::saturating_add));
        let searches = self.server_tool_use.as_ref().map_or(0, |tools| tools.web_search_requests.0);
        let message = Message::new(key, at, self.tokens())?;
        Ok(Message {
            cache_write_1h: hour.min(message.tokens.cache_write.into()) as u32,
            web_searches: searches.try_into().map_err(|_| Damaged)?,
            marks: marks
                | Marks::FAST.when(self.speed.is("fast"))
                | Marks::BATCH.when(self.service_tier.is("batch"))
                | Marks::US_ONLY.when(self.inference_geo.is("us")),
            ..message
        })
    }
}

/// Enough to cover the replies that parallel subagents interleave in one file.
const REMEMBERED_REPLIES: usize = 32;

#[derive(Default, Serialize, Deserialize)]
struct Transcript {
    /// The latest replies that have no request id.
    replies: Vec<OpenReply>,
    /// The model that the last `model_call` was sent to.
    call_model: String,
    last_reply_at: Option<Timestamp>,
    has_begun: bool,
    was_compacted: bool,
    /// The subagent's thread, until its name has been found.
    unnamed: Option<String>,
    is_named: bool,
}

#[derive(Serialize, Deserialize)]
struct OpenReply {
    id: Key,
    opening_prompt: u64,
    final_prompt: Option<u64>,
}

impl LineRule for Transcript {
    type Line<'a> = Line<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        static USAGE: LazyLock<Finder> = LazyLock::new(|| finder("usage\""));
        static USER: LazyLock<Finder> = LazyLock::new(|| finder("\"type\":\"user\""));
        static KINDS: LazyLock<[Finder; 6]> = LazyLock::new(|| {
            ["itle\"", "summary\"", "model_call\"", "-state\"", "CostUSD\"", "boundary\""].map(finder)
        });
        // The other kinds of line name themselves early, which saves searching every tool result six more times.
        let start = &line[..line.len().min(256)];
        USAGE.find(line).is_some() || USER.find(start).is_none() && KINDS.iter().any(|kind| kind.find(start).is_some())
    }

    fn take(&mut self, line: &Line, path: &Path, batch: &mut Batch) -> Result<(), Damaged> {
        let session = line.session_id.get().unwrap_or_else(|| file_id(path).into());
        if !std::mem::replace(&mut self.has_begun, true) && !line.is_sidechain.is_true() {
            batch.thread(&session).set_started(line.timestamp.time());
            batch.thread(&session).set_folder(Trust::Usual, &line.cwd.text());
        }
        match &*line.kind.text() {
            "assistant" => self.take_reply(line, &session, batch)?,
            "attachment" => self.take_model_call(line, &session, batch)?,
            "custom-title" => batch.thread(&session).set_title(Trust::Strong, &line.title.text()),
            "ai-title" => batch.thread(&session).set_title(Trust::Usual, &line.title.text()),
            "summary" => batch.thread(&session).set_title(Trust::Weak, &line.title.text()),
            "system" => self.was_compacted |= line.subtype.is("compact_boundary"),
            "worktree-state" => {
                let worktree: Note = line.worktree_session.record().unwrap_or_default();
                batch.thread(&session).set_folder(Trust::Strong, &worktree.original_cwd.text());
            }
            "cost-state" => {
                self.own_total(line).into_iter().for_each(|total| batch.thread(&session).add_own_total(total))
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, path: &Path, batch: &mut Batch) {
        if let Some(thread) = &self.unnamed
            && let Some(meta) = read_note(&path.with_file_name(format!("{}.meta.json", file_id(path))))
            && let Ok(Note { agent_type, .. }) = json::parse(&meta)
        {
            batch.thread(thread).set_role(&agent_type.text());
            (self.unnamed, self.is_named) = (None, true);
        }
    }
}

impl Transcript {
    fn take_reply(&mut self, line: &Line, session: &str, batch: &mut Batch) -> Result<(), Damaged> {
        let Some(reply @ Reply { usage: Some(usage), .. }) = &line.message else { return Ok(()) };
        let model = reply.model.text();
        if model == "<synthetic>" {
            return Ok(());
        }
        let (at, mut marks) = self.time_of(line)?;
        let (key, alias) = self.keys(line, reply, usage.tokens())?;
        let maker = line.request_session_id.get().filter(|maker| maker != session);
        if let Some(maker) = &maker {
            batch.thread(session).set_forked_from(maker);
        }
        marks |= Marks::COPY.when(maker.is_some()) | Marks::OWN_REQUEST.when(line.request_ref.is_set());
        let session = maker.as_deref().unwrap_or(session);

        let is_open = !reply.stop_reason.is_set();
        let own_marks = Marks::ESTIMATED_PROMPT.when(is_open && line.request_id.get().is_none())
            | Marks::UNFINISHED
                .when(is_open && (usage.output_tokens.0 <= 8 || always_logs_stops(&line.version.text())))
            | Marks::AFTER_COMPACTION.when(std::mem::take(&mut self.was_compacted));
        let message = Message { alias, ..usage.message(key, at, marks | own_marks)? };
        let subagent = line.is_sidechain.is_true().then(|| line.agent_id.get().unwrap_or("sidechain".into()));
        let thread = add(batch, line, session, subagent.as_deref(), &model, message);
        if subagent.is_some() && !self.is_named && self.unnamed.is_none() {
            self.unnamed = Some(thread.into());
        }
        for (advice, index) in usage.iterations_of("advisor_message").zip(0..) {
            let own = |key: Key| if key == Key::NONE { key } else { key.and("advisor").and_numbers([index]) };
            let message = Message { alias: own(alias), ..advice.message(own(key), at, marks)? };
            let thread = add(batch, line, session, Some("advisor"), &advice.model.text(), message);
            batch.thread(&thread).set_role("advisor");
        }
        self.last_reply_at = Some(at);
        Ok(())
    }

    /// Copies lose or change their request id, so the message id with the opening prompt size is a second key.
    fn keys(&mut self, line: &Line, reply: &Reply, tokens: Tokens) -> Result<(Key, Key), Damaged> {
        let (prompt, is_final) = (tokens.prompt(), reply.stop_reason.is_set());
        let (request, reference) = (line.request_id.get(), line.request_ref.get());
        let Some(id) = reply.id.get().map(|id| Key::of(&*id)) else {
            let id = request.or_else(|| line.uuid.get()).ok_or(Damaged)?;
            return Ok((Key::of(&*id).and(&*reference.unwrap_or_default()), Key::NONE));
        };
        Ok(match reference.or(request) {
            Some(request) => (id.and(&*request), id.and_numbers([prompt])),
            // The opening prompt size can be an estimate, which a log that has lost the opening line does not know.
            None => (
                id.and_numbers([self.opening_prompt(id, prompt, is_final)]),
                if is_final { id.and_numbers(tokens.kinds()) } else { Key::NONE },
            ),
        })
    }

    /// Without a request id, a reply lasts until its final line, and then until a line has another prompt size.
    fn opening_prompt(&mut self, id: Key, prompt: u64, is_final: bool) -> u64 {
        let known = self.replies.iter().rposition(|reply| reply.id == id).map(|index| self.replies.remove(index));
        let mut reply = known
            .filter(|reply| reply.final_prompt.is_none_or(|last| last == prompt))
            .unwrap_or(OpenReply { id, opening_prompt: prompt, final_prompt: None });
        reply.final_prompt = reply.final_prompt.or(is_final.then_some(prompt));
        let opening_prompt = reply.opening_prompt;
        self.replies.push(reply);
        self.replies.drain(..self.replies.len().saturating_sub(REMEMBERED_REPLIES));
        opening_prompt
    }

    fn take_model_call(&mut self, line: &Line, session: &str, batch: &mut Batch) -> Result<(), Damaged> {
        let Some(call) = line.attachment.as_ref().filter(|call| call.kind.is("model_call")) else { return Ok(()) };
        if let Some(model) = call.sent.as_ref().and_then(|sent| sent.model.get()) {
            self.call_model = text::name(&model).to_string();
        }
        if let Some(usage) = call.came.as_ref().and_then(|came| came.usage.as_ref()) {
            let (at, marks) = self.time_of(line)?;
            let is_compaction = call.source.is("compact");
            let key = Key::of(&*line.uuid.get().ok_or(Damaged)?);
            let message = usage.message(key, at, marks | Marks::COMPACTION.when(is_compaction))?;
            let role = if is_compaction { "compaction" } else { "helper" };
            let thread = add(batch, line, session, Some(role), &self.call_model, message);
            batch.thread(&thread).set_role(role);
        }
        Ok(())
    }

    fn time_of(&self, line: &Line) -> Result<(Timestamp, Marks), Damaged> {
        let own = line.timestamp.time().map(|at| (at, Marks::empty()));
        own.or(self.last_reply_at.map(|at| (at, Marks::APPROXIMATE_TIME))).ok_or(Damaged)
    }

    fn own_total(&self, line: &Line) -> Option<OwnTotal> {
        let models: std::collections::BTreeMap<String, ModelTotal> = line.model_usage.record().ok()?;
        let counts = models.values().flat_map(|model| {
            [model.input_tokens, model.output_tokens, model.cache_read_input_tokens, model.cache_creation_input_tokens]
        });
        let since = line.start_time.time()?;
        Some(OwnTotal {
            cost_usd: line.total_cost_usd.parse()?,
            tokens: counts.fold(0, |sum, count| count.0.saturating_add(sum)),
            models: Vec::new(),
            is_of_one_thread: false,
            since,
            after: self.last_reply_at.unwrap_or(since),
        })
    }
}

/// Adds a line to its session or to a subagent of it, and returns the thread's id.
fn add<'a>(
    batch: &mut Batch,
    line: &Line,
    session: &'a str,
    subagent: Option<&str>,
    model: &str,
    message: Message,
) -> Cow<'a, str> {
    let id = subagent.map_or(Cow::Borrowed(session), |subagent| [session, "/", subagent].concat().into());
    let thread = batch.thread(&id);
    if thread.folder.as_ref().is_none_or(|folder| folder.trust < Trust::Usual) {
        thread.set_folder(if message.has(Marks::COPY) { Trust::Weak } else { Trust::Usual }, &line.cwd.text());
    }
    if subagent.is_some() {
        thread.set_parent(session);
    }
    batch.add_line(
        Place { thread: &id, model, provider: "", branch: &line.git_branch.text(), ..Place::default() },
        message,
    );
    id
}

/// Earlier clients leave `stop_reason` out of finished replies too. There only a tiny output gives an open one away.
fn always_logs_stops(version: &str) -> bool {
    version.split('.').map_while(|part| part.parse::<u32>().ok()).ge([2, 1, 76])
}
