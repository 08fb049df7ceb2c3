//! The file in which either client keeps a session's title, and Kimi Code its folder.

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;

use crate::ingest::folder_name;
use crate::ingest::json::{self, Raw, records};
use crate::model::batch::Batch;
use crate::model::log::Cursor;
use crate::model::thread::Trust;

records! {
    State<'a> {
        "cwd" | "workDir" => folder: Raw<'a>,
        "forkedFrom" => forked_from: Raw<'a>,
        "title" | "custom_title" => title: Raw<'a>,
        "titleKind" => title_kind: Raw<'a>,
        "isCustomTitle" | "title_generated" => is_named: Raw<'a>,
        "custom" => notes: Notes<'a>,
    }
    Notes<'a> {
        "imported_from_kimi_cli" => is_imported: Raw<'a>,
    }
}

pub(super) fn read(path: &Path, _: &mut Cursor, batch: &mut Batch) -> Result<()> {
    json::read_document(path, |text| {
        let state: State = json::parse(text)?;
        let thread = batch.thread(folder_name(path, 1));
        thread.set_folder(Trust::Usual, &state.folder.text());
        thread.set_forked_from(&state.forked_from.text());
        thread.set_title(Trust::Usual, &state.own_title().unwrap_or_default());
        Ok(())
    })
}

impl State<'_> {
    /// A session starts out called by its first prompt. A fork, an undo and a migration pass that off as a chosen title.
    fn own_title(&self) -> Option<Cow<'_, str>> {
        let is_chosen = self.is_named.is_true() || self.title_kind.is("custom") || self.title_kind.is("generated");
        let is_derived = |title: &str| title.starts_with("Fork: ") || title.starts_with("Undo: ");
        self.title.get().filter(|title| is_chosen && !self.notes.is_imported.is_true() && !is_derived(title))
    }
}
