//! Follows the logs on a thread of its own, and publishes a snapshot whenever something changed.
//!
//! Events make it prompt. Timers make it right where events do not come: recent logs are looked at every second, and
//! all of them as often as is cheap.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashSet;

use crate::cli::settings::Settings;
use crate::ingest::tracker::Tracker;
use crate::ingest::watch::{Hint, Watcher};
use crate::ingest::{Medium, Source};
use crate::model::calendar::{HOUR_MS, Timestamp};
use crate::system::memory;
use crate::tally::snapshot::{Camera, Health, Snapshot};

const POLL: Duration = Duration::from_secs(1);
/// A database announces a commit just before it shows it.
const SECOND_LOOK: Duration = Duration::from_millis(30);
const SAVE_DELAY: Duration = Duration::from_secs(3);
const RECENT_LOGS: usize = 32;
const FIRST_WAVE_BYTES: u64 = 16 << 20;
const LARGEST_WAVE_BYTES: u64 = 512 << 20;

enum Note {
    Hint(Hint),
    Stop,
}

pub struct Live {
    notes: Sender<Note>,
    /// Closes when the thread ends.
    ended: Receiver<()>,
}

impl Live {
    pub fn start(settings: &Settings, publish: impl Fn(Snapshot) + Send + 'static) -> Result<Self> {
        let ((notes, inbox), (alive, ended)) = (mpsc::channel(), mpsc::channel::<()>());
        let (settings, hints, (camera, price_fault)) = (settings.clone(), notes.clone(), settings.camera()?);
        std::thread::Builder::new().name("follow".into()).spawn(move || {
            let now = Instant::now();
            let mut follower = Follower {
                tracker: settings.tracker(Duration::from_millis(250)),
                watcher: Watcher::new(move |hint| _ = hints.send(Note::Hint(hint))),
                camera,
                price_fault,
                publish: Box::new(publish),
                inbox,
                changed: HashSet::default(),
                recent: Vec::new(),
                missing_roots: Vec::new(),
                trusts_events: true,
                must_sweep: true,
                must_stop: false,
                has_freed_memory: false,
                next_poll: now + POLL,
                next_sweep: now,
                next_save: now,
            };
            follower.run();
            // Freeing a large ledger would only delay the exit.
            drop(alive);
        })?;
        Ok(Self { notes, ended })
    }

    /// Lets history be saved. A reading that is cut short loses nothing, so the wait is bounded.
    pub fn stop(self) {
        let _ = self.notes.send(Note::Stop);
        let _ = self.ended.recv_timeout(Duration::from_millis(1500));
    }
}

struct Follower {
    tracker: Tracker,
    watcher: Watcher,
    camera: Camera,
    price_fault: Option<String>,
    publish: Box<dyn Fn(Snapshot)>,
    inbox: Receiver<Note>,
    changed: HashSet<PathBuf>,
    recent: Vec<PathBuf>,
    missing_roots: Vec<PathBuf>,
    /// Until a sweep finds a change that nothing announced, as on a network drive.
    trusts_events: bool,
    must_sweep: bool,
    must_stop: bool,
    has_freed_memory: bool,
    next_poll: Instant,
    next_sweep: Instant,
    next_save: Instant,
}

impl Follower {
    fn run(&mut self) {
        memory::sparingly(|| self.catch_up());
        while !self.must_stop {
            self.wait();
            let now = Instant::now();
            for path in std::mem::take(&mut self.changed) {
                // A folder that was removed, moved or made again takes its logs and its watches with it.
                self.must_sweep |= self.watcher.release(&path);
                self.tracker.look_at(&path);
            }
            if now >= self.next_poll {
                self.poll();
            }
            self.catch_up();
            self.must_sweep |= self.watch_new_folders();
            if self.must_sweep || now >= self.next_sweep {
                self.sweep();
            }
            if now >= self.next_save {
                self.tracker.save();
                self.next_save = Instant::now() + SAVE_DELAY;
                self.catch_up();
            }
        }
        self.tracker.save();
    }

    fn wait(&mut self) {
        let patience = self.next_poll.min(self.next_sweep).saturating_duration_since(Instant::now());
        let is_busy = self.must_sweep || !self.changed.is_empty();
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
            Note::Stop => self.must_stop = true,
        }
    }

    fn poll(&mut self) {
        self.recent.iter().for_each(|path| self.tracker.look_at(path));
        self.must_sweep |= self.missing_roots.iter().any(|root| root.exists());
        self.next_poll = Instant::now() + POLL;
        if std::mem::take(&mut self.has_freed_memory) {
            memory::return_freed();
        }
    }

    fn watch_new_folders(&mut self) -> bool {
        let fault_before = self.watcher.fault.is_some();
        let mut folders = self.tracker.new_folders();
        folders.sort();
        let count = folders.iter().filter(|folder| self.watcher.watch(folder)).count();
        self.tracker.has_news |= self.watcher.fault.is_some() != fault_before;
        count > 0
    }

    /// Watches first and looks second, because what a folder gets before it is watched is never announced.
    fn sweep(&mut self) {
        let roots = self.tracker.roots().iter().map(|root| root.path.clone());
        self.missing_roots = roots.filter(|root| !root.exists()).collect();
        let mut is_routine = !std::mem::take(&mut self.must_sweep);
        let mut took;
        loop {
            let started = Instant::now();
            self.tracker.sweep();
            took = started.elapsed();
            if !self.watch_new_folders() {
                break;
            }
            is_routine = false;
        }
        let unread = self.tracker.unread();
        self.take_waiting_notes();
        let is_surprise = |source: &Source| !self.changed.contains(&source.path) && !self.recent.contains(&source.path);
        self.trusts_events &= !(is_routine && unread.iter().any(is_surprise));
        self.read(unread);
        let is_watched = self.trusts_events && self.watcher.fault.is_none();
        let (rest, longest) = if is_watched { (took * 10_000, 120) } else { (took * 200, 10) };
        self.next_sweep = Instant::now() + rest.clamp(2 * POLL, Duration::from_secs(longest).max(took * 50));
    }

    fn catch_up(&mut self) {
        let unread = self.tracker.unread();
        self.read(unread);
    }

    /// Reads the latest logs first and in growing waves, so that the screen fills in while a long reading runs.
    fn read(&mut self, mut unread: Vec<Source>) {
        let now = Timestamp::now().millis();
        if unread
            .iter()
            .any(|log| log.format.medium == Medium::Database && (0..500).contains(&(now - log.stamp.modified_ms)))
        {
            self.next_poll = self.next_poll.min(Instant::now() + SECOND_LOOK);
        }
        unread.sort_by_key(|source| Reverse(source.stamp.modified_ms));
        let total_bytes: u64 = unread.iter().map(|source| self.tracker.unread_bytes(source)).sum();
        let (has_read, mut done_bytes, mut wave_bytes) = (!unread.is_empty(), 0, FIRST_WAVE_BYTES);
        while !unread.is_empty() && !self.must_stop {
            if total_bytes > FIRST_WAVE_BYTES {
                self.show(Some((done_bytes as f64 * 100.0 / total_bytes as f64) as u8));
                self.tracker.has_news = true;
            }
            let goal_bytes = done_bytes + wave_bytes;
            let fits = |source: &&Source| {
                let before = done_bytes;
                done_bytes += if before < goal_bytes { self.tracker.unread_bytes(source) } else { 0 };
                before < goal_bytes
            };
            let count = unread.iter().take_while(fits).count();
            self.tracker.read(unread.drain(..count).collect(), |_| {});
            wave_bytes = LARGEST_WAVE_BYTES.min(wave_bytes * 4);
            self.take_waiting_notes();
        }
        let has_news = std::mem::take(&mut self.tracker.has_news);
        if has_news {
            self.show(None);
        }
        if has_news || has_read {
            self.recent = self.tracker.recent(RECENT_LOGS, Timestamp::now().plus(-24 * HOUR_MS));
        }
    }

    fn show(&mut self, reading_percent: Option<u8>) {
        self.has_freed_memory = true;
        let health = Health {
            watch_fault: self.watcher.fault.clone(),
            price_fault: self.price_fault.clone(),
            reading_percent,
            ..health(&self.tracker)
        };
        let snapshot = self.camera.snapshot(&mut self.tracker.ledger, Timestamp::now(), health);
        snapshot.prepare_charts();
        (self.publish)(snapshot);
    }
}

/// What a tracker knows of the snapshot's health.
pub fn health(tracker: &Tracker) -> Health {
    Health {
        log_count: tracker.log_count(),
        unreadable_files: tracker.problems().len(),
        history_fault: tracker.history_fault.clone(),
        ..Health::default()
    }
}
