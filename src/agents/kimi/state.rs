//! The file in which either client keeps a session's title, and Kimi Code its folder.

use std::path::Path;

use anyhow::Result;

use crate::ingest::folder_name;
use crate::ingest::json::{self, Raw, records};
use crate::model::log::Cursor;
use crate::model::sink::Sink;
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

pub(super) fn read(path: &Path, _: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    json::read_document(path, |text| {
        let state: State = json::parse(text)?;
        let session = folder_name(path, 1);
        let thread = sink.thread(session);
        thread.set_folder(Trust::Usual, &state.folder.text());
        thread.set_forked_from(&state.forked_from.text());
        sink.offer_title(session, Trust::Usual, &state.title.text(), state.is_called_by_prompt());
        Ok(())
    })
}

impl State<'_> {
    /// A session starts out called by its first prompt. A fork, an undo and a migration pass that off as a chosen title.
    fn is_called_by_prompt(&self) -> bool {
        let is_chosen = self.is_named.is_true() || self.title_kind.is("custom") || self.title_kind.is("generated");
        let is_derived = ["Fork: ", "Undo: "].iter().any(|start| self.title.text().starts_with(start));
        !is_chosen || is_derived || self.notes.is_imported.is_true()
    }
}
