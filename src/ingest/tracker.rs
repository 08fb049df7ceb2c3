//! Keeps history in step with the logs on disk. It is the one place that changes history.
//!
//! It remembers nothing that history could contradict. Each reading starts from the cursor that history has once the
//! write lock is held, so whatever another process did in between is simply where this one goes on from.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, bail};
use foldhash::HashMap;
use rayon::prelude::*;

use super::inventory::{Inventory, log_name};
use super::reading::{Plan, Reading};
use super::{Medium, Problem, Source, sqlite};
use crate::history::{Edition, History, LastRead, Newer, Progress, Step, Store};
use crate::ledger::{Coverage, Ledger, Rules};
use crate::model::calendar::{SECOND_MS, Timestamp};
use crate::model::log::{Cursor, Skipped, Stamp};
use crate::model::message::Key;
use crate::model::text::Name;
use crate::system::files;
use crate::system::repositories::Repositories;

/// A commit can become visible without the file's stamp moving again, so a stamp this young is not relied on.
const SETTLING_MS: i64 = 2 * SECOND_MS;

/// A long reading keeps its progress this often.
const COMMIT_EVERY_BYTES: u64 = 4 << 30;

/// Whoever holds the lock is probably reading the same logs, so waiting is worthwhile at any pace above this.
const SLOWEST_BYTES_PER_SECOND: u64 = 20 << 20;

pub struct Tracker {
    pub inventory: Inventory,
    pub history: History,
    rules: Rules,
    /// How long to wait for another process's change, apart from the time that reading takes.
    patience: Duration,
    /// A copy of what history says of the logs on disk, and the edition that it is of.
    last_read: HashMap<Name, LastRead>,
    edition: Option<Edition>,
    /// The logs that history takes to be on disk, and that are not.
    gone: Vec<Name>,
    /// With the stamp until whose change it is no use trying again.
    failures: HashMap<Name, (Problem, Option<Stamp>)>,
    repositories: Repositories,
}

/// What one transaction learned of a log, apart from what it stored.
enum Finding {
    Read { last_read: LastRead, stamp: Stamp },
    Failed { problem: Problem, stamp: Option<Stamp> },
    Vanished,
}

impl Tracker {
    pub fn new(inventory: Inventory, history: History, rules: Rules, patience: Duration) -> Self {
        Self {
            inventory,
            history,
            rules,
            patience,
            last_read: HashMap::default(),
            edition: None,
            gone: Vec::new(),
            failures: HashMap::default(),
            repositories: Repositories::default(),
        }
    }

    /// Lists the logs on one core while another opens history, and gives `meanwhile` a first look at it, unless it is new.
    pub fn start(&mut self, meanwhile: impl FnOnce(&Store) + Send) -> Result<()> {
        let Self { inventory, history, .. } = self;
        let look = |store: &Store| Ok((store.clone(), store.edition()?, store.logs_on_disk()?));
        let open = || {
            let (store, edition, last_read) = history.read(look)?;
            if edition.is_some() && !last_read.is_empty() {
                meanwhile(&store);
            }
            anyhow::Ok((edition, last_read))
        };
        let (opened, ()) = rayon::join(open, || inventory.sweep());
        let (edition, last_read) = opened?;
        self.adopt(edition, last_read);
        if edition.is_none() { self.refresh() } else { Ok(()) }
    }

    /// Runs `work` on history as it is now, with its sums up to date.
    pub fn view<T>(&mut self, mut work: impl FnMut(&Store) -> Result<T>) -> Result<T> {
        for _ in 0..3 {
            let result = self.history.read(|store| store.edition()?.map(|_| work(store)).transpose())?;
            match result {
                Some(result) => return Ok(result),
                None => self.change(|_| Ok(()))?,
            }
        }
        bail!("history keeps changing while it is read")
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Changes history in one transaction. `work` may run again, if history lets the first attempt down.
    pub fn change<T>(&mut self, mut work: impl FnMut(&mut Ledger) -> Result<T>) -> Result<T> {
        self.history.write(self.patience, |store| {
            let mut ledger = Ledger::open(store, &self.rules)?;
            let result = work(&mut ledger)?;
            ledger.close().map(|()| result)
        })
    }

    /// Takes note of what other processes have done to history.
    pub fn refresh(&mut self) -> Result<()> {
        let known = self.edition;
        let news = self.view(|store| {
            let edition = store.edition()?;
            Ok(if edition == known { None } else { Some((edition, store.logs_on_disk()?)) })
        })?;
        if let Some((edition, last_read)) = news {
            self.inventory.reconsider_all();
            self.adopt(edition, last_read);
        }
        Ok(())
    }

    fn adopt(&mut self, edition: Option<Edition>, last_read: HashMap<Name, LastRead>) {
        self.gone = last_read.keys().filter(|name| self.is_gone(name)).cloned().collect();
        self.edition = edition;
        self.last_read = last_read;
    }

    /// A log outside this process's roots may be another's to read.
    fn is_gone(&self, name: &str) -> bool {
        let path = Path::new(name);
        self.inventory.source(name).is_none() && !path.is_file() && !files::sidecar(path, ".zst").is_file()
    }

    /// Differs whenever history does.
    pub fn edition(&self) -> Option<Edition> {
        self.edition
    }

    pub fn skipped(&self, source: &Source) -> Skipped {
        self.last_read.get(&log_name(&source.path)).map(|last| last.skipped).unwrap_or_default()
    }

    pub fn skipped_lines(&self) -> u64 {
        let damaged = self.last_read.iter().filter(|(_, last)| last.skipped != Skipped::default());
        let found = damaged.filter(|(name, _)| self.inventory.source(name).is_some());
        found.map(|(_, last)| last.skipped.damaged.saturating_add(last.skipped.too_long)).fold(0, u64::saturating_add)
    }

    pub fn problems(&self) -> Vec<Problem> {
        let failures = self.failures.values().map(|(problem, _)| problem);
        let mut all: Vec<Problem> = failures.chain(self.inventory.problems()).cloned().collect();
        all.sort();
        all.dedup_by(|one, other| one.path == other.path);
        all
    }

    /// The logs that are likeliest to change next, or that were locked.
    pub fn recent(&self, count: usize, since: Timestamp) -> Vec<PathBuf> {
        let sources = self.inventory.sources().map(|(_, source)| source);
        let mut recent: Vec<&Source> = sources.filter(|source| source.stamp.modified_ms > since.millis()).collect();
        recent.sort_unstable_by_key(|source| Reverse(source.stamp.modified_ms));
        let locked = self.failures.values().filter(|(_, stamp)| stamp.is_none()).map(|(problem, _)| &problem.path);
        recent.iter().take(count).map(|source| &source.path).chain(locked).cloned().collect()
    }

    /// Roughly how much there is to read in a log.
    pub fn unread_bytes(&self, source: &Source) -> u64 {
        let read = self.last_read.get(&log_name(&source.path)).map_or(0, |last| last.size_bytes);
        source.stamp.size_bytes.saturating_sub(read)
    }

    /// The logs that were looked at since the last call, and hold something unread.
    pub fn unread(&mut self) -> Vec<Source> {
        let mut unread = Vec::new();
        for name in self.inventory.take_looked_at() {
            let Some(source) = self.inventory.source(&name) else {
                self.failures.remove(&name);
                if self.last_read.contains_key(&name) && self.is_gone(&name) {
                    self.gone.push(name);
                }
                continue;
            };
            let is_unread = match self.failures.get(&name) {
                Some((_, stamp)) => *stamp != Some(source.stamp),
                None => self.last_read.get(&name).is_none_or(|last| last.fingerprint != source.fingerprint()),
            };
            if is_unread {
                unread.push(source.clone());
            }
        }
        unread.sort_unstable_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
        unread.dedup_by(|one, other| one.path.as_os_str() == other.path.as_os_str());
        unread
    }

    /// Reads whatever is new in the logs that were looked at.
    pub fn catch_up(&mut self) -> Result<()> {
        // History can turn out to have been repaired, restored or set aside, which leaves more to read.
        for _ in 0..3 {
            let mut unread = self.unread();
            let is_last_round = unread.is_empty();
            while !unread.is_empty() || !self.gone.is_empty() {
                let count = self.count_within(&unread, COMMIT_EVERY_BYTES);
                self.read(unread.drain(..count).collect())?;
            }
            if is_last_round {
                break;
            }
        }
        Ok(())
    }

    /// How many of the logs it takes to reach so many unread bytes.
    pub fn count_within(&self, sources: &[Source], bytes: u64) -> usize {
        let mut sum = 0;
        let fits = |source: &&Source| {
            let before = sum;
            sum += self.unread_bytes(source);
            before < bytes
        };
        sources.iter().take_while(fits).count()
    }

    /// Reads logs on all cores, and stores them in one transaction together with the news of those that have gone.
    pub fn read(&mut self, sources: Vec<Source>) -> Result<()> {
        let mut gone = std::mem::take(&mut self.gone);
        gone.retain(|name| self.is_gone(name));
        if sources.is_empty() && gone.is_empty() {
            return Ok(());
        }
        let unread_bytes: u64 = sources.iter().map(|source| self.unread_bytes(source)).sum();
        let patience = self.patience + Duration::from_secs((unread_bytes / SLOWEST_BYTES_PER_SECOND).min(60));
        let (was_in_step, after, findings) = self.history.write_readings(patience, |store| {
            store.expect_logs(sources.len())?;
            // The first history has an edition of its own from the start, but nothing that is not known here.
            let was_in_step = store.edition()?.is_some_and(|edition| Some(edition) == self.edition)
                || self.last_read.is_empty() && !store.has_logs()?;
            let mut ledger = Ledger::open(store, &self.rules)?;
            // First, so that a log that has moved is not taken for a copy.
            gone.iter().try_for_each(|name| ledger.set_on_disk(name, false))?;
            let plans = plan(&sources, store, &mut ledger)?;
            let findings = carry_out(plans, &mut ledger, &mut self.repositories, &self.rules.progress)?;
            ledger.close()?;
            Ok((was_in_step, store.edition()?, findings))
        })?;
        gone.iter().for_each(|name| _ = self.last_read.remove(name));
        sources.iter().for_each(|source| _ = self.failures.remove(&log_name(&source.path)));
        for (name, finding) in findings {
            match finding {
                Finding::Read { last_read, stamp } => {
                    self.inventory.set_stamp(&name, stamp);
                    self.last_read.insert(name, last_read);
                }
                Finding::Failed { problem, stamp } => _ = self.failures.insert(name, (problem, stamp)),
                Finding::Vanished => self.inventory.lose(name),
            }
        }
        if was_in_step {
            self.edition = after;
            return Ok(());
        }
        self.refresh()
    }
}

/// Leaves out the logs that another process has read meanwhile.
fn plan(sources: &[Source], store: &Store, ledger: &mut Ledger) -> Result<Vec<Plan>> {
    let mut plans = Vec::with_capacity(sources.len());
    let has_logs = store.has_logs()?;
    for source in sources {
        let name = log_name(&source.path);
        let known = if has_logs { store.log_named(&name)? } else { None };
        if let Some(log) = &known {
            // Storing it under this release's rule would undo a correction.
            if store.is_file()
                && *log.reader.agent == *source.agent.name
                && log.reader.version > source.agent.reader_version
            {
                bail!(Newer(format!("a later rule for {}", source.agent.name)));
            }
            if !log.is_on_disk {
                ledger.set_on_disk(&name, true)?;
            }
        }
        if known.as_ref().is_none_or(|log| log.fingerprint() != source.fingerprint()) {
            plans.push(Plan { source: source.clone(), known });
        }
    }
    // Starting the largest last would leave the other cores idle at the end.
    plans.sort_by_cached_key(|plan| Reverse(plan.size_bytes()));
    // Small logs take longer to store than to read, so the smallest go first, while the large ones keep the cores busy.
    let smaller_half = plans.len() / 2;
    plans.rotate_right(smaller_half);
    Ok(plans)
}

fn carry_out(
    plans: Vec<Plan>,
    ledger: &mut Ledger,
    repositories: &mut Repositories,
    progress: &Progress,
) -> Result<Vec<(Name, Finding)>> {
    /// Below this much, settling early would save less than it costs.
    const EARLY_SETTLING_BYTES: u64 = 32 << 20;
    let total_bytes: u64 = plans.iter().map(Plan::size_bytes).sum();
    let mut findings = Vec::new();
    let (mut done_bytes, mut settled_bytes) = (0, 0);
    let mut take = |reading: Reading| {
        done_bytes += reading.size_bytes;
        progress(Step::Reading, done_bytes, total_bytes);
        absorb(reading, ledger, repositories, &mut findings)?;
        // Settling takes one core. Most of it is done shortly before the end, while the others still read.
        let left_bytes = total_bytes - done_bytes;
        if done_bytes - settled_bytes > 6 * left_bytes && left_bytes > EARLY_SETTLING_BYTES {
            settled_bytes = done_bytes;
            ledger.settle()?;
        }
        anyhow::Ok(())
    };
    if plans.len() > 1 {
        let (send, parcels) = mpsc::sync_channel::<Vec<Reading>>(64);
        std::thread::scope(|scope| {
            let taker = scope.spawn(|| parcels.into_iter().flatten().try_for_each(&mut take));
            // Sending fails once the taker has, which ends the reading.
            let _ = Plan::parcels(plans).par_bridge().try_for_each_with(send, |send, parcel| {
                send.send(parcel.into_iter().map(Plan::carry_out).collect()).map_err(drop)
            });
            taker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
    } else {
        plans.into_iter().map(Plan::carry_out).try_for_each(take)?;
    }
    Ok(findings)
}

fn absorb(
    reading: Reading,
    ledger: &mut Ledger,
    repositories: &mut Repositories,
    findings: &mut Vec<(Name, Finding)>,
) -> Result<()> {
    let Reading { source, mut log, mut batch, coverage, outcome, .. } = reading;
    let (name, stamp) = (log.name.clone(), log.cursor.stamp);
    match outcome {
        Ok(()) => {
            let age_ms = Timestamp::now().millis() - stamp.modified_ms;
            if source.format.medium != Medium::Lines && age_ms.abs() < SETTLING_MS {
                log.cursor.stamp.change = Key::NONE;
            }
            findings.push((name, Finding::Read { last_read: LastRead::of(&log), stamp }));
        }
        Err(_) if !source.path.exists() => {
            findings.push((name, Finding::Vanished));
            return Ok(());
        }
        Err(error) => {
            // What came before the fault counts. The next reading starts over and meets it again without harm.
            let is_worth_keeping = !batch.records.is_empty() && !matches!(coverage, Coverage::Recount { .. });
            log.cursor = Cursor { lineage: log.cursor.lineage, skipped: log.cursor.skipped, ..Cursor::default() };
            if is_worth_keeping {
                findings.push((name.clone(), Finding::Read { last_read: LastRead::of(&log), stamp: source.stamp }));
            }
            let problem = Problem { path: source.path, agent: Some(source.agent.name), reason: reason(&error) };
            findings
                .push((name, Finding::Failed { problem, stamp: (!sqlite::is_locked(&error)).then_some(source.stamp) }));
            if !is_worth_keeping {
                return Ok(());
            }
        }
    }
    batch.threads.iter_mut().for_each(|thread| repositories.resolve(thread));
    ledger.absorb(log, batch, coverage)
}

/// SQLite's errors repeat themselves in their causes.
fn reason(error: &anyhow::Error) -> String {
    if error.is::<rusqlite::Error>() { error.to_string() } else { format!("{error:#}") }
}
