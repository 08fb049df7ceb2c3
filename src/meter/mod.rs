//! Takes snapshots of history, and prices only the sessions that have changed since the last one.

pub mod digest;
mod evidence;
pub mod export;
pub mod recall;
mod remote;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use foldhash::HashMap;
use rayon::prelude::*;

use self::digest::{Digest, Distinctions};
use crate::agents;
use crate::history::{Bookmark, Edition, Revision, Store, StoredSummary};
use crate::ingest::live::Following;
use crate::ingest::presence::Presence;
use crate::ingest::tracker::Tracker;
use crate::model::calendar::{DAY_MS, Timestamp, Window, Zone};
use crate::model::limit::KeptCourse;
use crate::model::message::Key;
use crate::model::project::{self, GivenNames, Project};
use crate::model::text::Name;
use crate::tally::now::blocks::BLOCK_MS;
use crate::tally::query::filter::Filter;
use crate::tally::snapshot::limits::{LEARNING_MS, Limits};
use crate::tally::snapshot::message_store::MessageStore;
use crate::tally::snapshot::pricer::Pricer;
use crate::tally::snapshot::session::{PricedSession, SessionPricer};
use crate::tally::snapshot::{Health, Snapshot};

/// Fewer sessions than this are not worth another core.
const SESSIONS_PER_TASK: usize = 256;

/// A session this old is unlikely to change, which would have its digest made again.
const SETTLED_MS: i64 = 30 * DAY_MS;

/// The sessions that a snapshot must hold. Each that it holds, it holds whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    /// All that reach into this span of time.
    pub span: RangeInclusive<Timestamp>,
    /// And all back to the pause that decides where the 5-hour blocks from this instant on begin.
    pub blocks_from: Option<Timestamp>,
    /// And these, by `history::session_key`.
    pub sessions: Vec<Key>,
    /// Where the times of day of a filter or a comparison begin and end.
    pub moments: Vec<Timestamp>,
    /// Lets old sessions be added up ahead, for a report that names no session and looks at no message.
    pub digest: Option<Distinctions>,
}

impl Scope {
    pub fn everything() -> Self {
        Self {
            span: Timestamp::MIN..=Timestamp::MAX,
            blocks_from: None,
            sessions: Vec::new(),
            moments: Vec::new(),
            digest: None,
        }
    }

    pub fn of(window: Window, zone: &Zone) -> Self {
        let first = window.since.map_or(Timestamp::MIN, |day| zone.start(day));
        let last = window.until.map_or(Timestamp::MAX, |day| zone.start(day.plus(1)));
        Self { span: first..=last, ..Self::everything() }
    }
}

pub struct Meter {
    pub pricer: Arc<Pricer>,
    pub scope: Scope,
    /// What is wrong with the fetched prices, in which case the embedded ones are used.
    pub price_fault: Option<String>,
    pub project_names: GivenNames,
    machine: Name,
    /// What the sessions were loaded from.
    loaded: Option<(Arc<MessageStore>, Option<Edition>, Scope)>,
    sessions: BTreeMap<Key, (Revision, Arc<PricedSession>)>,
    digests: Vec<Arc<PricedSession>>,
    /// The sessions that the digests stand for.
    digested: Vec<Revision>,
    /// By folder.
    projects: HashMap<Name, Arc<Project>>,
}

/// What one thread has made of its share of the summaries.
#[derive(Default)]
struct Priced {
    sessions: Vec<(Revision, Arc<PricedSession>)>,
    digest: Digest,
    digested: Vec<Revision>,
}

impl Meter {
    pub fn new(pricer: Arc<Pricer>, machine: Name, scope: Scope) -> Self {
        Self {
            pricer,
            scope,
            price_fault: None,
            project_names: GivenNames::default(),
            machine,
            loaded: None,
            sessions: BTreeMap::new(),
            digests: Vec::new(),
            digested: Vec::new(),
            projects: HashMap::default(),
        }
    }

    pub fn snapshot(&mut self, tracker: &mut Tracker, taken_at: Timestamp) -> Result<Snapshot> {
        // A report that adds up old sessions shows no limit.
        let first_at = if self.scope.digest.is_some() { taken_at } else { taken_at.min(*self.scope.span.start()) };
        let (courses, has_sessions) = tracker.view(|store| {
            self.load(store)?;
            Ok((store.courses(first_at.plus(-LEARNING_MS))?, store.has_sessions()?))
        })?;
        let mut snapshot = Snapshot::empty(taken_at, self.pricer.zone.clone());
        snapshot.levers = agents::levers;
        snapshot.limits = Limits::new(courses, &self.machine, taken_at);
        snapshot.health = Health {
            log_count: tracker.inventory.sources().len(),
            is_empty: !has_sessions,
            skipped_lines: tracker.skipped_lines(),
            unreadable_files: tracker.problems().len(),
            history_fault: tracker.history.fault(),
            price_fault: self.price_fault.clone(),
            ..Health::default()
        };
        for session in self.sessions.values().map(|(_, session)| session).chain(&self.digests) {
            let project = session.folder.as_ref().and_then(|folder| self.projects.get(folder));
            snapshot.push(session.clone(), project.cloned());
        }
        Ok(snapshot)
    }

    /// With how following goes, and what runs on this machine.
    pub fn live_snapshot(
        &mut self,
        tracker: &mut Tracker,
        following: &Following,
        presence: &Presence,
    ) -> Result<Snapshot> {
        let mut snapshot = self.snapshot(tracker, Timestamp::now())?;
        snapshot.health.watch_fault = following.watch_fault.clone();
        snapshot.health.reading_percent = following.reading_percent;
        self.attach_evidence(&mut snapshot, presence, Timestamp::now());
        Ok(snapshot)
    }

    /// The store that the last snapshot was taken of. It shows that moment until history is used again.
    pub fn store(&self) -> Option<&Store> {
        self.loaded.as_ref().map(|(message_store, ..)| message_store.store())
    }

    pub fn machine(&self) -> &str {
        &self.machine
    }

    /// The readings that go with an export. They tell of all use of an account, so a few chosen projects, models or
    /// sessions go without.
    pub fn courses_of(&self, filter: &Filter) -> Result<Vec<KeptCourse>> {
        let is_part = !filter.projects.is_empty() || filter.model.is_some() || filter.session.is_some();
        let Some(store) = self.store().filter(|_| !is_part) else { return Ok(Vec::new()) };
        let span = filter.window.span(&self.pricer.zone);
        let mut courses = store.courses(span.start)?;
        courses.retain_mut(|KeptCourse { agent, machine, course }| {
            let machine = machine.as_deref().unwrap_or(&self.machine);
            course.readings.retain(|reading| span.contains(&reading.at));
            !course.readings.is_empty()
                && filter.admits_agent(agent)
                && filter.machine.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(machine))
        });
        Ok(courses)
    }

    /// Brings the priced sessions up to date. A snapshot does so itself; this lets it be done ahead.
    pub fn load(&mut self, store: &Store) -> Result<()> {
        let edition = store.edition()?;
        let message_store = match self.loaded.take() {
            Some((message_store, known, scope)) if message_store.store().is_same(store) => {
                if (known, &scope) == (edition, &self.scope) {
                    self.loaded = Some((message_store, known, scope));
                    return Ok(());
                }
                message_store
            }
            _ => {
                self.clear();
                Arc::new(MessageStore::new(store.clone(), self.pricer.clone()))
            }
        };
        match self.changed_summaries(store)? {
            Some(changed) => self.price_changed(&changed, &message_store)?,
            None => self.price_all(store, &message_store)?,
        }
        // A project's name depends on all the others, also those outside the scope.
        let projects = project::name_all(&store.folders()?);
        self.projects = projects
            .into_iter()
            .map(|(folder, project)| (folder, Arc::new(self.project_names.rename(project))))
            .collect();
        self.loaded = Some((message_store, edition, self.scope.clone()));
        Ok(())
    }

    fn clear(&mut self) {
        self.sessions.clear();
        self.digests.clear();
        self.digested.clear();
    }

    fn price_changed(&mut self, changed: &[StoredSummary], message_store: &Arc<MessageStore>) -> Result<()> {
        let price = |summaries: &[StoredSummary]| {
            let mut pricer = SessionPricer::new(&self.pricer, &self.machine, message_store);
            let one = |stored: &StoredSummary| {
                let earlier = self.sessions.get(&stored.revision.session).map(|(_, session)| &**session);
                Ok((stored.revision.session, (stored.revision, Arc::new(pricer.price(&stored.decode()?, earlier)?))))
            };
            summaries.iter().map(one).collect::<Result<Vec<_>>>()
        };
        let priced: Vec<_> = match changed.len() {
            ..=SESSIONS_PER_TASK => vec![price(changed)?],
            _ => changed.par_chunks(SESSIONS_PER_TASK).map(price).collect::<Result<_>>()?,
        };
        self.sessions.extend(priced.into_iter().flatten());
        Ok(())
    }

    /// Years of summaries are priced as they are read, and never all held at once.
    fn price_all(&mut self, store: &Store, message_store: &Arc<MessageStore>) -> Result<()> {
        let settled_at = Timestamp::now().plus(-SETTLED_MS);
        let is_settled = |session: &PricedSession| session.total.last_at < settled_at;
        let bookmark = Mutex::new(Bookmark::START);
        let next_summaries = || store.next_summaries(&mut bookmark.lock().unwrap_or_else(PoisonError::into_inner));
        let work = |_| {
            let (mut pricer, mut priced) =
                (SessionPricer::new(&self.pricer, &self.machine, message_store), Priced::default());
            while let Some(summaries) = Some(next_summaries()?).filter(|summaries| !summaries.is_empty()) {
                for stored in summaries {
                    let session = pricer.price(&stored.decode()?, None)?;
                    match self.scope.digest.filter(|_| is_settled(&session)) {
                        Some(distinctions) => {
                            priced.digest.add(session, distinctions);
                            priced.digested.push(stored.revision);
                        }
                        None => priced.sessions.push((stored.revision, Arc::new(session))),
                    }
                }
            }
            Ok(priced)
        };
        let all: Vec<Priced> = (0..rayon::current_num_threads()).into_par_iter().map(work).collect::<Result<_>>()?;
        let (mut sessions, mut digest) = (Vec::new(), Digest::default());
        for priced in all {
            sessions.extend(priced.sessions);
            self.digested.extend(priced.digested);
            digest = priced.digest.join(digest);
        }
        self.sessions = sessions.into_iter().map(|entry| (entry.0.session, entry)).collect();
        self.digests = digest.into_sessions().map(Arc::new).collect();
        Ok(())
    }

    /// `None` if all of history is to be loaded. It also drops the sessions that are no longer there.
    fn changed_summaries(&mut self, store: &Store) -> Result<Option<Vec<StoredSummary>>> {
        let quiet = self.scope.blocks_from.map(|from| store.last_pause(from.plus(-BLOCK_MS), BLOCK_MS)).transpose()?;
        let span = quiet.unwrap_or(Timestamp::MAX).min(*self.scope.span.start())..=*self.scope.span.end();
        let mut wanted = self.scope.sessions.clone();
        let mut changed = Vec::new();
        if self.sessions.is_empty() && self.digests.is_empty() {
            if span == Scope::everything().span {
                return Ok(None);
            }
            changed = store.summaries(&span)?;
        } else {
            let mut current: HashMap<Key, Revision> =
                store.revisions(&span)?.into_iter().map(|one| (one.session, one)).collect();
            if !self.digested.iter().all(|known| current.remove(&known.session) == Some(*known)) {
                self.clear();
                return Ok(None);
            }
            self.sessions.retain(|key, (known, _)| {
                let now = current.get(key);
                wanted.extend(now.filter(|now| *now != known).map(|now| now.session));
                now.is_some()
            });
            if self.sessions.len() < current.len() {
                wanted.extend(current.keys().filter(|key| !self.sessions.contains_key(key)));
            }
        }
        for key in wanted {
            changed.extend(store.summary(key)?);
        }
        Ok(Some(changed))
    }
}
