//! The answers in a limit's own terms: what used a window, what is left of it, and what a session comes to.

use std::ops::Range;

use rayon::prelude::*;

use crate::model::calendar::{Timestamp, Window};
use crate::model::money::Usd;
use crate::tally::now::activity::Rate;
use crate::tally::now::blocks;
use crate::tally::query::filter::Filter;
use crate::tally::query::{self, GroupKey, Row};
use crate::tally::snapshot::item::{Item, ItemId};
use crate::tally::snapshot::limits::{self, InWindow, LEARNING_MS, LimitWindow, Worth};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

/// One window, with those of its calls that are among the `chosen` bundles, which are in the snapshot's order.
pub fn row(snapshot: &Snapshot, window: &LimitWindow, chosen: &[BundleId]) -> Row {
    let (key, span) = (GroupKey::Block(window.opened_at), window.span());
    let mut row = Row::new(key.clone(), Sum::default(), Vec::new());
    for id in snapshot.limits.bundles(snapshot, window, &span) {
        if chosen.binary_search(&id).is_ok() {
            let own = snapshot.bundle(id).split(std::slice::from_ref(&span))[0];
            row.bundles.extend((own.messages > 0).then_some(id));
            row.sum.add(&own);
        }
    }
    if row.bundles.is_empty() {
        row = Row::placeholder(key, Vec::new());
    }
    row.limit = Some(InWindow::of(snapshot, snapshot.limits.place_of(window), &row.bundles));
    row
}

/// The windows that reach into the filter's dates, each whole, in the order in which they opened. Claude's blocks
/// stand in for the 5-hour windows that no reading is known of.
pub fn rows(snapshot: &Snapshot, filter: &Filter) -> Vec<Row> {
    let undated = filter.over(Window::default());
    let chosen = undated.select(snapshot);
    let dates = filter.window.span(&snapshot.zone);
    let is_wanted = |span: Range<Timestamp>| span.start < dates.end && dates.start < span.end;
    let windows: Vec<&LimitWindow> =
        snapshot.limits.windows.iter().filter(|it| is_wanted(it.span()) && filter.admits_agent(&it.agent)).collect();
    // One after another, so that what a window has learned serves the next.
    windows.iter().for_each(|window| _ = snapshot.limits.division(snapshot, window));
    let mut rows: Vec<Row> = windows.into_par_iter().map(|window| row(snapshot, window, &chosen)).collect();
    rows.retain(|row| !row.is_placeholder() || !filter.takes_names());

    let known = blocks::known_starts(snapshot);
    let is_unread = |row: &Row| match row.key {
        GroupKey::Block(start) => known.binary_search(&start).is_err() && is_wanted(start..blocks::end(start)),
        _ => false,
    };
    rows.extend(blocks::rows(snapshot, &undated).into_iter().filter(is_unread));
    rows.sort_by_cached_key(|row| row.key.clone());
    rows
}

/// What the calls of some windows add up to. Each counts once, although it is in a short and a long window.
pub fn total(snapshot: &Snapshot, rows: &[Row]) -> Sum {
    let mut spans: Vec<(BundleId, Range<Timestamp>)> =
        rows.iter().flat_map(|row| row.own_bundles().iter().map(|&id| (id, row.span()))).collect();
    spans.sort_by_key(|(id, span)| (*id, span.start));
    spans.dedup_by(|(id, later), (kept_id, kept)| {
        (id == kept_id && later.start <= kept.end).then(|| kept.end = kept.end.max(later.end)).is_some()
    });
    spans.iter().flat_map(|(id, span)| snapshot.bundle(*id).split(std::slice::from_ref(span))).collect()
}

/// What the rest of an open window will buy.
#[derive(Clone, Copy, Debug)]
pub struct Left {
    pub low: Usd,
    pub high: Usd,
    /// How many of the user's usual sessions, if there have been enough to say.
    pub sessions: Option<f64>,
}

pub fn left(snapshot: &Snapshot, window: &LimitWindow) -> Option<Left> {
    const LEAST_SESSIONS: usize = 5;
    let points = Some(100.0 - window.used_percent()).filter(|points| *points > 0.0)?;
    let Worth { mean, low, high } = recent_worth(snapshot, window)?;
    let recent = snapshot.limits.bundles(snapshot, window, &(window.ends_at.plus(-LEARNING_MS)..window.ends_at));
    let mut costs: Vec<Usd> = snapshot.by_session(&recent).map(|own| query::sum(snapshot, own).usd()).collect();
    costs.retain(|&cost| cost > Usd::ZERO);
    costs.sort();
    let sessions = (costs.len() >= LEAST_SESSIONS).then(|| points * mean / costs[costs.len() / 2].dollars());
    Some(Left { low: Usd::from_dollars(points * low), high: Usd::from_dollars(points * high), sessions })
}

/// A window that has only just opened goes by the one before it.
fn recent_worth(snapshot: &Snapshot, window: &LimitWindow) -> Option<Worth> {
    const TELLING_POINTS: f64 = 5.0;
    let limits = &snapshot.limits;
    let up_to_it = limits.windows[..=limits.place_of(window)].iter().rev().take_while(|other| other.is_like(window));
    up_to_it.take(3).find_map(|other| {
        let division = limits.division(snapshot, other)?;
        division.worth.filter(|_| other.used_percent() - division.elsewhere >= TELLING_POINTS)
    })
}

/// About how many points of an agent's latest week an amount at list prices comes to, with that week. A plan without
/// weeks goes by its longest window.
pub fn points_for<'a>(snapshot: &'a Snapshot, agent: &str, amount: Usd) -> Option<(f64, &'a LimitWindow)> {
    let limits = &snapshot.limits;
    let own = limits.windows.iter().filter(|it| *it.agent == *agent && it.scope.is_empty() && limits.is_local(it.plan));
    let window = own.max_by_key(|window| (window.seen_at().utc_day(), window.minutes, window.seen_at()))?;
    Some((amount.dollars() / recent_worth(snapshot, window)?.mean, window))
}

/// The windows of the whole plan that a call was made in, shortest first.
fn windows_at(snapshot: &Snapshot, bundle: BundleId, at: Timestamp) -> impl Iterator<Item = &LimitWindow> {
    let plan = snapshot.limits.plan_of_bundle(snapshot, bundle);
    snapshot
        .limits
        .windows
        .iter()
        .filter(move |it| Some(it.plan) == plan && it.scope.is_empty() && it.span().contains(&at))
}

/// The longest window that some bundles' last call on a plan was made in.
fn longest_window<'a>(snapshot: &'a Snapshot, bundles: &[BundleId], until: Timestamp) -> Option<&'a LimitWindow> {
    let on_plan = bundles.iter().copied().filter(|&id| limits::uses_plan(snapshot, id));
    let last = on_plan.max_by_key(|&id| snapshot.bundle(id).last_at)?;
    windows_at(snapshot, last, snapshot.bundle(last).last_at.min(until)).last()
}

/// The points that some bundles, such as a session's, took of the week that they ended in.
pub fn share_of_bundles<'a>(snapshot: &'a Snapshot, bundles: &[BundleId]) -> Option<(f64, &'a LimitWindow)> {
    let window = longest_window(snapshot, bundles, Timestamp::MAX)?;
    Some((snapshot.limits.division(snapshot, window)?.of_bundles(bundles), window)).filter(|(points, _)| *points > 0.0)
}

/// The same for some calls, such as a prompt's.
pub fn share_of_calls<'a>(snapshot: &'a Snapshot, calls: &[ItemId]) -> Option<(f64, &'a LimitWindow)> {
    let items = || calls.iter().map(|&id| Item::new(snapshot, id));
    let bundles: Vec<BundleId> = calls.iter().map(|id| id.bundle).collect();
    let window = longest_window(snapshot, &bundles, items().map(|call| call.message.at).max()?)?;
    let division = snapshot.limits.division(snapshot, window)?;
    Some((items().map(|call| division.of_call(call)).sum(), window)).filter(|(points, _)| *points > 0.0)
}

/// How many points of a window some running sessions take in an hour, at their rate of the moment.
pub fn pace(snapshot: &Snapshot, window: &LimitWindow, bundles: &[BundleId], now: Timestamp) -> Option<f64> {
    let rate = Rate::of(snapshot, bundles, now);
    if !rate.is_spending() || now >= window.ends_at {
        return None;
    }
    let recent = rate.recent.first_at..rate.recent.last_at.next();
    let division = snapshot.limits.division(snapshot, window)?;
    let counted = snapshot.limits.bundles(snapshot, window, &recent).into_iter().filter(|id| bundles.contains(id));
    let of_bundle =
        |id| division.estimate(&snapshot.bundle(id).labels.model.id, snapshot.bundle(id).charges_within(&recent));
    let points: f64 = counted.map(of_bundle).sum();
    Some(points * rate.per_hour().dollars() / rate.recent.usd().dollars())
        .filter(|pace| *pace > 0.0 && pace.is_finite())
}

/// The pace of a running session in its shortest open window.
pub fn pace_of_session<'a>(
    snapshot: &'a Snapshot,
    bundles: &[BundleId],
    now: Timestamp,
) -> Option<(f64, &'a LimitWindow)> {
    let last = bundles.iter().copied().max_by_key(|&id| snapshot.bundle(id).last_at)?;
    let window = windows_at(snapshot, last, now).next()?;
    Some((pace(snapshot, window, bundles, now)?, window))
}
