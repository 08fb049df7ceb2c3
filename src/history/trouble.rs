//! The kinds of trouble with history, each of which has its own remedy. Any other error is passed on as it is.

use std::{fmt, io};

use rusqlite::{ErrorCode, ffi};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// Another process holds it.
    Locked,
    Damaged,
    /// A query does not fit the tables. That is damage if a check of the file finds some, and otherwise a bug.
    Misfit,
    /// A newer release wrote it.
    Newer,
    /// The system refuses, as with a full disk or a read-only folder.
    Refused,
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

pub fn of(error: &anyhow::Error) -> Option<Trouble> {
    use ErrorCode as Code;
    let Some(sqlite) = error.downcast_ref::<rusqlite::Error>() else {
        return match error {
            _ if error.is::<Damage>() => Some(Trouble::Damaged),
            _ if error.is::<Newer>() => Some(Trouble::Newer),
            _ if error.is::<io::Error>() => Some(Trouble::Refused),
            _ => None,
        };
    };
    match sqlite.sqlite_error_code() {
        Some(Code::DatabaseBusy | Code::DatabaseLocked | Code::FileLockingProtocolFailed) => Some(Trouble::Locked),
        Some(Code::DatabaseCorrupt | Code::NotADatabase) => Some(Trouble::Damaged),
        // A table that is missing has no code of its own, and a value of the wrong type has none at all.
        Some(Code::Unknown | Code::ConstraintViolation) | None => Some(Trouble::Misfit),
        Some(Code::DiskFull | Code::SystemIoFailure | Code::ReadOnly | Code::CannotOpen | Code::PermissionDenied) => {
            Some(Trouble::Refused)
        }
        Some(_) => None,
    }
}

pub(super) fn may_be_damage(error: &anyhow::Error) -> bool {
    matches!(of(error), Some(Trouble::Damaged | Trouble::Misfit))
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
