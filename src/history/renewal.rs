//! Puts a new file in history's place: the first one, or one for a history that is of version 1 or damaged.
//!
//! An old file is never written to and stays beside it, and the new one takes its name only when it is whole, so a kill loses nothing.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rusqlite::Connection;

use super::salvage::{self, Wreck};
use super::schema::STORE_VERSION;
use super::store::{self, Store};
use super::trouble::{self, Newer};
use super::{Progress, version1};
use crate::model::calendar::{Timestamp, Zone};
use crate::system::files;

const VERSION_1_COPY: &str = "history-v1";
const DAMAGED_COPY: &str = "history-damaged";

/// Returns where the old file now is, unless it turned out to need no renewal.
pub(super) fn renew(path: &Path, patience: Duration, progress: &Progress) -> Result<Option<PathBuf>> {
    let _lock = lock(path, patience)?;
    // Another process may have done it meanwhile, or the file was only halfway through being copied into place.
    wait_until_still(path);
    let current = Store::file(path);
    if current.version().is_ok_and(|version| version == STORE_VERSION) && current.check().is_ok() {
        return Ok(None);
    }
    drop(current);

    let wreck = Wreck::open(path)?;
    // This keeps an older tallytop from adding what the new file would lack.
    wreck.store.begin_reading()?;
    let kept = unused_name(path, if version1::is_version_1(&wreck.store)? { VERSION_1_COPY } else { DAMAGED_COPY });
    let new = files::sidecar(path, ".new");
    make_file(&new, |target| fill(target, &wreck.store, &kept, progress))?;
    drop(wreck);
    File::options().write(true).open(&new)?.sync_all()?;

    fs::hard_link(path, &kept).or_else(|_| fs::copy(path, &kept).and_then(|_| File::open(&kept)?.sync_all()))?;
    // SQLite would apply the old file's write-ahead log to the new one.
    if files::sidecar(path, "-wal").metadata().is_ok_and(|wal| wal.len() > 0) {
        fs::rename(files::sidecar(path, "-wal"), files::sidecar(&kept, "-wal"))?;
    }
    remove_side_files(path);
    fs::rename(&new, path)?;
    Ok(Some(kept))
}

/// The same for a folder that cannot be written to: the result lasts as long as the process.
pub(super) fn renew_in_private(path: &Path, progress: &Progress) -> Result<Store> {
    let target = Store::temporary()?;
    fill(&target, &Wreck::open(path)?.store, path, progress)?;
    Ok(target)
}

/// Makes the first history from an empty one with `work`, unless there is one by the time that it is this process's turn.
///
/// Nobody reads the file meanwhile, so it needs no write-ahead log, which would have every byte written twice. Nor does
/// this wait for the disk: `work` must store only what can be read again after a power cut.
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
    let result = make_file(&new, |store| {
        empty.copy_into(store)?;
        store.begin_writing(Duration::ZERO)?;
        let result = work(store)?;
        store.commit().map(|()| result)
    })?;
    // Someone may have put a backup there.
    if !is_absent(path) {
        return Ok(fs::remove_file(&new).map(|()| None)?);
    }
    remove_side_files(path);
    fs::rename(&new, path)?;
    Ok(Some(result))
}

/// A link is not absent, even if its target is.
pub(super) fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err()
}

/// Leaves no file if `work` fails.
fn make_file<T>(new: &Path, work: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
    let _ = fs::remove_file(new);
    files::create_private(new)?;
    let made = Store::on(Connection::open(new)?).and_then(|store| {
        store.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")?;
        let result = work(&store)?;
        store.execute_batch(&format!("PRAGMA journal_mode = {}", store::journal_for(new)))?;
        Ok(result)
    });
    remove_side_files(new);
    made.inspect_err(|_| _ = fs::remove_file(new))
}

fn remove_side_files(path: &Path) {
    for ending in ["-wal", "-shm"] {
        let _ = fs::remove_file(files::sidecar(path, ending));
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
    target.commit()
}

fn lock(path: &Path, patience: Duration) -> Result<File> {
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
    let is_copy =
        |name: &str| name.starts_with(VERSION_1_COPY) || name.starts_with(DAMAGED_COPY) || name.ends_with(".db.new");
    let mut copies: Vec<PathBuf> =
        entries.filter(|entry| is_copy(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    copies.sort();
    copies
}
