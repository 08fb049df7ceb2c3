//! Why messages were expensive, and what avoids it, in words.

use std::fmt;

use crate::present::spell;
use crate::tally::profile::avoidable::{Avoidable, LARGE_CONTEXT_TOKENS};
use crate::tally::profile::cache::MissKind;
use crate::tally::profile::causes::{ORDINARY_OUTPUT_TOKENS, Reason};

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::CacheExpired { idle_ms } => write!(out, "cache expired after {} idle", spell::duration(*idle_ms)),
            Self::ModelChanged { from } => write!(out, "model changed from {}", spell::short_model(from)),
            Self::CacheMissed(kind) => out.write_str(Avoidable::CacheMiss(*kind).label()),
            Self::Compaction => write!(out, "compaction"),
            Self::AfterCompaction => write!(out, "cache rebuilt after compaction"),
            Self::LargeInput { tokens } => write!(out, "large new input of {}", spell::compact(*tokens)),
            Self::LargeContext { tokens } => write!(out, "large context of {}", spell::compact(*tokens)),
            Self::LongPrompt { above } => write!(out, "long-prompt rate above {}", spell::compact(*above)),
            Self::FastRate => write!(out, "fast rate"),
            Self::LongOutput { tokens } => write!(out, "long output of {}", spell::compact(*tokens)),
        }
    }
}

impl Reason {
    /// Completes "It would have cost $1.00 …".
    pub fn alternative(&self) -> String {
        match self {
            Self::CacheExpired { .. } | Self::ModelChanged { .. } | Self::CacheMissed(_) | Self::AfterCompaction => {
                "with a warm cache".into()
            }
            Self::Compaction => "without compacting".into(),
            Self::LargeInput { .. } => "without that input".into(),
            Self::LargeContext { .. } => format!("with a context of {}", spell::compact(LARGE_CONTEXT_TOKENS)),
            Self::LongPrompt { .. } | Self::FastRate => "at the standard rate".into(),
            Self::LongOutput { .. } => format!("with {ORDINARY_OUTPUT_TOKENS} tokens of output"),
        }
    }
}

impl Avoidable {
    pub fn label(self) -> &'static str {
        match self {
            Self::CacheMiss(MissKind::Expired) => "cache expired while idle",
            Self::CacheMiss(MissKind::ModelChanged) => "cache broken: model changed",
            Self::CacheMiss(MissKind::SystemChanged) => "cache broken: system prompt changed",
            Self::CacheMiss(MissKind::ToolsChanged) => "cache broken: tools changed",
            Self::CacheMiss(MissKind::MessagesChanged) => "cache broken: earlier messages changed",
            Self::CacheMiss(MissKind::Lost) => "cache lost, no reason logged",
            Self::FastRate => "fast rate",
            Self::LongPromptRate => "long-prompt rate",
            Self::LargeContext => "context carried above 200k",
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::CacheMiss(MissKind::Expired) => "Compact before a break, or start a new session after it.",
            Self::CacheMiss(MissKind::ModelChanged) => {
                "Choose the model at the start, or switch just after a compaction."
            }
            Self::CacheMiss(MissKind::SystemChanged) => "Change settings and memory files between sessions.",
            Self::CacheMiss(MissKind::ToolsChanged) => "Connect MCP servers and plugins before a session starts.",
            Self::CacheMiss(MissKind::MessagesChanged) => "Rewind and resume less often once the context is large.",
            Self::CacheMiss(MissKind::Lost) => "Keep the context small, so that sending it again costs less.",
            Self::FastRate => "Turn fast mode off unless you are waiting for the reply.",
            Self::LongPromptRate => "Compact before the context reaches the model's more expensive tier.",
            Self::LargeContext => "Compact sooner, and start a new session for each new task.",
        }
    }
}
