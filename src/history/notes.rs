//! The table of what each log says about each thread.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::store::Store;
use super::table::{Column, Row, Table};
use super::totals::{StoredOwnTotal, StoredSeenTotal};
use crate::model::log::LogId;
use crate::model::text::Name;
use crate::model::thread::{Label, Thread, Trust};

pub(super) static THREADS: Table = Table::new(
    "threads",
    &[
        "log",
        "agent",
        "id",
        "is_imported",
        "has_records",
        "written_at",
        "parent",
        "forked_from",
        "role",
        "title",
        "title_trust",
        "folder",
        "folder_trust",
        "started_at",
        "listed_from",
        "totalled_until",
        "last_prompt_at",
        "own_totals",
        "running_totals",
        "forgotten_until",
    ],
);

const TRUSTS: [(Trust, &str); 4] =
    [(Trust::Imported, "weak"), (Trust::Weak, "weak"), (Trust::Usual, "usual"), (Trust::Strong, "strong")];

#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub log: LogId,
    pub agent: Name,
    pub thread: Thread,
    pub is_imported: bool,
    /// Whether this is the thread's own log, rather than one that names it or holds copies of its messages.
    pub has_records: bool,
    /// When the log was written that last changed this note.
    pub written_ms: i64,
}

impl Store {
    pub fn put_note(&self, note: &Note) -> Result<()> {
        let thread = &note.thread;
        let (title, title_trust) = label_columns(&thread.title).unzip();
        let (folder, folder_trust) = label_columns(&thread.folder).unzip();
        let own_totals = to_json(thread.own_totals.iter().map(StoredOwnTotal::from))?;
        let running_totals = to_json(thread.seen_totals.iter().map(StoredSeenTotal::from))?;
        THREADS.put(
            self,
            &[
                note.log.value(),
                note.agent.value(),
                thread.id.value(),
                note.is_imported.value(),
                note.has_records.value(),
                note.written_ms.value(),
                thread.parent.value(),
                thread.forked_from.value(),
                thread.role.value(),
                title.value(),
                title_trust.value(),
                folder.value(),
                folder_trust.value(),
                thread.started.value(),
                thread.listed_from.value(),
                thread.totalled_until.value(),
                thread.last_prompt_at.value(),
                own_totals.as_deref().value(),
                running_totals.as_deref().value(),
                thread.forgotten_until.value(),
            ],
        )
    }

    pub fn has_notes(&self) -> Result<bool> {
        Ok(!self.list::<i64>("SELECT 1 FROM threads LIMIT 1", [])?.is_empty())
    }

    pub fn notes_on(&self, agent: &str, thread: &str) -> Result<Vec<Note>> {
        THREADS.select(self, "id = ? AND agent = ?", [thread, agent], read)
    }

    pub fn notes_in(&self, log: LogId) -> Result<Vec<Note>> {
        THREADS.select(self, "log = ?", [log], read)
    }

    /// Those that give a thread a title or a folder.
    pub fn naming_notes(&self) -> Result<Vec<Note>> {
        THREADS.select(self, "title IS NOT NULL OR folder IS NOT NULL", [], read)
    }

    /// The threads of which some log says that this one is their parent, or that they were forked from it.
    pub fn offspring(&self, agent: &str, thread: &str) -> Result<Vec<Name>> {
        let sql = "SELECT id FROM threads WHERE parent = ?1 AND agent = ?2
                   UNION ALL SELECT id FROM threads WHERE forked_from = ?1 AND agent = ?2";
        self.list(sql, [thread, agent])
    }
}

fn label_columns(label: &Option<Label>) -> Option<(&str, &'static str)> {
    let label = label.as_ref()?;
    Some((&label.text, TRUSTS.iter().find(|(trust, _)| *trust == label.trust)?.1))
}

fn to_json(items: impl Iterator<Item: Serialize>) -> Result<Option<String>> {
    let items: Vec<_> = items.collect();
    Ok(if items.is_empty() { None } else { Some(serde_json::to_string(&items)?) })
}

fn from_json<Stored: DeserializeOwned + Into<T>, T>(row: Row, column: &str) -> Result<Vec<T>> {
    let Some(json) = row.get::<Option<String>>(column)? else { return Ok(Vec::new()) };
    let items: Vec<Stored> = serde_json::from_str(&json).map_err(|_| row.damage())?;
    Ok(items.into_iter().map(Into::into).collect())
}

fn read_label(row: Row, text: &str, trust: &str) -> Result<Option<Label>> {
    let Some(text) = row.get(text)? else { return Ok(None) };
    let word = row.bytes(trust)?;
    let trust = TRUSTS.iter().rfind(|(_, name)| name.as_bytes() == word).ok_or(row.damage())?.0;
    Ok(Some(Label { trust: if row.get("is_imported")? { Trust::Imported } else { trust }, text }))
}

fn read(row: Row) -> Result<Note> {
    Ok(Note {
        log: row.get("log")?,
        agent: row.get("agent")?,
        is_imported: row.get("is_imported")?,
        has_records: row.get("has_records")?,
        written_ms: row.get("written_at")?,
        thread: Thread {
            id: row.get("id")?,
            parent: row.get("parent")?,
            forked_from: row.get("forked_from")?,
            role: row.get("role")?,
            title: read_label(row, "title", "title_trust")?,
            folder: read_label(row, "folder", "folder_trust")?,
            started: row.get("started_at")?,
            listed_from: row.get("listed_from")?,
            totalled_until: row.get("totalled_until")?,
            last_prompt_at: row.get("last_prompt_at")?,
            own_totals: from_json::<StoredOwnTotal, _>(row, "own_totals")?,
            seen_totals: from_json::<StoredSeenTotal, _>(row, "running_totals")?,
            forgotten_until: row.get("forgotten_until")?,
        },
    })
}
