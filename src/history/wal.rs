//! The write-ahead log, `history.db-wal`, which holds the latest changes until a checkpoint moves them into the file.
//!
//! A commit only appends to the log, and a kill cannot undo that. A checkpoint waits for the disk several times, so
//! processes that write all day let the log stand for minutes.

use std::fs::{self, Metadata};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use rusqlite::Connection;

use super::{connection, locks, trouble};
use crate::system::files;

const CHECKPOINT_EVERY: Duration = Duration::from_secs(5 * 60);

/// One of SQLite's files beside history, unless it is empty. They lie beside the target of a link.
pub(super) fn side_file(path: &Path, ending: &str) -> Option<Metadata> {
    files::sidecar(&files::follow_links(path), ending).metadata().ok().filter(|file| file.len() > 0)
}

pub(super) fn is_checkpoint_due(path: &Path, most_bytes: u64) -> bool {
    let since_last = || path.metadata().ok()?.modified().ok()?.elapsed().ok();
    side_file(path, "-wal")
        .is_some_and(|wal| wal.len() > most_bytes || since_last().is_none_or(|time| time > CHECKPOINT_EVERY))
}

/// Empties the log into the file. It fails at once if another process reads or writes.
pub(super) fn checkpoint(path: &Path, patience: Duration) -> Result<()> {
    if is_in_doubt(path, &path.metadata()?) {
        remove_if_stray(path, patience)?;
    }
    if side_file(path, "-wal").is_none() {
        return Ok(());
    }
    // A connection of its own, so that the screen can go on loading messages through the other.
    let sqlite = connection::open(path)?;
    sqlite.busy_timeout(Duration::ZERO)?;
    let is_held_up = sqlite.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))?;
    ensure!(!is_held_up, trouble::locked());
    Ok(())
}

/// Which commits a log follows on from. It is kept in the database's header, as its application id.
///
/// SQLite applies a log to whatever file has the right name, which would ruin a backup that was copied into place.
/// So commits are numbered, and the file's own number must be one that the log has started from or passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Commits {
    /// The last commit before the log began.
    base: u16,
    latest: u16,
}

impl Commits {
    /// For a new history, which must not pass for another.
    pub fn random() -> Self {
        let number = fastrand::u16(..);
        Self { base: number, latest: number }
    }

    pub fn read(sqlite: &Connection) -> Result<Self> {
        let id: i32 = sqlite.pragma_query_value(None, "application_id", |row| row.get(0))?;
        Ok(Self { base: (id >> 16) as u16, latest: id as u16 })
    }

    pub fn write(self, sqlite: &Connection) -> Result<()> {
        Ok(sqlite.pragma_update(None, "application_id", i32::from(self.base) << 16 | i32::from(self.latest))?)
    }

    pub fn next(self, starts_log: bool) -> Self {
        let base = if starts_log { self.latest } else { self.base };
        let latest = self.latest.wrapping_add(1);
        // Numbers wrap around, but never past the base.
        if latest == base { self } else { Self { base, latest } }
    }

    fn includes(self, number: u16) -> bool {
        number.wrapping_sub(self.base) <= self.latest.wrapping_sub(self.base)
    }
}

/// Whether something has touched the file since the last commit to a log that still stands.
pub(super) fn is_in_doubt(path: &Path, file: &Metadata) -> bool {
    side_file(path, "-wal").is_some_and(|wal| wal.modified().is_ok_and(|at| at <= files::touched_at(file)))
}

/// Removes the log if another file has been put in the place of its own.
pub(super) fn remove_if_stray(path: &Path, patience: Duration) -> Result<()> {
    let read = |sqlite: Result<Connection>| {
        let sqlite = sqlite.ok()?;
        // This accepts a file that is shorter than its header says.
        sqlite.execute_batch("PRAGMA writable_schema = ON").ok()?;
        Commits::read(&sqlite).ok()
    };
    let is_stray = || {
        let alone = read(connection::open_file_alone(path))?;
        let with_log = read(connection::open_plainly(path))?;
        // A checkpoint between the two would make a sound log look stray.
        Some(!with_log.includes(alone.latest) && read(connection::open_file_alone(path))? == alone)
    };
    if is_stray() == Some(true) {
        let _turn = locks::turn_to_renew(path, patience.into())?;
        if is_stray() == Some(true) {
            let file = files::follow_links(path);
            fs::remove_file(files::sidecar(&file, "-wal"))?;
            let _ = fs::remove_file(files::sidecar(&file, "-shm"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_includes_its_base_however_long_it_grows() {
        let mut commits = Commits { base: 7, latest: 65_530 }.next(true);
        assert!(commits.includes(65_530) && commits.includes(65_531));
        assert!(!commits.includes(65_529) && !commits.includes(65_532) && !commits.includes(7));
        for _ in 0..70_000 {
            commits = commits.next(false);
            assert!(commits.includes(65_530) && commits.includes(65_531) && commits.includes(commits.latest));
        }
    }
}
