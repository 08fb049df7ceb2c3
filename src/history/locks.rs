//! Waiting for other processes.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::trouble::{self, Trouble};
use crate::system::files;

/// How long to wait for a process that holds history.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    pub in_all: Duration,
    /// While it writes nothing, as when it has been stopped.
    pub while_idle: Duration,
}

impl From<Duration> for Patience {
    fn from(in_all: Duration) -> Self {
        Self { in_all, while_idle: in_all }
    }
}

/// The sizes and times of the file, its write-ahead log and a new file in the making.
pub type FileStamps = [Option<(u64, SystemTime)>; 3];

pub(super) fn file_stamps(path: &Path) -> FileStamps {
    let file = files::follow_links(path);
    ["", "-wal", ".new"].map(|ending| {
        let file = files::sidecar(&file, ending).metadata().ok().filter(|file| file.len() > 0)?;
        Some((file.len(), file.modified().ok()?))
    })
}

/// Tries again for as long as the attempt finds history locked.
pub(super) fn retry<T>(path: &Path, patience: Patience, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    let (mut last_change, mut stamps) = (started, FileStamps::default());
    loop {
        let error = match attempt() {
            Err(error) if trouble::of(&error) == Some(Trouble::Locked) => error,
            outcome => return outcome,
        };
        let now = file_stamps(path);
        if now != stamps {
            (last_change, stamps) = (Instant::now(), now);
        }
        if started.elapsed() >= patience.in_all || last_change.elapsed() >= patience.while_idle {
            return Err(error);
        }
        std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(25)));
    }
}

/// One process at a time may make, convert or repair history. Its turn lasts as long as the handle.
pub(super) fn turn_to_renew(path: &Path, patience: Patience) -> Result<File> {
    let lock_path = path.with_extension("lock");
    files::create_private(&lock_path)?;
    let file = File::options().write(true).open(lock_path)?;
    retry(path, patience, || match file.try_lock() {
        Ok(()) => Ok(()),
        Err(TryLockError::WouldBlock) => Err(trouble::locked()),
        Err(TryLockError::Error(error)) => Err(error.into()),
    })?;
    Ok(file)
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
