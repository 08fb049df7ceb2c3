//! What a page can be about.

use crate::model::calendar::Timestamp;
use crate::tally::profile::sources;
use crate::tally::query::By;

/// What `v` goes through.
pub const PROFILES: [Subject; 4] = [
    Subject::Profile { by_server: false },
    Subject::Profile { by_server: true },
    Subject::Groups(By::Skill),
    Subject::Groups(By::Subagent),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Groups(By),
    Audit,
    /// Of one session, or of one of its prompts.
    Messages,
    /// The undercounted messages of one model.
    Undercounts,
    /// The costliest messages of all sessions.
    Costliest,
    Profile {
        by_server: bool,
    },
    /// The costliest of one source.
    Additions,
    /// Of one session.
    Prompts,
    CostliestPrompts,
}

/// What a page is about, where a filter cannot say that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Focus {
    Source(sources::Source),
    /// By when it was asked.
    Prompt(Option<Timestamp>),
    /// The session that was opened, whatever the period and the pages on the way here select.
    WholeSession,
}

impl Subject {
    pub fn is_profile(self) -> bool {
        PROFILES.contains(&self)
    }

    pub fn leads_to_profile(self) -> bool {
        !matches!(self, Self::Profile { .. } | Self::Additions)
    }

    pub fn leads_to_prompts(self) -> bool {
        // No prompt belongs to one source, though the trail would say so.
        !matches!(self, Self::Prompts | Self::CostliestPrompts | Self::Additions)
    }

    /// Whether its rows are made of whole messages, whose first lines can undercount.
    pub fn has_undercounts(self) -> bool {
        !matches!(self, Self::Profile { .. } | Self::Additions)
    }

    /// The fields that `s` goes through, the default first.
    pub fn sorts(self) -> Vec<&'static str> {
        match self {
            Self::Groups(By::Session) => {
                vec![
                    "last_at",
                    "cost_usd",
                    "change_usd",
                    "rate",
                    "tokens",
                    "output",
                    "messages",
                    "missed_output",
                    "title",
                ]
            }
            Self::Groups(By::Period(_)) => {
                vec!["key", "cost_usd", "change_usd", "tokens", "output", "messages", "missed_output"]
            }
            Self::Groups(_) => {
                vec!["cost_usd", "change_usd", "tokens", "output", "messages", "missed_output", "last_at", "key"]
            }
            Self::Audit => vec!["missed_output", "missed_cost_usd", "output", "key"],
            Self::Messages => vec!["time", "cost_usd", "output", "cache_write", "tokens"],
            Self::Undercounts => vec!["output", "cost_usd", "time"],
            Self::Costliest => vec!["cost_usd", "output"],
            Self::Profile { .. } => vec!["cost_usd", "added_tokens", "tokens"],
            Self::Additions => vec!["cost_usd", "tokens", "carried"],
            Self::Prompts => vec!["time", "cost_usd", "duration_ms", "messages", "tokens"],
            Self::CostliestPrompts => vec!["cost_usd", "duration_ms", "messages", "tokens"],
        }
    }
}
