//! A connection to one SQLite database, which threads share.
//!
//! The connection to a file is opened when it is needed and closed at rest. An idle tallytop thus holds nothing of
//! history open.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, MAIN_DB, Params, TransactionState};

use super::connection::{self, READ_PATIENCE};
use super::locks::{self, Patience};
use super::trouble;
use super::wal::{self, Commits};

#[derive(Clone, Debug)]
pub struct Store(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    /// `None` for a database that only this process sees.
    path: Option<PathBuf>,
    connection: Mutex<Option<Connection>>,
    /// How often the connection has been used.
    uses: AtomicU64,
    /// Set where a reader could do nothing about it.
    has_met_damage: AtomicBool,
}

impl Store {
    pub(super) fn file(path: &Path) -> Self {
        Self(Arc::new(Shared { path: Some(path.into()), ..Shared::default() }))
    }

    /// An empty history in memory.
    pub fn in_memory() -> Result<Self> {
        let store = Self::blank()?;
        store.create_tables()?;
        Ok(store)
    }

    /// A database in memory, without tables.
    pub(super) fn blank() -> Result<Self> {
        Self::on(Connection::open_in_memory()?)
    }

    /// For a database that nobody else uses while this connection lasts.
    pub(super) fn on(sqlite: Connection) -> Result<Self> {
        connection::configure(&sqlite)?;
        Ok(Self(Arc::new(Shared { connection: Mutex::new(Some(sqlite)), ..Shared::default() })))
    }

    /// Whether other processes see it.
    pub fn is_file(&self) -> bool {
        self.0.path.is_some()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn lock(&self) -> MutexGuard<'_, Option<Connection>> {
        self.0.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `work` must not call the store again.
    pub(super) fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut sqlite = self.lock();
        self.0.uses.fetch_add(1, Ordering::Relaxed);
        match &mut *sqlite {
            Some(sqlite) => work(sqlite),
            closed => work(closed.insert(connection::open(self.0.path.as_deref().context("the store is closed")?)?)),
        }
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.with(|sqlite| Ok(sqlite.prepare_cached(sql)?.execute(params).map(drop)?))
    }

    pub(super) fn execute_batch(&self, sql: &str) -> Result<()> {
        self.with(|sqlite| Ok(sqlite.execute_batch(sql)?))
    }

    /// Until the next transaction or rest, every query sees history as the first one does.
    pub(super) fn begin_reading(&self) -> Result<()> {
        self.roll_back();
        self.execute_batch("BEGIN")
    }

    /// Ends the reading once it has lain idle for a while, as it does while a report waits for a pager. It would
    /// otherwise hold up every checkpoint. Later queries see history as it is by then.
    pub(super) fn stop_reading_when_idle(&self) {
        const IDLE: Duration = Duration::from_millis(500);
        let store = self.clone();
        let watch = move || {
            let mut uses_before = None;
            loop {
                let guard = store.lock();
                let is_reading =
                    |sqlite: &&Connection| sqlite.transaction_state(Some(MAIN_DB)) == Ok(TransactionState::Read);
                let Some(sqlite) = guard.as_ref().filter(is_reading) else { return };
                let uses = store.0.uses.load(Ordering::Relaxed);
                if uses_before.replace(uses) == Some(uses) {
                    let _ = sqlite.execute_batch("ROLLBACK");
                    return;
                }
                drop(guard);
                std::thread::sleep(IDLE);
            }
        };
        // Without the thread, a checkpoint only has to wait.
        let _ = std::thread::Builder::new().spawn(watch);
    }

    /// Runs `work` in a transaction, which the caller must roll back if it fails.
    pub(super) fn transact<T>(&self, patience: Patience, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.begin_writing(patience)?;
        let starts_log = self.0.path.as_deref().is_some_and(|path| wal::side_file(path, "-wal").is_none());
        let changes_before = self.change_count()?;
        let result = work(self)?;
        if self.is_file() && self.change_count()? != changes_before {
            self.with(|sqlite| Commits::read(sqlite)?.next(starts_log).write(sqlite))?;
        }
        self.execute_batch("COMMIT").map(|()| result)
    }

    /// Waits for other writers without holding up this process's readers.
    fn begin_writing(&self, patience: Patience) -> Result<()> {
        self.roll_back();
        let Some(path) = &self.0.path else { return self.execute_batch("BEGIN IMMEDIATE") };
        let begin = |sqlite: &Connection| {
            sqlite.busy_timeout(Duration::ZERO)?;
            let begun =
                connection::choose_journal(sqlite, path).and_then(|()| Ok(sqlite.execute_batch("BEGIN IMMEDIATE")?));
            sqlite.busy_timeout(READ_PATIENCE)?;
            begun
        };
        locks::retry(path, patience, || self.with(begin))
    }

    /// Tries without changing anything.
    pub(super) fn can_write(&self) -> bool {
        self.transact(Duration::ZERO.into(), |_| Ok(())).is_ok()
    }

    pub(super) fn roll_back(&self) {
        if let Some(sqlite) = self.lock().as_ref().filter(|sqlite| !sqlite.is_autocommit()) {
            // SQLite rolls back by itself whatever it cannot here.
            let _ = sqlite.execute_batch("ROLLBACK");
        }
    }

    pub(super) fn close(&self) {
        self.roll_back();
        if self.0.path.is_some() {
            *self.lock() = None;
        }
    }

    /// Such a connection may take no locks, and would not notice what others write.
    pub(super) fn is_open_for_reading_only(&self) -> bool {
        self.lock().as_ref().is_some_and(|sqlite| sqlite.is_readonly(MAIN_DB) != Ok(false))
    }

    pub(super) fn copy_into(&self, target: &Self) -> Result<()> {
        let mut target = target.lock();
        let target = target.as_mut().context("the store is closed")?;
        self.with(|source| {
            ensure!(Backup::new(source, target)?.step(-1)? == StepResult::Done, trouble::locked());
            Ok(())
        })
    }

    pub fn note_failure(&self, error: &anyhow::Error) {
        if trouble::may_be_damage(error) {
            self.0.has_met_damage.store(true, Ordering::Relaxed);
        }
    }

    pub fn has_met_damage(&self) -> bool {
        self.0.has_met_damage.load(Ordering::Relaxed)
    }
}
