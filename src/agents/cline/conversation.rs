//! What a task's other files add to its list of events: the tools of each call, and the model where no event names it.

use std::borrow::Cow;
use std::ops::Range;

use super::written::WrittenCall;
use crate::agents::shared::content::{Content, parse_array};
use crate::agents::shared::turns::ToolUse;
use crate::ingest::json::{self, Raw, records};
use crate::model::calendar::Timestamp;

records! {
    Said<'a> {
        "role" => role: Raw<'a>,
        "ts" => time: Raw<'a>,
        "content" => content: Content<'a>,
    }
    Metadata<'a> {
        "model_usage" => choices: Vec<Model<'a>>,
    }
    #[derive(Clone, Copy)]
    Model<'a> {
        "ts" => chosen_at: Raw<'a>,
        "modelId" | "model_id" => id: Raw<'a>,
        "providerId" | "model_provider_id" => provider: Raw<'a>,
    }
}

pub(super) struct Conversation<'a> {
    /// As sent to the model, in order. Old clients date none of them.
    messages: Vec<(Option<Timestamp>, Said<'a>)>,
    /// Empty where nothing tells which request each answers.
    replies: Vec<Reply>,
    choices: Vec<Model<'a>>,
}

struct Reply {
    at: Timestamp,
    /// An index into the messages.
    message: usize,
    written_call: Option<WrittenCall>,
}

impl<'a> Conversation<'a> {
    /// From the text of `api_conversation_history.json` and of `task_metadata.json`. Either may be missing or damaged.
    /// `requests` are the times of the task's requests.
    pub fn new(history: &'a str, metadata: &'a str, requests: &[Timestamp], wants_words: bool) -> Self {
        let messages: Vec<Said> = parse_array(history).unwrap_or_default();
        let replies: Vec<_> = messages.iter().enumerate().filter(|(_, said)| said.role.is("assistant")).collect();
        // Undated replies go by their order, if each request has one. The last may be under way.
        let is_one_each = (replies.len()..=replies.len() + 1).contains(&requests.len());
        let has_native_calls = replies.iter().any(|(_, said)| !said.content.tool_uses().is_empty());
        let reply = |(place, &(message, said)): (usize, &(usize, &Said))| {
            let at = said.time.time().or_else(|| is_one_each.then(|| requests[place]))?;
            let mut texts = said.content.texts().filter(|_| !has_native_calls);
            let written_call = texts.find_map(|text| WrittenCall::in_reply(&text.text(), wants_words));
            Some(Reply { at, message, written_call })
        };
        Self {
            replies: replies.iter().enumerate().filter_map(reply).collect(),
            messages: messages.into_iter().map(|said| (said.time.time(), said)).collect(),
            choices: json::parse::<Metadata>(metadata).unwrap_or_default().choices,
        }
    }

    fn before(&self, end: Timestamp) -> &[(Option<Timestamp>, Said<'a>)] {
        &self.messages[..self.messages.partition_point(|(at, _)| *at < Some(end))]
    }

    /// The tools that the replies within a time called. `None` if no reply of that time is known.
    pub fn tools(&self, span: Range<Timestamp>) -> Option<Vec<ToolUse<'_>>> {
        let place = |at: Timestamp| self.replies.partition_point(|reply| reply.at < at);
        let within = self.replies.get(place(span.start)..place(span.end)).filter(|within| !within.is_empty())?;
        let calls = within.iter().flat_map(|reply| match &reply.written_call {
            Some(call) => vec![call.as_use()],
            None => self.messages[reply.message].1.content.tool_uses(),
        });
        Some(calls.collect())
    }

    /// The model and provider last chosen before a time. Roo Code names only the model, in what it sends to it.
    pub fn model(&self, end: Timestamp) -> (Cow<'a, str>, Cow<'a, str>) {
        match self.choices.iter().rfind(|choice| choice.chosen_at.time() < Some(end)) {
            Some(choice) => (choice.id.text(), choice.provider.text()),
            None => {
                let mut latest = self.before(end).iter().rev().take(LOOKED_BACK_MESSAGES);
                let named = latest.find_map(|(_, said)| said.detail("<model>", "</model>"));
                (named.unwrap_or_default().into(), "".into())
            }
        }
    }

    pub fn folder(&self) -> Option<String> {
        let (_, first) = self.messages.first()?;
        let named = |heading| first.detail(heading, ") Files");
        named("# Current Workspace Directory (").or_else(|| named("# Current Working Directory ("))
    }
}

/// Every request repeats the model, so it is near or nowhere.
const LOOKED_BACK_MESSAGES: usize = 8;

impl Said<'_> {
    /// A part of the details about its environment with which the client ends each request.
    fn detail(&self, opening: &str, closing: &str) -> Option<String> {
        let text = self.content.texts().next_back().filter(|text| text.json().contains(opening))?.text();
        let (_, details) = text.rsplit_once("<environment_details>")?;
        Some(details.split_once(opening)?.1.split_once(closing)?.0.into())
    }
}
