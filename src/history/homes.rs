//! The table of the folders that hold another machine's logs, with that machine's name.

use anyhow::Result;

use super::store::Store;
use super::table::{Column, Table};
use crate::model::text::Name;

static HOMES: Table = Table::new("homes", &["folder", "machine"]);

impl Store {
    /// Each folder with its machine.
    pub fn homes(&self) -> Result<Vec<(Name, Name)>> {
        HOMES.select(self, "true", [], |row| Ok((row.get("folder")?, row.get("machine")?)))
    }

    pub fn put_home(&self, folder: &Name, machine: &Name) -> Result<()> {
        HOMES.put(self, &[folder.value(), machine.value()])
    }

    pub fn delete_home(&self, folder: &str) -> Result<()> {
        self.execute("DELETE FROM homes WHERE folder = ?", [folder])
    }
}
