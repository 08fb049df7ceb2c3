//! A connection to one SQLite database, which threads share.
//!
//! The connection to a file is opened when it is needed and closed at rest. An idle tallytop thus holds nothing of
//! history open, and the file can be replaced or restored under it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rusqlite::backup::Backup;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params};

use super::trouble::{self, Trouble};
use crate::system::files;

pub(super) const PAGE_BYTES: u16 = 8192;

const CACHE_PAGES: usize = 256;
/// With a write-ahead log, readers wait only while another process opens the file.
const READ_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Store(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    /// `None` for a database that only this process sees.
    path: Option<PathBuf>,
    connection: Mutex<Option<Connection>>,
    /// Set where a reader could do nothing about it.
    has_met_damage: AtomicBool,
}

impl Store {
    pub(super) fn file(path: &Path) -> Self {
        Self::new(Some(path.into()), None)
    }

    /// An empty history in memory.
    pub fn in_memory() -> Result<Self> {
        let store = Self::on(Connection::open_in_memory()?)?;
        store.create_tables()?;
        Ok(store)
    }

    /// A database without tables that spills into a nameless temporary file once it is large.
    pub(super) fn temporary() -> Result<Self> {
        let store = Self::on(Connection::open("")?)?;
        store.execute_batch("PRAGMA cache_size = -24000")?;
        Ok(store)
    }

    /// For a database that nobody else uses while this connection lasts.
    pub(super) fn on(connection: Connection) -> Result<Self> {
        configure(&connection)?;
        Ok(Self::new(None, Some(connection)))
    }

    fn new(path: Option<PathBuf>, connection: Option<Connection>) -> Self {
        Self(Arc::new(Shared { path, connection: Mutex::new(connection), has_met_damage: AtomicBool::new(false) }))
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
        match &mut *self.lock() {
            Some(connection) => work(connection),
            closed => work(closed.insert(open(self.0.path.as_deref().context("the store is closed")?)?)),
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

    /// Waits for other writers without holding up this process's readers.
    pub(super) fn begin_writing(&self, patience: Duration) -> Result<()> {
        self.roll_back();
        let started = Instant::now();
        loop {
            let outcome = self.with(|sqlite| {
                sqlite.busy_timeout(Duration::ZERO)?;
                let begun = self.choose_journal(sqlite).and_then(|()| sqlite.execute_batch("BEGIN IMMEDIATE"));
                sqlite.busy_timeout(READ_PATIENCE)?;
                Ok(begun?)
            });
            match outcome {
                Err(error) if trouble::of(&error) == Trouble::Locked && started.elapsed() < patience => {
                    std::thread::sleep(
                        (started.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(25)),
                    );
                }
                outcome => return outcome,
            }
        }
    }

    fn choose_journal(&self, sqlite: &Connection) -> rusqlite::Result<()> {
        let Some(path) = &self.0.path else { return Ok(()) };
        let journal = journal_for(path);
        let synchronous = if journal == "wal" { "NORMAL" } else { "FULL" };
        if sqlite.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0))? != journal {
            sqlite.pragma_update(None, "journal_mode", journal)?;
        }
        sqlite.pragma_update(None, "synchronous", synchronous)
    }

    /// Tries without changing anything.
    pub(super) fn can_write(&self) -> bool {
        let can_write = self.begin_writing(Duration::ZERO).is_ok();
        self.roll_back();
        can_write
    }

    /// Makes room for the indexes of so many logs, which would otherwise be written out and read back again and again.
    pub fn expect_logs(&self, count: usize) -> Result<()> {
        const LOGS_PER_PAGE: usize = 24;
        self.execute_batch(&format!("PRAGMA cache_size = {}", CACHE_PAGES + count / LOGS_PER_PAGE))
    }

    pub(super) fn commit(&self) -> Result<()> {
        self.execute_batch("COMMIT")
    }

    pub(super) fn roll_back(&self) {
        if let Some(connection) = self.lock().as_ref().filter(|connection| !connection.is_autocommit()) {
            // SQLite rolls back by itself whatever it cannot here.
            let _ = connection.execute_batch("ROLLBACK");
        }
    }

    pub(super) fn close(&self) {
        self.roll_back();
        if self.0.path.is_some() {
            *self.lock() = None;
        }
    }

    /// Moves the write-ahead log into the file, so that the file alone is the whole history. Returns whether it could.
    pub(super) fn checkpoint(&self, patience: Duration) -> Result<bool> {
        let has_frames = |path: &&Path| files::sidecar(path, "-wal").metadata().is_ok_and(|wal| wal.len() > 0);
        let Some(path) = self.0.path.as_deref().filter(has_frames) else { return Ok(true) };
        // This waits for the disk, so it must not hold the connection that the screen loads messages through.
        let own = open(path)?;
        own.busy_timeout(patience)?;
        Ok(!own.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))?)
    }

    pub(super) fn copy_into(&self, target: &Self) -> Result<()> {
        let mut target = target.lock();
        let target = target.as_mut().context("the store is closed")?;
        self.with(|source| match Backup::new(source, target)?.step(-1)? {
            rusqlite::backup::StepResult::Done => Ok(()),
            _ => Err(trouble::locked()),
        })
    }

    pub fn note_failure(&self, error: &anyhow::Error) {
        if trouble::of(error) == Trouble::Damaged {
            self.0.has_met_damage.store(true, Ordering::Relaxed);
        }
    }

    pub fn has_met_damage(&self) -> bool {
        self.0.has_met_damage.load(Ordering::Relaxed)
    }
}

/// A write-ahead log lets readers pass a stopped writer, but is unsafe where several hosts share a file.
pub(super) fn journal_for(path: &Path) -> &'static str {
    if files::is_on_network(path) { "delete" } else { "wal" }
}

fn open(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    let Err(error) = configure(&connection) else { return Ok(connection) };
    // In a read-only folder SQLite cannot make its side files. Without them, the file is all there is.
    let is_shut_out = matches!(error.sqlite_error_code(), Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly));
    let has_side_file = |ending| files::sidecar(path, ending).metadata().is_ok_and(|file| file.len() > 0);
    if !is_shut_out || has_side_file("-wal") || has_side_file("-journal") {
        return Err(error.into());
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(files::uri(path) + "?immutable=1", flags)?;
    configure(&connection)?;
    Ok(connection)
}

fn configure(connection: &Connection) -> rusqlite::Result<()> {
    connection.busy_timeout(READ_PATIENCE)?;
    connection.set_prepared_statement_cache_capacity(48);
    // Closing would otherwise lock the whole file, and a process stopped just then would shut out every reader.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch(&format!(
        "PRAGMA page_size = {PAGE_BYTES}; PRAGMA cache_size = {CACHE_PAGES}; PRAGMA secure_delete = FAST;
         PRAGMA trusted_schema = OFF; PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = NORMAL"
    ))
}
