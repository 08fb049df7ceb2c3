//! Factory's Droid keeps one running total for a session in its settings file. The transcript beside it has no counts,
//! and says when the calls were made.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::shared::content::Content;
use super::shared::lines::{first_lines, gather};
use super::shared::titles::repeats_prompt;
use super::shared::turns::{call_key, failure, report_reply, report_results};
use crate::ingest::json::{self, Count, Raw, records};
use crate::ingest::lines::{self, LineRule, finder};
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, file_id, stamp};
use crate::model::calendar::Timestamp;
use crate::model::log::Cursor;
use crate::model::message::{Damaged, Key, Marks, Tokens};
use crate::model::sink::{Call, Place, Sink};
use crate::model::text;
use crate::model::thread::{Thread, Trust};

pub static AGENT: Agent = Agent {
    name: "droid",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &["droid", "--resume"],
    roots,
    formats: &[
        Format {
            name: "settings",
            state_version: 2,
            medium: Medium::Document,
            // The client's own `settings.json`, which holds keys, has no id before its name.
            is_named: |name, _| name.strip_suffix(".settings.json").is_some_and(|id| id.contains('-')),
            signature: &[Sign::Sure("tokenUsage"), Sign::Sure("providerLock")],
            read: read_settings,
        },
        Format {
            name: "transcript",
            state_version: 1,
            medium: Medium::Lines,
            is_named: |name, _| name.ends_with(".jsonl"),
            signature: &[Sign::Sure("type=session_start id title"), Sign::Sure("type=agent_turn_outcome turnId")],
            read: read_transcript,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    vec![Root::of(&AGENT, home.folder("FACTORY_HOME_OVERRIDE", "").join(".factory/sessions"), &["**"])]
}

records! {
    Settings<'a> {
        "model" => model: Raw<'a>,
        "tokenUsage" => usage: Usage,
    }
    Usage {
        "inputTokens" => input: Count,
        "outputTokens" => output: Count,
        "cacheReadTokens" => cache_read: Count,
        "cacheCreationTokens" => cache_write: Count,
    }
    Line<'a> {
        "type" => kind: Raw<'a>,
        "id" => id: Raw<'a>,
        "parentId" => previous_id: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "message" => message: Said<'a>,
        "title" => title: Raw<'a>,
        "cwd" => cwd: Raw<'a>,
        "parent" => forked_from: Raw<'a>,
        "forkedAtMessageId" => forked_at: Raw<'a>,
        "callingSessionId" => caller: Raw<'a>,
        "reason" => outcome: Raw<'a>,
    }
    Said<'a> {
        "role" => role: Raw<'a>,
        "content" => content: Content<'a>,
        "modelId" => model: Raw<'a>,
        "visibility" => visibility: Raw<'a>,
    }
}

fn counter(session: &str) -> Key {
    Key::of(session)
}

/// A model of one's own is `custom:<name>-<its number in the settings>`.
fn model_name(id: &str) -> &str {
    let Some(custom) = id.strip_prefix("custom:") else { return id };
    custom.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(custom, |(name, _)| name)
}

/// Reads the transcript too, so that a session's messages and prompts come from one reading.
fn read_settings(path: &Path, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    if sink.wants_words() {
        return Ok(());
    }
    let thread = file_id(path);
    let saved_at = Timestamp::from_millis(cursor.stamp.modified_ms).unwrap_or_default();
    cursor.lineage = counter(thread);
    json::read_document(path, |text| {
        let Settings { model, usage } = json::parse(text)?;
        let Usage { input, output, cache_read, cache_write } = usage;
        let total = Tokens { input: input.0, output: output.0, cache_read: cache_read.0, cache_write: cache_write.0 };
        if total.total() == 0 {
            return Ok(());
        }
        let transcript = path.with_file_name(format!("{thread}.jsonl"));
        let mut replies = gather::<Replies>(&transcript, sink).unwrap_or_default().list;
        let has_no_replies = replies.is_empty();
        if has_no_replies {
            replies.push(Reply { at: saved_at, model: String::new(), tools: Vec::new() });
        }
        let chosen = model.text();
        let calls: Vec<Call> = replies.iter().map(|reply| reply.call(thread, &chosen)).collect();
        sink.add_running_total(counter(thread), total, &calls, saved_at)?;
        if let Some(total) = sink.counts().and_then(|batch| batch.last_total(counter(thread))) {
            total.marks = Marks::UNKNOWN_CALLS.when(has_no_replies);
        }
        Ok(())
    })
}

/// The transcript is a log in its own right for the sake of its words, which change more often than the total.
fn read_transcript(path: &Path, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    if sink.wants_words() {
        return lines::read::<Transcript>(path, cursor, sink);
    }
    // Everything past the header is read with the settings.
    cursor.stamp = stamp(path, &path.metadata()?, Medium::Lines);
    let header = first_lines(path).next().unwrap_or_default();
    json::parse::<Line>(&header).unwrap_or_default().describe(sink.thread(file_id(path)));
    Ok(())
}

impl Line<'_> {
    /// Notes what a header says.
    fn describe(&self, thread: &mut Thread) {
        thread.set_folder(Trust::Usual, &self.cwd.text());
        thread.set_forked_from(&self.forked_from.text());
        thread.set_parent(&self.caller.text());
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Transcript {
    /// The last message that a fork copied, until it has been passed. The fork's total starts at zero there.
    last_copy: Option<Key>,
    own_replies: usize,
    last_at: Timestamp,
    /// It is usually the first prompt, which comes later.
    #[serde(skip)]
    unproven_title: String,
}

impl LineRule for Transcript {
    type Line<'a> = Line<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        static ROLE: LazyLock<Finder> = LazyLock::new(|| finder("role\""));
        const TOOL_RESULT: &[u8] = br#":"user","content":[{"type":"tool_result""#;
        match lines::after_opening(line, &ROLE).and_then(|role| role.strip_prefix(TOOL_RESULT)) {
            // A crash may have fused another message to it.
            Some(rest) => ROLE.find(rest).is_some(),
            None => !line.is_empty(),
        }
    }

    fn take(&mut self, line: &Line, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let thread = file_id(path);
        match &*line.kind.text() {
            "session_start" => {
                self.last_copy = line.forked_at.get().map(|id| Key::of(&*id));
                self.unproven_title =
                    line.title.get().filter(|title| title != "New Session").unwrap_or_default().into();
                line.describe(sink.thread(thread));
            }
            "message" => {
                self.pass(line.previous_id);
                self.last_at = line.timestamp.time().unwrap_or(self.last_at);
                self.take_message(&line.message, thread, sink);
                self.pass(line.id);
            }
            "agent_turn_outcome" => sink.notice(thread, self.last_at, || failure(&line.outcome.text())),
            _ => {}
        }
        Ok(())
    }
}

impl Transcript {
    fn pass(&mut self, message_id: Raw) {
        if self.last_copy.take_if(|last| *last == Key::of(&*message_id.text())).is_some() {
            self.own_replies = 0;
        }
    }

    fn take_message(&mut self, said: &Said, thread: &str, sink: &mut dyn Sink) {
        let at = self.last_at;
        if said.is_reply() {
            if sink.wants_words() {
                let key = self.last_copy.is_none().then(|| call_key(counter(thread), self.own_replies));
                report_reply(sink, thread, at, key, &said.content.tool_uses());
            }
            self.own_replies += 1;
        } else if said.role.is("user")
            && !said.visibility.is_set()
            && said.content.has_words()
            && said.content.results().next().is_none()
        {
            sink.add_prompt(thread, at, || said.content.words());
            let title = std::mem::take(&mut self.unproven_title);
            if !title.is_empty() && !repeats_prompt(&title, &said.content.words()) {
                sink.thread(thread).set_title(Trust::Usual, &title);
            }
        } else {
            report_results(sink, thread, at, said.content.results());
        }
    }
}

impl Said<'_> {
    fn is_reply(&self) -> bool {
        self.role.is("assistant")
    }
}

/// Lists the replies that a session's own total covers.
#[derive(Default, Serialize, Deserialize)]
struct Replies {
    transcript: Transcript,
    list: Vec<Reply>,
}

#[derive(Serialize, Deserialize)]
struct Reply {
    at: Timestamp,
    model: String,
    tools: Vec<String>,
}

impl Reply {
    fn call<'a>(&'a self, thread: &'a str, chosen_model: &'a str) -> Call<'a> {
        let model = model_name(if self.model.is_empty() { chosen_model } else { &self.model });
        let tools = self.tools.iter().map(String::as_str).collect();
        Call { place: Place { thread, model, ..Place::default() }, at: self.at, tools }
    }
}

impl LineRule for Replies {
    type Line<'a> = Line<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        Transcript::is_candidate(line)
    }

    fn take(&mut self, line: &Line, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        self.transcript.take(line, path, sink)?;
        if line.kind.is("message") && line.message.is_reply() {
            let tools =
                line.message.content.tool_uses().iter().map(|tool| text::short_and_clean(&tool.name).into()).collect();
            self.list.push(Reply { at: self.transcript.last_at, model: line.message.model.text().into(), tools });
        }
        // The copies go when the fork's starting point is passed.
        self.list.drain(..self.list.len().saturating_sub(self.transcript.own_replies));
        Ok(())
    }
}
