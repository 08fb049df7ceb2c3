//! Follows a table that grows, reading only the rows that are new or may have changed.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Row};
use serde::{Deserialize, Serialize};

use crate::model::message::{Damaged, Key};

/// How many rows before the end each anchor lies. Rows after the first are read again, since agents update them.
const ANCHOR_DISTANCES: [i64; 3] = [32, 1024, 32_768];
const MAX_OPEN_ROWS: usize = 4096;
/// Enough for the latest steps of several sessions that share a table.
const END_ROWS: i64 = 512;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowState {
    Final,
    /// The agent has yet to fill it in, so it is read again next time.
    Open,
}

/// How far a table has been read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tail {
    anchors: Vec<(i64, Key)>,
    open_rows: Vec<i64>,
    last_row: Option<i64>,
}

/// Which rows a first reading covers.
#[derive(Clone, Copy)]
pub enum Share<'a> {
    /// One of the parts into which the reading is split, each for a connection of its own.
    Part {
        index: i64,
        count: i64,
        /// Each table's last row as the first part to ask saw it, so that all agree where they meet.
        last_rows: &'a Mutex<BTreeMap<&'static str, i64>>,
    },
    /// The latest rows, which tell what the agent is doing now.
    End,
}

impl Share<'_> {
    /// The rows after the first number, up to the second.
    fn range(self, table: &'static str, last_row: i64) -> (i64, i64) {
        let Self::Part { index, count, last_rows } = self else {
            return (last_row.saturating_sub(END_ROWS), i64::MAX);
        };
        let last_row = *last_rows.lock().unwrap_or_else(PoisonError::into_inner).entry(table).or_insert(last_row);
        let border = |border_index| match border_index {
            0 => i64::MIN,
            _ if border_index == count => i64::MAX,
            _ => last_row.max(0) / count * border_index,
        };
        (border(index), border(index + 1))
    }
}

impl Tail {
    /// `select` lists the rowid first. Returns how many new rows were damaged.
    pub fn follow(
        &mut self,
        connection: &Connection,
        (table, select): (&Table, &str),
        share: Share,
        mut visit: impl FnMut(&Row) -> Result<RowState, Damaged>,
    ) -> Result<u64> {
        let Table { name, identity, filter, .. } = table;
        let mut identify = connection
            .prepare(&format!("SELECT rowid, {identity} FROM {name} WHERE rowid <= ? ORDER BY rowid DESC LIMIT 1"))?;
        let mut anchor_at = |rowid: i64| {
            let anchor =
                |row: &Row| Ok((row.get::<_, i64>(0)?, Key::of(row.get_ref(1)?.as_bytes().unwrap_or_default())));
            identify.query_row([rowid], anchor).optional()
        };
        let last_row = anchor_at(i64::MAX)?.map(|last| last.0);
        let (start, end) = share.range(name, last_row.unwrap_or(0));
        // Deleting rows frees their numbers for new ones, so go on after the last row known to be in its place.
        let intact = self.anchors.iter().find(|anchor| anchor_at(anchor.0).is_ok_and(|now| now == Some(**anchor)));
        let after = intact.map_or(start, |anchor| anchor.0);

        let still_open = std::mem::take(&mut self.open_rows).into_iter().filter(|&rowid| rowid <= after);
        let (mut query, mut damaged) =
            (connection.prepare(&format!("{select} WHERE rowid > ? AND rowid <= ? AND {filter}"))?, 0);
        for range in still_open.map(|rowid| (rowid - 1, rowid)).chain([(after, end)]) {
            let mut rows = query.query(range)?;
            while let Some(row) = rows.next()? {
                match visit(row) {
                    Ok(RowState::Final) => {}
                    Ok(RowState::Open) => self.open_rows.push(row.get(0)?),
                    Err(Damaged) => damaged += u64::from(Some(row.get(0)?) > self.last_row),
                }
            }
        }
        self.open_rows.drain(..self.open_rows.len().saturating_sub(MAX_OPEN_ROWS));
        let places = ANCHOR_DISTANCES.iter().filter_map(|distance| last_row?.checked_sub(*distance));
        self.anchors = places.filter_map(|rowid| anchor_at(rowid).transpose()).collect::<Result<_, _>>()?;
        self.last_row = last_row;
        Ok(damaged)
    }

    /// Takes in the share that comes before this one.
    pub fn join(&mut self, earlier: Self) {
        self.open_rows.splice(..0, earlier.open_rows);
    }
}
