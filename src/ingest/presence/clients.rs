//! The clients that run, from the files that they keep while they do.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::ingest::{Agent, Medium, Root, Source, file_id, read_note, stamp};
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::client::{Client, Liveness, Process, Status};
use crate::model::log::Stamp;
use crate::model::text::{self, Name};
use crate::model::turn::LAPSE_MS;
use crate::system::locks::{Lock, Locks};
use crate::system::processes;

/// Listing the system's locks is slow. A holder's death shows at once, but a lock that is let go only this late.
const LOCKS_KEPT_MS: i64 = 20 * SECOND_MS;

/// How an agent lists its running clients: a folder with one file for each.
#[derive(Debug)]
pub struct Roster {
    pub agent: &'static Agent,
    /// The folder that goes with one of the agent's roots.
    pub folder: fn(&Root) -> Option<PathBuf>,
    /// No other file in the folder is opened.
    pub is_named: fn(&Path) -> bool,
    /// The id of the thread whose own log a file is.
    pub thread_of_log: fn(&Path) -> &str,
    pub listing: Listing,
}

#[derive(Debug)]
pub enum Listing {
    /// Each file names a process and its session, and says what that is doing.
    Notes {
        /// `None` for a file that is half written.
        parse: fn(&str) -> Option<Client>,
        /// The log of an idle client is parsed only if its end holds one of these.
        marks: &'static [&'static str],
        /// Given the log that a note names and the others in its folder, the one that the client has moved on to.
        moved_to: for<'a> fn(&Client, &Source, &[&'a Source]) -> Option<&'a Source>,
    },
    /// Each file is named after a thread, and is locked while that is open.
    Locks {
        /// What a terminal's title says that the client is doing, and the rest of the title.
        read_title: fn(&str) -> Option<(Status, &str)>,
    },
}

pub(super) struct Listed {
    pub roster: &'static Roster,
    stamp: Stamp,
    pub client: Client,
    pub liveness: Liveness,
    /// The process whose end ends the client.
    holder: Option<Process>,
    /// How many logs there were when it was last checked that the client's session is the one that its note names.
    pub checked_among: Option<usize>,
}

pub(super) struct Clients {
    pub folders: Vec<(PathBuf, &'static Roster)>,
    pub listed: HashMap<PathBuf, Listed>,
    /// The clients that were seen to leave their sessions, each with the moment as `status_since`.
    pub departed: Vec<Client>,
    /// `None` when they have to be looked at again.
    locks_seen_at: Option<Timestamp>,
}

impl Clients {
    pub fn new(roots: &[Root], rosters: &[&'static Roster]) -> Self {
        let folders_of = |&roster: &&'static Roster| {
            let own = roots.iter().filter(move |root| root.agent.is_some_and(|agent| agent.name == roster.agent.name));
            own.filter_map(move |root| Some(((roster.folder)(root)?, roster)))
        };
        let folders = rosters.iter().flat_map(folders_of).collect();
        Self { folders, listed: HashMap::default(), departed: Vec::new(), locks_seen_at: None }
    }

    pub fn live(&self) -> impl Iterator<Item = &Listed> {
        self.listed.values().filter(|listed| listed.liveness == Liveness::Alive)
    }

    /// Returns whether a client has come, changed or gone.
    pub fn look(&mut self, now: Timestamp) -> bool {
        let mut before = std::mem::take(&mut self.listed);
        let mut has_changed = false;
        for &(ref folder, roster) in &self.folders {
            let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
            for path in files.filter(|path| (roster.is_named)(path)) {
                // A link could lead to a file that must not be opened.
                let Some(file) = path.symlink_metadata().ok().filter(Metadata::is_file) else { continue };
                let stamp = stamp(&path, &file, Medium::Document);
                let is_known = before.get(&path).is_some_and(|listed| listed.stamp == stamp);
                let reread = if is_known { None } else { Listed::read(&path, roster, stamp) };
                if let Some(listed) = &reread {
                    has_changed = true;
                    self.locks_seen_at.take_if(|_| listed.is_lock());
                }
                let listed = reread.or_else(|| before.remove(&path));
                self.listed.extend(listed.map(|listed| (path, listed)));
            }
        }
        for listed in self.listed.values_mut().filter(|listed| listed.liveness == Liveness::Alive) {
            match &listed.holder {
                Some(holder) if processes::is_still_running(holder) => {}
                Some(_) => has_changed |= listed.set_liveness(Liveness::Ended, now),
                None => self.locks_seen_at = None,
            }
        }
        has_changed |= self.look_at_locks(now) || !before.is_empty();
        let has_left = |client: &Client| self.listed.values().all(|listed| listed.client.session != client.session);
        self.departed.extend(before.into_values().map(|listed| Client { status_since: now, ..listed.client }));
        self.departed.retain(|client| has_left(client) && now.millis_since(client.status_since) < LAPSE_MS);
        has_changed
    }

    /// A thread that is resumed takes its old lock again, which does not show in the file. Its log then grows.
    pub fn notice_growth(&mut self, log: &Source) {
        let is_unlocked = |listed: &Listed| listed.is_lock() && listed.liveness == Liveness::Ended && listed.owns(log);
        if self.listed.values().any(is_unlocked) {
            self.locks_seen_at = None;
        }
    }

    fn look_at_locks(&mut self, now: Timestamp) -> bool {
        let is_stale = |seen_at| now.millis_since(seen_at) > LOCKS_KEPT_MS && self.live().any(Listed::is_lock);
        if !self.locks_seen_at.is_none_or(is_stale) {
            return false;
        }
        self.locks_seen_at = Some(now);
        let (locks, mut has_changed) = (Locks::default(), false);
        for (path, listed) in self.listed.iter_mut().filter(|(_, listed)| listed.is_lock()) {
            let (liveness, holder) = match locks.on(path) {
                Lock::Held { by } => (Liveness::Alive, by),
                Lock::Free => (Liveness::Ended, None),
                Lock::Unknown => (Liveness::Unknown, None),
            };
            listed.holder = holder.map(|id| Process { id, ..Process::default() });
            has_changed |= listed.set_liveness(liveness, now);
        }
        has_changed
    }
}

impl Listed {
    fn read(path: &Path, roster: &'static Roster, stamp: Stamp) -> Option<Self> {
        let client = match roster.listing {
            Listing::Notes { parse, .. } => parse(&read_note(path)?)?,
            Listing::Locks { .. } => Client {
                session: text::name(file_id(path)),
                process: None,
                folder: None,
                status: None,
                status_since: Timestamp::default(),
                prompted_at: None,
            },
        };
        let liveness = client.process.as_ref().map_or(Liveness::Unknown, processes::liveness);
        Some(Self { roster, stamp, liveness, holder: client.process.clone(), client, checked_among: None })
    }

    pub fn is_lock(&self) -> bool {
        matches!(self.roster.listing, Listing::Locks { .. })
    }

    pub fn session(&self) -> &Name {
        &self.client.session
    }

    pub fn owns(&self, log: &Source) -> bool {
        self.roster.agent.name == log.agent.name && **self.session() == *(self.roster.thread_of_log)(&log.path)
    }

    /// Returns whether that is a change.
    fn set_liveness(&mut self, liveness: Liveness, now: Timestamp) -> bool {
        let has_changed = std::mem::replace(&mut self.liveness, liveness) != liveness;
        if has_changed {
            self.client.status_since = now;
        }
        has_changed
    }
}
