//! Finds the pages that may hold a key, so that a new message meets its copies without history being loaded.
//!
//! The keys are spread over shards by their first bits. A shard is a list of entries, each the next 32 bits of a
//! key and a page. An entry can be out of date or belong to another key, which only loads a page in vain.
//!
//! A stored shard is sorted but for its last few entries, and ends in zeros. A new entry takes the place of a zero, so
//! that only the end of the shard is written.

use anyhow::Result;

use super::store::Store;
use super::table::{Column, Table};
use crate::model::message::Key;
use crate::model::sums::PageId;

pub(super) static KEY_INDEX: Table = Table::new("key_index", &["shard", "entries"]);

/// Three years of heavy use make a shard 60 kB. More shards would slow down the first reading, which writes them all.
const SHARD_BITS: u32 = 10;

fn shard_of(key: Key) -> u32 {
    (key.0 >> (64 - SHARD_BITS)) as u32
}

fn entry(key: Key, page: PageId) -> u64 {
    (key.0 << SHARD_BITS) & !u64::from(u32::MAX) | u64::from(page.0)
}

fn pages_in(entries: &[u64], key: Key) -> impl Iterator<Item = PageId> {
    let first = entries.partition_point(|&known| known < entry(key, PageId(0)));
    let own = entries[first..].iter().take_while(move |&&known| known <= entry(key, PageId(u32::MAX)));
    own.map(|&known| PageId(known as u32))
}

fn sorted(stored: &[u64]) -> Vec<u64> {
    let mut entries: Vec<u64> = stored.iter().copied().filter(|&entry| entry != 0).collect();
    // This sort merges the runs that are in order already.
    entries.sort();
    entries
}

/// Makes room for some more if these do not fit.
fn add_entries(stored: &mut Vec<u64>, new: &[u64]) {
    let used = stored.iter().rposition(|&entry| entry != 0).map_or(0, |last| last + 1);
    match stored.get_mut(used..used + new.len()) {
        Some(room) => room.copy_from_slice(new),
        None => {
            *stored = sorted(&[stored, new].concat());
            stored.resize(stored.len() + (stored.len() / 8).min(64), 0);
        }
    }
}

impl Store {
    /// As it is stored.
    fn shard(&self, shard: u32) -> Result<Vec<u64>> {
        let mut found = KEY_INDEX.select(self, "shard = ?", [shard], |row| {
            Ok(row.bytes("entries")?.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
        })?;
        Ok(found.pop().unwrap_or_default())
    }

    /// In order, each once.
    pub fn pages_with(&self, keys: impl IntoIterator<Item = Key>) -> Result<Vec<PageId>> {
        let mut keys: Vec<Key> = keys.into_iter().collect();
        keys.sort_unstable();
        keys.dedup();
        let mut pages = Vec::new();
        for alike in keys.chunk_by(|&one, &next| shard_of(one) == shard_of(next)) {
            let entries = sorted(&self.shard(shard_of(alike[0]))?);
            pages.extend(alike.iter().flat_map(|&key| pages_in(&entries, key)));
        }
        pages.sort_unstable();
        pages.dedup();
        Ok(pages)
    }

    /// Adds keys with their pages, and returns the keys that came more than once or may have been there before.
    pub fn index_keys(&self, mut links: Vec<(Key, PageId)>) -> Result<Vec<Key>> {
        links.sort_unstable();
        let mut shared = Vec::new();
        for alike in links.chunk_by(|one, next| shard_of(one.0) == shard_of(next.0)) {
            let shard = shard_of(alike[0].0);
            let mut stored = self.shard(shard)?;
            let (known, mut new) = (sorted(&stored), Vec::new());
            for same in alike.chunk_by(|one, next| one.0 == next.0) {
                let key = same[0].0;
                if same.len() > 1 || pages_in(&known, key).next().is_some() {
                    shared.push(key);
                }
                new.extend(same.iter().map(|&(key, page)| entry(key, page)));
            }
            new.dedup();
            new.retain(|entry| known.binary_search(entry).is_err());
            if !new.is_empty() {
                add_entries(&mut stored, &new);
                let bytes: Vec<[u8; 8]> = stored.into_iter().map(u64::to_le_bytes).collect();
                KEY_INDEX.update(self, &[shard.value(), bytes.as_flattened().value()])?;
            }
        }
        Ok(shared)
    }
}
