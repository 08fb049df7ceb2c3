//! A session's prompts and tool calls in words. They are read from its logs when asked for, and kept in memory only.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard};

use foldhash::HashMap;
use rayon::prelude::*;

use super::session::PricedSession;
use crate::agents;
use crate::history::Store;
use crate::ingest::{origin, timeline};
use crate::model::calendar::Timestamp;
use crate::model::log::{Cursor, LogId};
use crate::model::message::Key;
use crate::model::record::Record;
use crate::model::text::Name;
use crate::model::timeline::{Event, Happening, Reach, ToolCall};

#[derive(Default)]
pub struct Words {
    first_prompt: OnceLock<Name>,
    found: RwLock<Found>,
    cursors: Mutex<HashMap<LogId, Cursor>>,
}

#[derive(Default)]
struct Found {
    /// Those of the main thread.
    prompts: BTreeMap<Timestamp, Name>,
    /// By message. An ordered map grows in small steps, so a reader never waits long for it.
    calls: BTreeMap<Key, Vec<ToolCall>>,
}

/// The user's text stays out of diagnostics too.
impl fmt::Debug for Words {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Words").finish_non_exhaustive()
    }
}

impl Words {
    fn found(&self) -> RwLockReadGuard<'_, Found> {
        self.found.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn first_prompt(&self) -> Option<&str> {
        self.first_prompt.get().map(|text| &**text)
    }

    pub fn prompt(&self, at: Timestamp) -> Option<Name> {
        self.found().prompts.get(&at).cloned()
    }

    /// What one of a message's tool calls worked on.
    pub fn subject(&self, record: &Record, call: usize) -> Option<Name> {
        let name = record.tools.names().nth(call)?;
        let earlier = record.tools.names().take(call).filter(|other| *other == name).count();
        let found = self.found();
        let calls = record.message.keys().find_map(|key| found.calls.get(&key))?;
        let subject = &calls.iter().filter(|call| &*call.name == name).nth(earlier)?.subject;
        (!subject.is_empty()).then(|| subject.clone())
    }

    /// An event can come twice, when a log is read again.
    fn take(&self, event: Event, is_of_main_thread: bool) {
        let mut found = self.found.write().unwrap_or_else(PoisonError::into_inner);
        match event.happening {
            Happening::Prompt(text) if is_of_main_thread && !text.is_empty() => {
                found.prompts.entry(event.at).or_insert(text);
            }
            Happening::ToolCall(call @ ToolCall { message: Some(message), .. }) => {
                let calls = found.calls.entry(message).or_default();
                if !calls.contains(&call) {
                    calls.push(call);
                }
            }
            _ => {}
        }
    }
}

/// How much of sessions' words to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Only for a session without a title.
    FirstPrompt = 1,
    Prompts,
    /// The subagents' logs too.
    Everything,
}

/// Fills in those of the sessions' words that were not asked for before.
pub fn recall<'a>(sessions: impl IntoIterator<Item = &'a PricedSession>, wanted: Wanted) {
    read_logs(sessions.into_iter().filter(|session| session.ask_for(wanted)), wanted);
}

/// A log that is gone or cannot be read has no words.
pub fn read_logs<'a>(sessions: impl IntoIterator<Item = &'a PricedSession>, wanted: Wanted) {
    let sessions: Vec<_> = sessions.into_iter().collect();
    let Some(store) = sessions.iter().find_map(|session| session.store()) else { return };
    let mut by_thread = HashMap::<&str, &PricedSession>::default();
    // A database holds many sessions, and is read once for them all.
    let mut by_log = BTreeMap::<LogId, Vec<&Words>>::new();
    for &session in &sessions {
        let threads = || [&session.thread].into_iter().chain(&session.subagents);
        by_thread.extend(threads().map(|thread| (&*thread.id, session)));
        let needs_subagents = wanted == Wanted::Everything || session.lacks_main_thread();
        for thread in threads().take(if needs_subagents { usize::MAX } else { 1 }) {
            let notes = store.notes_on(&session.agent, &thread.id).unwrap_or_default();
            for note in notes.iter().filter(|note| !note.is_imported) {
                by_log.entry(note.log).or_default().push(session.words());
            }
        }
    }
    let reach = if wanted == Wanted::FirstPrompt { Reach::Start } else { Reach::Whole };
    by_log.into_par_iter().for_each(|(log, readers)| {
        for event in read(store, log, &readers, reach) {
            if let Some(session) = by_thread.get(&*event.thread) {
                let is_of_main_thread = event.thread == session.thread.id || session.lacks_main_thread();
                session.words().take(event, is_of_main_thread);
            }
        }
    });
    for words in sessions.into_iter().map(PricedSession::words) {
        if let Some((_, text)) = words.found().prompts.first_key_value() {
            words.first_prompt.get_or_init(|| text.clone());
        }
    }
}

/// The events of a log that are new to those who ask for it.
fn read(store: &Store, log: LogId, readers: &[&Words], reach: Reach) -> Vec<Event> {
    let Some(source) = origin::source(store, log, agents::ALL) else { return Vec::new() };
    // Several sessions would each have come to another place in it.
    let only = readers.first().filter(|&&first| readers.iter().all(|&other| std::ptr::eq(first, other)));
    let resumed = only.filter(|_| reach == Reach::Whole);
    let cursors = || resumed.map(|words| words.cursors.lock().unwrap_or_else(PoisonError::into_inner));
    let mut cursor = cursors().and_then(|mut cursors| cursors.remove(&log)).unwrap_or_default();
    let Ok(events) = timeline::read(&source, &mut cursor, reach) else { return Vec::new() };
    if let Some(mut cursors) = cursors() {
        cursors.insert(log, cursor);
    }
    events
}
