//! The table of what damage has cost.

use anyhow::Result;

use super::store::Store;
use super::table::{Column, Table};

pub(super) static LOSSES: Table = Table::new("losses", &["kept_in", "what", "has_messages"]);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    /// The name of the file beside history that holds the damaged bytes.
    pub kept_in: String,
    pub what: String,
    /// Whether it may include messages that no log can bring back.
    pub has_messages: bool,
}

impl Store {
    pub(super) fn add_loss(&self, loss: &Loss) -> Result<()> {
        LOSSES.put(self, &[loss.kept_in.value(), loss.what.value(), loss.has_messages.value()])
    }

    pub(super) fn losses(&self) -> Result<Vec<Loss>> {
        LOSSES.select(self, "true", [], |row| {
            Ok(Loss { kept_in: row.get("kept_in")?, what: row.get("what")?, has_messages: row.get("has_messages")? })
        })
    }
}
