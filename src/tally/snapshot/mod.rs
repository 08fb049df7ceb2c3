//! History at one moment, priced. It shares its sessions with the snapshot before, so taking one costs little.

pub mod bundle;
pub mod charge;
pub mod item;
pub mod limits;
pub mod message_store;
mod packed;
pub mod pricer;
pub mod session;
pub mod sum;
pub mod words;

use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use self::bundle::{Bundle, ThreadId};
use self::limits::Limits;
use self::session::{PricedSession, SessionTotal};
use self::sum::Sum;
use crate::history::Fault;
use crate::model::calendar::{Day, Timestamp, Zone};
use crate::model::client::Caption;
use crate::model::levers::Levers;
use crate::model::project::Project;
use crate::model::remote::Link;
use crate::model::team;
use crate::model::text::{self, Name};
use crate::model::turn::Evidence;

/// A bundle's index in its snapshot.
pub type BundleId = u32;

#[derive(Debug)]
pub struct Snapshot {
    pub taken_at: Timestamp,
    pub zone: Zone,
    pub sessions: Vec<Session>,
    pub limits: Limits,
    pub health: Health,
    /// The settings that change what an agent costs, by its name.
    pub levers: fn(&str) -> Option<&'static Levers>,
    /// Only the live view has any.
    pub links: Vec<Link>,
    /// Sorted by session, then thread, then time.
    bundles: Vec<Placed>,
    /// In order, once a table has shown one.
    session_ids: OnceLock<Vec<Name>>,
}

#[derive(Debug)]
struct Placed {
    /// An index into the sessions.
    session: u32,
    /// A copy of the bundle's, so that choosing by date need not fetch every bundle from memory.
    day: Day,
}

/// What the numbers leave out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Health {
    pub log_count: usize,
    /// Whether history has no session at all, inside the snapshot's scope or outside.
    pub is_empty: bool,
    pub skipped_lines: u64,
    pub unreadable_files: usize,
    pub history_fault: Option<Fault>,
    pub watch_fault: Option<String>,
    pub price_fault: Option<String>,
    /// How much of a long reading is done, until it is.
    pub reading_percent: Option<u8>,
}

#[derive(Debug)]
pub struct Session {
    priced: Arc<PricedSession>,
    /// `None` where no log names a folder.
    pub repository: Option<Arc<Project>>,
    pub bundles: Range<BundleId>,
    /// What shows whether it runs, once `Meter::attach_evidence` has looked. Most sessions have none.
    pub evidence: Option<Box<Evidence>>,
}

impl Deref for Session {
    type Target = PricedSession;

    fn deref(&self) -> &PricedSession {
        &self.priced
    }
}

impl Session {
    pub fn priced(&self) -> &Arc<PricedSession> {
        &self.priced
    }

    /// What its client would call it in a terminal's title.
    pub fn caption(&self) -> Caption {
        Caption { name: self.title.clone(), folder: self.folder.as_deref().map(|path| text::base_name(path).into()) }
    }

    pub fn project(&self) -> &str {
        self.repository.as_ref().map_or("(unknown)", |project| &project.name)
    }
}

impl Snapshot {
    /// What a screen shows until the first reading.
    pub fn empty(taken_at: Timestamp, zone: Zone) -> Self {
        let health = Health { reading_percent: Some(0), is_empty: true, ..Health::default() };
        Self {
            taken_at,
            zone,
            sessions: Vec::new(),
            limits: Limits::default(),
            health,
            levers: |_| None,
            links: Vec::new(),
            bundles: Vec::new(),
            session_ids: OnceLock::new(),
        }
    }

    pub(crate) fn push(&mut self, priced: Arc<PricedSession>, repository: Option<Arc<Project>>) {
        let (session, start) = (self.sessions.len() as u32, self.bundles.len() as BundleId);
        match priced.total.day {
            Some(day) => self.bundles.extend((0..priced.own_bundles.len()).map(|_| Placed { session, day })),
            None => self.bundles.extend(priced.own_bundles.iter().map(|bundle| Placed { session, day: bundle.day })),
        }
        self.sessions.push(Session {
            priced,
            repository,
            bundles: start..self.bundles.len() as BundleId,
            evidence: None,
        });
    }

    /// Why some of history is missing from the numbers, or from the messages that were asked for so far.
    pub fn history_error(&self) -> Option<&str> {
        let known = self.health.history_fault.as_ref().filter(|fault| fault.is_missing).map(|fault| &*fault.sentence);
        known.or(self.has_met_damage().then_some("history is damaged, and some of its messages cannot be listed"))
    }

    pub fn has_met_damage(&self) -> bool {
        !self.bundles.is_empty() && self.bundle(0).labels.message_store.store().has_met_damage()
    }

    #[inline]
    pub fn bundle(&self, id: BundleId) -> &Bundle {
        let session = self.session_of(id);
        &session.own_bundles[(id - session.bundles.start) as usize]
    }

    pub fn day_of(&self, id: BundleId) -> Day {
        self.bundles[id as usize].day
    }

    #[inline]
    pub fn session_of(&self, id: BundleId) -> &Session {
        &self.sessions[self.session_index(id)]
    }

    /// Where among the sessions a bundle's is.
    #[inline]
    pub fn session_index(&self, id: BundleId) -> usize {
        self.bundles[id as usize].session as usize
    }

    /// Parts bundles that are in the snapshot's order into those of each session.
    pub fn by_session<'a>(&self, bundles: &'a [BundleId]) -> impl Iterator<Item = &'a [BundleId]> {
        bundles.chunk_by(|&one, &next| self.bundles[one as usize].session == self.bundles[next as usize].session)
    }

    /// What some bundles of one session add up to.
    pub fn sum_of_session(&self, own: &[BundleId]) -> Sum {
        self.total(own).map_or_else(|| own.iter().map(|&id| self.bundle(id).sum()).collect(), SessionTotal::sum)
    }

    /// When the last of some bundles of one session ends.
    pub fn last_at(&self, own: &[BundleId]) -> Option<Timestamp> {
        self.total(own).map(|total| total.last_at).or_else(|| own.iter().map(|&id| self.bundle(id).last_at).max())
    }

    fn total(&self, own: &[BundleId]) -> Option<&SessionTotal> {
        let session = self.session_of(*own.first()?);
        own.iter().copied().eq(session.bundles.clone()).then_some(&session.total)
    }

    /// The shortest start of a session's id that no other session has, and that still looks like an id.
    pub fn short_id<'a>(&self, session: &'a PricedSession) -> &'a str {
        let ids = self.session_ids.get_or_init(|| {
            let mut ids: Vec<Name> = self.sessions.iter().map(|session| session.thread.id.clone()).collect();
            ids.sort_unstable();
            ids.dedup();
            ids
        });
        let id = &session.thread.id;
        let place = ids.partition_point(|other| other < id);
        let neighbours = ids[place.saturating_sub(1)..].iter().take(3).filter(|other| *other != id);
        let shared = |other: &Name| id.bytes().zip(other.bytes()).take_while(|(own, its)| own == its).count();
        let unique = neighbours.map(shared).max().map_or(0, |shared| shared + 1);
        &id[..id.ceil_char_boundary(unique.max(session.id_start().len()))]
    }

    /// What people know a session by.
    pub fn label<'a>(&self, session: &'a PricedSession) -> &'a str {
        session.known_label().unwrap_or_else(|| self.short_id(session))
    }

    pub fn session_count(&self, bundles: &[BundleId]) -> u64 {
        self.by_session(bundles).map(|own| self.session_of(own[0]).stands_for).sum()
    }

    /// The sessions of each team of agents, as indexes into `sessions`, with the lead first. Most sessions are in none.
    pub fn teams(&self) -> Vec<Vec<usize>> {
        if self.sessions.iter().all(|session| session.thread.role.is_none()) {
            return Vec::new();
        }
        team::find(&self.sessions.iter().map(|session| session.as_member()).collect::<Vec<_>>())
    }

    pub fn bundle_ids(&self) -> Range<BundleId> {
        0..self.bundles.len() as BundleId
    }

    /// The bundles of one of a session's threads.
    pub fn bundles_of(&self, session: &Session, thread: ThreadId) -> Range<BundleId> {
        let all = &session.own_bundles;
        let place = |count: usize| session.bundles.start + count as BundleId;
        place(all.partition_point(|one| one.labels.thread < thread))
            ..place(all.partition_point(|one| one.labels.thread <= thread))
    }

    /// `main`, or the name of the subagent that made a bundle's messages.
    pub fn author(&self, id: BundleId) -> &str {
        match self.bundle(id).labels.thread {
            ThreadId::MAIN => "main",
            thread => self.session_of(id).thread_at(thread).role.as_deref().unwrap_or("subagent"),
        }
    }
}
