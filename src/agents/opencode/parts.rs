//! Loads a message's parts from the database, each no further than it is needed.

use anyhow::Result;
use rusqlite::{Connection, Statement};

use super::steps::{Depth, Opening};
use crate::ingest::column::Column;

pub(super) struct PartTable<'a> {
    /// `None` if the database has no parts.
    rows_of_message: Option<Statement<'a>>,
    data: Column<'a>,
}

impl<'a> PartTable<'a> {
    pub fn new(connection: &'a Connection) -> Result<Self> {
        let prepare = || connection.prepare("SELECT rowid FROM part WHERE message_id = ?");
        let rows_of_message = connection.table_exists(None, "part")?.then(prepare).transpose()?;
        Ok(Self { rows_of_message, data: Column::new(connection, "part", "data") })
    }

    /// What `steps::parse_parts` needs for this depth.
    pub fn texts(&mut self, message: &str, depth: Depth) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        let Some(query) = &mut self.rows_of_message else { return Ok(texts) };
        let mut rows = query.query([message])?;
        while let Some(row) = rows.next()? {
            let rowid = row.get(0)?;
            if depth == Depth::Names {
                let start = self.data.start(rowid)?;
                match Opening::of(&start) {
                    Some(part) if part.kind.is("tool") => {
                        texts.push(start.into());
                        continue;
                    }
                    Some(part) if !part.kind.is("step-finish") => continue,
                    _ => {}
                }
            }
            texts.push(self.data.whole(rowid)?);
        }
        Ok(texts)
    }
}
