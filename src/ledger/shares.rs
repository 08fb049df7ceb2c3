//! Keeps a running total exact when several histories have shared it out.
//!
//! How a total is shared depends on when it was read, so an import can bring other shares of the same total. If one
//! machine's shares add up to the whole, they count. Otherwise each call gets the largest share that it has anywhere,
//! and the latest are cut down until all add up to the total.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::Ledger;
use super::pages::Address;
use super::threads::ThreadName;
use crate::history::{Page, Verdict};
use crate::model::message::{Key, Marks, Tokens};
use crate::model::record::Record;
use crate::model::running_total;
use crate::model::text::Name;

/// All shares of a thread that an import speaks of.
pub(super) struct Contest {
    thread: ThreadName,
    shares: Vec<Address>,
}

/// One machine's share for each call.
type Sharing = HashMap<Key, Tokens<u32>>;

fn sum(sharing: &Sharing) -> Tokens {
    sharing.values().fold(Tokens::default(), |sum, share| sum.plus(share.wide()))
}

fn is_share(record: &Record) -> bool {
    record.message.has(Marks::ESTIMATED_SHARE)
}

impl Ledger<'_> {
    /// Those that a new or changed record, or one of these, has a part in.
    pub(super) fn contests(&mut self, related: &[Address]) -> Result<Vec<Contest>> {
        let changed = self.pages.unjudged().flat_map(|(page, slots)| slots.iter().map(move |&slot| (page, slot)));
        let related = related.iter().map(|address| (self.pages.get(address.page), address.slot));
        let mut shares: Vec<(&Page, &Record)> = changed
            .chain(related)
            .map(|(page, slot)| (page, &page.records[slot]))
            .filter(|(_, record)| is_share(record))
            .collect();
        shares.dedup_by(|one, next| Arc::ptr_eq(&one.1.origin, &next.1.origin));
        let threads: HashSet<ThreadName> =
            shares.into_iter().map(|(page, record)| ThreadName::of(page, record)).collect();

        let mut contests = Vec::new();
        for thread in threads {
            if self.threads.load(&thread)?.notes.iter().any(|note| note.is_imported) {
                contests.push(Contest { shares: self.shares_of(&thread)?, thread });
            }
        }
        Ok(contests)
    }

    fn shares_of(&mut self, thread: &ThreadName) -> Result<Vec<Address>> {
        let mut shares = Vec::new();
        for id in self.store.pages_with([thread.index_key()])? {
            let page = self.pages.load(id)?;
            let is_own = |record: &Record| is_share(record) && ThreadName::of(page, record) == *thread;
            let slots = (0..page.records.len()).filter(|&slot| is_own(&page.records[slot]));
            shares.extend(slots.map(|slot| Address { page: id, slot }));
        }
        Ok(shares)
    }

    pub(super) fn contested_keys(&self, contests: &[Contest]) -> HashSet<Key> {
        let shares = contests.iter().flat_map(|contest| &contest.shares);
        shares.map(|share| self.pages.get(share.page).records[share.slot].message.key).collect()
    }

    /// The shares must have been judged anew just before.
    pub(super) fn cut_to_total(&mut self, contest: &Contest) {
        let sharings = self.sharings(contest);
        let mut left = self.highest_total(contest, &sharings);
        // This machine's shares fall short of its own total only by what the user has had it forget.
        let has_read_all = self.threads.get(&contest.thread).local_running_total() == left;
        let local = sharings.get(&None).filter(|_| has_read_all);
        let whole = sharings.values().find(|sharing| sum(sharing) == left).or(local);
        let counted =
            |&address: &Address| Some((address, self.pages.get(address.page).counted_at(address.slot)?.clone()));
        let mut shares: Vec<(Address, Record)> = contest.shares.iter().filter_map(counted).collect();
        shares.sort_by_key(|(_, share)| (share.message.at, share.message.key));
        for (address, mut share) in shares {
            let kept = match whole {
                Some(whole) => whole.get(&share.message.key).copied().unwrap_or_default(),
                None => share.message.tokens.zip(left, |count, left| count.min(left.try_into().unwrap_or(u32::MAX))),
            };
            left = left.above(kept.wide());
            if kept != share.message.tokens {
                share.message.set_share(kept);
                let counts_as = (kept.total() > 0 || share.message.calls > 0).then(|| Box::new(share));
                self.pages.set_verdict(address, Some(Verdict { counts_as, is_close: false }));
            }
        }
    }

    /// By machine, with this one first.
    fn sharings(&self, contest: &Contest) -> BTreeMap<Option<Name>, Sharing> {
        let mut sharings = BTreeMap::<Option<Name>, Sharing>::new();
        for share in &contest.shares {
            let page = self.pages.get(share.page);
            let message = &page.records[share.slot].message;
            sharings.entry(page.machine.clone()).or_default().insert(message.key, message.tokens);
        }
        sharings
    }

    /// Where an export does not state the total, it is at least what any machine's shares add up to, and at least the
    /// sum of each call's smallest share.
    fn highest_total(&self, contest: &Contest, sharings: &BTreeMap<Option<Name>, Sharing>) -> Tokens {
        let known = self.threads.get(&contest.thread);
        known.running_total().unwrap_or_else(|| {
            let mut smallest = Sharing::default();
            for (&key, &tokens) in sharings.values().flatten() {
                smallest.entry(key).and_modify(|least| *least = least.zip(tokens, u32::min)).or_insert(tokens);
            }
            let stated = running_total::reached(&known.thread.counted);
            sharings.values().chain([&smallest]).map(sum).fold(stated, |most, sum| most.zip(sum, u64::max))
        })
    }
}
