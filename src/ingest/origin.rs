//! Leads from history back to the logs, for what history does not keep.

use std::path::PathBuf;

use super::{Agent, Medium, Source, stamp};
use crate::history::Store;
use crate::model::log::{Cursor, LogId};
use crate::model::sink::Sink;
use crate::model::text::Name;
use crate::model::timeline::{Reach, Timeline};
use crate::system::files;

/// A stored log's file, if that is still there.
pub fn source(store: &Store, log: LogId, agents: &[&'static Agent]) -> Option<Source> {
    let log = store.log(log).ok()??;
    let agent = *agents.iter().find(|agent| agent.name == &*log.reader.agent)?;
    let format = agent.formats.iter().find(|format| format.name == &*log.reader.format)?;
    let plain = PathBuf::from(&*log.name);
    let compressed = files::sidecar(&plain, ".zst");
    [plain, compressed].into_iter().find_map(|path| {
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        Some(Source { stamp: stamp(&path, &file, format.medium), path, agent, format })
    })
}

/// The folder that a session was started in. History knows only the repository, but an agent resumes a session from the
/// very subfolder or worktree.
pub fn working_folder(store: &Store, agent: &'static Agent, session: &str) -> Option<Name> {
    let notes = store.notes_on(agent.name, session).ok()?;
    notes.iter().filter(|note| note.has_records && !note.is_imported).find_map(|note| {
        // A database has no start that is quick to read.
        let source = source(store, note.log, &[agent]).filter(|source| source.format.medium == Medium::Lines)?;
        let mut timeline = Timeline::new(Reach::Start);
        (source.format.read)(&source.path, &mut Cursor::default(), &mut timeline).ok()?;
        Some(timeline.thread(session).folder.take()?.text)
    })
}
