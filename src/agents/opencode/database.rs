//! The database: `message` with its parts and events in version 1, and `session_message` in version 2.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::parts::{self, PartTable};
use super::reply::{Reply, Shape};
use super::steps::{self, Depth};
use super::{Client, Record, journal, own_totals, set_title};
use crate::agents::shared::titles::is_same_opening;
use crate::ingest::json;
use crate::ingest::sqlite::{Database, DatabaseRule, RowState, Table};
use crate::model::batch::Batch;
use crate::model::calendar::Timestamp;
use crate::model::message::Key;
use crate::model::sink::Sink;
use crate::model::thread::Trust;
use crate::model::timeline::Happening;

const MESSAGE: Table = Table {
    name: "message",
    columns: &["id", "session_id", "data"],
    optional_columns: &[],
    filter: "1",
    identity: "id",
};

const MESSAGE_WITH_PARTS: Table = Table { columns: &["id", "session_id", "data", parts::ROWIDS], ..MESSAGE };

const SESSION_MESSAGE: Table = Table {
    name: "session_message",
    columns: &[
        "id",
        "session_id",
        "data",
        "type",
        "CASE type WHEN 'compaction' THEN (
            SELECT reply.data FROM session_message AS reply
            WHERE reply.session_id = session_message.session_id AND reply.type = 'assistant'
                AND reply.rowid < session_message.rowid
            ORDER BY reply.rowid DESC LIMIT 1
        ) END",
    ],
    ..MESSAGE
};

/// Version 2 copies the rows of `message` under the same ids, but without the total that tells what their output holds.
const UNMIGRATED_SESSION_MESSAGE: Table =
    Table { filter: "NOT EXISTS (SELECT 1 FROM message WHERE message.id = session_message.id)", ..SESSION_MESSAGE };

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tables {
    /// The sessions that have run Claude Code.
    delegating: BTreeSet<Key>,
    /// The keys of the titles that are a first prompt, as after Kilo's migration of old tasks.
    prompt_titles: BTreeSet<Key>,
}

impl DatabaseRule for Tables {
    fn read(&mut self, database: &mut Database, _: &Path, sink: &mut dyn Sink) -> Result<()> {
        self.read_as(Client::OpenCode, database, sink)
    }

    fn join(&mut self, mut earlier: Self, batch: &mut Batch) {
        self.delegating.append(&mut earlier.delegating);
        // A share cannot know of the delegated replies in another.
        let delegating = batch.threads.iter_mut().filter(|thread| self.delegating.contains(&Key::of(&*thread.id)));
        delegating.for_each(|thread| thread.own_totals.clear());
        self.prompt_titles.append(&mut earlier.prompt_titles);
    }
}

impl Tables {
    pub fn read_as(&mut self, client: Client, database: &mut Database, sink: &mut dyn Sink) -> Result<()> {
        database.require_any(&[MESSAGE.name, SESSION_MESSAGE.name])?;
        describe_sessions(database, sink)?;
        read_messages(client, database, &mut self.prompt_titles, sink)?;
        self.read_session_messages(client, database, sink)?;
        if let Some(batch) = sink.counts() {
            batch.prompt_titles.extend(&self.prompt_titles);
            journal::read(client, database, batch)?;
            own_totals::read(database.connection, &self.delegating, batch)?;
        }
        Ok(())
    }

    fn read_session_messages(&mut self, client: Client, database: &mut Database, sink: &mut dyn Sink) -> Result<()> {
        let has_old_rows = database.connection.table_exists(None, MESSAGE.name)?;
        let mut doubtful = Vec::new();
        database.follow(if has_old_rows { &UNMIGRATED_SESSION_MESSAGE } else { &SESSION_MESSAGE }, |row| {
            let (id, session, data) = (row.text(0), row.text(1), row.text(2));
            let record: &Record = &json::parse(&data)?;
            let reply = Reply {
                client,
                shape: Shape::SessionMessage,
                id: &id,
                session: &session,
                record,
                parts: &record.content,
            };
            if record.is_delegated() {
                self.delegating.insert(Key::of(&*session));
            }
            match (row.bytes(3), record.time.created.time()) {
                (b"assistant", at) if has_old_rows && is_copy_with_reasoning(record, at, &session, sink) => {
                    doubtful.push(ForkedRow {
                        id: id.to_string(),
                        session: session.to_string(),
                        data: data.to_string(),
                    });
                }
                (b"assistant", _) => return reply.take(sink),
                (b"compaction", _) => {
                    let previous = row.text(4);
                    let previous = &json::parse(&previous).unwrap_or_default();
                    Reply { shape: Shape::Compaction { previous }, ..reply }.take(sink)?;
                    // Its counts come when it ends, and no time marks that.
                    if !record.status.is("completed") && !record.status.is("failed") {
                        return Ok(RowState::Open);
                    }
                }
                (b"user", Some(at)) => sink.add_prompt(&session, at, || record.text.text().into()),
                (b"idle", Some(at)) => sink.notice(&session, at, || Happening::TurnEnd),
                _ => {}
            }
            Ok(RowState::Final)
        })?;
        take_forked_rows(&doubtful, client, database, sink)
    }
}

fn describe_sessions(database: &Database, sink: &mut dyn Sink) -> Result<()> {
    for table in ["session", "session_v2"] {
        database.each_row(table, &["id", "parent_id", "directory", "title", "time_created"], |row| {
            let thread = sink.thread(&row.text(0));
            thread.set_parent(&row.text(1));
            thread.set_folder(Trust::Usual, &row.text(2));
            set_title(thread, &row.text(3));
            thread.set_started(row.integer(4).and_then(Timestamp::from_millis));
        })?;
    }
    Ok(())
}

fn read_messages(
    client: Client,
    database: &mut Database,
    prompt_titles: &mut BTreeSet<Key>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let mut part_table = PartTable::new(database.connection);
    let has_parts = database.connection.table_exists(None, "part")?;
    let mut outcome = Ok(());
    database.follow(if has_parts { &MESSAGE_WITH_PARTS } else { &MESSAGE }, |row| {
        let (id, session, data) = (&row.text(0), &row.text(1), row.text(2));
        let record = &json::parse(&data)?;
        let depth = Depth::needed_for(record, sink);
        // The reply counts without its parts, and the reading fails at its end.
        let texts = part_table.texts(&row.text(3), depth).map_err(|error| outcome = Err(error)).unwrap_or_default();
        let parts = &steps::parse_parts(texts.iter().map(String::as_str), depth);
        if record.role.is("assistant") {
            return Reply { client, shape: Shape::Message, id, session, record, parts }.take(sink);
        }
        if record.role.is("user") {
            let thread = sink.thread(session);
            let title = thread.title.as_ref().filter(|_| thread.last_prompt_at.is_none()).map(|title| &*title.text);
            let is_prompt = |title: &&str| parts.iter().any(|part| is_same_opening(title, &part.text.text()));
            prompt_titles.extend(title.filter(is_prompt).map(|title| thread.title_key(title)));
            steps::report_user_message(record, parts, session, sink);
        }
        Ok(RowState::Final)
    })?;
    outcome
}

/// A fork's copy of a reply with reasoning. Its original may be a migrated row, which alone tells what the output holds.
struct ForkedRow {
    id: String,
    session: String,
    data: String,
}

fn is_copy_with_reasoning(record: &Record, at: Option<Timestamp>, session: &str, sink: &mut dyn Sink) -> bool {
    !sink.wants_words() && record.tokens.reasoning.0 > 0 && at.is_some() && at < sink.thread(session).started
}

fn take_forked_rows(rows: &[ForkedRow], client: Client, database: &Database, sink: &mut dyn Sink) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut holding_reasoning = HashSet::default();
    database.each_row(MESSAGE.name, &["data"], |row| {
        if let Some(original) = json::parse(&row.text(0)).ok().filter(Record::output_holds_reasoning) {
            holding_reasoning.extend(original.alias());
        }
    })?;
    for ForkedRow { id, session, data } in rows {
        let Ok(record) = &json::parse::<Record>(data) else { continue };
        let holds_reasoning = record.alias().is_ok_and(|alias| holding_reasoning.contains(&alias));
        let shape = if holds_reasoning { Shape::CopyWithReasoning } else { Shape::SessionMessage };
        // If a copy is damaged then so is its original, which has been reported.
        let _ = Reply { client, shape, id, session, record, parts: &record.content }.take(sink);
    }
    Ok(())
}
