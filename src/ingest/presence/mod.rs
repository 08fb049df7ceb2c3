//! Gathers what shows that sessions run: the files that running clients keep, their processes, the titles of their
//! panes, and the ends of recent logs. It lives in memory alone, and a file is read again only when it has changed.

mod clients;
mod ends;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use self::clients::{Clients, Listed};
pub use self::clients::{Listing, Roster};
use self::ends::End;
pub use self::ends::{Newcomer, last_bytes};
use super::inventory::{Inventory, log_name};
use super::{Root, Source};
use crate::history::Store;
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::client::{Caption, Liveness, Status};
use crate::model::text::Name;
use crate::model::turn::{Evidence, LAPSE_MS, Subagent};
use crate::system::tmux::Tmux;

/// Logs that were just copied all look recent. Besides those of live processes, only so many are read.
const RECENT_LOGS: usize = 48;

/// A title follows its log a little late, and asking tmux starts a process. So titles count once a log has been still
/// for this long, and are not asked for more often.
const TITLE_LAG_MS: i64 = 700;
/// How often they are asked for while none says anything, as when the client runs outside tmux.
const NO_TITLES_REST_MS: i64 = 5 * SECOND_MS;

pub struct Presence {
    clients: Clients,
    open: OpenLogs,
    ends: HashMap<PathBuf, End>,
    /// When logs last grew. On Windows, a file that stays open can keep the modification time of its first line.
    grown_at: HashMap<PathBuf, Timestamp>,
    tmux: Option<Tmux>,
    /// What the panes' titles say that their clients are doing, each with the rest of its title.
    titles: Vec<(Status, String)>,
    titles_seen_at: Timestamp,
    /// The threads that the titles are about: those whose turn is under way, and whose log is still.
    still_threads: HashSet<Name>,
}

/// The logs of some sessions, as of so many finds of the inventory.
#[derive(Default)]
struct OpenLogs {
    logs: Vec<Name>,
    sessions: HashSet<Name>,
    finds: usize,
}

impl Presence {
    pub fn new(roots: &[Root], rosters: &[&'static Roster], tmux: Option<Tmux>) -> Self {
        Self {
            clients: Clients::new(roots, rosters),
            open: OpenLogs::default(),
            ends: HashMap::default(),
            grown_at: HashMap::default(),
            tmux,
            titles: Vec::new(),
            titles_seen_at: Timestamp::default(),
            still_threads: HashSet::default(),
        }
    }

    /// Those in which clients are listed. They need not exist.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.clients.folders.iter().map(|(folder, _)| &**folder)
    }

    /// The logs of the sessions that may be running, however long ago they were written.
    pub fn logs(&self) -> impl Iterator<Item = &Path> {
        self.ends.keys().map(|path| &**path)
    }

    /// The agent and the id of each session that a live process has open.
    pub fn open_sessions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.clients.live().map(|listed| (listed.roster.agent.name, &**listed.session()))
    }

    /// Returns whether a client has come, changed or gone.
    pub fn look_at_clients(&mut self, now: Timestamp) -> bool {
        self.clients.look(now) | self.look_at_titles(now)
    }

    /// Takes a log that was seen to grow for recent, whatever its file's time says.
    pub fn note_growth(&mut self, log: &Source, at: Timestamp) {
        self.grown_at.insert(log.path.clone(), at);
    }

    /// The same for the logs in which history has a recent message, for what grew before anyone looked.
    pub fn note_recent_messages(&mut self, store: &Store, inventory: &Inventory, now: Timestamp) {
        for (name, at) in store.logs_with_messages_after(now.plus(-LAPSE_MS)).unwrap_or_default() {
            if let Some(log) = inventory.source(&name) {
                self.note_growth(log, at.min(now));
            }
        }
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
        let mut has_changed = self.follow_moves(inventory);
        self.grown_at.retain(|_, at| now.millis_since(*at) < LAPSE_MS);
        let (mut wanted, recent) = self.choose(inventory, now);
        wanted.extend(recent.into_iter().filter(|source| is_in_use(source)));
        let paths: HashSet<&PathBuf> = wanted.iter().map(|source| &source.path).collect();
        self.ends.retain(|path, _| paths.contains(path));
        let is_read = |source: &Source| {
            let known = self.ends.get(&source.path).filter(|end| end.stamp == Some(source.stamp));
            known.is_some_and(|end| !end.was_passed_over || self.marks_while_idle(source).is_some())
        };
        let unread: Vec<&Source> = wanted.into_iter().filter(|source| !is_read(source)).collect();
        unread.iter().for_each(|source| self.clients.notice_growth(source));
        let read = |source: &&Source| {
            let end = match self.marks_while_idle(source) {
                Some(marks) if !ends::has_mark(source, marks) => End::passed_over(source),
                _ => End::read(source, self.ends.get(&source.path), now)?,
            };
            Some((source.path.clone(), end))
        };
        let ends: Vec<(PathBuf, End)> = unread.par_iter().with_min_len(2).filter_map(read).collect();
        for (path, end) in ends {
            has_changed |= self.ends.get(&path).map_or(!end.threads.is_empty(), |old| old.threads != end.threads);
            self.ends.insert(path, end);
        }
        has_changed | self.look_at_titles(now)
    }

    /// Gives a client whose note still names an earlier session to the one that it runs. Returns whether any moved.
    fn follow_moves(&mut self, inventory: &Inventory) -> bool {
        let sources = || inventory.sources().map(|(_, source)| source);
        let count = Some(inventory.sources().len());
        let is_due = |listed: &Listed| !listed.is_lock() && listed.checked_among != count;
        let Some(roster) = self.clients.live().find(|listed| is_due(listed)).map(|listed| listed.roster) else {
            return false;
        };
        let thread_of = |log: &Source| Name::from((roster.thread_of_log)(&log.path));
        let open: HashSet<Name> = self.clients.live().map(|listed| listed.session().clone()).collect();
        let is_open = |log: &Source| open.contains((roster.thread_of_log)(&log.path));
        let open_logs: Vec<&Source> = sources().filter(|log| is_open(log)).collect();
        let mut has_moved = false;
        for listed in self.clients.listed.values_mut().filter(|one| one.liveness == Liveness::Alive && is_due(one)) {
            listed.checked_among = count;
            let Listing::Notes { moved_to, .. } = listed.roster.listing else { continue };
            // A session that was left is not written to for long.
            let is_later = |log: &Source, named: &Source| log.stamp.modified_ms > named.stamp.modified_ms - LAPSE_MS;
            let Some(&named) = open_logs.iter().find(|source| listed.owns(source)) else { continue };
            let later = sources().filter(|log| is_later(log, named) && log.path.parent() == named.path.parent());
            let others: Vec<&Source> = later.filter(|log| !is_open(log)).collect();
            if let Some(log) = moved_to(&listed.client, named, &others) {
                self.clients.departed.push(listed.client.clone());
                listed.client.session = thread_of(log);
                has_moved = true;
            }
        }
        has_moved
    }

    /// What makes a log worth parsing, if its one client is idle.
    fn marks_while_idle(&self, source: &Source) -> Option<&'static [&'static str]> {
        let mut own = self.clients.live().filter(|listed| listed.owns(source));
        let is_idle = |listed: &&Listed| matches!(listed.client.status, Some(Status::Idle(_)));
        match own.next().filter(|listed| is_idle(listed) && own.next().is_none())?.roster.listing {
            Listing::Notes { marks, .. } => Some(marks),
            Listing::Locks { .. } => None,
        }
    }

    /// The logs of live processes, and the others that were written lately.
    fn choose<'a>(&mut self, inventory: &'a Inventory, now: Timestamp) -> (Vec<&'a Source>, Vec<&'a Source>) {
        let open = self.open_logs(inventory);
        let latest = inventory.written_after(now.plus(-LAPSE_MS), RECENT_LOGS + open.len());
        let grown = self.grown_at.keys().filter_map(|path| inventory.source(&log_name(path)));
        let mut seen: HashSet<&Path> = open.iter().map(|source| &*source.path).collect();
        let mut recent: Vec<&Source> = latest.into_iter().chain(grown).filter(|log| seen.insert(&log.path)).collect();
        let grown_ms = |log: &Source| self.grown_at.get(&log.path).map_or(i64::MIN, |at| at.millis());
        recent.sort_by_cached_key(|log| Reverse(log.stamp.modified_ms.max(grown_ms(log))));
        recent.truncate(RECENT_LOGS);
        (open, recent)
    }

    /// All logs are searched only when a session or a log has come.
    fn open_logs<'a>(&mut self, inventory: &'a Inventory) -> Vec<&'a Source> {
        let live: Vec<&Listed> = self.clients.live().collect();
        let sessions: HashSet<Name> = live.iter().map(|listed| listed.session().clone()).collect();
        if (&sessions, inventory.finds()) != (&self.open.sessions, self.open.finds) {
            let is_open = |source: &&Source| {
                let listed = live.iter().find(|listed| listed.roster.agent.name == source.agent.name);
                listed.is_some_and(|listed| sessions.contains((listed.roster.thread_of_log)(&source.path)))
            };
            let logs = inventory.sources().map(|(_, source)| source).filter(is_open);
            let logs = logs.map(|source| log_name(&source.path)).collect();
            self.open = OpenLogs { logs, sessions, finds: inventory.finds() };
        }
        self.open.logs.iter().filter_map(|name| inventory.source(name)).collect()
    }

    /// Asks tmux only while some client may be waiting without its log saying so. Returns whether anything is new.
    fn look_at_titles(&mut self, now: Timestamp) -> bool {
        let Some(tmux) = &self.tmux else { return false };
        // A line that is logged during a wait must not end it, or its alert would fire twice.
        let is_anyone_waiting = self.titles.iter().any(|(status, _)| matches!(status, Status::Waiting(_)));
        let is_still = |listed: &&Listed| {
            let stays = is_anyone_waiting && self.still_threads.contains(listed.session());
            let mut turns = self.ends.values().filter_map(|end| Some(&end.threads.get(listed.session())?.turn));
            turns.any(|turn| turn.phase.is_within_turn() && (stays || now.millis_since(turn.last_at) >= TITLE_LAG_MS))
        };
        let still: Vec<&Listed> = self.clients.live().filter(|listed| listed.is_lock()).filter(is_still).collect();
        let threads: HashSet<Name> = still.iter().map(|listed| listed.session().clone()).collect();
        let mut has_changed = threads != self.still_threads;
        let rest_ms = if self.titles.is_empty() { NO_TITLES_REST_MS } else { TITLE_LAG_MS };
        if let Some(Listing::Locks { read_title }) = still.first().map(|listed| &listed.roster.listing)
            && (now.millis_since(self.titles_seen_at) >= rest_ms || !threads.is_subset(&self.still_threads))
        {
            let panes = tmux.panes().unwrap_or_default();
            let titles = panes.iter().filter_map(|pane| read_title(&pane.title));
            let titles: Vec<_> = titles.map(|(status, rest)| (status, rest.to_owned())).collect();
            has_changed |= titles != self.titles;
            (self.titles, self.titles_seen_at) = (titles, now);
        }
        self.still_threads = threads;
        has_changed
    }

    /// What the title of a session's pane says that it is doing. `threads` are its own and its subagents'.
    pub fn status_in_title<'a>(
        &self,
        mut threads: impl Iterator<Item = &'a Name>,
        caption: &Caption,
    ) -> Option<Status> {
        threads.find(|&thread| self.still_threads.contains(thread))?;
        caption.find(&self.titles, |(_, rest)| rest).map(|&(status, _)| status)
    }

    /// What a session's log says of it, if it may have had no reply yet.
    pub fn newcomer(&self, session: &str) -> Option<&Newcomer> {
        self.ends
            .values()
            .find_map(|end| end.threads.get(session).filter(|own| own.parent.is_none())?.newcomer.as_ref())
    }

    /// By the session's id. `session_of` gives that for a subagent's thread, where history knows it.
    pub fn evidence(&self, session_of: impl Fn(&Name) -> Option<Name>) -> HashMap<Name, Evidence> {
        let mut all = HashMap::<Name, Evidence>::default();
        for (id, thread) in self.ends.values().flat_map(|end| &end.threads) {
            let by_parent = || thread.parent.as_ref().map(|parent| session_of(parent).unwrap_or(parent.clone()));
            let turn = thread.turn.clone();
            if let Some(session) = session_of(id).or_else(by_parent).filter(|session| session != id) {
                let is_open = self.clients.live().any(|listed| listed.session() == id);
                all.entry(session).or_default().subagents.push(Subagent { turn, is_open });
            } else if let main = &mut all.entry(id.clone()).or_default().main
                && main.as_ref().is_none_or(|other| other.last_at < turn.last_at)
            {
                *main = Some(turn);
            }
        }
        let listed = self.clients.listed.values().map(|listed| (&listed.client, listed.liveness));
        let departed = self.clients.departed.iter().map(|client| (client, Liveness::Ended));
        let mut clients: Vec<_> = listed.chain(departed).collect();
        // A session that was killed and resumed has two files. The last word goes to the live and the latest.
        clients.sort_by_key(|(client, liveness)| (*liveness == Liveness::Alive, client.status_since));
        for (client, liveness) in clients {
            all.entry(client.session.clone()).or_default().client = Some((client.clone(), liveness));
        }
        all
    }
}
