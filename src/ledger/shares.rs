//! Keeps a running total exact when several histories have shared it out.
//!
//! Histories that saw different totals on the way have different shares of the same total. If one machine's shares add
//! up to the whole, they count. Otherwise each call gets the largest share that it has anywhere, and the latest are cut
//! down until all add up to the total.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::threads::Known;
use crate::model::message::{Key, Tokens};
use crate::model::record::Record;
use crate::model::running_total;
use crate::model::text::Name;

/// One machine's share for each call.
type Sharing = HashMap<Key, Tokens<u32>>;

/// The stored shares of one thread, by machine. This machine is `None`, and so comes first.
pub type Sharings = BTreeMap<Option<Name>, Sharing>;

fn sum(sharing: &Sharing) -> Tokens {
    sharing.values().fold(Tokens::default(), |sum, share| sum.plus(share.wide()))
}

/// `shares` has each call's largest share, oldest first.
pub fn cut_to_total<'a>(shares: impl Iterator<Item = &'a mut Record>, sharings: &Sharings, thread: &Known) {
    let mut left = highest_total(sharings, thread);
    // This machine's shares fall short of its own total by what was forgotten, which an import may have brought back.
    let has_every_call = |local: &&Sharing| sharings.values().flatten().all(|(key, _)| local.contains_key(key));
    let local = sharings.get(&None).filter(|_| thread.local_running_total() == left).filter(has_every_call);
    let whole = sharings.values().find(|sharing| sum(sharing) == left).or(local);
    for Record { message, .. } in shares {
        let kept = match whole {
            Some(whole) => whole.get(&message.key).copied().unwrap_or_default(),
            None => message.tokens.zip(left, |count, left| count.min(left.try_into().unwrap_or(u32::MAX))),
        };
        left = left.above(kept.wide());
        message.set_counts(kept);
    }
}

/// Old exports do not state the total, and damage can take what was stated. It is then at least what any machine's
/// shares add up to, and at least the sum of each call's smallest share.
fn highest_total(sharings: &Sharings, thread: &Known) -> Tokens {
    let is_stated = |machine: &Option<Name>| {
        thread.notes.iter().any(|note| note.is_imported == machine.is_some() && !note.thread.seen_totals.is_empty())
    };
    thread.running_total().filter(|_| sharings.keys().all(is_stated)).unwrap_or_else(|| {
        let mut smallest = Sharing::default();
        for (&key, &tokens) in sharings.values().flatten() {
            smallest.entry(key).and_modify(|least| *least = least.zip(tokens, u32::min)).or_insert(tokens);
        }
        let stated = running_total::reached(&thread.thread.seen_totals);
        sharings.values().chain([&smallest]).map(sum).fold(stated, |most, sum| most.zip(sum, u64::max))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::Note;
    use crate::ledger::testing::record;
    use crate::model::log::LogId;
    use crate::model::running_total::SeenTotal;
    use crate::model::thread::Thread;

    /// From each call's output here and on another machine, and the totals that each has stated.
    fn cut(outputs: [&[u32]; 2], stated: [Option<u64>; 2]) -> Vec<u32> {
        let mut shares = BTreeMap::new();
        let (mut sharings, mut notes) = (Sharings::new(), Vec::new());
        for ((outputs, stated), machine) in outputs.into_iter().zip(stated).zip([None, Some(Name::from("box"))]) {
            for (&output, second) in outputs.iter().zip(0..) {
                let share = record("a", second, output.into());
                sharings.entry(machine.clone()).or_default().insert(share.message.key, share.message.tokens);
                shares.entry(second).or_insert(share.clone()).merge(&share);
            }
            let Some(output) = stated else { continue };
            let counter = if machine.is_some() { SeenTotal::IMPORTED } else { Key(1) };
            let seen_totals = vec![SeenTotal { counter, calls: 0, tokens: Tokens { output, ..Tokens::default() } }];
            let (thread, is_imported) = (Thread { seen_totals, ..Thread::new("a") }, machine.is_some());
            let log = LogId::default();
            notes.push(Note { log, agent: "ant".into(), thread, is_imported, has_records: true, written_ms: 0 });
        }
        cut_to_total(shares.values_mut(), &sharings, &Known::of(&"a".into(), notes));
        shares.values().map(|share| share.message.tokens.output).collect()
    }

    #[test]
    fn the_shares_of_a_machine_that_has_the_whole_total_count_with_or_without_stated_totals() {
        for stated in [[Some(10), Some(12)], [Some(10), None], [None, Some(12)], [None, None]] {
            assert_eq!(cut([&[1, 9], &[4, 4, 4]], stated), [4, 4, 4]);
        }
        assert_eq!(cut([&[1, 9], &[5, 5]], [Some(10), Some(10)]), [1, 9]);
    }

    #[test]
    fn parts_of_several_sharings_never_exceed_the_total() {
        assert_eq!(cut([&[8], &[4, 4]], [Some(8), Some(11)]), [8, 3]);
    }
}
