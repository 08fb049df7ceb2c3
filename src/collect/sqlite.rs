//! Reads another program's SQLite database without disturbing it, and only the rows that are new.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Medium, json, stamp};
use crate::batch::Batch;
use crate::log::{Cursor, Skipped};
use crate::message::{Damaged, Key};

/// How many rows before the end each anchor lies. Rows after the first are read again, since agents update them.
const ANCHOR_DISTANCES: [i64; 3] = [32, 1024, 32_768];
const MAX_OPEN_ROWS: usize = 4096;

/// A format's rule. The value is what the rule remembers between readings, and is stored with the cursor.
pub trait DatabaseRule: Default + Serialize + DeserializeOwned {
    fn read(&mut self, database: &mut Database, path: &Path, batch: &mut Batch) -> Result<()>;
}

pub struct Database {
    pub connection: Connection,
    tables: Vec<String>,
    skipped_rows: u64,
}

pub fn sidecar(database: &Path, ending: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(ending);
    path.into()
}

pub fn read<R: DatabaseRule>(path: &Path, cursor: &mut Cursor, batch: &mut Batch) -> Result<()> {
    let stamp_now = || anyhow::Ok(stamp(path, &path.metadata()?, Medium::Database));
    for _ in 0..3 {
        let (before, is_live) = (stamp_now()?, is_live(path));
        let resumed = postcard::from_bytes(&cursor.state).ok().filter(|_| before.identity == cursor.stamp.identity);
        let skipped_before = if resumed.is_some() { cursor.skipped.damaged } else { 0 };
        let mut rule: R = resumed.unwrap_or_default();
        let mut found = Batch::default();
        found.line_traces.clone_from(&batch.line_traces);
        let outcome = Database::open(path, is_live).and_then(|mut database| {
            // A conversation that was deleted can come back as a database without tables.
            if !database.tables.is_empty() {
                rule.read(&mut database, path, &mut found)?;
            }
            Ok(database.skipped_rows)
        });
        // An idle database is read without locks, so a writer that woke meanwhile may have torn the reading.
        if is_live || stamp_now()? == before {
            *batch = found;
            *cursor = Cursor {
                stamp: before,
                skipped: Skipped { damaged: skipped_before + outcome?, too_long: 0 },
                lineage: Key::of(super::file_id(path)),
                state: postcard::to_stdvec(&rule)?,
                ..Cursor::default()
            };
            return Ok(());
        }
    }
    bail!("it keeps changing while it is read")
}

fn is_live(path: &Path) -> bool {
    sidecar(path, "-wal").exists() || sidecar(path, "-journal").exists()
}

/// Whether trying again later may succeed although the file is the same.
pub fn is_locked(error: &anyhow::Error) -> bool {
    use rusqlite::ErrorCode::{DatabaseBusy, DatabaseLocked};
    matches!(error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code), Some(DatabaseBusy | DatabaseLocked))
}

pub fn table_names(path: &Path) -> Result<Vec<String>> {
    Ok(Database::open(path, is_live(path))?.tables)
}

impl Database {
    /// A read-only open would leave `-wal` and `-shm` files beside an idle database, and an immutable one would miss
    /// the rows in a live database's write-ahead log.
    fn open(path: &Path, is_live: bool) -> Result<Self> {
        let encoded = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let uri = format!("file:{encoded}{}", if is_live { "" } else { "?immutable=1" });
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(uri, flags)?;
        connection.busy_timeout(Duration::from_millis(300))?;
        connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN")?;
        let tables = (connection.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?)
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        Ok(Self { connection, tables, skipped_rows: 0 })
    }

    pub fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|name| name == table)
    }

    pub fn require_any(&self, tables: &[&str]) -> Result<()> {
        if !tables.iter().any(|table| self.has(table)) {
            bail!("unknown schema: it has no table named {}", tables.join(" or "));
        }
        Ok(())
    }

    /// Visits every row of a small table, if it exists. Columns that this version of the agent lacks read as null.
    pub fn each_row(&self, table: &str, columns: &[&str], mut visit: impl FnMut(Cells)) -> Result<()> {
        if self.has(table) {
            let mut query = self.connection.prepare(&self.select(table, &[], columns)?)?;
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                visit(Cells(row));
            }
        }
        Ok(())
    }

    /// Visits the rows that are new or may have changed, if the table exists.
    pub fn follow(
        &mut self,
        table: &Table,
        tail: &mut Tail,
        mut visit: impl FnMut(Cells) -> Result<RowState, Damaged>,
    ) -> Result<()> {
        if !self.has(table.name) {
            return Ok(());
        }
        let select = self.select(table.name, table.columns, table.optional_columns)?;
        let identify = format!("SELECT rowid, {} FROM {} WHERE rowid <= ?", table.identity, table.name);
        let mut identify = self.connection.prepare(&format!("{identify} ORDER BY rowid DESC LIMIT 1"))?;
        let mut anchor_at = |rowid: i64| {
            identify.query_row([rowid], |row| Ok((row.get::<_, i64>(0)?, Key::of(Cells(row).bytes(0))))).optional()
        };
        // Deleting rows frees their numbers for new ones, so go on after the last row known to be in its place.
        let intact = tail.anchors.iter().find(|anchor| anchor_at(anchor.0).is_ok_and(|now| now == Some(**anchor)));
        let after = intact.map_or(i64::MIN, |anchor| anchor.0);

        let still_open = std::mem::take(&mut tail.open_rows).into_iter().filter(|&rowid| rowid <= after);
        let ranges = still_open.map(|rowid| (rowid - 1, rowid)).chain([(after, i64::MAX)]);
        let mut query =
            self.connection.prepare(&format!("{select} WHERE rowid > ? AND rowid <= ? AND {}", table.filter))?;
        for range in ranges {
            let mut rows = query.query(range)?;
            while let Some(row) = rows.next()? {
                let rowid: i64 = row.get(0)?;
                match visit(Cells(row)) {
                    Ok(RowState::Final) => {}
                    Ok(RowState::Open) => tail.open_rows.push(rowid),
                    Err(Damaged) => self.skipped_rows += u64::from(tail.last_row.is_none_or(|last| rowid > last)),
                }
            }
        }
        tail.open_rows.drain(..tail.open_rows.len().saturating_sub(MAX_OPEN_ROWS));
        tail.last_row = anchor_at(i64::MAX)?.map(|last| last.0);
        let places = ANCHOR_DISTANCES.iter().filter_map(|distance| tail.last_row?.checked_sub(*distance));
        tail.anchors = places.filter_map(|rowid| anchor_at(rowid).transpose()).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn select(&self, table: &str, columns: &[&str], optional: &[&str]) -> Result<String> {
        let mut list = columns.to_vec();
        for column in optional {
            list.push(if self.connection.column_exists(None, table, *column)? { column } else { "NULL" });
        }
        Ok(format!("SELECT rowid, {} FROM {table}", list.join(", ")))
    }
}

/// A table that grows.
pub struct Table {
    pub name: &'static str,
    pub columns: &'static [&'static str],
    /// Follow `columns`, and read as null where the table lacks them.
    pub optional_columns: &'static [&'static str],
    /// An SQL condition for the rows that matter.
    pub filter: &'static str,
    /// An SQL expression that tells a row from another that later takes its place.
    pub identity: &'static str,
}

/// How far a table has been read.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Tail {
    anchors: Vec<(i64, Key)>,
    open_rows: Vec<i64>,
    last_row: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowState {
    Final,
    /// The agent has yet to fill it in, so it is read again next time.
    Open,
}

/// A row's columns in the order asked for. A value of another type reads as empty.
#[derive(Clone, Copy)]
pub struct Cells<'a>(&'a Row<'a>);

impl<'a> Cells<'a> {
    fn get(self, column: usize) -> ValueRef<'a> {
        self.0.get_ref(column + 1).unwrap_or(ValueRef::Null)
    }

    pub fn bytes(self, column: usize) -> &'a [u8] {
        self.get(column).as_bytes().unwrap_or_default()
    }

    pub fn text(self, column: usize) -> Cow<'a, str> {
        json::decode(self.bytes(column))
    }

    pub fn integer(self, column: usize) -> Option<i64> {
        self.get(column).as_i64().ok()
    }

    pub fn count(self, column: usize) -> Result<u64, Damaged> {
        match self.get(column) {
            ValueRef::Null => Ok(0),
            ValueRef::Integer(count) => count.try_into().map_err(|_| Damaged),
            _ => Err(Damaged),
        }
    }
}
