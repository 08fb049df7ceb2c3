//! Puts what a linked machine sends into history.
//!
//! The bookmark is stored in the same transaction as the messages, so no crash or restored backup can part them.

use anyhow::{Result, ensure};

use super::bookmark::Bookmark;
use crate::history::export::Import;
use crate::ingest::tracker::Tracker;
use crate::model::log::Log;
use crate::model::text::Name;

/// What one connection has received so far.
#[derive(Clone)]
pub struct Received {
    machine: Name,
    pub bookmark: Bookmark,
}

impl Received {
    /// What history has of a machine.
    pub fn stored(tracker: &mut Tracker, machine: Name) -> Result<Self> {
        let (_, bookmark) = link_log(tracker, &machine)?;
        Ok(Self { machine, bookmark })
    }

    /// `bookmark` holds for one who has the messages and all that was received before them.
    pub fn and(self, tracker: &mut Tracker, import: &Import, bookmark: Bookmark) -> Result<Self> {
        let (mut link, stored) = link_log(tracker, &self.machine)?;
        ensure!(!stored.is_behind(&self.bookmark), "history has lost some of what was sent, so that is sent again");
        // Another live view has a connection of its own, and may be ahead of this one.
        if stored == self.bookmark || !bookmark.is_behind(&stored) {
            link.cursor.state = bookmark.to_string().into_bytes();
        }
        tracker.change(|ledger| ledger.import_linked(import, &link))?;
        Ok(Self { bookmark, ..self })
    }
}

fn link_log(tracker: &mut Tracker, machine: &Name) -> Result<(Log, Bookmark)> {
    let name = format!("link:{machine}");
    let log = tracker.view(|store| store.log_named(&name))?.unwrap_or_default();
    let bookmark = Bookmark::read(&String::from_utf8_lossy(&log.cursor.state));
    Ok((Log { name: name.into(), machine: Some(machine.clone()), ..log }, bookmark))
}
