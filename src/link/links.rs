//! Keeps every linked machine connected while the live view runs, and holds what they say beside their counts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Machine;
use super::connection::{self, Process, Purpose};
use super::received::Received;
use super::stream::Arrival;
use crate::ingest::live::{Following, Handle, Observer};
use crate::ingest::presence::Presence;
use crate::ingest::tracker::Tracker;
use crate::meter::Meter;
use crate::model::calendar::Timestamp;
use crate::model::remote::{Link, Reach, RemoteSession};
use crate::model::text::{self, Name};
use crate::tally::snapshot::Snapshot;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const MAX_SESSIONS: usize = 10_000;

/// What is known of each machine. Clones share it.
#[derive(Clone)]
pub struct Links(Vec<(Machine, Arc<Mutex<Known>>)>);

struct Known {
    reach: Reach,
    /// By id.
    sessions: BTreeMap<Name, RemoteSession>,
}

/// Ends the links' commands when it is dropped.
pub struct Connections(Vec<Process>);

impl Drop for Connections {
    fn drop(&mut self) {
        self.0.iter().for_each(Process::close);
    }
}

impl Links {
    pub fn new(machines: &[Machine]) -> Self {
        let unknown = || Arc::new(Mutex::new(Known { reach: Reach::Connecting, sessions: BTreeMap::new() }));
        Self(machines.iter().map(|machine| (machine.clone(), unknown())).collect())
    }

    pub fn connect(&self, follower: &Handle) -> Connections {
        let start = |(machine, known): &(Machine, Arc<Mutex<Known>>)| {
            let (machine, known, follower) = (machine.clone(), known.clone(), follower.clone());
            let keeper = Keeper { machine, known, follower, process: Process::default() };
            let process = keeper.process.clone();
            thread::spawn(move || keeper.keep_connected());
            process
        };
        Connections(self.0.iter().map(start).collect())
    }

    fn add_to(&self, snapshot: &mut Snapshot, meter: &Meter) {
        for (machine, known) in &self.0 {
            let known = lock(known);
            snapshot.links.push(Link { machine: machine.name.clone(), reach: known.reach.clone() });
            meter.attach_remote(snapshot, &machine.name, &known.sessions);
        }
    }
}

/// Hands each snapshot of a live history to a function, with what the linked machines say.
pub struct Publisher<F> {
    pub meter: Meter,
    pub links: Links,
    pub publish: F,
}

impl<F: FnMut(Result<Snapshot>) + Send + 'static> Observer for Publisher<F> {
    fn observe(&mut self, tracker: &mut Tracker, following: &Following, presence: &Presence) -> Result<()> {
        let mut snapshot = self.meter.live_snapshot(tracker, following, presence)?;
        self.links.add_to(&mut snapshot, &self.meter);
        (self.publish)(Ok(snapshot));
        Ok(())
    }

    fn fail(&mut self, error: anyhow::Error) {
        (self.publish)(Err(error));
    }
}

fn lock(known: &Mutex<Known>) -> MutexGuard<'_, Known> {
    known.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs on a thread of its own for one machine.
struct Keeper {
    machine: Machine,
    known: Arc<Mutex<Known>>,
    follower: Handle,
    process: Process,
}

impl Keeper {
    fn keep_connected(&self) {
        let mut pause = FIRST_PAUSE;
        while !self.process.is_closed() {
            let (started, mut last_heard) = (Instant::now(), None);
            let outcome = self.connect_once(&mut last_heard);
            let reason =
                outcome.err().map_or("tallytop there has ended".into(), |error| text::name(&format!("{error:#}")));
            self.change(|known| {
                let since = match known.reach {
                    Reach::Lost { since, .. } => since,
                    Reach::Connecting | Reach::Connected => last_heard.unwrap_or_else(Timestamp::now),
                };
                known.reach = Reach::Lost { since, reason };
                // Nothing says any more what they do. Their words stay true.
                known.sessions.values_mut().for_each(|session| session.activity = None);
            });
            if last_heard.is_some() && started.elapsed() > pause {
                pause = FIRST_PAUSE;
            }
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn connect_once(&self, last_heard: &mut Option<Timestamp>) -> Result<()> {
        const STOPPED: &str = "the live view has stopped";
        let name = self.machine.name.clone();
        let mut received = self.follower.run(move |tracker| Received::stored(tracker, name)).context(STOPPED)??;
        connection::run(&self.machine, Purpose::Watch, &received.bookmark.clone(), &self.process, |arrival| {
            if last_heard.replace(Timestamp::now()).is_none() {
                self.change(|known| *known = Known { reach: Reach::Connected, sessions: BTreeMap::new() });
            }
            match arrival {
                Arrival::Messages(import, bookmark) => {
                    let before = received.clone();
                    received = self
                        .follower
                        .run(move |tracker| before.and(tracker, &import, *bookmark))
                        .context(STOPPED)??;
                }
                Arrival::Sessions { changed, ended } => {
                    ensure!(lock(&self.known).sessions.len() <= MAX_SESSIONS, "it names over {MAX_SESSIONS} sessions");
                    self.change(|known| {
                        known.sessions.retain(|id, _| !ended.contains(id));
                        known.sessions.extend(changed.into_iter().map(|session| (session.id.clone(), session)));
                    });
                }
                Arrival::Heartbeat => {}
            }
            Ok(())
        })
    }

    /// Changes what is known, and has a snapshot show it.
    fn change(&self, change: impl FnOnce(&mut Known)) {
        change(&mut lock(&self.known));
        self.follower.run(|_| ());
    }
}
