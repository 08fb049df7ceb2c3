//! Threads' names outside their rollouts. Either place can be the only one that has a name.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::ingest::json::{Raw, records};
use crate::ingest::lines::LineRule;
use crate::ingest::sqlite::{Database, DatabaseRule};
use crate::model::message::Damaged;
use crate::model::sink::Sink;
use crate::model::thread::Trust;

records! {
    Naming<'a> {
        "id" => id: Raw<'a>,
        "thread_name" => thread_name: Raw<'a>,
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Index;

impl LineRule for Index {
    type Line<'a> = Naming<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        !line.is_empty()
    }

    fn take(&mut self, line: &Naming, _: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        sink.thread(&line.id.text()).set_title(Trust::Usual, &line.thread_name.text());
        Ok(())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct State;

impl DatabaseRule for State {
    const CAN_BE_SPLIT: bool = false;

    /// The column `title` is left alone, because it holds the first prompt.
    fn read(&mut self, database: &mut Database, _: &Path, sink: &mut dyn Sink) -> Result<()> {
        database.each_row("threads", &["id", "name"], |row| {
            if !row.bytes(1).is_empty() {
                sink.thread(&row.text(0)).set_title(Trust::Usual, &row.text(1));
            }
        })
    }
}
