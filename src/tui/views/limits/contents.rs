//! What the Limits view shows of one window. It takes a look at every call of some weeks, so it is worked out apart.

use std::cmp::Reverse;

use crate::model::calendar::{Timestamp, Window};
use crate::model::limit::WEEK;
use crate::tally::now::blocks;
use crate::tally::now::limit_use::{self, Left};
use crate::tally::profile::prompts;
use crate::tally::query::filter::Filter;
use crate::tally::query::{By, GroupKey, Row};
use crate::tally::snapshot::item::{Item, ItemId};
use crate::tally::snapshot::limits::{LimitWindow, Worth};
use crate::tally::snapshot::sum::Sum;
use crate::tally::snapshot::{BundleId, Snapshot};

const EARLIER_WINDOWS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grouping {
    By(By),
    Prompt,
}

#[derive(Clone, PartialEq)]
pub struct Question {
    pub filter: Filter,
    /// A place among `series`.
    pub limit: usize,
    /// How many windows before its latest.
    pub back: usize,
    pub grouping: Grouping,
}

/// What stands above and beside the parts.
pub struct Summary {
    pub row: Row,
    pub elsewhere: Option<f64>,
    pub left: Option<Left>,
    /// Places among all windows, latest first, each with what a point was worth in it.
    pub others: Vec<(usize, Option<Worth>)>,
}

#[derive(Clone, PartialEq)]
pub enum Subject {
    Group(GroupKey),
    /// With its session.
    Prompt(GroupKey, Option<Timestamp>),
    Elsewhere,
}

/// Something that used the window.
pub struct Part {
    pub subject: Subject,
    /// Any one of its bundles.
    pub bundle: Option<BundleId>,
    pub sum: Sum,
    pub points: Option<f64>,
    /// Points an hour, while it runs.
    pub pace: Option<f64>,
}

/// Each limit's windows. Open ones come first: those that are nearly full, and then the weeks, since those hurt longest
/// when they run out.
pub fn series<'a>(snapshot: &'a Snapshot, filter: &Filter) -> Vec<&'a [LimitWindow]> {
    const NEARLY_FULL_PERCENT: f64 = 70.0;
    let mut all: Vec<_> = snapshot.limits.series().filter(|own| filter.admits_agent(&own[0].agent)).collect();
    all.sort_by_key(|own| {
        let last = &own[own.len() - 1];
        let closed_at = (last.ends_at <= snapshot.taken_at).then(|| Reverse(last.seen_at()));
        (
            !snapshot.limits.is_local(last.plan),
            closed_at.is_some(),
            closed_at.is_none() && last.used_percent() < NEARLY_FULL_PERCENT,
            !last.scope.is_empty(),
            last.minutes != WEEK,
            closed_at,
        )
    });
    all
}

pub fn answer(snapshot: &Snapshot, question: &Question) -> (Option<Summary>, Vec<Part>) {
    let Question { limit, back, grouping, .. } = *question;
    let (filter, limits) = (question.filter.over(Window::default()), &snapshot.limits);
    let Some(windows) = series(snapshot, &filter).get(limit).copied() else {
        // Without any reading, Claude's latest block at least has a value.
        let Some(row) = blocks::current(snapshot, &filter, snapshot.taken_at) else { return (None, Vec::new()) };
        let parts = parts(snapshot, &row, None, grouping);
        return (Some(Summary { row, elsewhere: None, left: None, others: Vec::new() }), parts);
    };
    let place = windows.len().saturating_sub(back + 1);
    let window = &windows[place];
    let row = limit_use::row(snapshot, window, &filter.select(snapshot));
    let elsewhere = limits.division(snapshot, window).map(|division| division.elsewhere);
    let mut parts = parts(snapshot, &row, Some(window), grouping);
    if let Some(points) = elsewhere.filter(|points| *points > 0.0 && filter.words.is_empty()) {
        // Never first, since the cursor starts there and this row leads nowhere.
        let at = parts.partition_point(|part| part.points >= Some(points)).max(1).min(parts.len());
        let (subject, sum) = (Subject::Elsewhere, Sum::default());
        parts.insert(at, Part { subject, bundle: None, sum, points: Some(points), pace: None });
    }
    let around = windows[..windows.len().min(place + 3)].iter().rev().take(EARLIER_WINDOWS);
    let with_worth = |other| (limits.place_of(other), limits.division(snapshot, other).and_then(|it| it.worth));
    let left = (snapshot.taken_at < window.ends_at).then(|| limit_use::left(snapshot, window)).flatten();
    (Some(Summary { row, elsewhere, left, others: around.map(with_worth).collect() }), parts)
}

/// The largest first.
fn parts(snapshot: &Snapshot, row: &Row, window: Option<&LimitWindow>, grouping: Grouping) -> Vec<Part> {
    let Grouping::By(by) = grouping else { return prompts(snapshot, row, window) };
    let part = |part: Row| Part {
        bundle: Some(part.bundles[0]),
        sum: part.sum,
        points: part.limit.and_then(|it| it.points),
        pace: window.and_then(|window| limit_use::pace(snapshot, window, &part.bundles, snapshot.taken_at)),
        subject: Subject::Group(part.key),
    };
    let mut parts: Vec<Part> = row.split(snapshot, by).into_iter().map(part).collect();
    parts.sort_by_key(size);
    parts
}

fn prompts(snapshot: &Snapshot, row: &Row, window: Option<&LimitWindow>) -> Vec<Part> {
    let division = window.and_then(|window| snapshot.limits.division(snapshot, window));
    let mut parts = Vec::new();
    for prompt in prompts::list(snapshot, row.own_bundles()) {
        let is_within = |call: &Item| row.span().contains(&call.message.at);
        let calls = || prompt.messages.iter().map(|&id: &ItemId| Item::new(snapshot, id)).filter(is_within);
        let session = snapshot.session_of(prompt.bundle());
        let key = GroupKey::Session { id: session.thread.id.clone(), agent: session.agent.clone() };
        parts.push(Part {
            subject: Subject::Prompt(key, prompt.asked_at),
            bundle: Some(prompt.bundle()),
            sum: calls().map(Item::sum).collect(),
            points: division.map(|division| calls().fold(0.0, |sum, call| sum + division.of_call(call))),
            pace: None,
        });
    }
    parts.retain(|part| part.sum.messages > 0);
    parts.sort_by_key(size);
    parts
}

/// The bits of a float that is not negative sort as it does.
fn size(part: &Part) -> impl Ord + use<> {
    Reverse((part.points.map(f64::to_bits), part.sum.usd()))
}
