//! Copilot CLI records a call in its store, in a usage record and in every later shutdown total. The finest one counts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use yaml_rust2::parser::{Event as Yaml, Parser};
use yaml_rust2::scanner::TScalarStyle;

use crate::ingest::json::{Count, Raw, records};
use crate::ingest::lines::{self, LineRule, finder};
use crate::ingest::sqlite::{self, Database, DatabaseRule, RowState, Table};
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, folder_name, read_note};
use crate::model::batch::{Batch, Place};
use crate::model::calendar::Timestamp;
use crate::model::log::Cursor;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::text;
use crate::model::thread::Trust;

pub static AGENT: Agent = Agent {
    name: "copilot",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &["copilot", "--resume"],
    roots,
    formats: &[
        Format {
            name: "events",
            state_version: 1,
            medium: Medium::Lines,
            is_named: |name, _| name == "events.jsonl",
            signature: &[
                Sign::Sure("type=session.start data"),
                Sign::Sure("type=assistant.turn_start data"),
                Sign::Sure("type=session.shutdown data"),
                Sign::SideFile("type=span traceId"),
            ],
            read: lines::read::<Events>,
        },
        Format {
            name: "store",
            state_version: 1,
            medium: Medium::Database,
            is_named: |name, _| name == "session-store.db",
            signature: &[Sign::Sure("sessions turns"), Sign::Sure("assistant_usage_events")],
            read: sqlite::read::<Store>,
        },
        Format {
            name: "workspace",
            state_version: 1,
            medium: Medium::Document,
            is_named: |name, _| name == "workspace.yaml",
            signature: &[],
            read: read_title,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    vec![Root::of(&AGENT, home.folder("COPILOT_HOME", ".copilot"), &["", "session-state/*"])]
}

/// The thread of a session, or of a subagent in it.
fn thread_id(batch: &mut Batch, session: &str, subagent: &str) -> String {
    if subagent.is_empty() {
        return session.into();
    }
    let id = format!("{session}/{subagent}");
    batch.thread(&id).set_parent(session);
    id
}

fn read_title(path: &Path, _: &mut Cursor, batch: &mut Batch) -> Result<()> {
    let workspace = top_level_values(&read_note(path).context("not a small text file")?)?;
    let value = |key: &str| workspace.get(key).map(String::as_str);
    // Until someone names a session, the client calls it by its first prompt.
    let trust = if value("user_named") == Some("true") { Trust::Strong } else { Trust::Prompt };
    if !workspace.is_empty() {
        let title = value("name").or(value("summary")).unwrap_or_default();
        batch.thread(value("id").unwrap_or(folder_name(path, 1))).set_title(trust, title);
    }
    Ok(())
}

/// Loading a YAML document whole would expand its aliases and recurse as deep as it nests.
fn top_level_values(yaml: &str) -> Result<BTreeMap<String, String>> {
    let (mut parser, mut depth, mut items) = (Parser::new_from_str(yaml), 0, Vec::new());
    loop {
        let (event, is_top) = (parser.next_token()?.0, depth == 1);
        match event {
            Yaml::Scalar(text, style, ..) if is_top => items
                .push(Some(text).filter(|text| style != TScalarStyle::Plain || !matches!(&**text, "" | "~" | "null"))),
            Yaml::Alias(_) if is_top => items.push(None),
            Yaml::MappingStart(..) | Yaml::SequenceStart(..) => {
                items.extend(is_top.then_some(None));
                depth += 1;
            }
            Yaml::MappingEnd | Yaml::SequenceEnd => depth -= 1,
            Yaml::DocumentEnd | Yaml::StreamEnd => break,
            _ => {}
        }
    }
    Ok(items.as_chunks().0.iter().filter_map(|[key, value]| key.clone().zip(value.clone())).collect())
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Store;

const CALLS: Table = Table {
    name: "assistant_usage_events",
    columns: &["id", "session_id", "model", "created_at", "input_tokens", "output_tokens"],
    optional_columns: &["cache_read_tokens", "cache_write_tokens", "agent_id", "initiator"],
    filter: "1",
    identity: "session_id || created_at",
};

impl DatabaseRule for Store {
    fn read(&mut self, database: &mut Database, _: &Path, batch: &mut Batch) -> Result<()> {
        database.require_any(&["sessions", CALLS.name])?;
        let mut branches = foldhash::HashMap::default();
        database.each_row("sessions", &["id", "cwd", "branch"], |row| {
            batch.thread(&row.text(0)).set_folder(Trust::Usual, &row.text(1));
            branches.insert(Key::of(row.bytes(0)), row.text(2).into_owned());
        })?;
        database.follow(&CALLS, |row| {
            let (session, at) = (row.text(1), Timestamp::parse(&row.text(3)).ok_or(Damaged)?);
            let tokens = Tokens::from_whole_prompt(row.count(4)?, row.count(6)?, row.count(7)?, row.count(5)?);
            let key = Key::of(row.bytes(1)).and(row.bytes(3)).and_numbers([row.count(0)?]);
            let marks = Marks::COMPACTION.when(row.bytes(9) == b"compaction");
            let message = Message { marks, ..Message::new(key, at, tokens)? };
            batch.thread(&session).set_listed_from(Some(at));
            let thread = thread_id(batch, &session, &row.text(8));
            let branch = branches.get(&Key::of(row.bytes(1))).map_or("", String::as_str);
            batch.add_row(
                Place { thread: &thread, model: &row.text(2), provider: "", branch, ..Place::default() },
                message,
            );
            Ok(RowState::Final)
        })
    }
}

records! {
    Event<'a> {
        "type" => kind: Raw<'a>,
        "id" => id: Raw<'a>,
        "timestamp" => timestamp: Raw<'a>,
        "agentId" => agent_id: Raw<'a>,
        "data" => data: Option<Data<'a>>,
    }
    Data<'a> {
        "sessionId" => session_id: Raw<'a>,
        "context" => context: Option<Workspace<'a>>,
        "agentName" => agent_name: Raw<'a>,
        "usage" | "compactionTokensUsed" => usage: Option<Usage<'a>>,
        "modelMetrics" => model_metrics: Option<BTreeMap<String, Metrics<'a>>>,
    }
    Workspace<'a> {
        "cwd" => cwd: Raw<'a>,
        "branch" => branch: Raw<'a>,
    }
    Usage<'a> {
        "model" => model: Raw<'a>,
        "modelProvider" => model_provider: Raw<'a>,
        "inputTokens" => input_tokens: Count,
        "outputTokens" => output_tokens: Count,
        "cacheReadTokens" => cache_read_tokens: Count,
        "cacheWriteTokens" => cache_write_tokens: Count,
        "accounting" => accounting: Option<Accounting<'a>>,
    }
    Accounting<'a> {
        "sourceSessionId" => source_session_id: Raw<'a>,
    }
    Metrics<'a> {
        "requests" => requests: Requests,
        "usage" => usage: Usage<'a>,
    }
    Requests {
        "count" => count: Count,
    }
}

impl Usage<'_> {
    fn tokens(&self) -> Tokens {
        Tokens::from_whole_prompt(
            self.input_tokens.0,
            self.cache_read_tokens.0,
            self.cache_write_tokens.0,
            self.output_tokens.0,
        )
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Events {
    session: String,
    branch: String,
    started: Option<Timestamp>,
    /// The session that the latest copied record came from.
    copied_from: Option<String>,
    has_records: bool,
    replies_since_resume: u64,
    /// Calls and tokens by model.
    last_shutdown: BTreeMap<String, (u64, Tokens)>,
}

impl LineRule for Events {
    type Line<'a> = Event<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        static SESSION: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"session."));
        static KINDS: LazyLock<[Finder; 2]> =
            LazyLock::new(|| ["assistant.message\"", "subagent.started\""].map(finder));
        // The events with counts are looked for everywhere, because a crash can fuse one to another.
        SESSION.find(line).is_some() || lines::names_kind(line, &*KINDS)
    }

    fn take(&mut self, event: &Event, path: &Path, batch: &mut Batch) -> Result<(), Damaged> {
        let (kind, empty) = (event.kind.text(), Data::default());
        let data = event.data.as_ref().unwrap_or(&empty);
        if self.session.is_empty() {
            let named = data.session_id.get().filter(|_| kind == "session.start");
            self.session = text::name(&named.unwrap_or(folder_name(path, 1).into())).to_string();
            self.started = event.timestamp.time();
            batch.thread(&self.session).set_started(self.started);
        }
        match &*kind {
            "session.start" | "session.resume" => {
                self.replies_since_resume = 0;
                if let Some(workspace) = &data.context {
                    batch.thread(&self.session).set_folder(Trust::Usual, &workspace.cwd.text());
                    self.branch = text::name(&workspace.branch.text()).to_string();
                }
            }
            "assistant.message" => self.replies_since_resume += 1,
            "subagent.started" => {
                let thread = thread_id(batch, &self.session, &event.agent_id.text());
                batch.thread(&thread).set_role(&data.agent_name.text());
            }
            "session.usage_record" => {
                self.has_records = true;
                self.take_call(event, data, Marks::empty(), batch)?;
            }
            "session.compaction_complete" => self.take_call(event, data, Marks::COMPACTION, batch)?,
            "session.shutdown" => self.take_shutdown(event, data, batch)?,
            _ => {}
        }
        Ok(())
    }
}

impl Events {
    fn take_call(&mut self, event: &Event, data: &Data, marks: Marks, batch: &mut Batch) -> Result<(), Damaged> {
        let Some(usage) = data.usage.as_ref().filter(|usage| usage.tokens().total() > 0) else { return Ok(()) };
        let at = event.timestamp.time().ok_or(Damaged)?;
        // A fork's copies stay with the session that made them, whose store rows may list them already.
        let is_copy = Some(at) < self.started;
        let source = usage.accounting.as_ref().and_then(|accounting| accounting.source_session_id.get());
        if let Some(source) = source.filter(|_| is_copy && !event.agent_id.is_set()) {
            self.copied_from = Some(text::name(&source).to_string());
        }
        let session = self.copied_from.as_ref().filter(|_| is_copy).unwrap_or(&self.session);
        let message = Message::new(Key::of(&*event.id.get().ok_or(Damaged)?), at, usage.tokens())?;
        let thread = thread_id(batch, session, &event.agent_id.text());
        let place = Place {
            thread: &thread,
            model: &usage.model.text(),
            provider: &usage.model_provider.text(),
            branch: &self.branch,
            ..Place::default()
        };
        batch.add_line(place, Message { marks: marks | Marks::STAND_IN | Marks::COPY.when(is_copy), ..message });
        Ok(())
    }

    fn take_shutdown(&mut self, event: &Event, data: &Data, batch: &mut Batch) -> Result<(), Damaged> {
        let Some(metrics) = data.model_metrics.as_ref().filter(|_| !self.has_records) else { return Ok(()) };
        let (id, at) = event.id.get().zip(event.timestamp.time()).ok_or(Damaged)?;
        let totals = metrics.iter().map(|(model, one)| (model.clone(), (one.requests.count.0, one.usage.tokens())));
        let before = std::mem::replace(&mut self.last_shutdown, totals.collect());
        // Old clients total one process and new ones the whole session, and nothing but the numbers says which.
        let calls = |totals: &BTreeMap<_, (u64, _)>| totals.values().fold(0, |sum, total| total.0.saturating_add(sum));
        let is_cumulative = calls(&self.last_shutdown) >= calls(&before).saturating_add(self.replies_since_resume);
        for (model, &(calls, tokens)) in &self.last_shutdown {
            let counted = before.get(model).filter(|_| is_cumulative).copied().unwrap_or_default();
            let (calls, tokens) = (calls.saturating_sub(counted.0), tokens.zip(counted.1, u64::saturating_sub));
            if tokens.total() > 0 {
                // The calls happened at some time before the shutdown.
                let marks = Marks::SUBTOTAL | Marks::APPROXIMATE_TIME | Marks::COPY.when(Some(at) < self.started);
                let calls = calls.max(1).try_into().map_err(|_| Damaged)?;
                let message = Message { marks, calls, ..Message::new(Key::of(&*id).and(model), at, tokens)? };
                batch.add_line(
                    Place { thread: &self.session, model, provider: "", branch: &self.branch, ..Place::default() },
                    message,
                );
            }
        }
        Ok(())
    }
}
