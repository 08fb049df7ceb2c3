//! A session's messages, which hold no counts.

use std::ops::RangeInclusive;

use anyhow::Result;
use rusqlite::Connection;

use super::{text, time};
use crate::agents::shared::content::parse_array;
use crate::agents::shared::turns::{ToolUse, report_reply};
use crate::ingest::json::{Raw, records};
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::message::Key;
use crate::model::sink::Sink;
use crate::model::timeline::Happening;

/// A compression inserts the messages that it keeps again, a microsecond apart. No two others come this close.
const COPY_GAP_SECONDS: f64 = 50e-6;

/// Hermes stores a turn from Codex at most this long before it counts it.
const STORING_MS: i64 = 10 * SECOND_MS;

/// How the user's messages start that the client wrote itself.
const NOTICES: &[&str] = &["[ASYNC DELEGATION", "[CONTEXT COMPACTION"];

records! {
    ToolCall<'a> {
        "id" => id: Raw<'a>,
        "function" => function: Function<'a>,
    }
    Function<'a> {
        "name" => name: Raw<'a>,
        "arguments" => arguments: Raw<'a>,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    User,
    Assistant,
    Tool,
}

pub(super) struct Step {
    pub role: Role,
    pub at: Timestamp,
    /// The call that a reply was, once a counter has claimed it.
    pub message: Option<Key>,
    /// Whether it holds a tool call that Codex's app server made.
    has_codex_tool: bool,
    /// Hermes notes why each of its own replies ended, but not in copies and notices, nor in the replies that Codex hands it.
    lacks_ending: bool,
    row: i64,
    seconds: f64,
    /// The start of a prompt, or for a timeline the JSON of a reply's tool calls.
    text: String,
    tools: Vec<String>,
}

impl Step {
    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(String::as_str).collect()
    }

    fn is_prompt(&self) -> bool {
        self.role == Role::User && !NOTICES.iter().any(|start| self.text.starts_with(start))
    }
}

/// `None` if the database has no messages. Tool results are most of it, and only a timeline asks for their rows.
pub(super) fn query(connection: &Connection) -> Result<Option<String>> {
    if !connection.table_exists(None, "messages")? {
        return Ok(None);
    }
    let lacks_ending = match connection.column_exists(None, "messages", "finish_reason")? {
        true => "CASE role WHEN 'assistant' THEN finish_reason IS NULL ELSE false END",
        false => "false",
    };
    Ok(Some(format!(
        "SELECT rowid, role, timestamp,
            CASE role WHEN 'user' THEN substr(content, 1, 1024) WHEN 'assistant' THEN tool_calls END, {lacks_ending}
        FROM messages WHERE session_id = ? AND (role IN ('user', 'assistant') OR role = 'tool' AND ?)"
    )))
}

/// In their order, and without copies.
pub(super) fn read(connection: &Connection, query: Option<&str>, session: &str, sink: &dyn Sink) -> Result<Vec<Step>> {
    let Some(query) = query else { return Ok(Vec::new()) };
    let is_timeline = sink.wants_words();
    let mut query = connection.prepare_cached(query)?;
    let mut rows = query.query((session, is_timeline))?;
    let mut steps = Vec::new();
    while let Some(row) = rows.next()? {
        let Some(at) = time(row, 2) else { continue };
        let role = match row.get_ref(1)?.as_str() {
            Ok("user") => Role::User,
            Ok("assistant") => Role::Assistant,
            _ => Role::Tool,
        };
        let text = text(row, 3);
        let calls = if role == Role::Assistant { tool_calls(&text) } else { Vec::new() };
        let has_codex_tool = calls.iter().any(|call| call.id.text().starts_with("codex_"));
        let tools = calls.iter().filter_map(|call| call.function.name.get()).map(String::from).collect();
        let text = if role == Role::User || is_timeline { text } else { String::new() };
        steps.push(Step {
            role,
            at,
            message: None,
            has_codex_tool,
            lacks_ending: row.get(4)?,
            row: row.get(0)?,
            seconds: row.get(2)?,
            text,
            tools,
        });
    }
    steps.sort_by_key(|step| step.row);
    Ok(without_copies(steps))
}

fn tool_calls(json: &str) -> Vec<ToolCall<'_>> {
    parse_array(json).unwrap_or_default()
}

fn without_copies(mut steps: Vec<Step>) -> Vec<Step> {
    let mut is_copy = vec![false; steps.len()];
    for (index, pair) in steps.windows(2).enumerate() {
        let gap = pair[1].seconds - pair[0].seconds;
        if gap > 0.0 && gap < COPY_GAP_SECONDS {
            is_copy[index..=index + 1].fill(true);
        }
    }
    let mut is_copy = is_copy.into_iter();
    steps.retain(|_| is_copy.next() == Some(false));
    steps
}

/// The time of the first reply that ran through Codex's app server, for a counter that moved within a span of time.
///
/// Such a turn's replies are stored just before its counter moves. An own call moves the counter before its reply is
/// stored, so the step before that is never a reply without an ending. `last_move` is known only for recent clients.
pub(super) fn first_codex_reply(
    steps: &[Step],
    moves: RangeInclusive<Timestamp>,
    last_move: Option<Timestamp>,
) -> Option<Timestamp> {
    let span = moves.start().plus(-STORING_MS)..=moves.end().plus(SECOND_MS);
    let follows_codex = |moved_at: Timestamp| {
        let before = steps.iter().rfind(|step| step.at <= moved_at);
        before.is_some_and(|step| step.lacks_ending && moved_at.millis_since(step.at) < STORING_MS)
    };
    let within = || steps.iter().filter(|step| span.contains(&step.at));
    let ran_in_codex = last_move.is_some_and(follows_codex) || within().any(|step| step.has_codex_tool);
    within().find(|step| step.has_codex_tool || step.lacks_ending).filter(|_| ran_in_codex).map(|step| step.at)
}

pub(super) fn first_prompt(steps: &[Step]) -> &str {
    steps.iter().find(|step| step.is_prompt()).map_or("", |step| &step.text)
}

pub(super) fn report(steps: &[Step], thread: &str, sink: &mut dyn Sink) {
    for step in steps {
        match step.role {
            Role::User if step.is_prompt() => sink.add_prompt(thread, step.at, || step.text.clone()),
            Role::User => sink.notice(thread, step.at, || Happening::Working),
            Role::Tool => sink.notice(thread, step.at, || Happening::ToolResult(Key::NONE)),
            Role::Assistant if sink.wants_words() => {
                let as_use = |ToolCall { function, .. }| ToolUse {
                    id: Raw::default(),
                    name: function.name.text(),
                    arguments: function.arguments,
                };
                let tools: Vec<ToolUse> = tool_calls(&step.text).into_iter().map(as_use).collect();
                report_reply(sink, thread, step.at, step.message, &tools);
                if tools.is_empty() {
                    sink.notice(thread, step.at, || Happening::TurnEnd);
                }
            }
            Role::Assistant => {}
        }
    }
}
