//! Claude's five-hour windows. One opens on the hour of the first message that no earlier window holds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::filter::Filter;
use super::snapshot::{BundleId, Snapshot};
use super::sum::Sum;
use super::{GroupKey, Row};
use crate::model::calendar::{HOUR_MS, MINUTE_MS, Timestamp, Window};
use crate::model::money::Usd;

pub const BLOCK_MS: i64 = 5 * HOUR_MS;

pub fn end(start: Timestamp) -> Timestamp {
    start.plus(BLOCK_MS)
}

/// A message exactly at the end still belongs to the block.
fn span(start: Timestamp) -> Range<Timestamp> {
    start..end(start).next()
}

/// Free, local and other vendors' models use up none of Claude's allowance.
fn counts(snapshot: &Snapshot, id: BundleId) -> bool {
    let bundle = snapshot.bundle(id);
    !bundle.is_unlogged() && bundle.labels.model.is_anthropic() && &*snapshot.session_of(id).agent == "claude"
}

/// The starts of all blocks in order. They depend on all usage, whatever a filter shows of it.
fn starts(snapshot: &Snapshot) -> Vec<Timestamp> {
    let counted = snapshot.bundle_ids().filter(|&id| counts(snapshot, id));
    let mut waiting: BinaryHeap<_> = counted.map(|id| Reverse((snapshot.bundle(id).sum.first_at, id))).collect();
    let mut starts: Vec<Timestamp> = Vec::new();
    while let Some(Reverse((next, id))) = waiting.pop() {
        let start = starts.last().copied().filter(|&start| next <= end(start)).unwrap_or_else(|| {
            starts.push(next.floor(HOUR_MS));
            next.floor(HOUR_MS)
        });
        let bundle = snapshot.bundle(id);
        if bundle.sum.last_at > end(start) {
            waiting.extend(bundle.first_from(span(start).end).map(|at| Reverse((at, id))));
        }
    }
    starts
}

/// The blocks that start within the filter's window, oldest first.
pub fn rows(snapshot: &Snapshot, filter: &Filter) -> Vec<Row> {
    rows_at(snapshot, filter, |start| filter.window.contains(snapshot.zone.day(start)))
}

pub fn current(snapshot: &Snapshot, filter: &Filter, now: Timestamp) -> Option<Row> {
    let recent = |id: BundleId| snapshot.bundle(id).sum.last_at > now.plus(-BLOCK_MS);
    snapshot.bundle_ids().find(|&id| recent(id))?;
    rows_at(snapshot, filter, |start| is_open(start, now)).pop()
}

fn rows_at(snapshot: &Snapshot, filter: &Filter, wanted: impl Fn(Timestamp) -> bool) -> Vec<Row> {
    let (mut spans, mut rows, mut taken_to) = (Vec::new(), Vec::new(), Timestamp::MIN);
    for start in starts(snapshot) {
        // A block can begin on the very instant that ends the one before, which keeps that instant's messages.
        let from = start.max(std::mem::replace(&mut taken_to, span(start).end));
        if wanted(start) {
            spans.push(from..taken_to);
            rows.push(Row { key: GroupKey::Block(start), sum: Sum::default(), bundles: Vec::new() });
        }
    }
    for id in filter.over(Window::default()).select(snapshot) {
        let bundle = snapshot.bundle(id);
        let first = spans.partition_point(|span| span.end <= bundle.sum.first_at);
        let touched = spans.iter().zip(&mut rows).skip(first).take_while(|(span, _)| span.start <= bundle.sum.last_at);
        for (span, row) in touched.filter(|_| counts(snapshot, id)) {
            bundle.add_within(span, &mut row.sum);
            row.bundles.push(id);
        }
    }
    rows.retain(|row| row.sum.messages > 0);
    rows
}

pub fn is_open(start: Timestamp, now: Timestamp) -> bool {
    (start..end(start)).contains(&now)
}

pub struct Outlook {
    pub per_hour: Usd,
    pub cost_at_end: Usd,
}

/// Where an open block ends up if spending goes on as it did between its first and last message.
pub fn outlook(start: Timestamp, sum: &Sum, now: Timestamp) -> Option<Outlook> {
    let elapsed_ms = sum.last_at.millis_since(sum.first_at);
    let minutes_left = (end(start).millis_since(now) + MINUTE_MS / 2) / MINUTE_MS;
    (is_open(start, now) && elapsed_ms > 0).then(|| Outlook {
        per_hour: sum.usd().scaled(HOUR_MS, elapsed_ms),
        cost_at_end: sum.usd() + sum.usd().scaled(minutes_left * MINUTE_MS, elapsed_ms),
    })
}
