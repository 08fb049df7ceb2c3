//! Finds damage, and copies the rows that have none.
//!
//! Tables and columns are looked up in the schema, so a migration that adds one needs no code here.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use foldhash::HashMap;
use rusqlite::types::{FromSql, ValueRef};
use rusqlite::{Connection, OpenFlags, Row};

use super::losses::{Loss, Records, Remedy};
use super::schema::STORE_VERSION;
use super::store::Store;
use super::table;
use super::trouble::Damage;
use crate::model::calendar::Timestamp;
use crate::model::log::{Cursor, Log, LogId};
use crate::model::text;

/// A row of these can be lost without a change to any total.
const HARMLESS_TABLES: [&str; 3] = ["logs", "limits", "openings"];

/// A table whose rows have checksums, as the schema describes it.
struct Shape {
    name: String,
    /// In their stored order.
    columns: Vec<String>,
    checksum_column: usize,
}

impl Shape {
    /// In the order in which the tables were made.
    fn all_in(store: &Store) -> Result<Vec<Self>> {
        let mut shapes = Vec::new();
        for name in store.list::<String>("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY rowid", [])? {
            let columns: Vec<String> = store.list("SELECT name FROM pragma_table_info(?) ORDER BY cid", [&name])?;
            if let Some(checksum_column) = columns.iter().position(|column| column == "checksum") {
                shapes.push(Self { name, columns, checksum_column });
            }
        }
        Ok(shapes)
    }

    fn values<'a>(&self, row: &'a Row) -> Vec<ValueRef<'a>> {
        (0..self.columns.len()).map(|column| row.get_ref(column).unwrap_or(ValueRef::Null)).collect()
    }

    fn is_sound(&self, row: &Row) -> bool {
        let mut values = self.values(row);
        values.remove(self.checksum_column) == ValueRef::Integer(table::checksum(values.into_iter()))
    }

    fn get<T: FromSql>(&self, row: &Row, column: &str) -> Option<T> {
        row.get(self.columns.iter().position(|name| name == column)?).ok()
    }
}

impl Store {
    /// Reads every byte, and fails on the first damage.
    pub fn check(&self) -> Result<()> {
        ensure!(self.list::<String>("PRAGMA integrity_check(1)", [])? == ["ok"], Damage("an index"));
        let model = Self::blank()?;
        if self.edition()?.is_some() { model.create_tables() } else { model.migrate() }?;
        for shape in Shape::all_in(&model)? {
            self.with(|sqlite| {
                let mut query = sqlite.prepare(&format!("SELECT {} FROM {}", shape.columns.join(", "), shape.name))?;
                for is_sound in query.query_map([], |row| Ok(shape.is_sound(row)))? {
                    ensure!(is_sound?, Damage("a table"));
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// Opens a damaged database as far as that can be done.
pub(super) fn open_leniently(path: &Path) -> Result<Store> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // With this, SQLite accepts a file that is shorter than its header says, and a schema that it can only partly read.
    connection.execute_batch("PRAGMA writable_schema = ON")?;
    let store = Store::on(connection)?;
    if !store.has_table("pages")? {
        bail!(Damage("the schema"));
    }
    Ok(store)
}

/// Visits the rows of a table that can still be reached, and returns whether those were all. The rowid follows `columns`.
pub(super) fn each_readable_row(
    source: &Store,
    table: &str,
    columns: &str,
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<bool> {
    /// Bounds the time that a repair takes. Only `forgotten`, whose ids are hashes, can have a wider gap.
    const MOST_LOOKUPS: usize = 100_000;
    // Returns the last row visited, and whether the scan ended without meeting damage.
    let mut scan = |condition: &str, id: i64| {
        source.with(|sqlite| {
            let sql = format!("SELECT {columns}, rowid FROM {table} WHERE rowid {condition}");
            let Ok(mut query) = sqlite.prepare_cached(&sql) else { return Ok((None, false)) };
            let rowid_column = query.column_count() - 1;
            let (mut rows, mut last) = (query.query([id])?, None);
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
    let (from_start, is_whole) = scan(">= ? ORDER BY rowid", i64::MIN)?;
    if !is_whole {
        // Damage ends a scan, so come from the other end too, and then ask for each row in between.
        let (from_end, _) = scan("> ? ORDER BY rowid DESC", from_start.unwrap_or(i64::MIN))?;
        for id in (from_start.unwrap_or(0).saturating_add(1)..from_end.unwrap_or(i64::MAX)).take(MOST_LOOKUPS) {
            scan("= ?", id)?;
        }
    }
    Ok(is_whole)
}

/// Copies every sound row into a database without tables, and notes the others as losses.
pub(super) fn copy_sound_rows(source: &Store, target: &Store, kept_in: &str) -> Result<()> {
    target.migrate_to(source.version()?.clamp(2, STORE_VERSION))?;
    let mut losses = Vec::new();
    for shape in Shape::all_in(target)? {
        let Shape { name, columns, .. } = &shape;
        let insert = format!("INSERT OR REPLACE INTO {name} VALUES ({})", vec!["?"; columns.len()].join(", "));
        let may_change_totals = !HARMLESS_TABLES.contains(&&**name);
        let mut lose = |what, remedy| losses.push(Loss { kept_in: kept_in.into(), what, may_change_totals, remedy });
        // Columns go by their place, as damage may have hit their names.
        let is_whole = each_readable_row(source, name, "*", |row| {
            if shape.is_sound(row) {
                return target.execute(&insert, rusqlite::params_from_iter(shape.values(row)));
            }
            lose(describe(&shape, row, target)?, remedy(&shape, row));
            Ok(())
        })?;
        if !is_whole {
            lose(format!("an unknown number of rows of the table {name}"), None);
        }
    }
    target.migrate()?;
    note_losses(target, losses)?;
    // Reading the logs again brings back whatever they still hold.
    for log in target.logs()?.into_iter().filter(|log| log.is_on_disk) {
        let cursor = Cursor { lineage: log.cursor.lineage, ..Cursor::default() };
        target.put_log(&Log { cursor, ..log })?;
    }
    Ok(())
}

/// A log's lost pages are made good together, once it has their records as well as the sound ones among them.
fn note_losses(target: &Store, losses: Vec<Loss>) -> Result<()> {
    let mut by_log = HashMap::<LogId, Records>::default();
    for loss in &losses {
        if let Some(Remedy::Records(page)) = loss.remedy {
            let all = by_log.entry(page.log).or_insert(Records { count: 0, ..page });
            all.first_at = all.first_at.min(page.first_at);
            all.last_at = all.last_at.max(page.last_at);
            all.count += page.count;
        }
    }
    for all in by_log.values_mut() {
        all.count += target.count_within(*all)?;
    }
    for mut loss in losses {
        if let Some(Remedy::Records(records)) = &mut loss.remedy {
            *records = by_log[&records.log];
        }
        target.add_loss(&loss)?;
    }
    Ok(())
}

/// The row's own values may be what is damaged. The loss then stays on the list, which errs on the safe side.
fn remedy(shape: &Shape, row: &Row) -> Option<Remedy> {
    let log = shape.get(row, "log")?;
    match &*shape.name {
        "pages" => Some(Remedy::Records(Records {
            log,
            first_at: shape.get(row, "first_at")?,
            last_at: shape.get(row, "last_at")?,
            count: shape.get::<u32>(row, "record_count").filter(|&count| count > 0)?.into(),
        })),
        "threads" => Some(Remedy::Thread { log, id: shape.get(row, "id")? }),
        _ => None,
    }
}

fn describe(shape: &Shape, row: &Row, target: &Store) -> Result<String> {
    let words = |column| shape.get::<String>(row, column).map_or("?".into(), |words| text::name(&words));
    let day = |column| shape.get::<Timestamp>(row, column).map_or("?".into(), |at| at.utc_day().to_string());
    Ok(match &*shape.name {
        "pages" => {
            let name = target.list::<String>("SELECT name FROM logs WHERE id = ?", [shape.get::<LogId>(row, "log")])?;
            format!(
                "{} messages of {} from {} to {}, read from {}",
                shape.get::<u32>(row, "record_count").map_or("some".into(), |count| count.to_string()),
                words("agent"),
                day("first_at"),
                day("last_at"),
                name.first().map_or("an unknown log", String::as_str)
            )
        }
        "threads" => format!("the title, folder and own totals of {} session {}", words("agent"), words("id")),
        "logs" => format!("how far {} was read", words("name")),
        name => format!("a row of the table {name}"),
    })
}
