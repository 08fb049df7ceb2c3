//! Turns a counter that an agent updates in place into messages.
//!
//! The total stays exact. Each growth that is seen is shared evenly among the calls made since the last one, so
//! messages that are already stored never change.

use std::sync::Arc;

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
}

#[derive(Clone, Debug)]
pub struct CoveredCall {
    pub origin: Arc<Origin>,
    pub at: Timestamp,
    pub tools: Tools,
}

/// How much of a running total has been turned into messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counted {
    pub counter: Key,
    pub calls: u64,
    pub tokens: Tokens,
}

/// How far a thread's counters have come together, here or in any export.
pub fn reached(all: &[Counted]) -> Tokens {
    let sum = |is_imported: bool| {
        let chosen = all.iter().filter(|counted| (counted.counter == Counted::IMPORTED) == is_imported);
        chosen.fold(Tokens::default(), |sum, counted| sum.plus(counted.tokens))
    };
    sum(false).zip(sum(true), u64::max)
}

impl Counted {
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

impl RunningTotal {
    /// The records for what was added since `before`, and how far that takes the counter.
    pub fn growth(&self, before: Counted) -> (Vec<Record>, Counted) {
        let growth = self.tokens.above(before.tokens);
        let (Some(last), 1..) = (self.calls.last(), growth.total()) else { return (Vec::new(), before) };
        let after = Counted {
            counter: self.counter,
            calls: before.calls.max(self.calls.len() as u64),
            tokens: before.tokens.plus(growth),
        };
        let new_calls = self.calls.get(before.calls as usize..).unwrap_or_default();
        let records = if new_calls.is_empty() {
            let call = CoveredCall { at: self.updated_at.max(last.at), tools: Tools::default(), ..last.clone() };
            share(growth, &[call], |_| self.counter.and_numbers(after.tokens.kinds()))
        } else {
            share(growth, new_calls, |index| self.counter.and_numbers([before.calls + index]))
        };
        let calls = u32::from(!new_calls.is_empty());
        (records.map(|record| Record { message: Message { calls, ..record.message }, ..record }).collect(), after)
    }
}

fn share(tokens: Tokens, calls: &[CoveredCall], key: impl Fn(u64) -> Key) -> std::vec::IntoIter<Record> {
    let count = calls.len() as u64;
    let record = |(call, index): (&CoveredCall, u64)| {
        let own = tokens.map(|all| all / count + u64::from(index < all % count));
        let message = Message { marks: Marks::ESTIMATED_SHARE, ..Message::new(key(index), call.at, own).ok()? };
        Some(Record { tools: call.tools.clone(), ..Record::new(message, call.origin.clone()) })
    };
    calls.iter().zip(0..).filter_map(record).collect::<Vec<_>>().into_iter()
}
