//! Gathers what shows that sessions run: the files that running clients keep, their processes, and the ends of recent
//! logs. It lives in memory alone, and a file is read again only when it has changed.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::inventory::Inventory;
use super::{Agent, Medium, Root, Source, read_note, stamp, timeline};
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::client::{Client, Liveness, Status};
use crate::model::log::{Cursor, Stamp};
use crate::model::text::Name;
use crate::model::timeline::{Event, Reach};
use crate::model::turn::{Evidence, LAPSE_MS, Turn};
use crate::system::processes;

/// Logs that were just copied all look recent. Besides those of live processes, only so many are read.
const RECENT_LOGS: usize = 48;

/// How much of an idle session's log is searched for a refusal.
const REFUSAL_BYTES: u64 = 128 << 10;

/// How an agent lists its running clients: a folder with one small file for each.
#[derive(Debug)]
pub struct Roster {
    pub agent: &'static Agent,
    /// The folder that goes with one of the agent's roots.
    pub folder: fn(&Root) -> Option<PathBuf>,
    /// No other file in the folder is opened.
    pub is_named: fn(&Path) -> bool,
    /// `None` for a file that is half written.
    pub parse: fn(&str) -> Option<Client>,
    /// The id of the session whose main log a file is.
    pub session_of_log: fn(&Path) -> &str,
    /// Occurs in the line of any request that was refused for a limit.
    pub refusal_mark: &'static str,
}

pub struct Presence {
    folders: Vec<(PathBuf, &'static Roster)>,
    clients: HashMap<PathBuf, Listed>,
    /// The clients that were seen to leave their sessions, each with the moment as `status_since`.
    departed: Vec<Client>,
    ends: HashMap<PathBuf, End>,
}

struct Listed {
    roster: &'static Roster,
    stamp: Stamp,
    client: Client,
    liveness: Liveness,
}

/// Where the threads of one log stand.
struct End {
    /// `None` for a database that was just written, which can change again without its stamp doing so.
    stamp: Option<Stamp>,
    /// Whether it was left unparsed because its client was idle.
    was_passed_over: bool,
    turns: HashMap<Name, Turn>,
}

impl Presence {
    pub fn new(roots: &[Root], rosters: &[&'static Roster]) -> Self {
        let folders_of = |&roster: &&'static Roster| {
            let own = roots.iter().filter(move |root| root.agent.is_some_and(|agent| agent.name == roster.agent.name));
            own.filter_map(move |root| Some(((roster.folder)(root)?, roster)))
        };
        Self {
            folders: rosters.iter().flat_map(folders_of).collect(),
            clients: HashMap::default(),
            departed: Vec::new(),
            ends: HashMap::default(),
        }
    }

    /// Those in which clients are listed. They need not exist.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.folders.iter().map(|(folder, _)| &**folder)
    }

    /// The logs of the sessions that may be running, however long ago they were written.
    pub fn logs(&self) -> impl Iterator<Item = &Path> {
        self.ends.keys().map(|path| &**path)
    }

    /// The agent and the id of each session that a live process has open.
    pub fn open_sessions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.live().map(|listed| (listed.roster.agent.name, &*listed.client.session))
    }

    fn live(&self) -> impl Iterator<Item = &Listed> {
        self.clients.values().filter(|listed| listed.liveness == Liveness::Alive)
    }

    /// Returns whether a client has come, changed or gone.
    pub fn look_at_clients(&mut self, now: Timestamp) -> bool {
        let mut before = std::mem::take(&mut self.clients);
        let mut has_changed = false;
        for &(ref folder, roster) in &self.folders {
            let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
            for path in files.filter(|path| (roster.is_named)(path)) {
                // A link could lead to a file that must not be opened.
                let Some(file) = path.symlink_metadata().ok().filter(|file| file.is_file()) else { continue };
                let stamp = stamp(&path, &file, Medium::Document);
                let is_known = before.get(&path).is_some_and(|listed| listed.stamp == stamp);
                let reread = if is_known { None } else { Listed::read(&path, roster, stamp) };
                has_changed |= reread.is_some();
                let listed = reread.or_else(|| before.remove(&path));
                self.clients.extend(listed.map(|listed| (path, listed)));
            }
        }
        for listed in self.clients.values_mut().filter(|listed| listed.liveness == Liveness::Alive) {
            if !processes::is_still_running(&listed.client.process) {
                listed.liveness = Liveness::Ended;
                listed.client.status_since = now;
                has_changed = true;
            }
        }
        has_changed |= !before.is_empty();
        let has_left = |client: &Client| self.clients.values().all(|listed| listed.client.session != client.session);
        self.departed.extend(before.into_values().map(|listed| Client { status_since: now, ..listed.client }));
        self.departed.retain(|client| has_left(client) && now.millis_since(client.status_since) < LAPSE_MS);
        has_changed
    }

    /// Reads the ends of the logs that can show a state. Returns whether any says something new.
    pub fn look_at_logs(&mut self, inventory: &Inventory, now: Timestamp) -> bool {
        self.look_at_logs_in_use(inventory, now, |_| true)
    }

    /// Like `look_at_logs`, where the caller can rule out a log that only looks recent, such as a fresh copy.
    pub fn look_at_logs_in_use(
        &mut self,
        inventory: &Inventory,
        now: Timestamp,
        is_in_use: impl Fn(&Source) -> bool,
    ) -> bool {
        let (mut wanted, recent) = self.choose(inventory, now);
        wanted.extend(recent.into_iter().filter(|source| is_in_use(source)));
        let paths: HashSet<&PathBuf> = wanted.iter().map(|source| &source.path).collect();
        self.ends.retain(|path, _| paths.contains(path));
        let is_read = |source: &Source| {
            let known = self.ends.get(&source.path).filter(|end| end.stamp == Some(source.stamp));
            known.is_some_and(|end| !end.was_passed_over || self.idle_client_of(source).is_some())
        };
        let unread: Vec<&Source> = wanted.into_iter().filter(|source| !is_read(source)).collect();
        let read = |source: &&Source| {
            let end = match self.idle_client_of(source) {
                Some(listed) if !ends_with_mark(source, listed.roster.refusal_mark) => {
                    End { stamp: Some(source.stamp), was_passed_over: true, turns: HashMap::default() }
                }
                _ => End::read(source, self.ends.get(&source.path), now)?,
            };
            Some((source.path.clone(), end))
        };
        let ends: Vec<(PathBuf, End)> = unread.par_iter().with_min_len(2).filter_map(read).collect();
        let mut has_changed = false;
        for (path, end) in ends {
            has_changed |= self.ends.get(&path).map_or(!end.turns.is_empty(), |old| old.turns != end.turns);
            self.ends.insert(path, end);
        }
        has_changed
    }

    /// All that such a session's log can add is a refusal, and looking for one is far quicker than parsing it.
    fn idle_client_of(&self, source: &Source) -> Option<&Listed> {
        let mut own =
            self.live().filter(|listed| *listed.client.session == *(listed.roster.session_of_log)(&source.path));
        own.next().filter(|listed| listed.client.status == Some(Status::Idle) && own.next().is_none())
    }

    /// The logs of live processes, and the others that were written lately.
    fn choose<'a>(&self, inventory: &'a Inventory, now: Timestamp) -> (Vec<&'a Source>, Vec<&'a Source>) {
        let live: Vec<&Listed> = self.live().collect();
        let sessions: HashSet<&str> = live.iter().map(|listed| &*listed.client.session).collect();
        let is_open = |source: &Source| {
            let listed = live.iter().find(|listed| listed.roster.agent.name == source.agent.name);
            listed.is_some_and(|listed| sessions.contains((listed.roster.session_of_log)(&source.path)))
        };
        let mut open = Vec::new();
        let mut recent = Vec::new();
        for (_, source) in inventory.sources() {
            if is_open(source) {
                open.push(source);
            } else if source.stamp.modified_ms > now.millis() - LAPSE_MS {
                recent.push(source);
            }
        }
        recent.sort_unstable_by_key(|source| Reverse(source.stamp.modified_ms));
        recent.truncate(RECENT_LOGS);
        (open, recent)
    }

    /// By the session's id. `session_of` gives that for a thread.
    pub fn evidence(&self, session_of: impl Fn(&Name) -> Name) -> HashMap<Name, Evidence> {
        let mut all = HashMap::<Name, Evidence>::default();
        for end in self.ends.values() {
            for (thread, turn) in &end.turns {
                let session = session_of(thread);
                let is_main = session == *thread;
                let evidence = all.entry(session).or_default();
                if !is_main {
                    evidence.subagents.push(turn.clone());
                } else if evidence.main.as_ref().is_none_or(|other| other.last_at < turn.last_at) {
                    evidence.main = Some(turn.clone());
                }
            }
        }
        let listed = self.clients.values().map(|listed| (&listed.client, listed.liveness));
        let mut clients: Vec<_> = listed.chain(self.departed.iter().map(|client| (client, Liveness::Ended))).collect();
        // A session that was killed and resumed has two files. The last word goes to the live and the latest.
        clients.sort_by_key(|(client, liveness)| (*liveness == Liveness::Alive, client.status_since));
        for (client, liveness) in clients {
            all.entry(client.session.clone()).or_default().client = Some((client.clone(), liveness));
        }
        all
    }
}

impl Listed {
    fn read(path: &Path, roster: &'static Roster, stamp: Stamp) -> Option<Self> {
        let client = (roster.parse)(&read_note(path)?)?;
        Some(Self { roster, stamp, liveness: processes::liveness(&client.process), client })
    }
}

impl End {
    /// A log that cannot be read is reported by the reading that counts it.
    fn read(source: &Source, earlier: Option<&Self>, now: Timestamp) -> Option<Self> {
        let events = timeline::read(source, &mut Cursor::default(), Reach::End).ok()?;
        let mut by_thread = HashMap::<&Name, Vec<&Event>>::default();
        events.iter().for_each(|event| by_thread.entry(&event.thread).or_default().push(event));
        let turn = |(thread, events): (&Name, Vec<&Event>)| {
            Some((thread.clone(), Turn::of(&events, earlier.and_then(|end| end.turns.get(thread)))?))
        };
        let may_change =
            source.format.medium == Medium::Database && now.millis() - source.stamp.modified_ms < 2 * SECOND_MS;
        Some(Self {
            stamp: (!may_change).then_some(source.stamp),
            was_passed_over: false,
            turns: by_thread.into_iter().filter_map(turn).collect(),
        })
    }
}

fn ends_with_mark(source: &Source, mark: &str) -> bool {
    let end = || -> io::Result<Vec<u8>> {
        let mut file = File::open(&source.path)?;
        file.seek(SeekFrom::Start(source.stamp.size_bytes.saturating_sub(REFUSAL_BYTES)))?;
        let mut bytes = Vec::with_capacity(REFUSAL_BYTES as usize);
        file.take(REFUSAL_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    end().is_ok_and(|bytes| memchr::memmem::find(&bytes, mark.as_bytes()).is_some())
}
