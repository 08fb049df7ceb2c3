//! Loads a message's parts from the database, each no further than it is needed.

use anyhow::Result;
use rusqlite::Connection;

use super::steps::{Depth, Opening, names_model};
use crate::ingest::column::Column;
use crate::system::files;

/// For a query on `message`.
pub(super) const ROWIDS: &str = "(SELECT group_concat(part.rowid) FROM part WHERE part.message_id = message.id)";

pub(super) struct PartTable<'a>(Column<'a>);

impl<'a> PartTable<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self(Column::new(connection, "part", "data"))
    }

    /// What `steps::parse_parts` needs for this depth, of the parts in `ROWIDS`.
    pub fn texts(&mut self, rowids: &str, depth: Depth) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        for rowid in rowids.split([',']).filter_map(|rowid| rowid.parse().ok()) {
            if depth == Depth::Names {
                let start = self.0.start(rowid)?;
                match Opening::of(start.bytes) {
                    Some(Opening::Tool { .. }) => {
                        texts.push(files::as_text(start.bytes).into());
                        continue;
                    }
                    Some(Opening::StepEnd) if start.is_whole && !names_model(start.bytes) => continue,
                    Some(Opening::Other) => continue,
                    Some(Opening::StepEnd) | None => {}
                }
            }
            texts.push(self.0.whole(rowid)?);
        }
        Ok(texts)
    }
}
