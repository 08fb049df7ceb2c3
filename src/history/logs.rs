//! The table of logs and their cursors.

use anyhow::Result;
use foldhash::HashMap;

use super::store::Store;
use super::table::{Column, Row, Table};
use crate::model::calendar::Timestamp;
use crate::model::log::{Cursor, Log, LogId, Reader, Skipped, Stamp};
use crate::model::message::Key;
use crate::model::text::Name;

pub(super) static LOGS: Table = Table::new(
    "logs",
    &[
        "id",
        "name",
        "machine",
        "agent",
        "reader_version",
        "format",
        "state_version",
        "is_on_disk",
        "line_set",
        "last_at",
        "fingerprint",
        "size_bytes",
        "modified_at",
        "file_identity",
        "file_change",
        "offset_bytes",
        "recent_bytes",
        "in_long_line",
        "lineage",
        "damaged_lines",
        "too_long_lines",
        "state",
        "failure",
    ],
);

/// What a start needs to know of a log that was on disk when last seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LastRead {
    pub fingerprint: Key,
    pub size_bytes: u64,
    pub skipped: Skipped,
}

impl LastRead {
    pub fn of(log: &Log) -> Self {
        Self { fingerprint: log.fingerprint(), size_bytes: log.cursor.stamp.size_bytes, skipped: log.cursor.skipped }
    }
}

impl Store {
    pub fn put_log(&self, log: &Log) -> Result<()> {
        let Log { reader, cursor, .. } = log;
        LOGS.update(
            self,
            &[
                log.id.value(),
                log.name.value(),
                log.machine.value(),
                reader.agent.value(),
                reader.version.value(),
                reader.format.value(),
                reader.state_version.value(),
                log.is_on_disk.value(),
                log.line_set.value(),
                log.last_at.value(),
                log.fingerprint().value(),
                cursor.stamp.size_bytes.value(),
                cursor.stamp.modified_ms.value(),
                cursor.stamp.identity.value(),
                cursor.stamp.change.value(),
                cursor.offset_bytes.value(),
                cursor.recent_bytes.value(),
                cursor.in_long_line.value(),
                cursor.lineage.value(),
                cursor.skipped.damaged.value(),
                cursor.skipped.too_long.value(),
                cursor.state.value(),
                cursor.failure.value(),
            ],
        )
    }

    pub fn log(&self, id: LogId) -> Result<Option<Log>> {
        Ok(LOGS.select(self, "id = ?", [id], read)?.pop())
    }

    pub fn log_named(&self, name: &str) -> Result<Option<Log>> {
        Ok(LOGS.select(self, "name = ?", [name], read)?.pop())
    }

    /// Each one's name, with the time of its last message.
    pub fn logs_with_messages_after(&self, moment: Timestamp) -> Result<Vec<(Name, Timestamp)>> {
        // The index of the logs on disk spares a pass over years of those that are gone.
        let condition = "id IN (SELECT id FROM logs INDEXED BY logs_on_disk WHERE is_on_disk) AND last_at > ?";
        let logs = LOGS.select(self, condition, [moment.millis()], read)?;
        Ok(logs.into_iter().filter_map(|log| Some((log.name, log.last_at?))).collect())
    }

    pub fn has_logs(&self) -> Result<bool> {
        Ok(!self.list::<i64>("SELECT 1 FROM logs LIMIT 1", [])?.is_empty())
    }

    pub fn logs(&self) -> Result<Vec<Log>> {
        LOGS.select(self, "true", [], read)
    }

    pub fn failed_logs(&self) -> Result<Vec<Log>> {
        LOGS.select(self, "failure IS NOT NULL", [], read)
    }

    /// No row of any table refers to it, not even one whose log was lost to damage.
    pub fn unused_log_id(&self) -> Result<LogId> {
        let largest =
            "SELECT max(id) FROM logs UNION ALL SELECT max(log) FROM pages UNION ALL SELECT max(log) FROM threads";
        Ok(LogId(self.list::<Option<i64>>(largest, [])?.into_iter().flatten().max().unwrap_or(0) + 1))
    }

    pub fn delete_log(&self, id: LogId) -> Result<()> {
        self.execute("DELETE FROM threads WHERE log = ?", [id])?;
        self.execute("DELETE FROM logs WHERE id = ?", [id])
    }

    pub fn has_line_set_on_disk(&self, line_set: Key) -> Result<bool> {
        Ok(!self.list::<i64>("SELECT 1 FROM logs WHERE is_on_disk AND line_set = ? LIMIT 1", [line_set])?.is_empty())
    }

    /// By name. An index alone answers this, unchecked: damage to it can only cause a log to be read again.
    pub fn logs_on_disk(&self) -> Result<HashMap<Name, LastRead>> {
        let sql = "SELECT name, fingerprint, size_bytes, damaged_lines, too_long_lines FROM logs WHERE is_on_disk";
        let read = |row: &rusqlite::Row| {
            let count = |column| row.get(column).map(i64::cast_unsigned);
            let skipped = Skipped { damaged: count(3)?, too_long: count(4)? };
            Ok((row.get(0)?, LastRead { fingerprint: row.get(1)?, size_bytes: count(2)?, skipped }))
        };
        self.with(|sqlite| Ok(sqlite.prepare_cached(sql)?.query_map([], read)?.collect::<Result<_, _>>()?))
    }
}

fn read(row: Row) -> Result<Log> {
    Ok(Log {
        id: row.get("id")?,
        name: row.get("name")?,
        machine: row.get("machine")?,
        reader: Reader {
            agent: row.get("agent")?,
            version: row.get("reader_version")?,
            format: row.get("format")?,
            state_version: row.get("state_version")?,
        },
        cursor: Cursor {
            stamp: Stamp {
                size_bytes: row.count("size_bytes")?,
                modified_ms: row.get("modified_at")?,
                identity: row.count("file_identity")?,
                change: row.get("file_change")?,
            },
            offset_bytes: row.count("offset_bytes")?,
            recent_bytes: row.get("recent_bytes")?,
            in_long_line: row.get("in_long_line")?,
            lineage: row.get("lineage")?,
            skipped: Skipped { damaged: row.count("damaged_lines")?, too_long: row.count("too_long_lines")? },
            state: row.bytes("state")?.into(),
            failure: row.get("failure")?,
        },
        is_on_disk: row.get("is_on_disk")?,
        line_set: row.get("line_set")?,
        last_at: row.get("last_at")?,
    })
}
