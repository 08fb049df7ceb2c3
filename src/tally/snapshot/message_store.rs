//! Where bundles get their messages from. A snapshot holds sums, and messages stay in history until they are asked for.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use super::pricer::Pricer;
use crate::history::{Page, Store};
use crate::model::sums::PageId;

pub struct MessageStore {
    store: Store,
    pub pricer: Arc<Pricer>,
    /// With its edition. The bundles of one page are usually asked for one after another.
    last: Mutex<Option<(u32, Arc<Page>)>>,
}

impl MessageStore {
    pub fn new(store: Store, pricer: Arc<Pricer>) -> Self {
        Self { store, pricer, last: Mutex::default() }
    }

    pub fn store(&self) -> &Store {
        &self.store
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
