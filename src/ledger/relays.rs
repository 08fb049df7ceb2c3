//! Finds the calls that one agent made for another, and that both logged.
//!
//! The two logs have no id in common. They agree on each kind of the prompt's tokens, and roughly on the time.

use foldhash::{HashMap, HashSet};

use crate::model::calendar::{MINUTE_MS, SECOND_MS};
use crate::model::message::{Key, Marks, Message};

/// How long after the relayed record's time, which is that of its request, the agent that made the call can log it.
const DELAYS_MS: std::ops::RangeInclusive<i64> = -10 * SECOND_MS..=30 * MINUTE_MS;

/// By which the two records meet. The output is left out, because one log can lack its final count.
pub fn key(message: &Message) -> Option<Key> {
    let prompt = [message.tokens.input, message.tokens.cache_read, message.tokens.cache_write];
    let may_meet = message.has(Marks::EMBEDDED | Marks::RELAYED) && message.tokens.prompt() > 0;
    may_meet.then(|| Key::of("relay").and_numbers(prompt.map(u64::from)))
}

/// The indexes of the relayed messages that another of the messages stands for. Each stands for one at the most.
pub fn repeats(messages: &[&Message]) -> HashSet<usize> {
    let mut in_order: Vec<usize> = (0..messages.len()).filter(|&index| key(messages[index]).is_some()).collect();
    in_order.sort_by_key(|&index| (messages[index].at, messages[index].key));
    let (relayed, own): (Vec<usize>, Vec<usize>) =
        in_order.into_iter().partition(|&index| messages[index].has(Marks::RELAYED));
    // Latest first, so that the earliest is the one to be popped.
    let mut unmatched = HashMap::<Option<Key>, Vec<&Message>>::default();
    own.into_iter().rev().for_each(|index| unmatched.entry(key(messages[index])).or_default().push(messages[index]));
    let finds_its_call = |&index: &usize| {
        let Some(calls) = unmatched.get_mut(&key(messages[index])) else { return false };
        let delay_ms = |call: &Message| call.at.millis_since(messages[index].at);
        while calls.pop_if(|call| delay_ms(call) < *DELAYS_MS.start()).is_some() {}
        calls.pop_if(|call| DELAYS_MS.contains(&delay_ms(call))).is_some()
    };
    relayed.into_iter().filter(finds_its_call).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::calendar::Timestamp;
    use crate::model::message::Tokens;

    fn call(marks: Marks, second: i64, input: u64) -> Message {
        let at = Timestamp::from_seconds(1_800_000_000 + second).unwrap();
        Message { marks, ..Message::new(Key(second as u64), at, Tokens { input, ..Tokens::default() }).unwrap() }
    }

    #[test]
    fn a_call_stands_for_one_relayed_record_of_its_size_and_time() {
        let messages = [
            call(Marks::RELAYED, 0, 100),
            call(Marks::RELAYED, 2, 100),
            call(Marks::EMBEDDED, 5, 100),
            call(Marks::RELAYED, 10, 200),
            call(Marks::EMBEDDED, 11, 201),
            call(Marks::empty(), 12, 200),
            call(Marks::EMBEDDED, 9000, 200),
        ];
        assert_eq!(repeats(&messages.each_ref()), HashSet::from_iter([0]));
    }
}
