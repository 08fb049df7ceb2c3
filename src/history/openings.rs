//! The table of openings. Each is stored once, however many threads began with it.

use anyhow::Result;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::store::Store;
use super::table::{Column, Table};
use crate::model::message::Key;
use crate::model::opening::{Opening, Part};

static OPENINGS: Table = Table::new("openings", &["key", "opening"]);

/// The JSON that history and exports hold.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredOpening {
    client: String,
    rest: Option<String>,
    /// Each is a part, a name that may be empty, and a size in bytes.
    pieces: Vec<(String, String, u32)>,
}

impl StoredOpening {
    pub fn of(opening: &Opening) -> Self {
        let pieces = opening.pieces().iter();
        Self {
            client: opening.client.to_string(),
            rest: opening.rest.as_ref().map(Part::to_string),
            pieces: pieces
                .map(|one| (one.part.to_string(), one.name.as_deref().unwrap_or("").into(), one.bytes))
                .collect(),
        }
    }

    pub fn read(&self) -> Opening {
        let mut opening = Opening::default();
        opening.set_client(&self.client);
        opening.rest = self.rest.as_deref().map(Part::from_key);
        for (part, name, bytes) in &self.pieces {
            opening.add(Part::from_key(part), name, *bytes as usize);
        }
        opening
    }
}

impl Store {
    pub fn add_opening(&self, key: Key, opening: &Opening) -> Result<()> {
        if !self.list::<Key>("SELECT key FROM openings WHERE key = ?", [key])?.is_empty() {
            return Ok(());
        }
        let json = serde_json::to_string(&StoredOpening::of(opening))?;
        OPENINGS.put(self, &[key.value(), json.as_str().value()])
    }

    pub fn opening(&self, key: Key) -> Result<Option<Opening>> {
        let mut found = OPENINGS.select(self, "key = ?", [key], |row| {
            Ok(serde_json::from_slice::<StoredOpening>(row.bytes("opening")?).map_err(|_| row.damage())?.read())
        })?;
        Ok(found.pop())
    }

    /// The names of skills and servers say something of a project, so they go with its last record.
    pub fn remove_unused_openings(&self) -> Result<()> {
        let mut unused: HashSet<Key> = self.list("SELECT key FROM openings", [])?.into_iter().collect();
        for page in self.page_ids()? {
            self.records(page)?.iter().for_each(|record| _ = unused.remove(&record.preface.opening));
        }
        unused.into_iter().try_for_each(|key| self.execute("DELETE FROM openings WHERE key = ?", [key]))
    }
}
