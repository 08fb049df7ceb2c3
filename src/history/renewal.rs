//! Makes a whole new history: the first one, or one in place of a history that is of version 1 or damaged.
//!
//! It is built in a file of its own. A history that exists is then overwritten by one SQLite transaction, and never by
//! renaming a file: SQLite finds a journal by its name alone, and would play the old file's into the new one.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use super::salvage::{self, open_leniently};
use super::schema::STORE_VERSION;
use super::store::{self, Store};
use super::trouble::{self, Newer};
use super::{Progress, version1};
use crate::model::calendar::{Timestamp, Zone};
use crate::system::files;

const VERSION_1_COPY: &str = "history-v1";
const DAMAGED_COPY: &str = "history-damaged";

/// A history of this version or later has been through `recover_version_1`.
pub(super) const RECOVERED_SINCE_VERSION: i64 = 3;

/// Converts or repairs history, unless it turns out not to need that. The old bytes are kept beside it.
pub(super) fn renew(path: &Path, patience: Duration, progress: &Progress) -> Result<()> {
    let _lock = lock(path, patience)?;
    // Another process may have done it meanwhile, or the file was only halfway through being copied into place.
    let current = Store::file(path);
    if current.version().ok() != Some(1) {
        wait_until_still(path);
        current.close();
        if current.version().is_ok_and(|version| version == STORE_VERSION) && current.check().is_ok() {
            return Ok(());
        }
    }
    drop(current);

    let [new, old] = [".new", ".old"].map(|ending| files::sidecar(path, ending));
    let outcome = overwrite(path, [&new, &old], patience, progress);
    [new, old].iter().for_each(|scratch| remove_database(scratch));
    outcome
}

fn overwrite(path: &Path, [new, old]: [&Path; 2], patience: Duration, progress: &Progress) -> Result<()> {
    // Closing any handle on the file drops SQLite's locks, so this one is declared first and outlives the connection.
    let mut old_bytes = File::open(path)?;
    let mut history = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    history.busy_timeout(patience)?;
    history.execute_batch("PRAGMA writable_schema = ON; PRAGMA fullfsync = ON")?;
    // A file with a write-ahead log cannot change the size of its pages.
    let has_wal = history.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0))? == "wal";
    let old_page_bytes = history.pragma_query_value(None, "page_size", |row| row.get(0))?;
    let target = new_file(new, if has_wal { old_page_bytes } else { store::PAGE_BYTES.into() })?;
    let source = Connection::open(new)?;
    let transfer = Backup::new(&source, &mut history)?;
    // A step of no pages takes the write lock and keeps it, so from here on nobody adds what the new history would lack.
    ensure!(transfer.step(0)? == StepResult::More, trouble::locked());

    remove_database(old);
    files::write_private(old, &mut old_bytes)?;
    if let Ok(mut wal) = File::open(files::sidecar(path, "-wal")) {
        files::write_private(&files::sidecar(old, "-wal"), &mut wal)?;
    }
    let wreck = open_leniently(old)?;
    let kept = unused_name(path, if version1::is_version_1(&wreck)? { VERSION_1_COPY } else { DAMAGED_COPY });
    fill(&target, &wreck, &kept, progress)?;
    drop(wreck);
    // Its last connection moves the copy's write-ahead log into it as it closes.
    Connection::open(old)?.execute_batch("PRAGMA writable_schema = ON; PRAGMA user_version")?;
    files::rename_durably(old, &kept)?;
    ensure!(transfer.step(-1)? == StepResult::Done, trouble::locked());
    Ok(())
}

/// The same for a folder that cannot be written to: the result lasts as long as the process.
pub(super) fn renew_in_private(path: &Path, progress: &Progress) -> Result<Store> {
    let target = Store::temporary()?;
    fill(&target, &open_leniently(path)?, path, progress)?;
    Ok(target)
}

/// Makes the first history from an empty one with `work`, unless there is one by the time that it is this process's turn.
///
/// Nobody reads the file meanwhile, so it needs no write-ahead log, which would have every byte written twice.
pub(super) fn create<T>(
    path: &Path,
    empty: &Store,
    patience: Duration,
    work: impl FnOnce(&Store) -> Result<T>,
) -> Result<Option<T>> {
    let _lock = lock(path, patience)?;
    let new = files::sidecar(path, ".new");
    if !is_absent(path) {
        return Ok(None);
    }
    let make = || {
        let store = new_file(&new, store::PAGE_BYTES.into())?;
        empty.copy_into(&store)?;
        store.begin_writing(Duration::ZERO)?;
        recover_version_1(&store, path)?;
        let result = work(&store)?;
        store.commit()?;
        store.execute_batch(&format!("PRAGMA journal_mode = {}", store::journal_for(&new)))?;
        drop(store);
        // Someone may have put a backup there.
        if !is_absent(path) {
            return Ok(None);
        }
        remove_database(path);
        files::rename_durably(&new, path)?;
        Ok(Some(result))
    };
    let outcome = make();
    remove_database(&new);
    outcome
}

/// A link is not absent, even if its target is.
pub(super) fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err()
}

/// An empty database without a journal, which is worth nothing until it is whole.
fn new_file(path: &Path, page_bytes: u32) -> Result<Store> {
    remove_database(path);
    files::create_private(path)?;
    let store = Store::on(Connection::open(path)?)?;
    // Setting the version writes the first page, which fixes the size of them all.
    store.execute_batch(&format!(
        "PRAGMA page_size = {page_bytes}; PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA user_version = 0"
    ))?;
    Ok(store)
}

fn remove_database(path: &Path) {
    for ending in ["-journal", "-wal", "-shm", ""] {
        let _ = fs::remove_file(files::sidecar(path, ending));
    }
}

/// An upgrade by 0.3 could empty history, and then left the only good copy beside it.
pub(super) fn recover_version_1(target: &Store, path: &Path) -> Result<()> {
    let copy = path.with_file_name(format!("{VERSION_1_COPY}.db"));
    let source = copy.exists().then(|| open_leniently(&copy).ok()).flatten();
    match source {
        Some(source) if version1::is_version_1(&source)? => version1::recover(&source, target),
        _ => Ok(()),
    }
}

fn fill(target: &Store, source: &Store, kept: &Path, progress: &Progress) -> Result<()> {
    let version = source.version()?;
    if version > STORE_VERSION {
        bail!(Newer(format!("store version {version}")));
    }
    let kept_in = kept.file_name().unwrap_or_default().to_string_lossy();
    target.begin_writing(Duration::ZERO)?;
    target.migrate()?;
    if version1::is_version_1(source)? {
        version1::convert(source, target, &kept_in, progress)?;
    } else {
        salvage::copy_sound_rows(source, target, &kept_in)?;
    }
    if version < RECOVERED_SINCE_VERSION {
        recover_version_1(target, kept)?;
    }
    target.commit()
}

pub(super) fn lock(path: &Path, patience: Duration) -> Result<File> {
    let lock_path = path.with_extension("lock");
    files::create_private(&lock_path)?;
    let (file, started) = (File::options().write(true).open(lock_path)?, Instant::now());
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if started.elapsed() < patience => {
                std::thread::sleep(Duration::from_millis(5))
            }
            Err(TryLockError::WouldBlock) => return Err(trouble::locked()),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}

/// Waits while something writes to the file, as when a backup is being copied over it.
pub(super) fn wait_until_still(path: &Path) {
    const QUIET: Duration = Duration::from_millis(100);
    let age = || path.metadata().ok()?.modified().ok()?.elapsed().ok();
    for _ in 0..100 {
        match age().and_then(|age| QUIET.checked_sub(age)) {
            Some(rest) => std::thread::sleep(rest),
            None => return,
        }
    }
}

fn unused_name(path: &Path, stem: &str) -> PathBuf {
    let plain = path.with_file_name(format!("{stem}.db"));
    let now = Zone::utc().format(Timestamp::now(), "%Y%m%d-%H%M%S%.3f");
    if plain.exists() { path.with_file_name(format!("{stem}-{now}.db")) } else { plain }
}

/// The files beside history that hold some of its past.
pub(super) fn old_copies(path: &Path) -> Vec<PathBuf> {
    let entries = path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let is_copy = |name: &str| {
        name.starts_with(VERSION_1_COPY)
            || name.starts_with(DAMAGED_COPY)
            || name.contains(".db.new")
            || name.contains(".db.old")
    };
    let mut copies: Vec<PathBuf> =
        entries.filter(|entry| is_copy(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    copies.sort();
    copies
}
