//! What a page can be about.

use crate::model::calendar::Timestamp;
use crate::present::Column;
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

    /// The columns that `s` goes through, the default first.
    pub fn sorts(self) -> Vec<Column> {
        use Column::{
            Added, Billed, CacheWrite, Carried, Change, Cost, Duration, Last, Messages, Missed, MissedCost, Output,
            Rate, Time, Tokens,
        };
        match self {
            Self::Groups(by @ By::Session) => {
                vec![Last, Cost, Change, Rate, Tokens, Output, Messages, Missed, Column::name_of(by)]
            }
            Self::Groups(by @ By::Period(_)) => {
                vec![Column::name_of(by), Cost, Change, Tokens, Output, Messages, Missed]
            }
            Self::Groups(by) => vec![Cost, Change, Tokens, Output, Messages, Missed, Last, Column::name_of(by)],
            Self::Audit => vec![Missed, MissedCost, Output, Column::name_of(By::Model)],
            Self::Messages => vec![Time, Cost, Output, CacheWrite, Tokens],
            Self::Undercounts => vec![Output, Cost, Time],
            Self::Costliest => vec![Cost, Output],
            Self::Profile { .. } => vec![Cost, Added, Billed],
            Self::Additions => vec![Cost, Tokens, Carried],
            Self::Prompts => vec![Time, Cost, Duration, Messages, Tokens],
            Self::CostliestPrompts => vec![Cost, Duration, Messages, Tokens],
        }
    }
}
