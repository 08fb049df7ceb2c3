//! Reads sessions' words from their logs.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::agents;
use crate::history::Store;
use crate::ingest::{origin, timeline};
use crate::model::log::LogId;
use crate::model::timeline::{Event, Happening, Reach};
use crate::tally::snapshot::session::PricedSession;
use crate::tally::snapshot::words::{Wanted, Words};

/// Fills in those of the sessions' words that were not asked for before.
pub fn words<'a>(sessions: impl IntoIterator<Item = &'a PricedSession>, wanted: Wanted) {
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
    let reach = match wanted {
        Wanted::FirstPrompt => Reach::Start,
        Wanted::Prompts => Reach::Prompts,
        Wanted::Everything => Reach::Whole,
    };
    by_log.into_par_iter().for_each(|(log, readers)| {
        // The calls that happen to lie near a log's start would give words to some messages and not to others.
        let is_wanted = |event: &Event| reach == Reach::Whole || matches!(event.happening, Happening::Prompt(_));
        for event in read(store, log, &readers, reach).into_iter().filter(is_wanted) {
            if let Some(session) = by_thread.get(&*event.thread) {
                let is_of_main_thread = event.thread == session.thread.id || session.lacks_main_thread();
                session.words().take(event, is_of_main_thread);
            }
        }
    });
    sessions.iter().for_each(|session| session.words().choose_first_prompt());
}

/// The events of a log that are new to those who ask for it.
fn read(store: &Store, log: LogId, readers: &[&Words], reach: Reach) -> Vec<Event> {
    let Some(source) = origin::source(store, log, agents::ALL) else { return Vec::new() };
    // Several sessions would each have come to another place in it.
    let only = readers.first().filter(|&&first| readers.iter().all(|&other| std::ptr::eq(first, other)));
    let resumed = only.filter(|_| reach != Reach::Start);
    let cursors = || resumed.map(|words| words.cursors());
    let mut cursor = cursors().and_then(|mut cursors| cursors.remove(&(log, reach))).unwrap_or_default();
    let Ok(events) = timeline::read(&source, &mut cursor, reach) else { return Vec::new() };
    if let Some(mut cursors) = cursors() {
        cursors.insert((log, reach), cursor);
    }
    events
}
