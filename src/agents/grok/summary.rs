//! The file beside a session's log that holds its title and folder.

use std::path::Path;

use anyhow::Result;

use super::LOG_NAME;
use super::line::Line;
use crate::agents::shared::lines::first_lines;
use crate::agents::shared::titles::repeats_prompt;
use crate::ingest::folder_name;
use crate::ingest::json::{self, Raw, records};
use crate::model::log::Cursor;
use crate::model::sink::Sink;
use crate::model::thread::Trust;

records! {
    Summary<'a> {
        "info" => info: Info<'a>,
        "generated_title" => title: Raw<'a>,
        "session_kind" => kind: Raw<'a>,
        "parent_session_id" => parent: Raw<'a>,
    }
    Info<'a> {
        "id" => id: Raw<'a>,
        "cwd" => cwd: Raw<'a>,
    }
}

pub(super) fn read(path: &Path, _: &mut Cursor, sink: &mut dyn Sink) -> Result<()> {
    json::read_document(path, |text| {
        let summary: Summary = json::parse(text)?;
        let session = &summary.info.id.get().unwrap_or(folder_name(path, 1).into());
        let thread = sink.thread(session);
        thread.set_folder(Trust::Usual, &summary.info.cwd.text());
        // A subagent is called by its task, and so is a session for which no title could be made.
        if !summary.kind.text().starts_with("subagent") {
            thread.set_forked_from(&summary.parent.text());
            let title = summary.title.text();
            let prompt = first_prompt(&path.with_file_name(LOG_NAME)).unwrap_or_default();
            sink.offer_title(session, Trust::Usual, &title, repeats_prompt(&title, &prompt));
        }
        Ok(())
    })
}

fn first_prompt(log: &Path) -> Option<String> {
    first_lines(log).find_map(|line| {
        let update = json::parse::<Line>(&line).ok()?.params.update;
        (update.kind.is("user_message_chunk") && update.is_users_own()).then(|| update.content.text.text().into_owned())
    })
}
