//! The tree of JSON files that clients wrote before the database: one for each session, message and part.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::reply::{Reply, Shape};
use super::steps::{self, Depth};
use super::{Client, Record, set_title};
use crate::ingest::{file_id, json, read_note};
use crate::model::calendar::Timestamp;
use crate::model::log::Cursor;
use crate::model::message::{Damaged, Key};
use crate::model::sink::Sink;
use crate::model::thread::Trust;

pub(super) fn read(path: &Path, cursor: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    json::read_document(path, |text| {
        let record: Record = json::parse(text)?;
        cursor.lineage = Key::of(&*record.id.text());
        if record.role.is_set() {
            cursor.skipped.damaged = take_message(&record, path, sink).is_err().into();
        } else {
            let thread = sink.thread(&record.id.text());
            thread.set_parent(&record.parent_id.text());
            thread.set_folder(Trust::Usual, &record.directory.text());
            thread.set_started(record.time.created.time());
            set_title(thread, &record.title.text());
        }
        Ok(())
    })
}

fn take_message(record: &Record, path: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
    let texts = part_texts(path);
    let parts = &steps::parse_parts(texts.iter().map(String::as_str), Depth::needed_for(record, sink));
    let session = &record.session_id.text();
    if record.role.is("user") {
        steps::report_user_message(record, parts, session, sink);
    } else if record.role.is("assistant") {
        // Each file is read on its own and in any order, so a reply has to bring its prompt along.
        if let Some(at) = (!sink.wants_words()).then(|| prompt_time(record, path)).flatten() {
            sink.add_prompt(session, at, String::new);
        }
        let id = &record.id.text();
        Reply { client: Client::OpenCode, shape: Shape::Message, id, session, record, parts }.take(sink)?;
    }
    Ok(())
}

fn prompt_time(reply: &Record, path: &Path) -> Option<Timestamp> {
    let prompt = read_note(&path.with_file_name(format!("{}.json", file_id(Path::new(&*reply.parent_id.get()?)))))?;
    json::parse::<Record>(&prompt).ok()?.time.created.time()
}

/// The parts of `storage/message/<session>/<message>.json` lie in `storage/part/<message>/`, and sort in their order.
fn part_texts(message: &Path) -> Vec<String> {
    let folder = message.ancestors().nth(3).map(|storage| storage.join("part").join(file_id(message)));
    let entries = folder.and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths.iter().filter_map(|path| read_note(path)).collect()
}
