//! Gives a reading the shares of its running totals that history does not hold yet.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::threads::ThreadName;
use super::{Ledger, forget};
use crate::model::batch::Batch;
use crate::model::log::Log;
use crate::model::message::Key;
use crate::model::record::Record;
use crate::model::running_total::{RunningTotal, SeenTotal, Shared};
use crate::model::sink::Sink;

impl Ledger<'_> {
    pub(super) fn share_running_totals(&mut self, log: &Log, batch: &mut Batch) -> Result<()> {
        let name = |total: &RunningTotal| ThreadName { agent: log.reader.agent.clone(), id: total.thread().clone() };
        let mut totals = std::mem::take(&mut batch.running_totals);
        totals.sort_by(|one, other| one.thread().cmp(other.thread()));
        let threads: HashSet<ThreadName> = totals.iter().map(name).collect();
        // A copy of this log was read just now, and its shares must be found.
        if !threads.is_disjoint(&self.unsettled_totals) {
            self.settle()?;
        }
        let mut stored = HashMap::<ThreadName, Vec<Record>>::default();
        let addresses = self.records_of_threads(&threads)?;
        for one in self.pages.locate(&addresses)? {
            let is_void = one.page.log == log.id && batch.void_shares.contains(&one.record.origin.thread);
            if one.record.is_share() && one.page.machine.is_none() && !is_void {
                stored.entry(one.thread()).or_default().push(one.record.clone());
            }
        }
        for totals in totals.chunk_by(|one, next| one.thread() == next.thread()) {
            let thread = name(&totals[0]);
            if let ([only], Some(shares)) = (totals, stored.get(&thread)) {
                only.newly_marked(shares).for_each(|share| batch.add(share, Record::merge));
            }
            let forgotten = self.forgotten_under_former_names(&thread, totals, batch)?;
            let known = self.threads.load(&thread)?;
            let has_lost_messages = self.has_forgotten_any && forget::has_lost_messages(self.store, &thread.id)?;
            // Forgotten shares are gone, and only the totals that were seen before still include them.
            if has_lost_messages {
                batch.void_shares.remove(&thread.id);
            }
            for (total, mut shared) in
                totals.iter().zip(Shared::of(totals, stored.get(&thread).map_or(&[], Vec::as_slice)))
            {
                forgotten.get(&total.counter).inspect(|&&seen| shared.add(seen));
                let seen = known.thread.seen_totals.iter().find(|seen| seen.counter == total.counter);
                if let Some(&seen) = seen.filter(|_| has_lost_messages) {
                    shared.include(seen);
                }
                let shares = total.missing_shares(&shared);
                // Calls that came before their tokens get their share later.
                if !shares.is_empty() || seen.is_none() {
                    total.seen().update(&mut batch.thread(&thread.id).seen_totals);
                }
                for share in shares {
                    batch.add(share, Record::merge);
                }
            }
        }
        self.unsettled_totals.extend(threads);
        Ok(())
    }

    /// How far each counter had come under its former name, where the user forgot messages there. That part stays as it
    /// is, so that a new name does not bring them back.
    fn forgotten_under_former_names(
        &mut self,
        thread: &ThreadName,
        totals: &[RunningTotal],
        batch: &mut Batch,
    ) -> Result<HashMap<Key, SeenTotal>> {
        let mut reached = HashMap::default();
        for total in totals {
            if let Some((id, counter)) = &total.former
                && self.has_forgotten_any
                && forget::has_lost_messages(self.store, id)?
            {
                batch.void_shares.remove(id);
                let seen = &self.threads.load(&thread.sibling(id))?.thread.seen_totals;
                reached.extend(seen.iter().find(|seen| seen.counter == *counter).map(|&seen| (total.counter, seen)));
            }
        }
        Ok(reached)
    }
}
