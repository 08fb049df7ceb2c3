//! Finds the sessions of a database that have changed, for agents whose sessions make sense only when read whole.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashSet;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::ingest::sqlite::{Database, RowState, Table};
use crate::model::message::Key;
use crate::model::sink::Sink;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Changes {
    last_rows: BTreeMap<String, i64>,
    /// For each session, a hash of what the agent updates in place.
    fingerprints: BTreeMap<Key, Key>,
    #[serde(skip)]
    with_new_rows: HashSet<Key>,
}

impl Changes {
    /// Whether no session has been read yet.
    pub fn is_first_reading(&self, sink: &dyn Sink) -> bool {
        self.fingerprints.is_empty() && !sink.wants_words()
    }

    /// The last row of a table that was looked at.
    pub fn last_row(&self, table: &Table) -> Option<i64> {
        self.last_rows.get(table.name).copied()
    }

    /// Notes the sessions that have new messages. At first all are due, and only the place to go on from matters.
    pub fn look_at_messages(&mut self, database: &mut Database, sink: &dyn Sink) -> Result<()> {
        const LAST_MESSAGE: Table = Table { filter: "rowid = (SELECT max(rowid) FROM messages)", ..MESSAGES };
        self.look_at(database, if self.is_first_reading(sink) { &LAST_MESSAGE } else { &MESSAGES })
    }

    /// Notes the sessions that have new rows in a table. Its columns are the rowid, the session, and then any counts,
    /// so that a row with an impossible one is reported as damaged.
    pub fn look_at(&mut self, database: &mut Database, table: &Table) -> Result<()> {
        let last_row = self.last_rows.entry(table.name.into()).or_insert(i64::MIN);
        database.follow(table, |row| {
            if let Some(rowid) = row.integer(0).filter(|rowid| rowid > last_row) {
                *last_row = rowid;
                self.with_new_rows.insert(Key::of(row.bytes(1)));
            }
            (2..table.columns.len()).try_for_each(|column| row.count(column).map(drop))?;
            Ok(RowState::Final)
        })
    }

    /// Whether a session has to be read now. A timeline needs only those in which something was said.
    pub fn is_due(&mut self, session: &str, fingerprint: Key, database: &Database, sink: &dyn Sink) -> bool {
        let session = Key::of(session);
        if !database.has_share(session) {
            return false;
        }
        let is_updated = self.fingerprints.insert(session, fingerprint) != Some(fingerprint);
        self.with_new_rows.contains(&session) || is_updated && !sink.wants_words()
    }

    /// Takes in the share that comes before this one.
    pub fn join(&mut self, mut earlier: Self) {
        self.fingerprints.append(&mut earlier.fingerprints);
    }
}

/// A table of which only the sessions matter.
pub const MESSAGES: Table = Table {
    name: "messages",
    columns: &["rowid", "session_id"],
    optional_columns: &[],
    filter: "1",
    identity: "session_id",
};

/// A query for a table's columns, in which those that this version of the agent lacks read as null.
pub fn select(connection: &Connection, table: &str, columns: &[&str]) -> Result<String> {
    let present =
        |column: &&str| Ok(if connection.column_exists(None, table, column)? { *column } else { "NULL" }.into());
    let list: Vec<String> = columns.iter().map(present).collect::<Result<_>>()?;
    Ok(format!("SELECT {} FROM {table}", list.join(", ")))
}
