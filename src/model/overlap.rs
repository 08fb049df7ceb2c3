//! What a record says about other records of the same calls, with which it shares no id.

use serde::{Deserialize, Serialize};

use super::calendar::Timestamp;
use super::message::{Message, Tokens};
use super::text::Name;

/// `ledger/overlaps.rs` makes sure that such calls count once, whichever of their records a history has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Overlap {
    /// Another log may have a better record of this call, written at about the same time.
    Call,
    /// The record counts for what it holds beyond the records of its parts.
    Sum(Total),
    /// The record itself is no call. From its time on, another agent's log has the calls of its thread's running total
    /// on this model and route.
    HandedOver,
}

/// A sum of calls, as its log gives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Total {
    pub parts: Parts,
    /// The parts lie between this time and the record's own.
    pub from: Timestamp,
    pub tokens: Tokens<u32>,
    pub calls: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Parts {
    /// All messages of the session. How many calls those were is not known.
    Session,
    /// The session's calls of the same model, apart from compactions.
    Model,
    /// The messages of these threads on the same model.
    Subagents(Vec<Name>),
}

impl Overlap {
    pub fn sum(message: &Message, parts: Parts, from: Timestamp) -> Self {
        Self::Sum(Total { parts, from, tokens: message.tokens, calls: message.calls })
    }

    pub fn subagents(&self) -> &[Name] {
        match self {
            Self::Sum(Total { parts: Parts::Subagents(threads), .. }) => threads,
            _ => &[],
        }
    }
}
