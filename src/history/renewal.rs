//! Makes a whole new history: the first one, or one in place of a history that is of version 1 or damaged.
//!
//! It is built in a file of its own, by one process at a time, and takes effect whole or not at all. A history that
//! exists is overwritten by one SQLite transaction, and never by renaming a file: SQLite finds a journal by its name
//! alone, and would play the old file's into the new one.

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};

use super::connection::{self, PAGE_BYTES};
use super::locks::{self, Patience};
use super::salvage::{self, open_leniently};
use super::schema::STORE_VERSION;
use super::store::Store;
use super::trouble::{self, Newer};
use super::wal::Commits;
use super::{Progress, version1};
use crate::model::calendar::{Timestamp, Zone};
use crate::system::files;

const VERSION_1_COPY: &str = "history-v1";
const DAMAGED_COPY: &str = "history-damaged";

/// A history of this version or later has been through `recover_version_1`.
const RECOVERED_SINCE_VERSION: i64 = 3;

/// A database that is removed again, unless it has been renamed.
struct Scratch(PathBuf);

impl Scratch {
    fn at(path: PathBuf) -> Result<Self> {
        remove_database(&path);
        files::create_private(&path)?;
        Ok(Self(path))
    }

    /// For the history that is to be at `path`.
    fn for_new(path: &Path) -> Result<Self> {
        Self::at(files::sidecar(&files::follow_links(path), ".new"))
    }

    /// Without tables, and without a journal, which would have every byte written twice.
    fn open(&self, page_bytes: u32) -> Result<Store> {
        let store = Store::on(Connection::open(&self.0)?)?;
        // Setting the version writes the first page, which fixes the size of them all.
        store.execute_batch(&format!(
            "PRAGMA page_size = {page_bytes}; PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA user_version = 0"
        ))?;
        Ok(store)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove_database(&self.0);
    }
}

fn remove_database(path: &Path) {
    for ending in ["-journal", "-wal", "-shm", ""] {
        let _ = fs::remove_file(files::sidecar(path, ending));
    }
}

/// Makes the first history from an empty one with `work`, unless there is one by the time that it is this process's turn.
pub(super) fn create<T>(
    path: &Path,
    empty: &Store,
    patience: Patience,
    work: impl FnOnce(&Store) -> Result<T>,
) -> Result<Option<T>> {
    let _turn = locks::turn_to_renew(path, patience)?;
    if path.exists() {
        return Ok(None);
    }
    let new = Scratch::for_new(path)?;
    let store = new.open(PAGE_BYTES)?;
    empty.copy_into(&store)?;
    let result = store.transact(patience, |store| recover_version_1(store, path).and_then(|()| work(store)))?;
    store.with(|sqlite| Commits::random().write(sqlite).and_then(|()| connection::choose_journal(sqlite, &new.0)))?;
    drop(store);
    // Someone may have put a backup there.
    if path.exists() {
        return Ok(None);
    }
    let file = files::follow_links(path);
    remove_database(&file);
    files::rename_durably(&new.0, &file)?;
    Ok(Some(result))
}

/// Adds the tables and columns of later versions to an empty file, or to a history of version 2 or later.
pub(super) fn migrate(store: &Store, path: &Path, patience: Duration) -> Result<()> {
    store.transact(patience.into(), |store| {
        let version = store.version()?;
        if store.has_any_table()? { store.migrate() } else { store.create_tables() }?;
        if version < RECOVERED_SINCE_VERSION { recover_version_1(store, path) } else { Ok(()) }
    })
}

/// Gives a history of version 2 the present size of pages. It fails if another process has the file open.
pub(super) fn resize_pages(path: &Path) -> Result<()> {
    let sqlite = connection::open(path)?;
    if connection::page_bytes(&sqlite)? == PAGE_BYTES || !files::has_room(path, 3 * path.metadata()?.len()) {
        return Ok(());
    }
    let _turn = locks::turn_to_renew(path, Duration::ZERO.into())?;
    sqlite.busy_timeout(Duration::ZERO)?;
    let resized = sqlite.execute_batch(&format!(
        "PRAGMA journal_mode = DELETE; PRAGMA synchronous = FULL; PRAGMA temp_store = FILE;
         PRAGMA page_size = {PAGE_BYTES}; VACUUM"
    ));
    connection::choose_journal(&sqlite, path)?;
    Ok(resized?)
}

/// Converts or repairs history, unless it turns out not to need that. The old bytes are kept beside it.
pub(super) fn renew(path: &Path, patience: Duration, progress: &Progress) -> Result<()> {
    let _turn = locks::turn_to_renew(path, patience.into())?;
    // Another process may have done it meanwhile, or the file was only halfway through being copied into place.
    let version = || Store::file(path).version();
    if version().ok() != Some(1) {
        locks::wait_until_still(path);
        if version().is_ok_and(|version| version == STORE_VERSION) {
            match Store::file(path).check() {
                Err(error) if trouble::may_be_damage(&error) => {}
                outcome => return outcome,
            }
        }
    }
    // A power cut can leave a new file that has its length and nothing else.
    if version().is_err() && BufReader::new(File::open(path)?).bytes().all(|byte| matches!(byte, Ok(0))) {
        return Ok(File::options().write(true).open(path)?.set_len(0)?);
    }
    overwrite(path, patience, progress)
}

fn overwrite(path: &Path, patience: Duration, progress: &Progress) -> Result<()> {
    let (new, old) = (Scratch::for_new(path)?, Scratch::at(files::sidecar(path, ".old"))?);
    // Closing any handle on the file drops SQLite's locks, so this one is declared first and outlives the connection.
    let mut old_bytes = File::open(path)?;
    let mut history = connection::open_plainly(path)?;
    history.busy_timeout(patience)?;
    history.execute_batch("PRAGMA writable_schema = ON")?;
    // A file with a write-ahead log cannot change the size of its pages.
    let has_wal = connection::journal_mode(&history)? == "wal";
    let target = new.open(if has_wal { connection::page_bytes(&history)? } else { PAGE_BYTES })?;
    let source = Connection::open(&new.0)?;
    let transfer = Backup::new(&source, &mut history)?;
    // A step of no pages takes the write lock and keeps it, so from here on nobody adds what the new history would lack.
    ensure!(transfer.step(0)? == StepResult::More, trouble::locked());

    files::write_private(&old.0, &mut old_bytes)?;
    if let Ok(mut wal) = File::open(files::sidecar(&files::follow_links(path), "-wal")) {
        files::write_private(&files::sidecar(&old.0, "-wal"), &mut wal)?;
    }
    let copy = open_leniently(&old.0)?;
    let kept = unused_name(path, if version1::is_version_1(&copy)? { VERSION_1_COPY } else { DAMAGED_COPY });
    fill(&target, &copy, &kept, progress)?;
    drop(copy);
    // Its last connection moves the copy's write-ahead log into it as it closes.
    Connection::open(&old.0)?.execute_batch("PRAGMA writable_schema = ON; PRAGMA user_version")?;
    files::rename_durably(&old.0, &kept)?;
    ensure!(transfer.step(-1)? == StepResult::Done, trouble::locked());
    Ok(())
}

/// The same where nothing can be written: the result lasts as long as the process.
pub(super) fn renew_in_memory(path: &Path, progress: &Progress) -> Result<Store> {
    let (file, target) = (Store::file(path), Store::blank()?);
    // Only an ordinary connection does without side files, and only a lenient one opens some kinds of damage.
    let source = if file.begin_reading().is_ok() { file } else { open_leniently(path)? };
    fill(&target, &source, path, progress)?;
    Ok(target)
}

fn fill(target: &Store, source: &Store, kept: &Path, progress: &Progress) -> Result<()> {
    let version = source.version()?;
    ensure!(version <= STORE_VERSION, Newer(format!("store version {version}")));
    let kept_in = kept.file_name().unwrap_or_default().to_string_lossy();
    target.transact(Duration::ZERO.into(), |target| {
        if version1::is_version_1(source)? {
            target.migrate()?;
            version1::convert(source, target, &kept_in, progress)?;
        } else {
            salvage::copy_sound_rows(source, target, &kept_in)?;
        }
        if version < RECOVERED_SINCE_VERSION {
            recover_version_1(target, kept)?;
        }
        // To the file's write-ahead log, this is one more commit.
        let commits = source.with(Commits::read)?;
        target.with(|sqlite| commits.next(false).write(sqlite))
    })
}

/// An upgrade by 0.3 could empty history, and then left the only good copy beside it.
fn recover_version_1(target: &Store, path: &Path) -> Result<()> {
    let copy = path.with_file_name(format!("{VERSION_1_COPY}.db"));
    match copy.exists().then(|| open_leniently(&copy)) {
        Some(Ok(source)) if version1::is_version_1(&source)? => version1::recover(&source, target),
        _ => Ok(()),
    }
}

fn unused_name(path: &Path, stem: &str) -> PathBuf {
    let plain = path.with_file_name(format!("{stem}.db"));
    let now = Zone::utc().format(Timestamp::now(), "%Y%m%d-%H%M%S%.3f");
    if plain.exists() { path.with_file_name(format!("{stem}-{now}.db")) } else { plain }
}

/// The files other than history's own that hold some of its past.
pub(super) fn old_copies(path: &Path) -> Vec<PathBuf> {
    let file = files::follow_links(path);
    let entries = path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let is_copy = |name: &str| name.starts_with(VERSION_1_COPY) || name.starts_with(DAMAGED_COPY);
    let mut copies: Vec<PathBuf> =
        entries.filter(|entry| is_copy(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    // Where history was a link, 0.3 kept that link as the copy.
    copies.extend(copies.clone().iter().map(|copy| files::follow_links(copy)).filter(|target| *target != file));
    // What a kill has left, and a log from before history became a link.
    copies.extend([".old", ".old-wal"].map(|ending| files::sidecar(path, ending)));
    copies.push(files::sidecar(&file, ".new"));
    copies.extend((file != path).then(|| files::sidecar(path, "-wal")));
    copies.retain(|copy| copy.exists());
    copies.sort();
    copies.dedup();
    copies
}
