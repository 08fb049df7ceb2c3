//! Claude's five-hour windows. Where Claude Code has given a window's reset, that places it. Any other is taken to open
//! with the first message that no earlier window holds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::activity::Rate;
use crate::model::calendar::{DAY_MS, HOUR_MS, MINUTE_MS, Timestamp, Window};
use crate::model::money::Usd;
use crate::tally::query::filter::Filter;
use crate::tally::query::{GroupKey, Row};
use crate::tally::snapshot::limits::{self, LimitWindow};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

pub const BLOCK_MS: i64 = 5 * HOUR_MS;
/// The agent whose allowance the blocks are of.
pub const AGENT: &str = "claude";
/// From 1 July 2026 a window opens on a 10-minute mark. Before, it opened on the hour.
const FINER_MARKS_FROM_MS: i64 = 1_782_864_000_000;

pub fn end(start: Timestamp) -> Timestamp {
    start.plus(BLOCK_MS)
}

/// A message exactly at the end still belongs to the block.
fn span(start: Timestamp) -> Range<Timestamp> {
    start..end(start).next()
}

fn counts(snapshot: &Snapshot, id: BundleId) -> bool {
    limits::uses_plan(snapshot, id) && &*snapshot.session_of(id).agent == AGENT
}

/// The starts of the windows that this machine has readings of, in order.
pub fn known_starts(snapshot: &Snapshot) -> Vec<Timestamp> {
    let limits = &snapshot.limits;
    let is_block = |window: &&LimitWindow| {
        *window.agent == *AGENT
            && window.length_ms() == BLOCK_MS
            && window.scope.is_empty()
            && limits.is_local(window.plan)
    };
    let mut starts: Vec<Timestamp> = limits.windows.iter().filter(is_block).map(|window| window.opened_at).collect();
    starts.sort();
    starts
}

/// The start of the block that a message opens.
fn opening(at: Timestamp, known_starts: &[Timestamp]) -> Timestamp {
    let (begun, later) = known_starts.split_at(known_starts.partition_point(|&start| start <= at));
    if let Some(&known) = begun.last().filter(|&&start| at < end(start)) {
        return known;
    }
    let guess = at.floor(if at.millis() >= FINER_MARKS_FROM_MS { 10 * MINUTE_MS } else { HOUR_MS });
    // It was over when the next window opened, so usage that these logs lack may have begun it earlier.
    later.first().map_or(guess, |next| guess.min(next.plus(-BLOCK_MS)))
}

/// The starts of the blocks that some bundles make, in order.
fn starts(snapshot: &Snapshot, bundles: &[BundleId]) -> Vec<Timestamp> {
    let known = known_starts(snapshot);
    let mut waiting: BinaryHeap<_> = bundles.iter().map(|&id| Reverse((snapshot.bundle(id).first_at, id))).collect();
    let mut starts: Vec<Timestamp> = Vec::new();
    while let Some(Reverse((next, id))) = waiting.pop() {
        if starts.last().is_none_or(|&start| next > end(start)) {
            starts.push(opening(next, &known));
        }
        let start = starts[starts.len() - 1];
        let bundle = snapshot.bundle(id);
        if bundle.last_at > end(start) {
            waiting.extend(bundle.first_from(span(start).end).map(|at| Reverse((at, id))));
        }
    }
    starts
}

/// The bundles that place the blocks from an instant on: those since the last pause that no block can span. Starts
/// depend on all usage, whatever a filter shows of it.
fn deciding(snapshot: &Snapshot, from: Timestamp) -> Vec<BundleId> {
    let mut reach_ms = 4 * DAY_MS;
    loop {
        let horizon = from.plus(-reach_ms).max(Timestamp::MIN);
        let first_day = horizon.utc_day().plus(-1);
        let mut bundles: Vec<BundleId> =
            snapshot.bundle_ids().filter(|&id| snapshot.day_of(id) >= first_day && counts(snapshot, id)).collect();
        bundles.sort_by_cached_key(|&id| Reverse(snapshot.bundle(id).last_at));
        let mut earliest = from;
        let mut needed = 0;
        for sum in bundles.iter().map(|&id| snapshot.bundle(id).sum()) {
            if earliest.millis_since(sum.last_at) > BLOCK_MS {
                break;
            }
            earliest = earliest.min(sum.first_at);
            needed += 1;
        }
        if earliest.millis_since(horizon) > BLOCK_MS || horizon == Timestamp::MIN {
            bundles.truncate(needed);
            return bundles;
        }
        reach_ms *= 8;
    }
}

/// The blocks that start within the filter's window, oldest first.
pub fn rows(snapshot: &Snapshot, filter: &Filter) -> Vec<Row> {
    let span = filter.window.span(&snapshot.zone);
    rows_at(snapshot, filter, span.start, |start| span.contains(&start))
}

pub fn current(snapshot: &Snapshot, filter: &Filter, now: Timestamp) -> Option<Row> {
    rows_at(snapshot, filter, now, |start| is_open(start, now)).pop()
}

/// No wanted block ends before `from`.
fn rows_at(snapshot: &Snapshot, filter: &Filter, from: Timestamp, wanted: impl Fn(Timestamp) -> bool) -> Vec<Row> {
    let mut spans = Vec::new();
    let mut rows = Vec::new();
    let mut taken_to = Timestamp::MIN;
    for start in starts(snapshot, &deciding(snapshot, from)) {
        // A block can begin before the one before it has ended, which keeps the messages of that time.
        let own = start.max(taken_to)..span(start).end;
        taken_to = own.end;
        if wanted(start) {
            spans.push(own);
            rows.push(Row::new(GroupKey::Block(start), Sum::default(), Vec::new()));
        }
    }
    let Some(first_span) = spans.first() else { return rows };
    let window = Window::days(Some(snapshot.zone.day(first_span.start)), None);
    for id in filter.over(window).select(snapshot).into_iter().filter(|&id| counts(snapshot, id)) {
        let bundle = snapshot.bundle(id);
        let first = spans.partition_point(|span| span.end <= bundle.first_at);
        let last = spans.partition_point(|span| span.start <= bundle.last_at).max(first);
        for (row, sum) in rows[first..last].iter_mut().zip(bundle.split(&spans[first..last])) {
            row.sum.add(&sum);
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

/// Where an open block ends up at the rate of the moment. While nothing is being spent, the rate between its first and
/// last message stands in.
pub fn outlook(snapshot: &Snapshot, block: &Row, now: Timestamp) -> Option<Outlook> {
    let GroupKey::Block(start) = block.key else { return None };
    let sum = &block.sum;
    let elapsed_ms = sum.last_at.millis_since(sum.first_at);
    if !is_open(start, now) || elapsed_ms == 0 {
        return None;
    }
    let rate = Rate::of_row(snapshot, block, now);
    let per_hour = if rate.is_spending() { rate.per_hour() } else { sum.usd().scaled(HOUR_MS, elapsed_ms) };
    let minutes_left = (end(start).millis_since(now) + MINUTE_MS / 2) / MINUTE_MS;
    Some(Outlook { per_hour, cost_at_end: sum.usd() + per_hour.scaled(minutes_left, 60) })
}
