//! A session's messages, or a subagent's. Forks and undos start a new session that copies replies with their ids.

use std::path::Path;

use anyhow::Result;

use super::CLAUDE_CODE_PROVIDER;
use crate::agents::shared::content::{Content, starts_with};
use crate::agents::shared::titles::repeats_prompt;
use crate::agents::shared::turns::{failure, report_reply, report_results};
use crate::ingest::json::{self, Count, Raw, records};
use crate::ingest::{file_id, read_note};
use crate::model::calendar::Timestamp;
use crate::model::log::Cursor;
use crate::model::message::{Damaged, Key, Message, Tokens};
use crate::model::sink::{Place, Sink};
use crate::model::thread::{Thread, Trust};
use crate::model::timeline::Happening;

/// A task that is resumed as a session puts its whole total on one reply of this provider, and keeps its folder.
const CARRIED_OVER_PROVIDER: &str = "unknown";

records! {
    Document<'a> {
        "sessionId" => session_id: Raw<'a>,
        "agent" => role: Raw<'a>,
        "origin" => origin: Origin<'a>,
        "messages" => messages: Vec<Said<'a>>,
    }
    Origin<'a> {
        "parentThreadId" => parent: Raw<'a>,
    }
    Said<'a> {
        "id" => id: Raw<'a>,
        "role" => role: Raw<'a>,
        "ts" => time: Raw<'a>,
        "content" => content: Content<'a>,
        "modelInfo" => model: Model<'a>,
        "metrics" => metrics: Raw<'a>,
    }
    Model<'a> {
        "id" => id: Raw<'a>,
        "provider" => provider: Raw<'a>,
    }
    Metrics {
        "inputTokens" => input: Count,
        "outputTokens" => output: Count,
        "cacheReadTokens" => cache_read: Count,
        "cacheWriteTokens" => cache_write: Count,
    }
    Manifest<'a> {
        "cwd" => cwd: Raw<'a>,
        "started_at" => started_at: Raw<'a>,
        "prompt" => prompt: Raw<'a>,
        "metadata" => metadata: Metadata<'a>,
    }
    Metadata<'a> {
        "title" => title: Raw<'a>,
        "git" => git: Git<'a>,
        "fork" => fork: Fork<'a>,
    }
    Git<'a> {
        "branch" => branch: Raw<'a>,
    }
    Fork<'a> {
        "forkedFromSessionId" => origin: Raw<'a>,
    }
}

pub(super) fn read(path: &Path, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    json::read_document(path, |text| {
        let document: Document = json::parse(text)?;
        let thread = &document.session_id.get().unwrap_or(file_id(path).into());
        let parent = document.origin.parent.get();
        cursor.lineage = Key::of(&**thread);

        let manifest_name = format!("{}.json", parent.as_deref().map_or(file_id(path), |id| file_id(Path::new(id))));
        let manifest_text = read_note(&path.with_file_name(manifest_name)).unwrap_or_default();
        let manifest: Manifest = json::parse(&manifest_text).unwrap_or_default();
        match &parent {
            Some(parent) => {
                sink.thread(thread).set_parent(parent);
                sink.thread(thread).set_role(&document.role.text());
            }
            None => manifest.describe(sink.thread(thread), &document.messages),
        }

        let place = Place { thread, branch: &manifest.metadata.git.branch.text(), ..Place::default() };
        for (index, said) in document.messages.iter().enumerate() {
            // A subagent's task is not tagged as the user's.
            let is_task = index == 0 && parent.is_some();
            match said.time.time() {
                Some(at) if said.role.is("assistant") => {
                    cursor.skipped.damaged += u64::from(said.take_reply(place, at, sink).is_err())
                }
                Some(at) if is_task || said.typed_text().is_some() => sink.add_prompt(thread, at, || said.words()),
                Some(at) => report_results(sink, thread, at, said.content.results()),
                None => cursor.skipped.damaged += u64::from(said.metrics.is_set()),
            }
        }
        Ok(())
    })
}

impl Manifest<'_> {
    fn describe(&self, thread: &mut Thread, messages: &[Said]) {
        thread.set_folder(Trust::Usual, &self.cwd.text());
        thread.set_started(self.started_at.time());
        thread.set_forked_from(&self.metadata.fork.origin.text());
        // Until someone names a session it is called by a prompt, and a fork by any one of them.
        let title = self.metadata.title.text();
        let typed = messages.iter().filter(|said| said.typed_text().is_some()).map(Said::words);
        let mut prompts = [untagged(&self.prompt.text()).to_owned()].into_iter().chain(typed);
        if !prompts.any(|prompt| repeats_prompt(title.trim_end_matches(" (fork)"), &prompt)) {
            thread.set_title(Trust::Usual, &title);
        }
    }
}

impl<'a> Said<'a> {
    /// Tool results and the client's reminders have the user's role too, but not this tag.
    fn typed_text(&self) -> Option<Raw<'a>> {
        self.content.texts().find(|text| starts_with(*text, "<user_input"))
    }

    fn words(&self) -> String {
        self.typed_text().map_or_else(|| self.content.words(), |text| untagged(&text.text()).into())
    }

    fn take_reply(&self, place: Place, at: Timestamp, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let message = self.message(at)?;
        if let Some(message) = message {
            sink.add_row(
                Place { model: &self.model.id.text(), provider: &self.model.provider.text(), ..place },
                message,
            );
        }
        let tools = self.content.tool_uses();
        report_reply(sink, place.thread, at, message.map(|message| message.key), &tools);
        if tools.iter().all(|tool| tool.name == "submit_and_exit") {
            // A refused request leaves a reply that holds the error and has no counts.
            let ending = || if self.metrics.is_set() { Happening::TurnEnd } else { failure(&self.content.words()) };
            sink.notice(place.thread, at, ending);
        }
        Ok(())
    }

    fn message(&self, at: Timestamp) -> Result<Option<Message>, Damaged> {
        let provider = self.model.provider;
        if !self.metrics.is_set() || provider.is(CARRIED_OVER_PROVIDER) || provider.is(CLAUDE_CODE_PROVIDER) {
            return Ok(None);
        }
        let Metrics { input, output, cache_read, cache_write } = self.metrics.record()?;
        let tokens = Tokens::from_whole_prompt(input.0, cache_read.0, cache_write.0, output.0);
        let key = Key::of(&*self.id.text()).and_numbers([at.millis() as u64]);
        (tokens.total() > 0).then(|| Message::new(key, at, tokens)).transpose()
    }
}

fn untagged(text: &str) -> &str {
    let inner = text.strip_prefix("<user_input").and_then(|rest| rest.split_once('>')).map(|(_, inner)| inner);
    inner.map_or(text, |inner| inner.rsplit_once("</user_input>").map_or(inner, |(typed, _)| typed))
}
