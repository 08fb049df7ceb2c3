//! Antigravity keeps a conversation as protobuf blobs in SQLite. Steps date its calls and generations name their models.

mod conversation;
mod models;
mod proto;
mod turns;

use std::path::Path;

use anyhow::{Result, bail};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use self::conversation::Conversation;
use crate::ingest::sqlite::{self, Database, DatabaseRule};
use crate::ingest::{Agent, Format, Home, Medium, Root, Sign};
use crate::model::log::Cursor;
use crate::model::sink::Sink;
use crate::model::thread::Trust;

pub static AGENT: Agent = Agent {
    name: "antigravity",
    reader_version: 2,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &[],
    roots,
    formats: &[
        Format {
            name: "conversation",
            state_version: 2,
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
            read: refuse_encrypted,
        },
    ],
};

fn roots(home: &Home) -> Vec<Root> {
    let editions = ["antigravity-cli", "antigravity", "antigravity-ide", "antigravity-backup", "antigravity-acp"];
    let folders = editions.map(|edition| home.path.join(".gemini").join(edition)).into_iter();
    let folders = folders.chain([home.path.join(".config/antigravity")]);
    folders.map(|folder| Root::of(&AGENT, folder, &["", "conversations"])).collect()
}

fn refuse_encrypted(path: &Path, _: &mut Cursor, _: &mut dyn Sink) -> Result<()> {
    // A fork leaves such a file beside its database, which has all of the conversation.
    if !path.with_extension("db").is_file() {
        bail!("Antigravity encrypted this conversation, so its usage is unknown");
    }
    Ok(())
}

fn describe(sink: &mut dyn Sink, id: &str, workspace_uri: &str, parent: &str) {
    let thread = sink.thread(id);
    thread
        .set_folder(Trust::Usual, &percent_decode_str(workspace_uri.trim_start_matches("file://")).decode_utf8_lossy());
    thread.set_parent(parent);
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Summaries;

impl DatabaseRule for Summaries {
    fn read(&mut self, database: &mut Database, _: &Path, sink: &mut dyn Sink) -> Result<()> {
        let columns = ["conversation_id", "title", "workspace_uris", "parent_conversation_id"];
        database.each_row("conversation_summaries", &columns, |row| {
            let uris: Vec<String> = serde_json::from_str(&row.text(2)).unwrap_or_default();
            describe(sink, &row.text(0), uris.first().map_or("", String::as_str), &row.text(3));
            sink.thread(&row.text(0)).set_title(Trust::Usual, &row.text(1));
        })
    }
}
