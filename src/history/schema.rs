//! The store's version, and the steps from one version to the next.

use anyhow::Result;
use rusqlite::OptionalExtension;

use super::store::Store;

/// Version 1 had other tables altogether, and is converted by `version1.rs`. Each entry here makes the next version,
/// starting with 2. An added column is null in old rows, which leaves their checksums as they are.
const MIGRATIONS: &[&str] = &[
    include_str!("schema.sql"),
    // What brings a loss back: so many records of a log in a span of time, or what the log says of a thread.
    "ALTER TABLE losses ADD log INTEGER;
     ALTER TABLE losses ADD first_at INTEGER;
     ALTER TABLE losses ADD last_at INTEGER;
     ALTER TABLE losses ADD record_count INTEGER;
     ALTER TABLE losses ADD thread TEXT;",
];

pub const STORE_VERSION: i64 = 1 + MIGRATIONS.len() as i64;

/// Raise this when the derived tables change shape, or when the same records would give other sums.
const SUMS_VERSION: i64 = 4;
const DERIVED_TRIGGERS: i64 = 4;

/// Differs after each change to history, also when an older copy is put in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edition(i64);

impl Store {
    /// Zero for a database without tables.
    pub(super) fn version(&self) -> Result<i64> {
        self.with(|sqlite| Ok(sqlite.pragma_query_value(None, "user_version", |row| row.get(0))?))
    }

    pub(super) fn has_table(&self, name: &str) -> Result<bool> {
        self.with(|sqlite| Ok(sqlite.table_exists(None, name)?))
    }

    pub(super) fn has_any_table(&self) -> Result<bool> {
        self.with(|sqlite| Ok(sqlite.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?))
    }

    /// Makes an empty history of a database without tables.
    pub(super) fn create_tables(&self) -> Result<()> {
        self.migrate()?;
        self.clear_derived()?;
        self.publish_edition()
    }

    /// Brings an empty store, or one of version 2 or later, to the present version.
    pub(super) fn migrate(&self) -> Result<()> {
        let done = (self.version()? - 1).max(0) as usize;
        for (step, version) in MIGRATIONS.iter().zip(2..).skip(done) {
            self.execute_batch(step)?;
            self.execute_batch(&format!("PRAGMA user_version = {version}"))?;
        }
        Ok(())
    }

    /// `None` if the derived tables have to be made again.
    pub fn edition(&self) -> Result<Option<Edition>> {
        self.with(|sqlite| {
            let triggers = "SELECT count(*) FROM sqlite_schema WHERE type = 'trigger' AND sql LIKE '%FROM edition%'";
            if sqlite.prepare_cached(triggers)?.query_row([], |row| row.get::<_, i64>(0))? != DERIVED_TRIGGERS {
                return Ok(None);
            }
            let Ok(mut token) = sqlite.prepare_cached("SELECT token FROM edition WHERE sums_version = ?") else {
                return Ok(None);
            };
            Ok(token.query_row([SUMS_VERSION], |row| row.get(0)).optional()?.map(Edition))
        })
    }

    /// Grows with every row that this connection changes.
    pub fn change_count(&self) -> Result<u64> {
        self.with(|sqlite| Ok(sqlite.total_changes()))
    }

    /// Says that the derived tables agree with the others.
    pub fn publish_edition(&self) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO edition VALUES (1, ?, ?)", (SUMS_VERSION, fastrand::i64(..)))
    }

    pub fn clear_derived(&self) -> Result<()> {
        self.execute_batch(include_str!("derived.sql"))
    }
}
