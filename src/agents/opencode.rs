//! OpenCode keeps a reply in up to four places, and forks copy it under a new id. Its time and counts identify it.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::ingest::json::{self, Count, Raw, records};
use crate::ingest::sqlite::{self, Cells, Database, DatabaseRule, RowState, Table};
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign};
use crate::model::batch::{Batch, Place};
use crate::model::calendar::Timestamp;
use crate::model::log::Cursor;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::thread::Trust;

pub static AGENT: Agent = Agent {
    name: "opencode",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &["opencode", "--session"],
    roots,
    formats: &[
        Format {
            name: "database",
            state_version: 1,
            medium: Medium::Database,
            is_named: |name, _| name.starts_with("opencode") && name.ends_with(".db"),
            signature: &[
                Sign::Sure("session_v2"),
                Sign::Possible("session message"),
                Sign::Possible("session session_message"),
                Sign::Likely("/opencode*.db message"),
            ],
            read: sqlite::read::<Tables>,
        },
        Format {
            name: "file",
            state_version: 1,
            medium: Medium::Document,
            is_named: |name, _| name.ends_with(".json") && (name.starts_with("msg_") || name.starts_with("ses_")),
            signature: &[],
            read: read_file,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    let data = home.folder("XDG_DATA_HOME", ".local/share").join("opencode");
    let chosen = home.variable("OPENCODE_DB").map(|database| Root::of(&AGENT, data.join(database), &[]));
    [Root::of(&AGENT, data, &["", "storage/message/*", "storage/session/*"])].into_iter().chain(chosen).collect()
}

records! {
    /// A message or a session, from a row, an event or a file.
    Record<'a> {
        "id" => id: Raw<'a>,
        "sessionID" => session_id: Raw<'a>,
        "role" => role: Raw<'a>,
        "modelID" => model_id: Raw<'a>,
        "providerID" => provider_id: Raw<'a>,
        "model" => model: Option<Model<'a>>,
        "agent" => agent: Raw<'a>,
        "path" => path: Option<Folders<'a>>,
        "time" => time: Option<Times<'a>>,
        "cost" => cost: Raw<'a>,
        "tokens" => tokens: Option<Counts<'a>>,
        "parentID" => parent_id: Raw<'a>,
        "directory" => directory: Raw<'a>,
        "title" => title: Raw<'a>,
    }
    Event<'a> {
        "info" => info: Record<'a>,
    }
    #[derive(Clone, Copy)]
    Model<'a> {
        "id" => id: Raw<'a>,
        "providerID" => provider_id: Raw<'a>,
    }
    #[derive(Clone, Copy)]
    Folders<'a> {
        "cwd" => cwd: Raw<'a>,
    }
    #[derive(Clone, Copy)]
    Times<'a> {
        "created" => created: Raw<'a>,
        "completed" => completed: Raw<'a>,
    }
    #[derive(Clone, Copy)]
    Counts<'a> {
        "total" => total: Raw<'a>,
        "input" => input: Count,
        "output" => output: Count,
        "reasoning" => reasoning: Count,
        "cache" => cache: Option<Cache>,
    }
    #[derive(Clone, Copy)]
    Cache {
        "read" => read: Count,
        "write" => write: Count,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// A row of `message`, or the same object in an event or a file.
    Message,
    /// A row of `session_message`, which records no cost and never folds reasoning into output.
    SessionMessage,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Tables;

const MESSAGE: Table = Table {
    name: "message",
    columns: &["id", "session_id", "data"],
    optional_columns: &[],
    filter: "1",
    identity: "id",
};
const SESSION_MESSAGE: Table = Table { name: "session_message", filter: "type = 'assistant'", ..MESSAGE };
/// A revert deletes messages that were billed. Only their events remain.
const EVENT: Table = Table { name: "event", columns: &["data"], filter: "type = 'message.updated.1'", ..MESSAGE };

impl DatabaseRule for Tables {
    fn read(&mut self, database: &mut Database, _: &Path, batch: &mut Batch) -> Result<()> {
        database.require_any(&[MESSAGE.name, SESSION_MESSAGE.name])?;
        for table in ["session", "session_v2"] {
            database.each_row(table, &["id", "parent_id", "directory", "title", "time_created"], |row| {
                let started = row.integer(4).and_then(Timestamp::from_millis);
                describe(batch, [0, 1, 2, 3].map(|column| row.text(column)), started);
            })?;
        }
        let mut take_row =
            |row: Cells, shape| take(&json::parse(&row.text(2))?, &row.text(0), &row.text(1), shape, batch);
        database.follow(&MESSAGE, |row| take_row(row, Shape::Message))?;
        database.follow(&SESSION_MESSAGE, |row| take_row(row, Shape::SessionMessage))?;
        database.follow(&EVENT, |row| {
            let text = row.text(0);
            let Event { info } = json::parse(&text)?;
            take(&info, &info.id.text(), &info.session_id.text(), Shape::Message, batch).map(|_| RowState::Final)
        })
    }
}

fn read_file(path: &Path, cursor: &mut Cursor, batch: &mut Batch) -> Result<()> {
    json::read_document(path, |text| {
        let record: Record = json::parse(text)?;
        cursor.lineage = Key::of(&*record.id.text());
        if record.role.is_set() {
            let taken = take(&record, &record.id.text(), &record.session_id.text(), Shape::Message, batch);
            cursor.skipped.damaged = taken.is_err().into();
        } else {
            let fields = [record.id, record.parent_id, record.directory, record.title].map(Raw::text);
            describe(batch, fields, record.time.and_then(|time| time.created.time()));
        }
        Ok(())
    })
}

fn describe(batch: &mut Batch, [id, parent, folder, title]: [std::borrow::Cow<str>; 4], started: Option<Timestamp>) {
    let thread = batch.thread(&id);
    thread.set_parent(&parent);
    thread.set_folder(Trust::Usual, &folder);
    thread.set_started(started);
    if !title.starts_with("New session - ") {
        thread.set_title(Trust::Usual, &title);
    }
}

fn take(record: &Record, id: &str, session: &str, shape: Shape, batch: &mut Batch) -> Result<RowState, Damaged> {
    if shape == Shape::Message && !record.role.is("assistant") {
        return Ok(RowState::Final);
    }
    let (counts, times) = (record.tokens.unwrap_or_default(), record.time.unwrap_or_default());
    let (cache, reasoning) = (counts.cache.unwrap_or_default(), counts.reasoning.0);
    let mut tokens =
        Tokens { input: counts.input.0, output: counts.output.0, cache_read: cache.read.0, cache_write: cache.write.0 };
    if tokens.total() == 0 && reasoning == 0 {
        return Ok(RowState::Open);
    }
    let nested = record.model.unwrap_or_default();
    let model = record.model_id.get().unwrap_or_else(|| nested.id.text());
    let provider = record.provider_id.get().unwrap_or_else(|| nested.provider_id.text());
    let at = times.created.time().ok_or(Damaged)?;
    let call = Key::of(&*provider).and(&*model).and_numbers([
        at.millis() as u64,
        tokens.input,
        tokens.cache_read,
        tokens.cache_write,
    ]);
    let (key, alias) = (call.and(id), call.and_numbers([tokens.output, reasoning]));

    // Old clients store the provider's own output count, and most providers include reasoning in it.
    let holds_reasoning = match counts.total.parse::<u64>() {
        Some(total) => total == tokens.total(),
        None => shape == Shape::Message && reasoning <= tokens.output && !reports_reasoning_apart(&provider),
    };
    if !holds_reasoning {
        tokens.output = tokens.output.saturating_add(reasoning);
    }
    // The client knows its own provider's prices. Anywhere else a cost of 0 may only mean that it knows none.
    let is_free = shape == Shape::Message && provider == "opencode" && record.cost.parse::<f64>() == Some(0.0);
    let is_compaction = record.agent.is("compaction");
    let marks = Marks::FREE.when(is_free) | Marks::COMPACTION.when(is_compaction);
    let message = Message { alias, marks, ..Message::new(key, at, tokens)? };
    batch.add_row(
        Place { thread: session, model: &model, provider: &provider, branch: "", ..Place::default() },
        message,
    );

    let thread = batch.thread(session);
    thread.set_folder(Trust::Weak, &record.path.unwrap_or_default().cwd.text());
    if thread.role.is_none() && !is_compaction {
        thread.set_role(&record.agent.text());
    }
    Ok(if times.completed.is_set() { RowState::Final } else { RowState::Open })
}

fn reports_reasoning_apart(provider: &str) -> bool {
    matches!(provider, "xai" | "google" | "google-vertex")
}
