//! What tallytop keeps: one SQLite file that any number of processes share.
//!
//! The store is the only state there is. Every change is one transaction on it, and every screen and report is read
//! from it, so a running view cannot drift from a fresh start. A process that may not or cannot write to the file works
//! on a private copy in the same way.

mod connection;
pub mod export;
pub mod export_file;
mod forgotten;
mod homes;
mod key_index;
pub mod limits;
mod locks;
mod logs;
mod losses;
mod notes;
mod openings;
mod overlap;
mod pages;
mod records;
mod renewal;
mod salvage;
mod schema;
mod store;
mod sums;
mod table;
mod totals;
mod trouble;
mod version1;
mod wal;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

pub use self::locks::{FileStamps, Patience};
pub use self::logs::LastRead;
pub use self::losses::Loss;
pub use self::notes::Note;
pub use self::pages::{PAGE_RECORDS, Page, Verdict};
pub use self::schema::{Edition, STORE_VERSION};
pub use self::store::Store;
pub use self::sums::{Bookmark, Revision, StoredSummary, session_key};
pub use self::trouble::Newer;
use self::trouble::{Damage, Trouble};
use crate::system::files;

/// Is told of long work: what it is, how much is done, and how much there is.
pub type Progress = Arc<dyn Fn(Step, u64, u64) + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// In logs of store version 1.
    Converting,
    /// In pages.
    Summing,
    /// In bytes of logs.
    Reading,
}

/// What is wrong with history, in a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub sentence: String,
    /// Whether reports lack some of it. Otherwise it only cannot be added to.
    pub is_missing: bool,
}

#[derive(Clone, Copy)]
enum Access {
    Read,
    Write(Patience),
}

#[derive(PartialEq)]
enum Standing {
    /// The store is the file.
    Shared,
    /// There is no file yet, or none is wanted. The store is in memory.
    Unfiled,
    /// The file cannot be used, and the store stands in for it.
    Private(Fault),
}

pub struct History {
    /// `None` if nothing is to be kept.
    path: Option<PathBuf>,
    /// `None` until it is first needed.
    store: Option<Store>,
    standing: Standing,
    /// Of the file and the write-ahead log that the store was last connected to.
    identities: (u64, Option<u64>),
    /// How long to wait for another process that upgrades or repairs the file.
    patience: Duration,
    progress: Progress,
}

impl History {
    pub fn new(path: Option<PathBuf>, patience: Duration, progress: Progress) -> Self {
        Self { path, store: None, standing: Standing::Unfiled, identities: (0, None), patience, progress }
    }

    /// Runs `work` on history as it is now. The store goes on showing that moment until `rest` or `write`.
    pub fn read<T>(&mut self, work: impl FnMut(&Store) -> Result<T>) -> Result<T> {
        self.persevere(Access::Read, work)
    }

    /// Runs `work` in a transaction. If the file lets it down, `work` runs again on a repaired file or a private copy.
    pub fn write<T>(&mut self, patience: Duration, work: impl FnMut(&Store) -> Result<T>) -> Result<T> {
        self.persevere(Access::Write(patience.into()), work)
    }

    /// The same for a reading of logs, which can be long. If there is no history yet, it is made in a faster way.
    pub fn write_readings<T>(&mut self, patience: Patience, mut work: impl FnMut(&Store) -> Result<T>) -> Result<T> {
        if let Some(path) = self.path.clone().filter(|path| self.standing == Standing::Unfiled && !path.exists()) {
            let empty = self.store.clone().map_or_else(Store::in_memory, Ok)?;
            empty.roll_back();
            match renewal::create(&path, &empty, patience, &mut work) {
                Ok(Some(result)) => return Ok(result),
                Ok(None) => {}
                Err(error) => self.withdraw(&path, error)?,
            }
        }
        self.persevere(Access::Write(patience), work)
    }

    fn persevere<T>(&mut self, access: Access, mut work: impl FnMut(&Store) -> Result<T>) -> Result<T> {
        let mut may_renew = true;
        loop {
            let error = match self.attempt(access, &mut work) {
                Ok(result) => return Ok(result),
                Err(error) => error,
            };
            if let Some(store) = &self.store {
                store.close();
            }
            let Some(path) = self.path.clone().filter(|_| !self.is_missing()) else { return Err(error) };
            if self.is_shared() && trouble::may_be_damage(&error) && std::mem::take(&mut may_renew) {
                self.renew(&path)?;
            } else {
                self.withdraw(&path, error)?;
            }
        }
    }

    fn attempt<T>(&mut self, access: Access, work: &mut impl FnMut(&Store) -> Result<T>) -> Result<T> {
        let store = self.connect(access)?;
        match access {
            Access::Read => store.begin_reading().and_then(|()| work(&store)),
            Access::Write(patience) => store.transact(patience, work),
        }
    }

    /// Looks at the file anew each time, since it can be removed, replaced or upgraded at any moment.
    fn connect(&mut self, access: Access) -> Result<Store> {
        if let Some(path) = self.path.clone().filter(|_| self.refusal().is_none()) {
            self.connect_to_file(&path, access)?;
        }
        match &self.store {
            Some(store) => Ok(store.clone()),
            None => Ok(self.store.insert(Store::in_memory()?).clone()),
        }
    }

    fn connect_to_file(&mut self, path: &Path, access: Access) -> Result<()> {
        let is_filled = || path.metadata().is_ok_and(|file| file.len() > 0);
        if !is_filled() {
            if self.is_shared() {
                locks::wait_until_still(path);
                self.store.take().iter().for_each(Store::close);
                self.standing = Standing::Unfiled;
            }
            match access {
                Access::Read if !is_filled() => return Ok(()),
                // Closing a second handle on the file would drop SQLite's locks, so an existing one is not opened.
                _ if path.exists() => {}
                _ => files::create_private(path)?,
            }
        }
        let store = match self.store.clone().filter(|_| self.is_shared()) {
            Some(store) => store,
            None => self.store.insert(Store::file(path)).clone(),
        };
        self.standing = Standing::Shared;
        self.close_if_replaced(&store, path)?;
        ensure!(!store.has_met_damage(), Damage("pages"));
        let version = store.version().or_else(|error| match trouble::of(&error) {
            // Converting an older history shuts readers out.
            Some(Trouble::Locked) => locks::turn_to_renew(path, self.patience.into()).and_then(|_| store.version()),
            _ => Err(error),
        });
        match version? {
            STORE_VERSION => Ok(()),
            newer @ STORE_VERSION.. => bail!(Newer(format!("store version {newer}, this one reads {STORE_VERSION}"))),
            1 => {
                store.close();
                self.renew(path)
            }
            // Another process may just have made the tables, so the version is asked for again.
            ..1 if store.has_any_table()? && store.version()? < 2 => bail!(Damage("the schema")),
            _ => renewal::migrate(&store, path, self.patience),
        }
    }

    /// An open connection would go on with the old file, or with what it remembers of it.
    fn close_if_replaced(&mut self, store: &Store, path: &Path) -> Result<()> {
        store.roll_back();
        let file = path.metadata()?;
        if wal::is_in_doubt(path, &file) {
            store.close();
            wal::remove_if_stray(path, self.patience)?;
        }
        let identities = (files::identity(&file), wal::side_file(path, "-wal").as_ref().map(files::identity));
        let (file_before, wal_before) = std::mem::replace(&mut self.identities, identities);
        if file_before != identities.0 || wal_before.is_some() && wal_before != identities.1 {
            store.close();
        }
        Ok(())
    }

    fn renew(&mut self, path: &Path) -> Result<()> {
        self.store = Some(Store::file(path));
        let Err(error) = renewal::renew(path, self.patience, &self.progress) else { return Ok(()) };
        let (trouble, stand_in) = match trouble::of(&error) {
            Some(Trouble::Refused) => (Trouble::Refused, renewal::renew_in_memory(path, &self.progress).ok()),
            Some(trouble) => (trouble, None),
            None => return Err(error),
        };
        self.stand_in(path, (trouble, &error), stand_in)
    }

    /// Leaves the file alone, and goes on with a copy of it or, failing that, with nothing. A bug is passed on instead.
    fn withdraw(&mut self, path: &Path, error: anyhow::Error) -> Result<()> {
        let Some(trouble) = trouble::of(&error).filter(|&trouble| trouble != Trouble::Misfit) else {
            return Err(error);
        };
        let copy = || {
            if !path.exists() {
                return Store::in_memory();
            }
            let (file, copy) = (Store::file(path), Store::blank()?);
            ensure!((2..=STORE_VERSION).contains(&file.version()?));
            // Whoever holds the lock is making the sums, and every waiting process must not do that work too.
            ensure!(trouble != Trouble::Locked || file.version()? < STORE_VERSION || file.edition()?.is_some());
            file.copy_into(&copy)?;
            renewal::migrate(&copy, path, Duration::ZERO).map(|()| copy)
        };
        let may_copy = self.refusal().is_none() && trouble != Trouble::Damaged;
        self.stand_in(path, (trouble, &error), may_copy.then(copy).and_then(Result::ok))
    }

    fn stand_in(
        &mut self,
        path: &Path,
        (trouble, error): (Trouble, &anyhow::Error),
        copy: Option<Store>,
    ) -> Result<()> {
        let is_missing = copy.is_none();
        let verb = if is_missing { "read" } else { "saved" };
        let predicate = match trouble {
            Trouble::Newer => error.to_string(),
            Trouble::Damaged | Trouble::Misfit => {
                format!("is damaged ({error}) and is left untouched; restore a backup, or move it away to start anew")
            }
            Trouble::Locked => format!("cannot be {verb} while another tallytop holds it"),
            Trouble::Refused => format!("cannot be {verb}: {error}"),
        };
        self.store = Some(copy.map_or_else(Store::in_memory, Ok)?);
        self.standing =
            Standing::Private(Fault { sentence: format!("history at {} {predicate}", path.display()), is_missing });
        Ok(())
    }

    fn is_missing(&self) -> bool {
        self.refusal().is_some_and(|fault| fault.is_missing)
    }

    /// Whether what is written now is kept.
    pub fn is_shared(&self) -> bool {
        self.standing == Standing::Shared
    }

    /// Why the file cannot be used.
    pub fn refusal(&self) -> Option<&Fault> {
        if let Standing::Private(fault) = &self.standing { Some(fault) } else { None }
    }

    /// Why history cannot be used, or else what it has lost.
    pub fn fault(&self) -> Option<Fault> {
        if let Some(fault) = self.refusal() {
            return Some(Fault { is_missing: fault.is_missing || self.damaged_file().is_some(), ..fault.clone() });
        }
        let sentence = format!(
            "history is incomplete after damage; see `tallytop doctor`, then restore a backup or remove {}",
            self.damaged_file()?.display()
        );
        Some(Fault { sentence, is_missing: true })
    }

    /// The damaged file, if totals may have changed with what was lost.
    fn damaged_file(&self) -> Option<PathBuf> {
        let loss = self.losses().into_iter().find(|loss| loss.may_change_totals)?;
        Some(self.path.as_ref()?.with_file_name(loss.kept_in))
    }

    /// A loss stands until it is made good, or until the user accepts it by removing the damaged file.
    pub fn losses(&self) -> Vec<Loss> {
        let Some((store, path)) = self.store.as_ref().zip(self.path.as_ref()) else { return Vec::new() };
        let mut losses = store.losses().unwrap_or_default();
        losses.retain(|loss| path.with_file_name(&loss.kept_in).exists());
        losses
    }

    /// Differs after any process has written to the file.
    pub fn file_stamps(&self) -> FileStamps {
        self.path.as_deref().map_or_default(locks::file_stamps)
    }

    pub fn has_met_damage(&self) -> bool {
        self.is_shared() && self.store.as_ref().is_some_and(Store::has_met_damage)
    }

    /// Gives up a private stand-in if the file can be written to again. Returns whether it did.
    pub fn rejoin(&mut self) -> bool {
        /// With less, the next write would probably fail, and all of history be copied again.
        const ROOM_BYTES: u64 = 1 << 20;
        let Some(path) =
            self.path.as_ref().filter(|path| self.refusal().is_some() && files::has_room(path, ROOM_BYTES))
        else {
            return false;
        };
        let file = Store::file(path);
        let is_known = |version| (2..=STORE_VERSION).contains(&version) && file.edition().is_ok();
        let is_usable = match path.exists() {
            true => file.version().is_ok_and(is_known) && file.can_write(),
            false => files::create_private(path).is_ok(),
        };
        if is_usable {
            self.store = None;
            self.standing = Standing::Unfiled;
        }
        is_usable
    }

    /// Lets go of the file, and leaves all of history in it.
    pub fn rest(&self) {
        let Some((store, path)) = self.shared() else { return };
        store.close();
        if wal::side_file(path, "-wal").is_some() {
            // Whoever is in the way does it later.
            let _ = wal::checkpoint(path, self.patience).and_then(|()| renewal::resize_pages(path));
        }
    }

    /// For those who write all day: rests only every few minutes, or once the write-ahead log has reached a size.
    pub fn pause(&self, most_log_bytes: u64) {
        let Some((store, path)) = self.shared() else { return };
        // While the log stands, the connection stays, since opening one reads the whole log and writes an index of it.
        store.roll_back();
        let is_idle = wal::side_file(path, "-wal").is_none();
        if is_idle || store.is_open_for_reading_only() || wal::is_checkpoint_due(path, most_log_bytes) {
            self.rest();
        }
    }

    /// For a report, which may wait for its reader indefinitely.
    pub fn stop_reading_when_idle(&self) {
        if let Some((store, _)) = self.shared() {
            store.stop_reading_when_idle();
        }
    }

    fn shared(&self) -> Option<(&Store, &Path)> {
        self.store.as_ref().zip(self.path.as_deref()).filter(|_| self.is_shared())
    }

    /// The files that an upgrade or a repair has left beside history.
    pub fn old_copies(&self) -> Vec<PathBuf> {
        self.path.as_deref().map(renewal::old_copies).unwrap_or_default()
    }

    /// What was lost to damage goes with them, as it names logs and sessions.
    pub fn remove_old_copies(&self) -> Result<()> {
        for copy in self.old_copies() {
            std::fs::remove_file(&copy).with_context(|| format!("cannot remove {}", copy.display()))?;
        }
        self.store.iter().try_for_each(|store| store.execute_batch("DELETE FROM losses"))
    }

    /// Leaves no trace of deleted rows in the file.
    pub fn scrub(&self) -> Result<()> {
        let Some((store, path)) = self.shared() else { return Ok(()) };
        store.roll_back();
        let patience = self.patience.into();
        locks::retry(path, patience, || store.execute_batch("VACUUM"))?;
        store.close();
        locks::retry(path, patience, || wal::checkpoint(path, self.patience))
            .context("another tallytop may still be using it")
    }
}
