//! Counts a call once where a session has records of it that share no id, such as a sum and its parts.
//!
//! A record gives way only to records that history really has, and a sum only by as much as those hold. So the result
//! depends neither on when a log was read nor on which part of a session an import brought.

use crate::model::calendar::SECOND_MS;
use crate::model::message::{Marks, Tokens};
use crate::model::overlap::{Overlap, Parts, Total};
use crate::model::record::Record;

/// Two records of one call in a thread are this far apart at the most, if their counts differ.
const SAME_MOMENT_MS: i64 = SECOND_MS;
/// The same if they have the same output.
const SAME_CALL_MS: i64 = 10 * SECOND_MS;

#[derive(Clone, Copy, Default)]
struct Amount {
    tokens: Tokens,
    calls: u64,
}

impl Amount {
    fn of(record: &Record) -> Self {
        Self { tokens: record.message.tokens.wide(), calls: record.message.calls.into() }
    }

    fn plus(self, other: Self) -> Self {
        Self { tokens: self.tokens.plus(other.tokens), calls: self.calls.saturating_add(other.calls) }
    }
}

/// What each of a session's messages counts as, if it counts. They come oldest first, and a sum after its parts.
pub fn resolve(messages: &[Record]) -> Vec<Option<Record>> {
    let reaches_far = |one: &&Record| matches!(one.overlap.as_deref(), Some(Overlap::Sum(_) | Overlap::HandedOver));
    let far_reaching: Vec<&Record> = messages.iter().filter(reaches_far).collect();
    let mut counted: Vec<Option<Record>> = Vec::with_capacity(messages.len());
    // For each message, what its own parts hold.
    let mut within: Vec<Amount> = Vec::with_capacity(messages.len());
    for (index, record) in messages.iter().enumerate() {
        let mut parts = Amount::default();
        counted.push(match record.overlap.as_deref() {
            Some(Overlap::HandedOver) => None,
            Some(Overlap::Call) if has_better_record(record, messages) => None,
            Some(Overlap::Sum(total)) => {
                let first = messages[..index].partition_point(|earlier| earlier.message.at < total.from);
                for part in (first..index).filter(|&part| is_part(&messages[part], record, total)) {
                    parts = parts.plus(counted[part].as_ref().map_or_default(Amount::of));
                    // A subagent's own subagents are not named, while an earlier sum's parts lie in the same span.
                    if matches!(total.parts, Parts::Subagents(_)) {
                        parts = parts.plus(within[part]);
                    }
                }
                rest(record, total, parts)
            }
            _ if far_reaching.iter().any(|other| is_replaced_by(record, other)) => None,
            _ => Some(record.clone()),
        });
        within.push(parts);
    }
    counted
}

fn has_better_record(record: &Record, messages: &[Record]) -> bool {
    let own = &record.message;
    let first = messages.partition_point(|other| other.message.at < own.at.plus(-SAME_CALL_MS));
    let near = messages[first..].iter().take_while(|other| other.message.at <= own.at.plus(SAME_CALL_MS));
    let is_better = |other: &&Record| match other.overlap.as_deref() {
        None => !other.message.has(Marks::COARSE),
        Some(Overlap::Call) => own.has(Marks::OUTPUT_ONLY) && !other.message.has(Marks::OUTPUT_ONLY),
        Some(_) => false,
    };
    near.filter(is_better).any(|other| {
        other.message.tokens.output == own.tokens.output
            || other.origin.thread == record.origin.thread
                && other.message.at.millis_since(own.at).abs() <= SAME_MOMENT_MS
    })
}

/// Whether a later sum has a call of which only the output is known, or another agent has the call behind a share.
fn is_replaced_by(record: &Record, other: &Record) -> bool {
    let (own, at) = (&record.origin, record.message.at);
    match other.overlap.as_deref() {
        Some(Overlap::Sum(total)) => {
            record.message.has(Marks::OUTPUT_ONLY) && (total.from..=other.message.at).contains(&at)
        }
        Some(Overlap::HandedOver) => {
            record.message.has(Marks::ESTIMATED_SHARE)
                && at >= other.message.at
                && (&own.thread, &own.model, &own.provider)
                    == (&other.origin.thread, &other.origin.model, &other.origin.provider)
        }
        _ => false,
    }
}

/// For a message within the span of the sum.
fn is_part(part: &Record, sum: &Record, total: &Total) -> bool {
    let has_same_model = part.origin.model == sum.origin.model;
    match &total.parts {
        Parts::Session => true,
        Parts::Model => has_same_model && !part.message.has(Marks::COMPACTION | Marks::OUTPUT_ONLY | Marks::SUBTOTAL),
        Parts::Subagents(threads) => has_same_model && threads.contains(&part.origin.thread),
    }
}

/// The record's own counts are the limit. They are below its total's if it came from an export, or if parts were
/// forgotten.
fn rest(sum: &Record, total: &Total, parts: Amount) -> Option<Record> {
    let cut = |own: u32, all: u32, parts: u64| own.min(all.saturating_sub(parts.try_into().unwrap_or(u32::MAX)));
    let mut rest = sum.clone();
    let own_and_all = sum.message.tokens.zip(total.tokens, |own, all| (own, all));
    let tokens = own_and_all.zip(parts.tokens, |(own, all), parts| cut(own, all, parts));
    if tokens != sum.message.tokens {
        rest.message.set_counts(tokens);
    }
    let calls = cut(sum.message.calls, total.calls, parts.calls);
    rest.message.calls = match total.parts {
        // The parts have every call, and only count their tokens in another way.
        Parts::Model if calls == 0 => return None,
        _ => calls.max(1),
    };
    (tokens.total() > 0).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::testing::{at, record};

    fn sum(thread: &str, second: i64, output: u64, calls: u32, parts: Parts) -> Record {
        let mut sum = record(thread, second, output);
        sum.message.calls = calls;
        sum.message.marks = Marks::SUBTOTAL;
        Record { overlap: Some(Overlap::sum(&sum.message, parts, at(0)).into()), ..sum }
    }

    fn marked(mut record: Record, marks: Marks, overlap: Option<Overlap>) -> Record {
        record.message.marks = marks;
        Record { overlap: overlap.map(Box::new), ..record }
    }

    fn outputs(messages: &[Record]) -> Vec<u32> {
        resolve(messages).iter().map(|one| one.as_ref().map_or(0, |one| one.message.tokens.output)).collect()
    }

    #[test]
    fn a_second_record_gives_way_only_to_one_that_lies_beside_it() {
        let second = |second| marked(record("a", second, 5), Marks::STAND_IN, Some(Overlap::Call));
        assert_eq!(
            outputs(&[second(0), record("a", 2, 5), second(60), second(120), record("a", 120, 6)]),
            [0, 5, 5, 0, 6]
        );
    }

    #[test]
    fn a_sum_and_any_of_its_parts_add_up_to_the_sum() {
        let parts = [record("a", 1, 10), record("a", 2, 20), record("a", 3, 40)];
        for chosen in 0..8 {
            let present = (0..3).filter(|part| chosen >> part & 1 == 1).map(|part| parts[part].clone());
            let counted = resolve(&present.chain([sum("a", 9, 70, 3, Parts::Model)]).collect::<Vec<_>>());
            let all = counted.iter().flatten().map(Amount::of).fold(Amount::default(), Amount::plus);
            assert_eq!((all.tokens.output, all.calls), (70, 3));
        }
    }

    #[test]
    fn sums_within_sums_count_once() {
        let undone_twice = [record("a", 1, 10), sum("a", 2, 30, 1, Parts::Session), sum("a", 3, 70, 1, Parts::Session)];
        assert_eq!(outputs(&undone_twice), [10, 20, 40]);
        let turn =
            |thread, second, output, child: &str| sum(thread, second, output, 3, Parts::Subagents(vec![child.into()]));
        let nested = [record("c", 1, 10), record("other", 1, 5), turn("b", 2, 30, "c"), turn("a", 3, 70, "b")];
        assert_eq!(outputs(&nested), [10, 5, 20, 40]);
    }

    #[test]
    fn the_exported_rest_of_a_sum_does_not_grow_into_the_parts_that_were_left_out() {
        let rest = resolve(&[record("a", 1, 10), sum("a", 2, 30, 1, Parts::Session)]).pop().unwrap().unwrap();
        assert_eq!(outputs(&[rest]), [20]);
    }

    #[test]
    fn shares_stop_counting_from_the_time_that_another_agent_took_over() {
        let share = |second| marked(record("a", second, 5), Marks::ESTIMATED_SHARE, None);
        let handover = marked(record("a", 2, 0), Marks::empty(), Some(Overlap::HandedOver));
        assert_eq!(outputs(&[share(1), share(2), handover, share(3)]), [5, 0, 0, 0]);
    }
}
