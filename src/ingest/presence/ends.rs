//! Where the threads of one log stand, from its last lines.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use foldhash::HashMap;

use crate::ingest::{Medium, Source};
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::log::{Cursor, Stamp};
use crate::model::sink::Sink;
use crate::model::text::Name;
use crate::model::timeline::{Event, Happening, Reach, Timeline};
use crate::model::turn::Turn;

/// How much of an idle session's log is searched for a reason to parse it.
const MARKED_BYTES: u64 = 256 << 10;

pub(super) struct End {
    /// `None` for a database that was just written, which can change again without its stamp doing so.
    pub stamp: Option<Stamp>,
    /// Whether it was left unparsed because its client was idle.
    pub was_passed_over: bool,
    pub threads: HashMap<Name, ThreadEnd>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ThreadEnd {
    pub turn: Turn,
    pub parent: Option<Name>,
    pub newcomer: Option<Newcomer>,
}

/// What a log says of a session that may have had no reply yet, and so be unknown to history.
#[derive(Clone, Debug, PartialEq)]
pub struct Newcomer {
    pub agent: &'static str,
    pub folder: Option<Name>,
    pub first_prompt: Name,
}

impl End {
    pub fn passed_over(source: &Source) -> Self {
        Self { stamp: Some(source.stamp), was_passed_over: true, threads: HashMap::default() }
    }

    /// A log that cannot be read is reported by the reading that counts it.
    pub fn read(source: &Source, earlier: Option<&Self>, now: Timestamp) -> Option<Self> {
        let mut timeline = Timeline::new(Reach::End);
        (source.format.read)(&source.path, &mut Cursor::default(), &mut timeline).ok()?;
        let events = std::mem::take(&mut timeline.events);
        let mut by_thread = HashMap::<&Name, Vec<&Event>>::default();
        events.iter().for_each(|event| by_thread.entry(&event.thread).or_default().push(event));
        let thread_end = |(id, events): (&Name, Vec<&Event>)| {
            let earlier = earlier.and_then(|end| end.threads.get(id)).map(|thread| &thread.turn);
            let thread = timeline.thread(id);
            let folder = thread.folder.take().map(|folder| folder.text);
            let newcomer = unanswered_prompt(&events).map(|first_prompt| Newcomer {
                agent: source.agent.name,
                folder,
                first_prompt,
            });
            Some((id.clone(), ThreadEnd { turn: Turn::of(&events, earlier)?, parent: thread.parent.take(), newcomer }))
        };
        let may_change =
            source.format.medium == Medium::Database && now.millis() - source.stamp.modified_ms < 2 * SECOND_MS;
        Some(Self {
            stamp: (!may_change).then_some(source.stamp),
            was_passed_over: false,
            threads: by_thread.into_iter().filter_map(thread_end).collect(),
        })
    }
}

/// A thread that has got as far as a tool's result has usage. If history lacks it, that counts in another log.
fn unanswered_prompt(events: &[&Event]) -> Option<Name> {
    if events.iter().any(|event| matches!(event.happening, Happening::ToolResult(_))) {
        return None;
    }
    events.iter().find_map(|event| match &event.happening {
        Happening::Prompt(words) => Some(words.clone()),
        _ => None,
    })
}

/// Looking for a few words is far quicker than parsing.
pub(super) fn has_mark(source: &Source, marks: &[&str]) -> bool {
    let holds = |bytes: &[u8]| marks.iter().any(|mark| memchr::memmem::find(bytes, mark.as_bytes()).is_some());
    last_bytes(source, MARKED_BYTES).is_ok_and(|bytes| holds(&bytes))
}

pub fn last_bytes(source: &Source, count: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(&source.path)?;
    file.seek(SeekFrom::Start(source.stamp.size_bytes.saturating_sub(count)))?;
    let mut bytes = Vec::with_capacity(count.min(source.stamp.size_bytes) as usize);
    file.take(count).read_to_end(&mut bytes)?;
    Ok(bytes)
}
