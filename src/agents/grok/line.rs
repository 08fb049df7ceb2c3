//! The fields of an update that matter.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::agents::shared::content::is_reminder;
use crate::agents::shared::lines::has_value;
use crate::ingest::json::{Count, Raw, records};
use crate::ingest::lines::{after_closing, finder};
use crate::model::message::Tokens;

records! {
    Line<'a> {
        "timestamp" => _seconds: Raw<'a>,
        "method" => _method: Raw<'a>,
        "params" => params: Params<'a>,
    }
    Params<'a> {
        "sessionId" => session_id: Raw<'a>,
        "update" => update: Update<'a>,
        "_meta" => stamp: Stamp<'a>,
    }
    Stamp<'a> {
        "totalTokens" => _context_size: Raw<'a>,
        "eventId" => event_id: Raw<'a>,
        "agentTimestampMs" => time: Raw<'a>,
        "promptId" => _prompt_id: Raw<'a>,
        "streamStartMs" => _stream_start: Raw<'a>,
        "turnStartMs" => _turn_start: Raw<'a>,
        "updateType" => _kind: Raw<'a>,
        "updateParams" => _summary: Raw<'a>,
    }
    Update<'a> {
        "sessionUpdate" => kind: Raw<'a>,
        "toolCallId" => call_id: Raw<'a>,
        "title" => _title: Raw<'a>,
        "content" => content: Chunk<'a>,
        "rawInput" => arguments: Raw<'a>,
        "_meta" => notes: Notes<'a>,
        "status" => status: Raw<'a>,
        "prompt_id" | "parent_prompt_id" => prompt_id: Raw<'a>,
        "stop_reason" => stop_reason: Raw<'a>,
        "usage" => usage: Usage,
        "child_session_id" => child: Raw<'a>,
        "subagent_type" => role: Raw<'a>,
    }
    Chunk<'a> {
        "text" => text: Raw<'a>,
    }
    Notes<'a> {
        "x.ai/tool" => tool: Tool<'a>,
        "modelId" => model: Raw<'a>,
        "promptIndex" => prompt_index: Raw<'a>,
        "hostTurn" => host_turn: Raw<'a>,
    }
    Tool<'a> {
        "version" => _version: Raw<'a>,
        "name" => name: Raw<'a>,
        "kind" => _kind: Raw<'a>,
        "namespace" => _namespace: Raw<'a>,
        "label" => _label: Raw<'a>,
        "read_only" => _is_read_only: Raw<'a>,
    }
    Usage {
        "modelUsage" => models: BTreeMap<String, ModelUsage>,
    }
    ModelUsage {
        "inputTokens" => input: Count,
        "outputTokens" => output: Count,
        "cachedReadTokens" => cache_read: Count,
        "cacheCreationTokens" => cache_write: Count,
        "modelCalls" => calls: Count,
    }
}

pub(super) struct Spent {
    pub calls: u64,
    pub tokens: Tokens,
}

impl<'a> Params<'a> {
    /// The session in which this happened. A fork puts its own id on its copies, but leaves their event ids.
    pub fn session(&self) -> Cow<'a, str> {
        let event_id = self.stamp.event_id.text();
        match (event_id.bytes().rposition(|byte| byte == b'-'), event_id) {
            (Some(end), Cow::Borrowed(id)) => id[..end].into(),
            (Some(end), Cow::Owned(id)) => id[..end].to_owned().into(),
            (None, _) => self.session_id.text(),
        }
    }
}

impl Update<'_> {
    /// For a chunk of a user's message: whether it is neither the client's reminder nor one of its commands.
    pub fn is_users_own(&self) -> bool {
        !is_reminder(self.content.text) && !self.notes.host_turn.is_set()
    }
}

impl Usage {
    pub fn by_model(&self) -> BTreeMap<String, Spent> {
        let spent = |usage: &ModelUsage| Spent {
            calls: usage.calls.0,
            tokens: Tokens::from_whole_prompt(usage.input.0, usage.cache_read.0, usage.cache_write.0, usage.output.0),
        };
        self.models.iter().map(|(model, usage)| (model.clone(), spent(usage))).collect()
    }
}

/// None of the kinds may be a piece of a reply or a tool's result.
pub(super) fn is_of_kind(line: &[u8], kinds: &[&str]) -> bool {
    static KIND: LazyLock<Finder> = LazyLock::new(|| finder("sessionUpdate\""));
    static STAMPED_KIND: LazyLock<Finder> = LazyLock::new(|| finder("updateType\""));
    const BULKY: [&[u8]; 3] = [br#":"ToolCallUpdate""#, br#":"AgentMessageChunk""#, br#":"AgentThoughtChunk""#];

    // Those are most of a log. Their end says what they are, also where a crash has fused a torn line to their start.
    let is_bulky =
        after_closing(line, &STAMPED_KIND).is_some_and(|kind| BULKY.iter().any(|bulky| kind.starts_with(bulky)));
    !is_bulky && has_value(line, &KIND, kinds)
}
