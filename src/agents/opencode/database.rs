//! The database: `message` with its parts and events in version 1, and `session_message` in version 2.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::reply::{Reply, Shape};
use super::steps::{self, Depth};
use super::{Client, Part, Record, own_totals, set_title};
use crate::ingest::json::{self, records};
use crate::ingest::sqlite::{Cells, Database, DatabaseRule, RowState, Table};
use crate::model::batch::Batch;
use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key};
use crate::model::thread::Trust;
use crate::model::timeline::Happening;

const MESSAGE: Table = Table {
    name: "message",
    columns: &["id", "session_id", "data"],
    optional_columns: &[],
    filter: "1",
    identity: "id",
};

/// JSON never holds this character unescaped.
const PART_SEPARATOR: u8 = 30;
const MESSAGE_WITH_PARTS: Table = Table {
    columns: &[
        "id",
        "session_id",
        "data",
        "(SELECT group_concat(part.data, char(30)) FROM part WHERE part.message_id = message.id)",
    ],
    ..MESSAGE
};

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

/// A revert deletes messages that were billed. Only their events remain.
const EVENT: Table = Table { name: "event", columns: &["data"], filter: "type = 'message.updated.1'", ..MESSAGE };

/// A reply's counts are journalled right after the part that ends its step.
const EVENT_WITH_STEP: Table = Table {
    columns: &[
        "data",
        "CASE WHEN instr(data, 'kilo\"') THEN (
            SELECT step.data FROM event AS step
            WHERE step.aggregate_id = event.aggregate_id AND step.type = 'message.part.updated.1'
                AND step.seq < event.seq
            ORDER BY step.seq DESC LIMIT 1
        ) END",
    ],
    ..EVENT
};

records! {
    Event<'a> {
        "info" => info: Record<'a>,
        "part" => part: Part<'a>,
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tables {
    /// The sessions that have run Claude Code.
    delegating: BTreeSet<Key>,
}

impl DatabaseRule for Tables {
    fn read(&mut self, database: &mut Database, _: &Path, batch: &mut Batch) -> Result<()> {
        self.read_as(Client::OpenCode, database, batch)
    }
}

impl Tables {
    pub fn read_as(&mut self, client: Client, database: &mut Database, batch: &mut Batch) -> Result<()> {
        database.require_any(&[MESSAGE.name, SESSION_MESSAGE.name])?;
        describe_sessions(database, batch)?;
        let has_parts = database.connection.table_exists(None, "part")?;
        let messages = if has_parts { &MESSAGE_WITH_PARTS } else { &MESSAGE };
        database.follow(messages, |row| take_message(row, client, batch))?;
        self.read_session_messages(client, database, batch)?;
        if batch.timeline.is_none() {
            read_events(client, database, batch)?;
            own_totals::read(&database.connection, &self.delegating, batch)?;
        }
        Ok(())
    }

    fn read_session_messages(&mut self, client: Client, database: &mut Database, batch: &mut Batch) -> Result<()> {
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
                (b"assistant", at) if has_old_rows && is_copy_with_reasoning(record, at, &session, batch) => {
                    doubtful.push(ForkedRow {
                        id: id.to_string(),
                        session: session.to_string(),
                        data: data.to_string(),
                    });
                }
                (b"assistant", _) => return reply.take(batch),
                (b"compaction", _) => {
                    let previous = row.text(4);
                    let previous = &json::parse(&previous).unwrap_or_default();
                    Reply { shape: Shape::Compaction { previous }, ..reply }.take(batch)?;
                    // Its counts come when it ends, and no time marks that.
                    if !record.status.is("completed") && !record.status.is("failed") {
                        return Ok(RowState::Open);
                    }
                }
                (b"user", Some(at)) => batch.add_prompt(&session, at, || record.text.text().into()),
                (b"idle", Some(at)) => batch.notice(&session, at, || Happening::TurnEnd),
                _ => {}
            }
            Ok(RowState::Final)
        })?;
        take_forked_rows(&doubtful, client, database, batch)
    }
}

fn describe_sessions(database: &Database, batch: &mut Batch) -> Result<()> {
    for table in ["session", "session_v2"] {
        database.each_row(table, &["id", "parent_id", "directory", "title", "time_created"], |row| {
            let thread = batch.thread(&row.text(0));
            thread.set_parent(&row.text(1));
            thread.set_folder(Trust::Usual, &row.text(2));
            set_title(thread, &row.text(3));
            thread.set_started(row.integer(4).and_then(Timestamp::from_millis));
        })?;
    }
    Ok(())
}

fn take_message(row: Cells, client: Client, batch: &mut Batch) -> Result<RowState, Damaged> {
    let (session, data, part_texts) = (&row.text(1), row.text(2), row.text(3));
    let record = &json::parse(&data)?;
    let parts = &steps::parse_parts(split_parts(&part_texts), Depth::needed_for(record, batch));
    if record.role.is("assistant") {
        return Reply { client, shape: Shape::Message, id: &row.text(0), session, record, parts }.take(batch);
    }
    if record.role.is("user") {
        steps::report_user_message(record, parts, session, batch);
    }
    Ok(RowState::Final)
}

/// Several times faster than `str::split`, which counts here because parts are most of a database.
fn split_parts(joined: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr_iter(PART_SEPARATOR, joined.as_bytes()).chain([joined.len()]);
    ends.map(move |end| &joined[std::mem::replace(&mut start, end + 1)..end])
}

fn read_events(client: Client, database: &mut Database, batch: &mut Batch) -> Result<()> {
    if !database.connection.table_exists(None, MESSAGE.name)? {
        return Ok(());
    }
    let mut user_messages = BTreeMap::new();
    database.follow(if client == Client::Kilo { &EVENT_WITH_STEP } else { &EVENT }, |row| {
        let (data, step) = (row.text(0), row.text(1));
        let record = &json::parse::<Event>(&data)?.info;
        if record.role.is("assistant") {
            let (id, session) = (&record.id.text(), &record.session_id.text());
            let is_own_step = |part: &Part| part.kind.is("step-finish") && part.message_id.is(id);
            let step = json::parse::<Event>(&step).ok().map(|event| event.part).filter(is_own_step);
            Reply { client, shape: Shape::Message, id, session, record, parts: step.as_slice() }.take(batch)?;
        } else if let Some(at) = record.time.created.time() {
            user_messages.insert(record.id.text().into_owned(), (record.session_id.text().into_owned(), at));
        }
        Ok(RowState::Final)
    })?;
    // Only its parts tell a prompt from a message that the client wrote. Where they are gone, it was most likely one.
    for (id, (session, at)) in user_messages {
        if !database.connection.prepare_cached("SELECT 1 FROM message WHERE id = ?")?.exists([id])? {
            batch.add_prompt(&session, at, String::new);
        }
    }
    Ok(())
}

/// A fork's copy of a reply with reasoning. Its original may be a migrated row, which alone tells what the output holds.
struct ForkedRow {
    id: String,
    session: String,
    data: String,
}

fn is_copy_with_reasoning(record: &Record, at: Option<Timestamp>, session: &str, batch: &mut Batch) -> bool {
    batch.timeline.is_none() && record.tokens.reasoning.0 > 0 && at.is_some() && at < batch.thread(session).started
}

fn take_forked_rows(rows: &[ForkedRow], client: Client, database: &Database, batch: &mut Batch) -> Result<()> {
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
        let _ = Reply { client, shape, id, session, record, parts: &record.content }.take(batch);
    }
    Ok(())
}
