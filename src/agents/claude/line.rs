//! The fields of a transcript's lines that matter, in the order that recent clients write them.

use std::borrow::Cow;

use crate::ingest::json::{Count, Given, Raw, TextOrList, records};
use crate::ingest::sizes::Measured;
use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::timeline::Remainder;

records! {
    Line<'a> {
        "parentUuid" => _parent: Raw<'a>,
        "isSidechain" => is_sidechain: Raw<'a>,
        "teamName" => team_name: Raw<'a>,
        /// A teammate's name. The team's lead has none.
        "agentName" => agent_name: Raw<'a>,
        "agentId" => agent_id: Raw<'a>,
        "message" => message: Option<Reply<'a>>,
        "apiBlockIndex" => _block_index: Raw<'a>,
        "requestId" => request_id: Raw<'a>,
        "requestRef" => request_ref: Raw<'a>,
        "requestedModel" => requested_model: Raw<'a>,
        "attributionAgent" => agent_type: Raw<'a>,
        "attributionSkill" => skill: Raw<'a>,
        "attributionMcpServer" => mcp_server: Raw<'a>,
        "type" => kind: Raw<'a>,
        "uuid" => uuid: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "userType" => _user_type: Raw<'a>,
        "entrypoint" => entry_point: Raw<'a>,
        "cwd" => cwd: Raw<'a>,
        "sessionId" => session_id: Raw<'a>,
        "version" => version: Raw<'a>,
        "gitBranch" => git_branch: Raw<'a>,
        "requestSessionId" => request_session_id: Raw<'a>,
        /// Either marks a user line that the client wrote itself.
        "isMeta" => is_meta: Raw<'a>,
        "isCompactSummary" => is_compact_summary: Raw<'a>,
        "error" => error: Raw<'a>,
        "quotaLimits" => quota: Raw<'a>,
        "provider" => provider: Raw<'a>,
        "credential" => credential: Raw<'a>,
        "subtype" => subtype: Raw<'a>,
        "compactMetadata" => compaction: Raw<'a>,
        "attachment" => attachment: Option<Box<Attachment<'a>>>,
        "rendered" => rendered: Vec<Rendered<'a>>,
        "renderedRole" => rendered_role: Raw<'a>,
        "shape" => shape: Option<Box<Shape<'a>>>,
        "aiTitle" | "customTitle" | "summary" => title: Raw<'a>,
        "leafUuid" => leaf_uuid: Raw<'a>,
        "worktreeSession" => worktree_session: Raw<'a>,
        "totalCostUSD" => total_cost_usd: Raw<'a>,
        "startTime" => start_time: Raw<'a>,
        "modelUsage" => model_usage: Raw<'a>,
    }
    /// A user line has only the content.
    Reply<'a> {
        "model" => model: Raw<'a>,
        "id" => id: Raw<'a>,
        "type" => _kind: Raw<'a>,
        "role" => _role: Raw<'a>,
        "content" => content: Content<'a>,
        "stop_reason" => stop_reason: Raw<'a>,
        "stop_sequence" => _stop_sequence: Raw<'a>,
        "stop_details" => _stop_details: Raw<'a>,
        "usage" => usage: Option<Usage<'a>>,
        "diagnostics" => diagnostics: Diagnostics<'a>,
    }
    Block<'a> {
        "type" => kind: Raw<'a>,
        "text" => text: Raw<'a>,
        /// That of a call, in the call and in its result.
        "id" | "tool_use_id" => id: Raw<'a>,
        "name" => name: Raw<'a>,
        "input" => input: Raw<'a>,
    }
    Usage<'a> {
        "input_tokens" => input_tokens: Given<Count>,
        "cache_creation_input_tokens" => cache_creation_input_tokens: Count,
        "cache_read_input_tokens" => cache_read_input_tokens: Count,
        "output_tokens" => output_tokens: Given<Count>,
        "output_tokens_details" => _output_details: Raw<'a>,
        "server_tool_use" => server_tool_use: ServerTools<'a>,
        "service_tier" => service_tier: Raw<'a>,
        "cache_creation" => cache_creation: CacheSplit<'a>,
        "inference_geo" => inference_geo: Raw<'a>,
        "iterations" => iterations: Vec<Usage<'a>>,
        "speed" => speed: Raw<'a>,
        /// Only an iteration has a type and a model.
        "type" => kind: Raw<'a>,
        "model" => model: Raw<'a>,
    }
    CacheSplit<'a> {
        "ephemeral_1h_input_tokens" => ephemeral_1h_input_tokens: Count,
        "ephemeral_5m_input_tokens" => _five_minutes: Raw<'a>,
    }
    ServerTools<'a> {
        "web_search_requests" => web_search_requests: Count,
        "web_fetch_requests" => _fetches: Raw<'a>,
    }
    Compaction {
        "postTokens" => tokens_left: Count,
    }
    Diagnostics<'a> {
        "cache_miss_reason" => cache_miss_reason: MissReason<'a>,
    }
    MissReason<'a> {
        "type" => kind: Raw<'a>,
    }
    Attachment<'a> {
        "type" => kind: Raw<'a>,
        "source" => source: Raw<'a>,
        "sent" => sent: Option<Reply<'a>>,
        "came" => came: Option<Reply<'a>>,
        "organizationUuid" => organisation: Raw<'a>,
        "commandMode" => command_mode: Raw<'a>,
        "prompt" => prompt: Content<'a>,
        "content" => content: Raw<'a>,
        "names" => names: Raw<'a>,
        "addedNames" => added_names: Raw<'a>,
        "addedLines" => added_lines: Raw<'a>,
        "addedBlocks" => added_blocks: Raw<'a>,
        "files" => files: Raw<'a>,
    }
    /// What was sent of an attachment.
    Rendered<'a> {
        "content" => content: Content<'a>,
    }
    /// What a request sends before its messages.
    Shape<'a> {
        "system" => system: Content<'a>,
        "tools" => tools: Vec<Measured<Definition<'a>>>,
    }
    Definition<'a> {
        "name" => name: Raw<'a>,
        "defer_loading" => is_deferred: Raw<'a>,
    }
}

pub(super) type Content<'a> = TextOrList<'a, Block<'a>>;

impl<'a> Line<'a> {
    /// For the line that marks a compaction.
    pub fn remainder(&self) -> Remainder {
        match self.compaction.record() {
            Ok(Compaction { tokens_left: Count(tokens @ 1..) }) => Remainder::Conversation(tokens),
            _ => Remainder::Unknown,
        }
    }

    /// Old clients give their subagents no ids, so those share one thread.
    pub fn subagent(&self) -> Option<Cow<'a, str>> {
        self.is_sidechain.is_true().then(|| self.agent_id.get().unwrap_or("sidechain".into()))
    }

    pub fn is_of_unnamed_subagent(&self) -> bool {
        self.is_sidechain.is_true() && self.agent_id.get().is_none()
    }

    /// Bedrock answers with the bare model id, so only the request shows a profile such as `us.anthropic.claude-…`.
    pub fn is_regional(&self, model: &str) -> bool {
        let Some(requested) = self.requested_model.get() else { return false };
        let Some((profile, _)) = requested.split_once(".anthropic.") else { return false };
        !profile.ends_with("global") && !model.contains("anthropic.")
    }
}

impl Reply<'_> {
    pub fn cache_miss(&self) -> Marks {
        match &*self.diagnostics.cache_miss_reason.kind.text() {
            "system_changed" => Marks::SYSTEM_CHANGED,
            "tools_changed" => Marks::TOOLS_CHANGED,
            "messages_changed" => Marks::MESSAGES_CHANGED,
            "model_changed" => Marks::MODEL_CHANGED,
            "previous_message_not_found" => Marks::CACHE_NOT_FOUND,
            _ => Marks::empty(),
        }
    }
}

impl Usage<'_> {
    pub fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input_tokens.0.unwrap_or_default().0,
            output: self.output_tokens.0.unwrap_or_default().0,
            cache_read: self.cache_read_input_tokens.0,
            cache_write: self.cache_creation_input_tokens.0,
        }
    }

    /// A stated zero is a count: some gateways open every reply with zeros.
    pub fn has_counts(&self) -> bool {
        self.input_tokens.0.is_some() || self.output_tokens.0.is_some() || self.tokens().total() > 0
    }

    pub fn iterations_of(&self, kind: &str) -> impl Iterator<Item = &Self> {
        self.iterations.iter().filter(move |step| step.kind.is(kind))
    }

    /// The attempt that served the reply after another model declined. The top-level counts are then its alone.
    pub fn fallback(&self) -> Option<&Self> {
        self.iterations_of("fallback_message").last()
    }

    /// The attempts before a fallback. One that wrote nothing is not billed.
    pub fn declined_attempts(&self) -> impl Iterator<Item = &Self> {
        let has_fallback = self.fallback().is_some();
        self.iterations_of("message").filter(move |attempt| has_fallback && attempt.tokens().output > 0)
    }

    fn cache_write_1h(&self) -> u64 {
        let stated = |usage: &Self| usage.cache_creation.ephemeral_1h_input_tokens.0;
        match self.fallback() {
            Some(fallback) if fallback.tokens().cache_write > 0 => stated(fallback),
            Some(_) => stated(self),
            // Around an advisor call the top-level split covers only the first step.
            None => stated(self).max(self.iterations_of("message").map(stated).fold(0, u64::saturating_add)),
        }
    }

    pub fn message(&self, key: Key, at: Timestamp, marks: Marks) -> Result<Message, Damaged> {
        let message = Message::new(key, at, self.tokens())?;
        Ok(Message {
            cache_write_1h: self.cache_write_1h().min(message.tokens.cache_write.into()) as u32,
            web_searches: self.server_tool_use.web_search_requests.0.try_into().map_err(|_| Damaged)?,
            marks: marks
                | Marks::FAST.when(self.speed.is("fast"))
                | Marks::BATCH.when(self.service_tier.is("batch"))
                | Marks::US_ONLY.when(self.inference_geo.is("us")),
            ..message
        })
    }
}
