//! The kinds of trouble with history, each of which has its own remedy.

use std::fmt;

use rusqlite::{ErrorCode, ffi};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Locked,
    Damaged,
    /// A newer release wrote it.
    Newer,
    /// Such as a full disk or a read-only folder.
    Other,
}

pub(super) fn locked() -> anyhow::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), None).into()
}

/// Damage that SQLite cannot see, as it checks the structure of its file but not the values in it.
#[derive(Debug)]
pub struct Damage(pub &'static str);

/// Says what of history is newer than this release.
#[derive(Debug)]
pub struct Newer(pub String);

pub fn of(error: &anyhow::Error) -> Trouble {
    let Some(sqlite) = error.downcast_ref::<rusqlite::Error>() else {
        return match error {
            _ if error.is::<Damage>() => Trouble::Damaged,
            _ if error.is::<Newer>() => Trouble::Newer,
            _ => Trouble::Other,
        };
    };
    match sqlite.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed) => {
            Trouble::Locked
        }
        // A table that is missing has no code of its own, and a value of the wrong type has none at all.
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => Trouble::Damaged,
        Some(_) => Trouble::Other,
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "a row of {} is not as it was written", self.0)
    }
}

impl fmt::Display for Newer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "comes from a newer tallytop ({}) and is left untouched; upgrade to use it", self.0)
    }
}

impl std::error::Error for Damage {}

impl std::error::Error for Newer {}
