//! How SQLite is opened and set up for history.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::trouble::{self, Trouble};
use super::wal;
use crate::system::files;

/// One message changes a dozen of SQLite's pages, and each is written whole.
pub(super) const PAGE_BYTES: u32 = 2048;

/// With a write-ahead log, readers wait only while another process opens the file.
pub(super) const READ_PATIENCE: Duration = Duration::from_secs(1);

pub(super) fn open(path: &Path) -> Result<Connection> {
    let connection = open_plainly(path)?;
    match configure(&connection) {
        Ok(()) => Ok(connection),
        // In a read-only folder or on a full disk, SQLite cannot make the index that processes share.
        Err(error) if trouble::of(&error) == Some(Trouble::Refused) && wal::side_file(path, "-journal").is_none() => {
            drop(connection);
            let has_wal = wal::side_file(path, "-wal").is_some();
            let connection = if has_wal { open_with_own_index(path) } else { open_file_alone(path) }?;
            configure(&connection)?;
            Ok(connection)
        }
        Err(error) => Err(error),
    }
}

/// It reads nothing yet, and so works on a damaged file too.
pub(super) fn open_plainly(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    // Closing would otherwise lock the whole file, and a process stopped just then would shut out every reader.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.busy_timeout(READ_PATIENCE)?;
    // On macOS, a plain sync leaves the data in the drive's cache, to be written in any order.
    connection.execute_batch("PRAGMA fullfsync = ON")?;
    Ok(connection)
}

/// For reading, without its write-ahead log and without locks.
pub(super) fn open_file_alone(path: &Path) -> Result<Connection> {
    open_read_only(path, "immutable=1")
}

/// For reading, without locks.
fn open_with_own_index(path: &Path) -> Result<Connection> {
    let connection = open_read_only(path, if cfg!(windows) { "vfs=win32-none" } else { "vfs=unix-none" })?;
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    Ok(connection)
}

fn open_read_only(path: &Path, option: &str) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(format!("{}?{option}", files::uri(path)), flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

pub(super) fn configure(connection: &Connection) -> Result<()> {
    connection.set_prepared_statement_cache_capacity(64);
    // tallytop chooses its own moments for checkpoints. SQLite steps in only once the log is far larger than that allows.
    Ok(connection.execute_batch(&format!(
        "PRAGMA page_size = {PAGE_BYTES}; PRAGMA cache_size = -4096; PRAGMA temp_store = MEMORY;
         PRAGMA secure_delete = ON; PRAGMA trusted_schema = OFF; PRAGMA synchronous = NORMAL;
         PRAGMA wal_autocheckpoint = 32768"
    ))?)
}

/// A write-ahead log lets readers pass a stopped writer, but is unsafe where several hosts share a file.
pub(super) fn choose_journal(sqlite: &Connection, path: &Path) -> Result<()> {
    let (journal, synchronous) = if files::is_on_network(path) { ("delete", "FULL") } else { ("wal", "NORMAL") };
    if journal_mode(sqlite)? != journal {
        sqlite.pragma_update(None, "journal_mode", journal)?;
    }
    Ok(sqlite.pragma_update(None, "synchronous", synchronous)?)
}

pub(super) fn journal_mode(sqlite: &Connection) -> Result<String> {
    Ok(sqlite.pragma_query_value(None, "journal_mode", |row| row.get(0))?)
}

pub(super) fn page_bytes(sqlite: &Connection) -> Result<u32> {
    Ok(sqlite.pragma_query_value(None, "page_size", |row| row.get(0))?)
}
