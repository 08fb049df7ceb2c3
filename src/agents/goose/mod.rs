//! Goose has a ledger with a row for each call. Sessions from before the ledger have only a running total.

mod ledger;
mod messages;

use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::ledger::Counts;
use self::messages::{Extent, Messages};
use super::shared::sessions::Changes;
use super::shared::titles::repeats_prompt;
use crate::ingest::json::{self, Raw, records};
use crate::ingest::sqlite::{self, Cells, Database, DatabaseRule};
use crate::ingest::{Agent, Format, Home, ID_SUFFIX, Medium, Root, Sign};
use crate::model::batch::Batch;
use crate::model::calendar::Timestamp;
use crate::model::message::Key;
use crate::model::sink::Sink;
use crate::model::thread::Trust;

pub static AGENT: Agent = Agent {
    name: "goose",
    reader_version: 1,
    rejects: |_, _| false,
    keeps_logs: "until you delete them",
    resume: &["goose", "session", "--resume", "--session-id"],
    roots,
    formats: &[Format {
        name: "database",
        state_version: 3,
        medium: Medium::Database,
        is_named: |name, _| name == "sessions.db",
        signature: &[
            Sign::Sure("sessions usage_ledger"),
            Sign::Sure("sessions provider_inventory_entries"),
            Sign::Likely("/sessions.db sessions messages schema_version"),
        ],
        read: sqlite::read::<Store>,
    }],
};

fn roots(home: &Home) -> Vec<Root> {
    let data = home.folder("XDG_DATA_HOME", ".local/share");
    let mac_data = home.path.join("Library/Application Support");
    let folders = match home.variable("GOOSE_PATH_ROOT").filter(|root| root.is_absolute()) {
        Some(root) => vec![root.join("data")],
        // Any system's place can occur, because a home may be mounted.
        None => vec![
            data.join("goose"),
            home.folder("APPDATA", "AppData/Roaming").join("Block/goose/data"),
            data.join("Block/goose"),
            mac_data.join("goose"),
            mac_data.join("Block/goose"),
        ],
    };
    folders.iter().map(|folder| Root::of(&AGENT, folder.join("sessions"), &[""])).collect()
}

/// What the client calls a session that has no title yet.
const PLACEHOLDERS: &[&str] = &["CLI Session", "New Chat", "New session", "Delegated task"];

const SESSION_COLUMNS: &[&str] = &[
    "id",
    "created_at",
    "updated_at",
    "name",
    "working_dir",
    "session_type",
    "parent_session_id",
    "provider_name",
    "model_config_json",
    "accumulated_input_tokens",
    "accumulated_output_tokens",
    "accumulated_cache_read_tokens",
    "accumulated_cache_write_tokens",
];

records! {
    ModelConfig<'a> {
        "model_name" => name: Raw<'a>,
    }
}

struct Session {
    id: String,
    /// Ids count up within a day, so each database has the same ones. The time of creation tells them apart.
    thread: String,
    created_at: Timestamp,
    updated_at: Timestamp,
    title: String,
    folder: String,
    parent: Option<String>,
    /// Only the latest provider and model are kept.
    provider: String,
    model: String,
    total: Counts,
}

impl Session {
    fn of(row: Cells) -> Self {
        let id = row.text(0).into_owned();
        let created_at = Timestamp::parse(&row.text(1)).unwrap_or_default();
        let config = row.text(8);
        Self {
            thread: format!("{id}{ID_SUFFIX}{}", created_at.millis() / 1000),
            id,
            created_at,
            updated_at: Timestamp::parse(&row.text(2)).unwrap_or(created_at),
            title: row.text(3).into(),
            folder: row.text(4).into(),
            parent: (row.bytes(5) == b"sub_agent").then(|| row.text(6).into()),
            provider: row.text(7).into(),
            model: json::parse::<ModelConfig>(&config).unwrap_or_default().name.text().into(),
            total: Counts([9, 10, 11, 12].map(|column| row.count(column).unwrap_or_default())),
        }
    }

    fn fingerprint(&self, ledger_since: Timestamp) -> Key {
        let numbers = self.total.0.into_iter().chain([ledger_since.millis() as u64]);
        Key::of(&self.thread).and(&self.title).and_numbers(numbers)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Store {
    changes: Changes,
}

impl DatabaseRule for Store {
    fn read(&mut self, database: &mut Database, _: &Path, sink: &mut dyn Sink) -> Result<()> {
        database.require_any(&["sessions"])?;
        let is_first_reading = self.changes.is_first_reading(sink);
        let last_counted = self.changes.last_row(&ledger::TABLE);
        self.changes.look_at_messages(database, sink)?;
        self.changes.look_at(database, &ledger::TABLE)?;
        let ledger_since = ledger::since(database)?;
        let mut sessions = Vec::new();
        database.each_row("sessions", SESSION_COLUMNS, |row| sessions.push(Session::of(row)))?;
        let threads: HashMap<&str, &str> = sessions.iter().map(|one| (&*one.id, &*one.thread)).collect();
        let mut messages = Messages::new(database.connection)?;

        for session in &sessions {
            if !self.changes.is_due(&session.id, session.fingerprint(ledger_since), database, sink) {
                continue;
            }
            let mut calls = ledger::calls(database.connection, session)?;
            // A total that is seen for the first time is dated at its session's start, so no later prompt has a part in it.
            let extent = if calls.is_empty() && is_first_reading { Extent::FirstPrompt } else { Extent::Whole };
            let first_prompt = match &mut messages {
                Some(messages) => messages.read(session, &mut calls, extent, sink)?,
                None => String::new(),
            };
            ledger::count(&calls, last_counted, session, sink);
            // An imported session brings a total of calls that were made, and are logged, elsewhere.
            if session.created_at < ledger_since {
                ledger::count_remainder(&calls, session, sink);
            }

            let thread = sink.thread(&session.thread);
            thread.set_folder(Trust::Usual, &session.folder);
            if let Some(parent) = session.parent.as_deref().and_then(|id| threads.get(id)) {
                thread.set_parent(parent);
            }
            if !PLACEHOLDERS.iter().any(|start| session.title.starts_with(start)) {
                let is_prompt = repeats_prompt(&session.title, &first_prompt);
                sink.offer_title(&session.thread, Trust::Usual, &session.title, is_prompt);
            }
        }
        Ok(())
    }

    fn join(&mut self, earlier: Self, _: &mut Batch) {
        self.changes.join(earlier.changes);
    }
}
