//! Follows a conversation's turns. A prompt, a reply and each tool call of that reply are steps of their own.

use super::proto::{Payload, Step};
use crate::ingest::tools::tool_call_from_text;
use crate::model::client::Need;
use crate::model::message::Key;
use crate::model::sink::Sink;
use crate::model::timeline::Happening;
use crate::system::files;

const PROMPT: i64 = 14;
const REPLY: i64 = 15;
const CANCELED: i64 = 6;
const WAITING: i64 = 9;
const INTERRUPTED: i64 = 12;

/// A row of the table of steps.
pub struct StepRow {
    pub index: i64,
    pub kind: i64,
    pub status: i64,
    pub step: Step,
    /// Read for prompts and replies only when there is a timeline.
    pub payload: Payload,
    /// The key of its usage, once that is in the sink.
    pub message: Option<Key>,
}

pub fn take(rows: &[StepRow], thread: &str, sink: &mut dyn Sink) {
    // Rows that are read again can stand alone, and then say nothing of their neighbours.
    for group in rows.chunk_by(|row, next| next.kind != REPLY && next.index.checked_sub(1) == Some(row.index)) {
        group.iter().for_each(|row| notice(row, thread, sink));
        let calls = group.iter().filter_map(|row| row.step.tool_call.as_ref());
        let names: Vec<_> = calls.map(|call| files::as_text(&call.name)).collect();
        if let Some(message) = group[0].message.filter(|_| group[0].kind == REPLY && !names.is_empty()) {
            sink.set_tools(message, &names.iter().map(|name| &**name).collect::<Vec<_>>());
        }
    }
}

fn notice(row: &StepRow, thread: &str, sink: &mut dyn Sink) {
    let Some(at) = row.step.time() else { return };
    let is_complete = row.step.completed.is_some();
    if let Some(call) = &row.step.tool_call {
        let name = files::as_text(&call.name);
        let id = Key::of("step").and_numbers([row.index.cast_unsigned()]);
        sink.notice(thread, at, || tool_call_from_text(id, &name, &files::as_text(&call.arguments_json)));
        if is_complete {
            sink.notice(thread, at, || Happening::ToolResult(id));
        }
    }
    match (row.kind, row.status) {
        (PROMPT, _) => sink.add_prompt(thread, at, || {
            let input = row.payload.input.clone().unwrap_or_default();
            files::as_text(if input.response.is_empty() { &input.query } else { &input.response }).into()
        }),
        (_, WAITING) => sink.notice(thread, at, || Happening::Asking(Need::Answer)),
        (_, CANCELED | INTERRUPTED) => sink.notice(thread, at, || Happening::TurnEnd),
        (REPLY, _) => {
            let goes_on = !is_complete || row.payload.reply.as_ref().is_some_and(|reply| !reply.tool_calls.is_empty());
            sink.notice(thread, at, || if goes_on { Happening::Working } else { Happening::TurnEnd });
        }
        _ => {}
    }
}
