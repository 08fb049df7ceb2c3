//! One reading of one log, which needs nothing but the log's cursor and so can run on any thread.

use anyhow::Result;
use foldhash::HashSet;

use super::{Medium, Source, lines};
use crate::batch::Batch;
use crate::log::Cursor;

pub struct Plan {
    pub source: Source,
    /// Where the last reading ended, and the version of its reader.
    pub known: Option<(Cursor, u32)>,
    /// Roughly how much there is to read.
    pub size_bytes: u64,
    pub wants_traces: bool,
}

pub struct Reading {
    pub plan: Plan,
    pub cursor: Cursor,
    /// After an error, what came before it.
    pub batch: Batch,
    pub outcome: Result<()>,
    pub replaces: Option<OutdatedReading>,
}

/// A reading of the same log under another rule.
pub struct OutdatedReading {
    /// Whether the file has only grown since.
    pub is_intact: bool,
}

impl Plan {
    pub fn carry_out(self) -> Reading {
        let Source { path, agent, format, stamp } = &self.source;
        let (mut cursor, replaces) = match &self.known {
            Some((cursor, version)) if *version == agent.reader_version => (cursor.clone(), None),
            Some((cursor, _)) => {
                let is_intact = format.medium == Medium::Lines && lines::is_intact(path, cursor);
                (Cursor::default(), Some(OutdatedReading { is_intact }))
            }
            None => (Cursor::default(), None),
        };
        if format.medium == Medium::Document {
            cursor = Cursor { stamp: *stamp, ..Cursor::default() };
        }
        let mut batch = Batch::default();
        batch.line_traces = (self.wants_traces || replaces.is_some()).then(HashSet::default);
        let outcome = (format.read)(path, &mut cursor, &mut batch);
        Reading { plan: self, cursor, batch, outcome, replaces }
    }
}
