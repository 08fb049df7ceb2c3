//! One reading of one log, which needs nothing but the log's cursor and so can run on any thread.

use anyhow::Result;
use foldhash::HashSet;

use super::inventory::log_name;
use super::{Medium, Source, lines};
use crate::ledger::Coverage;
use crate::model::batch::Batch;
use crate::model::log::{self, Cursor, Log, Reader};
use crate::model::message::Key;

pub struct Plan {
    pub source: Source,
    /// The log as the last reading left it.
    pub known: Option<Log>,
}

pub struct Reading {
    pub source: Source,
    /// As this reading leaves it.
    pub log: Log,
    /// After an error, what came before it.
    pub batch: Batch,
    pub coverage: Coverage,
    pub outcome: Result<()>,
    pub size_bytes: u64,
}

impl Source {
    fn reader(&self) -> Reader {
        Reader {
            agent: self.agent.name.into(),
            version: self.agent.reader_version,
            format: self.format.name.into(),
            state_version: self.format.state_version,
        }
    }

    /// Whether a later release has read it.
    pub fn has_older_rule_than(&self, stored: &Reader) -> bool {
        let own = self.reader();
        let has_later_state = stored.format == own.format && stored.state_version > own.state_version;
        stored.agent == own.agent && (stored.version > own.version || stored.version == own.version && has_later_state)
    }

    /// Equals that of its log in history if there is nothing new to read.
    pub fn fingerprint(&self) -> Key {
        log::fingerprint(
            self.stamp,
            [self.agent.name, self.format.name],
            [self.agent.reader_version, self.format.state_version],
        )
    }
}

impl Plan {
    /// Roughly how much there is to read.
    pub fn size_bytes(&self) -> u64 {
        let resumed = self.known.as_ref().filter(|log| log.reader == self.source.reader());
        self.source.stamp.size_bytes.saturating_sub(resumed.map_or(0, |log| log.cursor.stamp.size_bytes))
    }

    pub fn carry_out(self) -> Reading {
        let size_bytes = self.size_bytes();
        let Self { source, known } = self;
        let (reader, medium) = (source.reader(), source.format.medium);
        let is_corrected = |log: &&Log| log.reader.agent != reader.agent || log.reader.version < reader.version;
        let recount = known.as_ref().filter(is_corrected).map(|log| Coverage::Recount {
            is_intact: medium == Medium::Lines && lines::is_intact(&source.path, &log.cursor),
        });
        let mut log = known.unwrap_or_else(|| Log { name: log_name(&source.path), ..Log::default() });
        if log.reader != reader || log.cursor.failure.is_some() {
            log.cursor = Cursor::default();
        }
        if medium == Medium::Document {
            log.cursor = Cursor { stamp: source.stamp, state: log.cursor.state, ..Cursor::default() };
        }
        log.reader = reader;
        log.is_on_disk = true;

        let mut batch = Batch::default();
        batch.line_traces = recount.map(|_| HashSet::default());
        let outcome = (source.format.read)(&source.path, &mut log.cursor, &mut batch);
        let coverage = recount.unwrap_or(match medium {
            Medium::Lines if batch.appended => Coverage::Appended,
            Medium::Lines | Medium::Document if outcome.is_ok() => Coverage::Whole,
            _ => Coverage::SomeRows,
        });
        Reading { source, log, batch, coverage, outcome, size_bytes }
    }
}
