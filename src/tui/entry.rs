//! A page's row, of whichever kind, and the key that finds it again in a later snapshot.

use crate::model::calendar::Timestamp;
use crate::model::message::Key;
use crate::model::money::Usd;
use crate::model::text::Name;
use crate::present::profile::{AdditionRow, SourceRow};
use crate::tally::profile::prompts::Prompt;
use crate::tally::profile::sources;
use crate::tally::query::{GroupKey, Row};
use crate::tally::snapshot::item::Item;
use crate::tally::snapshot::{Session, Snapshot};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RowKey {
    Group(GroupKey),
    Message(Key),
    Source(sources::Source),
    Addition(Key, u32),
    /// Its session's id, and when it was asked.
    Prompt(Name, Option<Timestamp>),
}

/// One row of any kind.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Group(&'a Row),
    Message(Item<'a>),
    Source(&'a SourceRow),
    /// With its message.
    Addition(&'a AdditionRow, Item<'a>),
    Prompt(&'a Snapshot, &'a Prompt),
}

impl<'a> Entry<'a> {
    pub fn key(self) -> RowKey {
        match self {
            Self::Group(row) => RowKey::Group(row.key.clone()),
            Self::Message(item) => RowKey::Message(item.message.key),
            Self::Source(row) => RowKey::Source(row.source.clone()),
            Self::Addition(row, item) => RowKey::Addition(item.message.key, row.addition.call),
            Self::Prompt(snapshot, prompt) => {
                RowKey::Prompt(snapshot.session_of(prompt.bundle()).thread.id.clone(), prompt.asked_at)
            }
        }
    }

    pub fn cost(self) -> Usd {
        match self {
            Self::Group(row) => row.sum.usd(),
            Self::Message(item) => item.cost(),
            Self::Source(row) => row.share.cost,
            Self::Addition(row, _) => row.addition.share.cost,
            Self::Prompt(_, prompt) => prompt.sum.usd(),
        }
    }

    /// The one session that it belongs to. A group's bundles are those of `snapshot`.
    pub fn session(self, snapshot: &'a Snapshot) -> Option<&'a Session> {
        match self {
            Self::Group(row) => {
                matches!(row.key, GroupKey::Session { .. }).then(|| snapshot.session_of(row.bundles[0]))
            }
            Self::Message(item) | Self::Addition(_, item) => Some(item.session()),
            Self::Prompt(snapshot, prompt) => Some(snapshot.session_of(prompt.bundle())),
            Self::Source(_) => None,
        }
    }
}
