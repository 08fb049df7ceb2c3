//! The end of a link that runs on the other machine: `export --follow`.

use std::io::Write;

use anyhow::Result;
use foldhash::HashMap;

use super::bookmark::{Bookmark, Holdings};
use super::stream::{MAX_BATCH_LINES, Note};
use crate::history::export::Disclose;
use crate::history::limits::ExportedCourse;
use crate::meter::export::Exporter;
use crate::meter::recall;
use crate::model::calendar::Timestamp;
use crate::model::limit::KeptCourse;
use crate::model::remote::{Activity, RemoteSession};
use crate::model::text::Name;
use crate::tally::now::states;
use crate::tally::snapshot::item::{self, Item};
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{BundleId, Session, Snapshot};

/// Batches start small and double, so that even a link that keeps breaking gets somewhere.
const FIRST_BATCH_LINES: usize = 8;
/// Words are sent anew with each connection, so there are limits to keep that small.
const SESSIONS_WITH_A_FIRST_PROMPT: usize = 100;
const PROMPTS_OF_A_RUNNING_SESSION: usize = 20;
const PROMPT_BYTES: usize = 160;
const SESSIONS_IN_A_NOTE: usize = 32;

/// Writes what a bookmark lacks, and moves it on: first the limits, then the messages, oldest first.
pub fn history(
    held: Holdings,
    machine: &str,
    exporter: &mut Exporter,
    bookmark: &mut Bookmark,
    out: &mut impl Write,
) -> Result<()> {
    let Holdings { snapshot, bundles, courses } = held;
    let missing = bookmark.missing(held);
    if missing.messages.is_empty() && missing.limits.is_empty() {
        return Ok(());
    }
    let is_new = |kept: &&KeptCourse| missing.limits.iter().any(|span| span.contains(&kept.course.latest().seen_at));
    for batch in courses.iter().filter(is_new).collect::<Vec<_>>().chunks(MAX_BATCH_LINES) {
        let mut bytes = Vec::new();
        for kept in batch {
            Note::Limit(ExportedCourse::of(kept, machine)).write(&mut bytes)?;
        }
        Note::Bookmark(bookmark.to_string()).write(&mut bytes)?;
        out.write_all(&bytes)?;
    }
    let is_missing = |first, last| missing.messages.iter().any(|span| first < span.end && span.start <= last);
    let mut touched = bundles.to_vec();
    touched.retain(|&id| is_missing(snapshot.bundle(id).first_at, snapshot.bundle(id).last_at));
    let ids = item::list(snapshot, &touched, |item| is_missing(item.message.at, item.message.at));
    // Its sums now promise messages that cannot be listed. They are sent once history is repaired.
    if snapshot.has_met_damage() {
        return Ok(());
    }
    let (mut rest, mut batch_lines) = (&ids[..], FIRST_BATCH_LINES);
    loop {
        let (batch, later) = rest.split_at(batch_lines.min(rest.len()));
        // One write keeps the notes of another thread out of a batch.
        let mut bytes = Vec::new();
        for &id in batch {
            exporter.write(Item::new(snapshot, id), &[], &mut bytes)?;
        }
        *bookmark = match later.first() {
            Some(&next) => Bookmark::before(held, Item::new(snapshot, next).message.at),
            None => Bookmark::after_all(held),
        };
        Note::Bookmark(bookmark.to_string()).write(&mut bytes)?;
        out.write_all(&bytes)?;
        if later.is_empty() {
            return Ok(());
        }
        (rest, batch_lines) = (later, MAX_BATCH_LINES.min(batch_lines * 2));
    }
}

/// Tells the other end of the sessions that run, whenever something about them changes.
pub struct Sessions {
    with_words: bool,
    with_paths: bool,
    told: HashMap<Name, RemoteSession>,
}

impl Sessions {
    pub fn new(with_words: bool, disclose: Disclose) -> Self {
        Self { with_words, with_paths: disclose.paths, told: HashMap::default() }
    }

    pub fn write(&mut self, snapshot: &Snapshot, bundles: &[BundleId], out: &mut impl Write) -> Result<()> {
        let present = self.describe(snapshot, bundles);
        let ended: Vec<Name> = self.told.keys().filter(|id| !present.contains_key(*id)).cloned().collect();
        let changed: Vec<RemoteSession> =
            present.values().filter(|session| self.told.get(&session.id) != Some(session)).cloned().collect();
        if !ended.is_empty() {
            Note::Sessions { changed: Vec::new(), ended }.write(out)?;
        }
        for some in changed.chunks(SESSIONS_IN_A_NOTE) {
            Note::Sessions { changed: some.to_vec(), ended: Vec::new() }.write(out)?;
        }
        self.told = present;
        Ok(())
    }

    /// The sessions that run, and with words also the latest of those that only a prompt can name.
    fn describe(&self, snapshot: &Snapshot, bundles: &[BundleId]) -> HashMap<Name, RemoteSession> {
        let now = Timestamp::now();
        let (mut running, mut untitled) = (Vec::new(), Vec::new());
        for own in snapshot.by_session(bundles) {
            let session = snapshot.session_of(own[0]);
            match states::of(session, now).zip(session.evidence.as_deref()) {
                Some((state, evidence)) => {
                    let state = if self.with_words { state } else { state.without_words() };
                    let folder = evidence.folder().or(session.folder.as_ref()).filter(|_| self.with_paths).cloned();
                    running.push((session, Activity { state, work_began: evidence.work_began(), folder }));
                }
                None if self.with_words && session.title.is_none() => untitled.push((snapshot.last_at(own), session)),
                None => {}
            }
        }
        untitled.sort_by_key(|&(last_at, _)| std::cmp::Reverse(last_at));
        untitled.truncate(SESSIONS_WITH_A_FIRST_PROMPT);
        if self.with_words {
            recall::words(running.iter().map(|(session, _)| &**session.priced()), Wanted::Prompts);
            recall::words(untitled.iter().map(|(_, session)| &**session.priced()), Wanted::FirstPrompt);
        }
        let running = running.into_iter().map(|(session, activity)| self.describe_one(session, Some(activity)));
        let untitled = untitled.into_iter().map(|(_, session)| self.describe_one(session, None));
        let worth_telling = |session: &RemoteSession| session.activity.is_some() || session.first_prompt.is_some();
        running.chain(untitled).filter(worth_telling).map(|session| (session.id.clone(), session)).collect()
    }

    fn describe_one(&self, session: &Session, activity: Option<Activity>) -> RemoteSession {
        let start = |text: &str| Name::from(&text[..text.floor_char_boundary(PROMPT_BYTES)]);
        let count = if self.with_words && activity.is_some() { PROMPTS_OF_A_RUNNING_SESSION } else { 0 };
        RemoteSession {
            agent: session.agent.clone(),
            id: session.thread.id.clone(),
            first_prompt: session.first_prompt().filter(|_| self.with_words).map(start),
            prompts: session.words().last_prompts(count).into_iter().map(|(at, text)| (at, start(&text))).collect(),
            activity,
        }
    }
}
