//! The ledger's calls, and what a session's running total holds beyond them.

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::{Connection, Row};

use super::Session;
use crate::agents::shared::sessions::MESSAGES;
use crate::ingest::sqlite::{Database, Table};
use crate::model::calendar::Timestamp;
use crate::model::message::{Key, Marks, Message, Tokens};
use crate::model::sink::{self, Place, Sink};

pub(super) const TABLE: Table = Table {
    name: "usage_ledger",
    columns: &["rowid", "session_id", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"],
    ..MESSAGES
};

/// The version of the schema that brought the ledger.
const FIRST_VERSION: i64 = 15;

/// A row that is carried forward repeats the total from before the ledger, without its model or date.
const CALLS: &str = "
    SELECT input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, id, created_timestamp, model, is_compaction
    FROM usage_ledger WHERE session_id = ? AND cost_source IS NOT 'carried_forward'";

/// The whole prompt, the output, cache reads and cache writes.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts(pub [u64; 4]);

impl Counts {
    fn tokens(self) -> Tokens {
        let [prompt, output, cache_read, cache_write] = self.0;
        Tokens::from_whole_prompt(prompt, cache_read, cache_write, output)
    }

    pub fn prompt_and_output(self) -> (u64, u64) {
        (self.0[0], self.0[1])
    }

    fn minus(self, other: Self) -> Self {
        Self(std::array::from_fn(|kind| self.0[kind].saturating_sub(other.0[kind])))
    }
}

pub(super) struct Call {
    pub key: Key,
    pub counts: Counts,
    /// The ledger has none. It is filled in from the reply, where that is still there.
    pub provider: Option<String>,
    row: i64,
    at: Timestamp,
    model: String,
    is_compaction: bool,
}

impl Call {
    fn of(row: &Row, session: &Session) -> Option<Self> {
        let count = |column| u64::try_from(row.get::<_, Option<i64>>(column).ok()?.unwrap_or(0)).ok();
        let at = Timestamp::from_seconds(row.get(5).ok()?)?;
        Some(Self {
            key: Key::of(&session.thread).and_numbers([count(4)?, at.millis() as u64]),
            counts: Counts([count(0)?, count(1)?, count(2)?, count(3)?]),
            provider: None,
            row: row.get(4).ok()?,
            at,
            model: row.get(6).unwrap_or_else(|_| session.model.clone()),
            is_compaction: row.get(7).unwrap_or_default(),
        })
    }
}

/// When the database got its ledger. That is never, if it has none.
pub(super) fn since(database: &Database) -> Result<Timestamp> {
    if !database.connection.table_exists(None, TABLE.name)? {
        return Ok(Timestamp::MAX);
    }
    let mut times = Vec::new();
    database.each_row("schema_version", &["version", "applied_at"], |row| {
        times.extend(Timestamp::parse(&row.text(1)).filter(|_| row.integer(0) >= Some(FIRST_VERSION)));
    })?;
    Ok(times.into_iter().min().unwrap_or(Timestamp::MIN))
}

/// Oldest first, and without damaged rows.
pub(super) fn calls(connection: &Connection, session: &Session) -> Result<Vec<Call>> {
    if !connection.table_exists(None, TABLE.name)? {
        return Ok(Vec::new());
    }
    let mut query = connection.prepare_cached(CALLS)?;
    let rows = query.query_map([&session.id], |row| Ok(Call::of(row, session)))?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

/// These providers run another agent, which keeps its own log of the same calls.
fn runs_an_agent(provider: &str) -> bool {
    matches!(provider, "claude-code" | "codex" | "gemini-cli") || provider.ends_with("-acp")
}

/// `last_counted` is the last row that an earlier reading saw.
pub(super) fn count(calls: &[Call], last_counted: Option<i64>, session: &Session, sink: &mut dyn Sink) {
    // Of the calls of one model that name a provider, the first counts.
    let providers: HashMap<_, _> =
        calls.iter().rev().filter_map(|call| Some((&call.model, call.provider.as_ref()?))).collect();
    // Without its reply, nothing can be learned about a call that was not known better then.
    for call in calls.iter().filter(|call| call.provider.is_some() || Some(call.row) > last_counted) {
        // A compaction has no reply, and `/clear` deletes them. Another call of the same model then knows best.
        let like_it = || providers.get(&call.model).copied();
        let provider = call.provider.as_ref().or_else(like_it).unwrap_or(&session.provider);
        let tokens = call.counts.tokens();
        if let Ok(message) = Message::new(call.key, call.at, tokens)
            && tokens.total() > 0
            && !runs_an_agent(provider)
        {
            let place = Place { thread: &session.thread, model: &call.model, provider, ..Place::default() };
            sink.add_row(place, Message { marks: Marks::COMPACTION.when(call.is_compaction), ..message });
        }
    }
}

/// Usage from before the ledger. Nothing says how many calls it took, so it counts as one.
pub(super) fn count_remainder(calls: &[Call], session: &Session, sink: &mut dyn Sink) {
    let remainder = calls.iter().fold(session.total, |rest, call| rest.minus(call.counts)).tokens();
    // The session may have changed its provider since, so the oldest call knows best whether another agent ran.
    let oldest_provider = calls.iter().find_map(|call| call.provider.as_ref()).unwrap_or(&session.provider);
    if remainder.total() > 0 && !runs_an_agent(oldest_provider) {
        let Session { thread, model, provider, .. } = session;
        let place = Place { thread, model, provider, ..Place::default() };
        let call = sink::Call { place, at: session.created_at, tools: Vec::new() };
        // A total too large to be true is left out, and costs the other sessions nothing.
        let _ = sink.add_running_total(Key::of(thread), remainder, &[call], session.updated_at);
        if let Some(total) = sink.counts().and_then(|batch| batch.last_total(Key::of(thread))) {
            // Old clients did not keep the cached tokens apart.
            total.marks = Marks::UNKNOWN_CALLS | Marks::CACHE_IN_INPUT.when(remainder.input == remainder.prompt());
        }
    }
}
