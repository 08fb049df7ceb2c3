//! Where bundles get their messages from. A snapshot holds sums, and messages stay in history until they are asked for.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use foldhash::HashMap;

use super::pricer::Pricer;
use crate::history::{Page, Store};
use crate::model::message::Key;
use crate::model::opening::Opening;
use crate::model::sums::PageId;

pub struct MessageStore {
    store: Store,
    pub pricer: Arc<Pricer>,
    /// With its edition. The bundles of one page are usually asked for one after another.
    last: Mutex<Option<(u32, Arc<Page>)>>,
    openings: Mutex<HashMap<Key, Arc<Opening>>>,
}

impl MessageStore {
    pub fn new(store: Store, pricer: Arc<Pricer>) -> Self {
        Self { store, pricer, last: Mutex::default(), openings: Mutex::default() }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The one that a record's preface refers to, if any.
    pub fn opening(&self, key: Key) -> Option<Arc<Opening>> {
        if key == Key::NONE {
            return None;
        }
        let mut known = self.openings.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(opening) = known.get(&key) {
            return Some(opening.clone());
        }
        let opening = self.store.opening(key).inspect_err(|error| self.store.note_failure(error)).ok()??;
        Some(known.entry(key).or_insert(opening.into()).clone())
    }

    pub(super) fn page(&self, id: PageId, edition: u32) -> Result<Arc<Page>> {
        let last = || self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, page)) = last().as_ref().filter(|(known, page)| (*known, page.id) == (edition, id)) {
            return Ok(page.clone());
        }
        let page = Arc::new(self.store.page(id)?.unwrap_or_default());
        *last() = Some((edition, page.clone()));
        Ok(page)
    }

    /// If history has changed since the snapshot, or is damaged, a bundle can have fewer messages than its sum says.
    pub(super) fn page_or_empty(&self, id: PageId, edition: u32) -> Arc<Page> {
        self.page(id, edition).inspect_err(|error| self.store.note_failure(error)).unwrap_or_default()
    }
}

impl fmt::Debug for MessageStore {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("MessageStore").finish_non_exhaustive()
    }
}
