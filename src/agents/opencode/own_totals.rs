//! The counters that OpenCode 2 keeps for each session. They include titles and reverted turns, which no row holds.

use std::collections::BTreeSet;

use anyhow::Result;
use rusqlite::{Connection, Row};

use super::{CLAUDE_CODE_PROVIDER, Record};
use crate::ingest::json;
use crate::model::calendar::Timestamp;
use crate::model::message::{Key, Tokens};
use crate::model::sink::Sink;
use crate::model::thread::{ModelTotal, OwnTotal};

/// The calls of a session that has chosen Claude Code are in that agent's log, so its counters would show them again.
const COUNTERS: &str = "
    SELECT id, cost, tokens_input, tokens_output, tokens_reasoning, tokens_cache_read, tokens_cache_write, time_created,
        (SELECT max(time_created) FROM session_message WHERE session_id = session_v2.id)
    FROM session_v2
    WHERE NOT instr(coalesce(model, ''), ?1) AND NOT EXISTS (
        SELECT 1 FROM session_message WHERE session_id = session_v2.id AND type = 'model-switched' AND instr(data, ?1)
    )";

struct Counters {
    session: String,
    cost_usd: f64,
    tokens: Tokens,
    since: Timestamp,
    after: Timestamp,
}

pub(super) fn read(connection: &Connection, delegating: &BTreeSet<Key>, sink: &mut dyn Sink) -> Result<()> {
    // The query fits only a database of version 2.
    let Ok(mut query) = connection.prepare(COUNTERS) else { return Ok(()) };
    let is_migrated = connection.column_exists(None, "message", "time_created")?;
    let mut rows = query.query([CLAUDE_CODE_PROVIDER])?;
    while let Some(row) = rows.next()? {
        let Some(mut counters) = Counters::of(row) else { continue };
        if is_migrated {
            counters.leave_out_old_messages(connection)?;
        }
        if counters.tokens.total() > 0 && !delegating.contains(&Key::of(&counters.session)) {
            sink.thread(&counters.session).add_own_total(OwnTotal {
                cost_usd: counters.cost_usd,
                tokens: counters.tokens.total(),
                models: vec![ModelTotal { tokens: counters.tokens, ..ModelTotal::default() }],
                is_of_one_thread: true,
                since: counters.since,
                after: counters.after,
            });
        }
    }
    Ok(())
}

impl Counters {
    fn of(row: &Row) -> Option<Self> {
        let count = |column| u64::try_from(row.get::<_, i64>(column).ok()?).ok();
        let time = |column| Timestamp::from_millis(row.get(column).ok()?);
        let output = count(3)?.saturating_add(count(4)?);
        let since = time(7)?;
        Some(Self {
            session: row.get(0).ok()?,
            cost_usd: row.get(1).unwrap_or_default(),
            tokens: Tokens { input: count(2)?, output, cache_read: count(5)?, cache_write: count(6)? },
            since,
            after: time(8).unwrap_or(since).max(since),
        })
    }

    /// The counters of a migrated session start as the plain sum of its old rows, with a fork's copies and with
    /// reasoning that the output already held. Only what was added since says anything about unlogged calls.
    fn leave_out_old_messages(&mut self, connection: &Connection) -> Result<()> {
        let mut query = connection.prepare_cached("SELECT max(time_created) FROM message WHERE session_id = ?")?;
        let last_old = query.query_row([&self.session], |row| Ok(row.get(0).ok()))?.and_then(Timestamp::from_millis);
        let Some(last_old) = last_old else { return Ok(()) };
        if last_old >= self.after {
            self.tokens = Tokens::default();
            return Ok(());
        }
        self.since = self.since.max(last_old.next());
        let mut query = connection.prepare_cached("SELECT data FROM message WHERE session_id = ?")?;
        for data in query.query_map([&self.session], |row| row.get::<_, String>(0))?.flatten() {
            let record: Record = json::parse(&data).unwrap_or_default();
            let reasoning = Tokens { output: record.tokens.reasoning.0, ..Tokens::default() };
            self.tokens = self.tokens.zip(record.stored_tokens().plus(reasoning), u64::saturating_sub);
            self.cost_usd = (self.cost_usd - record.cost.parse::<f64>().unwrap_or_default()).max(0.0);
        }
        Ok(())
    }
}
