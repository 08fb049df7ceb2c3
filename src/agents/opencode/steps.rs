//! The prompts and tool calls in a message's parts.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::{Part, Record};
use crate::agents::shared::turns::{ToolUse, failure};
use crate::ingest::json::{self, Field, Raw};
use crate::ingest::lines::finder;
use crate::ingest::scan;
use crate::model::batch::Batch;
use crate::model::message::{Damaged, Key};
use crate::model::timeline::Happening;

/// How much of a part is needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    Whole,
    /// Only the names of tools and the models that end steps, which is all that counting asks of a reply.
    Names,
}

impl Depth {
    pub fn needed_for(record: &Record, batch: &Batch) -> Self {
        if batch.timeline.is_some() || record.role.is("user") { Self::Whole } else { Self::Names }
    }
}

/// A damaged part is left out, and costs its message nothing else.
pub(super) fn parse_parts<'a>(texts: impl Iterator<Item = &'a str>, depth: Depth) -> Vec<Part<'a>> {
    static NAMES_MODEL: LazyLock<Finder> = LazyLock::new(|| finder("model\""));
    let parse = |text| match depth {
        Depth::Whole => json::parse(text).ok(),
        Depth::Names => match Opening::of(text)? {
            Opening { kind, tool } if kind.is("tool") => Some(Part { kind, tool, ..Part::default() }),
            Opening { kind, .. } if kind.is("step-finish") && NAMES_MODEL.find(text.as_bytes()).is_some() => {
                json::parse(text).ok()
            }
            _ => None,
        },
    };
    texts.filter_map(parse).collect()
}

/// What a part says before the outputs that are most of a database.
#[derive(Default)]
pub(super) struct Opening<'a> {
    pub kind: Raw<'a>,
    tool: Raw<'a>,
}

impl<'a> Opening<'a> {
    /// `None` unless the text reaches far enough.
    pub fn of(text: &'a str) -> Option<Self> {
        let (mut found, mut is_enough) = (Self::default(), false);
        let (b'{', start) = scan::token(text.as_bytes(), 0).ok()? else { return None };
        // The error only ends the scan.
        let _ = scan::object(text.as_bytes(), start, |key, at| {
            let end = match key {
                b"type" => found.kind.read(text, at, 1)?,
                b"tool" => found.tool.read(text, at, 1)?,
                _ => scan::value(text.as_bytes(), at)?,
            };
            is_enough = found.kind.is_set() && (found.tool.is_set() || !found.kind.is("tool"));
            if is_enough { Err(Damaged) } else { Ok(end) }
        });
        is_enough.then_some(found)
    }
}

/// The client writes user messages of its own too: to ask for a compaction, and to go on after one.
pub(super) fn report_user_message(record: &Record, parts: &[Part], session: &str, batch: &mut Batch) {
    let Some(at) = record.time.created.time() else { return };
    let own_parts = || parts.iter().filter(|part| !part.is_synthetic.is_true());
    if own_parts().any(|part| !part.kind.is("compaction")) {
        batch.add_prompt(session, at, || own_parts().find_map(|part| part.text.get()).unwrap_or_default().into());
    } else {
        batch.notice(session, at, || Happening::Working);
    }
}

/// `message` is the reply's key, if it counts.
pub(super) fn report_reply(record: &Record, parts: &[Part], session: &str, message: Option<Key>, batch: &mut Batch) {
    let tools = || parts.iter().filter(|part| part.kind.is("tool"));
    if let Some(started) = batch.timeline.as_ref().and_then(|_| record.time.created.time()) {
        batch.notice(session, started, || Happening::Working);
        for tool in tools() {
            // The two generations of the format keep a call's times in different places.
            let time = if tool.time.created.is_set() { &tool.time } else { &tool.state.time };
            let called = time.created.time().unwrap_or(started);
            ToolUse { name: tool.tool.text(), arguments: tool.state.input }.notice(batch, session, called);
            if tool.state.status.is("completed") || tool.state.status.is("error") {
                batch.notice(session, time.completed.time().unwrap_or(called), || Happening::ToolResult);
            }
        }
        let goes_on = !record.finish.is_set() || record.finish.is("tool-calls") || record.finish.is("unknown");
        if record.error.is_set() || !goes_on {
            batch.notice(session, record.time.completed.time().unwrap_or(started), || failure(record.error.json()));
        }
    }
    if let Some(message) = message {
        let names: Vec<_> = tools().filter_map(|tool| tool.tool.get()).collect();
        batch.set_tools(message, &names.iter().map(|name| &**name).collect::<Vec<_>>());
    }
}
