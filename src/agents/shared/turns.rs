//! Reports the steps of a turn, for agents whose logs show them alike.

use std::borrow::Cow;

use crate::ingest::json::Raw;
use crate::ingest::tools::{call_id, tool_call, tool_result};
use crate::model::calendar::Timestamp;
use crate::model::client::Need;
use crate::model::message::Key;
use crate::model::sink::Sink;
use crate::model::timeline::Happening;

/// The tools that put a question to the user, and have no result until it is answered.
const ASKING_TOOLS: &[&str] = &[
    "ask",
    "ask_followup_question",
    "ask_question",
    "ask_user_question",
    "AskUser",
    "AskUserQuestion",
    "clarify",
    "question",
];

/// How providers word a refusal for a usage limit, in lower case.
const LIMIT_WORDS: &[&str] = &["rate limit", "rate_limit", "ratelimit", "usage limit", "usage_limit", "quota"];

pub struct ToolUse<'a> {
    /// What its result names it by, where the log has that.
    pub id: Raw<'a>,
    pub name: Cow<'a, str>,
    pub arguments: Raw<'a>,
}

impl ToolUse<'_> {
    /// Notes the call, and the question that it may be.
    pub fn notice(&self, sink: &mut dyn Sink, thread: &str, at: Timestamp) {
        sink.notice(thread, at, || tool_call(call_id(self.id), &self.name, self.arguments));
        if ASKING_TOOLS.contains(&&*self.name) {
            sink.notice(thread, at, || Happening::Asking(Need::Answer));
        }
    }
}

/// Reports a reply that a log holds whole. `message` is its key, unless it has no usage.
pub fn report_reply(sink: &mut dyn Sink, thread: &str, at: Timestamp, message: Option<Key>, tools: &[ToolUse]) {
    sink.notice(thread, at, || Happening::Working);
    tools.iter().for_each(|tool| tool.notice(sink, thread, at));
    if let Some(message) = message {
        sink.set_tools(message, &tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>());
    }
}

/// Reports the results of the tool calls with these ids.
pub fn report_results<'a>(sink: &mut dyn Sink, thread: &str, at: Timestamp, ids: impl Iterator<Item = Raw<'a>>) {
    ids.for_each(|id| sink.notice(thread, at, || tool_result(id)));
}

/// The key that `Sink::add_running_total` gives to one of a counter's calls, for tying a timeline's tools to it.
pub fn call_key(counter: Key, index: usize) -> Key {
    counter.and_numbers([index as u64])
}

/// Notes a subagent's thread below its session, and returns its id.
pub fn subagent_thread(sink: &mut dyn Sink, session: &str, subagent: &str, role: &str) -> String {
    let id = format!("{session}/{subagent}");
    let thread = sink.thread(&id);
    thread.set_parent(session);
    thread.set_role(role);
    id
}

/// How a turn ended whose request failed with this error, which may be a message or JSON.
pub fn failure(error: &str) -> Happening {
    let error = error.to_lowercase();
    let has_status = error.starts_with("429") || ["code\":429", "status\":429"].iter().any(|end| error.contains(end));
    if has_status || LIMIT_WORDS.iter().any(|words| error.contains(words)) {
        Happening::Limited
    } else {
        Happening::TurnEnd
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_for_a_limit_counts_as_one() {
        for error in ["429 Too Many Requests", r#"{"data":{"statusCode":429}}"#, "You have hit your Usage Limit"] {
            assert_eq!(failure(error), Happening::Limited, "{error}");
        }
        for error in ["Request was aborted", "400: the prompt has 204291 tokens"] {
            assert_eq!(failure(error), Happening::TurnEnd, "{error}");
        }
    }
}
