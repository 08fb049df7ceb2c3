//! The table of sessions' summaries, which is all that most reports read.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anyhow::Result;

use super::store::Store;
use super::table::{Column, Row, Table};
use super::trouble::Damage;
use crate::model::calendar::Timestamp;
use crate::model::message::Key;
use crate::model::sums::Summary;
use crate::model::text::Name;

pub(super) static SUMS: Table = Table::new("sums", &["session", "first_at", "last_at", "folder", "summary"]);

pub fn session_key(agent: &str, id: &str) -> Key {
    Key::of(agent).and(id)
}

/// Names one state of one session's summary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Revision {
    pub session: Key,
    checksum: i64,
}

/// A summary that is not decoded yet.
pub struct StoredSummary {
    pub revision: Revision,
    bytes: Vec<u8>,
}

impl StoredSummary {
    pub fn decode(&self) -> Result<Summary<'_>, Damage> {
        postcard::from_bytes(&self.bytes).map_err(|_| Damage(SUMS.name))
    }
}

/// How far `Store::next_summaries` has come.
pub struct Bookmark(Option<i64>);

impl Bookmark {
    pub const START: Self = Self(Some(i64::MIN));
}

impl Store {
    pub fn put_summary(&self, summary: &Summary) -> Result<()> {
        let logged = summary.sums.iter().flat_map(|sum| [sum.counts.first_at, sum.counts.last_at]);
        let times = logged.chain(summary.unlogged.iter().map(|unlogged| unlogged.at));
        SUMS.update(
            self,
            &[
                session_key(summary.agent, summary.id).value(),
                times.clone().min().value(),
                times.max().value(),
                summary.folder.value(),
                postcard::to_stdvec(summary)?.value(),
            ],
        )
    }

    pub fn delete_summary(&self, session: Key) -> Result<()> {
        self.execute("DELETE FROM sums WHERE session = ?", [session])
    }

    pub fn summary(&self, session: Key) -> Result<Option<StoredSummary>> {
        Ok(SUMS.select(self, "session = ?", [session], read)?.pop())
    }

    /// Those of the sessions that reach into a span of time.
    pub fn summaries(&self, span: &RangeInclusive<Timestamp>) -> Result<Vec<StoredSummary>> {
        SUMS.select(self, "last_at >= ? AND first_at <= ?", [span.start(), span.end()], read)
    }

    /// Goes through all summaries, a few at a time. It gives none once they are used up.
    pub fn next_summaries(&self, bookmark: &mut Bookmark) -> Result<Vec<StoredSummary>> {
        let Some(first) = bookmark.0 else { return Ok(Vec::new()) };
        let found = SUMS.select(self, "session >= ? ORDER BY session LIMIT 32", [first], read)?;
        bookmark.0 = found.last().and_then(|last| last.revision.session.0.cast_signed().checked_add(1));
        Ok(found)
    }

    /// What `summaries` would give, without reading them.
    pub fn revisions(&self, span: &RangeInclusive<Timestamp>) -> Result<Vec<Revision>> {
        let sql = "SELECT session, checksum FROM sums WHERE last_at >= ? AND first_at <= ?";
        let read = |row: &rusqlite::Row| Ok(Revision { session: row.get(0)?, checksum: row.get(1)? });
        self.with(|sqlite| {
            Ok(sqlite.prepare_cached(sql)?.query_map([span.start(), span.end()], read)?.collect::<Result<_, _>>()?)
        })
    }

    /// The latest instant up to `at` before which no session was under way for longer than `pause_ms`.
    pub fn last_pause(&self, at: Timestamp, pause_ms: i64) -> Result<Timestamp> {
        self.with(|sqlite| {
            let mut query = sqlite.prepare_cached("SELECT first_at, last_at FROM sums ORDER BY last_at DESC")?;
            let mut rows = query.query([])?;
            let mut earliest = at;
            while let Some(row) = rows.next()? {
                if earliest.millis_since(row.get(1)?) > pause_ms {
                    break;
                }
                earliest = earliest.min(row.get(0)?);
            }
            Ok(earliest)
        })
    }

    pub fn has_sessions(&self) -> Result<bool> {
        Ok(!self.list::<i64>("SELECT 1 FROM sums LIMIT 1", [])?.is_empty())
    }

    /// The repositories of all sessions.
    pub fn folders(&self) -> Result<BTreeSet<Name>> {
        Ok(self.list::<Option<Name>>("SELECT DISTINCT folder FROM sums", [])?.into_iter().flatten().collect())
    }
}

fn read(row: Row) -> Result<StoredSummary> {
    let revision = Revision { session: row.get("session")?, checksum: row.get("checksum")? };
    Ok(StoredSummary { revision, bytes: row.bytes("summary")?.into() })
}
