//! The fields of an update that matter.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use crate::agents::shared::lines::has_value;
use crate::ingest::json::{Count, Raw, records};
use crate::ingest::lines::finder;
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
        "eventId" => event_id: Raw<'a>,
        "agentTimestampMs" => time: Raw<'a>,
    }
    Update<'a> {
        "sessionUpdate" => kind: Raw<'a>,
        "content" => content: Chunk<'a>,
        "_meta" => notes: Notes<'a>,
        "rawInput" => arguments: Raw<'a>,
        "status" => status: Raw<'a>,
        "prompt_id" | "parent_prompt_id" => prompt_id: Raw<'a>,
        "stop_reason" => stop_reason: Raw<'a>,
        "usage" => usage: Usage,
        "child_session_id" => child: Raw<'a>,
        "subagent_type" => role: Raw<'a>,
        "turns" => turns: Raw<'a>,
    }
    Chunk<'a> {
        "text" => text: Raw<'a>,
    }
    Notes<'a> {
        "x.ai/tool" => tool: Tool<'a>,
        "promptIndex" => prompt_index: Raw<'a>,
        "hostTurn" => host_turn: Raw<'a>,
    }
    Tool<'a> {
        "name" => name: Raw<'a>,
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

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Spent {
    pub calls: u64,
    pub tokens: Tokens,
}

pub(super) type SpentByModel = BTreeMap<String, Spent>;

impl Params<'_> {
    /// The session in which this happened. A fork puts its own id on its copies, but leaves their event ids.
    pub fn session(&self) -> String {
        let event_id = self.stamp.event_id.text();
        event_id.rsplit_once('-').map_or_else(|| self.session_id.text().into(), |(session, _)| session.into())
    }
}

impl Usage {
    pub fn by_model(&self) -> SpentByModel {
        let spent = |usage: &ModelUsage| Spent {
            calls: usage.calls.0,
            tokens: Tokens::from_whole_prompt(usage.input.0, usage.cache_read.0, usage.cache_write.0, usage.output.0),
        };
        self.models.iter().map(|(model, usage)| (model.clone(), spent(usage))).collect()
    }
}

pub(super) fn is_of_kind(line: &[u8], kinds: &[&str]) -> bool {
    static KIND: LazyLock<Finder> = LazyLock::new(|| finder("sessionUpdate\""));
    has_value(line, &KIND, kinds)
}
