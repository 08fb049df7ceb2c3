//! Reads another program's SQLite database without disturbing it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, bail};
use rayon::prelude::*;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use super::tail::{RowState, Table};
use super::tail::{Share, Tail};
use super::{Medium, stamp};
use crate::model::batch::Batch;
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::log::{Cursor, Skipped, Stamp};
use crate::model::message::{Damaged, Key};
use crate::model::sink::Sink;
use crate::model::timeline::Reach;
use crate::system::files;

/// Past this size a first reading is split among the cores, which on two takes a third less time.
const LARGE_DATABASE_BYTES: u64 = 16 << 20;

/// A commit can become visible without the file's stamp moving again, so a stamp this young is not relied on.
const SETTLING_MS: i64 = 2 * SECOND_MS;

/// How long to wait before each attempt to read. An owner that ends removes its side files, and a network or FUSE
/// mount can go on listing them for a second.
const PAUSES_MS: [u64; 5] = [0, 0, 0, 100, 1000];

/// A format's rule. The value is what the rule remembers between readings, and is stored with the cursor.
pub trait DatabaseRule: Clone + Default + Send + Sync + Serialize + DeserializeOwned {
    /// Whether a first reading can be shared among the cores, by rows or by `Database::has_share`.
    const CAN_BE_SPLIT: bool = true;

    fn read(&mut self, database: &mut Database, path: &Path, sink: &mut dyn Sink) -> Result<()>;

    /// Takes in what the rule made of the share before its own. The batch holds both shares.
    fn join(&mut self, _earlier: Self, _batch: &mut Batch) {}
}

pub struct Database<'a> {
    pub connection: &'a Connection,
    tables: Vec<String>,
    share: Share<'a>,
    progress: Progress,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Progress {
    tails: BTreeMap<String, Tail>,
    damaged_rows: u64,
}

pub fn read<R: DatabaseRule>(path: &Path, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    let stamp_now = || anyhow::Ok(stamp(path, &path.metadata()?, Medium::Database));
    for (attempt, pause_ms) in PAUSES_MS.into_iter().enumerate() {
        std::thread::sleep(Duration::from_millis(pause_ms));
        let before = stamp_now()?;
        let access = if attempt < 2 { Access::to(path) } else { Access::that_works(path) };
        let last_rows = Mutex::default();
        let resumed: Option<(R, Progress)> =
            postcard::from_bytes(&cursor.state).ok().filter(|_| before.identity == cursor.stamp.identity);
        let read_share = |share: Share, found: &mut dyn Sink| {
            let (mut rule, progress) = resumed.clone().unwrap_or_default();
            let (connection, tables) = open(path, access)?;
            let mut database = Database { connection: &connection, tables, share, progress };
            // A conversation that was deleted can come back as a database without tables.
            if !database.tables.is_empty() {
                rule.read(&mut database, path, found)?;
            }
            Ok((rule, database.progress))
        };
        let is_whole = |outcome: &Result<(R, Progress)>| {
            let has_lost_index = access == Access::SharedIndex
                && outcome.as_ref().is_err_and(|error| code(error) == Some(ErrorCode::CannotOpen));
            // Without locks, a writer that woke meanwhile may have torn the reading.
            !has_lost_index && (access.takes_locks() || stamp_now().is_ok_and(|now| now == before))
        };
        // Each attempt reads into a sink of its own, which is kept only if the reading is whole.
        let mut outcome = None;
        if let Some(timeline) = sink.timeline() {
            let share = match timeline.reach {
                Reach::End => Share::End,
                _ => Share::Part { index: 0, count: 1, last_rows: &last_rows },
            };
            let mut found = timeline.clone();
            outcome = Some(read_share(share, &mut found)).filter(is_whole).inspect(|_| *timeline = found);
        } else if let Some(batch) = sink.counts() {
            // Each part has a connection of its own, and they see the same rows only if nothing is committed meanwhile.
            let is_large = R::CAN_BE_SPLIT && resumed.is_none() && before.size_bytes > LARGE_DATABASE_BYTES;
            let is_split = is_large && attempt == 0 && is_settled(before);
            let count = if is_split { rayon::current_num_threads() as i64 } else { 1 };
            let read_part = |index| {
                let mut found = Batch::default();
                found.line_traces.clone_from(&batch.line_traces);
                let outcome = read_share(Share::Part { index, count, last_rows: &last_rows }, &mut found);
                (found, outcome)
            };
            let parts: Vec<_> =
                if is_split { (0..count).into_par_iter().map(read_part).collect() } else { vec![read_part(0)] };
            if parts.iter().all(|(_, outcome)| is_whole(outcome))
                && (!is_split || stamp_now()? == before)
                && let Some((found, joined)) = parts.into_iter().reduce(join)
            {
                (*batch, outcome) = (found, Some(joined));
            }
        }
        if let Some(outcome) = outcome {
            let state = outcome?;
            *cursor = Cursor {
                stamp: before,
                skipped: Skipped { damaged: state.1.damaged_rows, too_long: 0 },
                lineage: Key::of(super::file_id(path)),
                state: postcard::to_stdvec(&state)?,
                ..Cursor::default()
            };
            return Ok(());
        }
    }
    bail!("it keeps changing while it is read")
}

type ReadShare<R> = (Batch, Result<(R, Progress)>);

fn join<R: DatabaseRule>((mut batch, earlier): ReadShare<R>, (later_batch, later): ReadShare<R>) -> ReadShare<R> {
    batch.join(later_batch);
    let outcome = earlier.and_then(|(earlier_rule, earlier)| {
        let (mut rule, mut progress) = later?;
        rule.join(earlier_rule, &mut batch);
        progress.damaged_rows += earlier.damaged_rows;
        earlier.tails.into_iter().for_each(|(table, tail)| progress.tails.entry(table).or_default().join(tail));
        Ok((rule, progress))
    });
    (batch, outcome)
}

/// How to open a database so that no file of its owner is made or changed. A plain read-only open does both.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    /// Nothing lies beside the file, so it holds every row. It is read as if it could not change.
    Idle,
    /// The owner may be running, and shares an index of its write-ahead log in the `-shm` file. Where locks do not
    /// cross a mount, SQLite would take that file for a leftover and reset it, which kills the owner.
    SharedIndex,
    /// A write-ahead log without an index, as in a copy or after a crash. The index is built in memory instead.
    OwnIndex,
    /// The owner is in the middle of a transaction with a rollback journal.
    Journal,
}

impl Access {
    fn to(path: &Path) -> Self {
        let has = |ending| files::sidecar(path, ending).exists();
        match (has("-wal"), has("-shm")) {
            (true, true) => Self::SharedIndex,
            (true, false) => Self::OwnIndex,
            (false, _) if has("-journal") => Self::Journal,
            (false, _) => Self::Idle,
        }
    }

    /// Slower, as it tries. On macOS, SQLite shares no index on a network drive or a read-only volume.
    fn that_works(path: &Path) -> Self {
        let access = Self::to(path);
        let has_no_index = access == Self::SharedIndex
            && open(path, access).is_err_and(|error| code(&error) == Some(ErrorCode::CannotOpen));
        // A log that is only listed, and has gone, would be made anew.
        if has_no_index && std::fs::File::open(files::sidecar(path, "-wal")).is_ok() { Self::OwnIndex } else { access }
    }

    fn uri_query(self) -> &'static str {
        match self {
            Self::Idle => "?immutable=1",
            Self::SharedIndex => "?readonly_shm=1",
            Self::OwnIndex if cfg!(windows) => "?vfs=win32-none",
            Self::OwnIndex => "?vfs=unix-none",
            Self::Journal => "",
        }
    }

    fn takes_locks(self) -> bool {
        matches!(self, Self::SharedIndex | Self::Journal)
    }
}

/// Whether a reading at this stamp has seen all that the stamp stands for.
pub fn is_settled(stamp: Stamp) -> bool {
    (Timestamp::now().millis() - stamp.modified_ms).abs() >= SETTLING_MS
}

/// Whether trying again later may succeed although the file is the same.
pub fn is_locked(error: &anyhow::Error) -> bool {
    matches!(code(error), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
}

pub fn is_corrupt(error: &anyhow::Error) -> bool {
    code(error) == Some(ErrorCode::DatabaseCorrupt)
}

fn code(error: &anyhow::Error) -> Option<ErrorCode> {
    error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code)
}

pub fn table_names(path: &Path) -> Result<Vec<String>> {
    Ok(open(path, Access::that_works(path))?.1)
}

/// Picks from the rows of a table that have a value in one column, for the reader of another log.
pub fn look_up<T>(
    path: &Path,
    table: &Table,
    (column, value): (&str, &str),
    mut pick: impl FnMut(Cells) -> Option<T>,
) -> Result<Vec<T>> {
    let before = stamp(path, &path.metadata()?, Medium::Database);
    let access = Access::that_works(path);
    let (connection, _) = open(path, access)?;
    let select = select(&connection, table.name, table.columns, table.optional_columns)?;
    let mut query = connection.prepare(&format!("{select} WHERE {column} = ? AND {}", table.filter))?;
    let picked: Vec<Option<T>> = query.query_map([value], |row| Ok(pick(Cells(row))))?.collect::<Result<_, _>>()?;
    if !access.takes_locks() && stamp(path, &path.metadata()?, Medium::Database) != before {
        bail!("it changed while it was read");
    }
    Ok(picked.into_iter().flatten().collect())
}

/// Starts a reading, and lists the tables.
fn open(path: &Path, access: Access) -> Result<(Connection, Vec<String>)> {
    let uri = files::uri(path) + access.uri_query();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(uri, flags)?;
    connection.busy_timeout(Duration::from_millis(300))?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    if access == Access::OwnIndex {
        // This mode keeps the index in memory. The chosen file system layer takes no locks, so it excludes nobody.
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    }
    connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN")?;
    let tables = (connection.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?)
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    Ok((connection, tables))
}

impl Database<'_> {
    fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|name| name == table)
    }

    /// Whether something that has to be read whole, such as a session, falls to this share of the reading.
    pub fn has_share(&self, key: Key) -> bool {
        match self.share {
            Share::Part { index, count, .. } => key.0.cast_signed().rem_euclid(count) == index,
            Share::End => true,
        }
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
            let mut query = self.connection.prepare(&select(self.connection, table, &[], columns)?)?;
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                visit(Cells(row));
            }
        }
        Ok(())
    }

    /// Visits the rows that are new or may have changed, if the table exists.
    pub fn follow(&mut self, table: &Table, mut visit: impl FnMut(Cells) -> Result<RowState, Damaged>) -> Result<()> {
        if self.has(table.name) {
            let select = select(self.connection, table.name, table.columns, table.optional_columns)?;
            let tail = self.progress.tails.entry(table.name.into()).or_default();
            self.progress.damaged_rows +=
                tail.follow(self.connection, (table, &select), self.share, |row| visit(Cells(row)))?;
        }
        Ok(())
    }
}

/// A query for the rowid and some columns. Optional ones that the table lacks read as null.
fn select(connection: &Connection, table: &str, columns: &[&str], optional: &[&str]) -> Result<String> {
    let mut list = columns.to_vec();
    for column in optional {
        list.push(if connection.column_exists(None, table, *column)? { column } else { "NULL" });
    }
    Ok(format!("SELECT rowid, {} FROM {table}", list.join(", ")))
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
        files::as_text(self.bytes(column))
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
