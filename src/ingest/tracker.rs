//! Keeps history in step with the logs on disk. It is the one place that changes history.
//!
//! It remembers nothing that history could contradict. Each reading starts from the cursor that history has once the
//! write lock is held, so whatever another process did in between is simply where this one goes on from.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};

use super::intake::{Finding, absorb, carry_out, plan, stored_failure};
use super::inventory::{Inventory, log_name};
use super::{Problem, Source};
use crate::history::{Edition, History, LastRead, Patience, Store};
use crate::ledger::{Ledger, Rules};
use crate::model::calendar::Timestamp;
use crate::model::log::{Log, Skipped, Stamp};
use crate::model::text::Name;
use crate::system::files;
use crate::system::repositories::Repositories;

/// A long reading keeps its progress this often.
const COMMIT_EVERY_BYTES: u64 = 4 << 30;

/// Whoever holds the lock is probably reading the same logs, so waiting is worthwhile at any pace above this.
const SLOWEST_BYTES_PER_SECOND: u64 = 20 << 20;

/// A writer that has written nothing for this long has probably been stopped. A reading does not wait for it.
const LONGEST_LULL: Duration = Duration::from_millis(1500);

pub struct Tracker {
    pub inventory: Inventory,
    pub history: History,
    rules: Rules,
    /// How long to wait for another process's change, apart from the time that reading takes.
    patience: Duration,
    /// A copy of what history says of the logs on disk. It can lag behind what other processes have read.
    last_read: HashMap<Name, LastRead>,
    may_lag: bool,
    /// The logs in it that have skipped lines.
    with_skipped_lines: HashSet<Name>,
    edition: Option<Edition>,
    /// The logs that history takes to be on disk, and that are not.
    gone: Vec<Name>,
    /// With the stamp until whose change it is no use trying again.
    failures: HashMap<Name, (Problem, Option<Stamp>)>,
    repositories: Repositories,
}

/// What history says of the logs on disk.
struct Known {
    edition: Option<Edition>,
    last_read: HashMap<Name, LastRead>,
    failed: Vec<Log>,
}

impl Known {
    fn in_store(store: &Store) -> Result<Self> {
        Ok(Self { edition: store.edition()?, last_read: store.logs_on_disk()?, failed: store.failed_logs()? })
    }
}

impl Tracker {
    pub fn new(inventory: Inventory, history: History, rules: Rules, patience: Duration) -> Self {
        Self {
            inventory,
            history,
            rules,
            patience,
            last_read: HashMap::default(),
            may_lag: false,
            with_skipped_lines: HashSet::default(),
            edition: None,
            gone: Vec::new(),
            failures: HashMap::default(),
            repositories: Repositories::default(),
        }
    }

    /// Lists the logs on one core while another opens history, and gives `meanwhile` a first look at it, unless it is new.
    pub fn start(&mut self, meanwhile: impl FnOnce(&Store) + Send) -> Result<()> {
        let Self { inventory, history, .. } = self;
        let open = || {
            let (store, known) = history.read(|store| Ok((store.clone(), Known::in_store(store)?)))?;
            if known.edition.is_some() && !known.last_read.is_empty() {
                meanwhile(&store);
            }
            anyhow::Ok(known)
        };
        let (opened, ()) = rayon::join(open, || inventory.sweep());
        self.adopt(opened?);
        if self.edition.is_none() { self.start_over() } else { Ok(()) }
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
        let (before, now) = (self.edition, self.view(Store::edition)?);
        if now == before {
            return Ok(());
        }
        if !now.zip(before).is_some_and(|(now, before)| now.follows(before)) {
            return self.start_over();
        }
        // What they have read turns up when this process goes to read it, so there is no need to go through every log.
        (self.edition, self.may_lag) = (now, true);
        Ok(())
    }

    /// Compares every log with history, which may have lost what was read before.
    pub fn start_over(&mut self) -> Result<()> {
        let known = self.view(Known::in_store)?;
        self.inventory.reconsider_all();
        self.adopt(known);
        Ok(())
    }

    /// Does so only if others have written since. They can hide that a backup was restored, by writing on top of it.
    pub fn start_over_if_in_doubt(&mut self) -> Result<()> {
        if self.may_lag { self.start_over() } else { Ok(()) }
    }

    fn adopt(&mut self, Known { edition, last_read, failed }: Known) {
        self.gone = last_read.keys().filter(|name| self.is_gone(name)).cloned().collect();
        let with_skipped_lines = last_read.iter().filter(|(_, last)| last.skipped != Skipped::default());
        self.with_skipped_lines = with_skipped_lines.map(|(name, _)| name.clone()).collect();
        (self.edition, self.last_read, self.may_lag) = (edition, last_read, false);
        for log in failed {
            let source = self.inventory.source(&log.name).filter(|source| source.fingerprint() == log.fingerprint());
            if let Some(failure) = source.and_then(|source| stored_failure(source, &log)) {
                self.take(log.name, failure);
            }
        }
    }

    fn take(&mut self, name: Name, finding: Finding) {
        match finding {
            Finding::Read { last_read, stamp } => {
                self.inventory.set_stamp(&name, stamp);
                if last_read.skipped != Skipped::default() {
                    self.with_skipped_lines.insert(name.clone());
                }
                self.last_read.insert(name, last_read);
            }
            Finding::Failed { problem, stamp } => _ = self.failures.insert(name, (problem, stamp)),
            Finding::Vanished => self.inventory.lose(name),
        }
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
        let found = self.with_skipped_lines.iter().filter(|name| self.inventory.source(name).is_some());
        let skipped = found.filter_map(|name| Some(self.last_read.get(name)?.skipped));
        skipped.map(|lines| lines.damaged.saturating_add(lines.too_long)).fold(0, u64::saturating_add)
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
        let recent = self.inventory.written_after(since, count).into_iter();
        let locked = self.failures.values().filter(|(_, stamp)| stamp.is_none()).map(|(problem, _)| &problem.path);
        recent.map(|source| &source.path).chain(locked).cloned().collect()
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
        let reading_time = Duration::from_secs((unread_bytes / SLOWEST_BYTES_PER_SECOND).min(60));
        let patience = Patience { in_all: self.patience + reading_time, while_idle: LONGEST_LULL + reading_time / 4 };
        self.repositories.start_over();
        let (was_in_step, after, findings) = self.history.write_readings(patience, |store| {
            // The first history has an edition of its own from the start, but nothing that is not known here.
            let was_in_step = store.edition()?.is_some_and(|edition| Some(edition) == self.edition)
                || self.last_read.is_empty() && !store.has_logs()?;
            let (mut ledger, mut findings) = (Ledger::open(store, &self.rules)?, Vec::new());
            // First, so that a log that has moved is not taken for a copy.
            gone.iter().try_for_each(|name| ledger.set_on_disk(name, false))?;
            let plans = plan(&sources, store, &mut ledger, &mut findings)?;
            carry_out(plans, &self.rules.progress, |reading| {
                absorb(reading, &mut ledger, &mut self.repositories, &mut findings)
            })?;
            store.drop_losses_made_good(|name| findings.iter().any(|(read, _)| **read == *name))?;
            ledger.close()?;
            Ok((was_in_step, store.edition()?, findings))
        })?;
        for name in &gone {
            self.last_read.remove(name);
        }
        for source in &sources {
            self.failures.remove(&log_name(&source.path));
        }
        for (name, finding) in findings {
            self.take(name, finding);
        }
        if was_in_step {
            self.edition = after;
            return Ok(());
        }
        self.refresh()
    }
}
