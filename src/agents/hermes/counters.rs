//! The running totals, and the replies that each of them covers.

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::{Connection, Row};

use super::steps::{Role, Step, first_codex_reply};
use super::{Session, text, time};
use crate::agents::shared::sessions::select;
use crate::agents::shared::turns::{call_key, subagent_thread};
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::message::{Key, Marks, Message, Tokens};
use crate::model::overlap::Overlap;
use crate::model::sink::{Call, Place, Sink};
use crate::model::text::name;

/// More calls than this in one counter are damage, and would take all memory.
const MAX_CALLS: u64 = 1 << 20;

/// Hermes calls any endpoint of one's own `custom`. These addresses say what it is.
const ENDPOINTS: &[(&str, &str)] = &[(":11434", "ollama"), (":1234/", "lmstudio"), ("//openrouter.ai", "openrouter")];

pub(super) struct Counter {
    model: String,
    provider: String,
    address: String,
    mode: String,
    /// Empty for the agent's own calls. Otherwise it names a side call, such as `title_generation`.
    task: String,
    /// Zero where the client did not count them.
    calls: usize,
    tokens: Tokens,
    first_seen: Timestamp,
    /// Old clients do not keep it.
    last_seen: Option<Timestamp>,
    /// It is the rest of a session's own row, whose key a row by route has taken over.
    is_beside_upgraded: bool,
}

/// A session's own row has the total of the agent's own calls. Newer clients also split that by route in another table,
/// but not always all of it, so the row counts as far as it exceeds those.
pub(super) fn by_session(connection: &Connection) -> Result<HashMap<String, Vec<Counter>>> {
    let mut by_session: HashMap<String, Vec<Counter>> = HashMap::default();
    if connection.table_exists(None, "session_model_usage")? {
        for (session, route) in read(connection, "session_model_usage", "session_id", "first_seen")? {
            by_session.entry(session).or_default().push(route);
        }
    }
    // Where a session went back to an earlier route, the route in between claims its replies first.
    for routes in by_session.values_mut() {
        routes.sort_by_key(|route| route.last_seen.map(|last| last.millis_since(route.first_seen)));
    }
    for (session, mut rest) in read(connection, "sessions", "id", "started_at")? {
        let counters = by_session.entry(session).or_default();
        for route in counters.iter().filter(|route| route.task.is_empty()) {
            rest.tokens = rest.tokens.above(route.tokens);
            rest.calls = rest.calls.saturating_sub(route.calls);
            rest.is_beside_upgraded |= route.first_seen == rest.first_seen;
        }
        counters.push(rest);
    }
    by_session.values_mut().for_each(|counters| counters.retain(|counter| counter.tokens.total() > 0));
    Ok(by_session)
}

/// A table's counters, each with its session. `session` and `first_seen` name columns.
fn read(connection: &Connection, table: &str, session: &str, first_seen: &str) -> Result<Vec<(String, Counter)>> {
    let route = ["model", "billing_provider", "billing_base_url", "billing_mode", "task"];
    let counts = ["api_call_count", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"];
    let columns = [&route[..], &counts, &[first_seen, "last_seen", session]].concat();
    let mut query = connection.prepare(&select(connection, table, &columns)?)?;
    let rows = query.query_map([], |row| Ok(Counter::of(row).map(|counter| (text(row, 12), counter))))?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

/// Leaves a counter to Codex from this time on, also where an older release or an import has counted it already.
fn hand_over(counter: Key, place: Place, at: Timestamp, sink: &mut dyn Sink) {
    if let Ok(empty) = Message::new(counter.and("handed over"), at, Tokens::default()) {
        sink.add_row(place, Message { marks: Marks::SUBTOTAL, calls: 0, ..empty });
        sink.set_overlap(empty.key, Overlap::HandedOver);
    }
}

impl Counter {
    fn of(row: &Row) -> Option<Self> {
        let count = |column| u64::try_from(row.get::<_, Option<i64>>(column).ok()?.unwrap_or(0)).ok();
        Some(Self {
            model: text(row, 0),
            provider: text(row, 1),
            address: text(row, 2),
            mode: text(row, 3),
            task: text(row, 4),
            calls: count(5)?.min(MAX_CALLS) as usize,
            tokens: Tokens { input: count(6)?, output: count(7)?, cache_read: count(8)?, cache_write: count(9)? },
            first_seen: time(row, 10).or_else(|| time(row, 11))?,
            last_seen: time(row, 11),
            is_beside_upgraded: false,
        })
    }

    pub fn fingerprint(earlier: Key, counter: &Self) -> Key {
        earlier.and_numbers(counter.tokens.kinds())
    }

    /// An upgrade moves the old counter to a row that starts with its session. It keeps its key, and counts once.
    fn key(&self, thread: &str, session: &Session) -> Key {
        let own = Key::of(thread);
        if self.is_beside_upgraded {
            return own.and("rest");
        }
        if self.task.is_empty() && Some(self.first_seen) == session.started_at {
            return own;
        }
        [&self.model, &self.provider, &self.address, &self.mode, &self.task].into_iter().fold(own, Key::and)
    }

    fn provider(&self) -> &str {
        match &*self.provider {
            "custom" | "auto" | "" => {
                let known = ENDPOINTS.iter().find(|(address, _)| self.address.contains(address));
                known.map_or("custom", |(_, provider)| provider)
            }
            named => named,
        }
    }

    /// An upgrade puts the session's end in its place, and an old client nothing.
    fn last_move(&self, session: &Session) -> Option<Timestamp> {
        self.last_seen.filter(|_| self.last_seen != session.ended_at)
    }

    /// Adds the total, and ties each reply that it covers to its message.
    pub fn count(&self, session: &Session, steps: &mut [Step], sink: &mut dyn Sink) {
        let is_own = self.task.is_empty();
        let last_seen = self.last_seen.or(steps.iter().map(|step| step.at).max()).unwrap_or(self.first_seen);
        let key = self.key(&session.thread, session);
        let place = Place {
            thread: &session.thread,
            model: &self.model,
            provider: self.provider(),
            branch: &session.branch,
            ..Place::default()
        };
        // Codex's log has every call of the turns that ran through its app server.
        if is_own
            && self.provider.starts_with("openai")
            && let Some(at) = first_codex_reply(steps, self.first_seen..=last_seen, self.last_move(session))
        {
            return hand_over(key, place, at, sink);
        }
        let replies = if is_own { self.replies(last_seen, session, steps) } else { vec![None; self.calls.max(1)] };
        for (call, reply) in replies.iter().enumerate() {
            if let Some(index) = *reply {
                steps[index].message.get_or_insert(call_key(key, call));
            }
        }
        if sink.wants_words() {
            return;
        }
        let thread =
            if is_own { &session.thread } else { &subagent_thread(sink, &session.thread, &self.task, &self.task) };
        let place = Place { thread, ..place };
        let call = |(call, reply): (usize, &Option<usize>)| {
            let reply = reply.map(|index| &steps[index]);
            let tools = reply.filter(|step| step.message == Some(call_key(key, call))).map(Step::tool_names);
            Call { place, at: reply.map_or(last_seen, |step| step.at), tools: tools.unwrap_or_default() }
        };
        let calls: Vec<Call> = replies.iter().enumerate().map(call).collect();
        // A total too large to be true is left out, and costs the other sessions nothing.
        let _ = sink.add_running_total(key, self.tokens, &calls, last_seen);

        let Some(batch) = sink.counts() else { return };
        // The first rule knew a session by its id alone, and took a total without a number of calls for one call.
        let former_thread = name(&thread.replacen(&session.thread, &session.id, 1));
        let is_renamed = session.thread != session.id;
        if is_renamed || self.calls == 0 {
            batch.void_shares.insert(former_thread.clone());
        }
        if let Some(total) = batch.last_total(key) {
            total.marks = Marks::UNKNOWN_CALLS.when(self.calls == 0 && replies == [None]);
            total.former = is_renamed.then(|| (former_thread, self.key(&session.id, session)));
        }
    }

    /// For each call, the index of the reply that dates it. Their numbers differ where replies were copied or deleted.
    fn replies(&self, last_seen: Timestamp, session: &Session, steps: &[Step]) -> Vec<Option<usize>> {
        let span = self.first_seen..=last_seen.plus(SECOND_MS);
        let is_free = |step: &Step| step.role == Role::Assistant && step.message.is_none() && span.contains(&step.at);
        let replies: Vec<usize> = (0..steps.len()).filter(|&index| is_free(&steps[index])).collect();
        if self.calls == 0 {
            return if replies.is_empty() { vec![None] } else { replies.into_iter().map(Some).collect() };
        }

        // A counter moves before its reply is stored, and that new call must not land on an earlier day.
        let is_behind = replies.last().is_none_or(|&last| steps[last].at.plus(SECOND_MS) < last_seen);
        let with_reply = match self.last_move(session) {
            _ if !is_behind => self.calls,
            // Only the numbers tell then.
            None => replies.len().min(self.calls),
            Some(_) => replies.len().min(self.calls - 1),
        };
        let reply = |call: usize| (call < with_reply).then(|| replies[((call + 1) * replies.len() - 1) / with_reply]);
        (0..self.calls).map(reply).collect()
    }
}
