//! Rows with named columns and a checksum, so that damage is found and costs only the row that it touches.

use std::sync::OnceLock;

use anyhow::Result;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Params, ToSql};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::store::Store;
use super::trouble::Damage;
use crate::model::calendar::Timestamp;
use crate::model::log::LogId;
use crate::model::message::Key;
use crate::model::sums::PageId;

pub(super) struct Table {
    pub name: &'static str,
    /// All but `checksum`.
    pub columns: &'static [&'static str],
    insert: OnceLock<String>,
    select: OnceLock<String>,
}

/// A row whose checksum is right.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    table: &'a Table,
    values: &'a rusqlite::Row<'a>,
}

impl Table {
    pub const fn new(name: &'static str, columns: &'static [&'static str]) -> Self {
        Self { name, columns, insert: OnceLock::new(), select: OnceLock::new() }
    }

    /// The list to select, with the checksum last.
    fn column_list(&self) -> String {
        self.columns.join(", ") + ", checksum"
    }

    /// `values` are in the order of the columns.
    pub fn put(&self, store: &Store, values: &[ValueRef]) -> Result<()> {
        assert_eq!(values.len(), self.columns.len(), "the values for {}", self.name);
        let sql = self.insert.get_or_init(|| {
            let blanks = "?, ".repeat(self.columns.len());
            format!("INSERT OR REPLACE INTO {} ({}) VALUES ({blanks}?)", self.name, self.column_list())
        });
        let checksum = ValueRef::Integer(checksum(values.iter().copied()));
        let all = values.iter().chain([&checksum]);
        store.execute(sql, rusqlite::params_from_iter(all))
    }

    /// The same for a table whose first column is its rowid, but writes only what has changed. SQLite then leaves the
    /// other columns' indexes alone, and if the row keeps its length, also the parts of it that are the same.
    pub fn update(&self, store: &Store, values: &[ValueRef]) -> Result<()> {
        let (id, this_row) = (values[0], format!("{} = ?", self.columns[0]));
        let differences = |old: Row| Ok((0..values.len()).filter(|&at| old.value(at) != values[at]).collect());
        let changed: Option<Vec<usize>> = self.select(store, &this_row, [id], differences)?.pop();
        let Some(changed) = changed else { return self.put(store, values) };
        if changed.is_empty() {
            return Ok(());
        }
        let settings: String = changed.iter().flat_map(|&at| [self.columns[at], " = ?, "]).collect();
        let checksum = ValueRef::Integer(checksum(values.iter().copied()));
        let params = changed.iter().map(|&at| values[at]).chain([checksum, id]);
        let sql = format!("UPDATE OR REPLACE {} SET {settings}checksum = ? WHERE {this_row}", self.name);
        store.execute(&sql, rusqlite::params_from_iter(params))
    }

    /// Reads the rows that an SQL condition selects. `read` must not call the store.
    pub fn select<T>(
        &self,
        store: &Store,
        condition: &str,
        params: impl Params,
        mut read: impl FnMut(Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let select = self.select.get_or_init(|| format!("SELECT {} FROM {} WHERE ", self.column_list(), self.name));
        let sql = [select, condition].concat();
        store.with(|sqlite| {
            let mut query = sqlite.prepare_cached(&sql)?;
            let mut rows = query.query(params)?;
            let mut found = Vec::new();
            while let Some(values) = rows.next()? {
                found.push(read(self.check(values)?)?);
            }
            Ok(found)
        })
    }

    fn check<'a>(&'a self, values: &'a rusqlite::Row<'a>) -> Result<Row<'a>, Damage> {
        let row = Row { table: self, values };
        let is_sound = row.value(self.columns.len()) == ValueRef::Integer(checksum(row.values()));
        if is_sound { Ok(row) } else { Err(Damage(self.name)) }
    }
}

/// Nulls add nothing, so that a column can be added at the end without touching old rows.
pub(super) fn checksum<'a>(values: impl Iterator<Item = ValueRef<'a>>) -> i64 {
    let mut sum = 0u64;
    for (value, column) in values.zip(1..) {
        let seed = sum.wrapping_add(column);
        sum = match value {
            ValueRef::Null => continue,
            ValueRef::Integer(number) => xxh3_64_with_seed(&number.to_le_bytes(), seed),
            // Adding zero turns a negative zero, which SQLite does not keep, into zero.
            ValueRef::Real(number) => xxh3_64_with_seed(&(number + 0.0).to_le_bytes(), seed),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => xxh3_64_with_seed(bytes, seed),
        };
    }
    sum as i64
}

impl<'a> Row<'a> {
    fn value(self, index: usize) -> ValueRef<'a> {
        self.values.get_ref(index).unwrap_or(ValueRef::Null)
    }

    fn values(self) -> impl Iterator<Item = ValueRef<'a>> {
        (0..self.table.columns.len()).map(move |index| self.value(index))
    }

    fn named(self, column: &str) -> ValueRef<'a> {
        self.value(self.table.columns.iter().position(|name| *name == column).unwrap_or(self.table.columns.len()))
    }

    /// The column may also be `checksum`.
    pub fn get<T: FromSql>(self, column: &str) -> Result<T, Damage> {
        T::column_result(self.named(column)).map_err(|_| self.damage())
    }

    /// SQLite's integers are signed, so the largest counts are stored as negative numbers.
    pub fn count(self, column: &str) -> Result<u64, Damage> {
        self.get::<i64>(column).map(i64::cast_unsigned)
    }

    pub fn bytes(self, column: &str) -> Result<&'a [u8], Damage> {
        self.named(column).as_bytes().map_err(|_| self.damage())
    }

    pub fn damage(self) -> Damage {
        Damage(self.table.name)
    }
}

/// A value as a column holds it.
pub(super) trait Column {
    fn value(&self) -> ValueRef<'_>;
}

macro_rules! integer_columns {
    ($($type:ty => $convert:expr),* $(,)?) => {
        $(impl Column for $type {
            fn value(&self) -> ValueRef<'_> {
                ValueRef::Integer($convert(*self))
            }
        })*
    };
}

integer_columns! {
    i64 => i64::from,
    u32 => i64::from,
    bool => i64::from,
    u64 => u64::cast_signed,
    Key => |key: Key| key.0.cast_signed(),
    LogId => |id: LogId| id.0,
    PageId => |id: PageId| i64::from(id.0),
    Timestamp => Timestamp::millis,
}

impl Column for str {
    fn value(&self) -> ValueRef<'_> {
        self.into()
    }
}

impl Column for [u8] {
    fn value(&self) -> ValueRef<'_> {
        self.into()
    }
}

impl<T: Column + ?Sized> Column for &T {
    fn value(&self) -> ValueRef<'_> {
        T::value(self)
    }
}

impl<T: Column + ?Sized> Column for std::sync::Arc<T> {
    fn value(&self) -> ValueRef<'_> {
        T::value(self)
    }
}

impl<T: Column> Column for Option<T> {
    fn value(&self) -> ValueRef<'_> {
        self.as_ref().map_or(ValueRef::Null, Column::value)
    }
}

macro_rules! sql_integers {
    ($($type:ty => $convert:expr),* $(,)?) => {
        $(impl FromSql for $type {
            fn column_result(value: ValueRef) -> FromSqlResult<Self> {
                value.as_i64().map($convert)
            }
        }

        impl ToSql for $type {
            fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
                self.value().to_sql(assign)
            }
        })*
    };
}

sql_integers! {
    Key => |number| Key(number.cast_unsigned()),
    LogId => LogId,
    PageId => |number| PageId(number as u32),
    Timestamp => |millis| Timestamp::default().plus(millis),
}

impl Store {
    /// The first column of a query that only an index answers. What it leads to is checked when it is read.
    pub(super) fn list<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.with(|sqlite| {
            Ok(sqlite.prepare_cached(sql)?.query_map(params, |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }
}
