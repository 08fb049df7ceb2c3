//! Reads single values of a column by their rowid, whole or only their start.
//!
//! A query loads all of a long value, however little of it is wanted, and tools' outputs are most of a database.

use anyhow::Result;
use rusqlite::blob::Blob;
use rusqlite::{Connection, MAIN_DB};

use crate::system::files;

/// Enough for a short JSON record. SQLite keeps more than this of any row on the row's own page.
const START_BYTES: usize = 384;

pub struct Column<'a> {
    connection: &'a Connection,
    table: &'static str,
    name: &'static str,
    /// With the row that it is on. Moving a handle to another row is much faster than opening one.
    handle: Option<(i64, Blob<'a>)>,
    bytes: Vec<u8>,
}

pub struct Start<'a> {
    pub bytes: &'a [u8],
    pub is_whole: bool,
}

impl<'a> Column<'a> {
    pub fn new(connection: &'a Connection, table: &'static str, name: &'static str) -> Self {
        Self { connection, table, name, handle: None, bytes: Vec::new() }
    }

    /// At least the first bytes of a value.
    pub fn start(&mut self, rowid: i64) -> Result<Start<'_>> {
        self.read(rowid, START_BYTES)
    }

    pub fn whole(&mut self, rowid: i64) -> Result<String> {
        Ok(files::as_text(self.read(rowid, usize::MAX)?.bytes).into())
    }

    fn read(&mut self, rowid: i64, wanted_bytes: usize) -> Result<Start<'_>> {
        let Some(handle) = self.handle_on(rowid) else {
            self.bytes = self.select(rowid)?;
            return Ok(Start { bytes: &self.bytes, is_whole: true });
        };
        let length = handle.len();
        self.bytes.resize(length.min(wanted_bytes), 0);
        handle.read_at_exact(&mut self.bytes, 0)?;
        self.handle = Some((rowid, handle));
        Ok(Start { bytes: &self.bytes, is_whole: length <= wanted_bytes })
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
    fn select(&self, rowid: i64) -> Result<Vec<u8>> {
        let sql = format!("SELECT {} FROM {} WHERE rowid = ?", self.name, self.table);
        let bytes = |row: &rusqlite::Row| Ok(row.get_ref(0)?.as_bytes().unwrap_or_default().to_vec());
        Ok(self.connection.prepare_cached(&sql)?.query_row([rowid], bytes)?)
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
        assert_eq!([1, 2, 3, 4].map(|rowid| column.start(rowid).unwrap().bytes.len()), [5, 0, START_BYTES, 0]);
    }
}
