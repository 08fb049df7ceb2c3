//! Antigravity keeps a conversation as protobuf blobs in SQLite. Steps date its calls and generations name their models.
//!
//! Google publishes no schema. The field numbers follow public descriptions, not a recording.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use prost::Message as Protobuf;
use serde::{Deserialize, Serialize};

use crate::ingest::sqlite::{self, Database, DatabaseRule, RowState, Table};
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign, file_id};
use crate::model::batch::{Batch, Place};
use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::text;
use crate::model::thread::Trust;
use crate::system::files;

pub static AGENT: Agent = Agent {
    name: "antigravity",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &[],
    roots,
    formats: &[
        Format {
            name: "conversation",
            state_version: 1,
            medium: Medium::Database,
            is_named: |name, folder| name.ends_with(".db") && folder.ends_with("conversations"),
            signature: &[Sign::Sure("gen_metadata")],
            read: sqlite::read::<Conversation>,
        },
        Format {
            name: "summaries",
            state_version: 1,
            medium: Medium::Database,
            is_named: |name, _| name == "conversation_summaries.db",
            signature: &[Sign::Sure("conversation_summaries")],
            read: sqlite::read::<Summaries>,
        },
        Format {
            name: "encrypted",
            state_version: 1,
            medium: Medium::Document,
            is_named: |name, folder| name.ends_with(".pb") && folder.ends_with("conversations"),
            signature: &[],
            read: |_, _, _| bail!("Antigravity encrypted this conversation, so its usage is unknown"),
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    let editions = ["antigravity-cli", "antigravity", "antigravity-ide", "antigravity-backup", "antigravity-acp"];
    let folders = editions.map(|edition| home.path.join(".gemini").join(edition)).into_iter();
    let folders = folders.chain([home.path.join(".config/antigravity")]);
    folders.map(|folder| Root::of(&AGENT, folder, &["", "conversations"])).collect()
}

/// Declares protobuf messages by field number.
macro_rules! messages {
    ($($name:ident { $($tag:literal $field:ident: $type:ty = ($($kind:tt)+),)* })*) => {
        $(#[derive(Clone, PartialEq, Protobuf)]
        struct $name {
            $(#[prost($($kind)+, tag = $tag)] $field: $type,)*
        })*
    };
}

messages! {
    Time {
        "1" seconds: i64 = (int64),
        "2" nanos: i32 = (int32),
    }
    Usage {
        "1" model: u32 = (uint32),
        "2" input: u64 = (uint64),
        "3" output: u64 = (uint64),
        "4" cache_write: u64 = (uint64),
        "5" cache_read: u64 = (uint64),
        "7" message_id: Vec<u8> = (bytes = "vec"),
        "9" thinking: u64 = (uint64),
        "10" visible: u64 = (uint64),
        "11" response_id: Vec<u8> = (bytes = "vec"),
        "12" provider_message_id: Vec<u8> = (bytes = "vec"),
    }
    Attempt {
        "2" usage: Option<Usage> = (message, optional),
    }
    ModelInfo {
        "1" model: u32 = (uint32),
        "8" name: Vec<u8> = (bytes = "vec"),
        "12" id: Vec<u8> = (bytes = "vec"),
    }
    Step {
        "1" created: Option<Time> = (message, optional),
        "8" completed: Option<Time> = (message, optional),
        "9" usage: Option<Usage> = (message, optional),
        "11" model: u32 = (uint32),
        "24" model_info: Option<ModelInfo> = (message, optional),
        "28" attempts: Vec<Attempt> = (message, repeated),
        "32" started: Option<Time> = (message, optional),
    }
    Generation {
        "1" call: Option<Call> = (message, optional),
        "2" steps: Vec<i64> = (int64, repeated),
    }
    Call {
        "3" model: u32 = (uint32),
        "4" usage: Option<Usage> = (message, optional),
        "9" start: Option<Start> = (message, optional),
        "17" attempts: Vec<Attempt> = (message, repeated),
        "19" model_name: Vec<u8> = (bytes = "vec"),
    }
    Start {
        "4" at: Option<Time> = (message, optional),
    }
    Trajectory {
        "1" workspace: Option<Workspace> = (message, optional),
        "2" created: Option<Time> = (message, optional),
        "5" parent: String = (string),
        "7" uri: String = (string),
    }
    Workspace {
        "1" uri: String = (string),
    }
    Payload {
        "30" checkpoint: Option<Checkpoint> = (message, optional),
    }
    Checkpoint {
        "10" title: String = (string),
    }
}

fn instant(time: &Option<Time>) -> Option<Timestamp> {
    let time = time.as_ref().filter(|time| time.seconds > 0)?;
    Some(Timestamp::from_seconds(time.seconds)?.plus(i64::from(time.nanos) / 1_000_000))
}

/// Attempts repeat the call that succeeded. A failed one has ids of its own, and is a call of its own.
fn calls<'a>(usage: &'a Option<Usage>, attempts: &'a [Attempt]) -> impl Iterator<Item = &'a Usage> {
    usage.iter().chain(attempts.iter().flat_map(|attempt| &attempt.usage)).filter(|usage| usage.tokens().total() > 0)
}

fn check(usage: &Option<Usage>, attempts: &[Attempt]) -> Result<(), Damaged> {
    calls(usage, attempts).try_for_each(|usage| usage.message(Timestamp::default()).map(drop))
}

impl Usage {
    fn tokens(&self) -> Tokens {
        let output = self.output.max(self.thinking.saturating_add(self.visible));
        Tokens { input: self.input, output, cache_read: self.cache_read, cache_write: self.cache_write }
    }

    fn message(&self, at: Timestamp) -> Result<Message, Damaged> {
        Message::new(Key::NONE, at, self.tokens())
    }
}

impl Step {
    fn time(&self) -> Option<Timestamp> {
        [&self.created, &self.started, &self.completed].into_iter().find_map(instant)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Conversation {
    /// The names that generations gave to model numbers.
    models: BTreeMap<u32, String>,
}

/// Prompts and replies are large and hold no title, so their payloads are left on disk.
const STEPS: Table = Table {
    name: "steps",
    columns: &["idx", "metadata", "CASE WHEN step_type = 23 THEN step_payload END"],
    optional_columns: &[],
    filter: "1",
    identity: "metadata",
};
const GENERATIONS: Table = Table { name: "gen_metadata", columns: &["idx", "data"], identity: "data", ..STEPS };

/// Where usage was found, and what that record says about it.
struct Sighting<'a> {
    /// Identifies usage that carries no id.
    row: Key,
    at: Timestamp,
    is_dated: bool,
    model: u32,
    model_name: &'a [u8],
}

impl DatabaseRule for Conversation {
    const CAN_BE_SPLIT: bool = false;

    fn read(&mut self, database: &mut Database, path: &Path, batch: &mut Batch) -> Result<()> {
        database.require_any(&[STEPS.name, GENERATIONS.name])?;
        let id = file_id(path);
        database.each_row("trajectory_metadata_blob", &["data"], |row| {
            let Ok(about) = Trajectory::decode(row.bytes(0)) else { return };
            describe(batch, id, &about.workspace.map_or(about.uri, |workspace| workspace.uri), &about.parent);
            batch.thread(id).set_started(instant(&about.created));
        })?;
        let (mut generations, mut steps) = (Vec::new(), Vec::new());
        database.follow(&GENERATIONS, |row| {
            let Generation { call, steps } = Generation::decode(row.bytes(1)).map_err(|_| Damaged)?;
            let call = call.unwrap_or_default();
            if let Some(name) = model_name(&call.model_name) {
                self.models.entry(call.model).or_insert(name);
            }
            let checked = check(&call.usage, &call.attempts);
            generations.push((row.integer(0).unwrap_or_default(), steps, call));
            checked.map(|()| RowState::Final)
        })?;
        let mut step_times = HashMap::default();
        database.follow(&STEPS, |row| {
            let (index, step) = (row.integer(0).unwrap_or_default(), Step::decode(row.bytes(1)).map_err(|_| Damaged)?);
            if let Ok(Payload { checkpoint: Some(checkpoint) }) = Payload::decode(row.bytes(2)) {
                batch.thread(id).set_title(Trust::Weak, &checkpoint.title);
            }
            step_times.insert(index, step.time());
            let state = if step.completed.is_some() { RowState::Final } else { RowState::Open };
            let checked = check(&step.usage, &step.attempts);
            if step.usage.is_some() || !step.attempts.is_empty() {
                steps.push((index, step));
            }
            checked.map(|()| state)
        })?;

        // A call without a time of its own lies after the last dated step before it.
        let created = batch.thread(id).started;
        let mut earlier = database
            .connection
            .prepare("SELECT idx, metadata FROM steps WHERE idx <= ? ORDER BY idx DESC LIMIT 64")
            .ok();
        let mut date = |index: Option<i64>| {
            let own = index.and_then(|index| *step_times.get(&index)?).map(|at| (at, true));
            let near = || {
                let read = |row: &rusqlite::Row| Ok((row.get::<_, i64>(0)?, row.get::<_, Vec<u8>>(1)?));
                let mut rows = earlier.as_mut()?.query_map([index?], read).ok()?.flatten();
                rows.find_map(|(found, step)| Some((Step::decode(&*step).ok()?.time()?, Some(found) == index)))
            };
            own.or_else(near).or(created.map(|at| (at, false)))
        };
        let modified =
            Timestamp::from_millis(crate::ingest::stamp(path, &path.metadata()?, Medium::Database).modified_ms);
        let last_resort = (modified.unwrap_or_default(), false);
        let row_key = |index: i64| Key::of(id).and_numbers([index as u64]);
        for (index, step) in steps {
            let ((at, is_dated), info) =
                (date(Some(index)).unwrap_or(last_resort), step.model_info.unwrap_or_default());
            let model_name = if info.id.is_empty() { &info.name } else { &info.id };
            let sighting =
                Sighting { row: row_key(index), at, is_dated, model: step.model.max(info.model), model_name };
            calls(&step.usage, &step.attempts).for_each(|usage| self.take(usage, &sighting, id, batch));
        }
        for (index, steps, call) in generations {
            let (step, start) = (steps.first().copied(), call.start.and_then(|start| instant(&start.at)));
            let (at, is_dated) = start.map(|at| (at, true)).or_else(|| date(step)).unwrap_or(last_resort);
            let sighting = Sighting {
                row: row_key(step.unwrap_or(!index)),
                at,
                is_dated,
                model: call.model,
                model_name: &call.model_name,
            };
            calls(&call.usage, &call.attempts).for_each(|usage| self.take(usage, &sighting, id, batch));
        }
        Ok(())
    }
}

impl Conversation {
    fn take(&self, usage: &Usage, seen: &Sighting, thread: &str, batch: &mut Batch) {
        let Ok(message) = usage.message(seen.at) else { return };
        let number = if usage.model == 0 { seen.model } else { usage.model };
        let named = model_name(seen.model_name).filter(|_| seen.model == 0 || seen.model == number);
        let marks = Marks::INFERRED_MODEL.when(named.is_none()) | Marks::APPROXIMATE_TIME.when(!seen.is_dated);
        let model = (named.as_deref().or(model_by_number(number)).or(self.models.get(&number).map(String::as_str)))
            .map_or_else(|| format!("antigravity-model-{number}"), String::from);
        let place = Place { thread, model: &model, ..Place::default() };

        let ids = [&usage.response_id, &usage.message_id, &usage.provider_message_id];
        let mut keys = ids.into_iter().filter(|id| !id.is_empty()).map(Key::of);
        let key = keys.next().unwrap_or_else(|| seen.row.and_numbers(message.every_line.kinds()));
        let message = Message { key, alias: keys.next().unwrap_or_default(), marks, ..message };
        batch.add_row(place, message);
        // A message has two keys, so a third id joins it by way of a record that adds no line.
        if let Some(third) = keys.next() {
            batch
                .add_row(place, Message { key: third, alias: key, lines: 0, every_line: Tokens::default(), ..message });
        }
    }
}

/// The model behind a name, without its effort level. The router's label names none.
fn model_name(name: &[u8]) -> Option<String> {
    let name = text::name(&files::as_text(name));
    let efforts = ["-high", "-medium", "-low", "-thinking"];
    let model = match efforts.iter().fold(&*name, |name, effort| name.strip_suffix(effort).unwrap_or(name)) {
        "" | "gemini-default" => return None,
        name if name.starts_with("MODEL_") => return None,
        "gemini-pro-default" | "gemini-pro-agent" => "gemini-3.1-pro",
        "gemini-3-flash" | "gemini-3-flash-c" => "gemini-3-flash-preview",
        "gemini-3-flash-a" | "gemini-3-flash-b" | "gemini-3-flash-agent" => "gemini-3.5-flash",
        name => name,
    };
    Some(model.into())
}

fn model_by_number(number: u32) -> Option<&'static str> {
    Some(match number {
        342 => "gpt-oss-120b",
        1016 | 1036 | 1037 => "gemini-3.1-pro",
        1018 | 1047 | 1084 => "gemini-3-flash-preview",
        1020 | 1132 | 1133 | 1187 => "gemini-3.5-flash",
        1026 => "claude-opus-4-6",
        1035 => "claude-sonnet-4-6",
        1050 => "gemini-3.1-flash-lite",
        1071..=1073 => "gemini-3.6-flash",
        1298..=1300 => "gemini-3.7-flash",
        1318..=1320 => "gemini-3.8-flash",
        1402 => "claude-opus-5-5",
        1417..=1419 => "gemini-4-argon",
        _ => return None,
    })
}

fn describe(batch: &mut Batch, id: &str, workspace_uri: &str, parent: &str) {
    let thread = batch.thread(id);
    thread
        .set_folder(Trust::Usual, &percent_decode_str(workspace_uri.trim_start_matches("file://")).decode_utf8_lossy());
    thread.set_parent(parent);
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Summaries;

impl DatabaseRule for Summaries {
    fn read(&mut self, database: &mut Database, _: &Path, batch: &mut Batch) -> Result<()> {
        let columns = ["conversation_id", "title", "workspace_uris", "parent_conversation_id"];
        database.each_row("conversation_summaries", &columns, |row| {
            let uris: Vec<String> = serde_json::from_str(&row.text(2)).unwrap_or_default();
            describe(batch, &row.text(0), uris.first().map_or("", String::as_str), &row.text(3));
            batch.thread(&row.text(0)).set_title(Trust::Usual, &row.text(1));
        })
    }
}
