//! Why a message was dear, in words.

use std::fmt;

use crate::present::spell;
use crate::tally::causes::{ORDINARY_OUTPUT_TOKENS, Reason};

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::CacheExpired { idle_ms } => write!(out, "cache expired after {} idle", spell::duration(*idle_ms)),
            Self::ModelChanged { from } => write!(out, "model changed from {}", spell::short_model(from)),
            Self::Compaction => write!(out, "compaction"),
            Self::AfterCompaction => write!(out, "cache rebuilt after compaction"),
            Self::LargeInput { tokens } => write!(out, "large new input of {}", spell::compact(*tokens)),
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
            Self::CacheExpired { .. } | Self::ModelChanged { .. } | Self::AfterCompaction => "with a warm cache".into(),
            Self::Compaction => "without compacting".into(),
            Self::LargeInput { .. } => "without that input".into(),
            Self::LongPrompt { .. } | Self::FastRate => "at the standard rate".into(),
            Self::LongOutput { .. } => format!("with {ORDINARY_OUTPUT_TOKENS} tokens of output"),
        }
    }
}
