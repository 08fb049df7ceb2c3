//! Turns a counter that an agent updates in place into messages.
//!
//! A reading compares the total that it sees with the shares that history holds, and shares what is missing evenly among
//! the calls that have none. So stored shares never change, and those that damage took come back.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::calendar::Timestamp;
use super::message::{Key, Marks, Message, Tokens};
use super::record::{Origin, Record, Tools};

#[derive(Clone, Debug)]
pub struct RunningTotal {
    pub counter: Key,
    pub tokens: Tokens,
    /// Oldest first. There is at least one.
    pub calls: Vec<CoveredCall>,
    pub updated_at: Timestamp,
    /// For each of its shares.
    pub marks: Marks,
    /// The thread and the counter under which an older rule may have stored it.
    pub former: Option<(Arc<str>, Key)>,
}

#[derive(Clone, Debug)]
pub struct CoveredCall {
    pub origin: Arc<Origin>,
    pub at: Timestamp,
    pub tools: Tools,
}

/// The furthest that a counter was seen to come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SeenTotal {
    pub counter: Key,
    pub calls: u64,
    pub tokens: Tokens,
}

/// The part of a running total that has been shared out already.
#[derive(Clone, Debug, Default)]
pub struct Shared {
    tokens: Tokens,
    /// The numbers of the calls that have a share.
    calls: HashSet<u64>,
}

/// How far a thread's counters have come together, here or in any export.
pub fn reached(all: &[SeenTotal]) -> Tokens {
    let sum = |is_imported: bool| {
        let chosen = all.iter().filter(|seen| (seen.counter == SeenTotal::IMPORTED) == is_imported);
        chosen.fold(Tokens::default(), |sum, seen| sum.plus(seen.tokens))
    };
    sum(false).zip(sum(true), u64::max)
}

impl SeenTotal {
    /// Stands for all counters of a thread, as an export gives them.
    pub const IMPORTED: Key = Key::NONE;

    /// Keeps the furthest that each counter has come.
    pub fn update(self, all: &mut Vec<Self>) {
        match all.iter_mut().find(|known| known.counter == self.counter) {
            Some(known) => {
                known.calls = known.calls.max(self.calls);
                known.tokens = known.tokens.zip(self.tokens, u64::max);
            }
            None => all.push(self),
        }
    }
}

impl Shared {
    /// What the stored shares of a thread, in the order of their making, hold of each of its totals.
    pub fn of(totals: &[RunningTotal], shares: &[Record]) -> Vec<Self> {
        let mut calls = HashMap::default();
        for (owner, total) in totals.iter().enumerate() {
            // A log that was cut short lists fewer calls than were stored.
            let count = total.calls.len().max(shares.len()) as u64;
            calls.extend((0..count).map(|number| (call_key(total.counter, number), (owner, number))));
        }
        let mut all = vec![Self::default(); totals.len()];
        for Record { message, origin, .. } in shares {
            let tokens = message.tokens.wide();
            let owner = match calls.get(&message.key) {
                Some(&(owner, number)) => all[owner].calls.insert(number).then_some(owner),
                // Its key names its counter only as long as no earlier share is missing.
                None if message.calls == 0 => (0..totals.len())
                    .find(|&owner| message.key == growth_key(totals[owner].counter, all[owner].tokens.plus(tokens)))
                    .or_else(|| totals.iter().position(|total| total.has_route(origin))),
                None => None,
            };
            if let Some(owner) = owner {
                all[owner].tokens = all[owner].tokens.plus(tokens);
            }
        }
        all
    }

    /// Adds what was shared out under the counter's former name.
    pub fn add(&mut self, seen: SeenTotal) {
        self.include(SeenTotal { tokens: self.tokens.plus(seen.tokens), ..seen });
    }

    /// Takes all that was seen of a counter for shared out. That keeps forgotten shares from being made again.
    pub fn include(&mut self, seen: SeenTotal) {
        self.tokens = self.tokens.zip(seen.tokens, u64::max);
        self.calls.extend(0..seen.calls);
    }
}

impl RunningTotal {
    /// That of all its calls.
    pub fn thread(&self) -> &Arc<str> {
        &self.calls[0].origin.thread
    }

    pub fn seen(&self) -> SeenTotal {
        SeenTotal { counter: self.counter, calls: self.calls.len() as u64, tokens: self.tokens }
    }

    /// The records for all that the total holds beyond `shared`.
    pub fn missing_shares(&self, shared: &Shared) -> Vec<Record> {
        let missing = self.tokens.above(shared.tokens);
        let (Some(last), 1..) = (self.calls.last(), missing.total()) else { return Vec::new() };
        let calls: Vec<_> = (0..).zip(&self.calls).filter(|(number, _)| !shared.calls.contains(number)).collect();
        if calls.is_empty() {
            let call = CoveredCall { at: self.updated_at.max(last.at), tools: Tools::default(), ..last.clone() };
            let key = |counter| growth_key(counter, shared.tokens.plus(missing));
            return Vec::from_iter(self.share(&call, key, missing, 0));
        }
        let count = calls.len() as u64;
        let share = |((number, call), place): ((u64, &CoveredCall), u64)| {
            let tokens = missing.map(|all| all / count + u64::from(place < all % count));
            self.share(call, |counter| call_key(counter, number), tokens, 1)
        };
        calls.into_iter().zip(0..).filter_map(share).collect()
    }

    /// The stored shares that lack its marks, with them. A total that once had several calls keeps what was known then.
    pub fn newly_marked<'a>(&self, shares: &'a [Record]) -> impl Iterator<Item = Record> + use<'a> {
        let marks = self.marks.when(shares.iter().filter(|share| share.message.calls > 0).count() == 1);
        let unmarked = shares.iter().filter(move |share| !share.message.marks.contains(marks));
        unmarked.map(move |share| Record {
            message: Message { marks: share.message.marks | marks, ..share.message },
            ..share.clone()
        })
    }

    fn has_route(&self, origin: &Origin) -> bool {
        self.calls.iter().any(|call| call.origin.model == origin.model && call.origin.provider == origin.provider)
    }

    /// `key` makes the share's key of a counter's.
    fn share(&self, call: &CoveredCall, key: impl Fn(Key) -> Key, tokens: Tokens, calls: u32) -> Option<Record> {
        // It joins a copy that an old export has under the former name, but not another total of that former name.
        let alias = self.former.as_ref().map_or(Key::NONE, |(_, counter)| key(*counter));
        let marks = self.marks | Marks::ESTIMATED_SHARE | Marks::OWN_REQUEST.when(self.former.is_some());
        let message = Message { calls, marks, alias, ..Message::new(key(self.counter), call.at, tokens).ok()? };
        Some(Record { tools: call.tools.clone(), ..Record::new(message, call.origin.clone()) })
    }
}

fn call_key(counter: Key, number: u64) -> Key {
    counter.and_numbers([number])
}

/// For growth that came without a new call, and took the counter so far.
fn growth_key(counter: Key, reached: Tokens) -> Key {
    counter.and_numbers(reached.kinds())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::record::Place;

    fn total(counter: u64, calls: usize, output: u64) -> RunningTotal {
        let origin = Arc::new(Place { thread: "a", model: "m", ..Place::default() }.to_origin());
        let call = CoveredCall { origin, at: Timestamp::default(), tools: Tools::default() };
        let tokens = Tokens { output, ..Tokens::default() };
        RunningTotal {
            counter: Key(counter),
            tokens,
            calls: vec![call; calls],
            updated_at: Timestamp::default(),
            marks: Marks::empty(),
            former: None,
        }
    }

    /// Stores what a reading adds, and returns the output of each new share.
    fn read(totals: &[RunningTotal], stored: &mut Vec<Record>) -> Vec<u32> {
        let shared = Shared::of(totals, stored);
        let new: Vec<Record> = totals.iter().zip(&shared).flat_map(|(one, held)| one.missing_shares(held)).collect();
        stored.extend(new.clone());
        new.iter().map(|share| share.message.tokens.output).collect()
    }

    #[test]
    fn lost_shares_come_back_and_the_others_stay() {
        let mut stored = Vec::new();
        assert_eq!(read(&[total(1, 2, 101)], &mut stored), [51, 50]);
        assert_eq!(read(&[total(1, 2, 110)], &mut stored), [9]);
        assert_eq!(read(&[total(1, 3, 1000)], &mut stored), [890]);
        stored.drain(..2);
        assert_eq!(read(&[total(1, 3, 1000)], &mut stored), [51, 50]);
        assert!(read(&[total(1, 3, 1000)], &mut stored).is_empty());
        assert!(read(&[total(1, 1, 1000)], &mut stored).is_empty(), "a transcript that was cut short");
    }

    #[test]
    fn two_counters_of_one_model_keep_their_growth_apart() {
        let mut stored = Vec::new();
        assert_eq!(read(&[total(1, 1, 10), total(2, 1, 20)], &mut stored), [10, 20]);
        assert_eq!(read(&[total(1, 1, 10), total(2, 1, 25)], &mut stored), [5]);
        assert_eq!(read(&[total(1, 1, 13), total(2, 1, 25)], &mut stored), [3]);
    }
}
