//! Follows the logs on a thread of its own, and tells an observer whenever something has changed.
//!
//! Events make it prompt. Timers make it right where events do not come: recent logs, running clients and their logs are
//! looked at every second, and all logs as often as is cheap.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashSet;

use super::inventory::log_name;
use super::presence::Presence;
use super::second_look::SecondLooks;
use super::tracker::Tracker;
use super::watch::{Hint, Watcher};
use super::{Problem, Source};
use crate::history::{Edition, Fault, FileStamps};
use crate::model::calendar::{HOUR_MS, Timestamp};
use crate::system::memory;

const POLL: Duration = Duration::from_secs(1);
/// How much of each poll may go to checking old logs, where their changes raise no event.
const PATROL: Duration = Duration::from_millis(10);
/// A view keeps its connection, so a long write-ahead log costs it nothing.
const MOST_LOG_BYTES: u64 = 16 << 20;
/// How often a history that could not be used is tried again, if its file does not change before.
const RETRY_HISTORY: Duration = Duration::from_secs(60);
const RECENT_LOGS: usize = 32;
const FIRST_WAVE_BYTES: u64 = 16 << 20;
const LARGEST_WAVE_BYTES: u64 = 512 << 20;

/// Runs on the follower's thread.
pub trait Observer: Send + 'static {
    fn observe(&mut self, tracker: &mut Tracker, following: &Following, presence: &Presence) -> Result<()>;

    /// Not even a history in memory works. Nothing is followed any more.
    fn fail(&mut self, error: anyhow::Error);
}

/// How following goes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Following {
    /// Why some changes will go unannounced.
    pub watch_fault: Option<String>,
    /// How much of a long reading is done, until it is.
    pub reading_percent: Option<u8>,
}

enum Note {
    Hint(Hint),
    Errand(Errand),
    Stop,
}

type Errand = Box<dyn FnOnce(&mut Tracker) + Send>;

/// Lets another thread change history by way of the follower, which owns the tracker.
#[derive(Clone)]
pub struct Handle(Sender<Note>);

impl Handle {
    /// Waits for `work`, after which the observer is told afresh. `None` once following has stopped.
    pub fn run<T: Send + 'static>(&self, work: impl FnOnce(&mut Tracker) -> T + Send + 'static) -> Option<T> {
        let (send, result) = mpsc::channel();
        self.0.send(Note::Errand(Box::new(move |tracker| _ = send.send(work(tracker))))).ok()?;
        result.recv().ok()
    }
}

pub struct Live {
    notes: Sender<Note>,
    /// Closes when the thread ends.
    ended: Receiver<()>,
    /// Dropped when following stops.
    companion: Option<Box<dyn Send>>,
}

impl Live {
    pub fn start(tracker: Tracker, presence: Presence, observer: impl Observer) -> Result<Self> {
        let (notes, inbox) = mpsc::channel();
        let (alive, ended) = mpsc::channel::<()>();
        let hints = notes.clone();
        std::thread::Builder::new().name("follow".into()).spawn(move || {
            let now = Instant::now();
            let mut follower = Follower {
                history_stamps: tracker.history.file_stamps(),
                tracker,
                watcher: Watcher::new(move |hint| _ = hints.send(Note::Hint(hint))),
                observer: Box::new(observer),
                observed: None,
                presence,
                must_look_at_ends: true,
                inbox,
                errands: Vec::new(),
                changed: HashSet::default(),
                second_looks: SecondLooks::default(),
                recent: Vec::new(),
                missing_roots: Vec::new(),
                trusts_events: true,
                must_sweep: true,
                must_stop: false,
                has_freed_memory: false,
                next_poll: now + POLL,
                next_sweep: now,
                next_retry: now + RETRY_HISTORY,
            };
            if let Err(error) = follower.run() {
                follower.observer.fail(error);
            }
            // Freeing the observer's memory would only delay the exit.
            drop(alive);
        })?;
        Ok(Self { notes, ended, companion: None })
    }

    /// Keeps something that works with the follower, and is to end with it.
    pub fn accompanied_by(self, companion: impl Send + 'static) -> Self {
        Self { companion: Some(Box::new(companion)), ..self }
    }

    pub fn handle(&self) -> Handle {
        Handle(self.notes.clone())
    }

    /// Lets a transaction finish. A reading that is cut short loses nothing, so the wait is bounded.
    pub fn stop(self) {
        drop(self.companion);
        let _ = self.notes.send(Note::Stop);
        let _ = self.ended.recv_timeout(Duration::from_millis(1500));
    }
}

/// All that an observer can see, apart from what runs. While it stays the same, there is nothing to tell.
#[derive(PartialEq)]
struct Observed {
    edition: Option<Edition>,
    history_fault: Option<Fault>,
    problems: Vec<Problem>,
    following: Following,
}

struct Follower {
    tracker: Tracker,
    watcher: Watcher,
    observer: Box<dyn Observer>,
    /// `None` while the observer has yet to be told of a change in what runs.
    observed: Option<Observed>,
    presence: Presence,
    /// Whether a log or a client may have changed since the ends of the logs were last looked at.
    must_look_at_ends: bool,
    inbox: Receiver<Note>,
    errands: Vec<Errand>,
    changed: HashSet<PathBuf>,
    second_looks: SecondLooks,
    recent: Vec<PathBuf>,
    missing_roots: Vec<PathBuf>,
    /// As they were just before history was last looked at.
    history_stamps: FileStamps,
    /// Until a sweep finds a change that nothing announced, as on a network drive.
    trusts_events: bool,
    must_sweep: bool,
    must_stop: bool,
    has_freed_memory: bool,
    next_poll: Instant,
    next_sweep: Instant,
    next_retry: Instant,
}

impl Follower {
    fn run(&mut self) -> Result<()> {
        self.look_at_clients();
        memory::sparingly(|| self.tracker.start(|_| {}).and_then(|()| self.catch_up()))?;
        let store = self.tracker.view(|store| Ok(store.clone()))?;
        self.presence.note_recent_messages(&store, &self.tracker.inventory, Timestamp::now());
        drop(store);
        self.must_look_at_ends = true;
        while !self.must_stop {
            self.tracker.history.pause(MOST_LOG_BYTES);
            self.wait();
            let now = Instant::now();
            let changed = std::mem::take(&mut self.changed);
            for path in &changed {
                // A folder that was removed, moved or made again takes its logs and its watches with it.
                if self.watcher.release(path) {
                    self.must_sweep |= !self.tracker.inventory.can_look_below(path);
                    self.tracker.inventory.check_below(path);
                }
                self.look_at(path);
            }
            for path in self.second_looks.due(now) {
                self.look_at(&path);
            }
            if self.presence.folders().any(|folder| changed.iter().any(|path| path.starts_with(folder))) {
                self.look_at_clients();
            }
            if now >= self.next_poll {
                self.poll()?;
            }
            for errand in std::mem::take(&mut self.errands) {
                errand(&mut self.tracker);
                self.tracker.refresh()?;
                self.observed = None;
            }
            self.follow_new_folders();
            self.catch_up()?;
            if self.must_sweep || now >= self.next_sweep {
                self.sweep()?;
            }
        }
        self.tracker.history.rest();
        Ok(())
    }

    fn wait(&mut self) {
        let next = self.next_poll.min(self.next_sweep);
        let patience =
            self.second_looks.next().map_or(next, |look| look.min(next)).saturating_duration_since(Instant::now());
        let is_busy = self.must_sweep || !self.changed.is_empty() || !self.errands.is_empty();
        match self.inbox.recv_timeout(if is_busy { Duration::ZERO } else { patience }) {
            Ok(note) => self.take(note),
            Err(error) => self.must_stop |= error == RecvTimeoutError::Disconnected,
        }
        self.take_waiting_notes();
    }

    fn take_waiting_notes(&mut self) {
        while let Ok(note) = self.inbox.try_recv() {
            self.take(note);
        }
    }

    fn take(&mut self, note: Note) {
        match note {
            Note::Hint(Hint::Changed(path)) => _ = self.changed.insert(path),
            Note::Hint(Hint::LookEverywhere) => {
                self.watcher.release_all();
                self.must_sweep = true;
            }
            Note::Errand(errand) => self.errands.push(errand),
            Note::Stop => self.must_stop = true,
        }
    }

    fn look_at(&mut self, path: &Path) {
        let inventory = &mut self.tracker.inventory;
        let name = log_name(path);
        let before = inventory.source(&name).map(|source| source.stamp);
        inventory.look_at(path);
        self.must_look_at_ends |= inventory.source(&name).map(|source| source.stamp) != before;
    }

    fn look_at_clients(&mut self) {
        for folder in self.presence.folders().filter(|folder| folder.is_dir()) {
            self.watcher.watch(folder);
        }
        if self.presence.look_at_clients(Timestamp::now()) {
            self.must_look_at_ends = true;
            self.observed = None;
        }
    }

    fn poll(&mut self) -> Result<()> {
        self.look_at_clients();
        let running = self.presence.logs().filter(|&log| self.recent.iter().all(|recent| recent != log));
        let mut polled: Vec<PathBuf> = running.map(Into::into).chain(self.recent.clone()).collect();
        // macOS and Windows may say nothing of a write while the file stays open, as when an old session is resumed.
        if !(cfg!(target_os = "linux") && self.is_watched()) {
            polled.extend(self.tracker.inventory.patrol(PATROL));
        }
        polled.iter().for_each(|path| self.look_at(path));
        self.must_sweep |= self.missing_roots.iter().any(|root| root.exists());
        self.next_poll = Instant::now() + POLL;
        if std::mem::take(&mut self.has_freed_memory) {
            memory::return_freed();
        }
        let stamps = self.tracker.history.file_stamps();
        let has_changed = std::mem::replace(&mut self.history_stamps, stamps) != stamps;
        let has_rejoined = (has_changed || Instant::now() >= self.next_retry) && {
            self.next_retry = Instant::now() + RETRY_HISTORY;
            self.tracker.history.rejoin()
        };
        if has_rejoined {
            self.tracker.start_over()?;
        } else if has_changed || self.tracker.history.has_met_damage() {
            self.tracker.refresh()?;
        }
        Ok(())
    }

    fn is_watched(&self) -> bool {
        self.trusts_events && self.watcher.fault.is_none()
    }

    /// Returns those that were not watched before.
    fn watch_new_folders(&mut self) -> Vec<PathBuf> {
        let mut folders = self.tracker.inventory.new_folders();
        folders.sort();
        folders.retain(|folder| self.watcher.watch(folder));
        folders
    }

    /// Looks into each again once it is watched, for what it got in between.
    fn follow_new_folders(&mut self) {
        while !self.must_sweep {
            let mut folders = self.watch_new_folders();
            folders.dedup_by(|below, above| below.starts_with(above));
            if folders.is_empty() {
                return;
            }
            for folder in folders {
                self.must_sweep |= !self.tracker.inventory.can_look_below(&folder);
                self.look_at(&folder);
            }
        }
    }

    /// Watches first and looks second, because what a folder gets before it is watched is never announced.
    fn sweep(&mut self) -> Result<()> {
        let roots = self.tracker.inventory.roots().iter().map(|root| root.path.clone());
        self.missing_roots = roots.filter(|root| !root.exists()).collect();
        let mut is_routine = !std::mem::take(&mut self.must_sweep);
        let mut took;
        loop {
            let started = Instant::now();
            self.tracker.inventory.sweep();
            took = started.elapsed();
            if self.watch_new_folders().is_empty() {
                break;
            }
            is_routine = false;
        }
        self.must_look_at_ends = true;
        self.tracker.start_over_if_in_doubt()?;
        let unread = self.tracker.unread();
        self.take_waiting_notes();
        let is_surprise = |source: &Source| !self.changed.contains(&source.path) && !self.recent.contains(&source.path);
        self.trusts_events &= !(is_routine && unread.iter().any(is_surprise));
        let (rest, longest) = if self.is_watched() { (took * 10_000, 120) } else { (took * 200, 10) };
        self.read(unread)?;
        self.tracker.inventory.prepare_for_events();
        self.next_sweep = Instant::now() + rest.clamp(2 * POLL, Duration::from_secs(longest).max(took * 50));
        Ok(())
    }

    fn catch_up(&mut self) -> Result<()> {
        let unread = self.tracker.unread();
        self.read(unread)
    }

    /// Reads the latest logs first and in growing waves, so that the screen fills in while a long reading runs.
    fn read(&mut self, mut unread: Vec<Source>) -> Result<()> {
        self.second_looks.admit(&mut unread);
        self.must_look_at_ends |= !unread.is_empty();
        for grown in unread.iter().filter(|log| (1..log.stamp.size_bytes).contains(&self.tracker.unread_bytes(log))) {
            self.presence.note_growth(grown, Timestamp::now());
        }
        unread.sort_by_key(|source| Reverse(source.stamp.modified_ms));
        let size_of =
            |tracker: &Tracker, sources: &[Source]| sources.iter().map(|one| tracker.unread_bytes(one)).sum::<u64>();
        let total_bytes = size_of(&self.tracker, &unread);
        let mut wave_bytes = FIRST_WAVE_BYTES;
        loop {
            if total_bytes > FIRST_WAVE_BYTES {
                let done_bytes = total_bytes.saturating_sub(size_of(&self.tracker, &unread));
                self.tell(Some((done_bytes as f64 * 100.0 / total_bytes as f64) as u8))?;
            }
            let count = self.tracker.count_within(&unread, wave_bytes);
            let was_refused = self.tracker.history.refusal().is_some();
            self.tracker.read(unread.drain(..count).collect())?;
            if !was_refused && self.tracker.history.refusal().is_some() {
                // What a failed write has left in the file is no sign that the next would succeed.
                self.history_stamps = self.tracker.history.file_stamps();
            }
            wave_bytes = LARGEST_WAVE_BYTES.min(wave_bytes * 4);
            self.take_waiting_notes();
            if unread.is_empty() || self.must_stop {
                return self.tell(None);
            }
        }
    }

    fn tell(&mut self, reading_percent: Option<u8>) -> Result<()> {
        if std::mem::take(&mut self.must_look_at_ends)
            && self.presence.look_at_logs(&self.tracker.inventory, Timestamp::now())
        {
            self.observed = None;
        }
        let now = Observed {
            edition: self.tracker.edition(),
            history_fault: self.tracker.history.refusal().cloned(),
            problems: self.tracker.problems(),
            following: Following { watch_fault: self.watcher.fault.clone(), reading_percent },
        };
        if self.observed.as_ref() != Some(&now) {
            self.observer.observe(&mut self.tracker, &now.following, &self.presence)?;
            self.observed = Some(now);
            self.has_freed_memory = true;
            self.recent = self.tracker.recent(RECENT_LOGS, Timestamp::now().plus(-24 * HOUR_MS));
        }
        Ok(())
    }
}
