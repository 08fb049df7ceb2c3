//! The store has one row for each call. It names no tools, so the reader of events looks its replies up here.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::thread_id;
use crate::ingest::sqlite::{self, Cells, Database, DatabaseRule, RowState, Table};
use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::sink::{Place, Sink};
use crate::model::thread::Trust;

const CALLS: Table = Table {
    name: "assistant_usage_events",
    columns: &["id", "session_id", "model", "created_at", "input_tokens", "output_tokens"],
    optional_columns: &["cache_read_tokens", "cache_write_tokens", "agent_id", "initiator"],
    filter: "1",
    identity: "session_id || created_at",
};

pub struct Call {
    pub subagent: String,
    pub model: String,
    pub message: Message,
}

impl Call {
    fn of(row: Cells) -> Result<Self, Damaged> {
        let at = Timestamp::parse(&row.text(3)).ok_or(Damaged)?;
        let tokens = Tokens::from_whole_prompt(row.count(4)?, row.count(6)?, row.count(7)?, row.count(5)?);
        let key = Key::of(row.bytes(1)).and(row.bytes(3)).and_numbers([row.count(0)?]);
        let marks = Marks::COMPACTION.when(row.bytes(9) == b"compaction");
        let message = Message { marks, ..Message::new(key, at, tokens)? };
        Ok(Self { subagent: row.text(8).into(), model: row.text(2).into(), message })
    }

    pub fn add_to(&self, session: &str, branch: &str, sink: &mut dyn Sink) {
        sink.thread(session).set_listed_from(Some(self.message.at));
        let thread = thread_id(sink, session, &self.subagent);
        sink.add_row(Place { thread: &thread, model: &self.model, branch, ..Place::default() }, self.message);
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Store;

impl DatabaseRule for Store {
    fn read(&mut self, database: &mut Database, _: &Path, sink: &mut dyn Sink) -> Result<()> {
        database.require_any(&["sessions", CALLS.name])?;
        let mut branches = foldhash::HashMap::default();
        database.each_row("sessions", &["id", "cwd", "branch"], |row| {
            sink.thread(&row.text(0)).set_folder(Trust::Usual, &row.text(1));
            branches.insert(Key::of(row.bytes(0)), row.text(2).into_owned());
        })?;
        database.follow(&CALLS, |row| {
            let branch = branches.get(&Key::of(row.bytes(1))).map_or("", String::as_str);
            Call::of(row)?.add_to(&row.text(1), branch, sink);
            Ok(RowState::Final)
        })
    }
}

/// The calls of the session whose event log this is, oldest first. They add no lines, since the store counts those.
/// A store that cannot be read gives none, and its own reading says why.
pub fn calls_of(session: &str, events: &Path) -> Vec<Call> {
    // The log is `<home>/session-state/<session>/events.jsonl`.
    let store = events.ancestors().nth(3).map(|home| home.join("session-store.db"));
    let Some(store) = store.filter(|store| store.is_file()) else { return Vec::new() };
    let rows = sqlite::look_up(&store, &CALLS, ("session_id", session), |row| Call::of(row).ok());
    let mut calls = rows.unwrap_or_default();
    for call in &mut calls {
        call.message.lines = 0;
        call.message.every_line = Tokens::default();
    }
    calls.sort_by_key(|call| call.message.at);
    calls
}
