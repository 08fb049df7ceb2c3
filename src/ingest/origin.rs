//! Finds the folder that a session was started in. History knows only the repository, but an agent resumes a session
//! from the very subfolder or worktree.

use std::path::Path;

use super::{Agent, Medium};
use crate::history::Store;
use crate::model::batch::Batch;
use crate::model::log::Cursor;
use crate::model::text::Name;
use crate::model::timeline::{Reach, Timeline};

/// From the start of the session's log, if that is still there.
pub fn working_folder(store: &Store, agent: &Agent, session: &str) -> Option<Name> {
    let notes = store.notes_on(agent.name, session).ok()?;
    notes.iter().filter(|note| note.has_records && !note.is_imported).find_map(|note| {
        let log = store.log(note.log).ok()??;
        let path = Path::new(&*log.name);
        let (name, folder) = (path.file_name()?.to_str()?, path.parent()?);
        // A database has no start that is quick to read.
        let format =
            agent.formats.iter().find(|format| format.medium == Medium::Lines && (format.is_named)(name, folder))?;
        let mut batch = Batch::default();
        batch.timeline = Some(Timeline { reach: Reach::Start, events: Vec::new() });
        (format.read)(path, &mut Cursor::default(), &mut batch).ok()?;
        Some(batch.thread(session).folder.take()?.text)
    })
}
