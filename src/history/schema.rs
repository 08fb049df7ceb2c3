//! The store's version, and the steps from one version to the next.

use anyhow::{Result, ensure};
use rusqlite::OptionalExtension;

use super::store::Store;
use super::trouble::Newer;

/// Version 1 had other tables altogether, and is converted by `version1.rs`. Each entry here makes the next version,
/// starting with 2. An added column is null in old rows, which leaves their checksums as they are. A new table needs
/// a rowid and a `checksum`, and its `Table` lists the other columns in their order here.
const MIGRATIONS: &[&str] = &[
    include_str!("schema.sql"),
    // What brings a loss back: so many records of a log in a span of time, or what the log says of a thread.
    "ALTER TABLE losses ADD log INTEGER;
     ALTER TABLE losses ADD first_at INTEGER;
     ALTER TABLE losses ADD last_at INTEGER;
     ALTER TABLE losses ADD record_count INTEGER;
     ALTER TABLE losses ADD thread TEXT;",
    "ALTER TABLE logs ADD failure TEXT;
     CREATE INDEX failed_logs ON logs (failure) WHERE failure IS NOT NULL;",
    // A row now holds all readings of a window.
    "ALTER TABLE limits ADD account TEXT;
     ALTER TABLE limits ADD scope TEXT;
     ALTER TABLE limits ADD machine TEXT;
     ALTER TABLE limits ADD names_all INTEGER;
     ALTER TABLE limits ADD earlier BLOB;
     CREATE INDEX limits_by_reset ON limits (resets_at);",
    "CREATE TABLE openings (key INTEGER PRIMARY KEY, opening TEXT NOT NULL, checksum INTEGER NOT NULL);",
    "ALTER TABLE threads ADD forgotten_until INTEGER;
     CREATE TABLE homes (folder TEXT NOT NULL UNIQUE, machine TEXT NOT NULL, checksum INTEGER NOT NULL);",
];

pub const STORE_VERSION: i64 = 1 + MIGRATIONS.len() as i64;

/// Raise this when the derived tables change shape, or when the same records would give other sums.
const SUMS_VERSION: i64 = 6;
const DERIVED_TRIGGERS: i64 = 4;

/// Differs after each change to history, also when an older copy is put in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edition(i64);

impl Edition {
    /// The upper half counts changes, from a random start. The lower half is random.
    fn count(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// Whether history seems only to have gone on from there, as against having been restored or repaired.
    pub fn follows(self, earlier: Self) -> bool {
        (1..10_000).contains(&self.count().wrapping_sub(earlier.count()))
    }
}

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
        self.migrate_to(STORE_VERSION)
    }

    pub(super) fn migrate_to(&self, last: i64) -> Result<()> {
        let done = (self.version()? - 1).max(0) as usize;
        for (step, version) in MIGRATIONS.iter().zip(2..=last).skip(done) {
            self.execute_batch(step)?;
            self.execute_batch(&format!("PRAGMA user_version = {version}"))?;
        }
        Ok(())
    }

    /// `None` if the derived tables have to be made again.
    pub fn edition(&self) -> Result<Option<Edition>> {
        let stored = self.with(|sqlite| {
            let Ok(mut query) = sqlite.prepare_cached("SELECT sums_version, token FROM edition") else {
                return Ok(None);
            };
            Ok(query.query_row([], |row| Ok((row.get::<_, i64>(0)?, Edition(row.get(1)?)))).optional()?)
        })?;
        let Some((sums_version, edition)) = stored else { return Ok(None) };
        // Two releases would otherwise make each other's sums anew at every change.
        ensure!(sums_version <= SUMS_VERSION || !self.is_file(), Newer(format!("sums of version {sums_version}")));
        let triggers = "SELECT count(*) FROM sqlite_schema WHERE type = 'trigger' AND sql LIKE '%FROM edition%'";
        let is_whole = self.list::<i64>(triggers, [])? == [DERIVED_TRIGGERS];
        Ok((sums_version == SUMS_VERSION && is_whole).then_some(edition))
    }

    /// Grows with every row that this connection changes.
    pub fn change_count(&self) -> Result<u64> {
        self.with(|sqlite| Ok(sqlite.total_changes()))
    }

    /// Says that the derived tables agree with the others.
    pub fn publish_edition(&self) -> Result<()> {
        let before = self.list("SELECT token FROM edition", [])?.pop().map(Edition);
        let count = before.map_or_else(|| fastrand::u32(..), |before| before.count().wrapping_add(1));
        let token = i64::from(count) << 32 | i64::from(fastrand::u32(..));
        self.execute("INSERT OR REPLACE INTO edition VALUES (1, ?, ?)", (SUMS_VERSION, token))
    }

    pub fn clear_derived(&self) -> Result<()> {
        self.execute_batch(include_str!("derived.sql"))
    }
}
