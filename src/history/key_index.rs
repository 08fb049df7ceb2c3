//! Finds the pages that may hold a key, so that a new message meets its copies without history being loaded.
//!
//! The keys are spread over shards by their first bits. A shard is a sorted list of entries, each the next 32 bits of a
//! key and a page. An entry can be out of date or belong to another key, which only loads a page in vain.

use anyhow::Result;

use super::store::Store;
use super::table::{Column, Table};
use crate::model::message::Key;
use crate::model::sums::PageId;
use crate::system::cores;

pub(super) static KEY_INDEX: Table = Table::new("key_index", &["shard", "entries"]);

/// Three years of heavy use make a shard 60 kB, and each new message rewrites three. More shards would slow down the
/// first reading, which writes them all.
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

impl Store {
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
            let entries = self.shard(shard_of(alike[0]))?;
            pages.extend(alike.iter().flat_map(|&key| pages_in(&entries, key)));
        }
        pages.sort_unstable();
        pages.dedup();
        Ok(pages)
    }

    /// Adds keys with their pages, and returns the keys that came more than once or may have been there before.
    pub fn index_keys(&self, mut links: Vec<(Key, PageId)>) -> Result<Vec<Key>> {
        cores::sort_by_key(&mut links, |link| link.0);
        let mut shared = Vec::new();
        let is_empty = self.list::<i64>("SELECT 1 FROM key_index LIMIT 1", [])?.is_empty();
        for alike in links.chunk_by(|one, next| shard_of(one.0) == shard_of(next.0)) {
            let shard = shard_of(alike[0].0);
            let mut entries = if is_empty { Vec::new() } else { self.shard(shard)? };
            let count_before = entries.len();
            for same in alike.chunk_by(|one, next| one.0 == next.0) {
                let key = same[0].0;
                if same.len() > 1 || pages_in(&entries[..count_before], key).next().is_some() {
                    shared.push(key);
                }
                entries.extend(same.iter().map(|&(key, page)| entry(key, page)));
            }
            // This sort merges the two runs that are in order already.
            entries.sort();
            entries.dedup();
            if entries.len() > count_before {
                let bytes: Vec<[u8; 8]> = entries.into_iter().map(u64::to_le_bytes).collect();
                KEY_INDEX.put(self, &[shard.value(), bytes.as_flattened().value()])?;
            }
        }
        Ok(shared)
    }
}
