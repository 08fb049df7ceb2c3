//! The ledger on disk: one SQLite file that any number of processes share.
//!
//! A process first takes in what the others wrote, then writes, in one transaction. A store that is damaged or comes
//! from a newer release is never written to.

mod codec;
pub mod transfer;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use foldhash::HashSet;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior};

use crate::ledger::{Entry, Ledger};
use crate::model::log::Log;
use crate::model::message::Key;
use crate::model::page::PAGE_MESSAGES;
use crate::system::files;

pub const STORE_VERSION: u32 = 1;

/// A page's id is its log's id shifted by this many bits, plus its number.
const PAGE_BITS: u32 = 24;

const SCHEMA: &str = "
    CREATE TABLE logs (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, revision INTEGER NOT NULL, head BLOB NOT NULL);
    CREATE TABLE pages (id INTEGER PRIMARY KEY, messages BLOB NOT NULL);
    CREATE TABLE forgotten (keys BLOB NOT NULL);
    CREATE TABLE progress (revision INTEGER NOT NULL, forgettings INTEGER NOT NULL);
    INSERT INTO progress VALUES (0, 0);";

pub struct History {
    path: PathBuf,
    /// How long to wait for another process's transaction.
    patience: Duration,
    connection: Option<Connection>,
    /// The identity of the file that the connection is to.
    file_identity: u64,
    seen: Progress,
    /// Why the file must be left alone.
    refusal: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Progress {
    revision: i64,
    forgettings: i64,
}

#[derive(Debug)]
struct Refusal(String);

impl std::fmt::Display for Refusal {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

impl History {
    pub fn at(path: PathBuf, patience: Duration) -> Self {
        Self { path, patience, connection: None, file_identity: 0, seen: Progress::default(), refusal: None }
    }

    /// Takes in what other processes have stored, and returns whether there was anything.
    pub fn load(&mut self, ledger: &mut Ledger) -> Result<bool> {
        if !self.path.try_exists().unwrap_or(false) {
            return Ok(false);
        }
        self.transact(ledger, TransactionBehavior::Deferred, |_, _, _| Ok(()))
    }

    /// Loads, then stores whatever the ledger has that history lacks.
    pub fn save(&mut self, ledger: &mut Ledger) -> Result<bool> {
        if !ledger.entries().iter().any(|entry| entry.is_unsaved) {
            return self.load(ledger);
        }
        let loaded = self.transact(ledger, TransactionBehavior::Immediate, write)?;
        ledger.mark_saved();
        Ok(loaded)
    }

    /// Lets `remove` take messages out of an up-to-date ledger, and leaves no trace of them in the file.
    pub fn forget(&mut self, ledger: &mut Ledger, remove: impl FnOnce(&mut Ledger) -> HashSet<Key>) -> Result<()> {
        self.transact(ledger, TransactionBehavior::Immediate, |store, ledger, progress| {
            let keys: Vec<Key> = remove(ledger).into_iter().collect();
            if !keys.is_empty() {
                store.execute("INSERT INTO forgotten VALUES (?)", [codec::encode_keys(&keys)?])?;
                progress.forgettings += 1;
            }
            write(store, ledger, progress)
        })?;
        ledger.mark_saved();
        let compacted = self.connection.iter().try_for_each(|store| store.execute_batch("VACUUM"));
        compacted.context("the messages are forgotten, but their bytes could not be cleared from the history file")
    }

    fn transact(
        &mut self,
        ledger: &mut Ledger,
        behavior: TransactionBehavior,
        change: impl FnOnce(&Connection, &mut Ledger, &mut Progress) -> Result<()>,
    ) -> Result<bool> {
        if let Some(refusal) = &self.refusal {
            bail!("{refusal}");
        }
        let may_write = !matches!(behavior, TransactionBehavior::Deferred);
        let outcome = self.connect(ledger, may_write).and_then(|mut connection| {
            let store = connection.transaction_with_behavior(behavior)?;
            let mut has_loaded = false;
            if prepare(&store, may_write)? {
                has_loaded = read(&store, ledger, &mut self.seen)?;
                let mut progress = self.seen;
                change(&store, ledger, &mut progress)?;
                store.commit()?;
                self.seen = progress;
            } else {
                drop(store);
            }
            self.connection = Some(connection);
            Ok(has_loaded)
        });
        outcome.map_err(|error| self.explain(&error, may_write))
    }

    fn connect(&mut self, ledger: &mut Ledger, may_create: bool) -> Result<Connection> {
        // Closing a second handle on the file would drop SQLite's locks, so an existing one is not opened here.
        if may_create && !self.path.exists() {
            files::create_private(&self.path)?;
        }
        let identity = files::identity(&self.path.metadata()?);
        if std::mem::replace(&mut self.file_identity, identity) != identity && self.seen != Progress::default() {
            // Someone removed or replaced the file while this process ran.
            (self.connection, self.seen) = (None, Progress::default());
            ledger.mark_unsaved();
        }
        self.connection.take().map_or_else(|| open(&self.path, self.patience), Ok)
    }

    fn explain(&mut self, error: &anyhow::Error, was_writing: bool) -> anyhow::Error {
        let path = self.path.display();
        let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        let is_damage = matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown))
            || code.is_none() && !error.is::<std::io::Error>();
        let refusal = match error.downcast_ref::<Refusal>() {
            Some(refusal) => format!("history at {path} {refusal}"),
            None if is_damage => {
                format!(
                    "history at {path} is damaged ({}) and is left untouched; move it away to start anew",
                    error.root_cause()
                )
            }
            None => {
                return anyhow!(
                    "history at {path} cannot be {}: {}",
                    if was_writing { "saved" } else { "read" },
                    error
                );
            }
        };
        anyhow!("{}", self.refusal.insert(refusal))
    }
}

/// A rollback journal rather than WAL: history stays one file, which a network home or a read-only folder can hold.
fn open(path: &Path, patience: Duration) -> Result<Connection> {
    let connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(patience)?;
    connection.execute_batch(
        "PRAGMA page_size = 16384; PRAGMA cache_size = 32; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST; PRAGMA trusted_schema = OFF",
    )?;
    Ok(connection)
}

/// Checks the version, and returns whether there are tables to work with.
fn prepare(store: &Connection, may_create: bool) -> Result<bool> {
    match store.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))? {
        0 => {
            let tables: i64 = store.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
            ensure!(tables == 0, "it is another program's database");
            if may_create {
                store.execute_batch(SCHEMA)?;
                store.pragma_update(None, "user_version", STORE_VERSION)?;
            }
            Ok(may_create)
        }
        version if version == i64::from(STORE_VERSION) => Ok(true),
        version => bail!(Refusal(format!(
            "comes from a newer tallytop (store version {version}, this one reads {STORE_VERSION}) and is left untouched; upgrade to use it"
        ))),
    }
}

fn read(store: &Connection, ledger: &mut Ledger, seen: &mut Progress) -> Result<bool> {
    let now = store.query_row("SELECT revision, forgettings FROM progress", [], |row| {
        Ok(Progress { revision: row.get(0)?, forgettings: row.get(1)? })
    })?;
    if now == *seen {
        return Ok(false);
    }
    let starts_over = now.forgettings != seen.forgettings;
    let logs = read_logs(store, if starts_over { 0 } else { seen.revision })?;
    if starts_over {
        let mut forgotten = HashSet::default();
        let mut query = store.prepare("SELECT keys FROM forgotten")?;
        for keys in query.query_map([], |row| row.get::<_, Vec<u8>>(0))? {
            forgotten.extend(codec::decode_keys(&keys?)?);
        }
        // Merging would put back what another process removed.
        *ledger = Ledger::default();
        ledger.set_forgotten(forgotten);
    }
    logs.into_iter().for_each(|log| ledger.add_stored(log));
    *seen = now;
    Ok(true)
}

fn read_logs(store: &Connection, after_revision: i64) -> Result<Vec<Log>> {
    let mut heads = store.prepare("SELECT id, name, head FROM logs WHERE revision > ?")?;
    let mut pages = store.prepare("SELECT messages FROM pages WHERE id >= ? AND id < ?")?;
    let (mut rows, mut logs) = (heads.query([after_revision])?, Vec::new());
    while let Some(row) = rows.next()? {
        let (first_page, (count, head)) =
            (row.get::<_, i64>(0)? << PAGE_BITS, codec::decode_head(row.get_ref(2)?.as_blob()?)?);
        let mut log = Log { name: row.get_ref(1)?.as_str()?.into(), head, pages: Vec::new() };
        let mut rows = pages.query([first_page, first_page.saturating_add(count.div_ceil(PAGE_MESSAGES) as i64)])?;
        while let Some(row) = rows.next()? {
            log.pages.push(codec::decode_page(row.get_ref(0)?.as_blob()?, log.head.origins.len())?);
        }
        ensure!(log.pages.iter().map(|page| page.message_count()).sum::<usize>() == count, "messages are missing");
        logs.push(log);
    }
    Ok(logs)
}

fn write(store: &Connection, ledger: &mut Ledger, progress: &mut Progress) -> Result<()> {
    progress.revision += 1;
    store.execute("UPDATE progress SET revision = ?, forgettings = ?", [progress.revision, progress.forgettings])?;
    // `OR FAIL` spares SQLite a copy of every page that a statement touches. Any failure ends the transaction anyway.
    let mut find = store.prepare("SELECT id FROM logs WHERE name = ?")?;
    let mut add_head = store.prepare("INSERT OR FAIL INTO logs (name, revision, head) VALUES (?, ?, ?)")?;
    let mut set_head = store.prepare("UPDATE OR FAIL logs SET revision = ?, head = ? WHERE id = ?")?;
    let mut put_page = store.prepare("INSERT OR REPLACE INTO pages VALUES (?, ?)")?;
    let mut drop_pages = store.prepare("DELETE FROM pages WHERE id >= ? AND id < ?")?;
    for Entry { log, unsaved_pages, .. } in ledger.entries().iter().filter(|entry| entry.is_unsaved) {
        let head = codec::encode_head(log)?;
        let id = match find.query_row([&*log.name], |row| row.get::<_, i64>(0)).optional()? {
            Some(id) => {
                set_head.execute((progress.revision, head, id))?;
                drop_pages.execute([(id << PAGE_BITS) + log.pages.len() as i64, (id + 1) << PAGE_BITS])?;
                id
            }
            None => add_head.insert((&*log.name, progress.revision, head))?,
        };
        for &number in unsaved_pages {
            put_page.execute(((id << PAGE_BITS) + number as i64, codec::encode_page(&log.pages[number])?))?;
        }
    }
    // The path of a log names its project, so it goes once there is neither a file to follow nor anything to keep.
    for entry in ledger.entries().iter().filter(|entry| !entry.is_present && entry.log.is_blank()) {
        store.execute("DELETE FROM logs WHERE name = ?", [&*entry.log.name])?;
    }
    Ok(())
}
