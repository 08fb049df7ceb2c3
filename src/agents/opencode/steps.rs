//! The prompts and tool calls in a message's parts.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::{Part, Record};
use crate::agents::shared::turns::{ToolUse, failure};
use crate::ingest::json::{self, Raw};
use crate::ingest::lines::finder;
use crate::ingest::scan;
use crate::ingest::tools::tool_result;
use crate::model::message::{Damaged, Key};
use crate::model::sink::Sink;
use crate::model::timeline::Happening;

/// How much of a part is needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    Whole,
    /// Only the names of tools and the models that end steps, which is all that counting asks of a reply.
    Names,
}

impl Depth {
    pub fn needed_for(record: &Record, sink: &dyn Sink) -> Self {
        if sink.wants_words() || record.role.is("user") { Self::Whole } else { Self::Names }
    }
}

/// A damaged part is left out, and costs its message nothing else.
pub(super) fn parse_parts<'a>(texts: impl Iterator<Item = &'a str>, depth: Depth) -> Vec<Part<'a>> {
    let parse = |text: &'a str| {
        if depth == Depth::Whole {
            return json::parse(text).ok();
        }
        match Opening::of(text.as_bytes())? {
            Opening::Tool { kind, name } => {
                Some(Part { kind: Raw::at(text, kind)?, tool: Raw::at(text, name)?, ..Part::default() })
            }
            Opening::StepEnd if names_model(text.as_bytes()) => json::parse(text).ok(),
            Opening::StepEnd | Opening::Other => None,
        }
    };
    texts.filter_map(parse).collect()
}

/// What a part says before the outputs that are most of a database.
pub(super) enum Opening {
    /// With the places of two values in its JSON.
    Tool {
        kind: usize,
        name: usize,
    },
    StepEnd,
    Other,
}

impl Opening {
    /// `None` unless the JSON reaches far enough.
    pub fn of(json: &[u8]) -> Option<Self> {
        let (mut kind, mut name, mut found) = (None, None, None);
        let (b'{', start) = scan::token(json, 0).ok()? else { return None };
        // The error only ends the scan.
        let _ = scan::object(json, start, |key, at| {
            let end = scan::value(json, at)?;
            match (key, &json[at..end]) {
                (b"type", br#""tool""#) => kind = Some(at),
                (b"type", br#""step-finish""#) => found = Some(Self::StepEnd),
                (b"type", _) => found = Some(Self::Other),
                (b"tool", _) => name = Some(at),
                _ => {}
            }
            if let Some((kind, name)) = kind.zip(name) {
                found = Some(Self::Tool { kind, name });
            }
            if found.is_some() { Err(Damaged) } else { Ok(end) }
        });
        found
    }
}

/// The end of a step names the model that answered only where a gateway chose it.
pub(super) fn names_model(step_end: &[u8]) -> bool {
    static MODEL: LazyLock<Finder> = LazyLock::new(|| finder("model\""));
    MODEL.find(step_end).is_some()
}

/// The client writes user messages of its own too: to ask for a compaction, and to go on after one.
pub(super) fn report_user_message(record: &Record, parts: &[Part], session: &str, sink: &mut dyn Sink) {
    let Some(at) = record.time.created.time() else { return };
    let own_parts = || parts.iter().filter(|part| !part.is_synthetic.is_true());
    if own_parts().any(|part| !part.kind.is("compaction")) {
        sink.add_prompt(session, at, || own_parts().find_map(|part| part.text.get()).unwrap_or_default().into());
    } else {
        sink.notice(session, at, || Happening::Working);
    }
}

/// `message` is the reply's key, if it counts.
pub(super) fn report_reply(record: &Record, parts: &[Part], session: &str, message: Option<Key>, sink: &mut dyn Sink) {
    let tools = || parts.iter().filter(|part| part.kind.is("tool"));
    if let Some(started) = sink.wants_words().then(|| record.time.created.time()).flatten() {
        sink.notice(session, started, || Happening::Working);
        // A call is pending while the model still writes its arguments.
        for tool in tools().filter(|tool| !tool.state.status.is("pending")) {
            // The two generations of the format keep a call's times in different places.
            let time = if tool.time.created.is_set() { &tool.time } else { &tool.state.time };
            let called = time.created.time().unwrap_or(started);
            ToolUse { id: tool.call_id, name: tool.tool.text(), arguments: tool.state.input }
                .notice(sink, session, called);
            if tool.state.status.is("completed") || tool.state.status.is("error") {
                sink.notice(session, time.completed.time().unwrap_or(called), || tool_result(tool.call_id));
            }
        }
        let goes_on = !record.finish.is_set() || record.finish.is("tool-calls") || record.finish.is("unknown");
        if record.error.is_set() || !goes_on {
            sink.notice(session, record.time.completed.time().unwrap_or(started), || failure(record.error.json()));
        }
    }
    if let Some(message) = message {
        let names: Vec<_> = tools().filter_map(|tool| tool.tool.get()).collect();
        sink.set_tools(message, &names.iter().map(|name| &**name).collect::<Vec<_>>());
    }
}
