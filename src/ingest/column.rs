//! Reads single values of a column by their rowid, whole or only their start.
//!
//! A query loads all of a long value, however little of it is wanted, and tools' outputs are most of a database.

use std::borrow::Cow;

use anyhow::Result;
use rusqlite::blob::Blob;
use rusqlite::{Connection, MAIN_DB};

use crate::system::files;

/// Enough for the first few keys of a JSON record.
const START_BYTES: usize = 160;

pub struct Column<'a> {
    connection: &'a Connection,
    table: &'static str,
    name: &'static str,
    /// Moving a handle to another row is much faster than opening one.
    handle: Option<(i64, Blob<'a>)>,
    start: [u8; START_BYTES],
}

impl<'a> Column<'a> {
    pub fn new(connection: &'a Connection, table: &'static str, name: &'static str) -> Self {
        Self { connection, table, name, handle: None, start: [0; START_BYTES] }
    }

    /// At least the first bytes of a value.
    pub fn start(&mut self, rowid: i64) -> Result<Cow<'_, str>> {
        let Some(handle) = self.handle_on(rowid) else { return Ok(self.select(rowid)?.into()) };
        let count = handle.read_at(&mut self.start, 0)?;
        self.handle = Some((rowid, handle));
        Ok(files::as_text(&self.start[..count]))
    }

    pub fn whole(&mut self, rowid: i64) -> Result<String> {
        let Some(handle) = self.handle_on(rowid) else { return self.select(rowid) };
        let mut bytes = vec![0; handle.len()];
        handle.read_at_exact(&mut bytes, 0)?;
        self.handle = Some((rowid, handle));
        Ok(String::from_utf8(bytes).unwrap_or_else(|error| files::as_text(error.as_bytes()).into()))
    }

    /// SQLite gives no handle on a null or a number, nor in some kinds of table.
    fn handle_on(&mut self, rowid: i64) -> Option<Blob<'a>> {
        match self.handle.take() {
            Some((row, handle)) if row == rowid => Some(handle),
            Some((_, mut handle)) => handle.reopen(rowid).ok().map(|()| handle),
            None => self.connection.blob_open(MAIN_DB, self.table, self.name, rowid, true).ok(),
        }
    }

    /// A value that is not text reads as empty.
    fn select(&self, rowid: i64) -> Result<String> {
        let sql = format!("SELECT {} FROM {} WHERE rowid = ?", self.name, self.table);
        let text = |row: &rusqlite::Row| Ok(files::as_text(row.get_ref(0)?.as_bytes().unwrap_or_default()).into());
        Ok(self.connection.prepare_cached(&sql)?.query_row([rowid], text)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_without_a_handle_reads_as_empty_and_spoils_no_other() {
        let connection = Connection::open_in_memory().unwrap();
        let long = "x".repeat(20_000);
        let fill = format!("CREATE TABLE part (data); INSERT INTO part VALUES ('short'), (NULL), ('{long}'), (7)");
        connection.execute_batch(&fill).unwrap();
        let mut column = Column::new(&connection, "part", "data");
        assert_eq!([1, 2, 3, 4].map(|rowid| column.whole(rowid).unwrap()), ["short", "", &long, ""]);
        assert_eq!([1, 2, 3, 4].map(|rowid| column.start(rowid).unwrap().len()), [5, 0, START_BYTES, 0]);
    }
}
