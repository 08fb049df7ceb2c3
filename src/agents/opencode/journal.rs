//! The journal of version 1. A revert deletes messages that were billed, and only their events remain.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::Connection;

use super::reply::{Reply, Shape};
use super::{Client, Part, Record};
use crate::ingest::json::{self, records};
use crate::ingest::sqlite::{Database, RowState, Table};
use crate::model::sink::Sink;

const EVENT: Table = Table {
    name: "event",
    columns: &["data"],
    optional_columns: &[],
    filter: "type = 'message.updated.1'",
    identity: "id",
};

/// A reply's counts are journalled right after the part that ends its step.
const COLUMNS_WITH_STEP: &[&str] = &[
    "data",
    "CASE WHEN instr(data, 'kilo\"') THEN (
        SELECT step.data FROM event AS step
        WHERE step.aggregate_id = event.aggregate_id AND step.type = 'message.part.updated.1' AND step.seq < event.seq
        ORDER BY step.seq DESC LIMIT 1
    ) END",
];

/// The journal is half of a database, and only repeats the messages of a session that has lost none. An event that is
/// passed over is never needed later, because its message's row is read at the same time. A revert journals its
/// removals, and deleting rows in any other way shows in the session's last message being gone.
const OF_SESSIONS_WITH_LOSSES: &str = "type = 'message.updated.1' AND aggregate_id IN (
    -- This leaps from session to session in the index, where DISTINCT would go through every event.
    WITH RECURSIVE journal (aggregate_id) AS (
        SELECT min(aggregate_id) FROM event
        UNION ALL
        SELECT (SELECT min(aggregate_id) FROM event WHERE aggregate_id > journal.aggregate_id) FROM journal
        WHERE aggregate_id IS NOT NULL
    )
    SELECT aggregate_id FROM journal
    WHERE EXISTS (SELECT 1 FROM event WHERE aggregate_id = journal.aggregate_id AND type = 'message.removed.1')
    OR NOT EXISTS (SELECT 1 FROM message WHERE id = (
        SELECT CASE WHEN json_valid(data) THEN data ->> '$.info.id' END FROM event
        WHERE aggregate_id = journal.aggregate_id AND type = 'message.updated.1' ORDER BY seq DESC LIMIT 1
    ))
)";

records! {
    Event<'a> {
        "info" => info: Record<'a>,
        "part" => part: Part<'a>,
    }
}

/// Without this index, looking for a session's removals would take longer than reading all events.
fn can_find_losses(connection: &Connection) -> Result<bool> {
    Ok(connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'event_aggregate_type_seq_idx'")?.exists([])?)
}

pub(super) fn read(client: Client, database: &mut Database, sink: &mut dyn Sink) -> Result<()> {
    let connection = database.connection;
    if !connection.table_exists(None, "message")? {
        return Ok(());
    }
    let events = Table {
        columns: if client == Client::Kilo { COLUMNS_WITH_STEP } else { EVENT.columns },
        filter: if can_find_losses(connection)? { OF_SESSIONS_WITH_LOSSES } else { EVENT.filter },
        ..EVENT
    };
    let mut user_messages = BTreeMap::new();
    database.follow(&events, |row| {
        let (data, step) = (row.text(0), row.text(1));
        let record = &json::parse::<Event>(&data)?.info;
        if record.role.is("assistant") {
            let (id, session) = (&record.id.text(), &record.session_id.text());
            let is_own_step = |part: &Part| part.kind.is("step-finish") && part.message_id.is(id);
            let step = json::parse::<Event>(&step).ok().map(|event| event.part).filter(is_own_step);
            Reply { client, shape: Shape::Message, id, session, record, parts: step.as_slice() }.take(sink)?;
        } else if let Some(at) = record.time.created.time() {
            user_messages.insert(record.id.text().into_owned(), (record.session_id.text().into_owned(), at));
        }
        Ok(RowState::Final)
    })?;
    // Only its parts tell a prompt from a message that the client wrote. Where they are gone, it was most likely one.
    for (id, (session, at)) in user_messages {
        if !connection.prepare_cached("SELECT 1 FROM message WHERE id = ?")?.exists([id])? {
            sink.add_prompt(&session, at, String::new);
        }
    }
    Ok(())
}
