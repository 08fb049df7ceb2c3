//! The table of the hashes of what the user removed, by which logs are kept from bringing it back.

use anyhow::Result;

use super::store::Store;
use super::table::{Column, Table};
use crate::model::message::Key;

pub(super) static FORGOTTEN: Table = Table::new("forgotten", &["key"]);

impl Store {
    pub fn add_forgotten(&self, keys: impl IntoIterator<Item = Key>) -> Result<()> {
        let mut keys: Vec<Key> = keys.into_iter().collect();
        keys.sort_unstable_by_key(|key| key.0.cast_signed());
        keys.iter().try_for_each(|key| FORGOTTEN.put(self, &[key.value()]))
    }

    pub fn has_forgotten_any(&self) -> Result<bool> {
        Ok(!self.list::<Key>("SELECT key FROM forgotten LIMIT 1", [])?.is_empty())
    }

    pub fn is_forgotten(&self, key: Key) -> Result<bool> {
        Ok(!self.list::<Key>("SELECT key FROM forgotten WHERE key = ?", [key])?.is_empty())
    }
}
