//! Finds damage, and reads around it.

use std::path::Path;

use anyhow::{Result, bail};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use super::forgotten::FORGOTTEN;
use super::key_index::KEY_INDEX;
use super::limits::LIMITS;
use super::logs::LOGS;
use super::losses::{LOSSES, Loss};
use super::notes::THREADS;
use super::pages::{PAGES, VERDICTS};
use super::store::Store;
use super::sums::SUMS;
use super::table::Table;
use super::trouble::Damage;
use crate::model::calendar::Timestamp;
use crate::model::log::{Cursor, Log};
use crate::model::text;

/// Logs come first, since the others' losses are described by them.
static LASTING: [&Table; 6] = [&LOGS, &THREADS, &PAGES, &LIMITS, &FORGOTTEN, &LOSSES];
static DERIVED: [&Table; 3] = [&SUMS, &VERDICTS, &KEY_INDEX];

impl Store {
    /// Reads every byte, and fails on the first damage.
    pub fn check(&self) -> Result<()> {
        if self.list::<String>("PRAGMA integrity_check(1)", [])? != ["ok"] {
            bail!(Damage("an index"));
        }
        let derived = if self.edition()?.is_some() { &DERIVED[..] } else { &[] };
        LASTING.iter().chain(derived).try_for_each(|table| table.select(self, "true", [], |_| Ok(())).map(drop))
    }
}

/// Opens a damaged database as far as that can be done.
pub(super) fn open_leniently(path: &Path) -> Result<Store> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // With this, SQLite accepts a file that is shorter than its header says, and a schema that it can only partly read.
    connection.execute_batch("PRAGMA writable_schema = ON")?;
    let store = Store::on(connection)?;
    if !store.has_table(PAGES.name)? {
        bail!(Damage("the schema"));
    }
    Ok(store)
}

/// Visits the rows of a table that can still be reached, and returns whether those were all. The rowid follows `columns`.
pub(super) fn each_readable_row(
    source: &Store,
    table: &str,
    columns: &str,
    mut visit: impl FnMut(&rusqlite::Row) -> Result<()>,
) -> Result<bool> {
    // Returns the last row visited, and whether the scan ended without meeting damage.
    let mut scan = |after: i64, up_to: i64, order: &str| {
        source.with(|sqlite| {
            let sql =
                format!("SELECT {columns}, rowid FROM {table} WHERE rowid > ? AND rowid <= ? ORDER BY rowid {order}");
            let Ok(mut query) = sqlite.prepare(&sql) else { return Ok((None, false)) };
            let rowid_column = query.column_count() - 1;
            let (mut rows, mut last) = (query.query([after, up_to])?, None);
            loop {
                match rows.next() {
                    Ok(Some(row)) => {
                        visit(row)?;
                        last = Some(row.get::<_, i64>(rowid_column)?);
                    }
                    ending => return Ok((last, ending.is_ok())),
                }
            }
        })
    };
    let (mut reached, mut is_whole) = match scan(i64::MIN, i64::MAX, "ASC")? {
        (last, false) => (last.unwrap_or(0), false),
        (_, true) => return Ok(true),
    };
    // Leap over the damage in growing steps. From where a leap lands, go on, and also back to what it passed over.
    let mut leap = 1i64;
    while !is_whole {
        let landing = reached.saturating_add(leap);
        let (last, is_at_end) = scan(landing, i64::MAX, "ASC")?;
        is_whole = is_at_end || leap == i64::MAX;
        if last.is_some() || is_whole {
            scan(reached, landing, "DESC")?;
        }
        (reached, leap) = match last {
            Some(last) => (last.max(landing), 1),
            None => (reached, leap.saturating_mul(2)),
        };
    }
    Ok(false)
}

/// Copies every sound row into an empty store, and notes the others as losses.
pub(super) fn copy_sound_rows(source: &Store, target: &Store, kept_in: &str) -> Result<()> {
    let lose = |what: String, has_messages| target.add_loss(&Loss { kept_in: kept_in.into(), what, has_messages });
    for table in LASTING {
        let is_pages = table.name == PAGES.name;
        let is_whole = each_readable_row(source, table.name, &table.column_list(), |row| match table.check(row) {
            Ok(sound) => table.put(target, &sound.values().collect::<Vec<_>>()),
            Err(_) => {
                let log = row.get("log").ok().map(|id| target.log(id)).transpose()?.flatten();
                let is_on_disk = log.as_ref().is_some_and(|log| log.is_on_disk && Path::new(&*log.name).exists());
                lose(describe(table, row, log.as_ref()), is_pages && !is_on_disk)
            }
        })?;
        if !is_whole {
            lose(format!("an unknown number of rows of the table {}", table.name), is_pages)?;
        }
    }
    // Reading the logs again brings back whatever they still hold.
    for log in target.logs()?.into_iter().filter(|log| log.is_on_disk) {
        let cursor = Cursor { lineage: log.cursor.lineage, ..Cursor::default() };
        target.put_log(&Log { cursor, ..log })?;
    }
    Ok(())
}

/// In the row's own words, which may be what is damaged.
fn describe(table: &Table, row: &rusqlite::Row, log: Option<&Log>) -> String {
    let words = |column| match row.get_ref(column) {
        Ok(ValueRef::Text(bytes)) => text::name(&String::from_utf8_lossy(bytes)).to_string(),
        Ok(ValueRef::Integer(number)) => number.to_string(),
        _ => "?".into(),
    };
    let day = |column| row.get::<_, Timestamp>(column).map_or("?".into(), |at| at.utc_day().to_string());
    match table.name {
        "pages" => format!(
            "{} messages of {} from {} to {}, read from {}",
            words("record_count"),
            words("agent"),
            day("first_at"),
            day("last_at"),
            log.map_or("an unknown log", |log| &log.name)
        ),
        "threads" => format!("the title and folder of {} session {}", words("agent"), words("id")),
        "logs" => format!("how far {} was read", words("name")),
        name => format!("a row of the table {name}"),
    }
}
