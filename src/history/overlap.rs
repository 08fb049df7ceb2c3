//! A record's overlap with others, as pages (in protobuf) and exports (in JSON) hold it.

use serde::{Deserialize, Serialize};

use crate::model::calendar::Timestamp;
use crate::model::message::Tokens;
use crate::model::overlap::{Overlap, Parts, Total};
use crate::model::text;

#[derive(prost::Message, Serialize, Deserialize)]
pub(super) struct StoredOverlap {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(message, optional, tag = "2")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sum: Option<StoredTotal>,
    #[prost(string, repeated, tag = "3")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    subagents: Vec<String>,
}

#[derive(prost::Message, Serialize, Deserialize)]
struct StoredTotal {
    #[prost(sint64, tag = "1")]
    from_ms: i64,
    #[prost(uint32, tag = "2")]
    messages: u32,
    #[prost(uint32, tag = "3")]
    input: u32,
    #[prost(uint32, tag = "4")]
    output: u32,
    #[prost(uint32, tag = "5")]
    cache_read: u32,
    #[prost(uint32, tag = "6")]
    cache_write: u32,
}

impl StoredOverlap {
    pub fn of(overlap: &Overlap) -> Self {
        let (kind, total) = match overlap {
            Overlap::Call => ("call", None),
            Overlap::HandedOver => ("handed_over", None),
            Overlap::Sum(total) => match total.parts {
                Parts::Session => ("session", Some(total)),
                Parts::Model => ("model", Some(total)),
                Parts::Subagents(_) => ("subagents", Some(total)),
            },
        };
        let sum = total.map(|total| {
            let Tokens { input, output, cache_read, cache_write } = total.tokens;
            StoredTotal { from_ms: total.from.millis(), messages: total.calls, input, output, cache_read, cache_write }
        });
        Self { kind: kind.into(), sum, subagents: overlap.subagents().iter().map(ToString::to_string).collect() }
    }

    /// `None` if it is of no known kind, or lacks its sum.
    pub fn read(&self) -> Option<Overlap> {
        let parts = match &*self.kind {
            "call" => return Some(Overlap::Call),
            "handed_over" => return Some(Overlap::HandedOver),
            "session" => Parts::Session,
            "model" => Parts::Model,
            "subagents" => Parts::Subagents(self.subagents.iter().map(|id| text::name(id)).collect()),
            _ => return None,
        };
        let &StoredTotal { from_ms, messages, input, output, cache_read, cache_write } = self.sum.as_ref()?;
        let (from, tokens) = (Timestamp::default().plus(from_ms), Tokens { input, output, cache_read, cache_write });
        Some(Overlap::Sum(Total { parts, from, tokens, calls: messages }))
    }
}
