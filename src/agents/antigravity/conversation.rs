//! The rule that finds the calls in a conversation's steps and generations.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use prost::Message as _;
use serde::{Deserialize, Serialize};

use super::describe;
use super::models::{model_by_number, model_name};
use super::proto::{Generation, Payload, Step, Trajectory, Usage, calls, check, instant};
use super::turns::{self, StepRow};
use crate::ingest::sqlite::{Database, DatabaseRule, RowState, Table};
use crate::ingest::{Medium, file_id};
use crate::model::calendar::Timestamp;
use crate::model::message::{Damaged, Key, Marks, Message, Tokens};
use crate::model::sink::{Place, Sink};
use crate::model::thread::Trust;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Conversation {
    /// The names that generations gave to model numbers.
    models: BTreeMap<u32, String>,
}

/// Prompts and replies are large and hold no title, so their payloads are left on disk.
const STEPS: Table = Table {
    name: "steps",
    columns: &["idx", "metadata", "CASE WHEN step_type = 23 THEN step_payload END", "step_type"],
    optional_columns: &["status"],
    filter: "1",
    identity: "metadata",
};
const STEPS_WITH_WORDS: Table = Table {
    columns: &["idx", "metadata", "CASE WHEN step_type IN (14, 15) THEN step_payload END", "step_type"],
    ..STEPS
};
const GENERATIONS: Table =
    Table { name: "gen_metadata", columns: &["idx", "data"], optional_columns: &[], filter: "1", identity: "data" };

/// Where usage was found, and what that record says about it.
struct Sighting<'a> {
    /// Identifies usage that carries no id.
    row: Key,
    /// A step's own time. With the counts, it joins usage without ids to its copy in a fork.
    step_time: Option<Timestamp>,
    at: Timestamp,
    is_dated: bool,
    model: u32,
    model_name: &'a [u8],
}

impl DatabaseRule for Conversation {
    const CAN_BE_SPLIT: bool = false;

    fn read(&mut self, database: &mut Database, path: &Path, sink: &mut dyn Sink) -> Result<()> {
        database.require_any(&[STEPS.name, GENERATIONS.name])?;
        let id = file_id(path);
        database.each_row("trajectory_metadata_blob", &["data"], |row| {
            let Ok(about) = Trajectory::decode(row.bytes(0)) else { return };
            describe(sink, id, &about.workspace.map_or(about.uri, |workspace| workspace.uri), &about.parent);
            sink.thread(id).set_started(instant(&about.created));
        })?;
        let mut generations = Vec::new();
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
        let mut steps = Vec::new();
        database.follow(if sink.wants_words() { &STEPS_WITH_WORDS } else { &STEPS }, |row| {
            let step = Step::decode(row.bytes(1)).map_err(|_| Damaged)?;
            let payload = Payload::decode(row.bytes(2)).unwrap_or_default();
            if let Some(checkpoint) = &payload.checkpoint {
                sink.thread(id).set_title(Trust::Weak, &checkpoint.title);
            }
            let state = if step.completed.is_some() { RowState::Final } else { RowState::Open };
            let checked = check(&step.usage, &step.attempts);
            let [index, kind, status] = [0, 3, 4].map(|column| row.integer(column).unwrap_or_default());
            steps.push(StepRow { index, kind, status, step, payload, message: None });
            checked.map(|()| state)
        })?;
        let step_times: HashMap<i64, Option<Timestamp>> =
            steps.iter().map(|row| (row.index, row.step.time())).collect();

        // A call without a time of its own lies after the last dated step before it.
        let created = sink.thread(id).started;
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
        for StepRow { index, step, message, .. } in &mut steps {
            let info = step.model_info.clone().unwrap_or_default();
            for usage in calls(&step.usage, &step.attempts) {
                let (at, is_dated) = date(Some(*index)).unwrap_or(last_resort);
                let sighting = Sighting {
                    row: row_key(*index),
                    step_time: step.time(),
                    at,
                    is_dated,
                    model: step.model.max(info.model),
                    model_name: if info.id.is_empty() { &info.name } else { &info.id },
                };
                // The call that succeeded comes first.
                *message = message.or(self.take(usage, &sighting, id, sink));
            }
        }
        turns::take(&steps, id, sink);
        for (index, steps, call) in generations {
            let step = steps.first().copied();
            let start = call.start.and_then(|start| instant(&start.at));
            let (at, is_dated) = start.map(|at| (at, true)).or_else(|| date(step)).unwrap_or(last_resort);
            let sighting = Sighting {
                row: row_key(step.unwrap_or(!index)),
                step_time: None,
                at,
                is_dated,
                model: call.model,
                model_name: &call.model_name,
            };
            calls(&call.usage, &call.attempts).for_each(|usage| _ = self.take(usage, &sighting, id, sink));
        }
        Ok(())
    }
}

impl Conversation {
    /// Returns the message's key.
    fn take(&self, usage: &Usage, seen: &Sighting, thread: &str, sink: &mut dyn Sink) -> Option<Key> {
        let message = usage.message(seen.at).ok()?;
        let number = if usage.model == 0 { seen.model } else { usage.model };
        let named = model_name(seen.model_name).filter(|_| seen.model == 0 || seen.model == number);
        let marks = Marks::INFERRED_MODEL.when(named.is_none()) | Marks::APPROXIMATE_TIME.when(!seen.is_dated);
        let model = (model_by_number(number).or(named.as_deref()).or(self.models.get(&number).map(String::as_str)))
            .map_or_else(|| format!("antigravity-model-{number}"), String::from);
        let place = Place { thread, model: &model, ..Place::default() };

        let ids = [&usage.response_id, &usage.message_id, &usage.provider_message_id];
        let mut keys = ids.into_iter().filter(|id| !id.is_empty()).map(Key::of);
        let counts = message.every_line.kinds();
        let (key, alias) = match keys.next() {
            Some(key) => (key, keys.next()),
            None => {
                let at_step = |at: Timestamp| Key::of("step").and_numbers([at.millis() as u64]).and_numbers(counts);
                (seen.row.and_numbers(counts), seen.step_time.map(at_step))
            }
        };
        let message = Message { key, alias: alias.unwrap_or_default(), marks, ..message };
        sink.add_row(place, message);
        // A message has two keys, so a third id joins it by way of a record that adds no line.
        if let Some(third) = keys.next() {
            sink.add_row(place, Message { key: third, alias: key, lines: 0, every_line: Tokens::default(), ..message });
        }
        Some(key)
    }
}
