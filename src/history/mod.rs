//! What tallytop keeps: one SQLite file that any number of processes share.
//!
//! The store is the only state there is. Every change is one transaction on it, and every screen and report is read
//! from it, so a running view cannot drift from a fresh start. A process that may not or cannot write to the file works
//! on a private copy in the same way.

pub mod export;
mod forgotten;
mod key_index;
mod limits;
mod logs;
mod losses;
mod notes;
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

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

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

/// The sizes and times of the file and its write-ahead log.
pub type FileStamps = [Option<(u64, std::time::SystemTime)>; 2];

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
    /// With the time to wait for another writer.
    Write(Duration),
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
    /// Of the file that the store was last connected to.
    file_identity: u64,
    /// How long to wait for another process that upgrades or repairs the file.
    patience: Duration,
    progress: Progress,
}

impl History {
    pub fn new(path: Option<PathBuf>, patience: Duration, progress: Progress) -> Self {
        Self { path, store: None, standing: Standing::Unfiled, file_identity: 0, patience, progress }
    }

    /// Runs `work` on history as it is now. The store goes on showing that moment until `rest` or `write`.
    pub fn read<T>(&mut self, work: impl FnMut(&Store) -> Result<T>) -> Result<T> {
        self.persevere(Access::Read, work)
    }

    /// Runs `work` in a transaction. If the file lets it down, `work` runs again on a repaired file or a private copy.
    pub fn write<T>(&mut self, patience: Duration, work: impl FnMut(&Store) -> Result<T>) -> Result<T> {
        self.persevere(Access::Write(patience), work)
    }

    /// The same for work that stores only what logs hold, which lets the first such write be faster.
    pub fn write_readings<T>(&mut self, patience: Duration, mut work: impl FnMut(&Store) -> Result<T>) -> Result<T> {
        let is_first = |path: &PathBuf| self.standing == Standing::Unfiled && renewal::is_absent(path);
        if let Some(path) = self.path.clone().filter(is_first) {
            let empty = self.store.clone().map_or_else(Store::in_memory, Ok)?;
            match renewal::create(&path, &empty, patience, &mut work) {
                Ok(Some(result)) => return Ok(result),
                Ok(None) => {}
                Err(error) => self.withdraw(&path, &error)?,
            }
        }
        self.write(patience, work)
    }

    fn persevere<T>(&mut self, access: Access, mut work: impl FnMut(&Store) -> Result<T>) -> Result<T> {
        let mut may_renew = true;
        loop {
            let error = match self.attempt(access, &mut work) {
                Ok(result) => return Ok(result),
                Err(error) => error,
            };
            self.store.iter().for_each(Store::close);
            let Some(path) = self.path.clone().filter(|_| !self.is_missing()) else { return Err(error) };
            if self.standing == Standing::Shared && trouble::of(&error) == Trouble::Damaged && may_renew {
                may_renew = false;
                self.renew(&path)?;
            } else {
                self.withdraw(&path, &error)?;
            }
        }
    }

    fn attempt<T>(&mut self, access: Access, work: &mut impl FnMut(&Store) -> Result<T>) -> Result<T> {
        let store = self.connect(access)?;
        let Access::Write(patience) = access else {
            store.begin_reading()?;
            return work(&store);
        };
        store.begin_writing(patience)?;
        let result = work(&store)?;
        store.commit()?;
        Ok(result)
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
        let was_shared = self.standing == Standing::Shared;
        if !path.metadata().is_ok_and(|file| file.len() > 0) {
            if was_shared {
                renewal::wait_until_still(path);
                self.store.take().iter().for_each(Store::close);
                self.standing = Standing::Unfiled;
            }
            match access {
                Access::Read if !path.metadata().is_ok_and(|file| file.len() > 0) => return Ok(()),
                // Closing a second handle on the file would drop SQLite's locks, so an existing one is not opened.
                _ if path.exists() => {}
                _ => files::create_private(path)?,
            }
        }
        let store = match self.store.clone().filter(|_| self.standing == Standing::Shared) {
            Some(store) => store,
            None => self.store.insert(Store::file(path)).clone(),
        };
        self.standing = Standing::Shared;
        store.roll_back();
        let identity = files::identity(&path.metadata()?);
        if std::mem::replace(&mut self.file_identity, identity) != identity {
            store.close();
        }
        if store.has_met_damage() {
            bail!(Damage("pages"));
        }
        let version = store.version().or_else(|error| match trouble::of(&error) {
            // Converting version 1 shuts readers out.
            Trouble::Locked => renewal::lock(path, self.patience).and_then(|_| store.version()),
            _ => Err(error),
        });
        match version? {
            STORE_VERSION => Ok(()),
            1 => {
                store.close();
                self.renew(path)
            }
            newer @ STORE_VERSION.. => bail!(Newer(format!("store version {newer}, this one reads {STORE_VERSION}"))),
            _ => self.create_or_migrate(&store, path),
        }
    }

    fn create_or_migrate(&self, store: &Store, path: &Path) -> Result<()> {
        let is_foreign = || anyhow::Ok(store.has_any_table()? && store.version()? < 2);
        ensure!(!is_foreign()?, Damage("the schema"));
        store.begin_writing(self.patience)?;
        let version = store.version()?;
        if store.has_any_table()? { store.migrate() } else { store.create_tables() }?;
        if version < renewal::RECOVERED_SINCE_VERSION {
            renewal::recover_version_1(store, path)?;
        }
        store.commit()
    }

    fn renew(&mut self, path: &Path) -> Result<()> {
        self.store = Some(Store::file(path));
        let Err(error) = renewal::renew(path, self.patience, &self.progress) else { return Ok(()) };
        let stand_in = match trouble::of(&error) {
            Trouble::Other => renewal::renew_in_private(path, &self.progress).ok(),
            Trouble::Locked | Trouble::Damaged | Trouble::Newer => None,
        };
        self.stand_in(path, &error, stand_in)
    }

    /// Leaves the file alone, and goes on with a copy of it or, failing that, with nothing.
    fn withdraw(&mut self, path: &Path, error: &anyhow::Error) -> Result<()> {
        let copy = || {
            if !path.exists() {
                return Store::in_memory();
            }
            let (file, copy) = (Store::file(path), Store::temporary()?);
            ensure!(file.version()? == STORE_VERSION);
            // Whoever holds the lock is making the sums, and every waiting process must not do that work too.
            ensure!(trouble::of(error) != Trouble::Locked || file.edition()?.is_some());
            file.copy_into(&copy).map(|()| copy)
        };
        let may_copy = self.refusal().is_none() && trouble::of(error) != Trouble::Damaged;
        self.stand_in(path, error, may_copy.then(copy).and_then(Result::ok))
    }

    fn stand_in(&mut self, path: &Path, error: &anyhow::Error, copy: Option<Store>) -> Result<()> {
        let is_missing = copy.is_none();
        let verb = if is_missing { "read" } else { "saved" };
        let predicate = match trouble::of(error) {
            Trouble::Newer => error.to_string(),
            Trouble::Damaged => format!("is damaged ({error}) and is left untouched; move it away to start anew"),
            Trouble::Locked => format!("cannot be {verb} while another tallytop holds it"),
            Trouble::Other => format!("cannot be {verb}: {error}"),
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
            return Some(Fault { is_missing: fault.is_missing || self.lost_messages().is_some(), ..fault.clone() });
        }
        let sentence = format!(
            "history has lost messages to damage; see `tallytop doctor`, then restore a backup or remove {}",
            self.lost_messages()?.display()
        );
        Some(Fault { sentence, is_missing: true })
    }

    /// The damaged file, if messages were lost with it.
    fn lost_messages(&self) -> Option<PathBuf> {
        let loss = self.losses().into_iter().find(|loss| loss.has_messages)?;
        Some(self.path.as_ref()?.with_file_name(loss.kept_in))
    }

    /// A loss stands for as long as the damaged file does. Removing that is how the user accepts it.
    pub fn losses(&self) -> Vec<Loss> {
        let Some((store, path)) = self.store.as_ref().zip(self.path.as_ref()) else { return Vec::new() };
        let mut losses = store.losses().unwrap_or_default();
        losses.retain(|loss| path.with_file_name(&loss.kept_in).exists());
        losses
    }

    /// Differs after any process has written to the file.
    pub fn file_stamps(&self) -> FileStamps {
        let stamp = |ending| {
            let file = files::sidecar(self.path.as_ref()?, ending).metadata().ok().filter(|file| file.len() > 0)?;
            Some((file.len(), file.modified().ok()?))
        };
        ["", "-wal"].map(stamp)
    }

    pub fn has_met_damage(&self) -> bool {
        self.is_shared() && self.store.as_ref().is_some_and(Store::has_met_damage)
    }

    /// Gives up a private stand-in if the file can be written to again. Returns whether it did.
    pub fn rejoin(&mut self) -> bool {
        let Some(path) = self.path.as_ref().filter(|_| self.refusal().is_some()) else {
            return false;
        };
        let file = Store::file(path);
        let is_usable = match path.exists() {
            true => file.version().is_ok_and(|version| version == STORE_VERSION) && file.can_write(),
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
        if let Some(store) = &self.store {
            store.close();
            // Whoever is in the way does it later.
            let _ = store.checkpoint(Duration::ZERO);
        }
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
        let Some(store) = self.store.as_ref().filter(|_| self.is_shared()) else { return Ok(()) };
        store.roll_back();
        store.with(|sqlite| Ok(sqlite.busy_timeout(self.patience)?))?;
        store.execute_batch("PRAGMA temp_store = MEMORY; VACUUM")?;
        store.close();
        store.checkpoint(self.patience)?.then_some(()).ok_or_else(|| anyhow!("another tallytop is still reading it"))
    }
}
